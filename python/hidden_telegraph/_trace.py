"""Samples together with their time base and units."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One recording, as `read` returns it. `fit` and `fit_each` take it with no `dt`.

    Make one yourself to put units on summaries and figures:
    `Trace(current, 1e-4, unit="pA", time_unit="s")`.

    Attributes:
        values: The samples; NaN is a gap.
        dt: The sampling interval, or None if it is unknown or uneven.
        times: The time of every sample, only where they are unevenly spaced.
        start: The time of the first sample.
        origin: The date at time zero, where the stamps were dates.
        unit: The unit of the samples, if known.
        time_unit: The unit of `dt`, `times` and `start`, if known.
        name: A label for tables, such as the file's name.
        column: The name of the signal within its file.
        source: In words, which columns and which interval were taken.
    """

    values: NDArray[Any]
    dt: float | None = None
    _: KW_ONLY
    times: Floats | None = None
    start: float = 0.0
    origin: pd.Timestamp | None = None
    unit: str | None = None
    time_unit: str | None = None
    name: str | None = None
    column: str | None = None
    source: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __repr__(self) -> str:
        if self.source:
            return f"<Trace {self.name}: {self.source}>"
        spacing = "uneven times" if self.times is not None else f"dt = {self.dt}"
        return f"<Trace of {len(self):,} samples, {spacing}>"

    def time_at(self, index: Any) -> Floats:
        """The times of the samples at these indices. One past the end is allowed."""
        index = np.asarray(index)
        if self.times is None:
            return np.asarray(self.start + index * (self.dt or 1.0), dtype=np.float64)
        last = len(self.times) - 1
        beyond = (index > last) * (self.times[last] - self.times[0]) / max(last, 1)
        return np.asarray(self.times[np.minimum(index, last)] + beyond, dtype=np.float64)
