#!/usr/bin/env python3
"""What people would write instead of rowsort: h5py with NumPy, CuPy or MPI, and DuckDB on Parquet."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

BLOCK_ROWS = 25_000
# At these positions the interpolation is exact in float64, so every right result has the same bits.
QUARTILES = [0.25, 0.5, 0.75]
DECILES = [0.1, 0.9]
NEIGHBOURS = 100
Arrays = dict[str, Any]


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


def sort_table(arrays: Arrays, xp: Any) -> Arrays:
    order = xp.argsort(arrays["id"], kind="stable")
    return {name: values.take(order, axis=0) for name, values in arrays.items()}


def sort_in_time(arrays: Arrays, xp: Any) -> Arrays:
    arrays["keys"].sort(axis=0)
    return arrays


def find_quartiles(arrays: Arrays, xp: Any) -> Arrays:
    return {"keys": xp.quantile(arrays["keys"], xp.asarray(QUARTILES), axis=0).astype(xp.float32)}


def find_daily_deciles(days: Any, window: int) -> Any:
    """Of years with 365 days, along the first axis."""
    offsets = np.arange(window) - window // 2
    windows = ((np.arange(day, len(days), 365)[:, None] + offsets).ravel() for day in range(365))
    values = (days[places[(places >= 0) & (places < len(days))]].astype(np.float64) for places in windows)
    return np.stack([np.quantile(brought, DECILES, axis=0) for brought in values]).astype(np.float32)


def find_nearest(arrays: Arrays, xp: Any) -> Arrays:
    order = xp.empty((len(arrays["keys"]), NEIGHBOURS), xp.int32)
    for number, row in enumerate(arrays["keys"]):
        near = xp.flatnonzero(row <= xp.partition(row, NEIGHBOURS - 1)[NEIGHBOURS - 1])
        order[number] = near[xp.argsort(row[near], kind="stable")[:NEIGHBOURS]]
    return {"keys": xp.take_along_axis(arrays["keys"], order, axis=1), "order": order}


# The work that a script does with the whole file in memory.
IN_MEMORY: dict[str, Callable[[Arrays, Any], Arrays]] = {
    "table": sort_table,
    "time": sort_in_time,
    "quartiles": find_quartiles,
    "nearest": find_nearest,
}


def work_in_memory(source: Path, target: Path, work: str, xp: Any) -> None:
    with h5py.File(source) as original, h5py.File(target, "w") as result:
        arrays = {name: xp.asarray(original[name][...]) for name in original}
        for name, values in IN_MEMORY[work](arrays, xp).items():
            result[name] = values if xp is np else values.get()


def sort_with_duckdb(source: Path, target: Path, memory: str) -> None:
    import duckdb

    database = duckdb.connect(config={"memory_limit": memory, "temp_directory": f"{target}.spill"})
    database.execute("SET enable_progress_bar = false")
    table = database.read_parquet(sorted(map(str, source.iterdir())))
    table.order("id").write_parquet(str(target), compression="uncompressed")
    database.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["numpy", "cupy", "mpi", "duckdb"])
    parser.add_argument("input", type=Path, help="with duckdb, a folder of Parquet files")
    parser.add_argument("output", type=Path, help="with mpi, each rank adds its number")
    parser.add_argument("--work", choices=["rows", *IN_MEMORY], default="rows", help="for numpy and cupy")
    parser.add_argument("--memory", default="2GB", help="DuckDB's limit")
    arguments = parser.parse_args()
    if arguments.way == "duckdb":
        sort_with_duckdb(arguments.input, arguments.output, arguments.memory)
    elif arguments.way == "mpi":
        from mpi4py.MPI import COMM_WORLD as world

        sort_file(arguments.input, Path(f"{arguments.output}.{world.rank}"), world.rank, world.size, np)
    elif arguments.work == "rows":
        sort_file(arguments.input, arguments.output, 0, 1, __import__(arguments.way))
    else:
        work_in_memory(arguments.input, arguments.output, arguments.work, __import__(arguments.way))


if __name__ == "__main__":
    main()
