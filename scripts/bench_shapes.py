#!/usr/bin/env python3
"""Compares rowsort's CPU time on one thread with h5py and NumPy's, over shapes, axes and chunk shapes.

The script holds the file in memory. Both times are of whole processes. The last column leaves out the start
of Python and its modules, and so hints at the ratio for a much larger file.
"""

import argparse
import json
import math
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

# One side of each is 0, and takes what is left of the elements.
SHAPES = [
    (0,),
    (0, 2),
    (2, 0),
    (0, 16),
    (0, 100),
    (100, 0),
    (0, 4096),
    (365, 0, 128),
    (0, 32, 32),
    (8, 0, 3, 50),
]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    shape: Shape
    axis: int
    chunks: Shape | None
    gzip: bool = False

    def __str__(self) -> str:
        storage = "x".join(map(str, self.chunks)) if self.chunks else "contiguous"
        return f"{'x'.join(map(str, self.shape))} axis {self.axis} {storage}{' gzip' * self.gzip}"


def fill_chunk(shape: Shape, axes: list[int], elements: int) -> Shape:
    """A chunk that takes all that it can of each axis in turn."""
    chunk = [1] * len(shape)
    for axis in axes:
        chunk[axis] = max(1, min(shape[axis], elements // math.prod(chunk)))
    return tuple(chunk)


def list_cases(elements: int) -> Iterator[Case]:
    for sides in SHAPES:
        shape = tuple(side or max(1, elements // math.prod(filter(None, sides))) for side in sides)
        for axis in range(len(shape)):
            others = [other for other in reversed(range(len(shape))) if other != axis]
            along = fill_chunk(shape, [axis, *others], 1 << 16)
            across = fill_chunk(shape, [*others, axis], 1 << 16)
            cube = tuple(min(side, round(2 ** (10 / len(shape)))) for side in shape)
            yield from (
                Case(shape, axis, chunks) for chunks in dict.fromkeys([None, along, across, cube, shape])
            )
            yield Case(shape, axis, across, gzip=True)


def write(path: Path, case: Case, values: object) -> None:
    filters = {"compression": "gzip", "compression_opts": 1, "shuffle": True} if case.gzip else {}
    with h5py.File(path, "w") as file:
        file.create_dataset("keys", data=values, chunks=case.chunks, **filters)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def script_start_seconds() -> float:
    """The least of a few, since the first also fills the page cache."""
    times = []
    for _ in range(3):
        began = children_seconds()
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # or its idle threads would count
        subprocess.run([sys.executable, "-c", "import h5py"], check=True, env=environment)
        times.append(children_seconds() - began)
    return min(times)


def measure(case: Case, settings: argparse.Namespace) -> tuple[float, float, bool]:
    """rowsort's seconds, the script's after its start, and whether rowsort used scratch."""
    with tempfile.TemporaryDirectory(dir=settings.disk) as name:
        source, output, report = (Path(name, file) for file in ("in.h5", "out.h5", "report.json"))
        write(source, case, np.random.default_rng(0).random(case.shape, np.float32))
        began = time.process_time()
        with h5py.File(source) as file:
            values = file["keys"][...]
        values.sort(axis=case.axis)
        write(output, case, values)
        script_seconds = time.process_time() - began
        output.unlink()

        line = [settings.rowsort, "sort", source, "-o", output, f"--axis={case.axis}", f"--report={report}"]
        line += [f"--memory={settings.memory}", "--threads=1", "--device=cpu", "--no-sync", "--quiet"]
        began = children_seconds()
        subprocess.run(line, check=True, timeout=settings.limit)
        seconds = children_seconds() - began
        with h5py.File(output) as file:
            if not np.array_equal(file["keys"][...], values):
                raise ValueError("the output is WRONG")
        return seconds, script_seconds, json.loads(report.read_text())["files"][0]["used_scratch"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="runs only the cases whose names this matches")
    add("--rowsort", default="build/rowsort", help="the program")
    add("--elements", type=int, default=1 << 24, help="float32 keys in each file")
    add("--memory", default="2G", help="rowsort's; less than the file shows the cost of scratch")
    add("--disk", type=Path, default=Path(), help="a folder for the files")
    add("--processes", type=int, default=1, help="cases that run at once")
    add("--limit", type=float, default=120, help="seconds after which a sort is ended, and has failed")
    settings = parser.parse_args()
    cases = [case for case in list_cases(settings.elements) if re.search(settings.pattern, str(case))]
    ratios: dict[bool, list[tuple[float, str]]] = {False: [], True: []}
    start = script_start_seconds()
    print(f"{'shape, axis and chunks':52} rowsort  script  ratio  without its start of {start:.3f} s")
    with ProcessPoolExecutor(settings.processes) as pool:
        futures = {pool.submit(measure, case, settings): str(case) for case in cases}
        for future in as_completed(futures):
            name = futures[future]
            if future.exception():
                print(f"{name:52} FAILED, {future.exception()}", flush=True)
                continue
            ours, work, scratch = future.result()
            theirs = start + work
            ratios[scratch].append((ours / theirs, name))
            figures = f"{ours:8.3f}{theirs:8.3f}{ours / theirs:7.2f}{ours / work:7.2f}"
            print(f"{name:52}{figures}{' scratch' * scratch}", flush=True)
    for scratch, found in ratios.items():
        if found:
            worst, name = max(found)
            print(
                f"{'With' if scratch else 'Without'} scratch, {sum(ratio > 1 for ratio, _ in found)} of "
                f"{len(found)} cases take longer than the script. The worst ratio is {worst:.2f}: {name}."
            )
    return int(sum(map(len, ratios.values())) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
