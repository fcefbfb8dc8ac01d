"""Where the block of numbers starts in a text file, and what the lines above it say."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .._errors import DataError, TooLargeError
from .dialect import MISSING, Dialect, Kind, find_dialect
from .labels import Stated, is_setting, is_time_name, is_unit, stated

COMMENT = ("#", "%", "//", "!", "```")
_OPENS_WITH_NUMBER = re.compile(r"""[\s",;|]*[-+−]?[.,]?\d""")
_SETTING = re.compile(r"([^\W\d][^=:,;\t]{0,40}?)\s*(?:[=:,;\t]|\s(?=[\d.]))[\s=:,;]*(.*)")
_SHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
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


def find_layout(lines: list[str], delimiter: str | None, decimal: str | None) -> Layout:
    """Reads the layout from a file's opening lines, judging by rows spread over all of them."""
    rows = _sample_rows(lines)
    opening = next((i for i, line in enumerate(lines) if _OPENS_WITH_NUMBER.match(line)), 0)
    above = next((line for line in reversed(lines[:opening]) if line.strip()), "")
    dialect = find_dialect(rows, _bare(above), delimiter, decimal)
    table = [dialect.cells(row) for row in rows[:: len(rows) // 40 + 1]]
    width = Counter(map(len, reversed(table))).most_common(1)[0][0]
    if width > _MOST_COLUMNS:
        raise TooLargeError(f"{width:,} columns are past the limit of {_MOST_COLUMNS:,}")
    seen = [[dialect.kind(row[j]) for row in table if j < len(row)] for j in range(width)]
    kinds = [_commonest(column) for column in seen]
    filled = [j for j in range(width) if kinds[j] != "text" and kinds[j] in seen[j]]
    if not filled:
        raise DataError(
            f"found no column of numbers in lines such as {rows[0][:60]!r}; if there is one, "
            "give --delimiter or --decimal (`delimiter=`, `decimal=`)"
        )
    key = next((j for j in filled if seen[j].count(kinds[j]) > len(table) / 2), filled[0])
    first = next((i for i, row in enumerate(lines) if _is_row(dialect, row, kinds, key, filled)), 0)
    first = _past_late_header(dialect, lines, first, filled) if len(kinds) > 1 else first
    while len(kinds) == 1 and first and _is_gap(lines[first - 1].strip()):
        first -= 1
    if _is_default_header(dialect, lines[first : first + 2]):
        first += 1
    # A header names the columns that are empty too, but need not name a trailing separator.
    first, names, units = _header(dialect, lines, first, filled[-1] + 1, width)
    kinds += ["number"] * (len(names) - width)
    names, units = ((row + [""] * len(kinds))[: len(kinds)] for row in (names, units))
    settings = (s for line in lines[:first] for s in _settings(line, dialect.decimal))
    return Layout(dialect, first, kinds, key, names, units, stated(settings))


def is_comment(line: str) -> bool:
    """Whether a line opens with a comment mark, as against a spreadsheet's #N/A or #DIV/0!."""
    line = line.lstrip()
    return line.startswith(COMMENT) and not _SHEET_ERROR.match(line)


def _is_gap(line: str) -> bool:
    """Whether the one cell of a line stands for a missing sample, as against a rule."""
    return (
        line == '""'
        or (line in MISSING and line.strip("-") != "")
        or bool(_SHEET_ERROR.match(line))
    )


def _sample_rows(lines: list[str]) -> list[str]:
    stride = len(lines) // _SAMPLED_ROWS + 1
    # An odd stride sees rows even if every other line is blank.
    sample = [line for line in lines[:: stride | 1] if re.search(r"\d|(?i:true|false)", line)]
    sample = [line for line in sample if not is_comment(line)]
    rows = [line for line in sample if _OPENS_WITH_NUMBER.match(line)]
    if len(rows) < 3 < len(sample) or not rows:
        rows = sample
    if not rows:
        raise DataError("the file holds no numbers" if any(lines) else "the file is empty")
    return rows[len(rows) // 10 :]


def _commonest(kinds: list[Kind]) -> Kind:
    present = Counter(kind for kind in reversed(kinds) if kind != "missing")
    return present.most_common(1)[0][0] if present else "number"


def _is_row(dialect: Dialect, line: str, kinds: list[Kind], key: int, filled: list[int]) -> bool:
    cells = dialect.cells(line)
    if len(cells) <= key or is_comment(line):
        return False
    found = [dialect.kind(cell) for cell in cells]
    if found[key] == "missing":
        return "text" not in found and "number" in found
    # A lone count above a wider table, or a title that opens with a number, is not a row.
    wide_enough = len(cells) > filled[min(1, len(filled) - 1)] or filled[-1] == key
    return found[key] == kinds[key] and wide_enough and "text" not in found[len(kinds) :]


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
    indexed = cells[0] == ""
    numbered = cells[indexed:] == [str(j) for j in range(len(cells) - indexed)]
    return len(cells) > 1 and numbered and (indexed or all(len(cell) > 2 for cell in following))


def _header(
    dialect: Dialect, lines: list[str], first: int, least: int, width: int
) -> tuple[int, list[str], list[str]]:
    """The first line of data, the columns' names, and their units if these have a row."""
    above = [i for i in reversed(range(first)) if re.search(r"\w", lines[i])][:4]
    rows = {i: cells for i in above if (cells := _labels(dialect, lines[i], least, width))}
    words = {i: all(dialect.kind(c) in ("text", "missing") for c in row) for i, row in rows.items()}
    units = next((i for i in rows if words[i] and _is_units_row(rows[i])), None)
    # A row that names a time column is the header, whatever lies between it and the data.
    timed = [
        i
        for i, row in rows.items()
        if any(map(is_time_name, row)) and i != units and (words[i] or i == above[0])
    ]
    nearest = [i for i in above if i != units and (units is None or i < units)][:1]
    header = next((i for i in timed + nearest if i in timed or words.get(i)), None)
    if header is None:
        return first, [], [] if units is None or units != above[0] else rows[units]
    damaged = [i for i in rows if i > header and not words[i] and not is_comment(lines[i])]
    has_units = units is not None and units > header
    return min([first, *damaged]), rows[header], rows[units] if has_units else []  # type: ignore[index]


def _labels(dialect: Dialect, line: str, least: int, width: int) -> list[str] | None:
    """A line above the data as a label for each column, or None if it does not fit them."""
    line = _bare(line)
    if any(is_setting(key) for key, _ in _settings(line, ".")):
        return None
    if width == 1:
        return None if re.search(r"[=:]|[,;\t]\s*\d", line) else [line.strip('" ,;\t')]
    if dialect.delimiter != " ":
        cells = dialect.cells(line)
        if len(cells) >= least:
            return cells
    # Names may hold blanks, and numpy.savetxt lets the header have a delimiter of its own.
    for pattern in r"\s*[,;\t]\s*", r"\s{2,}", r"\s+(?![(\[])", r"\s+":
        cells = [cell.strip('"') for cell in re.split(pattern, line.strip())]
        if least <= len(cells) <= width:
            return cells
    return None


def _is_units_row(cells: list[str]) -> bool:
    known = [is_unit(cell) for cell in cells if cell.strip("-")]
    return any(known) and 2 * sum(known) > len(known) - (len(known) > 2)


def _bare(line: str) -> str:
    """The line without its comment mark."""
    return re.sub(r'^ *("?)(?:[#%!]+|//) *', r"\1", line)


def _settings(line: str, decimal: str) -> Iterator[tuple[str, str]]:
    """The key and value pairs of a line such as `dt,0.001,s` or `# n = 9, rate = 10 kHz`."""
    line = _bare(line[:500]).replace('"', "").strip()
    if decimal == ",":
        line = re.sub(r"\b[1-9]\d*\.\d{3}\b", "?", line)  # 10.000 may be ten thousand
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    several = len(re.findall("[=:]", line)) > 1
    for part in re.split(r"[,;]\s*(?=[^\W\d])|\s+(?=\w+=)", line) if several else [line]:
        if match := _SETTING.fullmatch(part):
            yield match[1], match[2]
