#!/usr/bin/env python3
"""Times rowsort file to file beside cp and h5py scripts, checks each output against NumPy, and plots it."""

import argparse
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from file_peers import digest

CORES = len(os.sched_getaffinity(0))
PEERS = Path(__file__).with_name("file_peers.py")
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n"]
Row = dict[str, Any]


@dataclass(frozen=True)
class Job:
    name: str
    rows: int
    generate: str = ""
    sort: str = ""
    files: int = 1
    in_memory: bool = False


GZIP = "--type float32 --distribution gamma --chunk-rows 2500 --compress gzip:4"
JOBS = [
    Job("keys", 10_000_000),
    Job("fields", 2_500_000, "--type float32 --fields 2", "--key keys --carry / --indices order"),
    Job("gzip", 5_000_000, GZIP),
    Job("shards", 40_000_000, sort="--shards", in_memory=True),
    Job("tenth", 1_000_000),
    Job("one file", 2_500_000),
    Job("many files", 2_500, files=1000),
]
WITH_PEERS = ["keys", "fields", "gzip"]


def contenders(
    job: Job, rowsort: str, inputs: list[str], out: Path, gpu: bool
) -> Iterator[tuple[str, list[str]]]:
    target = f"{out}/{Path(inputs[0]).name}"
    synced = [rowsort, "sort", *inputs, "-o", f"{out}/", "--quiet", f"--report={out}.json", *job.sort.split()]
    for device in ["gpu", "cpu"][not gpu :]:
        line = [*synced, "--no-sync", "--device", device]
        yield f"rowsort {device}", line
        if job.name in WITH_PEERS:
            yield f"rowsort {device}, 4 ranks", [*MPIRUN, "4", *line]
        if job.name == "keys":
            yield f"rowsort {device}, synced", [*synced, "--device", device]
    if job.name == "keys":
        yield "cp and sync", ["sh", "-c", 'cp --reflink=never "$0" "$1" && sync "$1"', inputs[0], target]
    if job.name not in WITH_PEERS:
        return
    yield "cp", ["cp", "--reflink=never", inputs[0], target]
    yield "rowsort cpu, 1 thread", [*synced, "--no-sync", "--device", "cpu", "--threads", "1"]
    peer = [sys.executable, str(PEERS)]
    yield "h5py + NumPy", [*peer, "numpy", inputs[0], target]
    if gpu and importlib.util.find_spec("cupy") and job.name != "gzip":
        yield "h5py + CuPy", [*peer, "cupy", inputs[0], target]
    if importlib.util.find_spec("mpi4py"):
        yield f"h5py + NumPy, {CORES} ranks", [*MPIRUN, str(CORES), *peer, "mpi", inputs[0], target]


