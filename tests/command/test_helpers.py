"""The processes that sort a rank's small files."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest
from harness import ENVIRONMENT, command_line, has_gpu, messages, report, run, wait_until_held
from matrices import FIELDS, GZIP, write_fields
from oracle import check_sorted
from random_jobs import draw_job

NAMES = [f"f{n}.h5" for n in range(6)]
SORT = ["sort", *NAMES, "-o", "out/", "--no-sync", "--report", "report.json"]
ON_CPU = [*SORT, *FIELDS, "--threads", "1", "--device", "cpu", "--resume"]


@pytest.fixture(params=["cpu", "stand-in gpu", "gpu"])
def hardware(request):
    """The options and the environment."""
    if request.param == "gpu" and not has_gpu():
        pytest.skip("no GPU")
    return ["--device", request.param[-3:]], {"ROWSORT_STAND_IN_GPU": "1"} if " " in request.param else {}


@pytest.fixture
def inputs():
    for seed, name in enumerate(NAMES):
        write_fields(name, (20 + seed, 16), GZIP if seed % 3 == 0 else None, seed)


def statuses():
    return [file["status"] for file in report()["files"]]


def check_all():
    assert sorted(os.listdir("out")) == NAMES
    for name in NAMES:
        check_sorted(*FIELDS, source=name, output=f"out/{name}")


def test_the_report_covers_the_helpers_work(inputs, hardware):
    device, env = hardware
    write_fields(NAMES[4], (4, 300_000))  # too wide for one thread's share of the memory
    run(*SORT, *FIELDS, *device, "--threads", "1", "--memory", "16M", env=env)
    check_all()
    [rank] = report()["ranks"]
    assert [file["input"] for file in report()["files"]] == NAMES
    assert (rank["device"], rank["helpers"], rank["small_files"]) == (
        device[1],
        device[1] == "cpu",
        len(NAMES) - 1,
    )
    assert rank["batches"] >= len(NAMES) and rank["stage_seconds"]["decompress"] > 0


def test_a_helpers_errors_and_warnings_are_said_once(inputs):
    Path(NAMES[2]).write_text("no")
    with h5py.File(NAMES[3], "a") as file:
        file["keys"].attrs["NoData"] = 7
    said = run(*ON_CPU, status=2).stderr
    assert said.count(NAMES[2]) == 1 and said.count("NoData") == 1
    assert statuses() == [0, 0, 2, 0, 0, 0]


@pytest.mark.parametrize("seed", range(10))
def test_a_random_job_matches_numpy(seed, hardware):
    device, env = hardware
    with h5py.File(NAMES[0], "w") as file:
        options = draw_job(random.Random(seed), file)
    for name in NAMES[1:]:
        shutil.copy(NAMES[0], name)
    run(*SORT, *options, *device, "--threads", "2", env=env)
    assert report()["ranks"][0]["small_files"] == len(NAMES)
    check_sorted(*options, source=NAMES[-1], output=f"out/{NAMES[-1]}")


def test_a_thread_works_alone_where_no_helper_can_start(inputs, hardware):
    device, env = hardware
    run(*SORT, *FIELDS, *device, "--threads", "1", fault="posix_spawn:1:fail", env=env)
    assert report()["ranks"][0]["helpers"] == 0
    check_all()


def test_a_gpu_failure_fails_each_small_file(inputs):
    result = run(*SORT, *FIELDS, "--device", "gpu", status=3, env={"ROWSORT_STAND_IN_GPU": "failing"})
    assert sum("stand-in GPU failed" in line for line in messages(result)) == len(NAMES)
    assert os.listdir("out") == []


def test_a_helpers_death_costs_one_file(inputs):
    result = run(*ON_CPU, status=3, fault="renameat2:7:kill")
    assert statuses() == [0, 0, 0, 3, 0, 0] and report()["ranks"][0]["helpers"] == 2
    assert f"{NAMES[3]}: the process that was sorting it died of signal 9" in result.stderr
    run(*ON_CPU)
    check_all()


def test_a_crash_in_hdf5_names_its_file_and_stops_no_other(inputs):
    result = run(*ON_CPU, status=2, fault="H5Fclose:5:segv")
    assert statuses() == [0, 0, 0, 2, 0, 0] and set(os.listdir("out")) == set(NAMES) - {NAMES[3]}
    assert [line for line in messages(result) if NAMES[3] in line] == [
        f"rowsort: {NAMES[3]}: HDF5 crashed on it, so it is probably damaged"
    ]


def test_a_signal_to_a_helper_stops_the_run(inputs):
    assert "with 2 of 6 files done" in run(*ON_CPU, status=75, fault="renameat2:3:term").stderr
    run(*ON_CPU)
    check_all()


def test_helpers_die_with_their_rank(inputs):
    line = command_line(*ON_CPU, program="rowsort-faulty")
    environment = {**ENVIRONMENT, "ROWSORT_FAULT": "renameat2:3:hold"}
    with subprocess.Popen(line, env=environment, stderr=subprocess.PIPE) as process:
        wait_until_held(process)
        process.kill()
        process.communicate(timeout=60)  # a living helper would keep stderr open
    run(*ON_CPU)
    check_all()


def test_a_report_that_lacked_memory_is_not_given(inputs):
    for n in range(1, 1200, 97):
        result = run(*ON_CPU, fault=f"json:{n}:fail", status=None)
        if Path("report.json").exists():
            assert len(statuses()) == len(NAMES) and result.returncode == max(statuses())
            os.unlink("report.json")
        else:
            assert result.returncode == 3 and "out of memory" in result.stderr
        shutil.rmtree("out", ignore_errors=True)
