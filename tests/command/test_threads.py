"""Many threads on every route, for ThreadSanitizer to watch."""

import pytest
from harness import report, run, sort
from matrices import FIELDS, GZIP, write_fields
from oracle import check_sorted, sort_and_check

pytestmark = pytest.mark.threads

BUSY = [*FIELDS, "--threads", "6", "--batch-size", "4K", "--verify", "--resume", "--report", "report.json"]
ROUTES = {
    "direct": (None, []),
    "merged": (GZIP, []),
    "sharded": (GZIP, ["--shards"]),
    "scratch": ({"chunks": (300, 1)}, ["--memory", "40K"]),
}


@pytest.mark.parametrize("device", ["cpu", "gpu"], ids=["cpu", "stand-in"])
@pytest.mark.parametrize("route", ROUTES)
def test_a_stopped_and_resumed_sort(route, device):
    storage, options = ROUTES[route]
    write_fields(storage=storage)
    how = {"device": device, "env": {"ROWSORT_STAND_IN_GPU": "1"}}
    sort(*BUSY, *options, fault="pwrite:20:usr1", status=75, **how)
    sort_and_check(*BUSY, *options, **how)
    assert report()["files"][0]["resumed_units"] > 0


def test_a_failure_on_one_thread():
    write_fields(storage=GZIP)
    assert "No space left" in sort(*BUSY, fault="pwrite:20:fail", status=3).stderr


def test_threads_that_share_one_long_row():
    write_fields(shape=(2, 300_000))
    sort_and_check(*FIELDS, "--threads", "6")


def test_small_files_side_by_side():
    names = [f"f{n}.h5" for n in range(12)]
    for seed, name in enumerate(names):
        write_fields(name, storage=GZIP if seed % 2 else None, seed=seed)
    run(
        "sort",
        *names,
        "-o",
        "out/",
        *FIELDS,
        "--threads",
        "4",
        "--device",
        "gpu",
        env={"ROWSORT_STAND_IN_GPU": "1"},
    )
    for name in names:
        check_sorted(*FIELDS, source=name, output=f"out/{name}")
