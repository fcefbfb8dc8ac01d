"""The one-step and the maximum-likelihood process."""

import pickle

import hidden_telegraph as ht
import numpy as np
import pytest
import twin
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

MODEL = ht.Model.continuous((1, 0.5), (0, 3), sigma=1, dt=0.02)
KNOWN = {"levels": MODEL.levels, "noise_sd": MODEL.noise_sd}
Z = MODEL.simulate(100_000, 1).values


def with_rates(rates, model=MODEL):
    return ht.Model(rates, model.levels, model.noise_sd, model.dt, model.sampling)


def twin_scores(model, z):
    """Each sample's score in the rates, by differences of the plain NumPy filter."""

    def logliks(rates):
        moved = with_rates(rates, model)
        matrices = twin.matrices(moved, z, panels=4)
        before = np.vstack([twin.stationary(moved), twin.forward(moved, matrices)[1][:-1]])
        return np.log(np.einsum("ki,kij->k", before, matrices))

    shifts = 1e-5 * np.eye(2)
    return np.array([logliks(model.rates + h) - logliks(model.rates - h) for h in shifts]).T / 2e-5


@pytest.mark.parametrize("sampling", ["integrated", "point"])
def test_without_refreshes_it_is_equation_36(sampling):
    z, known = Z[:12_800], KNOWN | {"bounds": (0.1, 5), "sampling": sampling, "block": 1.0}
    got = ht.one_step(z, 0.02, **known, refresh=False, at=[30, 128, 256])
    assert got.learning == pytest.approx(256**0.75)
    assert np.array_equal(got.preliminary, ht.moments(z[:3200], 0.02, **known).rates)
    assert np.isnan(got.rates[0]).all()
    scores = twin_scores(ht.Model(got.preliminary, **KNOWN, dt=0.02, sampling=sampling), z)
    for k, t in (1, 128), (2, 256):
        used = scores[3200 : 50 * t]
        step = np.linalg.solve(used.T @ used, used.sum(axis=0))
        assert got.raw_rates[k] == pytest.approx(got.preliminary + step, rel=1e-5)
        assert got.score[k] == pytest.approx(used.sum(axis=0) / np.sqrt(t), rel=1e-5)
        assert got.information[k] == pytest.approx(used.T @ used / t, rel=1e-5)


def test_equation_36_tends_to_the_papers_integrals():
    dt, (y1, y2) = 1e-3, (0, 2)
    z = ht.Model.continuous((1, 0.5), (y1, y2), 1, dt).simulate(300_000, 3).values
    known = {"levels": (y1, y2), "noise_sd": dt**-0.5, "bounds": (0.1, 5), "block": 1.0}
    got = ht.one_step(z, dt, **known, refresh=False, learning=100, at=[300])
    (lam, mu), b = got.preliminary.tolist(), y1 - y2
    pi, by_lam, by_mu, rows = mu / (lam + mu), 0.0, 0.0, []
    for dx in (z * dt).tolist():  # equation (2) and its derivative, by Euler's scheme
        innovation = dx - (y2 + b * pi) * dt
        rows.append((b * by_lam, b * by_mu, innovation))
        gain = 1 - (lam + mu + b * b * pi * (1 - pi)) * dt + b * (1 - 2 * pi) * innovation
        by_lam, by_mu = gain * by_lam - pi * dt, gain * by_mu + (1 - pi) * dt
        pi += (mu - (lam + mu) * pi) * dt + b * pi * (1 - pi) * innovation
    slopes, innovations = np.hsplit(np.array(rows[100_000:]), [2])
    information = slopes.T @ slopes * dt
    printed = got.preliminary + np.linalg.solve(information, slopes.T @ innovations).ravel()
    assert got.information[0] == pytest.approx(information / 300, rel=0.05)
    assert (abs(got.raw_rates[0] - printed) < 0.1 * got.rates_se[0]).all()


