import datetime

import numpy as np
import pandas as pd
import pytest
from hidden_telegraph import DataError
from hidden_telegraph._timebase import time_base


@pytest.mark.parametrize(
    ("dt", "start", "form"),
    [
        (0.2, 0, ".3f"),
        (1 / 30, 0, ".3f"),
        (1 / 30000, -0.05, ".6f"),
        (1 / 3000, 0, ".5g"),
        (1 / 800, 0, ".3f"),
        (1e-3, 1717847703.876, ".6f"),
        (1e-5, 1717847703.876, ".17g"),
        (1e-9, 0, ".6e"),
        (1e4, 5e4, ".0f"),
    ],
)
def test_rounding_is_not_jitter(dt, start, form):
    base = time_base([float(format(start + k * dt, form)) for k in range(5000)])
    assert (base.dt, base.times, base.start) == (pytest.approx(dt, rel=1e-12), None, start)


def test_stamps_of_other_number_types_are_even():
    assert time_base(np.arange(100_000, dtype=np.float32) * np.float32(1e-3)).dt == 1e-3
    assert time_base(np.cumsum(np.full(200_000, 0.1))).dt == 0.1
    assert time_base(1_717_847_703_876_109_001 + 25 * np.arange(99), seconds=1e-9).dt == 25e-9
    assert time_base(np.arange(0, 250, 5, dtype=np.uint8), seconds=60).dt == 300


def test_jitter_and_lost_rows_keep_their_times():
    jittered = 1.7e9 + np.cumsum(np.random.default_rng(1).uniform(0.013, 0.019, 1000)).round(6)
    for stamps in jittered, np.delete(np.arange(1000), 400) / 1000:
        base = time_base(stamps)
        assert base.dt is None
        np.testing.assert_array_equal(base.times, stamps)


@pytest.mark.parametrize("zone", [None, "Europe/Vienna"])
def test_dates_become_seconds_from_the_first(zone):
    # In Vienna the clocks change within these stamps.
    index = pd.date_range("2024-03-31 01:59:50", periods=100, freq="250ms", tz=zone)
    for stamps in index, pd.Series(index), list(index.to_pydatetime()):
        assert time_base(stamps) == (0.0, 0.25, None, "s", index[0])


def test_durations_days_and_periods():
    assert time_base(np.arange(4, 9).astype("m8[ms]"))[:4] == (0.004, 0.001, None, "s")
    assert time_base([datetime.date(2024, 1, day) for day in (1, 2, 3)]).dt == 86400
    assert time_base(pd.period_range("2024-01-01", periods=9, freq="h")).dt == 3600


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        ([0, 1, 2, 2, 3], "repeat at index 3"),
        ([5, 5, 5], "repeat at index 1"),
        (np.array([3, 4, 1, 6], dtype=np.uint8), "go back at index 2"),
        ([0, 1, np.nan, 3], "index 2 is nan"),
        ([0, 1, np.inf], "index 2 is inf"),
        (pd.to_datetime(["2024-01-01", None]), "index 1 is missing"),
        (["a", "b"], "numbers, dates or durations"),
        ([1.0], "at least two"),
        ([[0, 1], [2, 3]], "one-dimensional"),
    ],
)
def test_bad_stamps_are_named(stamps, message):
    with pytest.raises(DataError, match=message):
        time_base(stamps)
