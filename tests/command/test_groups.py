"""--group-by brings a table's equal values together."""

import os

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from harness import STEP_FILES, messages, refused, report, run
from manual import follow_recipe
from oracle import shuffle_keys
from whole_records import (
    TEXT,
    assert_same_cells,
    make_cells,
    random_offsets,
    read,
    read_units,
    rows_of,
    sort,
    texts,
    write,
    write_units,
)

IDS, VALUES = [2, 1, 2, 1, 1, 3], [7.0, 9, 5, 8, 6, 4]
BY_ID = ["--key", "v", "--group-by", "id"]


def verify(*options, status=0):
    return run("verify", "out.h5", *options, status=status).stderr


def draw_column(rng, length):
    """What the file holds, and the same for pandas."""
    kind = rng.choice(["integer", "float", "fixed", "variable"])
    numbers = rng.integers(-2, rng.choice([0, 5, 60]), length)
    if kind == "integer":
        return numbers.astype(">i2"), numbers
    if kind == "float":
        floats = np.where(numbers == -2, np.nan, numbers * rng.choice([-1.0, 1], length))
        return floats.astype("f4"), floats
    words = np.array(["é" * (n % 3) + str(n) * (n != 0) for n in numbers.tolist()])
    return texts(words) if kind == "variable" else np.char.encode(words), texts(words)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROWSORT_SEEDS", 20))))
def test_results_equal_those_of_pandas(seed):
    rng = np.random.default_rng(seed)
    length = int(rng.choice([80, 3000]))
    stored, shown = zip(*(draw_column(rng, length) for _ in range(rng.integers(1, 3))), strict=True)
    names = ["a", "b"][: len(stored)]
    table = pd.DataFrame(dict(zip(names, shown, strict=True)) | {"v": rng.integers(0, 50, length) / 2})
    offsets = random_offsets(rng, length, 3)
    parts = {"t__part_offsets": offsets, "parts__x": rng.random(offsets[-1])}
    datasets = {f"t__{name}": values for name, values in zip(names, stored, strict=True)}
    result = ["sort", "top", "pad", "quantiles", "ranks"][seed % 5]
    whole = result in ("sort", "top") and rng.random() < 0.6
    datasets |= {"t__v": table.v, "t__number": np.arange(length)} | (parts if whole else {})
    write(chunks=rng.choice([0, 70]), **datasets)
    options = ["--key", "t/v", *(f"--group-by=t/{name}" for name in names)]
    options += ["--carry-uneven", "parts"] if whole else []
    how = {"ranks": 2 if seed % 7 == 0 else 1}
    options += ["--batch-size", "8K"] if rng.random() < 0.5 else []
    groups = table.groupby(names, dropna=False)
    ordered = table.assign(group=groups.ngroup()).sort_values(["group", "v"], kind="stable")
    top = int(rng.integers(1, 9))
    if result == "quantiles":
        sort(*options, "--quantiles", "0.3,0.5", **how)
        np.testing.assert_allclose(read("t/v"), groups.v.quantile([0.3, 0.5]).to_numpy().reshape(-1, 2))
        for name, values in zip(names, stored, strict=True):
            np.testing.assert_array_equal(read(f"t/{name}"), values[ordered.groupby("group").head(1).index])
    elif result == "ranks":
        sort(*options, "--write-ranks", "rank", **how)
        np.testing.assert_array_equal(read("rank"), groups.v.rank())
    elif result == "pad":
        sort(*options, "--carry", "t", "--top", top, "--pad=-1", "--mask", "real", **how)
        kept = ordered.groupby("group").head(top).index
        assert read("real").sum(axis=1).tolist() == np.minimum(groups.size(), top).tolist()
        for name, values in datasets.items():
            np.testing.assert_array_equal(read(name.replace("__", "/"))[read("real")], values[kept])
    else:
        sort(*options, "--carry", "t", *(["--top", top] if result == "top" else []), **how)
        kept = (ordered.groupby("group").head(top) if result == "top" else ordered).index
        assert read("t/number").tolist() == kept.tolist()
        np.testing.assert_array_equal(read("t/a"), stored[0][kept])
        if whole:
            rows = rows_of(parts["parts__x"], offsets)
            assert rows_of(read("parts/x"), read("t/part_offsets")) == [rows[n] for n in kept]
    verify("--recorded", *(["--against", "in.h5"] if seed % 2 else []))
    assert sorted(os.listdir()) == ["in.h5", "out.h5"]


