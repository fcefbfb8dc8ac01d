"""Timestamps of any kind, turned into a start and either one interval or uneven times."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, frozen
from ._errors import DataError

if TYPE_CHECKING:
    import pandas as pd

# Stamps this close to a straight line, in intervals, are even: sums of floats stray that far.
_STRAY = 1e-3
_BLOCK = 1 << 16


class TimeBase(NamedTuple):
    """When the samples were taken. Exactly one of `dt` and `times` is set.

    The fields are those of a `Trace`: `Trace(values, **base._asdict())`.
    """

    start: float
    dt: float | None
    times: Floats | None
    time_unit: str | None = None
    origin: pd.Timestamp | None = None


def time_base(stamps: Any, *, seconds: float | None = None) -> TimeBase:
    """Reads numbers, dates, durations or a pandas index as the times of the samples.

    Dates and durations become seconds, and so do numbers if `seconds` gives the length of their
    unit. Stamps that are evenly spaced, up to the rounding of their last digit, give `dt`.
    """
    ticks, per_second, origin = _ticks(stamps)
    if per_second is None and seconds is not None:
        per_second = round(1 / seconds) if seconds < 1 else 1 / seconds
    scale, unit = (1.0, None) if per_second is None else (per_second, "s")
    if len(ticks) < 2:
        raise DataError(f"an interval needs at least two timestamps, not {len(ticks)}")
    start = float(ticks[0]) / scale
    step = (ticks[-1].item() - ticks[0].item()) / (len(ticks) - 1)
    stray = _stray(ticks, step) if 0 < step < math.inf else math.nan
    if not stray <= _STRAY * step:
        _require_rising(ticks, stamps)
        if stray > _rounding(ticks) or _skips_samples(ticks, step):
            return TimeBase(start, None, frozen(ticks.astype(np.float64) / scale), unit, origin)
    slack = 2 * (stray + _spacing(ticks)) / (len(ticks) - 1)
    dt = _simplest(checked_interval(step / scale), slack / scale)
    return TimeBase(start, dt, None, unit, origin)


def as_durations(seconds: Floats) -> NDArray[np.timedelta64]:
    """Seconds as what can be added to a date."""
    return np.rint(seconds * 1e9).astype("m8[ns]")


def checked_interval(dt: float) -> float:
    """An interval that came from the data, unless it is at the edge of a float's range."""
    if not 1e-300 < dt < 1e300:
        raise DataError(f"the sampling interval, {dt:g}, is out of range")
    return dt


def _ticks(stamps: Any) -> tuple[NDArray[Any], float | None, pd.Timestamp | None]:
    """The stamps as numbers; for dates and durations, also ticks per second and the first date."""
    ticks = np.asarray(stamps) if getattr(stamps, "tz", None) is None else None
    if ticks is not None and ticks.ndim != 1:
        raise DataError(f"the timestamps must be one-dimensional, not of shape {ticks.shape}")
    if ticks is not None and ticks.dtype.kind in "iuf":
        return ticks, None, None

    import pandas as pd

    index = pd.Index(stamps if ticks is None else ticks).infer_objects()
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index.inferred_type in ("date", "datetime"):
        index = pd.to_datetime(index, utc=index.inferred_type == "datetime")
    if index.dtype.kind in "iuf":
        return index.to_numpy(), None, None
    if not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        raise DataError(
            f"the timestamps must be numbers, dates or durations, not {index.inferred_type} values"
        )
    if index.hasnans:
        raise DataError(f"the timestamp at index {np.argmax(index.isna())} is missing")
    origin = index[0] if isinstance(index, pd.DatetimeIndex) and len(index) else None
    elapsed = np.asarray(index if origin is None else index - origin)
    per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[index.unit]
    return elapsed.view(np.int64), per_second, origin


def _stray(ticks: NDArray[Any], step: float) -> float:
    """The greatest distance from the line through the first and last stamps; NaN if any is."""
    ramp = np.arange(min(len(ticks), _BLOCK)) * step
    worst = []
    for begin in range(0, len(ticks), _BLOCK):
        block = ticks[begin : begin + _BLOCK]
        # Whole ticks are subtracted as they are: Unix nanoseconds do not fit a float.
        exact = np.float64 if block.dtype.kind == "f" else np.int64
        offsets = np.subtract(block, ticks[0], dtype=exact, casting="unsafe") - ramp[: len(block)]
        worst += [offsets.max() - begin * step, begin * step - offsets.min()]
    return float(np.max(worst))


def _require_rising(ticks: NDArray[Any], stamps: Any) -> None:
    finite = np.isfinite(ticks)
    if not finite.all():
        index = int(np.argmin(finite))
        last = ", in the last row" * (index == len(ticks) - 1)
        raise DataError(
            f"the timestamp at index {index} is {ticks[index]}{last}: correct it or remove its row"
        )
    rising = ticks[1:] > ticks[:-1]
    if rising.all():
        return
    index = int(np.argmin(rising)) + 1
    before, value = np.asarray(stamps)[index - 1 : index + 1]
    if ticks[index] < ticks[index - 1]:
        raise DataError(f"the timestamps go back at index {index}, from {before} to {value}")
    raise DataError(
        f"the timestamps repeat at index {index} ({value}); if they were only printed with too "
        "few digits, give the interval instead (`dt`, or --dt)"
    )


def _spacing(ticks: NDArray[Any]) -> float:
    """The gap between neighbouring floats at the largest stamp."""
    return float(np.spacing(np.abs(ticks[[0, -1]]).max())) if ticks.dtype.kind == "f" else 0.0


def _rounding(ticks: NDArray[Any]) -> float:
    """How far rounding may move a stamp from that line: a unit of the last printed digit."""
    from decimal import Decimal

    coarsest = ticks[-100:] if abs(ticks[-1].item()) >= abs(ticks[0].item()) else ticks[:100]
    digit = min(int(Decimal(str(t)).normalize().as_tuple().exponent) for t in coarsest if t)
    return 10.0**digit + 2 * _spacing(ticks)


def _skips_samples(ticks: NDArray[Any], step: float) -> bool:
    """Whether a few intervals are double the rest, which is a lost row and not rounding."""
    return bool(0 < np.count_nonzero(np.diff(ticks) > 1.75 * step) <= 1 + len(ticks) // 100)


def _simplest(dt: float, slack: float) -> float:
    """The interval within `slack` of `dt` that has the fewest digits, or whose rate has."""
    for digits in range(1, 16):
        for candidate in float(f"{dt:.{digits}g}"), 1 / float(f"{1 / dt:.{digits}g}"):
            if abs(candidate - dt) <= slack + 2 * math.ulp(dt):
                return candidate
    return dt
