#!/usr/bin/env python3
"""Times joining, shuffling and splitting .h5ad files that differ, beside anndata and annbatch's shuffler.

All run on one core. rowsort's CPU time is the whole process's, and the peers' leaves out Python's start and
its imports. Nothing syncs. Every output is compared with anndata.concat.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scipy.sparse

ALL_GENES, GENES_PER_CELL, SHARDS = 24_000, 1_000, 8
PEERS = Path(__file__).with_name("collection_peers.py")


def make_plate(number: int, count: int) -> anndata.AnnData:
    """Each has its own genes and cell types. Every second one has another column, and 64-bit indices."""
    rng = np.random.default_rng(number)
    genes = np.flatnonzero((rng.random(ALL_GENES) < 0.7) | (np.arange(ALL_GENES) % 2 == 0))
    offsets = np.concatenate([[0], np.cumsum(rng.integers(1, 2 * GENES_PER_CELL, count))])
    step = len(genes) // (2 * GENES_PER_CELL)
    columns = (np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))) * step
    columns += rng.integers(0, step, len(columns))
    counts = rng.integers(1, 9, len(columns), np.int8).astype(np.float32)
    matrix = scipy.sparse.csr_matrix((counts, columns, offsets), shape=(count, len(genes)))
    obs = pd.DataFrame(
        {
            "cell_type": pd.Categorical((number + rng.integers(0, 20, count)).astype(str)),
            "score": rng.random(count),
        },
        index=pd.Index([f"{cell:016X}-{number}" for cell in range(count)], dtype=object),
    )
    if number % 2:
        obs["age"] = rng.integers(20, 90, count)
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    var = pd.DataFrame(index=pd.Index([f"ENSG{gene:011}" for gene in genes], dtype=object))
    return anndata.AnnData(matrix, obs, var, obsm={"X_pca": rng.random((count, 50), np.float32)})


@dataclass
class Collection:
    paths: list[Path]
    how: str

    def check(self, folder: Path) -> None:
        wanted = anndata.concat([anndata.read_h5ad(path) for path in self.paths], join=self.how)
        seen: list[str] = []
        for path in folder.glob("*.h5ad"):
            found = anndata.read_h5ad(path)
            part = wanted[list(found.obs_names), list(found.var_names)]
            assert found.n_vars == wanted.n_vars and (found.X != part.X).nnz == 0, path
            assert np.array_equal(found.obsm["X_pca"], part.obsm["X_pca"]), path
            for name in part.obs:
                assert list(found.obs[name].astype(str)) == list(part.obs[name].astype(str)), (path, name)
            seen += list(found.obs_names)
        assert sorted(seen) == sorted(wanted.obs_names) and seen != list(wanted.obs_names)


def measure(line: list[str], folder: Path, repeats: int) -> tuple[float, float]:
    """Gives the least CPU time in seconds, and the peak of memory in MB. A peer prints both itself."""
    seconds, peaks = [], []
    for _ in range(repeats):
        shutil.rmtree(folder, ignore_errors=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(line, capture_output=True, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert done.returncode == 0, done.stderr
        if done.stdout:
            taken, peak = map(float, done.stdout.split())
        else:
            taken = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            peak = json.loads(folder.with_suffix(".json").read_text())["ranks"][0]["peak_memory_bytes"]
        seconds.append(taken)
        peaks.append(peak / 1e6)
    return min(seconds), max(peaks)


def compare(options: argparse.Namespace, inputs: Collection, folder: Path, with_peers: bool) -> None:
    paths = [str(path) for path in inputs.paths]
    job = ["--concat", "--join", inputs.how, "--shuffle", "1", "--split", str(SHARDS)]
    job += ["--memory", f"{options.memory}M", "--device", "cpu", "--no-sync", "--quiet"]
    job += ["--report", str(folder.with_suffix(".json"))]
    lines = {"rowsort": [options.rowsort, "sort", *paths, "-o", f"{folder}/", *job]}
    for peer, python in (
        ("anndata", sys.executable),
        ("annbatch", inputs.how == "outer" and options.annbatch),
    ):
        if with_peers and python:
            lines[peer] = [python, str(PEERS), peer, str(folder), str(SHARDS), inputs.how, *paths]
    size = sum(path.stat().st_size for path in inputs.paths) / 1e6
    for name, line in lines.items():
        seconds, peak = measure(line, folder, options.repeats)
        inputs.check(folder)
        print(
            f"{len(paths)} files, {size:.0f} MB, {inputs.how}: {name} {seconds:.2f} s, {peak:.0f} MB",
            flush=True,
        )


def write_plates(folder: Path, files: int, cells: int) -> list[Path]:
    paths = [folder / f"plate{number}.h5ad" for number in range(files)]
    for number, path in enumerate(paths):
        make_plate(number, cells).write_h5ad(path)
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rowsort", default="build/rowsort")
    parser.add_argument("--annbatch", metavar="PYTHON", help="an interpreter that has annbatch")
    parser.add_argument("--memory", type=int, default=64, help="in MiB")
    parser.add_argument("--cells", type=int, default=3_400, help="in each file")
    parser.add_argument("--files", type=int, default=20, help="a tenth of them is timed too")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = write_plates(folder, options.files, options.cells)
        compare(options, Collection(paths[: options.files // 10], "outer"), folder / "shards", False)
        for how in ("outer", "inner"):
            compare(options, Collection(paths, how), folder / "shards", True)


if __name__ == "__main__":
    main()
