"""Work that all threads of all ranks share: scanning offsets and ties, copying, and a first axis."""

import h5py
import numpy as np
import pytest
from harness import refused, report, sort
from matrices import read, write
from scipy.stats import rankdata


def tied_keys(shape):
    """A third of them are one tie, which spans several blocks. The other ties are short."""
    random = np.random.default_rng(0)
    return np.where(random.random(shape) < 0.3, 500, random.integers(0, 1000, shape)).astype("i2")


@pytest.mark.parametrize("ties", ["average", "dense"])
@pytest.mark.parametrize(("shape", "axis"), [((2, 9001), 1), ((2, 9001, 3), 1), ((5000, 2, 9), 0)])
def test_ties_that_cross_blocks(shape, axis, ties):
    keys = tied_keys(shape)
    write(k=keys)
    options = ["--key", "k", "--axis", axis, "--write-ranks", "r", "--ties", ties, "--memory", "64K"]
    sort(*options, "--report", "report.json")
    assert report()["files"][0]["used_scratch"]
    assert np.array_equal(read("out.h5", "r"), rankdata(keys, ties, axis=axis))


@pytest.mark.parametrize(("form", "ties"), [("--offsets", "average"), ("--counts", "dense")])
def test_uneven_rows_that_start_within_ties_and_at_the_edges_of_blocks(form, ties):
    lengths = np.r_[0, 1024, 0, 0, 1023, 1, 30_000, np.arange(20_000) % 3, 5000, 0]
    keys, ends = tied_keys(lengths.sum()) // 400, np.cumsum(lengths)
    write(k=keys, o=ends if form == "--offsets" else lengths)
    sort("--key", "k", form, "o", "--write-ranks", "r", "--ties", ties, "--memory", "256K", ranks=2)
    starts = np.repeat(ends - lengths, lengths)
    overall = rankdata(starts * 3 + keys, ties)
    firsts = (ends - lengths)[lengths > 0]
    before = (
        starts
        if ties == "average"
        else np.repeat(np.minimum.reduceat(overall, firsts), lengths[lengths > 0]) - 1
    )
    assert np.array_equal(read("out.h5", "r"), overall - before)


def many_rows():
    """They fill several blocks of offsets. Most are short, but one is too long for a batch."""
    lengths = np.random.default_rng(0).integers(0, 4, 300_000)
    lengths[200_000] = 400_000
    return lengths, np.random.default_rng(1).integers(0, 9999, lengths.sum(), dtype="i4")


