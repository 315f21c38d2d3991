"""--concat -o FILE: one whole file of the inputs' format, as its own reader shows it."""

import os

import anndata
import h5py
import mudata
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import tables
import xarray
from harness import refused, report, run
from joined_files import (
    along_time,
    assert_identical,
    assert_same_cells,
    by_score,
    cells,
    join,
    read_tenx,
    refusal,
    saved,
    saved_cells,
    weather,
    write_loom,
    write_particles,
    write_tenx,
)
from snapshots import CPU, against, joined
from whole_records import read, write

pytestmark = pytest.mark.filterwarnings("ignore")
SCORE = ["--key", "obs/score"]


@pytest.mark.parametrize(("sparse", "ranks"), [(True, 1), (False, 1), (True, 2)])
def test_cells(sparse, ranks):
    parts = [cells(tag, count, sparse=sparse) for tag, count in zip("abc", (4, 9, 2), strict=True)]
    for part in parts:
        part.raw = part
    assert not join(saved_cells(*parts), "all.h5ad", *SCORE, ranks=ranks)
    found, wanted = anndata.read_h5ad("all.h5ad"), by_score(*parts)
    assert_same_cells(found, wanted)
    assert found.raw.to_adata().to_df().equals(wanted.to_df()) and found.uns == {"sample": "a"}


@pytest.mark.parametrize("more", [[], ["--only", "--carry-all", "/"]])
def test_columns_of_the_genes_that_differ_are_omitted(more):
    a, b = cells("a"), cells("b")
    a.var["mean"], b.var["mean"] = np.arange(4.0), np.ones(4)
    a.var["class"], b.var["class"] = pd.Categorical(list("xxyy")), pd.Categorical(list("xxzz"))
    a.varm["own"], b.var["late"] = np.ones((4, 2)), np.ones(4)
    warning = join(saved_cells(a, b), "all.h5ad", *SCORE, *more)
    assert all(name in warning for name in ("/var/mean", "/var/class", "/varm/own", "/var/late"))
    assert_same_cells(anndata.read_h5ad("all.h5ad"), by_score(a, b))


def test_what_is_left_and_no_longer_fits_is_omitted():
    a, b = cells("a"), cells("b", 4)
    a.obsp["near"], a.obsp["dense"] = scipy.sparse.eye(6, format="csr"), np.eye(6)
    b.obs["late"] = np.arange(4)
    paths = saved_cells(a, b)
    assert "; add --leave /obsp/" in refused("sort", *paths, "-o", "all.h5ad", "--concat", *SCORE)
    warning = join(paths, "all.h5ad", *SCORE, "--leave=obsp", "--leave=obs/kind", "--leave=obs/late")
    assert all(name in warning for name in ("/obsp/near", "/obsp/dense", "/obs/kind"))
    found, wanted = anndata.read_h5ad("all.h5ad"), by_score(a, b)
    del wanted.obs["kind"]
    assert_same_cells(found, wanted)
    assert not found.obsp


@pytest.mark.parametrize("how", ["a.h5ad b.h5ad --concat", "a.h5ad --concat", "a.h5ad --split 1"])
def test_a_sample_omits_what_is_left(how):
    a, b = cells("a"), cells("b", 4)
    a.obsp["near"] = scipy.sparse.eye(6, format="csr")
    a.write_h5ad("a.h5ad")
    b.write_h5ad("b.h5ad")
    output, path = ("out/", "out/part-00000.h5ad") if "--split" in how else ("all.h5ad", "all.h5ad")
    line = ["sort", *how.split(), "-o", output, *SCORE, "--top", 3, "--leave=obsp", "--leave=obs/kind"]
    os.mkdir("out")
    assert "old number of observations" in refused(*line, "--leave=obs/_index")
    assert "/obsp/near" in run(*line, "--verify").stderr
    found, wanted = anndata.read_h5ad(path), by_score(*([a, b] if "b.h5ad" in how else [a]))[:3].copy()
    del wanted.obs["kind"]
    assert_same_cells(found, wanted)
    assert not found.obsp


