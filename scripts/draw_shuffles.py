#!/usr/bin/env python3
"""Draws what each lane of a warp holds before and after the shuffles of docs/internals/gpu-kernels.md."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

LANES = 32
BEFORE_Y, AFTER_Y = 2.6, 0.0


class Shuffle(NamedTuple):
    call: str
    source_of: Callable[[int], int]  # the lane that a lane reads


def broadcast(source: int, width: int) -> Shuffle:
    return Shuffle(
        f"__shfl_sync(0xffffffff, value, {source}, {width})", lambda lane: lane // width * width + source
    )


def butterfly(mask: int) -> Shuffle:
    return Shuffle(f"__shfl_xor_sync(0xffffffff, value, {mask})", lambda lane: lane ^ mask)


def draw_shuffle(axes: Axes, shuffle: Shuffle) -> None:
    """Each lane starts with its own number, so a value names the lane that it came from."""
    colours = matplotlib.colormaps["turbo"]
    for lane in range(LANES):
        source = shuffle.source_of(lane)
        for y, value in ((BEFORE_Y, lane), (AFTER_Y, source)):
            colour = colours(0.08 + 0.84 * value / (LANES - 1), alpha=0.45)
            axes.add_patch(Rectangle((lane - 0.46, y - 0.42), 0.92, 0.84, facecolor=colour, edgecolor="0.3"))
            axes.text(lane, y, str(value), ha="center", va="center_baseline", fontsize=9)
        axes.annotate(
            "",
            xy=(lane, AFTER_Y + 0.42),
            xytext=(source, BEFORE_Y - 0.42),
            arrowprops={"arrowstyle": "-|>", "color": "0.35", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0},
        )
        axes.text(lane, BEFORE_Y + 0.75, str(lane), ha="center", va="center", fontsize=7, color="0.4")
    for y, label in ((BEFORE_Y + 0.75, "lane"), (BEFORE_Y, "before"), (AFTER_Y, "after")):
        axes.text(-0.9, y, label, ha="right", va="center", fontsize=9, color="0.25")
    axes.set_title(shuffle.call, family="monospace", fontsize=11, pad=2)
    axes.set_xlim(-2.8, LANES - 0.3)
    axes.set_ylim(AFTER_Y - 0.8, BEFORE_Y + 1.1)
    axes.set_axis_off()


def draw(shuffles: list[Shuffle], path: Path) -> None:
    figure = plt.figure(figsize=(11, 1.8 * len(shuffles)), layout="constrained")
    for number, shuffle in enumerate(shuffles, start=1):
        draw_shuffle(figure.add_subplot(len(shuffles), 1, number), shuffle)
    figure.savefig(path, dpi=100)
    print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_folder = Path(__file__).resolve().parent.parent / "docs" / "figures"
    parser.add_argument("--folder", type=Path, default=default_folder, help="default: docs/figures")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    draw([broadcast(source=3, width=16)], folder / "shuffle_broadcast.png")
    draw([butterfly(mask) for mask in (1, 2, 4, 8, 16)], folder / "shuffle_xor.png")


if __name__ == "__main__":
    main()
