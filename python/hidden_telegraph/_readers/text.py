"""Delimited text, parsed block by block on all cores."""

from __future__ import annotations

import io
import json
import math
import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import as_count
from .._errors import DataError
from .columns import FEW_COLUMNS, Column, columns_in
from .dialect import MISSING, find_dialect
from .labels import split_unit
from .layout import Layout, find_layout, is_comment

if TYPE_CHECKING:
    from . import Options

_BLOCK = 1 << 19
_OPENING = 1 << 19
_MOST_THREADS = 8
_WHOLE_ROW = -1
# Bytes that are not UTF-8 arrive escaped; in a label they are Latin-1, such as its µ.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}
_NOT_TEXT = (
    "the file is not sound text, nor of a known format. If it is raw binary, state the type of "
    "its samples with --dtype (`dtype=`), such as int16 or float64"
)


class _Block(NamedTuple):
    """Parsed rows. A fault is a line's number within the block and what is wrong with it."""

    columns: list[Any]
    lines: int
    faults: dict[int, tuple[int, str]]
    # The first of the closing lines that are not rows: a footer, unless rows follow later.
    footer: tuple[int, str] | None = None


def text_columns(file: io.BufferedReader, size: int, options: Options) -> list[Column]:
    """The columns of a text file of about `size` bytes."""
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape")
    skipped = as_count("skip_rows", options.get("skip_rows") or 0)
    try:
        for _ in zip(range(skipped), text, strict=False):
            pass
        opening = text.read(_OPENING)
        if "\0" in opening:
            raise DataError(_NOT_TEXT)
        opening += text.readline()
        if "\n" not in opening.strip():
            opening += text.read(_OPENING) + text.readline()
        lines = (
            opening.split("\n") if "\n" in opening.strip() else _upright(opening.strip(), options)
        )
        layout = find_layout(lines, options.get("delimiter"), options.get("decimal"))
        body = "\n".join(lines[layout.first_line :])
        growth = 1.0 if len(opening) < _OPENING else max(1.05 * size / len(opening), 1.0)
        rows = _Rows(layout, skipped + layout.first_line + 1, growth)
        for block in _parsed(layout, body, text):
            rows.add(block)
    except UnicodeError:
        raise DataError(_NOT_TEXT) from None
    finally:
        text.detach()
    columns = rows.columns(options.get("date_format"))
    if options.get("time_axis") in (1, -1):
        return columns_in(None, np.column_stack([c.values for c in columns]), 1, layout.stated)
    return columns


def _upright(line: str, options: Options) -> list[str]:
    """A file that is one long row, as a cell on each line."""
    dialect = find_dialect([line[:2000]], "", options.get("delimiter"), options.get("decimal"))
    cells = dialect.cells(line.strip(",;"))
    return [cell or "NaN" for cell in cells] if len(cells) > FEW_COLUMNS else [line]


