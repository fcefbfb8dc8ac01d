"""The default fit on traces that the plain models describe."""

import json
import pickle

import hidden_telegraph as ht
import numpy as np
import pytest
from scipy import optimize

both_samplings = pytest.mark.parametrize("sampling", ["integrated", "point"])


def general_maximum(truth, z, *, per_state=False):
    """SciPy's maximum from the true parameters, with errors from a numerical Hessian."""
    sd = min(truth.noise_sd)

    def cost(u):
        noise = np.exp(u[4:] if per_state else u[4])
        return -ht.Model(np.exp(u[:2]), u[2:4] * sd, noise, truth.dt, truth.sampling).loglik(z)

    start = np.r_[np.log(truth.rates), np.divide(truth.levels, sd), np.log(truth.noise_sd)]
    start = start[: 5 + per_state]
    bounds = [(u - 4, u + 4) for u in start]
    return optimize.minimize(cost, start, bounds=bounds, options={"ftol": 1e-13}), cost


def random_case(rng):
    """Noise of 0.02 to 2 steps and rate ratios to 30, down to the least promised clearance."""
    while True:
        sd, ratio, slack = np.exp(rng.uniform(np.log([0.02, 1, 0.1]), np.log([2, 30, 2])))
        switches, clearance = [(10, 10), (100, 6), (1000, 3)][rng.integers(3)]
        fast = min(0.5, (clearance * sd) ** -2) * min(slack, 1)
        rates = rng.permutation([fast, fast / ratio])
        n = int(switches / 2 * np.sum(1 / rates))
        if n < 100_000:
            model = ht.Model(rates, (0, 1), sd, 1.0, rng.choice(["integrated", "point"]))
            drawn = model.simulate(n, int(rng.integers(2**32)))
            if len(drawn.jump_times) >= 0.8 * switches:
                return model, drawn.values


@pytest.mark.filterwarnings("ignore::hidden_telegraph.FitWarning")
def test_no_hints_reach_the_maximum_that_the_truth_leads_to():
    rng, missed = np.random.default_rng(11), 0
    for _ in range(200):
        model, z = random_case(rng)
        result = ht.fit(z, 1.0)
        missed += not (
            result.status == "ok" and result.loglik > -general_maximum(model, z)[0].fun - 0.02
        )
    assert missed <= 2


def errors_by_differences(cost, x):
    steps = 1e-3 * np.eye(len(x))
    hessian = [
        [cost(x + a + b) - cost(x + a - b) - cost(x - a + b) + cost(x - a - b) for a in steps]
        for b in steps
    ]
    return np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 4e-6)))


@both_samplings
def test_estimates_and_errors_are_those_of_a_general_optimiser(sampling):
    model = ht.Model((30.0, 80.0), (2, 5), (0.6, 1.1), 1e-3, sampling)
    z = model.simulate(6000, seed=5).values
    result, (top, cost) = ht.fit(z, 1e-3), general_maximum(model, z, per_state=True)
    errors = errors_by_differences(cost, top.x)
    assert (result.sampling, result.noise) == (sampling, "per_state")
    assert result.loglik == pytest.approx(result.model.loglik(z), rel=1e-12)
    assert result.loglik == pytest.approx(-top.fun, abs=1e-4)
    np.testing.assert_allclose(result.rates, np.exp(top.x[:2]), rtol=1e-3)
    np.testing.assert_allclose(result.rates_se / result.rates, errors[:2], rtol=3e-3)
    np.testing.assert_allclose(result.levels_se, 0.6 * errors[2:4], rtol=3e-3)
    np.testing.assert_allclose(np.sqrt(np.diag(result.cov)), result.rates_se)


@both_samplings
def test_a_long_trace_with_few_switches_has_the_observed_errors(sampling):
    z = ht.Model((4e-5, 6e-5), (0, 1), 0.4, 1.0, sampling).simulate(250_000, seed=5).values
    result = ht.fit(z, 1.0, sampling=sampling)

    def cost(x):
        return -ht.Model(np.exp(x[:2]), x[2:4], np.exp(x[4]), 1.0, sampling).loglik(z)

    top = np.r_[np.log(result.rates), result.levels, np.log(result.noise_sd[0])]
    errors = errors_by_differences(cost, top)
    # The outer products, which the levels take, are off by about one over the root of the count.
    np.testing.assert_allclose(result.rates_se / result.rates, errors[:2], rtol=3e-3)
    np.testing.assert_allclose(result.levels_se, errors[2:4], rtol=4 / np.sqrt(len(z) / 10))


@both_samplings
@pytest.mark.parametrize("rates", [(0.05, 0.1), (0.5, 0.25)])
def test_bias_is_under_one_percent(sampling, rates):
    rows = ht.Model(rates, (0, 1), 0.25, 1.0, sampling).simulate(10**6, 2, replications=6).values
    table = ht.fit_each(rows, 1.0)
    assert set(table.sampling) == {sampling}
    assert np.all(
        np.abs(table[["rate_up", "rate_down"]].to_numpy().mean(axis=0) / rates - 1) < 0.01
    )


@both_samplings
@pytest.mark.parametrize(("switches", "least", "most"), [(1000, 0.93, 0.97), (10, 0.9, 1)])
def test_intervals_cover(sampling, switches, least, most):
    rates = (0.02, 0.06)
    model = ht.Model(rates, (0, 1), 0.3, 1.0, sampling)
    rows = model.simulate(round(switches / 0.03), 3, replications=1200).values
    table = ht.fit_each(rows, 1.0)
    for name, rate in zip(["rate_up", "rate_down"], rates, strict=True):
        assert (
            least
            <= ((table[f"{name}_ci_low"] < rate) & (rate < table[f"{name}_ci_high"])).mean()
            <= most
        )
    assert (table.status == "ok").mean() > 0.985
    assert (table.noise == "white").mean() > 0.98


