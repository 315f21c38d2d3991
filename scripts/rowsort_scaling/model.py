"""Fit a cost model to the CSV files of sweeps, and print a projection for a larger machine."""

import argparse
import copy
import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from . import StudyError, amount, count, counts, table
from .merges import GIB, Merges, plan_merges

FORMULA = """\
  time = start + the sum over the passes of max(threads, GPU link, network, storage) + split + shards
  passes      rows: one. Rows that cross the chunks: one that loads them, and one that unloads them.
              A table: one that makes the runs, and one for each level of merges, by the rules of rowsort sort
  start       launch + per_doubling * log2(GPUs) + GPU start
  threads     work * bytes / (GPUs * threads per GPU)
  GPU link    2 * bytes / (GPUs * link rate), in the first pass
  network     (max(bytes read, bytes written) + bytes exchanged) / (nodes * node rate)
  storage     bytes read / read rate + bytes written / write rate; one file has its own, lower, write rate
  split       of a table: levels * one thread's share of the samples of the runs / sample rate
  shards      their number * (describing one + creating one); 0 for one file
  The input and the output count as they are stored. Data that waits in memory is exchanged uncompressed, but
  for a node's own share. A merge takes in a quarter more than it keeps."""
SURPLUS = 1.25

# Name, type, default and meaning. The defaults describe no real site.
ASSUMPTIONS = (
    ("terabytes", amount, None, "TB of uncompressed data to sort"),
    ("gpus-per-node", count, 4, "GPUs in a node, with a rank each"),
    ("threads-per-gpu", count, 16, "threads in a rank"),
    ("link-rate", amount, 25.0, "GB/s between a host and one GPU"),
    ("node-rate", amount, 25.0, "GB/s of one node's network, in each direction"),
    ("read-rate", amount, 500.0, "GB/s that the whole file system reads"),
    ("write-rate", amount, 400.0, "GB/s that it writes to many files"),
    ("one-file-rate", amount, 20.0, "GB/s that it writes to one shared file"),
    ("create-rate", amount, 10_000.0, "files that it creates in a second, in one folder"),
)
TABLE_ASSUMPTIONS = (
    ("memory-per-gpu", amount, 16.0, "GiB of --memory for a rank that sorts a table"),
    ("gpu-memory", amount, 70.0, "GiB of --gpu-memory for that rank"),
    ("sample-rate", amount, 20.0, "million samples of runs that one thread merges in a second"),
)
TERABYTES, TABLE_TERABYTES = 1.0, 100.0

# Writing is left out: its time depends on the file system, which the storage term stands for. The
# exchange and the split have their own terms too.
NOT_WORK = (*table.SERIAL_STAGES, "gpu_start", "write", "verify", "exchange", "split")


@dataclass(frozen=True)
class Costs:
    """In seconds."""

    launch: float
    per_doubling: float
    gpu_start: float
    work_per_byte: float  # in one pass
    per_shard: float | None
    # Not in seconds: the stored sizes, over that of the data.
    input_share: float
    output_share: float
    is_resident: bool

    def launching(self, ranks: int) -> float:
        return self.launch + self.per_doubling * math.log2(ranks)


class Flow(NamedTuple):
    """What one pass moves, in multiples of the data's size."""

    read: float
    written: float
    exchanged: float = 0


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tables", nargs="+", type=Path, metavar="CSV")
    parser.add_argument(
        "--gpus", type=counts, default="8,64,1024", metavar="N,N,...", help="default %(default)s"
    )
    parser.add_argument(
        "--against",
        type=Path,
        metavar="CSV",
        help="instead of projecting, predict the times of this other sweep of the same job",
    )
    assumptions = parser.add_argument_group("assumptions")
    for name, kind, default, meaning in ASSUMPTIONS + TABLE_ASSUMPTIONS:
        shown = f"{default:g}" if default else f"{TERABYTES:g}, or {TABLE_TERABYTES:g} for a table"
        assumptions.add_argument(
            f"--{name}", type=kind, default=default, metavar="N", help=f"{meaning} (default {shown})"
        )