def test_ranks_of_groups_that_are_longer_than_a_batch():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": rng.integers(0, 3, 9000), "v": rng.integers(0, 500, 9000)})
    write(**table)
    sort(*BY_ID, "--write-ranks", "rank", "--ties", "max", "--batch-size", "8K")
    np.testing.assert_array_equal(read("rank"), table.groupby("id").v.rank(method="max"))


def test_ranks_of_groups_that_lie_apart_over_tcp():
    write(v=VALUES, id=[2, 1, 2, 3, 1, 2])
    on_loopback = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    sort(*BY_ID, "--write-ranks", "rank", ranks=2, env=on_loopback)
    np.testing.assert_array_equal(read("rank"), pd.Series(VALUES).groupby(read("id")).rank())


def test_gaps_come_last_as_one_group():
    write(v=VALUES, id=np.array([-1, 5, 99, 3, -1, 5], "i2"))
    with h5py.File("in.h5", "a") as file:
        file["id"].attrs.update({"_FillValue": np.int16(-1), "missing_value": np.int16(99)})
    assert messages(sort(*BY_ID, "--write-offsets", "offsets", "--indices", "i", "--quiet")) == []
    assert rows_of(read("v"), read("offsets")) == [[8], [4, 9], [5, 6, 7]]
    assert rows_of(read("i"), read("offsets")) == [[0], [1, 0], [1, 2, 0]]


def test_the_missing_text_of_pandas_comes_last():
    frame = pd.DataFrame({"name": ["z", np.nan, "a", "z", np.nan, "o"], "v": VALUES})
    frame.to_hdf("in.h5", key="t", format="table", data_columns=True)
    sort("--key", "t/table/v", "--group-by", "t/table/name")
    pd.testing.assert_frame_equal(pd.read_hdf("out.h5"), frame.sort_values(["name", "v"]))
    verify("--recorded")


@pytest.mark.parametrize("text", ["S3", TEXT], ids=["fixed", "variable"])
@pytest.mark.parametrize("only", [[], ["--only"]])
def test_labels_take_the_place_of_a_compound(text, only):
    rows = np.array([(n % 2, str(n), 0.5) for n in IDS], [("odd", "u1"), ("name", text), ("other", "f4")])
    write(v=VALUES, t=rows)
    said = sort("--key", "v", "--group-by", "t/odd", "--group-by", "t/name", "--quantiles", 1, *only).stderr
    assert ("replace all of /t" in said) == (not only)
    assert read("v").tolist() == [[7], [9], [4]]
    assert read("t/odd").tolist() == [0, 1, 1] and read("t/name").tolist() == [b"2", b"1", b"3"]


def test_labels_stand_beside_the_quantiles_of_their_own_compound():
    write(t=np.rec.fromarrays([IDS, VALUES], names="id,v"))
    sort("--key", "t/v", "--group-by", "t/id", "--quantiles", 0.5)
    assert read("t/id").tolist() == [1, 2, 3] and read("t/v").tolist() == [[8], [6], [4]]
    verify("--recorded")


def test_labels_do_not_shorten_a_column_that_its_table_needs():
    obs = pd.DataFrame({"id": IDS}, list("abcdef"))
    anndata.AnnData(obs=obs, uns={"v": np.array(VALUES)}).write_h5ad("in.h5")
    line = ["sort", "in.h5", "-o", "out.h5", "--key", "uns/v", "--group-by", "obs/id", "--quantiles", 1]
    assert "expects the observations; add --only" in refused(*line, "--leave", "/")


