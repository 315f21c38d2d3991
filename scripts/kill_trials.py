#!/usr/bin/env python3
"""Kills sorts with SIGKILL at seeded random moments, resumes them, and checks the outputs against NumPy."""

import argparse
import contextlib
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from file_checks import digest_rows as digest

SORT = ["--key", "keys", "--carry", "/", "--indices", "order", "--batch-size", "256K", "--resume", "--quiet"]
GZIP = ["--chunk-rows", "100", "--compress", "gzip:1"]
# How the input is generated, and what the sort adds.
ROUTES = {
    "contiguous": ([], []),
    "gzip": (GZIP, []),
    "shards": ([], ["--shards"]),
    "gzip shards": (GZIP, ["--shards"]),
    "scratch": (["--chunk-rows", "20000"], ["--memory", "8M"]),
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
    try:
        return Path("out.h5.partial/lock").stat().st_mtime_ns
    except FileNotFoundError:
        return 0


def try_route(route: str, rowsort: str, kills: int, draw: random.Random) -> Counter[str]:
    generate, extra = ROUTES[route]
    subprocess.run(
        [rowsort, "generate", "-o", "in.h5", "--rows=20000", "--fields=1", "--quiet", *generate], check=True
    )
    wanted, original = digest(Path("in.h5"), 0, 1, is_input=True), Path("in.h5").read_bytes()
    line = [rowsort, "sort", "in.h5", "-o", "out.h5", *SORT, *extra]
    began = time.perf_counter()
    subprocess.run(line, check=True)
    whole_run = time.perf_counter() - began
    counts: Counter[str] = Counter()
    while counts["kills"] < kills:
        subprocess.run(["rm", "-rf", "out.h5", "out.h5.shards"], check=True)
        while not run_until(line, draw.choice([1, 1, 2, 3]), draw.uniform(0, whole_run)):
            counts["kills"] += 1
            if Path("out.h5").exists() and digest(Path("out.h5"), 0, 1, is_input=False) != wanted:
                sys.exit(f"{route}: a kill left a wrong output under its name")
            if counts["kills"] == kills:
                subprocess.run(line, check=True)
                break
        if digest(Path("out.h5"), 0, 1, is_input=False) != wanted or Path("in.h5").read_bytes() != original:
            sys.exit(f"{route}: the result is wrong")
        counts["right outputs"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--rowsort", type=Path, default=Path("build/rowsort"), help="the program")
    parser.add_argument("--kills", type=int, default=200, help="in all")
    parser.add_argument("--seed", type=int, default=0, help="of the moments and rank counts")
    settings = parser.parse_args()
    rowsort, draw = str(settings.rowsort.resolve()), random.Random(settings.seed)
    for route in ROUTES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            counts = try_route(route, rowsort, max(1, settings.kills // len(ROUTES)), draw)
            print(
                f"{route}: {counts['kills']} kills, {counts['right outputs']} right outputs, none wrong",
                flush=True,
            )


if __name__ == "__main__":
    main()
