import pickle

import hidden_telegraph as ht
import instruments
import numpy as np
import pytest
from scipy import signal


def trace(seed, n=40_000, rates=(0.01, 0.02), noise=0.3, sampling="integrated"):
    return instruments.clean(np.random.default_rng(seed), n, rates, noise, sampling).samples


@pytest.mark.parametrize("segment", [16, 250, 4096])
def test_the_density_is_welchs(segment):
    z = trace(0)
    window = np.sin(np.pi * (np.arange(segment) + 0.5) / segment) ** 2
    frequencies, psd = signal.welch(z - z.mean(), 1e3, window, detrend=False)
    psd[-1] *= 2  # SciPy counts Nyquist's bin as half as wide.
    result = ht.spectrum(z, 1e-3, segment=segment)
    np.testing.assert_allclose(result.frequencies, frequencies[1:])
    np.testing.assert_allclose(result.psd, psd[1:], rtol=1e-9)


def test_the_fitted_curve_is_the_true_spectrum():
    result = ht.spectrum(trace(1, 2_000_000, (0.02, 0.06), 0.5, "point"), 1.0)
    rho, variance = np.exp(-0.08), 0.25 * 0.75
    shape = (1 - rho**2) / (1 - 2 * rho * np.cos(2 * np.pi * result.frequencies) + rho**2)
    np.testing.assert_allclose(result.fitted_psd, 2 * (variance * shape + 0.25), rtol=0.03)
    assert result.corner_frequency == pytest.approx(0.08 / (2 * np.pi), rel=0.03)


def readouts(z, rng):
    return (z > 0.5) ^ (rng.random(len(z)) < 0.15)


def scattered_gaps(z, rng):
    return np.where(rng.random(len(z)) < 0.3, np.nan, z)


def regular_gaps(z, rng):
    return np.where(np.arange(len(z)) % 50 < 20, np.nan, z)


@pytest.mark.parametrize(
    ("rates", "noise", "sampling", "spoil"),
    [
        ((0.01, 0.02), 1.0, "point", None),
        ((0.1, 0.1), 0.05, "integrated", None),  # Here the floor is negative.
        ((0.01, 0.02), 0.0, "point", readouts),
        ((0.01, 0.02), 0.3, "point", scattered_gaps),
        ((0.01, 0.02), 0.3, "point", regular_gaps),
    ],
)
def test_intervals_cover_the_total_rate(rates, noise, sampling, spoil):
    runs, truth, results = 300, sum(rates), []
    for seed in range(runs):
        z = trace(seed, 40_000, rates, noise, sampling)
        results.append(ht.spectrum(spoil(z, np.random.default_rng([1, seed])) if spoil else z, 1.0))
    low, high = np.transpose([result.total_rate_ci() for result in results])
    coverage = np.mean((low < truth) & (truth < high))
    assert coverage == pytest.approx(0.95, abs=3 * np.sqrt(0.05 * 0.95 / runs))
    assert np.mean([result.status == "ok" for result in results]) > 0.98


def test_segments_grow_until_a_slow_corner_is_resolved():
    result = ht.spectrum(trace(2, 4_000_000, (1e-4, 1e-4)).astype(np.float32), 1.0)
    assert result.status == "ok"
    assert result.total_rate == pytest.approx(2e-4, abs=3 * result.total_rate_se)
    assert result.total_rate_se < 0.12 * result.total_rate


@pytest.mark.parametrize(
    ("kind", "settings", "status"),
    [
        ("bessel", {}, "ok"),
        ("hum", {"amplitude": 0.5, "frequency": 0.005}, "ok"),
        ("drift", {"size": 3.0, "shape": "linear"}, "not_two_state"),
    ],
)
def test_filters_lines_and_drift_are_left_out(kind, settings, status):
    result = ht.spectrum(instruments.draw(kind, 3, rates=(0.005, 0.01), **settings).samples, 1.0)
    assert result.status == status
    assert result.total_rate == pytest.approx(0.015, rel=0.12)


@pytest.mark.parametrize(
    ("kind", "settings", "status"),
    [
        ("pink", {"flicker": 0.25, "noise": 0.1}, "ok"),
        ("hum", {"amplitude": 0.3, "frequency": 0.0041}, "ok"),
        ("drift", {"size": 2.0, "shape": "linear"}, "not_two_state"),
    ],
)
def test_slow_noise_does_not_bias_a_short_trace(kind, settings, status):
    cases = [
        instruments.draw(kind, seed, 40_000, rates=(0.01, 0.02), **settings) for seed in range(30)
    ]
    results = [ht.spectrum(case.samples, 1.0) for case in cases]
    assert np.mean([result.status == status for result in results]) >= 0.9
    errors = np.log([result.total_rate / 0.03 for result in results])
    assert abs(errors.mean()) < 3.5 * errors.std() / np.sqrt(30)


def test_a_line_stays_in_the_density_but_not_in_the_fit():
    result = ht.spectrum(trace(6) + np.sin(0.2 * np.pi * np.arange(40_000)), 1.0)
    at = np.searchsorted(result.frequencies, 0.1)
    assert result.psd[at] > 100 * result.fitted_psd[at]


@pytest.mark.parametrize("seed", range(5))
def test_no_corner_gives_no_rate(seed):
    white = np.random.default_rng(seed).normal(size=30_000)
    for z in (white, white.cumsum(), np.diff(white)):
        result = ht.spectrum(z, 1.0)
        assert result.status == "no_switching"
        assert np.isnan(result.total_rate)
        assert result.message in result.summary()


def test_units_types_and_threads_do_not_matter():
    z = np.round(trace(4, 200_000) * 1000)
    base = ht.spectrum(z, 1.0, threads=1)
    for same in (z.astype(np.int16), ht.Trace(z, 1.0), np.repeat(z, 2)[::2]):
        result = ht.spectrum(same, None if isinstance(same, ht.Trace) else 1.0, threads=3)
        assert np.array_equal(result.psd, base.psd)
        assert result.total_rate == base.total_rate
    for unit, offset, dt in [(1e-18, 0, 1e-9), (1e6, 1e15, 1e4)]:
        result = pickle.loads(pickle.dumps(ht.spectrum(z * unit + offset, dt)))
        assert result.total_rate * dt == pytest.approx(base.total_rate, rel=1e-6)
        assert result.total_rate_se * dt == pytest.approx(base.total_rate_se, rel=1e-5)


Z = trace(5, 1000)


@pytest.mark.parametrize(
    ("z", "options", "message"),
    [
        (Z[:100], {}, "at least 256 samples"),
        (np.full(1000, 0.1), {}, "constant"),
        (np.full(1000, np.nan), {}, "every sample is NaN"),
        (np.where(np.arange(1000) == 77, -np.inf, Z), {}, "index 77 is infinite"),
        (np.where(np.arange(1000) < 990, np.nan, Z), {}, "nearly all gaps"),
        (Z * 1e200, {}, "rescale"),
        (Z, {"dt": -1.0}, "dt must be positive"),
        (Z, {"dt": None}, "dt"),
        (Z, {"segment": 500}, "from 16 to 125"),
        (ht.Trace(Z, times=np.arange(1000.0) ** 2), {"dt": None}, "evenly spaced"),
    ],
)
def test_refusals_name_the_cause(z, options, message):
    with pytest.raises(ValueError, match=message):
        ht.spectrum(z, **{"dt": 1.0, **options})
