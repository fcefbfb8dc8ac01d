"""What a study returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._arrays import Floats
from .._errors import TooLargeError
from .._model import Model
from .estimators import Chosen

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_FIGURES = [
    f"{name}{suffix}"
    for name in ("bias", "rmse", "efficiency", "coverage", "slope")
    for suffix in ("", "_se")
]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The estimates from every replication. A failed one is NaN, and keeps its row.

    Attributes:
        model: What was simulated.
        n: The lengths of the traces.
        times: (k,) the time of each estimate: one for each `n`, or for each time of `at`.
        seed: The seed that gives this study again.
        estimators: Each label's estimator and options.
    """

    model: Model
    n: tuple[int, ...]
    times: Floats
    seed: int
    estimators: Chosen
    _draws: Floats
    _one_time: bool

    @property
    def replications(self) -> int:
        """The number of traces."""
        return len(self._draws)

    @property
    def estimates(self) -> dict[str, Floats]:
        """By label, `(λ, μ)` as (replications, 2), or (replications, k, 2) for several times."""
        return self._by_label(0)

    @property
    def standard_errors(self) -> dict[str, Floats]:
        """The errors that each estimator claimed, laid out as `estimates`."""
        return self._by_label(1)

    @property
    def failed(self) -> dict[str, int]:
        """By label, the number of replications that lack an estimate at some time."""
        lacking = np.isnan(self._draws[:, :, :, 0, 0]).any(axis=2).sum(axis=0)
        return dict(zip(self.estimators, lacking.tolist(), strict=True))

    def _by_label(self, part: int) -> dict[str, Floats]:
        times = 0 if self._one_time else slice(None)
        return {label: self._draws[:, e, times, part] for e, label in enumerate(self.estimators)}

    @cached_property
    def _information(self) -> Floats:
        try:
            return self.model.fisher_information()
        except TooLargeError:
            return np.full((2, 2), np.nan)

    def bound(self, equal_rates: bool = False) -> Floats:
        """(2,) the Cramér–Rao bound on each rate's variance at time 1, levels and noise known."""
        (first, cross), (_, second) = self._information
        if equal_rates:
            return np.full(2, 1 / (first + 2 * cross + second))
        with np.errstate(all="ignore"):
            return np.array([1 / (first - cross**2 / second), 1 / (second - cross**2 / first)])

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A DataFrame with a row for each estimator, rate and time; `print(study)` shows it whole.

        `failed` counts the replications with no estimate. The rest give `bias`, `rmse`,
        `efficiency` (the Cramér–Rao bound over the mean squared error), the `coverage` of
        `estimate ± z·se` at this `level`, and the `slope` of log RMSE on log time. Each of these
        has its Monte Carlo error beside it, as `bias_se` and so on.
        """
        import pandas as pd

        times, rows = self.times.tolist(), []
        for e, (label, (_, options)) in enumerate(self.estimators.items()):
            bound = self.bound(options.get("equal_rates", False)).tolist()
            draws = np.require(self._draws[:, e], requirements=["C", "A"]).reshape(-1)
            found = iter(_core.study_summary(draws, times, self.model.rates, bound, level))
            for rate in ("lambda", "mu"):
                for time in times:
                    failed, figures = next(found)
                    rows.append((label, rate, round(time / self.model.dt), time, failed, *figures))
        return pd.DataFrame(rows, columns=["estimator", "rate", "n", "time", "failed", *_FIGURES])

    def plot(self) -> Figure:
        """The errors at the last time beside the efficient normal law, and RMSE against time."""
        from .plot import draw

        return draw(self)

    def __repr__(self) -> str:
        labels = [
            f"{label} ({count} failed)" if count else str(label)
            for label, count in self.failed.items()
        ]
        lengths = ", ".join(f"{n:,}" for n in self.n)
        table = self.summary().dropna(axis=1, how="all")
        figures = table.to_string(index=False, float_format="{:.4g}".format)
        return (
            f"Study of {', '.join(labels)}: {self.replications:,} replications of {lengths} "
            f"samples, seed {self.seed}\n{figures}"
        )
