"""The ways to give `fit` its samples and their times, reduced to a list of `Trace`s."""

from __future__ import annotations

import dataclasses
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, as_samples
from ._errors import DataError, FitWarning
from ._timebase import time_base
from ._trace import Trace

Timing: TypeAlias = float | list[Floats]

_SKIPPED_ROWS = (
    "the index skips rows, as after dropna(), but `dt` takes the samples as consecutive. If time "
    "passed in between, keep the NaNs or give `times=z.index * dt`"
)


def is_pool(z: object) -> bool:
    """Whether `z` is a list of traces rather than a list of samples."""
    return isinstance(z, (list, tuple)) and len(z) > 0 and _is_sized(z[0])


def _is_sized(item: object) -> bool:
    return hasattr(item, "__len__") and getattr(item, "ndim", 1) > 0 and not isinstance(item, str)


def as_traces(
    z: Any, dt: Any, times: Any, convert: Callable[[Any], NDArray[Any]] = as_samples
) -> list[Trace]:
    """One trace, or each of a pool."""
    if not is_pool(z):
        return [as_trace(z, dt, times, convert)]
    pairs = zip(z, times_of_each(times, len(z)), strict=True)
    traces = [as_trace(one, dt, stamps, convert) for one, stamps in pairs]
    if len(units := sorted(filter(None, {trace.unit for trace in traces}))) > 1:
        raise DataError(
            f"traces in {' and '.join(units)} cannot be pooled: their units of signal differ"
        )
    if time_units := mixed_time_units(traces):
        raise DataError(f"traces in {time_units} cannot be pooled: their units of time differ")
    return traces


def mixed_time_units(traces: Sequence[Trace]) -> str | None:
    """The units of time in words, if they differ. With one `dt`, a missing unit is no other."""
    units = {trace.time_unit for trace in traces}
    if len(units) > 1 and _shared_interval(traces):
        units.discard(None)
    words = sorted(unit or "an unnamed unit (--time-unit, `time_unit=`)" for unit in units)
    return " and ".join(words) if len(words) > 1 else None


def times_of_each(times: Any, count: int) -> Sequence[Any]:
    """The timestamps of `count` traces, from one set for all or a list with one for each."""
    sets: Sequence[Any] = times if is_pool(times) else [times] * count
    if len(sets) != count:
        raise ValueError(f"there are {count} traces but {len(sets)} sets of times")
    return sets


def as_trace(
    z: Any, dt: Any, times: Any = None, convert: Callable[[Any], NDArray[Any]] = as_samples
) -> Trace:
    """Samples with a time base: from `dt` or `times` if given, or else the one they carry."""
    if dt is not None and times is not None:
        raise ValueError("give `dt` or `times`, not both")
    if dt is not None and not isinstance(z, Trace):
        dt, unit = as_interval(dt)
        if _skips_rows(z):
            warnings.warn(_SKIPPED_ROWS, FitWarning, stacklevel=5)
        return Trace(convert(z), dt, time_unit=unit)
    trace: Trace = z if isinstance(z, Trace) else Trace(z)
    values = convert(trace.values)
    if dt is not None:
        dt, unit = as_interval(dt)
        kept = trace.time_unit if dt == trace.dt else None
        return dataclasses.replace(trace, values=values, dt=dt, times=None, time_unit=unit or kept)
    if times is None and (trace.dt is not None or trace.times is not None):
        return dataclasses.replace(trace, values=values)
    stamps = _time_index(z) if times is None else times
    if stamps is None:
        found = f". Read: {trace.source}" if trace.source else ""
        raise ValueError(
            f"the sampling interval is not known: give `dt`, `times=` or a time index{found}"
        )
    if len(stamps) != len(values):
        raise DataError(f"the trace has {len(values)} samples but {len(stamps)} timestamps")
    return dataclasses.replace(trace, values=values, **time_base(stamps)._asdict())


def as_interval(value: Any, name: str = "dt") -> tuple[float, str | None]:
    """A positive length of time, and its unit if it has one."""
    if type(value) is float and 0 < value < np.inf:
        return value, None
    unit = None
    if isinstance(value, str):
        from ._readers.labels import duration, in_seconds

        number, written = duration(value, name)
        value, unit = in_seconds(number, written), written and "s"
    elif isinstance(value, np.timedelta64):
        value, unit = value / np.timedelta64(1, "s"), "s"
    elif hasattr(value, "total_seconds"):
        value, unit = value / type(value)(seconds=1), "s"
    if _is_sized(value):
        raise ValueError(f"{name} must be one number; pass timestamps as `times=`")
    try:
        length = float(value)
    except (TypeError, ValueError, OverflowError):
        length = np.nan
    if not 0 < length < np.inf:
        raise ValueError(f"{name} must be a positive, finite number or a duration, not {value!r}")
    return length, unit


def _index(z: Any) -> Any:
    pandas = sys.modules.get("pandas")
    is_pandas = pandas and isinstance(z, (pandas.Series, pandas.DataFrame))
    return z.index if is_pandas else None


def _time_index(z: Any) -> Any:
    """A pandas object's index, if it holds dates, durations or floats and not mere labels."""
    if (index := _index(z)) is None:
        return None
    timed = isinstance(index, sys.modules["pandas"].PeriodIndex) or index.dtype.kind in "mMf"
    return index if timed else None


def _skips_rows(z: Any) -> bool:
    """Whether a pandas object's rows are numbered in order, but with some left out."""
    if (index := _index(z)) is None or index.dtype.kind != "i" or len(index) < 2:
        return False
    if isinstance(index, sys.modules["pandas"].RangeIndex):
        return False
    steps = np.diff(index)
    return bool(steps.min() == 1 < steps.max())


def timing(traces: Sequence[Trace]) -> Timing:
    """The interval that all traces share, or else the times of each."""
    return _shared_interval(traces) or [_times(trace) for trace in traces]


def _shared_interval(traces: Sequence[Trace]) -> float | None:
    first = traces[0].dt
    is_shared = first and all(t.dt and abs(t.dt - first) <= 1e-6 * first for t in traces[1:])
    return first if is_shared else None


def _times(trace: Trace) -> Floats:
    if trace.times is None:
        return np.arange(len(trace), dtype=np.float64) * as_interval(trace.dt)[0]
    return np.ascontiguousarray(trace.times, dtype=np.float64)
