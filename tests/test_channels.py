import json
import pickle

import hidden_telegraph as ht
import instruments
import numpy as np
import pytest
from scipy import optimize, special, stats
from scipy.signal import lfilter

RATES = (0.02, 0.05)
LEVELS = np.array([[1.0, 0.5], [1.8, 1.1]])
NOISE = np.array([[0.8, -0.3], [-0.3, 0.5]])


def recording(seed, n=30_000, levels=LEVELS, noise=NOISE, sampling="integrated"):
    share = ht.Model(RATES, (0, 1), 0.0, 1.0, sampling=sampling).simulate(n, seed=seed).values
    rng = np.random.default_rng(seed)
    errors = rng.multivariate_normal(np.zeros(len(noise)), noise, size=n, method="cholesky")
    return levels[0] + np.outer(share, levels[1] - levels[0]) + errors


def as_complex(z):
    return z[:, 0] + 1j * z[:, 1]


def joint_loglik(z, rates, levels, noise):
    """The likelihood of point samples, as a product of transfer matrices taken in pairs."""
    occupancy = np.array(rates[::-1]) / sum(rates)
    step = occupancy + np.exp(-sum(rates)) * (np.eye(2) - occupancy)
    densities = np.transpose([stats.multivariate_normal.logpdf(z, at, noise) for at in levels])
    logs = np.log(step) + densities[:, None, :]
    while len(logs) > 1:
        logs = np.logaddexp.reduce(logs[::2, :, :, None] + logs[1::2, None], axis=2)
    return special.logsumexp(np.log(occupancy)[:, None] + logs[0])


def test_the_fit_is_the_joint_maximum():
    z = recording(0, 2048, sampling="point")
    result = ht.fit(z, 1.0, channels=2, sampling="point", noise="white")
    assert result.loglik == pytest.approx(
        joint_loglik(z, result.rates, result.levels, result.noise_cov), abs=0.02
    )

    def loss(u):
        root = np.array([[u[6], 0], [u[7], u[8]]])
        return -joint_loglik(z, np.exp(u[:2]), u[2:6].reshape(2, 2), root @ root.T)

    start = [*np.log(RATES), *LEVELS.ravel(), *np.linalg.cholesky(NOISE)[np.tril_indices(2)]]
    best = optimize.minimize(loss, start, options={"gtol": 1e-3})
    assert result.loglik == pytest.approx(-best.fun, abs=0.03)
    np.testing.assert_allclose((result.rates - np.exp(best.x[:2])) / result.rates_se, 0, atol=0.05)
    np.testing.assert_allclose(
        (result.levels - best.x[2:6].reshape(2, 2)) / result.levels_se, 0, atol=0.2
    )


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("turn", [1j, -1, np.exp(0.7j), 1e-15 * np.exp(4j), 1e9 * np.exp(-2j)])
def test_rotating_the_plane_changes_nothing(turn, centred):
    z = as_complex(recording(1))
    z = z - centred * z.mean()
    base, turned = ht.fit(z, 1.0), ht.fit(z * turn, 1.0)
    np.testing.assert_allclose(turned.rates, base.rates, rtol=1e-4 if centred else 1e-7)
    np.testing.assert_allclose(turned.rates_se, base.rates_se, rtol=1e-3)
    np.testing.assert_allclose(turned.levels / turn, base.levels, atol=1e-4)
    np.testing.assert_allclose(turned.levels_se / abs(turn), base.levels_se, rtol=1e-3)
    assert abs(base.levels[0]) < abs(base.levels[1])


def test_errors_are_honest_and_smaller_than_one_channels():
    runs, results, alone = 150, [], []
    for seed in range(runs):
        z = recording(seed, 10_000)
        results.append(ht.fit(z, 1.0, channels=2))
        alone.append([ht.fit(one, 1.0, noise="white").rates for one in z.T])
    spread = np.std([result.rates for result in results], axis=0)
    assert (spread < np.std(alone, axis=0)).all()
    for name, truth in [("rates", RATES), ("levels", LEVELS)]:
        scores = [(getattr(r, name) - truth) / getattr(r, f"{name}_se") for r in results]
        np.testing.assert_allclose(np.mean(scores, axis=0), 0, atol=4 / np.sqrt(runs))
        np.testing.assert_allclose(np.std(scores, axis=0), 1, atol=3.5 / np.sqrt(2 * runs))
    np.testing.assert_allclose(np.mean([r.noise_cov for r in results], axis=0), NOISE, atol=0.005)


