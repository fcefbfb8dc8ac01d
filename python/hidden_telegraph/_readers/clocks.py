"""The time base of each signal in a file."""

from __future__ import annotations

import bisect
import re
from typing import TYPE_CHECKING

import numpy as np

from .._errors import DataError
from .._timebase import TimeBase, checked_interval, time_base
from .columns import Column
from .formats import columns_at
from .labels import duration, in_seconds, is_time_name, seconds_in, split_unit
from .looks import counts_rows, group_of, holds_serial_days, is_clock, rises
from .table import Table

if TYPE_CHECKING:
    from . import Options

_UNIX_SECONDS = (9e8, 4e9)
# The usual units of time, in seconds, and how far real intervals may be from the stated one.
_TICKS = 1.0, 1e-3, 1e-6, 1e-9, 1e-12, 60.0, 3600.0
_AS_STATED = 0.25


def given_interval(options: Options) -> TimeBase | None:
    """The time base that the caller's `dt` states."""
    if options.get("dt") is None:
        return None
    dt, unit = duration(str(options["dt"]), "dt")
    return _even(0.0, dt, unit or options.get("time_unit"))


def _even(start: float, dt: float, unit: str | None) -> TimeBase:
    seconds = seconds_in(unit)
    dt = checked_interval(in_seconds(dt, unit))
    return TimeBase(start * (seconds or 1.0), dt, None, "s" if seconds else unit)


class Clocks:
    """The columns of a table that hold times, the best first, and the signals that each serves."""

    def __init__(self, table: Table, options: Options) -> None:
        self.table, self.options, self.given = table, options, given_interval(options)
        self.is_chosen = any(options.get(key) is not None for key in ("time_column", "time_file"))
        self.columns = dict.fromkeys(self._chosen() if self.is_chosen else _found(table))
        self.unread = [c for c in table.columns if c.is_blank and is_time_name(c.name or "")]
        self.bases: dict[Column, TimeBase] = {}
        # For each length, and each group of that length, the best clock and its namesakes.
        self.fitting: dict[tuple[int, str | None], list[Column]] = {}
        for clock in () if self.is_chosen else self.columns:
            for group in group_of(clock), None:
                alike = self.fitting.setdefault((clock.length, group), [])
                if not alike or _stem(clock) == _stem(alike[0]):
                    bisect.insort(alike, clock, key=table.position.__getitem__)

    def time_base(self, signal: Column) -> tuple[TimeBase, str]:
        """The caller's interval, else the timestamps, else the interval that the file states."""
        if self.given:
            return self.given, f"{_spacing(self.given)} as given"
        if clock := self.clock_for(signal):
            if clock not in self.bases:
                self.bases[clock] = self._read_clock(clock)
            return self.bases[
                clock
            ], f"{_spacing(self.bases[clock])} from {self.table.label(clock)}"
        told = signal.stated
        if told.dt:
            # A unit that comes with the interval itself, as a rate's does, needs no naming.
            named = (
                None
                if told.is_implied and seconds_in(told.time_unit)
                else self.options.get("time_unit")
            )
            base = _even(told.start, told.dt, named or told.time_unit)
            return base, f"{_spacing(base)} as stated in the file"
        if self.unread:
            raise DataError(
                f"{self.table.label(self.unread[0])} holds neither numbers nor dates; give the "
                "interval with --dt (`dt=`)"
            )
        why = f" ({told.doubt})" if told.doubt else ""
        return TimeBase(0.0, None, None), f"no sampling interval{why}"

    def _chosen(self) -> list[Column]:
        key, time_file = self.options.get("time_column"), self.options.get("time_file")
        table = self.table
        if time_file is not None:
            table = Table(columns_at(str(time_file), {"dtype": self.options.get("dtype")}))
        [clock] = (_found(table) or table.columns)[:1] if key is None else table.find(key)
        if time_file is not None:
            clock.name = clock.name or str(time_file)
        return [clock]

    def clock_for(self, signal: Column) -> Column | None:
        """The column that holds a signal's timestamps, if there is one."""
        if self.is_chosen:
            [clock] = self.columns
            if clock.length != signal.length:
                raise DataError(
                    f"there are {clock.length:,} timestamps for {signal.length:,} samples"
                )
            return clock
        if signal.axis in self.columns:
            return signal.axis
        for group in group_of(signal), None:
            if alike := self.fitting.get((signal.length, group)):
                # Time, signal, time, signal: each signal goes with the clock on its left.
                position = self.table.position.__getitem__
                return alike[max(bisect.bisect(alike, position(signal), key=position) - 1, 0)]
        return None

    def _read_clock(self, clock: Column) -> TimeBase:
        told = clock.stated
        unit = self.options.get("time_unit") or clock.unit
        unit = unit or (None if told.is_implied else told.time_unit)
        if not unit and "date" in (clock.name or "").lower() and holds_serial_days(clock):
            unit = "days"
        try:
            base = time_base(clock.values, seconds=seconds_in(unit))
            if not unit and _UNIX_SECONDS[0] < base.start < _UNIX_SECONDS[1] and base.start % 1:
                unit = "s"
            if not (unit or base.time_unit) and told.dt and seconds_in(told.time_unit):
                base = _as_stated(clock, base, in_seconds(told.dt, told.time_unit))
        except DataError as error:
            raise DataError(f"in {self.table.label(clock)}, {error}") from None
        return base._replace(time_unit=base.time_unit or unit)


def _as_stated(clock: Column, bare: TimeBase, stated: float) -> TimeBase:
    """Timestamps with no unit in seconds, by the interval in seconds that the file states."""
    usual = float(bare.dt or np.median(np.diff(clock.values)))
    if usual == 1:
        return time_base(clock.values * stated, seconds=1.0)
    for tick in _TICKS:
        if abs(usual * tick / stated - 1) < _AS_STATED:
            return time_base(clock.values, seconds=tick)
    raise DataError(
        f"the times have no unit, and their interval of {usual:.6g} is not the {stated:.6g} s that "
        "the file states; give --time-unit (`time_unit=`) or --dt (`dt=`)"
    )


def _found(table: Table) -> list[Column]:
    """The columns that look like times."""
    if len(table.columns) == 1:
        return []
    named = [c for c in table.columns if c.is_date or (not c.is_blank and is_clock(c))]
    # Row numbers may come before a clock that has no telling name.
    for column in [] if named else [c for c in table.columns if not c.is_blank][:2]:
        if column.unit or not rises(column):
            break
        if not counts_rows(column):
            return [column]
    # Elapsed time is finer than the dates beside it, and needs no guess at their form.
    return sorted(named, key=lambda c: (not seconds_in(c.unit), not c.is_date))


def _stem(clock: Column) -> str:
    """What "Time 1 (s)" and "time 2 (ms)" have in common."""
    return re.sub(r"[\W\d_]", "", split_unit(clock.name or "")[0]).casefold()


def _spacing(base: TimeBase) -> str:
    unit = f" {base.time_unit}" if base.time_unit else ""
    if base.times is None:
        return f"dt = {base.dt:.9g}{unit}"
    mean = (base.times[-1] - base.times[0]) / (len(base.times) - 1)
    return f"uneven times (mean interval {mean:.4g}{unit})"