def test_labels_stand_beside_a_vector():
    write(t=np.transpose([IDS, VALUES]))
    sort("--key", "t[1]", "--group-by", "t[0]", "--quantiles", 0.5)
    assert read("t_0").tolist() == [1, 2, 3] and read("t").tolist() == [[8], [6], [4]]


@pytest.mark.parametrize("labels", [IDS, [f"site {n}" for n in IDS]], ids=["numbers", "strings"])
def test_xarray_shows_the_labels(labels):
    xr.Dataset({"v": ("obs", VALUES), "w": ("obs", VALUES)}, {"id": ("obs", labels)}).to_netcdf("in.h5")
    sort(*BY_ID, "--quantiles", 0.5)
    with xr.open_dataset("out.h5") as found:
        assert found.id.dims == ("row",) and found.id.values.tolist() == sorted(set(labels))
        assert found.v.sel(quantile=0.5).values.tolist() == [8, 6, 4] and found.w.values.tolist() == VALUES


@pytest.mark.parametrize(
    "form, by, in_order, top",
    [("csr", "cell_type", False, 4), ("csc", "reads", False, 60), ("dense", "cell_type", True, 5)],
)
def test_a_sample_of_each_kind_of_cell(form, by, in_order, top):
    data = make_cells(form=form)
    data = data[data.obs.sort_values(by).index].copy() if in_order else data
    data.write_h5ad("in.h5")
    sort("--group-by", f"obs/{by}", "--shuffle", 1, "--top", top)
    order = data.obs.assign(hash=shuffle_keys(len(data), 1)).sort_values([by, "hash"])
    kept = order.groupby(by, dropna=False, observed=True).head(top).index
    assert_same_cells(anndata.read_h5ad("out.h5"), data[kept])


@pytest.mark.parametrize("column", [IDS, texts(map(str, IDS))], ids=["numbers", "strings"])
def test_stretches_stay_where_they_lie(column):
    write(v=VALUES, id=column)
    sort("--key", "v", "--group-by", "stretch(id)")
    assert read("v").tolist() == [7, 9, 5, 6, 8, 4]
    verify("--recorded")
    sort("--key", "v", "--group-by", "stretch(id)", "--quantiles", 0.5, "--force")
    assert read("v").ravel().tolist() == [7, 9, 5, 7, 4] and list(map(int, read("id"))) == [2, 1, 2, 1, 3]


@pytest.mark.parametrize("inputs", [[], ["in.h5", "--concat"]])
def test_computed_groups(inputs):
    times = pd.to_datetime(["2002-05-01", "2001-01-01", None, "2001-07-01", "2002-01-01", "2001-03-01"])
    xr.Dataset({"v": ("obs", VALUES), "when": ("obs", times)}).to_netcdf("in.h5")
    sort(*inputs, "--key", "v", "--group-by", "year(when)", "--quantiles", 1)
    with xr.open_dataset("out.h5") as found:
        np.testing.assert_array_equal(found.year, [2001, 2002, np.nan])
        assert found.year.dims == ("row",) and found.v.values.tolist() == [[9], [7], [5]]
    sort(*inputs, "--key-desc", "abs(v)", "--group-by", "year(when)", "--top", 1, "--force")
    with xr.open_dataset("out.h5") as found:
        assert found.v.values.tolist() == [9, 7, 5] and found.when.to_index().equals(times[[1, 0, 2]])
    verify("--recorded")


