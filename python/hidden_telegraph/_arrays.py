"""What callers pass, turned into what the core reads."""

from __future__ import annotations

import operator
import os
import sys
from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import DataError

Floats: TypeAlias = NDArray[np.float64]
Pair: TypeAlias = tuple[float, float]

_FLOAT64 = np.dtype(np.float64)
_Array = TypeVar("_Array", bound=NDArray[Any])


def as_numbers(z: object) -> NDArray[Any]:
    """A real or complex array of any shape with NaN for gaps, copied only if it must be."""
    if _is_plain(z):
        return z
    if isinstance(z, str | os.PathLike):
        raise DataError(f"expected samples, not the name {z!r}; load a file with `read` first")
    if hasattr(z, "jump_times"):
        raise DataError("expected samples, not a Simulation; pass its `values`")
    if type(z) is not np.ndarray:
        z = _unwrapped(z)
    if z.dtype.kind == "b":
        return z.view(np.uint8)
    if z.dtype.kind == "O":
        try:
            return z.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise DataError(f"the samples must be numbers: {error}") from None
    if z.dtype.kind not in "iufc":
        raise DataError(f"the samples must be numbers, not {z.dtype}")
    if z.dtype.char in "egG":
        return z.astype(np.complex128 if z.dtype.kind == "c" else np.float64)
    if not (z.dtype.isnative and z.flags.aligned and all(s % z.itemsize == 0 for s in z.strides)):
        return z.astype(z.dtype.newbyteorder("="), order="C")
    return z


def _is_plain(z: object) -> TypeGuard[Floats]:
    """The usual trace, which skips every check: on a short one they cost as much as the pass."""
    return type(z) is np.ndarray and z.dtype is _FLOAT64 and z.strides == (8,) and z.flags.aligned


def _unwrapped(z: Any) -> NDArray[Any]:
    """The plain array behind a masked array, a pandas object or a sequence."""
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(z, masked.MaskedArray) and masked.is_masked(z):
        z = z.astype(np.result_type(z.dtype, np.float32)).filled(np.nan)
    elif hasattr(z, "to_numpy") and hasattr(getattr(z, "dtype", None), "numpy_dtype"):
        z = z.to_numpy(dtype=np.float64, na_value=np.nan)
    try:
        return np.asarray(z)
    except ValueError as error:
        raise DataError(f"the samples do not form an array: {error}") from None


def as_samples(z: object) -> NDArray[Any]:
    """One real trace as a one-dimensional array."""
    if _is_plain(z):
        return z
    array = as_numbers(z)
    if array.dtype.kind == "c":
        raise DataError("the samples are complex; only `fit` takes an I/Q pair")
    if array.ndim == 2 and 1 in array.shape:
        return array[0] if array.shape[0] == 1 else array[:, 0]
    if array.ndim == 0:
        raise DataError(f"expected a trace, not the single value {array.item()!r}")
    if array.ndim != 1:
        raise DataError(
            f"expected one trace, not an array of shape {array.shape}. Use `fit_each` for a "
            "result per row, `fit(list(z), dt)` to pool the rows, or `fit(z, dt, channels=m)` "
            "if the m columns are channels of one recording. If one column is time, pass the "
            "other, with that one as `times=`"
        )
    return array


def as_pair(name: str, value: ArrayLike, *, one_for_both: bool = False) -> Pair:
    """A number for each state."""
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(0)
    if array.shape == (2,):
        return float(array[0]), float(array[1])
    if one_for_both and array.shape == ():
        return float(array), float(array)
    expected = "one number or two" if one_for_both else "two numbers"
    raise ValueError(f"{name} must be {expected}, not {value!r}")


def as_count(name: str, value: Any, *, least: int = 0) -> int:
    """A whole number, which may be written `1e6`."""
    if type(value) is int and least <= value < 2**63:
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        count = operator.index(value)
    except TypeError:
        count = least - 1
    if not least <= count < 2**63:
        raise ValueError(f"{name} must be a whole number from {least} to 2**63, not {value!r}")
    return count


def as_threads(threads: int | None) -> int:
    """The core's thread count, in which zero means every core."""
    return 0 if threads is None else as_count("threads", threads, least=1)


def frozen(array: _Array) -> _Array:
    """The same array, read-only, as results hold it."""
    array.flags.writeable = False
    return array
