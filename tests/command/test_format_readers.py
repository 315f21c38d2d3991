"""Layouts that are easy to misread, judged by what the format's own reader shows of the result."""

from datetime import UTC, datetime

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pynwb
import pytest
import xarray
from harness import messages, refused, run, sort
from native_files import read, write

pytestmark = pytest.mark.filterwarnings("ignore:The file path provided")


def warnings(*options):
    return "\n".join(messages(sort(*options, "--quiet", "--verify", "--force")))


def write_obs(path="in.h5", **columns):
    length = len(next(iter(columns.values())))
    anndata.AnnData(obs=pd.DataFrame(columns, [f"cell{n}" for n in range(length)])).write_h5ad(path)


def test_the_gaps_of_a_nullable_column_are_one_group_whatever_lies_under_them():
    write_obs(donor=pd.array([1, 1, 2, None, None, None], "Int64"), score=[2.0, 1, 0, 5, 4, 3])
    with h5py.File("in.h5", "r+") as file:
        file["obs/donor/values"][3:] = [9, 3, 7]
    grouped = ["--key", "obs/score", "--group-by", "obs/donor"]
    assert warnings(*grouped, "--carry-all", "/") == ""
    assert anndata.read_h5ad("out.h5").obs.score.tolist() == [1, 2, 0, 3, 4, 5]
    warnings(*grouped, "--quantiles", "0.5", "--only")
    assert read("obs/score") == [[1.5], [0], [4]]


def test_quantiles_of_categories_keep_their_names():
    write_obs(kind=pd.Categorical(list("TTBBB"), ["T", "B"]), score=[2.0, 1, 0, 5, 4])
    warnings("--key", "obs/score", "--group-by", "obs/kind", "--quantiles", "0.5", "--only")
    with h5py.File("out.h5") as file:
        assert anndata.io.read_elem(file["obs/kind"]).tolist() == ["T", "B"]


def test_columns_named_codes_and_categories_are_no_categorical():
    write_obs(codes=[3, -1, 2], categories=[30.0, 10, 20])
    assert warnings("--key", "obs/codes", "--carry-all", "/") == ""
    assert anndata.read_h5ad("out.h5").obs.values.tolist() == [[-1, 10], [2, 20], [3, 30]]


def new_session():
    return pynwb.NWBFile("session", "1", datetime(2020, 1, 1, tzinfo=UTC))


def save(session, path="in.h5"):
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(session)


@pytest.mark.parametrize("name", ["num_elements", "frame_index"])
@pytest.mark.parametrize("how", ["--carry", "--carry-all"])
def test_a_plain_nwb_column_moves_whatever_its_name_ends_with(name, how):
    session = new_session()
    for column in ["frame", name]:
        session.add_trial_column(column, column)
    for start, value in [(4.0, 1), (0.0, 1), (2.0, 3)]:
        session.add_trial(start, start + 1, frame=int(start) + 10, **{name: value})
    save(session)
    assert warnings("--key", "intervals/trials/start_time", how, "intervals/trials") == ""
    assert read(f"intervals/trials/{name}") == [1, 3, 1]
    assert read("intervals/trials/frame") == [10, 12, 14]


def test_each_channel_keeps_its_conversion():
    session = new_session()
    probe = session.create_electrode_group("probe", "", "brain", session.create_device("device"))
    for _ in range(3):
        session.add_electrode(group=probe, location="brain")
    series = pynwb.ecephys.ElectricalSeries(
        name="signal",
        data=np.arange(12.0).reshape(4, 3),
        electrodes=session.create_electrode_table_region([2, 0, 1], "all"),
        channel_conversion=np.array([1.0, 10.0, 100.0]),
        rate=1.0,
    )
    session.add_acquisition(series)
    expected = series.get_data_in_units()[:, [1, 2, 0]]
    save(session)
    assert warnings("--key", "acquisition/signal/electrodes", "--carry-all", "acquisition") == ""
    with pynwb.NWBHDF5IO("out.h5") as io:
        assert io.read().acquisition["signal"].get_data_in_units().tolist() == expected.tolist()


def test_each_region_of_interest_keeps_its_trace():
    write(
        {"dff/data": [[0, 1, 2], [3, 4, 5]], "dff/rois": [2, 0, 1], "dff/timestamps": [0.0, 1]},
        {"dff": {"neurodata_type": "RoiResponseSeries"}},
    )
    assert warnings("--key", "dff/rois", "--carry-all", "/") == ""
    assert read("dff/data") == [[1, 2, 0], [4, 5, 3]]


def times(unit, zone=None):
    return pd.to_datetime(["2020-01-02", "2020-01-01"]).as_unit(unit).tz_localize(zone)


TABLE = ["table", "--key", "frame/table/index"]
FIXED = ["fixed", "--key", "frame/axis1", "--carry", "frame"]
FRAMES = {
    "columns of a table": (TABLE, [{"a": [1, 2], "b": [3, 4]}, {"b": [1, 2], "a": [3, 4]}]),
    "columns of a block": (FIXED, [{"a": [1, 2], "b": [3, 4]}, {"b": [1, 2], "a": [3, 4]}]),
    "time unit of a table": (TABLE, [{"t": times("s")}, {"t": times("ns")}]),
}


