"""No wrong file gets its name, and nothing that is still needed is replaced."""

import contextlib
import fcntl
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import ENVIRONMENT, command_line, messages, refused, run, sort, wait_until_held
from matrices import FIELDS, GZIP, awkward, fingerprint, read, write, write_fields
from oracle import check_sorted

SMALL = [*FIELDS, "--batch-size", "4K", "--threads", "1", "--device", "cpu", "--no-sync"]
NO_LOCKS = {"ROWSORT_NO_LOCKS": "1"}


@contextlib.contextmanager
def started(*arguments, fault="", env=None, **options):
    line = command_line(*arguments, program="rowsort-faulty")
    environment = ENVIRONMENT | {"ROWSORT_FAULT": fault} | (env or {})
    with subprocess.Popen(line, env=environment, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_in_place_reads_its_output_back():
    write_fields()
    before = fingerprint("in.h5")
    message = refused("sort", "in.h5", "--in-place", *SMALL, fault="pwrite:9:corrupt", status=1)
    assert "discarded" in message and fingerprint("in.h5") == before


@pytest.mark.parametrize("storage", [None, GZIP], ids=["contiguous", "gzip"])
@pytest.mark.parametrize("place", [0.01, 0.9], ids=["header", "data"])
def test_a_shard_that_is_damaged_during_the_run_is_noticed(storage, place):
    write_fields(storage=storage)
    options = [*SMALL, "--shards", "--resume"]
    with started("sort", "in.h5", "-o", "out.h5", *options, fault="H5Fclose:4:hold") as process:
        wait_until_held(process)
        shard = min(Path("out.h5.partial/out.h5.shards").iterdir())
        data = bytearray(shard.read_bytes())
        data[int(place * len(data))] ^= 1
        shard.write_bytes(data)
        os.unlink("held")
        assert process.wait() == 3 and "did not read back" in process.stderr.read()
    assert not os.path.exists("out.h5")
    run("sort", "in.h5", "-o", "out.h5", *options)
    check_sorted(*FIELDS)


@pytest.mark.parametrize("storage", [None, GZIP], ids=["direct", "chunked"])
@pytest.mark.parametrize("moment", ["pwrite:20", "renameat2:1"], ids=["midway", "at the rename"])
@pytest.mark.parametrize("newcomer", [[], ["--resume"]], ids=["afresh", "resuming"])
def test_a_run_that_lost_its_claim_neither_commits_nor_harms_its_successor(storage, moment, newcomer):
    write_fields(storage=storage)
    shutil.copy("in.h5", "original.h5")
    before, line = fingerprint("in.h5"), ["sort", "in.h5", "--in-place", *SMALL]
    with started(*line, fault=f"{moment}:suspend", env=NO_LOCKS) as first:
        assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
        os.truncate("in.h5.partial/lock", 0)  # spares the newcomer its ten seconds of watching
        with started(*line, *newcomer, fault="flistxattr:1:hold", env=NO_LOCKS) as second:
            wait_until_held(second)
            first.send_signal(signal.SIGCONT)
            assert first.wait() == 3, first.stderr.read()
            assert fingerprint("in.h5") == before
            os.unlink("held")
            assert second.wait() == 0, second.stderr.read()
    check_sorted(*FIELDS, source="original.h5", output="in.h5")
    assert not os.path.exists("in.h5.partial")


def test_a_run_that_lost_its_claim_leaves_its_successors_scratch_data():
    write_fields()
    os.mkdir("scratch")
    line = ["sort", "in.h5", "-o", "out.h5", "--scratch", "scratch", *SMALL]
    # The first write is the heartbeat. At the second there is no work to keep, so the run cleans up.
    with started(*line, fault="pwrite:2:suspend", env=NO_LOCKS) as first:
        assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
        os.truncate("out.h5.partial/lock", 0)
        with started(*line, fault="pwrite:20:hold", env=NO_LOCKS) as second:
            wait_until_held(second)
            first.send_signal(signal.SIGCONT)
            assert first.wait() == 3, first.stderr.read()
            assert os.path.isdir("out.h5.partial/spill")
            os.unlink("held")
            assert second.wait() == 0, second.stderr.read()
    assert not os.listdir("scratch")


def test_records_of_a_private_input_stay_private_in_every_output():
    for name, mode in (("open.h5", 0o644), ("private.h5", 0o600)):
        write(name, keys=[mode, 1000])
        os.chmod(name, mode)
    run("sort", "open.h5", "private.h5", "-o", "out/", "--concat", "--no-sync", umask=0o022)
    assert [os.stat(path).st_mode & 0o777 for path in Path("out").iterdir()] == [0o600, 0o600]


def test_the_report_does_not_replace_an_output_in_a_new_folder():
    write(keys=[2, 1])
    assert "also an output" in run("sort", "in.h5", "-o", "new/", "--report", "./new/in.h5", status=2).stderr


def test_a_run_whose_beats_wait_behind_its_writes_is_not_taken_over():
    write_fields()
    os.mkdir("out.h5.partial")
    with open("out.h5.partial/lock", "wb") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)  # it names no boot, so it could be any node's
        with started("sort", "in.h5", "-o", "out.h5", *SMALL, "--force") as second:
            while second.poll() is None:
                Path("out.h5.partial/output.h5").write_bytes(b"first")
                time.sleep(0.2)
            assert second.returncode == 2 and "another rowsort" in second.stderr.read()
    assert not os.path.exists("out.h5")


