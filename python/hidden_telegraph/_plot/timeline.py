"""The trace against time, with its decoded states."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from .._arrays import Floats
from .._summary import prefixed
from .._trace import Trace
from .amplitudes import bin_edges
from .scene import DATA, MODEL, STATE_COLOURS, Scene, labelled

_BINS = 2000
_SHADED = 400_000
_MOST_SWITCHES = 200
_DETAIL_SWITCHES = 24


def whole(ax: Axes, scene: Scene) -> None:
    """All samples; pooled traces follow one another. Zooming in redraws at full detail."""
    _Timeline(ax, scene).show(0, len(scene.samples))


def detail(ax: Axes, scene: Scene) -> None:
    """A stretch from the middle that is short enough to show single dwells."""
    n = len(scene.samples)
    ends = np.cumsum(scene.dwells.samples)
    if len(ends) > _DETAIL_SWITCHES:
        middle = (len(ends) - _DETAIL_SWITCHES) // 2
        length = max(int(ends[middle + _DETAIL_SWITCHES - 1] - ends[middle]), 200)
        begin = int(ends[middle])
    else:
        length, begin = (1000, n // 2) if scene.states is None else (n, 0)
    begin = max(min(begin, n - length), 0)
    _Timeline(ax, scene).show(begin, min(begin + length, n))


def is_crowded(scene: Scene) -> bool:
    """Whether the whole trace is too dense to follow by eye."""
    if scene.states is None:
        return len(scene.samples) > 2 * _BINS
    return len(scene.dwells.start) > 3 * _DETAIL_SWITCHES


def envelope(values: NDArray[Any], begin: int, end: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Indices and values to draw: the least and greatest of each bin, so no excursion is lost."""
    if end - begin <= 2 * _BINS:
        return np.arange(begin, end), values[begin:end]
    starts = np.linspace(0, end - begin, _BINS, endpoint=False).astype(np.intp)
    ends = [extreme.reduceat(values[begin:end], starts) for extreme in (np.fmin, np.fmax)]
    return np.repeat(begin + starts, 2), np.column_stack(ends).ravel()


class _Timeline:
    def __init__(self, ax: Axes, scene: Scene) -> None:
        self.ax, self.scene = ax, scene
        self.shading: AxesImage | None = None
        self.clock, name = _clock(scene)
        first, last = self.clock.time_at([0, len(scene.samples)])
        self.zero = first if abs(first) > 100 * (last - first) else 0.0
        self.scale, unit = prefixed(last - self.zero, scene.result.time_unit)
        ax.set_xlabel(labelled("time from the start" if self.zero else name, unit))
        ax.set_ylabel(scene.signal_label())
        [self.signal] = ax.plot([], [], color=DATA, lw=0.6, label="samples")
        [self.decoded] = ax.plot([], [], color=MODEL, lw=0.9, ds="steps-post", label="states")
        self.strip_label = ax.text(
            1.005, 0.065, "state", size=8, va="center", transform=ax.transAxes, visible=False
        )
        if scene.states is not None:
            for level, colour in zip(scene.levels, STATE_COLOURS, strict=True):
                ax.axhline(level, color=colour, lw=0.9, ls=(0, (5, 3)), zorder=2.5)
            self.decoded.set_zorder(3)

    def show(self, begin: int, end: int) -> None:
        self.ax.set_xlim(*self.x(np.array([begin, end])))
        shown = self.draw(begin, end)
        heights = np.concatenate([shown, self.scene.levels])
        low, high = np.nanmin(heights), np.nanmax(heights)
        margin = 0.04 * (high - low) or 1.0
        self.ax.set_ylim(low - margin - 0.14 * (high - low) * self.in_strip, high + margin)
        self.draw_states(begin, end)
        self.shade(begin, end)
        # A bound method would be held weakly, and this object dropped.
        self.ax.callbacks.connect("xlim_changed", lambda _: self.follow_zoom())

    def x(self, index: NDArray[np.intp]) -> Floats:
        return (self.clock.time_at(index) - self.zero) / self.scale

    def follow_zoom(self) -> None:
        n, clock = len(self.scene.samples), self.clock
        times = np.sort(self.ax.get_xlim()) * self.scale + self.zero
        if clock.times is None:
            begin, end = (times - clock.start) / (clock.dt or 1.0)
        else:
            begin, end = np.searchsorted(clock.times, times)
        begin = int(np.clip(begin - 1, 0, n - 1))
        end = int(np.clip(end + 2, begin + 1, n))
        self.draw(begin, end)
        self.draw_states(begin, end)
        self.shade(begin, end)

    def draw(self, begin: int, end: int) -> Floats:
        index, values = envelope(self.scene.samples, begin, end)
        shown: Floats = values.astype(np.float64) / self.scene.scale
        self.signal.set_data(self.x(index), shown)
        states = np.empty(0) if self.scene.states is None else self.scene.states[begin:end]
        self.in_strip = bool(np.count_nonzero(states[1:] != states[:-1]) > _MOST_SWITCHES)
        return shown

    def shade(self, begin: int, end: int) -> None:
        """Where the envelope is a solid band, darkens it by how thickly the samples lie."""
        if self.shading:
            self.shading.remove()
        self.shading, dense = None, end - begin > 20 * _BINS
        self.signal.set_color("#ccd1d6" if dense else DATA)
        if not dense:
            return
        index = np.arange(begin, end, (end - begin) // _SHADED + 1)
        edges = bin_edges(self.scene, 48) / self.scene.scale
        spans = np.array([self.x(index[[0, -1]]), edges[[0, -1]]])
        heights = self.scene.samples[index] / self.scene.scale
        counts = np.histogram2d(self.x(index), heights, (400, len(edges) - 1), spans)[0].T
        colours = np.full((*counts.shape, 4), 0.25)
        colours[..., 3] = 0.75 * np.minimum(counts / max(np.quantile(counts, 0.99), 1), 1) ** 0.7
        self.shading = self.ax.imshow(
            colours, aspect="auto", origin="lower", extent=spans.ravel().tolist(), zorder=2.2
        )

    def draw_states(self, begin: int, end: int) -> None:
        """On the levels; or in a strip below the samples, where they would hide them."""
        if self.scene.states is None:
            return
        states, heights = self.scene.states, self.scene.levels
        if self.in_strip:
            index, shown = envelope(states, begin, end)
            heights = np.where(heights == heights.max(), 0.11, 0.025)
        else:
            changes = np.flatnonzero(states[begin + 1 : end] != states[begin : end - 1])
            index = np.concatenate([[begin], begin + 1 + changes, [end]])
            shown = states[np.minimum(index, end - 1)]
        self.decoded.set_data(self.x(index), heights[shown])
        self.strip_label.set_visible(self.in_strip)
        self.decoded.set_linewidth(0.3 if self.in_strip else 0.9)
        frame = self.ax.get_xaxis_transform() if self.in_strip else self.ax.transData
        self.decoded.set_transform(frame)


def _clock(scene: Scene) -> tuple[Trace, str]:
    """The time base of all samples in a row, and its name."""
    traces = [one.trace for one in scene.decoded]
    if len(traces) == 1:
        return traces[0], "time"
    name = f"time, {len(traces):,} traces end to end"
    if all(trace.times is None and trace.dt == traces[0].dt for trace in traces):
        return Trace(scene.samples, traces[0].dt), name
    steps = np.concatenate([np.diff(t.time_at(np.arange(len(t) + 1))) for t in traces])
    return Trace(scene.samples, times=np.cumsum(steps) - steps), name
