"""What bench_files.py times. A case is a job and a contender, and its name is "JOB: CONTENDER"."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from file_inputs import (
    CORES,
    Workspace,
    draw_floats,
    draw_records,
    draw_weather,
    make_compressed,
    make_daily,
    make_drawn,
    make_generated,
)
from file_peers import DECILES, NEIGHBOURS, QUARTILES

PEERS = str(Path(__file__).with_name("file_peers.py"))
MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n"]

CP, CP_AND_SYNC, VERIFY, DUCKDB = "cp", "cp and sync", "verify", "DuckDB"
DEVICES = ["rowsort auto", "rowsort cpu", "rowsort gpu"]
BASELINES = ["baseline auto", "baseline cpu", "baseline gpu"]
DEFAULTS = ["rowsort synced", "rowsort cpu, synced", VERIFY]
WRITES = ["rowsort unmapped", "rowsort in place"]
SCRIPTS = ["h5py + NumPy", "h5py + CuPy"]
RANKS = ["rowsort cpu, 4 ranks", "rowsort gpu, 4 ranks", "rowsort cpu, 1 thread", "h5py + NumPy, MPI"]
FOUR_CORES = "rowsort auto, 4 cores"


@dataclass(frozen=True)
class Job:
    name: str
    contenders: Sequence[str]
    sort: str = ""
    work: str = "rows"  # names the check, and what the peers do
    duckdb_memory: str = ""


@dataclass(frozen=True)
class Source:
    """An input, and the jobs that share it."""

    make: Callable[[Workspace], list[Path]]
    jobs: Sequence[Job]
    on_tmpfs: bool = False


def list_sources(scale: float, records: int) -> list[Source]:
    def scaled(count: int) -> int:
        return max(1, round(count * scale))

    def matrix(rows: int, options: str = "", files: int = 1) -> Callable[[Workspace], list[Path]]:
        return partial(make_generated, f"--rows={scaled(rows)} {options}", files=files)

    def floats(length: int, *sides: int) -> Callable[[Workspace], list[Path]]:
        return partial(make_drawn, partial(draw_floats, sides), length)

    def catalogue(count: int, files: int = 1) -> Callable[[Workspace], list[Path]]:
        return partial(make_drawn, draw_records, scaled(count), files=files)

    plain = [*DEVICES, *BASELINES]
    rows = [CP, *plain, *RANKS, *SCRIPTS]
    copies, table = [CP, CP_AND_SYNC], "--key id --carry /"
    small = f"{table} --memory 512M"
    catalogue_jobs = [
        Job(
            "catalogue 512M",
            [*copies, *plain, FOUR_CORES, *DEFAULTS, *WRITES, DUCKDB],
            small,
            "table",
            "2GB",
        ),
        Job("catalogue", [*plain, *DEFAULTS, *WRITES, DUCKDB, *SCRIPTS], table, "table", "16GB"),
    ]
    quartiles = f"--axis 0 --only --quantiles {','.join(map(str, QUARTILES))}"
    climate_jobs = [
        Job("climate", [*copies, *plain, *DEFAULTS, *WRITES, *SCRIPTS], "--axis 0", "time"),
        Job("climate quartiles", [*plain, *DEFAULTS, *SCRIPTS], quartiles, "quartiles"),
    ]
    waiting = [*plain, FOUR_CORES, "rowsort synced"]
    large_jobs = [
        Job("large", [*copies, *waiting], table, "table"),
        Job("large GPU 4G", ["rowsort gpu"], f"{table} --gpu-memory 4G", "table"),
        Job("large 32G", ["rowsort cpu"], f"{table} --memory 32G", "table"),
    ]
    weather = partial(make_drawn, partial(draw_weather, (scaled(360), 720)), 3650)
    weather_jobs = [
        Job("weather", [CP, *waiting], "--axis 0", "chunked time"),
        Job("weather quartiles", waiting, quartiles, "chunked quartiles"),
    ]
    deciles = f"--key keys --group-by dayofyear(time) --quantiles {','.join(map(str, DECILES))}"
    daily_jobs = [
        Job("daily 5", [CP, *DEVICES, FOUR_CORES, VERIFY], f"{deciles} --window 5", "window 5"),
        Job("daily 31", [*DEVICES, FOUR_CORES], f"{deciles} --window 31", "window 31"),
    ]
    nearest = f"--top {NEIGHBOURS} --indices order --only"
    gzip = "--type float32 --distribution gamma --chunk-rows 2500 --compress gzip:4"
    return [
        Source(catalogue(records), catalogue_jobs),
        Source(catalogue(records // 10), [Job("catalogue tenth", [CP, *plain], small, "table")]),
        Source(catalogue(records, 16), [Job("16 files", [CP, *plain, VERIFY], f"{small} --concat", "table")]),
        Source(catalogue(4 * records), large_jobs),
        Source(
            partial(make_compressed, catalogue(records)), [Job("snapshot", [CP, *waiting], table, "table")]
        ),
        Source(partial(make_compressed, weather), weather_jobs),
        Source(partial(make_daily, 30, (scaled(360), 720)), daily_jobs),
        Source(floats(3650, scaled(360), 720), climate_jobs),
        Source(
            floats(scaled(1000), 1_000_000),
            [Job("distances", [CP, *plain, *DEFAULTS, *SCRIPTS], nearest, "nearest")],
        ),
        Source(matrix(10_000_000), [Job("keys", [*rows, CP_AND_SYNC, *DEFAULTS, *WRITES])]),
        Source(
            matrix(2_500_000, "--type float32 --fields 2"),
            [Job("fields", rows, "--key keys --carry / --indices order")],
        ),
        Source(matrix(5_000_000, gzip), [Job("gzip", [CP, *plain, *RANKS, "h5py + NumPy"])]),
        Source(matrix(40_000_000), [Job("shards", [*plain, VERIFY], "--shards")], on_tmpfs=True),
        Source(matrix(1_000_000), [Job("tenth", plain)]),
        Source(matrix(1_000), [Job("tiny", plain)]),
        Source(matrix(2_500_000), [Job("one file", plain)]),
        Source(matrix(2_500, files=1000), [Job("many files", plain)]),
        Source(
            partial(make_generated, f"--rows=1 --cols={scaled(4_300_000_000)} --type=uint16"),
            [Job("long row", [CP, "rowsort auto", VERIFY], work="long row")],
        ),
    ]


@cache
def has_gpu(program: str) -> bool:
    version = subprocess.check_output([program, "--version"], text=True)
    return shutil.which("nvidia-smi") is not None and "built without" not in version


def can_run(contender: str, rowsort: str, baseline: str | None) -> bool:
    program = baseline if contender.startswith("baseline") else rowsort
    modules = {DUCKDB: ["duckdb", "pyarrow"], "h5py + CuPy": ["cupy"], "h5py + NumPy, MPI": ["mpi4py"]}
    if not program or not all(map(importlib.util.find_spec, modules.get(contender, []))):
        return False
    return "gpu" not in contender or has_gpu(program)


@dataclass(frozen=True)
class Commands:
    timed: list[str]
    before: Sequence[str] = ()


def commands_for(
    job: Job, contender: str, paths: Sequence[Path], rowsort: str, baseline: str | None
) -> Commands:
    """They run in the inputs' folder, and leave their outputs in out/ and their report in report.json."""
    inputs = [path.name for path in paths]
    outputs = [f"out/{name}" for name in inputs]
    options = [*job.sort.split(), "--quiet", "--report=report.json"]
    sort = ["sort", *inputs, "-o", "out/", *options]
    unsynced = [rowsort, *sort, "--no-sync"]
    copy = ["cp", "--reflink=never", *inputs, "out/"]
    peer, files = [sys.executable, PEERS], [inputs[0], outputs[0], f"--work={job.work}"]
    if contender == "rowsort in place":
        return Commands([rowsort, "sort", *outputs, "--in-place", *options, "--no-sync"], before=copy)
    if contender == VERIFY:
        against = [f"--against={name}" for name in inputs]
        return Commands([rowsort, "verify", *outputs, *against, *options], before=unsynced)
    lines = {
        CP: copy,
        CP_AND_SYNC: ["sh", "-c", '"$@" && sync out/*', "sh", *copy],
        "rowsort synced": [rowsort, *sort],
        "rowsort cpu, synced": [rowsort, *sort, "--device=cpu"],
        FOUR_CORES: [
            "taskset",
            "--cpu-list",
            ",".join(map(str, sorted(os.sched_getaffinity(0))[:4])),
            *unsynced,
        ],
        "rowsort unmapped": ["env", "ROWSORT_MAPPED_WRITES=0", *unsynced],
        "rowsort cpu, 1 thread": [*unsynced, "--device=cpu", "--threads=1"],
        "h5py + NumPy": [*peer, "numpy", *files],
        "h5py + CuPy": [*peer, "cupy", *files],
        "h5py + NumPy, MPI": [*MPIRUN, str(CORES), *peer, "mpi", *files],
        DUCKDB: [*peer, "duckdb", "parquet", "out/sorted.parquet", f"--memory={job.duckdb_memory}"],
    }
    for device in ("auto", "cpu", "gpu"):
        lines[f"rowsort {device}"] = [*unsynced, f"--device={device}"]
        lines[f"rowsort {device}, 4 ranks"] = [*MPIRUN, "4", *unsynced, f"--device={device}"]
        lines[f"baseline {device}"] = [str(baseline), *unsynced[1:], f"--device={device}"]
    return Commands(lines[contender])