def test_a_weak_long_trace_gets_the_likelier_sampling_at_its_maximum():
    model, chosen = ht.Model((0.02, 0.03), (0, 1), 1.7, 1.0), set()
    for z in model.simulate(300_000, 1, replications=8).values:
        result = ht.fit(z, 1.0)
        best = max(
            (ht.fit(z, 1.0, sampling=s) for s in ("point", "integrated")), key=lambda r: r.loglik
        )
        assert result.loglik > best.loglik - 0.01
        np.testing.assert_allclose(result.rates_se, best.rates_se, rtol=0.02)
        chosen.add(result.sampling)
    assert len(chosen) == 2


def test_derived_intervals_cover():
    model, hits = ht.Model((0.02, 0.06), (1, 3), 0.6, 1.0), {}
    truths = {"dwell_times": 50, "occupancy": 0.75, "levels": 1, "noise_sd": 0.6, "step": 2}
    truths |= {"snr": 2 / 0.6, "corner_frequency": 0.08 / (2 * np.pi), "switches": 0.03 * 8000}
    for z in model.simulate(8000, 1, replications=400).values:
        intervals = ht.fit(z, 1.0).intervals(0.8)
        for name, truth in truths.items():
            low, high = intervals[name].ravel()[:2]
            hits[name] = hits.get(name, 0) + (low < truth < high) / 400
    assert all(abs(share - 0.8) < 3.5 * 0.02 for share in hits.values()), hits


@pytest.fixture(scope="module")
def trace():
    return ht.Model((20.0, 60.0), (0, 1), 0.3, 1e-3).simulate(40_000, seed=8).values


def test_given_levels_and_noise_are_kept_in_their_order(trace):
    free, fixed = ht.fit(trace, 1e-3), ht.fit(trace, 1e-3, levels=(1, 0), noise_sd=0.3)
    assert (list(fixed.levels), list(fixed.noise_sd)) == ([1, 0], [0.3, 0.3])
    assert list(fixed.levels_se) == [0, 0]
    np.testing.assert_allclose(fixed.rates, free.rates[::-1], rtol=0.01)
    assert np.all(np.abs(fixed.model.score(trace) * fixed.rates_se) < 0.02)
    assert np.mean(fixed.states() != free.states()) > 0.99


def test_equal_rates_are_tied_at_their_maximum(trace):
    tied = ht.fit(trace, 1e-3, equal_rates=True)
    assert tied.rates[0] == tied.rates[1]
    assert abs(tied.model.score(trace).sum() * tied.rates_se[0]) < 0.02


def test_pooling_counts_short_traces_and_those_that_never_switch():
    model, rng = ht.Model((0.01, 0.03), (0, 1), 0.3, 1.0), np.random.default_rng(1)
    rows = model.simulate(80, 1, replications=3000).values
    traces = [row[: rng.integers(1, 80)] for row in rows] + [[], [np.nan]]
    result = ht.fit(traces, 1.0)
    assert (result.status, len(result.findings)) == ("ok", 1)
    assert result.loglik == pytest.approx(sum(map(result.model.loglik, traces[:-2])))
    assert np.all(np.abs(result.rates - model.rates) < 3.5 * result.rates_se)
    assert [len(states) for states in result.states()] == [len(z) for z in traces]


def test_time_passes_in_gaps(trace):
    holed = np.where(np.random.default_rng(0).random(len(trace)) < 0.5, np.nan, trace)
    result = ht.fit(holed, 1e-3)
    assert result.n_samples == np.isfinite(holed).sum()
    assert np.all(np.abs(result.rates - (20, 60)) < 3.5 * result.rates_se)


@pytest.mark.parametrize("n", [100, 3000])
def test_white_noise_is_no_switching(n):
    rows = np.random.default_rng(n).standard_normal((500, n))
    assert (ht.fit_each(rows, 1.0).status == "no_switching").mean() >= 0.99
    with pytest.warns(ht.FitWarning, match="no_switching"):
        result = ht.fit(rows[0], 1.0)
    assert np.isnan(result.rates).all()
    with pytest.raises(ht.DataError, match="no states"):
        result.states()


def test_a_result_refers_to_its_input_and_pickles_without_it(trace):
    z = trace.copy()
    result = ht.fit(z, 1e-3)
    states, stored = result.states(), pickle.dumps(result)
    copy = pickle.loads(stored)
    assert len(stored) < 3000
    assert json.dumps(copy.to_dict()) == json.dumps(result.to_dict())
    assert np.array_equal(copy.states(z), states)
    assert np.array_equal(states, result.model.decode(z))
    with pytest.raises(ht.DataError, match="without its samples"):
        copy.states()
    z[[5, 13]] = z[[13, 5]]
    with pytest.raises(ht.DataError, match="changed"):
        result.states()
    with pytest.raises(AttributeError):
        result.status = "ok"


@pytest.mark.parametrize(
    "options",
    [
        {"levels": (1, 1)},
        {"noise_sd": 0},
        {"sampling": "x"},
        {"noise": "x"},
        {"hum": "x"},
        {"threads": 0},
    ],
)
def test_senseless_options_are_named(trace, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ht.fit(trace, 1e-3, **options)