def test_a_sparse_matrix_that_cannot_move_says_what_would():
    a, b = cells("a"), cells("b", 4)
    a.X, b.X = scipy.sparse.csc_matrix(a.X), scipy.sparse.csc_matrix(b.X)
    paths = saved_cells(a, b)
    assert "save it as CSR" in refused("sort", *paths, "--in-place", "--concat", *SCORE)
    line = ["sort", paths[0], "-o", "x.h5ad", "--only", *SCORE]
    assert "use --carry-all /X" in refused(*line, "--carry", "X")
    run(*line, "--carry-all", "X")
    assert np.array_equal(anndata.read_h5ad("x.h5ad").X.toarray(), by_score(a).X.toarray())


@pytest.mark.parametrize("top", [5, 100])
def test_a_sample_of_cells(top):
    a, b = cells("a"), cells("b", 5)
    join(saved_cells(a, b), "all.h5ad", *SCORE, "--top", top)
    assert_same_cells(anndata.read_h5ad("all.h5ad"), by_score(a, b)[:top].copy())


def test_ranks_of_cells_join_all_else_as_it_is():
    a, b = cells("a"), cells("b", 5)
    join(saved_cells(a, b), "all.h5ad", *SCORE, "--write-ranks", "obs/rank")
    wanted = anndata.concat([a, b], merge="same")
    wanted.obs["rank"] = scipy.stats.rankdata(wanted.obs["score"]).astype("f4")
    assert_same_cells(anndata.read_h5ad("all.h5ad"), wanted)


@pytest.mark.parametrize("output", ["all.h5mu", "sorted/"])
def test_modalities(output):
    parts = [
        mudata.MuData({"rna": cells(tag, count), "protein": cells(tag, count, "XY", sparse=False)})
        for tag, count in (("a", 4), ("b", 6))
    ]
    for path, part in zip(["a.h5mu", "b.h5mu"], parts, strict=True):
        part.obs["score"] = part["rna"].obs["score"]
        part.write(path)
    join(["a.h5mu", "b.h5mu"], output, *SCORE)
    start = 0
    for path in [output] if output == "all.h5mu" else ["sorted/a.h5mu", "sorted/b.h5mu"]:
        found = mudata.read_h5mu(path)
        for name in ("rna", "protein"):
            wanted = by_score(*(part[name] for part in parts))[start : start + found.n_obs].copy()
            assert_same_cells(found[name], wanted)
            assert list(found.obs_names) == list(wanted.obs_names)
            assert list(read(f"obsmap/{name}", path).ravel()) == list(range(1, found.n_obs + 1))
        start += found.n_obs
    assert start == 10


def years():
    return saved(weather("2003"), weather("2001", 7), weather("2002", 2))


def assert_numbered_without_holes(path):
    with netCDF4.Dataset(path) as file:
        assert sorted(each._dimid for each in file.dimensions.values()) == list(range(len(file.dimensions)))


@pytest.mark.parametrize("key", ["time", "index"])
def test_years_as_one_table(key):
    paths = years()
    join(paths, "all.nc", "--key", key)
    assert_identical(xarray.load_dataset("all.nc"), along_time(paths).sortby(key))


@pytest.mark.parametrize("unlimited", [[], ["time"]])
def test_a_dimension_without_a_coordinate_gets_the_joined_length(unlimited):
    parts = [
        weather(start, steps).drop_vars(["time", "time_bnds"]) for start, steps in (("2001", 4), ("2002", 6))
    ]
    for part in parts:
        part.encoding["unlimited_dims"] = set(unlimited)
    paths = saved(*parts)
    join(paths, "all.nc", "--key", "index")
    assert_identical(xarray.load_dataset("all.nc"), along_time(paths).sortby("index"))


