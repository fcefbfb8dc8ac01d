"""The default fit on filtered, drifting, humming traces. `benches/accuracy.py` runs many more."""

import pickle

import hidden_telegraph as ht
import instruments
import numpy as np
import pytest
from instruments import low_pass, telegraph
from scipy import signal, stats

pytestmark = pytest.mark.filterwarnings("ignore::hidden_telegraph.FitWarning")
RUNS = 10


def fits(name, runs=RUNS, **fixed):
    cases = [instruments.draw(name, 5000 + seed, **fixed) for seed in range(runs)]
    return cases, [ht.fit(case.samples, **case.arguments) for case in cases]


@pytest.mark.parametrize("row", instruments.ROWS)
def test_rates_are_right_with_no_options(row):
    cases, results = fits(row)
    assert sum(result.status == "ok" for result in results) >= RUNS - 1
    good = [pair for pair in zip(cases, results, strict=True) if pair[1].status == "ok"]
    errors = np.array([result.rates / case.rates - 1 for case, result in good])
    ses = np.array([result.rates_se / case.rates for case, result in good])
    assert abs(errors.mean()) < 0.04
    assert np.all(np.abs(errors) < 4.5 * ses)
    assert np.all(ses < 0.12)
    assert np.mean([np.mean(result.states() == case.states) for case, result in good]) > 0.93


@pytest.mark.parametrize("maker", instruments.MISFITS, ids=lambda maker: maker.__name__)
def test_misfits_are_named(maker):
    _, results = fits(maker.__name__)
    assert sum(result.status in instruments.MISFITS[maker] for result in results) >= RUNS - 1
    assert all(result.message for result in results if result.status != "ok")


@pytest.mark.parametrize("seed", [7008, 8122, 8235, 8394])
def test_the_skew_of_a_signal_faster_than_its_filter_is_no_slow_signal(seed):
    """In these, it is just strong enough to be fitted as a faint pair of levels."""
    assert ht.fit(instruments.draw("too_fast_for_filter", seed).samples, 1.0).status != "ok"


def test_slow_hum_that_splits_the_levels_is_no_third_level():
    result = ht.fit(instruments.draw("hum", 7046).samples, 1.0)
    assert (result.status, "hum" in result.findings[0]) == ("ok", True)


def test_clean_traces_keep_the_plain_model():
    for result in fits("clean", 30)[1]:
        assert (result.status, result.noise, len(result.findings)) == ("ok", "white", 1)


@pytest.mark.parametrize(
    ("row", "switch", "words"),
    [("hum", "hum", "hum"), ("drift", "drift", "drift"), ("spikes", "spikes", "spikes")],
)
def test_each_step_is_reported_and_can_be_switched(row, switch, words):
    case = instruments.draw(row, 1, 100_000, noise=0.2)
    result = ht.fit(case.samples, 1.0)
    assert words in " ".join(result.findings)
    assert np.nanstd(result.cleaned() - result.levels[case.states]) < 0.23
    assert np.array_equal(pickle.loads(pickle.dumps(result)).states(case.samples), result.states())
    for options in {switch: False}, {"noise": "white"}:
        assert words not in " ".join(ht.fit(case.samples, 1.0, **options).findings)
    forced = ht.fit(case.samples, 1.0, noise="white", **{switch: True})
    np.testing.assert_allclose(forced.rates, result.rates, rtol=0.03)


def test_cleanup_does_not_depend_on_units_or_threads():
    case = instruments.draw("together", 2, 100_000)
    base = ht.fit(case.samples, 1.0, threads=1)
    assert ht.fit(case.samples, 1.0, threads=3).to_dict() == base.to_dict()
    scaled = ht.fit((case.samples + 1e6) * 1e-12, 1e-6)
    np.testing.assert_allclose(scaled.rates * 1e-6, base.rates, rtol=2e-3)


def test_hum_that_wanders_is_followed():
    case = instruments.draw("clean", 1, noise=0.2)
    t = np.arange(len(case.samples))
    phase = 2 * np.pi * 0.005 * t + 4 * np.sin(2 * np.pi * t / 200_000)
    result = ht.fit(case.samples + 0.6 * np.sin(phase), 1e-4)
    # The line sweeps from 49.8 to 50.2.
    assert float(result.findings[0].split()[-1].rstrip(".")) == pytest.approx(50, abs=0.2)
    np.testing.assert_allclose(result.rates * 1e-4, ht.fit(case.samples, 1.0).rates, rtol=0.02)


def test_given_levels_hold_on_a_drifting_baseline():
    case = instruments.draw("drift", 3, 100_000, noise=0.2, size=2)
    result = ht.fit(case.samples, 1.0, levels=(1, 0))
    assert list(result.levels) == [1, 0]
    assert np.all(np.abs(result.rates[::-1] - case.rates) < 4 * result.rates_se[::-1])
    steady = ht.fit(instruments.draw("drift", 3, 100_000, noise=0.2, size=0).samples, 1.0)
    assert np.mean(result.states() != steady.states()) > 0.995


