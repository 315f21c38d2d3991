"""Places where two features meet."""

import os

import h5py
import numpy as np
import pytest
from harness import run, sort
from matrices import read, write

TEXT = h5py.string_dtype()


def verify(*options, **how):
    return run("verify", "out.h5", "--recorded", *options, **how)


def overwrite(name, place, value):
    with h5py.File("out.h5", "r+") as file:
        file[name][place] = value


@pytest.mark.parametrize("memory", ["1G", "300K"])
def test_shuffled_uneven_rows_with_indices_pass_their_check(memory):
    write(keys=np.arange(9_000), ends=np.array([10, 10, 400, 9_000]))
    sort("--offsets", "ends", "--shuffle", 1, "--indices", "order", "--verify", "--memory", memory)
    verify("--memory", memory)
    overwrite("order", 500, read("out.h5", "order")[501])
    verify("--against", "in.h5", "--memory", memory, status=1)


@pytest.mark.parametrize(
    ("dtype", "key"), [("S2", "keys"), (TEXT, "keys"), ([("n", "i4"), ("s", TEXT)], "keys/n")]
)
def test_padding_is_not_out_of_order_beside_strings(dtype, key):
    write(keys=np.array([(3, "c"), (1, "a"), (2, "b")] if key != "keys" else ["c", "a", "b"], dtype))
    sort("--key", key, "--top", 5, "--pad", 0)
    verify()
    overwrite("keys", 4, read("out.h5")[0])
    verify(status=1)


def test_joined_quantiles_of_a_member_are_verified_without_their_input():
    write(keys=np.array([(1, 2), (3, 4)], [("a", "i4"), ("b", "i4")]))
    sort("--key", "keys/b", "--quantiles", "0,1", "--concat", "--only")
    verify()
    overwrite("keys", 0, 9)
    verify(status=1)


@pytest.mark.parametrize("count", [0, 9_000])
@pytest.mark.parametrize(("first", "second"), [("1G", "1G"), ("1G", "300K"), ("300K", "1G")])
def test_ranks_of_strings_resume_as_they_began(count, first, second):
    order = np.random.default_rng(0).permutation(count)
    write(keys=np.array([b"%05d" % place for place in order], "S5"))
    options = ["--key", "keys", "--write-ranks", "ranks", "--verify"]
    sort(*options, "--memory", first, fault="renameat2:1:usr1", status=75)
    os.remove("fault-happened")
    sort(*options, "--memory", second, "--resume")
    assert np.array_equal(read("out.h5", "ranks"), order + 1)


@pytest.mark.parametrize("name", ["S2", TEXT])
@pytest.mark.parametrize("more", [[], ["--top", 2], ["--concat"]])
def test_to_soa_splits_uneven_compounds(name, more):
    hits = np.array([(n, f"h{n}") for n in range(6)], [("energy", ">f4"), ("name", name)])
    write(keys=np.array([3, 1, 2]), ends=np.array([1, 4, 6]), hits=hits)
    sort("--key", "keys", "--carry-uneven", "hits=ends", "--to-soa", "--verify", *more, output="sorted/")
    os.rename("sorted/in.h5", "out.h5")
    order = [1, 2, 3, 4, 5] if "--top" in more else [1, 2, 3, 4, 5, 0]
    assert read("out.h5", "hits/energy").tolist() == order
    assert read("out.h5", "hits/name").tolist() == [b"h%d" % n for n in order]
    verify()
    overwrite("hits/energy", 1, 9)
    verify("--against", "in.h5", status=1)


@pytest.mark.parametrize("hit_ends", [[1, 3, 6], [0, 1, 3, 6]])
def test_nested_offsets_may_be_as_long_as_the_table(hit_ends):
    tracks = {"tracks/pt": np.arange(3), "tracks/bounds": np.array(hit_ends)}
    write(keys=np.array([3, 1, 2]), ends=np.array([2, 2, 3]), hits=np.arange(6), **tracks)
    sort("--key", "keys", "--carry-uneven", "hits=tracks/bounds", "--carry-uneven", "tracks=ends")
    assert read("out.h5", "tracks/pt").tolist() == [2, 0, 1]
    assert read("out.h5", "hits").tolist() == [3, 4, 5, 0, 1, 2]
