"""A batch job's own scratch folder goes with it, and the requeued job gets another."""

import os
import shutil

import h5py
import numpy as np
import pytest
from harness import refused, report, run
from test_concat_stops import strike

RANDOM = np.random.default_rng(0)
KEYS, GRID = RANDOM.permutation(30_000), RANDOM.integers(0, 999, (60, 500))
JOBS = {
    "runs": ("in.h5 --key t/k --memory 400K", "t/k", np.sort(KEYS)),
    "staged": ("in.h5 --key grid --axis 0 --memory 200K", "grid", np.sort(GRID, 0)),
    "steps": ("in.h5 --key t/k --remap links --batch-size 8K", "links", KEYS[:5000]),
    "ranks": ("in.h5 --key t/k --write-ranks r --memory 400K", "r", KEYS + 1),
    "concat": ("in.h5 other.h5 --concat --key t/k --memory 400K", "t/k", np.arange(30_000)),
}


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    for path, shift in (("in.h5", 0), ("other.h5", len(KEYS))):
        with h5py.File(path, "w") as file:
            file.update({"t/k": KEYS + shift, "links": np.arange(5000)})
            file.create_dataset("grid", data=GRID, chunks=(1, 500))


def line_of(kind):
    return ["sort", *JOBS[kind][0].split(), "-o", "out/", "--leave", "/", "--threads", 1, "--no-sync"]


def stop_and_lose_scratch(kind, writes):
    os.mkdir("old")
    struck = strike(*line_of(kind), "--scratch", "old", fault=f"pwrite:{writes}:usr1")
    shutil.rmtree("old")
    return struck


@pytest.mark.parametrize("new", ["old", "new", None])
@pytest.mark.parametrize("kind", JOBS)
def test_a_job_goes_on_wherever_it_was_stopped(kind, new):
    _, name, expected = JOBS[kind]
    writes, stops = 6, 0
    while stop_and_lose_scratch(kind, writes):
        if new:
            os.mkdir(new)
        run(*line_of(kind), "--resume", *(["--scratch", new] if new else []))
        with h5py.File("out/in.h5") as file:
            assert np.array_equal(file[name], expected)
        assert not [entry for entry in os.listdir("out") if entry.endswith(".partial")]
        shutil.rmtree("out")
        if new:
            os.rmdir(new)
        writes, stops = writes * 5 // 2, stops + 1
    assert stops >= 2


def stop_after_the_steps():
    writes = 8
    while not os.path.exists("out/in.h5.partial/done-0-0"):
        assert stop_and_lose_scratch("steps", writes)
        writes += 8


def test_what_reached_the_output_is_kept():
    stop_after_the_steps()
    assert strike(*line_of("steps"), "--resume", fault="renameat2:3:kill")
    shutil.rmtree("out/in.h5.partial/spill")
    run(*line_of("steps"), "--resume", "--report", "report.json")
    assert report()["files"][0]["resumed_units"] > 1


def test_another_job_is_still_refused():
    stop_after_the_steps()
    assert "other options" in refused(*line_of("steps"), "--descending", "--resume")
    run(*line_of("steps"), "--resume")


@pytest.mark.parametrize("scratch", ["other.h5", "missing", "other.h5/below"])
@pytest.mark.parametrize("kind", ["runs", "steps"])
def test_a_bad_scratch_leaves_nothing(kind, scratch):
    assert "--scratch" in refused(*line_of(kind), "--scratch", scratch)
