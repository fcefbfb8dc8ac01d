from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ._arrays import Floats

__version__: str

_Meat: TypeAlias = tuple[str, str | float, int, bool]

def long_run_cov(x: Floats, meat: _Meat, threads: int) -> Floats: ...
def m_estimate(
    functions: Sequence[Callable[[Floats], Floats] | None],
    start: Sequence[float],
    steps: int | None,
    options: tuple[_Meat, bool, int],
    threads: int,
) -> dict[str, Any]: ...
def wald(
    params: Floats, cov: Floats, restrictions: Floats, values: Sequence[float]
) -> tuple[float, int, float]: ...
def critical_value(level: float) -> float: ...
