"""--top, and the stored positions that point at what it cuts."""

import os

import anndata
import h5py
import mudata
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from harness import STEP_FILES, refused, report, run, sort
from native_files import read, write


def write_graphs(cells, density, **storage):
    def matrix(columns, form):
        return scipy.sparse.random(cells, columns, density, form, "f4", random_state=columns)

    random = np.random.default_rng(0)
    made = anndata.AnnData(
        matrix(cells - 1, "csc"),
        pd.DataFrame({"score": random.random(cells)}, [f"cell{n}" for n in range(cells)]),
        layers={"counts": matrix(cells - 1, "csr")},
        obsm={"peaks": matrix(5, "csc")},
        obsp={
            "near": matrix(cells, "csr"),
            "far": matrix(cells, "csc"),
            "all": random.random((cells, cells)),
        },
        varp={"alike": scipy.sparse.eye(cells - 1, format="csr")},
    )
    made.raw = made
    made.var["mean"] = random.random(cells - 1)
    made.write_h5ad("in.h5", **storage)
    return made


def matrices(data):
    found = {"X": data.X, **data.layers, **data.obsm, **data.obsp, **data.varp}
    return {name: scipy.sparse.csr_matrix(values).toarray() for name, values in found.items()}


@pytest.mark.parametrize(
    ("cells", "density", "top", "storage", "options", "ranks"),
    [
        (9, 0.5, 4, {}, [], 1),
        (9, 0.5, 4, {}, ["--only", "--carry-all", "/"], 1),
        (9, 0.5, 9, {}, ["--only", "--carry-all", "/"], 1),
        (9, 0.0, 1, {}, ["--shards"], 1),
        (9, 0.05, 1, {"compression": "gzip"}, [], 1),
        (700, 0.4, 650, {"compression": "lzf"}, ["--batch-size", "100K"], 2),
        (700, 0.01, 300, {}, ["--compress", "gzip"], 1),
    ],
)
def test_any_anndata_can_be_sampled(cells, density, top, storage, options, ranks):
    given = write_graphs(cells, density, **storage)
    with h5py.File("in.h5", "a") as file:
        file["raw"].attrs["shape"] = given.raw.shape  # as anndata 0.7 wrote it
    sort("--key", "obs/score", "--top", top, "--verify", *options, ranks=ranks)
    found, wanted = anndata.read_h5ad("out.h5"), given[np.argsort(given.obs["score"].values)[:top]]
    assert list(found.obs_names) == list(wanted.obs_names)
    np.testing.assert_equal(matrices(found), matrices(wanted))
    np.testing.assert_equal(found.raw.X.toarray(), wanted.raw.X.toarray())
    with h5py.File("out.h5") as file:
        assert tuple(file["raw"].attrs["shape"]) == wanted.raw.shape


def test_what_is_left_would_keep_a_length_that_anndata_refuses():
    write_graphs(9, 0.5)
    options = ["--key", "obs/score", "--top", 3, "--leave", "obsp/near"]
    assert "/obsp/near is left" in refused("sort", "in.h5", "-o", "out.h5", *options)


def test_genes_can_be_cut_too():
    given = write_graphs(9, 0.5)
    sort("--key", "var/mean", "--top", 3, "--verify")
    wanted = given[:, np.argsort(given.var["mean"].values)[:3]]
    np.testing.assert_equal(matrices(anndata.read_h5ad("out.h5")), matrices(wanted))


@pytest.mark.parametrize(
    "name", ["X/data", "X/indices", "X/indptr", "obsp/near/data", "obsp/near/indptr", "obsp/all"]
)
def test_verify_checks_what_is_pruned(name):
    write_graphs(9, 0.8)
    sort("--key", "obs/score", "--top", 5)
    run("verify", "out.h5", "--recorded", "--against", "in.h5")
    with h5py.File("out.h5", "a") as file:
        file[name][1] += 1
    run("verify", "out.h5", "--recorded", "--against", "in.h5", status=1)


def test_the_features_of_10x_can_be_cut():
    counts = scipy.sparse.csc_matrix(np.arange(12).reshape(4, 3))
    parts = {
        "data": counts.data,
        "indices": counts.indices.astype("u1"),
        "indptr": counts.indptr,
        "shape": [4, 3],
    }
    parts |= {"barcodes": [b"a", b"b", b"c"], "features/id": [b"z", b"x", b"y", b"w"]}
    write({f"matrix/{name}": values for name, values in parts.items()})
    sort("--key", "matrix/features/id", "--top", 2, "--verify")
    found = tuple(read(f"matrix/{name}") for name in ["data", "indices", "indptr"])
    assert scipy.sparse.csc_matrix(found, read("matrix/shape")).toarray().tolist() == [[9, 10, 11], [3, 4, 5]]


def test_a_graph_of_loom_loses_the_edges_of_cut_cells():
    edges = {
        "col_graphs/near/a": [0, 1, 2],
        "col_graphs/near/b": [1, 2, 0],
        "col_graphs/near/w": [0.1, 0.2, 0.3],
    }
    write({"matrix": np.ones((2, 3)), "row_attrs/gene": [1, 2], "col_attrs/size": [9, 8, 7], **edges})
    sort("--key", "col_attrs/size", "--top", 2, "--verify")
    assert [read(name) for name in edges] == [[1], [0], [0.2]]


