"""Which columns of a file are signals, and the traces that they make."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._errors import DataError
from .._trace import Trace
from . import Options
from .clocks import Clocks
from .columns import FEW_COLUMNS, Column
from .formats import columns_at
from .looks import is_clock, is_constant, is_marker, is_named_state, rises
from .table import Table

# None for every signal, and `[None]` for the only one.
Wanted = Sequence[str | int | None] | None


def traces_in(path: str, wanted: Wanted, options: Options, *, many: bool = False) -> list[Trace]:
    """The wanted signals of a file. With `many`, one name may stand for several."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"`read` has no option {min(unknown)!r}")
    try:
        return list(traces_among(columns_at(path, options), path, wanted, options, many).values())
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def traces_among(
    columns: list[Column], name: str, wanted: Wanted, options: Options, many: bool = False
) -> dict[Column, Trace]:
    """The trace of each wanted column."""
    # A number that overflows becomes infinite, and is refused as such.
    with np.errstate(all="ignore"):
        table, traces = Table(columns), {}
        clocks = Clocks(table, options)
        signals = _signals(table, clocks, wanted, many)
        for signal in signals:
            base, taken = clocks.time_base(signal)
            parts = [table.label(signal), f"{signal.length:,} samples", taken, signal.remark]
            key = signal.name or table.position[signal]
            traces[signal] = Trace(
                signal.values,
                **base._asdict(),
                unit=options.get("unit") or signal.unit,
                name=f"{name}:{key}" if len(signals) > 1 else name,
                column=signal.name,
                source=", ".join(filter(None, parts)),
            )
    return traces


def _signals(table: Table, clocks: Clocks, wanted: Wanted, many: bool) -> list[Column]:
    if wanted is None:
        return _candidates(table, clocks)
    chosen = []
    for key in wanted:
        found = [_only_signal(table, clocks)] if key is None else table.find(key, many)
        if not (signals := [c for c in found if c not in clocks.columns]):
            raise DataError(
                f"{table.label(found[0])} holds the times, not a signal; counting from 0, "
                f"the file has {table.listed(table.columns)}"
            )
        chosen += signals
    return chosen


def _candidates(table: Table, clocks: Clocks) -> list[Column]:
    """Every column but times, axes, row numbers and stored states."""
    axes = {*clocks.columns, *(c.axis for c in table.columns)}
    found = [c for c in table.columns if c not in axes and not (c.is_date or c.is_blank)]
    found = [c for c in found if not (is_clock(c) and rises(c))]
    if not found:
        blank = [c for c in table.columns if c.is_blank]
        cause = f": no plain numbers are in {table.listed(blank)}" if blank else ""
        raise DataError(f"the file holds no signal beside its times{cause}")
    if len(found) > 1 and rises(found[0]):
        del found[0]
    return [c for c in found if not is_named_state(c)] or found


def _only_signal(table: Table, clocks: Clocks) -> Column:
    found = _candidates(table, clocks)
    if 1 < len(found) <= FEW_COLUMNS:
        longest = max(c.length for c in found)
        found = [c for c in found if c.length > min(FEW_COLUMNS, longest - 1)]
        found = [c for c in found if c.name or not is_marker(c)] or found
        found = [c for c in found if not rises(c)] or found
        found = [c for c in found if not is_constant(c)] or found
    if len(found) > 1:
        raise DataError(
            f"the signal could be {table.listed(found)}. Choose one with --column (`column=`), "
            "or take them all with --all-columns (`read_all`), or, if they watch one signal as "
            "I and Q do, with --channels"
        )
    return found[0]
