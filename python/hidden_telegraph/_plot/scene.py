"""What the panels share: the data, in units that read well, and the colours."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from .._arrays import Floats
from .._events import Dwells, decode, dwells
from .._summary import prefixed, state_names

if TYPE_CHECKING:
    from .._result import FitResult

# From Okabe and Ito's palette, whose colours stay apart in every common kind of colour blindness.
STATE_COLOURS = "#0072B2", "#D55E00"
DATA, MODEL = "#9aa3ab", "#111111"
_MOST_PAIRS = 2_000_000


class Scene:
    """A fit with its data, decoded once for all panels."""

    def __init__(self, result: FitResult, z: object = None) -> None:
        self.result = result
        self.decoded = decode(result, z)
        self.names = state_names(result)
        self.samples = _joined([one.cleaned for one in self.decoded])
        size = float(np.max(np.abs(self.span)))
        self.scale, self.unit = prefixed(size, result.unit)
        self.levels: Floats = result.levels / self.scale
        column = self.decoded[0].trace.column
        self.quantity = column.rpartition("/")[2] if column else "signal"

    @cached_property
    def states(self) -> NDArray[np.uint8] | None:
        parts = [one.states for one in self.decoded if one.states is not None]
        return _joined(parts) if parts else None

    @cached_property
    def dwells(self) -> Dwells:
        return Dwells(*map(np.concatenate, zip(*map(dwells, self.decoded), strict=True)))

    @cached_property
    def pairs(self) -> Floats:
        """Neighbouring samples from all over the data, enough for any histogram: shape (2, k)."""
        stride = len(self.samples) // _MOST_PAIRS + 1
        parts = [(d.cleaned[:-1:stride], d.cleaned[1::stride]) for d in self.decoded]
        return np.concatenate(parts, axis=1, dtype=np.float64)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The range that holds the levels and all but the wildest samples."""
        low, high = np.nanquantile(self.pairs[0], [1e-4, 1 - 1e-4])
        levels = self.result.levels
        return float(np.nanmin([low, *levels])), float(np.nanmax([high, *levels]))

    def signal_label(self, suffix: str = "") -> str:
        """The signal's name and unit. Dollar signs in them are not mathematics."""
        from .._readers.labels import split_unit

        name, own_unit = split_unit(self.quantity)
        name = name if name and name != own_unit else "signal"
        return labelled(name[:30] + suffix, self.unit)


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def labelled(name: str, unit: str | None) -> str:
    """An axis label, in which a file's dollar signs are not taken for mathematics."""
    return (f"{name} ({unit})" if unit else name).replace("$", r"\$")


def legend(ax: Axes, **options: Any) -> None:
    ax.legend(frameon=False, fontsize=8, handlelength=1.4, borderaxespad=0.2, **options)


def tidy(ax: Axes) -> None:
    """The look of the figures that this package lays out itself."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8.5, which="both")
    for axis in ax.xaxis, ax.yaxis:
        axis.label.set_fontsize(9.5)
        axis.get_offset_text().set_fontsize(8.5)
