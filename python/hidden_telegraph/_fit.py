"""The default fit."""

from __future__ import annotations

import warnings
from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._arrays import as_threads
from ._channels import as_recordings, fit_channels
from ._errors import FitWarning
from ._inputs import timing
from ._options import Switch, fit_options
from ._result import FitResult


def fit(
    z: Any,
    dt: Any = None,
    *,
    times: Any = None,
    channels: int | None = None,
    levels: ArrayLike | None = None,
    noise_sd: ArrayLike | None = None,
    equal_rates: bool = False,
    sampling: str = "auto",
    noise: str = "auto",
    spikes: Switch = "auto",
    hum: Switch = "auto",
    drift: Switch = "auto",
    offsets: Switch = "auto",
    threads: int | None = None,
) -> FitResult:
    """Estimate both switching rates, the levels and the noise by maximum likelihood.

    Nothing needs tuning: the fit takes the simplest model that the data allow, and its summary
    says what it found. If the status is not `"ok"`, it also raises a `FitWarning`.

    Args:
        z: The samples, a `Trace`, or a list of either to pool. NaN and masked samples are gaps.
        dt: The time between samples, which sets the unit of the rates; `"0.2 ms"` or a duration
            gives rates per second. A `Trace` or a pandas object with a time index brings its own.
        times: Timestamps in place of `dt`: numbers, dates or durations; a list of them for a pool.
        channels: The number of columns of `z`, if they watch one signal. Complex samples are an
            I/Q pair. Each level is then a vector; see `ChannelFitResult`.
        levels: Known levels. They keep their order; estimated levels are ordered low, high.
        noise_sd: The known noise per sample: one value, or one for each state.
        equal_rates: Tie the two rates together.
        sampling: `"integrated"` if a sample is the mean over its interval, or `"point"`.
        noise: `"white"` is the paper's model with no clean-up; the others are `"per_state"`,
            `"correlated"`, `"binary"` and `"counts"`.
        spikes: Set aside spikes, bursts of noise, settling, and stuck or clipped stretches.
        hum: Subtract mains hum and other spectral lines.
        drift: Subtract a slowly moving baseline.
        offsets: Give each pooled trace a baseline of its own.
        threads: The most cores to use. The result does not depend on it.

    Raises:
        DataError: The samples are empty, constant, infinite or otherwise unusable.
    """
    traces, pooled = as_recordings(z, dt, times, channels)
    vectors = any(trace.values.ndim == 2 for trace in traces)
    options = fit_options(
        levels=None if vectors else levels,
        noise_sd=noise_sd,
        equal_rates=equal_rates,
        sampling=sampling,
        noise=noise,
        spikes=spikes,
        hum=hum,
        drift=drift,
        offsets=offsets,
    )
    result: FitResult
    if vectors:
        result = fit_channels(traces, pooled, levels, options, as_threads(threads))
    else:
        samples = [trace.values for trace in traces]
        core, fingerprint = _core.fit((samples, timing(traces)), options, as_threads(threads))
        result = FitResult(core, traces, fingerprint, pooled)
    if result.status != "ok":
        warnings.warn(f"{result.status}: {result.message}", FitWarning, stacklevel=2)
    return result
