"""What a column's name and first values suggest that it holds."""

from __future__ import annotations

import re

import numpy as np

from .columns import Column
from .labels import is_time_name, measures_a_signal, seconds_in, split_unit

_STATE_NAME = re.compile(r"(?:true|hidden)?[ _]?(?:states?|labels?|truth|idealised|idealized)")


def spellings(column: Column) -> set[str]:
    """Its name in lower case: whole, without its unit, and without its group."""
    name = column.name or ""
    forms = name, split_unit(name)[0], name.rpartition("/")[2]
    return {form.casefold() for form in forms if form}


def group_of(column: Column) -> str:
    """The folder that holds it within its file."""
    return split_unit(column.name or "")[0].rpartition("/")[0]


def is_clock(column: Column) -> bool:
    """By its name or unit. "T (K)" is a temperature, and a "T" or "nS" must rise to be a time."""
    name, unit = split_unit(column.name or "")[0], column.unit
    if not is_time_name(column.name or ""):
        return bool(seconds_in(unit)) and rises(column)
    if measures_a_signal(unit):
        return False
    return bool(seconds_in(unit)) or (name != "T" and not unit) or rises(column)


def rises(column: Column) -> bool:
    """Whether it climbs like a clock. A few faults are let through, to be reported by index."""
    if column.is_date or column.is_blank or column.values.dtype.kind not in "iuf":
        return False
    head = column.values[:10_000].astype(np.float64)
    head = head[np.isfinite(head)]
    steps = np.diff(head)
    climbs, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(
        climbs > min(len(steps) // 2, 5) and falls <= len(steps) // 10 and falls * 10 < climbs
    )


def counts_rows(column: Column) -> bool:
    """Whether it numbers the rows, which says nothing about time."""
    steps = np.diff(column.values[:1000])
    return bool(2 * np.count_nonzero(steps == 1) > len(steps) and column.values[0] < 1e8)


def holds_serial_days(column: Column) -> bool:
    """Whether it counts days from 1900, as a spreadsheet's dates do."""
    return not column.is_date and bool(3e4 < column.values[0] < 7e4)


def is_marker(column: Column) -> bool:
    """Whether it holds only a few small whole numbers, as a column of true states does."""
    values = column.values[:100_000]
    return bool(np.all(np.isin(values, range(6)) | np.isnan(values)))


def is_constant(column: Column) -> bool:
    """Whether it repeats one value, as a column with an instrument's range does."""
    values = column.values
    return bool(np.all(values[:100] == values[:1]) and np.all(values == values[:1]))


def is_named_state(column: Column) -> bool:
    """Whether its name says that it holds states and not a signal."""
    return any(map(_STATE_NAME.fullmatch, spellings(column)))
