"""Telegraph signals as real instruments record them, made with NumPy and SciPy alone.

Levels are 0 and 1 and `dt` is 1. Each maker takes a generator and a length and draws whatever it is
not given by keyword::

    case = draw("bessel", seed=3, noise=0.2)
    result = ht.fit(case.samples, **case.arguments)
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft, signal

# Steps per sample with which an analogue filter is imitated.
FINE = 6
# Samples thrown away while a filter settles.
SETTLE = 600


@dataclass
class Case:
    """A trace and the truth behind it."""

    samples: np.ndarray
    rates: np.ndarray  # low to high, high to low; NaN where there are no two rates
    states: np.ndarray  # at each sample, before any filter
    settings: dict  # what was drawn
    arguments: dict = field(default_factory=lambda: {"dt": 1.0})


class Path:
    """A stationary two-state path in continuous time."""

    def __init__(self, rng, duration, rates):
        self.first = int(rng.random() < rates[0] / sum(rates))
        expected = duration / (1 / rates[0] + 1 / rates[1])
        pairs = int(expected + 8 * np.sqrt(expected) + 20)
        dwells = rng.exponential(size=(pairs, 2)) / np.roll(rates, self.first)
        self.edges = np.concatenate([[0.0], np.cumsum(dwells)])
        high = (np.arange(2 * pairs) + self.first) % 2
        self.time_high = np.concatenate([[0.0], np.cumsum(dwells.ravel() * high)])

    def at(self, times):
        return ((np.searchsorted(self.edges, times, "right") - 1 + self.first) % 2).astype(np.int8)

    def means(self, times):
        """The share of each interval between `times` that is spent high."""
        return np.diff(np.interp(times, self.edges, self.time_high)) / np.diff(times)


def _given(value, drawn):
    return drawn if value is None else value


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _rates(rng, rates):
    up = rng.choice([rng.uniform(0.002, 0.02), _log_uniform(rng, 0.002, 0.02)])
    return np.array(_given(rates, (up, up * _log_uniform(rng, 1 / 3, 3))), dtype=float)


def _unit(noise):
    return (noise - noise.mean()) / noise.std()


def _telegraph(rng, n, rates, sampling=None):
    """The noiseless signal, read at instants or averaged over each interval, and its states."""
    sampling = _given(sampling, str(rng.choice(["point", "integrated"])))
    path, times = Path(rng, n, rates), np.arange(n + 1.0)
    states = path.at(times[1:])
    return (states.astype(float) if sampling == "point" else path.means(times)), states, sampling


def clean(rng, n, rates=None, noise=None, sampling=None):
    rates, noise = _rates(rng, rates), _given(noise, rng.uniform(0.1, 0.5))
    values, states, sampling = _telegraph(rng, n, rates, sampling)
    settings = {"noise": noise, "sampling": sampling}
    return Case(values + noise * rng.standard_normal(n), rates, states, settings)


def _filtered(rng, n, design, rates, noise, floor, timing, step):
    """Signal and noise through `design(steps per sample)`; `floor` is the white share of variance.

    With `timing="analogue"` the filter runs in near-continuous time and is then sampled; otherwise
    it is digital and acts on "point" or "integrated" samples.
    """
    rates = _rates(rng, rates)
    timing = _given(timing, str(rng.choice(["point", "integrated", "analogue"])))
    floor = _given(floor, rng.choice([0.0, 0.0, rng.uniform(0, 0.3), rng.uniform(0.3, 1)]))
    total, fine = n + SETTLE, FINE if timing == "analogue" else 1
    if timing == "analogue":
        path = Path(rng, total, rates)
        values = path.means(np.arange(total * fine + 1) / fine)
        states = path.at(np.arange(1.0, total + 1))
    else:
        values, states, _ = _telegraph(rng, total, rates, timing)

    def through(x):
        return signal.sosfilt(design(fine), x)[fine - 1 :: fine][SETTLE:]

    coloured = _unit(through(rng.standard_normal(total * fine)))
    mixed = np.sqrt(1 - floor) * coloured + np.sqrt(floor) * rng.standard_normal(n)
    settings = {"noise": noise, "floor": float(floor), "timing": timing}
    return Case(step * through(values) + noise * mixed, rates, states[SETTLE:], settings)


def one_pole(rng, n, rates=None, tau=None, noise=None, floor=None, timing=None, step=1.0):
    tau, noise = _given(tau, rng.uniform(1, 5)), _given(noise, rng.uniform(0.1, 0.5))

    def design(fine):
        pole = np.exp(-1 / (tau * fine))
        return [[1 - pole, 0, 0, 1, -pole, 0]]

    case = _filtered(rng, n, design, rates, noise, floor, timing, step)
    case.settings["tau"] = tau
    return case


def bessel(
    rng, n, rates=None, cutoff=None, noise=None, floor=None, timing=None, norm=None, step=1.0
):
    cutoff, noise = _given(cutoff, 1 / rng.uniform(5, 12)), _given(noise, rng.uniform(0.1, 0.4))
    norm = _given(norm, str(rng.choice(["mag", "phase"])))

    def design(fine):
        return signal.bessel(4, cutoff, norm=norm, output="sos", fs=fine)

    case = _filtered(rng, n, design, rates, noise, floor, timing, step)
    case.settings |= {"cutoff": cutoff, "norm": norm}
    return case


def _power_law(rng, n, exponent):
    """Unit noise whose power falls as 1/f**exponent; cut from a longer piece, so not periodic."""
    size = fft.next_fast_len(2 * n, real=True)
    bins = np.arange(1, size // 2 + 1)
    waves = rng.standard_normal(2 * len(bins)).view(complex) * bins ** (-exponent / 2)
    return _unit(fft.irfft(np.concatenate([[0], waves]), size)[:n])


def pink(rng, n, rates=None, flicker=None, noise=None, sampling=None, step=1.0):
    rates = _rates(rng, rates)
    flicker, noise = _given(flicker, rng.uniform(0.05, 0.3)), _given(noise, rng.uniform(0.03, 0.3))
    values, states, sampling = _telegraph(rng, n, rates, sampling)
    samples = step * values + flicker * _power_law(rng, n, 1) + noise * rng.standard_normal(n)
    return Case(samples, rates, states, {"flicker": flicker, "noise": noise, "sampling": sampling})


def add_drift(rng, case, size=None, shape=None):
    """A baseline that spans `size` steps, with nothing faster than 100 mean dwells."""
    n = len(case.samples)
    size = _given(size, rng.uniform(0.3, 3))
    shape = _given(shape, str(rng.choice(["linear", "waves", "walk"])))
    t, slowest = np.arange(n), 100 * np.mean(1 / case.rates)
    if shape == "linear":
        baseline = rng.choice([-1.0, 1.0]) * t
    elif shape == "waves":
        periods = [_log_uniform(rng, slowest, max(2 * n, 2 * slowest)) for _ in range(3)]
        baseline = sum(np.sin(2 * np.pi * (t / period + rng.random())) for period in periods)
    else:
        size_of_fft = fft.next_fast_len(max(2 * n, int(4 * slowest)), real=True)
        bins = np.arange(1, int(size_of_fft / slowest) + 1)
        waves = rng.standard_normal(2 * len(bins)).view(complex) / bins
        baseline = fft.irfft(np.concatenate([[0], waves]), size_of_fft)[:n]
    case.samples = case.samples + size * (baseline - baseline[0]) / np.ptp(baseline)
    case.settings |= {"drift": size, "shape": shape}
    return case


def add_hum(rng, case, amplitude=None, frequency=None):
    """A line at `frequency` cycles a sample, and up to three weaker harmonics."""
    amplitude = _given(amplitude, rng.uniform(0.1, 0.6))
    frequency = _given(frequency, _log_uniform(rng, 5e-4, 0.06))
    t = np.arange(len(case.samples))
    shares = [1.0, *rng.uniform(0, 0.5, rng.integers(1, 4))]
    for k, share in enumerate(shares, 1):
        wave = np.sin(2 * np.pi * (k * frequency * t + rng.random()))
        case.samples = case.samples + amplitude * share * wave
    case.settings |= {"hum": amplitude, "frequency": frequency}
    return case


def add_spikes(rng, case, share=None):
    n, share = len(case.samples), _given(share, rng.uniform(1e-4, 2e-3))
    where = rng.choice(n, max(1, round(share * n)), replace=False)
    heights = np.exp(rng.uniform(np.log(3), np.log(_log_uniform(rng, 3, 1000)), len(where)))
    upward = rng.random(len(where)) < rng.choice([0.5, 1.0])
    case.samples[where] += np.where(upward, heights, -heights)
    case.settings["spikes"] = len(where)
    return case


def _quiet(rng, n, rates, noise):
    return clean(rng, n, rates, _given(noise, rng.uniform(0.1, 0.4)))


def drift(rng, n, rates=None, noise=None, **options):
    return add_drift(rng, _quiet(rng, n, rates, noise), **options)


def hum(rng, n, rates=None, noise=None, **options):
    return add_hum(rng, _quiet(rng, n, rates, noise), **options)


def spikes(rng, n, rates=None, noise=None, **options):
    return add_spikes(rng, _quiet(rng, n, rates, noise), **options)


def binary(rng, n, rates=None, errors=None):
    rates, errors = _rates(rng, rates), np.array(_given(errors, rng.uniform(0.01, 0.25, 2)))
    _, states, _ = _telegraph(rng, n, rates, "point")
    wrong = rng.random(n) < errors[states]
    return Case((states ^ wrong).astype(float), rates, states, {"errors": tuple(errors)})


def counts(rng, n, rates=None, means=None, sampling=None):
    rates, brightness = _rates(rng, rates), rng.random()
    low, high = _given(means, (0.5 * 40**brightness, 3 * (40 / 3) ** brightness))
    values, states, sampling = _telegraph(rng, n, rates, sampling)
    samples = rng.poisson(low + (high - low) * values).astype(float)
    return Case(samples, rates, states, {"means": (low, high), "sampling": sampling})


def timestamps(rng, n, rates=None, noise=None, jitter=0.3, missing=0.2):
    """Intervals that vary by `jitter`, with runs of samples left out."""
    rates, noise = _rates(rng, rates), _given(noise, rng.uniform(0.1, 0.4))
    if rng.random() < 0.5:
        intervals = 1 + jitter * rng.uniform(-1, 1, n)
    else:
        intervals = np.maximum(1 + jitter * rng.standard_normal(n), 0.05)
    times = np.cumsum(intervals)
    run = max(1, int(_log_uniform(rng, 20, 5000)) * n // 300_000)
    stretches = -(-n // run)
    kept = np.repeat(rng.permutation(stretches) >= missing * stretches, run)[:n]
    states = Path(rng, times[-1], rates).at(times[kept])
    samples = states + noise * rng.standard_normal(len(states))
    return Case(samples, rates, states, {"noise": noise, "run": run}, {"times": times[kept]})


def together(rng, n, rates=None):
    case = (one_pole if rng.random() < 0.5 else bessel)(rng, n, rates)
    return add_spikes(rng, add_hum(rng, add_drift(rng, case)))


def quiet_filter(rng, n, rates=None, noise=None):
    """Little or no noise behind a filter."""
    noise = _given(noise, rng.choice([0.0, rng.uniform(0, 0.02)]))
    return (one_pole if rng.random() < 0.5 else bessel)(rng, n, rates, noise=noise)


def clipped(rng, n, rates=None, noise=None, margin=None, maker=None):
    """White or filtered noise, cut off `margin` of its deviations outside both levels."""
    maker = _given(maker, (clean, one_pole, bessel)[rng.integers(3)])
    case, margin = maker(rng, n, rates, noise=noise), _given(margin, rng.uniform(0, 1.5))
    reach = margin * case.settings["noise"]
    case.samples = np.clip(case.samples, -reach, 1 + reach)
    case.settings["margin"] = margin
    return case


def heavy_tails(rng, n, rates=None, noise=None, freedom=None, tau=None, poles=None):
    """Student's noise that passes through the filter with the signal."""
    rates, noise = _rates(rng, rates), _given(noise, rng.uniform(0.1, 0.35))
    freedom, tau = _given(freedom, rng.uniform(3, 8)), _given(tau, rng.uniform(1, 5))
    poles = _given(poles, int(rng.choice([1, 4])))
    pole = np.exp(-np.sqrt(poles) / tau)
    design = [[1 - pole, 0, 0, 1, -pole, 0]] * poles
    values, states, _ = _telegraph(rng, n + SETTLE, rates)
    both = signal.sosfilt(design, [values, rng.standard_t(freedom, n + SETTLE)])[:, SETTLE:]
    settings = {"noise": noise, "freedom": freedom, "tau": tau, "poles": poles}
    return Case(both[0] + noise * _unit(both[1]), rates, states[SETTLE:], settings)


