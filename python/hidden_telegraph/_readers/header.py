"""What the lines above a table say: the columns' names and units, and settings."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from .dialect import Dialect, is_comment, uncommented
from .labels import is_setting, is_time_name, is_unit

_SETTING = re.compile(r"([^\W\d][^=:,;\t]{0,40}?)\s*(?:[=:,;\t]|\s(?=[\d.]))[\s=:,;]*(.*)")


class Header(NamedTuple):
    """`first` is the first line of data, which may be a damaged one. A list may be empty."""

    first: int
    names: list[str]
    units: list[str]


def find_header(dialect: Dialect, lines: list[str], first: int, least: int, width: int) -> Header:
    """The header above line `first`. It labels `least` columns or more, of `width`."""
    above = [i for i in reversed(range(first)) if re.search(r"\w", lines[i])][:4]
    rows = {i: cells for i in above if (cells := _labels(dialect, lines[i], least, width))}
    # Past the data's last column, these rows may hold settings.
    found = {i: [dialect.kind(cell) for cell in row[:least]] for i, row in rows.items()}
    words = {i: not {"number", "date"} & set(kinds) for i, kinds in found.items()}
    units = next((i for i in rows if words[i] and _is_units_row(rows[i][:least])), None)
    # A row that names a time column is the header, whatever lies between it and the data.
    timed = [
        i
        for i, row in rows.items()
        if any(map(is_time_name, row)) and i != units and (words[i] or i == above[0])
    ]
    nearest = [i for i in above if i != units and (units is None or i < units)][:1]
    # Above a row of units, channels may be named by their numbers.
    named = [i for i in nearest if i in rows and (words[i] or i + 1 == units)]
    if not (headers := timed + named):
        return Header(first, [], [] if units is None or units != above[0] else rows[units])
    header = headers[0]
    between = [i for i in above if i > header and not is_comment(lines[i])]
    # A line that does not fit the columns may be a row that broke off.
    opening = {i: [*dialect.cells(lines[i]), ""][0] for i in between}
    damaged = [i for i in between if not words.get(i, dialect.kind(opening[i]) != "number")]
    own_units = rows[units] if units is not None and units > header else []
    return Header(min([first, *damaged]), rows[header], own_units)


def settings_in(dialect: Dialect, lines: list[str]) -> Iterator[tuple[str, str]]:
    """The keys and values in these lines: side by side, or a row of keys over one of values."""
    for line in lines:
        yield from _side_by_side(line, dialect.decimal)
    for upper, lower in pairwise(uncommented(line[:500]) for line in lines):
        # A table of one column has no delimiter to go by.
        own = dialect._replace(delimiter=max("\t;,", key=upper.count))
        keys = own.cells(upper)
        if len(keys) > 1 and all(own.kind(key) in ("text", "missing") for key in keys):
            for key, value in zip(keys, own.cells(lower), strict=False):
                if (measure := own.measure(value)) and math.isfinite(measure[0]):
                    yield key, f"{measure[0]} {measure[1]}"


def _side_by_side(line: str, decimal: str) -> Iterator[tuple[str, str]]:
    """The pairs in a line such as `dt,0.001,s` or `# n = 9, rate = 10 kHz`."""
    line = uncommented(line[:500]).replace('"', "").strip()
    if decimal == ",":
        line = re.sub(r"\b[1-9]\d*\.\d{3}\b", "?", line)  # 10.000 may be ten thousand
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    several = len(re.findall("[=:]", line)) > 1
    for part in re.split(r"[,;]\s*(?=[^\W\d])|\s+(?=\w+=)", line) if several else [line]:
        if match := _SETTING.fullmatch(part):
            # Some instruments repeat a value for each channel.
            values = dict.fromkeys(filter(None, re.split(r"\s*[,;\t]\s*", match[2])))
            yield match[1], ",".join(values)


def _labels(dialect: Dialect, line: str, least: int, width: int) -> list[str] | None:
    """A line above the data as a label for each column, or None if it does not fit them."""
    line = uncommented(line)
    if any(is_setting(key) for key, _ in _side_by_side(line, ".")):
        return None
    if width == 1:
        return None if re.search(r"[=:]|[,;\t] *\d", line) else [line.strip('" ,;\t')]
    if dialect.delimiter != " ":
        cells = dialect.cells(line)
        if len(cells) >= least:
            return cells
    # Names may hold blanks, and numpy.savetxt lets the header have a delimiter of its own.
    for pattern in r"[,;\t]", r"\s{2,}", r"\s++(?![(\[])", r"\s+":
        cells = [cell.strip().strip('"') for cell in re.split(pattern, line.strip())]
        if least <= len(cells) <= width:
            return cells
    return None


def _is_units_row(cells: list[str]) -> bool:
    """Whether most are units. Beside the name of a time, as in `t,V,A`, they serve as names."""
    if any(is_time_name(cell) and not is_unit(cell) for cell in cells):
        return False
    known = [is_unit(cell) or cell == "Sequence" for cell in cells if cell.strip("-")]
    return any(known) and 2 * sum(known) > len(known) - (len(known) > 2)