def assert_recovers(result, levels=None):
    assert result.status == "ok"
    np.testing.assert_allclose((result.rates - RATES) / result.rates_se, 0, atol=4)
    if levels is not None:
        np.testing.assert_allclose((result.levels - levels) / result.levels_se, 0, atol=4.5)


def test_a_channel_of_pure_noise_cancels_that_noise():
    levels = np.array([[0, 0, 0], [1, 0, 0]])
    noise = np.array([[100.04, 100, 0], [100, 100, 0], [0, 0, 1]])
    z = recording(2, levels=levels, noise=noise)
    result = ht.fit(z, 1.0, channels=3, noise="white")
    assert_recovers(result, levels)
    np.testing.assert_allclose(result.rates, ht.fit(z @ [1, -1, 0], 1.0, noise="white").rates, 1e-3)
    assert result.snr == pytest.approx(5, rel=0.03)


@pytest.mark.parametrize("sampling", ["point", "integrated"])
def test_a_huge_step_keeps_its_small_noise(sampling):
    result = ht.fit(recording(3, noise=NOISE * 1e-8, sampling=sampling), 1.0, channels=2)
    assert_recovers(result, LEVELS)
    np.testing.assert_allclose(result.noise_cov * 1e8, NOISE, atol=0.03)


def test_slow_noise_across_the_signal_does_not_distract():
    z = recording(4, levels=np.array([[20, 0], [21, 0]]), noise=np.eye(2) * 0.2)
    z[:, 1] += lfilter([1], [1, -0.999], np.random.default_rng(0).normal(size=len(z)))
    assert_recovers(ht.fit(as_complex(z) * np.exp(0.5j), 1.0))


def test_a_filter_on_both_channels_is_modelled():
    z = lfilter([0.35], [1, -0.65], recording(12, 100_000), axis=0)[100:]
    result = ht.fit(z, 1.0, channels=2)
    assert result.noise == "correlated"
    assert_recovers(result, LEVELS)


def turning(seed, **fixed):
    return instruments.draw("turning", seed, 30_000, rates=RATES, **fixed)


TIME = np.linspace(0, 1, 30_000)


@pytest.mark.parametrize("levels", [(0, 1), (-0.4, 0.6), (4, 4 + 1j)])
@pytest.mark.parametrize(
    "phase",
    [3 * TIME, -2000 * TIME, 5e4 * TIME, np.pi / 2 * np.arange(len(TIME)), np.sin(7 * TIME)],
)
def test_a_phase_that_moves_is_turned_back(levels, phase):
    case = turning(1, levels=levels, phase=phase)
    result, steady = (
        ht.fit(case.samples, 1.0),
        ht.fit(turning(1, levels=levels, phase=0).samples, 1.0),
    )
    assert (result.status, "phase" in result.findings[0]) == ("ok", True)
    assert "phase" not in " ".join(steady.findings)
    np.testing.assert_allclose(result.rates, steady.rates, rtol=0.05)
    np.testing.assert_allclose(abs(result.levels), np.abs(levels), atol=0.1)
    assert np.mean(pickle.loads(pickle.dumps(result)).states(case.samples) == case.states) > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_a_carrier_is_turned_back_with_few_switches_to_go_by(seed):
    fixed = {"rates": (0.004, 0.01), "levels": (1, 2 + 0.5j)}
    steady, turned = (
        ht.fit(instruments.draw("turning", seed, 4000, phase=phase, **fixed).samples, 1.0)
        for phase in (0, np.linspace(0, 9, 4000))
    )
    assert turned.status == "ok"
    np.testing.assert_allclose(turned.rates, steady.rates, rtol=0.1)


def test_pooled_traces_need_not_share_a_phase():
    cases = [turning(seed, levels=(1, 2), phase=0) for seed in range(4)]
    result = ht.fit([case.samples for case in cases], 1.0)
    assert_recovers(result)
    assert np.mean(np.array(result.states()) == [case.states for case in cases]) > 0.95


def test_a_phase_too_restless_to_follow_is_named():
    walk = np.cumsum(np.random.default_rng(0).normal(0, 0.08, len(TIME)))
    with pytest.warns(ht.FitWarning, match="phase"):
        assert ht.fit(turning(2, levels=(0, 1), phase=walk).samples, 1.0).status == "not_two_state"


