"""--join gives inputs with different labels and columns one set of each, as anndata and xarray do."""

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tables
import xarray
from harness import refused, run
from joined_files import (
    assert_like_concat,
    cells,
    join,
    join_either,
    plates,
    read_tenx,
    refusal,
    saved,
    saved_cells,
    weather,
    write_tenx,
)
from snapshots import CPU, against, joined
from whole_records import TEXT, write

pytestmark = pytest.mark.filterwarnings("ignore")
PAIR = ["a.h5", "b.h5"]
HOW = pytest.mark.parametrize("how", ["inner", "outer"])
EACH_WAY = pytest.mark.parametrize(
    ("how", "folder"), [("inner", False), ("outer", False), ("outer", True)], ids=["inner", "outer", "each"]
)


@EACH_WAY
def test_plates_that_differ_in_everything(how, folder):
    paths = saved_cells(*plates())
    outputs = join_either(paths, folder, "--join", how, "--shuffle", "1", "--batch-size", "1K")
    assert_like_concat(outputs, paths, how)


@HOW
def test_what_describes_the_genes_is_merged_unless_the_files_disagree(how):
    parts = [cells("a", genes="ABCD"), cells("b", genes="ECA")]
    for number, part in enumerate(parts):
        part.var["kind"] = pd.Categorical(
            ["rRNA" if gene in "AE" else f"only {gene}" for gene in part.var_names]
        )
        part.var["cells"] = number
        part.varp["similar"] = scipy.sparse.eye(part.n_vars, format="csr")
    parts[1].var["length"], parts[1].var["coding"], parts[1].var["band"] = [5, 3, 1], True, list("eca")
    warnings = join(saved_cells(*parts), "all.h5ad", "--join", how, "--shuffle", "1")
    found = anndata.read_h5ad("all.h5ad")
    assert "/var/cells" in warnings and "/varp/similar" in warnings and not found.varp
    wanted = parts[0].var.astype(object).combine_first(parts[1].var.astype(object))
    wanted = wanted.loc[list("ABCDE"), ["symbol", "kind", "length", "coding", "band"]]
    wanted = wanted if how == "outer" else wanted.loc[list("AC"), ["symbol", "kind"]]
    pd.testing.assert_frame_equal(found.var.astype(object).fillna(-1), wanted.fillna(-1), check_dtype=False)
    assert list(found.varm["loadings"][:, 0]) == [ord(gene) for gene in found.var_names]


def test_categories_of_genes_after_an_input_that_has_none():
    parts = [cells("a", genes="AB"), cells("b", genes="CD")]
    parts[0].var["kind"], parts[1].var["kind"] = pd.Categorical([None, None]), pd.Categorical(["x", "y"])
    join(saved_cells(*parts), "all.h5ad", "--join", "outer", "--shuffle", "1")
    assert anndata.read_h5ad("all.h5ad").var["kind"].dropna().to_dict() == {"C": "x", "D": "y"}


def as_version_0_7(path):
    """It marked only frames and sparse matrices, and kept a column's categories apart from its codes."""
    with h5py.File(path, "r+") as file:
        if "kind" in (obs := file["obs"]):
            obs["__categories/kind"], codes = obs["kind/categories"], obs.pop("kind")["codes"]
            obs["kind"], obs["__categories/kind"].attrs["ordered"] = codes, False
            obs["kind"].attrs["categories"] = obs["__categories/kind"].ref
        items = [file]
        file.visititems(lambda _, item: items.append(item))
        for item in items:
            if item.attrs.get("encoding-type") in ("anndata", "dict", "array", "string-array"):
                del item.attrs["encoding-type"], item.attrs["encoding-version"]
        obs.attrs["encoding-version"] = file["var"].attrs["encoding-version"] = "0.1.0"


@pytest.mark.parametrize("old", [0, 1])
def test_files_of_anndata_0_7_beside_current_ones(old):
    parts = [cells("a"), cells("b", genes="EBA")]
    for part in parts:
        del part.obs["reads"]
    as_version_0_7((paths := saved_cells(*parts))[old])
    assert "read_h5ad" in refusal(paths, "all.h5ad", "--join", "outer", "--shuffle", "1")
    for part in parts:
        del part.obs["kind"]
    as_version_0_7(saved_cells(*parts)[old])
    join(paths, "all.h5ad", "--join", "outer", "--shuffle", "1")
    assert_like_concat(["all.h5ad"], paths, "outer")