def changing_noise(rng, n, rates=None):
    """White noise that grows two to five times over the trace, slowly or at one moment."""
    case, t = _quiet(rng, n, rates, 0.0), np.arange(n) / n
    loudest, factor = rng.uniform(0.4, 0.7), rng.uniform(2, 5)
    course = t if rng.random() < 0.5 else t > rng.uniform(0.2, 0.8)
    case.samples = case.samples + loudest * factor ** (course - 1.0) * rng.standard_normal(n)
    case.settings |= {"noise": loudest, "factor": factor}
    return case


def turning(rng, n, rates=None, levels=None, phase=None):
    """I/Q samples under a carrier of up to 0.3 radians a sample, or a phase that drifts."""
    case, t = _quiet(rng, n, rates, 0.0), np.arange(n) / n
    low = rng.uniform(0, 3)
    low, high = _given(levels, (low, low + np.exp(1j * rng.uniform(-1.5, 1.5))))
    slope = _log_uniform(rng, 1, 0.3 * n) * rng.choice([-1, 1])
    drift = slope * t + rng.uniform(0, 1) * np.sin(2 * np.pi * (t + rng.random()))
    turn = np.exp(1j * (_given(phase, drift) + rng.uniform(0, 2 * np.pi)))
    noise = rng.uniform(0.1, 0.4) * rng.standard_normal(2 * n).view(complex)
    case.samples = (low + (high - low) * case.samples) * turn + noise
    case.settings["slope"] = slope
    return case


