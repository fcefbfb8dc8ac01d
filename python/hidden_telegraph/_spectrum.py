"""The power spectrum of a trace, and the total rate that its corner gives."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, as_count, as_samples, as_threads, frozen
from ._errors import DataError
from ._trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """An averaged periodogram, with a Lorentzian on a white floor fitted to it.

    Attributes:
        frequencies: In cycles per unit of `dt`, from the first bin up to Nyquist's frequency.
        psd: The one-sided power spectral density, in squared signal units per unit frequency.
        fitted_psd: The fit at the same frequencies, as the window and the gaps let it be seen.
        total_rate: λ + μ; NaN if the spectrum shows no corner.
        total_rate_se: Its sandwich standard error.
        degrees_of_freedom: How well that error is itself known; the interval allows for it.
        band: The lowest and highest frequency fitted; a filter or drift narrows it.
        segment: The number of samples in a segment.
        status: "ok", "no_switching", "too_fast", "not_two_state" or "not_converged".
        message: The cause of any other status than "ok", and what to try.
    """

    frequencies: Floats
    psd: Floats
    fitted_psd: Floats
    total_rate: float
    total_rate_se: float
    degrees_of_freedom: float
    band: tuple[float, float]
    segment: int
    status: str
    message: str

    def __post_init__(self) -> None:
        for array in (self.frequencies, self.psd, self.fitted_psd):
            frozen(array)

    @property
    def corner_frequency(self) -> float:
        """The frequency at which the Lorentzian has fallen by half: (λ + μ)/2π."""
        return self.total_rate / math.tau

    @property
    def corner_frequency_se(self) -> float:
        """Its standard error."""
        return self.total_rate_se / math.tau

    def total_rate_ci(self, level: float = 0.95) -> Floats:
        """An interval for λ + μ, symmetric in its logarithm."""
        critical = _core.critical_value(level, self.degrees_of_freedom)
        half = critical * self.total_rate_se / self.total_rate
        return self.total_rate * np.exp([-half, half])

    def summary(self) -> str:
        """The rate, the corner and the status, in a few lines."""
        low, high = self.total_rate_ci()
        rate = [
            f"total rate        {self.total_rate:.5g} ± {self.total_rate_se:.2g}"
            f"  (95%: {low:.4g} to {high:.4g})",
            f"corner frequency  {self.corner_frequency:.5g} ± {self.corner_frequency_se:.2g}",
        ]
        lines = [
            f"Spectrum from segments of {self.segment:,} samples, fitted from "
            f"{self.band[0]:.4g} to {self.band[1]:.4g}",
            *(rate if math.isfinite(self.total_rate) else []),
            f"status            {self.status}",
            self.message,
        ]
        return "\n".join(lines).rstrip()

    def __repr__(self) -> str:
        return self.summary()


def spectrum(
    z: ArrayLike | Trace,
    dt: float | None = None,
    *,
    segment: int | None = None,
    threads: int | None = None,
) -> Spectrum:
    """The power spectrum of a trace, and λ + μ from the corner of its Lorentzian.

    It assumes no levels and no law of the noise, so it works on 0/1 readouts, and it is an
    independent check on `fit`. It cannot tell λ from μ, nor a telegraph signal from Gaussian
    noise with the same spectrum.

    Args:
        z: Evenly spaced samples, in which NaN is a gap, or a `Trace`.
        dt: The sampling interval; a `Trace` brings its own.
        segment: The number of samples in a segment. By default it follows the corner.
        threads: The most threads to use; every core by default.
    """
    if isinstance(z, Trace):
        if dt is None and z.times is not None:
            raise DataError(
                "a spectrum needs evenly spaced samples, and this trace's times are uneven; give "
                "the mean interval as dt to treat them as even"
            )
        dt = z.dt if dt is None else dt
        z = z.values
    if dt is None:
        raise ValueError("dt, the sampling interval, is needed")
    length = None if segment is None else as_count("segment", segment)
    return Spectrum(**_core.spectrum(as_samples(z), dt, length, as_threads(threads)))
