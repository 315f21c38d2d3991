#!/usr/bin/env python3
"""Times librowsort's CPU back end beside its fastest peer on one core, and checks every result.

The peers are NumPy's default and stable sorts, and bottleneck, which the ranks and median jobs need.
"""

import argparse
import ctypes
import itertools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
    "fields": "a key, two float32 fields and int32 indices, against argsort and take_along_axis",
    "uneven": "the fields job on rows of log-normal length with this median, against NumPy row by row",
    "reference": "600,000 x 100 int32 in 0..9999, as the keys job",
    "argsort": "int64 indices alone, against argsort",
    "top-1": "the smallest of each row and its index, against argmin alone",
    "top-k": "the smallest hundredth of each row, in order and with indices, against argpartition alone",
    "ranks": "average ranks, against bottleneck's nanrankdata",
    "median": "each row's median, against bottleneck's nanmedian and numpy.median",
    "first-axis": "the keys job along the first axis, into a new array, against numpy.sort",
    "quantiles": "three quantiles along the first axis, against numpy.quantile",
}
PATTERNS = {
    "random": "uniform integers or normal floats",
    "sorted": "those in order",
    "reversed": "those in falling order",
    "swaps": "sorted, and then one key in 1,000 changes places with any other",
    "tail": "sorted but for the last hundredth",
    "jitter": "sorted, with each key up to 3 places off",
    "two-runs": "each half is sorted",
    "4-values": "0 to 3",
    "outlier": "close values, and in each row one that is far off",
}
SORT, TOP_K, QUANTILES, RANKS = range(4)  # as in rowsort_operation
THREE_QUANTILES, MEDIAN = np.array([0.1, 0.5, 0.9]), np.array([0.5])
KINDS: tuple[Any, ...] = ("quicksort", "stable")  # the first is NumPy's default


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


@dataclass
class Contest:
    """Ways to do one job. `reset` restores the input before each of them."""

    ours: Callable[[], list[Array]]
    peers: dict[str, Callable[[], Any]]
    expected: list[Array]
    reset: Callable[[], None] = lambda: None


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

    def prepare_operation(
        self, values: Array, operation: int, axis: int = 1, **outputs: Array
    ) -> Callable[[], list[Array]]:
        """Takes the job's `indices`, `results` and `quantiles`, and the key's `output`."""
        addresses = {name: array.ctypes.data for name, array in outputs.items()}
        key = Key(ctypes.sizeof(Key), values.ctypes.data, addresses.pop("output", None), type_of(values))
        job = Job(ctypes.sizeof(Job), keys=ctypes.pointer(key), key_count=1, operation=operation, **addresses)
        job.row_length, job.row_count = values.shape[axis], values.shape[1 - axis]
        job.inner = job.row_count if axis == 0 else 1
        if "indices" in outputs:
            job.index_type = type_of(outputs["indices"])
        if "results" in outputs:
            job.result_type = type_of(outputs["results"])
        if operation == TOP_K:
            job.k = outputs["indices"].shape[1]
        if operation == QUANTILES:
            job.quantile_count = len(outputs.pop("quantiles"))
        return self.bind(job, list(outputs.values()))

    def prepare(self, problem: Problem) -> Callable[[], list[Array]]:
        """Returns a function that sorts the problem's columns in place."""
        key, *fields = problem.columns
        job = Job(ctypes.sizeof(Job), key_count=1, field_count=len(fields), element_count=key.size)
        job.keys = ctypes.pointer(Key(ctypes.sizeof(Key), key.ctypes.data, key.ctypes.data, type_of(key)))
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


def type_of(array: Array) -> int:
    return TYPES.index(array.dtype.name)


def numpy_sort(problem: Problem, kind: Any) -> list[Array]:
    key = problem.columns[0]
    if len(problem.columns) == 1:
        key.sort(kind=kind)
        return [key]
    if problem.offsets is None:
        indices = key.argsort(kind=kind)
        return [np.take_along_axis(column, indices, -1) for column in problem.columns] + [indices]
    indices = np.concatenate([row.argsort(kind=kind) for row in np.split(key, problem.offsets[1:-1])])
    sources = indices + np.repeat(problem.offsets[:-1], np.diff(problem.offsets))
    return [column[sources] for column in problem.columns] + [indices]


