"""The processes that sort a rank's small files."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from harness import ENVIRONMENT, command_line, has_gpu, messages, report, run
from matrices import FIELDS, GZIP, write_fields
from oracle import check_sorted
from random_jobs import draw_job

NAMES = [f"f{n:02}.h5" for n in range(18)]
SORT = ["sort", *NAMES, "-o", "out/", "--no-sync", "--report", "report.json"]
ON_CPU = [*SORT, *FIELDS, "--threads", "2", "--device", "cpu", "--resume"]
SLOW = {"ROWSORT_SLOW": "30000"}  # so that the rank's own thread leaves files for the helper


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


def finished():
    return sorted(path.name for path in Path("out").glob("*.h5"))


@contextlib.contextmanager
def held(arguments, who, until, env=None):
    """Runs until `who` is held at its first write and `until()` is true."""
    fault = {"ROWSORT_FAULT": "pwrite:1:hold", "ROWSORT_FAULT_RANK": who}
    line = command_line(*arguments, program="rowsort-faulty")
    with subprocess.Popen(
        line, env={**ENVIRONMENT, **fault, **(env or {})}, stderr=subprocess.PIPE
    ) as process:
        try:
            while not (os.path.exists("held") and until()):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            yield process
        finally:
            Path("held").unlink(missing_ok=True)
            process.wait()


def sort_in_helper(options, env, count):
    """The helper sorts all the files but one. Returns the exit status and what was said."""
    with held([*SORT, *options], "0", lambda: len(finished()) >= count - 1, env) as process:
        os.unlink("held")
        said = process.stderr.read().decode()
    return process.returncode, said


def check_all():
    assert sorted(os.listdir("out")) == NAMES
    for name in NAMES:
        check_sorted(*FIELDS, source=name, output=f"out/{name}")


def test_the_report_covers_the_helpers_work(inputs, hardware):
    device, env = hardware
    write_fields(NAMES[7], (4, 30_000))  # too wide for one thread's share of the memory
    options = [*FIELDS, *device, "--threads", "2", "--memory", "8M"]
    assert sort_in_helper(options, env, len(NAMES) - 1)[0] == 0
    check_all()
    [rank] = report()["ranks"]
    assert [file["input"] for file in report()["files"]] == NAMES
    assert (rank["device"], rank["helpers"], rank["small_files"]) == (device[1], 1, len(NAMES) - 1)
    assert rank["batches"] >= len(NAMES) and rank["stage_seconds"]["decompress"] > 0


def test_a_helpers_errors_and_warnings_are_said_once(inputs):
    Path(NAMES[8]).write_text("no")
    with h5py.File(NAMES[9], "a") as file:
        file["forgotten"] = file["tag"][...]
    status, said = sort_in_helper([*FIELDS, "--threads", "2", "--device", "cpu"], {}, len(NAMES) - 1)
    assert status == 2 and said.count(NAMES[8]) == 1 and said.count("/forgotten") == 1
    assert [file["status"] for file in report()["files"]] == [0] * 8 + [2] + [0] * 9


@pytest.mark.parametrize("seed", range(6))
def test_a_random_job_matches_numpy(seed, hardware):
    device, env = hardware
    with h5py.File(NAMES[0], "w") as file:
        options = draw_job(random.Random(seed), file)
    for name in NAMES[1:]:
        shutil.copy(NAMES[0], name)
    assert sort_in_helper([*options, *device, "--threads", "2"], env, len(NAMES))[0] == 0
    check_sorted(*options, source=NAMES[9], output=f"out/{NAMES[9]}")


def test_a_gpu_failure_reaches_the_helper(inputs):
    env = {**SLOW, "ROWSORT_STAND_IN_GPU": "failing"}
    result = run(*SORT, *FIELDS, "--threads", "2", status=3, env=env)
    assert sum("stand-in GPU failed" in line for line in messages(result)) == len(NAMES)
    assert report()["ranks"][0]["helpers"] == 1 and os.listdir("out") == []


def test_a_helpers_death_costs_one_file(inputs):
    result = run(*ON_CPU, status=3, fault="pwrite:2:kill", fault_rank="helper", env=SLOW)
    [lost] = set(NAMES) - set(finished())
    assert f"{lost}: the process that was sorting it died of signal 9" in result.stderr
    run(*ON_CPU)
    check_all()


def test_a_signal_to_a_helper_stops_the_run(inputs):
    run(*ON_CPU, status=75, fault="pwrite:1:term", fault_rank="helper", env=SLOW)
    assert len(finished()) < len(NAMES) - 1
    run(*ON_CPU)
    check_all()


def test_helpers_die_with_their_rank(inputs):
    with held(ON_CPU, "helper", lambda: True, SLOW) as process:
        process.send_signal(signal.SIGKILL)
        process.communicate(timeout=60)  # a living helper would keep stderr open
        run(*ON_CPU)
    check_all()
