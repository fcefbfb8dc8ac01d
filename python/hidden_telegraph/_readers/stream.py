"""Samples from a pipe or a growing file, as they arrive."""

from __future__ import annotations

import codecs
import io
import itertools
import json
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
from .choose import _given_interval, _Table
from .layout import find_layout
from .text import _parse, _Rows, text_columns

if TYPE_CHECKING:
    from . import Options

Chunks = Iterator[NDArray[Any]]

_BLOCK = 1 << 20
_PAUSE = 0.05
# The layout is judged from at least this many lines, unless the stream ends first.
_OPENING_LINES = 200
_LONGEST_LINE = 1 << 24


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
        return _text(_whole_lines(blocks), name, column, options)
    try:
        dtype = np.dtype(options["dtype"])
    except TypeError:
        dtype = np.dtype(object)
    if dtype.kind not in "iuf" or column is not None:
        raise ValueError("raw samples need a --dtype such as int16 or float32, and no --column")
    given = _given_interval(options)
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


def _whole_lines(blocks: Iterator[bytes]) -> Iterator[str]:
    """Text that ends with a line, so that a number still being written is not read."""
    start, held = b"", ""
    for block in blocks:
        if len(start := start + block) >= 4:
            break
    decoder = codecs.getincrementaldecoder(json.detect_encoding(start[:4]))("surrogateescape")
    lines = io.IncrementalNewlineDecoder(decoder, translate=True)
    for block in itertools.chain([start], blocks):
        try:
            whole, end, held = (held + lines.decode(block)).rpartition("\n")
        except UnicodeError:
            held = "\0"
        if "\0" in held or len(held) > _LONGEST_LINE:
            raise DataError("this is not lines of text; for raw binary, give --dtype")
        yield whole + end
    yield held


def _text(
    pieces: Iterator[str], name: str, column: str | None, options: Options
) -> tuple[float | None, str, Chunks]:
    opening, skipped = "", options.get("skip_rows") or 0
    for piece in pieces:
        if (opening := opening + piece).count("\n") > skipped + _OPENING_LINES:
            break
    data: Any = io.BytesIO(opening.encode(errors="surrogateescape"))
    columns = text_columns(io.BufferedReader(data), len(opening), options)
    table = _Table(columns, options, _given_interval(options))
    [signal] = table.signals([column], False)
    first = table.trace(signal, name, False)
    if first.times is not None:
        raise DataError("the times are uneven; give their mean interval as --dt, or use `fit`")

    def chunks() -> Chunks:
        yield first.values
        lines = opening.split("\n")[skipped:]
        layout = find_layout(lines, options.get("delimiter"), options.get("decimal"))
        rows = _Rows(layout, opening.count("\n") + 1, 1.0)
        for piece in pieces:
            rows.length = 0
            if piece:
                rows.add(_parse(layout, piece))
            yield rows.cells(table.position[signal])

    return first.dt, first.source or "", chunks()
