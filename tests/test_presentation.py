import itertools
import pickle

import hidden_telegraph as ht
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hidden_telegraph._events import Decoded, dwells
from hidden_telegraph._summary import rounded
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

MODEL = ht.Model(rates=(40, 110), levels=(2e-9, 3e-9), noise_sd=1.5e-10, dt=1e-4)
DRAWN = MODEL.simulate(400_000, seed=2)


@pytest.fixture(scope="module")
def result():
    return ht.fit(ht.Trace(DRAWN.values, 1e-4, start=5.0, unit="A", time_unit="s"))


def panel(result, name, **options):
    ax = Figure().add_subplot()
    assert result.plot(name, ax, **options) is ax.figure
    return ax


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_data()


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((40.1234, 38.777, 41.512), ("40.1", "38.8 to 41.5")),
        ((20512.3, 18011.0, 23456.0), ("20500", "18000 to 23500")),
        ((1.71234e-10, 1.7101e-10, 1.7146e-10), ("1.7123e-10", "1.7101e-10 to 1.7146e-10")),
        ((1e6 + 0.51234, 1e6 + 0.5, 1e6 + 0.525), ("1000000.512", "1000000.500 to 1000000.525")),
        ((-0.00001, -0.0121, 0.0121), ("0.000", "-0.012 to 0.012")),
        ((3.0, 0.002, np.inf), ("3.0", "0.002 to inf")),
        ((0.25, 0.25, 0.25), ("0.25", "")),
    ],
)
def test_numbers_are_rounded_to_their_precision(numbers, expected):
    assert rounded(*numbers) == expected


def test_the_summary_gives_each_quantity_in_a_fitting_unit(result):
    lines = {text[:22].strip(): text[22:].split() for text in result.summary(0.9).splitlines()}
    intervals = result.intervals(0.9)
    for label, value, bounds, unit, factor in [
        ("rate, high to low", result.rates[1], result.rates_ci(0.9)[1], "1/s", 1),
        ("mean dwell, low", 1 / result.rates[0], intervals["dwell_times"][0], "ms", 1e-3),
        ("level, high", result.levels[1], intervals["levels"][1], "nA", 1e-9),
        ("corner frequency", result.corner_frequency, intervals["corner_frequency"], "Hz", 1),
    ]:
        estimate, low, _, high, shown = lines[label]
        printed = np.array([estimate, low, high], float) * factor
        assert_allclose(printed, [value, *bounds], rtol=0, atol=0.03 * np.ptp(bounds))
        assert shown == unit
    assert "<td" in result._repr_html_()


def test_events_are_the_runs_of_the_states(result):
    table = result.events()
    runs = [(state, len(list(run))) for state, run in itertools.groupby(result.states())]
    assert list(zip(table.state, table.samples, strict=True)) == runs
    assert_allclose(table.start, 5 + 1e-4 * table.first_sample)
    assert_allclose(table.duration, 1e-4 * table.samples)
    assert list(np.flatnonzero(table.censored)) == [0, len(table) - 1]
    assert_array_equal(pickle.loads(pickle.dumps(result)).events(DRAWN.values), table)


def test_a_gap_cuts_a_dwell_and_a_spike_does_not():
    states = np.repeat([0, 1, 0, 1, 0], [2, 5, 3, 9, 2]).astype(np.uint8)
    raw = states.astype(float)
    raw[4] = np.nan
    cleaned = raw.copy()
    cleaned[8] = cleaned[12:16] = np.nan
    found = dwells(Decoded(ht.Trace(raw, 2.0), cleaned, states))
    assert list(found.first_sample) == [0, 2, 5, 7, 10, 16, 19]
    assert list(found.duration) == [4, 4, 4, 6, 4, 6, 4]
    assert list(found.censored) == [True, True, True, False, True, True, True]


def test_uneven_times_give_real_durations_and_a_hole_is_a_gap():
    times = np.array([10, 11, 12.5, 13.5, 14, 15, 90, 91, 92])
    states = np.array([0, 0, 1, 1, 0, 0, 0, 1, 1], np.uint8)
    found = dwells(Decoded(ht.Trace(states, times=times), states, states))
    assert list(found.start) == [10, 12.5, 14, 90, 91]
    assert list(found.duration[:4]) == [2.5, 1.5, 2, 1]
    assert list(found.censored) == [True, False, True, True, True]


def test_events_of_dated_and_pooled_traces():
    days = "2024-05-01", "2024-05-02"
    indices = [pd.date_range(day, periods=9000, freq="100us", tz="Asia/Tokyo") for day in days]
    pool = [pd.Series(DRAWN.values[k * 9000 :][:9000], index) for k, index in enumerate(indices)]
    table = ht.fit(pool).events()
    for (_, events), index in zip(table.groupby("trace"), indices, strict=True):
        assert list(events.start) == list(index[events.first_sample])


def test_thinning_loses_no_short_event():
    z = np.random.default_rng(1).normal(0, 0.05, 2_000_000)
    places = np.arange(7, 40) * 50_021
    z[places] += 1
    z[100_000:300_000] += 1
    ax = panel(ht.fit(z, 1.0, noise="white"), "trace")
    x, y = line(ax, "samples")
    assert len(x) <= 4000
    assert_allclose(x[(y > 0.6) & (x > 310_000)], places, atol=1000)
    assert np.count_nonzero(np.diff(line(ax, "states")[1])) == 2 * len(places) + 2
    ax.set_xlim(places[3] - 10, places[3] + 10)
    x, y = line(ax, "samples")
    assert_array_equal(y, z[x.astype(int)])
    assert places[3] in x


def test_the_model_curves_lie_on_the_data(result):
    ax = panel(result, "histogram")
    density, edges, _ = ax.patches[0].get_data()
    model = np.interp((edges[1:] + edges[:-1]) / 2, *line(ax, "model"))
    assert np.abs(model - density) @ np.diff(edges) < 0.02
    assert ax.get_xlabel() == "signal (nA)"

    ax = panel(result, "dwells")
    for points, name in zip(ax.containers, ("low", "high"), strict=True):
        centres, heights = np.array(points[0].get_data(), float)
        law = np.interp(centres, *line(ax, f"_law, {name}"))
        assert np.abs(law - heights).sum() < 0.15 * heights.sum()

    ax = panel(result, "spectrum")
    ratio = ax.lines[0].get_ydata() / line(ax, "with noise")[1]
    assert_allclose(ratio[-25:], 1, atol=0.1)
    assert np.median(ratio[:10]) == pytest.approx(1, abs=0.25)


@pytest.mark.filterwarnings("error", "ignore::hidden_telegraph.FitWarning")
@pytest.mark.parametrize(
    "z",
    [
        ht.Model.counts((0.02, 0.03), (1, 6), 1).simulate(3000, seed=1).values,
        ht.Model.binary((0.02, 0.03), 0.1, 1).simulate(3000, seed=1).values,
        DRAWN.states[:9000],
        [DRAWN.values[:900], np.r_[DRAWN.values[1000:2000], np.nan, DRAWN.values[2001:4000]]],
        np.random.default_rng(0).normal(size=12),
    ],
    ids=["counts", "binary", "no noise", "pooled", "no rates"],
)
def test_every_kind_of_fit_has_a_figure(z):
    figure = ht.fit(z, 1.0).plot()
    figure.canvas.draw()
    plt.close(figure)
    assert len(figure.axes) >= 4
    assert all(np.isfinite(ax.axis()).all() for ax in figure.axes)
