"""A sweep's CSV file: one line for each run, made from that run's report."""

import csv
import statistics
from collections.abc import Callable, Sequence
from dataclasses import MISSING, asdict, dataclass, fields
from pathlib import Path
from typing import Any

from . import StudyError

# A rank's main thread runs these. The report sums each other stage over the rank's workers.
SERIAL_STAGES = ("mpi_start", "plan", "layout", "merge", "sync")
STAGE_PREFIX = "stage_"


@dataclass(frozen=True)
class Run:
    mode: str
    ranks: int
    repeat: int
    nodes: int
    gpus: int
    device: str
    workers: int  # of all ranks together
    route: str
    units: int  # batches, or the shards of a sharded output
    rows: int
    bytes: int
    seconds: float  # from starting the launcher until it ends
    file_seconds: float  # from opening the input until the output has its name
    checked: int
    options: str
    stages: dict[str, float]  # serial: the slowest rank's seconds; others: the mean worker's
    # These are 0 unless the job was a table, or had other long rows. Release 1.0's files lack them.
    levels: int = 0  # of runs
    exchanged_bytes: int = 0
    spilled_bytes: int = 0
    # Release 1.1's files lack these.
    resident: int = 0  # 1 if all rows were loaded, and sorted where they waited
    bytes_read: int = 0
    bytes_written: int = 0


COLUMNS: dict[str, Any] = {field.name: field.type for field in fields(Run) if field.name != "stages"}
OPTIONAL_COLUMNS = {field.name: str(field.default) for field in fields(Run) if field.default is not MISSING}


def run_from_report(report: dict[str, Any], **known: Any) -> Run:
    ranks, (file,) = report["ranks"], report["files"]
    gpus = {rank["gpu"]["uuid"]: rank["gpu"]["name"] for rank in ranks if rank["gpu"]}
    workers = max(1, sum(rank["workers"] for rank in ranks))

    def seconds_in(stage: str) -> float:
        times: list[float] = [rank["stage_seconds"][stage] for rank in ranks]
        return round(max(times) if stage in SERIAL_STAGES else sum(times) / workers, 6)

    return Run(
        ranks=len(ranks),
        nodes=report["nodes"],
        gpus=len(gpus),
        device=next(iter(gpus.values()), "CPU"),
        workers=workers,
        route=file["route"],
        units=file["units"],
        rows=report["rows"],
        bytes=report["bytes"],
        file_seconds=file["seconds"],
        levels=sum(entry["name"] == "split" for entry in file.get("passes", [])),
        exchanged_bytes=file.get("exchanged_bytes", 0),
        spilled_bytes=file.get("spilled_bytes", 0),
        resident=int(any(entry["name"] == "load" for entry in file.get("passes", []))),
        bytes_read=sum(rank.get("bytes_read", 0) for rank in ranks),
        bytes_written=sum(rank.get("bytes_written", 0) for rank in ranks),
        stages={stage: seconds_in(stage) for stage in ranks[0]["stage_seconds"]},
        **known,
    )


def append_run(path: Path, run: Run) -> None:
    line = asdict(run)
    line |= {STAGE_PREFIX + stage: seconds for stage, seconds in line.pop("stages").items()}
    with path.open("a", newline="") as file:
        writer = csv.DictWriter(file, list(line), lineterminator="\n")
        if file.tell() == 0:
            writer.writeheader()
        writer.writerow(line)


def parse_run(line: dict[str, str]) -> Run:
    line = OPTIONAL_COLUMNS | line
    stages = {
        name.removeprefix(STAGE_PREFIX): float(line[name]) for name in line if name.startswith(STAGE_PREFIX)
    }
    run = Run(stages=stages, **{name: kind(line[name]) for name, kind in COLUMNS.items()})
    if not all(value > 0 for value in (run.ranks, run.workers, run.bytes, run.seconds, run.file_seconds)):
        raise ValueError("counts and times must be above 0")
    if not stages.keys() > set(SERIAL_STAGES):
        raise KeyError(STAGE_PREFIX + "*")
    return run


def read_runs(path: Path) -> list[Run]:
    with path.open(newline="") as file:
        reader = csv.DictReader(file, restval="", restkey="surplus")
        try:
            runs = [parse_run(line) for line in reader]
        except KeyError as error:
            raise StudyError(f"{path} is not a sweep's CSV: it has no column {error}") from error
        except (ValueError, csv.Error) as error:
            raise StudyError(f"{path}, line {reader.line_num}: {error}") from error
    if not runs:
        raise StudyError(f"{path} holds no runs")
    return runs


def by_ranks(runs: Sequence[Run]) -> dict[int, list[Run]]:
    return {ranks: [run for run in runs if run.ranks == ranks] for ranks in sorted({r.ranks for r in runs})}


def median(runs: Sequence[Run], measure: Callable[[Run], float]) -> float:
    return statistics.median(map(measure, runs))


def gigabytes_per_second(run: Run) -> float:
    return run.bytes / run.seconds / 1e9


def efficiencies(runs: Sequence[Run]) -> list[float]:
    """Throughput per rank, relative to the fewest ranks'. That defines both strong and weak efficiency."""
    per_rank = [median(repeats, gigabytes_per_second) / ranks for ranks, repeats in by_ranks(runs).items()]
    return [rate / per_rank[0] for rate in per_rank]


def describe_machine(runs: Sequence[Run]) -> str:
    largest = max(runs, key=lambda run: run.ranks)
    nodes = "one node" if largest.nodes == 1 else f"up to {largest.nodes} nodes"
    if largest.gpus == 0:
        return f"CPU ranks, {nodes}"
    if largest.gpus < largest.ranks:
        return f"ranks sharing {largest.gpus} {largest.device}, {nodes}"
    return f"one {largest.device} per rank, {nodes}"
