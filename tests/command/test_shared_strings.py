"""Variable-length data that is large enough for all ranks to read and write it."""

import os
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
from harness import STEP_FILES, report, run, sort

COUNT = 9001
TEXT = h5py.string_dtype()
KEYS = np.random.default_rng(0).permutation(COUNT)
ORDER = np.argsort(KEYS)


def objects(values):
    values = list(values)
    made = np.empty(len(values), object)
    for n, value in enumerate(values):
        made[n] = value
    return made


def texts(count=COUNT):
    """Some are empty, some need several cells, and one is longer than a heap collection."""
    return objects(b"%d-" % (n * 7919 % count) * (n % 23 if n != 77 else 20_000) for n in range(count))


def plain(value):
    if isinstance(value, np.ndarray) and value.dtype == object and isinstance(value.flat[0], bytes):
        return value.tolist()
    if isinstance(value, np.ndarray | np.void):
        return [plain(part) for part in value] if value.dtype.hasobject else value.tolist()
    return value


def contents(path, *names):
    with h5py.File(path) as file:
        return [plain(file[name][:]) for name in names]


def write_columns(file):
    compound = np.zeros(COUNT, [("a", "i1"), ("s", TEXT), ("b", "f8"), ("pair", TEXT, 2), ("c", "i2")])
    compound["a"], compound["s"], compound["b"], compound["c"] = KEYS % 99, texts(), KEYS, KEYS
    compound["pair"] = texts(2 * COUNT).reshape(-1, 2)
    file["k"] = KEYS
    file.create_dataset("compound", data=compound)
    file.create_dataset("shuffled", data=compound, chunks=(800,), shuffle=True, compression="lzf")
    file.create_dataset("text", data=texts(), dtype=TEXT)
    file.create_dataset(
        "packed", data=texts(), dtype=TEXT, chunks=(500,), maxshape=(None,), shuffle=True, compression="gzip"
    )
    file.create_dataset(
        "matrix", data=texts(3 * COUNT).reshape(-1, 3), dtype=TEXT, chunks=(700, 2), compression="lzf"
    )
    file.create_dataset(
        "numbers", data=objects(np.arange(n % 9) + n for n in range(COUNT)), dtype=h5py.vlen_dtype("i8")
    )
    file.create_dataset("nulls", (COUNT,), TEXT)[::2] = texts()[::2]
    return [name for name in file if name != "k"]


@pytest.mark.parametrize(
    ("ranks", "how"),
    [
        (1, {}),
        (3, {"userblock_size": 1024, "libver": ("v110", "v110")}),
        (2, {"fs_strategy": "page", "fs_persist": True}),
    ],
)
def test_every_type_and_storage_can_be_read_overwritten_and_extended(ranks, how):
    with h5py.File("in.h5", "w", **how) as file:
        names = write_columns(file)
    sort("--key", "k", "--carry", "/", "--threads", 2, "--verify", ranks=ranks)
    wanted = [[column[n] for n in ORDER] for column in contents("in.h5", *names)]
    assert contents("out.h5", *names) == wanted
    assert os.path.getsize("out.h5") < 1.07 * os.path.getsize("in.h5")
    with h5py.File("out.h5", "r+") as file:
        file["text"][:5000] = texts(5000)
        file["packed"].resize((COUNT + 1000,))
        file["packed"][-3:] = texts(3)
    wanted[names.index("text")][:5000] = texts(5000)
    wanted[names.index("packed")] += [b""] * 997 + list(texts(3))
    assert contents("out.h5", *names) == wanted


def test_netcdf_finds_its_fill_value_past_the_old_end():
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("n", None)
        file.createVariable("k", "i8", "n")[:] = KEYS
        file.createVariable("s", str, "n", fill_value="none", chunksizes=[1000])[:] = objects(
            map(bytes.decode, texts())
        )
    sort("--key", "k", ranks=3)
    with netCDF4.Dataset("out.h5", "r+") as file:
        file["s"][COUNT + 3] = "last"
        file["s"][COUNT + 1] = "new"
    with netCDF4.Dataset("out.h5") as file:
        found = [text.encode() for text in file["s"][:]]
    assert found == [*texts()[ORDER], b"none", b"new", b"none", b"last"]


def test_nested_rows_are_shared_out_within_records():
    tracks = np.r_[0, np.cumsum(np.arange(100) % 7)]
    hits = np.r_[0, np.cumsum(np.arange(tracks[-1]) % 5 * 20)]
    keys, names = KEYS[:100], texts(hits[-1])
    with h5py.File("in.h5", "w") as file:
        file["k"], file["to_tracks"], file["tracks/to_hits"] = keys, tracks, hits
        file["tracks/pt"] = np.arange(tracks[-1])
        file.create_dataset("hits", data=names, dtype=TEXT)
    rows = ["--carry-uneven=hits=tracks/to_hits", "--carry-uneven=tracks=to_tracks"]
    sort("--key", "k", *rows, "--top", 90, "--threads", 2, ranks=3)
    kept = [names[hits[tracks[n]] : hits[tracks[n + 1]]] for n in np.argsort(keys)[:90]]
    assert contents("out.h5", "hits") == [list(np.concatenate(kept))]


