"""Axes by name, and the dimensions of outputs as netCDF4 and xarray read them."""

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from harness import refused, sort
from matrices import read, write
from result_jobs import ranks_of


@pytest.fixture
def weather(in_empty_folder):
    random = np.random.default_rng(0)
    rain = random.gamma(2, 3, (9, 3, 4)).astype("f4")
    rain[random.random(rain.shape) < 0.2] = np.nan
    made = xr.Dataset(
        {"rain": (("time", "lat", "lon"), rain, {"units": "mm"}), "wind": (("time", "lat", "lon"), -rain)},
        {
            "time": np.arange("2001-01-01", "2001-01-10", dtype="M8[D]").astype("M8[ns]"),
            "lat": [10.0, 20, 30],
            "lon": list("abcd"),
            "area": (("lat", "lon"), random.random((3, 4))),
        },
    )
    made.to_netcdf("in.h5", engine="netcdf4", unlimited_dims=["time"])
    return made


def opened(path="out.h5", **options):
    return xr.load_dataset(path, engine="netcdf4", **options)


EXTRAS = pytest.mark.parametrize(
    "extra", [[], ["--only"], ["--compress", "gzip"]], ids=["all", "only", "gzip"]
)


@EXTRAS
@pytest.mark.parametrize("axis", ["time", "lat", "lon"])
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_quantiles_equal_xarrays(weather, axis, extra):
    sort("--key", "rain", "--axis", axis, "--quantiles", "0.9,0.1", *extra)
    found = opened()
    wanted = weather.rain.astype("f8").quantile([0.9, 0.1], axis).astype("f4")
    assert found.rain.dims == tuple("quantile" if name == axis else name for name in weather.rain.dims)
    xr.testing.assert_equal(
        found.rain.transpose(*wanted.dims).reset_coords(drop=True), wanted.reset_coords(drop=True)
    )
    assert found.rain.units == "mm"
    assert "--only" in extra or found.wind.equals(weather.wind)


@EXTRAS
@pytest.mark.parametrize(("top", "pad"), [(2, []), (12, ["--pad", "nan", "--mask", "real"])])
def test_top_gets_a_rank_dimension(weather, top, pad, extra):
    sort(
        "--key", "rain", "--axis", "time", "--top", top, "--indices", "when", "--leave", "wind", *pad, *extra
    )
    found = opened()
    assert found.rain.dims == found.when.dims == ("rank", "lat", "lon")
    assert found["rank"].values.tolist() == list(range(1, top + 1))
    assert found.lat.equals(weather.lat) and found.lon.equals(weather.lon)
    np.testing.assert_array_equal(found.rain[:9], np.sort(weather.rain, 0)[:top])
    assert not pad or found["real"].sum("rank").values.tolist() == [[9] * 4] * 3
    assert "--only" in extra or found.wind.equals(weather.wind)


def test_only_gives_a_whole_sorted_axis_a_rank(weather):
    sort("--key", "rain", "--axis", "/time", "--only")
    assert opened().rain.dims == ("rank", "lat", "lon") and "time" not in opened()


@EXTRAS
def test_ranks_keep_the_keys_dimensions(weather, extra):
    sort("--key", "rain", "--axis", "time", "--write-ranks", "ranks", *extra)
    wanted = weather.rain.copy(data=np.apply_along_axis(ranks_of, 0, weather.rain.values))
    xr.testing.assert_equal(opened().ranks.reset_coords(drop=True), wanted.reset_coords(drop=True))


def test_a_taken_name_gains_a_number(weather):
    sort("--key", "rain", "--axis", "time", "--quantiles", 0.5, output="first.h5")
    sort("--key", "wind", "--axis", "time", "--quantiles", "0,1", source="first.h5")
    found = opened()
    assert (found.rain.dims[0], found.wind.dims[0]) == ("quantile", "quantile_1")
    assert found.quantile_1.values.tolist() == [0, 1]


