"""A failing disk, memory or GPU ends in a right result or one clear error, and harms nothing."""

import itertools
import os
import resource
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import ENVIRONMENT, command_line, has_gpu, messages, run, sort, wait_until_held
from matrices import FIELDS, GZIP, fingerprint, read, write_fields
from oracle import check_sorted, sort_and_check

SMALL = [*FIELDS, "--batch-size", "8K", "--threads", "2", "--force"]
ROUTES = {"contiguous": (None, []), "gzip": (GZIP, []), "shards": (GZIP, ["--shards"])}


def prepare(route, shape=(300, 40)):
    write_fields(shape=shape, storage=ROUTES[route][0])
    Path("out.h5").write_text("an earlier output")
    return [*SMALL, *ROUTES[route][1]], (fingerprint("in.h5"), fingerprint("out.h5"))


def check_failure(result, before, cause=""):
    assert result.returncode == 3, result.stderr
    (message,) = messages(result)
    assert cause in message
    assert before == (fingerprint("in.h5"), fingerprint("out.h5"))


@pytest.mark.each_stack
@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize(
    ("route", "fault", "cause"),
    [
        ("contiguous", "pread:6", "Input/output error"),
        ("contiguous", "pwrite:8", "No space left"),
        ("contiguous", "fsync:1", "Input/output error"),
        ("gzip", "pwrite:6", "No space left"),
        ("gzip", "realloc:3", "out of memory"),
        ("shards", "fsync:2", "Input/output error"),
        ("shards", "calloc:60", "out of memory"),
    ],
)
def test_a_failed_call_on_one_rank(route, fault, cause, rank):
    options, before = prepare(route)
    line = ["sort", "in.h5", "-o", "out.h5", *options, "--device", "cpu"]
    check_failure(run(*line, ranks=3, fault=f"{fault}:fail", fault_rank=rank, status=None), before, cause)
    sort_and_check(*options, "--resume")


def test_a_failed_cuda_call_on_one_rank():
    if not has_gpu():
        pytest.skip("no GPU")
    options, before = prepare("contiguous")
    check_failure(
        sort(*options, device="gpu", ranks=3, fault="cudaMemcpyAsync:4:fail", fault_rank=1, status=None),
        before,
        "GPU",
    )
    sort_and_check(*options, "--resume")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("call", "stride"), [("calloc", 7), ("realloc", 1)])
def test_failed_allocations_from_first_to_last(route, call, stride):
    options, before = prepare(route, shape=(100, 40))
    for n in range(1, 10_000, stride):
        result = sort(*options, "--verify", "--quiet", fault=f"{call}:{n}:fail", status=None)
        if not os.path.exists("fault-happened"):
            break
        os.unlink("fault-happened")
        if fingerprint("out.h5") == before[1]:
            check_failure(result, before, "memory")
        else:
            check_sorted(*options)
            Path("out.h5").write_text("an earlier output")
            before = before[0], fingerprint("out.h5")
    assert n > 1 and result.returncode == 0


SYSTEM_CALLS = [
    "open",
    "stat",
    "lstat",
    "fstat",
    "opendir",
    "readdir",
    "rename",
    "renameat2",
    "unlink",
    "pread",
]


def fail_each_call(call, line):
    """Yields the result of each run in which one of those calls failed, from the first to the last."""
    for n in itertools.count(1):
        shutil.copytree("start", "work")
        result = run(
            *line,
            "--threads",
            "1",
            "--device",
            "cpu",
            "--no-sync",
            "--quiet",
            fault=f"{call}:{n}:fail",
            status=None,
            cwd="work",
        )
        if not os.path.exists("work/fault-happened"):
            assert n > 1, f"the command never calls {call}"
            return
        assert result.returncode == 0 or len(messages(result)) == 1, (n, result.stderr)
        yield result
        shutil.rmtree("work")


@pytest.mark.parametrize("call", [*SYSTEM_CALLS, "mkdir", "ftruncate"])
def test_no_failed_system_call_gives_a_wrong_sharded_output(call):
    os.mkdir("start")
    write_fields("start/in.h5", shape=(20, 40))
    options = [*FIELDS, "--shards", "--batch-size", "4K", "--force"]
    sort(*options, "--descending", cwd="start")
    earlier = read("start/out.h5").tobytes()
    for result in fail_each_call(call, ["sort", "in.h5", "-o", "out.h5", *options]):
        if result.returncode == 0:
            check_sorted(*options, source="work/in.h5", output="work/out.h5")
        else:
            assert result.returncode == 3 and read("work/out.h5").tobytes() == earlier, result.stderr


def test_a_failure_to_probe_the_scratch_folder_is_the_machines():
    write_fields()
    os.mkdir("scratch")
    result = sort(*FIELDS, "--scratch", "scratch", ranks=2, fault="mkdir:1:fail", status=3)
    assert messages(result) == ["rowsort: cannot write in scratch: Input/output error"]


@pytest.mark.parametrize("call", ["open", "stat", "fstat"])
def test_no_failed_system_call_lets_force_replace_what_the_input_needs(call):
    os.mkdir("start")
    write_fields("start/side.h5")
    with h5py.File("start/in.h5", "w") as file:
        file["keys"], file["tag"] = [[2, 1]], h5py.ExternalLink("side.h5", "tag")
    for result in fail_each_call(call, ["sort", "in.h5", "-o", "side.h5", "--key", "keys", "--force"]):
        assert result.returncode in (2, 3) and fingerprint("work/side.h5") == fingerprint("start/side.h5")