@pytest.mark.parametrize("top", [None, 2])
@pytest.mark.parametrize("storage", [{}, {"chunks": (10_001,), "compression": "lzf"}])
def test_batches_that_end_at_marks(storage, top):
    lengths, keys = many_rows()
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("k", data=keys, **storage)
        file.create_dataset("o", data=np.r_[0, np.cumsum(lengths)], **storage)
    sort("--key", "k", "--offsets", "o", "--memory", "8M", *(["--top", top] if top else []), ranks=2)
    places = np.arange(len(keys)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    ordered = keys[np.lexsort((keys, np.repeat(np.arange(len(lengths)), lengths)))]
    assert np.array_equal(read("out.h5", "k"), ordered[places < top] if top else ordered)


def test_counts_beside_the_offsets_are_rewritten_in_parts():
    lengths = np.arange(3000) % 5
    ends = np.cumsum(lengths)
    write(k=np.arange(ends[-1]), o=ends, pair_counts=lengths[::2] + lengths[1::2])
    sort("--key", "k", "--offsets", "o", "--top", 2, "--batch-size", "1000", ranks=2)
    kept = np.minimum(lengths, 2)
    assert np.array_equal(read("out.h5", "pair_counts"), kept[::2] + kept[1::2])
    assert np.array_equal(read("out.h5", "o"), np.cumsum(kept))


def test_the_bounds_of_carried_rows_add_up_across_blocks():
    lengths, values = many_rows()
    keys = np.random.default_rng(2).permutation(len(lengths))
    write(k=keys, x=values, o=np.cumsum(lengths))
    sort("--key", "k", "--carry-uneven", "x=o", "--batch-size", "1M", ranks=2)
    assert np.array_equal(read("out.h5", "o"), np.cumsum(lengths[np.argsort(keys)]))
    assert np.array_equal(read("out.h5", "x"), values[np.argsort(np.repeat(keys, lengths), kind="stable")])


def test_offsets_that_decrease_just_where_a_block_begins_are_refused():
    ends = np.arange(1, 140_001)
    ends[2**17] -= 2
    write(k=np.arange(140_000), o=ends)
    line = ["sort", "in.h5", "-o", "out.h5", "--key", "k", "--offsets", "o"]
    assert "decrease at row 131072" in refused(*line, ranks=2)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_the_checksum_that_ranks_take_while_they_copy_guards_the_copy(is_damaged):
    keys, rest = tied_keys((300, 40)), np.arange(1_200_001)
    write(k=keys, rest=rest)
    options = ["--key", "k", "--batch-size", "2K", "--threads", 1]
    sort(*options, ranks=2, fault="pwrite:9:usr1", fault_rank=1, status=75, env={"ROWSORT_SLOW": "3000"})
    with open("out.h5.partial/output.h5", "r+b") as file:
        file.seek(6_000_000)
        file.write(b"bad" * is_damaged)
    sort(*options, "--resume", "--report", "report.json")
    assert (report()["files"][0]["resumed_units"] == 0) == is_damaged
    assert np.array_equal(read("out.h5", "k"), np.sort(keys)) and np.array_equal(read("out.h5", "rest"), rest)


@pytest.mark.parametrize(("shape", "waited_in"), [((1000, 4500), "memory"), ((12, 400_000), None)])
def test_nodes_sort_a_contiguous_first_axis_in_large_requests(shape, waited_in):
    keys = np.random.default_rng(0).integers(0, 9999, shape, dtype="i4")
    write(k=keys)
    options = ["--key", "k", "--axis", 0, "--threads", 2, "--report", "report.json"]
    sort(*options, ranks=2, env={"ROWSORT_MPI_IO": "1"})
    (file,) = report()["files"]
    assert file["waited_in"] == waited_in
    assert keys.nbytes / file["units"] / (1 if waited_in else shape[0]) > 250_000
    assert np.array_equal(read("out.h5", "k"), np.sort(keys, 0))


def test_nodes_give_up_threads_for_large_cells_of_the_scratch_file():
    keys = np.random.default_rng(0).integers(0, 9999, (200, 200, 200), dtype="i4")
    write(storage={"chunks": (1, 200, 200)}, k=keys)
    options = ["--key", "k", "--axis", 0, "--memory", "16M", "--threads", 4, "--report", "report.json"]
    sort(*options, ranks=2, env={"ROWSORT_MPI_IO": "1"})
    (file,) = report()["files"]
    assert [phase["name"] for phase in file["passes"]] == ["unpack", "sort", "pack"]
    assert keys.nbytes / (file["units"] / 3) ** 2 > 250_000
    assert np.array_equal(read("out.h5", "k"), np.sort(keys, 0))


def test_nodes_give_up_threads_for_large_pieces_of_runs():
    keys = np.random.default_rng(0).integers(0, 2**62, 2_200_000)
    write(k=keys)
    options = ["--key", "k", "--memory", "8M", "--threads", 2, "--force", "--report", "report.json"]
    units = []
    for spans_nodes in "01":
        sort(*options, ranks=2, env={"ROWSORT_MPI_IO": spans_nodes})
        units.append(report()["files"][0]["units"])
    assert units[1] < 0.7 * units[0]
    assert np.array_equal(read("out.h5", "k"), np.sort(keys))