def write_indexed(**gap):
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("station", 3)
        file.createDimension("obs", 4)
        file.createVariable("height", "f8", ["station"])[:] = [3, 1, 2]
        file.createVariable("owner", "i2", ["obs"], **gap)[:] = [0, 1, 2, 0]
        file["owner"].instance_dimension = "station"


@pytest.mark.parametrize("options", [[], ["--remap", "owner"]])
def test_a_cut_position_becomes_its_datasets_gap(options):
    write_indexed(fill_value=-9)
    sort("--key", "height", "--top", 2, "--verify", *options)
    with netCDF4.Dataset("out.h5") as file:
        assert file["owner"][:].tolist() == [None, 0, 1, None]
        assert file["height"].dimensions == (file["owner"].instance_dimension,)
    sort("--key", "height", "--top", 2, "--remap", "owner", "--leave", "/", "--force")
    assert read("owner") == [-1, 0, 1, -1]


def test_without_a_gap_only_remap_gives_minus_one():
    write({"INPUTS/jets/pt": [[1.0, 3, 2]], "TARGETS/top/b": [1]})
    options = ["--key", "INPUTS/jets/pt", "--top", 2]
    assert "/TARGETS/top/b[0] points to" in refused("sort", "in.h5", "-o", "out.h5", *options)
    sort(*options, "--remap", "TARGETS")
    assert read("TARGETS/top/b") == [-1]


@pytest.mark.parametrize("only", [[], ["--only", "--carry-all", "/"]])
@pytest.mark.parametrize("coordinates", [{}, {"obs": [5, 6, 7, 8], "station": [1, 2, 3]}])
def test_netcdfs_dimensions_shrink_with_what_is_cut(coordinates, only):
    variables = {
        "height": ("station", [3.0, 1, 2]),
        "profile": (("depth", "station"), np.arange(6).reshape(2, 3)),
        "size": ("station", [2, 1, 1], {"sample_dimension": "obs"}),
        "rain": ("obs", [10, 11, 20, 30]),
    }
    xr.Dataset(variables, coordinates).to_netcdf("in.h5", engine="netcdf4")
    sort("--key", "height", "--top", 2, "--verify", *only)
    found = xr.load_dataset("out.h5", engine="netcdf4")
    assert found.profile.values.tolist() == [[1, 2], [4, 5]] and found.profile.dims[1:] == found.height.dims
    assert found.rain.values.tolist() == [20, 30] and found.rain.dims == (found["size"].sample_dimension,)
    assert not coordinates or found.obs.values.tolist() == [7, 8]


def test_a_sample_resumes_at_any_point():
    given = write_graphs(30, 0.5)
    wanted = matrices(given[np.argsort(given.obs["score"].values)[:7]])
    options, resumed = ["--key", "obs/score", "--top", 7, "--force"], []
    for call in (5, 70, 110):
        assert sort(*options, fault=f"pwrite:{call}:kill", env=STEP_FILES, status=None).returncode != 0
        os.remove("fault-happened")
        sort(*options, "--resume", "--verify", "--report", "report.json")
        np.testing.assert_equal(matrices(anndata.read_h5ad("out.h5")), wanted)
        resumed.append(report()["files"][0]["resumed_units"])
        os.remove("out.h5")
    assert resumed[-1] > resumed[0]


def test_mudata_marks_the_cells_that_a_modality_has_lost():
    def modality(scores):
        return anndata.AnnData(
            np.ones((len(scores), 1)), pd.DataFrame({"score": scores}, list("abcd")[: len(scores)])
        )

    mudata.MuData({"rna": modality([4, 3, 2, 1]), "adt": modality([3, 1, 2])}).write_h5mu("in.h5")
    sort("--key", "mod/adt/obs/score", "--top", 2, "--verify")
    assert np.ravel(read("obsmap/adt")).tolist() == [0, 1, 2, 0]
    assert list(mudata.read_h5mu("out.h5")["adt"].obs_names) == ["b", "c"]


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("--key obs/kind --top 8", 1),
        ("--key obs/kind --top 3", 2),
        ("--key obs/kind --top 3 --remap uns/iroot", 1),
        ("--group-by obs/kind --key obs/kind --top 1", 1),
        ("--group-by obs/kind --split groups", 1),
        ("--shuffle 1 --split 3", 2),
    ],
)
def test_the_root_of_scanpy_follows_its_cell_or_is_omitted(options, ranks):
    obs = pd.DataFrame({"kind": pd.Categorical(list("ab" * 6))}, [f"c{n}" for n in range(12)])
    anndata.AnnData(np.ones((12, 2)), obs, uns={"iroot": 3, "note": 1}).write_h5ad("in.h5ad")
    assert (
        "/uns/iroot"
        in sort(*options.split(), "--verify", source="in.h5ad", output="out/", ranks=ranks).stderr
    )
    paths = [f"out/{name}" for name in os.listdir("out")]
    run("verify", *paths, "--against", "in.h5ad", "--recorded")
    for found in map(anndata.read_h5ad, paths):
        root = {"iroot": found.obs_names.get_loc("c3")} if "c3" in found.obs_names else {}
        assert found.uns == {"note": 1} | root
