"""--concat with whole records: strings, uneven rows and stored positions."""

import os
import shutil

import anndata
import h5py
import numpy as np
import pytest
from harness import refused, run
from snapshots import CPU, against, joined
from whole_records import TEXT, make_cells, random_offsets, read, rows_of, texts, write

pytestmark = pytest.mark.filterwarnings("ignore")
OUTPUTS = pytest.mark.parametrize(
    "how", [["-o", "out.h5", "--only"], ["-o", "sorted/"], ["--in-place"]], ids=["one", "each", "in-place"]
)


def sort(paths, how, *options, **settings):
    """Returns the inputs and the outputs, which have passed `verify`."""
    shutil.copytree(".", "original")
    run("sort", *paths, *how, "--concat", *options, *CPU, **settings)
    inputs = [f"original/{path}" for path in paths]
    outputs = (
        ["out.h5"] if "--only" in how else [f"sorted/{path}" for path in paths] if "-o" in how else paths
    )
    run("verify", *outputs, "--recorded", *against(inputs))
    run("verify", *outputs, "--recorded")
    return inputs, outputs


@OUTPUTS
def test_strings_are_keys_and_fields(how):
    random, paths = np.random.default_rng(0), ["a.h5", "b.h5", "c.h5", "d.h5"]
    for path, length, chunks in zip(paths, [40, 0, 1, 70], [None, None, None, 16], strict=True):
        names = texts("é" * n + str(n % 3) for n in random.integers(0, 20, length))
        notes = texts(f"{path} {n}" for n in range(2 * length)).reshape(length, 2)
        write(path, chunks, name=names, note=notes, mass=random.random(length))
    inputs, outputs = sort(paths, how, "--key", "name", "--carry", "/")
    order = np.argsort(joined(inputs, "name"), kind="stable")
    for name in ("name", "note", "mass"):
        assert np.array_equal(joined(outputs, name), joined(inputs, name)[order])


@pytest.mark.parametrize("how", [["-o", "out.h5", "--only"], ["-o", "sorted/"]])
@pytest.mark.parametrize("more", [[], ["--to-soa"]])
def test_a_key_shares_its_compound_with_strings(how, more):
    record = np.dtype([("text", TEXT), ("id", "i4")])
    write("a.h5", table=np.array([("five", 5), ("one", 1), ("three", 3)], record))
    write("b.h5", 2, table=np.array([("four", 4), ("two", 2)], record))
    _, outputs = sort(["a.h5", "b.h5"], how, "--key", "table/id", *more)
    found = joined(outputs, "table/text") if more else joined(outputs, "table")["text"]
    assert list(found) == [b"one", b"two", b"three", b"four", b"five"]


def test_a_group_of_strings_runs_on_into_the_next_file():
    write("a.h5", kind=texts("aab"), keys=[2, 1, 9])
    write("b.h5", kind=texts("bbc"), keys=[7, 8, 0])
    how = ["-o", "out.h5", "--only"]
    sort(["a.h5", "b.h5"], how, "--key=keys", "--group-by=kind", "--top=1")
    assert (list(read("keys")), list(read("kind"))) == ([1, 7, 0], [b"a", b"b", b"c"])
    run(
        "sort",
        "a.h5",
        "b.h5",
        *how,
        "--force",
        "--concat",
        "--key=keys",
        "--group-by=kind",
        "--quantiles=1",
        *CPU,
    )
    assert read("keys").tolist() == [[2], [9], [0]]


def write_events(leading_zero, dtype="i8", lengths=(30, 0, 1, 25)):
    """Events own tracks, which own hits."""
    random, paths = np.random.default_rng(1), []
    for n, length in enumerate(lengths):
        tracks = random_offsets(random, length, 3)
        hits = random_offsets(random, tracks[-1], 3)
        paths.append(f"{n}.h5")
        write(
            paths[-1],
            8 if n == 3 else None,
            id=random.integers(0, 20, length),
            track_ends=tracks[not leading_zero :].astype(dtype),
            tracks__name=texts(f"{n}.{t}" for t in range(tracks[-1])),
            hit_ends=hits[not leading_zero :].astype("i4" if n == 3 else dtype),
            hits=random.random((hits[-1], 2)),
        )
    return paths


def read_events(paths, leading_zero):
    events = []
    for path in paths:
        track_ends, hit_ends = (
            [0] * (not leading_zero) + list(read(n, path)) for n in ("track_ends", "hit_ends")
        )
        tracks = list(zip(read("tracks/name", path), rows_of(read("hits", path), hit_ends), strict=True))
        assert (track_ends[0], track_ends[-1], hit_ends[-1]) == (0, len(tracks), len(read("hits", path)))
        rows = [tracks[a:b] for a, b in zip(track_ends, track_ends[1:], strict=False)]
        events += zip(read("id", path), rows, strict=True)
    return events


UNEVEN = ["--key", "id", "--carry-uneven", "tracks=track_ends", "--carry-uneven", "hits=hit_ends"]
UNEVEN += ["--carry-uneven", "hit_ends=track_ends"]


