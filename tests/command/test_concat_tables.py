"""--concat with long tables and with the other kinds of result."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.stats
import xarray
from harness import report, run
from matrices import awkward, read, write
from oracle import check_sorted
from snapshots import CPU, SNAPSHOT, against, check_snapshot, joined, write_snapshot

LENGTHS = (None, 15_000, 0, 9_000, 21_001)
IN_MEMORY = ["--threads", "1", "--memory", "4M", "--batch-size", "64K", "--report", "report.json"]
ON_DISK = ["--threads", "1", "--memory", "700K", "--batch-size", "24K", "--report", "report.json"]


def split(lengths, **datasets):
    """Writes the datasets whole to in.h5, and in pieces to the files whose names it returns."""
    write(**datasets)
    paths = [f"piece{i}.h5" for i in range(len(lengths))]
    for path, length, end in zip(paths, lengths, np.cumsum(lengths), strict=True):
        write(path, **{name: data[end - length : end] for name, data in datasets.items()})
    return paths


@pytest.mark.each_stack
@pytest.mark.parametrize(("budget", "ranks"), [(IN_MEMORY, 3), (ON_DISK, 1), (ON_DISK, 2)])
def test_a_snapshot_is_sorted_through_runs(budget, ranks):
    paths = write_snapshot(LENGTHS)
    run("sort", *paths, "-o", "sorted/", *SNAPSHOT, *CPU, *budget, ranks=ranks)
    check_snapshot(paths, [f"sorted/{path}" for path in paths])
    (result,) = report()["files"]
    assert [step["name"] for step in result["passes"]][:2] == ["runs", "split"]
    assert result["exchanged_bytes" if budget is IN_MEMORY else "spilled_bytes"] > 0
    assert sorted(os.listdir("sorted")) == paths


@pytest.mark.parametrize("output", [["-o", "sorted/"], ["-o", "sorted/", "--scratch", "scratch"]])
@pytest.mark.parametrize("action", ["kill", "usr1"])
def test_stops_in_every_pass_add_up_to_a_result(output, action):
    paths = write_snapshot(LENGTHS)
    os.mkdir("scratch")
    line = ["sort", *paths, *output, *SNAPSHOT, *CPU, *ON_DISK, "--resume"]
    stops = 0
    while run(*line, fault=f"pwrite:{60 + 25 * stops}:{action}", status=None).returncode != 0:
        os.remove("fault-happened")
        assert not list(Path("sorted").glob("*.hdf5"))
        stops += 1
    assert stops >= 3 and report()["files"][0]["resumed_units"] > 0
    check_snapshot(paths, [f"sorted/{path}" for path in paths])
    assert sorted(os.listdir("sorted")) == paths and not os.listdir("scratch")


def test_one_output_resumes_on_other_ranks():
    paths = split([20_000, 0, 25_000], keys=awkward(45_000, "f8"), tag=awkward(45_000, "i2", 1))
    options = ["--key", "keys", "--carry", "tag", "--indices", "order", "--only"]
    line = ["sort", *paths, "-o", "out.h5", "--concat", *options, *CPU, *ON_DISK, "--resume"]
    run(*line, fault="pwrite:40:usr1", status=75)
    run(*line, ranks=3)
    assert report()["files"][0]["resumed_units"] > 0
    check_sorted(*options)


@pytest.mark.parametrize("budget", [[], ON_DISK])
def test_a_shuffle_mixes_the_records_of_all_files(budget):
    paths = split([9_000, 1, 12_000], image=awkward((21_001, 2, 3), "u1"), label=awkward(21_001, "i8"))
    options = ["--shuffle", "7", "--key", "image", "--carry", "label", "--indices", "order"]
    shutil.copytree(".", "original")
    run("sort", *paths, "--in-place", "--concat", *options, *CPU, *budget)
    write("out.h5", **{name: joined(paths, name) for name in ("image", "label", "order")})
    check_sorted(*options)
    run("verify", *paths, "--concat", *options, *against(f"original/{path}" for path in paths))


@pytest.mark.parametrize("budget", [[], ON_DISK])
def test_ranks_count_through_all_files(budget):
    keys = np.random.default_rng(0).integers(0, 5_000, 45_000)
    paths = split([20_000, 0, 25_000], keys=keys)
    run("sort", *paths, "-o", "ranked/", "--concat", "--write-ranks", "rank", *CPU, *budget)
    outputs = [f"ranked/{path}" for path in paths]
    assert np.array_equal(joined(outputs, "rank"), scipy.stats.rankdata(keys))
    assert np.array_equal(joined(outputs, "keys"), keys)
    run("verify", *outputs, "--recorded")
    run("verify", *outputs, "--recorded", *against(paths))
    with h5py.File(outputs[-1], "r+") as file:
        file["rank"][7] += 1
    run("verify", *outputs, "--recorded", status=1)


def test_groups_run_on_from_one_file_into_the_next():
    event, energy = np.repeat([3, 5, 8, 9], [4, 9, 1, 6]), np.random.default_rng(0).random(20)
    paths = split([6, 0, 3, 11], event=event, energy=energy)
    rows = np.split(energy, [4, 13, 14])
    line = ["sort", *paths, "--concat", "--only", "--key", "energy", "--group-by", "event", *CPU]
    run(*line, "-o", "top.h5", "--top", 2, "--write-offsets", "ends")
    with h5py.File("top.h5") as file:
        assert np.array_equal(file["energy"], np.concatenate([np.sort(row)[:2] for row in rows]))
        assert (list(file["ends"]), list(file["event"])) == ([0, 2, 4, 5, 7], [3, 3, 5, 5, 8, 9, 9])
    run(*line, "-o", "medians.h5", "--quantiles", 0.5)
    assert np.allclose(read("medians.h5", "energy")[:, 0], [np.median(row) for row in rows])
    run(*line, "-o", "ranks.h5", "--write-ranks", "rank")
    assert np.array_equal(
        read("ranks.h5", "rank"), np.concatenate([scipy.stats.rankdata(row) for row in rows])
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_quantiles_and_extremes_over_years(ranks):
    random, years = np.random.default_rng(0), []
    for year, days in enumerate([5, 8, 6]):
        rain = np.where(random.random((days, 3)) < 0.2, np.nan, random.integers(0, 50, (days, 3)) / 2)
        time = ("time", np.arange(days), {"units": f"days since {2000 + year}-01-01"})
        years.append(xarray.Dataset({"rain": (("time", "lat"), rain)}, {"time": time, "lat": [10, 20, 30]}))
        packing = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1, "zlib": True}
        years[-1].to_netcdf(f"{year}.nc", encoding={"rain": packing}, unlimited_dims=["time"])
    rain = xarray.concat(years, "time")["rain"]
    line = ["sort", "0.nc", "1.nc", "2.nc", "--concat", "--only", "--axis", "time", *CPU]
    run(*line, "-o", "quantiles.nc", "--quantiles", "0.1,0.5", ranks=ranks)
    xarray.testing.assert_allclose(
        xarray.load_dataset("quantiles.nc")["rain"], rain.quantile([0.1, 0.5], "time")
    )
    run(*line, "-o", "wettest.nc", "--descending", "--top", 7, ranks=ranks)
    wettest = xarray.load_dataset("wettest.nc")["rain"]
    assert wettest.dims == ("rank", "lat") and list(wettest["lat"]) == [10, 20, 30]
    assert np.array_equal(wettest, -np.sort(-rain.values, axis=0)[:7])
    run(*line, "-o", "all.nc", ranks=ranks)
    everything = xarray.load_dataset("all.nc")["rain"]
    assert list(everything["rank"]) == list(range(1, 20))
    assert np.array_equal(everything, np.sort(rain.values, axis=0), equal_nan=True)
