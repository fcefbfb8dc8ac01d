import gzip
from unittest import mock

import hidden_telegraph as ht
import numpy as np
import pandas as pd
import pytest
from hidden_telegraph import _core
from hidden_telegraph._readers import text
from hidden_telegraph._readers.dialect import Dialect
from hidden_telegraph._readers.layout import Layout
from hidden_telegraph._readers.rows import Rows
from hypothesis import given, settings
from hypothesis import strategies as st

N = 60
SIGNAL = np.random.default_rng(3).normal(0.5, 1.0, N).round(4)
COUNTS = np.random.default_rng(4).poisson(12, N)


def rows(delimiter=",", decimal=".", step=0.002, end=""):
    lines = [f"{k * step:.3f}{delimiter}{z:.4f}{end}" for k, z in enumerate(SIGNAL)]
    return "\n".join(lines).replace(".", decimal) + "\n"


def column(values, form="{:.4f}", decimal="."):
    return "".join(form.format(value).replace(".", decimal) + "\n" for value in values)


def dated(form, start="2024-03-15 23:59:59.95", step="2ms", delimiter=","):
    stamps = pd.date_range(start, periods=N, freq=step).strftime(form)
    return "".join(f"{t}{delimiter}{z}\n" for t, z in zip(stamps, SIGNAL, strict=True))


@pytest.fixture
def read(tmp_path):
    def read(content, *args, encoding="utf-8", reader=ht.read, **options):
        path = tmp_path / "trace.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return reader(path, *args, **options)

    return read


IN_SECONDS = {
    "comma": "time (s),I (pA)\n" + rows(),
    "comma and blank": "t [s], I [pA]\n" + rows(", "),
    "tab": "%t (s)\tI (pA)\n" + rows("\t"),
    "spaces": "# Time (s) Current (pA)\n" + rows("   "),
    "names with blanks": "elapsed time (s)   drain current (pA)\n" + rows("  "),
    "savetxt header": "# t_s,I_pA\n" + rows(" "),
    "semicolon": "Zeit/s;Strom/pA\n" + rows(";", ","),
    "decimal comma, tab": "t (s)\tI (pA)\n" + rows("\t", ","),
    "decimal comma, space": "t(s) I(pA)\n" + rows(" ", ","),
    "decimal comma, quoted": 't (s),I (pA)\n"' + rows('","', ",").replace("\n", '"\n"')[:-1],
    "settings": "Model,X1\nPoints,60\n60\nDate,2024-01-02\n\nt (s),I (pA)\n" + rows(),
    "units row": "Operator,Kim\ntime,current\ns,pA\n" + rows(),
    "units and comments rows": "time,current\n(s),(pA)\n,trap two\n-----,-----\n" + rows(),
    "units as settings": "Horizontal Units,s\nVertical Units,pA\n" + rows(),
    "milliseconds": "Time in ms,I (pA)\n" + rows(step=2),
    "microseconds": "t (µs),I (pA)\n" + rows(step=2000),
    "blank lines": "t (s),I (pA)\n\n" + rows().replace("\n", "\n\n"),
    "trailing separators": "t (s);I (pA);\n" + rows(";", end=";") + ";;\n;;\n",
    "a label column": "t (s),I (pA),note\n" + rows(end=",fine"),
    "a state column": "t (s),I (pA),state\n" + rows(end=",1"),
    "comment and footer": "t (s),I (pA)\n" + rows().replace("\n", "\n# on\n", 2) + "Mean,0.5\n",
    "minus sign": "t (s),I (pA)\n" + rows().replace("-", "−"),
    "stated interval": "# dt = 2 ms\nI (pA)\n" + column(SIGNAL),
    "stated rate": "Sample Rate (kHz),0.5\nI\npA\n" + column(SIGNAL),
    "stated among others": "# gain=3, fs=500 Hz\nI (pA)\n" + column(SIGNAL),
    "stated, decimal comma": "Sample Interval;0,002;s\nI (pA)\n" + column(SIGNAL, decimal=","),
    "ISO dates": "when,I (pA)\n" + dated("%Y-%m-%dT%H:%M:%S.%f+02:00"),
    "day first": "date;I (pA)\n" + dated("%d.%m.%Y %H:%M:%S,%f", delimiter=";"),
    "date and clock": "date time I(pA)\n" + dated("%m/%d/%Y %H:%M:%S.%f", delimiter=" "),
    "either order": "date,I (pA)\n" + dated("%d/%m/%Y %H:%M:%S.%f", "2024-01-02"),
    "numbers above the header": 'ATF\t1.0\n2\t2\n"Mode=Gap Free"\nt (s)\tI (pA)\n' + rows("\t"),
    "an empty column": "t (s),I (pA),Comment\n" + rows(),
    "settings beside the data": ",,t (s),I (pA)\nPoints,60," + rows().replace("\n", "\n,,"),
    "afternoon": "date,I (pA)\n" + dated("%m/%d/%Y %I:%M:%S.%f %p"),
    "month by name": "date,I (pA)\n" + dated("%d %b %Y %H:%M:%S.%f"),
    "many comments": "# note\n" * 30_000 + "t (s),I (pA)\n" + rows() + "\n" * 30_000,
    "units in the cells": "t,I\n" + rows(" s,", end="pA"),
    "units between blanks": "t I\n" + rows(" ms ", step=2, end=" pA"),
    "a column of units": "t (s),Reading,Unit\n" + rows(end=",pA"),
    "clock": "time,I (pA)\n" + dated("%H:%M:%S.%f", "2024-01-02 10:00"),
}


