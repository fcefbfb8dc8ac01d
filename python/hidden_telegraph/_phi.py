"""The function Φ of equation (11), and the condition M(N) of equation (35)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_count, as_pair


def phi(x: ArrayLike) -> Any:
    """`Φ(x) = 1/x − (1 − exp(−x))/x²`, of a number or of each entry of an array.

    It falls from 1/2 at zero to 0 at infinity. The mean of a telegraph signal over `x` correlation
    times keeps a share `2Φ(x)` of its variance.
    """
    return _each(x, 0)


def phi_derivative(x: ArrayLike) -> Any:
    """`Φ′(x)`, which rises from −1/6 at zero to 0."""
    return _each(x, 1)


def phi_inverse(y: ArrayLike) -> Any:
    """The `x ≥ 0` with `Φ(x) = y`; NaN where there is none, for `y` outside 0 to 1/2."""
    return _each(y, -1)


def _each(x: ArrayLike, order: int) -> Any:
    array = np.require(x, np.float64, ["C", "A"])
    return _core.phi(array.ravel(), order).reshape(array.shape)[()]


def condition_m(levels: ArrayLike, bounds: ArrayLike, order: int = 2, sigma: float = 1.0) -> bool:
    """Whether the paper's condition M(N) holds: `c0 σ² / (y1 − y2)² > (2N + 9)/4`.

    `order` is `N`, `bounds` is `(c0, c1)` and `sigma` is that of `dX = Y dt + sigma dW`. The
    condition is sufficient only and fails for all but very weak signals; nothing here asks for it.
    """
    (low, high), pair = as_pair("bounds", bounds), as_pair("levels", levels)
    if not (0 < low < high and 0 < sigma < math.inf and 0 < abs(pair[1] - pair[0]) < math.inf):
        raise ValueError("condition M needs 0 < c0 < c1, sigma above 0 and two different levels")
    return _core.condition_m(pair, low, sigma, min(as_count("order", order, least=2), 2**31))