@pytest.mark.parametrize("only", [[], ["--only"]])
def test_a_group_with_dimensions_that_have_no_coordinates(only):
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("x", 2)
        group = file.createGroup("model")
        group.createDimension("member", 3)
        group.createVariable("t", "i2", ("x", "member"))[:] = [[3, 1, 2], [4, 6, 5]]
        file.createGroup("other").createDimension("y", 7)
        file["other"].createVariable("u", "S1", ("y",))
    sort("--axis", "member", "--top", 2, *only)
    with netCDF4.Dataset("out.h5") as file:
        assert file["model/t"].dimensions == ("x", "rank")
        assert file["model/t"][:].tolist() == [[1, 2], [4, 5]]
        assert only or file["other/u"].dimensions == ("y",)


@pytest.mark.parametrize("only", [[], ["--only"]])
@pytest.mark.parametrize(
    ("options", "dimensions", "values"),
    [
        (["--top", 2], ("rank",), [1, 2, 7]),
        (["--top", 2, "--pad", -1], ("station", "rank"), [[1, 2], [7, -1]]),
        (["--quantiles", 0.5], ("station", "quantile"), [[2], [7]]),
    ],
)
def test_a_ragged_array(options, dimensions, values, only):
    counts = ("station", [3, 1], {"sample_dimension": "obs"})
    xr.Dataset({"t": ("obs", [3, 1, 2, 7]), "size": counts}, {"station": [11, 12]}).to_netcdf(
        "in.h5", engine="netcdf4"
    )
    sort("--counts", "size", *options, *only)
    found = opened()
    assert (found.t.dims, found.t.values.tolist()) == (dimensions, values)
    assert found.station.values.tolist() == [11, 12]


@pytest.mark.parametrize("only", [[], ["--only"]])
def test_groups_become_a_row_dimension(only):
    xr.Dataset({"t": ("obs", [3, 1, 2, 7]), "event": ("obs", [4, 4, 4, 5])}).to_netcdf(
        "in.h5", engine="netcdf4"
    )
    sort("--group-by", "event", "--top", 2, "--pad", 0, *only)
    assert opened().t.dims == opened().event.dims == ("row", "rank")
    sort("--group-by", "event", "--quantiles", 1, "--force", *only)
    assert opened().t.dims == ("row", "quantile")
    sort("--group-by", "event", "--write-offsets", "offsets", "--force", *only)
    assert opened().offsets.values.tolist() == [0, 3, 4] and opened().t.values.tolist() == [1, 2, 3, 7]


def test_an_axis_by_its_label():
    write(keys=[[4, 3], [2, 1]])
    with h5py.File("in.h5", "a") as file:
        file["keys"].dims[0].label = "depth"
    sort("--axis", "depth")
    assert read("out.h5").tolist() == [[2, 1], [4, 3]]


def test_an_unknown_axis_gets_the_known_ones(weather):
    assert "time, lat, lon" in refused("sort", "in.h5", "-o", "out.h5", "--key", "rain", "--axis", "tim")


def test_a_scale_is_the_default_key_only_if_it_is_alone():
    xr.Dataset({"t": ("x", [2, 1])}, {"x": [9, 8]}).to_netcdf("in.h5", engine="netcdf4")
    sort()
    assert read("out.h5", "t").tolist() == [1, 2] and read("out.h5", "x").tolist() == [8, 9]
    xr.Dataset(coords={"x": [9, 8]}).to_netcdf("in.h5", engine="netcdf4")
    sort("--force")
    assert opened().x.values.tolist() == [8, 9]


@pytest.mark.parametrize("only", [[], ["--only"]])
def test_shards_have_the_same_dimensions(weather, only):
    options = ["--key", "rain", "--axis", "time", "--quantiles", 0.5, *only]
    sort(*options, output="plain.h5")
    sort(*options, "--shards")
    xr.testing.assert_equal(opened().rain, opened("plain.h5").rain)
