"""The passes of `Model` against the NumPy twin, finite differences and the paper."""

import os
import subprocess
import sys

import hidden_telegraph as ht
import numpy as np
import pytest
import twin
from hypothesis import given
from hypothesis import strategies as st

TOLERANCE = {"point": 1e-9, "integrated": 1e-6}
CASES = {
    "ordinary": ((0.01, 0.02), (0, 1), 0.25, 3001),
    "unequal noise": ((0.1, 0.03), (2, -1), (0.3, 1.5), 2000),
    "very unequal noise": ((0.1, 0.3), (0, 1), (0.01, 0.5), 2000),
    "clean": ((0.3, 0.5), (0, 1), 0.01, 2000),
    "fast": ((8.0, 20.0), (0, 1), 0.1, 1000),
    "weak": ((0.01, 0.02), (0, 1), 3.0, 9000),
    "rare and weak": ((1e-5, 3e-5), (0, 1), 40.0, 20_000),
    "rare and clear": ((1e-9, 1e-8), (0, 1), 0.2, 500),
    "one level": ((0.01, 0.02), (1, 1), (1.0, 2.0), 1000),
    "one sample": ((0.1, 0.2), (0, 1), 0.5, 1),
}
both_samplings = pytest.mark.parametrize("sampling", TOLERANCE)


def draw(case, sampling):
    rates, levels, noise, n = CASES[case]
    model = ht.Model(np.multiply(rates, 1e3), levels, noise, 1e-3, sampling)
    z = model.simulate(n, seed=3).values
    if case == "rare and clear":
        z[200:300] = 1 - z[200:300]
    return model, z


def with_rates(model, rates):
    return ht.Model(rates, model.levels, model.noise_sd, model.dt, model.sampling)


def assert_matches_twin(model, z):
    tolerance, m = TOLERANCE[model.sampling], twin.matrices(model, z)
    loglik, filtered = twin.forward(model, m)
    assert abs(model.loglik(z) - loglik) <= tolerance * len(z) / 10
    np.testing.assert_allclose(model.filter(z), filtered, rtol=0, atol=tolerance)
    np.testing.assert_allclose(model.smooth(z), twin.smoothed(m, filtered), rtol=0, atol=tolerance)
    return m


@both_samplings
@pytest.mark.parametrize("case", CASES)
def test_passes_match_the_twin(case, sampling):
    model, z = draw(case, sampling)
    m = assert_matches_twin(model, z)
    np.testing.assert_array_equal(model.decode(z), twin.viterbi(model, m))


@both_samplings
def test_gaps_and_far_tails_match_the_twin(sampling):
    model, z = draw("ordinary", sampling)
    z[:5] = z[300:1400] = z[-1] = np.nan
    z[[100, 2000, 2001, 2500]] = 7, -5, 6, 3.6
    assert_matches_twin(model, z)


@pytest.mark.parametrize(
    "model",
    [
        ht.Model.counts((0.05, 0.1), (0.5, 3), 1.0),
        ht.Model.counts((0.3, 0.1), (0.01, 60), 1.0),
        ht.Model.counts((0.05, 0.1), (900, 700), 1.0),
        ht.Model.counts((0.05, 0.1), (20, 40), 1.0, "point"),
        ht.Model.binary((0.05, 0.1), (0.02, 0.2), 1.0, levels=(5, -3)),
    ],
    ids=repr,
)
def test_counts_and_readouts_match_the_twin(model):
    z = model.simulate(1500, seed=1).values
    z[40:50] = np.nan
    assert_matches_twin(model, z)
    z[7] = 0.5
    with pytest.raises(ht.DataError, match="index 7"):
        model.loglik(z)


@both_samplings
@pytest.mark.parametrize("case", CASES)
def test_score_and_sensitivity_match_finite_differences(case, sampling):
    model, z = draw(case, sampling)
    z[10:30] = np.nan
    score, sensitivity = model.score(z), model.sensitivity(z)
    for p, shift in enumerate(1e-4 * np.eye(2)):
        up, down = (with_rates(model, model.rates * np.exp(s)) for s in (shift, -shift))
        rate = model.rates[p]
        slope = (up.loglik(z) - down.loglik(z)) / 2e-4
        assert score[p] * rate == pytest.approx(slope, rel=1e-5, abs=2e-5)
        slopes = (up.filter(z) - down.filter(z))[:, 0] / 2e-4
        np.testing.assert_allclose(sensitivity[:, p] * rate, slopes, rtol=0, atol=2e-6)


@given(st.lists(st.floats(0, 1), min_size=5, max_size=5), st.integers(0, 10**6))
def test_an_integrated_sample_counts_the_same_in_a_trace_of_any_length(shares, seed):
    """The table's reach follows the length, and gaps add length but no evidence."""
    up, down, noise, ratio, n = np.geomspace([1e-4, 1e-4, 3e-3, 0.3, 2], [2, 2, 3, 3, 400], 101)[
        (100 * np.array(shares)).astype(int), range(5)
    ]
    model = ht.Model((up, down), (5, 4), (noise, noise * ratio), 1.0)
    z = model.simulate(int(n), seed).values
    z += 2 * noise * np.random.default_rng(seed).standard_normal(len(z))
    longer = np.r_[z, np.full(100_000, np.nan)]
    assert model.loglik(longer) == pytest.approx(model.loglik(z), abs=1e-6 + 1e-7 * len(z))
    np.testing.assert_allclose(
        model.score(longer) * model.rates, model.score(z) * model.rates, rtol=0, atol=2e-5
    )