@pytest.mark.parametrize(("spread", "length"), [(0.15, 3000), (0.5, 600), (20, 3000)])
def test_offsets_between_pooled_traces(spread, length):
    model, rng = ht.Model((0.01, 0.03), (0, 1), 0.25, 1.0), np.random.default_rng(2)
    rows = model.simulate(length, 1, replications=40).values
    result = ht.fit(list(rows + spread * rng.standard_normal((40, 1))), 1.0)
    assert result.status == "ok"
    assert "offset" in result.findings[0]
    np.testing.assert_allclose(result.rates, ht.fit(list(rows), 1.0).rates, rtol=0.03)


def test_a_readouts_errors_and_mean_counts_are_estimated():
    result = ht.fit(instruments.draw("binary", 1, errors=(0.03, 0.2)).samples, 1.0)
    low, high = result.intervals(0.999)["error_probabilities"].T
    assert np.all((low < (0.03, 0.2)) & (high > (0.03, 0.2)) & (high - low < 0.02))
    result = ht.fit(instruments.draw("counts", 1, means=(0.5, 3)).samples, 1.0)
    assert result.noise == "counts"
    assert np.all(np.abs(result.levels - (0.5, 3)) < 4 * result.levels_se)


@pytest.mark.parametrize(("gain", "offset"), [(4, 10), (10, 40), (40, 100)])
def test_a_digitisers_whole_numbers_are_not_taken_for_counts_or_levels(gain, offset):
    case = instruments.draw("clean", 4, 100_000, noise=0.15)
    result = ht.fit(np.rint(gain * case.samples + offset), 1.0)
    assert (result.status, result.noise) == ("ok", "white")
    np.testing.assert_allclose(result.rates, ht.fit(case.samples, 1.0).rates, rtol=0.02)


@pytest.mark.parametrize("law", ["mixture", "regular"])
def test_dwells_far_from_exponential_give_effective_rates_with_sandwich_errors(law):
    rng, rates, errors = np.random.default_rng(4), [], []
    for _ in range(25):
        if law == "mixture":
            low = rng.exponential(rng.choice([30, 500], 600, p=[0.85, 0.15]))
        else:
            low = rng.gamma(10, 10, 600)
        lengths = np.ceil(np.c_[low, rng.exponential(50, 600)]).astype(int).ravel()
        z = np.repeat(np.arange(1200) % 2, lengths) + 0.15 * rng.standard_normal(lengths.sum())
        result = ht.fit(z, 1.0)
        assert (result.status, "low level" in result.message) == ("not_two_state", True)
        rates.append(result.rates[0])
        errors.append(result.rates_se[0])
    assert np.mean(rates) == pytest.approx(0.01, rel=0.06)
    assert 0.65 < np.mean(errors) / np.std(rates) < 1.6


