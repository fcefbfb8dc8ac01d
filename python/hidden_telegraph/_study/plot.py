"""A study's picture: a column for each rate."""

from __future__ import annotations

from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from .result import Study

# From Okabe and Ito's palette. Efficient estimators coincide, so the dashes differ too.
_COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"


def draw(study: Study) -> Figure:
    """Histograms of the errors, above RMSE against time if there are several times."""
    rows = 1 + (len(study.times) > 1)
    size = 10, 0.4 + 3.4 * rows
    figure, axes = plt.subplots(rows, 2, figsize=size, squeeze=False, layout="constrained")
    for panel in axes.flat:
        panel.set_prop_cycle(color=[*_COLOURS], linestyle=["-", "--", "-."] * 2)
    for rate in range(2):
        _errors(axes[0, rate], study, rate)
        if rows > 1:
            _convergence(axes[1, rate], study, rate)
    entries = axes[0, 0].get_legend_handles_labels()
    legend = figure.legend(*entries, loc="outside upper center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _errors(axes: Axes, study: Study, rate: int) -> None:
    last = int(np.argmax(study.times))
    errors = study._draws[:, :, last, 0, rate] - study.model.rates[rate]
    sd, given = np.sqrt(study.bound()[rate] / study.times[last]), errors[np.isfinite(errors)]
    reach = np.fmax(4 * sd, np.quantile(np.abs(given), 0.98) if given.size else 1.0)
    edges = np.linspace(-reach, reach, 2 * min(30, round(study.replications ** (1 / 3)) + 4))
    for label, column in zip(study.estimators, errors.T, strict=True):
        counts = np.histogram(column[np.isfinite(column)], edges)[0]
        axes.stairs(counts / len(column) / np.diff(edges), edges, label=str(label))
    x = np.linspace(-reach, reach, 400)
    axes.plot(x, np.exp(-0.5 * (x / sd) ** 2) / sd / np.sqrt(2 * np.pi), "k:", label="Cramér–Rao")
    axes.set(xlabel=f"error of {'λμ'[rate]} at time {study.times[last]:.6g}", ylabel="density")


def _convergence(axes: Axes, study: Study, rate: int) -> None:
    table = study.summary().sort_values("time")
    for label in study.estimators:
        own = table[(table["estimator"] == label) & (table["rate"] == ("lambda", "mu")[rate])]
        axes.errorbar(own["time"], own["rmse"], own["rmse_se"], marker=".")
    axes.plot(study.times, np.sqrt(study.bound()[rate] / study.times), "k:")
    axes.set(xscale="log", yscale="log", xlabel="time", ylabel=f"RMSE of {'λμ'[rate]}")
