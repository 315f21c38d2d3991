"""--counts, --group-by and --write-offsets."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tables
from harness import messages, refused, sort
from matrices import read, write

KEYS = [5, 3, 4, 9, 1, 2]


def refusal(*options):
    return refused("sort", "in.h5", "-o", "out.h5", "--key", "keys", *options)


@pytest.mark.parametrize("only", [[], ["--only"]])
def test_top_rewrites_the_counts(only):
    write(keys=KEYS, counts=np.array([0, 3, 1, 0, 2], ">u2"))
    sort("--counts", "counts", "--top", 2, "--write-offsets", "rows/offsets", *only)
    assert read("out.h5").tolist() == [3, 4, 9, 1, 2]
    np.testing.assert_array_equal(read("out.h5", "counts"), np.array([0, 2, 1, 0, 2], ">u2"), strict=True)
    np.testing.assert_array_equal(read("out.h5", "rows/offsets"), [0, 0, 2, 3, 3, 5], strict=True)


def test_pad_caps_the_counts():
    write(keys=KEYS, counts=[0, 5, 1])
    sort("--counts", "counts", "--top", 2, "--pad", -1)
    assert read("out.h5").tolist() == [[-1, -1], [1, 3], [2, -1]]
    assert read("out.h5", "counts").tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([4, -1, 3], "negative at row 1"),
        ([4, 3], "pass the end at row 1"),
        ([2, 3], "add up to 5"),
        ([3.0, 3.0], "integers"),
        (np.array([2**64 - 1, 7], "u8"), "pass the end at row 0"),
    ],
)
def test_bad_counts(counts, cause):
    write(keys=KEYS, counts=counts)
    assert cause in refusal("--counts", "counts")


def test_groups_compare_their_columns_in_order():
    events = np.rec.fromarrays([[1, 1, 1, 2, 2, 2], [7.0, 7, np.nan, np.nan, np.nan, -0.0]], names="run,time")
    write(keys=KEYS, events=events)
    sort(
        "--key", "keys", "--group-by", "events/run", "--group-by", "events/time", "--write-offsets", "offsets"
    )
    assert read("out.h5", "offsets").tolist() == [0, 2, 3, 4, 6]
    assert read("out.h5").tolist() == [3, 5, 4, 2, 1, 9]


@pytest.mark.parametrize("event", [[1, 1, 2, 2, 3, 3], [3, 3, 2, 2, 1, 1]])
def test_the_groups_column_moves_with_the_keys(event):
    write(keys=KEYS, event=event)
    assert messages(sort("--group-by", "event", "--top", 1, "--quiet")) == []
    assert read("out.h5").tolist() == [3, 4, 1] and read("out.h5", "event").tolist() == event[::2]


def test_only_names_each_group_of_quantiles():
    write(keys=KEYS, event=[8, 8, 8, 6, 6, 2])
    sort("--group-by", "event", "--quantiles", 0.5, "--only")
    assert read("out.h5").tolist() == [[4], [5], [2]] and read("out.h5", "event").tolist() == [8, 6, 2]


@pytest.mark.parametrize("option", ["--counts", "--group-by"])
def test_more_rows_than_the_index_of_offsets_keeps(option):
    lengths = np.random.default_rng(0).integers(1, 3, 2**21 + 5).astype("u1")
    event = np.repeat(np.arange(len(lengths), dtype="i4"), lengths)
    keys = (np.arange(len(event)) % 251).astype("u1")
    write(keys=keys, rows=lengths if option == "--counts" else event)
    sort("--key-desc", "keys", option, "rows", "--top", 1, "--only", "--batch-size", "1M")
    starts = np.cumsum(lengths, dtype="i8") - lengths
    np.testing.assert_array_equal(read("out.h5"), np.maximum.reduceat(keys, starts))


def test_a_vector_index_may_begin_with_an_empty_row():
    write(index=[0, 4, 6], attributes={"neurodata_type": "VectorIndex"}, keys=KEYS)
    sort("--key", "keys", "--offsets", "index", "--top", 1, "--pad", -1, "--only")
    assert read("out.h5").tolist() == [[-1], [3], [1]]


@pytest.mark.parametrize("options", [["--top", "1", "--pad", "0"], ["--quantiles", "0.5"]])
def test_a_vector_index_needs_its_rows(options):
    write(keys_index=[4, 6], attributes={"neurodata_type": "VectorIndex"}, keys=KEYS)
    message = refusal("--offsets", "keys_index", *options)
    assert "--only" in message and options[-2] in message


@pytest.mark.parametrize(
    "options", [["--top", "1", "--pad", "0", "--carry", "X/indices"], ["--quantiles", "0.5"]]
)
def test_anndata_needs_its_sparse_rows(options):
    anndata.AnnData(scipy.sparse.csr_matrix([[0, 2.0, 2], [0, 0, 5]])).write_h5ad("in.h5")
    options = ["--key", "X/data", "--offsets", "X/indptr", *options]
    assert "--only" in refused("sort", "in.h5", "-o", "out.h5", *options)
    sort(*options, "--only")
    with h5py.File("out.h5") as file:
        assert file["X/data"][...].tolist() == [[2], [5]] and "indptr" not in file["X"]


def test_anndata_needs_its_variables():
    anndata.AnnData(np.ones((2, 3))).write_h5ad("in.h5")
    assert "the variables; add --only" in refused(
        "sort", "in.h5", "-o", "out.h5", "--key", "X", "--quantiles", 1
    )


@pytest.mark.parametrize("dtype", ["S5", h5py.string_dtype()], ids=["fixed", "variable"])
@pytest.mark.parametrize("member", [False, True], ids=["column", "member"])
def test_groups_of_strings(dtype, member):
    names = np.array([b"", b"a", b"ab", b"b"] + [b"c%04d" % n for n in range(3000)], dtype)
    lengths = np.random.default_rng(0).integers(1, 40, len(names))
    keys = np.arange(lengths.sum())
    table = np.rec.fromarrays([keys, np.repeat(names, lengths)], [("keys", "i8"), ("name", dtype)])
    write(**({"t": table} if member else {"t/keys": keys, "t/name": table["name"]}))
    result = sort("--key-desc", "t/keys", "--group-by", "t/name", "--top", 1, "--quiet")
    with h5py.File("out.h5") as file:
        assert file["t"]["keys"][...].tolist() == (np.cumsum(lengths) - 1).tolist()
        assert file["t"]["name"][...].tolist() == names.tolist()
    assert messages(result) == []


@pytest.mark.parametrize("column", [pd.Categorical(["b", "b", "c", None]), pd.array([0, 0, 1, None], "Int8")])
def test_groups_of_anndatas_columns(column):
    obs = pd.DataFrame({"by": column, "size": [1.0, 2, 3, 4]}, index=list("wxyz"))
    anndata.AnnData(obs=obs).write_h5ad("in.h5")
    sort("--key", "obs/size", "--group-by", "obs/by", "--quantiles", 0.5, "--only")
    assert read("out.h5", "obs/size").tolist() == [[1.5], [3], [4]]


def test_a_padded_pytables_table_needs_to_soa():
    with tables.open_file("in.h5", "w") as file:
        file.create_table("/", "hits", np.rec.fromarrays([[1, 1, 2], [3.0, 1, 2]], names="event,energy"))
    options = [
        "--key",
        "hits/energy",
        "--group-by",
        "hits/event",
        "--top",
        2,
        "--pad",
        0,
        "--force",
        "--quiet",
    ]
    assert "--to-soa" in sort(*options, status=2).stderr
    assert sort(*options, "--to-soa").stderr == ""
    with tables.open_file("out.h5") as file:
        assert file.root.hits.energy.read().tolist() == [[1, 3], [2, 0]]
