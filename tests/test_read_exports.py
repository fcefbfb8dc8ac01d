"""The layouts that instruments save, each holding the same trace, and damaged copies of them."""

import contextlib
import random

import hidden_telegraph as ht
import numpy as np
import pytest

SIGNAL = np.random.default_rng(3).normal(0.5, 1.0, 80).round(4)


def table(row, decimal="."):
    """A row for each sample, from its number `k`, its time `t` or `ms` and its value `z`."""
    cells = ({"k": k, "t": (k - 5) * 2e-3, "ms": (k - 5) * 2, "z": z} for k, z in enumerate(SIGNAL))
    return "".join(row.format(**one).replace(".", decimal) + "\n" for one in cells)


def beside(settings, rows):
    margins = [*settings, *[",,"] * len(SIGNAL)]
    return "".join(f"{a},{b}\n" for a, b in zip(margins, rows.splitlines(), strict=False))


def labview(x_columns, rows, decimal="."):
    head = (
        f"LabVIEW Measurement\t\nWriter_Version\t2\nReader_Version\t2\nSeparator\tTab\n"
        f"Decimal_Separator\t.\nMulti_Headings\tNo\nX_Columns\t{x_columns}\nTime_Pref\tRelative\n"
        "Date\t2024/03/15\nTime\t10:11:12.5\n***End_of_Header***\t\n\t\nChannels\t2\t\t\n"
        "Samples\t80\t80\t\nDate\t2024/03/15\t2024/03/15\t\nTime\t10:11:12.5\t10:11:12.5\t\n"
        "Y_Unit_Label\tV\tV\t\nX_Dimension\tTime\tTime\t\nX0\t0.0000E+0\t0.0000E+0\t\n"
        "Delta_X\t0.002000\t0.002000\t\n***End_of_Header***\t\t\t\nX_Value\tIn\tstate\tComment\n"
    )
    return head.replace(".", decimal) + table(rows, decimal)


