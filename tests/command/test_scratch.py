"""Chunks that cross the rows go through the scratch file, whose cells any tiles may cut."""

import os

import numpy as np
import pytest
from harness import report, sort
from matrices import FIELDS, awkward, write
from oracle import sort_and_check
from test_tables import pass_names

REPORT = ["--report", "report.json"]


@pytest.mark.parametrize("seed", range(12))
def test_any_tiles_and_a_stop(seed):
    random = np.random.default_rng(seed)
    dims = random.integers(2, 5)
    shape = tuple(random.integers(0.8 * 120_000 ** (1 / dims), 1.2 * 120_000 ** (1 / dims), dims).tolist())
    axis = int(random.integers(dims))
    chunks = tuple(int(random.integers(side * 0.6, side + 1)) for side in shape)
    chunks = (*chunks[:axis], int(random.integers(1, 4)), *chunks[axis + 1 :])
    write(storage={"chunks": chunks}, keys=awkward(shape, "f4", seed), tag=awkward(shape, "u1"))
    options = [*FIELDS, "--axis", axis, "--memory", "500K", "--batch-size", f"{random.integers(5, 40)}K"]
    options += ["--top", "7"] * (seed % 3 == 0) + ["--threads", "1", "--resume"]
    sort(*options, fault=f"pwrite:{random.integers(40, 120)}:usr1", status=75)
    assert os.path.exists("out.h5.partial/scratch")
    sort_and_check(*options, *REPORT, ranks=1 + seed % 2)
    assert report()["files"][0]["resumed_units"] > 0


@pytest.mark.parametrize(
    ("shape", "chunks", "axis"), [((40_000, 50), (40_000, 1), 1), ((4000, 1000), (3, 1000), 0)]
)
def test_narrow_tiles_need_no_write_for_each_element(shape, chunks, axis):
    write(storage={"chunks": chunks}, keys=awkward(shape, "f4"))
    sort_and_check("--axis", axis, "--memory", "8M", "--threads", "1", *REPORT, fault="pwrite:5000:kill")
    assert pass_names() == ["unpack", "sort", "pack"]
