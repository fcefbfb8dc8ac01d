"""Several channels that watch one signal: complex I/Q samples, or the columns of an array."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, as_count, as_numbers, as_samples, frozen
from ._errors import DataError
from ._inputs import as_traces, is_pool, timing
from ._result import FitResult
from ._summary import Summary
from ._trace import Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def as_recordings(z: Any, dt: Any, times: Any, channels: int | None) -> tuple[list[Trace], bool]:
    """The traces that `fit` was given, (n, m) if they have channels, and whether it is a pool."""
    count = None if channels is None else as_count("channels", channels, least=1)
    z = stacked(z, count)
    return as_traces(z, dt, times, lambda values: as_channels(values, count)), is_pool(z)


def stacked(z: Any, channels: int | None) -> Any:
    """A list of rows, or of channels, is one recording and not a pool."""
    if channels in (None, 1) or not is_pool(z) or np.ndim(z[0]) != 1 or np.iscomplexobj(z[0]):
        return z
    return as_numbers([as_numbers(item) for item in z] if len(z) == channels else z)


def as_channels(z: object, channels: int | None) -> NDArray[Any]:
    """One recording: (n, m) if it has channels or is complex, and otherwise (n,)."""
    array = as_numbers(z)
    if channels is None and array.dtype.kind != "c":
        return as_samples(array)
    if array.ndim == 1 and (channels == 1 or (array.dtype.kind == "c" and channels in (None, 2))):
        return array[:, None]
    if array.ndim == 2 and (channels or 1) in array.shape:
        return array if array.shape[1] == (channels or 1) else array.T
    if channels is None:
        raise DataError(
            f"expected one trace of I/Q samples, not shape {array.shape}. Use `fit(list(z), dt)` "
            "to pool the rows, or `channels=m` if the m columns are channels of one recording"
        )
    raise DataError(f"channels={channels} needs shape (n, {channels}), not {array.shape}")


def real_channels(values: NDArray[Any]) -> list[NDArray[Any]]:
    """A view of each real channel; I comes before Q."""
    if values.dtype.kind == "c":
        return [part for column in values.T for part in (column.real, column.imag)]
    return list(values.T)


class _Vectors(NamedTuple):
    """What a fit says of each real channel."""

    weights: Floats
    levels: Floats
    levels_se: Floats
    noise_cov: Floats
    loglik: float
    is_complex: bool


def fit_channels(
    traces: list[Trace],
    pooled: bool,
    levels: ArrayLike | None,
    options: dict[str, Any],
    threads: int,
) -> ChannelFitResult:
    """`fit` for traces whose values are (n, m)."""
    if len({(trace.values.shape[1:], trace.values.dtype.kind == "c") for trace in traces}) > 1:
        raise DataError("the pooled traces do not all have the same channels")
    is_complex = traces[0].values.dtype.kind == "c"
    columns = [column for trace in traces for column in real_channels(trace.values)]
    known = as_level_vectors(levels)
    core, fingerprint, (weights, found, errors, noise, loglik) = _core.fit_channels(
        (columns, timing(traces)), len(columns) // len(traces), known, options, threads
    )
    vectors = _Vectors(
        np.array(weights), np.array(found), np.array(errors), np.array(noise), loglik, is_complex
    )
    return ChannelFitResult(core, traces, fingerprint, pooled, vectors)


def as_level_vectors(levels: ArrayLike | None) -> list[list[float]] | None:
    """Known levels, each with a value for every real channel."""
    if levels is None:
        return None
    array = np.asarray(levels)
    if array.dtype.kind not in "iufc" or array.ndim not in (1, 2) or len(array) != 2:
        raise ValueError(f"levels must be two vectors, or two complex numbers, not {levels!r}")
    rows: list[list[float]] = np.transpose(real_channels(array.reshape(2, -1))).tolist()
    return rows


@dataclass(frozen=True, eq=False, repr=False)
class _ProjectedResult(FitResult):
    """The one-channel fit of a weighted sum of the input's channels."""

    _vectors: _Vectors

    def _traces(self, z: Any = None) -> list[Trace]:
        if z is None and not any(map(len, self._input)):
            return super()._traces()
        weights, is_complex = self._vectors.weights, self._vectors.is_complex
        channels = len(weights) // 2 if is_complex else len(weights)
        given = [trace.values for trace in self._input] if z is None else stacked(z, channels)
        sums = []
        for number, one in enumerate(given if is_pool(given) else [given]):
            values = as_channels(one, channels)
            sums.append(np.empty(len(values)))
            _core.project(real_channels(values), weights.tolist(), self._core, number, sums[-1])
        if z is not None:
            return super()._traces(sums)
        pairs = zip(self._input, sums, strict=True)
        traces = [dataclasses.replace(trace, values=values) for trace, values in pairs]
        return FitResult(self._core, traces, self._fingerprint, self._pooled)._traces()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*super().__reduce__()[1], self._vectors)


class ChannelFitResult(_ProjectedResult):
    """The result of `fit` on I/Q samples or several channels.

    State 0 is the level nearer the origin, or of two as near the one with the lesser phase, unless
    the levels were given. The rates and states are those of the best weighted sum of the channels,
    and `noise_sd`, `snr`, `model`, `cleaned` and the figures describe that sum.
    """

    @property
    def levels(self) -> NDArray[Any]:
        """(2, m) values of the channels in each state; for I/Q samples, (2,) complex ones."""
        levels = self._vectors.levels
        return self._as_given(levels.view(np.complex128) if self._vectors.is_complex else levels)

    @property
    def levels_se(self) -> Floats:
        """Their standard errors; for a complex level, the root mean square distance."""
        se = self._vectors.levels_se
        return self._as_given(np.hypot(se[:, ::2], se[:, 1::2]) if self._vectors.is_complex else se)

    @property
    def noise_cov(self) -> Floats:
        """(m, m) covariance of a sample's noise across the real channels; I comes before Q."""
        return frozen(self._vectors.noise_cov)

    @property
    def weights(self) -> Floats:
        """(m,) weights of the real channels in the sum, whose step is the levels' distance."""
        return frozen(self._vectors.weights)

    @property
    def loglik(self) -> float:
        """The log-likelihood of all channels together."""
        return self._vectors.loglik

    @property
    def projection(self) -> FitResult:
        """The fit of the weighted sum, as a one-channel result."""
        fields = self._core, self._input, self._fingerprint, self._pooled, self._vectors
        return _ProjectedResult(*fields)

    def intervals(self, level: float = 0.95) -> dict[str, Floats]:
        """As for one channel; those of the levels are (2, m, 2), over the real channels."""
        levels, reach = self._vectors.levels, _core.critical_value(level) * self._vectors.levels_se
        return super().intervals(level) | {"levels": np.stack([levels - reach, levels + reach], -1)}

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as plain lists; a complex level is its I and Q."""
        names = "levels", "levels_se", "noise_cov", "weights"
        vectors = {name: getattr(self._vectors, name).tolist() for name in names}
        return super().to_dict() | vectors

    def summary(self, level: float = 0.95) -> Summary:
        """The summary of the weighted sum; a finding gives the weights and the level vectors."""
        return self.projection.summary(level)

    def plot(self, panel: str | None = None, ax: Axes | None = None, *, z: Any = None) -> Figure:
        """The figure of the weighted sum."""
        return self.projection.plot(panel, ax, z=z)

    def _as_given(self, rows: NDArray[Any]) -> NDArray[Any]:
        return frozen(rows[:, 0] if self._vectors.is_complex and rows.shape[1] == 1 else rows)
