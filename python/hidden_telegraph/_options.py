"""The options that `fit` and `fit_each` share."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import as_pair

Switch: TypeAlias = bool | Literal["auto"]

_BOOLEANS = bool, np.bool_


def fit_options(
    *,
    levels: ArrayLike | None = None,
    noise_sd: ArrayLike | None = None,
    equal_rates: bool = False,
    sampling: str = "auto",
    noise: str = "auto",
    spikes: Switch = "auto",
    hum: Switch = "auto",
    drift: Switch = "auto",
    offsets: Switch = "auto",
) -> dict[str, Any]:
    """The options as the core takes them, with None for what the data decide."""
    return {
        "levels": None if levels is None else as_pair("levels", levels),
        "noise_sd": None if noise_sd is None else as_pair("noise_sd", noise_sd, one_for_both=True),
        "equal_rates": as_flag("equal_rates", equal_rates),
        "sampling": None if sampling == "auto" else str(sampling),
        "noise": None if noise == "auto" else str(noise),
        "spikes": _switch("spikes", spikes),
        "hum": _switch("hum", hum),
        "drift": _switch("drift", drift),
        "offsets": _switch("offsets", offsets),
    }


def as_flag(name: str, value: object) -> bool:
    """A real boolean: any word, even "no", would otherwise count as true."""
    if not isinstance(value, _BOOLEANS):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _switch(name: str, value: object) -> bool | None:
    if isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, _BOOLEANS):
        return bool(value)
    raise ValueError(f"{name} must be True, False or 'auto', not {value!r}")
