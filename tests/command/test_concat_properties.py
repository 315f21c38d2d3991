"""Random collections, whose files differ in all the ways that --concat reconciles, against their readers."""

import os

import anndata
import numpy as np
import pytest
import xarray
from joined_files import along_time, assert_same_cells, by_score, cells, join, saved, saved_cells, weather

pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = pytest.mark.parametrize("seed", range(int(os.getenv("ROWSORT_SEEDS", "6"))))
ENCODINGS = [
    {},
    {"dtype": "f4", "_FillValue": 1e20, "zlib": True},
    {"dtype": "i2", "scale_factor": 0.01, "add_offset": 270.0, "_FillValue": -1},
    {"dtype": "i4", "scale_factor": 0.5, "_FillValue": 0, "zlib": True, "chunksizes": (1, 2)},
]


def join_somehow(random, paths, *options):
    """Returns the outputs."""
    output = ["sorted/", "all" + os.path.splitext(paths[0])[1]][random.integers(2)]
    more = [[], ["--batch-size=1K"], ["--compress=gzip"], ["--indices=uns/order"]][random.integers(4)]
    join(paths, output, *options, *more)
    return [output + path for path in paths] if output == "sorted/" else [output]


@SEEDS
def test_years(seed):
    random, parts = np.random.default_rng(seed), []
    for year in random.permutation(random.integers(2, 5)):
        part = weather(str(2000 + year), random.integers(1, 9), np.arange(5) * 1.5, "Dh"[random.integers(2)])
        part["tas"] = part["tas"].where(random.random(part["tas"].shape) > 0.1)
        parts.append(part.isel(lat=random.permutation(5)) if random.random() < 0.5 else part)
        parts[-1].encoding["unlimited_dims"] = {"time"} if random.random() < 0.5 else set()
    encodings = [
        {"tas": random.choice(ENCODINGS), "wind": {"dtype": str(random.choice(["f4", "f8"]))}} for _ in parts
    ]
    paths, key = saved(*parts, encodings=encodings), str(random.choice(["time", "index"]))
    shown = [xarray.load_dataset(path).sel(lat=parts[0]["lat"]) for path in paths]
    wanted = xarray.concat(shown, "time", data_vars="minimal").sortby(key)
    xarray.testing.assert_equal(along_time(join_somehow(random, paths, "--key", key)), wanted)


@SEEDS
def test_cells(seed):
    random, parts, sparse = np.random.default_rng(seed), [], seed % 3 > 0
    for tag in "abcd"[: random.integers(2, 5)]:
        genes, kinds = (
            random.permutation(list("ABCDE")),
            random.permutation(list("STUVW"))[: random.integers(1, 5)],
        )
        parts.append(cells(tag, len(parts) + random.integers(1, 3) * 4 - 3, list(genes), list(kinds), sparse))
        parts[-1].X = parts[-1].X.astype(random.choice(["f4", "f8", "i2"]))
    outputs = join_somehow(random, saved_cells(*parts), "--key", "obs/score")
    found = anndata.concat(map(anndata.read_h5ad, outputs), merge="same")
    assert_same_cells(found, by_score(*parts))
