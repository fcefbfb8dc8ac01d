"""Signs that the functions given to `mest` are not what their author meant."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ._arrays import Floats

Bound: TypeAlias = Callable[[Floats], Floats]

# A Jacobian is wrong if it misses by this share, plus so many standard errors of the differences.
_GROSS = 0.25
_ERRORS = 5.0
_BATCHES = 20
# One step has fallen short if the next would move this many standard errors.
_FAR = 3.0
# An objective has run away once it has risen by this many times the size of its first terms.
_RUNAWAY = 1e6


def jacobian_fault(psi: Bound, jacobian: Floats, u: Floats) -> str | None:
    """How `jacobian` grossly differs from the differences of `psi` at `u`, if it does."""
    terms = psi(u)
    n, spread = len(terms), np.atleast_2d(np.cov(terms, rowvar=False))
    if not (np.isfinite(spread).all() and np.isfinite(jacobian).all()):
        return None
    # Along these directions a right Jacobian moves the whitened mean by one unit, along one axis.
    sds = np.sqrt(np.diag(spread))
    sds[sds == 0] = 1.0
    variances, axes = np.linalg.eigh(spread / np.outer(sds, sds))
    roots, axes = np.sqrt(variances[variances > 1e-10]), axes[:, variances > 1e-10]
    whitening = axes / roots / sds[:, None]
    try:
        directions = np.linalg.solve(jacobian, axes * roots * sds[:, None]).T
    except np.linalg.LinAlgError:
        return None

    def misses(j: int, share: float) -> bool:
        step = share * directions[j]
        slopes = (psi(u + step).copy() - psi(u - step)) / (2 * share)
        batches = np.array([rows.mean(axis=0) for rows in np.array_split(slopes, min(n, _BATCHES))])
        batches = batches @ whitening
        # The caller may have given the expectation, from which the sample's slope strays by chance.
        error = batches.std(axis=0, ddof=1) / math.sqrt(len(batches))
        # Batches of a few correlated rows understate that, hence a floor that falls with n.
        error = np.maximum(error, n**-0.5)
        gap = abs(batches.mean(axis=0) - np.eye(len(directions))[j])
        return bool((gap > _GROSS + _ERRORS * error).any())

    for j, direction in enumerate(directions):
        # A nearly exact fit has a scatter so small that its differences are rounding error.
        resolved = (abs(direction) > 1e-12 * abs(u)).any()
        # A fine step misses the jumps of a quantile's equation, and a wide one bends a smooth one.
        if resolved and misses(j, 1e-3) and misses(j, n ** (-1 / 3)):
            return (
                f"jacobian= is far from the numerical Jacobian at u = {u.tolist()}. It must be the "
                "mean of ∂ψ_i/∂u_j, not the sum: check its sign and factors, or leave it out"
            )
    return None


def shortfall(psi: Bound, jacobian: Floats, u: Floats, se: Floats) -> str | None:
    """How far from a root the last Newton step has ended, if it is far."""
    left = abs(np.linalg.solve(jacobian, psi(u).mean(axis=0)))
    far = left > _FAR * se + 1e-9 * abs(u).max()
    if not far.any():
        return None
    return (
        f"the equation is still far from zero at u = {u.tolist()}: another step would move "
        f"{(left / se)[far].max():.3g} standard errors. The start was too far for one_step; take "
        "more steps, or use solve"
    )


class Ascent:
    """An objective that remembers whether it has risen beyond all reason."""

    def __init__(self, objective: Bound) -> None:
        self._objective = objective
        self._ceiling: float | None = None
        self.ran_away = False

    def __call__(self, u: Floats) -> Floats:
        terms = self._objective(u)
        if self._ceiling is None:
            self._ceiling = _RUNAWAY * (float(abs(terms).sum()) or math.inf)
        self.ran_away |= bool(terms.sum() > self._ceiling)
        return terms
