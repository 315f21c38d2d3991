#!/usr/bin/env python3
"""Times librowsort's CPU back end beside NumPy on one core, and checks every result against NumPy's."""

import argparse
import ctypes
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SIZE, POINTER, INT = ctypes.c_size_t, ctypes.c_void_p, ctypes.c_int

# In the order of rowsort_type.
TYPES = [
    "int32",
    "uint32",
    "int64",
    "uint64",
    "int16",
    "uint16",
    "int8",
    "uint8",
    "float32",
    "float64",
    "float16",
]
LENGTHS = [8, 32, 100, 128, 256, 300, 1024, 4096, 1 << 16, 1 << 20, 1 << 24]
JOBS = {
    "keys": "a lone key, in place, against ndarray.sort",
    "fields": "a key, two float32 fields and int32 indices, against a stable argsort and take_along_axis",
    "uneven": "the fields job on rows of log-normal length with this median, against NumPy row by row",
    "reference": "600,000 x 100 int32 in 0..9999, as the keys job",
    "top-k": "the smallest hundredth of each row, in order and with indices, against argpartition alone",
    "first-axis": "the keys job along the first axis, into a new array, against numpy.sort",
    "quantiles": "three quantiles along the first axis, against numpy.quantile",
}
OPERATIONS = {"first-axis": 0, "top-k": 1, "quantiles": 2}  # as in rowsort_operation
QUANTILES = np.array([0.1, 0.5, 0.9])


class Key(ctypes.Structure):
    _fields_ = [
        ("struct_size", SIZE),
        ("input", POINTER),
        ("output", POINTER),
        ("type", INT),
        ("descending", INT),
        ("gaps", POINTER),
        ("gap_count", SIZE),
        ("nan_is_largest", INT),
    ]


class Field(ctypes.Structure):
    _fields_ = [("struct_size", SIZE), ("input", POINTER), ("output", POINTER), ("element_size", SIZE)]


class Job(ctypes.Structure):
    _fields_ = [
        ("struct_size", SIZE),
        ("device", INT),
        ("threads", INT),
        ("row_count", SIZE),
        ("row_length", SIZE),
        ("offsets", POINTER),
        ("element_count", SIZE),
        ("keys", ctypes.POINTER(Key)),
        ("key_count", SIZE),
        ("fields", ctypes.POINTER(Field)),
        ("field_count", SIZE),
        ("indices", POINTER),
        ("index_type", INT),
        ("stream", POINTER),
        ("workspace", POINTER),
        ("workspace_size", SIZE),
        ("gpu", INT),
        ("operation", INT),
        ("inner", SIZE),
        ("k", SIZE),
        ("output_offsets", POINTER),
        ("quantiles", POINTER),
        ("quantile_count", SIZE),
        ("quantile_method", INT),
        ("ties", INT),
        ("results", POINTER),
        ("result_type", INT),
        ("quantiles_are_float32", INT),
        ("propagate_gaps", INT),
        ("group_count", SIZE),
        ("group_offsets", POINTER),
        ("group_places", POINTER),
        ("longest_group", SIZE),
        ("window", SIZE),
    ]


@dataclass
class Problem:
    """A key and its fields: matrices, or vectors with offsets."""

    columns: list[Array]
    offsets: Array | None = None


