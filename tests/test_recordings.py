"""Public recordings with known answers."""

import json
import subprocess
import sys

import hidden_telegraph as ht
import numpy as np
import pandas as pd
import pytest


def test_statas_fit_of_fedfunds(data):
    z = np.loadtxt(data / "fedfunds/fedfunds.csv", skiprows=1)
    result = ht.fit(z, 1.0, sampling="point", noise="white")
    assert result.loglik == pytest.approx(-508.63592, abs=1e-4)

    def to_low(rates):
        return ht.Model(rates, (0, 1), 1, 1).transition_matrix[:, 0]

    slopes = (
        np.transpose(
            [to_low(result.rates + h) - to_low(result.rates - h) for h in 1e-6 * np.eye(2)]
        )
        / 2e-6
    )
    errors = np.sqrt(np.diag(slopes @ result.cov @ slopes.T))
    np.testing.assert_allclose(to_low(result.rates), [0.9820939, 0.0503587], atol=2e-7)
    np.testing.assert_allclose(errors, [0.0104002, 0.0268434], rtol=1e-4)
    np.testing.assert_allclose(result.levels, [3.70877, 9.556793], rtol=1e-6)
    np.testing.assert_allclose(result.levels_se, [0.1767083, 0.2999889], rtol=1e-4)
    np.testing.assert_allclose(result.noise_sd, 2.107562, rtol=1e-6)
    stata = pd.read_csv(data / "fedfunds/results_predict_fedfunds.csv")
    np.testing.assert_allclose(result.model.filter(z)[:, 0], stata.const_f1, atol=1e-5)
    np.testing.assert_allclose(result.model.smooth(z)[:, 0], stata.const_sm1, atol=1e-5)


def test_kinsoft_through_the_command(data):
    files = sorted((data / "kinsoft").glob("trace_*.txt"))
    command = [
        sys.executable,
        "-m",
        "hidden_telegraph",
        "fit",
        *files,
        "--column",
        "FRET E",
        "--json",
    ]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["status"], result["n_traces"], result["sampling"]) == ("ok", 75, "integrated")
    np.testing.assert_allclose(result["rates"], [0.15, 0.22], rtol=0.05)


@pytest.mark.parametrize(("number", "rates"), [(44, (109, 2050)), (78, (89, 2076))])
def test_deep_channel(data, number, rates):
    _, z, labels = np.loadtxt(data / f"deepchannel/outfinaltest{number}.csv", delimiter=",").T
    with pytest.warns(ht.FitWarning, match="low level are far from exponential"):
        result = ht.fit(z, 1e-4)
    assert np.mean(result.states() == labels) >= 0.99
    np.testing.assert_allclose(result.rates, rates, rtol=0.2)


def test_the_quantum_dot_has_three_levels(data):
    z, times = (np.fromfile(data / f"quantum_dot/{name}.f64") for name in ("current", "time"))
    with pytest.warns(ht.FitWarning, match="more than two levels"):
        assert ht.fit(z, times=times).status == "not_two_state"


@pytest.mark.filterwarnings("ignore::hidden_telegraph.FitWarning")
def test_the_patch_recording_is_filtered(data):
    result = ht.fit(ht.read(next((data / "patch").glob("*.csv"))))
    assert (result.noise, result.dt) == ("correlated", 1e-5)
    assert 1.7 < result.step < 2.2