@pytest.mark.parametrize("equal_rates", [False, True])
def test_the_mle_process_maximises_each_prefix_and_one_step_follows_it(equal_rates):
    options = KNOWN | {"at": [400, 1000, 2000], "equal_rates": equal_rates}
    best, stepped = ht.mle_process(Z, 0.02, **options), ht.one_step(Z, 0.02, **options)
    for time, rates, errors in zip(best.times, best.rates, best.rates_se, strict=True):
        prefix = Z[: round(time / 0.02)]

        def loss(u, z=prefix):
            return -with_rates(np.exp(np.resize(u, 2))).loglik(z)

        found = minimize(loss, np.zeros(2 - equal_rates), method="Nelder-Mead").x
        assert (abs(rates - np.exp(found)) < 0.01 * errors).all()
    assert (abs(stepped.rates - best.rates) < 0.5 * best.rates_se).all()
    assert stepped.rates_se == pytest.approx(best.rates_se, rel=0.2)


@pytest.mark.filterwarnings("ignore::hidden_telegraph.FitWarning")
@given(
    rates=st.tuples(st.floats(0.01, 30), st.floats(0.01, 30)),
    step=st.floats(0.2, 30),
    bounds=st.tuples(st.floats(0.05, 0.9), st.floats(1, 10)),
    n=st.integers(300, 5000),
)
def test_estimates_keep_their_bounds_and_information_is_a_gram_matrix(rates, step, bounds, n):
    z = ht.Model.continuous(rates, (0, step), 1, 0.02).simulate(n, n).values
    known = {"levels": (0, step), "noise_sd": 50**0.5, "bounds": bounds}
    paths = [ht.one_step(z, 0.02, **known, refresh=refresh) for refresh in (True, False)]
    paths.append(ht.mle_process(z, 0.02, **known))
    for result in [*paths, ht.moments(z, 0.02, **known)]:
        assert ((bounds[0] <= result.rates) & (result.rates <= bounds[1])).all()
    for matrix in np.concatenate([path.information for path in paths]):
        assert matrix[0, 1] == matrix[1, 0]
        assert np.linalg.eigvalsh(matrix)[0] >= -1e-12 * np.trace(matrix)


@settings(max_examples=5)
@given(st.tuples(st.floats(0.5, 2), st.floats(0.5, 2)), st.floats(3, 6))
def test_errors_fall_as_the_root_of_time(rates, step):
    model = ht.Model(rates, (0, step), 10**0.5, 0.1, "point")
    bounded = {name: (name, {"bounds": (0.1, 5)}) for name in ("moments", "one_step", "mle")}
    table = ht.study(model, [5_000, 20_000, 80_000], 100, bounded, seed=1).summary()
    assert (abs(table.slope + 0.5) < 4 * table.slope_se).all()
    assert (table.slope_se < 0.06).all()


def test_refreshes_reach_the_bound_where_equation_36_does_not():
    printed = "one_step", {"refresh": False, "bounds": (0.1, 5)}
    estimators = {"one_step": "one_step", "mle": "mle", "printed": printed}
    found = ht.study(with_rates((1, 0.5)), 100_000, 120, estimators, at=[1000, 2000], seed=2)
    loss = {name: np.mean((x - MODEL.rates) ** 2, axis=0) for name, x in found.estimates.items()}
    assert (loss["one_step"] < 1.15 * loss["mle"]).all()
    assert (loss["printed"] > 1.3 * loss["mle"]).all()


def test_the_grid_and_the_units_change_nothing():
    plain = ht.one_step(Z, 0.02, **KNOWN)
    assert (plain.times[0], plain.times[-1]) == (plain.learning, 2000)
    assert np.isfinite(plain.rates_ci()).all()
    dense = ht.one_step(Z, 0.02, **KNOWN, at=np.linspace(0, 2000, 301), threads=1)
    assert dense.rates[-1] == pytest.approx(plain.rates[-1], rel=1e-8)
    assert np.array_equal(np.isnan(dense.rates[:, 0]), dense.times < plain.learning)
    scaled = ht.one_step(Z * 1e-15, 2e-9, levels=(0, 3e-15), noise_sd=50**0.5 * 1e-15)
    assert scaled.rates == pytest.approx(1e7 * plain.rates, rel=1e-6)
    assert np.array_equal(pickle.loads(pickle.dumps(plain)).rates, plain.rates)