class Library:
    def __init__(self, path: Path) -> None:
        self.functions = ctypes.CDLL(str(path.resolve()))
        self.functions.rowsort_last_error.restype = ctypes.c_char_p

    def call(self, name: str, *arguments: Any) -> None:
        if getattr(self.functions, name)(*map(ctypes.byref, arguments)) != 0:
            sys.exit(f"{name}: {self.functions.rowsort_last_error().decode()}")

    def method(self) -> str:
        name = ctypes.c_char_p()
        key = ctypes.pointer(Key(ctypes.sizeof(Key)))
        self.call("rowsort_method", Job(ctypes.sizeof(Job), keys=key, key_count=1), name)
        return (name.value or b"").decode()

    def bind(self, job: Job, outputs: list[Array]) -> Callable[[], list[Array]]:
        """Returns a function that runs the job and returns its outputs."""
        size = SIZE()
        self.call("rowsort_workspace_size", job, size)
        workspace = np.empty(size.value, np.uint8)

        def run() -> list[Array]:
            job.workspace, job.workspace_size = workspace.ctypes.data, workspace.size
            self.call("rowsort_sort", job)
            return outputs

        return run

    def prepare_operation(self, name: str, values: Array) -> Callable[[], list[Array]]:
        key = Key(ctypes.sizeof(Key), values.ctypes.data, None, TYPES.index(values.dtype.name))
        job = Job(ctypes.sizeof(Job), keys=ctypes.pointer(key), key_count=1, operation=OPERATIONS[name])
        if name == "top-k":
            job.row_count, job.row_length = values.shape
            job.k = kept_of(values)
            outputs = [
                np.empty((job.row_count, job.k), dtype) for dtype in (values.dtype, np.dtype(np.int32))
            ]
            key.output, job.indices = (output.ctypes.data for output in outputs)
            return self.bind(job, outputs)
        job.row_length, job.row_count = values.shape
        job.inner = job.row_count
        if name == "first-axis":
            output = np.empty_like(values)
            key.output = output.ctypes.data
        else:
            output = np.empty((len(QUANTILES), job.row_count))
            job.quantiles, job.quantile_count = QUANTILES.ctypes.data, len(QUANTILES)
            job.results, job.result_type = output.ctypes.data, TYPES.index("float64")
        return self.bind(job, [output])

    def prepare(self, problem: Problem) -> Callable[[], list[Array]]:
        """Returns a function that sorts the problem's columns in place."""
        key, *fields = problem.columns
        job = Job(ctypes.sizeof(Job), key_count=1, field_count=len(fields), element_count=key.size)
        job.keys = ctypes.pointer(
            Key(ctypes.sizeof(Key), key.ctypes.data, key.ctypes.data, TYPES.index(key.dtype.name))
        )
        job.fields = (Field * len(fields))(
            *(Field(ctypes.sizeof(Field), f.ctypes.data, f.ctypes.data, f.itemsize) for f in fields)
        )
        indices = [np.empty(key.shape, np.int32)] if fields else []
        if indices:
            job.indices = indices[0].ctypes.data
        if problem.offsets is None:
            job.row_count, job.row_length = key.shape
        else:
            job.row_count, job.offsets = len(problem.offsets) - 1, problem.offsets.ctypes.data
        return self.bind(job, problem.columns + indices)