SPOILERS = {
    "heavy tails": lambda y, e: y + 0.18 * stats.t.ppf(stats.norm.cdf(e), 4),
    "tails with no variance": lambda y, e: y + 0.2 * stats.t.ppf(stats.norm.cdf(e), 2),
    "noise that grows": lambda y, e: y + e * np.linspace(0.1, 0.6, len(e)),
    "repeated readings": lambda y, e: np.repeat((y + 0.15 * e)[::3], 3),
    "brief bursts": lambda y, e: y + 0.15 * e + np.convolve(2.0 * (e[::-1] > 2.9), [1, 1], "same"),
    "placeholders": lambda y, e: np.where(e[::-1] > 2, -999, y + 0.2 * e),
    "a filter and no noise": lambda y, e: low_pass(y, 3),
    "a filter and gaps": lambda y, e: np.where(e[::-1] > 2, np.nan, low_pass(y + 0.7 * e, 3)),
    "noise wider than counts": lambda y, e: np.rint((6 + 30 * y) * np.exp(0.35 * e)),
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_other_faults_leave_the_rates_alone(fault):
    y, noise = telegraph(1, 150_000)
    result = ht.fit(SPOILERS[fault](y, noise), 1.0)
    assert result.status == "ok"
    np.testing.assert_allclose(result.rates, ht.fit(y + 0.1 * noise, 1.0).rates, rtol=0.06)


@pytest.mark.parametrize(
    ("row", "fixed"),
    [
        ("quiet_filter", {"n": 4000, "noise": 0.0}),
        ("quiet_filter", {"n": 30_000}),
        ("clipped", {"noise": 0.5, "margin": 0.0, "maker": instruments.clean}),
        ("clipped", {"noise": 0.3, "margin": 0.7, "maker": instruments.one_pole}),
        ("heavy_tails", {"freedom": 4, "poles": 1}),
        ("changing_noise", {}),
    ],
)
def test_misshapen_or_absent_noise_gives_intervals_that_cover(row, fixed):
    cases, results = fits(row, 8, **{"n": 60_000, "rates": (0.006, 0.01), **fixed})
    assert [result.status for result in results] == ["ok"] * 8
    assert not any("stretches" in " ".join(result.findings) for result in results)
    errors = np.log(
        [result.rates / case.rates for case, result in zip(cases, results, strict=True)]
    )
    ses = np.array([result.rates_se / result.rates for result in results])
    assert np.all(np.abs(errors) < 3.5 * ses)
    assert abs(errors.mean()) < 0.06 + 2 * errors.std() / np.sqrt(8)


def test_pooled_traces_may_differ_in_noise_but_not_in_rates():
    (first, quiet), (second, loud) = telegraph(1, 100_000), telegraph(2, 100_000)
    traces = [first + 0.25 * quiet, second + 0.6 * loud]
    result, apart = ht.fit(traces, 1.0), [ht.fit(trace, 1.0) for trace in traces]
    weights = np.array([(one.rates / one.rates_se) ** 2 for one in apart])
    expected = np.exp(np.average(np.log([one.rates for one in apart]), 0, weights))
    assert result.status == "ok"
    assert "size of the noise" in result.findings[-1]
    np.testing.assert_allclose(result.rates, expected, rtol=0.02)
    np.testing.assert_allclose(result.rates_se / result.rates, weights.sum(0) ** -0.5, rtol=0.1)
    assert result.loglik == pytest.approx(sum(map(result.model.loglik, result.cleaned())))
    assert np.mean(np.array(result.states()) == np.rint([first, second])) > 0.95
    faster = telegraph(2, 100_000, (0.05, 0.12))[0]
    assert ht.fit([traces[0], faster + 0.4 * loud], 1.0).status == "not_two_state"


@pytest.mark.parametrize(
    "spoil",
    [
        lambda e: e * np.linspace(0.5, 2, len(e)),
        lambda e: low_pass(e, 3) * np.linspace(0.5, 2, len(e)),
        lambda e: [e[::2], 2 * e[1::2]],
        lambda e: stats.t.ppf(stats.norm.cdf(e), 3),
    ],
)
def test_noise_that_changes_or_has_heavy_tails_is_no_signal(spoil):
    noises = np.random.default_rng(5).standard_normal((8, 60_000))
    assert sum(ht.fit(spoil(e), 1.0).status == "no_switching" for e in noises) >= 7


def test_rare_events_behind_a_filter_are_not_taken_for_drift():
    cases, results = fits("bessel", n=50_000, rates=(2e-4, 0.011), noise=0.27)
    assert [result.status for result in results] == ["ok"] * RUNS
    pairs = list(zip(cases, results, strict=True))
    assert np.mean([np.mean(result.states()[case.states == 1]) for case, result in pairs]) > 0.9


def test_traces_drawn_from_a_fitted_filter_are_fitted_alike():
    y, noise = telegraph(0, 100_000, (0.004, 0.011))
    bessel = signal.bessel(4, 0.2, output="sos", norm="mag")
    model = ht.fit(signal.sosfilt(bessel, y + 0.4 * noise), 1.0).model
    table = ht.fit_each(model.simulate(50_000, 1, replications=12).values, 1.0)
    assert np.all(np.abs(table.rate_up - model.rates[0]) < 4 * table.rate_up_se)
    assert table.rate_up.mean() == pytest.approx(model.rates[0], rel=0.1)


@pytest.mark.parametrize(("n", "slower", "tau"), [(3000, 1, 1.5), (20_000, 10, 5)])
def test_few_slow_edges_are_neither_drift_nor_a_cumulative_path(n, slower, tau):
    drawn = [telegraph(seed, n, np.divide((0.01, 0.025), slower)) for seed in range(20)]
    steps = [ht.fit(low_pass(y + 0.3 * noise, tau, 4), 1.0).step for y, noise in drawn]
    assert np.mean(np.abs(np.subtract(steps, 1)) < 0.08) >= 0.9


def test_bleaching_flat_noise_and_bare_offsets_are_no_signal():
    rng = np.random.default_rng(6)
    assert (
        ht.fit([rng.normal(0, 1, 50_000), rng.normal(0.6, 1, 50_000)], 1.0).status == "no_switching"
    )
    traces = [
        *rng.poisson(30 * np.exp(-np.arange(5000) / 5000), (20, 5000)),
        *rng.random((20, 500)),
    ]
    assert ht.fit_each(traces, 1.0).rate_up.isna().mean() >= 0.95


@pytest.mark.parametrize("given", [{"levels": (0, 2)}, {"levels": (0.7, 0.3)}, {"noise_sd": 0.1}])
def test_wrong_given_values_are_pointed_out(given):
    y, noise = telegraph(2, 20_000)
    assert "given levels or noise" in ht.fit(y + 0.25 * noise, 1.0, **given).message
