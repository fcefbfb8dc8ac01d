"""Filters and correlated noise: the model against a NumPy twin, the fit against a known truth."""

import itertools
import pickle

import cbor2
import hidden_telegraph as ht
import instruments
import numpy as np
import pytest
from scipy import linalg, stats

RATES, LEVELS, DT, BLOCK = np.array([10.0, 20.0]), (5.0, 3.0), 1e-3, 3
# Its edge is half way in the middle of the block after the jump's.
REGRESSION = {
    "origin": 0.0,
    "unit": 1.0,
    "intercept": 0.0,
    "weights": [0.1, 0.36, 0.1],
    "log_sds": [-1.6, 0.1, 0.4, 0.2],
    "feedback": [0.4, 0.05, -0.02, 0.01],
}


def model(rates=RATES, **changes):
    """Only a fit makes such a model, so this edits the stored form of a plain one."""
    (stored,) = ht.Model(rates, LEVELS, 1.0, DT)._core.__getnewargs__()
    blockwise = {"size": BLOCK, "regression": REGRESSION}
    instrument = {
        "coarse": blockwise,
        "fine": blockwise,
        "low_pass": {"poles": 1, "time_constant": 2.2},
        "colour": [0.6, -0.3],
        "relative_sd": [0.2, 0.2],
    }
    state = cbor2.loads(stored[1:]) | {"noise": {"Correlated": instrument | changes}}
    return ht.Model._wrap(ht._core.Model(stored[:1] + cbor2.dumps(state)))


@pytest.fixture(scope="module")
def z():
    case = instruments.draw("one_pole", 1, 6000, rates=RATES * DT, tau=3, noise=0.3)
    case.samples[[100, 2000, 2001, *range(4000, 4050)]] = np.nan
    return LEVELS[0] + np.diff(LEVELS) * case.samples


def matrices(z, rates):
    """Each block's matrix between pairs of states, numbered 2 · older + newer."""
    blocks = np.ma.masked_invalid((z - LEVELS[0]) / np.diff(LEVELS)).reshape(-1, BLOCK)
    x = np.where(2 * blocks.count(axis=1) >= BLOCK, blocks.mean(axis=1).filled(0), np.nan)
    surprise = np.convolve(
        np.r_[[np.nan] * 4, x], np.r_[1, -np.r_[REGRESSION["feedback"]]], "valid"
    )
    step = linalg.expm(np.array([[-1, 1], [1, -1]]) * rates[:, None] * BLOCK * DT)
    base, tilt, jump, after = REGRESSION["log_sds"]
    m = np.zeros((len(x), 4, 4))
    for oldest, old, new in itertools.product((0, 1), repeat=3):
        excess = jump if new != old else tilt * (2 * new - 1) + after * (old != oldest)
        mean = np.dot(REGRESSION["weights"], [new, old, oldest])
        density = stats.norm.pdf(surprise, mean, np.exp(base + excess)) / abs(np.diff(LEVELS))
        m[:, 2 * oldest + old, 2 * old + new] = step[old, new] * np.nan_to_num(density, nan=1.0)
    return m


def sweep(m, belief, best=False):
    """The normalised belief after each matrix, and the log of all that was divided out."""
    beliefs, loglik = [], 0.0
    for matrix in m:
        belief = (belief[:, None] * matrix).max(axis=0) if best else belief @ matrix
        loglik += np.log(belief.sum())
        beliefs.append(belief := belief / belief.sum())
    return np.array(beliefs), loglik


def forward(z, rates=RATES, best=False):
    return sweep(matrices(z, rates), np.array([rates[1], 0, 0, rates[0]]) / rates.sum(), best)


def both_ways(z, best):
    futures, _ = sweep(matrices(z, RATES)[:0:-1].transpose(0, 2, 1), np.ones(4), best)
    joint = forward(z, best=best)[0] * np.vstack([futures[::-1], np.ones(4)])
    return joint / joint.sum(axis=1, keepdims=True)


def per_sample(rows, delay, first):
    return np.concatenate([[first] * delay, np.repeat(rows, BLOCK, axis=0)[:-delay]])


def test_likelihood_and_score(z):
    assert model().loglik(z) == pytest.approx(forward(z)[1], abs=1e-8)
    slopes = [
        (forward(z, RATES + d)[1] - forward(z, RATES - d)[1]) / 2e-3 for d in 1e-3 * np.eye(2)
    ]
    np.testing.assert_allclose(model().score(z), slopes, atol=1e-6)


def test_the_filter_waits_for_each_block_to_end(z):
    high = forward(z)[0][:, 1::2].sum(axis=1)
    np.testing.assert_allclose(
        model().filter(z)[:, 1], per_sample(high, BLOCK - 1, 1 / 3), atol=1e-9
    )


def test_smoother_and_decoder_put_jumps_before_the_filter(z):
    # The edge is half way 4.5 samples into the blocks, and the filter accounts for 1.5 of them.
    high = both_ways(z, best=False)[:, 1::2].sum(axis=1)
    np.testing.assert_allclose(model().smooth(z)[:, 1], per_sample(high, 3, high[0]), atol=1e-9)
    states = both_ways(z, best=True).argmax(axis=1) % 2
    np.testing.assert_array_equal(model().decode(z), per_sample(states, 3, states[0]))


def test_simulated_noise_has_the_stated_size_and_colour():
    n = 200_000
    noise = model(rates=(1e-9, 1e3)).simulate(n, seed=1).values - LEVELS[0]
    correlations = [np.mean(noise[lag:] * noise[:-lag]) / noise.var() for lag in (1, 2)]
    expected = [0.6, 0.6**2 - 0.3 * (1 - 0.6**2)]
    np.testing.assert_allclose(correlations, expected, atol=6 / np.sqrt(n))
    assert noise.std() == pytest.approx(0.4, rel=6 / np.sqrt(n))


def test_simulation_does_not_depend_on_length_or_threads():
    long = model().simulate(70_000, seed=2, threads=2).values
    np.testing.assert_array_equal(long[:40_000], model().simulate(40_000, seed=2, threads=1).values)


def test_storage():
    assert pickle.loads(pickle.dumps(model())) == model()
    for damage in (
        {"colour": [1.5]},
        {"fine": {"size": 0, "regression": REGRESSION}},
        {"low_pass": {"poles": 9, "time_constant": 1.0}},
    ):
        with pytest.raises(ValueError, match="damaged"):
            model(**damage)


@pytest.mark.parametrize("row", ["one_pole", "bessel", "pink"])
def test_the_default_fit_is_unbiased_with_honest_errors(row):
    cases = [instruments.draw(row, seed, 50_000) for seed in range(16)]
    fits = [ht.fit(case.samples, **case.arguments) for case in cases]
    assert {str(fit.status) for fit in fits} == {"ok"}
    misses = np.array(
        [
            np.log(fit.rates / case.rates) * fit.rates / fit.rates_se
            for fit, case in zip(fits, cases, strict=True)
        ]
    )
    # The two rates of a trace may err together, so they count as one draw.
    assert abs(misses.mean()) < 3.5 / np.sqrt(len(cases))
    assert abs(misses.std() - 1) < 3.5 / np.sqrt(2 * len(cases))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "maker", [instruments.filtered_noise, instruments.pink_noise, instruments.too_fast_for_filter]
)
def test_no_rates_are_given_where_there_are_none(maker):
    cases = (instruments.draw(maker.__name__, seed, 20_000) for seed in range(10))
    statuses = [str(ht.fit(case.samples, **case.arguments).status) for case in cases]
    assert sum(status in instruments.MISFITS[maker] for status in statuses) >= 9
