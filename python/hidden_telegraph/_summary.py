"""A fit as a table of estimates, for a terminal, a notebook or the report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

    from ._result import FitResult

_PREFIXES = dict(zip(range(-15, 12, 3), ["f", "p", "n", "µ", "m", "", "k", "M", "G"], strict=True))
_NOISE = {
    "white": "white noise",
    "per_state": "a noise level for each state",
    "correlated": "correlated noise",
    "binary": "binary readout",
    "counts": "Poisson counts",
}


class Summary(str):
    """Text that shows as itself at a prompt, and as a table in a notebook."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


class Row(NamedTuple):
    """One line of the table, ready to print."""

    label: str
    estimate: str
    interval: str
    unit: str


def summary(result: FitResult, level: float = 0.95) -> Summary:
    """The status, the estimates with their intervals, and what was found on the way."""
    import textwrap

    table = [Row("", "estimate", f"{100 * level:g}% interval", ""), *rows(result, level)]
    lines = [*textwrap.wrap(_verdict(result), 88, subsequent_indent="  "), _setting(result)]
    if len(table) > 1:
        lines += ["", *aligned(table, "<>^<")]
    lines += [""] * bool(result.findings)
    for finding in result.findings:
        lines += textwrap.wrap(finding, 88, initial_indent="- ", subsequent_indent="  ")
    text = Summary("\n".join(lines))
    text.html = _html(result, table)
    return text


def _html(result: FitResult, table: list[Row]) -> str:
    from html import escape

    def line(row: Row, tag: str) -> str:
        sides = "left", "right", "center", "left"
        cells = zip(row, sides, strict=True)
        return "".join(f'<{tag} style="text-align:{s}">{escape(c)}</{tag}>' for c, s in cells)

    body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in table[1:])
    findings = "".join(f"<li>{escape(finding)}</li>" for finding in result.findings)
    kind = "ok" if result.status == "ok" else "doubt"
    return (
        f'<div><p class="status {kind}"><b>{escape(_verdict(result))}</b></p>'
        f"<p>{escape(_setting(result))}</p>"
        + f"<table><thead><tr>{line(table[0], 'th')}</tr></thead><tbody>{body}</tbody></table>"
        * bool(body)
        + f"<ul>{findings}</ul>" * bool(findings)
        + "</div>"
    )


def _verdict(result: FitResult) -> str:
    return f"Status: {result.status}." + (f" {result.message}" if result.message else "")


def _setting(result: FitResult) -> str:
    factor, unit = prefixed(result.dt, result.time_unit)
    traces = f" in {result.n_traces:,} traces" if result.n_traces > 1 else ""
    data = f"{result.n_samples:,} samples{traces}, dt = {result.dt / factor:.6g} {unit}".rstrip()
    if result.model is None:
        return f"{data}."
    return f"{data}; {result.sampling} sampling, {_NOISE.get(result.noise, result.noise)}."


def state_names(result: FitResult) -> tuple[str, str]:
    """What to call states 0 and 1. Given levels may put the high one first."""
    return ("high", "low") if result.levels[0] > result.levels[1] else ("low", "high")


def rows(result: FitResult, level: float) -> list[Row]:
    """Every quantity that has an estimate."""
    names, time = state_names(result), result.time_unit
    per_time = f"1/{time}" if time else "per unit time"
    leaving = [f"rate, {names[state]} to {names[1 - state]}" for state in (0, 1)]
    same_noise = result.noise_sd[0] == result.noise_sd[1]
    quantities: dict[str, tuple[list[str], str | None]] = {
        "rates": (leaving, per_time),
        "dwell_times": ([f"mean dwell, {name}" for name in names], time),
        "occupancy": ([f"occupancy, {name}" for name in names], None),
        "levels": ([f"level, {name}" for name in names], result.unit),
        "step": (["step"], result.unit),
        "noise_sd": (
            ["noise sd"] if same_noise else [f"noise sd, {n}" for n in names],
            result.unit,
        ),
        "snr": (["signal-to-noise ratio"], None),
        "corner_frequency": (["corner frequency"], "Hz" if time == "s" else per_time),
        "switches": (["switches"], None),
    }
    intervals = result.intervals(level)
    if "error_probabilities" in intervals:
        quantities["error_probabilities"] = [f"misread, {name}" for name in names], None
    if result.model is None:
        quantities = {"levels": (["mean"], result.unit), "noise_sd": (["sd"], result.unit)}
    table = []
    for name, (labels, unit) in quantities.items():
        values, bounds = np.ravel(getattr(result, name)), np.reshape(intervals[name], (-1, 2))
        if np.isnan(values).all():
            continue
        factor, unit = prefixed(float(np.nanmax(np.abs(values))), unit)
        for label, value, (low, high) in zip(
            labels, values / factor, bounds / factor, strict=False
        ):
            table.append(Row(label, *rounded(value, low, high, whole=name == "switches"), unit))
    return table


def batch_rows(table: pd.DataFrame, time_unit: str | None) -> list[list[str]]:
    """A heading and the rows of a batch: label, each rate and its interval, and status."""
    unit = f"1/{time_unit}" if time_unit else "per unit time"
    label = str(table.columns[0])
    lines = [
        [
            label,
            f"rate up ({unit})",
            "95% interval",
            f"rate down ({unit})",
            "95% interval",
            "status",
        ]
    ]
    for row in table.to_dict("records"):
        cells = [f"{row[label]:.12g}" if isinstance(row[label], float) else str(row[label])]
        for name in "rate_up", "rate_down":
            value, interval = rounded(row[name], row[f"{name}_ci_low"], row[f"{name}_ci_high"])
            cells += ["" if value == "nan" else value, interval]
        lines.append([*cells, row["status"]])
    return lines


def aligned(table: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Rows of cells as lines, each column set to the side that its sign (<, ^ or >) names."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    forms = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["   ".join(map(format, row, forms)).rstrip() for row in table]


def prefixed(size: float, unit: str | None) -> tuple[float, str]:
    """The multiple of an SI unit in which `size` reads best, such as (1e-12, "pA")."""
    if unit not in ("s", "A", "V", "Hz", "S", "N", "W") or not 0 < size < math.inf:
        return 1.0, unit or ""
    power = min(max(3 * math.floor(math.log10(size) / 3 + 1e-9), -15), 0 if unit == "s" else 9)
    return 10.0**power, _PREFIXES[power] + unit


def rounded(value: float, low: float, high: float, *, whole: bool = False) -> tuple[str, str]:
    """An estimate and its interval, to the second digit of the interval's shorter arm."""
    arms = [arm for arm in (value - low, high - value) if 0 < arm < math.inf]
    if not arms or not math.isfinite(value):
        exact = f"{value:.0f}" if whole else f"{value:.6g}"
        return exact, "" if not low < high else f"{low:.3g} to {high:.3g}"
    size = max(abs(value), min(arms))
    last = math.floor(math.log10(max(min(arms), 1e-13 * size))) - 1
    last = max(last, 0) if whole else last
    power = 0 if 1e-4 <= size < 1e7 else math.floor(math.log10(size))

    def show(number: float) -> str:
        # A far end of the interval would be lost in the estimate's rounding, or swamp it.
        if not abs(number) < 1e3 * size or (0 < number < 10.0**last and value > min(arms)):
            return f"{number:.2g}"
        digits = f"{round(number, -last) / 10.0**power + 0.0:.{max(power - last, 0)}f}"
        return f"{digits}e{power:+03d}" if power else digits

    return show(float(value)), f"{show(float(low))} to {show(float(high))}"
