"""--only keeps what the format's reader needs to show the result."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from harness import messages, refused, run, sort
from native_files import SPECIES, read, write, write_cells, write_snapshot, write_species, write_units


def extract(*options, **how):
    return sort("--only", "--verify", *options, **how)


@pytest.fixture
def ocean(in_empty_folder):
    random = np.random.default_rng(0)
    links = {"grid_mapping": "crs", "cell_measures": "area: cell", "ancillary_variables": "flag"}
    made = xr.Dataset(
        {
            "sst": (("time", "j", "i"), random.random((5, 2, 3)), links),
            "flag": (("time", "j", "i"), np.zeros((5, 2, 3))),
            "cell": (("j", "i"), random.random((2, 3))),
            "lat_bounds": (("j", "i", "corner"), random.random((2, 3, 4))),
            "time_bounds": (("time", "side"), np.arange(10.0).reshape(5, 2)),
            "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
        },
        {
            "time": ("time", [3.0, 1, 4, 0, 2], {"bounds": "time_bounds"}),
            "lat": (("j", "i"), random.random((2, 3)), {"bounds": "lat_bounds"}),
            "season": ("time", list("abcde")),
            "depth": 5.0,
        },
        {"title": "a model"},
    )
    made.to_netcdf("in.h5", engine="netcdf4")
    return opened("in.h5")


def opened(path="out.h5"):
    return xr.load_dataset(path, engine="netcdf4", decode_coords="all")


@pytest.mark.filterwarnings("error:Variable")
@pytest.mark.parametrize("result", [["--quantiles", 0.5], ["--top", 2], []])
def test_a_grid_keeps_what_says_where_its_values_are(ocean, result):
    assert not messages(extract("--key", "sst", "--axis", "time", "--quiet", *result))
    found = opened()
    assert list(found.data_vars) == ["sst"] and found.title == "a model" and "time" not in found.dims
    for name in ["lat", "lat_bounds", "cell", "crs", "depth"]:
        xr.testing.assert_identical(found.coords[name].variable, ocean[name].variable)
    assert found.sst.encoding["coordinates"].split() == ["depth", "lat"]
    assert "ancillary_variables" not in found.sst.attrs


def test_a_coordinate_takes_its_bounds_along(ocean):
    extract("--key", "time", "--carry", "sst")
    for name in ["sst", "time_bounds"]:
        xr.testing.assert_equal(opened()[name].variable, ocean.sortby("time")[name].variable)


def test_leaving_everything_keeps_only_the_scales(ocean):
    extract("--key", "sst", "--axis", "time", "--top", 2, "--leave", "/")
    with h5py.File("out.h5") as file:
        assert set(file) == {"sst", "rank", "j", "i"} and "title" not in file.attrs


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.pop("crs"),
        lambda file: file["lat"].write_direct(np.zeros((2, 3))),
        lambda file: file["lat"].attrs.pop("bounds"),
        lambda file: file["lat"].dims[0].detach_scale(file["j"]),
        lambda file: file["sst"].dims[0].detach_scale(file["rank"]),
        lambda file: file["sst"].attrs.create("coordinates", "depth lat season"),
        lambda file: file["sst"].attrs.create("ancillary_variables", "flag"),
        lambda file: file.attrs.pop("title"),
    ],
)
def test_verify_checks_what_is_kept(ocean, damage):
    extract("--key", "sst", "--axis", "time")
    with h5py.File("out.h5", "a") as file:
        damage(file)
    run("verify", "out.h5", "--recorded", "--against", "in.h5", status=1)


@pytest.mark.parametrize("sparse", [False, True])
def test_cells_keep_their_names_and_the_genes(sparse):
    write_cells(sparse=sparse)
    extract(
        "--key",
        "obs/score",
        "--carry",
        "obs/reads/values",
        "--carry-uneven" if sparse else "--carry",
        "X/data" if sparse else "X",
        "--top",
        4,
        output="out.h5ad",
    )
    given, found = anndata.read_h5ad("in.h5"), anndata.read_h5ad("out.h5ad")
    wanted = given[np.argsort(given.obs["score"].values)[:4]].copy()
    pd.testing.assert_frame_equal(found.obs, wanted.obs[["reads", "score"]])
    pd.testing.assert_frame_equal(found.var, wanted.var)
    pd.testing.assert_frame_equal(found.to_df(), wanted.to_df())
    assert not found.obsm and not found.layers and set(found.varm) == set(given.varm)


def test_a_shuffled_matrix_takes_the_cells_names_along():
    write_cells()
    extract("--key", "X", "--shuffle", 1, output="out.h5ad")
    found = anndata.read_h5ad("out.h5ad").to_df()
    pd.testing.assert_frame_equal(found.sort_index(), anndata.read_h5ad("in.h5").to_df())


def test_quantiles_over_the_cells_keep_the_genes():
    write_cells(cells=5)
    extract("--key", "X", "--axis", 0, "--quantiles", "0,1", output="out.h5ad")
    given, found = anndata.read_h5ad("in.h5"), anndata.read_h5ad("out.h5ad")
    assert found.X.tolist() == [given.X.min(0).tolist(), given.X.max(0).tolist()]
    pd.testing.assert_frame_equal(found.var, given.var)


def test_ranks_keep_the_cells_names():
    write_cells()
    extract("--key", "obs/score", "--write-ranks", "obs/place", output="out.h5ad")
    wanted = anndata.read_h5ad("in.h5").obs["score"].rank()
    assert anndata.read_h5ad("out.h5ad").obs.to_dict() == {"place": wanted.to_dict()}


@pytest.mark.parametrize(
    ("make", "options", "ending"),
    [
        (lambda: write_cells(sparse=True), "--key X/data --offsets X/indptr --top 2 --pad 0", "h5ad"),
        (write_cells, "--key X --axis 1 --top 2 --indices gene", "h5ad"),
        (write_cells, "--key obsp/distances --axis 1 --top 2", "h5ad"),
        (
            lambda: write({"matrix": [[1, 2]], "row_attrs/g": [1], "col_attrs/n": [2, 1]}),
            "--key col_attrs/n",
            "loom",
        ),
        (write_units, "--key units/spike_times --offsets units/spike_times_index", "nwb"),
    ],
)
def test_a_result_that_does_not_fit_the_format_does_not_claim_to(make, options, ending):
    make()
    assert "plain HDF5" in refused("sort", "in.h5", "-o", f"out.{ending}", "--only", *options.split())
    assert "plain HDF5" in extract(*options.split()).stderr
    with h5py.File("out.h5") as file:
        assert not {"encoding-type", "neurodata_type", "nwb_version"} & set(file.attrs)


@pytest.mark.parametrize(("form", "key"), [("fixed", "frame/axis1"), ("table", "frame/table/index")])
def test_a_frame_keeps_its_labels(form, key):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "n": [1, 2, 3]}, [9, 7, 8])
    if form == "table":
        frame["kind"] = pd.Categorical(list("uvu"))
    frame.to_hdf("in.h5", key="frame", format=form)
    frame.to_hdf("in.h5", key="other", format=form)
    extract("--key", key, "--top", 2)
    pd.testing.assert_frame_equal(pd.read_hdf("out.h5"), frame.sort_index()[:2])


def test_a_species_keeps_its_constants():
    write_species()
    extract("--key", f"{SPECIES}/id", "--top", 3)
    with h5py.File("out.h5") as file:
        assert set(file[SPECIES]) == {"id", "mass"} and file.attrs["openPMD"] == b"1.1.0"
        assert dict(file[SPECIES]["mass"].attrs) == {"value": 1.0, "shape": [3]}


def test_a_snapshots_header_counts_only_what_is_there():
    write_snapshot()
    extract("--key", "PartType1/ParticleIDs")
    with h5py.File("out.h5") as file:
        assert file["Header"].attrs["NumPart_ThisFile"].tolist() == [0, 8, 0]


def test_the_user_block_and_references_between_what_is_kept_survive():
    write(
        {"obs/kind": np.int8([1, 0, 1]), "obs/__categories/kind": ["u", "v"], "var/n": [1]},
        userblock_size=512,
    )
    with h5py.File("in.h5", "a") as file:
        file["obs/kind"].attrs["categories"] = file["obs/__categories/kind"].ref
    with open("in.h5", "r+b") as file:
        file.write(b"a header")
    extract("--key", "obs/kind")
    with h5py.File("out.h5") as file, open("out.h5", "rb") as raw:
        assert file[file["obs/kind"].attrs["categories"]][()].tolist() == [b"u", b"v"]
        assert raw.read(8) == b"a header" and read("obs/kind") == [0, 1, 1]
