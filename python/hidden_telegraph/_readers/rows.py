"""The rows of a text table, gathered into a store for each column."""

from __future__ import annotations

import math
import re
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arrays import Floats
from .._errors import DataError
from .dialect import MISSING, is_comment
from .layout import Layout
from .lines import Piece, decoded
from .marks import is_grouped, require_one_reading

# The core's letter for each kind of column; `d` and `u` are kept as words.
_LETTERS = {"number": "n", "date": "d", "measure": "d", "unit": "u", "text": "t"}
# The core's mark for a line that it leaves to be read here; a regular row has zero.
_IRREGULAR = 2
# Short rows are filled with gaps, but not to the point where a small file fills memory.
_CELLS_PER_BYTE = 8
_SPARE_CELLS = 1 << 20


class _Format(NamedTuple):
    """The layout as the core takes it."""

    delimiter: int
    decimal: int
    kinds: bytes
    missing: tuple[str, ...] = MISSING


class Rows:
    """The core parses the regular lines in place, and marks the others to be read here.

    A bad cell is reported only if its column is wanted.
    """

    def __init__(self, layout: Layout, first_line: int, size: int, threads: int) -> None:
        """`size` is about how many bytes will be added, or zero if that is not known."""
        self.layout, self.line, self.size, self.threads = layout, first_line, size, threads
        letters = [_LETTERS[kind] for kind in layout.kinds]
        delimiter, decimal = layout.dialect
        self.format = _Format(ord(delimiter), ord(decimal), "".join(letters).encode())
        self.stores = {j: np.empty(0) for j, letter in enumerate(letters) if letter == "n"}
        self.texts = {j: bytearray() for j, letter in enumerate(letters) if letter in "du"}
        self.length = self.capacity = self.added = 0
        self.marks = np.zeros(0, np.uint8)
        self.faults: dict[int, DataError] = {}
        # In each column, the first cell with a lone mark that was taken for thousands.
        self.grouped: dict[int, str] = {}
        # The first of the closing lines that are not rows, and how many open with a digit.
        self.footer: tuple[int, str] | None = None
        self.unread = 0

    def add(self, text: Piece) -> None:
        """Appends the rows among some whole lines."""
        if not text:
            return
        begin, data = self.length, np.frombuffer(text, np.uint8)
        pieces = _core.parse_rows(data, self.format, partial(self._room, len(text)), self.threads)
        words = [b"".join(column) for column in zip(*pieces, strict=True)]
        kept = self.marks == 0
        if not kept.all():
            cells = {j: column.split(b"\n") for j, column in zip(self.texts, words, strict=True)}
            irregular = np.flatnonzero(self.marks == _IRREGULAR).tolist()
            lines = bytes(text).splitlines() if irregular else []
            for index in irregular:
                kept[index] = self._read(decoded(lines[index]), begin, index, cells)
            words = [_joined(column, kept) for column in cells.values()]
            self.length = begin + int(np.count_nonzero(kept))
            for store in self.stores.values():
                store[begin : self.length] = store[begin : begin + len(kept)][kept]
        if self.footer and kept[max(self.footer[0] - self.line, 0) :].any():
            raise _fault(*self.footer)
        for whole, column in zip(self.texts.values(), words, strict=True):
            whole += column
        self.line += len(kept)

    def clear(self) -> None:
        """Forgets the rows so far; the next ones overwrite them."""
        self.length = 0
        self.texts = {j: bytearray() for j in self.texts}

    def numbers(self, j: int) -> Floats:
        if j in self.faults or j not in self.stores:
            raise self.faults.get(j) or DataError(f"column {j} holds text, not numbers")
        values = self.stores[j][: self.length]
        require_one_reading(values, self.grouped.get(j), self.layout.mark)
        return values

    def words(self, j: int) -> list[str]:
        return decoded(self.texts[j]).split("\n")[:-1]

    def _room(self, size: int, lines: int) -> tuple[NDArray[np.uint8], list[Floats]]:
        """A mark, and a place in each store, for every line of `size` more bytes."""
        if lines * len(self.layout.kinds) > _CELLS_PER_BYTE * size + _SPARE_CELLS:
            width = len(self.layout.kinds)
            raise _fault(self.line, f"most lines from here on have far fewer than {width} cells")
        begin, self.length, self.added = self.length, self.length + lines, self.added + size
        if self.length > self.capacity:
            # The file's size tells how much room to make; what stays empty costs nothing.
            growth = 1.05 * self.size / self.added if self.size >= self.added else 2
            self.capacity = int(max(self.length * growth, 1.25 * self.capacity))
            for j, store in self.stores.items():
                self.stores[j] = np.empty(self.capacity)
                self.stores[j][:begin] = store[:begin]
        self.marks = np.zeros(lines, np.uint8)
        return self.marks, [store[begin : self.length] for store in self.stores.values()]

    def _read(self, line: str, begin: int, index: int, words: dict[int, list[bytes]]) -> bool:
        """Reads a line cell by cell into its place, and says whether it is a row."""
        dialect, kinds, number = self.layout.dialect, self.layout.kinds, self.line + index
        cells = dialect.cells(line)
        # A spreadsheet shows a number that is too wide for its column as ####.
        comment = is_comment(line) and not (len(kinds) == 1 and re.fullmatch('"?#{3,}"?', line))
        if comment or not cells or not (any(cells) or (len(kinds) == 1 and '"' in line)):
            return False
        short = dialect.delimiter == " " and len(cells) < len(kinds)
        cells += [""] * (len(kinds) - len(cells))
        key, kind = cells[self.layout.key], kinds[self.layout.key]
        # Whether a date or a unit is sound is for its own parser to say.
        fits = dialect.kind(key) in (kind, "missing") or (kind != "number" and key[0].isdigit())
        if short or not fits:
            self.footer = self.footer or (number, f"{line[:60]!r} is not a row of numbers")
            # A footer is words; many lines that open with digits are data in another form.
            self.unread += key[:1].isdigit()
            if self.unread < 3:
                return False
        if self.footer or any(cells[len(kinds) :]):
            raise _fault(
                *self.footer
                or (number, f"{line[:60]!r} has more cells than the {len(kinds)} above")
            )
        for j, store in self.stores.items():
            if (value := dialect.number(cells[j])) is None and j not in self.faults:
                self.faults[j] = _fault(number, f"{cells[j][:40]!r} is not a number")
            if j not in self.grouped and is_grouped(cells[j], dialect.decimal):
                self.grouped[j] = cells[j]
            store[begin + index] = math.nan if value is None else value
        for j, column in words.items():
            column[index] = cells[j].encode()
        return True


def _joined(cells: list[bytes], kept: NDArray[Any]) -> bytes:
    return b"".join(cell + b"\n" for cell, keep in zip(cells, kept.tolist(), strict=False) if keep)


def _fault(line: int, fault: str) -> DataError:
    return DataError(
        f"line {line}: {fault}. Correct it, write NaN for a gap, or see --skip-rows, "
        "--delimiter and --decimal"
    )
