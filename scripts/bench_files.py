#!/usr/bin/env python3
"""Times rowsort file to file beside cp, h5py scripts and DuckDB, checks each output, and plots the times."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from typing import Any

from file_cases import CP, CP_AND_SYNC, DUCKDB, Commands, Job, Source, can_run, commands_for, list_sources
from file_checks import CHECKS
from file_inputs import CORES, Workspace, make_parquet

EPILOG = """A contender is left out if it needs a GPU, a Python module or a --baseline that is not there. On a
machine without a network, bring the wheel from `pip download --no-deps duckdb`, unpack it with
`python3 -m zipfile -e WHEEL FOLDER`, and add that folder to PYTHONPATH."""
PLOTTED_JOBS = ["keys", "fields", "gzip", "catalogue 512M", "catalogue", "climate"]
NOT_PLOTTED = "sync|unmapped|in place|verify|baseline|cores"
Row = dict[str, Any]
Case = tuple[Job, str]


class CaseFailed(Exception):
    pass


def choose_cases(source: Source, settings: argparse.Namespace) -> list[Case]:
    """With any case comes cp of the same input."""

    def is_chosen(job: Job, contender: str) -> bool:
        name = f"{job.name}: {contender}"
        return (
            (not settings.jobs or job.name in settings.jobs.split(","))
            and (not settings.cases or any(re.search(pattern, name) for pattern in settings.cases))
            and not (settings.skip and re.search(settings.skip, name))
            and can_run(contender, settings.rowsort, settings.baseline)
        )

    cases = [(job, contender) for job in source.jobs for contender in job.contenders]
    chosen = [case for case in cases if is_chosen(*case)]
    return [case for case in cases if case in chosen or (chosen and case[1] == CP)]


def run_timed(line: list[str], folder: Path, limit: float) -> Row:
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(["timeout", "-k5", str(limit), *line], cwd=folder, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if process.returncode != 0:
            raise CaseFailed(
                f"status {process.returncode} after {seconds:.1f} s: {errors.read()[-400:].strip()}"
            )
    return {"seconds": seconds, "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak": usage.ru_maxrss << 10}


def read_report(path: Path) -> Row:
    report = json.loads(path.read_text())
    return {
        # The kernel's figure for a child is never less than this script's own memory.
        "peak": max(rank["peak_memory_bytes"] for rank in report["ranks"]),
        "own_seconds": report["seconds"],
        "limiting_stage": report["limiting_stage"],
        "file_0": report["files"][0],
        "rank_0": report["ranks"][0],
    }


def run_once(job: Job, commands: Commands, space: Workspace, wanted: object, limit: float) -> Row:
    out, report = space.folder / "out", space.folder / "report.json"
    out.mkdir()
    try:
        if commands.before:
            run_timed(list(commands.before), space.folder, limit)
        report.unlink(missing_ok=True)
        run = run_timed(commands.timed, space.folder, limit)
        outputs = sorted(filter(Path.is_file, out.iterdir()), key=lambda path: (len(path.name), path))
        if wanted is not None and (
            not outputs or CHECKS[job.work].digest(space.pool, outputs, False) != wanted
        ):
            raise CaseFailed("the output is WRONG")
        return run | read_report(report) if report.exists() else run
    finally:
        shutil.rmtree(out)


def measure(
    source: Source, cases: list[Case], space: Workspace, settings: argparse.Namespace
) -> Iterator[Row]:
    inputs = source.make(space)
    if any(contender == DUCKDB for _, contender in cases):
        make_parquet(space.pool, inputs[0], space.folder / "parquet")
    # Or the inputs' write-back would compete with the timed runs.
    with subprocess.Popen(["sync", "--file-system", space.folder]):
        digests = {work: CHECKS[work].digest(space.pool, inputs, True) for work in {j.work for j, _ in cases}}
    cp_seconds = None
    for job, contender in cases:
        row: Row = {"job": job.name, "contender": contender}
        commands = commands_for(job, contender, inputs, settings.rowsort, settings.baseline)
        wanted = None if contender in (CP, CP_AND_SYNC) else digests[job.work]
        runs: list[Row] = []
        try:
            while len(runs) < settings.repeats and sum(run["seconds"] for run in runs) < settings.patience:
                runs.append(run_once(job, commands, space, wanted, settings.limit))
        except CaseFailed as failure:
            yield row | {"failure": str(failure)}
            continue
        times = [run["seconds"] for run in runs]
        seconds = statistics.median(times)
        cp_seconds = seconds if contender == CP else cp_seconds
        row |= runs[-1] | {"seconds": seconds, "runs": times, "peak": max(run["peak"] for run in runs)}
        yield row | {"times_cp": seconds / cp_seconds} if cp_seconds else row


def describe(row: Row) -> str:
    text = f"{row['job'] + ': ' + row['contender']:40}"
    if "failure" in row:
        return f"{text} FAILED, {row['failure']}"
    text += f"{row['seconds']:7.3f} s" + (f"{row['times_cp']:7.2f} x cp" if "times_cp" in row else "")
    text += f"  ({len(row['runs'])} runs, CPU {row['cpu_seconds']:.1f} s"
    text += ")" if row["contender"] in (CP, CP_AND_SYNC) else f", peak {row['peak'] / 1e6:.0f} MB)"
    if "rank_0" in row:
        rank = row["rank_0"]
        times = [(entry["name"], entry["seconds"]) for entry in row["file_0"].get("passes", [])]
        if row["contender"] == "rowsort in place":
            times.append(("read-back", rank["stage_seconds"]["verify"] / max(1, rank["workers"])))
        times.append(("in all", row["own_seconds"]))
        text += f"  {rank['device']}, limit {row['limiting_stage']}; "
        text += ", ".join(f"{name} {seconds:.2f}" for name, seconds in times)
    return text


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in rows if "seconds" in row and not re.search(NOT_PLOTTED, row["contender"])]
    jobs = [name for name in PLOTTED_JOBS if any(row["job"] == name for row in rows)]
    if not jobs:
        return
    lines, columns = (len(jobs) + 2) // 3, min(3, len(jobs))
    figure = Figure(figsize=(4.4 * columns, 3.4 * lines), layout="constrained")
    for number, job in enumerate(jobs):
        axes = figure.add_subplot(lines, columns, number + 1)
        shown = sorted((row for row in rows if row["job"] == job), key=lambda row: -row["seconds"])
        colours = ["tab:blue" if row["contender"].startswith("rowsort") else "silver" for row in shown]
        bars = axes.barh(
            [row["contender"] for row in shown], [row["seconds"] for row in shown], color=colours
        )
        axes.bar_label(bars, fmt="%.2f", padding=2)
        axes.margins(x=0.2)
        axes.set(title=job, xlabel="seconds, start-up included")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def program(name: str) -> str:
    found = shutil.which(name)
    if not found:
        raise argparse.ArgumentTypeError(f"there is no program {name}")
    return os.path.abspath(found)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=EPILOG, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="PATTERN", help="runs only the cases whose 'JOB: CONTENDER' one matches")
    add("--skip", metavar="PATTERN", help="leaves out the cases that this matches")
    add("--jobs", help="runs only these jobs, with commas between their names")
    add("--list", action="store_true", help="prints the chosen cases, and runs none")
    add("-o", "--output", type=Path, default=Path("files"), help="writes OUTPUT.json and .png")
    add("--rowsort", type=program, default="build/rowsort", help="the program")
    add("--baseline", type=program, help="an earlier release's program, to time beside it")
    add("--disk", type=Path, default=Path(), help="a folder with room for 45 GB")
    add("--tmpfs", type=Path, default=Path("/dev/shm"), help="a folder with room for 32 GB")
    add("--records", type=float, default=1e8, help="of the catalogue, at 36 bytes each")
    add("--scale", type=float, default=1, help="multiplies the size of every input")
    add("--repeats", type=int, default=3, help="the median counts")
    add("--patience", type=float, default=5, help="seconds after which a run is not repeated")
    add("--limit", type=float, default=300, help="seconds after which a run is ended, and has failed")
    add("--plot-only", action="store_true", help="plots an earlier OUTPUT.json")
    return parser.parse_args()


def run_chosen(pool: Executor, settings: argparse.Namespace) -> Iterator[Row]:
    for source in list_sources(settings.scale, round(settings.records)):
        cases = choose_cases(source, settings)
        if settings.list:
            sys.stdout.writelines(f"{job.name}: {contender}\n" for job, contender in cases)
        elif cases:
            with tempfile.TemporaryDirectory(
                dir=settings.tmpfs if source.on_tmpfs else settings.disk
            ) as name:
                yield from measure(source, cases, Workspace(Path(name), pool, settings.rowsort), settings)


def main() -> int:
    settings = parse_options()
    results, picture = settings.output.with_suffix(".json"), settings.output.with_suffix(".png")
    if settings.plot_only:
        plot(json.loads(results.read_text()), picture)
        return 0
    rows = []
    with ProcessPoolExecutor(CORES) as pool:
        for row in run_chosen(pool, settings):
            print(describe(row), flush=True)
            rows.append(row)
            results.write_text(json.dumps(rows, indent=1))
    if not rows and not settings.list:
        sys.exit("no case that can run here has such a name; --list prints them")
    plot(rows, picture)
    return int(any("failure" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