def test_other_ranks_resume_a_killed_run():
    """The strings need several rounds as a key, and only their places are sorted to move them."""
    with h5py.File("in.h5", "w") as file:
        file["k"] = KEYS
        file.create_dataset("s", data=[text[:150] * 8 for text in texts()], dtype=TEXT)
    (strings,) = contents("in.h5", "s")
    order = sorted(range(COUNT), key=strings.__getitem__)
    options = ["--key", "s", "--carry", "k", "--memory", "1M", "--batch-size", "32K", "--threads", 1]
    sort(*options, ranks=3, fault="renameat2:4:kill", fault_rank=0, env=STEP_FILES, status=None)
    os.remove("fault-happened")
    sort(*options, "--resume", ranks=2, env=STEP_FILES)
    assert contents("out.h5", "k", "s") == [KEYS[order].tolist(), [strings[n] for n in order]]


@pytest.mark.parametrize(("ranks", "write", "keeps_layout"), [(3, 2, False), (1, 40, True)])
def test_a_kill_while_the_strings_are_written_and_after(ranks, write, keeps_layout):
    shape = (900, 10) if keeps_layout else (9000,)  # a table's steps write nothing, but it has no journal
    keys, strings = KEYS[:9000].reshape(shape), texts(9000).reshape(shape)
    with h5py.File("in.h5", "w") as file:
        file["k"] = keys
        file.create_dataset("s", data=strings, dtype=TEXT)
    options = ["--key", "k", "--carry", "s", "--batch-size", "2K", "--threads", 1]
    sort(*options, ranks=ranks, fault=f"pwrite:{write}:kill", fault_rank=ranks - 1, status=None)
    os.remove("fault-happened")
    assert os.path.exists("out.h5.partial/plan.json") == keeps_layout
    sort(*options, "--resume", "--report", "report.json", ranks=4 - ranks)
    assert (report()["files"][0]["resumed_units"] > 0) == keeps_layout
    assert contents("out.h5", "s") == [np.take_along_axis(strings, np.argsort(keys), -1).tolist()]


def write_table(path="in.h5", rows=slice(None), **storage):
    with h5py.File(path, "w") as file:
        file["k"] = KEYS[rows]
        file.create_dataset("s", data=texts()[rows], dtype=TEXT, **storage)


def test_each_of_several_outputs_gets_its_own_strings():
    write_table("a.h5", slice(4000), chunks=(300,))
    write_table("b.h5", slice(4000, None))
    run("sort", "a.h5", "b.h5", "--concat", "-o", "out/", "--key", "k", "--carry", "s", "--verify", ranks=3)
    assert contents("out/a.h5", "s")[0] + contents("out/b.h5", "s")[0] == list(texts()[ORDER])


def test_strings_that_top_cuts_leave_no_trace():
    write_table(rows=slice(50))
    order = np.argsort(KEYS[:50])
    with h5py.File("in.h5", "r+") as file:
        file["s"][order[-1]] = "a secret"
        file["other/large"] = np.arange(100_000)  # beside this, their space is not worth saving
    sort("--key", "k", "--carry", "s", "--top", 49)
    assert contents("out.h5", "s") == [list(texts()[order[:-1]])]
    assert b"a secret" not in Path("out.h5").read_bytes()


def test_strings_that_padding_replaces_leave_no_trace():
    with h5py.File("in.h5", "w") as file:
        file["k"], file["ends"], file["other/large"] = [3, 1, 2, 4], [3, 4], np.arange(100_000)
        file.create_dataset("s", data=["a secret", "a", "b", "c"], dtype=TEXT)
    sort("--key", "k", "--offsets", "ends", "--carry", "s", "--top", 2, "--pad", 0, "--pad", "s=")
    assert contents("out.h5", "s") == [[[b"a", b"b"], [b"c", b""]]]
    assert b"a secret" not in Path("out.h5").read_bytes()


def test_strings_that_go_to_another_output_leave_no_trace():
    for path, key in ("a.h5", 2), ("b.h5", 1):
        with h5py.File(path, "w") as file:
            file["k"], file["other/large"] = [key], np.arange(100_000)
            file.create_dataset("s", data=[f"secret {key}"], dtype=TEXT)
    run("sort", "a.h5", "b.h5", "--concat", "-o", "out/", "--key", "k", "--carry", "s")
    assert contents("out/a.h5", "s") + contents("out/b.h5", "s") == [[b"secret 1"], [b"secret 2"]]
    assert b"secret 2" not in Path("out/a.h5").read_bytes()
    assert b"secret 1" not in Path("out/b.h5").read_bytes()
