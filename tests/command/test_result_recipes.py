"""The recipes whose outputs are for another program, as that program reads them."""

import anndata
import h5py
import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from harness import report
from joined_files import cells
from manual import follow_recipe
from matrices import read, write
from result_jobs import padded, ranks_of


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_hits_become_padded_matrices(random):
    lengths = random.integers(1, 150, 200)
    event = np.repeat(np.arange(200) * 3, lengths)
    hits = np.rec.fromarrays(
        [event, random.exponential(1, len(event)).astype("f2"), random.integers(9, size=len(event))],
        names="event,energy,layer",
    )
    write("hits.h5", {"chunks": (500,), "compression": "gzip"}, hits=hits)
    follow_recipe("padded.h5")
    events = [
        rows[np.argsort(-rows["energy"], kind="stable")] for rows in np.split(hits, np.cumsum(lengths)[:-1])
    ]
    for name in hits.dtype.names:
        wanted = np.stack([padded(rows[name], 64, 0) for rows in events])
        np.testing.assert_array_equal(read("padded.h5", f"hits/{name}"), wanted, strict=True)
    np.testing.assert_array_equal(read("padded.h5", "mask"), np.arange(64) < lengths[:, None], strict=True)


def test_the_nearest_of_a_million(random):
    distance = random.random((3, 10**6), "f4")
    write("distances.h5", distance=distance)
    follow_recipe("nearest.h5")
    order = np.argsort(np.where(distance < 0.001, distance, 1), kind="stable")[:, :100]
    np.testing.assert_array_equal(read("nearest.h5", "neighbour"), order)
    np.testing.assert_array_equal(read("nearest.h5", "distance"), np.take_along_axis(distance, order, 1))


def test_the_top_of_a_table_larger_than_memory(random):
    mass, position = random.integers(0, 10**5, 10**6).astype("f4"), random.random((10**6, 3), "f4")
    write("halos.h5", **{"halos/mass": mass, "halos/position": position})
    follow_recipe("heaviest.h5", "--memory 8M --report report.json")
    order = np.argsort(-mass, kind="stable")[:1000]
    np.testing.assert_array_equal(read("heaviest.h5", "halos/mass"), mass[order])
    np.testing.assert_array_equal(read("heaviest.h5", "halos/position"), position[order])
    assert not report()["files"][0]["used_scratch"]


@pytest.fixture
def years(in_empty_folder, random):
    for year in 2001, 2002, 2003:
        rain = np.where(random.random((365, 4, 5)) < 0.3, np.nan, random.gamma(2, 3, (365, 4, 5)))
        rain[:, 0, 0] = np.nan
        time = xr.date_range(f"{year}-01-01", periods=365)
        made = xr.Dataset(
            {"rain": (("time", "lat", "lon"), rain, {"units": "mm"})},
            {"time": time, "lat": np.arange(4.0), "lon": np.arange(5.0)},
        )
        packing = {
            "dtype": "i2",
            "scale_factor": 0.01,
            "add_offset": 100.0,
            "_FillValue": -32767,
            "zlib": True,
        }
        made.to_netcdf(
            f"rain-{year}.nc", engine="netcdf4", unlimited_dims=["time"], encoding={"rain": packing}
        )
    return [xr.load_dataarray(f"rain-{year}.nc") for year in (2001, 2002, 2003)]


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_yearly_files_give_xarrays_quantiles(years):
    follow_recipe("climate.nc")
    found = xr.load_dataset("climate.nc").rain
    xr.testing.assert_equal(found, xr.concat(years, "time").quantile([0.05, 0.5, 0.95], "time"))
    assert found.units == "mm"


def test_each_cells_values_in_order(years):
    follow_recipe("ranked.nc")
    found = xr.load_dataset("ranked.nc")
    np.testing.assert_array_equal(found.rain.transpose("rank", "lat", "lon"), np.sort(years[0], 0))
    np.testing.assert_array_equal(found.when, np.argsort(years[0].values, 0, kind="stable"))


@pytest.mark.filterwarnings("error::anndata.OldFormatWarning")
def test_each_cells_genes_as_ranks(random):
    counts = random.poisson(0.7, (30, 50)).astype("f4")
    anndata.AnnData(counts).write_h5ad("dense.h5ad")
    follow_recipe("layered.h5ad")
    found = anndata.read_h5ad("layered.h5ad")
    np.testing.assert_array_equal(found.layers["rank"], [ranks_of(-cell) for cell in counts])
    np.testing.assert_array_equal(found.X, counts)

    anndata.AnnData(scipy.sparse.csr_matrix(counts)).write_h5ad("cells.h5ad")
    follow_recipe("ranked.h5ad")
    found = anndata.read_h5ad("ranked.h5ad")
    ranks = scipy.sparse.csr_matrix((found.uns["rank"], found.X.indices, found.X.indptr), found.shape)
    np.testing.assert_array_equal(ranks.toarray(), [ranks_of(-cell) * (cell > 0) for cell in counts])
    with h5py.File("ranked.h5ad") as file:
        assert file["uns/rank"].dtype == "f4"


def test_a_sample_of_cells():
    graph = scipy.sparse.random(1200, 1200, 0.01, "csr", random_state=0)
    anndata.AnnData(np.ones((1200, 2)), obsp={"near": graph}).write_h5ad("cells.h5ad")
    follow_recipe("sample.h5ad")
    found = anndata.read_h5ad("sample.h5ad")
    kept = found.obs_names.astype(int)
    assert len(set(kept)) == 1000 and (found.obsp["near"] != graph[kept][:, kept]).nnz == 0


def test_plates_become_one_shuffled_file():
    plates = {f"plate{tag}.h5ad": cells(tag) for tag in "ab"}
    for path, plate in plates.items():
        plate.write_h5ad(path)
    follow_recipe("all.h5ad")
    found, joined = anndata.read_h5ad("all.h5ad"), anndata.concat(plates, label="plate")
    assert sorted(found.obs_names) == list(joined.obs_names) != list(found.obs_names)
    assert found.to_df().equals(joined[found.obs_names].to_df())
    assert list(found.obs["plate"]) == list(joined[found.obs_names].obs["plate"])
