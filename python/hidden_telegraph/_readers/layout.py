"""Where the block of numbers starts in a text file, and what each of its columns holds."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import NamedTuple

from .._errors import DataError, TooLargeError
from .dialect import MISSING, SHEET_ERROR, Dialect, Kind, find_dialect, is_comment, uncommented
from .header import Header, find_header, settings_in
from .labels import Stated, conversion, is_setting, is_unit, stated
from .marks import Certainty

_OPENS_WITH_NUMBER = re.compile(r"""[\s",;|]*[-+−]?[.,]?\d""")
_HAS_VALUE = re.compile(r"\d|(?i:true|false)")
_WORDED = re.compile(r"([^\W\d]+\.? +|[~<>≈≤≥*?]+ *|)([-+−]?[.,]?\d[-+\d.,eE]*+) *[^\s\d=:]*")
_FAILED = re.compile(r"(?i)[-+]?(?:over ?(?:load|flow|range)|ovl?d|ovfl?|o\.?l)")
_BARE_NUMBERS = re.compile(r"(?=.*\d)[-+\d.eE,;|\s]+")
_SEPARATORS = r"[,;|\s]+", r"[;|\s]+"
_SAMPLED_ROWS = 300
_MOST_COLUMNS = 100_000


class Layout(NamedTuple):
    """The shape of a file's table. `key` is the first column that has a value in most rows."""

    dialect: Dialect
    first_line: int
    kinds: list[Kind]
    key: int
    names: list[str]
    units: list[str]
    stated: Stated
    mark: Certainty = "given"


