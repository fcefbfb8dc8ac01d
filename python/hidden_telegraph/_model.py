"""The hidden telegraph process with known parameters."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Floats, Pair, as_count, as_pair, as_samples, as_threads
from ._core import Model as CoreModel
from ._simulation import Simulation


@dataclass(frozen=True, init=False, repr=False)
class Model:
    """A two-state signal in noise, sampled every `dt`.

    State 0 has level `levels[0]` and is left at `rates[0]` (λ); state 1 has `levels[1]` and is
    left at `rates[1]` (μ). `noise_sd` is per sample: one value, or one for each state. An
    `"integrated"` sample is the mean over its interval, a `"point"` sample the value at its end.

    In every method that takes samples, NaN is a gap, and `threads` caps the cores used without
    changing the result.
    """

    _core: CoreModel

    def __init__(
        self,
        rates: ArrayLike,
        levels: ArrayLike,
        noise_sd: ArrayLike,
        dt: float,
        sampling: str = "integrated",
    ) -> None:
        sds = as_pair("noise_sd", noise_sd, one_for_both=True)
        object.__setattr__(self, "_core", _build(rates, levels, "gaussian", sds, dt, sampling))

    @classmethod
    def continuous(cls, rates: ArrayLike, levels: ArrayLike, sigma: float, dt: float) -> Self:
        """The increments of `dX = Y dt + sigma dW`, divided by `dt`."""
        pairs = as_pair("rates", rates), as_pair("levels", levels)
        return cls._wrap(CoreModel.continuous(*pairs, sigma, dt))

    @classmethod
    def counts(
        cls, rates: ArrayLike, levels: ArrayLike, dt: float, sampling: str = "integrated"
    ) -> Self:
        """Poisson counts whose means per sample are the `levels`."""
        return cls._wrap(_build(rates, levels, "counts", (0.0, 0.0), dt, sampling))

    @classmethod
    def binary(
        cls, rates: ArrayLike, error_probabilities: ArrayLike, dt: float, levels: ArrayLike = (0, 1)
    ) -> Self:
        """A readout that shows the other state's level with these probabilities."""
        errors = as_pair("error_probabilities", error_probabilities, one_for_both=True)
        return cls._wrap(_build(rates, levels, "binary", errors, dt, "point"))

    @classmethod
    def _wrap(cls, core: CoreModel) -> Self:
        model = object.__new__(cls)
        object.__setattr__(model, "_core", core)
        return model

    @property
    def rates(self) -> Pair:
        """`(λ, μ)`, in the unit of `dt`."""
        return self._core.rates

    @property
    def levels(self) -> Pair:
        """The signal in each state."""
        return self._core.levels

    @property
    def noise_sd(self) -> Pair:
        """The standard deviation of a sample in each state."""
        return self._core.noise_sd

    @property
    def noise(self) -> str:
        """The kind of noise: `"gaussian"`, `"counts"`, `"binary"` or `"correlated"`."""
        return self._core.noise

    @property
    def error_probabilities(self) -> Pair | None:
        """For a binary readout, the chance of a wrong reading in each state."""
        return self._core.error_probabilities

    @property
    def dt(self) -> float:
        """The time between samples."""
        return self._core.dt

    @property
    def sampling(self) -> str:
        """`"integrated"` or `"point"`."""
        return self._core.sampling

    @property
    def occupancy(self) -> Pair:
        """The long-run share of time in each state."""
        return self._core.occupancy

    @property
    def transition_matrix(self) -> Floats:
        """(2, 2) probabilities of going from the row's state to the column's over one `dt`."""
        return np.array(self._core.transition_matrix)

    def simulate(
        self,
        n: int,
        seed: int | None = None,
        *,
        replications: int | None = None,
        threads: int | None = None,
    ) -> Simulation:
        """Draw `n` samples exactly, from a stationary start; with `replications`, that many rows.

        Row 0 is the trace drawn without `replications`. With no seed, a fresh one is chosen and
        kept in the result.
        """
        n = as_count("n", n, least=1)
        rows = 1 if replications is None else as_count("replications", replications, least=1)
        seed = as_seed(seed)
        self._core.check_size(n, rows)
        values, states = np.empty(rows * n), np.empty(rows * n, np.uint8)
        jumps = self._core.simulate(n, seed, values, states, as_threads(threads))
        if replications is None:
            return Simulation(values, states, jumps[0], self.dt, seed)
        shape = rows, n
        return Simulation(values.reshape(shape), states.reshape(shape), tuple(jumps), self.dt, seed)

    def loglik(self, z: ArrayLike, *, threads: int | None = None) -> float:
        """The log density of the samples, from a stationary start."""
        return self._core.loglik(as_samples(z), as_threads(threads))

    def score(self, z: ArrayLike, *, threads: int | None = None) -> Floats:
        """(2,) gradient of `loglik` in `(λ, μ)`."""
        return np.array(self._core.score(as_samples(z), as_threads(threads)))

    def filter(self, z: ArrayLike, *, threads: int | None = None) -> Floats:
        """(n, 2) probability of each state given the samples so far; column 0 is the paper's π."""
        return _rows(self._core.filter, z, threads)

    def sensitivity(self, z: ArrayLike, *, threads: int | None = None) -> Floats:
        """(n, 2) derivative of π by `(λ, μ)`."""
        return _rows(self._core.sensitivity, z, threads)

    def smooth(self, z: ArrayLike, *, threads: int | None = None) -> Floats:
        """(n, 2) probability of each state given all samples."""
        return _rows(self._core.smooth, z, threads)

    def decode(self, z: ArrayLike, *, threads: int | None = None) -> NDArray[np.uint8]:
        """(n,) likeliest sequence of states: the Viterbi path."""
        samples = as_samples(z)
        states = np.empty(len(samples), np.uint8)
        self._core.decode(samples, states, as_threads(threads))
        return states

    def fisher_information(self, *, threads: int | None = None) -> Floats:
        """(2, 2) information on `(λ, μ)` per unit time, with levels and noise known.

        It is averaged over a long simulation with a fixed seed, to about half a percent.
        """
        return np.array(self._core.fisher_information(as_threads(threads)))

    def __hash__(self) -> int:
        return hash((self.rates, self.levels, self.dt))

    def __repr__(self) -> str:
        pairs = {"rates": self.rates, "levels": self.levels, "noise_sd": self.noise_sd}
        shown = ", ".join(f"{name}=({a:.6g}, {b:.6g})" for name, (a, b) in pairs.items())
        kind = "" if self.noise == "gaussian" else f", noise={self.noise!r}"
        return f"Model({shown}, dt={self.dt:.6g}, sampling={self.sampling!r}{kind})"


def as_seed(seed: int | None) -> int:
    """The given seed, or a fresh one."""
    return int.from_bytes(os.urandom(7)) if seed is None else as_count("seed", seed)


def _build(
    rates: ArrayLike, levels: ArrayLike, noise: str, scatter: Pair, dt: float, sampling: str
) -> CoreModel:
    pairs = as_pair("rates", rates), as_pair("levels", levels)
    return CoreModel.build(*pairs, noise, scatter, dt, sampling)


def _rows(
    fill: Callable[[NDArray[Any], Floats, int], None], z: ArrayLike, threads: int | None
) -> Floats:
    samples = as_samples(z)
    rows = np.empty((len(samples), 2))
    fill(samples, rows.reshape(-1), as_threads(threads))
    return rows
