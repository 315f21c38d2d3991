"""Time a strong or weak sweep over rank counts, and write its CSV and plot."""

import argparse
import json
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from . import StudyError, count, counts, plot, table

RESERVED_OPTIONS = ("-o", "--output", "--report", "--in-place", "--dry-run", "--resume")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s {strong,weak} [OPTION]... [-- SORT_OPTION...]"
    parser.epilog = "Words after -- go to rowsort sort, as in: -- --shards --device gpu --no-sync"
    add = parser.add_argument
    add("mode", choices=["strong", "weak"], help="strong: the same rows in all; weak: the same rows per rank")
    add(
        "-o",
        "--output",
        metavar="NAME",
        help="write NAME.csv, NAME.png and NAME.reports/ (default: the mode)",
    )
    add("--force", action="store_true", help="replace those files")
    add(
        "--ranks",
        type=counts,
        metavar="N,N,...",
        help="default: powers of two up to the Slurm job's tasks, or else up to the cores",
    )
    add("--rows", type=count, default=2_500_000, metavar="N", help="per rank if weak (default %(default)s)")
    add("--cols", type=count, default=100, metavar="N", help="the length of a row (default %(default)s)")
    add(
        "--generate",
        type=shlex.split,
        default=[],
        metavar="WORDS",
        help="more options for rowsort generate, as in --generate='--type float32'",
    )
    add("--repeats", type=count, default=3, metavar="N", help="runs of each rank count (default %(default)s)")
    add(
        "--check",
        choices=["all", "once", "none"],
        default="once",
        help="which outputs to verify against the input, untimed (default: once per rank count)",
    )
    add(
        "--scratch",
        type=Path,
        default=Path(),
        metavar="FOLDER",
        help="where the data goes meanwhile, which is the file system being measured (default: here)",
    )
    add(
        "--launcher",
        type=shlex.split,
        default=os.environ.get("ROWSORT_LAUNCHER")
        or ("srun --mpi=pmix" if "SLURM_JOB_ID" in os.environ else "mpirun --bind-to none"),
        metavar="WORDS",
        help="gets -n RANKS added (default: $ROWSORT_LAUNCHER, or srun in a Slurm job, or mpirun)",
    )
    add(
        "--rowsort",
        default=os.environ.get("ROWSORT"),
        metavar="PROGRAM",
        help="default: $ROWSORT, or the one beside this tool, in PATH, or in build/",
    )


def find_rowsort(named: str | None) -> str:
    tool_folder = Path(sys.argv[0]).absolute().parent
    places = [str(tool_folder), *os.get_exec_path(), str(tool_folder.parent / "build")]
    found = shutil.which(named or "rowsort", path=os.pathsep.join(places))
    if not found:
        raise StudyError(f"cannot find the program {named or 'rowsort'}; name it with --rowsort")
    return os.path.abspath(found)


def default_ranks() -> list[int]:
    most = int(os.environ.get("SLURM_NTASKS") or len(os.sched_getaffinity(0)))
    return sorted({1 << power for power in range(most.bit_length())} | {most})


def launcher_for(launcher: list[str], ranks: int) -> list[str]:
    words = [*launcher, "-n", str(ranks)]
    tasks, nodes = os.environ.get("SLURM_NTASKS"), os.environ.get("SLURM_JOB_NUM_NODES")
    if Path(launcher[0]).name == "srun" and tasks and nodes:
        # srun would spread even two ranks over the job's nodes. Fill one node before the next.
        words += ["--nodes", str(math.ceil(ranks / math.ceil(int(tasks) / int(nodes))))]
    return words


def launch(options: argparse.Namespace, ranks: int, *arguments: object) -> float:
    """Returns the seconds that rowsort took, launcher included."""
    line = [*launcher_for(options.launcher, ranks), options.rowsort, *map(str, arguments)]
    if "--quiet" not in line:
        line.append("--quiet")
    began = time.perf_counter()
    with subprocess.Popen(line, stdin=subprocess.DEVNULL) as process:
        try:
            status = process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
    if status != 0:
        found_fault = status == 1 and arguments[0] == "verify"
        raise StudyError(
            f"status {status} from {shlex.join(line)}", status if found_fault or status == 2 else 3
        )
    return time.perf_counter() - began


def measure(options: argparse.Namespace, scratch: Path, reports: Path) -> Iterator[table.Run]:
    source, most = scratch / "input.h5", options.ranks[-1]
    for ranks in options.ranks:
        if options.mode == "weak" or not source.exists():
            rows = options.rows * (ranks if options.mode == "weak" else 1)
            source.unlink(missing_ok=True)
            shape = ("--rows", rows, "--cols", options.cols)
            launch(options, most, "generate", "-o", source, *shape, *options.generate)
        for repeat in range(1, options.repeats + 1):
            report = reports / f"ranks-{ranks}-repeat-{repeat}.json"
            checked = options.check == "all" or (options.check == "once" and repeat == options.repeats)
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                output = Path(folder) / "output.h5"
                seconds = launch(
                    options, ranks, "sort", source, "-o", output, "--report", report, *options.sort_options
                )
                if checked:
                    launch(options, most, "verify", output, "--against", source, *options.sort_options)
            run = table.run_from_report(
                json.loads(report.read_text()),
                mode=options.mode,
                repeat=repeat,
                seconds=round(seconds, 6),
                checked=int(checked),
                options=shlex.join(options.sort_options),
            )
            if run.ranks != ranks:
                raise StudyError(f"{options.launcher[0]} gave rowsort {run.ranks} of {ranks} ranks")
            yield run


def check_options(options: argparse.Namespace) -> None:
    for word in options.sort_options:
        if word.partition("=")[0] in RESERVED_OPTIONS:
            raise StudyError(f"a sweep cannot pass {word} to the sort")
    if not options.launcher or not shutil.which(options.launcher[0]):
        raise StudyError(
            f"cannot find the launcher '{shlex.join(options.launcher)}'; name it with --launcher"
        )
    if not options.scratch.is_dir():
        raise StudyError(f"--scratch {options.scratch} is not a folder")
    tasks = int(os.environ.get("SLURM_NTASKS", options.ranks[-1]))
    if options.ranks[-1] > tasks and Path(options.launcher[0]).name == "srun":
        raise StudyError(f"--ranks goes up to {options.ranks[-1]}, but this Slurm job has {tasks} tasks")


def main(options: argparse.Namespace) -> None:
    options.rowsort = find_rowsort(options.rowsort)
    options.ranks = options.ranks or default_ranks()
    check_options(options)
    name = options.output or options.mode
    results, picture, reports = (Path(name + suffix) for suffix in (".csv", ".png", ".reports"))
    for path in (results, picture):
        if path.exists() and not options.force:
            raise StudyError(f"{path} exists; choose another name with -o, or replace it with --force")
    reports.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="rowsort-scaling-", dir=options.scratch.absolute()) as scratch:
        for number, run in enumerate(measure(options, Path(scratch), reports.absolute())):
            if number == 0:  # only now, so that a mistyped option costs no earlier results
                results.unlink(missing_ok=True)
                picture.unlink(missing_ok=True)
            table.append_run(results, run)
            print(
                f"ranks {run.ranks:4}, repeat {run.repeat}: {run.bytes / 1e9:.3g} GB in {run.seconds:.2f} s, "
                f"{table.gigabytes_per_second(run):.3g} GB/s{', verified' if run.checked else ''}",
                flush=True,
            )
    print(f"Wrote {results}")
    if plot.is_available():
        plot.draw([results], picture)
    else:
        print(f"No matplotlib here. Where there is, run: rowsort-scaling plot {shlex.quote(str(results))}")
