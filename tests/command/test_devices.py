"""Where --device auto sorts. A stand-in GPU makes that the same on every machine."""

import pytest
from harness import report
from matrices import FIELDS, awkward, write, write_fields
from oracle import sort_and_check

OPTIONS = [*FIELDS, "--threads", "1", "--report", "report.json"]


def test_a_small_job_never_starts_the_gpu():
    write_fields()
    result = sort_and_check(*OPTIONS, device="auto", env={"ROWSORT_STAND_IN_GPU": "1"})
    (rank,) = report()["ranks"]
    assert (rank["device"], rank["gpu"], rank["gpu_batches"]) == ("cpu", None, 0)
    assert "on the CPU" in result.stderr


@pytest.mark.threads
def test_a_long_job_begins_on_the_cpu_and_hands_over():
    write_fields()
    how = {"device": "auto", "env": {"ROWSORT_STAND_IN_GPU": "faster"}}
    result = sort_and_check(*OPTIONS, "--batch-size", "400", **how)
    (rank,) = report()["ranks"]
    assert 0 < rank["gpu_batches"] < rank["batches"]
    assert "CPU" in result.stderr and "stand-in" in result.stderr


def test_device_gpu_sorts_every_run_and_slab_there():
    write(keys=awkward(20_000), tag=awkward(20_000, "i2"))
    options = ["--memory", "400K", "--gpu-memory", "1K"]
    sort_and_check(*OPTIONS, *options, device="gpu", env={"ROWSORT_STAND_IN_GPU": "1"})
    (file,), (rank,) = report()["files"], report()["ranks"]
    assert [step["name"] for step in file["passes"]] == ["runs", "split", "sort"]
    assert rank["gpu_batches"] == rank["batches"] == file["units"] - 1