def kept_of(values: Array) -> int:
    return max(int(values.shape[1]) // 100, 1)


def numpy_sort(problem: Problem) -> list[Array]:
    key = problem.columns[0]
    if len(problem.columns) == 1:
        key.sort()
        return [key]
    if problem.offsets is None:
        indices = key.argsort(kind="stable")
        return [np.take_along_axis(column, indices, -1) for column in problem.columns] + [indices]
    indices = np.concatenate([row.argsort(kind="stable") for row in np.split(key, problem.offsets[1:-1])])
    sources = indices + np.repeat(problem.offsets[:-1], np.diff(problem.offsets))
    return [column[sources] for column in problem.columns] + [indices]


def make_problem(job: str, type_name: str, length: int, elements: int) -> Problem:
    random = np.random.default_rng(length)
    if job == "reference":
        return Problem([random.integers(0, 10_000, (600_000, 100), np.int32)])
    row_count = max(1, elements // length)
    shape: tuple[int, ...] = (
        (length, row_count) if job in ("first-axis", "quantiles") else (row_count, length)
    )
    offsets = None
    if job == "uneven":
        lengths = random.lognormal(np.log(length), 0.6, row_count).round().astype(np.int64)
        offsets = np.concatenate([[0], lengths.cumsum()])
        shape = (int(offsets[-1]),)
    key: Array
    if type_name.startswith("float"):
        key = random.standard_normal(shape).astype(type_name)
        key[key == 0] = 0  # NumPy leaves the order of the two zeros open
    else:
        limits = np.iinfo(type_name)
        key = random.integers(limits.min, limits.max, shape, np.dtype(type_name), endpoint=True)
    fields = [random.random(shape, np.float32) for _ in range(2 if job in ("fields", "uneven") else 0)]
    return Problem([key, *fields], offsets)


def measure(library: Library, original: Problem, repeats: int) -> Sequence[float]:
    """The least thread CPU time, per element in nanoseconds, of rowsort and of NumPy, which take turns."""
    ours, theirs = (Problem([c.copy() for c in original.columns], original.offsets) for _ in range(2))
    contenders = [(ours, library.prepare(ours)), (theirs, lambda: numpy_sort(theirs))]
    best = [float("inf")] * 2
    for _ in range(repeats):
        results = []
        for i, (problem, sort) in enumerate(contenders):
            for column, unsorted in zip(problem.columns, original.columns, strict=True):
                column[...] = unsorted
            start = time.thread_time_ns()
            results.append(sort())
            best[i] = min(best[i], (time.thread_time_ns() - start) / original.columns[0].size)
        if not all(np.array_equal(a, b) for a, b in zip(*results, strict=True)):
            sys.exit("rowsort's result differs from NumPy's")
    return best


def measure_operation(library: Library, name: str, values: Array, repeats: int) -> Sequence[float]:
    """As `measure`, for the jobs that leave their input alone."""
    peers: dict[str, Callable[[], Any]] = {
        "top-k": lambda: values.argpartition(kept_of(values) - 1),
        "first-axis": lambda: np.sort(values, 0),
        "quantiles": lambda: np.quantile(values, QUANTILES, 0),
    }
    ours = library.prepare_operation(name, values)
    best = [float("inf")] * 2
    for _ in range(repeats):
        for i, run in enumerate((ours, peers[name])):
            start = time.thread_time_ns()
            run()
            best[i] = min(best[i], (time.thread_time_ns() - start) / values.size)
    if name == "top-k":
        indices = values.argsort(kind="stable")[:, : kept_of(values)]
        expected = [np.take_along_axis(values, indices, 1), indices]
    else:
        expected = [np.quantile(values.astype(float), QUANTILES, 0) if name == "quantiles" else peers[name]()]
    if not all(np.array_equal(a, b) for a, b in zip(ours(), expected, strict=True)):
        sys.exit("rowsort's result differs from NumPy's")
    return best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="jobs:\n" + "\n".join(f"  {name:10} {text}" for name, text in JOBS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--library", type=Path, default=Path(__file__).parent.parent / "build/librowsort.so")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["reference", "keys"])
    parser.add_argument("--types", nargs="+", choices=TYPES, default=["int32", "float32", "int64", "float64"])
    parser.add_argument("--lengths", nargs="+", type=int, default=LENGTHS)
    parser.add_argument("--elements", type=int, default=1 << 23, help="in each job, unless one row is longer")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if min(options.repeats, *options.lengths) < 1:
        parser.error("--repeats and --lengths must be at least 1")
    if not options.library.is_file():
        parser.error(f"{options.library} does not exist; build it, or give --library")

    library = Library(options.library)
    print(f"rowsort ({library.method()}) and NumPy {np.__version__}, in ns per element")
    print(f"{'job':10} {'type':8} {'length':>9} {'rowsort':>8} {'NumPy':>8} {'speed-up':>8}")
    for job in options.jobs:
        cases = [(name, length) for name in options.types for length in options.lengths]
        for name, length in [("int32", 100)] if job == "reference" else cases:
            problem = make_problem(job, name, length, options.elements)
            if job in OPERATIONS:
                ours, theirs = measure_operation(library, job, problem.columns[0], options.repeats)
            else:
                ours, theirs = measure(library, problem, options.repeats)
            print(f"{job:10} {name:8} {length:9} {ours:8.2f} {theirs:8.2f} {theirs / ours:8.2f}", flush=True)


if __name__ == "__main__":
    main()