@OUTPUTS
@pytest.mark.parametrize(("leading_zero", "ranks"), [(True, 1), (False, 2)])
def test_records_take_nested_rows_to_other_files(how, leading_zero, ranks):
    paths = write_events(leading_zero, "i1")
    inputs, outputs = sort(paths, how, *UNEVEN, ranks=ranks)
    assert read_events(outputs, leading_zero) == sorted(read_events(inputs, leading_zero), key=lambda e: e[0])
    assert read("track_ends", outputs[0]).dtype == "i1"
    if len(outputs) == 1:
        assert read("hit_ends").dtype == "i8" and read("hit_ends")[-1] > 127


@pytest.mark.parametrize(("name", "value"), [("tracks/name", "other"), ("hits", 2.0), ("track_ends", 1)])
def test_verify_finds_a_fault_in_a_later_files_rows(name, value):
    inputs, outputs = sort(write_events(True), ["-o", "sorted/"], *UNEVEN)
    with h5py.File(outputs[-1], "r+") as file:
        file[name][-1] = value
    run("verify", *outputs, "--recorded", *against(inputs), status=1)


@pytest.mark.parametrize("action", ["kill", "usr1"])
def test_stops_among_the_steps_add_up_to_a_result(action):
    paths, stops = write_events(True), 0
    line = ["sort", *paths, "-o", "sorted/", "--concat", *UNEVEN, *CPU, "--threads=1", "--resume"]
    while run(*line, fault=f"pwrite:{5 + 5 * stops}:{action}", status=None).returncode != 0:
        os.remove("fault-happened")
        stops += 1
    assert stops >= 3 and sorted(os.listdir("sorted")) == paths
    outputs = [f"sorted/{path}" for path in paths]
    assert read_events(outputs, True) == sorted(read_events(paths, True), key=lambda e: e[0])


@pytest.mark.parametrize("more", [[], ["--shards"]])
def test_one_files_rows_may_grow_from_nothing_and_outgrow_its_offsets(more):
    write("a.h5", id=[9, 8], ends=np.zeros(2, "u1"), values=np.zeros(0))
    write("b.h5", 2, id=[2, 7], ends=np.array([200, 201], "u1"), values=np.arange(201.0))
    write("c.h5", id=[1], ends=np.array([100], "u1"), values=-np.arange(100.0))
    _, (a, b, c) = sort(
        ["a.h5", "b.h5", "c.h5"], ["-o", "sorted/"], "--key=id", "--carry-uneven=values=ends", *more
    )
    assert [read("ends", path).tolist() for path in (a, b, c)] == [[100, 300], [1, 1], [0]]
    assert [read("ends", path).dtype for path in (a, b, c)] == ["i8", "u1", "u1"]
    assert read("values", a).tolist() == [*-np.arange(100), *range(200)] and read("values", b) == [200]


@pytest.mark.parametrize(
    ("ends", "cause"),
    [
        ([1, 1, 3], "b.h5: the offsets /ends have an entry more"),
        ([1, 3], "leading 0"),
        ([0, -1, 3], "decrease"),
    ],
)
def test_each_files_offsets_are_checked(ends, cause):
    write("a.h5", id=[2, 1], ends=[0, 1, 3], values=[1, 2, 3])
    write("b.h5", id=[4, 3], ends=ends, values=[4, 5, 6])
    assert cause in refused(
        "sort", "a.h5", "b.h5", "-o", "o.h5", "--only", "--concat", "--key=id", "--carry-uneven=values=ends"
    )


@OUTPUTS
def test_stored_positions_count_through_all_files(how):
    write("a.h5", id=[30, 10], parent=[4, -1])
    write("b.h5", id=[50, 20, 40], parent=[0, 2, 1])
    line = ["sort", "a.h5", "b.h5", *how, "--concat", "--key=id", "--remap=parent"]
    if "sorted/" not in how:
        assert "--concat cannot join /parent" in refused(*line)
    _, outputs = sort(["a.h5", "b.h5"], how, "--key=id", "--remap=parent", "--carry=parent")
    assert list(joined(outputs, "parent")) == [-1, 4, 3, 0, 2]


def write_cells():
    cells = make_cells()
    del cells.obsp, cells.layers["csc"], cells.obs["batch"]
    parts = [cells[:25].copy(), cells[25:].copy()]
    for path, part in zip(["a.h5ad", "b.h5ad"], parts, strict=True):
        part.write_h5ad(path)
    return cells, parts


CELLS = ["--key", "obs/score", "--carry-all", "/"]


def test_cells_move_between_files():
    cells, _ = write_cells()
    _, outputs = sort(["a.h5ad", "b.h5ad"], ["-o", "sorted/"], *CELLS)
    found, wanted = (
        anndata.concat(map(anndata.read_h5ad, outputs)),
        cells[np.argsort(cells.obs["score"].values)],
    )
    assert list(found.obs_names) == list(wanted.obs_names)
    assert found.obs.astype(str).equals(wanted.obs.astype(str))
    for matrix in (lambda d: d.X, lambda d: d.raw.X, lambda d: d.obsm["sparse"], lambda d: d.layers["csr"]):
        assert np.array_equal(matrix(found).toarray(), matrix(wanted).toarray())


def test_cells_need_the_same_genes_and_no_graph():
    _, (_, second) = write_cells()
    line = ["sort", "a.h5ad", "b.h5ad", "--in-place", "--concat", *CELLS]
    second.var_names = [f"other {name}" for name in second.var_names]
    second.write_h5ad("b.h5ad")
    assert "/var/_index is not the same" in refused(*line)
    make_cells().write_h5ad("a.h5ad")
    assert "--leave" in refused(*line)