# The text, and the name and unit of its signal.
EXPORTS = {
    "Rigol": (
        "X,CH1,Start,Increment,\nSequence,Volt,-1.000000e-02,2.000000e-03\n" + table("{k},{z:e},"),
        "CH1",
        "Volt",
    ),
    "Rigol, with times": ("X,CH1,\nSecond,Volt,\n" + table("{t:e},{z:e},"), "CH1", "Volt"),
    "Rigol, newer": ("Time(s),CH1(V)\n" + table("{t:+e},{z:+e}"), "CH1(V)", "V"),
    "Tektronix TDS": (
        beside(
            [
                *("Record Length,8.000000e+01,", "Sample Interval,2.000000e-03,"),
                *("Trigger Point,5.000000e+00,", ",,", ",,", ",,", "Source,CH1,"),
                *("Vertical Units,V,", "Vertical Scale,1.000000e+00,", "Vertical Offset,0.0,"),
                *("Horizontal Units,s,", "Horizontal Scale,2.5e-02,", "Pt Fmt,Y,", "Yzero,0.0,"),
                *("Probe Atten,1.0,", "Model Number,TDS2024C,", "Firmware Version,FV:v24.26,"),
            ],
            table("{t:17.12f},{z:10.5f},"),
        ),
        None,
        "V",
    ),
    "Tektronix MSO": (
        "Model,MSO54\nFirmware Version,1.2\n\nWaveform Type,ANALOG\nHorizontal Units,s\n"
        "Sample Interval,2e-03\nRecord Length,80\nZero Index,5\nVertical Units,V\n,\nLabel,\n"
        "TIME,CH1\n" + table("{t:e},{z}"),
        "CH1",
        "V",
    ),
    "Keysight InfiniiVision": ("x-axis,1\nsecond,Volt\n" + table("{t:+E},{z:+E}"), "1", "Volt"),
    "Keysight Infiniium": (
        "Revision:,0\nType:,interpolation\nStart:,0\nPoints:,80\nCount:,1\nXDispRange:,0.16\n"
        "XInc:,2.0E-03\nXOrg:,-1.0E-02\nXUnits:,second\nYUnits:,Volt\nData:,\n" + table("{z:E}"),
        None,
        "Volt",
    ),
    "Keithley": (
        "Style,Standard\nAppend Mode,1\nFill Mode,1\nCapacity,100000\nCount,80\n"
        "Base Time Seconds,1710497472\nBase Time Fractional,.25\nBase Time,03/15/2024 10:11:12.25\n"
        "Reading,Unit,Range Digits,Disp Digits,Math,Terminal,Relative Time\n"
        + table("{z:e},Amp DC,0.00001,5.5,F,Front,{t:f}"),
        "Reading",
        None,
    ),
    "LeCroy": (
        "LECROYWR104Xi,12345,Waveform\nSegments,1,SegmentSize,80\n"
        "Segment,TrigTime,TimeSinceSegment1\n#1,15-Mar-2024 10:11:12,0\nTime,Ampl\n"
        + table("{t:g},{z}"),
        "Ampl",
        None,
    ),
    "Siglent": (
        "Record Length,Analog:80\nSample Interval,CH1:0.002\nVertical Units,CH1:V,,\n"
        "Horizontal Units,s\nModel Number,SDS1104X-E\nSource,CH1\nSecond,Volt\n"
        + table("{t:.11f},{z}"),
        "CH1",
        "Volt",
    ),
    "Yokogawa": (
        '"Model","DLM2000"\n"BlockNumber",1\n"TraceName","CH1"\n"BlockSize",80\n"VUnit","V"\n'
        '"SampleRate",500.0\n"HResolution",2.0E-03\n"HOffset",-1.0E-02\n"HUnit","s"\n\n'
        + table(",{z:E},"),
        None,
        "V",
    ),
    "LabVIEW": (labview("One", "{t:f}\t{z:f}\t1.000000"), "In", "V"),
    "LabVIEW, no times": (labview("No", "\t{z:f}\t1.000000", ","), "In", "V"),
    "Zurich Instruments": (
        "% Module: Plotter\n% Sample rate: 500 Sa/s\n% Time (s), Amplitude (V)\n"
        + table("{t:g}; {z}"),
        "Amplitude (V)",
        "V",
    ),
    "Axon": (
        'ATF\t1.0\n4\t2     \n"AcquisitionMode=Gap Free"\n"Comment="\n"SweepStartTimesMS=0.000"\n'
        '"Signals="\t"IN 0"\n"Time (ms)"\t"Trace #1 (pA)"\n' + table("{ms}\t{z}"),
        "Trace #1 (pA)",
        "pA",
    ),
    "PicoScope": (
        "Zeit;Kanal A\n(ms);(mV)\n\n" + table("{ms:.8f};{z:.8f}", ","),
        "Kanal A",
        "mV",
    ),
    "LabChart": (
        "Interval=\t0.002 s\nExcelDateTime=\t4.5366e+04\t15/03/2024 10:11:12\n"
        "TimeFormat=\tStartOfBlock\nChannelTitle=\tForce\nRange=\t10.000 V\n" + table("{z}"),
        None,
        None,
    ),
    "settings under their names": (
        "Gain,Sample rate (kHz),Points\n10,0.5,80\n\nI (pA)\n" + table("{z}"),
        "I (pA)",
        "pA",
    ),
}


@pytest.mark.parametrize("maker", EXPORTS)
def test_an_export_gives_its_signal_and_interval(tmp_path, maker):
    content, name, unit = EXPORTS[maker]
    (path := tmp_path / "export.csv").write_text(content, newline="\r\n")
    trace = ht.read(path)
    np.testing.assert_allclose(trace.values, SIGNAL, rtol=1e-15)
    assert (trace.dt, trace.column, trace.unit) == (0.002, name, unit)
    assert trace.time_unit == (None if maker in ("Keithley", "LeCroy") else "s")
    assert trace.start == pytest.approx(-0.01) or "stated" in trace.source


SCRAPS = [
    *b'0 9 , ; . " # - e : ms nan 1e999 2024-01-02 12:30 \xff \0'.split(),
    b"\t",
    b"\n",
    b"\r",
]


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at, scrap = rng.randrange(len(data) + 1), rng.choice(SCRAPS)
        match rng.randrange(4):
            case 0:
                data[at : at + rng.randrange(9)] = scrap
            case 1:
                data = data.replace(rng.choice(SCRAPS), scrap)
            case 2:
                data[at:at] = data[rng.randrange(at + 1) : at]
            case 3:
                del data[at:]
    return data


@pytest.mark.parametrize("maker", EXPORTS)
def test_a_damaged_export_gives_traces_or_a_refusal(tmp_path, maker):
    rng, path, read = random.Random(maker), tmp_path / "export.csv", 0
    for _ in range(25):
        path.write_bytes(damaged(EXPORTS[maker][0].encode(), rng))
        with contextlib.suppress(ht.DataError):
            read += all(trace.values.dtype == np.float64 for trace in ht.read_all(path))
    assert 0 < read < 25
