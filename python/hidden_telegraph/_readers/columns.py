"""What every format yields: columns whose values are loaded only if they are wanted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DataError
from .labels import Stated, split_unit

# An axis this short lists the columns of a table; it is not time.
FEW_COLUMNS = 16


@dataclass(eq=False)
class Column:
    """A row of numbers or dates in a file, with what the file says about it."""

    name: str | None
    length: int
    load: Callable[[], Any]
    stated: Stated = field(default_factory=Stated)
    is_date: bool = False
    # Text or nothing: it keeps its place in the numbering, but is never a signal.
    is_blank: bool = False
    # The column that the file itself names as this one's axis.
    axis: Column | None = None
    remark: str | None = None

    @cached_property
    def values(self) -> Any:
        return self.load()

    @property
    def unit(self) -> str | None:
        return self.stated.unit or split_unit(self.name or "")[1]


def columns_of(
    name: str | None,
    shape: tuple[int, ...],
    load: Callable[[], NDArray[Any]],
    time_axis: int | None,
    stated: Stated,
) -> list[Column]:
    """The traces in an array of any shape. Time runs along the last axis that is not short."""
    if not shape or 0 in shape or max(shape) < 2:
        return []
    if time_axis is None:
        long = [axis for axis, size in enumerate(shape) if size > FEW_COLUMNS]
        time_axis = long[-1] if long else int(np.argmax(shape))
    elif sum(size > 1 for size in shape) == 1:
        time_axis = int(np.argmax(shape))
    elif not -len(shape) <= time_axis < len(shape):
        raise DataError(f"{name or 'the array'} of shape {shape} has no axis {time_axis}")
    axis = time_axis % len(shape)
    whole = cache(load)

    def row(index: tuple[int, ...]) -> NDArray[Any]:
        return np.asarray(np.moveaxis(whole(), axis, -1)[index])

    others = shape[:axis] + shape[axis + 1 :]
    if max(others, default=1) == 1:
        return [Column(name, shape[axis], partial(row, (0,) * len(others)), stated)]
    remark = f"time runs along axis {axis} of {shape}"
    stated = stated._replace(unit=stated.unit or split_unit(name or "")[1])
    return [
        Column(_row_name(name, index), shape[axis], partial(row, index), stated, remark=remark)
        for index in np.ndindex(others)
    ]


def columns_in(
    name: str | None, array: NDArray[Any], time_axis: int | None, stated: Stated
) -> list[Column]:
    """The traces in an array that is at hand, which may be a table of named fields."""
    if array.dtype.names:
        fields = ((f"{name}/{key}" if name else key, array[key]) for key in array.dtype.names)
        return [column for f in fields for column in columns_in(*f, time_axis, stated)]
    if array.dtype.kind not in "biufcmM":
        return []
    columns = columns_of(name, array.shape, lambda: array, time_axis, stated)
    for column in columns:
        column.is_date = array.dtype.kind in "mM"
    return columns


def _row_name(name: str | None, index: tuple[int, ...]) -> str | None:
    if name is None and len(index) == 1:
        return None
    return f"{name or 'array'}.{'.'.join(map(str, index))}"