@pytest.mark.parametrize("folder", [False, True])
def test_columns_of_different_kinds(folder):
    blank, nullable = [np.nan] * 2, pd.array([1, None], "Int64")
    columns = {
        "category": (blank, pd.Categorical(["x", "y"]), blank),
        "text": (["p", "q"], blank, ["r", "s"]),
        "flag": (blank, [True, False], blank),
        "count": (blank, nullable, [3, 4]),
        "number": (nullable, [np.nan, 0.5], blank),
        "code": ([1, 2], pd.Categorical([7, None]), pd.Categorical([None, None])),
        "plain": (blank, [1, 2], blank),
        "name": (pd.Categorical([None, None]), ["t", "u"], pd.Categorical(["v", "v"])),
    }
    parts = [cells(tag, 2) for tag in "abc"]
    for part in parts:
        del part.obsm["pca"], part.varm["loadings"]
    for i, part in enumerate(parts):
        part.obs = part.obs.assign(**{name: kinds[i] for name, kinds in columns.items()})
    paths = saved_cells(*parts)
    assert_like_concat(join_either(paths, folder, "--shuffle", "1"), paths, "inner")


def test_raw_counts_that_only_some_have_are_omitted():
    parts = [cells("a"), cells("b")]
    parts[1].raw = parts[1]
    assert "/raw" in join(saved_cells(*parts), "all.h5ad", "--join", "outer", "--shuffle", "1")
    assert anndata.read_h5ad("all.h5ad").raw is None


def test_a_key_that_the_first_file_lacks_is_a_gap_there():
    parts = [cells("a", 2), cells("b", 3)]
    parts[1].obs["donor"] = pd.Categorical(["y", "x", "y"])
    join(saved_cells(*parts), "all.h5ad", "--join", "outer", "--key", "obs/donor")
    assert list(anndata.read_h5ad("all.h5ad").obs_names) == ["b1", "b0", "b2", "a0", "a1"]


def test_the_name_and_the_kind_of_an_index_need_no_option():
    parts = [cells("a"), cells("b"), cells("c")]
    parts[1].obs.index.name, parts[1].var.index.name = "barcode", "gene"
    paths = saved_cells(*parts)
    with h5py.File(paths[2], "r+") as file, anndata.settings.override(allow_write_nullable_strings=True):
        del file["obs/_index"]
        anndata.io.write_elem(file["obs"], "_index", pd.array(parts[2].obs_names, "string"))
    join(paths, "all.h5ad", "--shuffle", "1")
    assert_like_concat(["all.h5ad"], paths, "inner")


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("nullable", ["a", "b", "ab"])
def test_a_frame_that_some_inputs_lack_gets_the_kind_of_index_that_its_table_gets(nullable, folder):
    parts = {tag: cells(tag, 3) for tag in "ab"}
    for tag in nullable:
        parts[tag].obs.index = parts[tag].obs.index.astype("string")
        parts[tag].var.index = parts[tag].var.index.astype("string")
    parts["b"].obsm["frame"] = pd.DataFrame({"u": [1.0, 2.0, 3.0]}, parts["b"].obs.index)
    parts["b"].varm["frame"] = pd.DataFrame({"v": np.arange(4.0)}, parts["b"].var.index)
    with anndata.settings.override(allow_write_nullable_strings=True):
        paths = saved_cells(*parts.values())
    outputs = join_either(paths, folder, "--join=outer", "--shuffle", "1")
    found = pd.concat([anndata.read_h5ad(path).obsm["frame"]["u"] for path in outputs])
    assert len(found) == 6 and found.dropna().to_dict() == {"b0": 1, "b1": 2, "b2": 3}


