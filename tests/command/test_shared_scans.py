"""What all ranks find out in shares: the cuts of a long row, the rows of a column, and what --top keeps."""

import json
import shutil
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from harness import STEP_FILES, refused, report, run, sort
from matrices import read, write
from oracle import sort_and_check

each_rank_count = pytest.mark.parametrize("ranks", [1, 2, 3])
RANDOM = np.random.default_rng

RECORDS = 450_000
TABLE = ["--key", "a", "--key-desc", "b", "--indices", "order", "--threads", 3, "--report", "report.json"]
IN_MEMORY = [*TABLE, "--memory", "32M", "--batch-size", "64K"]
ON_DISK = [*TABLE, "--memory", "1M", "--batch-size", "40K"]
KEYS = {
    "random": RANDOM(0).integers(0, 2**62, RECORDS),
    "ties": RANDOM(0).integers(0, 3, RECORDS),
    "constant": np.full(RECORDS, 2**63 - 1),
    "rising": np.arange(RECORDS),
    "falling": -np.arange(RECORDS),
    "skewed": np.arange(RECORDS) ** 2 // RANDOM(0).integers(1, 50, RECORDS),
}


def write_table(name, shape=RECORDS):
    write(a=KEYS[name].reshape(shape), b=RANDOM(1).integers(0, 2, shape, dtype="i1"))


def ranks_that_split():
    return sum(rank["stage_seconds"]["split"] > 0 for rank in report()["ranks"])


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize(("options", "ranks"), [(IN_MEMORY, 1), (IN_MEMORY, 3), (ON_DISK, 2)])
def test_every_rank_splits_a_share_of_the_slabs(keys, options, ranks):
    write_table(keys)
    sort_and_check(*options, ranks=ranks)
    assert ranks_that_split() == ranks


