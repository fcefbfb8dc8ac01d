"""Arrays, units and time bases as users bring them."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import hidden_telegraph as ht
import numpy as np
import pandas as pd
import pytest

MODEL = ht.Model((0.01, 0.03), (0, 1), 0.25, 1.0)
Z = MODEL.simulate(30_000, seed=1).values
BASE = ht.fit(Z, 1.0)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def assert_near(result, rates, within=3.5):
    assert result.status == "ok"
    assert np.all(np.abs(result.rates - rates) < within * result.rates_se)


@pytest.mark.parametrize(
    ("gain", "offset", "dt"), [(1e-15, 0, 1e-9), (1e9, 0, 1e4), (1, 1e6, 1), (1e-12, -1e6, 1e-3)]
)
def test_any_unit(gain, offset, dt):
    result = ht.fit((Z + offset) * gain, dt)
    np.testing.assert_allclose(result.rates * dt, BASE.rates, rtol=1e-6)
    np.testing.assert_allclose(result.rates_se * dt, BASE.rates_se, rtol=1e-4)
    np.testing.assert_allclose(result.levels_se / gain, BASE.levels_se, rtol=1e-3)


def memory_mapped(z, folder):
    np.save(folder / "z.npy", z)
    return np.load(folder / "z.npy", mmap_mode="r")


def in_records(z, _):
    records = np.zeros(len(z), [("flag", "u1"), ("z", "f8")])
    records["z"] = z
    return records["z"]


FORMS = {
    "int16": lambda z, _: (z * 1000).astype(np.int16),
    "uint16": lambda z, _: (z * 1000 + 30_000).astype(np.uint16),
    "int64": lambda z, _: (z * 1000).astype(np.int64),
    "bool": lambda z, _: z > 0.5,
    "float16": lambda z, _: z.astype(np.float16),
    "float32": lambda z, _: z.astype(np.float32),
    "big-endian": lambda z, _: z.astype(">f8"),
    "list": lambda z, _: z.tolist(),
    "series": lambda z, _: pd.Series(z),
    "nullable": lambda z, _: pd.Series(z, dtype="Float64"),
    "strided": lambda z, _: np.repeat(z, 3)[::3],
    "reversed": lambda z, _: z[::-1],
    "column": lambda z, _: np.asfortranarray(np.c_[z, z])[:, :1],
    "row": lambda z, _: np.asfortranarray([z, z])[:1],
    "records": in_records,
    "memory-mapped": memory_mapped,
}


@pytest.mark.filterwarnings("ignore::hidden_telegraph.FitWarning")
@pytest.mark.parametrize("form", FORMS)
def test_any_array_gives_the_answer_of_its_float64_copy(form, tmp_path):
    z = FORMS[form](Z, tmp_path)
    copy = np.array(z, np.float64).ravel()
    assert ht.fit(z, 1.0).to_dict() == ht.fit(copy, 1.0).to_dict()
    assert np.array_equal(MODEL.smooth(z), MODEL.smooth(copy))


def test_masked_samples_are_gaps():
    mask = np.arange(len(Z)) % 700 < 200
    masked = np.ma.array(np.where(mask, 99, Z), mask=mask)
    assert ht.fit(masked, 1.0).to_dict() == ht.fit(np.where(mask, np.nan, Z), 1.0).to_dict()


@pytest.mark.parametrize(
    ("z", "cause"),
    [
        ([], "empty"),
        ([1.0], "one sample"),
        ([np.nan] * 9, "NaN"),
        ([2.5] * 9, "constant"),
        (np.r_[Z[:70], -np.inf, Z, np.inf], "index 70"),
        (np.zeros((40, 3)), "fit_each.*channels="),
        (["a", "b"], "numbers"),
        (np.cumsum(Z), "np.diff"),
        (np.cumsum(Z[:500]), "np.diff"),
        (ht.Model.continuous((1, 1), (-1, 1), 1, 0.01).simulate(50_000, 1).path, "np.diff"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_samples_are_refused_with_the_cause(z, cause):
    with pytest.raises(ht.DataError, match=cause):
        ht.fit(z, 1.0)


def test_a_pass_names_an_infinite_sample():
    for sampling in "point", "integrated":
        with pytest.raises(ht.DataError, match="index 20000 is infinite"):
            ht.Model((1, 1), (0, 1), 1, 0.1, sampling).smooth(np.insert(Z, 20_000, np.inf))


@pytest.mark.parametrize(
    ("where", "value", "words"),
    [
        (slice(777, 778), 1000.0, "1 sample in spikes"),
        (slice(777, 778), -1e30, "1 sample in spikes"),
        (slice(5000, 7000), 4.0, "2000 samples in clipped"),
        (slice(5000, 9000), 0.5, "4000 samples in clipped"),
        (slice(-3000, None), 0.0, "3000 samples in clipped"),
    ],
)
def test_spikes_and_stuck_stretches_are_counted_and_change_nothing(where, value, words):
    damaged, holed = Z.copy(), Z.copy()
    damaged[where], holed[where] = value, np.nan
    result = ht.fit(damaged, 1.0)
    assert words in result.summary()
    np.testing.assert_allclose(result.rates, ht.fit(holed, 1.0).rates, rtol=1e-3)


@pytest.mark.parametrize("noise", [0, 1e-4, 1e-9])
@pytest.mark.parametrize("sampling", ["point", "integrated"])
@pytest.mark.parametrize("kind", ["auto", "white"])
def test_no_noise_gives_the_dwell_time_answer(noise, sampling, kind):
    drawn = ht.Model((0.002, 0.005), (3, 4), noise, 1.0, sampling).simulate(100_000, seed=2)
    counted = len(drawn.jump_times) / 2 / np.bincount(drawn.states)
    result = ht.fit(drawn.values, 1.0, noise=kind)
    assert result.status == "ok"
    np.testing.assert_allclose(result.rates, counted, rtol=0.02)
    np.testing.assert_allclose(
        result.rates_se / result.rates, (len(drawn.jump_times) / 2) ** -0.5, rtol=0.05
    )
    np.testing.assert_allclose(result.levels, (3, 4), atol=1e-5)


@pytest.mark.parametrize("noise", [0.01, 0.1, 0.3])
@pytest.mark.parametrize("rates", [(5e-4, 0.05), (0.2, 2e-3), (1e-4, 0.1)])
def test_a_rare_state_is_no_spike(rates, noise):
    assert_near(ht.fit(ht.Model(rates, (0, 1), noise, 1.0).simulate(200_000, 3).values, 1.0), rates)


def test_timestamps_of_any_kind_give_rates_per_second():
    seconds = np.arange(len(Z)) / 3000
    dates = pd.Timestamp("2026-03-01") + pd.to_timedelta(seconds, unit="s")
    for times in seconds.round(4), 1.8e9 + seconds, dates:
        np.testing.assert_allclose(ht.fit(Z, times=times).rates, 3000 * BASE.rates, rtol=1e-4)
    np.testing.assert_allclose(ht.fit(pd.Series(Z, dates)).rates, 3000 * BASE.rates, rtol=1e-4)


def test_missing_rows_are_gaps_of_any_length():
    kept = np.arange(len(Z)) % 1000 < 700
    result, holed = (
        ht.fit(Z[kept], times=np.flatnonzero(kept)),
        ht.fit(np.where(kept, Z, np.nan), 1.0),
    )
    np.testing.assert_allclose(result.rates, holed.rates, rtol=1e-3)
    assert np.mean(result.states() == holed.states()[kept]) > 0.999
    assert_near(
        ht.fit(Z, times=np.arange(len(Z)) + 1e12 * (np.arange(len(Z)) > 9000)), BASE.rates, 0.5
    )


def test_random_sampling_times_enter_the_likelihood():
    rng, rates = np.random.default_rng(3), (0.1, 0.25)
    times = np.cumsum(rng.exponential(size=200_000))
    jumps = ht.Model(rates, (0, 1), 0, 1.0).simulate(int(times[-1]) + 1, 1)
    states = (
        np.searchsorted(jumps.jump_times, times) + len(jumps.jump_times) + jumps.states[-1]
    ) % 2
    assert_near(ht.fit(states + 0.2 * rng.standard_normal(len(times)), times=times), rates)


def test_bad_timestamps_are_named():
    with pytest.raises(ht.DataError, match="index 5"):
        ht.fit(Z[:8], times=[0, 1, 2, 3, 4, 3.5, 6, 7])
    with pytest.raises(ht.DataError, match="units of signal"):
        ht.fit([ht.Trace(Z, 1.0, unit="pA"), ht.Trace(Z, 1.0, unit="nA")])


LONG = MODEL.simulate(600_000, seed=5).values


def long_fit(threads=2):
    return ht.fit(LONG, 1.0, threads=threads).to_dict()


def test_threads_of_either_kind_change_no_bit():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(long_fit, [2, 3, 7, None])) == [long_fit(1)] * 4


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_after_a_parallel_call():
    here = long_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(long_fit).get(timeout=60) == here


ENDLESS = """
import numpy as np, hidden_telegraph as ht
model = ht.Model((0.01, 0.03), (0, 1), 0.25, 1.0)
z = model.simulate(10**6, 1).values
print(flush=True)
{}
"""


@posix
@pytest.mark.parametrize(
    "call", ["model.loglik(np.broadcast_to(0.3, 10**12))", "ht.fit([z] * 20_000, 1.0)"]
)
def test_ctrl_c_stops_a_long_call(call):
    command = [sys.executable, "-c", ENDLESS.format(call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=2)[1]
        finally:
            child.kill()