def test_entries_are_dropped_across_many_blocks():
    parts = [
        cells(tag, 300, [f"g{i}" for i in range(start, start + 900)]) for tag, start in (("a", 0), ("b", 400))
    ]
    paths = saved_cells(*parts)
    run(
        "sort",
        *paths,
        "-o",
        "all.h5ad",
        "--concat",
        "--join=inner",
        "--shuffle=1",
        "--memory=8M",
        *CPU,
        ranks=2,
    )
    assert_like_concat(["all.h5ad"], paths, "inner")


@pytest.mark.parametrize(
    ("genes", "options", "cause"),
    [
        ("ABCE", [], "--join inner keeps"),
        ("AABE", ["--join", "outer"], "has one twice"),
        ("EFGH", ["--join", "inner"], "none is in all"),
    ],
)
def test_genes_that_cannot_be_matched(genes, options, cause):
    paths = saved_cells(cells("a"), cells("b", genes=genes))
    assert cause in refusal(paths, "all.h5ad", "--shuffle", "1", *options)


def test_leaving_the_genes_does_not_mix_them():
    paths = saved_cells(cells("a"), cells("b", genes="EDCB"))
    join(paths, "all.h5ad", "--join", "outer", "--shuffle", "1", "--leave", "var")
    assert_like_concat(["all.h5ad"], paths, "outer")


@pytest.mark.parametrize("path", ["X/indices", "var/_index", "obs/age"])
def test_verify_sees_the_joined_values(path):
    paths = saved_cells(*plates())
    run("sort", *paths, "-o", "all.h5ad", "--concat", "--join", "outer", "--shuffle", "1", *CPU)
    with h5py.File("all.h5ad", "r+") as file:
        file[path][0] = "other" if "var" in path else 1 if file[path][0] != 1 else 2
    assert path in refused("verify", "all.h5ad", "--recorded", *against(paths), status=1)


@HOW
def test_features_of_tenx(how):
    paths = [write_tenx("a.h5", 4), write_tenx("b.h5", 3, "DAEB")]
    join(paths, "all.h5", "--key", "matrix/barcodes", "--join", how)
    wanted = pd.concat(map(read_tenx, paths), join=how).fillna(0).sort_index()
    pd.testing.assert_frame_equal(read_tenx("all.h5"), wanted, check_dtype=False)


def stations(year, names):
    random = np.random.default_rng(year)
    shape, both = (4, len(names)), ("time", "station")
    variables = {
        "tas": (both, random.normal(280, 5, shape), {"units": "K"}),
        "hits": (both, random.integers(0, 9, shape, "i4")),
        "wet": (both[::-1], random.random(shape).T < 0.5),
        "height": ("station", [ord(name) for name in names]),
        f"only_{year % 2}": (both, random.random(shape).astype("f4")),
    }
    places = {"station": list(names), "lat": ("station", [ord(name) / 3 for name in names])}
    return xarray.Dataset(variables, {"time": pd.date_range(str(year), periods=4), **places})


def join_stations(paths, how):
    parts = [xarray.load_dataset(path) for path in paths]
    common = [name for name in parts[0] if all(name in part for part in parts)]
    parts = [part[common] if how == "inner" else part for part in parts]
    return xarray.concat(
        parts, "time", data_vars="minimal", coords="minimal", compat="no_conflicts", join=how
    )


@EACH_WAY
def test_stations_and_variables_that_come_and_go(how, folder):
    packing = {"tas": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -1}}
    parts = [stations(2002, "cab"), stations(2001, "adc"), stations(2003, "ecab")]
    paths = saved(*parts, encodings=[{}, packing, {"hits": {"zlib": True}}])
    found = join_stations(join_either(paths, folder, "--key", "time", "--join", how), "exact")
    assert "".join(found["station"].values) == ("cabde" if how == "outer" else "ca")
    xarray.testing.assert_equal(found, join_stations(paths, how).sortby("time").sel(station=found["station"]))


@pytest.mark.parametrize("only", [[], ["--only"]])
def test_quantiles_pass_over_the_years_that_lack_a_station(only):
    paths = saved(stations(2001, "ab"), stations(2003, "cb"))
    join(paths, "all.nc", "--key", "hits", "--axis", "time", "--quantiles", "0.5", "--join", "outer", *only)
    wanted = join_stations(paths, "outer")["hits"].quantile([0.5], "time")
    xarray.testing.assert_allclose(xarray.load_dataset("all.nc")["hits"], wanted)
    with netCDF4.Dataset("all.nc") as file:
        assert list(file["station"][:]) == list("abc")


