"""The recipes for whole records, each judged by its format's own reader."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from manual import recipe
from whole_records import (
    TEXT,
    assert_same_cells,
    make_cells,
    random_offsets,
    read,
    read_units,
    rows_of,
    sort,
    texts,
    write,
    write_units,
)

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.filterwarnings("ignore")


def follow_recipe(result, *more, **how):
    """Sorts with the options of the manual's command that has this output."""
    return sort(*recipe(result).split()[5:], *more, **how)


def sort_cells(*options, **how):
    sort("--carry-all", "/", *options, source="in.h5ad", output="out.h5ad", **how)
    return anndata.read_h5ad("out.h5ad")


def by_cell_type(cells):
    codes = cells.obs["cell_type"].cat.codes.to_numpy()
    return np.argsort(np.where(codes < 0, 99, codes), kind="stable")


@pytest.mark.parametrize(
    "form, compression, ranks, options",
    [("csr", None, 1, []), ("csc", "gzip", 2, ["--shards"]), ("dense", "lzf", 1, ["--batch-size", "1K"])],
)
def test_cells_by_type(form, compression, ranks, options):
    cells = make_cells(form=form)
    cells.write_h5ad("in.h5ad", compression=compression)
    follow_recipe("by-type.h5ad", *options, ranks=ranks, source="in.h5ad")
    found = anndata.read_h5ad("out.h5")
    assert list(found.obs["cell_type"].cat.categories) == ["T", "B", "NK"]
    assert found.uns["as_long_as_obs"].tolist() == list(range(60))
    assert_same_cells(found, cells[by_cell_type(cells)])


def test_cells_of_ten_times_the_memory():
    cells = anndata.AnnData(scipy.sparse.random(2000, 2000, 0.35, "csr", "f4", np.random.default_rng(0)))
    cells.obs["cell_type"] = pd.Categorical(np.arange(2000) * 7 % 11)
    cells.write_h5ad("in.h5")
    assert os.path.getsize("in.h5") > 10 << 20
    follow_recipe("by-type.h5ad", "--memory", "1M")
    found, expected = anndata.read_h5ad("out.h5"), cells[by_cell_type(cells)]
    assert (found.X != expected.X).nnz == 0 and found.obs_names.equals(expected.obs_names)


def test_cells_shuffled():
    cells = make_cells(genes=600)
    cells.write_h5ad("in.h5ad")
    follow_recipe("shuffled.h5ad", "--indices", "uns/order", source="in.h5ad")
    found = anndata.read_h5ad("out.h5")
    order = found.uns["order"]
    assert sorted(order) == list(range(60)) != order.tolist()
    assert_same_cells(found, cells[order])


def test_cells_by_a_nullable_column_and_a_string():
    cells = make_cells()
    cells.write_h5ad("in.h5ad")
    expected = cells.obs.sort_values(["reads", "barcode"], ascending=[False, True]).index
    assert_same_cells(sort_cells("--key-desc", "obs/reads", "--key", "obs/barcode"), cells[expected])


def test_genes_by_a_column():
    cells = make_cells()
    cells.write_h5ad("in.h5ad")
    assert_same_cells(sort_cells("--key", "var/mean"), cells[:, np.argsort(cells.var["mean"].to_numpy())])


def test_top_cells():
    cells = make_cells()
    cells.write_h5ad("in.h5ad")
    options = ["--key", "obs/score", "--top", 9]
    assert_same_cells(sort_cells(*options), cells[np.argsort(cells.obs["score"].to_numpy())[:9]])


def sample(name):
    if "ROWSORT_SAMPLES" not in os.environ:
        pytest.skip("no samples")
    return Path(os.environ["ROWSORT_SAMPLES"], name)


def test_cells_of_an_old_version():
    shutil.copy(sample("anndata-078-lzf.h5ad"), "in.h5ad")
    cells = anndata.read_h5ad("in.h5ad")
    order = np.argsort(cells.obs["obs_cat"].cat.codes.to_numpy(), kind="stable")
    assert_same_cells(sort_cells("--key", "obs/obs_cat"), cells[order])