def _no_rates(case):
    case.rates = np.full(2, np.nan)
    return case


def white_noise(rng, n):
    return Case(rng.standard_normal(n), np.full(2, np.nan), np.zeros(n, np.int8), {})


def filtered_noise(rng, n):
    return _no_rates((one_pole if rng.random() < 0.5 else bessel)(rng, n, step=0.0))


def pink_noise(rng, n):
    return _no_rates(pink(rng, n, step=0.0))


def _many_levels(rng, levels, states, noise):
    noise = _given(noise, rng.uniform(0.05, 0.25)) * np.diff(np.sort(levels)).min()
    samples = levels[states] + noise * rng.standard_normal(len(states))
    settings = {"noise": noise, "levels": tuple(levels)}
    return Case(samples, np.full(2, np.nan), states, settings)


def three_levels(rng, n, noise=None):
    """A ladder or a triangle of three levels, each holding at least 6% of the time."""
    shares = 0.06 + 0.82 * rng.dirichlet(np.ones(3))
    flux = rng.uniform(0.3, 1, (3, 3))
    flux = np.triu(flux, 1) + np.triu(flux, 1).T
    if rng.random() < 0.5:
        flux[0, 2] = flux[2, 0] = 0
    leaving = flux.sum(axis=1) / shares
    leaving *= rng.uniform(0.005, 0.04) / leaving.max()
    jumps = int(2 * n * (shares @ leaving)) + 50
    onward = np.cumsum(flux / flux.sum(axis=1, keepdims=True), axis=1).tolist()
    visits = [int(rng.choice(3, p=shares))]
    for u in rng.random(jumps).tolist():
        row = onward[visits[-1]]
        visits.append((u > row[0]) + (u > row[1]))
    ends = np.cumsum(rng.exponential(size=len(visits)) / leaving[visits])
    states = np.array(visits, np.int8)[np.searchsorted(ends[:-1], np.arange(n))]
    return _many_levels(rng, np.array([0, 1, 1 + _log_uniform(rng, 0.4, 2.5)]), states, noise)


