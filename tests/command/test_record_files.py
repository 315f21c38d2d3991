"""Whole records in files as people save them."""

import os
from datetime import UTC, datetime

import h5py
import numpy as np
import pytest
from harness import refused, run
from whole_records import TEXT, assert_same_cells, make_cells, read, sort, texts, write

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("top", [[], ["--top", 3]])
def test_strings_in_every_kind_of_storage(top):
    names = texts("dcbae")
    write("other.h5", names=names)
    with h5py.File("in.h5", "w") as file:
        file["keys"], file["text"] = [3, 2, 1, 0, 4], TEXT
        file.create_dataset("committed", data=names, dtype=file["text"])
        file.create_dataset(
            "packed", data=names, dtype=TEXT, compression="lzf", shuffle=True, maxshape=(None,)
        )
        file.create_dataset("partly", (5,), TEXT, chunks=(2,), fillvalue="none")[:2] = names[:2]
        file.create_dataset("unwritten", (5,), TEXT)
        file["linked"], file["elsewhere/alias"] = h5py.ExternalLink("other.h5", "names"), file["packed"]
        layout = h5py.VirtualLayout((5,), TEXT)
        layout[:] = h5py.VirtualSource("other.h5", "names", (5,), TEXT)
        file.create_virtual_dataset("virtual", layout)
    sort("--key", "keys", "--carry", "/", *top)
    kept = slice(3 if top else None)
    for name in ("committed", "packed", "linked", "virtual", "elsewhere/alias"):
        assert read(name).tolist() == sorted(names)[kept]
    assert read("partly").tolist() == [b"none", b"none", b"c", b"d", b"none"][kept]
    assert set(read("unwritten")) == {b""}
    with h5py.File("out.h5") as file:
        assert (file["packed"].compression, file["packed"].maxshape) == ("lzf", (None,))
        assert file["partly"].fillvalue == b"none"


def test_pytables_arrays_of_variable_length():
    tables = pytest.importorskip("tables")
    with tables.open_file("in.h5", "w") as file:
        file.create_array("/", "keys", [2, 0, 1])
        rows = file.create_vlarray("/", "rows", tables.Int32Atom(), filters=tables.Filters(1, "zlib"))
        objects = file.create_vlarray("/", "objects", tables.ObjectAtom())
        for n in range(3):
            rows.append([n] * n)
            objects.append({"n": n})
    sort("--key", "keys", "--carry-all", "/", "--top", 2)
    with tables.open_file("out.h5") as file:
        assert [row.tolist() for row in file.root.rows] == [[1], [2, 2]]
        assert file.root.objects[:] == [{"n": 1}, {"n": 2}]


def test_a_netcdf_coordinate_of_strings_is_a_key():
    xarray = pytest.importorskip("xarray")
    values = np.arange(12.0).reshape(4, 3)
    data = xarray.Dataset(
        {"rain": (("time", "site"), values), "snow": (("site", "time"), values.T)},
        {"site": ["Oslo", "Bern", "Łódź"], "time": np.arange(4)},
    )
    data.to_netcdf("in.h5")
    sort("--key", "site", "--carry-all", "/")
    assert xarray.load_dataset("out.h5", engine="netcdf4").equals(data.sortby("site"))


def test_netcdf_strings_that_were_never_written():
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset("in.h5", "w") as file:
        file.createDimension("record", None)
        file.createVariable("key", "i4", ("record",))[:] = range(2000, 0, -1)
        notes = file.createVariable("note", str, ("record",))
        notes[0], notes[1999] = "last", "first"
    sort("--key", "key", "--carry", "note")
    with netcdf.Dataset("out.h5") as file:
        assert file["note"][:].tolist() == ["first", *[""] * 1998, "last"]


@pytest.mark.parametrize("cells, genes", [(12, 12), (1, 5), (0, 5)])
def test_cells_in_place_whatever_the_shape(cells, genes):
    anndata, pd = pytest.importorskip("anndata"), pytest.importorskip("pandas")
    data = make_cells(cells, genes)
    data.obs["note"] = pd.array([[None, "b", "a", ""][n % 4] for n in range(cells)], dtype="string")
    data.layers["as_many_entries_as_cells"] = type(data.X)(np.eye(cells, genes))
    data.layers["no_entries"] = type(data.X)((cells, genes))
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("in.h5ad", convert_strings_to_categoricals=False)
    run("sort", "in.h5ad", "--in-place", "--key", "obs/note", "--carry-all", "/", "--no-sync")
    assert_same_cells(anndata.read_h5ad("in.h5ad"), data[data.obs.sort_values("note", kind="stable").index])


def test_nwb_trials_keep_their_stretches_of_time_series():
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("trials", "test", datetime(2020, 1, 1, tzinfo=UTC))
    series = [pynwb.TimeSeries(name, np.arange(40.0), "V", rate=1.0) for name in "ab"]
    for item in series:
        file.add_acquisition(item)
    for start in (20.0, 0.0, 10.0):
        file.add_trial(start, start + 5, timeseries=series[: 1 + (start == 0)], tags=[f"at {start}"])
    with pynwb.NWBHDF5IO("in.h5", "w") as io:
        io.write(file)
    sort("--key", "intervals/trials/start_time", "--carry-all", "/")
    with pynwb.NWBHDF5IO("out.h5", "r") as io:
        stretches = io.read().trials["timeseries"][:]
        found = [[(item.timeseries.name, item.data[0]) for item in trial] for trial in stretches]
    assert found == [[("a", 0), ("b", 0)], [("a", 10)], [("a", 20)]]


def test_what_belongs_but_cannot_move_must_be_left():
    with h5py.File("in.h5", "w") as file:
        file["keys"] = [1, 0]
        file["deep/down/regions"] = np.array([file["keys"].regionref[:1]] * 2, h5py.regionref_dtype)
    options = ["--key", "keys", "--carry-all", "/"]
    assert "/deep/down/regions cannot move" in refused("sort", "in.h5", "-o", "out.h5", *options)
    sort(*options, "--leave", "deep")
    assert read("keys").tolist() == [0, 1]


def test_a_finished_output_is_skipped():
    write(name=texts("ba"))
    sort("--key", "name")
    written = os.stat("out.h5").st_ino
    sort("--key", "name", "--resume")
    assert os.stat("out.h5").st_ino == written
