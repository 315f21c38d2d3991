"""Checks that the command's files include only downward, by qualified names, and never in a circle."""

import functools
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# From the top down. A folder may include itself and those after it.
LAYERS = [
    *(f"src/{name}" for name in ("cli", "helper", "job", "verify", "route", "target", "records")),
    *(f"src/{name}" for name in ("collection", "align", "plan", "formats")),
    *(f"src/{name}" for name in ("pass", "table", "batch", "schedule", "task", "runtime")),
    *(f"io/{name}" for name in ("store", "hdf5", "array", "base")),
]
# These know no file format: not even through other headers may they include one of HDF5's.
ENGINE = {"pass", "table", "batch", "schedule", "task", "array", "base"}
DEPTH = {Path(layer).name: depth for depth, layer in enumerate(LAYERS)}
LIBRARY_HEADERS = {"rowsort.h", "key_code.h", "statistics.h"}


def includes(path: Path) -> list[str]:
    return re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)


@functools.cache
def reaches_hdf5(path: Path) -> bool:
    found = [ROOT / top / header for header in includes(path) for top in ("src", "io")]
    return bool(re.search(r"^#include <(hdf5|H5)", path.read_text(), re.MULTILINE)) or any(
        reaches_hdf5(header) for header in found if header.exists()
    )


def faults() -> Iterator[str]:
    uses: dict[str, set[str]] = {}  # a module is a source file with its header
    for path in sorted([*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("io/**/*.[ch]")]):
        name = path.relative_to(ROOT)
        top, folder, *_ = name.parts
        if f"{top}/{folder}" not in LAYERS:
            yield f"{name}: its folder is not among the layers"
            continue
        if folder in ENGINE and reaches_hdf5(path):
            yield f"{name}: it belongs to the engine, but includes HDF5"
        module = str(name.relative_to(top).with_suffix(""))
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
