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
DEFAULT_ROWS, DEFAULT_COLS = 2_500_000, 100
TABLE_DEFAULTS = {"--type": "uint64", "--fields": "3", "--distribution": "full"}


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
    add("--rows", type=count, metavar="N", help=f"of a matrix; per rank if weak (default {DEFAULT_ROWS})")
    add("--cols", type=count, metavar="N", help=f"the length of a row (default {DEFAULT_COLS})")
    add(
        "--records",
        type=count,
        metavar="N",
        help="sort a table instead, with a uint64 key and three such fields; per rank if weak",
    )
    add(
        "--input",
        type=Path,
        action="append",
        metavar="FILE",
        help="sort this file instead, which is only read; repeatable with -- --concat",
    )
    add("--compress", metavar="FILTER", help="store the generated input, and so the output, with this filter")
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


def has_option(words: list[str], *names: str) -> bool:
    return any(word.partition("=")[0] in names for word in words)


def generate_options(options: argparse.Namespace, ranks: int) -> list[object]:
    share = ranks if options.mode == "weak" else 1
    if not options.records:
        rows = share * (options.rows or DEFAULT_ROWS)
        return ["--rows", rows, "--cols", options.cols or DEFAULT_COLS, *options.generate]
    defaults = [
        f"{name}={value}" for name, value in TABLE_DEFAULTS.items() if not has_option(options.generate, name)
    ]
    return ["--rows", 1, "--cols", share * options.records, *defaults, *options.generate]


def sort_once(
    options: argparse.Namespace, ranks: int, sources: list[Path], folder: Path, report: Path, checked: bool
) -> float:
    one_each = len(sources) > 1 and not has_option(options.sort_options, "--only")
    outputs = [folder / source.name for source in sources] if one_each else [folder / "output.h5"]
    target = folder if one_each else outputs[0]
    seconds = launch(
        options, ranks, "sort", *sources, "-o", target, "--report", report, *options.sort_options
    )
    if checked:
        against = [f"--against={source}" for source in sources]
        launch(options, options.ranks[-1], "verify", *outputs, *against, *options.sort_options)
    return seconds


def measure(options: argparse.Namespace, scratch: Path, reports: Path) -> Iterator[table.Run]:
    generated = scratch / "input.h5"
    sources = [path.absolute() for path in options.input or [generated]]
    for ranks in options.ranks:
        if not options.input and (options.mode == "weak" or not generated.exists()):
            generated.unlink(missing_ok=True)
            launch(options, options.ranks[-1], "generate", "-o", generated, *generate_options(options, ranks))
        for repeat in range(1, options.repeats + 1):
            report = reports / f"ranks-{ranks}-repeat-{repeat}.json"
            checked = options.check == "all" or (options.check == "once" and repeat == options.repeats)
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                seconds = sort_once(options, ranks, sources, Path(folder), report, checked)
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
            if run.bytes == 0:
                raise StudyError("the input has no data to sort, so there is no rate to measure")
            yield run


def check_input(options: argparse.Namespace) -> None:
    given = [f"--{name}" for name in ("input", "records", "rows", "cols") if getattr(options, name)]
    if len(given) > 1 and given[0] != "--rows":
        raise StudyError(f"{given[0]} does not go with {given[1]}: each says what to sort")
    if not options.input:
        return
    if options.generate:
        raise StudyError("--input does not go with --generate or --compress: each says what to sort")
    if options.mode == "weak":
        raise StudyError("--input does not go with a weak sweep, whose input grows with the ranks")
    if len(options.input) > 1 and not has_option(options.sort_options, "--concat"):
        raise StudyError("a sweep times one job, so several --input need -- --concat")
    for path in options.input:
        if not path.is_file():
            raise StudyError(f"--input {path} is not a file")


def check_options(options: argparse.Namespace) -> None:
    check_input(options)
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


def describe_runs(run: table.Run) -> str:
    if run.levels == 0:
        return ""
    return f", runs {'on disk' if run.spilled_bytes else 'in memory'}"


def main(options: argparse.Namespace) -> None:
    options.rowsort = find_rowsort(options.rowsort)
    options.ranks = options.ranks or default_ranks()
    options.generate += ["--compress", options.compress] if options.compress else []
    check_options(options)
    if options.records and not has_option(options.sort_options, "--key", "--key-desc"):
        options.sort_options += ["--key", "keys", "--carry", "/"]
    name = options.output or options.mode
    results, picture, reports = (Path(name + suffix) for suffix in (".csv", ".png", ".reports"))
    for path in (results, picture):
        if path.exists() and any(path.samefile(source) for source in options.input or []):
            raise StudyError(f"{path} is the input; choose another name with -o")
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
                f"{table.gigabytes_per_second(run):.3g} GB/s{describe_runs(run)}"
                f"{', verified' if run.checked else ''}",
                flush=True,
            )
    print(f"Wrote {results}")
    if plot.is_available():
        plot.draw([results], picture)
    else:
        print(f"No matplotlib here. Where there is, run: rowsort-scaling plot {shlex.quote(str(results))}")
