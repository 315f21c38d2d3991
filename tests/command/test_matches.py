"""A --key with *: one job for each match, in one output."""

import os

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray
from harness import STEP_FILES, refused, report, run, sort
from manual import follow_recipe
from snapshots import CPU, against, joined

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN slice")


def write_weather(path="in.h5", first_day=0, days=70):
    random = np.random.default_rng(first_day)
    time = np.arange(first_day, first_day + days)
    fields = random.normal(size=(2, days, 3, 4))
    fields[0, 5:9, 1] = np.nan
    data = xarray.Dataset(
        {
            "tas": (["time", "y", "x"], fields[0].astype("f4"), {"units": "K", "grid_mapping": "crs"}),
            "pr": (["y", "time"], fields[1, :, :, 0].T),
            "orog": (["y", "x"], np.arange(12.0)[::-1].reshape(3, 4)),
            "time_bnds": (["time", "nv"], np.c_[time, time + 1]),
            "crs": ((), 0),
        },
        {
            "time": ("time", time, {"units": "days since 2001-01-01", "bounds": "time_bnds"}),
            "height": (["y", "x"], np.ones((3, 4))),
        },
    )
    packing = {"dtype": "i2", "scale_factor": 0.001, "_FillValue": -32768}
    data.to_netcdf(path, engine="netcdf4", encoding={"tas": {"zlib": True}, "pr": packing})
    return xarray.load_dataset(path, engine="netcdf4")


def load(path="out.h5"):
    return xarray.load_dataset(path, engine="netcdf4")


def check_recorded(*inputs, outputs=("out.h5",)):
    run("verify", *outputs, "--recorded")
    run("verify", *outputs, "--recorded", *against(inputs))


@pytest.mark.parametrize("options", [[], ["--only"], ["--shards"]])
def test_quantiles_of_every_variable(options):
    given = write_weather()
    sort("--key", "*", "--axis", "time", "--quantiles", "0.1,0.5", "--verify", *options)
    result = load()
    for name in ("tas", "pr"):
        expected = given[name].quantile([0.1, 0.5], "time").transpose(*result[name].dims)
        xarray.testing.assert_allclose(
            result[name].reset_coords(drop=True), expected.reset_coords(drop=True), atol=1e-6
        )
    assert ("orog" in result) == ("--only" not in options)
    assert result.tas.units == "K" and "crs" in result and "height" in result.coords
    check_recorded("in.h5")


@pytest.mark.parametrize("ranks", [1, 2])
def test_monthly_medians_of_joined_files(ranks):
    given = xarray.concat([write_weather(f"{day}.nc", day)[["tas", "pr"]] for day in (0, 70)], "time")
    options = ["--concat", "--key", "*", "--group-by", "month(time)", "--quantiles", "0.5", "--verify", *CPU]
    result = run("sort", "0.nc", "70.nc", "-o", "out.h5", *options, ranks=ranks)
    assert "warning" not in result.stderr
    for name in ("tas", "pr"):
        expected = given[name].groupby("time.month").median()
        assert np.allclose(load()[name].sel(quantile=0.5), expected, atol=1e-6)
    assert "time" not in load().dims and "orog" in load()
    check_recorded("0.nc", "70.nc")


def test_axes_of_different_lengths_get_their_own_ranks():
    given = write_weather()
    sort("--key-desc", "*", "--indices", "*_from", "--verify")
    result = load()
    for name in ("tas", "pr", "orog"):
        assert np.array_equal(result[name], -np.sort(-given[name].values), equal_nan=True)
        assert result[f"{name}_from"].dims == result[name].dims
    assert result.tas.dims[-1] == result.orog.dims[-1] != result.pr.dims[-1]
    xarray.testing.assert_identical(result.time_bnds, given.time_bnds)
    check_recorded("in.h5")


def test_the_hottest_days_of_joined_files():
    given = xarray.concat([write_weather(f"{day}.nc", day)[["tas", "pr"]] for day in (0, 70)], "time")
    options = ["--concat", "--key-desc", "*", "--axis", "time", "--verify", "--force", *CPU]
    for top in (3, 140):
        assert "warning" not in run("sort", "0.nc", "70.nc", "-o", "out.h5", *options, "--top", top).stderr
        assert np.array_equal(load().tas, -np.sort(-given.tas.values, 0)[:top], equal_nan=True)
        assert np.array_equal(load().pr, -np.sort(-given.pr.values, 1)[:, :top])
    assert np.array_equal(load().time, given.time)


