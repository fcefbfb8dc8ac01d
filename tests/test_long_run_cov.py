import csv
from pathlib import Path

import hidden_telegraph as ht
import numpy as np
import pytest
from hidden_telegraph.mest import long_run_cov
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

KERNELS = ["quadratic_spectral", "bartlett", "parzen"]
RULES = ["andrews", "adaptive", "newey_west"]
R_VALUES = list(
    csv.DictReader((Path(__file__).parent / "reference/lrvar.csv").read_text().splitlines())
)


@pytest.fixture(scope="module")
def reference_series():
    """The series of reference/lrvar.R."""
    states = [pow(16807, k, 2**31 - 1) for k in range(1, 9001)]
    shocks = np.reshape(states, (-1, 3)) / (2**31 - 1) - 0.5
    x = shocks.copy()
    for t in range(2, len(x)):
        x[t, 0] = 0.9 * x[t - 1, 0] + shocks[t, 0] - 0.4 * shocks[t - 1, 0]
        x[t, 1] = 0.3 * x[t - 1, 0] - 0.5 * x[t - 1, 1] + shocks[t, 1]
        x[t, 2] = shocks[t, 2] + 0.8 * shocks[t - 2, 2] + 0.5 * shocks[t, 0]
    return x * [1, 7, 0.2] + 10


@pytest.mark.parametrize("case", R_VALUES, ids=lambda case: "-".join(list(case.values())[:5]))
def test_agrees_with_r(reference_series, case):
    x = reference_series[: int(case["rows"]), : int(case["columns"])]
    bandwidth = case["bandwidth"] if case["bandwidth"] in RULES else float(case["bandwidth"])
    cov = long_run_cov(x, case["kernel"], bandwidth, int(case["prewhiten"]), standardize=False)
    expected = np.array(case["lower_triangle"].split(), dtype=float)
    np.testing.assert_allclose(cov[np.tril_indices(len(cov))], expected, rtol=1e-8)


@pytest.mark.parametrize("lags", [0, 4, 12, 13, 700, 2999])
def test_agrees_with_statsmodels(reference_series, lags):
    peer = pytest.importorskip("statsmodels.stats.sandwich_covariance")
    x = reference_series
    expected = peer.S_hac_simple(x - x.mean(axis=0), nlags=lags) / len(x)
    np.testing.assert_allclose(long_run_cov(x, "bartlett", lags + 1, 0), expected, rtol=1e-9)


@pytest.mark.parametrize("bandwidth", [3, 40, 1500])
def test_blocks_and_threads_leave_no_seams(bandwidth):
    x = np.random.default_rng(1).normal(size=(70_001, 2)).cumsum(axis=0) % 7
    centred = x - x.mean(axis=0)
    expected = centred.T @ centred
    for lag in range(1, bandwidth):
        product = centred[lag:].T @ centred[:-lag]
        expected += (1 - lag / bandwidth) * (product + product.T)
    cov = long_run_cov(x, "bartlett", bandwidth, 0, threads=1)
    np.testing.assert_allclose(cov, expected / len(x), rtol=1e-9)
    assert np.array_equal(cov, long_run_cov(x, "bartlett", bandwidth, 0, threads=3))


@pytest.mark.parametrize("rule", RULES)
def test_units_origin_and_layout_do_not_matter(reference_series, rule):
    units = np.array([1e-15, 1.0, 1e9])
    cov = long_run_cov(reference_series, bandwidth=rule)
    moved = np.asfortranarray((reference_series + 1e6) * units)
    np.testing.assert_allclose(
        long_run_cov(moved, bandwidth=rule), cov * np.outer(units, units), rtol=1e-7
    )


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(20, 400),
    kernel=st.sampled_from(KERNELS),
    bandwidth=st.sampled_from(RULES) | st.floats(0, 1e6),
    prewhiten=st.integers(0, 2),
)
def test_is_semidefinite_with_redundant_columns(seed, n, kernel, bandwidth, prewhiten):
    rng = np.random.default_rng(seed)
    a, b = np.diff(rng.standard_t(3, size=(2, n + 1)))
    x = np.column_stack([a, b, a - 2 * b, np.full(n, 0.1)])
    cov = long_run_cov(x, kernel, bandwidth, prewhiten)
    assert np.array_equal(cov, cov.T)
    assert np.linalg.eigvalsh(cov).min() >= -1e-12 * np.abs(cov).max()
    assert not cov[3].any()
    np.testing.assert_allclose(cov[2], cov[0] - 2 * cov[1], atol=1e-9 * x.var())


def test_adaptive_bandwidth_finds_a_slow_signal_under_noise():
    rng = np.random.default_rng(2)
    n, rho = 400_000, 0.98
    x = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n)) + 2 * rng.normal(size=n)
    truth = (1 + rho) / (1 - rho) + 4
    # About 700 lags count, so the estimate's relative error is √(2·700/n) = 6%.
    assert long_run_cov(x, bandwidth="adaptive")[0, 0] == pytest.approx(truth, rel=0.2)
    assert long_run_cov(x)[0, 0] < truth / 3


def test_adaptive_bandwidth_is_andrews_for_a_mild_autoregression():
    x = lfilter([1], [1, -0.5], np.random.default_rng(3).normal(size=(5000, 2)), axis=0)
    assert np.array_equal(long_run_cov(x, bandwidth="adaptive"), long_run_cov(x))


NOISE = np.random.default_rng(4).normal(size=(50, 2))


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        (
            np.where(np.arange(100).reshape(50, 2) == 15, np.nan, NOISE),
            {},
            ht.DataError,
            "row 7, column 1",
        ),
        ([], {}, ht.DataError, "at least 2 rows"),
        (np.empty((5, 0)), {}, ht.DataError, "no columns"),
        (NOISE.T, {}, ht.DataError, "needs at least 53 rows"),
        (np.ones((2, 5000)), {}, ht.TooLargeError, "time must run down the rows"),
        (NOISE[None], {}, ht.DataError, "shape"),
        (NOISE * 1j, {}, ht.DataError, "complex"),
        (NOISE * 1e200, {}, ht.DataError, "overflows"),
        (NOISE, {"kernel": "box"}, ValueError, "'bartlett'"),
        (NOISE, {"bandwidth": None}, ValueError, "'andrews'"),
        (NOISE, {"bandwidth": -1}, ValueError, "not negative"),
        (NOISE, {"prewhiten": -1}, ValueError, "prewhiten"),
        (NOISE, {"prewhiten": 2**62}, ht.TooLargeError, "limit"),
    ],
)
def test_refusals_name_the_cause(x, options, error, message):
    with pytest.raises(error, match=message):
        long_run_cov(x, **options)
