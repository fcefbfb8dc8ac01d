"""Delimited text, parsed block by block on all cores."""

from __future__ import annotations

import io
import json
import math
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._arrays import as_count
from .._errors import DataError
from .columns import FEW_COLUMNS, Column, columns_in
from .dates import parse_dates
from .dialect import MISSING
from .labels import split_unit
from .layout import COMMENT, Layout, find_layout, is_comment

if TYPE_CHECKING:
    from . import Options

_BLOCK = 1 << 22
_OPENING = 1 << 19
_MOST_THREADS = 8
_OLD_PANDAS = int(pd.__version__.partition(".")[0]) < 3
# Bytes that are not UTF-8 arrive escaped; in a label they are Latin-1, such as its µ.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}
_NOT_TEXT = (
    "the file is not sound text, nor of a known format. If it is raw binary, state the type of "
    "its samples with --dtype (`dtype=`), such as int16 or float64"
)


class _Block(NamedTuple):
    """Parsed rows. A fault is a line's number within the block and what is wrong with it."""

    columns: list[NDArray[Any]]
    lines: int
    faults: dict[int, tuple[int, str]]
    # The first of the closing lines that are not rows: a footer, unless rows follow later.
    footer: tuple[int, str] | None = None


def text_columns(file: io.BufferedReader, options: Options) -> list[Column]:
    """The columns of a text file."""
    text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape")
    skipped = as_count("skip_rows", options.get("skip_rows") or 0)
    try:
        for _ in zip(range(skipped), text, strict=False):
            pass
        opening = text.read(_OPENING)
        if "\0" in opening:
            raise DataError(_NOT_TEXT)
        lines = (opening + text.readline()).split("\n")
        layout = find_layout(lines, options.get("delimiter"), options.get("decimal"))
        body = "\n".join(lines[layout.first_line :])
        if len(layout.kinds) > FEW_COLUMNS and "\n" not in body.strip() and not file.peek(1):
            return [_single_row(layout, body)]
        blocks = list(_parsed(layout, body, text))
    except UnicodeError:
        raise DataError(_NOT_TEXT) from None
    finally:
        text.detach()
    columns = _joined(layout, blocks, skipped + layout.first_line + 1, options.get("date_format"))
    if options.get("time_axis") in (1, -1):
        return columns_in(None, np.column_stack([c.values for c in columns]), 1, layout.stated)
    return columns


def _single_row(layout: Layout, line: str) -> Column:
    values = [layout.dialect.number(cell) for cell in layout.dialect.cells(line.strip(",; \t\n"))]
    if None in values:
        raise DataError(f"cell {values.index(None)} of the only row is not a number")
    return Column(None, len(values), lambda: np.array(values), layout.stated)


def _parsed(layout: Layout, body: str, rest: io.TextIOWrapper) -> Iterator[_Block]:
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    waiting: deque[Future[_Block]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while body:
            waiting.append(pool.submit(_parse, layout, body))
            if len(waiting) > threads:
                yield waiting.popleft().result()
            body = rest.read(_BLOCK) + rest.readline()
        yield from (future.result() for future in waiting)


def _parse(layout: Layout, text: str) -> _Block:
    """A block of regular rows goes through pandas; any other is read cell by cell."""
    delimiter, decimal = layout.dialect
    data = text.encode(errors="surrogateescape")
    numeric = [kind == "number" for kind in layout.kinds]
    try:
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal=decimal,
            header=None,
            dtype={j: np.float64 if is_number else object for j, is_number in enumerate(numeric)},
            na_values=MISSING,
            skipinitialspace=True,
            low_memory=False,
            engine="c",
            encoding_errors="surrogateescape",
            # Before version 3, pandas counts leading zeros among the 17 digits that it reads.
            float_precision="round_trip" if b"0" * 9 in data[:4096] and _OLD_PANDAS else None,
        )
    except ValueError:
        return _parse_cells(layout, text)
    columns = [frame[j].to_numpy() for j in frame]
    # Between blanks an empty cell leaves no mark, so a short row may have slipped sideways.
    slipped = delimiter == " " and len(columns) > 1 and pd.isna(columns[-1]).any()
    commented = not numeric[0] and any(mark in text for mark in COMMENT)
    if len(columns) != len(numeric) or slipped or commented or b"\0" in data:
        return _parse_cells(layout, text)
    if not numeric[layout.key] and layout.dialect.kind(str(columns[layout.key][-1])) == "text":
        return _parse_cells(layout, text)
    if len(columns) > 1 and pd.isna(columns[layout.key]).any():
        kept = frame.notna().any(axis=1).to_numpy()
        columns = [column[kept] for column in columns]
    return _Block(columns, int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)), {})