@pytest.mark.parametrize("call", ["fchown", "fchmod", "flistxattr", "fsetxattr"])
def test_no_failed_system_call_changes_the_permissions_in_place(call):
    os.mkdir("start")
    write_fields("start/in.h5")
    try:
        os.setxattr("start/in.h5", "user.project", b"survey")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    for result in fail_each_call(call, ["sort", "in.h5", "--in-place", *FIELDS]):
        assert result.returncode == 3 and fingerprint("work/in.h5") == fingerprint("start/in.h5")


@pytest.mark.each_stack
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("limit", [3000, 80_000])
def test_a_file_size_limit(route, limit):
    options, before = prepare(route)
    result = sort(
        *options, status=None, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    check_failure(result, before, "File too large")
    sort_and_check(*options, "--resume")


@pytest.fixture
def small_disk():
    os.mkdir("disk")
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", "disk"], capture_output=True
    ).returncode:
        pytest.skip("cannot mount a small file system")
    yield Path("disk")
    subprocess.run(["umount", "disk"], check=True)


@pytest.mark.each_stack
@pytest.mark.parametrize("route", ROUTES)
def test_a_disk_that_fills_at_any_point(route, small_disk):
    options, _ = prepare(route)
    statuses = set()
    for free in range(0, 2**20, 24_576):
        (small_disk / "filler").write_bytes(bytes(2**20 - free))
        result = sort(*options, "--quiet", output="disk/out.h5", status=None)
        statuses.add(result.returncode)
        if result.returncode == 0:
            check_sorted(*options, output="disk/out.h5")
            break
        assert result.returncode == 3 and ["No space left" in line for line in messages(result)] == [True], (
            result.stderr
        )
        assert not (small_disk / "out.h5").exists()
        shutil.rmtree(small_disk / "out.h5.partial", ignore_errors=True)
    assert statuses == {0, 3}


@pytest.mark.each_stack
def test_a_disk_that_fills_while_hdf5_writes_small_datasets(small_disk):
    """HDF5 would hold those back until they are closed, where nothing reports a failure."""
    write_fields()
    words = [b"word %d" % n for n in range(1000)]
    with h5py.File("in.h5", "a") as file:
        file["words"] = np.array(words, h5py.string_dtype())
        file["pointers"] = np.array([file["keys"].ref] * 2000, h5py.ref_dtype)
    options, failed_in_repack = [*FIELDS, "--top", "2"], False
    for free in range(0, 2**20, 8192):
        (small_disk / "filler").write_bytes(bytes(2**20 - free))
        result = sort(*options, "--quiet", output="disk/out.h5", status=None)
        if result.returncode == 0:
            break
        assert result.returncode == 3 and "No space left" in result.stderr, result.stderr
        failed_in_repack |= "repacked" in result.stderr
        shutil.rmtree(small_disk / "out.h5.partial", ignore_errors=True)
    check_sorted(*options, output="disk/out.h5")
    with h5py.File("disk/out.h5") as file:
        assert failed_in_repack and list(file["words"]) == words
        assert {file[pointer].name for pointer in file["pointers"][::100]} == {"/keys"}


def test_a_disk_that_fills_during_the_repack(small_disk):
    with h5py.File("in.h5", "w") as file:
        file["t/key"] = np.arange(200_000.0)
        file.update({f"still{n}": np.arange(10.0) for n in range(4000)})
    result = sort("--key", "t/key", "--top", 5, "--leave", "/", output="disk/out.h5", status=3)
    assert "repacked.h5: No space left" in messages(result)[0] and not os.listdir(small_disk)


@pytest.mark.each_stack
def test_a_full_disk_under_mpi_io_is_named(small_disk):
    with h5py.File("in.h5", "w") as file:  # space is not reserved for a sparse dataset
        file.create_dataset("keys", (8000, 100), "i4")[:4000] = 1
    options = [
        "--key",
        "keys",
        "--batch-size",
        "4M",
        "--threads",
        "1",
    ]  # or the journal may be the first to fail
    result = sort(*options, output="disk/out.h5", ranks=2, env={"ROWSORT_MPI_IO": "1"}, status=3)
    assert "MPI-IO: No space left" in messages(result)[0]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_false_hole_loses_nothing(is_sparse):
    with h5py.File("in.h5", "w") as file:
        file.update(keys=np.arange(30_000)[::-1].reshape(3, -1), other=np.arange(1, 200_001))
        if is_sparse:
            file.create_dataset("zeros", (2_000_000,), "u1")[-1] = 1
    sort("--key", "keys", fault="none", env={"ROWSORT_FALSE_HOLES": "1"})
    assert Path("fault-happened").exists() == is_sparse
    check_sorted("--key", "keys")


@pytest.mark.parametrize("inputs", [["in.h5"], ["in.h5", "copy.h5"]], ids=["rank", "helper"])
def test_a_signal_ends_a_run_that_hdf5_never_returns_to(inputs):
    with h5py.File("in.h5", "w") as file:
        file["keys"] = [2, 1]
    shutil.copy("in.h5", "copy.h5")
    line = command_line("sort", *inputs, "-o", "out/", "--key", "keys", program="rowsort-faulty")
    environment = ENVIRONMENT | {"ROWSORT_FAULT": "H5Oopen:1:hold"}
    with subprocess.Popen(line, env=environment, stderr=subprocess.PIPE, text=True) as process:
        wait_until_held(process)
        process.terminate()
        assert "HDF5 did not return" in process.communicate()[1] and process.returncode == 75
