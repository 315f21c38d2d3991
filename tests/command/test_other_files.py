"""Files in a newer format of HDF5, or in no format of HDF5 at all, are named as such."""

from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
from harness import refused, run, sort
from native_files import read, write

pytestmark = pytest.mark.each_stack


def reads_hdf5_2():
    return "HDF5 2." in run("--version").stdout


@pytest.fixture
def newest():
    """All but /key and /many are beyond HDF5 1.x."""
    if h5py.version.hdf5_version_tuple < (2, 0):
        pytest.skip("this h5py does not write HDF5 2's format")
    datasets = {
        "key": [3.0, 1, 2],
        "flag": [True, False, False],
        "pair": np.array([(3, 1), (1, 2), (2, 3)], "i4,f8"),
    }
    many = {f"flag{n}": True for n in range(12)} | {"_FillValue": 0.0}
    write(
        datasets | {"g/tagged": [2.0, 1], "h/many": [2.0, 0, 1, 3]},
        {"g/tagged": {"good": True}, "h/many": many},
        libver="latest",
    )
    with h5py.File("in.h5", "a", libver="latest") as file:
        file.create_dataset("packed", data=[30, 10, 20], compression="gzip")


@pytest.mark.usefixtures("newest")
def test_hdf5_2_sorts_the_newest_format():
    if not reads_hdf5_2():
        pytest.skip(".ci/hdf5-2 runs this")
    sort("--key", "key", "--carry", "/", "--verify")
    assert (read("flag"), read("pair"), read("packed")) == (
        [False, False, True],
        [(1, 2), (2, 3), (3, 1)],
        [10, 20, 30],
    )
    sort("--key", "g/tagged", "--top", "1", "--force")
    assert read("g/tagged") == [1]


@pytest.mark.usefixtures("newest")
def test_an_older_hdf5_names_the_cause_and_the_cure():
    if reads_hdf5_2():
        pytest.skip("this build reads the newest format")
    for key in ["flag", "pair/f0", "packed", "g/tagged"]:
        said = refused("sort", "in.h5", "-o", "out.h5", "--key", key)
        assert "newer HDF5" in said and "scripts/build-hdf5-2" in said and key.removesuffix("/f0") in said
        assert "damaged" not in said and "the attribute " not in said
    said = refused("sort", "in.h5", "-o", "out.h5", "--key", "key")
    assert all(name in said for name in ["/flag", "/pair", "/packed", "newer HDF5"]) and "--carry" not in said
    sort("--key", "h/many", "--force")
    assert read("h/many") == [1, 2, 3, 0]


def test_damage_in_the_newest_format_is_not_blamed_on_its_age():
    write({"key": [3.0, 1, 2]}, libver="latest")
    with h5py.File("in.h5") as file:
        header = h5py.h5o.get_info(file["key"].id).addr
    data = bytearray(Path("in.h5").read_bytes())
    data[header + 12] ^= 0x70
    Path("in.h5").write_bytes(data)
    said = refused("sort", "in.h5", "-o", "out.h5", "--key", "key")
    assert "checksum" in said and "newer" not in said


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_netcdf_3(form):
    netCDF4.Dataset("in.nc", "w", format=form).close()
    said = refused("sort", "in.nc", "-o", "out.nc")
    assert "netCDF-3" in said and "nccopy -k nc4" in said


@pytest.mark.parametrize("form", ["4", "5"])
def test_older_matlab(form):
    scipy.io.savemat("in.mat", {"a": np.ones((2, 3))}, format=form)
    said = refused("inspect", "in.mat")
    assert "MATLAB" in said and "-v7.3" in said