def test_variables_keep_their_times_when_each_row_gets_its_own_order():
    paths = years()
    join(paths, "all.nc", "--key", "tas", "--axis", "time")
    found, wanted = xarray.load_dataset("all.nc"), along_time(paths)
    assert found["tas"].dims == ("rank", "lat") and np.array_equal(found["tas"], np.sort(wanted["tas"], 0))
    assert_identical(found.drop_dims("rank"), wanted.drop_vars("tas"))


@pytest.mark.parametrize("more", [[], ["--only"]])
def test_ranks_along_time(more):
    paths = years()
    join(paths, "all.nc", "--key", "tas", "--axis", "time", "--write-ranks", "place", *more)
    found, wanted = xarray.load_dataset("all.nc"), along_time(paths)
    assert np.array_equal(found["place"], scipy.stats.rankdata(wanted["tas"], axis=0))
    xarray.testing.assert_equal(found["time_bnds"], wanted["time_bnds"])
    if not more:
        assert_identical(found.drop_vars("place"), wanted)


@pytest.mark.parametrize("option", [["--quantiles", "0.5"], ["--top", "2"]])
def test_variables_that_a_summary_does_not_touch_are_omitted(option):
    paths = years()
    join(paths, "all.nc", "--key", "tas", "--axis", "time", *option)
    found, wanted = xarray.load_dataset("all.nc"), along_time(paths)
    assert set(found.data_vars) == {"tas", "height"} and "time" not in found.dims
    summary = np.sort(wanted["tas"], 0)[:2] if "--top" in option else wanted["tas"].quantile([0.5], "time")
    assert np.allclose(found["tas"], summary) and found["height"].equals(wanted["height"])
    assert_numbered_without_holes("all.nc")


def test_a_left_coordinate_stays_in_the_order_of_the_files():
    paths = years()
    join(paths, "all.nc", "--key", "index", "--leave", "time", "--leave", "wind")
    found, wanted = xarray.load_dataset("all.nc"), along_time(paths)
    assert "wind" not in found and np.array_equal(found["time"], wanted["time"])
    assert np.array_equal(found["tas"], wanted.sortby("index")["tas"])


IDS = ["--key", "PartType1/ParticleIDs"]


@pytest.mark.parametrize("counts", [(4, 0, 7), (0, 11, 0)])
@pytest.mark.parametrize("more", [[], ["--only", "--carry", "PartType1"]])
def test_a_snapshot_gets_a_true_header(counts, more):
    paths = [write_particles(f"{i}.hdf5", [0, count], [0, 11], 3) for i, count in enumerate(counts)]
    join(paths, "all.hdf5", *IDS, *more)
    with h5py.File("all.hdf5") as file:
        header = file["Header"].attrs
        assert list(header["NumPart_ThisFile"]) == list(header["NumPart_Total"]) == [0, 11]
        assert (header["NumFilesPerSnapshot"], header["BoxSize"]) == (1, 25)
        order = np.argsort(joined(paths, "PartType1/ParticleIDs"))
        assert np.array_equal(file["PartType1/Coordinates"], joined(paths, "PartType1/Coordinates")[order])


@pytest.mark.parametrize("gas", [(3, 3), (3, 2), (0, 2)])
def test_another_type_of_particle_must_be_left(gas):
    paths = [write_particles(f"{i}.hdf5", [count, 3], [sum(gas), 6], 2) for i, count in enumerate(gas)]
    assert "--leave /PartType0 " in refusal(paths, "all.hdf5", *IDS)
    join(paths, "all.hdf5", *IDS, "--leave", "PartType0")
    with h5py.File("all.hdf5") as file:
        assert len(file.get("PartType0/ParticleIDs", [])) == gas[0]
        for name in ("NumPart_ThisFile", "NumPart_Total"):
            assert list(file["Header"].attrs[name]) == [gas[0], 6]


