import sys

import hidden_telegraph as ht
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SWEEP = np.random.default_rng(5).normal(size=(3, 4000))
SIGNAL = SWEEP[0]
TIME = np.arange(4000) * 1e-3


@pytest.mark.parametrize(
    ("array", "dt"),
    [
        (SIGNAL, None),
        (SIGNAL[None].astype(">f8"), None),
        (np.c_[TIME, SIGNAL], 1e-3),
        (np.array([TIME, SIGNAL]), 1e-3),
        (np.rec.fromarrays([SIGNAL, TIME * 1e3], names="current,time_ms"), 1e-3),
        (np.rec.fromarrays([np.arange(4000).astype("M8[ms]"), SIGNAL], names="when,z"), 1e-3),
    ],
)
def test_npy(tmp_path, array, dt):
    np.save(tmp_path / "a.npy", array)
    trace = ht.read(tmp_path / "a.npy")
    assert_array_equal(trace.values, SIGNAL)
    assert trace.dt == dt
    assert not trace.values.flags.owndata


def test_an_array_of_traces_has_time_last_unless_told(tmp_path):
    path, many = tmp_path / "a.npy", SWEEP.reshape(300, 40)
    np.save(path, many)
    with pytest.raises(ht.DataError, match="--all-columns"):
        ht.read(path)
    assert_array_equal(ht.read_all(path), many)
    assert_array_equal(ht.read_all(path, time_axis=0), many.T)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a file was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap(), Trap()]))
    with pytest.raises(ht.DataError, match="cannot be read"):
        ht.read(tmp_path / "a.npy")
    np.savez(tmp_path / "a.npz", z=SIGNAL, fs=2000, unit="nA", notes=np.array([Trap()]))
    trace = ht.read(tmp_path / "a.npz")
    assert_array_equal(trace.values, SIGNAL)
    assert (trace.dt, trace.time_unit, trace.unit) == (5e-4, "s", "nA")


def test_raw_binary(tmp_path):
    path, samples = tmp_path / "a.bin", (SWEEP.T * 1000).astype(">i2")
    path.write_bytes(b"head!" + samples.tobytes())
    trace = ht.read(path, 2, dtype=">i2", offset=5, interleaved=3, dt="10 us")
    assert_array_equal(trace.values, samples[:, 2])
    assert (trace.dt, trace.time_unit) == (1e-5, "s")
    with pytest.raises(ht.DataError, match="not a whole number"):
        ht.read(path, dtype="int16")
    with pytest.raises(ValueError, match="type of number"):
        ht.read(path, dtype="O")


def test_hdf5_groups_keep_their_own_settings(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("bias1/current", data=SWEEP[0], compression="gzip")
        file["bias1/current"].attrs["units"] = np.bytes_("nA")
        file["bias1"].attrs["sample_rate"] = 250.0
        file["bias2/current"], file["bias2/time"] = SWEEP[1][:900], TIME[:900]
        file["bias2/time"].attrs["units"] = "ms"
        file["note"] = "cold"
    first, second = ht.read_all(tmp_path / "a.h5", "bias*/current")
    assert_array_equal(first.values, SWEEP[0])
    assert_array_equal(second.values, SWEEP[1][:900])
    assert (first.dt, first.unit, second.dt, second.unit) == (0.004, "nA", 1e-6, None)


def test_netcdf_written_by_scipy(tmp_path):
    pytest.importorskip("netCDF4")
    from scipy.io import netcdf_file

    packed = (SWEEP.T * 100).astype(np.int16)
    packed[7, 1] = -999
    with netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, values, unit in ("time", TIME, "ms since 2024-01-01"), ("bias", [1, 2, 3], "V"):
            file.createDimension(name, len(values))
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = values, unit
        current = file.createVariable("current", "h", ("time", "bias"))
        current[:], current.units = packed, "pA"
        current.scale_factor, current._FillValue = np.float64(0.5), np.int16(-999)
    traces = ht.read_all(tmp_path / "a.nc")
    assert_array_equal(traces, np.where(packed == -999, np.nan, packed / 2).T)
    assert (traces[1].dt, traces[1].unit) == (1e-6, "pA")


@pytest.mark.parametrize("writer", ["scipy.io", "hdf5storage"])
def test_mat_files_of_both_generations(tmp_path, writer):
    pytest.importorskip("pymatreader")
    path = str(tmp_path / "a.mat")
    pytest.importorskip(writer).savemat(path, {"run": {"I": SIGNAL[:, None], "Fs": 1e4}})
    trace = ht.read(path)
    assert_array_equal(trace.values, SIGNAL)
    assert (trace.dt, trace.column) == (1e-4, "run/I")


def test_tdms(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    says = {"wf_increment": 2e-5, "wf_start_offset": 3.0, "unit_string": "V"}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as file:
        for part in np.split(SWEEP, 2, axis=1):
            file.write_segment(
                [nptdms.ChannelObject("run", f"ai{k}", z, says) for k, z in enumerate(part)]
            )
    trace = ht.read(tmp_path / "a.tdms", "ai1")
    assert_array_equal(trace.values, SWEEP[1])
    assert (trace.dt, trace.start, trace.unit, trace.time_unit) == (2e-5, 3.0, "V", "s")


def test_abf_written_by_pyabf(tmp_path):
    pytest.importorskip("neo")
    path = str(tmp_path / "a.abf")
    pytest.importorskip("pyabf.abfWriter").writeABF1(SWEEP, path, 20_000, units="pA")
    traces = ht.read_all(path)
    assert_allclose(traces, SWEEP, atol=1e-3)
    assert (traces[2].dt, traces[2].unit) == (5e-5, "pA")


@pytest.mark.parametrize("mark", [b"\x93NUMPY", b"PK\3\4", b"\x89HDF", b"ABF2", b"\x1f\x8b"])
def test_a_damaged_file_is_a_data_error(tmp_path, mark):
    (tmp_path / "a").write_bytes(mark + b"\1" * 99)
    with pytest.raises((ht.DataError, ImportError), match=r"cannot be read|pip install"):
        ht.read(tmp_path / "a")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nptdms", None)
    (tmp_path / "a.tdms").write_bytes(b"TDSm")
    with pytest.raises(ImportError, match=r"pip install 'hidden-telegraph\[tdms\]'"):
        ht.read(tmp_path / "a.tdms")
