"""Seeded random jobs: verify accepts each output, and refuses it once one element has changed.

ROWSORT_SEEDS sets how many.
"""

import os
import random

import h5py
import numpy as np
import pytest
from harness import run, sort
from oracle import stored_bytes
from random_jobs import draw_job, draw_long_rows, draw_rows
from result_jobs import random_job

SEEDS = range(int(os.environ.get("ROWSORT_SEEDS", "12")))


def list_datasets(file):
    found = []
    file.visititems(lambda _, item: found.append(item) if getattr(item, "size", 0) else None)
    return found


def change_one_element(draw):
    with h5py.File("out.h5", "a") as file:
        dataset = draw.choice(list_datasets(file))
        data = stored_bytes(dataset).copy()
        element = data.reshape(-1, data.shape[-1])[draw.randrange(dataset.size)]
        element ^= 0x40  # in every byte, so that a NaN becomes a number
        dataset.id.write(h5py.h5s.ALL, h5py.h5s.ALL, data.view(f"V{data.shape[-1]}"), dataset.id.get_type())


def check_job(draw, options):
    options = [word for word in options if word not in ("--verify", "--shards")]
    sort(*options)
    how = ["--memory", draw.choice(["2G", "200K", "20K"]), "--threads", draw.randint(1, 3)]
    how += draw.choice([[], ["--batch-size", 1000], ["--batch-size", 5000]])
    ranks = draw.choice([1, 1, 1, 1, 1, 1, 1, 3])
    line = ["verify", "out.h5", "--recorded", *how]
    run(*line, status=2 if {"--write-ranks", "--only"} <= set(options) else 0)
    run(*line, "--against", "in.h5", ranks=ranks)
    with h5py.File("out.h5") as file:
        if not list_datasets(file):
            return
    change_one_element(draw)
    run(*line, "--against", "in.h5", ranks=ranks, status=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sort(seed):
    draw = random.Random(seed)
    with h5py.File("in.h5", "w") as file:
        options = draw_job(draw, file, draw_long_rows if seed % 2 else draw_rows)
        file["other"] = np.arange(5)
    check_job(draw, options[:-3])


@pytest.mark.parametrize("seed", SEEDS)
def test_another_result(seed):
    draw = random.Random(seed)
    job = random_job(seed, ["pad", "quantiles", "ranks"][seed % 3], draw.choice([50, 3000]))
    check_job(draw, job.options)
