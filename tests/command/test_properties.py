"""Seeded random jobs. ROWSORT_SEEDS sets how many."""

import os
import random

import file_formats
import pytest
from oracle import sort_and_check
from random_jobs import draw_job

pytestmark = pytest.mark.each_stack


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROWSORT_SEEDS", "80"))))
def test_a_random_job_matches_numpy(seed, device):
    draw = random.Random(seed)
    with file_formats.create("in.h5", **file_formats.draw_properties(draw)) as file:
        options = [*draw_job(draw, file), "--threads", draw.randint(1, 3)]
    options += draw.choice([[], [], [], [], ["--memory", "1M"], ["--memory", "300K"]])
    sort_and_check(*options, ranks=draw.choice([1, 1, 1, 1, 2, 3, 5]), device=device)
