"""Output files, which appear whole or not at all, and never in place of an input."""

from __future__ import annotations

import contextlib
import errno
import math
import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

OUTPUT = click.Path(dir_okay=False, writable=True, allow_dash=True)
_FIGURE_FORMATS = "png", "pdf", "svg", "eps", "jpg", "jpeg", "tif", "tiff"
_NOT_TABLES = "xlsx", "xls", "ods", "parquet", "feather", "h5", "hdf5", "mat", "npy", "npz"


def table_path(path: str) -> str:
    """The name of a table's file, unless its ending promises a format that is not written."""
    if suffix_of(path) in _NOT_TABLES:
        raise ValueError(f"tables are written as .csv, .tsv or .json, not .{suffix_of(path)}")
    return str(OUTPUT(path))


def figure_path(path: str) -> str:
    """The name of a figure's file, whose ending gives its format."""
    if suffix_of(path) not in _FIGURE_FORMATS:
        raise ValueError(f"the name must end in .{', .'.join(_FIGURE_FORMATS)}")
    return str(OUTPUT(path))


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None] = ()) -> None:
    """Refuses, before any work is done, outputs that would be lost or would destroy data."""
    taken = {_identity(0 if path == "-" else path): "an input" for path in inputs if path}
    for path in outputs:
        if not path or _is_stream(path):
            continue
        if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise click.UsageError(f"cannot write {path}: its folder does not exist")
        if role := taken.get(_identity(path)):
            raise click.UsageError(f"will not write to {path}, which is also {role}")
        taken[_identity(path)] = "another output"


def _identity(path: str | int) -> object:
    """The same for all names and links of one file."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(str(path))
    return status.st_dev, status.st_ino


def _is_stream(path: str) -> bool:
    return path in ("-", "/dev/stdout") or (os.path.exists(path) and not os.path.isfile(path))


@contextlib.contextmanager
def writing(path: str) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` once it is complete; "-" is standard output."""
    if path in ("-", "/dev/stdout"):
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if _is_stream(path):
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                os.chmod(draft, os.stat(target).st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno or errno.EIO, error.strerror or str(error), path) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


def suffix_of(path: str) -> str:
    """The file's ending, in lower case and without its dot."""
    return os.path.splitext(path)[1][1:].lower()


def write_figure(figure: Figure, path: str) -> None:
    """Writes the figure in the format that the name's ending gives."""
    with writing(path) as file:
        figure.savefig(file, format=suffix_of(path), dpi=200)


def write_table(table: pd.DataFrame, path: str) -> None:
    """Writes the columns as CSV, or as TSV or JSON if the name ends so."""
    with writing(path) as file:
        if suffix_of(path) == "json":
            file.write(as_json(table.to_dict("records")).encode() + b"\n")
            return
        words = table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
        table = table.assign(**{str(name): words[name].map(_inert) for name in words})
        delimiter = "\t" if suffix_of(path) == "tsv" else ","
        table.to_csv(file, sep=delimiter, index=False, errors="backslashreplace")


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet will not run as a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def as_json(value: object, indent: int | None = 2) -> str:
    """Strict JSON, in which a number that is not finite is null."""
    import json

    def plain(item: Any) -> Any:
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, dict):
            return {key: plain(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return [plain(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(plain(value), indent=indent, default=str)
