"""Files in, traces out.

Each format yields a list of `Column`s; `choose` picks the signals and `clocks` their time base.
A new format is one function in `binary` and one line in its `MARKS`.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TypedDict, Unpack

from .._trace import Trace

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import DTypeLike


class Options(TypedDict, total=False):
    """What `read` and `read_all` can be told about a file."""

    time_column: str | int | None
    time_file: str | os.PathLike[str] | None
    dt: float | str | None
    time_unit: str | None
    unit: str | None
    time_axis: int | None
    delimiter: str | None
    decimal: str | None
    skip_rows: int | None
    date_format: str | None
    dtype: DTypeLike | None
    offset: int | None
    interleaved: int | None
    threads: int | None


def read(
    path: str | os.PathLike[str], column: str | int | None = None, **options: Unpack[Options]
) -> Trace:
    """Reads one signal from a file, with its sampling interval and units where it has them.

    The formats are delimited text, .npy, .npz, raw binary and, with their extras, HDF5, NetCDF,
    MAT, TDMS and ABF. `Trace.source` says what was taken. Times with a known unit become seconds.
    No option is needed unless the file can be read in two ways, and then the error names it.

    Args:
        path: The file, or "-" for text on standard input.
        column: The signal's name, or its position counted from 0.
        time_column: The name or position of the timestamps.
        time_file: Another file that holds the timestamps.
        dt: The sampling interval, such as `1e-4` or `"0.1 ms"`. It overrides the file's.
        time_unit: The unit of the timestamps or of `dt`, such as "ms".
        unit: The unit of the signal, used in labels.
        time_axis: The axis along which time runs in a stored array or table.
        delimiter: What separates the columns of a text file; " " is any run of blanks.
        decimal: The decimal mark, "." or ",".
        skip_rows: Lines to ignore at the top of a text file.
        date_format: How dates are written, as for `strptime`.
        dtype: The type of a raw binary file's samples, such as "<i2".
        offset: Bytes to skip at the start of a raw file.
        interleaved: The number of channels that alternate in a raw file.
        threads: The most cores to use on a text file.

    Raises:
        DataError: The file holds no trace, or it is ambiguous.
        ImportError: The format needs an extra, which the message names.
    """
    from .choose import traces_in

    return traces_in(os.fspath(path), [column], options)[0]


def read_all(
    path: str | os.PathLike[str],
    columns: Sequence[str | int] | None = None,
    **options: Unpack[Options],
) -> list[Trace]:
    """Reads every signal of a file: columns, rows of an array, datasets or sweeps.

    `columns` limits them by position, name or pattern, such as `["bias*/current"]`.
    The options are those of `read`.
    """
    from .choose import traces_in

    wanted = [columns] if isinstance(columns, str) else columns
    return traces_in(os.fspath(path), wanted, options, many=True)
