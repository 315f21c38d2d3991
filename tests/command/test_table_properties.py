"""Seeded random jobs whose rows are too long for a batch. ROWSORT_SEEDS sets how many."""

import os
import random

import h5py
import pytest
from harness import SMALL_GPU, report
from oracle import sort_and_check
from random_jobs import draw_job, draw_long_rows


@pytest.mark.each_stack
@pytest.mark.parametrize("seed", range(int(os.environ.get("ROWSORT_SEEDS", "60"))))
def test_a_random_job_with_long_rows_matches_numpy(seed, device):
    draw = random.Random(seed)
    with h5py.File("in.h5", "w") as file:
        options = [*draw_job(draw, file, draw_long_rows), "--threads", draw.randint(1, 3)]
    options.remove("--verify")
    options += ["--memory", draw.choice(["24K", "24K", "30K"]), *SMALL_GPU, "--report", "report.json"]
    sort_and_check(*options, ranks=draw.choice([1, 1, 1, 1, 2, 3]), device=device)
    assert "runs" in [step["name"] for step in report()["files"][0]["passes"]]
