#!/usr/bin/env python3
"""Measures the installed Python package beside PyTorch, CuPy and NumPy, and prints Markdown tables.

gpu and cpu give each job's time and peak memory, and check every contender's result against rowsort's.
overhead gives the time that a call adds to the C library's, which it calls in a build of the same source.
windows gives the speed of quantiles by day of year, and torch the calls in which rowsort.torch does worst.
"""

import argparse
import ctypes
import itertools
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import rowsort
import rowsort.torch
from bench_cpu import SIZE, TYPES, Field, Key, Library
from bench_cpu import Job as CJob

Function = Callable[[Any], Any]
QUANTILES = [0.1, 0.5, 0.9]


@dataclass
class Job:
    """Each function returns the one array that is compared. `like_numpy` serves NumPy and CuPy."""

    title: str
    shapes: dict[str, tuple[int, int]]
    ours: Function
    with_torch: Function
    like_numpy: Function


def smallest(x: Any, k: int) -> Any:
    candidates = x.argpartition(k - 1, axis=1)[:, :k]
    values = np.take_along_axis(x, candidates, 1)
    return np.take_along_axis(values, values.argsort(axis=1), 1)


def top_k_job(k: int, shapes: dict[str, tuple[int, int]]) -> Job:
    return Job(
        f"`top_k`, k = {k}",
        shapes,
        lambda x: rowsort.top_k(x, k, mode="smallest")[0],
        lambda x: torch.topk(x, k, largest=False).values,
        partial(smallest, k=k),
    )


def argsort_job(shapes: dict[str, tuple[int, int]]) -> Job:
    return Job(
        "`argsort`",
        shapes,
        rowsort.argsort,
        lambda x: torch.argsort(x, stable=True),
        lambda x: np.argsort(x, kind="stable"),
    )


def sort_job(axis: int, shapes: dict[str, tuple[int, int]]) -> Job:
    return Job(
        "`sort`" + (", axis 0" if axis == 0 else ""),
        shapes,
        partial(rowsort.sort, axis=axis),
        lambda x: torch.sort(x, axis).values,
        partial(np.sort, axis=axis),
    )


JOBS = [
    sort_job(1, {"gpu": (600_000, 100), "cpu": (40_000, 100)}),
    sort_job(0, {"gpu": (365, 200_000), "cpu": (365, 10_000)}),
    argsort_job({"gpu": (16_384, 4096), "cpu": (1024, 4096)}),
    argsort_job({"gpu": (256, 151_936), "cpu": (32, 151_936)}),
    top_k_job(10, {"gpu": (65_536, 1024), "cpu": (16_384, 1024)}),
    top_k_job(100, {"gpu": (64, 1_000_000), "cpu": (16, 1_000_000)}),
    Job(
        "3 quantiles, axis 0",
        {"gpu": (50, 200_000), "cpu": (50, 200_000)},
        lambda x: rowsort.nanquantile(x, QUANTILES, axis=0),
        lambda x: torch.quantile(x, x.new_tensor(QUANTILES), 0),
        lambda x: np.quantile(x, QUANTILES, axis=0),  # NumPy passes CuPy's arrays on to CuPy
    ),
]


SMALL_CALLS: dict[str, Function] = {
    "sort": rowsort.sort,
    "argsort": rowsort.argsort,
    "sort_by": lambda x: rowsort.sort_by(x, x),
    "top_k": lambda x: rowsort.top_k(x, 8),
    "nanquantile": lambda x: rowsort.nanquantile(x, 0.5, axis=1),
    "rank": rowsort.rank,
    "torch.sort": rowsort.torch.sort,
    "torch.topk": lambda x: rowsort.torch.topk(x, 8),
}
HALF = ctypes.c_double(0.5)


def to_host(array: Any) -> Any:
    return array.cpu().numpy() if isinstance(array, torch.Tensor) else getattr(array, "get", lambda: array)()


