"""Many threads on every route, for ThreadSanitizer to watch."""

import numpy as np
import pytest
from harness import SMALL_GPU, report, run, sort
from matrices import FIELDS, GZIP, awkward, read, write, write_fields
from oracle import check_sorted, sort_and_check

pytestmark = pytest.mark.threads

BUSY = [*FIELDS, "--threads", "6", "--batch-size", "4K", "--verify", "--resume", "--report", "report.json"]
ROUTES = {
    "direct": (None, []),
    "chunked": (GZIP, []),
    "sharded": (GZIP, ["--shards"]),
    "scratch": ({"chunks": (300, 1)}, ["--memory", "40K", *SMALL_GPU]),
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


@pytest.mark.parametrize(("memory", "spills"), [("16M", False), ("2M", True)])
def test_a_table_in_runs(memory, spills):
    write(keys=awkward(200_000, "f8"), tag=awkward(200_000, "i2"))
    options = ["--threads", "4", "--memory", memory, "--batch-size", "64K", "--report", "report.json"]
    sort_and_check(*FIELDS, *options, "--verify")
    (file,) = report()["files"]
    assert "runs" in [step["name"] for step in file["passes"]] and (file["spilled_bytes"] > 0) == spills
    assert report()["ranks"][0]["workers"] > 1


def test_quantiles_and_ranks():
    keys = np.random.default_rng(0).permuted(np.tile(np.arange(41.0), (300, 1)), axis=1)
    write(keys=keys)
    sort("--quantiles", "0.25,0.5", "--threads", "6", "--batch-size", "4K")
    assert (read("out.h5") == [10, 20]).all()
    sort("--write-ranks", "ranks", "--threads", "6", "--batch-size", "4K", "--force")
    assert np.array_equal(read("out.h5", "ranks"), keys + 1)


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