@pytest.mark.parametrize("case", FRAMES)
def test_concat_mixes_frames_only_if_their_numbers_mean_the_same(case):
    (form, *options), (first, other) = FRAMES[case]
    for path, columns, index in [("a.h5", first, [3, 0]), ("b.h5", first, [1, 2]), ("c.h5", other, [1, 2])]:
        pd.DataFrame(columns, index).to_hdf(path, key="frame", format=form)
    options += ["--concat", "--device", "cpu", "--no-sync"]
    message = refused("sort", "a.h5", "c.h5", "-o", "sorted/", "--dry-run", *options)
    cause = "datetime64[s]" if "time" in case else "another order"
    assert "a.h5" in message and "c.h5" in message and cause in message
    run("sort", "a.h5", "b.h5", "-o", "sorted/", *options)
    before, after = (pd.concat(pd.read_hdf(f"{at}/{n}.h5") for n in "ab") for at in [".", "sorted"])
    assert after.equals(before.sort_index())


def write_codes(layout, path, names):
    with h5py.File(path, "w") as file:
        if layout == "AnnData 0.6":
            file["obs"] = np.array([(1,), (0,)], [("kind", "i1")])
            file["uns/kind_categories"] = names
            return
        file["obs/kind"] = np.array([1, 0], "i1")
        if layout == "AnnData 0.7":
            file["obs/kind"].attrs["categories"] = file.create_dataset(
                "obs/__categories/kind", data=names
            ).ref
        else:
            file["obs"].attrs["colnames"] = ["kind"]
            file["obs/kind"].attrs["elements"] = file.create_dataset("obs/kind_elements", data=names).ref


@pytest.mark.parametrize("layout", ["AnnData 0.6", "AnnData 0.7", "HDMF"])
def test_concat_unites_categories_in_every_layout(layout):
    write_codes(layout, "a.h5", ["B", "T"])
    write_codes(layout, "b.h5", ["NK", "T"])
    run("sort", "a.h5", "b.h5", "-o", "out.h5", "--only", "--concat", "--key", "obs/kind", "--verify")
    with h5py.File("out.h5") as file:
        codes = file["obs"]["kind"]
        if layout == "AnnData 0.6":
            names = file["uns/kind_categories"]
        else:
            names = file[codes.attrs["elements" if layout == "HDMF" else "categories"]]
        assert names.asstr()[:][codes[:]].tolist() == ["B", "T", "T", "NK"]


def test_only_keeps_the_default_fill_a_gap():
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("n", 3)
        file.createVariable("v", "i2", ["n"], fill_value=False)[:] = [3, -32767, 1]
    warnings("--key", "v", "--only")
    with netCDF4.Dataset("out.h5") as file:
        assert file["v"][:].tolist() == [1, 3, None]
    run("verify", "out.h5", "--recorded")


def test_a_partly_written_variable_is_refused_with_a_remedy():
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("time", None)
        file.createVariable("time", "f8", ["time"])[:] = [0, 1, 2]
        file.createVariable("wind", "f4", ["time"])[:2] = [5, 6]
    for options in [
        "time",
        "wind",
        "time --key wind",
        "time --carry wind",
        "wind --group-by time --quantiles 1",
    ]:
        message = refused("sort", "in.h5", "-o", "out.h5", "--key", *options.split())
        assert "/wind is written for only 2 of the 3 places" in message and "--leave" not in message
    with netCDF4.Dataset("in.h5", "a") as file:  # as nccopy does
        file["wind"][:] = file["wind"][:]
    sort("--key-desc", "time", "--verify")
    with netCDF4.Dataset("out.h5") as file:
        assert file["wind"][:].tolist() == [None, 6, 5]


@pytest.mark.parametrize("longest", ["ccc", "c" * 70])
def test_rows_of_characters_are_strings(longest):
    whole = xarray.Dataset(
        {"name": ("n", ["b", longest, "ab", "b", "a", longest]), "v": ("n", np.arange(6.0))}
    )
    whole.to_netcdf("in.h5", format="NETCDF4_CLASSIC", encoding={"name": {"zlib": True}})
    assert "not a key" not in run("inspect", "in.h5").stdout
    sort("--key", "name", "--verify")
    xarray.testing.assert_equal(xarray.load_dataset("out.h5"), whole.sortby("name"))
    run("verify", "out.h5", "--recorded")
    sort("in.h5", "--concat", "--key", "name", "--verify", "--force")
    xarray.testing.assert_equal(xarray.load_dataset("out.h5"), xarray.concat([whole] * 2, "n").sortby("name"))
    sort("--group-by", "name", "--split", "groups", "--verify", output="out/")
    for name, group in whole.groupby("name"):
        xarray.testing.assert_equal(xarray.load_dataset(f"out/{name}.h5"), group)
    sort(
        "in.h5",
        "--concat",
        "--key",
        "v",
        "--group-by",
        "name",
        "--write-ranks",
        "rank",
        "--verify",
        "--force",
    )
    found = xarray.load_dataset("out.h5").to_dataframe()
    assert found["rank"].tolist() == found.groupby("name").v.rank().tolist()
    medians = ["--key", "v", "--group-by", "name", "--quantiles", "0.5"]
    assert "rows of characters" in refused("sort", "in.h5", "-o", "medians.h5", *medians)
