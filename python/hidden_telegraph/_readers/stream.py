"""Samples from a pipe or a growing file, as they arrive."""

from __future__ import annotations

import os
import queue
import stat
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DataError
from .binary import raw_type
from .choose import traces_among
from .clocks import Clocks, given_interval
from .columns import Column
from .lines import Piece, whole_lines
from .table import Table
from .text import columns_from, opening_rows

if TYPE_CHECKING:
    from . import Options

Chunks = Iterator[NDArray[Any]]

_BLOCK = 1 << 20
_PAUSE = 0.05
# The layout is judged from at least this many lines, unless the stream ends first.
_OPENING_LINES = 200
# The mean interval may stray by this share, leaving out those of so many intervals.
_SAME_PACE = 0.02
_LONG_PAUSE = 100


def arriving(descriptor: int, idle: float) -> Iterator[bytes]:
    """Blocks as they come, and empty ones while none do.

    A pipe ends when it is closed, and a file once it has not grown for `idle` seconds.
    """
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        yield from _from_pipe(descriptor)
        return
    grown = time.monotonic()
    while (block := os.read(descriptor, _BLOCK)) or time.monotonic() - grown < idle:
        yield block
        if block:
            grown = time.monotonic()
        elif os.fstat(descriptor).st_size < os.lseek(descriptor, 0, os.SEEK_CUR):
            raise DataError("the file was cut short while it was being watched")
        else:
            time.sleep(_PAUSE)


def _from_pipe(descriptor: int) -> Iterator[bytes]:
    blocks: queue.Queue[bytes | OSError | None] = queue.Queue(16)

    def pump() -> None:
        try:
            while block := os.read(descriptor, _BLOCK):
                blocks.put(block)
            blocks.put(None)
        except OSError as error:
            blocks.put(error)

    threading.Thread(target=pump, daemon=True).start()
    while True:
        try:
            block = blocks.get(timeout=_PAUSE)
        except queue.Empty:
            block = b""
        if isinstance(block, OSError):
            raise block
        if block is None:
            return
        yield block


def samples_in(
    blocks: Iterator[bytes], name: str, column: str | None, options: Options
) -> tuple[float | None, str, Chunks]:
    """The sampling interval if it is known, what was taken in words, and the samples."""
    if options.get("dtype") is None:
        return _text(whole_lines(blocks), name, column, options)
    dtype = raw_type(options["dtype"])
    if dtype.kind not in "iuf" or column is not None:
        raise ValueError("raw samples need a --dtype such as int16 or float32, and no --column")
    given = given_interval(options)
    return given.dt if given else None, f"raw {dtype}", _raw(blocks, dtype)


def _raw(blocks: Iterator[bytes], dtype: np.dtype[Any]) -> Chunks:
    held = b""
    for block in blocks:
        held += block
        whole = len(held) // dtype.itemsize
        yield np.frombuffer(held, dtype, whole)
        held = held[whole * dtype.itemsize :]
    if held:
        raise DataError(f"the stream ends within a sample, so it may not be {dtype}")


def _text(
    pieces: Iterator[Piece], name: str, column: str | None, options: Options
) -> tuple[float | None, str, Chunks]:
    rows = opening_rows(pieces, 0, options, _OPENING_LINES)
    columns = columns_from(rows, options)
    [(signal, first)] = traces_among(columns, name, [column], options).items()
    if first.times is not None:
        raise DataError("the times are uneven; give their mean interval as --dt, or use `fit`")
    clocks = Clocks(Table(columns), options)
    clock = None if clocks.given else clocks.clock_for(signal)
    pace = _Pace(clock) if clock else None

    def chunks() -> Chunks:
        yield first.values
        for piece in pieces:
            rows.clear()
            rows.add(piece)
            if pace and rows.length > 1:
                pace.check(rows.line - 1)
            yield signal.load()

    return first.dt, first.source or "", chunks()


class _Pace:
    """Holds later timestamps to the interval of the opening ones. A pause does no harm."""

    def __init__(self, clock: Column) -> None:
        self.clock = clock
        self.step = (clock.values[-1] - clock.values[0]) / (len(clock.values) - 1)
        self.steps = np.empty(0)

    def check(self, line: int) -> None:
        """Takes in the clock's present rows, which end at this line."""
        stamps = self.clock.load()
        steps = np.diff(np.asarray((stamps - stamps[0]) / self.step))
        self.steps = np.concatenate([self.steps, steps[np.abs(steps) < _LONG_PAUSE]])
        if len(self.steps) >= _OPENING_LINES:
            ratio, self.steps = self.steps.mean(), self.steps[:0]
            if abs(ratio - 1) > _SAME_PACE:
                raise DataError(
                    f"before line {line}, the interval becomes {ratio:.3g} times the first; use "
                    "`fit`, or give --dt to ignore the timestamps"
                )
