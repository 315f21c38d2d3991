"""Seeded random jobs. ROWSORT_SEEDS sets how many."""

import os
import random

import h5py
import pytest
from oracle import sort_and_check
from random_jobs import draw_job

pytestmark = pytest.mark.each_stack


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROWSORT_SEEDS", "80"))))
def test_a_random_job_matches_numpy(seed, device):
    draw = random.Random(seed)
    layout = {
        "libver": (draw.choice(["earliest", "v110"]), "v110"),
        "userblock_size": draw.choice([0, 0, 1024]),
    }
    with h5py.File("in.h5", "w", track_order=draw.random() < 0.5, **layout) as file:
        options = [*draw_job(draw, file), "--threads", draw.randint(1, 3)]
    options += draw.choice([[], [], [], [], ["--memory", "1M"], ["--memory", "300K"]])
    sort_and_check(*options, ranks=draw.choice([1, 1, 1, 1, 2, 3, 5]), device=device)
