"""How a text file writes its cells: the delimiter and the decimal mark."""

from __future__ import annotations

import csv
import math
import re
from itertools import pairwise
from typing import Literal, NamedTuple

from .._errors import DataError

Kind = Literal["number", "date", "missing", "text"]

MISSING = ("", "-", "--", "---", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "None")
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "+inf": math.inf, "-inf": -math.inf}
_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))?"
_DAY = r"\d{1,4}[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d{1,4}"
_DATE = re.compile(rf"{_DAY}(?:[ T]+{_CLOCK})?|(?:\d+ days? )?{_CLOCK}")
_NUMBER = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?|,\d+)(?:[eE][-+]?\d+)?"),
}
_ONE_COMMA = re.compile(r"\s*([-+]?\d+)(?:,(\d+(?:[eE][-+]?\d+)?))?\s*")
_THOUSANDS = re.compile(r"\s*([-+]?[1-9]\d{0,2}|-?0(?=\.))(?:,(\d{3}))?(?:,\d{3})*\.\d+\s*")


class Dialect(NamedTuple):
    """A delimiter, in which " " is any run of blanks, and a decimal mark."""

    delimiter: str
    decimal: str

    def cells(self, line: str) -> list[str]:
        if self.delimiter == " ":
            return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.delimiter)]
        try:
            [row] = csv.reader([line], delimiter=self.delimiter, skipinitialspace=True)
        except csv.Error:
            return [line]
        return [cell.strip() for cell in row]

    def number(self, cell: str) -> float | None:
        """The value of a cell: NaN if it is missing, None if it is not a number."""
        cell = cell.replace("−", "-")
        if _NUMBER[self.decimal].fullmatch(cell):
            return float(cell.replace("," if self.decimal == "." else ".", "").replace(",", "."))
        return math.nan if cell in MISSING else _WORDS.get(cell.lower())

    def kind(self, cell: str) -> Kind:
        if cell in MISSING:
            return "missing"
        if self.number(cell) is not None:
            return "number"
        return "date" if _DATE.fullmatch(cell) else "text"

    def score(self, lines: list[str]) -> int:
        """How many digits of these lines it reads as parts of numbers and dates."""
        cells = (cell for line in lines for cell in self.cells(line[:2000]))
        read = "".join(cell for cell in cells if self.kind(cell) != "text")
        return sum(map(read.count, "0123456789"))


def find_dialect(
    rows: list[str], above: str, delimiter: str | None, decimal: str | None
) -> Dialect:
    """The dialect that reads most of these rows of data. `above` is the line before the data."""
    if delimiter in ("tab", "\\t"):
        delimiter = "\t"
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"delimiter must be one character, not {delimiter!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    text = "".join(rows)
    delimiters = [delimiter] if delimiter else [*(d for d in "\t;|," if d in text), " "]
    decimals = decimal or (".," if "," in text else ".")
    few = rows[:: len(rows) // 40 + 1]
    scores = {(d := Dialect(a, b)): d.score(few) for a in delimiters for b in decimals}
    best = max(scores, key=scores.__getitem__)
    for pattern, mark in (_ONE_COMMA, ","), (_THOUSANDS, "."):
        pairs = [match for row in rows if (match := pattern.fullmatch(row))]
        if not delimiter and len(pairs) > 0.9 * len(rows) and any(pair[2] for pair in pairs):
            one_column = decimal == mark if decimal else _is_one_column(pairs, above, mark)
            if not one_column and all(pair[2] for pair in pairs):
                return Dialect(",", ".")
            best = Dialect(" ", decimal or mark)
    if decimal or scores.get(best._replace(decimal=",")) != scores[best._replace(decimal=".")]:
        return best
    return best._replace(decimal=_mark_of_three_digits(best, rows))


def _is_one_column(pairs: list[re.Match[str]], above: str, mark: str) -> bool:
    """Whether lines like 12,5 or 1,234.5 hold one number each, with this decimal mark, or two."""
    tails = [pair[2] for pair in pairs]
    if any(not tail or re.match(r"0\d", tail) for tail in tails) or "-0" in (p[1] for p in pairs):
        return True
    steps = [int(b[1][:20]) - int(a[1][:20]) for a, b in pairwise(pairs)]
    if len(steps) > 3 and sum(step > 0 for step in steps) > 0.9 * len(steps):
        return False
    if "e" in "".join(tails).lower():
        return True
    # A decimal is printed with a fixed number of digits, or else without its trailing zeros.
    if len(set(map(len, tails))) > 1 and any(tail[1:].endswith("0") for tail in tails):
        return False
    names = Dialect(",", ".").cells(above)
    if above[:1].isalpha() and all(Dialect(",", ".").kind(name) == "text" for name in names):
        return len(names) == 1
    raise DataError(
        f"{pairs[0][0].strip()!r} could be one number or two columns; say which with "
        f"--decimal {mark} or --delimiter , (`decimal=`, `delimiter=`)"
    )


def _mark_of_three_digits(dialect: Dialect, rows: list[str]) -> str:
    """The decimal mark where both read every cell, as they do 1,234."""
    columns = list(zip(*map(dialect.cells, rows), strict=False))
    dotted, commas = dialect._replace(decimal="."), dialect._replace(decimal=",")
    for column in columns:
        numbers = [cell for cell in column if commas.kind(cell) == "number"]
        marked = [cell for cell in numbers if "," in cell]
        if not marked:
            continue
        certain = dialect.delimiter == ";" or any(dotted.kind(cell) == "text" for cell in marked)
        # With a comma in every cell the rates are the same either way.
        if certain or len(marked) == len(numbers):
            return ","
        raise DataError(
            f"the comma in {marked[0]!r} could mark decimals or thousands; say which with "
            "--decimal , or --decimal . (`decimal=`)"
        )
    return "."
