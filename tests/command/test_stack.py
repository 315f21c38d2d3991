"""--stack makes each input one place on a new first axis, as xarray.concat does."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray
from harness import refused
from joined_files import cells, join, refusal, saved, saved_cells, weather
from snapshots import against, joined
from whole_records import write

pytestmark = pytest.mark.filterwarnings("ignore")


def members(labels, **encodings):
    parts = []
    for number, label in enumerate(labels):
        part = weather("2001").assign(mean=float(number)).assign_coords(level=2.0)
        for name in ("tas", "wind"):
            part[name].values += np.random.default_rng(number).random(part[name].shape)
        parts.append(part if label is None else part.assign_coords(member=label))
    return saved(*parts, encodings=[encodings if i == 1 else {} for i in range(len(parts))])


def stacked(paths, name="member"):
    parts = [xarray.load_dataset(path, decode_coords="all") for path in paths]
    return xarray.concat(parts, name, data_vars="all", coords="minimal", compat="equals", join="outer")


@pytest.mark.parametrize(
    "labels", [[None] * 3, [7, 2, 5], ["r1", "r10", "r2"]], ids=["none", "numbers", "names"]
)
@pytest.mark.parametrize("only", [[], ["--only"]])
def test_quantiles_across_the_members(labels, only):
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -1, "zlib": True}
    paths = members(labels, tas=packing)
    join(paths, "all.nc", "--stack", "member", "--key", "tas", "--quantiles", "0.1,0.5", *only)
    found = xarray.load_dataset("all.nc")
    assert "wind" not in found and "member" not in found.dims
    wanted = stacked(paths)["tas"].quantile([0.1, 0.5], "member")
    xarray.testing.assert_allclose(found["tas"].reset_coords(drop=True), wanted.reset_coords(drop=True))


@pytest.mark.parametrize(
    ("labels", "key"), [([7, 2, 5], "member"), (["r2", "r10"], "member"), ([None] * 3, "mean")]
)
def test_the_members_in_one_file(labels, key):
    paths = members(labels)
    join(paths, "all.nc", "--stack", "member", "--key-desc", key)
    found = xarray.load_dataset("all.nc", decode_coords="all")
    xarray.testing.assert_equal(found, stacked(paths).sortby(key, ascending=False))
    with netCDF4.Dataset("all.nc", "a") as file:
        assert file["tas"].dimensions == ("member", "time", "lat")
        file["tas"][0, 0, 0] = 0
    assert "/tas" in refused("verify", "all.nc", "--recorded", *against(paths), status=1)


def test_files_of_one_time_step_each():
    steps = [weather(year).isel(time=1, lat=order) for year, order in (("2002", [0, 1]), ("2001", [2, 0]))]
    units = [{"time": {"units": f"{unit} since 2000-01-01"}} for unit in ("days", "hours")]
    paths = saved(*steps, encodings=units)
    join(paths, "all.nc", "--stack", "time", "--key", "time", "--join", "outer", ranks=2)
    found = xarray.load_dataset("all.nc")
    assert found["time"].to_index().equals(pd.to_datetime(["2001-01-02", "2002-01-02"]))
    wanted = xarray.concat(steps[::-1], "time", data_vars="all", join="outer")
    xarray.testing.assert_equal(found[["tas", "index", "time_bnds"]], wanted[["tas", "index", "time_bnds"]])


def test_each_place_gets_its_own_order_and_the_other_variables_stay():
    paths = members([7, 2, 5])
    join(paths, "all.nc", "--stack", "member", "--key", "tas", "--indices", "which")
    found, wanted = xarray.load_dataset("all.nc"), stacked(paths)
    assert found["tas"].dims == ("rank", "time", "lat") and found["wind"].variable.equals(
        wanted["wind"].variable
    )
    assert np.array_equal(found["which"], np.argsort(wanted["tas"].values, axis=0))


def test_plain_files_are_numbered():
    for path, level in (("a.h5", 3), ("b.h5", 1)):
        write(path, image=np.full((2, 3), level), wavelength=[4.0, 5.0, 6.0])
    join(["a.h5", "b.h5"], "all.h5", "--stack", "run", "--key", "image", "--write-ranks", "place")
    assert np.array_equal(joined(["all.h5"], "place"), [np.full((2, 3), 2), np.full((2, 3), 1)])
    with h5py.File("all.h5") as file:
        assert list(file["image"].dims[0][0]) == [0, 1] and file["wavelength"].shape == (3,)


def test_a_member_that_is_there_twice():
    assert "/member in common" in refusal(
        members([1, 1]), "all.nc", "--stack=member", "--key=tas", "--quantiles=1"
    )


def test_another_scalar_coordinate_must_agree():
    assert "--stack: /member is not the same" in refusal(
        members([1, 2]), "all.nc", "--stack=run", "--key=tas", "--quantiles=1"
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--stack", "time", "-o", "all.nc"], "--concat --axis time"),
        (["--stack", "wind", "-o", "all.nc"], "is no scalar"),
        (["--stack", "member", "-o", "all.nc", "--axis", "lat"], "--axis"),
        (["--stack", "member", "-o", "each/"], "-o FILE"),
        (["--join", "outer", "-o", "each/"], "--join needs --concat"),
    ],
)
def test_options_that_have_no_meaning(options, cause):
    assert cause in refused("sort", *members([1, 2]), "--key", "tas", *options)


def test_a_format_that_has_no_place_for_the_axis():
    paths = saved_cells(cells("a"), cells("b"))
    assert "--concat joins" in refused(
        "sort", *paths, "-o", "all.h5ad", "--stack", "plate", "--key", "obs/score"
    )


@pytest.mark.parametrize("name", ["order", "winner_id", "best_name"])
@pytest.mark.parametrize("options", [[], ["--join", "outer"]])
def test_a_data_variable_does_not_reorder_the_places(name, options):
    lists = [list("aab"), list("baa")] if "name" in name else [[1, 2, 3], [3, 1, 2]]
    paths = saved(*(xarray.Dataset({name: ("site", v), "rain": ("site", [1.0, 2, 3])}) for v in lists))
    join(paths, "all.nc", "--stack", "member", "--key", "rain", "--write-ranks", "place", *options)
    xarray.testing.assert_equal(xarray.load_dataset("all.nc").drop_vars("place"), stacked(paths))


def test_scalars_of_files_from_before_netcdf_4_4_1():
    paths = members([None] * 2)
    for path in paths:
        with h5py.File(path, "r+") as file:
            for item in (file, *file.values()):
                for name in {"_NCProperties", "_Netcdf4Coordinates"} & set(item.attrs):
                    del item.attrs[name]
    join(paths, "all.nc", "--stack", "member", "--key", "mean")
    xarray.testing.assert_equal(xarray.load_dataset("all.nc", decode_coords="all"), stacked(paths))


def test_strings_of_characters_get_the_longest_length():
    paths = ["a.nc", "b.nc"]
    for path, name in zip(paths, ["x", "long"], strict=True):
        xarray.Dataset({"name": name, "size": -len(name)}).to_netcdf(path, format="NETCDF4_CLASSIC")
    join(paths, "all.nc", "--stack", "member", "--key", "size")
    assert list(xarray.load_dataset("all.nc")["name"]) == ["long", "x"]


def test_scalar_strings_are_variables():
    paths = saved(*(xarray.Dataset({"score": 5.0 - i, "model": f"M{i}", "source": "s" * i}) for i in (1, 2)))
    join(paths, "all.nc", "--stack", "member", "--key", "score")
    xarray.testing.assert_equal(xarray.load_dataset("all.nc"), stacked(paths).sortby("score"))


@pytest.mark.parametrize("kind", [str, "S"])
def test_undeclared_names_in_another_order_are_refused(kind):
    parts = [
        xarray.Dataset({"name": ("site", np.array(names, kind)), "rain": ("site", rain)})
        for names, rain in ((["Ayr", "Ely"], [1.0, 2]), (["Ely", "Ayr"], [4.0, 3]))
    ]
    line = ["--stack", "member", "--key", "rain", "--quantiles", "1"]
    assert "/name has the same strings" in refused("sort", *saved(*parts), "-o", "all.nc", *line)
    join(saved(*parts), "left.nc", *line, "--leave", "name")
    assert list(xarray.load_dataset("left.nc")["rain"].values.flat) == [4, 3]
    join(saved(*(part.set_coords("name") for part in parts)), "all.nc", *line)
    assert list(xarray.load_dataset("all.nc")["rain"].values.flat) == [3, 4]
