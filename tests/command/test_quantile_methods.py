"""Each --quantile-method against NumPy, and the exact results of those that pick an element."""

import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from harness import refused, report, run, sort
from matrices import read, write
from result_jobs import METHODS, PICKING_METHODS

QUANTILES = [0, 0.01, 0.1, 0.25, 1 / 3, 0.5, 0.7, 0.99, 1]
ASKED = ["--key", "keys", "--quantiles", ",".join(map(repr, QUANTILES))]
LOWER_MEDIAN = ["--quantiles", 0.5, "--quantile-method", "lower"]
AGAINST = ["verify", "out.h5", "--against", "in.h5", "--recorded"]


def write_short_and_long_rows(keys):
    ends = np.append(np.arange(1, 13).cumsum(), len(keys))
    write(keys=keys, ends=ends)
    return np.split(keys, ends[:-1])


@pytest.mark.parametrize("method", METHODS)
def test_a_method_is_numpys(method, device):
    rows = write_short_and_long_rows(np.random.default_rng(0).normal(size=20078))
    sort(
        *ASKED, "--offsets", "ends", "--quantile-method", method, "--memory", "64K", "--verify", device=device
    )
    assert read("out.h5", "keys").tolist() == [
        np.quantile(row, QUANTILES, method=method).tolist() for row in rows
    ]


@pytest.mark.parametrize(
    ("method", "dtype"), list(zip(PICKING_METHODS, ["i8", ">i8", "u8", ">u8", "i8"], strict=True))
)
def test_a_picked_64_bit_integer_is_exact(method, dtype, device):
    keys = np.iinfo(dtype).max - np.random.default_rng(0).integers(0, 200, 20078, dtype[-2:])
    rows = write_short_and_long_rows(keys.astype(dtype))
    sort(
        *ASKED, "--offsets", "ends", "--quantile-method", method, "--memory", "64K", "--verify", device=device
    )
    assert read("out.h5", "keys").tolist() == [
        np.quantile(row, QUANTILES, method=method).tolist() for row in rows
    ]
    for row in (12, 3):
        with h5py.File("out.h5", "a") as file:
            file["keys"][row, 5] -= 1
        assert f"row {row} " in refused(*AGAINST, "--memory", "64K", status=1)


@pytest.mark.parametrize("fill", [None, -5])
def test_picked_times_keep_their_nanoseconds_and_gaps(fill):
    times = np.datetime64("2024-03-01", "ns") + np.array([[7, 1, 33], ["NaT"] * 3, [9, "NaT", 4]], "m8[ns]")
    encoding = {"units": "nanoseconds since 1970-01-01", "dtype": "i8", "_FillValue": fill}
    xr.Dataset({"t": (("run", "event"), times)}).to_netcdf(
        "in.h5", engine="netcdf4", encoding={"t": encoding}
    )
    sort("--key", "t", *LOWER_MEDIAN, "--verify")
    found = xr.load_dataset("out.h5", engine="netcdf4").t.values
    np.testing.assert_array_equal(found, times[[0, 1, 2], [0, 0, 2]][:, None], strict=True)
    run("verify", "out.h5", "--recorded")


@pytest.mark.parametrize(("keys", "ends"), [([4, 2], [1, 1, 2]), ([], [0, 0, 0])])
def test_an_empty_row_of_integers_needs_a_gap_value(keys, ends):
    write(keys=np.array(keys, "i8"), ends=ends)
    options = ["--key", "keys", "--offsets", "ends", *LOWER_MEDIAN]
    assert "has no values" in refused("sort", "in.h5", "-o", "out.h5", *options)
    sort(*options, "--missing", -1, "--verify")
    assert read("out.h5", "keys")[-2].tolist() == [-1]


def test_a_row_of_masked_integers_has_no_exact_quantile():
    write(**{"n/values": [2**60 + 1, 5, 7], "n/mask": [False, True, True], "ends": [2, 3]})
    with h5py.File("in.h5", "a") as file:
        file["n"].attrs["encoding-type"] = "nullable-integer"
    options = ["--key", "n/values", "--only", *LOWER_MEDIAN]
    assert "has no values" in sort(*options, "--offsets", "ends", status=2).stderr
    sort(*options, "--verify")
    assert read("out.h5", "n/values").tolist() == [2**60 + 1]


def test_the_rounded_quantiles_of_release_1_1_verify_and_resume():
    shutil.unpack_archive(Path(__file__).parent / "stored/quantiles/rounded.tar.xz")
    plan = json.loads(Path("out.h5.partial/plan.json").read_text())
    os.utime("in.h5", ns=(0, plan["job"]["input"]["mtime_ns"]))
    options = ["--quantiles", "0.3,1", "--quantile-method", "lower"]
    sort(*options, "--resume", "--verify", "--report", "report.json", ranks=2)
    assert report()["files"][0]["resumed_units"] > 0
    np.testing.assert_array_equal(read("out.h5", "keys"), read("done.h5", "keys"), strict=True)
    for output in ("done.h5", "out.h5"):
        run("verify", output, "--against", "in.h5", "--recorded")
