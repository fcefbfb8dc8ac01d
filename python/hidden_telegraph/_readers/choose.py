"""Which columns are signals, and what their time base is."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._errors import DataError
from .._timebase import TimeBase, time_base
from .._trace import Trace
from .columns import FEW_COLUMNS, Column
from .formats import columns_at
from .labels import duration, in_seconds, is_time_name, seconds_in
from .looks import (
    counts_rows,
    group_of,
    holds_serial_days,
    is_clock,
    is_constant,
    is_marker,
    is_named_state,
    rises,
    spellings,
)

if TYPE_CHECKING:
    from . import Options

_UNIX_SECONDS = (9e8, 4e9)


def traces_in(
    path: str, wanted: Sequence[str | int | None] | None, options: Options, *, many: bool = False
) -> list[Trace]:
    """The wanted signals of a file: None for all, and `[None]` for the only one."""
    from . import Options

    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"`read` has no option {min(unknown)!r}")
    given = given_interval(options)
    try:
        table = Table(columns_at(path, options), options, given)
        signals = table.signals(wanted, many)
        return [table.trace(signal, path, len(signals) > 1) for signal in signals]
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def given_interval(options: Options) -> TimeBase | None:
    """The time base that the caller's `dt` states."""
    if options.get("dt") is None:
        return None
    dt, unit = duration(str(options["dt"]), "dt")
    return _even(0.0, dt, unit or options.get("time_unit"))


def _even(start: float, dt: float, unit: str | None) -> TimeBase:
    seconds = seconds_in(unit)
    return TimeBase(start * (seconds or 1.0), in_seconds(dt, unit), None, "s" if seconds else unit)


