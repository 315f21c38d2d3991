#!/usr/bin/env python3
"""Times sorts of whole records: an .h5ad beside anndata, how rows, strings and groups scale, and extremes.

rowsort's time is the whole process's. anndata's is that of reading, indexing and writing, without Python's
start and its imports. Neither syncs. Every output is checked.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.sparse

GENES, GENES_PER_CELL, CELL_TYPES = 20_000, 1_000, 30
CONSTITUENTS_PER_JET = 20
EXTREMES = [
    "long strings",
    "groups of long strings",
    "long strings that stay",
    "4,000 columns",
    "uneven rows in tall chunks",
    "offsets in one chunk",
    "chunks far larger than their datasets",
]


@dataclass
class Bench:
    program: Path
    folder: Path
    memory: int  # in MiB
    repeats: int

    def sort(self, source: Path, *options: str) -> tuple[Path, float, float]:
        """Gives the output, the best time in seconds, and the highest peak of memory in MB."""
        output, report = source.with_stem("sorted"), self.folder / "report.json"
        line = [str(self.program), "sort", str(source), "--report", str(report)]
        line += ["-o", str(output), "--memory", f"{self.memory}M", "--device", "cpu", "--no-sync", "--quiet"]
        seconds, peaks = [], []
        for _ in range(self.repeats):
            output.unlink(missing_ok=True)
            seconds.append(timed(lambda: subprocess.run([*line, *options], check=True)))
            peaks.append(json.loads(report.read_text())["ranks"][0]["peak_memory_bytes"] / 1e6)
        return output, min(seconds), max(peaks)


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def make_cells(count: int) -> anndata.AnnData:
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(1, 2 * GENES_PER_CELL, count))])
    genes = np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
    step = GENES // (2 * GENES_PER_CELL)
    genes = genes.astype(np.int32) * step + rng.integers(0, step, len(genes), np.int32)
    counts = rng.integers(1, 9, len(genes), np.int8).astype(np.float32)
    obs = pd.DataFrame(
        {
            "cell_type": pd.Categorical(rng.integers(0, CELL_TYPES, count).astype(str)),
            "score": rng.random(count),
        },
        index=pd.Index([f"{n:016X}-1" for n in rng.permutation(count)], dtype=object),
    )
    matrix = scipy.sparse.csr_matrix((counts, genes, offsets), shape=(count, GENES))
    return anndata.AnnData(matrix, obs=obs, obsm={"X_pca": rng.random((count, 50), np.float32)})


def time_anndata(source: Path, order: np.ndarray, compression: str | None) -> float:
    output = source.with_stem("by-anndata")
    seconds = timed(lambda: anndata.read_h5ad(source)[order].write_h5ad(output, compression=compression))
    output.unlink()
    return seconds


def bench_cells(bench: Bench, compression: str | None) -> None:
    cells = make_cells(10 * (bench.memory << 20) // (8 * GENES_PER_CELL))
    source = bench.folder / "cells.h5ad"
    cells.write_h5ad(source, compression=compression)
    for name, options in (("by type", []), ("shuffled", ["--shuffle", "1"])):
        output, seconds, peak = bench.sort(source, "--key", "obs/cell_type", "--carry-all", "/", *options)
        found = anndata.read_h5ad(output)
        by_type = np.argsort(cells.obs["cell_type"].cat.codes.to_numpy(), kind="stable")
        order = cells.obs_names.get_indexer(found.obs_names) if options else by_type
        expected = cells[order].copy()
        assert np.array_equal(np.sort(order), np.arange(len(cells))) and (np.diff(order) < 0).any()
        assert found.obs.equals(expected.obs) and np.array_equal(found.obsm["X_pca"], expected.obsm["X_pca"])
        for part in ("indptr", "indices", "data"):
            assert np.array_equal(getattr(found.X, part), getattr(expected.X, part))
        peer = min(time_anndata(source, order, compression) for _ in range(bench.repeats))
        print(
            f"{len(cells):,} cells, {source.stat().st_size / 1e6:.0f} MB, {compression or 'plain'}, {name}: "
            f"{seconds:.2f} s in {peak:.0f} MB; anndata {peer:.2f} s",
            flush=True,
        )


def bench_jets(bench: Bench, count: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    source, lengths = bench.folder / "jets.h5", rng.integers(0, 2 * CONSTITUENTS_PER_JET + 1, count)
    energy = rng.random(count, np.float32)
    with h5py.File(source, "w") as file:
        file["jets/energy"], file["jets/ends"] = energy, np.cumsum(lengths)
        file["constituents/jet"] = np.repeat(np.arange(count, dtype=np.int32), lengths)
        file["constituents/pt"] = np.repeat(energy, lengths)
    output, seconds, peak = bench.sort(
        source, "--key", "jets/energy", "--carry-uneven", "constituents=jets/ends"
    )
    order = np.argsort(energy, kind="stable")
    with h5py.File(output) as file:
        assert np.array_equal(file["jets/ends"], np.cumsum(lengths[order]))
        assert np.array_equal(file["constituents/jet"], np.repeat(order, lengths[order]))
        assert np.array_equal(file["constituents/pt"], np.repeat(energy[order], lengths[order]))
    return seconds, peak


def bench_strings(bench: Bench, count: int) -> tuple[float, float]:
    source, numbers = bench.folder / "names.h5", np.random.default_rng(0).permutation(count)
    names = np.array([f"a/long/common/prefix/{n:09}".encode() for n in range(count)], dtype=object)
    with h5py.File(source, "w") as file:
        file.create_dataset("name", data=names[numbers], dtype=h5py.string_dtype())
        file["number"] = numbers
    output, seconds, peak = bench.sort(source, "--key", "name", "--carry", "number")
    with h5py.File(output) as file:
        assert np.array_equal(file["number"], np.arange(count)) and np.array_equal(file["name"][:], names)
    return seconds, peak


def bench_groups(bench: Bench, count: int) -> tuple[float, float]:
    """The median of each id, which has ten records on average."""
    source, rng = bench.folder / "groups.h5", np.random.default_rng(0)
    ids, values = rng.integers(0, count // 10, count), rng.random(count)
    with h5py.File(source, "w") as file:
        file["id"], file["value"] = ids, values
    output, seconds, peak = bench.sort(source, "--key", "value", "--group-by", "id", "--quantiles", "0.5")
    medians = pd.Series(values).groupby(ids).median()
    with h5py.File(output) as file:
        assert np.array_equal(file["id"], medians.index) and np.allclose(file["value"][:, 0], medians)
    return seconds, peak


def bench_growth(
    bench: Bench, name: str, case: Callable[[Bench, int], tuple[float, float]], most: int
) -> None:
    (few, few_peak), (many, many_peak) = case(bench, most // 10), case(bench, most)
    print(
        f"{most // 10:,} {name}: {few:.2f} s in {few_peak:.0f} MB; ten times as many: {many:.2f} s in "
        f"{many_peak:.0f} MB, {many / few:.1f} times as long",
        flush=True,
    )


def write_extremes(file: h5py.File, case: str) -> str:
    """Gives the options that sort it."""
    rng, text = np.random.default_rng(0), h5py.string_dtype()
    if case in ("long strings", "groups of long strings"):
        file["key"] = rng.random(1500)
        file["text"] = np.array([b"%06d" % n + b"x" * 100_000 for n in range(1500)], text)
        return "--key key " + ("--carry text" if case == "long strings" else "--group-by text --only")
    if case == "long strings that stay":
        file["key"], file["notes/text"] = (
            rng.random(10),
            np.array([b"a"] * 50_000 + [b"x" * 500_000] * 200, text),
        )
        return "--key key"
    if case == "4,000 columns":
        file.update({f"c{n}": rng.random(200) for n in range(4000)})
        return "--key c0 --carry /"
    if case == "uneven rows in tall chunks":
        file["t/key"], file["t/offsets"] = rng.random(20_000), np.arange(20_001) * 100
        file.create_dataset("hits/x", data=rng.random((2_000_000, 10), np.float32), chunks=(1_000_000, 1))
        return "--key t/key --carry-uneven hits=t/offsets"
    if case == "offsets in one chunk":
        ends = np.cumsum(rng.poisson(1, 5_000_000))
        file["key"] = rng.random(ends[-1], np.float32)
        file.create_dataset("rows/ends", data=ends, chunks=ends.shape, compression=1)
        return "--key key --offsets rows/ends"
    for n in range(5):
        file.create_dataset(f"c{n}", data=rng.random(1000), chunks=(10**7,), maxshape=(None,), compression=1)
    return "--key c0 --carry / --compress none"


def bench_extremes(bench: Bench) -> None:
    source = bench.folder / "extreme.h5"
    for case in EXTREMES:
        with h5py.File(source, "w") as file:
            options = write_extremes(file, case)
        _, seconds, peak = bench.sort(source, *options.split(), "--verify")
        print(f"{case}, with --verify: {seconds:.2f} s in {peak:.0f} MB", flush=True)


def main() -> None:
    cases = ["cells", "cells-gzip", "jets", "strings", "groups", "extremes"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=cases, help="repeatable (default: all)")
    parser.add_argument("--program", type=Path, default=Path("build/rowsort"))
    parser.add_argument("--folder", type=Path, help="where the files go")
    parser.add_argument("--memory", type=int, default=64, help="in MiB; the cells take ten times as much")
    parser.add_argument("--jets", type=int, default=5_000_000)
    parser.add_argument("--strings", type=int, default=3_000_000)
    parser.add_argument("--grouped", type=int, default=10_000_000, help="the records of the groups")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for case in options.case or cases:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            bench = Bench(options.program, Path(folder), options.memory, options.repeats)
            if case == "jets":
                bench_growth(bench, case, bench_jets, options.jets)
            elif case == "strings":
                bench_growth(bench, case, bench_strings, options.strings)
            elif case == "groups":
                bench_growth(bench, "grouped records", bench_groups, options.grouped)
            elif case == "extremes":
                bench_extremes(bench)
            else:
                bench_cells(bench, "gzip" if case == "cells-gzip" else None)


if __name__ == "__main__":
    main()
