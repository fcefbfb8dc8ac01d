"""Hostile numbers give a result or a clear error: never a panic, an abort or a hang."""

import contextlib
import subprocess
import sys

import hidden_telegraph as ht
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.filterwarnings("ignore")
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 3.0, 5e-324, 1e-300, 1e-150, 1e-20, 1e20, 1e150, 1e300]
numbers = st.sampled_from([*EDGES, np.nan, np.inf, -np.inf]) | st.floats()
plausible = st.floats(1e-3, 3) | st.floats(1e-3, 3) | st.floats(1e-3, 3) | numbers
pairs = st.tuples(plausible, plausible)
switches = st.sampled_from(["auto", "auto", True, False])
many = settings(max_examples=400)


@st.composite
def traces(draw):
    """A telegraph trace of some length and kind, then damaged."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    n = draw(st.sampled_from([0, 1, 2, 3, 5, 9, 17, 64, 257, 600, 3000, 9000]))
    z = np.cumsum(rng.random(n) < draw(st.sampled_from([0, 0.002, 0.05, 0.9]))) % 2
    z = z + draw(st.sampled_from([0, 1e-12, 0.2, 5])) * rng.standard_normal(n)
    t = np.arange(n)
    changes = [z, z, np.rint(3 * z) ** 2, z + t / 500, z + np.sin(t), np.clip(z, 0, 1), 1.01**z]
    z = draw(st.sampled_from(changes)) * draw(st.just(1.0) | numbers)
    for value, start, step in draw(
        st.lists(st.tuples(numbers, st.integers(0, n), st.integers(1, 900)), max_size=2)
    ):
        z[start : draw(st.sampled_from([start + 1, start + 40, None])) : step] = value
    return z


def refusals():
    return contextlib.suppress(ValueError)


@many
@given(pairs, pairs, pairs, plausible, st.sampled_from(["point", "integrated"]), traces())
def test_model(rates, levels, noise, dt, sampling, z):
    makers = (
        lambda: ht.Model(rates, levels, noise, dt, sampling),
        lambda: ht.Model.counts(rates, levels, dt, sampling),
        lambda: ht.Model.binary(rates, noise, dt),
    )
    for make in makers:
        with refusals():
            model = make()
            assert np.allclose(model.transition_matrix.sum(axis=1), 1)
            assert not np.isnan(model.loglik(z))
            for rows in model.filter(z), model.smooth(z):
                assert np.all((rows >= 0) & (rows <= 1))
            assert len(model.decode(z)) == len(model.sensitivity(z)) == len(z)
        with refusals():
            model = make()
            if max(model.rates) * dt < 1e3 or min(model.rates) * dt > 1e9:
                assert len(model.simulate(50, 1).values) == 50


@many
@given(
    st.lists(traces(), min_size=1, max_size=3),
    st.just(1.0) | plausible,
    st.fixed_dictionaries(
        {},
        optional={
            "levels": pairs,
            "noise_sd": pairs,
            "equal_rates": st.booleans(),
            "sampling": st.sampled_from(["point", "integrated"]),
            "noise": st.sampled_from(["white", "per_state", "correlated", "binary", "counts"]),
        }
        | dict.fromkeys(["spikes", "hum", "drift", "offsets"], switches),
    ),
)
def test_fit(pool, dt, options):
    for settings_ in {}, options:
        try:
            result = ht.fit(pool, dt, **settings_)
        except ValueError:
            continue
        assert result.status in result.summary()
        if result.status == "ok":
            assert np.all(np.isfinite(result.rates) & (result.rates > 0) & (result.rates_se > 0))
            assert [len(states) for states in result.states()] == [len(z) for z in pool]


@settings(max_examples=150)
@given(traces(), st.lists(plausible, min_size=1, max_size=5))
def test_timestamps(z, intervals):
    with refusals():
        result = ht.fit(z, times=np.cumsum(np.resize(intervals, len(z))))
        assert result.model is None or len(result.states()) == len(z)


@many
@given(
    traces(), st.just(1.0) | plausible, pairs, plausible, st.none() | pairs, st.none() | plausible
)
def test_the_papers_estimators(z, dt, levels, noise, bounds, duration):
    known = {"levels": levels, "noise_sd": noise, "bounds": bounds}
    estimators = (
        lambda: ht.moments(z, dt, **known, block=duration),
        lambda: ht.one_step(z, dt, **known, learning=duration),
        lambda: ht.one_step(z, dt, **known, refresh=False),
        lambda: ht.mle_process(z, dt, **known, at=[len(z) * dt]),
    )
    for estimate in estimators:
        with refusals():
            assert not np.any(estimate().rates < 0) or bounds is None
    for given_ in {}, {"levels": levels, "noise_sd": noise}:
        with refusals():
            online = ht.Online(dt, **given_)
            online.update(z)
            assert online.status != "ok" or np.all(online.rates > 0)


@settings(max_examples=150)
@given(traces(), traces(), plausible)
def test_spectra_channels_and_covariances(z, other, dt):
    pair = np.c_[z, np.resize(np.r_[other, 1.0], len(z))]
    with refusals():
        assert not np.any(ht.spectrum(z, dt).psd < 0)
    with refusals():
        assert ht.fit(pair, dt, channels=2).rates.shape == (2,)
    with refusals():
        assert not np.any(np.diag(ht.mest.long_run_cov(pair)) < 0)
    with refusals():
        assert ht.mest.solve(lambda u, x: x - u, pair, [dt, 0.0]).params.shape == (2,)


CAPPED = """
import resource, numpy as np, hidden_telegraph as ht
model = ht.Model((0.01, 0.03), (0, 1), 0.25, 1.0)
z = model.simulate(2_000_000, 1).values
huge = np.broadcast_to(np.float32(0.5), 10**9)
expected = ht.fit(z, 1.0).rates
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000,) * 2)
for call in (
    lambda: model.simulate(10**9),
    lambda: ht.Model((1e5, 1e5), (0, 1), 1, 1).simulate(5000),
    lambda: model.smooth(huge),
    lambda: model.decode(huge),
):
    try:
        call()
    except MemoryError:
        print("refused")
print(np.allclose(ht.fit([z] * 25, 1.0).rates, expected, rtol=1e-3))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's address-space limit")
def test_under_a_memory_cap():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert done.stdout.split() == ["refused"] * 4 + ["True"], done.stderr