def test_top_barcodes_of_a_10x_matrix():
    offsets = [0, 2, 3, 6]
    matrix = {"data": range(6), "indices": [0, 3, 1, 0, 1, 2], "indptr": offsets, "shape": [4, 3]}
    write(matrix__barcodes=[b"C", b"B", b"A"], **{f"matrix__{name}": part for name, part in matrix.items()})
    sort("--key", "matrix/barcodes", "--carry-all", "/", "--top", 2)
    assert read("matrix/shape").tolist() == [4, 2]
    assert rows_of(read("matrix/data"), read("matrix/indptr")) == [[3, 4, 5], [2]]


@pytest.mark.parametrize("real", [False, True])
def test_labels_stay_on_their_jets(real):
    rng = np.random.default_rng(2)
    if real:
        shutil.copy(sample("spanet-jets.h5"), "in.h5")
    else:
        write(
            INPUTS__Momenta__eta=rng.normal(size=(50, 9)),
            INPUTS__Momenta__pt=rng.random((50, 9)),
            INPUTS__Momenta__MASK=np.ones((50, 9), bool),
            TARGETS__h__b1=rng.integers(-1, 9, 50),
            TARGETS__ht__q1=rng.integers(-1, 9, 50),
        )
    follow_recipe("by-eta.h5")
    with h5py.File("in.h5") as before, h5py.File("out.h5") as after:
        for name in (label.name for particle in before["TARGETS"].values() for label in particle.values()):
            old, new = before[name][:], after[name][:]
            events = np.flatnonzero(old >= 0)
            assert (new[old < 0] == -1).all() and (new != old).any()
            for field in before["INPUTS/Momenta"].values():
                assert (after[field.name][:][events, new[events]] == field[:][events, old[events]]).all()


@pytest.mark.parametrize("longest, chunks, ranks", [(6, None, 1), (6, 50, 3), (400, None, 2), (400, 999, 1)])
def test_jets_keep_their_constituents(longest, chunks, ranks):
    rng = np.random.default_rng(3)
    offsets, energy = random_offsets(rng, 300, longest), rng.integers(0, 99, 300).astype("f4")
    parts = {"pt": rng.random(offsets[-1], "f4"), "p": rng.random((offsets[-1], 3))}
    write(
        chunks=chunks,
        jets__energy=energy,
        jets__offsets=offsets.astype(">u4"),
        **{f"constituents__{name}": values for name, values in parts.items()},
    )
    follow_recipe("by-energy.h5", "--batch-size", "4K", ranks=ranks)
    order = np.argsort(-energy, kind="stable")
    assert read("jets/offsets").dtype == ">u4"
    for name, values in parts.items():
        rows = rows_of(values, offsets)
        assert rows_of(read(f"constituents/{name}"), read("jets/offsets")) == [rows[n] for n in order]


@pytest.mark.parametrize("key, top, ranks", [("depth", 12, 1), ("quality", 5, 2)])
def test_units_keep_their_spikes_and_references(key, top, ranks):
    pytest.importorskip("pynwb")
    write_units("in.nwb")
    files = {"source": "in.nwb", "output": "out.nwb", "ranks": ranks}
    if key == "depth":
        follow_recipe("by-depth.nwb", **files)
    else:
        sort("--key", f"units/{key}", "--carry-all", "units", "--top", top, **files)
    assert read_units("out.nwb") == sorted(read_units("in.nwb"), key=lambda unit: unit[key])[:top]


def test_units_follow_their_electrodes():
    pytest.importorskip("pynwb")
    write_units("in.nwb")
    table = "general/extracellular_ephys/electrodes"
    sort("--key-desc", f"{table}/location", "--carry-all", "/", source="in.nwb", output="out.nwb")
    assert read(f"{table}/location", "out.nwb")[0] == b"site 9"
    assert read_units("out.nwb") == read_units("in.nwb")


@pytest.mark.parametrize("dtype, descending", [(TEXT, False), (TEXT, True), ("S320", False)])
def test_a_table_sorts_by_strings(dtype, descending):
    rng = np.random.default_rng(4)
    stems = ["", "x" * 300, "x" * 299, "Zürich", "zebra", "東京", "a b", "a"]
    names = texts(rng.choice(stems) + rng.choice(["", "é", " ", "1", "10"]) for _ in range(500))
    write(name=names.astype(dtype), row=np.arange(500))
    follow_recipe("by-name.h5", *["--descending"] * descending)
    order = sorted(range(500), key=names.__getitem__, reverse=descending)
    assert read("row").tolist() == order
    assert read("name").tolist() == names[order].tolist()