def launch_seconds(run: table.Run) -> float:
    return run.seconds - run.file_seconds


def work_seconds(run: table.Run) -> float:
    """Of one pass over the data."""
    busy = sum(seconds for stage, seconds in run.stages.items() if stage not in NOT_WORK)
    return run.workers * busy / (run.levels + run.resident + 1)


def shards_of(run: table.Run) -> int:
    """A table's units also count its runs."""
    return min(run.units, shard_count(run.ranks, run.bytes)) if run.levels else run.units


def input_bytes(run: table.Run) -> int:
    """Shards are also read, for their check."""
    return run.bytes_read - (run.bytes_written if run.route == "sharded" else 0)


def stored_share(run: table.Run, moved: int, per_spilled_byte: float) -> float:
    """The bytes that did not go to or from scratch space, over the data's. Older sweeps lack them."""
    return max(0, moved - per_spilled_byte * run.spilled_bytes) / run.bytes if moved else 1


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
        per_shard=table.median(
            sharded, lambda run: (run.stages["layout"] + run.stages["merge"]) / shards_of(run)
        )
        if sharded
        else None,
        input_share=table.median(runs, lambda run: stored_share(run, input_bytes(run), SURPLUS)),
        output_share=table.median(runs, lambda run: stored_share(run, run.bytes_written, 1)),
        is_resident=bool(groups[max(groups)][0].resident),
    )


def shard_count(ranks: int, size: float) -> int:
    """The rule of rowsort sort: at least 128, and 32 per rank, and none above 1 GiB."""
    return max(128, 32 * ranks, math.ceil(size / 2**30))


def pass_terms(
    costs: Costs, site: argparse.Namespace, gpus: int, threads: int, flow: Flow, one_file: bool
) -> dict[str, float]:
    """The seconds of the things that overlap in one pass."""
    gigabytes = 1e3 * site.terabytes
    write_rate = min(site.write_rate, site.one_file_rate) if one_file else site.write_rate
    nodes = math.ceil(gpus / site.gpus_per_node)
    busier_way = max(flow.read, flow.written) + flow.exchanged * (1 - 1 / nodes)
    return {
        "threads": costs.work_per_byte * 1e9 * gigabytes / (gpus * threads),
        "network": busier_way * gigabytes / (nodes * site.node_rate),
        "storage": gigabytes * (flow.read / site.read_rate + flow.written / write_rate),
    }


def list_flows(costs: Costs, merges: Merges | None) -> list[Flow]:
    read, written = costs.input_share, costs.output_share
    if not merges:
        return [Flow(read, 0, 1), Flow(0, written, 1)] if costs.is_resident else [Flow(read, written)]
    if merges.in_memory:
        return [Flow(read, 0), *[Flow(0, 0, SURPLUS)] * (merges.levels - 1), Flow(0, written, SURPLUS)]
    return [Flow(read, 1), *[Flow(SURPLUS, 1)] * (merges.levels - 1), Flow(SURPLUS, written)]


def project(
    costs: Costs, site: argparse.Namespace, gpus: int, sharded: bool, merges: Merges | None
) -> tuple[float, str]:
    """The seconds, and the largest term in them."""
    terms = defaultdict(float, start=costs.launching(gpus) + costs.gpu_start)
    flows = list_flows(costs, merges)
    threads = merges.threads if merges else site.threads_per_gpu
    for number, flow in enumerate(flows, 1):
        overlapping = pass_terms(costs, site, gpus, threads, flow, number == len(flows) and not sharded)
        if number == 1:  # of a merge, only the keys cross it
            overlapping["GPU link"] = 2e3 * site.terabytes / (gpus * site.link_rate)
        slowest = max(overlapping, key=overlapping.__getitem__)
        terms[slowest] += overlapping[slowest]
    if merges:
        terms["split"] = merges.levels * merges.samples / (1e6 * site.sample_rate)
    if sharded:
        shards = shard_count(gpus, 1e12 * site.terabytes)
        terms["shards"] = shards * ((costs.per_shard or 0) + 1 / site.create_rate)
    return sum(terms.values()), max(terms, key=terms.__getitem__)


