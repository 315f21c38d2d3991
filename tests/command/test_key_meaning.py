"""Keys order as their format's own reader shows them."""

import json

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray
from harness import messages, sort
from native_files import read, write, write_cells

VARIABLES = {
    "negative scale": ([3, 1, 4, 0, 2], "i2", {"scale_factor": -2.0, "add_offset": 10.0}),
    "packed with a fill": ([3, -9, 4, 0], "i2", {"scale_factor": -0.5, "_FillValue": -9}),
    "valid range": ([30, 252, 70, 5], "u1", {"valid_range": np.array([0, 100], "u1")}),
    "valid minimum": ([1.5, -4, 0, 7], "f4", {"valid_min": np.float32(0)}),
    "valid maximum": ([1, 99, 0, 7], "i8", {"valid_max": 10}),
    "range of another type": ([1, 99, 0, 7], "i2", {"valid_range": [0.5, 10.5]}),
    "default fill": ([3, netCDF4.default_fillvals["f4"], 7, 5], "f4", {}),
    "default fill of shorts": ([3, -32767, 7, -32768], "i2", {}),
    "several missing values": ([3, -1, 7, -2], "i4", {"missing_value": np.array([-1, -2], "i4")}),
    "unsigned": ([3, -56, 7, -1], "i1", {"_Unsigned": "true", "_FillValue": -1}),
    "unsigned range": ([3, -56, 7, -3], "i2", {"_Unsigned": "true", "valid_range": np.array([0, -6], "i2")}),
}


def write_variable(stored, dtype, attributes):
    attributes = dict(attributes)
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("n", len(stored))
        variable = file.createVariable("v", dtype, ["n"], fill_value=attributes.pop("_FillValue", None))
        variable.set_auto_maskandscale(False)
        variable[:] = np.array(stored, dtype)
        variable.setncatts(attributes)


def shown(path):
    with netCDF4.Dataset(path) as file:
        return file["v"][:].tolist()


def in_order(values, descending=False):
    present = sorted((value for value in values if value is not None), reverse=descending)
    return present + [None] * (len(values) - len(present))


@pytest.mark.filterwarnings("ignore:WARNING. valid_range not used")
@pytest.mark.parametrize("case", VARIABLES)
def test_netcdf_variables_order_as_netcdf4_shows_them(case):
    write_variable(*VARIABLES[case])
    for descending in [False, True]:
        sort("--key-desc" if descending else "--key", "v", "--verify", "--force")
        assert shown("out.h5") == in_order(shown("in.h5"), descending)
    sort("--key-desc", "v", "--top", "1", "--force")
    assert shown("out.h5") == in_order(shown("in.h5"), descending=True)[:1]
    sort("--key", "v", "--raw", "--force")
    assert read("v") == sorted(read("v", "in.h5"))


def test_signed_bytes_and_missing_times_order_as_xarray_shows_them():
    times = np.array(["2021-03-01", "NaT", "2020-01-01"], "M8[ns]")
    signed = np.array([200, 5, 130], "u1")
    xarray.Dataset({"t": ("n", times), "b": ("m", signed, {"_Unsigned": "false"})}).to_netcdf(
        "in.h5", engine="netcdf4"
    )
    for name in "tb":
        sort("--key", name, "--force")
        with (
            xarray.open_dataset("in.h5", engine="netcdf4") as before,
            xarray.open_dataset("out.h5", engine="netcdf4") as after,
        ):
            np.testing.assert_array_equal(after[name].values, np.sort(before[name].values))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("key", ["kind/codes", "reads/values"])
def test_anndata_columns_order_as_pandas_sorts_them(key, descending):
    import anndata

    write_cells(cells=9)
    sort(
        "--key-desc" if descending else "--key",
        f"obs/{key}",
        "--carry",
        "obs",
        "--leave",
        "obs/_index",
        "--verify",
    )
    before, after = (anndata.read_h5ad(path).obs for path in ["in.h5", "out.h5"])
    expected = before.sort_values(key.split("/")[0], ascending=not descending, kind="stable")
    pd.testing.assert_frame_equal(after.reset_index(drop=True), expected.reset_index(drop=True))


def test_older_anndata_categoricals_put_their_gaps_last():
    codes = np.array([1, -1, 0], "i1")
    write({"obs/kind": codes, "obs/__categories/kind": [b"a", b"b"]})
    with h5py.File("in.h5", "a") as file:
        file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref
    sort("--key", "obs/kind")
    assert read("obs/kind") == [0, 1, -1]
    write({"obs": codes.astype([("kind", "i1")]), "uns/kind_categories": [b"a", b"b"]})
    sort("--key", "obs/kind", "--force")
    assert read("obs") == [(0,), (1,), (-1,)]


@pytest.mark.parametrize("column", ["when", "kind"])
def test_pandas_tables_order_as_pandas_sorts_them(column):
    frame = pd.DataFrame(
        {"when": pd.to_datetime(["2021-03-01", None, "2020-01-01"]), "kind": pd.Categorical(["b", "a", None])}
    )
    frame.to_hdf("in.h5", key="frame", format="table", data_columns=True)
    sort("--key", f"frame/table/{column}")
    pd.testing.assert_frame_equal(pd.read_hdf("out.h5", "frame"), frame.sort_values(column))


def test_radar_gaps_go_last():
    attributes = {"/": {"Conventions": np.bytes_("ODIM_H5/V2_2")}, "dataset1/what": {"nodata": 255.0}}
    write({"dataset1/data1/data": np.array([[90, 255, 120]], "u1")}, attributes)
    sort("--key-desc", "dataset1/data1/data")
    assert read("dataset1/data1/data") == [[120, 90, 255]]


def test_an_unknown_gap_marker_gets_advice_that_works():
    write({"v": [3, -999, 1]}, {"v": {"NoDataValue": -999}})
    (warning,) = messages(sort("--quiet"))
    assert "NoDataValue" in warning and "--missing=-999" in warning
    assert messages(sort("--quiet", "--force", "--missing=-999")) == []
    assert read("v") == [1, 3, -999]


@pytest.mark.parametrize(("scale", "status"), [(-1.0, 2), (2.0, 0)])
def test_an_output_of_release_1_0_is_skipped_unless_its_order_was_wrong(scale, status):
    write({"v": [3, 1, 2]}, {"v": {"scale_factor": scale}})
    sort()
    with h5py.File("out.h5", "a") as file:
        stamp = json.loads(file["v"].attrs["rowsort"]) | {"format": 1}
        del stamp["plan"], stamp["input"]["sample"]
        file["v"].attrs["rowsort"] = json.dumps(stamp)
    sort("--resume", status=status)
