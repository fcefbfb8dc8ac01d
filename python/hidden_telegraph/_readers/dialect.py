"""How a text file writes its cells: the delimiter, the decimal mark, gaps and comments."""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from itertools import pairwise
from typing import Literal, NamedTuple

from .._errors import DataError
from .labels import is_unit
from .marks import ambiguous

# A measure is a number with its unit. Only a whole column can be of the kind "unit".
Kind = Literal["number", "measure", "date", "missing", "text", "unit"]

MISSING = ("", "-", "--", "---", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "None")
SHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_COMMENT = "#", "%", "//", "!", "```"
_TRUTH = {"true": 1.0, "false": 0.0}
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity)")
_MEASURE = re.compile(r"(.*[\d.]) ?([^\d.\s]{1,12})")
_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"(?:\d{{1,4}}(?:[-/.]\d\d?[-/.]|[-/. ]{_MONTH}[-/. ])|{_MONTH} \d\d?,? )\d{{1,4}}"
_DATE = re.compile(rf"{_DAY}(?:[ T]+{_CLOCK})?|(?:\d+ days? )?{_CLOCK}")
_NUMBER = {
    ".": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?|,\d+)(?:[eE][-+]?\d+)?"),
}
_SPACED = re.compile(r"[-+]?[1-9]\d{0,2}(?:[\s'’]\d{3})+(?:[.,]\d+)?")
_GARBLED = re.compile(r"[-+\d.eE]+(?:[,;\s]+[-+\d.eE]+)+")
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
        if not cell.isascii():
            cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("∞", "inf")
        if self.delimiter in ";\t" and _SPACED.fullmatch(cell):
            cell = re.sub(r"[\s'’]", "", cell)
        if _NUMBER[self.decimal].fullmatch(cell):
            return float(cell.replace("," if self.decimal == "." else ".", "").replace(",", "."))
        if _NOT_FINITE.fullmatch(word := cell.lower()):
            return float(word)
        return math.nan if cell in MISSING else _TRUTH.get(word)

    def measure(self, cell: str) -> tuple[float, str] | None:
        """The value of a cell such as 2.5 ms, and its unit, which may be empty."""
        match = _MEASURE.fullmatch(cell.replace("\N{NO-BREAK SPACE}", " "))
        digits, unit = match.groups() if match and is_unit(match[2]) else (cell, "")
        return None if (number := self.number(digits)) is None else (number, unit)

    def kind(self, cell: str) -> Kind:
        if cell in MISSING:
            return "missing"
        if self.number(cell) is not None:
            return "number"
        return "date" if _DATE.fullmatch(cell) else "measure" if self.measure(cell) else "text"

    def score(self, lines: list[str]) -> int:
        """How many digits of these lines it reads as parts of numbers and dates."""
        cells = (cell for line in lines for cell in self.cells(line[:2000]))
        read = "".join(cell for cell in cells if self.kind(cell) != "text")
        return sum(map(read.count, "0123456789"))

    def suits_either_mark(self, rows: list[str]) -> bool:
        few = _few(rows)
        return self._replace(decimal=",").score(few) == self._replace(decimal=".").score(few)


def _few(rows: list[str]) -> list[str]:
    return rows[:: len(rows) // 20 + 1]


def is_comment(line: str) -> bool:
    """Whether a line opens with a comment mark, as against a spreadsheet's #N/A or #DIV/0!."""
    line = line.lstrip()
    return line.startswith(_COMMENT) and not SHEET_ERROR.match(line)


def uncommented(line: str) -> str:
    """The line without its comment mark."""
    return re.sub(r'^ *("?)(?:[#%!]+|//) *', r"\1", line)


def find_dialect(
    rows: list[str], above: str, delimiter: str | None, decimal: str | None
) -> Dialect:
    """The dialect that reads most of these rows of data. `above` is the line before the data."""
    if delimiter in ("tab", "\\t"):
        delimiter = "\t"
    if delimiter is not None and not re.fullmatch(r"[\t !#-*,/:-@[-`{-~]", delimiter):
        raise ValueError(
            f"delimiter must be one punctuation mark, a blank or 'tab', not {delimiter!r}"
        )
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    text = "".join(rows)
    delimiters = [delimiter] if delimiter else [*(d for d in "\t;|," if d in text), " "]
    few = _few(rows)
    scores = {(d := Dialect(a, b)): d.score(few) for a in delimiters for b in decimal or ".,"}
    best = max(scores, key=scores.__getitem__)
    for pattern, mark in (_ONE_COMMA, ","), (_THOUSANDS, "."):
        pairs = [match for row in rows if (match := pattern.fullmatch(row))]
        if not delimiter and len(pairs) > 0.9 * len(rows) and any(pair[2] for pair in pairs):
            one_column = decimal == mark if decimal else _is_one_column(pairs, above, mark)
            if not one_column and all(pair[2] for pair in pairs):
                return Dialect(",", ".")
            best = Dialect(" ", decimal or mark)
    if not decimal and best.suits_either_mark(rows):
        best = best._replace(decimal=_mark_of_three_digits(best, rows))
    if not delimiter and best.delimiter == "," and _splits_decimals(rows):
        raise DataError(
            f"commas seem to mark both decimals and columns in {rows[0][:60]!r}; save the file "
            "with semicolons between columns, or insist with --delimiter , (`delimiter=`)"
        )
    if not (delimiter and decimal):
        _require_whole_cells(best, few)
    return best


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


def _splits_decimals(rows: list[str]) -> bool:
    """Whether rows like 0,001,2,05 are pairs of whole numbers, some with leading zeros."""
    paired = [row for row in rows if re.fullmatch(r"(?: ?[-+]?\d+,\d+(?:,|$)){2,}", row[:2000])]
    fractions = (cell for row in paired for cell in row.split(",")[1::2])
    return len(paired) > len(rows) / 2 and any(re.match(r"0\d", cell) for cell in fractions)


def _mark_of_three_digits(dialect: Dialect, rows: list[str]) -> str:
    """The decimal mark where both read every cell, as they do 1,234 and 1.234."""
    columns = list(zip(*map(dialect.cells, rows), strict=False))
    for mark, other in ",.", ".,":
        decimals, thousands = dialect._replace(decimal=mark), dialect._replace(decimal=other)
        for column in columns:
            numbers = [cell for cell in column if decimals.kind(cell) == "number"]
            marked = [cell for cell in numbers if mark in cell]
            if not marked:
                continue
            # With the mark in every cell, the rates are the same either way.
            unmarked = [cell for cell in numbers if mark not in cell and len(cell) > 1]
            if not unmarked or any(thousands.kind(cell) == "text" for cell in marked):
                return mark
            raise ambiguous(marked[0])
    return "."


def _require_whole_cells(dialect: Dialect, rows: list[str]) -> None:
    """Numbers with a separator left between them show that the dialect is wrong."""
    cells = (cell for row in rows for cell in dialect.cells(row[:2000]))
    garbled = [c for c in cells if _GARBLED.fullmatch(c) and dialect.kind(c) == "text"]
    if len(garbled) > max(len(rows) / 2, 2):
        raise DataError(
            f"no one delimiter and decimal mark fit a line such as {rows[0][:60]!r}; "
            "see --delimiter and --decimal (`delimiter=`, `decimal=`)"
        )
