import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import hidden_telegraph as ht
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hidden_telegraph.cli import main, outputs

MODEL = ht.Model(rates=(40, 110), levels=(0, 1), noise_sd=0.25, dt=1e-3)
SIMULATE = "simulate", "--rates", "40", "110", "--dt", "1e-3", "-n", "6e3"
EXAMPLE = Path(__file__).parents[1] / "examples" / "trace.csv"


def run(*arguments, status=0):
    outcome = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def rates(*arguments):
    return json.loads(run("fit", "--json", *arguments).stdout)["rates"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.csv", "b.csv"]):
        run(*SIMULATE, "--seed", seed, "-o", name)


@pytest.mark.parametrize("name", ["s.csv", "s.npz"])
def test_simulate_writes_the_models_trace(name):
    run(*SIMULATE, "--seed", 5, "--states", "-o", name)
    drawn, trace = MODEL.simulate(6000, seed=5), ht.read(name)
    np.testing.assert_array_equal(trace.values, drawn.values)
    np.testing.assert_array_equal(ht.read(name, "state").values, drawn.states)
    assert (trace.dt, trace.time_unit) == (1e-3, "s")


def test_fit_gives_the_librarys_result():
    a, b = (MODEL.simulate(6000, seed=seed).values for seed in (0, 1))
    outcome = run("fit", "a.csv", "--json")
    assert json.loads(outcome.stdout) == ht.fit(ht.read("a.csv")).to_dict()
    assert outcome.stderr.startswith("read a.csv: column 'signal', 6,000 samples, dt = 0.001 s")
    assert rates("a.csv", "b.csv") == ht.fit([a, b], 1e-3).rates.tolist()
    fixed = ht.fit(a, 2, levels=(1, -0.01), noise_sd=(0.2, 0.3), sampling="point", spikes=False)
    options = "--dt 2 --levels 1 -0.01 --noise-sd 0.2,0.3 --sampling point --no-spikes"
    assert rates("a.csv", *options.split()) == fixed.rates.tolist()


def test_the_example_recovers_the_rates_it_was_drawn_with():
    result = json.loads(run("fit", EXAMPLE, "--json").stdout)
    assert result["status"] == "ok"
    assert np.all(
        np.abs(np.subtract(result["rates"], (40, 110))) < 3 * np.array(result["rates_se"])
    )


def test_a_result_with_no_rates_is_strict_json_and_has_every_output():
    np.save("noise.npy", np.random.default_rng(0).normal(size=3000))
    files = "--output t.csv --events e.csv --report r.html"
    outcome = run("fit", "noise.npy", "--dt", 1, "--json", *files.split())
    result = json.loads(outcome.stdout, parse_constant=pytest.fail)
    assert (result["status"], result["rates"]) == ("no_switching", [None, None])
    assert outcome.stderr.splitlines()[1].startswith("warning: no_switching")
    assert pd.read_csv("e.csv").empty
    assert "no_switching" in Path("r.html").read_text("utf-8")


def test_a_batch_goes_on_past_a_bad_file():
    Path("bad.csv").write_text("nothing here")
    outcome = run("fit", "a.csv", "bad.csv", "b.csv", "--each", "-o", "t.csv", "--events", "e.csv")
    table = pd.read_csv("t.csv", index_col="trace")
    assert table.status.to_dict() == {"a.csv": "ok", "bad.csv": "invalid", "b.csv": "ok"}
    assert "holds no numbers" in table.message["bad.csv"]
    assert table.rate_down["b.csv"] == pytest.approx(rates("b.csv")[1], rel=1e-4)
    assert len(outcome.stdout.splitlines()) == 4
    samples = pd.read_csv("e.csv").groupby("trace").samples.sum()
    assert samples.to_dict() == {"a.csv": 6000, "b.csv": 6000}


@pytest.mark.parametrize("options", [[], ["--levels", "1", "0"]])
def test_one_fit_makes_the_row_that_a_batch_does(options):
    run("fit", "a.csv", "-o", "one.csv", *options)
    run("fit", "a.csv", "-o", "each.csv", "--each", *options)
    pd.testing.assert_frame_equal(pd.read_csv("one.csv"), pd.read_csv("each.csv"), rtol=1e-4)


def test_windows_give_rates_against_time():
    rows = json.loads(run("fit", "a.csv", "--window", "2000ms", "--json", "--plot", "w.svg").stdout)
    assert [row["time"] for row in rows] == [1, 3, 5]
    assert "<svg" in Path("w.svg").read_text("utf-8")


def test_windows_of_a_dated_file_are_printed_with_their_dates():
    dates = pd.date_range("2026-03-01 12:00", periods=6000, freq="ms", name="time")
    pd.Series(MODEL.simulate(6000, 1).values, dates, name="I").to_csv("dated.csv")
    lines = run("fit", "dated.csv", "--window", "2s", "--plot", "w.png").stdout.splitlines()
    assert [line[:19] for line in lines[1:]] == [f"2026-03-01 12:00:0{s}" for s in (1, 3, 5)]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("fit absent.csv", 1, "absent.csv: No such file"),
        ("fit a.csv --column current", 1, "no column 'current'"),
        ("fit flat.txt --dt 1", 1, "constant"),
        ("fit flat.txt", 2, "--dt"),
        ("fit a.csv --dt -1", 2, "dt must be a positive number"),
        ("fit a.csv --noise pink", 2, "'pink'"),
        ("fit a.csv --noise-sd -1", 2, "noise_sd"),
        ("fit a.csv --plot a.txt", 2, ".png"),
        ("fit a.csv -o t.xlsx", 2, ".csv, .tsv or .json"),
        ("fit a.csv --json -o -", 2, "standard output"),
        ("fit a.csv -o ./a.csv", 2, "also an input"),
        ("fit a.csv -o link.csv", 2, "also an input"),
        ("fit a.csv -o t.csv --events t.csv", 2, "another output"),
        ("fit a.csv -o absent/t.csv", 2, "folder does not exist"),
        ("simulate --rates 1 -1 --dt 1 -n 9", 2, "rate"),
        ("simulate --rates 1 1 --dt 1 -n 1e15", 1, "samples"),
    ],
)
def test_an_error_is_one_line_and_loses_nothing(arguments, status, message):
    Path("flat.txt").write_text("1.5\n" * 50)
    os.link("a.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(*arguments.split(), status=status)
    [error] = [line for line in outcome.stderr.splitlines() if not line.startswith("read ")]
    assert error.startswith("error: ")
    assert message in error
    assert outcome.stdout == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interrupted_write_keeps_the_older_file():
    def write():
        with outputs.writing("a.csv") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    before = Path("a.csv").read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write()
    assert Path("a.csv").read_bytes() == before
    assert sorted(os.listdir()) == ["a.csv", "b.csv"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


@pytest.mark.parametrize("options", [[], ["--each"]])
def test_names_stay_text_in_the_page_and_the_table(options):
    name, column = "=1+1&amp;.csv", r"<script>$\x$ (<i>$)"
    Path(name).write_text(Path("a.csv").read_text().replace("signal", column))
    run("fit", name, "--report", "r.html", "-o", "t.csv", *options)
    page = Page("r.html")
    assert not page.tags & {"script", "i", "link"}
    assert name in page.text
    assert "<script>" in page.text
    assert [link[:15] for link in page.links] == ["data:image/png;"]
    assert pd.read_csv("t.csv").trace[0] == f"'{name}"


def test_a_pipe_is_fitted_without_loading_pandas_or_matplotlib():
    command = [sys.executable, "-X", "importtime", "-m", "hidden_telegraph", "fit", "-"]
    done = subprocess.run(
        command, input=Path("a.csv").read_bytes(), capture_output=True, check=True
    )
    assert done.stdout.startswith(b"Status: ok")
    assert b"numpy" in done.stderr
    assert b"pandas" not in done.stderr
    assert b"matplotlib" not in done.stderr


def test_the_kinsoft_files_give_their_true_rates(data):
    found = rates(*sorted((data / "kinsoft").glob("*.txt")), "--column", "FRET E")
    assert found == pytest.approx([0.15, 0.22], rel=0.05)


def test_channels_are_fitted_together():
    noise = np.random.default_rng(1).normal(0, 0.4, (6000, 2))
    z = np.outer(MODEL.simulate(6000, seed=1).states, [0.6, -0.8]) + noise
    np.save("iq.npy", z)
    expected = ht.fit(z, 1e-3, channels=2).rates.tolist()
    options = "iq.npy", "--channels", "--dt", 1e-3
    assert rates(*options, "--events", "e.csv", "--report", "r.html") == expected
    row, absent = json.loads(run("fit", *options, "absent.npy", "--each", "--json").stdout)
    assert absent["status"] == "invalid"
    assert [row["rate_up"], row["rate_down"]] == pytest.approx(expected, rel=1e-4)
