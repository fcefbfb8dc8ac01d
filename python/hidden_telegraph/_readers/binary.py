"""The columns of each binary format, read with its usual library."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import as_count
from .._errors import DataError
from .columns import Column, columns_in, columns_of
from .labels import Stated, stated

if TYPE_CHECKING:
    from . import Options


def raw_type(dtype: Any) -> np.dtype[Any]:
    """The type of raw samples that a user has named."""
    with contextlib.suppress(TypeError, ValueError, SyntaxError):
        found: np.dtype[Any] = np.dtype(dtype)
        if found.kind in "biufc":
            return found
    raise ValueError(f"dtype must be a type of number, such as int16 or >f8, not {dtype!r}")


def raw_columns(path: str, dtype: np.dtype[Any], options: Options) -> list[Column]:
    """The channels of a file of bare samples."""
    offset = as_count("offset", options.get("offset") or 0)
    width = as_count("interleaved", options.get("interleaved") or 1, least=1)
    size = os.path.getsize(path) - offset
    rows, spare = divmod(size, width * dtype.itemsize)
    if rows < 2 or spare:
        raise DataError(
            f"{max(size, 0):,} bytes are not a whole number of {width} × {dtype} samples, two or "
            "more; check --dtype, --offset and --interleaved"
        )
    return columns_in(None, np.memmap(path, dtype, "r", offset, (rows, width)), 0, Stated())


def _npy(path: str, time_axis: int | None) -> list[Column]:
    return columns_in(None, np.load(path, mmap_mode="r", allow_pickle=False), time_axis, Stated())


def _npz(path: str, time_axis: int | None) -> list[Column]:
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        if "[Content_Types].xml" in archive or "mimetype" in archive:
            raise DataError("this is a workbook; save the sheet as CSV")
        for name in archive:
            # Pickled members are passed over, never loaded.
            with contextlib.suppress(ValueError):
                arrays[name] = np.asarray(archive[name])
    return _named_arrays(arrays, time_axis)


def _mat(path: str, time_axis: int | None) -> list[Column]:
    def leaves(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
        if isinstance(value, dict):
            for key, item in value.items():
                if not key.startswith("__"):
                    yield from leaves(f"{name}/{key}" if name else key, item)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from leaves(f"{name}.{index}", item)
        else:
            yield name, np.asarray(value)

    arrays = dict(leaves("", _library("pymatreader", "mat").read_mat(path)))
    return _named_arrays(arrays, time_axis)


def _named_arrays(arrays: dict[str, NDArray[Any]], time_axis: int | None) -> list[Column]:
    """Long arrays are traces; the single values beside them, or above them, are settings."""
    single = {name: array.item() for name, array in arrays.items() if array.size == 1}
    lengths = {len(array) for array in arrays.values() if array.ndim == 1}

    @cache
    def settings(group: str) -> Stated:
        return stated(s for s in single.items() if group.startswith(_folder(s[0])))

    columns = []
    for name, array in arrays.items():
        # A vector as long as the longer axis of a matrix shows where its time runs.
        shared = array.ndim == 2 and max(array.shape) in lengths and min(array.shape) not in lengths
        axis = int(np.argmax(array.shape)) if shared and time_axis is None else time_axis
        columns += columns_in(name, array, axis, settings(_folder(name)))
    return columns


def _folder(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _hdf5(path: str, time_axis: int | None) -> list[Column]:
    h5py = _library("h5py", "hdf5")

    def load(name: str) -> NDArray[Any]:
        with h5py.File(path, "r") as file:
            return np.asarray(file[name])

    def single(pairs: Iterable[tuple[str, Any]]) -> list[tuple[str, object]]:
        return [(key, np.asarray(value).item()) for key, value in pairs if np.size(value) == 1]

    def labelled(key: str, dataset: Any) -> str:
        unit = stated(single(dataset.attrs.items())).unit
        return f"{key} ({unit})" if unit else key

    @cache
    def settings(name: str) -> list[tuple[str, object]]:
        """The attributes and single values of a node and of the groups above it."""
        node = file[name]
        members = node.items() if isinstance(node, h5py.Group) else ()
        values = [(labelled(k, v), v[()]) for k, v in members if getattr(v, "size", None) == 1]
        above = [] if name == "/" else settings(node.parent.name)
        return above + single([*node.attrs.items(), *values])

    columns = []
    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        for name in names:
            node = file[name]
            if not isinstance(node, h5py.Dataset) or not node.shape:
                continue
            if node.dtype.names:
                columns += columns_in(name, node[()], time_axis, stated(settings(name)))
            elif node.dtype.kind in "biufc":
                told = stated(settings(name))
                columns += columns_of(name, node.shape, partial(load, name), time_axis, told)
    return columns


def netcdf_columns(path: str, time_axis: int | None) -> list[Column]:
    """The variables of a NetCDF file, each with its time coordinate."""
    netcdf = _library("netCDF4", "hdf5")
    # An absolute path cannot be mistaken for an address, which this library would fetch.
    path = os.path.abspath(path)

    def load(name: str) -> NDArray[Any]:
        with netcdf.Dataset(path) as file:
            values = file[name][:]
        gaps = np.ma.is_masked(values)
        return np.asarray(values.astype(np.float64).filled(np.nan) if gaps else values)

    def group_columns(group: Any, above: list[tuple[str, object]]) -> Iterator[Column]:
        above = above + list(vars(group).items())
        axes: dict[str, Column] = {}
        for key, variable in sorted(
            group.variables.items(), key=lambda v: v[1].dimensions != v[:1]
        ):
            if np.dtype(variable.dtype).kind not in "biuf":
                continue
            name, sides = f"{group.path}/{key}".lstrip("/"), variable.dimensions
            told = stated(above + list(vars(variable).items()))
            told = told._replace(unit=told.unit and told.unit.partition(" since ")[0])
            axis = sides.index("time") if time_axis is None and "time" in sides else time_axis
            for column in columns_of(name, variable.shape, partial(load, name), axis, told):
                if sides == (key,):
                    axes[key] = column
                    continue
                along = (axes[s] for s in sides if s in axes and axes[s].length == column.length)
                yield replace(column, axis=axes.get("time") or next(along, None))
        # Other coordinates, such as the bias of a sweep, are neither signals nor times.
        longest = max(axes.values(), key=lambda c: c.length, default=None)
        yield from filter(None, [axes.get("time", longest)])
        for child in group.groups.values():
            yield from group_columns(child, above)

    with netcdf.Dataset(path) as file:
        return list(group_columns(file, []))


def _tdms(path: str, time_axis: int | None) -> list[Column]:
    tdms = _library("nptdms", "tdms").TdmsFile

    def load(group: str, channel: str) -> NDArray[Any]:
        with tdms.open(path) as file:
            return np.asarray(file[group][channel][:])

    columns = []
    for group in tdms.read_metadata(path).groups():
        for channel in group.channels():
            if channel.dtype.kind not in "biufcM" or len(channel) < 2:
                continue
            says = channel.properties
            told = Stated(
                says.get("wf_increment"),
                says.get("wf_xunit_string") or ("s" if "wf_increment" in says else None),
                says.get("unit_string") or None,
                says.get("wf_start_offset", 0.0),
            )
            name, values = f"{group.name}/{channel.name}", partial(load, group.name, channel.name)
            columns.append(Column(name, len(channel), values, told, channel.dtype.kind == "M"))
    return columns


def _abf(path: str, time_axis: int | None) -> list[Column]:
    axon = _library("neo.rawio.axonrawio", "abf")
    file = axon.AxonRawIO(path)
    file.parse_header()

    def load(sweep: int, index: int, shape: tuple[int, int]) -> NDArray[Any]:
        which = {"stream_index": 0, "channel_indexes": [index]}
        raw = file.get_analogsignal_chunk(0, sweep, **which)
        values = file.rescale_signal_raw_to_float(raw, "float32", **which)
        return np.reshape(values[: shape[0] * shape[1]], shape)

    columns, sweeps = [], file.segment_count(0)
    # Where a file lists no start times, neo runs its sweeps together.
    header = axon.parse_axon_soup(path)
    episodic = header.get("protocol", header)["nOperationMode"] == 5
    joined = header["lActualEpisodes"] if episodic and sweeps == 1 else 1
    for index, channel in enumerate(file.header["signal_channels"]):
        told = Stated(1 / float(channel["sampling_rate"]), "s", str(channel["units"]) or None)
        name = str(channel["name"]).strip("\0 ") or f"channel{index}"
        for sweep in range(sweeps):
            label = f"{name}.{sweep}" if sweeps > 1 else name
            length, start = file.get_signal_size(0, sweep, 0), file.get_signal_t_start(0, sweep, 0)
            shape, told = (joined, length // joined), told._replace(start=float(start))
            columns += columns_of(label, shape, partial(load, sweep, index, shape), 1, told)
    return columns


def _library(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(
            f"this format needs {module.partition('.')[0]}: pip install 'hidden-telegraph[{extra}]'"
        ) from None


# The bytes that open each format.
MARKS: dict[bytes | tuple[bytes, ...], Callable[[str, int | None], list[Column]]] = {
    b"\x93NUMPY": _npy,
    b"PK\x03\x04": _npz,
    (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"): _mat,
    b"\x89HDF": _hdf5,
    (b"CDF\x01", b"CDF\x02", b"CDF\x05"): netcdf_columns,
    b"TDSm": _tdms,
    (b"ABF ", b"ABF2"): _abf,
}
