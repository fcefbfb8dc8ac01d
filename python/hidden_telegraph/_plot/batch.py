"""The rates of many traces, or of many windows of one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .scene import STATE_COLOURS, labelled, legend, tidy

if TYPE_CHECKING:
    import pandas as pd

_MOST_LABELS = 30
_LONGEST_LABEL = 24


def rates(table: pd.DataFrame, time_unit: str | None, figure: Figure) -> Figure:
    """Both rates with their intervals, row by row. Hollow marks have a status other than ok."""
    figure.set_size_inches(9, 3.8)
    figure.set_layout_engine("constrained")
    ax = figure.add_subplot()
    ok = (table["status"] == "ok").to_numpy()
    size = 4.5 if len(table) < 300 else 1.5
    timed = "time" in table
    x = table["time"].to_numpy() if timed else np.arange(len(table))
    series = ("rate_up", "low to high", "^"), ("rate_down", "high to low", "v")
    for (name, label, marker), colour in zip(series, STATE_COLOURS, strict=True):
        rate, low, high = (table[name + end].to_numpy(float) for end in ("", "_ci_low", "_ci_high"))
        ax.plot(x[ok], rate[ok], marker, color=colour, ms=size, label=label)
        ax.plot(x[~ok], rate[~ok], marker, color=colour, ms=size, mfc="white")
        ax.vlines(x, low, high, color=colour, lw=0.8, alpha=0.5, zorder=1)
    found = table[["rate_up", "rate_down"]].to_numpy(float)
    if len(found := found[found > 0]):
        ax.set_yscale("log")
        ax.set_ylim(found.min() / 2.5, found.max() * 2.5)
    if timed:
        ax.set_xlabel(labelled("time", None if table["time"].dtype.kind == "M" else time_unit))
    elif len(table) <= _MOST_LABELS:
        names = [_shortened(str(name)) for name in table.iloc[:, 0]]
        slant = 45 if max(map(len, names), default=0) * len(names) > 80 else 0
        side = "right" if slant else "center"
        ax.set_xticks(x, names, parse_math=False, rotation=slant, ha=side, rotation_mode="anchor")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("row of the table, from 0")
    ax.set_ylabel(labelled("rate", f"1/{time_unit}" if time_unit else "per unit time"))
    legend(ax, ncols=2, loc="upper right")
    tidy(ax)
    return figure


def _shortened(name: str) -> str:
    """The end of a label, which is where the names of files differ."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= _LONGEST_LABEL else "…" + name[1 - _LONGEST_LABEL :]
