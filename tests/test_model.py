"""Properties that hold for any parameters, and the simulator against the paper's equations."""

import pickle

import hidden_telegraph as ht
import numpy as np
import pytest
import twin
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats


def powers(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


def pairs(values):
    return st.tuples(values, values)


samplings = st.sampled_from(["integrated", "point"])
seeds = st.integers(0, 2**32)


@st.composite
def models(draw, rates=None):
    dt, noise = draw(powers(-6, 3)), draw(powers(-4, 3))
    rates = np.divide(draw(pairs(rates or powers(-9, 1.5))), dt)
    sds = noise, noise * draw(st.just(1.0) | powers(-1, 1))
    return ht.Model(rates, draw(pairs(st.floats(-10, 10))), sds, dt, draw(samplings))


@given(models(), models(), seeds)
def test_probabilities_stay_probabilities_even_on_another_models_data(model, other, seed):
    z = other.simulate(700, seed).values
    for rows in model.filter(z), model.smooth(z):
        assert np.all((rows >= 0) & (rows <= 1))
        np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=0, atol=1e-12)
    assert np.isfinite([model.loglik(z), *model.score(z), *model.sensitivity(z).ravel()]).all()


def assert_same_passes(first, second, z, w, *, shift=0.0, order=slice(None), time=1.0):
    tolerance = 1e-8 if first.sampling == "point" else 2e-6
    assert second.loglik(w) + shift == pytest.approx(first.loglik(z), abs=tolerance * len(z))
    np.testing.assert_allclose(second.filter(w)[:, order], first.filter(z), atol=tolerance)
    np.testing.assert_allclose(second.smooth(w)[:, order], first.smooth(z), atol=tolerance)
    scores = second.score(w)[order] / time, first.score(z)
    np.testing.assert_allclose(*np.multiply(scores, first.rates), atol=tolerance * len(z))


@given(models(), seeds)
def test_swapping_the_labels_changes_nothing(model, seed):
    z, back = model.simulate(500, seed).values, slice(None, None, -1)
    pieces = model.rates[back], model.levels[back], model.noise_sd[back]
    assert_same_passes(model, ht.Model(*pieces, model.dt, model.sampling), z, z, order=back)


@given(models(), seeds, powers(-15, 9), st.sampled_from([-1, 1]), powers(-6, 6))
def test_units_of_signal_and_time_change_nothing(model, seed, gain, sign, time):
    z = model.simulate(500, seed).values
    levels, sds = np.multiply(model.levels, sign * gain), np.multiply(model.noise_sd, gain)
    scaled = ht.Model(np.divide(model.rates, time), levels, sds, model.dt * time, model.sampling)
    assert_same_passes(model, scaled, z, sign * gain * z, shift=len(z) * np.log(gain), time=time)


@given(models())
def test_transition_matrix_solves_kolmogorovs_equation(model):
    np.testing.assert_allclose(model.transition_matrix, twin.transition(model), rtol=1e-9)


def assert_mean(draws, expected, variance=None):
    error = np.sqrt((np.var(draws) if variance is None else variance) / len(draws))
    assert abs(np.mean(draws) - expected) <= 4.5 * error + 1e-12


@given(pairs(powers(-1.5, 0.3)), pairs(st.floats(-5, 5)), powers(-3, 3), seeds)
def test_hidden_signal_obeys_equations_4_to_7(rates, levels, dt, seed):
    (lam, mu), (y1, y2), lag = rates, levels, 3
    model = ht.Model(np.divide(rates, dt), levels, 0.0, dt, "point")
    drawn = model.simulate(1 + lag, seed, replications=4000)
    first, later, y = drawn.states[:, 0], drawn.states[:, lag], drawn.values
    total, decay = lam + mu, np.exp(-(lam + mu) * lag)
    assert_mean(first, lam / total, lam * mu / total**2)
    for state, leaving in enumerate(rates):
        moved = leaving / total * (1 - decay)
        assert_mean(later[first == state] != state, moved, moved * (1 - moved))
    mean, spread = (y1 * mu + y2 * lam) / total, (y2 - y1) ** 2 * lam * mu / total**2
    assert_mean(y[:, 0], mean)
    assert_mean(y[:, 0] * y[:, lag], mean**2 + spread * decay)


def test_dwells_are_exponential_and_samples_are_their_exact_integrals():
    model = ht.Model((700.0, 2000.0), (-1, 3), 0.0, 1e-3)
    drawn = model.simulate(40_000, seed=4)
    edges = np.r_[0, drawn.jump_times, 40.0]
    states = (np.arange(len(edges) - 1) + drawn.states[-1] + len(drawn.jump_times)) % 2
    for state, rate in enumerate(model.rates):
        dwells = np.diff(edges)[:-1][states[:-1] == state]
        assert stats.kstest(dwells * rate, "expon").pvalue > 1e-3
    area = np.r_[0, np.cumsum(np.diff(edges) * np.take(model.levels, states))]
    grid = np.arange(40_001) * model.dt
    np.testing.assert_allclose(drawn.path, np.interp(grid, edges, area), atol=1e-9)
    assert np.array_equal(drawn.states, states[np.searchsorted(edges[1:-1], grid[1:])])


def test_noise_is_gaussian_with_each_states_size():
    drawn = ht.Model((0.01, 0.02), (0, 5), (0.3, 0.7), 1, "point").simulate(100_000, seed=1)
    residuals = (drawn.values - 5 * drawn.states) / np.where(drawn.states, 0.7, 0.3)
    assert stats.kstest(residuals, "norm").pvalue > 1e-3
    assert_mean(residuals[1:] * residuals[:-1], 0)


def test_a_seed_fixes_every_row_whatever_the_length_and_number():
    model = ht.Model.continuous((1, 0.5), (0, 3), sigma=1.0, dt=0.04)
    assert model.noise_sd == (5.0, 5.0)
    rows = model.simulate(20_000, 7, replications=3).values
    assert np.array_equal(rows[0], model.simulate(50_000, 7).values[:20_000])
    assert np.array_equal(rows[:2, :99], model.simulate(99, 7, replications=2).values)
    assert abs(np.corrcoef(np.diff(rows))[0, 1]) < 0.04
    fresh = model.simulate(10)
    assert np.array_equal(fresh.values, model.simulate(10, fresh.seed).values)


def test_a_model_is_a_frozen_value():
    model = ht.Model((1, 2), (0, 1), (0.3, 0.4), 0.01, "point")
    copy = pickle.loads(pickle.dumps(model))
    assert copy == model != ht.Model((1, 2), (0, 1), (0.3, 0.4), 0.01)
    assert hash(copy) == hash(model)
    with pytest.raises(AttributeError):
        model.dt = 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rates": (-1, 1)}, "rates"),
        ({"rates": (np.nan, 1)}, "rates"),
        ({"rates": (1, 2, 3)}, "rates"),
        ({"levels": (0, np.inf)}, "levels"),
        ({"noise_sd": -1}, "noise_sd"),
        ({"dt": 0}, "dt"),
        ({"sampling": "auto"}, "sampling"),
    ],
)
def test_senseless_parameters_are_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        ht.Model(**{"rates": (1, 1), "levels": (0, 1), "noise_sd": 1, "dt": 1} | change)


def test_requests_past_memory_are_refused():
    with pytest.raises(ht.TooLargeError, match="samples"):
        ht.Model((1, 1), (0, 1), 1, 1e-3).simulate(10**15)
    with pytest.raises(ht.TooLargeError, match="jumps"):
        ht.Model((1e12, 1e12), (0, 1), 1, 1).simulate(1000)
