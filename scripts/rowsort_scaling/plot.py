"""Plot throughput, efficiency and time per stage from the CSV files of one or more sweeps."""

from __future__ import annotations

import argparse
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from . import StudyError, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Sweeps = list[tuple[str, list[table.Run]]]
REST = "launch, waiting, exit"
VISIBLE_SHARE = 0.01  # of a run's time: a stage that never reaches it joins the rest


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tables", nargs="+", type=Path, metavar="CSV")
    parser.add_argument(
        "-o", "--output", type=Path, help="a .png, .svg or .pdf (default: beside the first CSV)"
    )
    parser.add_argument("--title", help="default: the kind of sweep and its devices")


def is_available() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def rank_axis(axes: Axes, sweeps: Sweeps) -> None:
    ranks = sorted({run.ranks for _, runs in sweeps for run in runs})
    axes.set_xscale("log", base=2)
    axes.set_xticks(ranks, [str(number) for number in ranks])
    axes.minorticks_off()
    axes.set_xlabel("ranks")
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.3)


def draw_throughput(axes: Axes, sweeps: Sweeps) -> None:
    for name, runs in sweeps:
        groups = table.by_ranks(runs)
        medians = [table.median(repeats, table.gigabytes_per_second) for repeats in groups.values()]
        (line,) = axes.plot(list(groups), medians, "o-", label=name)
        rates = [table.gigabytes_per_second(run) for run in runs]
        axes.plot([run.ranks for run in runs], rates, "_", color=line.get_color())
    axes.set(title="Throughput: the median, and each run", ylabel="GB/s, launch included")
    axes.legend()
    rank_axis(axes, sweeps)


def draw_efficiency(axes: Axes, sweeps: Sweeps) -> None:
    for _, runs in sweeps:
        axes.plot(list(table.by_ranks(runs)), [100 * share for share in table.efficiencies(runs)], "o-")
    axes.axhline(100, color="grey", linestyle="--", linewidth=1)
    axes.set(title="Efficiency", ylabel="throughput per rank, % of the first point's")
    rank_axis(axes, sweeps)


def draw_stages(axes: Axes, name: str, runs: list[table.Run], colours: dict[str, object]) -> None:
    groups = table.by_ranks(runs)
    typical = [sorted(repeats, key=lambda run: run.seconds)[len(repeats) // 2] for repeats in groups.values()]
    labels, tops = [str(ranks) for ranks in groups], [0.0] * len(groups)
    for stage, colour in colours.items():
        heights = [run.stages.get(stage, 0) for run in typical]
        axes.bar(labels, heights, bottom=tops, color=colour, label=stage)
        tops = [top + height for top, height in zip(tops, heights, strict=True)]
    rest = [max(0, run.seconds - top) for run, top in zip(typical, tops, strict=True)]
    axes.bar(labels, rest, bottom=tops, color="0.85", label=REST)
    # Stages that overlap, as syncing and sorting do, can add up to more than this.
    axes.plot(labels, [run.seconds for run in typical], "k_", markersize=16, label="whole run")
    axes.use_sticky_edges = False
    axes.set(title=f"Time per stage: {name}", xlabel="ranks", ylabel="seconds, of the median run")
    axes.set_ylim(bottom=0)


def describe(sweeps: Sweeps) -> str:
    modes = sorted({runs[0].mode for _, runs in sweeps})
    machines = sorted({table.describe_machine(runs) for _, runs in sweeps})
    return f"{' and '.join(modes).capitalize()} scaling: {'; '.join(machines)}"


def draw(tables: Sequence[Path], picture: Path, title: str | None = None) -> None:
    # Imported late, since compute nodes often lack it and a sweep does not need it.
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    sweeps = [(path.stem.replace("$", r"\$"), table.read_runs(path)) for path in tables]
    every_run = [run for _, runs in sweeps for run in runs]
    palette = colormaps["tab20"]
    colours: dict[str, object] = {
        stage: palette(2 * number % palette.N + 2 * number // palette.N)
        for number, stage in enumerate(every_run[0].stages)
        if any(run.stages.get(stage, 0) >= VISIBLE_SHARE * run.seconds for run in every_run)
    }
    rows = 1 if len(sweeps) == 1 else 1 + (len(sweeps) + 1) // 2
    columns = 3 if rows == 1 else 2
    figure = Figure(figsize=(4.6 * columns + 1.8, 3.8 * rows + 0.4), layout="constrained")
    throughput, efficiency, *bars = (figure.add_subplot(rows, columns, n + 1) for n in range(len(sweeps) + 2))
    draw_throughput(throughput, sweeps)
    draw_efficiency(efficiency, sweeps)
    for axes, (name, runs) in zip(bars, sweeps, strict=True):
        draw_stages(axes, name, runs, colours)
    handles, labels = bars[0].get_legend_handles_labels()
    bars[-1].legend(handles[::-1], labels[::-1], loc="lower left", bbox_to_anchor=(1.02, 0))
    figure.suptitle(title or describe(sweeps))
    if picture.suffix[1:] not in figure.canvas.get_supported_filetypes():
        raise StudyError(f"cannot draw {picture}; end its name in .png, .svg or .pdf")
    figure.savefig(picture, dpi=110)
    print(f"Wrote {picture}")


def main(options: argparse.Namespace) -> None:
    if not is_available():
        raise StudyError("plotting needs the Python package matplotlib")
    draw(options.tables, options.output or options.tables[0].with_suffix(".png"), options.title)
