"""The method of moments: equations (11) to (16) and (21)."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, as_threads, frozen
from ._errors import FitWarning
from ._known import evenly_sampled, given, known_of, log_interval, show_rates
from ._trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The moment estimate, and the statistics on the way to it.

    Attributes:
        rates: `(λ, μ)`, moved into the bounds. NaN if (13) is unsolved and there are no bounds.
        raw_rates: The rates as equation (16) gives them.
        rates_se: Their standard errors, from the long-run covariance. NaN unless `solved`.
        cov: Their covariance.
        zeta: Equation (12): the mean square of the block means, less the noise's part.
        eta: Equation (14): the signal's variance, before the floor of (21).
        beta: Equation (15): the estimate of `λ + μ`.
        solved: Whether (13) has a solution, within twice the bounds if there are any.
        block: The duration of a block.
    """

    rates: Floats
    raw_rates: Floats
    rates_se: Floats
    cov: Floats
    zeta: float
    eta: float
    beta: float
    solved: bool
    block: float

    def rates_ci(self, level: float = 0.95) -> Floats:
        """(2, 2) intervals, a row for each rate, symmetric in its logarithm."""
        return log_interval(self.rates, self.rates_se, level)

    def __repr__(self) -> str:
        unsolved = "" if self.solved else "; equation (13) has no solution"
        return f"Moments({show_rates(self.rates, self.rates_se)}, block={self.block:.6g}{unsolved})"


def moments(
    z: ArrayLike | Trace,
    dt: float | None = None,
    *,
    levels: ArrayLike,
    noise_sd: ArrayLike,
    bounds: ArrayLike | None = None,
    sampling: str = "integrated",
    equal_rates: bool = False,
    block: float | None = None,
    threads: int | None = None,
) -> Moments:
    """Estimate the rates from the mean and the mean square of block means.

    Args:
        z: Evenly spaced samples. A block that holds a NaN is left out.
        dt: The sampling interval; a `Trace` brings its own.
        levels: The signal in each state.
        noise_sd: The noise per sample: one value, or one for each state.
        bounds: `(c0, c1)`, between which both rates lie.
        sampling: `"integrated"` or `"point"`.
        equal_rates: Whether `λ = μ`.
        block: The duration of a block, rounded to whole samples; 1.0 in equation (12). By default
            it is the one that should give the least error, whatever the unit of time.
        threads: The most threads to use; every core by default.
    """
    samples, dt = evenly_sampled(z, dt)
    known = known_of(given(levels, noise_sd, dt, sampling), bounds, equal_rates)
    fields = _core.moments(samples, known, block, as_threads(threads))
    fields |= {name: frozen(np.array(x)) for name, x in fields.items() if isinstance(x, list)}
    if np.isnan(fields["rates"]).any():
        cause = "equation (13) has no solution; check the levels and the noise, or give bounds"
        warnings.warn(f"no estimate: {cause}", FitWarning, stacklevel=2)
    return Moments(**fields)
