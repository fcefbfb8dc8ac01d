"""`Online`, its checkpoints, and `hidden-telegraph watch`."""

import copy
import json
import pickle
import signal
import subprocess
import sys

import hidden_telegraph as ht
import instruments
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

MODEL = ht.Model((20, 50), (0, 1), 0.4, 1e-3)
KNOWN = {"levels": MODEL.levels, "noise_sd": 0.4}
Z = MODEL.simulate(300_000, 1).values
KINDS = [KNOWN, KNOWN | {"memory": 20}, {}, {"memory": 200}]
WATCH = [sys.executable, "-m", "hidden_telegraph", "watch", "--json"]


def is_near(online, rates, errors=4):
    return online.status == "ok" and (abs(online.rates - rates) < errors * online.rates_se).all()


@pytest.mark.parametrize("options", KINDS)
@settings(max_examples=4)
@given(cuts=st.lists(st.integers(0, 2000) | st.integers(0, len(Z)), min_size=2, max_size=6))
def test_cuts_readings_and_checkpoints_change_no_bit(tmp_path_factory, options, cuts):
    path, online = tmp_path_factory.mktemp("online") / "state", ht.Online(1e-3, **options)
    for chunk in np.split(Z, sorted(cuts)):
        online.update(chunk[:7]).to_dict()
        online.update(chunk[7:]).save(path)
        online = ht.Online.load(path, threads=1)
    assert online.to_dict() == ht.Online(1e-3, **options).update(Z).to_dict()
    assert is_near(online, MODEL.rates)
    assert [file.name for file in path.parent.iterdir()] == ["state"]


def test_with_known_noise_it_is_the_one_step_process():
    process, online = ht.one_step(Z, 1e-3, **KNOWN, at=[0.1, 7.77, 300]), ht.Online(1e-3, **KNOWN)
    for sample in Z[:100]:
        online.update(sample)
    assert (online.status, online.n_samples) == ("learning", 100)
    assert np.isnan(online.rates).all()
    assert "too few switches" in repr(online)
    for k, end in (1, 7770), (2, 300_000):
        online.update(Z[online.n_samples : end])
        assert online.rates == pytest.approx(process.rates[k], rel=1e-8)
        assert online.rates_se == pytest.approx(process.rates_se[k], rel=1e-8)


@pytest.mark.parametrize("row", ["one_pole", "bessel", "drift", "hum", "spikes", "together"])
def test_with_learnt_noise_it_says_what_fit_says(row):
    z = instruments.draw(row, seed=1, n=100_000).samples
    online, whole = ht.Online(1.0).update(z), ht.fit(z, 1.0)
    assert online.status == whole.status
    assert (abs(online.rates - whole.rates) < whole.rates_se).all()
    assert online.to_dict(final=True)["rates"] == pytest.approx(whole.rates, rel=1e-12)


@pytest.mark.parametrize("equal_rates", [False, True])
def test_windows_are_pooled_as_one_fit_would_pool_them(equal_rates):
    z = ht.Model((30, 30), (0, 1), 0.4, 1e-3).simulate(2_400_000, 2).values
    now = ht.Online(1e-3, equal_rates=equal_rates).update(z).to_dict(final=True)
    whole = ht.fit(z, 1e-3, equal_rates=equal_rates)
    assert (abs(now["rates"] - whole.rates) < 0.2 * whole.rates_se).all()
    assert now["rates_se"] == pytest.approx(whole.rates_se, rel=0.05)


@pytest.mark.parametrize("known", [KNOWN, {}])
def test_a_memory_follows_rates_that_change_and_stop(known):
    online = ht.Online(1e-3, **known, memory=20)
    quiet = np.random.default_rng(0).normal(0, 0.4, 500_000)
    for seed, rates in enumerate([(20, 50), (150, 10), (5, 8), None, (20, 50)]):
        if rates is None:
            assert not online.update(quiet).rates[0] > 0.1
            continue
        online.update(ht.Model(rates, (0, 1), 0.4, 1e-3).simulate(200_000, seed).values)
        assert is_near(online, rates)
        assert (online.rates_se < 0.2 * online.rates).all()


@pytest.mark.parametrize("known", [KNOWN, {}])
def test_a_gap_leaves_the_estimate_alone_until_it_is_forgotten(known):
    online = ht.Online(1e-3, **known, memory=10).update(Z[:200_000])
    before = online.update(np.full(10_000, np.nan)).rates
    assert online.update(np.full(10_000, np.nan)).rates == pytest.approx(before, rel=1e-6)
    assert online.update(np.full(400_000, np.nan)).status == "learning"
    assert np.isnan(online.rates).all()
    assert is_near(online.update(Z[:60_000]), MODEL.rates)


def test_a_memory_forgets_rates_once_the_switching_has_stopped():
    online = ht.Online(1e-3, **KNOWN, memory=10).update(Z)
    online.update(np.random.default_rng(0).normal(0, 0.4, 300_000))
    assert online.status == "learning"
    assert np.isnan(online.rates).all()
    assert is_near(online.update(Z[:60_000]), MODEL.rates)


def test_sigma_in_place_of_the_noise_is_named():
    online = ht.Online(1e-3, MODEL.levels, 0.4 * 1e-3**0.5).update(Z)
    assert online.status == "learning"
    assert "sigma / sqrt(dt)" in online.message
    with pytest.raises(TypeError, match=r"Online\(\) got .* 'sigma'"):
        ht.Online(0.02, sigma=1)


