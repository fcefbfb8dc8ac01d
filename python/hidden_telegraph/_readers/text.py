"""Delimited text: its opening lines give the layout, and its rows give the columns."""

from __future__ import annotations

import io
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Floats, as_count, as_threads
from .._errors import DataError
from .columns import FEW_COLUMNS, Column, columns_in
from .dialect import find_dialect
from .labels import conversion, split_unit
from .layout import find_layout
from .lines import NOT_TEXT, Piece, decoded, whole_lines
from .looks import rises
from .rows import Rows

if TYPE_CHECKING:
    from . import Options

_OPENING = 1 << 19
_BLOCK = 1 << 22


def text_columns(file: io.BufferedIOBase, size: int, options: Options) -> list[Column]:
    """The columns of a text file of about `size` bytes; zero if that is not known."""

    def blocks() -> Iterator[bytes]:
        yield file.read(_OPENING + _OPENING // 8)
        yield from iter(partial(file.read, _BLOCK), b"")

    pieces = whole_lines(blocks())
    rows = opening_rows(pieces, size, options)
    for piece in pieces:
        rows.add(piece)
    columns = columns_from(rows, options)
    axis = options.get("time_axis")
    is_wide = rows.length <= FEW_COLUMNS < len(columns) and not any(c.name for c in columns)
    if axis in (1, -1) or (axis is None and is_wide):
        table = [column.values for column in columns if not (column.is_blank or column.is_date)]
        return columns_in(None, np.transpose(table), 1, rows.layout.stated)
    return columns


def opening_rows(pieces: Iterator[Piece], size: int, options: Options, enough: int = 0) -> Rows:
    """The rows of the first pieces: of `enough` lines, if that is given, or else of 512 KiB."""
    skipped = to_skip = as_count("skip_rows", options.get("skip_rows") or 0)
    opening: list[bytes] = []
    length = 0
    for piece in pieces:
        new = bytes(piece).splitlines()
        new, to_skip = new[to_skip:], max(to_skip - len(new), 0)
        opening += new
        length += len(new) + sum(map(len, new))
        if (length >= _OPENING and len(opening) > 3) or 0 < enough < len(opening):
            break
    text = b"\n".join(opening)
    if b"\0" in text:
        raise DataError(NOT_TEXT)
    if b"\n" not in text.strip() and (cells := _one_long_row(decoded(text).strip(), options)):
        text = "\n".join(cells).encode()
    lines = decoded(text).split("\n")
    layout = find_layout(lines, options.get("delimiter"), options.get("decimal"))
    rows = Rows(layout, skipped + layout.first_line + 1, size, as_threads(options.get("threads")))
    rows.add((text + b"\n").split(b"\n", layout.first_line)[-1])
    return rows


def _one_long_row(line: str, options: Options) -> list[str] | None:
    """The cells of a file's only line, if they are enough to be a trace."""
    dialect = find_dialect([line[:2000]], "", options.get("delimiter"), options.get("decimal"))
    cells = dialect.cells(line.strip(",;"))
    return [cell or "NaN" for cell in cells] if len(cells) > FEW_COLUMNS else None


def columns_from(rows: Rows, options: Options) -> list[Column]:
    """The columns of the rows so far."""
    layout, columns = rows.layout, []
    remark = f"text from line {rows.footer[0]} on left out" if rows.footer else None
    for j, (kind, name) in enumerate(zip(layout.kinds, layout.names, strict=True)):
        told = layout.stated._replace(unit=layout.units[j] or split_unit(name)[1])
        load = partial(_values, rows, j, options.get("date_format"))
        column = Column(name or None, rows.length, load, told, kind == "date", remark=remark)
        unused = j in rows.stores and _is_unused(rows.stores[j][: rows.length])
        column.is_blank = kind in ("text", "unit") or (unused and len(layout.kinds) > 1)
        # A unit among the settings is the signal's: not that of the times beside it.
        if layout.stated.unit and not told.unit and not (j == layout.key and rises(column)):
            column.stated = layout.stated
        columns.append(column)
    while len(columns) > 1 and columns[-1].is_blank and not columns[-1].name:
        columns.pop()
    return columns


def _values(rows: Rows, j: int, date_format: str | None) -> Any:
    kind, beside = rows.layout.kinds[j], rows.layout.kinds[j + 1 : j + 2]
    if kind == "date":
        from .dates import parse_dates

        clock = rows.words(j + 1) if beside == ["date"] else None
        return parse_dates(rows.words(j), clock, date_format)
    if kind == "measure":
        return _in_unit(*_measures(rows, j), rows.layout.units[j])
    if beside == ["unit"]:
        return _in_unit(rows.numbers(j), rows.words(j + 1), rows.layout.units[j])
    return rows.numbers(j)


def _measures(rows: Rows, j: int) -> tuple[Floats, list[str]]:
    """The numbers and the units of cells such as 2.5 ms."""
    numbers, units = np.empty(rows.length), []
    for index, cell in enumerate(rows.words(j)):
        numbers[index], unit = rows.layout.dialect.measure(cell) or _refuse(cell, j, index)
        units.append(unit)
    return numbers, units


def _refuse(cell: str, j: int, index: int) -> Any:
    raise DataError(f"{cell[:40]!r}, at index {index} of column {j}, is not a number with a unit")


def _in_unit(numbers: Floats, units: list[str], unit: str) -> Floats:
    """Numbers that each have a unit of their own, as a meter that changes its range gives them."""
    factors = {own: conversion(own, unit) for own in dict.fromkeys(units)}
    if set(factors.values()) <= {1.0}:
        return numbers
    scales = np.array([factors[own] for own in units], np.float64)
    # A gap or a zero needs no unit.
    if (unknown := np.isnan(scales) & (np.abs(numbers) > 0)).any():
        index = int(unknown.argmax())
        raise DataError(f"the unit at index {index} is {units[index]!r}, in a column of {unit}")
    return numbers * np.nan_to_num(scales)


def _is_unused(values: Floats) -> bool:
    """Whether a column is empty, but for the settings that some oscilloscopes put at its top."""
    rest = values[min(20, len(values) // 5) :]
    return bool(np.isnan(rest[:1]).all() and np.isnan(rest).all())