@pytest.mark.parametrize(
    ("second", "encoding"),
    [
        (weather("2001-01-03"), {}),
        (weather("2000-12-31T12"), {"units": "hours since 2000-01-01", "calendar": "standard"}),
        (weather("2001-01-03T06"), {"units": "days since 1900-01-01", "dtype": "f8"}),
    ],
)
def test_labels_that_are_times_in_other_units(second, encoding):
    parts = [part[["tas", "time_bnds"]] for part in (weather("2001"), second)]
    paths = saved(*parts, encodings=[{}, {"time": encoding} if encoding else {}])
    join(paths, "all.nc", "--stack", "member", "--key", "tas", "--quantiles", "0.5", "--join", "outer")
    found = xarray.load_dataset("all.nc").sortby("time")
    wanted = xarray.concat([part["tas"] for part in parts], "member", join="outer").quantile([0.5], "member")
    xarray.testing.assert_allclose(found["tas"], wanted)
    assert (found["time_bnds"][:, 0] == found["time"]).all()


def test_times_that_describe_the_stations():
    opened = {"a": "1990-01-01", "b": None, "c": "1980-05-05T06:00"}
    parts = [stations(2001, "ab"), stations(2003, "cb")]
    for part in parts:
        part["opened"] = "station", pd.to_datetime([opened[name] for name in part["station"].values])
    outputs = join_either(saved(*parts), True, "--key", "time", "--join", "outer")
    for output in outputs:
        found = xarray.load_dataset(output)["opened"]
        assert pd.DatetimeIndex(found).equals(pd.to_datetime(list(opened.values()), format="ISO8601"))


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("names", [["cd", "ab"], ["cd", "élan", "ab"]], ids=["reordered", "more"])
def test_strings_that_are_stored_as_characters(names, folder):
    def year(time, stations, notes):
        values = [[float(ord(name[0]) + step) for name in stations] for step in time]
        variables = {"v": (("time", "station"), values), "note": ("time", notes)}
        towns = ("station", [name * 2 for name in stations])
        return xarray.Dataset(variables, {"time": time, "station": stations, "town": towns})

    parts, paths = (
        [year([3, 0], ["ab", "cd"], ["x", "y"]), year([1, 2], names, ["zzz", ""])],
        ["a.nc", "b.nc"],
    )
    for path, part in zip(paths, parts, strict=True):
        part.to_netcdf(path, format="NETCDF4_CLASSIC")
    outputs = join_either(paths, folder, "--key", "time", *["--join", "outer"] * (len(names) > 2))
    xarray.testing.assert_equal(join_stations(outputs, "exact"), join_stations(paths, "outer").sortby("time"))


def test_a_station_that_has_moved_is_refused():
    paths = saved(stations(2001, "ab"), stations(2003, "cb").assign_coords(lat=("station", [33.0, 1.0])))
    assert "/lat" in refusal(paths, "all.nc", "--key", "time", "--join", "outer")


@EACH_WAY
def test_columns_of_a_plain_table(how, folder):
    write("a.h5", id=[3, 1], count=np.array([30, 10], "i2"), name=np.array([b"c", b"a"]))
    write("b.h5", id=[2, 0, 4], name=np.array(["b", "none", "d"], TEXT), place=np.ones((3, 2), "f4"))
    outputs = join_either(PAIR, folder, "--key", "id", "--carry", "/", "--join", how)
    assert list(joined(outputs, "name")) == [b"none", b"a", b"b", b"c", b"d"]
    with h5py.File(outputs[-1]) as file:
        assert set(file) == ({"id", "name"} if how == "inner" else {"id", "name", "count", "place"})
    if how == "outer":
        np.testing.assert_array_equal(joined(outputs, "count"), [np.nan, 10, np.nan, 30, np.nan])
        np.testing.assert_array_equal(joined(outputs, "place")[:, 1], [1, np.nan, 1, np.nan, 1])


