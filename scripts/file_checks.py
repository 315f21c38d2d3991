"""Checks outputs with NumPy on all cores. An input and its right output have the same digest."""

import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from file_inputs import CORES, copy_keys_unchunked, field_of, read_columns
from file_peers import IN_MEMORY, Arrays, blocks_of, find_daily_deciles, share_of, sort_block


@dataclass(frozen=True)
class Check:
    digest_part: Callable[[Path, int, int, bool], Any]  # takes a file, a part, the parts, and `is_input`
    combine: Callable[[list[Any], bool], object] = lambda parts, is_input: parts

    def digest(self, pool: Executor, paths: Sequence[Path], is_input: bool) -> object:
        """The parts are the files if there are several, or else slices of the one."""
        parts = 1 if len(paths) > 1 else CORES
        tasks = [(path, part, parts, is_input) for path in paths for part in range(parts)]
        found = pool.map(self.digest_part, *zip(*tasks, strict=True), chunksize=1 + len(tasks) // 64)
        return self.combine(list(found), is_input)


class CheckAcrossChunks(Check):
    """For slices that would each decode every chunk."""

    def digest(self, pool: Executor, paths: Sequence[Path], is_input: bool) -> object:
        with tempfile.NamedTemporaryFile(dir="/dev/shm") as copy:
            copy_keys_unchunked(pool, paths[0], Path(copy.name))
            return super().digest(pool, [Path(copy.name)], is_input)


def add_to_checksum(checksum: int, arrays: Arrays) -> int:
    for name in sorted(arrays):
        checksum = zlib.crc32(np.ascontiguousarray(arrays[name]).data, checksum)
    return checksum


def digest_rows(path: Path, part: int, parts: int, is_input: bool) -> int:
    checksum = 0
    with h5py.File(path) as file:
        for block in blocks_of(share_of(len(file["keys"]), part, parts)):
            arrays = sort_block(file, block) if is_input else {name: file[name][block] for name in file}
            checksum = add_to_checksum(checksum, arrays)
    return checksum


def digest_slices(work: str, axis: int, path: Path, part: int, parts: int, is_input: bool) -> int:
    """For work that can be done on each slice along this axis by itself."""
    checksum = 0
    with h5py.File(path) as file:
        for position in range(part, file["keys"].shape[axis], parts):
            block = (*[slice(None)] * axis, slice(position, position + 1))
            arrays = {name: file[name][block] for name in ("keys", "order") if name in file}
            checksum = add_to_checksum(checksum, IN_MEMORY[work](arrays, np) if is_input else arrays)
    return checksum


def digest_daily(window: int, path: Path, part: int, parts: int, is_input: bool) -> int:
    """NumPy would take minutes for all points, so each part takes 24, on a line from corner to corner."""
    with h5py.File(path) as file:
        rows, columns = file["keys"].shape[-2:]
        row, column = (end * part // max(1, parts - 1) for end in (rows - 1, columns - 24))
        values = file["keys"][..., row, column : column + 24]
    return add_to_checksum(0, {"keys": find_daily_deciles(values, window) if is_input else values})


class Stretch(NamedTuple):
    """Consecutive records of a table."""

    first_key: int
    last_key: int
    right: bool  # they are in order, and have their own fields
    content: Any  # adds up to the same in any order


def catalogue_blocks(path: Path, part: int, parts: int) -> Iterator[list[Any]]:
    if path.suffix == ".parquet":
        import pyarrow.parquet

        table = pyarrow.parquet.ParquetFile(path)
        for group in np.array_split(range(table.num_row_groups), parts)[part]:
            yield [column.to_numpy() for column in table.read_row_group(group, use_threads=False).columns]
    else:
        with h5py.File(path) as file:
            yield from map(partial(read_columns, file), blocks_of(share_of(len(file["id"]), part, parts)))


def digest_catalogue(path: Path, part: int, parts: int, is_input: bool) -> list[Stretch]:
    stretches = []
    for ids, *fields in catalogue_blocks(path, part, parts):
        right = not is_input and bool(np.all(ids[:-1] <= ids[1:]))
        right = right and all(np.array_equal(values, field_of(ids, n)) for n, values in enumerate(fields))
        content = np.array(
            [len(ids), len(ids) * len(fields), ids.sum(), (ids * (ids >> 29)).sum()], np.uint64
        )
        stretches.append(Stretch(int(ids[0]), int(ids[-1]), right, content))
    return stretches


def digest_long_row(path: Path, part: int, parts: int, is_input: bool) -> list[Stretch]:
    """For one row of uint16, whose content is how often each value occurs."""
    stretches, step = [], 1 << 23
    with h5py.File(path) as file:
        length = file["keys"].shape[1]
        end = length * (part + 1) // parts
        for first in range(length * part // parts, end, step):
            keys = file["keys"][0, first : min(first + step, end)]
            right = bool(np.all(keys[:-1] <= keys[1:]))
            stretches.append(Stretch(keys[0], keys[-1], right, np.bincount(keys, minlength=1 << 16)))
    return stretches


def join_stretches(parts: list[list[Stretch]], is_input: bool) -> object:
    stretches = [stretch for part in parts for stretch in part]
    right = all(s.right for s in stretches) and all(a.last_key <= b.first_key for a, b in pairwise(stretches))
    return is_input or right, np.sum([stretch.content for stretch in stretches], axis=0).tolist()


# Under the names that file_peers.py has for the same work.
CHECKS = {
    "rows": Check(digest_rows),
    "table": Check(digest_catalogue, join_stretches),
    "time": Check(partial(digest_slices, "time", 1)),
    "quartiles": Check(partial(digest_slices, "quartiles", 1)),
    "chunked time": CheckAcrossChunks(partial(digest_slices, "time", 1)),
    "chunked quartiles": CheckAcrossChunks(partial(digest_slices, "quartiles", 1)),
    "window 5": Check(partial(digest_daily, 5)),
    "window 31": Check(partial(digest_daily, 31)),
    "nearest": Check(partial(digest_slices, "nearest", 0)),
    "long row": Check(digest_long_row, join_stretches),
}
