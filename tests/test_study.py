"""Monte Carlo studies, wherever they run."""

import itertools
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import hidden_telegraph as ht
import numpy as np
import pytest

MODEL = ht.Model((0.02, 0.05), (1, 0), 0.5, 1.0, "point")
KNOWN = {"levels": MODEL.levels, "noise_sd": 0.5, "sampling": "point"}
ALL = "moments", "one_step", "mle", "online"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


def draws(replications=40, **options):
    found = ht.study(MODEL, 20_000, replications, ALL, seed=5, **options)
    return np.array([list(found.estimates.values()), list(found.standard_errors.values())])


def test_replication_k_is_row_k_of_simulate():
    printed = {"refresh": False, "bounds": (0.001, 1), "delta": 0.8}
    estimators = {name: name for name in (*ALL, "fit")} | {"36": ("one_step", printed)}
    found = ht.study(MODEL, 30_000, 3, estimators, at=[10_000, 30_000], seed=7).estimates
    for k, z in enumerate(MODEL.simulate(30_000, 7, replications=3).values):
        along = KNOWN | {"at": [10_000, 30_000]}
        assert np.array_equal(found["one_step"][k], ht.one_step(z, 1, **along).rates)
        assert np.array_equal(found["36"][k], ht.one_step(z, 1, **along, **printed).rates)
        assert np.array_equal(found["mle"][k], ht.mle_process(z, 1, **along).rates)
        assert np.array_equal(found["moments"][k, 0], ht.moments(z[:10_000], 1, **KNOWN).rates)
        assert np.array_equal(found["online"][k, 1], ht.Online(1, **KNOWN).update(z).rates)
        assert np.array_equal(found["fit"][k, 1], ht.fit(z, 1).rates[::-1])


def test_the_summary_matches_numpy_and_counts_failures():
    with pytest.warns(ht.FitWarning, match="lack an estimate"):
        found = ht.study(MODEL, [40, 4000, 16_000], 400, "mle", seed=1)
    table = pickle.loads(pickle.dumps(found)).summary().query("rate == 'mu'")
    errors = found.estimates["mle"][:, :, 1] - 0.05
    failed = np.isnan(errors).sum(axis=0)
    assert table.failed.tolist() == failed.tolist()
    assert found.failed["mle"] == failed[0] > 0
    square = np.nanmean(errors**2, axis=0)
    covered = (abs(errors) <= 1.959964 * found.standard_errors["mle"][:, :, 1]).sum(axis=0)
    bound = np.linalg.inv(MODEL.fisher_information())[1, 1] / found.times
    assert table.bias.tolist() == pytest.approx(np.nanmean(errors, axis=0))
    assert table.efficiency.tolist() == pytest.approx(bound / square)
    assert table.coverage.tolist() == pytest.approx(covered / (400 - failed))
    assert abs(table.efficiency.iloc[-1] - 1) < 4 * table.efficiency_se.iloc[-1]

    def slope(rows):
        return np.polyfit(np.log(found.times), np.log(np.nanmean(rows**2, axis=0)) / 2, 1)[0]

    assert table.slope.iloc[0] == pytest.approx(slope(errors))


def test_monte_carlo_errors_match_the_scatter_among_studies():
    tables = [ht.study(MODEL, [4000, 8000], 100, "moments", seed=seed) for seed in range(60)]
    for study in tables:
        study.__dict__["_information"] = tables[0]._information
    rows = np.array([study.summary().iloc[1, 5:].to_numpy(float) for study in tables])
    assert rows[:, ::2].std(axis=0) == pytest.approx(rows[:, 1::2].mean(axis=0), rel=0.3)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_processes_give_the_same_bits():
    expected = draws(threads=2)
    assert np.array_equal(draws(threads=1), expected)
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert np.array_equal(draws(executor=pool), expected)
        assert np.array_equal(pool.submit(draws, threads=2).result(timeout=60), expected)


@posix
def test_dask_gives_the_same_bits_and_survives_a_lost_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    victim, submitted = tmp_path / "victim", itertools.count()

    def die_the_first_time(work, *arguments):
        if not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return work(*arguments)

    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        executor, workers = client.get_executor(), client.run(os.getpid).values()

        class Saboteur:
            def submit(self, *task):
                fatal = [die_the_first_time] if next(submitted) == 40 else []
                return executor.submit(*fatal, *task)

        assert np.array_equal(draws(640, executor=Saboteur()), draws(640))
    assert int(victim.read_text()) in workers


@posix
def test_ctrl_c_ends_a_study_that_would_run_for_hours():
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    start = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        ht.study(MODEL, 10**7, 10**6, progress=False)
    assert time.monotonic() - start < 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"estimators": ["best"]}, "one of moments"),
        ({"estimators": {"a": ("mle", {"refresh": False})}}, "no option 'refresh'"),
        ({"estimators": {"a": ("one_step", {"delta": 2})}}, "between 0.5 and 1"),
        ({"n": [100, 200], "at": [50]}, "one n"),
        ({"n": []}, "at least one sample"),
        ({"n": 1e15}, "limit"),
        ({"replications": 1e15}, "limit"),
    ],
)
def test_senseless_studies_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        ht.study(MODEL, **({"n": 1000} | options))


def test_the_command_prints_the_summary_and_draws_it(tmp_path):
    line = (
        "study --rates 1 0.5 --levels 0 3 --sigma 1 --dt 0.02 -n 2e4 -n 4e4 -r 20 --seed 3 --json"
    )
    label, figure = "one_step:refresh=false:bounds=0.1,5", tmp_path / "study.png"
    command = [
        sys.executable,
        "-m",
        "hidden_telegraph",
        *line.split(),
        "-e",
        label,
        "--plot",
        figure,
    ]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    model = ht.Model.continuous((1, 0.5), (0, 3), 1, 0.02)
    estimators = {label: ("one_step", {"refresh": False, "bounds": (0.1, 5)})}
    table = ht.study(model, [20_000, 40_000], 20, estimators, seed=3).summary()
    assert [row["rmse"] for row in rows] == table.rmse.tolist()
    assert figure.read_bytes().startswith(b"\x89PNG")


def test_a_pair_is_one_estimator_and_the_repr_hides_no_column():
    model = ht.Model((20, 40), (0, 1), 0.3, 1e-3)
    found = ht.study(model, 25_000, 5, ("one_step", {"refresh": False}), seed=1)
    assert found.estimators == {"one_step:refresh=False": ("one_step", {"refresh": False})}
    assert {"bias", "rmse", "efficiency", "coverage"} <= set(repr(found).split())


def test_the_command_takes_units_and_only_real_booleans():
    command = [sys.executable, "-m", "hidden_telegraph", "study", "--rates", "1", "2", "--json"]
    command += ["--dt", "20ms", "-n", "5000", "-r", "3", "-e"]
    done = subprocess.run([*command, "one_step:equal_rates=false"], capture_output=True, check=True)
    assert json.loads(done.stdout)[0]["time"] == 100
    refused = subprocess.run([*command, "one_step:equal_rates=no"], capture_output=True)
    assert refused.returncode == 2
    assert b"equal_rates must be True or False" in refused.stderr