def test_constant_and_repeated_channels_add_nothing():
    x = recording(5)[:, 1]
    alone = ht.fit(x, 1.0)
    for z in (x[:, None], np.column_stack([x, np.full(len(x), 0.1), 3 * x])):
        np.testing.assert_allclose(
            ht.fit(z, 1.0, channels=z.shape[1]).rates, alone.rates, rtol=1e-4
        )


def test_every_layout_gives_one_answer():
    z = np.round(recording(6, 150_000) * 100)
    base = ht.fit(z, 1.0, channels=2, threads=1)
    for same in (z.astype(np.int16), z.T.copy(), [z[:, 0], z[:, 1]], as_complex(z).astype("c8")):
        assert np.array_equal(ht.fit(same, 1.0, channels=2, threads=3).rates, base.rates)


def test_pools_gaps_times_and_known_levels():
    first, second = as_complex(recording(7)), as_complex(recording(8, 5000))
    first.imag[::7] = np.nan
    pooled = ht.fit([first, second], 1.0)
    assert_recovers(pooled, as_complex(LEVELS))
    assert pooled.n_samples == np.isfinite(first).sum() + len(second)
    assert [len(states) for states in pooled.states()] == [len(first), len(second)]
    kept = np.flatnonzero(np.isfinite(first))
    assert_recovers(ht.fit(first[kept], times=kept), as_complex(LEVELS))
    known = ht.fit(first, 1.0, levels=as_complex(LEVELS)[::-1])
    np.testing.assert_allclose((known.rates - RATES[::-1]) / known.rates_se, 0, atol=4)
    assert np.array_equal(known.levels, as_complex(LEVELS)[::-1])


def test_results_decode_print_and_pickle():
    z = as_complex(recording(9, noise=NOISE / 20, sampling="point"))
    truth = ht.Model(RATES, (0, 1), 0.0, 1.0, sampling="point").simulate(len(z), seed=9).states
    result = ht.fit(z, 1.0)
    assert np.mean(result.states() == truth) > 0.999
    assert result.step == pytest.approx(abs(np.diff(result.levels)[0]), rel=1e-5)
    assert "2 channels" in result.summary()
    assert len(result.events()) == np.count_nonzero(np.diff(result.states())) + 1
    assert json.loads(json.dumps(result.to_dict()))["levels"][1][1] == result.levels[1].imag
    bare = pickle.loads(pickle.dumps(result))
    assert np.array_equal(bare.states(z), result.states())
    with pytest.raises(ht.DataError, match="pickled"):
        bare.states()
    z[5] += 1j
    with pytest.raises(ht.DataError, match="changed"):
        result.states()


def test_noise_alone_has_no_rates():
    z = np.random.default_rng(10).normal(size=(20_000, 3))
    with pytest.warns(ht.FitWarning, match="no_switching"):
        result = ht.fit(z, 1.0, channels=3)
    np.testing.assert_allclose(result.noise_cov, np.cov(z.T), atol=1e-3)


Z = recording(11, 500)


@pytest.mark.parametrize(
    ("z", "options", "message"),
    [
        (Z, {"channels": 3}, r"shape \(n, 3\)"),
        (Z * 1j, {}, "channels=m"),
        (Z[:0], {"channels": 2}, "empty"),
        (Z * [1, np.nan], {"channels": 2}, "in every channel"),
        (np.full(100, 0.1 + 0.3j), {}, "constant"),
        (np.where(np.arange(500)[:, None] == 9, [0, np.inf], Z), {"channels": 2}, "9"),
        (np.ones((400, 300)), {"channels": 300}, "limit"),
        ([as_complex(Z), Z[:, 0]], {}, "same channels"),
        (Z, {"channels": 2, "levels": (0, 1)}, "vectors of 2"),
        (Z, {"channels": 2, "noise_sd": 1.0}, "noise_sd"),
    ],
)
def test_refusals_name_the_cause(z, options, message):
    with pytest.raises(ValueError, match=message):
        ht.fit(z, 1.0, **options)


@pytest.mark.parametrize("levels", [[[1, 0], [0.7, 0.714]], [[-0.5, 0.5], [0.5, -0.5]]])
def test_levels_equally_far_from_the_origin_keep_one_order(levels):
    z = recording(3, 120_000, np.array(levels, float), np.eye(2) * 0.04)
    table = ht.fit_each(as_complex(z), 1.0, window=10_000)
    assert table.rate_up.tolist() == pytest.approx([RATES[0]] * 12, rel=0.4)
