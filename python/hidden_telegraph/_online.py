"""A running estimate from a stream of unknown length."""

from __future__ import annotations

import copy
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, as_numbers, as_samples, as_threads
from ._known import given, known_of, log_interval, show_rates
from ._options import fit_options


class Online:
    """Both rates from a stream, fed in chunks of any size, in bounded memory.

    With `levels` and `noise_sd` this is the refreshed `one_step` process. Without, the stream goes
    to `fit` in long windows whose results are pooled, so filters, drift, hum and spikes are handled
    as `fit` handles them. Either way the result does not depend on how the stream is cut, and at
    most 2**22 samples are held.

    Args:
        dt: The sampling interval.
        levels: The signal in each state; learnt if not given, and then ordered low, high.
        noise_sd: The noise per sample, one value or one for each state; learnt if not given.
        sampling: `"integrated"` or `"point"`. By default it is learnt along with the noise, and
            integrated if that is given.
        bounds: `(c0, c1)`, between which both rates lie. It needs `levels` and `noise_sd`.
        equal_rates: Whether `λ = μ`.
        memory: To follow rates that change: the time over which a sample's weight falls by e.
        threads: The most threads to use; every core by default.
        **options: Those of `fit`, such as `noise="white"` or `hum=False`. Any of them sends the
            stream to `fit` even if levels and noise are given.
    """

    def __init__(
        self,
        dt: float,
        levels: ArrayLike | None = None,
        noise_sd: ArrayLike | None = None,
        *,
        sampling: str = "auto",
        bounds: ArrayLike | None = None,
        equal_rates: bool = False,
        memory: float | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        self._threads = as_threads(threads)
        if stray := sorted(set(options) - set(fit_options())):
            hint = "; give noise_sd = sigma / sqrt(dt)" if stray[0] == "sigma" else ""
            raise TypeError(f"Online() got an unexpected keyword argument {stray[0]!r}{hint}")
        if levels is not None and noise_sd is not None and not options:
            model = given(levels, noise_sd, dt, "integrated" if sampling == "auto" else sampling)
            self._core = _core.Online.following(known_of(model, bounds, equal_rates), memory)
        elif bounds is not None:
            raise ValueError("bounds need levels and noise_sd, and none of the options of `fit`")
        else:
            options |= {"levels": levels, "noise_sd": noise_sd, "equal_rates": equal_rates}
            self._core = _core.Online.learning(
                dt, fit_options(sampling=sampling, **options), memory
            )

    def update(self, chunk: ArrayLike) -> Self:
        """Take in the next sample or samples; NaN is a gap.

        A chunk that is refused leaves no trace. After Ctrl-C, `n_samples` tells how much went in.
        """
        self._core.update(as_samples(np.atleast_1d(as_numbers(chunk))), self._threads)
        return self

    def to_dict(self, *, final: bool = False) -> dict[str, Any]:
        """`n_samples`, `time`, `status`, `message`, `rates`, `rates_se`, `levels` and `noise_sd`.

        When the noise is learnt, the estimate is renewed each time the stream has grown by a
        sixteenth. `final=True` takes in the newest samples too, at the cost of a fit.
        """
        return self._core.read(final, self._threads)

    @property
    def rates(self) -> Floats:
        """`(λ, μ)`, in the unit of `dt`; NaN until enough has been seen."""
        return np.array(self.to_dict()["rates"])

    @property
    def rates_se(self) -> Floats:
        """Their standard errors."""
        return np.array(self.to_dict()["rates_se"])

    def rates_ci(self, level: float = 0.95) -> Floats:
        """(2, 2) intervals, a row for each rate, symmetric in its logarithm."""
        now = self.to_dict()
        return log_interval(np.array(now["rates"]), np.array(now["rates_se"]), level)

    @property
    def levels(self) -> Floats:
        """The levels, as given or as last fitted."""
        return np.array(self.to_dict()["levels"])

    @property
    def noise_sd(self) -> Floats:
        """The noise in each state, as given or as last fitted."""
        return np.array(self.to_dict()["noise_sd"])

    @property
    def status(self) -> str:
        """`"learning"` until both rates are known to a quarter; then a status of `fit`."""
        return str(self.to_dict()["status"])

    @property
    def message(self) -> str:
        """The reason for any other status than `"ok"`."""
        return str(self.to_dict()["message"])

    @property
    def dt(self) -> float:
        """The sampling interval."""
        return self._core.clock()[0]

    @property
    def memory(self) -> float | None:
        """The memory time, if there is one."""
        return self._core.clock()[1]

    @property
    def n_samples(self) -> int:
        """The samples taken in so far, gaps included."""
        return self._core.clock()[2]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a checkpoint. The file is replaced whole or not at all."""
        self._core.save(path)

    @classmethod
    def load(cls, path: str | PathLike[str], *, threads: int | None = None) -> Self:
        """Go on from a checkpoint. One that is damaged, or of a newer format, is a `DataError`."""
        online = object.__new__(cls)
        online._core, online._threads = _core.Online.load(path), as_threads(threads)
        return online

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        now = self.to_dict()
        return f"Online({now['n_samples']:,} samples; {in_words(now)})"


def in_words(now: dict[str, Any]) -> str:
    """The rates, if there are any, and the status of a `to_dict()`."""
    rates = [show_rates(now["rates"], now["rates_se"])] if now["rates"][0] > 0 else []
    return "; ".join([*rates, ": ".join(filter(None, [now["status"], now["message"]]))])