def _parsed(layout: Layout, body: str, rest: io.TextIOWrapper) -> Iterator[_Block]:
    yield _parse(layout, body)
    if not (text := rest.read(_BLOCK) + rest.readline()):
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    waiting: deque[Future[_Block]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while text:
            waiting.append(pool.submit(_parse, layout, text))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
            text = rest.read(_BLOCK) + rest.readline()
        yield from (future.result() for future in waiting)


def _parse(layout: Layout, text: str) -> _Block:
    """A block of regular rows is parsed by the core; any other is read cell by cell."""
    text += "" if text.endswith("\n") else "\n"
    delimiter, decimal = map(ord, layout.dialect)
    data = text.encode(errors="surrogateescape")
    parsed = _core.parse_rows(data, delimiter, decimal, layout.kinds, MISSING)
    if parsed is None:
        return _parse_cells(layout, text)
    lines, columns = parsed
    for j, cells in enumerate(columns):
        if isinstance(cells, bytes):
            columns[j] = np.array(cells.decode(errors="replace").split("\n")[:-1], object)
    return _Block(columns, lines, {})


def _parse_cells(layout: Layout, text: str) -> _Block:
    dialect, width = layout.dialect, len(layout.kinds)
    columns: list[list[object]] = [[] for _ in range(width)]
    faults: dict[int, tuple[int, str]] = {}
    footer, unread = None, 0
    for number, line in enumerate(text.split("\n")):
        cells = dialect.cells(line)
        if not cells or not (any(cells) or (width == 1 and '"' in line)):
            continue
        if is_comment(line):
            continue
        short = dialect.delimiter == " " and len(cells) < width
        cells += [""] * (width - len(cells))
        key, kind = cells[layout.key], layout.kinds[layout.key]
        # Whether a date is sound is for the date parser to say.
        fits = dialect.kind(key) in (kind, "missing") or (kind == "date" and key[0].isdigit())
        if short or not fits:
            footer = footer or (number, f"{line[:60]!r} is not a row of numbers")
            # A footer is words; many lines that open with digits are data in another form.
            if (unread := unread + key[:1].isdigit()) < 3:
                continue
        if footer or any(cells[width:]):
            fault = footer or (number, f"{line[:60]!r} has more than {width} cells")
            return _Block([], 0, {_WHOLE_ROW: fault})
        for j, (kind, cell) in enumerate(zip(layout.kinds, cells, strict=False)):
            value = dialect.number(cell) if kind == "number" else cell or math.nan
            if value is None:
                faults.setdefault(j, (number, f"{cell[:40]!r} is not a number"))
            columns[j].append(value)
    types = (np.float64 if kind == "number" else object for kind in layout.kinds)
    arrays = [np.array(*column) for column in zip(columns, types, strict=True)]
    return _Block(arrays, text.count("\n"), faults, footer)


class _Rows:
    """The blocks' columns end to end. A bad cell is reported only if its column is wanted."""

    def __init__(self, layout: Layout, first_line: int, growth: float) -> None:
        self.layout, self.line, self.growth = layout, first_line, growth
        self.length = 0
        self.stores = {
            j: np.empty(0, np.float64 if kind == "number" else object)
            for j, kind in enumerate(layout.kinds)
            if kind != "text"
        }
        self.faults: dict[int, DataError] = {}
        self.footer: tuple[int, str] | None = None

    def add(self, block: _Block) -> None:
        for j, (number, fault) in block.faults.items():
            self.faults.setdefault(j, _fault(self.line + number, fault))
        if _WHOLE_ROW in self.faults or (self.footer and len(block.columns[self.layout.key])):
            raise _fault(*self.footer) if self.footer else self.faults[_WHOLE_ROW]
        if block.footer and not self.footer:
            self.footer = self.line + block.footer[0], block.footer[1]
        self.line += block.lines
        begin, self.length = self.length, self.length + len(block.columns[self.layout.key])
        for j, store in self.stores.items():
            if self.length > len(store):
                # The file's size tells how much room to make; what stays empty costs nothing.
                room = self.length * (2 if begin else self.growth)
                self.stores[j] = np.empty(int(room), store.dtype)
                self.stores[j][:begin] = store[:begin]
            self.stores[j][begin : self.length] = block.columns[j]

    def cells(self, j: int) -> NDArray[Any]:
        if j in self.faults or j not in self.stores:
            raise self.faults.get(j) or DataError(f"column {j} holds text, not numbers")
        return self.stores[j][: self.length]

    def dates(self, j: int, date_format: str | None) -> Any:
        from .dates import parse_dates

        beside = self.layout.kinds[j + 1 : j + 2] == ["date"]
        return parse_dates(self.cells(j), self.cells(j + 1) if beside else None, date_format)

    def columns(self, date_format: str | None) -> list[Column]:
        layout, columns = self.layout, []
        remark = f"text from line {self.footer[0]} on left out" if self.footer else None
        for j, kind in enumerate(layout.kinds):
            name = layout.names[j].translate(_LATIN_1) or None
            unit = layout.units[j].translate(_LATIN_1).strip("()[] -")
            # A unit among the settings is the signal's: not the first column's, beside others.
            shared = layout.stated.unit if j or len(layout.kinds) == 1 else None
            told = layout.stated._replace(unit=unit or split_unit(name or "")[1] or shared)
            load = partial(self.dates, j, date_format) if kind == "date" else partial(self.cells, j)
            column = Column(name, self.length, load, told, is_date=kind == "date", remark=remark)
            unused = kind == "number" and _is_unused(self.stores[j][: self.length])
            column.is_blank = kind == "text" or (unused and len(layout.kinds) > 1)
            columns.append(column)
        while len(columns) > 1 and columns[-1].is_blank and not columns[-1].name:
            columns.pop()
        return columns


def _is_unused(values: NDArray[Any]) -> bool:
    """Whether a column is empty, but for the settings that some oscilloscopes put at its top."""
    rest = values[min(20, len(values) // 5) :]
    return bool(np.isnan(rest[:1]).all() and np.isnan(rest).all())


def _fault(line: int, fault: str) -> DataError:
    return DataError(
        f"line {line}: {fault.translate(_LATIN_1)}. Correct it, write NaN for a gap, or see "
        "--skip-rows, --delimiter and --decimal"
    )
