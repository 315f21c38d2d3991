"""Batches along a time axis that are so wide that several threads read, sort and write each one."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import report, sort
from matrices import read, write

pytestmark = pytest.mark.threads
OPTIONS = ["--axis", "0", "--key", "keys", "--threads", "8", "--memory", "48M", "--report", "report.json"]


def write_time_series(shape=(301, 61, 929), *, with_field=False):
    keys = np.random.default_rng(0).integers(200, size=shape).astype("f4")
    write(keys=keys, **({"vector": np.stack([keys + 1, -keys], axis=-1).astype("i2")} if with_field else {}))
    return keys


def assert_batches_were_shared():
    assert all(rank["workers"] == 2 and rank["threads"] == 8 for rank in report()["ranks"])


@pytest.mark.parametrize("ranks", [1, 2])
def test_keys_fields_and_indices(ranks, device):
    keys = write_time_series(with_field=True)
    sort(*OPTIONS, "--carry", "vector", "--indices", "order", ranks=ranks, device=device)
    assert_batches_were_shared()
    order = np.argsort(keys, axis=0, kind="stable")
    assert np.array_equal(read("out.h5", "order"), order)
    assert np.array_equal(read("out.h5"), np.take_along_axis(keys, order, 0))
    vectors = np.take_along_axis(read("in.h5", "vector"), order[..., None], 0)
    assert np.array_equal(read("out.h5", "vector"), vectors)


@pytest.mark.parametrize("damaged", [False, True])
def test_resume_believes_each_part_by_its_checksum(damaged):
    keys = write_time_series()
    plain = {"ROWSORT_MAPPED_WRITES": "0"}
    # A batch takes 301 writes, and the fourth cannot begin before two are done.
    sort(*OPTIONS, fault="pwrite:1000:kill", status=-9, env=plain)
    if damaged:
        with h5py.File("out.h5.partial/output.h5", "r") as file:
            last_step = file["keys"].id.get_offset() + keys[:-1].nbytes
        with open("out.h5.partial/output.h5", "r+b") as file:
            file.seek(last_step)
            assert file.read(keys[-1].nbytes).strip(b"\0")
            file.seek(last_step)
            file.write(bytes(keys[-1].nbytes))
    sort(*OPTIONS, "--resume")
    assert (report()["files"][0]["resumed_units"] == 0) == damaged
    assert np.array_equal(read("out.h5"), np.sort(keys, axis=0))


@pytest.mark.parametrize("call", ["pread", "pwrite"])
def test_a_failure_in_one_part_ends_the_job(call):
    write_time_series()
    result = sort(*OPTIONS, fault=f"{call}:400:fail", status=3, env={"ROWSORT_MAPPED_WRITES": "0"})
    assert Path("fault-happened").exists() and not os.path.exists("out.h5")
    assert f"cannot {call[1:]}" in result.stderr
