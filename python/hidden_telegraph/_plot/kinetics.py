"""The rates as the dwell times and the spectrum show them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from .._arrays import Floats
from .._errors import DataError
from .._spectrum import spectrum
from .scene import DATA, MODEL, STATE_COLOURS, Scene, labelled, legend


def dwell_times(ax: Axes, scene: Scene) -> None:
    """Sigworth and Sine's plot, on which an exponential law peaks at its mean."""
    result, found = scene.result, scene.dwells
    if result.model is None:
        return _nothing(ax, "no dwells to show")
    longest = max(found.samples.max(), 7 * result.dwell_times.max() / result.dt, 10)
    shortest = max(min(found.samples.min(), result.dwell_times.min() / result.dt / 30), 1)
    per_decade = float(np.clip(len(found.samples) ** (1 / 3) / 2, 2, 8))
    count = math.ceil(math.log10(longest / shortest) * per_decade) + 1
    # Dwells are whole samples, so the edges fall halfway between.
    edges = np.unique(np.geomspace(shortest, longest + 1, count).round()) - 0.5
    at = np.geomspace(edges[0], edges[-1], 300) * result.dt
    centres = np.sqrt(edges[1:] * edges[:-1]) * result.dt
    # A dwell is complete only if it starts early enough in its trace.
    spans = np.array([len(one.trace) for one in scene.decoded]) * result.dt
    room = (
        np.array([np.maximum(spans - t, 0).sum() for t in at]) * found.duration.sum() / spans.sum()
    )
    top = 0.0
    for state, (name, colour) in enumerate(zip(scene.names, STATE_COLOURS, strict=True)):
        lengths = found.samples[(found.state == state) & ~found.censored]
        counts = np.histogram(lengths, edges)[0]
        heights, errors = np.array([counts, np.sqrt(counts)]) / np.diff(np.log10(edges))
        style: dict[str, Any] = {"color": colour, "ms": 3.5, "mfc": (colour, "white")[state]}
        seen = counts > 0
        ax.errorbar(
            centres[seen], heights[seen], errors[seen], fmt="os"[state], lw=0.7, label=name, **style
        )
        mean = result.dwell_times[state]
        expected = room * result.occupancy[state] / mean
        law = expected * math.log(10) * at / mean * np.exp(-at / mean)
        ax.plot(at, law, color=colour, lw=1.2, zorder=1, label=f"_law, {name}")
        top = max(top, (heights + errors).max(), law.max())
    _log_x(ax, at[0], at[-1])
    ax.set_ylim(0, 1.18 * top)
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set_xlabel(labelled("dwell time", result.time_unit))
    ax.set_ylabel("dwells per decade")
    legend(ax, ncols=2, loc="upper center")


def power(ax: Axes, scene: Scene) -> None:
    """The measured spectrum against the one that the fit implies, which was not fitted to it."""
    result = scene.result
    try:
        measured = spectrum(scene.samples, result.dt)
    except DataError:
        return _nothing(ax, "too few samples\nfor a spectrum")
    frequencies, psd = _log_binned(measured.frequencies, measured.psd / scene.scale**2)
    ax.plot(frequencies, psd, "o", color=DATA, ms=2.8, mew=0)
    low, high = psd[psd > 0].min(initial=np.inf), psd.max()
    if result.model is not None:
        signal = _lorentzian(scene, frequencies)
        ax.plot(frequencies, signal, color=STATE_COLOURS[0], lw=1.3, label="Lorentzian")
        if result.noise != "correlated":
            floor = 2 * result.dt * result.occupancy @ (result.noise_sd / scene.scale) ** 2
            ax.plot(frequencies, signal + floor, "--", color=MODEL, lw=0.9, label="with noise")
        high = max(high, signal.max())
        legend(ax, loc="lower left")
    _log_x(ax, frequencies[0] / 1.3, frequencies[-1] * 1.3)
    if high > 0:
        ax.set_yscale("log")
        ax.set_ylim(max(min(low / 3, high / 30), high * 1e-12), high * 2)
    hertz = "Hz" if result.time_unit == "s" else f"1/{result.time_unit or 'time'}"
    ax.set_xlabel(labelled("frequency", hertz))
    per = "/Hz" if hertz == "Hz" else f" {result.time_unit or 'time'}"
    ax.set_ylabel(labelled("power density", f"{scene.unit}²{per}" if scene.unit else None))


def _lorentzian(scene: Scene, frequencies: Floats) -> Floats:
    """The one-sided spectrum of the sampled signal, from its geometric autocovariance."""
    result = scene.result
    step = np.diff(scene.levels)[0]
    if (errors := result.error_probabilities) is not None:
        step *= 1 - sum(errors)
    x = result.rates.sum() * result.dt
    first, second = 1.0, math.exp(-x)
    if result.sampling == "integrated":
        first, second = 2 * (x + math.expm1(-x)) / x**2, (math.expm1(-x) / x) ** 2
    turn = np.exp(-2j * np.pi * frequencies * result.dt)
    shape = first + 2 * second * (turn / (1 - math.exp(-x) * turn)).real
    return np.asarray(2 * result.dt * result.occupancy.prod() * step**2 * shape)


def _log_binned(frequencies: Floats, psd: Floats) -> tuple[Floats, Floats]:
    """Means over about 70 bins of equal width on a log axis."""
    starts = np.unique(np.geomspace(1, len(psd), 70, endpoint=False).astype(np.intp)) - 1
    sizes = np.diff(starts, append=len(psd))
    return np.add.reduceat(frequencies, starts) / sizes, np.add.reduceat(psd, starts) / sizes


def _log_x(ax: Axes, low: float, high: float) -> None:
    ax.set_xscale("log")
    ax.set_xlim(low, high)
    if high > 20 * low:
        ax.xaxis.set_minor_formatter(NullFormatter())


def _nothing(ax: Axes, reason: str) -> None:
    ax.text(0.5, 0.5, reason, ha="center", va="center", transform=ax.transAxes)
    ax.set_axis_off()
