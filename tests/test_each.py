"""`fit_each`: a row for each trace."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import hidden_telegraph as ht
import numpy as np
import pandas as pd
import pytest

ROWS = ht.Model((20.0, 50.0), (0, 1), 0.3, 1e-3).simulate(2000, 1, replications=24).values


def test_rows_equal_single_fits():
    traces = [row[: 800 + 50 * k] for k, row in enumerate(ROWS)]
    for z, row in zip(traces, ht.fit_each(traces, 1e-3).itertuples(), strict=True):
        single = ht.fit(z, 1e-3)
        assert [row.rate_up, row.rate_down] == list(single.rates)
        assert [row.rate_up_se, row.rate_down_se] == list(single.rates_se)
        assert [row.rate_down_ci_low, row.rate_down_ci_high] == list(single.rates_ci()[1])
        assert [row.level_low, row.level_high] == list(single.levels)
        assert (row.noise_sd_high, row.dwell_low) == (single.noise_sd[1], single.dwell_times[0])
        assert (row.occupancy_high, row.snr) == (single.occupancy[1], single.snr)
        assert (row.status, row.loglik, row.n_samples) == (single.status, single.loglik, len(z))


def test_rate_up_is_from_low_to_high_whatever_the_order_of_the_levels():
    tables = [ht.fit_each(ROWS, 1e-3, levels=levels) for levels in [(0, 1), (1, 0)]]
    np.testing.assert_allclose(tables[0].rate_up, tables[1].rate_up, rtol=1e-3)


def test_a_bad_trace_never_stops_the_batch():
    noise = np.random.default_rng(0).standard_normal(500)
    table = ht.fit_each([ROWS[0], [], [1.0] * 5, [1, np.inf], ["a"], noise, ROWS[1]], 1e-3)
    assert list(table.status) == ["ok", *["invalid"] * 4, "no_switching", "ok"]
    for message, cause in zip(
        table.message[1:5], ["empty", "constant", "infinite", "numbers"], strict=True
    ):
        assert cause in message
    with pytest.raises(ValueError, match="noise"):
        ht.fit_each(ROWS, 1e-3, noise="x")


def test_rows_are_labelled_by_place_or_name():
    flat, cube = ht.fit_each(ROWS, 1e-3), ht.fit_each(ROWS.reshape(2, 3, 4, -1), 1e-3)
    assert cube.rate_up[1, 2, 0] == flat.rate_up[20]
    assert ht.fit_each({"a": ROWS[0], "b": ROWS[5]}, 1e-3).rate_up["b"] == flat.rate_up[5]
    assert ht.fit_each([ht.Trace(ROWS[3], 1e-3, name="x.csv")]).rate_up["x.csv"] == flat.rate_up[3]
    frame = pd.DataFrame({"p": ROWS[0], "q": ROWS[7]}, pd.to_timedelta(np.arange(2000), unit="ms"))
    assert ht.fit_each(frame).rate_up["q"] == flat.rate_up[7]
    assert ht.fit_each([], 1e-3).empty


def test_an_executor_changes_nothing():
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert ht.fit_each(ROWS, 1e-3, executor=pool).equals(ht.fit_each(ROWS, 1e-3, threads=1))


def test_windows_follow_a_change_of_rate():
    parts = [ht.Model((up, 50.0), (0, 1), 0.3, 1e-3).simulate(40_000, 2).values for up in (10, 40)]
    table = ht.fit_each(np.concatenate(parts), 1e-3, window=20.0)
    assert list(table.index) == [10, 30, 50, 70]
    assert np.all(np.abs(table.rate_up - [10, 10, 40, 40]) < 3.5 * table.rate_up_se)
    assert len(ht.fit_each(parts[0], 1e-3, window=20.0, hop=5.0)) == 5


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_windows_of_dated_samples_are_labelled_by_date(zone):
    dates = pd.date_range("2026-03-01 12:00", periods=ROWS.size, freq="ms", tz=zone)
    table = ht.fit_each(pd.Series(ROWS.ravel(), dates), window=pd.Timedelta("2s"))
    assert list(table.index) == list(dates[1000::2000])


def test_rows_with_channels_equal_single_fits():
    noise = np.random.default_rng(1).normal(0, 0.3, (4, 2000, 2))
    pairs = ROWS[:4, :, None] * [0.6, -0.8] + noise
    table = ht.fit_each(pairs, 1e-3, channels=2)
    for z, row in zip(pairs, table.itertuples(), strict=True):
        single = ht.fit(z, 1e-3, channels=2)
        assert [row.rate_up, row.rate_down, row.step] == [*single.rates, single.step]
    iq = pairs.view(complex)[..., 0]
    assert ht.fit_each(iq, 1e-3).equals(table)
    assert ht.fit_each(pairs.transpose(0, 2, 1), 1e-3, channels=2).equals(table)
    assert ht.fit_each(pairs[0], 1e-3, channels=2).equals(table[:1])
    windows = ht.fit_each(iq.ravel(), 1e-3, window=2.0, channels=2)
    assert list(windows.rate_up) == list(table.rate_up)
    mixed = ht.fit_each([iq[0], ROWS[0], np.zeros(9, complex), iq[1]], 1e-3)
    assert list(mixed.status) == ["ok", "ok", "invalid", "ok"]
    assert list(mixed.rate_up[[0, 3]]) == list(table.rate_up[:2])
    known = ht.fit_each([iq[0], ["a"]], 1e-3, levels=(0, 0.6 - 0.8j))
    assert known.rate_up[0] == ht.fit(iq[0], 1e-3, levels=(0, 0.6 - 0.8j)).rates[0]


def test_a_table_of_columns_is_told_to_transpose():
    with pytest.warns(ht.FitWarning, match="transpose"):
        ht.fit_each(np.random.default_rng(1).normal(size=(200, 3)), 1.0)
