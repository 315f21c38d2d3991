"""Fit a cost model to the CSV files of sweeps, and print a projection for a larger machine."""

import argparse
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import StudyError, amount, count, counts, table

FORMULA = """\
  time = start + max(threads, GPU link, network, storage) + shards
  start     launch + per_doubling * log2(GPUs) + GPU start
  threads   work * bytes / (GPUs * threads per GPU)
  GPU link  2 * bytes / (GPUs * link rate)
  network   2 * bytes / (nodes * node rate)
  storage   bytes / read rate + bytes / write rate; one file has its own, lower, write rate
  shards    their number * (describing one + creating one); 0 for one file"""

# Name, type, default and meaning. The defaults describe no real site.
ASSUMPTIONS = (
    ("terabytes", amount, 1.0, "TB of uncompressed data to sort"),
    ("gpus-per-node", count, 4, "GPUs in a node, with a rank each"),
    ("threads-per-gpu", count, 16, "threads in a rank"),
    ("link-rate", amount, 25.0, "GB/s between a host and one GPU"),
    ("node-rate", amount, 25.0, "GB/s between one node and the file system"),
    ("read-rate", amount, 500.0, "GB/s that the whole file system reads"),
    ("write-rate", amount, 400.0, "GB/s that it writes to many files"),
    ("one-file-rate", amount, 20.0, "GB/s that it writes to one shared file"),
    ("create-rate", amount, 10_000.0, "files that it creates in a second, in one folder"),
)

# Writing is left out: its time depends on the file system, which the storage term stands for.
NOT_WORK = (*table.SERIAL_STAGES, "gpu_start", "write", "verify")


@dataclass(frozen=True)
class Costs:
    """In seconds."""

    launch: float
    per_doubling: float
    gpu_start: float
    work_per_byte: float
    per_shard: float | None

    def launching(self, ranks: int) -> float:
        return self.launch + self.per_doubling * math.log2(ranks)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tables", nargs="+", type=Path, metavar="CSV")
    parser.add_argument(
        "--gpus", type=counts, default="8,64,1024", metavar="N,N,...", help="default %(default)s"
    )
    assumptions = parser.add_argument_group("assumptions")
    for name, kind, default, meaning in ASSUMPTIONS:
        assumptions.add_argument(
            f"--{name}", type=kind, default=default, metavar="N", help=f"{meaning} (default {default:g})"
        )


def launch_seconds(run: table.Run) -> float:
    return run.seconds - run.file_seconds


def work_seconds(run: table.Run) -> float:
    return run.workers * sum(seconds for stage, seconds in run.stages.items() if stage not in NOT_WORK)


def fit(runs: Sequence[table.Run]) -> Costs:
    groups = table.by_ranks(runs)
    if len(groups) < 2:
        raise StudyError("a fit needs runs with at least two rank counts")
    doublings = [math.log2(ranks) for ranks in groups]
    launches = [table.median(repeats, launch_seconds) for repeats in groups.values()]
    # Noise can tilt the line downwards, and more ranks never start sooner.
    slope = max(0.0, statistics.linear_regression(doublings, launches).slope)
    sharded = [run for run in runs if run.route == "sharded"]
    return Costs(
        launch=statistics.fmean(launches) - slope * statistics.fmean(doublings),
        per_doubling=slope,
        # Ranks that share a GPU queue for it, which ranks with one each would not.
        gpu_start=table.median(groups[min(groups)], lambda run: run.stages.get("gpu_start", 0)),
        work_per_byte=table.median(runs, lambda run: work_seconds(run) / run.bytes),
        per_shard=table.median(sharded, lambda run: (run.stages["layout"] + run.stages["merge"]) / run.units)
        if sharded
        else None,
    )


def shard_count(ranks: int, size: float) -> int:
    """The rule of rowsort sort: at least 128, and 32 per rank, and none above 1 GiB."""
    return max(128, 32 * ranks, math.ceil(size / 2**30))


def project(costs: Costs, site: argparse.Namespace, gpus: int, sharded: bool) -> tuple[float, str]:
    """The seconds, and the largest term in them."""
    gigabytes = 1e3 * site.terabytes
    write_rate = site.write_rate if sharded else min(site.write_rate, site.one_file_rate)
    overlapping = {
        "threads": costs.work_per_byte * 1e9 * gigabytes / (gpus * site.threads_per_gpu),
        "GPU link": 2 * gigabytes / (gpus * site.link_rate),
        "network": 2 * gigabytes / (math.ceil(gpus / site.gpus_per_node) * site.node_rate),
        "storage": gigabytes / site.read_rate + gigabytes / write_rate,
    }
    slowest = max(overlapping, key=overlapping.__getitem__)
    terms = {"start": costs.launching(gpus) + costs.gpu_start, slowest: overlapping[slowest]}
    if sharded:
        shards = shard_count(gpus, 1e9 * gigabytes)
        terms["shards"] = shards * ((costs.per_shard or 0) + 1 / site.create_rate)
    return sum(terms.values()), max(terms, key=terms.__getitem__)


def print_fit(costs: Costs, runs: Sequence[table.Run]) -> None:
    launch_error = table.median(runs, lambda run: abs(costs.launching(run.ranks) - launch_seconds(run)))
    works = [1e9 * work_seconds(run) / run.bytes for run in runs]
    print(
        f"\nFitted to {len(runs)} runs of up to {max(r.ranks for r in runs)} {table.describe_machine(runs)}:"
    )
    print(f"  launch        {costs.launch:.3f} s")
    print(
        f"  per_doubling  {costs.per_doubling:.3f} s (the line misses the median run by {launch_error:.3f} s)"
    )
    print(f"  GPU start     {costs.gpu_start:.3f} s")
    print(
        f"  work          {1e9 * costs.work_per_byte:.3f} thread-seconds per GB, writing aside "
        f"(the runs span {min(works):.3f} to {max(works):.3f})"
    )
    if costs.per_shard is None:
        print("  describing a shard is taken as free, since no run had --shards")
    else:
        print(f"  describing    {1e3 * costs.per_shard:.3f} ms per shard")


def main(options: argparse.Namespace) -> None:
    runs = [run for path in options.tables for run in table.read_runs(path)]
    devices = sorted({run.device for run in runs})
    if len(devices) > 1:
        raise StudyError(f"these runs mix devices ({', '.join(devices)}); fit one kind at a time")
    costs = fit(runs)
    print(f"A PROJECTION, not a measurement.\n\nThe model:\n{FORMULA}")
    print_fit(costs, runs)
    print("\nAssumed:")
    for name, _, _, meaning in ASSUMPTIONS:
        setting = f"--{name} {getattr(options, name.replace('-', '_')):g}"
        print(f"  {setting:22}{meaning}")
    print("\nProjected:")
    print(f"  {'GPUs':>6}  {'output':8}  {'seconds':>9}  {'GB/s':>7}  largest term")
    for gpus in options.gpus:
        for output in ("one file", "--shards"):
            seconds, limit = project(costs, options, gpus, sharded=output == "--shards")
            print(f"  {gpus:6}  {output}  {seconds:9.1f}  {1e3 * options.terabytes / seconds:7.1f}  {limit}")
