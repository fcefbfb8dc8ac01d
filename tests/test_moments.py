"""Φ and the method of moments."""

import pickle

import hidden_telegraph as ht
import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

MODEL = ht.Model.continuous((1, 0.5), (0, 3), sigma=1, dt=0.02)
KNOWN = {"levels": MODEL.levels, "noise_sd": MODEL.noise_sd}
magnitudes = st.floats(-12, 6).map(lambda power: 10.0**power)


@settings(max_examples=200)
@given(magnitudes)
def test_phi_and_its_derivative_match_mpmath(x):
    with mpmath.workdps(80):
        exact, fall = mpmath.mpf(x), mpmath.exp(-mpmath.mpf(x))
        value = 1 / exact - (1 - fall) / exact**2
        slope = (2 / exact - 1) / exact**2 - (2 / exact**3 + 1 / exact**2) * fall
    assert ht.phi(x) == pytest.approx(float(value), rel=1e-14, abs=0)
    assert ht.phi_derivative(x) == pytest.approx(float(slope), rel=1e-13, abs=0)


@given(magnitudes)
def test_phi_falls_from_a_half_to_zero(x):
    assert 0.5 >= ht.phi(x) > ht.phi(x + 1e-13 * (1 + x)) > 0
    assert ht.phi([0, np.inf]).tolist() == [0.5, 0]


@given(st.floats(1e-300, 0.5) | magnitudes.map(ht.phi))
def test_phi_inverse_undoes_phi(y):
    assert ht.phi(ht.phi_inverse(y)) == pytest.approx(y, rel=1e-14, abs=0)
    assert np.isnan(ht.phi_inverse([-y, 0.6, np.nan])).all()


def test_condition_m_is_the_printed_inequality():
    assert ht.condition_m((0, 1), (3.3, 9))
    assert not ht.condition_m((0, 1), (3.2, 9))
    assert not ht.condition_m((0, 1), (3.3, 9), order=3)
    assert ht.condition_m((0, 2), (3.3, 9), sigma=2)


def printed_moments(z, dt, y1, y2, c0, c1):
    """Equations (11) to (16) and (21), for unit noise and a whole number T."""
    x = np.concatenate([[0], np.cumsum(z * dt)])[:: round(1 / dt)]
    mean, zeta = x[-1] / (len(x) - 1), np.mean(np.diff(x) ** 2) - 1
    eta = (mean - y1) * (y2 - mean)
    floored = max(eta, (y2 - y1) ** 2 * c0**2 / (8 * c1**2))

    def excess(a):
        return mean**2 + 2 * floored * (1 / a - (1 - np.exp(-a)) / a**2) - zeta

    solved = excess(2 * c0) * excess(2 * c1) < 0
    beta = brentq(excess, 2 * c0, 2 * c1, xtol=1e-14) if solved else c0 + c1
    return zeta, eta, beta, solved, np.array([mean - y1, y2 - mean]) / (y2 - y1) * beta


def test_moments_match_a_transcription_of_the_paper():
    outcomes = set()
    for seed in range(40):
        levels, n = [(0, 3), (2, -1), (1, 1.5)][seed % 3], [1010, 20_000][seed % 2]
        z = ht.Model.continuous((1, 0.5), levels, 1, 0.02).simulate(n, seed).values
        got = ht.moments(z, 0.02, levels=levels, noise_sd=50**0.5, bounds=(0.1, 5), block=1.0)
        zeta, eta, beta, solved, rates = printed_moments(z, 0.02, *levels, 0.1, 5)
        assert [got.zeta, got.eta, got.beta] == pytest.approx([zeta, eta, beta], rel=1e-9)
        assert got.solved == solved
        assert got.raw_rates == pytest.approx(rates, rel=1e-9)
        assert got.rates == pytest.approx(np.clip(rates, 0.1, 5), rel=1e-9)
        outcomes.add((got.solved, eta > 0))
    assert {(True, True), (False, True), (False, False)} <= outcomes


def test_an_unsolved_equation_without_bounds_gives_nan():
    with pytest.warns(ht.FitWarning, match="no solution"):
        got = ht.moments(np.full(5000, 1.5), 0.02, **KNOWN, block=1.0)
    assert not got.solved
    assert np.isnan(got.rates).all()
    assert "no solution" in repr(pickle.loads(pickle.dumps(got)))


@pytest.mark.parametrize(
    "model",
    [
        MODEL,
        ht.Model((0.3, 0.1), (5, 4), (0.2, 0.6), 1.0, "point"),
        ht.Model((0.3, 0.1), (0, 1), 0.2, 1.0),
        ht.Model.counts((0.02, 0.05), (1, 4), 1.0),
        ht.Model.binary((0.02, 0.05), (0.05, 0.2), 1.0),
    ],
)
def test_moments_are_centred_and_their_errors_honest(model):
    table = ht.study(model, 100_000, 200, "moments", seed=1).summary()
    assert (table.failed == 0).all()
    assert (table.bias.abs() < 4 * table.bias_se).all()
    assert (abs(table.coverage - 0.95) < 3.5 * np.sqrt(0.95 * 0.05 / 200)).all()


def test_the_chosen_block_ignores_units_and_survives_gaps():
    z = MODEL.simulate(200_000, 2).values
    plain = ht.moments(z, 0.02, **KNOWN)
    scaled = ht.moments(
        1e-12 * z + 1e-6, 2e-8, levels=(1e-6, 1e-6 + 3e-12), noise_sd=50**0.5 / 1e12
    )
    assert scaled.rates == pytest.approx(1e6 * plain.rates, rel=1e-6)
    assert scaled.rates_se == pytest.approx(1e6 * plain.rates_se, rel=1e-5)
    z[::1000] = z[50_000:70_000] = np.nan
    gapped = ht.moments(z, 0.02, **KNOWN)
    assert (abs(gapped.rates - plain.rates) < 2 * gapped.rates_se).all()


@pytest.mark.parametrize(
    ("z", "options", "cause"),
    [
        ([], {}, "empty"),
        ([np.nan] * 99, {}, "without a gap"),
        ([0, 1, np.inf] * 99, {}, "index 2 is infinite"),
        ([0, 1] * 99, {"block": 1e-3}, "less than one sample"),
        ([0, 1] * 99, {"block": 1e300}, "0 blocks"),
        ([0, 1] * 99, {"bounds": (2, 1)}, "0 < c0 < c1"),
        ([0, 1] * 99, {"levels": (1, 1)}, "levels must differ"),
    ],
)
def test_bad_input_is_named(z, options, cause):
    with pytest.raises(ValueError, match=cause):
        ht.moments(z, 0.02, **(KNOWN | options))
