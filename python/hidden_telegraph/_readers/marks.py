"""Whether a whole column bears out the decimal mark that the opening rows suggested.

`1,012` and `1.012` are numbers under either mark, and a wrong choice is off by a thousand.
"""

from __future__ import annotations

import re
from typing import Literal

import numpy as np

from .._arrays import Floats
from .._errors import DataError

# How the mark is known: from the caller, from cells that only it can read, or not at all.
Certainty = Literal["given", "shown", "guessed"]

_GROUPED = {".": re.compile(r"[-+]?\d{1,3},\d{3}"), ",": re.compile(r"[-+]?\d{1,3}\.\d{3}")}
# Values further apart than this would be nearer to each other under the other mark.
_APART = 1000**0.5


def is_grouped(cell: str, decimal: str) -> bool:
    """Whether a cell is read as thousands, though it could be a decimal under the other mark."""
    return bool(_GROUPED[decimal].fullmatch(cell))


def require_one_reading(values: Floats, grouped: str | None, certainty: Certainty) -> None:
    """Refuses a column that the other mark may fit better. `grouped` is one such cell of it."""
    if certainty == "given" or (certainty == "shown" and not grouped):
        return
    whole = values == np.rint(values)
    sizes = np.abs(values[~whole])
    sizes = sizes[np.isfinite(sizes)]
    if grouped:
        if certainty == "guessed" or 0 < sizes.max(initial=0) < _APART:
            raise ambiguous(grouped)
    elif len(sizes) and sizes.min() > 1 and np.array_equal(sizes, sizes.round(3)):
        # Counts under a thousand would be the largest values, and all whole.
        large = np.abs(values) > _APART * np.median(sizes)
        if large.any() and whole[large].all() and np.abs(values[large]).min() < 1000:
            raise ambiguous(f"{sizes[0]:.3f}")


def ambiguous(cell: str) -> DataError:
    """The refusal of a cell such as 1,012."""
    return DataError(
        f"the mark in {cell!r} could be for decimals or thousands; name the decimal mark with "
        "--decimal , or --decimal . (`decimal=`)"
    )
