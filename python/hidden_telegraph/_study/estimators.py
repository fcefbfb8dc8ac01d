"""A study's estimators and their options, as the core takes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from .. import _core
from .._known import Known, given, known_of
from .._model import Model
from .._online import Online
from .._options import as_flag, fit_options

Entry: TypeAlias = str | tuple[str, Mapping[str, Any]]
Estimators: TypeAlias = Entry | Iterable[Entry] | Mapping[str, Entry]
Chosen: TypeAlias = dict[str, tuple[str, dict[str, Any]]]

_GIVEN = ("levels", "noise_sd", "sampling", "bounds", "equal_rates")
_FIT = list(fit_options())


def choose(estimators: Estimators) -> Chosen:
    """Each label's estimator and options."""
    entries: list[tuple[str | None, object]]
    match estimators:
        case Mapping():
            entries = list(estimators.items())
        case str() | (str(), Mapping()):
            entries = [(None, estimators)]
        case _:
            entries = [(None, entry) for entry in estimators]
    chosen: Chosen = {}
    for label, entry in entries:
        match entry:
            case str(name) if name in _BUILDERS:
                chosen[name if label is None else label] = name, {}
            case (str(name), Mapping() as options) if name in _BUILDERS:
                words = [name, *(f"{option}={value}" for option, value in options.items())]
                chosen[":".join(words) if label is None else label] = name, dict(options)
            case _:
                names = ", ".join(_BUILDERS)
                raise ValueError(f"an estimator is one of {names} or (name, options): {entry!r}")
    if not chosen:
        raise ValueError("a study needs an estimator")
    return chosen


def build(model: Model, name: str, options: dict[str, Any]) -> tuple[str, Any]:
    """The estimator for the core."""
    builder, own = _BUILDERS[name]
    if stray := set(options) - set(own):
        raise ValueError(f"{name} has no option {min(stray)!r}; it has {', '.join(own)}")
    return name, builder(model, **options)


def _known(
    model: Model, bounds: ArrayLike | None = None, equal_rates: bool = False, **assumed: Any
) -> Known:
    if assumed:
        true = {name: getattr(model, name) for name in ("levels", "noise_sd", "sampling")}
        model = given(dt=model.dt, **(true | assumed))
    return known_of(model, bounds, equal_rates)


def _moments(model: Model, *, block: float | None = None, **known: Any) -> Any:
    return _known(model, **known), block


def _one_step(
    model: Model,
    *,
    refresh: bool = True,
    learning: float | None = None,
    delta: float | None = None,
    block: float | None = None,
    **known: Any,
) -> Any:
    return _known(model, **known), (as_flag("refresh", refresh), learning, delta, block)


def _online(model: Model, *, memory: float | None = None, **options: Any) -> Any:
    """It learns what is given as None, and otherwise knows the model."""
    settings: dict[str, Any] = {"levels": model.levels, "noise_sd": model.noise_sd} | options
    if settings["levels"] is None or settings["noise_sd"] is None or set(options) - set(_GIVEN):
        return Online(model.dt, memory=memory, **settings)._core
    return _core.Online.following(_known(model, **options), memory)


_BUILDERS: dict[str, tuple[Callable[..., Any], list[str]]] = {
    "moments": (_moments, [*_GIVEN, "block"]),
    "one_step": (_one_step, [*_GIVEN, "refresh", "learning", "delta", "block"]),
    "mle": (_known, [*_GIVEN]),
    "online": (_online, [*_FIT, "bounds", "memory"]),
    "fit": (lambda _, **options: fit_options(**options), _FIT),
}