@pytest.mark.parametrize("form", IN_SECONDS)
def test_every_form_gives_the_same_trace(read, form):
    trace = read(IN_SECONDS[form])
    np.testing.assert_allclose(trace.values, SIGNAL, rtol=1e-15)
    assert (trace.dt, trace.time_unit, trace.unit) == (0.002, "s", "pA")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, newline):
    content = ("t (µs)\tI (µA)\n" + rows("\t", step=5)).replace("\n", newline)
    trace = read(content, encoding=encoding)
    np.testing.assert_allclose(trace.values, SIGNAL, rtol=1e-15)
    assert (trace.dt, trace.unit) == (5e-6, "µA")


@pytest.mark.parametrize(
    ("content", "values", "dt"),
    [
        (rows(), SIGNAL, 0.002),
        (gzip.compress(rows().encode(), mtime=0), SIGNAL, 0.002),
        (rows(end=",0"), SIGNAL, 0.002),
        ("Points,60\nGain,2\n" + rows(), SIGNAL, 0.002),
        (column(SIGNAL), SIGNAL, None),
        (column(SIGNAL, decimal=","), SIGNAL, None),
        ("Points,60\n" + column(SIGNAL, decimal=","), SIGNAL, None),
        ("Current, pA\n" + column(SIGNAL, decimal=","), SIGNAL, None),
        (column(SIGNAL * 1e-12, "{:.4E}", ","), SIGNAL * 1e-12, None),
        (column(SIGNAL * 1e-15, "{:.19f}"), SIGNAL * 1e-15, None),
        (column(SIGNAL * 1e4, "{:,.2f}"), SIGNAL * 1e4, None),
        (column(SIGNAL * 1e4, "{:_.1f};", ",").replace("_", " "), SIGNAL * 1e4, None),
        ("I\n" + column(COUNTS + 0.5, "{:.1f}", ","), COUNTS + 0.5, None),
        (column(COUNTS > 12, "{}"), COUNTS > 12, None),
        ("".join(f"{k},{n}\n" for k, n in enumerate(COUNTS)), COUNTS, None),
        ("".join(f"{5 * k},{n}\n" for k, n in enumerate(COUNTS)), COUNTS, 5),
        (pd.Series(SIGNAL).to_csv(), SIGNAL, None),
        (pd.DataFrame(np.c_[np.arange(N) / 8, SIGNAL]).to_csv(index=False), SIGNAL, 0.125),
        (pd.DataFrame({"z": SIGNAL, "t": np.arange(N) / 8}).to_csv(), SIGNAL, 0.125),
        ("".join(f"{k} {k / 8} {z}\n" for k, z in enumerate(SIGNAL)), SIGNAL, 0.125),
        ("Sample rate: 10.000 Hz\n" + column(SIGNAL, decimal=","), SIGNAL, None),
        ("Vg (V),I\n" + rows(), SIGNAL, None),
        (",".join(map(str, SIGNAL)), SIGNAL, None),
    ],
    ids=lambda value: repr(value[:24]) if isinstance(value, str | bytes) else "",
)
def test_forms_with_no_unit(read, content, values, dt):
    trace = read(content)
    np.testing.assert_allclose(trace.values, values, rtol=1e-12)
    assert (trace.dt, trace.time_unit) == (dt, None)


