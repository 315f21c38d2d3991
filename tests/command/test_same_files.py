"""Ranks in different working folders stand for nodes that each have their own disk."""

import os
import shutil
import subprocess
import time

import h5py
import numpy as np
import pytest
from harness import BUILD, ENVIRONMENT, messages, sort
from matrices import write

KEYS = np.random.default_rng(0).integers(1, 999, (4000, 100))


@pytest.fixture(autouse=True)
def copies(in_empty_folder):
    os.makedirs("a/out")
    with h5py.File("a/in.h5", "w") as file:
        file["k"] = KEYS
    shutil.copy("a/in.h5", "a/more.h5")
    with h5py.File("a/virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(KEYS.shape, KEYS.dtype)
        layout[:] = h5py.VirtualSource("in.h5", "k", KEYS.shape)
        file.create_virtual_dataset("k", layout)
    shutil.copytree("a", "b")


def run_apart(line, status):
    program = [str(BUILD / "rowsort"), *line.split(), *([] if "generate" in line else ["--key", "k"])]
    words = ["mpirun", "-n", "1", "-wdir", "a", *program, ":", "-n", "1", "-wdir", "b", *program]
    result = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return messages(result)[0]


def outdate(path):
    """Neither the size, the time nor a sample of the file tells."""
    facts = os.stat(path)
    with h5py.File(path, "r+") as file:
        file["k"][2050, 7] = 0
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def test_equal_copies_are_one_input():
    run_apart("sort in.h5 -o ../out.h5 --batch-size 64K", 0)
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["k"], np.sort(KEYS))


@pytest.mark.parametrize(
    "line",
    [
        "sort in.h5 -o ../out.h5",
        "sort virtual.h5 -o ../out.h5",
        "sort more.h5 in.h5 -o ../out/",
        "sort more.h5 in.h5 --concat -o ../out/",
        "verify in.h5",
        "verify more.h5 --against in.h5",
    ],
)
def test_an_outdated_copy_is_refused(line):
    outdate("b/in.h5")
    assert "different files at " in run_apart(line, 2)
    assert not os.path.exists("out.h5") and not (os.path.exists("out") and os.listdir("out"))


@pytest.mark.parametrize(
    "line",
    [
        "sort in.h5 -o out/",
        "sort in.h5 more.h5 -o out/",
        "sort in.h5 more.h5 --in-place",
        "generate -o new.h5",
    ],
)
def test_a_folder_that_each_rank_has_for_itself_is_refused(line):
    assert "does not see the folder" in run_apart(line, 2)
    for folder in "ab":
        assert sorted(os.listdir(folder)) == ["in.h5", "more.h5", "out", "virtual.h5"]
        assert not os.listdir(f"{folder}/out")


def test_a_fresh_input_with_a_coarse_time_is_left_to_settle():
    write(keys=[2, 1])
    written = int(time.time())
    os.utime("in.h5", (written, written))
    sort("--key", "keys")
    assert os.stat("out.h5").st_ctime >= written + 3