def test_errors_under_a_memory_are_honest():
    table = ht.study(MODEL, 60_000, 200, {"o": ("online", {"memory": 10})}, seed=1).summary()
    assert (abs(table.coverage - 0.95) < 3.5 * np.sqrt(0.95 * 0.05 / 200)).all()
    assert (table.efficiency < 0.5).all()


@pytest.mark.parametrize("known", [KNOWN, {"noise": "white"}])
def test_a_stream_that_never_switches_is_not_hoarded(known):
    online = ht.Online(1e-3, **known)
    online.update(np.random.default_rng(0).normal(0, 0.4, 2**22 + 10).astype(np.float32))
    assert online.status == "learning"
    assert online.message
    assert len(pickle.dumps(online)) < 2000
    assert is_near(online.update(Z), MODEL.rates)


@pytest.mark.parametrize("known", [KNOWN, {}])
def test_the_cumulative_path_is_named_and_gives_no_rates(known):
    online = ht.Online(1e-3, **known).update(np.cumsum(Z) * 1e-3)
    assert online.status == "learning"
    assert "cumulative path" in online.message


def test_a_refused_chunk_leaves_no_trace_and_copies_are_apart():
    online = ht.Online(1e-3, **KNOWN).update(Z[:5000])
    before = copy.copy(online)
    for value, cause in (np.inf, "infinite"), (1e200, "too far"):
        with pytest.raises(ht.DataError, match=f"index 300000 of this chunk is {cause}"):
            online.update(np.append(Z, value))
    assert online.update([]).to_dict() == before.to_dict()
    assert online.update(Z).n_samples == before.n_samples + len(Z)


def test_bad_checkpoints_are_named(tmp_path):
    path, online = tmp_path / "state", ht.Online(1e-3, **KNOWN).update(Z[:5000])
    online.save(path)
    good = path.read_bytes()
    for content, cause in [
        (good[:-9], "damaged"),
        (good[:99] + bytes([good[99] ^ 1]) + good[100:], "damaged"),
        (good[:8] + b"\x02" + good[9:], "version 2, newer"),
        (b"0.1\n0.2\n", "not a hidden-telegraph checkpoint"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ht.DataError, match=cause):
            ht.Online.load(path)
    with pytest.raises(FileNotFoundError, match="missing"):
        online.save(tmp_path / "missing" / "state")


def watch(*arguments, data=b""):
    return subprocess.run(
        [*WATCH, *map(str, arguments)], input=data, capture_output=True, timeout=60
    )


def test_watch_reads_text_or_raw_samples_from_a_pipe():
    z = Z[:30_000]
    expected = ht.Online(1e-3).update(z).to_dict(final=True)
    rows = "".join(f"{k};{value!r}\r\n" for k, value in enumerate(z.tolist())).replace(".", ",")
    text = f"# run 4\r\ntime (ms);I (µA)\r\n{rows}".encode("utf-16")
    for done in watch(data=text), watch("--dt", "1ms", "--dtype", "f8", data=z.tobytes()):
        assert json.loads(done.stdout.splitlines()[-1]) == expected
    refused = watch("--dt", 1, data=b"0.5\n" * 99_999 + b"oops\n0.5\n")
    assert refused.returncode == 1
    assert b"line 100000" in refused.stderr


def test_watch_passes_a_pause_but_refuses_a_change_of_interval():
    def log(intervals):
        rows = zip(np.cumsum(intervals), Z, strict=False)
        return ("t (ms),I\n" + "".join(f"{t},{z}\n" for t, z in rows)).encode()

    assert watch(data=log([1] * 9000 + [5000] + [1] * 9000)).returncode == 0
    refused = watch(data=log([1] * 9000 + [2] * 9000))
    assert refused.returncode == 1
    assert b"times the first" in refused.stderr


def test_watch_resumes_only_on_the_same_recording(tmp_path):
    file, state = tmp_path / "log.txt", tmp_path / "state"
    common = file, "--dt", "1ms", "--levels", 0, 1, "--noise-sd", 0.4, "--checkpoint", state
    np.savetxt(file, Z[:3000])
    assert watch(*common, "--no-follow", "--memory", "5000ms").returncode == 0
    assert ht.Online.load(state).memory == 5
    saved = state.read_bytes()
    for other, cause in (Z[3000:9000], b"does not begin with"), (Z[:1000], b"fewer samples"):
        np.savetxt(file, other)
        refused = watch(*common, "--memory", "5s")
        assert (refused.returncode, state.read_bytes()) == (1, saved)
        assert b"resuming from" in refused.stderr
        assert cause in refused.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_watch_follows_a_growing_file_and_resumes(tmp_path):
    file, state = tmp_path / "log.txt", tmp_path / "state"
    lines = [f"{value!r}\n" for value in Z[:9000].tolist()]
    file.write_text("".join(lines[:3000]) + lines[3000][:4])
    known = ["--dt", "1e-3", "--levels", "0", "1", "--noise-sd", "0.4"]
    command = [*WATCH, file, *known, "--every", "0", "--idle", "60", "--checkpoint", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running, file.open("a") as log:
        counts = (json.loads(line)["n_samples"] for line in running.stdout)
        assert 3000 in counts
        print(lines[3000][4:], *lines[3001:6000], sep="", end="", file=log, flush=True)
        assert 6000 in counts
        running.send_signal(signal.SIGINT)
        assert running.wait() == 0
        log.writelines(lines[6000:])
    last = watch(file, "--no-follow", "--checkpoint", state).stdout.splitlines()[-1]
    assert json.loads(last) == ht.Online(1e-3, **KNOWN).update(Z[:9000]).to_dict()
    assert watch(file, "--no-follow", "--checkpoint", state, "--memory", 5).returncode == 2