@pytest.mark.parametrize("name", ["Channel 1", "Bias 0.5", "300K", "Current at 0.125 V", "V12345"])
def test_a_name_with_a_number_is_still_a_name(read, name):
    trace = read(f"{name}\n{column(SIGNAL)}")
    assert (trace.column, len(trace)) == (name, N)


@pytest.mark.parametrize("form", ["{} {},{} {}", "{}{};{}{}", "{} {} {} {}", "{},{},{},{}"])
def test_a_change_of_range_is_followed(read, form):
    cells = [(0, "s", 950, "pA"), (500, "ms", 1.5, "nA"), (1, "s", -20, "pA"), (1.5, "s", 7, "pA")]
    trace = read("".join(form.format(*row) + "\n" for row in cells))
    np.testing.assert_allclose(trace.values, [950, 1500, -20, 7], rtol=1e-15)
    assert (trace.dt, trace.time_unit, trace.unit) == (0.5, "s", "pA")


def test_missing_cells_are_gaps_in_their_place(read):
    trace = read("t,z\n0,\n1,2.5\n2,n/a\n3,NaN\n4,#N/A\n5,1.5\n")
    np.testing.assert_array_equal(trace.values, [np.nan, 2.5, np.nan, np.nan, np.nan, 1.5])
    gappy = pd.Series([np.nan, 1.5, np.nan, 2.5], name="z")
    np.testing.assert_array_equal(read(gappy.to_csv(index=False)).values, gappy)
    np.testing.assert_array_equal(read("z\nnan\n1.5\n#N/A\n2.5\n").values, gappy)


