"""The default fit where part of a trace is spoilt, or where there is no signal to find."""

import pickle

import hidden_telegraph as ht
import numpy as np
import pytest
from instruments import draw, low_pass, telegraph

pytestmark = pytest.mark.filterwarnings("ignore::hidden_telegraph.FitWarning")
N, RATES = 100_000, (0.004, 0.011)
T = np.arange(N)


def fits(spoil, runs=8):
    return [ht.fit(spoil(*telegraph(300 + seed, N, RATES)), 1.0) for seed in range(runs)]


def assert_unbiased(results, rates=RATES):
    assert {result.status for result in results} == {"ok"}
    errors = [np.mean(np.log(r.rates / rates) / (r.rates_se / r.rates)) for r in results]
    assert abs(np.mean(errors)) < 3.5 / np.sqrt(len(errors))


@pytest.mark.parametrize(
    ("words", "spoil"),
    [
        ("bursts", lambda y, e: y + e * np.where(T % 10_000 < 500, 0.8, 0.2)),
        ("bursts", lambda y, e: y + e * np.where(T % 1000 < 50, 5, 0.2)),
        ("bursts", lambda y, e: low_pass(y + e * np.where(T % 8000 < 600, 1.6, 0.4), 2)),
        ("settling", lambda y, e: y + 0.25 * e + 30 * np.exp(-T / 1000)),
        ("settling", lambda y, e: list((y + 0.25 * e - 30 * 0.97 ** (T % 5000)).reshape(-1, 5000))),
        ("constant", lambda y, e: (y + 0.25 * e)[np.where(T % 500 < 120, T - T % 500, T)]),
    ],
)
def test_spoilt_stretches_are_set_aside(words, spoil):
    results = fits(spoil)
    assert_unbiased(results)
    assert all(words in " ".join(result.findings) for result in results)


def test_what_only_resembles_a_burst_or_settling_is_kept():
    def other(rates):
        return telegraph(1, N, rates)[0]

    loud_state = fits(lambda y, e: y + (0.1 + 0.3 * y) * e, 4)
    flicker = fits(lambda y, e: y * other((0.2, 0.2)) + 0.15 * e, 4)
    third_level = fits(lambda y, e: y + 2.5 * other((5e-5, 8e-4)) + 0.2 * e, 4)
    one_jump = fits(lambda _, e: (T < 3000) + 0.05 * e, 4)
    assert_unbiased(loud_state)
    assert {result.status for result in flicker + third_level} == {"not_two_state"}
    for result in loud_state + flicker + third_level + one_jump:
        assert not {"bursts", "settling."} & set(" ".join(result.findings).split())


@pytest.mark.parametrize("active", [T < 0.85 * N, T < 0.3 * N, T > 0.3 * N])
def test_switching_that_stops_or_starts_late_is_reported(active):
    for result in fits(lambda y, e: y * active + 0.25 * e, 4):
        assert result.status == "not_two_state"
        assert "switching stops" in result.message


@pytest.mark.parametrize("tau", [0, 2])
def test_traces_at_different_intervals_pool_without_a_misfit(tau):
    def trace(dt):
        y, e = telegraph(int(10 * dt), N, np.multiply(RATES, dt))
        return ht.Trace(low_pass(y + 0.4 * e, tau) if tau else y + 0.1 * e, dt)

    assert_unbiased([ht.fit([trace(0.1), trace(1.0)])])


def test_faint_colour_does_not_raise_the_rates_of_a_weak_signal():
    def fit(seed, share):
        y, e = telegraph(seed, 250_000, (0.005, 0.01))
        colour = low_pass(np.random.default_rng([seed, 1]).standard_normal(len(e)), 4)
        return ht.fit(y + 2.5 * (e + np.sqrt(share) * colour / colour.std()), 1.0)

    assert_unbiased([fit(seed, 0.02) for seed in range(12)], (0.005, 0.01))
    assert sum(fit(seed, 0).noise == "white" for seed in range(12)) >= 11


def decay(rng):
    return np.exp(-np.linspace(0, rng.uniform(0.2, 3), rng.integers(2000, 12_000)))


@pytest.mark.parametrize(
    "empty",
    [
        lambda rng: rng.normal(rng.uniform(0.3, 2) * decay(rng)),
        lambda rng: rng.poisson(rng.uniform(1, 10) * decay(rng)),
        lambda rng: draw("pink_noise", rng.integers(10**6), 150).samples,
    ],
    ids=["drift", "decaying counts", "short 1/f noise"],
)
def test_a_wandering_baseline_is_no_signal(empty):
    rng = np.random.default_rng(11)
    # One in a hundred or so is expected; five or more of sixty would be a 1 in 500 chance at 1.5%.
    assert ht.fit_each([empty(rng) for _ in range(60)], 1.0).rate_up.notna().sum() < 5


def test_a_few_switches_before_a_long_silence_are_reported():
    results = fits(lambda y, e: y * (T < 4000) + 0.2 * e)
    assert {result.status for result in results} == {"not_two_state"}


def test_rare_double_openings_are_a_third_level():
    def two_channels(seed):
        (first, e), (second, _) = (
            telegraph(k, 200_000, (0.0012, 0.011)) for k in (seed, 99 - seed)
        )
        return first + second + 0.2 * e

    assert {ht.fit(two_channels(seed), 1.0).status for seed in range(6)} == {"not_two_state"}


@pytest.mark.parametrize("sds", [(0.3, 1.0), (0.05, 0.5), (0.001, 0.02)])
def test_the_noise_of_a_rare_level_is_neither_spikes_nor_jumps(sds):
    model = ht.Model((3e-4, 0.02), (0, 1), sds, 1.0)
    results = [ht.fit(z, 1.0) for z in model.simulate(50_000, 4, replications=12).values]
    assert_unbiased(results, model.rates)
    assert sum(result.n_samples == 50_000 for result in results) >= 11


@pytest.mark.parametrize(("step", "sd"), [(4, 0.2), (1, 0.25)])
def test_noise_finer_than_the_digitiser_gives_no_dwells(step, sd):
    def digitised(seed):
        y, e = telegraph(seed, 30_000, (5e-4, 5e-4))
        return np.round(step * y + sd * e + 2000 + 0.1 + seed / 15)

    results = [ht.fit(digitised(seed), 1.0) for seed in range(12)]
    assert_unbiased(results, (5e-4, 5e-4))
    assert "digitiser" in results[0].findings[0]
    assert np.array_equal(
        pickle.loads(pickle.dumps(results[0])).states(digitised(0)), results[0].states()
    )


def test_filtered_sweeps_that_seldom_switch_get_no_offsets():
    def sweeps(seed):
        y, e = telegraph(seed, 200_000, (0.002, 0.003))
        return list(low_pass(y + 0.6 * e, 1, 3).reshape(200, -1)[:, :100])

    results = [ht.fit(sweeps(seed), 1.0) for seed in range(10)]
    assert_unbiased(results, (0.002, 0.003))
    assert not any("Subtracted" in " ".join(result.findings) for result in results)
    np.testing.assert_allclose([result.levels for result in results], [[0, 1]] * 10, atol=0.06)


def test_a_very_noisy_stretch_does_not_hide_the_events_of_the_rest():
    y, e = telegraph(1, 30_000, RATES)
    result = ht.fit(y + e * np.where(T[:30_000] < 22_000, 0.2, 2), 1.0)
    assert np.mean((result.states() == np.rint(y))[:21_500]) > 0.995
