"""What bench_collections.py times beside rowsort. It prints its CPU seconds and its peak of memory.

annbatch needs a newer Python than the tests do, so each peer imports only what it uses.
"""

import importlib
import sys
import time
import warnings
from pathlib import Path

import anndata
import numpy as np


def with_anndata(paths: list[str], folder: Path, shards: int, how: str) -> None:
    whole = anndata.concat([anndata.read_h5ad(path) for path in paths], join=how)
    order = np.random.default_rng(1).permutation(whole.n_obs)
    folder.mkdir()
    for number, rows in enumerate(np.array_split(order, shards)):
        whole[rows].copy().write_h5ad(folder / f"part-{number:05}.h5ad")


def with_annbatch(paths: list[str], folder: Path, shards: int, how: str) -> None:
    """It joins the outer way. Its shuffle is exact only within each shard, which it holds in memory."""
    assert how == "outer"
    cells = anndata.read_h5ad(paths[0], backed="r").n_obs * len(paths)
    collection = sys.modules["annbatch"].DatasetCollection(folder, is_collection_h5ad=True)
    collection.add_adatas(paths, dataset_size=-(-cells // shards), h5ad_compressor=None)


if __name__ == "__main__":
    peer, output, count, join, *inputs = sys.argv[1:]
    warnings.simplefilter("ignore")
    importlib.import_module(peer)
    began = time.process_time()
    {"anndata": with_anndata, "annbatch": with_annbatch}[peer](inputs, Path(output), int(count), join)
    # Unlike getrusage, this peak is not inherited from the parent.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(time.process_time() - began, int(peak) << 10)