def find_layout(lines: list[str], delimiter: str | None, decimal: str | None) -> Layout:
    """Reads the layout from a file's opening lines, judging by rows spread over all of them."""
    rows = _sample_rows(lines)
    opening = next((i for i, line in enumerate(lines) if _OPENS_WITH_NUMBER.match(line)), 0)
    above = next((line for line in reversed(lines[:opening]) if line.strip()), "")
    dialect = find_dialect(rows, uncommented(above), delimiter, decimal)
    table = [dialect.cells(row) for row in rows[:: len(rows) // 40 + 1]]
    width = Counter(map(len, reversed(table))).most_common(1)[0][0]
    if width > _MOST_COLUMNS:
        raise TooLargeError(f"{width:,} columns are past the limit of {_MOST_COLUMNS:,}")
    columns = [[row[j] for row in table if j < len(row)] for j in range(width)]
    seen = [list(map(dialect.kind, column)) for column in columns]
    kinds = [_commonest(column) for column in seen]
    filled = [j for j in range(width) if kinds[j] != "text" and kinds[j] in seen[j]]
    if not filled:
        raise DataError(
            f"found no column of numbers in lines such as {rows[0][:60]!r}; if there is one, "
            "give --delimiter or --decimal (`delimiter=`, `decimal=`)"
        )
    key = next((j for j in filled if seen[j].count(kinds[j]) > len(table) / 2), filled[0])
    first = _first_row(dialect, lines, kinds, key, filled)
    typed = _typed_units(dialect, columns, kinds, filled)
    beside = [j + 1 for j in typed if kinds[j] == "number"]
    first, names, units = _header(dialect, lines, first, filled[-1] + 1, width, beside)

    # A header names the columns that are empty too, but need not name a trailing separator.
    kinds += ["number"] * (len(names) - width)
    names, units = ((row + [""] * len(kinds))[: len(kinds)] for row in (names, units))
    units = [unit.strip("()[] -") for unit in units]
    for j, unit in typed.items():
        if kinds[j] == "measure":
            units[j] = unit
        elif re.fullmatch(r"(?i)(.*units?)?", names[j + 1]):
            units[j], kinds[j + 1] = unit, "unit"
    for j in range(filled[-1] + 1, len(kinds)):
        # Neither a trailing separator nor a setting beside the header starts a column.
        if kinds[j] == "number" and (not names[j] or dialect.kind(units[j]) == "number"):
            kinds[j] = "text"
    # Some oscilloscopes put their settings to the left of the first rows.
    top = lines[first : first + 30] if key else []
    margin = [dialect.delimiter.join(dialect.cells(row)[:key]) for row in top]
    told = stated(settings_in(dialect, lines[:first] + margin))
    mark: Certainty = "guessed" if dialect.suits_either_mark(rows) else "shown"
    return Layout(dialect, first, kinds, key, names, units, told, "given" if decimal else mark)


def _sample_rows(lines: list[str]) -> list[str]:
    # An odd stride sees rows even if every other line is blank; a few among many need a search.
    for stride in (len(lines) // _SAMPLED_ROWS + 1) | 1, 1:
        sample = [line for line in lines[::stride] if _HAS_VALUE.search(line)]
        sample = [line for line in sample if not is_comment(line)]
        rows = [line for line in sample if _OPENS_WITH_NUMBER.match(line)]
        if len(sample) > _SAMPLED_ROWS // 10:
            break
    if len(rows) < 3 < len(sample) or not rows:
        rows = sample
    if not rows:
        later = "; if they start far down, give --skip-rows (`skip_rows=`)" * (len(lines) > 999)
        raise DataError(f"the file holds no numbers{later}" if any(lines) else "the file is empty")
    return rows[len(rows) // 10 :: len(rows) // _SAMPLED_ROWS // 2 + 1]


def _commonest(kinds: list[Kind]) -> Kind:
    present = Counter(kind for kind in reversed(kinds) if kind != "missing")
    return present.most_common(1)[0][0] if present else "number"


def _typed_units(
    dialect: Dialect, columns: list[list[str]], kinds: list[Kind], filled: list[int]
) -> dict[int, str]:
    """The usual unit of each column that has one in every cell, or in the next cell."""
    typed = {}
    for j in filled:
        if kinds[j] == "measure":
            units = [found[1] for found in map(dialect.measure, columns[j]) if found and found[1]]
            typed[j] = Counter(units).most_common(1)[0][0]
        elif kinds[j : j + 2] == ["number", "text"]:
            units = [cell for cell in columns[j + 1] if cell not in MISSING]
            unit = Counter(units).most_common(1)[0][0]
            if is_unit(unit) and all(conversion(own, unit) for own in units):
                typed[j] = unit
    return typed


def _header(
    dialect: Dialect, lines: list[str], first: int, least: int, width: int, beside: list[int]
) -> Header:
    """Between blanks, the columns of units `beside` the numbers need not have names."""
    if beside and dialect.delimiter == " ":
        fewer = least - sum(j < least for j in beside)
        header = find_header(dialect, lines, first, fewer, width - len(beside))
        if header.names:
            for j in beside:
                header.names.insert(j, "")
                header.units.insert(j, "")
            return header
    return find_header(dialect, lines, first, least, width)


def _first_row(
    dialect: Dialect, lines: list[str], kinds: list[Kind], key: int, filled: list[int]
) -> int:
    first = next((i for i, row in enumerate(lines) if _is_row(dialect, row, kinds, key, filled)), 0)
    first = _past_late_header(dialect, lines, first, filled) if len(kinds) > 1 else first
    if _is_default_header(dialect, lines[first : first + 2]):
        return first + 1
    if (earlier := _first_in_other_dialect(lines, first, len(filled))) < first - 1:
        return earlier
    numeric, rows = [j for j in filled if kinds[j] == "number"], lines[first : first + 50]
    while len(kinds) == 1 and first and _is_gap(lines[first - 1].strip()):
        first -= 1
    return first - bool(first and _is_spoilt_row(dialect, lines[first - 1], rows, numeric))


def _first_in_other_dialect(lines: list[str], first: int, width: int) -> int:
    """Where lines of as many numbers begin that lead up to line `first`. They are not a header."""
    while first and _BARE_NUMBERS.fullmatch(line := lines[first - 1]):
        if all(len(re.split(between, line.strip(",; \t"))) != width for between in _SEPARATORS):
            break
        first -= 1
    return first


def _is_row(dialect: Dialect, line: str, kinds: list[Kind], key: int, filled: list[int]) -> bool:
    cells = dialect.cells(line)
    if len(cells) <= key or is_comment(line):
        return False
    found = [dialect.kind(cell) for cell in cells]
    if found[key] == "missing":
        return "text" not in found and "number" in found
    # A lone count above a wider table, or a title that opens with a number, is not a row.
    wide_enough = len(cells) > filled[min(1, len(filled) - 1)] or filled[-1] == key
    fits = found[key] == kinds[key] or (kinds[key], found[key]) == ("measure", "number")
    return fits and wide_enough and "text" not in found[len(kinds) :]


def _is_gap(line: str) -> bool:
    """Whether the one cell of a line stands for a missing sample, as against a rule."""
    return (
        line == '""' or (line in MISSING and line.strip("-") != "") or bool(SHEET_ERROR.match(line))
    )


def _is_spoilt_row(dialect: Dialect, line: str, rows: list[str], numeric: list[int]) -> bool:
    """Whether the line above these rows is one of them with a word in it, and not a header.

    It is if its numbers are about as long and as large as theirs: `about 0.173`, not `Channel 1`.
    """
    table = [dialect.cells(row) for row in rows]
    cells = [line.strip('" ')] if len(table[0]) == 1 else dialect.cells(line)
    if is_comment(line) or len(cells) != len(table[0]) or not numeric or numeric[-1] >= len(cells):
        return False
    digits = usual = 0.0
    for j in numeric:
        if SHEET_ERROR.match(cells[j]) or _FAILED.fullmatch(cells[j]):
            return True
        match = _WORDED.fullmatch(cells[j])
        value = dialect.number(match[2]) if match and not is_setting(match[1]) else None
        column = [row[j] for row in table if j < len(row)]
        values = [x for x in map(dialect.number, column) if x is not None and math.isfinite(x)]
        low, high = min(values, default=math.nan), max(values, default=math.nan)
        if value is None or not 2 * low - high <= value <= 2 * high - low:
            return False
        digits += sum(map(str.isdigit, cells[j]))
        usual += sum(map(str.isdigit, "".join(column))) / len(column)
    # A header has a word for every column.
    worded = sum(dialect.number(cells[j]) is None for j in numeric)
    return worded == 1 and digits >= max(3, usual / 2)


def _past_late_header(dialect: Dialect, lines: list[str], first: int, filled: list[int]) -> int:
    """The first row, where a few settings that look like rows stand above the header."""
    rows, start = 0, first
    for index, line in enumerate(lines[first : first + 200], first):
        if is_comment(line) or not line.strip():
            continue
        found = [dialect.kind(cell) for cell in dialect.cells(line)]
        if found.count("text") > filled[-1] and "number" not in found:
            start, rows = index + 1, 0
        elif _OPENS_WITH_NUMBER.match(line) and (rows := rows + 1) > 3:
            return start
    return first


def _is_default_header(dialect: Dialect, lines: list[str]) -> bool:
    """Whether the first line is the 0,1,2 or ,0,1 that pandas writes for unnamed columns."""
    cells, following = dialect.cells(lines[0]), dialect.cells(lines[-1])
    indexed = cells[:1] == [""]
    numbered = cells[indexed:] == [str(j) for j in range(len(cells) - indexed)]
    return len(cells) > 1 and numbered and (indexed or all(len(cell) > 2 for cell in following))
