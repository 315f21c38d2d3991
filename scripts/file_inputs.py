"""The inputs of bench_files.py. They are seeded, and all cores write them."""

import math
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from file_peers import Arrays

CORES = len(os.sched_getaffinity(0))
BLOCK_BYTES = 4 << 20
FIELD_COUNT = 7  # of a catalogue's record: position, velocity and mass
FIELD_FACTORS = np.random.default_rng(0).integers(2**63, size=FIELD_COUNT, dtype=np.uint64) * 2 + 1
Draw = Callable[[np.random.Generator, int], Arrays]


@dataclass(frozen=True)
class Workspace:
    folder: Path
    pool: Executor
    rowsort: str


def field_of(ids: Any, number: int) -> Any:
    """A field looks random but follows from the id, so that a check need not sort the table."""
    return ((ids * FIELD_FACTORS[number]) >> 40).astype(np.int32).astype(np.float32)


def draw_records(random: np.random.Generator, count: int) -> Arrays:
    ids = random.integers(2**64, size=count, dtype=np.uint64)
    fields = [field_of(ids, number) for number in range(FIELD_COUNT)]
    position, velocity = np.stack(fields[:3], axis=1), np.stack(fields[3:6], axis=1)
    return {"id": ids, "position": position, "velocity": velocity, "mass": fields[6]}


def read_columns(file: Any, block: slice) -> list[Any]:
    """A catalogue's id, and then each of its fields as a 1-D array."""
    return [file["id"][block], *file["position"][block].T, *file["velocity"][block].T, file["mass"][block]]


def draw_floats(sides: tuple[int, ...], random: np.random.Generator, count: int) -> Arrays:
    return {"keys": random.random((count, *sides), np.float32)}


def draw_weather(sides: tuple[int, int], random: np.random.Generator, count: int) -> Arrays:
    """A smooth field with noise, which deflates to three fifths."""
    y, x = np.ogrid[: sides[0], : sides[1]]
    smooth = (285 + 20 * np.cos(y / 60) + 3 * np.sin(x / 40)).astype(np.float32)
    return {"keys": smooth + random.standard_normal((count, *sides), np.float32)}


def write_block(path: Path, addresses: dict[str, int], draw: Draw, seed: int, block: range) -> None:
    with path.open("r+b") as file:
        for name, values in draw(np.random.default_rng([seed, block.start]), len(block)).items():
            file.seek(addresses[name] + block.start * values[0].nbytes)
            file.write(values.data)


def write_drawn(pool: Executor, path: Path, draw: Draw, length: int, seed: int) -> None:
    """Lays out contiguous datasets with h5py, and fills them in parallel."""
    sample = draw(np.random.default_rng(), 1)
    with h5py.File(path, "w") as file:
        for name, values in sample.items():
            # The first write gives the dataset its address.
            file.create_dataset(name, (length, *values.shape[1:]), values.dtype)[-1] = values[0]
        addresses = {name: file[name].id.get_offset() for name in file}
    step = math.ceil(BLOCK_BYTES / sum(values.nbytes for values in sample.values()))
    blocks = [range(length)[first : first + step] for first in range(0, length, step)]
    list(pool.map(partial(write_block, path, addresses, draw, seed), blocks, chunksize=4))


def make_drawn(draw: Draw, length: int, space: Workspace, files: int = 1) -> list[Path]:
    paths = [space.folder / f"in{n:04}.h5" for n in range(files)]
    for n, path in enumerate(paths):
        write_drawn(space.pool, path, draw, max(1, length // files), n)
    return paths


def make_daily(years: int, sides: tuple[int, int], space: Workspace) -> list[Path]:
    (path,) = make_drawn(partial(draw_weather, sides), 365 * years, space)
    with h5py.File(path, "r+") as file:
        file["time"] = np.arange(365 * years)
        file["time"].attrs.update(units="days since 1991-01-01", calendar="noleap")
    return [path]


def deflate_chunk(path: Path, name: str, length: int, first: int) -> bytes:
    with h5py.File(path) as file:
        chunk = np.zeros((length, *file[name].shape[1:]), file[name].dtype)
        values = file[name][first : first + length]
    chunk[: len(values)] = values
    return zlib.compress(chunk.view(np.uint8).reshape(-1, chunk.itemsize).T.tobytes(), 4)


def make_compressed(make: Callable[[Workspace], list[Path]], space: Workspace) -> list[Path]:
    """With shuffle and gzip 4, in chunks of 1 MiB along the first axis."""
    (plain,), path = make(space), space.folder / "compressed.h5"
    with h5py.File(plain) as source:
        layouts = {
            name: (data.shape, data.dtype, (1 << 20) // data[0].nbytes) for name, data in source.items()
        }
    with h5py.File(path, "w") as file:
        for name, (shape, dtype, fitting) in layouts.items():
            length = min(shape[0], max(1, fitting))
            data = file.create_dataset(
                name, shape, dtype, chunks=(length, *shape[1:]), shuffle=True, compression=4
            )
            starts = range(0, shape[0], length)
            chunks = space.pool.map(partial(deflate_chunk, plain, name, length), starts, chunksize=4)
            for first, chunk in zip(starts, chunks, strict=True):
                data.id.write_direct_chunk((first, *[0] * len(shape[1:])), chunk)
    plain.unlink()
    return [path]


def read_block(source: Path, path: Path, address: int, block: slice) -> None:
    with h5py.File(source) as chunked, path.open("r+b") as file:
        values = chunked["keys"][block]
        file.seek(address + block.start * values[0].nbytes)
        file.write(values.data)


def copy_keys_unchunked(pool: Executor, source: Path, path: Path) -> None:
    with h5py.File(source) as chunked, h5py.File(path, "w") as file:
        keys = chunked["keys"]
        file.create_dataset("keys", keys.shape, keys.dtype)[-1] = keys[-1]
        address, step = file["keys"].id.get_offset(), 16 * keys.chunks[0]
        blocks = [slice(first, first + step) for first in range(0, len(keys), step)]
    list(pool.map(partial(read_block, source, path, address), blocks))


def make_generated(options: str, space: Workspace, files: int = 1) -> list[Path]:
    paths = [space.folder / f"in{n:04}.h5" for n in range(files)]
    subprocess.run([space.rowsort, "generate", "-o", paths[0], "--quiet", *options.split()], check=True)
    for path in paths[1:]:
        shutil.copy(paths[0], path)
    return paths


def write_parquet_part(source: Path, folder: Path, part: int) -> None:
    import pyarrow.parquet

    with h5py.File(source) as file:
        length = len(file["id"])
        columns = read_columns(file, slice(length * part // CORES, length * (part + 1) // CORES))
    table = pyarrow.table(columns, names=["id", "x", "y", "z", "vx", "vy", "vz", "mass"])
    options = {"compression": "none", "use_dictionary": False, "row_group_size": 122_880}  # as DuckDB's are
    pyarrow.parquet.write_table(table, folder / f"{part:04}.parquet", **options)


def make_parquet(pool: Executor, source: Path, folder: Path) -> None:
    """The catalogue as DuckDB reads it best."""
    folder.mkdir()
    list(pool.map(partial(write_parquet_part, source, folder), range(CORES)))