def _parse_cells(layout: Layout, text: str) -> _Block:
    dialect, width = layout.dialect, len(layout.kinds)
    columns: list[list[object]] = [[] for _ in range(width)]
    faults: dict[int, tuple[int, str]] = {}
    footer = None
    for number, line in enumerate(text.split("\n")):
        cells = dialect.cells(line)
        if not cells or (not any(cells) and line.strip() != '""'):
            continue
        if is_comment(line):
            continue
        short = dialect.delimiter == " " and len(cells) < width
        cells += [""] * (width - len(cells))
        if short or dialect.kind(cells[layout.key]) not in (layout.kinds[layout.key], "missing"):
            footer = footer or (number, f"{line[:60]!r} is not a row of numbers")
            continue
        if footer or any(cells[width:]):
            fault = footer or (number, f"{line[:60]!r} has more than {width} cells")
            return _Block([], 0, {-1: fault})
        for j, (kind, cell) in enumerate(zip(layout.kinds, cells, strict=False)):
            value = dialect.number(cell) if kind == "number" else cell or math.nan
            if value is None:
                faults.setdefault(j, (number, f"{cell[:40]!r} is not a number"))
            columns[j].append(value)
    types = (np.float64 if kind == "number" else object for kind in layout.kinds)
    arrays = [np.array(*column) for column in zip(columns, types, strict=True)]
    return _Block(arrays, text.count("\n"), faults, footer)


def _joined(
    layout: Layout, blocks: list[_Block], line: int, date_format: str | None
) -> list[Column]:
    """The blocks' columns end to end. A bad cell is reported only if its column is wanted."""
    faults: dict[int, DataError] = {}
    footer = remark = None
    for block in blocks:
        for j, (number, fault) in block.faults.items():
            faults.setdefault(j, _fault(line + number, fault))
        if -1 in faults or (footer and len(block.columns[0])):
            raise footer or faults[-1]
        if block.footer and not footer:
            footer = _fault(line + block.footer[0], block.footer[1])
            remark = f"text from line {line + block.footer[0]} on left out"
        line += block.lines

    def join(j: int) -> NDArray[Any]:
        if j in faults or layout.kinds[j] == "text":
            raise faults.get(j) or DataError(f"column {j} holds text, not numbers")
        return np.concatenate([block.columns[j] for block in blocks])

    def dates(j: int) -> Any:
        beside = layout.kinds[j + 1 : j + 2] == ["date"]
        return parse_dates(join(j), join(j + 1) if beside else None, date_format)

    columns = []
    length = sum(len(block.columns[0]) for block in blocks)
    for j, kind in enumerate(layout.kinds):
        name = layout.names[j].translate(_LATIN_1) or None
        unit = layout.units[j].translate(_LATIN_1).strip("()[] -")
        # A unit among the settings is the signal's: not the first column's, beside others.
        shared = layout.stated.unit if j or len(layout.kinds) == 1 else None
        told = layout.stated._replace(unit=unit or split_unit(name or "")[1] or shared)
        empty = kind == "number" and all(np.isnan(b.columns[j]).all() for b in blocks)
        load = partial(dates if kind == "date" else join, j)
        column = Column(name, length, load, told, is_date=kind == "date", remark=remark)
        column.is_blank = kind == "text" or (empty and j not in faults and not name)
        columns.append(column)
    while len(columns) > 1 and columns[-1].is_blank:
        columns.pop()
    return columns


def _fault(line: int, fault: str) -> DataError:
    return DataError(
        f"line {line}: {fault.translate(_LATIN_1)}. Correct it, write NaN for a gap, or see "
        "--skip-rows, --delimiter and --decimal"
    )
