"""Places where two features meet."""

import bisect
import os

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from harness import STEP_FILES, run, sort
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
    sort(*options, "--memory", first, env=STEP_FILES, fault="renameat2:1:usr1", status=75)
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


@pytest.mark.parametrize("more", [[], ["--top", 7]])
def test_carry_all_takes_no_sorted_labels_for_offsets(more):
    labels = np.arange(8) // 2
    write(keys=np.arange(8.0)[::-1], labels=labels, box=np.array([5.0, 6.0, 7.0]))
    sort("--key", "keys", "--carry-all", "/", *more)
    assert read("out.h5", "labels").tolist() == labels[::-1][: 7 if more else 8].tolist()
    assert read("out.h5", "box").tolist() == [5, 6, 7]


def write_cells():
    columns = {"kind": pd.Categorical(["b", None, "a", "b"]), "age": pd.array([3, None, 2, 5], "Int32")}
    anndata.AnnData(obs=pd.DataFrame(columns, index=list("wxyz"))).write_h5ad("in.h5")


def read_column(name):
    with h5py.File("out.h5") as file:
        return pd.Series(anndata.io.read_elem(file["obs"][name]))


@pytest.mark.parametrize(("name", "values"), [("kind", ["a", "b", "b"]), ("age", [2, 3, 5])])
def test_only_keeps_a_column_of_anndata_whole(name, values):
    write_cells()
    sort("--key", f"obs/{name}", "--only")
    assert read_column(name).dropna().tolist() == values and read_column(name).isna()[3]
    verify()


def test_a_nullable_column_is_shuffled_with_its_mask():
    write_cells()
    sort("--key", "obs/age", "--shuffle", 1, "--indices", "obs/order")
    was_gap = read("out.h5", "obs/order") == 1
    assert not was_gap[1] and read_column("age").isna().tolist() == was_gap.tolist()


def test_quantiles_of_a_nullable_column_are_verified_without_their_input():
    write_cells()
    sort("--key", "obs/age", "--quantiles", "0,1", "--only")
    assert read("out.h5", "obs/age/values").tolist() == [2, 5]
    verify()


def test_a_kill_in_the_check_of_joined_files_leaves_no_scratch_data():
    write(keys=np.array([b"b", b"a"]))
    os.mkdir("scratch")
    options = ["--key", "keys", "--concat", "--verify", "--scratch", "scratch"]

    def is_killed(call):
        return sort(*options, "--force", output="sorted/", fault=f"pread:{call}:kill", status=None).returncode

    def survives(call):
        killed = is_killed(call)
        sort(*options, "--resume", output="sorted/")
        return not killed

    # The last read is the check's.
    assert is_killed(bisect.bisect_left(range(1, 1024), True, key=survives)) and os.listdir("scratch")
    sort(*options, "--resume", output="sorted/")
    assert os.listdir("scratch") == [] and os.listdir("sorted") == ["in.h5"]