@pytest.mark.parametrize("memory", ["1G", "64K"])
def test_ranks_of_every_column_are_registered(memory):
    random = np.random.default_rng(1)
    obs = pd.DataFrame({"a": random.random(9000), "b": random.integers(0, 9, 9000), "kind": "x"}).rename(
        index=str
    )
    anndata.AnnData(obs=obs).write_h5ad("in.h5")
    sort("--key", "obs/*", "--write-ranks", "obs/*_rank", "--memory", memory, "--verify")
    result = anndata.read_h5ad("out.h5").obs
    assert list(result) == ["a", "b", "kind", "a_rank", "b_rank"]
    assert np.array_equal(result[["a_rank", "b_rank"]], obs[["a", "b"]].rank())
    check_recorded("in.h5")


def test_uneven_rows_share_their_offsets():
    with h5py.File("in.h5", "w") as file:
        file.update(a=[3, 1, 2, 9, 8], b=[5, 7, 6, 0, -1], ends=[3, 3, 5], weight=[3, 2, 1])
    sort("--key", "abs(*)", "--offsets", "ends", "--top", "2", "--verify")
    with h5py.File("out.h5") as file:
        found = {name: file[name][:].tolist() for name in file}
    assert found == {"a": [1, 2, 8, 9], "b": [5, 6, 0, -1], "ends": [2, 2, 4], "weight": [3, 2, 1]}
    sort("--key", "*", "--offsets", "ends", "--top", "2", "--pad", "0", "--verify", "--force")
    check_recorded("in.h5")


def test_medians_of_every_column_of_an_unsorted_table():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"id": random.integers(0, 9, 300), "a": random.random(300), "b": random.random(300)})
    with h5py.File("in.h5", "w") as file:
        file.update({name: table[name].to_numpy() for name in table})
    sort("--key", "*", "--group-by", "id", "--quantiles", "0.5", "--verify")
    with h5py.File("out.h5") as file:
        assert np.allclose(
            np.c_[file["id"], file["a"], file["b"]], table.groupby("id").median().reset_index()
        )


COUNTS = {
    "snap.0.hdf5": [30, 50, 0, 0, 0, 0],
    "snap.1.hdf5": [0, 40, 0, 0, 7, 0],
    "snap.2.hdf5": [20, 10, 0, 0, 5, 2],
}
TOTALS = np.sum(list(COUNTS.values()), 0).tolist()
TYPES = [f"PartType{kind}" for kind, total in enumerate(TOTALS) if total]


def write_snapshot():
    random = np.random.default_rng(2)
    for path, counts in COUNTS.items():
        with h5py.File(path, "w") as file:
            file.create_group("Header").attrs.update(
                NumPart_ThisFile=np.array(counts, "i4"),
                NumPart_Total=np.array(TOTALS, "u4"),
                NumPart_Total_HighWord=np.zeros(6, "u4"),
                NumFilesPerSnapshot=len(COUNTS),
            )
            for kind in np.flatnonzero(counts):
                group = file.create_group(f"PartType{kind}")
                group.attrs["kind"] = kind
                group["ParticleIDs"] = random.integers(0, 2**60, counts[kind], "u8")
                group.create_dataset("Coordinates", data=random.random((counts[kind], 3)), compression="gzip")
                group["Coordinates"].attrs["to_cgs"] = 3e21


def check_types(outputs, top=None):
    for kind in TYPES:
        order = np.argsort(joined(COUNTS, f"{kind}/ParticleIDs"))[:top]
        for name in (f"{kind}/ParticleIDs", f"{kind}/Coordinates"):
            assert np.array_equal(joined(outputs, name), joined(COUNTS, name)[order])


def header(path):
    with h5py.File(path) as file:
        return {name: np.asarray(value).tolist() for name, value in file["Header"].attrs.items()}