def merges_for(site: argparse.Namespace, gpus: int) -> Merges:
    return plan_merges(
        1e12 * site.terabytes, gpus, site.threads_per_gpu, GIB * site.memory_per_gpu, GIB * site.gpu_memory
    )


def print_projection(costs: Costs, site: argparse.Namespace, is_table: bool) -> None:
    print(f"\nProjected:\n  {'GPUs':>6}  {'output':8}  {'seconds':>9}  {'GB/s':>7}  largest term")
    for gpus in site.gpus:
        merges, note = None, ""
        if is_table:
            merges = merges_for(site, gpus)
            scratch = f"{min(2, merges.levels) * site.terabytes:g} TB of scratch"
            note = f" ({merges.levels + 1} passes, {'runs in memory' if merges.in_memory else scratch})"
        for output in ("one file", "--shards"):
            seconds, limit = project(costs, site, gpus, output == "--shards", merges)
            print(
                f"  {gpus:6}  {output}  {seconds:9.1f}  {1e3 * site.terabytes / seconds:7.1f}  {limit}{note}"
            )


def print_comparison(costs: Costs, assumed: argparse.Namespace, runs: Sequence[table.Run]) -> None:
    print(f"\nPredicted for the sizes, nodes and threads of {assumed.against}:")
    print(f"  {'ranks':>6}  {'predicted':>9}  {'measured':>8}  {'error':>6}  largest term")
    for ranks, repeats in table.by_ranks(runs).items():
        run = repeats[0]
        site = copy.copy(assumed)
        site.terabytes = run.bytes / 1e12
        site.gpus_per_node, site.threads_per_gpu = (
            math.ceil(ranks / run.nodes),
            math.ceil(run.workers / ranks),
        )
        site.gpu_memory = site.gpu_memory if run.gpus else 0
        merges = merges_for(site, ranks) if run.levels else None
        seconds, limit = project(costs, site, ranks, run.route == "sharded", merges)
        measured = table.median(repeats, lambda run: run.seconds)
        print(f"  {ranks:6}  {seconds:9.2f}  {measured:8.2f}  {seconds / measured - 1:+6.0%}  {limit}")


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
        f"  work          {1e9 * costs.work_per_byte:.3f} thread-seconds per GB and pass, writing aside "
        f"(the runs span {min(works):.3f} to {max(works):.3f})"
    )
    print(f"  stored        {costs.input_share:.2f} of the data as input, {costs.output_share:.2f} as output")
    if costs.per_shard is None:
        print("  describing a shard is taken as free, since no run had --shards")
    else:
        print(f"  describing    {1e3 * costs.per_shard:.3f} ms per shard")


def main(options: argparse.Namespace) -> None:
    sweeps = [table.read_runs(path) for path in options.tables]
    runs = [run for sweep in sweeps for run in sweep]
    devices = sorted({run.device for run in runs})
    if len(devices) > 1:
        raise StudyError(f"these runs mix devices ({', '.join(devices)}); fit one kind at a time")
    # One thread with enough memory sorts a table without runs, so not every run of its sweep has them.
    kinds = {any(run.levels for run in sweep) for sweep in sweeps}
    if len(kinds) > 1:
        raise StudyError("these runs mix tables and short rows; fit one kind at a time")
    is_table = True in kinds
    options.terabytes = options.terabytes or (TABLE_TERABYTES if is_table else TERABYTES)
    costs = fit(runs)
    print(f"A PROJECTION, not a measurement.\n\nThe model:\n{FORMULA}")
    print_fit(costs, runs)
    print("\nAssumed:")
    for name, _, _, meaning in ASSUMPTIONS + (TABLE_ASSUMPTIONS if is_table else ()):
        setting = f"--{name} {getattr(options, name.replace('-', '_')):g}"
        print(f"  {setting:22}{meaning}")
    if options.against:
        print_comparison(costs, options, table.read_runs(options.against))
    else:
        print_projection(costs, options, is_table)
