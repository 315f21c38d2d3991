"""Checks that the command's files include only downward, by qualified names, and never in a circle."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# From the top down. A folder may include itself and those after it.
LAYERS = [
    *(f"src/{name}" for name in ("cli", "helper", "job", "verify", "pass", "route", "table", "target")),
    *(f"src/{name}" for name in ("records", "batch", "schedule", "plan", "formats", "runtime")),
    *(f"io/{name}" for name in ("store", "hdf5", "base")),
]
DEPTH = {Path(layer).name: depth for depth, layer in enumerate(LAYERS)}
LIBRARY_HEADERS = {"rowsort.h", "key_code.h", "statistics.h"}


def includes(path: Path) -> list[str]:
    return re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)


def faults() -> Iterator[str]:
    uses: dict[str, set[str]] = {}  # a module is a source file with its header
    for path in sorted([*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("io/**/*.[ch]")]):
        name, folder = path.relative_to(ROOT), path.parent.name
        if str(name.parent) not in LAYERS:
            yield f"{name}: its folder is not among the layers"
            continue
        module = f"{folder}/{path.stem}"
        for header in includes(path):
            layer = header.split("/")[0]
            if header in LIBRARY_HEADERS and name.parts[0] == "src":
                continue
            if layer not in DEPTH:
                yield f"{name}: {header} is not of the form LAYER/FILE"
            elif DEPTH[layer] < DEPTH[folder]:
                yield f"{name}: {header} belongs to a higher layer"
            elif header != f"{module}.h":
                uses.setdefault(module, set()).add(header.removesuffix(".h"))
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as circle:
        yield f"these include each other: {', '.join(circle.args[1])}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
