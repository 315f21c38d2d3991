#!/usr/bin/env python3
"""Draws the four layouts of data that docs/guide.md shows. Places of one colour are sorted together."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

COLOURS = ["#9ecae1", "#fdd0a2", "#a1d99b", "#dadaeb"]
MATRIX = [[7, 2, 9, 4], [3, 8, 1, 6], [5, 0, 4, 2]]


def draw_cell(axes: Axes, x: float, y: float, value: object, colour: str) -> None:
    axes.add_patch(Rectangle((x, y), 1, 1, facecolor=colour, edgecolor="white", linewidth=2))
    axes.text(x + 0.5, y + 0.5, str(value), ha="center", va="center")


def draw_matrix(axes: Axes, axis: int) -> None:
    for y, values in enumerate(MATRIX):
        for x, value in enumerate(values):
            draw_cell(axes, x + 1.5, y + 0.5, value, COLOURS[x if axis == 0 else y])


def draw_uneven_rows(axes: Axes) -> None:
    ends = [3, 4, 7]
    for x, value in enumerate([7, 2, 9, 4, 3, 8, 1]):
        draw_cell(axes, x, 0.5, value, COLOURS[sum(end <= x for end in ends)])
    for row, end in enumerate(ends):
        draw_cell(axes, row + 4, 2.5, end, COLOURS[row])
    axes.text(3.8, 3, "ends", ha="right", va="center")


def draw_table(axes: Axes) -> None:
    columns: dict[str, list[object]] = {"id": [7, 2, 9], "mass": [0.5, 1.5, 0.1], "name": list("abc")}
    for x, (name, values) in enumerate(columns.items()):
        axes.text(1.5 * x + 2, 0.35, name, ha="center", va="bottom")
        for y, value in enumerate(values):
            draw_cell(axes, 1.5 * x + 1.5, y + 0.5, value, COLOURS[0])


def main() -> None:
    figure = Figure(figsize=(11, 2.4), layout="constrained")
    rows, first_axis, uneven, table = panels = [figure.add_subplot(1, 4, n + 1) for n in range(4)]
    draw_matrix(rows, axis=1)
    draw_matrix(first_axis, axis=0)
    draw_uneven_rows(uneven)
    draw_table(table)
    titles = ["Rows of a matrix", "Another axis", "Uneven rows", "A table"]
    options = ["no option", "--axis 0", "--offsets ends", "--key id --carry /"]
    for axes, title, option in zip(panels, titles, options, strict=True):
        axes.set(title=title, xlim=(-0.3, 7.3), ylim=(4.6, -0.3), aspect="equal")
        axes.text(3.5, 4.2, option, ha="center", va="center", family="monospace")
        axes.axis("off")
    figure.savefig(Path(__file__).parent.parent / "docs/figures/layouts.png", dpi=100)


if __name__ == "__main__":
    main()
