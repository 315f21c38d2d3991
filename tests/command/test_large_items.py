"""Elements and chunks that are large for the memory. scripts/bench_records.py measures what they cost."""

import os

import h5py
import numpy as np
import pytest
from harness import report, run
from whole_records import TEXT, random_offsets, read, rows_of, sort, write

RANDOM = np.random.default_rng(0)
# Blocks that the short ones have made large must shrink again, and the last is larger than any block.
MIXED = [b"a"] * 20_000 + [b"b%d" % (n // 3) + b"x" * 300_000 for n in range(30)] + [b"c" * 5_000_000]


@pytest.mark.parametrize("chunks", [None, (7000,)])
def test_long_strings_after_short_ones_are_repacked_and_compared(chunks):
    with h5py.File("in.h5", "w") as file:
        file["t/key"] = [2, 1]
        file["t/text"] = np.array([b"y" * 3_000_000, b"z"], TEXT)  # its old place is worth a repack
        file.create_dataset("notes", data=MIXED, dtype=TEXT, chunks=chunks)
    sort("--key", "t/key", "--carry", "t")
    assert read("notes").tolist() == MIXED
    assert os.path.getsize("out.h5") < os.path.getsize("in.h5") + 1_000_000
    with h5py.File("out.h5", "r+") as file:
        file["notes"][-2] = MIXED[-2] + b"x" * 5_000_000
    wrong = run("verify", "out.h5", "--against", "in.h5", "--recorded", status=1)
    assert "notes differs" in wrong.stderr


@pytest.mark.parametrize("column", ["plain", "pairs[1]", "members/text"])
def test_long_strings_after_short_ones_make_groups(column):
    keys = RANDOM.permutation(len(MIXED))
    pairs = np.array([(b"%d" % key, text) for key, text in zip(keys, MIXED, strict=True)], TEXT)
    members = np.array(list(zip(keys, MIXED, strict=True)), [("number", "i2"), ("text", TEXT)])
    name = column.split("/")[0].removesuffix("[1]")
    write(key=keys, **{name: {"plain": np.array(MIXED, TEXT), "pairs": pairs, "members": members}[name]})
    sort("--key", "key", "--group-by", column, "--only")
    assert read("key").tolist() == [key for _, key in sorted(zip(MIXED, keys, strict=True))]


@pytest.mark.parametrize("memory", ["200K", "1G"])
@pytest.mark.parametrize("dtype", [TEXT, "S130"], ids=["variable", "fixed"])
def test_strings_that_differ_only_late_are_sorted_stably(dtype, memory):
    """Most share each next eight bytes, so that their ties outlast the rounds of codes."""
    words = [b"\xff" * 8, b"\xff" * 7 + b"a", b"b", *([] if dtype is TEXT else [b"\0" * 8 + b"c"])]
    chances = [1 - 0.03 * (len(words) - 1)] + [0.03] * (len(words) - 1)
    names = [
        b"".join(words[n] for n in RANDOM.choice(len(words), RANDOM.integers(15), p=chances))
        for _ in range(3000)
    ]
    write(name=np.array(names, dtype), number=np.arange(len(names)))
    sort("--key", "name", "--carry", "number", "--memory", memory)
    assert read("number").tolist() == sorted(range(len(names)), key=names.__getitem__)


def test_unwritten_strings_with_a_fill_value_are_one_group():
    with h5py.File("in.h5", "w") as file:
        file["key"] = [2, 1, 6, 5, 4, 3]
        file.create_dataset("name", (6,), TEXT, chunks=(2,), fillvalue=b"z")[:2] = [b"a", b"a"]
    sort("--key", "key", "--group-by", "name", "--only")
    assert read("key").tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("top", "ranks"), [(None, 1), (None, 2), (7, 1)])
@pytest.mark.parametrize("longest", [2, 60], ids=["sorted", "gathered"])
@pytest.mark.parametrize(("item", "chunk"), [((5,), (1,)), ((5,), (2,)), ((3, 5), (2, 3))])
def test_uneven_rows_in_tall_chunks(item, chunk, longest, top, ranks):
    keys = RANDOM.permutation(6000 // longest)
    offsets = random_offsets(RANDOM, len(keys), longest)
    hits = RANDOM.integers(0, 1 << 30, (offsets[-1], *item), "i4")
    with h5py.File("in.h5", "w") as file:
        file["t/key"], file["t/offsets"] = keys, offsets
        file.create_dataset("hits/x", data=hits, chunks=(2000, *chunk), compression="gzip")
    options = ["--key", "t/key", "--carry-uneven", "hits=t/offsets", "--memory", "1M"]
    sort(*options, *(["--top", top] if top else []), ranks=ranks)
    rows = rows_of(hits, offsets)
    assert rows_of(read("hits/x"), read("t/offsets")) == [rows[n] for n in np.argsort(keys)[:top]]


@pytest.mark.parametrize("kind", ["offsets", "counts", "group-by"])
def test_rows_whose_list_is_in_large_compressed_chunks(kind):
    lengths = RANDOM.integers(1, 3, 1_100_000)  # more than have their ends kept in memory
    row = np.repeat(np.arange(len(lengths), dtype="i4"), lengths)
    keys = RANDOM.integers(0, 100, len(row), "i1")
    listed = {"offsets": np.cumsum(lengths), "counts": lengths, "group-by": row}[kind]
    with h5py.File("in.h5", "w") as file:
        file["key"] = keys
        file.create_dataset("rows/list", data=listed, dtype="i4", chunks=(400_000,), compression=1)
    sort("--key", "key", f"--{kind}", "rows/list", "--only", "--threads", 3, "--batch-size", "1M")
    assert np.array_equal(read("key"), keys[np.lexsort((keys, row))])


def write_in_vast_chunks(**storage):
    keys = RANDOM.permutation(100)
    with h5py.File("in.h5", "w") as file:
        for n in range(5):
            file.create_dataset(f"c{n}", data=keys + n, chunks=(1 << 20,), maxshape=(None,), **storage)


def test_chunks_far_larger_than_their_datasets_are_written_in_turns():
    write_in_vast_chunks(fillvalue=-1)
    sort("--key", "c0", "--carry", "/", "--report", "report.json")
    assert report()["files"][0]["units"] == 1
    with h5py.File("out.h5", "r+") as file:
        for n in range(5):
            file[f"c{n}"].resize((101,))
            assert file[f"c{n}"][:].tolist() == [*range(n, n + 100), -1]


def test_chunks_far_larger_than_their_datasets_are_trimmed_when_they_lose_their_compression():
    write_in_vast_chunks(compression=1)
    sort("--key", "c0", "--carry", "/", "--compress", "none")
    with h5py.File("out.h5") as file:
        assert (file["c4"].chunks, file["c4"].maxshape) == ((100,), (None,))
        assert file["c4"][:].tolist() == list(range(4, 104))
    assert os.path.getsize("out.h5") < 100_000
