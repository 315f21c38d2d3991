"""A failing disk, memory or GPU ends in a right result or one clear error, and harms nothing."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import has_gpu, messages, run, sort
from matrices import FIELDS, GZIP, fingerprint, write_fields
from oracle import check_sorted, sort_and_check

SMALL = [*FIELDS, "--batch-size", "8K", "--threads", "2", "--force"]
ROUTES = {"contiguous": (None, []), "gzip": (GZIP, []), "shards": (GZIP, ["--shards"])}


def prepare(route):
    write_fields(storage=ROUTES[route][0])
    Path("out.h5").write_text("an earlier output")
    return [*SMALL, *ROUTES[route][1]], (fingerprint("in.h5"), fingerprint("out.h5"))


def check_failure(result, before, cause=""):
    assert result.returncode == 3, result.stderr
    (message,) = messages(result)
    assert cause in message
    assert before == (fingerprint("in.h5"), fingerprint("out.h5"))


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
    options, before = prepare(route)
    stride = int(os.environ.get("ROWSORT_FAULT_STRIDE", stride))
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