def make_keys(pattern: str, type_name: str, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """The pattern runs along the last axis."""
    length, is_float = shape[-1], type_name.startswith("float")
    keys: Array
    if pattern == "4-values":
        return random.integers(0, 4, shape).astype(type_name)
    if pattern == "outlier":
        steps = random.integers(0, 2 ** min(20, 4 * np.dtype(type_name).itemsize), shape)
        keys = (1 + steps * float(np.finfo(type_name).eps) if is_float else steps).astype(type_name)
        keys[..., length // 3] = np.finfo(type_name).min if is_float else np.iinfo(type_name).max - 1
        return keys
    if is_float:
        keys = random.standard_normal(shape).astype(type_name)
        keys[keys == 0] = 0  # NumPy leaves the order of the two zeros open
    else:
        limits = np.iinfo(type_name)
        keys = random.integers(limits.min, limits.max, shape, np.dtype(type_name), endpoint=True)
    end = {"random": 0, "tail": length - 1 - length // 100, "two-runs": length // 2}.get(pattern, length)
    keys[..., :end].sort()
    if pattern == "two-runs":
        keys[..., end:].sort()
    elif pattern == "reversed":
        keys = keys[..., ::-1].copy()
    elif pattern == "jitter":
        keys = np.take_along_axis(keys, np.argsort(np.arange(length) + 4 * random.random(shape)), -1)
    elif pattern == "swaps":
        for row in keys.reshape(-1, length):
            places = random.choice(length, min(length, 2 + length // 2000 * 2), replace=False)
            row[places] = row[places[::-1]]
    return keys


def make_problem(job: str, pattern: str, type_name: str, length: int, elements: int) -> Problem:
    random = np.random.default_rng(length)
    if job == "reference":
        return Problem([random.integers(0, 10_000, (600_000, 100), np.int32)])
    shape: tuple[int, ...] = (max(1, elements // length), length)
    offsets = None
    if job == "uneven":
        lengths = random.lognormal(np.log(length), 0.6, shape[0]).round().astype(np.int64)
        offsets = np.concatenate([[0], lengths.cumsum()])
        shape = (int(offsets[-1]),)
    fields = [random.random(shape, np.float32) for _ in range(2 if job in ("fields", "uneven") else 0)]
    return Problem([make_keys(pattern, type_name, shape, random), *fields], offsets)


def sort_contest(library: Library, original: Problem) -> Contest:
    """For the jobs that work in place."""
    problem = Problem([column.copy() for column in original.columns], original.offsets)

    def reset() -> None:
        for column, unsorted in zip(problem.columns, original.columns, strict=True):
            column[...] = unsorted

    expected = [result.copy() for result in numpy_sort(problem, "stable")]
    peers: dict[str, Callable[[], Any]] = {kind: partial(numpy_sort, problem, kind) for kind in KINDS}
    return Contest(library.prepare(problem), peers, expected, reset)


def order_contest(library: Library, job: str, values: Array) -> Contest:
    peers: dict[str, Callable[[], Any]]
    if job == "first-axis":
        values = values.T.copy()
        peers = {kind: partial(np.sort, values, 0, kind) for kind in KINDS}
        ours = library.prepare_operation(values, SORT, 0, output=np.empty_like(values))
        return Contest(ours, peers, [np.sort(values, 0)])
    order = values.argsort(kind="stable")
    if job == "argsort":
        peers = {kind: partial(np.argsort, values, 1, kind) for kind in KINDS}
        return Contest(library.prepare_operation(values, SORT, indices=np.empty_like(order)), peers, [order])
    k = max(values.shape[1] // 100, 1) if job == "top-k" else 1
    peers = (
        {"argmin": partial(values.argmin, 1)}
        if k == 1
        else {"argpartition": partial(values.argpartition, k - 1)}
    )
    kept, indices = np.take_along_axis(values, order[:, :k], 1), order[:, :k].astype(np.int32)
    ours = library.prepare_operation(
        values, TOP_K, output=np.empty_like(kept), indices=np.empty_like(indices)
    )
    return Contest(ours, peers, [kept, indices])


def statistics_contest(library: Library, job: str, values: Array) -> Contest:
    peers: dict[str, Callable[[], Any]]
    if job == "quantiles":
        values = values.T.copy()
        expected = np.quantile(values.astype(float), THREE_QUANTILES, 0)
        ours = library.prepare_operation(
            values, QUANTILES, 0, results=np.empty_like(expected), quantiles=THREE_QUANTILES
        )
        return Contest(ours, {"quantile": partial(np.quantile, values, THREE_QUANTILES, 0)}, [expected])
    import bottleneck

    if job == "ranks":
        peers = {"bottleneck": partial(bottleneck.nanrankdata, values, 1)}
        ours = library.prepare_operation(values, RANKS, results=np.empty(values.shape))
        return Contest(ours, peers, [peers["bottleneck"]()])
    peers = {"bottleneck": partial(bottleneck.nanmedian, values, 1), "median": partial(np.median, values, 1)}
    ours = library.prepare_operation(values, QUANTILES, results=np.empty(len(values)), quantiles=MEDIAN)
    return Contest(ours, peers, [np.quantile(values.astype(float), 0.5, 1)])


def make_contest(library: Library, job: str, problem: Problem) -> Contest:
    if job in ("keys", "fields", "uneven", "reference"):
        return sort_contest(library, problem)
    make = statistics_contest if job in ("ranks", "median", "quantiles") else order_contest
    return make(library, job, problem.columns[0])


def measure(contest: Contest, repeats: int) -> dict[str, int]:
    """The least thread CPU time, in nanoseconds, of rowsort and of each peer. They take turns."""
    contenders, best = {"rowsort": contest.ours, **contest.peers}, dict[str, int]()
    for _ in range(repeats):
        for name, run in contenders.items():
            contest.reset()
            start = time.thread_time_ns()
            results = run()
            elapsed = time.thread_time_ns() - start
            best[name] = min(best.get(name, elapsed), elapsed)
            if name == "rowsort" and not all(
                np.array_equal(a, b) for a, b in zip(results, contest.expected, strict=True)
            ):
                sys.exit("rowsort's result differs from its peer's")
            del results
        # A peer that is far behind another only takes time.
        fastest = min(best[name] for name in contest.peers)
        contenders = {
            name: run for name, run in contenders.items() if name == "rowsort" or best[name] < 3 * fastest
        }
    return best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n\n".join(
            f"{title}:\n" + "\n".join(f"  {name:10} {text}" for name, text in choices.items())
            for title, choices in (("jobs", JOBS), ("patterns", PATTERNS))
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--library", type=Path, default=Path(__file__).parent.parent / "build/librowsort.so")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["reference", "keys"])
    parser.add_argument("--patterns", nargs="+", choices=[*PATTERNS, "all"], default=["random"])
    parser.add_argument("--types", nargs="+", choices=TYPES, default=["int32", "float32", "int64", "float64"])
    parser.add_argument("--lengths", nargs="+", type=int, default=LENGTHS)
    parser.add_argument("--elements", type=int, default=1 << 20, help="in each job, unless one row is longer")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    if min(options.repeats, *options.lengths) < 1:
        parser.error("--repeats and --lengths must be at least 1")
    if not options.library.is_file():
        parser.error(f"{options.library} does not exist; build it, or give --library")

    library = Library(options.library)
    patterns = list(PATTERNS) if "all" in options.patterns else options.patterns
    print(f"rowsort ({library.method()}) and NumPy {np.__version__}, in ns per element")
    print(f"{'job':10} {'pattern':8} {'type':8} {'length':>9} {'rowsort':>8} {'peer':>8} {'speed-up':>8}")
    for job in options.jobs:
        cases = list(itertools.product(patterns, options.types, options.lengths))
        for pattern, name, length in [("random", "int32", 100)] if job == "reference" else cases:
            problem = make_problem(job, pattern, name, length, options.elements)
            times = measure(make_contest(library, job, problem), options.repeats)
            ours, peer = times.pop("rowsort"), min(times, key=times.__getitem__)
            size = problem.columns[0].size
            figures = f"{ours / size:8.2f} {times[peer] / size:8.2f} {times[peer] / ours:8.2f}"
            print(f"{job:10} {pattern:8} {name:8} {length:9} {figures}  {peer}", flush=True)


if __name__ == "__main__":
    main()
