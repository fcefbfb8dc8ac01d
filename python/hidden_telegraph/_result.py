"""What `fit` returns."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import Floats, as_samples, as_threads, frozen
from ._errors import DataError
from ._events import events
from ._inputs import is_pool, timing
from ._model import Model
from ._summary import Summary, summary
from ._trace import Trace

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PAIRS = "rates", "dwell_times", "occupancy", "levels", "noise_sd"
_NUMBERS = "step", "snr", "corner_frequency", "switches"


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """Estimates, their errors, and whether to trust them.

    Pairs are in the order of the states: low, high, unless the levels were given. The result refers
    to its input without copying it, and is pickled without it; methods that need the samples then
    take them back as `z`.
    """

    _core: _core.Fit
    _input: list[Trace]
    _fingerprint: int
    _pooled: bool

    @property
    def status(self) -> str:
        """`"ok"`, `"no_switching"`, `"too_fast"`, `"not_two_state"` or `"not_converged"`."""
        return self._core.status

    @property
    def message(self) -> str:
        """Unless the status is `"ok"`, the cause and what to try."""
        return self._core.message

    @property
    def findings(self) -> tuple[str, ...]:
        """What was found in the data and what was done about it, a sentence each."""
        return tuple(self._core.findings)

    @property
    def rates(self) -> Floats:
        """(2,) rates `(λ, μ)` of leaving each state, in the unit of `dt`."""
        return self._table("rates")[:, 0]

    @property
    def rates_se(self) -> Floats:
        """(2,) standard errors of the rates."""
        return self._table("rates")[:, 1]

    def rates_ci(self, level: float = 0.95) -> Floats:
        """(2, 2) confidence intervals, a row for each rate; symmetric in the logarithm."""
        return self._table("rates", level)[:, 2:]

    @property
    def cov(self) -> Floats:
        """(2, 2) covariance of the rates."""
        return frozen(np.array(self._core.cov))

    @property
    def dwell_times(self) -> Floats:
        """(2,) mean time in each state per visit."""
        return self._table("dwell_times")[:, 0]

    @property
    def occupancy(self) -> Floats:
        """(2,) long-run share of time in each state."""
        return self._table("occupancy")[:, 0]

    @property
    def levels(self) -> Floats:
        """(2,) signal in each state; with NaN rates, the mean of the samples."""
        return self._table("levels")[:, 0]

    @property
    def levels_se(self) -> Floats:
        """(2,) standard errors of the levels; zero for given ones."""
        return self._table("levels")[:, 1]

    @property
    def noise_sd(self) -> Floats:
        """(2,) standard deviation of a sample in each state."""
        return self._table("noise_sd")[:, 0]

    @property
    def error_probabilities(self) -> Floats | None:
        """For a two-valued readout, the (2,) chances of a wrong reading in each state."""
        table = self._table("error_probabilities")
        return table[:, 0] if len(table) else None

    @property
    def step(self) -> float:
        """The distance between the levels."""
        return float(self._table("step")[0, 0])

    @property
    def snr(self) -> float:
        """The step over the noise per sample."""
        return float(self._table("snr")[0, 0])

    @property
    def corner_frequency(self) -> float:
        """The corner of the signal's spectrum, `(λ + μ) / 2π`."""
        return float(self._table("corner_frequency")[0, 0])

    @property
    def switches(self) -> float:
        """The number of switches either way that the rates imply, unresolved ones included."""
        return float(self._table("switches")[0, 0])

    def intervals(self, level: float = 0.95) -> dict[str, Floats]:
        """Confidence intervals of all estimates by name, with (low, high) as the last axis."""
        pairs = {name: self._table(name, level)[:, 2:] for name in _PAIRS}
        if self.error_probabilities is not None:
            pairs["error_probabilities"] = self._table("error_probabilities", level)[:, 2:]
        return pairs | {name: self._table(name, level)[0, 2:] for name in _NUMBERS}

    @property
    def loglik(self) -> float:
        """The log-likelihood of the samples that were used."""
        return self._core.loglik

    @property
    def model(self) -> Model | None:
        """The fitted model, or None if the rates are NaN."""
        core = self._core.model
        return None if core is None else Model._wrap(core)

    @property
    def noise(self) -> str:
        """The kind of noise that was fitted, as `fit(noise=...)` names it."""
        return self._core.noise

    @property
    def sampling(self) -> str | None:
        """The sampling that was fitted."""
        core = self._core.model
        return None if core is None else core.sampling

    @property
    def dt(self) -> float:
        """The sampling interval; for uneven times, the mean of the usual ones."""
        return self._core.dt

    @property
    def n_samples(self) -> int:
        """How many samples were used: all but gaps and those set aside."""
        return self._core.n_samples

    @property
    def n_traces(self) -> int:
        """How many traces were pooled."""
        return self._core.n_traces

    @property
    def unit(self) -> str | None:
        """The unit of the samples, if the input gave one."""
        return self._input[0].unit

    @property
    def time_unit(self) -> str | None:
        """The unit of time, if the input gave one."""
        return self._input[0].time_unit

    def to_dict(self) -> dict[str, Any]:
        """The attributes by name, as plain numbers, lists and strings."""
        names = (
            *("status", "message", "findings", *_PAIRS, "rates_se", "levels_se", "cov", *_NUMBERS),
            *("error_probabilities", "loglik", "noise", "sampling", "dt", "n_samples", "n_traces"),
            *("unit", "time_unit"),
        )
        values = {name: getattr(self, name) for name in names} | {"rates_ci": self.rates_ci()}
        return {name: np.asarray(value).tolist() for name, value in values.items()}

    def states(self, z: Any = None, *, threads: int | None = None) -> Any:
        """The likeliest state of every sample, 0 or 1; for pooled traces, a list of arrays."""
        traces = self._traces(z)
        states = np.empty(sum(map(len, traces)), np.uint8)
        self._core.states(_for_core(traces), states, as_threads(threads))
        return self._split(states, traces)

    def cleaned(self, z: Any = None) -> Any:
        """The samples as the model saw them: less hum and baseline, and NaN where set aside."""
        traces = self._traces(z)
        samples = np.empty(sum(map(len, traces)))
        self._core.cleaned(_for_core(traces), samples)
        return self._split(samples, traces)

    def summary(self, level: float = 0.95) -> Summary:
        """The status and every estimate with its interval, as text; a table in a notebook."""
        return summary(self, level)

    def events(self, z: Any = None) -> pd.DataFrame:
        """A row for each decoded dwell, in the input's own time base.

        The columns are `start`, `duration`, `state`, `censored` (an end of the trace or a gap cut
        the dwell short), `first_sample` and `samples`; pooled traces add `trace`. Decoding misses
        the shortest dwells, so take the rates from `rates` and not from these durations.
        """
        return events(self, z)

    def plot(self, panel: str | None = None, ax: Axes | None = None, *, z: Any = None) -> Figure:
        """One figure of the data against the fit, or one of its panels, on `ax` if that is given.

        The panels are "trace", "detail", "histogram", "dwells", "spectrum" and "lag".
        """
        from ._plot import plot

        return plot(self, panel, ax, z)

    def _repr_html_(self) -> str:
        return self.summary().html

    def __str__(self) -> str:
        return str(self.summary())

    def _table(self, name: str, level: float = 0.95) -> Floats:
        return frozen(np.array(self._core.quantity(name, level)))

    def _split(self, rows: NDArray[Any], traces: list[Trace]) -> Any:
        return (
            np.split(rows, np.cumsum([len(t) for t in traces[:-1]], dtype=int))
            if self._pooled
            else rows
        )

    def _traces(self, z: Any = None) -> list[Trace]:
        """The input, or `z` in its place, once it is known to hold the fitted samples."""
        traces = self._input
        if z is not None:
            given = list(z) if is_pool(z) else [z]
            if len(given) != len(traces):
                raise DataError(f"{len(traces)} traces were fitted, not {len(given)}")
            pairs = zip(traces, given, strict=True)
            traces = [dataclasses.replace(old, values=as_samples(new)) for old, new in pairs]
        elif not any(map(len, traces)):
            raise DataError("this result was pickled without its samples; pass them in as `z`")
        if _core.fingerprint([trace.values for trace in traces]) != self._fingerprint:
            changed = (
                "have changed since the fit" if z is None else "are not those that were fitted"
            )
            raise DataError(f"the samples {changed}; fit again, or use `model.decode` on new data")
        return traces

    def __reduce__(self) -> tuple[Any, ...]:
        bare = [dataclasses.replace(trace, values=np.empty(0)) for trace in self._input]
        return FitResult, (self._core, bare, self._fingerprint, self._pooled)

    def __repr__(self) -> str:
        pairs = zip(self.rates, self.rates_se, strict=True)
        rates = ", ".join(f"{rate:.4g} ± {error:.2g}" for rate, error in pairs)
        return f"FitResult(status={self.status!r}, rates=({rates}))"


def _for_core(traces: list[Trace]) -> tuple[list[NDArray[Any]], Any]:
    return [trace.values for trace in traces], timing(traces)