@pytest.mark.parametrize(
    ("extra", "top"), [("", None), ("--top 10", 10), ("--only --carry 'PartType*'", None)]
)
def test_a_snapshot_becomes_one_file(extra, top):
    write_snapshot()
    follow_recipe("whole.hdf5", f"--verify {extra}")
    check_types(["whole.hdf5"], top)
    counts = np.minimum(TOTALS, top or 1000).tolist()
    assert header("whole.hdf5") == header("snap.0.hdf5") | dict(
        NumPart_ThisFile=counts, NumPart_Total=counts, NumFilesPerSnapshot=1
    )
    with h5py.File("whole.hdf5") as file:
        assert [
            (f"PartType{file[kind].attrs['kind']}", file[kind]["Coordinates"].attrs["to_cgs"])
            for kind in TYPES
        ] == [(kind, 3e21) for kind in TYPES]
    check_recorded(*COUNTS, outputs=["whole.hdf5"])


def test_a_snapshot_keeps_its_files():
    write_snapshot()
    follow_recipe("by-id/", "--verify")
    outputs = [f"by-id/{path}" for path in COUNTS]
    check_types(outputs)
    assert [header(path) for path in outputs] == [header(path) for path in COUNTS]
    check_recorded(*COUNTS, outputs=outputs)
    with h5py.File(outputs[2], "r+") as file:
        file["PartType4/Coordinates"][0, 0] = 7
    run("verify", *outputs, "--recorded", *against(COUNTS), status=1)


@pytest.mark.parametrize("extra", ["", "--split 2"])
def test_matches_that_wait_in_files_reach_several_outputs(extra):
    write_snapshot()
    options = f"-o out/ --concat --key PartType*/ParticleIDs {extra}"
    run("sort", *COUNTS, *options.split(), *CPU, env=STEP_FILES)
    check_types(sorted(f"out/{name}" for name in os.listdir("out")))


def test_ranks_of_joined_tables_that_have_one_length_in_the_first_file():
    keys = {"a.h5": ([3, 1], [5, 6]), "b.h5": ([2], [4, 8, 7])}
    for path, (first, second) in keys.items():
        with h5py.File(path, "w") as file:
            file.update({"t0/key": first, "t1/key": second})
    run("sort", *keys, "-o", "out.h5", "--concat", "--key", "t*/key", "--write-ranks", "t*/rank", "--verify")
    with h5py.File("out.h5") as file:
        assert (file["t0/rank"][:].tolist(), file["t1/rank"][:].tolist()) == ([3, 1, 2], [2, 3, 1, 5, 4])