@pytest.mark.parametrize(
    ("content", "message", "option", "values"),
    [
        ("3,25\n1,75\n3,35\n", "--decimal , or --delimiter", {"decimal": ","}, [3.25, 1.75, 3.35]),
        ("n\n987\n1,012\n995\n", "thousands.*--decimal", {"decimal": "."}, [987, 1012, 995]),
        (
            "t,a,b\n0,1.5,7\n1,0.5,6\n2,2.5,8\n",
            "1 'a', 2 'b'.*--column",
            {"column": "B"},
            [7, 6, 8],
        ),
        ("n;\n987;\n1.012;\n995;\n", "thousands.*--decimal", {"decimal": ","}, [987, 1012, 995]),
        ("t,z\n0,7\n0,6\n1,8\n", "repeat at index 1.*--dt", {"dt": 0.5}, [7, 6, 8]),
        ("9\nz\n7\n6\n8\n", "line 2.*--skip-rows", {"skip_rows": 1}, [7, 6, 8]),
        (
            "01/02/2024,7\n02/02/2024,6\n03/02/2024,8\n",
            "day or the month first.*--date-format",
            {"date_format": "%d/%m/%Y"},
            [7, 6, 8],
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, message, option, values):
    with pytest.raises(ht.DataError, match=message):
        read(content)
    np.testing.assert_array_equal(read(content, **option).values, values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,current\n", "no numbers"),
        (np.arange(99.0).tobytes(), "--dtype"),
        ("t,z\n" + rows().replace("0.020,", "0.020,OVLD"), "line 12: 'OVLD"),
        ("t,z\n" + rows().replace("0.020,", "0.020,1,"), "line 12.*more cells than the 2"),
        ("t,z\nabout " + rows(), "line 2: 'about"),
        ("t,z\n" + rows() + "t,z\n" + rows(), "line 62"),
        ("z\n#DIV/0!\n1.5\n2.5\n", "line 2"),
        (rows("\t").replace("0.", "0,", 200).replace("\n", "\t2.5e+03\n"), "--decimal"),
        (rows(",", ","), "both decimals and columns"),
        (rows(" ") + column(COUNTS[:9]), "line 61"),
        ("t (s)\n" + column(range(9)), "no signal"),
        ("t,I\n" + rows(end=" px"), "no plain numbers are in column 1 'I'"),
        ("t,I\n" + rows(end=" pA").replace("9 pA", "9 mV", 1), "index 0 is 'mV'.*of pA"),
        ("t,I\n" + rows(" ticks,"), "'t' holds neither numbers nor dates.*--dt"),
        (f"z\nabout {column(SIGNAL)}", "line 2: 'about"),
        (f"~{column(SIGNAL)}", "line 1: '~"),
        (f"I (pA)\nOVLD\n{column(SIGNAL)}", "line 2: 'OVLD"),
        ("t,z\n" + "".join(f"{(k - 30) * 5e306},{k % 3}\n" for k in range(N)), "out of range"),
        ("fs = 1e-320\n" + column(SIGNAL), "out of range"),
        (dated("%Y-%m-%dT%H:%M:%S.%fZ").replace("Z", "", 1), "dates cannot be read"),
        ('t,note,z\n-1,"two\nlines",7\n' + rows(",,"), "line [23]"),
        ("about " + rows(), "line 1: 'about"),
        ("#DIV/0!" + rows()[5:], "line 1: '#DIV"),
        (("7," * 999 + "7\n") * 300 + "7\n" * 200_000, "far fewer than 1000 cells"),
        ("I\n1.5\n1.6\n#######\n1.7\n", "line 4: '###"),
        ("t (ms),I\n" + rows().replace(",", "\t").replace("\t", ",", 9), "line 2: "),
        (rows() + rows(), "go back at index 60"),
        (rows(" ", end=" 7.5").replace("0.020 ", ""), "line 11"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_damaged_file_is_refused_with_the_place(read, content, message):
    with pytest.raises(ht.DataError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("usual", "later", "decimal", "value"),
    [
        ("0", "2,523", ",", 2.523),
        ("987", "1.012", ",", 1012),
        ("1,012", "987", ".", 987),
        ("5.0390", "5,092", ".", 5092),
    ],
)
def test_a_doubtful_mark_is_refused_however_late_or_rare(read, usual, later, decimal, value):
    content = "t;I\n" + "".join(f"{k};{usual}\n" for k in range(80_000)) + f"80000;{later}\n"
    with pytest.raises(ht.DataError, match=r"thousands.*--decimal"):
        read(content)
    assert read(content, decimal=decimal).values[-1] == value


def test_thousands_are_read_where_another_column_shows_the_mark(read):
    counts = np.tile([987, 1012, 12], N)
    content = "".join(f"{k / 100:.2f}\t{count:,}\n" for k, count in enumerate(counts))
    np.testing.assert_array_equal(read(content).values, counts)


def test_clock_times_run_on_past_midnight(read):
    assert read(dated("%H:%M:%S.%f")).dt == 0.002


def test_blocks_join_and_count_their_lines(read, monkeypatch):
    monkeypatch.setattr(text, "_OPENING", 200)
    monkeypatch.setattr(text, "_BLOCK", 100)
    np.testing.assert_allclose(read("t,z\n" + rows() + "End\n" * 50).values, SIGNAL, rtol=1e-15)
    with pytest.raises(ht.DataError, match="line 52: 'x"):
        read("t,z\n" + rows().replace("0.100,", "0.100,x"))
    with pytest.raises(ht.DataError, match="line 62: 'pause'"):
        read("t,z\n" + rows() + "pause\n" * 50 + "1,2\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block", [7, 100_001, 1 << 22])
def test_a_long_file_is_the_same_however_it_is_cut(read, monkeypatch, newline, block):
    monkeypatch.setattr(text, "_OPENING", 2000)
    monkeypatch.setattr(text, "_BLOCK", block)
    values = np.random.default_rng(5).normal(size=min(50 * block, 40_000))
    lines = ["t;z", *(f"{k / 4};{z}".replace(".", ",") for k, z in enumerate(values))]
    lines[300:300] = "", "# paused", ";"
    trace = read(newline.join(lines), threads=3)
    np.testing.assert_array_equal(trace.values, values)
    assert trace.dt == 0.25
    with pytest.raises(ht.DataError, match=f"line {len(lines)}: "):
        read(newline.join(lines) + "x")


@pytest.mark.parametrize("other", ["t (ms)", "T 2 (ms)"])
def test_every_signal_gets_the_clock_beside_it(read, other):
    content = f"t (s),a,{other},b\n" + "".join(f"{k},{z},{k},{-z}\n" for k, z in enumerate(SIGNAL))
    a, b = read(content, reader=ht.read_all)
    assert (a.column, a.dt, b.column, b.dt) == ("a", 1, "b", 1e-3)
    assert b.name.endswith("trace.csv:b")
    assert b.source == f"column 'b', 60 samples, dt = 0.001 s from column {other!r}"


@given(
    st.lists(st.sampled_from([*'01,.;\t\n\n\n "#-:/et', "12", "nan", "2024-01-02"]), max_size=60)
)
def test_any_text_gives_a_trace_or_a_refusal(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text("".join(pieces))
    try:
        trace = ht.read(path)
    except ht.DataError:
        return
    assert trace.values.dtype == np.float64


def test_public_recordings(data):
    for path in (data / "kinsoft").glob("*.txt"):
        trace = ht.read(path, "FRET E")
        np.testing.assert_allclose(trace.values, np.loadtxt(path, comments="%")[:, 4], rtol=1e-15)
        assert (trace.dt, trace.time_unit) == (0.2, "s")
    for name, position, dt in [
        ("deepchannel/outfinaltest44.csv", 1, 1e-4),
        ("deepchannel/outfinaltest78.csv", 1, 1e-4),
        ("deepchannel/outfinaltest44_SKM.csv", 0, None),
        ("patch/raw unseen biological data.csv", 1, 1e-5),
    ]:
        trace, table = ht.read(data / name), np.loadtxt(data / name, delimiter=",", ndmin=2)
        np.testing.assert_allclose(trace.values, table[:, position], rtol=1e-15)
        assert trace.dt == dt
    assert len(ht.read(data / "fedfunds/fedfunds.csv")) == 226
    stata = data / "fedfunds/results_predict_fedfunds.csv"
    np.testing.assert_array_equal(ht.read(stata, "const_f1").values, pd.read_csv(stata).const_f1)
    dot = ht.read(data / "quantum_dot/current.f64", time_file=data / "quantum_dot/time.f64")
    np.testing.assert_array_equal(dot.times, np.fromfile(data / "quantum_dot/time.f64"))
    assert (dot.time_unit, dot.values[0]) == ("s", pytest.approx(179.059e-12, rel=1e-5, abs=0))


CELLS = ["1", "-2.5", "3,5", "1e3", " 7 ", '"4"', '""', "", "n/a", "x", "#", "2024-01-02", "1."]


@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=2),
    st.sampled_from(",;\t "),
    st.sampled_from(".,"),
    st.sampled_from([["number"], ["number"] * 2, ["date", "number"], ["number", "text"]]),
)
@settings(max_examples=1000)
def test_the_core_agrees_with_the_reading_cell_by_cell(table, delimiter, decimal, kinds):
    layout = Layout(Dialect(delimiter, decimal), 0, kinds, 0, [], [], None)
    lines = [delimiter.join(row).encode() for row in table] or [b""]

    def mark_all_irregular(text, form, room, threads):
        room(len(lines))[0][:] = 2
        return [[b"\n" * len(lines)] * kinds.count("date")]

    def outcome():
        found = Rows(layout, 1, 0, 1)
        try:
            found.add(b"\n".join(lines) + b"\n")
            return repr(([*map(found.numbers, found.stores)], found.texts, found.footer))
        except ht.DataError as error:
            return str(error)

    with mock.patch.object(_core, "parse_rows", mark_all_irregular):
        careful = outcome()
    assert outcome() == careful