def resident_bytes(name: str) -> int:
    return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def peak_bytes(function: Function, x: Any) -> int:
    """The most that one call holds beyond its input, results included."""
    if isinstance(x, torch.Tensor) and x.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function(x)
        return int(torch.cuda.max_memory_allocated() - before)
    if isinstance(x, np.ndarray | torch.Tensor):
        ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse pages that are resident already
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = resident_bytes("VmRSS")
        function(x)
        return resident_bytes("VmHWM") - before
    import cupy

    pool, sizes = cupy.cuda.MemoryPool(), [0]

    def allocate(size: int) -> Any:
        memory = pool.malloc(size)
        sizes.append(pool.used_bytes())
        return memory

    with cupy.cuda.using_allocator(allocate):
        function(x)
    return max(sizes)


def median_seconds(call: Callable[[], Any], on_gpu: bool, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        if on_gpu:
            torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def with_one_thread(function: Function, x: Any) -> Any:
    rowsort.set_num_threads(1)
    result = function(x)
    rowsort.set_num_threads(None)
    return result


def compare(device: str) -> None:
    on_gpu = device == "gpu"
    names = ["rowsort", "PyTorch", "CuPy"] if on_gpu else ["rowsort", "PyTorch", "rowsort, 1 thread", "NumPy"]
    print(f"| Job | Shape | {' | '.join(names)} |\n" + "|---" * (2 + len(names)) + "|")
    for job in JOBS:
        torch.manual_seed(0)
        x = torch.randn(job.shapes[device], device="cuda" if on_gpu else "cpu")
        if on_gpu:
            import cupy

            contenders = [(job.ours, x), (job.with_torch, x), (job.like_numpy, cupy.from_dlpack(x))]
        else:
            host = x.numpy()
            contenders = [
                (job.ours, host),
                (job.with_torch, x),
                (partial(with_one_thread, job.ours), host),
                (job.like_numpy, host),
            ]
        expected, cells = to_host(job.ours(x)), []
        for name, (function, array) in zip(names, contenders, strict=True):
            # The peers round their quantiles differently.
            tolerance = 1e-5 if "quantiles" in job.title else 0
            result = to_host(function(array))  # this also warms it up
            if result.shape != expected.shape or np.abs(result - expected).max() > tolerance:
                sys.exit(f"{job.title}: the result of {name} differs from rowsort's")
            seconds = median_seconds(partial(function, array), on_gpu, 9 if on_gpu else 3)
            cells.append(f"{seconds * 1e3:.3g} ({peak_bytes(function, array) / 1e6:,.0f})")
        print(f"| {job.title} | {x.shape[0]:,} x {x.shape[1]:,} | {' | '.join(cells)} |", flush=True)


def host_microseconds(calls: list[Callable[[], Any]]) -> list[float]:
    """The calls take turns, in bursts too short to fill a GPU's queue."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(41):
        for call, samples in zip(calls, times, strict=True):
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(100):
                call()
            samples.append((time.perf_counter() - start) * 1e4)
    return [statistics.median(samples) for samples in times]


def address(array: Any) -> int:
    if isinstance(array, torch.Tensor):
        return int(array.data_ptr())
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def same_job_in_c(name: str, x: Any, outputs: Any) -> CJob:
    """The job of a function in `SMALL_CALLS`, which writes to the outputs that it returned."""
    float32, is_torch = TYPES.index("float32"), name.startswith("torch")
    key = Key(ctypes.sizeof(Key), address(x), None, float32, "top" in name, nan_is_largest=is_torch)
    job = CJob(ctypes.sizeof(CJob), keys=ctypes.pointer(key), key_count=1, index_type=TYPES.index("int64"))
    job.row_count, job.row_length = x.shape
    if name == "sort":
        key.output = address(outputs)
    elif name == "argsort":
        job.indices = address(outputs)
    elif name == "sort_by":
        key.output, job.field_count = address(outputs[0]), 1
        job.fields = ctypes.pointer(Field(ctypes.sizeof(Field), address(x), address(outputs[1]), 4))
    elif name in ("nanquantile", "rank"):
        job.operation, job.results, job.result_type = 3, address(outputs), float32
        if name == "nanquantile":
            job.operation, job.quantiles, job.quantile_count = 2, ctypes.addressof(HALF), 1
    else:
        key.output, job.indices = map(address, outputs)
        if "top" in name:
            job.operation, job.k = 1, outputs[0].shape[1]
    return job


def overhead(library: Library, name: str, x: Any, on_gpu: bool) -> float:
    """The whole Python call, less the C library's two calls for the same job, on buffers that exist."""
    function = SMALL_CALLS[name]
    outputs = function(x)
    job, size = same_job_in_c(name, x, outputs), SIZE()
    job.device = on_gpu
    library.call("rowsort_workspace_size", job, size)
    workspace = torch.empty(size.value, dtype=torch.uint8, device="cuda" if on_gpu else "cpu")
    job.workspace, job.workspace_size = address(workspace), size.value
    arrays = outputs if isinstance(outputs, tuple) else (outputs,)
    expected = [to_host(array).copy() for array in arrays]
    for array in arrays:
        array[...] = -1
    library.call("rowsort_sort", job)
    if not all(np.array_equal(to_host(a), b) for a, b in zip(arrays, expected, strict=True)):
        sys.exit(f"{name}: the C library's result differs from Python's")

    job_pointer, size_pointer, c = ctypes.byref(job), ctypes.byref(size), library.functions

    def call_both(first: Any, second: Any) -> None:
        first(job_pointer, size_pointer)
        second(job_pointer)

    whole, in_c, ctypes_alone = host_microseconds(
        [
            partial(function, x),
            partial(call_both, c.rowsort_workspace_size, c.rowsort_sort),
            partial(call_both, c.rowsort_version, c.rowsort_version),  # which ignores its arguments
        ]
    )
    return whole - (in_c - ctypes_alone)


def print_overheads(library: Library) -> None:
    x = torch.randn(4, 64)
    arrays = [("NumPy", x.numpy(), np, False), ("PyTorch, CPU", x, torch, False)]
    if torch.cuda.is_available():
        import cupy

        arrays += [("PyTorch, GPU", x.cuda(), torch, True), ("CuPy", cupy.asarray(x.numpy()), cupy, True)]
    print(f"| Function | {' | '.join(kind for kind, *_ in arrays)} |\n" + "|---" * (1 + len(arrays)) + "|")
    for name in SMALL_CALLS:
        cells = [
            f"{overhead(library, name, array, on_gpu):.1f}" if "torch" not in name or module is torch else ""
            for _, array, module, on_gpu in arrays
        ]
        print(f"| `rowsort.{name}` | {' | '.join(cells)} |", flush=True)
    times = host_microseconds([partial(module.empty_like, array) for _, array, module, _ in arrays])
    print(f"| The array library's `empty_like` | {' | '.join(f'{one:.1f}' for one in times)} |", flush=True)


def print_windows() -> None:
    """Two quantiles by day of year over 30 years of a seasonal cycle with noise, on one core and a GPU."""
    days = np.arange("1991", "2021", dtype="M8[D]")
    labels = (days - days.astype("M8[Y]")).astype(int)
    cycle = torch.from_numpy(280 + 10 * np.cos(2 * np.pi * labels / 365.25)).float()[:, None]
    sizes = {"cpu": 1024} | ({"cuda": 64_800} if torch.cuda.is_available() else {})
    print(f"| Window | {' | '.join(sizes)} |\n" + "|---" * (1 + len(sizes)) + "|")
    arrays = [
        cycle.to(device) + 3 * torch.randn(len(days), size, device=device) for device, size in sizes.items()
    ]
    for window in (1, 5, 31, 91):
        options: Any = {"q": [0.1, 0.9], "axis": 0, "method": "median_unbiased"}
        function, cells = partial(rowsort.nanquantile, groups=labels, window=window, **options), []
        for x in arrays:
            result, host = to_host(function(x))[..., -64:], to_host(x[:, -64:]).astype(np.float64)
            for day in (0, 1, 59, 180, 364, 365):
                places = (np.flatnonzero(labels == day)[:, None] + np.arange(window) - window // 2).ravel()
                expected = np.quantile(host[places[(places >= 0) & (places < len(days))]], **options)
                if not np.array_equal(result[:, day], expected.astype(np.float32)):
                    sys.exit(f"window {window}: day {day} differs from NumPy's")
            seconds = median_seconds(partial(with_one_thread, function, x), x.is_cuda, 5)
            cells.append(f"{seconds / x.numel() * 1e9:.3g}")
        print(f"| {window} | {' | '.join(cells)} |", flush=True)


def print_worst_torch_calls() -> None:
    """Each figure is that of a burst of calls, which waits only at its end, as a model does."""
    device, ratios = "cuda" if torch.cuda.is_available() else "cpu", []
    shapes = [(rows, length) for rows in (1, 32, 1024) for length in (8, 64, 256, 1024, 4096, 50_257)]
    calls: dict[str, Callable[[Any, Any], Any]] = {
        "sort": lambda module, x: module.sort(x).values,
        "argsort": lambda module, x: module.argsort(x, stable=True),
        "topk, k = 1": lambda module, x: module.topk(x, 1).values,
        "topk, k = 8": lambda module, x: module.topk(x, 8).values,
        "topk, k = 8, with a gradient": lambda module, x: module.topk(x, 8).values,
        "quantile": lambda module, x: module.quantile(x, 0.9, -1),
    }

    def burst(call: Callable[[], Any], count: int) -> None:
        for _ in range(count):
            call()

    for (name, call), shape in itertools.product(calls.items(), shapes):
        if device == "cpu" and shape[0] * shape[1] > 2**21:
            continue
        x = torch.randn(shape, device=device, requires_grad="gradient" in name)
        torch.testing.assert_close(call(rowsort.torch, x), call(torch, x))
        count = max(2, min(50, 2**20 // x.numel()))
        ours, theirs = (
            median_seconds(partial(burst, partial(call, module, x), count), x.is_cuda, 9) / count * 1e6
            for module in (rowsort.torch, torch)
        )
        ratios.append(
            (ours / theirs, f"| {name} | {shape[0]:,} x {shape[1]:,} | {ours:.1f} | {theirs:.1f} |")
        )
    slower = [line for ratio, line in sorted(ratios, reverse=True) if ratio > 1.1]
    print(f"On {device}, {len(slower)} of {len(ratios)} calls take over 1.1 times PyTorch's time.\n")
    print("| Call | Shape | rowsort, µs | PyTorch, µs |", "|---|---|---|---|", *slower, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=["gpu", "cpu", "overhead", "windows", "torch"])
    parser.add_argument("--library", type=Path, default=Path(__file__).parent.parent / "build/librowsort.so")
    options = parser.parse_args()
    tables = options.tables
    if "overhead" in tables and not options.library.is_file():
        parser.error(f"{options.library} does not exist; build it, or give --library")
    if "gpu" in tables and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {rowsort.get_num_threads()} threads")
    for table in tables:
        if table == "overhead":
            print("\nMicroseconds added to the library's call\n")
            print_overheads(Library(options.library))
        elif table == "windows":
            print("\nNanoseconds for each element of the input\n")
            print_windows()
        elif table == "torch":
            print_worst_torch_calls()
        else:
            print(f"\nMilliseconds (peak MB) on the {table.upper()}\n")
            compare(table)


if __name__ == "__main__":
    main()
