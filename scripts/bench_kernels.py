#!/usr/bin/env python3
"""Runs the kernel benchmark, adds its peers, and plots the speed of sorting and of top-k.

On a GPU, PyTorch and FlashInfer take part if they are installed, and RAFT if ROWSORT_RAFT names the library
built from scripts/raft_top_k.cu. Every result is checked.
"""

import argparse
import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from kernel_peers import (
    RAFT_LIBRARY,
    TOP_K_PEERS,
    Result,
    suits_flashinfer,
    suits_raft,
    time_numpy,
    time_torch,
    work_of,
)

ROOT = Path(__file__).resolve().parent.parent

STYLES: dict[str, dict[str, Any]] = {
    "copy": {"color": "0.4", "linestyle": ":", "label": "copy of the keys"},
    "rowsort": {"color": "#d55e00", "marker": "o", "linewidth": 2.5, "label": "rowsort"},
    "CUB sort": {"color": "#0072b2", "marker": "s", "label": "CUB DeviceSegmentedSort"},
    "CUB radix": {"color": "#56b4e9", "marker": "D", "label": "CUB DeviceSegmentedRadixSort"},
    "CUB rows": {"color": "#e69f00", "marker": "P", "label": "CUB DeviceRadixSort, row by row"},
    "torch.sort": {"color": "#009e73", "marker": "^", "label": "torch.sort, stable"},
    "NumPy": {"color": "#cc79a7", "marker": "v", "label": "NumPy, one CPU core"},
}
TOP_K_BARS = {
    "rowsort": ("#d55e00", "rowsort"),
    "whole sort": ("0.7", "rowsort's whole sort"),
    "torch.topk": ("#009e73", "torch.topk"),
    "FlashInfer": ("#0072b2", "FlashInfer"),
    "FlashInfer det.": ("#56b4e9", "FlashInfer, deterministic"),
    "RAFT": ("#cc79a7", "RAFT"),
    "CUB top-k": ("#e69f00", "CUB, in no order"),
}


def even_results(report: dict[str, Any]) -> list[Result]:
    """The results for uniform int32 keys in rows of one length, which is then the shape's name."""
    return [
        result
        for result in report["results"]
        if result["shape"].isdigit() and (result["type"], result["keys"]) == ("int32", "uniform")
    ]


def measure(bench: Path, bench_options: list[str], path: Path) -> None:
    status = subprocess.run([bench, *bench_options, "--json", path], check=False).returncode
    if status != 0:
        sys.exit(status)
    report = json.loads(path.read_text())
    with_torch = report["device"] == "gpu" and importlib.util.find_spec("torch") is not None
    with_flashinfer = with_torch and importlib.util.find_spec("flashinfer") is not None
    print("\nThe peers, in Gkeys/s" + ("" if with_torch else "; PyTorch needs a GPU and must be installed"))
    for model in [result for result in report["results"] if result["contestant"] == "rowsort"]:
        if (work := work_of(model)) is None:
            continue
        # torch.sort always gives indices, so it is no peer of the same sort without them.
        suits_torch = with_torch and (model["indices"] or ":" in model["shape"])
        peers = [time_torch(model, work) if suits_torch else None, time_numpy(model, work)]
        if with_flashinfer and suits_flashinfer(model, work):
            peers += [time_torch(model, work, peer) for peer in TOP_K_PEERS]
        if with_torch and RAFT_LIBRARY and suits_raft(model, work):
            peers.append(time_torch(model, work, "RAFT"))
        for result in filter(None, peers):
            report["results"].append(result)
            label = f"{model['shape']} {model['type']}" + (" with indices" if model["indices"] else "")
            print(f"{label:44} {result['contestant']:15} {result['gkeys_per_second']:8.3f}")
    path.write_text(json.dumps(report, indent=1))


def plot_panel(axes: Axes, results: list[Result], with_indices: bool) -> None:
    for contestant, style in STYLES.items():
        points = sorted(
            (int(result["shape"]), result["gkeys_per_second"])
            for result in results
            if result["contestant"] == contestant
            and (result["indices"] == with_indices or contestant == "copy")
        )
        if points:
            axes.plot(*zip(*points, strict=True), markersize=4, **style)
    axes.set_title("keys and their indices" if with_indices else "keys alone")
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("row length")
    axes.grid(alpha=0.3)


def plot_top_k(axes: Axes, results: list[Result]) -> None:
    shapes = list(dict.fromkeys(result["shape"] for result in results))
    for place, (contestant, (color, label)) in enumerate(TOP_K_BARS.items()):
        bars = [result for result in results if result["contestant"] == contestant]
        if bars:
            lefts = [shapes.index(result["shape"]) + 0.12 * (place - 3) for result in bars]
            axes.bar(lefts, [result["gkeys_per_second"] for result in bars], 0.12, color=color, label=label)
    axes.set_xticks(range(len(shapes)), [shape.replace(":top-", "\nk = ") for shape in shapes])
    axes.set_title("the k largest of normal float32, with their indices")
    axes.set_xlabel("row length")
    axes.set_ylabel("billion keys per second")
    axes.legend(loc="upper left", ncols=7, columnspacing=1, handlelength=1, frameon=False)
    axes.margins(y=0.15)


def plot(report: dict[str, Any], path: Path) -> None:
    top_k = [
        result
        for result in report["results"]
        if re.fullmatch(r"\d+:top-\d+", result["shape"])
        and (result["type"], result["keys"]) == ("float32", "normal")
    ]
    figure = plt.figure(figsize=(11, 8.4 if top_k else 4.8), layout="constrained")
    grid = figure.add_gridspec(2, height_ratios=[4, 3])
    sorts = figure.add_subfigure(grid[0] if top_k else grid[:])
    alone, indexed = sorts.subplots(1, 2, sharey=True)
    plot_panel(alone, even_results(report), with_indices=False)
    plot_panel(indexed, even_results(report), with_indices=True)
    alone.set_ylabel("billion keys per second")
    sorts.suptitle(f"Sorting rows of random int32 on {report['hardware']}")
    sorts.legend(*indexed.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    if top_k:
        plot_top_k(figure.add_subfigure(grid[1]).subplots(), top_k)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other options go to the benchmark; see rowsort bench --help.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--bench", type=Path, default=ROOT / "build/rowsort-bench", help="the benchmark program"
    )
    parser.add_argument(
        "--json", type=Path, default=ROOT / "build/kernels.json", help="where results are kept"
    )
    parser.add_argument("--figure", type=Path, default=ROOT / "docs/figures/kernels.png", help="the plot")
    parser.add_argument("--plot-only", action="store_true", help="plot the results of an earlier run")
    options, bench_options = parser.parse_known_args()
    needed = options.json if options.plot_only else options.bench
    if not needed.is_file():
        parser.error(f"{needed} does not exist")

    if not options.plot_only:
        if RAFT_LIBRARY and not Path(RAFT_LIBRARY).is_file():
            parser.error(f"ROWSORT_RAFT names {RAFT_LIBRARY}, which does not exist")
        measure(options.bench.resolve(), bench_options, options.json)
    report = json.loads(options.json.read_text())
    for result in report["results"]:
        if not result["right"]:
            sys.exit(f"{result['contestant']} gave a wrong result for the shape {result['shape']}")
    if not even_results(report):
        print(f"\nWrote {options.json}. A plot takes uniform int32 keys, and shapes that are row lengths.")
        return
    plot(report, options.figure)
    print(f"\nWrote {options.figure} from {options.json}")


if __name__ == "__main__":
    main()
