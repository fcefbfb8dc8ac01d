"""M-estimates for stationary time series, with errors that allow for autocorrelation.

An M-estimate makes the mean of some terms ψ_t(u) zero. Its covariance is the sandwich
Φ⁻¹ΨΦ⁻ᵀ/n, where Φ is the Jacobian of that mean and Ψ the long-run covariance of the terms.
Nothing here is particular to telegraph signals.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, as_count, as_numbers, as_threads, frozen
from ._errors import DataError, FitWarning, NumericalError
from ._mest_checks import Ascent, jacobian_fault, shortfall
from ._options import as_flag

__all__ = ["Estimate", "Options", "Wald", "long_run_cov", "maximize", "one_step", "solve"]

Function: TypeAlias = Callable[[Floats, Any], ArrayLike]

_UNBOUNDED = "no convergence: the objective seems to be unbounded above; if it is a loss, negate it"


class Options(TypedDict, total=False):
    """Keywords that `one_step`, `solve` and `maximize` share.

    kernel, bandwidth, prewhiten, standardize
        As in `long_run_cov`, but the bandwidth is "adaptive" unless given.
    efficient
        The terms are the scores of a correct likelihood, so Ψ = −Φ and the covariance is the
        inverse information. With `one_step`, this is Le Cam's efficient estimate.
    max_steps
        The most Newton steps before giving up; 100 unless given.
    threads
        For the sums and the covariance. Your functions are called from the calling thread only.
    """

    kernel: str
    bandwidth: str | float
    prewhiten: int
    standardize: bool
    efficient: bool
    max_steps: int
    threads: int | None


class Wald(NamedTuple):
    """A chi-squared statistic, its degrees of freedom and its p-value."""

    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """An M-estimate of q parameters from n observations."""

    params: Floats
    """The estimate, shape (q,)."""
    se: Floats
    """Its standard errors."""
    cov: Floats
    """Its covariance, Φ⁻¹ΨΦ⁻ᵀ/n."""
    jacobian: Floats
    """Φ: entry (i, j) is the mean of ∂ψ_i/∂u_j."""
    long_run_cov: Floats
    """Ψ, the long-run covariance of the terms."""
    bandwidth: float
    """The bandwidth behind Ψ, in observations; NaN with `efficient=True`."""
    n: int
    steps: int
    _summary: str = field(kw_only=True)

    def __post_init__(self) -> None:
        for array in (self.params, self.se, self.cov, self.jacobian, self.long_run_cov):
            frozen(array)

    def ci(self, level: float = 0.95) -> Floats:
        """Confidence intervals, shape (q, 2), with a row for each parameter."""
        half = _core.critical_value(level) * self.se
        return np.column_stack([self.params - half, self.params + half])

    def wald(self, restrictions: ArrayLike | None = None, values: ArrayLike = 0.0) -> Wald:
        """Test the hypothesis `restrictions @ u == values`; by default, that every u is zero.

        `wald([1, -1, 0])` tests whether the first two of three parameters are equal, and
        `wald(values=u0)` whether the whole parameter is `u0`.
        """
        if restrictions is None:
            restrictions = np.eye(len(self.params))
        rows = np.atleast_2d(np.asarray(restrictions, dtype=np.float64))
        if rows.ndim != 2:
            raise ValueError(f"restrictions must be a row or a matrix, not shape {rows.shape}")
        targets = np.asarray(values, dtype=np.float64)
        targets = np.full(len(rows), targets) if targets.ndim == 0 else targets.ravel()
        return Wald(*_core.wald(self.params, self.cov, rows, targets.tolist()))

    def summary(self) -> str:
        """A table of the estimates, and the kernel, bandwidth and prewhitening behind it."""
        return self._summary

    def __repr__(self) -> str:
        return self._summary


def long_run_cov(
    x: ArrayLike,
    kernel: str = "quadratic_spectral",
    bandwidth: str | float = "andrews",
    prewhiten: int = 1,
    standardize: bool = True,
    *,
    threads: int | None = None,
) -> Floats:
    """The sum of the autocovariances of `x` at all lags: n times the covariance of its mean.

    The result is (q, q) and positive semi-definite.

    Parameters
    ----------
    x
        Shape (n, q) with time down the rows, or (n,) for one column. Columns are demeaned.
    kernel
        "quadratic_spectral", "bartlett" or "parzen". Lag j has weight k(j / bandwidth).
    bandwidth
        "andrews", "newey_west", "adaptive" or a number; 0 treats the rows as independent.
        Bartlett's kernel with L lags has L + 1. "adaptive" is the choice for intervals: it is
        "andrews", widened for very persistent columns and for a slow signal under fast noise,
        with an allowance for the scatter of so wide an estimate.
    prewhiten
        The order of a vector autoregression that is taken out first and put back last, or 0.
    standardize
        Choose the bandwidth as if every column had unit variance, so that units do not matter.
        With False, the result is n times R's `sandwich::lrvar(x, adjust=FALSE)`.
    """
    series = _real(x, "x")
    if series.ndim not in (1, 2):
        raise DataError(f"x must have shape (n,) or (n, q), not {series.shape}")
    columns = series[:, None] if series.ndim == 1 else series
    meat = _meat(kernel, bandwidth, prewhiten, standardize)
    return _core.long_run_cov(columns, meat, as_threads(threads))


def one_step(
    psi: Function,
    data: Any,
    start: ArrayLike,
    *,
    jacobian: Function | None = None,
    steps: int = 1,
    **options: Unpack[Options],
) -> Estimate:
    """Improve `start` by the Newton step u − Φ⁻¹·mean(ψ(u)), or by several.

    If the error of `start` is of order 1/√n, one step is as good as the root in large samples.
    The arguments are those of `solve`. The covariance is evaluated where the last step ends,
    with a `FitWarning` if the equation is still far from zero there.
    """
    steps = as_count("steps", steps, least=1)
    options.setdefault("max_steps", max(steps, 100))
    return _estimate({"psi": psi, "jacobian": jacobian}, data, start, steps, **options)


def solve(
    psi: Function,
    data: Any,
    start: ArrayLike,
    *,
    jacobian: Function | None = None,
    **options: Unpack[Options],
) -> Estimate:
    """Find the u at which the mean of `psi(u, data)` is zero.

    Parameters
    ----------
    psi
        `psi(u, data)` returns shape (n, q): a row for each time, in order, and a column for each
        parameter. Where u makes no sense it may return NaN, and the solver steps back.
    data
        Anything; it is passed to your functions as it is.
    start
        A first guess, shape (q,).
    jacobian
        `jacobian(u, data)` returns the (q, q) mean, or expectation, of ∂ψ_i/∂u_j. Without it,
        differences are taken with steps that follow each parameter's own scale. One that is far
        from those differences raises a `FitWarning`.
    **options
        See `Options`.

    Raises `NumericalError` for a singular Jacobian or no convergence.
    """
    return _estimate({"psi": psi, "jacobian": jacobian}, data, start, None, **options)


def maximize(
    objective: Function,
    data: Any,
    start: ArrayLike,
    *,
    gradient: Function | None = None,
    jacobian: Function | None = None,
    **options: Unpack[Options],
) -> Estimate:
    """Climb from `start` to a local maximum of the sum of `objective(u, data)`, of shape (n,).

    `gradient(u, data)` gives each term's gradient, shape (n, q), and saves most of the calls.
    With it, `jacobian(u, data)` may give the mean Hessian. The rest is as in `solve`.
    """
    if jacobian is not None and gradient is None:
        raise ValueError("jacobian= is the Jacobian of gradient=, so give that too")
    functions = {"objective": objective, "gradient": gradient, "jacobian": jacobian}
    return _estimate(functions, data, start, None, **options)


def _estimate(
    functions: dict[str, Function | None],
    data: Any,
    start: ArrayLike,
    steps: int | None,
    *,
    kernel: str = "quadratic_spectral",
    bandwidth: str | float = "adaptive",
    prewhiten: int = 1,
    standardize: bool = True,
    efficient: bool = False,
    max_steps: int = 100,
    threads: int | None = None,
) -> Estimate:
    first = np.atleast_1d(_real(start, "start"))
    if first.ndim != 1:
        raise ValueError(f"start must have shape (q,), not {first.shape}")
    bound = [None if f is None else _bind(name, f, data) for name, f in functions.items()]
    objective, psi, jacobian = [None, *bound][-3:]
    ascent = Ascent(objective) if objective else None
    meat = _meat(kernel, bandwidth, prewhiten, standardize)
    options = (meat, as_flag("efficient", efficient), as_count("max_steps", max_steps, least=1))
    # Trial points may lie outside the parameter space; the NaN says so, and needs no warning.
    quiet: dict[str, Any] = {kind: "ignore" for kind, how in np.geterr().items() if how == "warn"}
    with np.errstate(**quiet):
        try:
            slots = [ascent, psi, jacobian]
            fields = _core.m_estimate(slots, first.tolist(), steps, options, as_threads(threads))
        except (NumericalError, DataError) as error:
            if ascent and ascent.ran_away:
                raise NumericalError(_UNBOUNDED) from error
            if psi and jacobian and (fault := jacobian_fault(psi, jacobian(first), first)):
                raise NumericalError(f"{fault}. With it: {error}") from None
            raise
        found = Estimate(**fields)
        fault = jacobian_fault(psi, found.jacobian, found.params) if psi and jacobian else None
        if psi and steps and not fault:
            fault = shortfall(psi, found.jacobian, found.params, found.se)
    if fault:
        warnings.warn(fault, FitWarning, stacklevel=3)
    return found


def _bind(name: str, function: Function, data: Any) -> Callable[[Floats], Floats]:
    """`function` of u alone, returning a two-dimensional array of the right width."""
    if not callable(function):
        raise TypeError(f"{name} must be a function of (u, data), not {type(function).__name__}")

    def bound(u: Floats) -> Floats:
        q = len(u)
        returned = function(u.copy(), data)
        if returned is None:
            raise TypeError(f"{name} returned None instead of an array")
        values = _real(returned, f"what {name} returns")
        shape, width = values.shape, 1 if name == "objective" else q
        if width == 1 and (values.ndim == 1 or (name == "jacobian" and values.ndim == 0)):
            values = values.reshape(-1, 1)
        if values.ndim != 2 or values.shape[1] != width:
            wanted = {
                "objective": "(n,), a value per observation",
                "jacobian": f"({q}, {q}), the mean over observations",
            }.get(name, f"(n, {q}), a row per observation and a column per parameter")
            raise ValueError(f"{name} must return shape {wanted}, not {shape}")
        return values

    return bound


def _real(values: object, name: str) -> Floats:
    try:
        array = as_numbers(values)
    except DataError as error:
        raise DataError(f"{name} is not an array of numbers: {error}") from None
    if array.dtype.kind == "c":
        raise DataError(f"{name} is complex; give the real and imaginary parts a column each")
    return array.astype(np.float64, copy=False)


def _meat(
    kernel: str, bandwidth: str | float, prewhiten: int, standardize: bool
) -> tuple[str, str | float, int, bool]:
    try:
        width = bandwidth if isinstance(bandwidth, str) else float(bandwidth)
    except TypeError:
        width = repr(bandwidth)  # No rule has this name, and the core's message lists them.
    return str(kernel), width, as_count("prewhiten", prewhiten), as_flag("standardize", standardize)
