#!/usr/bin/env python3
"""Runs the kernel benchmark, adds torch.sort and NumPy, and plots speed against row length.

torch.sort takes part if PyTorch is installed and the benchmark ran on a GPU. Every result is checked.
"""

import argparse
import importlib.util
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

ROOT = Path(__file__).resolve().parent.parent
REPEATS = 3
NUMPY_ELEMENTS = 1 << 22  # one core would take minutes over as many as the GPU gets

STYLES: dict[str, dict[str, Any]] = {
    "copy": {"color": "0.4", "linestyle": ":", "label": "copy of the keys"},
    "rowsort": {"color": "#d55e00", "marker": "o", "linewidth": 2.5, "label": "rowsort"},
    "CUB sort": {"color": "#0072b2", "marker": "s", "label": "CUB DeviceSegmentedSort"},
    "CUB radix": {"color": "#56b4e9", "marker": "D", "label": "CUB DeviceSegmentedRadixSort"},
    "torch.sort": {"color": "#009e73", "marker": "^", "label": "torch.sort, stable"},
    "NumPy": {"color": "#cc79a7", "marker": "v", "label": "NumPy, one CPU core"},
}

Result = dict[str, Any]


def even_results(report: dict[str, Any]) -> list[Result]:
    """The results for uniform int32 keys in rows of one length, which is then the shape's name."""
    return [
        result
        for result in report["results"]
        if result["shape"].isdigit() and (result["type"], result["keys"]) == ("int32", "uniform")
    ]


def result_like(model: Result, contestant: str, rows: int, seconds: list[float], right: bool) -> Result:
    elements, median = rows * int(model["shape"]), statistics.median(seconds)
    return model | {
        "contestant": contestant,
        "rows": rows,
        "elements": elements,
        "descending": False,
        "milliseconds": median * 1e3,
        "gkeys_per_second": elements / median / 1e9,
        "right": right,
    }


def is_stable_order(ordered: Any, indices: Any) -> bool:
    """Whether keys rise along each row, and their indices where they are equal. For arrays or tensors."""
    left, right = ordered[:, :-1], ordered[:, 1:]
    return bool(((left < right) | ((left == right) & (indices[:, :-1] < indices[:, 1:]))).all())


def time_torch(model: Result) -> Result:
    import torch

    keys = torch.randint(
        -(2**31), 2**31, (model["rows"], int(model["shape"])), dtype=torch.int32, device="cuda"
    )
    seconds = []
    for _ in range(1 + REPEATS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        ordered, indices = torch.sort(keys, dim=1, stable=True)
        end.record()
        end.synchronize()
        seconds.append(start.elapsed_time(end) / 1e3)
    right = is_stable_order(ordered, indices) and torch.equal(keys.gather(1, indices), ordered)
    return result_like(model, "torch.sort", model["rows"], seconds[1:], right)


def time_numpy(model: Result) -> Iterator[Result]:
    """Keys alone, and then with indices. A row too long for the sample is sorted only once."""
    length = int(model["shape"])
    rows = max(1, min(model["elements"], NUMPY_ELEMENTS) // length)
    keys = np.random.default_rng(0).integers(-(2**31), 2**31, (rows, length), dtype=np.int32)
    alone_seconds, indexed_seconds = [], []
    for _ in range(REPEATS if length < NUMPY_ELEMENTS else 1):
        start = time.perf_counter()
        alone = np.sort(keys, axis=1)
        middle = time.perf_counter()
        indices = np.argsort(keys, axis=1, kind="stable")
        ordered = np.take_along_axis(keys, indices, axis=1)
        indexed_seconds.append(time.perf_counter() - middle)
        alone_seconds.append(middle - start)
    right = is_stable_order(ordered, indices) and np.array_equal(alone, ordered)
    yield result_like(model | {"indices": False}, "NumPy", rows, alone_seconds, right)
    yield result_like(model, "NumPy", rows, indexed_seconds, right)


def measure(bench: Path, bench_options: list[str], path: Path) -> None:
    status = subprocess.run([bench, *bench_options, "--json", path], check=False).returncode
    if status != 0:
        sys.exit(status)
    report = json.loads(path.read_text())
    models = [r for r in even_results(report) if r["contestant"] == "rowsort" and r["indices"]]
    if report["device"] == "gpu" and importlib.util.find_spec("torch") is not None:
        report["results"] += [time_torch(model) for model in models]
    else:
        print("torch.sort is left out: it needs PyTorch and a GPU")
    report["results"] += [result for model in models for result in time_numpy(model)]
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


def plot(report: dict[str, Any], path: Path) -> None:
    figure, (alone, indexed) = plt.subplots(1, 2, figsize=(11, 4.8), sharey=True, layout="constrained")
    plot_panel(alone, even_results(report), with_indices=False)
    plot_panel(indexed, even_results(report), with_indices=True)
    alone.set_ylabel("billion keys per second")
    figure.suptitle(f"Sorting rows of random int32 on {report['hardware']}")
    figure.legend(*indexed.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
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
        measure(options.bench.resolve(), bench_options, options.json)
    report = json.loads(options.json.read_text())
    for result in report["results"]:
        if not result["right"]:
            sys.exit(f"{result['contestant']} gave a wrong result for the shape {result['shape']}")
    if not even_results(report):
        parser.error("nothing to plot: that takes uniform int32 keys, and shapes that are row lengths")
    plot(report, options.figure)
    print(f"\nWrote {options.figure} from {options.json}")


if __name__ == "__main__":
    main()
