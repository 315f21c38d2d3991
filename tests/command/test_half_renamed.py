"""While some outputs of --concat have their names and others not, the files together lack records."""

import os

import h5py
import numpy as np
import pytest
from harness import refused, run
from test_concat_stops import strike

PATHS = ["a.h5", "b.h5", "c.h5"]
LINE = ["sort", *PATHS, "--concat", "--key", "k", "--in-place", "--no-sync"]


def keys(path):
    with h5py.File(path) as file:
        return file["k"][()].tolist()


@pytest.fixture(autouse=True)
def stopped(in_empty_folder):
    for renames in range(1, 20):
        for n, path in enumerate(PATHS):
            with h5py.File(path, "w") as file:
                file["k"] = np.arange(4) * 3 + n
        assert strike(*LINE, fault=f"renameat2:{renames}:kill")
        if keys("b.h5") == [4, 5, 6, 7]:
            break
        run(*LINE, "--resume")
    assert keys("c.h5") == [2, 5, 8, 11]


def test_each_is_refused_as_input_and_as_output_until_resumed():
    with h5py.File("other.h5", "w") as file:
        file["k"] = [2, 1]
    for path in PATHS:
        os.symlink(path, f"link-{path}")
        for line in (
            f"sort {path} -o out.h5",
            f"sort link-{path} -o out.h5",
            f"sort other.h5 {path} --concat --only -o out.h5",
            f"sort other.h5 {path} --concat -o out/",
            f"sort {path} --in-place --resume",
            f"sort other.h5 -o {path} --force",
            f"verify {path}",
        ):
            assert "--resume" in refused(*line.split(), "--key", "k"), line
    run(*LINE, "--resume")
    assert sum(map(keys, PATHS), []) == list(range(12))
    run("sort", "a.h5", "-o", "out.h5", "--key", "k")
