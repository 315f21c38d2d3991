#!/usr/bin/env python3
"""Kills sorts with SIGKILL at seeded random moments, resumes them, and checks the outputs against NumPy."""

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from file_peers import Arrays, sort_block

SORT = "--key keys --carry / --indices order --resume --quiet --report report.json"
MATRIX, TABLE, PIECE = "--rows 20000", "--rows 1 --cols 2000000", "--rows 1 --cols 500000"
GZIP = f"{MATRIX} --chunk-rows 100 --compress gzip:1"
BATCHES, ON_DISK = "--batch-size 256K", "--memory 7M --batch-size 512K"


@dataclass(frozen=True)
class Job:
    generate: str
    sort: str
    files: int = 1
    # What a run on one rank must report, or the trials would not be of what their name says.
    levels: range = range(1)
    spills: bool = False


JOBS = {
    "contiguous": Job(MATRIX, BATCHES),
    "gzip": Job(GZIP, BATCHES),
    "shards": Job(MATRIX, f"{BATCHES} --shards"),
    "gzip shards": Job(GZIP, f"{BATCHES} --shards"),
    "scratch": Job(f"{MATRIX} --chunk-rows 20000", f"{BATCHES} --memory 8M"),
    "table in memory": Job(TABLE, f"{BATCHES} --memory 100M", levels=range(1, 2)),
    "table on disk": Job(TABLE, ON_DISK, levels=range(1, 2), spills=True),
    "table in levels": Job(TABLE, "--memory 2M --batch-size 64K", levels=range(3, 9), spills=True),
    "table gzip shards": Job(TABLE, f"{ON_DISK} --compress gzip:1 --shards", levels=range(1, 9), spills=True),
    "concat": Job(PIECE, f"{ON_DISK} --concat", 4, range(1, 2), spills=True),
    "concat in place": Job(PIECE, f"{ON_DISK} --concat --in-place", 4, range(1, 2), spills=True),
}


def children_of(process: int) -> list[int]:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def run_until(line: list[str], ranks: int, delay: float) -> bool:
    """Kills every rank `delay` seconds into the work. Returns whether the run ended first."""
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)] if ranks > 1 else []
    started = time.time_ns()
    with subprocess.Popen(
        [*launcher, *line], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and lock_time() < started:
            time.sleep(0.001)
        with contextlib.suppress(subprocess.TimeoutExpired):
            if run.wait(delay) != 0:
                sys.exit(f"a run failed by itself: {run.communicate()[1]}")
            return True
        for rank in children_of(run.pid) if launcher else [run.pid]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(rank, signal.SIGKILL)
        return run.wait() == 0


def lock_time() -> int:
    """When a run last took a partial folder."""
    times = [0]
    with contextlib.suppress(FileNotFoundError):
        times += (path.stat().st_mtime_ns for path in Path("out").glob("*.partial/lock"))
    return max(times)


def read(path: Path) -> Arrays:
    with h5py.File(path) as file:
        return {name: file[name][...] for name in file}


def sort_with_numpy(inputs: list[Path]) -> list[Arrays]:
    """What each output should hold."""
    pieces = [read(path) for path in inputs]
    joined = {name: np.concatenate([piece[name] for piece in pieces], axis=1) for name in pieces[0]}
    parts = {name: np.hsplit(values, len(inputs)) for name, values in sort_block(joined, slice(None)).items()}
    return [{name: values[n] for name, values in parts.items()} for n in range(len(inputs))]


def holds(path: Path, wanted: Arrays) -> bool:
    found = read(path)
    return found.keys() == wanted.keys() and all(np.array_equal(found[name], wanted[name]) for name in wanted)


class Trials:
    """One job's files, in the current folder."""

    def __init__(self, name: str, rowsort: str) -> None:
        self.name, self.job = name, JOBS[name]
        self.inputs = [Path(f"{n}.h5") for n in range(self.job.files)]
        self.outputs = ["out" / path for path in self.inputs]
        for n, path in enumerate(self.inputs):
            options = ["--fields=1", f"--seed={n}", "--quiet", *self.job.generate.split()]
            subprocess.run([rowsort, "generate", "-o", path, *options], check=True)
        self.originals = [path.read_bytes() for path in self.inputs]
        self.wanted = sort_with_numpy(self.inputs)
        self.in_place = "--in-place" in self.job.sort
        files = self.outputs if self.in_place else [*self.inputs, "-o", "out/"]
        self.line = [rowsort, "sort", *map(str, files), *SORT.split(), *self.job.sort.split()]

    def require(self, condition: bool, fault: str) -> None:
        if not condition:
            sys.exit(f"{self.name}: {fault}")

    def reset(self) -> None:
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        for path in self.inputs if self.in_place else []:
            shutil.copy(path, "out")

    def time_whole_run(self) -> float:
        self.reset()
        began = time.perf_counter()
        subprocess.run(self.line, check=True)
        seconds = time.perf_counter() - began
        (result,) = json.loads(Path("report.json").read_text())["files"]
        levels, spills = (
            sum(entry["name"] == "split" for entry in result["passes"]),
            result["spilled_bytes"] > 0,
        )
        self.require(levels in self.job.levels and spills == self.job.spills, f"it ran otherwise: {result}")
        return seconds

    def count_named_outputs(self) -> int:
        named = 0
        for path, original, wanted in zip(self.outputs, self.originals, self.wanted, strict=True):
            self.require(path.exists() or not self.in_place, "an input is gone")
            if path.exists() and path.read_bytes() != original:
                self.require(holds(path, wanted), "a wrong output has its name")
                named += 1
        return named

    def check_result(self) -> None:
        self.require(self.count_named_outputs() == len(self.outputs), "an output is missing")
        self.require([path.read_bytes() for path in self.inputs] == self.originals, "an input has changed")


def try_job(trials: Trials, kills: int, draw: random.Random) -> Counter[str]:
    whole_run = trials.time_whole_run()
    counts: Counter[str] = Counter()
    while counts["kills"] < kills:
        trials.reset()
        while not run_until(trials.line, draw.choice([1, 1, 2, 3]), draw.uniform(0, whole_run)):
            counts["kills"] += 1
            trials.count_named_outputs()
            if counts["kills"] == kills:
                subprocess.run(trials.line, check=True)
                break
        trials.check_result()
        counts["right outputs"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--rowsort", type=Path, default=Path("build/rowsort"), help="the program")
    parser.add_argument("--kills", type=int, default=200, help="in all")
    parser.add_argument("--seed", type=int, default=0, help="of the moments and rank counts")
    parser.add_argument("--jobs", default="", metavar="PATTERN", help=f"chooses among: {', '.join(JOBS)}")
    settings = parser.parse_args()
    rowsort, draw = str(settings.rowsort.resolve()), random.Random(settings.seed)
    names = [name for name in JOBS if re.search(settings.jobs, name)]
    if not names:
        parser.error(f"no job's name matches {settings.jobs}")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            counts = try_job(Trials(name, rowsort), max(1, settings.kills // len(names)), draw)
            print(
                f"{name}: {counts['kills']} kills, {counts['right outputs']} right results, none wrong",
                flush=True,
            )


if __name__ == "__main__":
    main()
