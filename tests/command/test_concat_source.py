"""--write-source: which input each record came from."""

import os

import anndata
import h5py
import numpy as np
import pytest
import xarray
from harness import refused
from joined_files import cells, join, saved, weather
from snapshots import against, joined
from whole_records import write

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("output", ["all.h5ad", "sorted/"])
@pytest.mark.parametrize(
    "how", [["--shuffle", 1], ["--key=obs/score", "--write-ranks=obs/rank"], ["--key=obs/score", "--only"]]
)
def test_cells_get_a_categorical_of_the_files_names(output, how):
    paths = ["c.h5ad", "é.h5ad", "a.h5ad"]
    for path in paths:
        cells(path[0], 5).write_h5ad(path)
    join(paths, output, *how, "--write-source", "obs/plate")
    for path in [output] if output == "all.h5ad" else [output + path for path in paths]:
        obs = anndata.read_h5ad(path).obs
        assert list(obs["plate"].cat.categories) == paths
        assert list(obs["plate"]) == [f"{name[0]}.h5ad" for name in obs.index]


def test_files_of_one_name_are_told_apart_by_their_folders():
    paths = ["runs/1/cells.h5ad", "runs/2/cells.h5ad"]
    for path, tag in zip(paths, "ab", strict=True):
        os.makedirs(os.path.dirname(path))
        cells(tag).write_h5ad(path)
    join(paths, "all.h5ad", "--shuffle", 1, "--write-source", "obs/run")
    assert list(anndata.read_h5ad("all.h5ad").obs["run"].cat.categories) == ["1/cells.h5ad", "2/cells.h5ad"]


@pytest.mark.parametrize(
    ("output", "ranks", "more"),
    [
        ("all.h5", 1, []),
        ("sorted/", 2, []),
        ("all.h5", 2, ["--threads=1", "--memory=700K", "--batch-size=24K"]),
    ],
)
def test_a_table_gets_the_files_numbers(output, ranks, more):
    lengths, random = [9000, 0, 1, 20_000], np.random.default_rng(0)
    paths = [f"{i}.h5" for i in range(len(lengths))]
    for path, length in zip(paths, lengths, strict=True):
        write(path, x=random.integers(0, 99, length) / 2)
    join(paths, output, "--write-source", "file", *more, ranks=ranks)
    outputs = [output] if output == "all.h5" else [output + path for path in paths]
    order = np.argsort(joined(paths, "x"), kind="stable")
    assert np.array_equal(joined(outputs, "file"), np.repeat(range(4), lengths)[order])
    with h5py.File(outputs[-1], "r+") as file:
        file["file"][5] = 1
    refused("verify", *outputs, "--recorded", *against(paths), status=1)


def test_each_value_of_a_grid_names_its_year():
    parts = [weather("2001", 2), weather("2002", 4)]
    options = ["--key-desc=wind", "--axis=time", "--top=7", "--pad=nan", "--write-source=year"]
    join(saved(*parts), "all.nc", *options)
    found, order = xarray.load_dataset("all.nc"), np.argsort(-np.hstack([part["wind"] for part in parts]))
    assert found["year"].dims == ("lat", "rank")
    assert np.array_equal(found["year"][:, :6], order >= 2) and (found["year"][:, 6] == -1).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "needs --concat"),
        (["--concat", "--quantiles=1"], "--quantiles"),
        (["--concat"], "already exists"),
    ],
)
def test_refusals(options, cause):
    write("a.h5", x=[1, 0])
    assert cause in refused("sort", "a.h5", "-o", "out.h5", "--write-source=x", "--key=x", *options)
