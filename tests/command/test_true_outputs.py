"""An output says nothing that is no longer true, and its format's reader shows what is new."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pynwb
import pytest
import xarray as xr
from harness import refused, run, sort
from native_files import (
    SPECIES,
    write,
    write_cells,
    write_frame,
    write_grid,
    write_snapshot,
    write_species,
    write_units,
)


def checked(*options, **how):
    return sort("--verify", *options, **how)


def refusal(*options):
    return refused("sort", "in.h5", "-o", "out.h5", *options)


def attributes(name, path="out.h5"):
    with h5py.File(path) as file:
        return {
            key: np.asarray(value).tolist() for key, value in file[name].attrs.items() if key != "rowsort"
        }


def opened(path="out.h5"):
    return xr.load_dataset(path, engine="netcdf4")


@pytest.mark.parametrize(
    ("holder", "given", "wanted"),
    [
        ("hits/t", {"actual_range": [1, 5], "valid_max": 9, "minValue": 1}, {"valid_max": 9}),
        ("hits/t", {"shape": [5], "units": "s"}, {"shape": [2], "units": "s"}),
        ("hits", {"sorted_by": "id", "is_sorted": 0, "nrows": 5}, {"is_sorted": 0, "nrows": 2}),
        (
            "/",
            {"n_hits": 5, "n_runs": 4, "ascending_node": 1.5},
            {"n_hits": 2, "n_runs": 4, "ascending_node": 1.5},
        ),
    ],
)
def test_claims_are_mended_or_removed(holder, given, wanted):
    write({"hits/t": [4, 1, 5, 2, 3]}, {holder: given})
    checked("--top", 2)
    assert attributes(holder) == wanted
    with h5py.File("out.h5", "a") as file:
        file[holder].attrs.update(given)
    run("verify", "out.h5", "--recorded", "--against", "in.h5", status=1)
    checked("--top", 2, "--leave", "/", "--force")
    assert attributes(holder) == given


@pytest.mark.parametrize("given", [{"n_layers": 5}, {"sorting_method": "fast"}, {"columns": list("abcde")}])
def test_a_doubtful_claim_needs_the_users_word(given):
    write({"t": [[4, 1, 5, 2, 3]] * 2}, {"t": given})
    name = f"/t@{next(iter(given))}"
    assert f"--leave {name}" in refusal("--top", 2)
    checked("--top", 2, "--leave", name)
    assert attributes("t") == given


def test_a_range_stays_while_the_values_do():
    write({"t": [4, 1, 5]}, {"t": {"actual_range": [1, 5]}})
    checked()
    assert attributes("t") == {"actual_range": [1, 5]}
    checked("--quantiles", 0.5, "--force")
    assert attributes("t") == {}


def test_joined_files_lose_their_own_ranges():
    write({"t": [4, 1]}, path="a.h5")
    write({"t": [3, 0]}, {"t": {"actual_range": [0, 3]}, "/": {"time_coverage_end": "2001", "n": 2}}, "b.h5")
    run("sort", "a.h5", "b.h5", "-o", "out/", "--concat", "--verify")
    assert attributes("t", "out/b.h5") == {} and attributes("/", "out/b.h5") == {"n": 2}


def test_a_sample_of_one_file_is_a_snapshot_of_its_own():
    write_snapshot(files=4, cells=True)
    with h5py.File("in.h5", "a") as file:
        file["Header"].attrs.update(NumPart_Total=np.uint32([30, 31, 0]), NumPart_Total_HighWord=[0, 1, 0])
    options = ["--key", "PartType1/ParticleIDs", "--carry", "PartType1", "--top", 3]
    assert "/Cells" in checked(*options).stderr
    counts = {"NumPart_ThisFile": [8, 3, 0], "NumPart_Total": [8, 3, 0], "NumPart_Total_HighWord": [0, 0, 0]}
    assert attributes("Header") == counts | {"NumFilesPerSnapshot": 1}
    with h5py.File("out.h5", "a") as file:
        assert "Cells" not in file
        file.create_group("Cells")
    run("verify", "out.h5", "--recorded", "--against", "in.h5", status=1)
    checked(*options, "--leave", "Cells", "--force")
    assert attributes("Cells") == {}


def test_a_species_loses_its_patches_and_cannot_keep_its_sums():
    write_species()
    options = ["--key", f"{SPECIES}/id", "--carry", SPECIES]
    with h5py.File("in.h5", "a") as file:
        file[SPECIES].attrs["totalCharge"] = 1.5
    assert "totalCharge" in refusal(*options, "--top", 2)
    checked(*options, "--indices", f"{SPECIES}/old")
    assert attributes(f"{SPECIES}/old") == {"unitSI": 1, "timeOffset": 0, "unitDimension": [0] * 7}
    with h5py.File("out.h5") as file:
        assert "particlePatches" not in file[SPECIES]


def test_pandas_reads_times_that_have_lost_their_step():
    series = pd.Series([3.0, 1, 2], pd.date_range("2020", periods=3))
    series.to_hdf("in.h5", key="s")
    checked("--key", "s/values", "--carry", "s")
    pd.testing.assert_series_equal(pd.read_hdf("out.h5"), series.sort_values())


@pytest.mark.parametrize("options", ["--to-soa", "--quantiles 0.5", "--indices frame/old"])
def test_what_pandas_would_not_read_is_refused(options):
    write_frame(form="table")
    assert "reader" in refusal("--key", "frame/table/index", *options.split())


def test_samples_at_a_fixed_rate_cannot_move():
    write(
        {"s/data": [3, 1, 2], "s/starting_time": 0.0},
        {"s": {"neurodata_type": "TimeSeries"}, "s/starting_time": {"rate": 1.0}},
    )
    assert "evenly spaced" in refusal("--key", "s/data")


def test_an_axis_whose_rows_get_their_own_orders_becomes_rank():
    write_grid()
    given = (
        opened("in.h5").assign(gust=lambda made: made.wind * 2).assign_coords(day=("time", list("abcdef")))
    )
    given.to_netcdf("in.h5", engine="netcdf4")
    checked("--key", "wind", "--axis", "time", "--indices", "when", output="first.h5")
    found = opened("first.h5")
    assert (
        found.wind.dims == found.when.dims == ("rank", "y", "x")
        and "day" not in found.wind.encoding["coordinates"]
    )
    np.testing.assert_array_equal(found.wind, np.sort(given.wind, 0))
    xr.testing.assert_identical(found[["gust", "time_bnds"]], given[["gust", "time_bnds"]])
    checked("--key", "gust", "--axis", "time", source="first.h5")
    assert (opened().gust == 2 * opened().wind).values.tolist() == np.ones((6, 5, 5)).tolist()
    run("verify", "out.h5", "--recorded", "--against", "in.h5")
    checked("--key", "wind", "--axis", "time", "--leave", "/", "--force")
    assert opened().wind.dims == ("time", "y", "x")


def test_a_coordinate_of_the_old_axis_stays_a_coordinate():
    given = xr.Dataset({"rain": (("time", "x"), np.ones((3, 2)))}, {"day": ("time", [7, 8, 9])})
    given.to_netcdf("in.h5", engine="netcdf4")
    checked("--key", "rain", "--axis", "time", "--quantiles", 0.5)
    xr.testing.assert_identical(opened().day, given.day)


def test_the_same_quantiles_share_a_dimension():
    values = np.random.default_rng(0).random((9, 3))
    xr.Dataset({name: (("time", "x"), values) for name in "abc"}).to_netcdf("0.h5", engine="netcdf4")
    for n, (name, quantiles) in enumerate([("a", "0.1,0.9"), ("b", "0.9,0.1"), ("c", "0.9,0.1")]):
        checked(
            "--key", name, "--axis", "time", "--quantiles", quantiles, source=f"{n}.h5", output=f"{n + 1}.h5"
        )
    assert [opened("3.h5")[name].dims[0] for name in "abc"] == ["quantile", "quantile_1", "quantile_1"]


@pytest.mark.parametrize("axis", [0, 1])
def test_anndata_cannot_say_that_each_row_has_its_own_order(axis):
    write_cells()
    assert "no way to say so" in refusal("--key", "X", "--axis", axis)


@pytest.mark.filterwarnings("error")
def test_anndata_shows_new_columns_and_layers():
    write_cells(genes=4)
    given = anndata.read_h5ad("in.h5")
    checked("--key", "obs/score", "--carry-all", "/", "--indices", "obs/old", output="first.h5")
    checked("--key", "X", "--write-ranks", "layers/place", "--ties", "ordinal", source="first.h5")
    found = anndata.read_h5ad("out.h5")
    assert list(found.obs) == [*given.obs, "old"] and list(given.obs_names[found.obs["old"]]) == list(
        found.obs_names
    )
    assert found.layers["place"].tolist() == (found.X.argsort(kind="stable").argsort() + 1).tolist()


@pytest.mark.parametrize("place", ["new", "var/new", "layers/new", "obsp/new", "obs/kind/new", "obs/a/b"])
def test_a_new_dataset_that_anndata_would_not_take_is_refused(place):
    write_cells()
    assert f"/{place}" in refusal("--key", "obs/score", "--write-ranks", place)


def test_pynwb_shows_a_new_column():
    write_units()
    assert "/units/new" in refusal(
        "--key", "units/spike_times", "--offsets", "units/spike_times_index", "--write-ranks", "units/new"
    )
    checked("--key", "units/quality", "--write-ranks", "units/new")
    with pynwb.NWBHDF5IO("out.h5") as file:
        assert file.read().units.to_dataframe()["new"].tolist() == [4, 2, 3, 1]


def test_matlab_is_told_the_class_of_a_new_matrix():
    write({"A": np.ones((2, 6))}, {"A": {"MATLAB_class": np.bytes_("double")}})
    checked("--indices", "order")
    assert attributes("order") == {"MATLAB_class": b"int32"}


@pytest.mark.parametrize("name", ["out.zarr", "out.parquet", "OUT.CSV", "out.h5.gz"])
def test_a_name_that_says_another_container_is_refused(name):
    write({"t": [2, 1]})
    assert "only HDF5" in refused("sort", "in.h5", "-o", name)


def test_the_summary_names_the_axis_and_what_moved():
    write_grid()
    assert "along axis 0 (time), moved /wind;" in sort("--key", "wind", "--axis", 0).stderr
    write_cells()
    said = sort("--key", "obs/score", "--force").stderr
    assert "along axis 0 (observations), moved /obs/score, /X, " in said
