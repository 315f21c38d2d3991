"""Ranks write their chunks straight into the output, and rank 0 only indexes them."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import report, sort
from test_commit import NO_LOCKS, started
from test_concat_stops import strike

RANDOM = np.random.default_rng(0)
KEYS, STILL = RANDOM.integers(0, 2**30, (1000, 90), "i4"), RANDOM.random((3000, 50))
OPTIONS = ["--key", "t/keys", "--leave", "/", "--batch-size", "40K", "--report", "report.json"]
LINE = ["sort", "in.h5", "-o", "out.h5", "--no-sync", *OPTIONS]
FILES = {
    "oldest": {},
    "newest": {"libver": ("v110", "v110")},
    "user block": {"userblock_size": 1024},
    "paged": {"fs_strategy": "page", "fs_page_size": 4096, "libver": ("v110", "v110")},
    "persistent free space": {"fs_strategy": "fsm", "fs_persist": True},
}


def write_input(file_settings=None, **storage):
    storage = {"chunks": (16, 40), "compression": "gzip", "maxshape": (None, 90)} | storage
    with h5py.File("in.h5", "w", **(file_settings or {})) as file:
        file.create_dataset("t/keys", data=KEYS, **storage)
        file.create_dataset("still/chunked", data=STILL, chunks=(100, 50), compression="lzf")
        file["still/plain"] = STILL


def check_output():
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["t/keys"], np.sort(KEYS))
        assert np.array_equal(file["still/chunked"], STILL) and np.array_equal(file["still/plain"], STILL)


@pytest.mark.each_stack
@pytest.mark.parametrize("maxshape", [(1000, 90), (None, 90), (None, None)], ids=str)
@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_index_is_read_and_extended(kind, maxshape):
    write_input(FILES[kind], maxshape=maxshape)
    sort(*OPTIONS, "--verify", ranks=3)
    check_output()
    assert os.path.getsize("out.h5") <= 1.02 * os.path.getsize("in.h5")
    with h5py.File("out.h5", "r+") as file:
        file["t/keys"].resize(maxshape[0] or 1100, 0)
        file["t/keys"][990:] = 7
        file["more"] = STILL
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["t/keys"][:990], np.sort(KEYS)[:990]) and (file["t/keys"][990:] == 7).all()


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_chunks_that_were_all_allocated_at_once_are_replaced(compression):
    early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    write_input(FILES["newest"], dcpl=early, compression=compression, maxshape=None)
    sort(*OPTIONS, "--verify", ranks=2)
    check_output()
    assert os.path.getsize("out.h5") <= 1.02 * os.path.getsize("in.h5")


@pytest.mark.each_stack
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_single_chunk_whose_address_is_in_the_header_is_replaced(compression):
    write_input(FILES["newest"], chunks=KEYS.shape, compression=compression, maxshape=None)
    sort(*OPTIONS, "--verify")
    check_output()
    assert os.path.getsize("out.h5") <= 1.02 * os.path.getsize("in.h5")


def test_each_byte_is_written_once():
    write_input()
    sort(*OPTIONS, ranks=2)
    assert report()["files"][0]["route"] == "chunked"
    assert 0.95 < sum(rank["bytes_written"] for rank in report()["ranks"]) / os.path.getsize("out.h5") < 1.1


@pytest.mark.each_stack
@pytest.mark.parametrize("libver", ["earliest", "v110"])
@pytest.mark.parametrize("storage", [{"compression": "szip"}, {"scaleoffset": 0, "fillvalue": 7}])
def test_all_ranks_encode_with_filters_that_only_hdf5_has(storage, libver):
    """The last chunk is cut short, and szip declines those of the first rows."""
    random = np.random.default_rng(0)
    keys, values = random.integers(0, 16, (2, 8050, 64), dtype="i4")
    values[:200] = random.integers(-(2**31), 2**31, (200, 64))
    with h5py.File("in.h5", "w", libver=(libver, "v110")) as file:
        for name, data in (("k", keys), ("v", values)):
            file.create_dataset(name, data=data, chunks=(100, 64), **storage)
    sort("--key", "k", "--carry", "v", "--batch-size", "100K", "--report", "report.json", ranks=2)
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["k"], np.sort(keys))
        assert np.array_equal(file["v"], np.take_along_axis(values, np.argsort(keys, kind="stable"), 1))
    assert sum(rank["bytes_written"] for rank in report()["ranks"]) < 1.3 * os.path.getsize("out.h5")


@pytest.mark.parametrize("call", ["hdf5-pwrite", "pwrite"])
def test_a_kill_during_the_indexing_costs_no_chunk(call):
    write_input()
    assert strike(*LINE, fault="renameat2:1:kill")
    shutil.copytree("out.h5.partial", "indexed")
    for n in itertools.count(1):
        if not strike(*LINE, "--resume", fault=f"{call}:{n}:kill"):
            break
        sort(*OPTIONS, "--resume")
        check_output()
        assert report()["files"][0]["resumed_units"] == report()["files"][0]["units"]
        os.remove("out.h5")
        shutil.copytree("indexed", "out.h5.partial")
    assert n > 1


def test_a_damaged_chunk_is_written_again_and_only_the_new_one_is_indexed():
    write_input()
    assert strike(*LINE, "--threads", 1, fault="pwrite:20:usr1")
    with open("out.h5.partial/output.h5", "r+b") as file:
        file.seek(-100, os.SEEK_END)
        file.write(b"damage")
    assert strike(*LINE, "--resume", fault="renameat2:1:kill")
    sort(*OPTIONS, "--resume")
    check_output()


@pytest.mark.parametrize("writes", [12, 13, 14])
def test_a_run_that_was_taken_over_writes_only_into_its_own_leases(writes):
    write_input()
    with started(*LINE, "--threads", "1", fault=f"pwrite:{writes}:suspend", env=NO_LOCKS) as first:
        assert (
            os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1]) and Path("out.h5.partial/leased").exists()
        )
        os.truncate("out.h5.partial/lock", 0)  # spares the newcomer its watch
        os.truncate("out.h5.partial/done-0-0", 0)  # so that it leases space for other chunks than the next
        sort(*OPTIONS, "--resume", fault="none", env=NO_LOCKS)
        first.send_signal(signal.SIGCONT)
        assert first.wait() == 3
    check_output()
