"""What `Model.simulate` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """A simulated trace, or one row for each replication."""

    values: Floats
    """The samples, `ΔX / dt`."""
    states: NDArray[np.uint8]
    """The hidden state at the end of each sample's interval."""
    jump_times: Any
    """When the hidden signal jumped: an array, or a tuple with one for each replication."""
    dt: float
    seed: int
    """The seed that draws this trace again."""

    @property
    def path(self) -> Floats:
        """`X` itself at times `0, dt, ..., n dt`, from `X(0) = 0`: one point more than `values`."""
        path = np.zeros((*self.values.shape[:-1], self.values.shape[-1] + 1))
        np.cumsum(self.values, axis=-1, out=path[..., 1:])
        path *= self.dt
        return path

    def __repr__(self) -> str:
        return f"Simulation(shape={self.values.shape}, dt={self.dt:g}, seed={self.seed})"
