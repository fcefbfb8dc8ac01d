"""Estimator-processes: the one-step process (36) and the maximum-likelihood process (3)."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, as_threads, frozen
from ._errors import FitWarning
from ._known import Known, as_times, evenly_sampled, given, known_of, log_interval, show_rates
from ._options import as_flag
from ._trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    """The estimate from the samples up to each time of a grid; NaN where they give none.

    Attributes:
        times: (k,) the end of the last sample used, from zero at the start of the first.
        rates: (k, 2) `(λ, μ)`, moved into the bounds.
        raw_rates: (k, 2) the rates before that.
        rates_se: (k, 2) standard errors, from the empirical information.
        score: (k, 2) the paper's Δ: the score yet to be stepped on, over the root of the time.
        information: (k, 2, 2) the empirical Fisher information per unit time.
        preliminary: (2,) the rates from which the process set out.
        learning: The duration of the learning interval. Earlier times have no estimate.
    """

    times: Floats
    rates: Floats
    raw_rates: Floats
    rates_se: Floats
    score: Floats
    information: Floats
    preliminary: Floats
    learning: float

    def rates_ci(self, level: float = 0.95) -> Floats:
        """(k, 2, 2) intervals, with a row for each rate, symmetric in its logarithm."""
        return log_interval(self.rates, self.rates_se, level)

    def __repr__(self) -> str:
        last = show_rates(self.rates[-1], self.rates_se[-1])
        return f"Process({len(self.times)} times; at {self.times[-1]:.6g}: {last})"


def one_step(
    z: ArrayLike | Trace,
    dt: float | None = None,
    *,
    levels: ArrayLike,
    noise_sd: ArrayLike,
    bounds: ArrayLike | None = None,
    sampling: str = "integrated",
    equal_rates: bool = False,
    refresh: bool = True,
    learning: float | None = None,
    delta: float | None = None,
    block: float | None = None,
    at: ArrayLike | None = None,
    threads: int | None = None,
) -> Process:
    """The one-step estimator-process: an estimate at every time, from one pass over the samples.

    Args:
        z: Evenly spaced samples, in which NaN is a gap.
        dt: The sampling interval; a `Trace` brings its own.
        levels: The signal in each state.
        noise_sd: The noise per sample: one value, or one for each state.
        bounds: `(c0, c1)`, between which both rates lie.
        sampling: `"integrated"` or `"point"`.
        equal_rates: Whether `λ = μ`.
        refresh: Start at the learning interval's maximum likelihood, and move the filter's rates
            each time the length has grown by a quarter. `False` is equation (36) as printed.
        learning: The duration of the learning interval. By default it lasts until both rates are
            known to a quarter, or for `T**0.75` without refreshes.
        delta: Learn for `T**delta` instead.
        block: The block of the `moments` that start equation (36).
        at: The times at which to record, rounded to whole samples. By default they grow by a
            quarter from the learning interval to the end.
        threads: The most threads to use; every core by default.
    """
    samples, dt = evenly_sampled(z, dt)
    known = known_of(given(levels, noise_sd, dt, sampling), bounds, equal_rates)
    return _run(samples, known, (as_flag("refresh", refresh), learning, delta, block), at, threads)


def mle_process(
    z: ArrayLike | Trace,
    dt: float | None = None,
    *,
    levels: ArrayLike,
    noise_sd: ArrayLike,
    bounds: ArrayLike | None = None,
    sampling: str = "integrated",
    equal_rates: bool = False,
    at: ArrayLike | None = None,
    threads: int | None = None,
) -> Process:
    """The maximum-likelihood estimate from the samples up to each time: equation (3).

    The arguments are those of `one_step`. Each time costs a few passes over the samples before it.
    Without bounds, the estimate is NaN where the likelihood has no maximum.
    """
    samples, dt = evenly_sampled(z, dt)
    known = known_of(given(levels, noise_sd, dt, sampling), bounds, equal_rates)
    return _run(samples, known, None, at, threads)


def _run(
    samples: NDArray[Any],
    known: Known,
    options: tuple[bool, float | None, float | None, float | None] | None,
    at: ArrayLike | None,
    threads: int | None,
) -> Process:
    grid = None if at is None else as_times(at)
    numbers, preliminary, learning = _core.process(
        samples, known, options, grid, as_threads(threads)
    )
    rows = frozen(numbers).reshape(-1, 13)
    rates, raw_rates, rates_se, score = np.split(rows[:, 1:9], 4, axis=1)
    if np.isnan(rates[-1]).any():
        cause = "the samples do not determine the rates; check the levels and noise, or give bounds"
        if rows[-1, 0] < learning:
            cause = f"the learning interval lasts until {learning:.6g}"
        elif options and np.isnan(preliminary[0]):
            cause = "the learning interval gave no rates; make it longer, or give bounds"
        warnings.warn(f"no estimate at time {rows[-1, 0]:.6g}: {cause}", FitWarning, stacklevel=3)
    elif (bounds := known[1]) and np.isclose(rates[-1, :, None], bounds, 1e-6, 0).any():
        warnings.warn(
            f"the estimate at time {rows[-1, 0]:.6g} sits on one of the bounds {tuple(bounds)}, so "
            "neither rate nor its error can be trusted; widen the bounds",
            FitWarning,
            stacklevel=3,
        )
    information, start = rows[:, 9:].reshape(-1, 2, 2), frozen(np.array(preliminary))
    return Process(rows[:, 0], rates, raw_rates, rates_se, score, information, start, learning)