@pytest.mark.parametrize(("spike", "misjudged"), [(1e3, 1), (1e12, 1), (0, 0.8), (0, 1.25)])
def test_learning_survives_what_misleads_the_moments(spike, misjudged):
    z = Z.copy()
    z[5] += spike
    known = {"levels": (0, 3), "noise_sd": misjudged * 50**0.5, "sampling": "point"}
    stepped, best = ht.one_step(z, 0.02, **known), ht.mle_process(z, 0.02, **known, at=[2000])
    assert stepped.learning < 1000
    # Under a wrong model the two agree to first order only.
    assert stepped.rates[-1] == pytest.approx(best.rates[-1], rel=0.02 if spike else 0.2)


@pytest.mark.parametrize("seed", range(1, 9))
def test_too_low_a_noise_does_not_tie_the_process_to_its_start(seed):
    z = MODEL.simulate(100_000, seed).values
    known = {"levels": (0, 3), "noise_sd": 0.8 * 50**0.5, "sampling": "point"}
    stepped, best = ht.one_step(z, 0.02, **known), ht.mle_process(z, 0.02, **known, at=[2000])
    assert stepped.rates[-1] == pytest.approx(best.rates[-1], rel=0.2)
    alone = ht.one_step(z, 0.02, **known, at=[2000])
    assert alone.rates[0] == pytest.approx(stepped.rates[-1], rel=1e-6)


@pytest.mark.parametrize("process", [ht.one_step, ht.mle_process])
@pytest.mark.parametrize("bounds", [(0.1, 0.7), (0.8, 5)])
def test_an_estimate_on_a_bound_warns(process, bounds):
    with pytest.warns(ht.FitWarning, match="sits on one of the bounds"):
        process(Z, 0.02, **KNOWN, bounds=bounds, at=[2000])


def test_scattered_gaps_do_not_hold_up_the_learning():
    z = ht.Model.continuous((1, 0.5), (0, 1), 1, 0.02).simulate(1_500_000, 1).values
    z[np.random.default_rng(1).random(len(z)) < 0.5] = np.nan
    process = ht.one_step(z, 0.02, levels=(0, 1), noise_sd=50**0.5, sampling="point")
    assert process.learning < 25_000
    assert (abs(process.rates[-1] - (1, 0.5)) < 4 * process.rates_se[-1]).all()


@pytest.mark.parametrize("process", [ht.one_step, ht.mle_process])
def test_a_trace_that_never_switches_gives_nan_and_a_warning(process):
    z = np.random.default_rng(0).normal(0, 0.1, 20_000)
    with pytest.warns(ht.FitWarning, match="no estimate"):
        assert np.isnan(process(z, 1, levels=(0, 1), noise_sd=0.1).rates[-1]).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"refresh": False, "dt": 1e-6}, "T > 1"),
        ({"delta": 0.4}, "between 0.5 and 1"),
        ({"delta": 0.7, "learning": 9}, "not both"),
        ({"learning": 3000}, "leaves nothing"),
        ({"at": [2001]}, "runs from 0 to 2000"),
        ({"at": [np.nan]}, "runs from 0 to 2000"),
        ({"at": [5, 4]}, "back in time"),
        ({"z": Z > 1, "noise_sd": 0}, "noise_sd of at least"),
        ({"z": np.append(Z, np.inf)}, "index 100000 is infinite"),
        ({"z": np.cumsum(Z) * 0.02}, "cumulative path"),
        ({"noise_sd": 1}, r"noise_sd = sigma / sqrt\(dt\)"),
        ({"z": Z * 0.02}, "divided by dt"),
        ({"refresh": "no"}, "refresh must be True or False"),
        ({"equal_rates": "no"}, "equal_rates must be True or False"),
        ({"z": np.full(999, np.nan)}, "NaN"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        ht.one_step(**({"z": Z, "dt": 0.02} | KNOWN | options))