def test_loom():
    import loompy

    paths = [write_loom("a.loom", 4), write_loom("b.loom", 3)]
    with loompy.connect(paths[0]) as file:
        file.col_graphs["near"] = scipy.sparse.eye(4, format="coo")
    assert "/col_graphs/near" in join(paths, "all.loom", "--key", "col_attrs/score", "--leave", "col_graphs")
    order = np.argsort(joined(paths, "col_attrs/score"))
    with loompy.connect("all.loom", "r") as file:
        assert np.array_equal(file[:, :], joined(paths, "matrix", 1)[:, order])
        assert list(file.ca["CellID"]) == [name.decode() for name in joined(paths, "col_attrs/CellID")[order]]
        assert list(file.ra["Gene"]) == list("ABCD") and not file.col_graphs.keys()


@pytest.mark.parametrize("more", [[], ["--write-ranks", "rank"]])
def test_tenx(more):
    paths = [write_tenx("a.h5", 4), write_tenx("b.h5", 3)]
    join(paths, "all.h5", "--key", "matrix/barcodes", *more)
    wanted = pd.concat(map(read_tenx, paths))
    pd.testing.assert_frame_equal(read_tenx("all.h5"), wanted if more else wanted.sort_index())


@pytest.mark.parametrize(("layout", "key"), [("table", "frame/table/index"), ("fixed", "frame/axis1")])
def test_pandas(layout, key):
    frames = [
        pd.DataFrame({"x": np.arange(count) / 2, "n": np.arange(count)}, pd.date_range(start, periods=count))
        for start, count in (("2020-01-03", 4), ("2020-01-01", 3))
    ]
    for path, frame in zip(["a.h5", "b.h5"], frames, strict=True):
        frame.to_hdf(path, key="frame", format=layout)
    join(["a.h5", "b.h5"], "all.h5", "--key", key)
    wanted = pd.concat(frames).sort_index(kind="stable")
    pd.testing.assert_frame_equal(pd.read_hdf("all.h5"), wanted)
    if layout == "table":
        pd.testing.assert_frame_equal(pd.read_hdf("all.h5", where="index > '2020-01-02'"), wanted[2:])


def test_a_table_of_pytables_has_the_joined_length_and_no_stale_range():
    for path, ids in (("a.h5", [3, 1]), ("b.h5", [2, 0, 4])):
        with tables.open_file(path, "w") as file:
            table = file.create_table("/", "table", np.array(ids, [("id", "i4")]))
            table.attrs.actual_range = np.array([min(ids), max(ids)])
    join(["a.h5", "b.h5"], "all.h5", "--key", "table/id")
    with tables.open_file("all.h5") as file:
        assert list(file.root.table.col("id")) == [0, 1, 2, 3, 4] and file.root.table.attrs.NROWS == 5
        assert list(getattr(file.root.table.attrs, "actual_range", [0, 4])) == [0, 4]


PLAIN = ["--key", "t/id", "--carry", "t"]


def test_plain_tables_keep_what_they_share():
    write(
        "a.h5", t__id=[3, 1], t__x=[0.3, 0.1], t__note=[7, 8], t__edges=[5, 6], bins=[1, 2, 3], made=b"Monday"
    )
    write(
        "b.h5",
        t__id=[2, 0, 4],
        t__x=[0.2, 0, 0.4],
        t__note=[1, 2, 3],
        t__edges=[5, 6],
        bins=[1, 2, 3],
        made=b"Friday",
    )
    assert "/t/note" in join(["a.h5", "b.h5"], "all.h5", *PLAIN, "--leave=t/note", "--leave=t/edges")
    with h5py.File("all.h5") as file:
        assert set(file["t"]) == {"id", "x", "edges"} and list(file["t/x"]) == [0, 0.1, 0.2, 0.3, 0.4]
        assert list(file["bins"]) == [1, 2, 3] and file["made"][()] == b"Monday"