@pytest.mark.parametrize("values", [np.array([2**53 + 1]), np.zeros(1, "i4,i4")])
def test_a_column_that_can_have_no_gap(values):
    write("a.h5", id=[1], x=values)
    write("b.h5", id=[0])
    assert "/x needs gaps" in refusal(PAIR, "all.h5", "--key=id", "--carry=/", "--join=outer")


@HOW
def test_members_of_a_pytables_table(how):
    first = pd.DataFrame({"hits": np.array([30, 10], "i2"), "id": [3, 1], "good": [True, False]})
    second = pd.DataFrame({"id": np.array([2, 0], "i1"), "mass": [0.5, 1.5], "run": [1 << 40, 7]})
    for path, frame in zip(PAIR, (first, second), strict=True):
        with tables.open_file(path, "w") as file:
            file.create_table("/", "events", frame.to_records(index=False))
    join(PAIR, "all.h5", "--key", "events/id", "--join", how)
    wanted = pd.concat([first, second], join=how).sort_values("id", ignore_index=True)
    with tables.open_file("all.h5") as file:
        pd.testing.assert_frame_equal(
            pd.DataFrame(file.root.events.read()).astype(float), wanted.astype(float)
        )


def test_a_member_that_no_float_holds():
    write("a.h5", t=np.array([(1, 2**53 + 1)], [("id", "i4"), ("x", "i8")]))
    write("b.h5", t=np.array([(0,)], [("id", "i4")]))
    assert "x of /t needs gaps" in refusal(PAIR, "all.h5", "--key=t/id", "--join=outer")


def test_a_matrix_that_is_sparse_in_one_file_only():
    paths = saved_cells(cells("a"), cells("b", sparse=False))
    assert "/X is sparse in some" in refusal(paths, "all.h5ad", "--shuffle=1", "--join=inner")


def test_ranks_keep_their_keys_in_each_output():
    paths = saved(stations(2001, "ab"), stations(2003, "cb"))
    outputs = join_either(
        paths, True, "--key", "tas", "--axis", "time", "--write-ranks", "place", "--join", "outer"
    )
    xarray.testing.assert_equal(
        join_stations(outputs, "exact").drop_vars("place"), join_stations(paths, "outer")
    )


