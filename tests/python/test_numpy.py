"""What only NumPy's arrays can be, and what a call does on the CPU."""

import contextlib
import gc
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kinds import assert_same_bits

import rowsort


@pytest.mark.parametrize("dtype", [">i2", ">u4", ">f2", ">f8", ">M8[s]"])
def test_byte_swapped_arrays_keep_their_dtype(dtype):
    x = np.random.default_rng(0).integers(1, 2000, (5, 40)).astype(dtype)
    assert_same_bits(rowsort.sort(x), np.sort(x))
    assert_same_bits(rowsort.top_k(x, 3, mode="smallest")[0], np.sort(x)[:, :3])
    for result in rowsort.sort_by(x, x):
        assert_same_bits(result, np.sort(x))


@pytest.mark.parametrize("dtype", ["M8[D]", "m8[ns]"])
def test_nat_goes_last(dtype):
    x = np.array([5, "NaT", -3, 7], dtype)
    assert_same_bits(rowsort.sort(x), np.sort(x))
    assert_same_bits(rowsort.sort(x, descending=True), x[[3, 0, 2, 1]])
    assert rowsort.top_k(x, 4, mode="smallest")[1].tolist() == [2, 0, 3, 1]
    np.testing.assert_array_equal(rowsort.rank(x), [2, np.nan, 1, 3])


def test_read_only_unaligned_and_mapped_arrays(tmp_path):
    values = np.array([3.0, 1.0, 2.0])
    values.tofile(tmp_path / "values")
    records = np.zeros(3, [("tag", "u1"), ("value", "f8")])
    records["value"] = values
    unaligned = np.frombuffer(b"x" + values.tobytes(), offset=1)
    for x in (unaligned, records["value"], np.memmap(tmp_path / "values", float, "r")):
        assert_same_bits(rowsort.sort(x), np.sort(values))


def test_fields_of_any_fixed_size():
    records = np.array(
        [(3, 1j, "c"), (1, 2j, "aaa"), (2, 3j, "bb")], [("k", ">i4"), ("z", "c8"), ("s", ">U3")]
    )
    fields = (records, records["z"], records["s"])
    for result, field in zip(rowsort.sort_by(records["k"], *fields)[1:], fields, strict=True):
        assert_same_bits(result, field[[1, 2, 0]])


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
@pytest.mark.parametrize("axis", range(3))
def test_a_dense_array_is_not_copied(order, axis):
    x = np.random.default_rng(0).random((100, 110, 120)).transpose(order)
    rowsort.set_num_threads(1)
    tracemalloc.start()
    try:
        rowsort.top_k(x, 1, axis=axis)
        rowsort.nanquantile(x, 0.5, axis=axis)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        rowsort.set_num_threads(None)
    assert 0 < peak < x.nbytes / 10


def test_other_threads_run_during_a_call():
    """With so long a switch interval, this thread gets its turn only if the other gives up the GIL."""
    x = np.random.default_rng(0).random(4_000_000)
    results, interval = [], sys.getswitchinterval()
    rowsort.set_num_threads(1)
    rowsort.sort(x[:2])
    sys.setswitchinterval(100)
    try:
        thread = threading.Thread(target=lambda: results.append(rowsort.sort(x)))
        thread.start()
        was_sorting = not results
        thread.join()
    finally:
        sys.setswitchinterval(interval)
        rowsort.set_num_threads(None)
    assert was_sorting
    assert_same_bits(results[0], np.sort(x))


def test_calls_from_several_threads():
    arrays = [np.random.default_rng(seed).random((50, 3000)) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for x, indices in zip(arrays, pool.map(rowsort.argsort, arrays), strict=True):
            assert_same_bits(indices, x.argsort(kind="stable"))


def test_the_limit_on_threads(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    limits = [rowsort.get_num_threads()]
    for setting in ("3,1", "many", "64"):
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        limits.append(rowsort.get_num_threads())
    rowsort.set_num_threads(2)
    limits.append(rowsort.get_num_threads())
    rowsort.set_num_threads(None)
    assert limits == [6, 3, 6, 6, 2]


def test_a_call_uses_as_many_threads_as_it_may(monkeypatch):
    """Each thread has its own part of the workspace, so the workspace's size counts them."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)))
    x, sizes = np.zeros((1000, 1000), np.float32), []
    for limit in (1, 2, 100):
        rowsort.set_num_threads(limit)
        rowsort.nanquantile(x, 0.5, axis=1)
        tracemalloc.start()
        rowsort.nanquantile(x, 0.5, axis=1)
        sizes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    rowsort.set_num_threads(None)
    assert [round((size - sizes[0]) / (sizes[1] - sizes[0])) + 1 for size in sizes] == [1, 2, 6]


def test_calls_leak_nothing():
    x, offsets = np.asfortranarray(np.random.default_rng(0).random((300, 3))), np.array([0, 2, 300])

    def call_everything():
        rowsort.sort(x), rowsort.argsort(x), rowsort.rank(x), rowsort.sort_by((x, x), x)
        rowsort.top_k(x[:, 0], 400, offsets=offsets), rowsort.nanquantile(x, [0.1, 0.5], axis=1)
        for refused in (
            lambda: rowsort.top_k(x, 400),
            lambda: rowsort.sort_by((x, x * 1j), x),
            lambda: rowsort.nanquantile(x, 2, axis=1),
        ):
            with contextlib.suppress(TypeError, ValueError):
                refused()

    def counts():
        for _ in range(300):
            call_everything()
        gc.collect()
        return np.array([sys.getallocatedblocks(), *map(sys.getrefcount, (x, x.dtype, offsets, None))])

    counts()
    assert np.abs(counts() - counts()).max() < 100


def test_importing_loads_neither_torch_nor_cuda():
    program = """
import sys, numpy, rowsort
assert rowsort.sort(numpy.array([2, 1])).tolist() == [1, 2]
assert not {"torch", "cupy"} & set(sys.modules)
assert "libcuda" not in open("/proc/self/maps").read()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
