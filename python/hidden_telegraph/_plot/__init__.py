"""Figures of a fit. Importing this imports matplotlib.

A panel is a function of an `Axes` and a `Scene`, listed in `PANELS`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import amplitudes, kinetics, timeline
from .scene import Scene, tidy

if TYPE_CHECKING:
    from .._result import FitResult

__all__ = ["Scene", "overview", "plot"]

PANELS: dict[str, Callable[[Axes, Scene], None]] = {
    "trace": timeline.whole,
    "detail": timeline.detail,
    "histogram": amplitudes.histogram,
    "dwells": kinetics.dwell_times,
    "spectrum": kinetics.power,
    "lag": amplitudes.lag,
}


def plot(
    result: FitResult, panel: str | None = None, ax: Axes | None = None, z: object = None
) -> Figure:
    """All panels, or one, in a figure that pyplot knows; see `FitResult.plot`."""
    if panel not in (None, *PANELS):
        raise ValueError(f"panel must be one of {', '.join(PANELS)}, not {panel!r}")
    scene = Scene(result, z)
    if ax is None:
        import matplotlib.pyplot as plt

        if panel is None:
            return overview(scene, plt.figure())
        ax = plt.figure(layout="constrained").add_subplot()
    PANELS[panel or "trace"](ax, scene)
    return ax.figure.figure


def overview(scene: Scene, figure: Figure) -> Figure:
    """Fills an empty figure with every panel that has something to show."""
    wide = ["trace", "detail"] if timeline.is_crowded(scene) else ["trace"]
    small = [n for n in list(PANELS)[2:] if n != "dwells" or scene.result.model is not None]
    figure.set_size_inches(11, 3.1 + 1.8 * len(wide))
    figure.set_layout_engine("constrained")
    mosaic = [*([name] * len(small) for name in wide), small]
    axes = figure.subplot_mosaic(mosaic, height_ratios=[*[1] * len(wide), 1.7])  # type: ignore[arg-type]
    for letter, (name, ax) in zip("abcdef", axes.items(), strict=False):
        PANELS[name](ax, scene)
        ax.set_title(letter, loc="left", fontweight="bold", fontsize=11)
        tidy(ax)
    if "detail" in axes:
        axes["trace"].axvspan(*axes["detail"].get_xlim(), fc="#0002", ec="black", lw=0.7, zorder=5)
    if scene.result.status != "ok":
        axes["trace"].set_title(f"status: {scene.result.status}", fontsize=10, fontweight="bold")
    return figure