def test_equally_likely_paths_give_one_jump():
    model = ht.Model((0.01, 0.01), (0, 1), 0.2, 1.0, "point")
    z = np.r_[np.zeros(50), np.full(5000, np.nan), np.ones(50)]
    assert np.count_nonzero(np.diff(model.decode(z))) == 1


@both_samplings
@pytest.mark.parametrize("case", ["ordinary", "rare and weak"])
def test_threads_change_no_bit(case, sampling):
    model, _ = draw(case, sampling)
    z = model.simulate(400_003, seed=1, threads=1).values
    assert np.array_equal(z, model.simulate(400_003, seed=1, threads=3).values)
    for name in "loglik", "score", "filter", "sensitivity", "smooth", "decode":
        alone = getattr(model, name)(z, threads=1)
        for threads in 2, 5:
            assert np.array_equal(alone, getattr(model, name)(z, threads=threads))


SIMD_SCRIPT = """
import sys, numpy as np, hidden_telegraph as ht
parts = []
for sampling in "point", "integrated":
    m = ht.Model((0.02, 0.05), (0, 1), (0.2, 0.3), 1.0, sampling)
    z = m.simulate(20_000, seed=1).values
    z[50], z[90] = np.nan, 30
    passes = m.loglik, m.score, m.filter, m.sensitivity, m.smooth, m.decode
    parts += [np.ravel(each(z)) for each in passes]
np.save(sys.argv[1], np.concatenate(parts))
"""


def test_every_instruction_set_agrees(tmp_path):
    results = []
    for level in "best", "avx2", "baseline":
        file, env = tmp_path / f"{level}.npy", os.environ | {"HIDDEN_TELEGRAPH_SIMD": level}
        subprocess.run([sys.executable, "-c", SIMD_SCRIPT, file], env=env, check=True)
        results.append(np.load(file))
    for other in results[1:]:
        np.testing.assert_allclose(other, results[0], rtol=1e-9, atol=1e-9)


def test_filter_and_sensitivities_tend_to_equation_2():
    """Milstein's scheme for (2) and its derivative, on a fine grid of one path."""
    (lam, mu), (y1, y2), fine = (1.0, 0.5), (0.0, 2.0), 2.0**-14
    b = y1 - y2
    z = ht.Model.continuous((lam, mu), (y1, y2), 1.0, fine).simulate(2**17, seed=2).values
    pi = mu / (lam + mu)
    dots, path = np.array([-mu, lam]) / (lam + mu) ** 2, np.empty((len(z), 3))
    for k, dx in enumerate(z * fine):
        spread, tilt, innovation = pi * (1 - pi), 1 - 2 * pi, dx - (y2 + b * pi) * fine
        ito = b * b * (innovation**2 - fine) / 2
        forcing = np.array([-pi, 1 - pi]) - (lam + mu + b * b * spread) * dots
        dots = dots + forcing * fine + dots * (b * tilt * innovation + ito * (tilt**2 - 2 * spread))
        pi += (mu - (lam + mu) * pi) * fine + b * spread * innovation + ito * spread * tilt
        path[k] = pi, *dots
    errors = []
    for block in 2048, 128, 8:
        model = ht.Model.continuous((lam, mu), (y1, y2), 1.0, fine * block)
        coarse = z.reshape(-1, block).mean(axis=1)
        ours = np.c_[model.filter(coarse)[:, 0], model.sensitivity(coarse)]
        errors.append(np.sqrt(np.mean((ours - path[block - 1 :: block]) ** 2, axis=0)))
    assert np.all(errors[1] < errors[0] / 4)
    assert np.all(errors[2] < errors[1] / 4)
    assert np.all(errors[2] < 1e-3)


@pytest.mark.parametrize(("rates", "noise"), [((0.02, 0.01), 1.0), ((2e-4, 4e-4), 5.0)])
def test_fisher_information_is_the_variance_of_the_score(rates, noise):
    n, replications = int(40 / rates[0]), 150
    model = ht.Model(np.multiply(rates, 10), (0, 1), noise, 0.1)
    scores = np.array([model.score(model.simulate(n, seed).values) for seed in range(replications)])
    products = scores[:, :, None] * scores[:, None, :] / (n * model.dt)
    error = products.std(axis=0) / np.sqrt(replications)
    assert np.all(np.abs(model.fisher_information() - products.mean(axis=0)) < 3.5 * error)


def test_fisher_information_of_a_clear_signal_is_that_of_its_dwells():
    model = ht.Model((1.0, 3.0), (0, 1), 0.01, 1e-7)
    expected = np.diag(np.divide(model.occupancy, model.rates))
    np.testing.assert_allclose(model.fisher_information(), expected, rtol=0.02, atol=1e-3)