def digests(pool: ProcessPoolExecutor, paths: Sequence[Path], sort_first: bool = False) -> list[int]:
    """One for each file of several, or for each part of one."""
    work = partial(digest, sort_first=sort_first)
    if len(paths) > 1:
        return list(pool.map(work, paths, [0] * len(paths), [1] * len(paths), chunksize=1 + len(paths) // 64))
    return list(pool.map(work, [paths[0]] * CORES, range(CORES), [CORES] * CORES))


def make_inputs(job: Job, rowsort: str, folder: Path, scale: float) -> list[Path]:
    paths = [folder / f"in{n:04}.h5" for n in range(job.files)]
    rows = max(1, round(job.rows * scale))
    subprocess.run(
        [rowsort, "generate", "-o", paths[0], f"--rows={rows}", "--quiet", *job.generate.split()], check=True
    )
    for path in paths[1:]:
        shutil.copy(paths[0], path)
    return paths


def measure(job: Job, settings: argparse.Namespace, pool: ProcessPoolExecutor, folder: Path) -> Iterator[Row]:
    inputs, out = make_inputs(job, settings.rowsort, folder, settings.scale), folder / "out"
    wanted = digests(pool, inputs, sort_first=True)
    gpu = "GPU" in subprocess.check_output(
        [settings.rowsort, "sort", inputs[0], "-o", out, "--dry-run", *job.sort.split()], text=True
    )
    for name, line in contenders(job, settings.rowsort, [str(path) for path in inputs], out, gpu):
        if settings.skip and re.search(settings.skip, f"{job.name}: {name}"):
            continue
        times: list[float] = []
        while len(times) < settings.repeats and sum(times) < settings.patience:
            out.mkdir()
            began = time.perf_counter()
            subprocess.run(line, check=True)
            times.append(time.perf_counter() - began)
            outputs = sorted(filter(Path.is_file, out.iterdir()), key=lambda path: (len(path.name), path))
            if not name.startswith("cp") and digests(pool, outputs) != wanted:
                sys.exit(f"{job.name}: the output of {name} is wrong")
            shutil.rmtree(out)
        row: Row = {"job": job.name, "contender": name, "seconds": statistics.median(times), "runs": times}
        if name.startswith("rowsort"):
            report = json.loads(Path(f"{out}.json").read_text())
            row["limiting_stage"] = report["limiting_stage"]
            row["rank_0"] = report["ranks"][0]
        yield row


def show(row: Row) -> None:
    detail = ""
    if "rank_0" in row:
        detail = f"  peak {row['rank_0']['peak_memory_bytes'] / 1e6:5.0f} MB, limit: {row['limiting_stage']}"
    print(
        f"{row['job']:11}{row['contender']:26}{row['seconds']:7.2f} s ({len(row['runs'])} runs){detail}",
        flush=True,
    )


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    jobs = [name for name in WITH_PEERS if any(row["job"] == name for row in rows)]
    figure = Figure(figsize=(4.4 * len(jobs), 3.4), layout="constrained")
    for axes, job in zip(figure.subplots(1, len(jobs), squeeze=False)[0], jobs, strict=True):
        shown = [row for row in rows if row["job"] == job and "sync" not in row["contender"]]
        shown.sort(key=lambda row: -row["seconds"])
        colours = ["tab:blue" if row["contender"].startswith("rowsort") else "silver" for row in shown]
        bars = axes.barh(
            [row["contender"] for row in shown], [row["seconds"] for row in shown], color=colours
        )
        axes.bar_label(bars, fmt="%.2f", padding=2)
        axes.margins(x=0.2)
        axes.set(title=job, xlabel="seconds, start-up included")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("files"), help="writes OUTPUT.json and .png"
    )
    parser.add_argument("--rowsort", default="build/rowsort", help="the program")
    parser.add_argument("--disk", type=Path, default=Path(), help="a folder with room for 8 GB")
    parser.add_argument("--tmpfs", type=Path, default=Path("/dev/shm"), help="a folder with room for 32 GB")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    parser.add_argument("--patience", type=float, default=5, help="seconds after which a run is not repeated")
    parser.add_argument("--jobs", default=",".join(job.name for job in JOBS), help="which to run")
    parser.add_argument("--skip", help="leaves out what this pattern matches in 'JOB: CONTENDER'")
    parser.add_argument("--plot-only", action="store_true", help="plots an earlier OUTPUT.json")
    settings = parser.parse_args()
    results = settings.output.with_suffix(".json")
    rows: list[Row] = json.loads(results.read_text()) if settings.plot_only else []
    with ProcessPoolExecutor(CORES) as pool:
        for job in (
            [] if settings.plot_only else (job for job in JOBS if job.name in settings.jobs.split(","))
        ):
            with tempfile.TemporaryDirectory(
                dir=settings.tmpfs if job.in_memory else settings.disk
            ) as folder:
                for row in measure(job, settings, pool, Path(folder).resolve()):
                    show(row)
                    rows.append(row)
                    results.write_text(json.dumps(rows, indent=1))
    if any(row["job"] in WITH_PEERS for row in rows):
        plot(rows, settings.output.with_suffix(".png"))


if __name__ == "__main__":
    main()