@pytest.mark.parametrize(
    ("shape", "added"), [(RECORDS, ["--top", 300_001]), ((RECORDS // 3, 3), ["--axis", 0])]
)
def test_shares_of_cut_rows_and_of_bundles(shape, added):
    write_table("random", shape)
    sort_and_check(*ON_DISK, *added, ranks=2)
    assert ranks_that_split() == 2


@pytest.mark.parametrize(("keys", "ranks"), [("random", 3), ("ties", 1), ("falling", 2), ("skewed", 2)])
def test_shares_that_read_several_blocks_of_samples_at_once(keys, ranks):
    """About 80 runs, with windows of 3 of their 14 blocks."""
    write(keys=np.tile(KEYS[keys], 3))
    sort("--memory", "32M", "--batch-size", "128K", "--threads", 3, "--report", "report.json", ranks=ranks)
    assert ranks_that_split() == ranks
    assert np.array_equal(read("out.h5"), np.sort(read("in.h5")))


def test_shares_of_uneven_rows():
    write(a=KEYS["skewed"], b=KEYS["ties"], ends=[7, 100_000, 100_000, 104_000, RECORDS])
    sort_and_check(*ON_DISK, "--offsets", "ends", ranks=3)
    assert ranks_that_split() == 3


@each_rank_count
def test_a_split_that_was_stopped_keeps_its_shares(ranks):
    write_table("ties")
    partial = Path("out.h5.partial")
    for write_number in range(100, 2_000, 25):
        shutil.rmtree(partial, ignore_errors=True)
        sort(*ON_DISK, ranks=2, fault=f"pwrite:{write_number}:usr1", fault_rank=1, status=75)
        if list(partial.glob("spill/cuts-*")):
            break
    runs = json.loads((partial / "plan.json").read_text())["schedule"]["runs"]
    assert 0 < runs["share"] * runs["lengths"][1] < RECORDS
    sort_and_check(*ON_DISK, "--resume", ranks=ranks)
    assert "runs" not in [done["name"] for done in report()["files"][0]["passes"]]


# With one thread a rank, 393,216 elements of 8 bytes make six shares of this many.
SHARE = 65_536
LENGTHS = {
    "at the edges": [SHARE - 1, 1, 1, SHARE - 1, SHARE, 3 * SHARE - 1, 1],
    "one group": [6 * SHARE],
    "a last share of one": [5 * SHARE, 1],
    "skewed": np.r_[RANDOM(0).integers(0, 3, 140_000), 250_000, 0, 0],
    "too many to index": np.r_[RANDOM(0).integers(0, 4, 1_200_000), 300_000, np.ones(1_100_000, int)],
}


def write_groups(lengths, **storage):
    groups = np.repeat(np.arange(len(lengths)), lengths)
    keys = RANDOM(2).integers(0, 99, len(groups), dtype="i2")
    write(storage=storage, k=keys, g=groups, n=np.array(lengths))
    return keys, groups


def first_of_groups(keys, groups, top):
    order = np.lexsort((keys, groups))
    return keys[order][np.arange(len(keys)) - np.searchsorted(groups[order], groups[order]) < top]


@pytest.mark.parametrize("name", LENGTHS)
@pytest.mark.parametrize("rows", [("--group-by", "g"), ("--counts", "n")])
@pytest.mark.parametrize(("ranks", "top"), [(1, 2), (2, 10**6), (3, 2)])
def test_rows_that_cross_the_shares_of_a_column(name, rows, ranks, top):
    keys, groups = write_groups(LENGTHS[name])
    options = ["--key", "k", *rows, "--top", top, "--only", "--write-offsets", "ends", "--threads", 1]
    sort(*options, ranks=ranks)
    lengths = np.array(LENGTHS[name])
    lengths = lengths if rows[0] == "--counts" else lengths[lengths > 0]
    assert np.array_equal(np.diff(read("out.h5", "ends")), np.minimum(lengths, top))
    assert np.array_equal(read("out.h5", "k"), first_of_groups(keys, groups, top))


@each_rank_count
def test_groups_of_strings_and_numbers_resume_on_other_ranks(ranks):
    groups = np.repeat(np.arange(3000), RANDOM(0).integers(1, 200, 3000))
    keys = RANDOM(1).integers(0, 99, len(groups))
    names = np.char.zfill((groups // 700).astype("S8"), 8)
    write(storage={"chunks": (10_001,), "compression": "lzf"}, k=keys, name=names, g=-(groups % 700))
    options = ["--key", "k", "--group-by", "name", "--group-by", "g", "--batch-size", "200K", "--threads", 2]
    sort(*options, ranks=2, fault="pwrite:12:usr1", fault_rank=1, status=75, env={"ROWSORT_SLOW": "3000"})
    sort(*options, "--resume", "--report", "report.json", ranks=ranks)
    assert report()["rows"] == 3000 and report()["files"][0]["resumed_units"] > 0
    assert np.array_equal(read("out.h5", "k"), keys[np.lexsort((keys, groups))])


@each_rank_count
@pytest.mark.parametrize("turn", [2 * SHARE, 2 * SHARE + 1, 4 * SHARE + 500])
def test_groups_that_only_two_shares_together_show_to_lie_apart(ranks, turn):
    """They rise once, in the first share, and fall once."""
    groups = np.zeros(6 * SHARE, int)
    groups[10:turn] = 1
    keys = RANDOM(0).integers(0, 99, len(groups))
    write(k=keys, g=groups)
    options = ["--key", "k", "--group-by", "g", "--threads", 1]
    sort(*options, ranks=ranks)
    assert np.array_equal(read("out.h5", "k"), keys[np.lexsort((keys, groups))])
    assert f"out of order at record {turn}" in run("verify", "in.h5", *options, ranks=ranks, status=1).stderr


@each_rank_count
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({200_000: -1, 300_000: -2}, "negative at row 200000: -1"),
        ({100_000: 200_001, 350_000: -2}, "pass the end at row 193216: they add up to 393217,"),
        ({300_000: 0}, "miss the end: they add up to 393215,"),
    ],
)
def test_the_first_wrong_count_is_named(ranks, changes, message):
    counts = np.ones(6 * SHARE, int)
    counts[list(changes)] = list(changes.values())
    write(k=np.zeros(6 * SHARE, "i1"), n=counts)
    line = ["sort", "in.h5", "-o", "out.h5", "--key", "k", "--counts", "n", "--threads", 1]
    assert message in refused(*line, ranks=ranks)


def write_matrices(cells=3000):
    """Their entries make several blocks. Some columns end just where a block does, and many are empty."""
    random = RANDOM(0)
    lengths = np.r_[0, 0, [2048] * 64, random.integers(0, 3, 500) * 90, 0]
    indices = np.concatenate([np.sort(random.choice(cells, length, replace=False)) for length in lengths])
    values = random.random(len(indices), "f4") + 1
    columns = scipy.sparse.csc_matrix((values, indices, np.r_[0, np.cumsum(lengths)]), (cells, len(lengths)))
    near = scipy.sparse.random(cells, cells, 0.03, "csr", "f4", random_state=random)
    made = anndata.AnnData(columns, pd.DataFrame({"score": random.random(cells)}, map(str, range(cells))))
    made.obsp["near"] = near
    made.write_h5ad("in.h5")
    return made


@pytest.mark.parametrize(("ranks", "top"), [(1, 2000), (2, 1), (3, 2999)])
@pytest.mark.parametrize("env", [{}, STEP_FILES])
def test_entries_that_stay_are_counted_in_blocks(ranks, top, env):
    given = write_matrices()
    sort(
        "--key",
        "obs/score",
        "--top",
        top,
        "--batch-size",
        "100K",
        "--verify",
        ranks=ranks,
        env=env,
        fault="none",
    )
    found, wanted = anndata.read_h5ad("out.h5"), given[np.argsort(given.obs["score"].values)[:top]]
    assert (found.X != wanted.X).nnz == 0 and found.X.nnz == wanted.X.nnz
    assert (found.obsp["near"] != wanted.obsp["near"]).nnz == 0


def test_a_matrix_whose_offsets_fall_is_refused_in_any_tile():
    write_matrices()
    with h5py.File("in.h5", "a") as file:
        file["X/indptr"][40] = 5
    line = ["sort", "in.h5", "-o", "out.h5", "--key", "obs/score", "--top", 9, "--batch-size", "1K"]
    assert "do not rise" in refused(*line, ranks=2)


def test_nodes_read_runs_from_shared_scratch_in_large_pieces():
    with h5py.File("in.h5", "w") as file:  # a dataset that was never written takes no space
        file.create_dataset("keys", (2**29,), "u8")
    options = ["--memory", "1G", "--threads", 2, "--dry-run"]
    said = sort(*options, ranks=2, env={"ROWSORT_MPI_IO": "1"}).stdout
    runs = int(said.split("  runs     ")[1].split()[0])
    assert 2**32 * 3 / 4 / runs**2 > 256_000, said  # a slab is three quarters of a run