@pytest.mark.parametrize("other", [{"bins": [1, 2, 4]}, {"bins": [1]}, {}, {"bins": [1, 2, 3], "more": [1]}])
def test_no_other_data_is_lost_without_a_word(other):
    write("a.h5", t__id=[3, 1], bins=[1, 2, 3])
    write("b.h5", t__id=[2, 0], **other)
    name = "more" if "more" in other else "bins"
    assert f"--leave /{name} " in refusal(["a.h5", "b.h5"], "all.h5", *PLAIN)
    join(["a.h5", "b.h5"], "all.h5", *PLAIN, "--leave", name)
    assert list(read("bins", "all.h5")) == [1, 2, 3]


@pytest.mark.parametrize("name", ["time", "wind", "height", "lat"])
def test_verify_finds_a_fault_in_what_did_not_move(name):
    paths = years()
    join(paths, "all.nc", "--key", "tas", "--axis", "time")
    with h5py.File("all.nc", "r+") as file:
        file[name][-1] += 1
    assert name in refused("verify", "all.nc", "--recorded", *against(paths), status=1)


def test_verify_finds_a_fault_in_a_joined_string():
    paths = saved_cells(cells("a"), cells("b"))
    join(paths, "all.h5ad", *SCORE, "--write-ranks", "obs/rank")
    with h5py.File("all.h5ad", "r+") as file:
        file["obs/_index"][-1] = "other"
    assert "_index" in refused("verify", "all.h5ad", "--recorded", *against(paths), status=1)


@pytest.mark.parametrize("action", ["kill", "usr1"])
def test_stops_add_up_to_a_whole_file(action):
    a, b = cells("a", 300), cells("b", 200, "DCBA", ("NK", "T"))
    paths, stops = saved_cells(a, b), 0
    line = ["sort", *paths, "-o", "all.h5ad", "--concat", *SCORE, *CPU, "--threads=1", "--batch-size=2K"]
    assert "joins    2 files" in run(*line, "--dry-run").stdout and sorted(os.listdir()) == paths
    line += ["--resume", "--report", "report.json"]
    while run(*line, fault=f"pwrite:{5 + 15 * stops}:{action}", status=None).returncode != 0:
        os.remove("fault-happened")
        stops += 1
    assert stops >= 2 and report()["files"][0]["resumed_units"] > 0
    assert_same_cells(anndata.read_h5ad("all.h5ad"), by_score(a, b))
    assert "skipped" in run(*line).stderr


@pytest.mark.parametrize("more", [[], ["--only"]])
def test_each_outputs_ranks_go_on_from_the_last_ones(more):
    paths = years()
    join(paths, "sorted/", "--key", "tas", "--axis", "time", *more)
    found = xarray.concat([xarray.load_dataset(f"sorted/{path}")["tas"] for path in paths], "rank")
    assert list(found["rank"]) == list(range(1, 15)) and np.array_equal(
        found, np.sort(along_time(paths)["tas"], 0)
    )


def test_quantiles_of_groups_keep_their_labels():
    columns = [{"group": labels, "x": [3.0, 1, 2], "other": labels} for labels in ([1, 1, 2], [2, 3, 3])]
    paths = saved(*(xarray.Dataset({name: ("n", x) for name, x in each.items()}) for each in columns))
    join(paths, "all.nc", "--key", "x", "--group-by", "group", "--quantiles", "0.5")
    found = xarray.load_dataset("all.nc")
    assert {name: x.values.ravel().tolist() for name, x in found.data_vars.items()} == {
        "group": [1, 2, 3],
        "x": [2, 2.5, 1.5],
    }
    assert_numbered_without_holes("all.nc")


def test_the_top_of_a_table_whose_coordinate_moves():
    paths = years()
    join(paths, "all.nc", "--key", "index", "--top", 3, "--leave", "wind")
    wanted = along_time(paths).sortby("index").isel(time=slice(3)).drop_vars("wind")
    assert_identical(xarray.load_dataset("all.nc"), wanted)
