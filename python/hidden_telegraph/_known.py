"""What the paper's estimators share: their given parameters and their intervals."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, Pair, as_pair, as_samples
from ._errors import DataError
from ._model import Model
from ._options import as_flag
from ._trace import Trace

Known: TypeAlias = tuple[_core.Model, Pair | None, bool]


def known_of(model: Model, bounds: ArrayLike | None, equal_rates: bool) -> Known:
    """All of a model but its rates, as the core takes it."""
    limits = None if bounds is None else as_pair("bounds", bounds)
    return model._core, limits, as_flag("equal_rates", equal_rates)


def given(levels: ArrayLike, noise_sd: ArrayLike, dt: float, sampling: str) -> Model:
    """A model whose rates are placeholders."""
    return Model((1.0, 1.0), levels, noise_sd, dt, sampling)


def evenly_sampled(z: ArrayLike | Trace, dt: float | None) -> tuple[NDArray[Any], float]:
    """The samples and their interval, which a `Trace` may bring itself."""
    if isinstance(z, Trace):
        if dt is None and z.times is not None:
            raise DataError(
                "this needs evenly spaced samples, and the trace's times are uneven; give the "
                "mean interval as dt to treat them as even"
            )
        return evenly_sampled(z.values, z.dt if dt is None else dt)
    if dt is None:
        raise ValueError("dt, the sampling interval, is needed")
    return as_samples(z), dt


def as_times(at: ArrayLike) -> Floats:
    """An output grid."""
    times = np.array(at, np.float64, ndmin=1)
    if times.ndim != 1:
        raise ValueError(f"at must be a list of times, not an array of shape {times.shape}")
    return times


def log_interval(rates: Floats, errors: Floats, level: float) -> Floats:
    """Intervals symmetric in the logarithm, with the two ends along a new last axis."""
    with np.errstate(all="ignore"):
        half = _core.critical_value(level) * errors / rates
        return np.stack([rates * np.exp(-half), rates * np.exp(half)], axis=-1)


def show_rates(rates: Floats, errors: Floats) -> str:
    """Both rates with their errors, for a one-line `repr`."""
    pairs = zip("λμ", rates, errors, strict=True)
    return ", ".join(f"{name} = {rate:.5g} ± {error:.2g}" for name, rate, error in pairs)