def test_the_recipe_for_cells_of_each_type():
    rng = np.random.default_rng(0)
    kinds = pd.Categorical(rng.choice(["T", "B", "rare"], 600, p=[0.6, 0.3, 0.1]))
    data = anndata.AnnData(
        scipy.sparse.random(600, 30, 0.1, "csr", random_state=0),
        obs=pd.DataFrame({"cell_type": kinds}, [f"cell-{n}" for n in range(600)]),
        obsp={"distances": scipy.sparse.random(600, 600, 0.02, "csr", random_state=1)},
    )
    data.write_h5ad("cells.h5ad")
    follow_recipe("balanced.h5ad")
    found = anndata.read_h5ad("balanced.h5ad")
    wanted = data[found.obs_names]
    assert found.obs.value_counts().to_dict() == data.obs.value_counts().clip(upper=100).to_dict()
    assert found.obs_names.is_unique and found.obs.equals(wanted.obs)
    assert (found.X != wanted.X).nnz == (found.obsp["distances"] != wanted.obsp["distances"]).nnz == 0


def test_the_recipes_for_a_table_larger_than_memory():
    rng = np.random.default_rng(0)
    count = 400_000
    table = pd.DataFrame({"id": rng.integers(0, 9000, count), "value": rng.random(count), "n": range(count)})
    write("readings.h5", **table)
    assert os.path.getsize("readings.h5") > 8 << 20
    follow_recipe("medians.h5", "--memory 8M")
    medians = table.groupby("id").value.median()
    assert read("id", "medians.h5").tolist() == medians.index.tolist()
    np.testing.assert_allclose(read("value", "medians.h5")[:, 0], medians, rtol=1e-15)
    follow_recipe("top-five.h5", "--memory 8M")
    best = table.sort_values(["id", "value"], ascending=[True, False]).groupby("id").head(5)
    for name in table:
        np.testing.assert_array_equal(read(name, "top-five.h5"), best[name])


def test_joined_cells_by_a_key_of_strings():
    parts = [
        anndata.AnnData(
            scipy.sparse.random(9, 4, 0.5, "csr", random_state=n),
            obs=pd.DataFrame({"kind": pd.Categorical(list(kinds * 3))}, [f"{8 - i}-{n}" for i in range(9)]),
        )
        for n, kinds in enumerate(["BAB", "CBA"])
    ]
    for part, path in zip(parts, ["in.h5", "more.h5"], strict=True):
        part.write_h5ad(path)
    sort(
        "more.h5", "--concat", "--key=obs/_index", "--group-by=obs/kind", "--top=4", "--write-source=obs/file"
    )
    found, whole = anndata.read_h5ad("out.h5"), anndata.concat(parts)
    kept = (
        whole.obs.sort_index().sort_values("kind", kind="stable").groupby("kind", observed=True).head(4).index
    )
    assert found.obs_names.tolist() == kept.tolist() and (whole[kept].X != found.X).nnz == 0
    assert found.obs.file.tolist() == [["in.h5", "more.h5"][int(name[-1])] for name in kept]
    verify("--recorded", "--against", "in.h5", "--against", "more.h5")


def test_units_take_their_spikes_along():
    write_units("in.h5")
    sort("--key", "units/depth", "--group-by", "units/quality", "--top", 2)
    before, after = read_units("in.h5"), read_units("out.h5")
    table = pd.DataFrame({name: read(f"units/{name}", "in.h5") for name in ("quality", "depth")})
    assert after == [
        before[n] for n in table.sort_values(["quality", "depth"]).groupby("quality").head(2).index
    ]


def test_positions_count_in_the_table():
    write(v=VALUES, id=IDS, parent=[1, 2, 3, 4, 5, 0], best=[5, 1, 0])
    sort(*BY_ID, "--top", 2, "--carry", "parent", "--remap", "parent", "--remap", "best")
    assert read("v").tolist() == [6, 8, 5, 7, 4]
    assert read("parent").tolist() == [4, 0, 1, -1, 3] and read("best").tolist() == [4, -1, 3]


def test_positions_in_whole_groups_are_ambiguous():
    write(v=VALUES, id=[2, 2, 3, 3, 1, 1], parent=[1, 0, 1, 0, 1, 0])
    said = refused("sort", "in.h5", "-o", "out.h5", *BY_ID, "--carry", "parent", "--remap", "parent")
    assert "stretch(/id)" in said


