"""The command that a new user tries first works, or its message leads to one that does."""

import json

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray
from harness import refused, run, sort
from snapshots import CPU
from whole_records import read, write

pytestmark = pytest.mark.filterwarnings("ignore")


def write_cells(path="in.h5", genes="abc"):
    matrix = scipy.sparse.random(12, len(genes), 0.5, format="csr", random_state=1)
    obs = pd.DataFrame({"donor": pd.Categorical(list("yxzxyyzxxzyx"))}, index=[f"c{i}" for i in range(12)])
    layers = {"counts": matrix, "scaled": matrix}
    cells = anndata.AnnData(matrix, obs, pd.DataFrame(index=list(genes)), layers=layers)
    cells.write_h5ad(path)
    return cells


def write_frame(**how):
    random = np.random.default_rng(1)
    columns = {"other": random.random(60), "id": random.integers(0, 4, 60), "value": random.random(60)}
    frame = pd.DataFrame(columns)
    frame.to_hdf("in.h5", key="df", **how)
    return frame


def refusal(*options):
    return refused("sort", "in.h5", "-o", "out.h5", *options)


def test_a_split_by_groups_needs_no_key_and_keeps_the_order():
    cells = write_cells()
    sort("--group-by", "obs/donor", "--split", "groups", "--verify", output="out/")
    for donor in "xyz":
        found, wanted = anndata.read_h5ad(f"out/{donor}.h5"), cells[cells.obs.donor == donor]
        assert list(found.obs_names) == list(wanted.obs_names)
        assert (found.X != wanted.X).nnz == 0
    run("verify", "out/x.h5", "--recorded")


@pytest.mark.parametrize("shape", [(9,), (9, 2, 2)])
def test_a_split_by_groups_takes_all_datasets_of_one_length(shape):
    labels, data = np.arange(9) % 2, np.random.default_rng(1).random(shape)
    write("in.h5", None, label=labels, data=data)
    sort("--group-by", "label", "--split", "groups", "--verify", output="out/")
    for label in (0, 1):
        assert np.array_equal(read("data", f"out/{label}.h5"), data[labels == label])


def test_shares_of_shuffled_groups_are_refused_as_no_random_sets():
    write_cells()
    options = ["--group-by", "obs/donor", "--shuffle", "1", "--split", "train=0.5,test=0.5"]
    assert "no random sets" in refused("sort", "in.h5", "-o", "out/", *options)


def test_messages_name_a_column_of_cells():
    write_cells()
    for wrong in ("donor", "obs/doner"):
        assert refusal("--key", wrong).endswith("did you mean /obs/donor?")
    assert "--key obs/donor keeps the input's order" in refusal("--group-by", "obs/donor", "--top", "2")
    suggestions = json.loads(run("inspect", "in.h5", "--json").stdout)["suggestions"]
    assert [each["arguments"][5] for each in suggestions] == ["/X/indices", "/obs/donor"]


def test_other_genes_are_answered_with_join_and_not_leave():
    write_cells()
    write_cells("other.h5", "abd")
    message = refusal("other.h5", "--concat", "--shuffle", "1")
    assert "--join inner" in message and "--leave" not in message


@pytest.mark.parametrize("how", [{}, {"format": "table"}, {"format": "table", "data_columns": ["id"]}])
def test_a_frames_columns_go_by_their_names(how):
    frame = write_frame(**how)
    sort("--key-desc", "df/value", "--group-by", "df/id", "--top", "5", "--verify")
    top = frame.sort_values(["id", "value"], ascending=[True, False]).groupby("id").head(5)
    pd.testing.assert_frame_equal(pd.read_hdf("out.h5"), top)
    run("verify", "out.h5", "--recorded")
    sort("--key", "div(df/value,df/other)", "--force")
    pd.testing.assert_frame_equal(pd.read_hdf("out.h5"), frame.iloc[np.argsort(frame.value / frame.other)])

    medians = ["--key", "df/value", "--group-by", "df/id", "--quantiles", "0.5", "--force"]
    assert "--to-soa" not in refusal(*medians)
    sort(*medians, "--only", "--verify")
    with h5py.File("out.h5") as file:
        found = {name: dataset[()].ravel().tolist() for name, dataset in file["df"].items()}
    wanted = frame.groupby("id", as_index=False).value.median()
    pd.testing.assert_frame_equal(pd.DataFrame(found), wanted, check_like=True)
    run("verify", "out.h5", "--recorded")
    assert "has no column nope; its columns and its index are" in refusal("--key", "df/nope", "--force")