def two_traps(rng, n, noise=None):
    first, second = (_telegraph(rng, n, _rates(rng, None), "point")[1] for _ in range(2))
    size = rng.uniform(0.3, 0.7)
    return _many_levels(rng, np.array([0, 1, size, 1 + size]), first + 2 * second, noise)


def too_fast(rng, n, noise=0.25, sampling=None):
    rates = np.array([_log_uniform(rng, 10, 30), _log_uniform(rng, 10, 30)])
    return clean(rng, n, rates, noise, sampling)


def too_fast_for_filter(rng, n):
    """Dwells of about a sample or less, behind a filter several samples long."""
    rates = np.array([_log_uniform(rng, 0.7, 3), _log_uniform(rng, 0.7, 3)])
    return one_pole(rng, n, rates, tau=rng.uniform(3, 5), noise=rng.uniform(0.02, 0.25))


# Two states describe these.
ROWS = {
    maker.__name__: maker
    for maker in (one_pole, bessel, pink, drift, hum, spikes, binary, counts, timestamps, together)
}
# And not these: each maker with the statuses that are right for it.
MISFITS = {
    white_noise: {"no_switching"},
    filtered_noise: {"no_switching"},
    pink_noise: {"no_switching"},
    three_levels: {"not_two_state"},
    two_traps: {"not_two_state"},
    too_fast: {"too_fast", "no_switching"},
    too_fast_for_filter: {"too_fast", "no_switching"},
}
# Two states describe these too, but only just, or in two channels.
HARD = (quiet_filter, clipped, heavy_tails, changing_noise, turning)
MAKERS = {"clean": clean, **ROWS, **{maker.__name__: maker for maker in (*MISFITS, *HARD)}}


def draw(name, seed, n=300_000, **fixed):
    """One case of the named kind; the same seed gives the same case."""
    return MAKERS[name](np.random.default_rng([seed, *name.encode()]), n, **fixed)


def telegraph(seed, n, rates=(0.01, 0.025)):
    """A noiseless signal and unit white noise."""
    case = draw("clean", seed, n, rates=rates, noise=0)
    return case.samples, np.random.default_rng(seed).standard_normal(n)


def low_pass(z, tau, poles=1):
    for _ in range(poles):
        z = signal.lfilter([-np.expm1(-1 / tau)], [1, -np.exp(-1 / tau)], z)
    return z