def test_a_split_cuts_every_type():
    write_snapshot()
    run(
        "sort",
        *COUNTS,
        "-o",
        "parts/",
        "--concat",
        "--key",
        "PartType*/ParticleIDs",
        "--split",
        "2",
        "--verify",
        *CPU,
    )
    outputs = ["parts/part-00000.hdf5", "parts/part-00001.hdf5"]
    check_types(outputs)
    assert header(outputs[0])["NumPart_ThisFile"] == [total // 2 for total in TOTALS]
    run("verify", *outputs, "--recorded", *against(COUNTS))


def test_the_spread_of_an_ensemble():
    members = []
    for number in range(3):
        members.append(write_weather()[["tas", "pr"]] * (number + 1.0))
        members[-1].to_netcdf(f"{number}.nc", engine="netcdf4")
    paths = [f"{number}.nc" for number in range(3)]
    run(
        "sort",
        *paths,
        "-o",
        "out.h5",
        "--stack",
        "member",
        "--key",
        "*",
        "--quantiles",
        "0.1,0.9",
        "--verify",
        *CPU,
    )
    expected = xarray.concat(members, "member").quantile([0.1, 0.9], "member")
    for name in ("tas", "pr"):
        assert np.allclose(load()[name], expected[name], equal_nan=True, atol=1e-6)
    check_recorded(*paths)


def test_joined_files_get_all_stations():
    parts = []
    for year, stations in enumerate([["a", "b"], ["c", "a"]]):
        values = np.random.default_rng(year).random((2, 4, 2))
        variables = {name: (["time", "station"], values[i]) for i, name in enumerate(["tas", "pr"])}
        parts.append(xarray.Dataset(variables, {"time": np.arange(4) + 4 * year, "station": stations}))
        parts[-1].to_netcdf(f"{year}.nc", engine="netcdf4")
    options = [
        "--concat",
        "--join",
        "outer",
        "--key",
        "*",
        "--axis",
        "time",
        "--quantiles",
        "0.5",
        "--verify",
        *CPU,
    ]
    run("sort", "0.nc", "1.nc", "-o", "out.h5", *options)
    xarray.testing.assert_allclose(load(), xarray.concat(parts, "time", join="outer").quantile([0.5], "time"))


def test_each_of_several_files_is_sorted_in_place():
    given = [write_weather(f"{day}.nc", day) for day in (0, 70)]
    run("sort", "0.nc", "70.nc", "--in-place", "--key", "*", "--axis", "time", *CPU)
    for path, data in zip(("0.nc", "70.nc"), given, strict=True):
        assert np.array_equal(load(path).pr, np.sort(data.pr))


@pytest.mark.parametrize("options", ["--key *", "--key * --concat", "--key tas --concat"])
def test_resume_skips_inputs_whose_axis_has_become_ranks(options):
    paths = ["0.nc", "70.nc"]
    write_weather(paths[0]), write_weather(paths[1], 70)
    line = ["sort", *paths, "--in-place", "--axis", "time", "--resume", *options.split(), *CPU]
    run(*line)
    assert "rank" in load(paths[0]).tas.dims
    sorted_files = [os.stat(path).st_ino for path in paths]
    run(*line)
    assert [os.stat(path).st_ino for path in paths] == sorted_files


def test_a_later_sort_is_verified_with_the_first():
    write_snapshot()
    sort("--key", "PartType*/ParticleIDs", source="snap.0.hdf5", output="first.h5")
    with h5py.File("first.h5", "r+") as file, h5py.File("snap.0.hdf5", "r+") as original:
        file["other/x"] = original["other/x"] = [2, 1]
    sort("--key", "other/x", source="first.h5")
    check_recorded("snap.0.hdf5")


def test_verify_checks_every_match_and_the_rest():
    write_weather()
    for spoil in (
        lambda file: file["tas"].__setitem__((0, 0, 0), -99),
        lambda file: file["orog"].__setitem__((0, 0), -99),
    ):
        sort("--key", "*", "--axis", "time", "--quantiles", "0.1,0.5", "--force")
        with h5py.File("out.h5", "r+") as file:
            spoil(file)
        run("verify", "out.h5", "--recorded", "--against", "in.h5", status=1)


def test_a_killed_run_keeps_the_matches_that_it_finished():
    given = write_weather()
    options = ["--key", "*", "--axis", "time", "--report", "report.json"]
    plan = sort(*options, "--dry-run").stdout
    assert "key      /tas" in plan and "key      /pr" in plan
    sort(*options, fault="renameat2:3:kill", status=-9, env=STEP_FILES)
    assert os.path.exists("fault-happened") and not os.path.exists("out.h5")
    sort(*options, "--resume", env=STEP_FILES)
    assert report()["files"][0]["resumed_units"] > 0
    assert np.array_equal(load().pr, np.sort(given.pr))
    sort(*options, "--resume")
    assert report()["files"][0]["skipped"]


def test_a_literal_name_wins():
    with h5py.File("in.h5", "w") as file:
        file.update({"a*": [2, 1], "ab": [4, 3, 0]})
    sort("--key", "a*")
    with h5py.File("out.h5") as file:
        assert (file["a*"][:].tolist(), file["ab"][:].tolist()) == ([1, 2], [4, 3, 0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--key z*", "matches no numbers"),
        ("--key * --key a", "second --key"),
        ("--key * --write-ranks r", "put a * in that name"),
        ("--key *", "/time"),
        ("--key * --leave b", "/time"),
    ],
)
def test_matches_that_get_in_each_others_way_are_refused(options, cause):
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("time", 3)
        file.createDimension("x", 2)
        for name in ("time", "a", "b"):
            file.createVariable(name, "f4", ["time"])[:] = [1, 3, 2]
        file.createVariable("c", "f4", ["time", "x"])[:] = 1
    assert cause in refused("sort", "in.h5", "-o", "out.h5", *options.split())