class Table:
    """The columns of one file, and the caller's interval if one was `given`."""

    def __init__(self, columns: list[Column], options: Options, given: TimeBase | None) -> None:
        if not columns:
            raise DataError("the file holds no row of numbers")
        self.columns, self.options, self.given = columns, options, given
        self.position = {column: index for index, column in enumerate(columns)}
        self.bases: dict[Column, TimeBase] = {}
        self.clocks = self._clocks()

    def _clocks(self) -> list[Column]:
        """The columns that hold times."""
        if (time_file := self.options.get("time_file")) is not None:
            raw: Options = {"dtype": self.options.get("dtype")}
            other = Table(columns_at(str(time_file), raw), {}, None)
            key = self.options.get("time_column")
            [clock] = (other.clocks or other.columns)[:1] if key is None else other.find(key)
            clock.name = clock.name or str(time_file)
            return [clock]
        if (key := self.options.get("time_column")) is not None:
            return self.find(key)
        if len(self.columns) == 1:
            return []
        named = [c for c in self.columns if c.is_date or (not c.is_blank and is_clock(c))]
        # Row numbers may come before a clock that has no telling name.
        for column in [] if named else [c for c in self.columns if not c.is_blank][:2]:
            if column.unit or not rises(column):
                break
            if not counts_rows(column):
                return [column]
        # Elapsed time is finer than the dates beside it, and needs no guess at their form.
        return sorted(named, key=lambda c: (not seconds_in(c.unit), not c.is_date))

    def find(self, key: str | int, many: bool = False) -> list[Column]:
        """Columns by exact name, by position, by name without case or unit, or by pattern."""
        found = [c for c in self.columns if c.name == key]
        if not found and re.fullmatch(r"-?\d+", str(key)):
            index = int(key)
            found = [self.columns[index]] if -len(self.columns) <= index < len(self.columns) else []
        elif not found:
            word = str(key).strip().casefold()
            found = [c for c in self.columns if word in spellings(c)] or [
                c for c in self.columns if fnmatch.fnmatchcase((c.name or "").casefold(), word)
            ]
        if not found:
            raise DataError(f"there is no column {key!r}; the file has {self._list(self.columns)}")
        if len(found) > 1 and not many:
            raise DataError(f"{key!r} could be {self._list(found)}; give its full name or number")
        return found

    def signals(self, wanted: Sequence[str | int | None] | None, many: bool) -> list[Column]:
        if wanted is None:
            return self._candidates()
        chosen = []
        for key in wanted:
            found = [self._only_signal()] if key is None else self.find(key, many)
            if not (signals := [c for c in found if c not in self.clocks]):
                raise DataError(
                    f"{self._label(found[0])} holds the times, not a signal; counting from 0, "
                    f"the file has {self._list(self.columns)}"
                )
            chosen += signals
        return chosen

    def _candidates(self) -> list[Column]:
        """Every column but times, axes, row numbers and stored states."""
        axes = {*self.clocks, *(c.axis for c in self.columns)}
        found = [c for c in self.columns if c not in axes and not (c.is_date or c.is_blank)]
        found = [c for c in found if not (is_clock(c) and rises(c))]
        if not found:
            blank = [c for c in self.columns if c.is_blank]
            cause = f": no plain numbers are in {self._list(blank)}" if blank else ""
            raise DataError(f"the file holds no signal beside its times{cause}")
        if len(found) > 1 and rises(found[0]):
            del found[0]
        return [c for c in found if not is_named_state(c)] or found

    def _only_signal(self) -> Column:
        found = self._candidates()
        if 1 < len(found) <= FEW_COLUMNS:
            longest = max(c.length for c in found)
            found = [c for c in found if c.length > min(FEW_COLUMNS, longest - 1)]
            found = [c for c in found if c.name or not is_marker(c)] or found
            found = [c for c in found if not rises(c)] or found
            found = [c for c in found if not is_constant(c)] or found
        if len(found) > 1:
            raise DataError(
                f"the signal could be {self._list(found)}. Choose one with --column (`column=`), "
                "or take them all with --all-columns (`read_all`)"
            )
        return found[0]

    def trace(self, signal: Column, path: str, one_of_many: bool) -> Trace:
        base, taken = self._time_base(signal)
        parts = [self._label(signal), f"{signal.length:,} samples", taken, signal.remark]
        key = signal.name or str(self.position[signal])
        return Trace(
            signal.values,
            **base._asdict(),
            unit=self.options.get("unit") or signal.unit,
            name=f"{path}:{key}" if one_of_many else path,
            column=signal.name,
            source=", ".join(part for part in parts if part),
        )

    def _time_base(self, signal: Column) -> tuple[TimeBase, str]:
        """The caller's interval, else the timestamps, else the interval that the file states."""
        if self.given:
            return self.given, f"{_spacing(self.given)} as given"
        if clock := self._clock_for(signal):
            if clock not in self.bases:
                self.bases[clock] = self._read_clock(clock)
            return self.bases[clock], f"{_spacing(self.bases[clock])} from {self._label(clock)}"
        if signal.stated.dt:
            unit = self.options.get("time_unit") or signal.stated.time_unit
            base = _even(signal.stated.start, signal.stated.dt, unit)
            return base, f"{_spacing(base)} as stated in the file"
        if unread := [c for c in self.columns if c.is_blank and is_time_name(c.name or "")]:
            raise DataError(
                f"{self._label(unread[0])} holds neither numbers nor dates; give the interval "
                "with --dt (`dt=`)"
            )
        return TimeBase(0.0, None, None), "no sampling interval"

    def _clock_for(self, signal: Column) -> Column | None:
        chosen = any(self.options.get(key) is not None for key in ("time_column", "time_file"))
        if chosen and self.clocks[0].length != signal.length:
            raise DataError(
                f"there are {self.clocks[0].length:,} timestamps for {signal.length:,} samples"
            )
        if chosen:
            return self.clocks[0]
        if signal.axis in self.clocks:
            return signal.axis
        fitting = [c for c in self.clocks if c.length == signal.length]
        fitting = [c for c in fitting if group_of(c) == group_of(signal)] or fitting
        # Time, signal, time, signal: each signal goes with the clock on its left.
        left = [c for c in fitting if self.position[c] < self.position[signal]]
        twins = [c for c in left if spellings(c) & spellings(left[0])]
        return twins[-1] if len(twins) > 1 else next(iter(fitting), None)

    def _read_clock(self, clock: Column) -> TimeBase:
        unit = self.options.get("time_unit") or clock.unit or clock.stated.time_unit
        if not unit and "date" in (clock.name or "").lower() and holds_serial_days(clock):
            unit = "days"
        try:
            base = time_base(clock.values, seconds=seconds_in(unit))
        except DataError as error:
            raise DataError(f"in {self._label(clock)}, {error}") from None
        if not unit and _UNIX_SECONDS[0] < base.start < _UNIX_SECONDS[1] and base.start % 1:
            unit = "s"
        return base._replace(time_unit=base.time_unit or unit)

    def _label(self, column: Column) -> str:
        return f"column {column.name!r}" if column.name else f"column {self.position[column]}"

    def _list(self, columns: list[Column]) -> str:
        shown = [f"{self.position[c]}" + (f" {c.name!r}" if c.name else "") for c in columns[:12]]
        more = f" and {len(columns) - 12:,} more" if len(columns) > 12 else ""
        return f"column{'s' * (len(columns) > 1)} {', '.join(shown)}{more}"


def _spacing(base: TimeBase) -> str:
    unit = f" {base.time_unit}" if base.time_unit else ""
    if base.times is None:
        return f"dt = {base.dt:.9g}{unit}"
    mean = (base.times[-1] - base.times[0]) / (len(base.times) - 1)
    return f"uneven times (mean interval {mean:.4g}{unit})"
