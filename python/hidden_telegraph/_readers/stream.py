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
from .clocks import given_interval
from .lines import Piece, whole_lines
from .text import columns_from, opening_rows

if TYPE_CHECKING:
    from . import Options

Chunks = Iterator[NDArray[Any]]

_BLOCK = 1 << 20
_PAUSE = 0.05
# The layout is judged from at least this many lines, unless the stream ends first.
_OPENING_LINES = 200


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
    [(signal, first)] = traces_among(columns_from(rows, options), name, [column], options).items()
    if first.times is not None:
        raise DataError("the times are uneven; give their mean interval as --dt, or use `fit`")

    def chunks() -> Chunks:
        yield first.values
        for piece in pieces:
            rows.clear()
            rows.add(piece)
            yield signal.load()

    return first.dt, first.source or "", chunks()