def test_of_two_runs_that_both_found_the_folder_free_one_wins():
    write_fields()
    line = ["sort", os.path.abspath("in.h5"), "-o", os.path.abspath("out.h5"), *SMALL]
    os.mkdir("second")
    # The first write is the heartbeat, which comes after judging the folder and before marking it.
    with started(*line, "--descending", fault="pwrite:1:hold", env=NO_LOCKS) as first:
        wait_until_held(first)
        with started(*line, fault="pwrite:20:hold", env=NO_LOCKS, cwd="second") as second:
            wait_until_held(second, "second")
            os.unlink("held")
            assert first.wait() == 2 and "another rowsort" in first.stderr.read()
            os.unlink("second/held")
            assert second.wait() == 0, second.stderr.read()
    check_sorted(*FIELDS)


@pytest.mark.parametrize("storage", [None, GZIP], ids=["direct", "chunked"])
def test_an_unfinished_output_that_was_swapped_does_not_get_the_name(storage):
    write_fields(storage=storage)
    with started("sort", "in.h5", "-o", "out.h5", *SMALL, fault="pwrite:20:hold") as process:
        wait_until_held(process)
        while not os.path.exists("out.h5.partial/output.h5"):
            assert process.poll() is None
        os.replace(shutil.copy("in.h5", "impostor.h5"), "out.h5.partial/output.h5")
        os.unlink("held")
        assert process.wait() == 3 and "replaced during the run" in process.stderr.read()
    assert not os.path.exists("out.h5")


def write_linked(kind):
    """in.h5 reaches far/data.h5 in this way, under the environment that is returned."""
    os.mkdir("far")
    write("far/data.h5", keys=awkward((3, 4)))
    write(keys=awkward((3, 4)))
    layout = h5py.VirtualLayout((3, 4), "i4")
    layout[...] = h5py.VirtualSource("far/data.h5", "keys", (3, 4))
    with h5py.File("in.h5", "a") as file, h5py.File("middle.h5", "w") as middle:
        middle["link"], middle["circle"] = (
            h5py.ExternalLink("far/data.h5", "/"),
            h5py.ExternalLink("in.h5", "/"),
        )
        middle.create_virtual_dataset("group/view", layout)
        if kind == "storage prefix":
            file.create_dataset("other", (4,), "u1", external=[("data.h5", 0, 4)])
        else:
            target = {
                "link prefix": "data.h5:keys",
                "two links": "middle.h5:link/keys",
                "link to a view": "middle.h5:group",
                "circle": "middle.h5:/",
            }
            file["other"] = h5py.ExternalLink(*target[kind].split(":"))
    return {
        "link prefix": {"HDF5_EXT_PREFIX": "near:far"},
        "storage prefix": {"HDF5_EXTFILE_PREFIX": "far"},
    }.get(kind, {})


@pytest.mark.parametrize("kind", ["link prefix", "storage prefix", "two links", "link to a view", "circle"])
@pytest.mark.parametrize("line", ["in.h5 -o far/data.h5 --force", "far/data.h5 in.h5 --in-place"])
def test_no_file_that_an_input_reaches_is_replaced(kind, line):
    env = write_linked(kind)
    before = fingerprint("far/data.h5"), fingerprint("in.h5")
    assert "far/data.h5 holds data of /other" in refused("sort", *line.split(), "--key", "keys", env=env)
    assert before == (fingerprint("far/data.h5"), fingerprint("in.h5"))
    write("unrelated.h5", keys=awkward((3, 4)))
    run("sort", "in.h5", "-o", "unrelated.h5", "--force", "--key", "keys", "--leave", "other", env=env)


@pytest.mark.parametrize("still_used", [False, True])
def test_in_place_removes_the_shards_that_the_file_no_longer_reads(still_used):
    write_fields()
    sort(*FIELDS, "--shards")
    tags = read("out.h5", "tag")
    run(
        "sort",
        "out.h5",
        "--in-place",
        "--key",
        "order",
        "--carry",
        "keys",
        "--leave" if still_used else "--carry",
        "tag",
    )
    assert os.path.exists("out.h5.shards") == still_used
    assert np.array_equal(read("out.h5", "tag"), tags if still_used else read("in.h5", "tag"))


def access_list(*entries):
    """A POSIX ACL as Linux stores it, from (tag, rights, id) entries."""
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("has_own_list", [False, True])
def test_in_place_keeps_the_access_list_and_ignores_the_folders(has_own_list):
    owner, user, group, mask, others = 1, 2, 4, 16, 32
    write_fields()
    os.chmod("in.h5", 0o640)

    def letting_in(reader):
        return access_list((owner, 7, -1), (user, 4, reader), (group, 0, -1), (mask, 4, -1), (others, 0, -1))

    try:
        os.setxattr(".", "system.posix_acl_default", letting_in(1234))
    except OSError:
        pytest.skip("this file system has no access lists")
    if has_own_list:
        os.setxattr("in.h5", "system.posix_acl_access", letting_in(4321))

    def rights():
        return os.stat("in.h5").st_mode, {name: os.getxattr("in.h5", name) for name in os.listxattr("in.h5")}

    before = rights()
    if has_own_list:
        assert "posix_acl" in refused(
            "sort", "in.h5", "--in-place", *FIELDS, fault="fsetxattr:1:fail", status=3
        )
    run("sort", "in.h5", "--in-place", *FIELDS)
    assert rights() == before and read("in.h5", "order").shape == (300, 40)


def test_a_crash_outside_hdf5_is_not_blamed_on_the_file():
    write_fields()
    result = sort(*FIELDS, fault="H5Oopen:1:bug", status=None, env={"ASAN_OPTIONS": "handle_segv=0"})
    assert result.returncode == -signal.SIGSEGV
    assert messages(result) == ["rowsort: in.h5: rowsort itself crashed, which says nothing about this file"]