def test_more_rows_than_their_offsets_are_held_for():
    rows = (1 << 20) + 5
    ends = np.minimum(np.arange(rows + 1) // 3, 3 << 16)
    columns = np.arange(ends[-1]) % 3
    lists = {"indptr": ends, "indices": columns, "data": np.arange(ends[-1], dtype="i4"), "shape": [3, rows]}
    with h5py.File(write_tenx("a.h5", 3), "r+") as file:
        for name, values in (lists | {"barcodes": np.zeros(rows, "S1")}).items():
            del file["matrix"][name]
            file["matrix"][name] = values
    paths = ["a.h5", write_tenx("b.h5", 3, "CA")]
    run("sort", *paths, "-o", "all.h5", "--concat", "--join=inner", "--key=matrix/barcodes", *CPU)
    found, stays = (joined(["all.h5"], f"matrix/{name}") for name in ("indptr", "data")), columns != 1
    assert np.array_equal(next(found)[: rows + 1], np.append(0, np.cumsum(stays))[ends])
    assert np.array_equal(next(found)[: stays.sum()], np.flatnonzero(stays))


@pytest.mark.parametrize("options", [[], ["--join", "outer"]])
def test_yearly_files_without_an_axis_are_told_to_name_it(options):
    paths = saved(stations(2001, "ab"), stations(2003, "ab"))
    assert "; add --axis time" in refusal(paths, "all.nc", "--key", "tas", *options)


def at_stations(*lists):
    """Each value is its station's label."""
    return saved(
        *(
            xarray.Dataset({"v": (("time", "station"), [np.array(ids, "f8")])}, {"time": [t], "station": ids})
            for t, ids in enumerate(lists)
        )
    )


@pytest.mark.parametrize("ids", [72503000.0 + np.arange(3), 10.1 + 1e-9 * np.arange(3)])
@pytest.mark.parametrize(("second", "how"), [([1, 0], []), ([1, 2], ["--join", "outer"])])
def test_close_labels_stay_apart(ids, second, how):
    paths = at_stations(ids[:2], ids[second])
    join(paths, "all.nc", "--key", "time", *how)
    wanted = xarray.concat([xarray.load_dataset(path) for path in paths], "time", join="outer")
    xarray.testing.assert_equal(xarray.load_dataset("all.nc"), wanted)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("kind", ["float32", "widened", "noisy"])
def test_a_rounded_copy_has_the_same_labels(kind, step):
    grid = np.array([0.1, 0.2, 0.3])
    copy = {"float32": grid.astype("f4"), "widened": grid.astype("f4").astype("f8"), "noisy": grid + 1e-12}[
        kind
    ]
    join(at_stations(grid, copy[::step], grid), "all.nc", "--key", "time")
    found = xarray.load_dataset("all.nc")
    assert list(found["station"]) == list(grid)
    np.testing.assert_allclose(found["v"], [grid] * 3, 1e-7)


@pytest.mark.parametrize(
    "lists",
    [
        ([0.1, 0.1 + 1e-10], np.float32([0.1, 0.1])),
        ([0.1], [0.1 + 1e-10, 0.1]),
        ([72503001.0], np.float32([72503002])),
    ],
)
def test_rounding_that_could_confuse_labels_is_refused(lists):
    assert "/station" in refusal(at_stations(*lists), "all.nc", "--key", "time")


def test_in_place_deletes_nothing():
    line = ["--in-place", "--concat", "--join", "inner", *CPU]
    paths = at_stations([1, 2], [2, 3])
    assert "labels of /station" in refused("sort", *paths, *line, "--key", "time")
    write("a.h5", k=[2, 1], e=[3, 4], t=np.zeros(2, "i4,i4"))
    write("b.h5", k=[0], t=np.zeros(1, "i4,i4"))
    assert "delete /e from" in refused("sort", *PAIR, *line, "--key", "k", "--carry", "/")
    write("b.h5", k=[0], e=[5], t=np.zeros(1, "i4,i4,i4"))
    assert "delete /t/f2 from" in refused("sort", *PAIR, *line, "--key", "k", "--carry", "/")
    run("sort", *at_stations([1, 2], [2, 1]), *line, "--key", "time")
    assert xarray.load_dataset(paths[1])["v"].values.tolist() == [[1, 2]]


def test_plain_records_are_not_counted_without_the_first_key():
    write("a.h5", k=[1.0, 2, 0], e=[3.0, 2, 1])
    write("b.h5", k=[5.0, 4])
    line = ["--concat", "--join", "outer", "--carry", "/"]
    assert "b.h5: --join outer cannot fill" in refused("sort", *PAIR, "-o", "all.h5", *line, "--key", "e")
    join(PAIR, "all.h5", *line[1:], "--key", "k")
    np.testing.assert_array_equal(joined(["all.h5"], "e"), [1, 3, 2, np.nan, np.nan])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("axis", [["--stack", "member"], ["--axis", "x"]])
def test_a_star_matches_what_all_inputs_have(step, axis):
    parts = [
        xarray.Dataset({"tas": ("x", [1.0, 2]), "pr": ("x", [3.0, 4])}),
        xarray.Dataset({"tas": ("x", [5.0, 6])}),
    ]
    join(saved(*parts[::step]), "all.nc", *axis, "--join", "inner", "--key", "*", "--quantiles", "0.5")
    found = xarray.load_dataset("all.nc")
    assert list(found) == ["tas"]
    assert list(found["tas"].values.flat) == ([3, 4] if "member" in axis else [3.5])


@pytest.mark.parametrize(("holders", "more"), [("a", []), ("b", []), ("ab", ["--write-ranks", "obs/rank"])])
def test_the_root_cell_of_one_input_is_omitted(holders, more):
    parts = [cells("a"), cells("b", genes="DCBA")]
    for tag, part in zip("ab", parts, strict=True):
        part.uns.update({"iroot": 2} if tag in holders else {})
    warnings = join(saved_cells(*parts), "all.h5ad", "--key", "obs/score", *more)
    assert ("/uns/iroot" in warnings) == ("a" in holders)
    assert anndata.read_h5ad("all.h5ad").uns == {"sample": "a"}