def test_offsets_that_cut_the_table_are_not_left_stale():
    write(t__v=VALUES, t__id=IDS, t__v_offsets=[0, 3, 5, 6])
    assert "v_offsets" in refused("sort", "in.h5", "-o", "out.h5", "--key", "t/v", "--group-by", "t/id")


@pytest.mark.parametrize(
    "options, name, value, alone",
    [([], "id", 3, 1), (["--write-ranks", "rank"], "rank", 1, 1), (["--quantiles", 1], "id", 3, 0)],
)
def test_verify_finds_a_fault(options, name, value, alone):
    write(v=VALUES, id=IDS)
    sort(*BY_ID, *options)
    with h5py.File("out.h5", "a") as file:
        file[name][1] = value
    verify("--recorded", "--against", "in.h5", status=1)
    verify("--recorded", status=alone)
    assert sorted(os.listdir()) == ["in.h5", "out.h5"]


def test_a_dry_run_writes_nothing():
    write(v=VALUES, id=IDS)
    assert "at most 5, by /id" in sort(*BY_ID, "--top", 1, "--dry-run").stdout
    assert os.listdir() == ["in.h5"]


def test_many_small_files():
    for name in "ab":
        write(f"{name}.h5", v=VALUES, id=IDS)
    sort("b.h5", *BY_ID, source="a.h5", output="out/")
    assert read("v", "out/a.h5").tolist() == read("v", "out/b.h5").tolist() == [6, 8, 9, 5, 7, 4]


@pytest.mark.parametrize("result", [["--top", 3], ["--write-ranks", "rank"]])
def test_a_stopped_run_keeps_its_sorted_groups(result):
    rng = np.random.default_rng(0)
    write(v=rng.random(5000), id=rng.integers(0, 300, 5000))
    options = [*BY_ID, *result, "--batch-size", "16K"]
    sort(*options, output="whole.h5")
    sort(*options, fault="renameat2:2:kill", env=STEP_FILES, status=None)
    assert os.path.exists("fault-happened") and not os.path.exists("out.h5")
    sort(*options, "--resume", "--report", "report.json", ranks=2)
    assert report()["files"][0]["resumed_units"] > 0
    for name in ["v", "id", *result[1:] * ("rank" in result)]:
        np.testing.assert_array_equal(read(name), read(name, "whole.h5"))


@pytest.mark.parametrize("form", ["fixed", "table"])
def test_quantiles_of_a_frame_have_the_labels_that_pandas_shows(form):
    columns = {
        "plate": [30, 10, 30, 20, 10, 20],
        "site": list("zxzyxy"),
        "day": pd.to_datetime(IDS, unit="D"),
    }
    frame = pd.DataFrame(columns | {"other": 0.5, "v": VALUES})
    if form == "fixed":
        frame.set_index(list(columns)).to_hdf("in.h5", key="df")
    else:
        frame = frame.astype(dict.fromkeys(columns, "category"))
        frame.loc[0, list(columns)] = None
        frame.to_hdf("in.h5", key="df", format=form)
    for name in columns:
        sort("--key", "df/v", "--group-by", f"df/{name}", "--quantiles", "0.5", "--only", "--force")
        wanted = frame.groupby(name, dropna=False, observed=True).v.median()
        with h5py.File("out.h5") as file:
            assert set(file["df"]) == {name, "v"}
            assert file["df/v"][:, 0].tolist() == wanted.tolist()
            labels, notes = file["df"][name][()], dict(file["df"][name].attrs)
        gaps = labels == notes.get("_FillValue", b"")
        labels = labels.astype(notes["value_type"].decode() if name == "day" else object)
        assert gaps.tolist() == wanted.index.isna().tolist()
        shown = [label.decode() if name == "site" else label for label in labels[~gaps]]
        assert shown == wanted.index.dropna().tolist()
