"""Axes, uneven rows, --top, compounds and groups."""

import h5py
import numpy as np
import pytest
from harness import messages, sort
from matrices import FIELDS, GZIP, awkward, read, write, write_fields
from oracle import sort_and_check

TRACK = np.dtype(
    {
        "names": ["id", "pt", "hit", "inner", "name"],
        "formats": ["u1", ">f4", ("i2", 3), [("x", "f8")], "S3"],
        "offsets": [0, 1, 8, 16, 24],
        "itemsize": 29,
    }
)


def tracks(shape):
    records = np.zeros(shape, TRACK)
    records["id"], records["pt"] = awkward(shape, "u1"), awkward(shape, "f4", 1)
    records["hit"], records["inner"]["x"] = awkward((*shape, 3), "i2"), awkward(shape, "f8", 2)
    records["name"] = awkward(shape, "u1", 3).astype("S3")
    return records


@pytest.mark.parametrize("axis", [0, 1, 2, 3, -2])
@pytest.mark.parametrize("top", [[], ["--top", "3"]], ids=["whole", "top"])
def test_any_axis_with_a_field_of_more_axes(axis, top, device):
    write(keys=awkward((5, 6, 37, 4), "f4"), tag=awkward((5, 6, 37, 4, 3), "u1"))
    sort_and_check(*FIELDS, "--axis", axis, *top, "--batch-size", "2K", "--verify", device=device)


@pytest.mark.parametrize("shape", [(0,), (0, 5), (5, 0), (3, 0, 2)])
@pytest.mark.parametrize("extra", [[], ["--compress", "gzip", "--top", "2"], ["--shards"]])
def test_empty_datasets(shape, extra):
    write_fields(shape=shape)
    sort_and_check(*FIELDS, *extra, "--verify")


@pytest.mark.parametrize("leading_zero", [[], [0]])
@pytest.mark.parametrize("top", [[], ["--top", "4"]], ids=["whole", "top"])
@pytest.mark.parametrize(
    "storage", [None, {"chunks": (50,), "compression": "gzip"}], ids=["contiguous", "gzip"]
)
def test_uneven_rows(leading_zero, top, storage, device):
    lengths = np.random.default_rng(0).choice([0, 0, 1, 2, 9, 40, 700], 120)
    ends = np.array([*leading_zero, *np.cumsum([3, *lengths, 0])], ">u2")
    write(storage=storage, keys=awkward(ends[-1], "f8"), tag=awkward(ends[-1], "u1"), ends=ends)
    sort_and_check(
        *FIELDS, "--offsets", "ends", *top, "--batch-size", "3K", "--verify", ranks=2, device=device
    )


def test_offsets_in_a_compound_keep_their_other_members():
    index = np.array([(7, 3), (8, 3), (9, 8)], [("event", "i2"), ("stop", "u8")])
    write(keys=awkward(8), index=index)
    sort_and_check("--key", "keys", "--offsets", "index/stop", "--top", "2")
    assert read("out.h5", "index").tolist() == [(7, 2), (8, 2), (9, 4)]


@pytest.mark.parametrize("key", ["tracks/pt", "tracks/inner/x", "tracks/hit[2]"])
@pytest.mark.parametrize("extra", [[], ["--to-soa"], ["--to-soa", "--top", "5", "--axis", "0", "--only"]])
def test_records_sort_by_a_member(key, extra, device):
    write(storage=GZIP, tracks=tracks((20, 30)))
    sort_and_check(
        "--key", key, "--key-desc", "tracks/id", "--indices", "order", *extra, "--verify", device=device
    )


def test_vectors_sort_by_a_component(device):
    write(particles=awkward((10, 30, 4), "f4"), weight=awkward((10, 30)))
    sort_and_check("--key-desc", "/particles[2]", "--carry", "weight", "--indices", "order", device=device)


def test_a_dataset_named_like_a_component_wins():
    write(**{"p": awkward((4, 5, 3)), "p[1]": awkward((4, 5), seed=1)})
    sort_and_check("--key", "p[1]", "--leave", "p")


def test_a_group_carries_what_fits_and_each_dataset_once():
    write(
        **{f"g/{name}": awkward((8, 8), seed=seed) for seed, name in enumerate(["key", "a", "left", "scale"])}
    )
    with h5py.File("in.h5", "a") as file:
        file["g/other"], file["g/again"], file["g/sub/deep"] = np.arange(5), file["g/a"], awkward((8, 8))
        file["g/scale"].make_scale()
    options = ["--key", "g/key", "--carry", "g", "--carry", "g/a", "--leave", "g/left", "--quiet"]
    assert "/g/sub/deep has the key" in sort(*options, status=2).stderr
    assert not messages(sort_and_check(*options, "--leave", "g/sub"))


def test_forgotten_neighbours_are_refused():
    write_fields()
    assert "add --carry /tag, or --leave /tag" in sort("--key", "keys", status=2).stderr


def test_a_pytables_index_gets_a_warning():
    write(**{"table": tracks((9,)), "_i_table/pt": np.arange(3)})
    assert "/_i_table" in sort("--key", "table/pt").stderr


def test_only_writes_just_what_was_sorted():
    write(keys=awkward(9), ends=[4, 9], other=awkward(9), attributes={"unit": "m"})
    with h5py.File("in.h5", "a") as file:
        file["keys"].attrs["see"] = file["other"].ref
    sort_and_check("--key", "keys", "--offsets", "ends", "--indices", "other", "--only")
    with h5py.File("out.h5") as file:
        assert set(file) == {"keys", "ends", "other"}
        assert set(file["keys"].attrs) == {"unit", "rowsort"}


def test_a_sparse_matrix_without_its_offsets_is_refused():
    write(indices=[1, 0, 2, 0], data=[1.0, 2, 3, 4], indptr=[0, 2, 4])
    options = ["--key", "indices", "--carry", "data", "--force", "--quiet"]
    assert "--offsets /indptr" in sort(*options, status=2).stderr
    assert sort(*options, "--offsets", "indptr").stderr == ""