@pytest.mark.parametrize("form", ["fixed", "table"])
def test_an_index_a_series_and_numbered_columns_go_by_their_names(form):
    frame = pd.DataFrame([[1.0, 6], [2, 4], [3, 5]], pd.Index([9, 8, 7], name="when"), [4, 2])
    series = frame[2].rename("price")
    nested = series.set_axis(pd.MultiIndex.from_arrays([list("cab"), [2, 3, 1]], names=["site", "day"]))
    for given, key, wanted in [
        (frame, "when", frame.sort_index()),
        (frame, "index", frame.sort_index()),
        (frame, "2", frame.sort_values(2)),
        (series, "price", series.sort_values()),
        (series, "when", series.sort_index()),
        (nested, "site", nested.sort_index(level="site")),
        (nested.to_frame(), "day", nested.to_frame().sort_index(level="day")),
    ]:
        given.to_hdf("in.h5", key="df", format=form, mode="w")
        sort("--key", f"df/{key}", "--verify", "--force")
        assert pd.read_hdf("out.h5").equals(wanted), key
    series.to_hdf("in.h5", key="df", format=form, mode="w")
    assert "are price, " in refusal("--key", "df/prize", "--force")


def test_a_level_whose_codes_would_give_another_order_is_no_key():
    index = pd.MultiIndex([["b", "a"], [1, 2]], [[0, 1], [0, 1]], names=["site", "day"])
    pd.DataFrame({"v": [1.0, 2]}, index).to_hdf("in.h5", key="df")
    assert refusal("--key", "df/site").endswith("are v, day")


def test_a_columns_name_may_be_any_text():
    frame = pd.DataFrame({"é": [0.0, 1, 2], "Δη": [2.0, 0, 1], "a\\€😀": [1.0, 2, 0]})
    frame.to_hdf("in.h5", key="df", format="table")
    for name in frame:
        sort("--key", f"df/{name}", "--force")
        pd.testing.assert_frame_equal(pd.read_hdf("out.h5"), frame.sort_values(name))


def test_an_ensembles_quantiles_lose_what_is_true_of_one_member():
    time = pd.date_range("2001", periods=3)
    for member in (1, 2):
        said = {"variant_label": f"r{member}", "realization": member, "frequency": "day", "history": "made"}
        fields = {"tas": (["time", "x"], np.full((3, 2), float(member)))}
        xarray.Dataset(fields, {"time": time}, said).to_netcdf(f"{member}.nc")
    options = ["--key", "*", "--quantiles", "0.5", "--verify", *CPU]
    run("sort", "1.nc", "2.nc", "-o", "out.nc", "--stack", "member", *options)
    assert xarray.load_dataset("out.nc").attrs == {"frequency": "day", "history": "made"}
    run("sort", "1.nc", "-o", "months.nc", "--group-by", "month(time)", *options)
    assert set(xarray.load_dataset("months.nc").attrs) == {"variant_label", "realization", "history"}


def test_a_count_of_unique_jets_follows_a_split():
    write("in.h5", None, constituents=np.zeros((20, 3)), jets=np.arange(20))
    with h5py.File("in.h5", "a") as file:
        file.attrs["unique_jets"] = 20
    sort("--shuffle", "1", "--split", "train=0.75,test=0.25", "--verify", output="out/")
    with h5py.File("out/test.h5") as file:
        assert file.attrs["unique_jets"] == 5
