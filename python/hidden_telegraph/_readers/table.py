"""The columns of one file, as users name them and as messages do."""

from __future__ import annotations

import fnmatch
import re

from .._errors import DataError
from .columns import Column
from .looks import spellings


class Table:
    """Columns, each with its position."""

    def __init__(self, columns: list[Column]) -> None:
        if not columns:
            raise DataError("the file holds no row of numbers")
        self.columns = columns
        self.position = {column: index for index, column in enumerate(columns)}

    def find(self, key: str | int, many: bool = False) -> list[Column]:
        """Columns by exact name, by position, by name without case or unit, or by pattern."""
        found = [c for c in self.columns if c.name == key]
        if not found and re.fullmatch(r"-?\d+", str(key)):
            index = int(key)
            found = [self.columns[index]] if -len(self.columns) <= index < len(self.columns) else []
        elif not found:
            word = str(key).strip().casefold()
            found = [c for c in self.columns if word in spellings(c)] or [
                c for c in self.columns if fnmatch.fnmatchcase((c.name or "").casefold(), word)
            ]
        if not found:
            raise DataError(f"there is no column {key!r}; the file has {self.listed(self.columns)}")
        if len(found) > 1 and not many:
            raise DataError(f"{key!r} could be {self.listed(found)}; give its full name or number")
        return found

    def label(self, column: Column) -> str:
        """A column in a message."""
        return f"column {column.name!r}" if column.name else f"column {self.position[column]}"

    def listed(self, columns: list[Column]) -> str:
        """Several columns in a message, by position and name."""
        shown = [f"{self.position[c]}" + (f" {c.name!r}" if c.name else "") for c in columns[:12]]
        more = f" and {len(columns) - 12:,} more" if len(columns) > 12 else ""
        return f"column{'s' * (len(columns) > 1)} {', '.join(shown)}{more}"
