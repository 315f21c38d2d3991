#!/usr/bin/env python3
"""What people would write instead of rowsort: h5py with NumPy or CuPy, alone or with a file per MPI rank."""

import argparse
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

BLOCK_ROWS = 25_000


def share_of(rows: int, part: int, parts: int) -> range:
    """A part's rows, in whole blocks so that no chunk is split."""
    blocks = -(-rows // BLOCK_ROWS)
    return range(blocks * part // parts * BLOCK_ROWS, min(rows, blocks * (part + 1) // parts * BLOCK_ROWS))


def blocks_of(rows: range) -> Iterator[slice]:
    return (slice(first, min(first + BLOCK_ROWS, rows.stop)) for first in rows[::BLOCK_ROWS])


def sort_block(file: Any, block: slice, xp: Any = np) -> dict[str, Any]:
    """Sorts /keys. Any other datasets are carried, and then the indices are kept too."""
    arrays = {name: xp.asarray(file[name][block]) for name in file}
    if len(arrays) == 1:
        arrays["keys"].sort(axis=1)
    else:
        order = xp.argsort(arrays["keys"], axis=1, kind="stable")
        arrays = {name: xp.take_along_axis(values, order, axis=1) for name, values in arrays.items()}
        arrays["order"] = order.astype(xp.int32)
    return {name: values if xp is np else values.get() for name, values in arrays.items()}


def digest(path: Path, part: int, parts: int, sort_first: bool) -> int:
    """A checksum of a part of a file, or of what NumPy makes of that part."""
    checksum = 0
    with h5py.File(path) as file:
        for block in blocks_of(share_of(len(file["keys"]), part, parts)):
            arrays = sort_block(file, block) if sort_first else {name: file[name][block] for name in file}
            for name in sorted(arrays):
                checksum = zlib.crc32(arrays[name], checksum)
    return checksum


def sort_file(source: Path, target: Path, part: int, parts: int, xp: Any) -> None:
    with h5py.File(source) as original, h5py.File(target, "w") as result:
        keys = original["keys"]
        rows = share_of(len(keys), part, parts)
        storage = {
            name: getattr(keys, name) for name in ("chunks", "shuffle", "compression", "compression_opts")
        }
        for block in blocks_of(rows):
            for name, values in sort_block(original, block, xp).items():
                if name not in result:
                    result.create_dataset(name, (len(rows), keys.shape[1]), values.dtype, **storage)
                result[name][block.start - rows.start : block.stop - rows.start] = values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["numpy", "cupy", "mpi"])
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path, help="with mpi, each rank adds its number")
    arguments = parser.parse_args()
    if arguments.way == "mpi":
        from mpi4py.MPI import COMM_WORLD as world

        sort_file(arguments.input, Path(f"{arguments.output}.{world.rank}"), world.rank, world.size, np)
    else:
        sort_file(arguments.input, arguments.output, 0, 1, __import__(arguments.way))


if __name__ == "__main__":
    main()
