"""Which format a file has."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._errors import DataError
from .binary import MARKS, netcdf_columns, raw_columns, raw_type
from .columns import Column
from .text import text_columns

if TYPE_CHECKING:
    from . import Options

_RAW_SUFFIXES = {".f64": "<f8", ".f32": "<f4", ".i32": "<i4", ".i16": "<i2", ".u16": "<u2"}


def columns_at(path: str, options: Options) -> list[Column]:
    """The columns of a file, whose first bytes tell its format."""
    suffix = os.path.splitext(path)[1].lower()
    dtype = options.get("dtype")
    if dtype is not None or suffix in _RAW_SUFFIXES:
        dtype = raw_type(_RAW_SUFFIXES[suffix] if dtype is None else dtype)
        return raw_columns(path, dtype, options)
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        head = file.peek(8)
        reader = next((r for mark, r in MARKS.items() if head.startswith(mark)), None)
        if suffix in (".nc", ".nc4"):
            reader = netcdf_columns
        if reader is None:
            return _text(file, options)
    with _damage_reported():
        columns = reader(path, options.get("time_axis"))
    for column in columns:
        column.load = _damage_reported()(column.load)
    return columns


@contextlib.contextmanager
def _damage_reported() -> Iterator[None]:
    """Each library has its own exceptions for a damaged file, and plain ones besides."""
    try:
        yield
    except (DataError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"the file cannot be read: {error or type(error).__name__}") from None


def _text(file: io.BufferedReader, options: Options) -> list[Column]:
    if not file.peek(2).startswith(b"\x1f\x8b"):
        return text_columns(file, os.fstat(file.fileno()).st_size, options)
    import gzip

    with _damage_reported():
        return text_columns(gzip.open(file), 0, options)
