"""The time base where a file's settings and its columns both have a say."""

import hidden_telegraph as ht
import numpy as np
import pandas as pd
import pytest

Z = ht.Model((40, 110), (0, 1), 0.25, 2e-4).simulate(3000, 1).values.round(4)
K = np.arange(len(Z))


def saved(path, header, *columns):
    np.savetxt(path, np.column_stack(columns), "%.10g", ",", header=header, comments="")
    return path


@pytest.mark.parametrize(
    ("header", "times", "dt", "unit"),
    [
        ("# Sample rate: 5000 Hz\ntime,I", K * 2e-4, 2e-4, "s"),
        ("# Sample rate: 5000 Hz\ntime,I", K * 0.2, 2e-4, "s"),
        ("# Sample rate: 5000 Hz\ntime,I", K * 200, 2e-4, "s"),
        ("# Sample rate: 1024 Hz\ntime,I", K, 1 / 1024, "s"),
        ("# dt = 0.3 s\ntime,I", K, 0.3, "s"),
        ("# dt = 1e-6\n# Time units: s\ntime,I", K * 2e-4, 2e-4, "s"),
        ("TimeMs,I", K * 0.2, 2e-4, "s"),
        ("# dt = 2 ms\nT (K),I", 4 + K * 1e-4, 2e-3, "s"),
        ("# fs = 5\n# fs_unit = kHz", None, 2e-4, "s"),
        ("# fs = 1000 Hz\n# downsampled by 4", None, None, None),
        ("# dt = 1/5000", None, 2e-4, None),
        ("# dt = 0.2 (ms)", None, 2e-4, "s"),
        ("# sample_rate_khz: 5", None, 2e-4, "s"),
        ("# fs: 5 kHz\n# Decimation: 1\n# Rate: 5000 Hz", None, 2e-4, "s"),
        ("# Interval: 10 s\n# Rate: 5 kHz", None, None, None),
        ("# Acquisition rate: 50 kHz\n# Decimation: 10", None, None, None),
        ("# dt = 1/0", None, None, None),
    ],
)
def test_the_interval_is_right_or_absent(tmp_path, header, times, dt, unit):
    trace = ht.read(saved(tmp_path / "a.csv", header, *([Z] if times is None else [times, Z])))
    assert (trace.dt, trace.time_unit) == (dt and pytest.approx(dt, rel=1e-9), unit)
    assert np.array_equal(trace.values, Z)


def test_naming_a_unit_of_time_does_not_rescale_a_rate(tmp_path):
    assert ht.read(saved(tmp_path / "a.csv", "# fs = 1000", Z), time_unit="ms").dt == 1e-3


@pytest.mark.parametrize(
    ("header", "cause"),
    [("# dt = 2 ms\n# fs = 1 kHz", "disagree"), ("# Sample rate: 10,000 Hz", "one plain number")],
)
def test_a_setting_that_is_not_used_is_explained(tmp_path, header, cause):
    with pytest.raises(ValueError, match=cause):
        ht.fit(ht.read(saved(tmp_path / "a.csv", header, Z)))


def test_times_that_contradict_the_stated_rate_are_refused(tmp_path):
    path = saved(tmp_path / "a.csv", "# Sample rate: 5000 Hz\ntime,I", K * 2e-3, Z)
    with pytest.raises(ht.DataError, match="--time-unit"):
        ht.read(path)
    assert ht.read(path, time_unit="s").dt == 2e-3


@pytest.mark.parametrize(("key", "value", "unit"), [("sample_rate", 5, "kHz"), ("dt", 0.2, "ms")])
def test_a_single_value_in_hdf5_keeps_its_unit(tmp_path, key, value, unit):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file["I"], file[key] = Z, value
        file[key].attrs["units"] = unit
    trace = ht.read(tmp_path / "a.h5")
    assert (trace.dt, trace.time_unit, trace.unit) == (2e-4, "s", None)


def test_times_and_samples_may_be_saved_as_two_rows(tmp_path):
    np.savetxt(tmp_path / "a.txt", [K * 2e-4, Z])
    trace = ht.read(tmp_path / "a.txt")
    assert (trace.dt, trace.values.tolist()) == (2e-4, Z.tolist())


def test_an_unnamed_unit_of_time_is_not_taken_for_seconds():
    seconds, unnamed = ht.Trace(Z, 2e-4, time_unit="s"), ht.Trace(Z, 0.2)
    with pytest.raises(ht.DataError, match="unnamed unit"):
        ht.fit([seconds, unnamed])
    with pytest.warns(ht.FitWarning, match="cannot be compared"):
        ht.fit_each([seconds, unnamed])
    assert ht.fit([seconds, ht.Trace(Z, 2e-4)]).dt == 2e-4


def test_an_interval_may_be_written_with_its_unit():
    result = ht.fit(Z, "0.2 ms")
    assert (result.rates.tolist(), result.time_unit) == (ht.fit(Z, 2e-4).rates.tolist(), "s")
    with pytest.raises(ValueError, match="unit of time"):
        ht.fit(Z, "5 kHz")


@pytest.mark.filterwarnings("error")
def test_dropped_rows_are_pointed_out():
    series = pd.Series(Z).where(K % 200 < 120)
    with pytest.warns(ht.FitWarning, match="skips rows"):
        ht.fit(series.dropna(), 2e-4)
    by_index = ht.fit(series.dropna(), times=series.dropna().index * 2e-4)
    assert by_index.rates == pytest.approx(ht.fit(series, 2e-4).rates, rel=0.02)
    assert ht.fit(pd.Series(Z, 2 * K), 2e-4).status == "ok"
