"""--concat reconciles inputs that store the same kind of values in different ways."""

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import xarray
from harness import refused, run
from joined_files import (
    along_time,
    assert_same_cells,
    by_score,
    cells,
    join,
    join_either,
    read_tenx,
    refusal,
    saved,
    saved_cells,
    weather,
    write_loom,
    write_tenx,
)
from snapshots import CPU, against, joined
from whole_records import TEXT, write

pytestmark = pytest.mark.filterwarnings("ignore")
PAIR = ["a.h5", "b.h5"]
BOTH = pytest.mark.parametrize("folder", [False, True], ids=["one", "each"])


@BOTH
@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        ("i1", ">i4", ">i4"),
        ("u1", "i1", "i2"),
        ("u4", "i2", "i8"),
        ("f2", "i2", "f4"),
        ("f4", "i4", "f8"),
        ("i8", "f4", "f8"),
        ("S2", "S5", "S5"),
        ("i2,S1", "f4,S3", "f4,S3"),
    ],
)
def test_the_narrowest_type_that_holds_all(first, second, common, folder):
    a, b = np.array([[30, 3], [10, 1]]).astype(first), np.array([[120, 2], [0, 0], [40, 4]]).astype(second)
    write("a.h5", id=[3, 1], x=a)
    write("b.h5", 2, id=[2, 0, 4], x=b)
    outputs = join_either(PAIR, folder, "--key", "id", "--carry", "x")
    wanted = np.concatenate([a.astype(common), b.astype(common)], dtype=common)[[3, 1, 2, 0, 4]]
    assert joined(outputs, "x").dtype == wanted.dtype and np.array_equal(joined(outputs, "x"), wanted)


def test_keys_of_different_types_sort_by_value():
    write("a.h5", id=np.array([200, 1], "u1"), name=np.array([b"yak", b"ox"]))
    write("b.h5", id=np.array([-1.5, 300], "f4"), name=np.array([b"antelope", b"yaks"]))
    join(PAIR, "by-id.h5", "--key=id", "--carry=name")
    join(PAIR, "by-name.h5", "--key=name", "--carry=id")
    assert list(joined(["by-id.h5"], "id")) == list(joined(["by-name.h5"], "id")) == [-1.5, 1, 200, 300]


@pytest.mark.parametrize(
    ("first", "second"),
    [([2**53 + 1], [0.5]), (np.array([2**63 + 1], "u8"), [-1]), ([1], [b"x"]), ([True], [1])],
)
def test_types_that_nothing_holds_exactly(first, second):
    write("a.h5", id=[1], x=np.array(first))
    write("b.h5", id=[0], x=np.array(second))
    assert "the type of /x" in refusal(PAIR, "all.h5", "--key=id", "--carry=x")


def packed(scale, offset, fill=-32767, dtype="i2"):
    return {"dtype": dtype, "scale_factor": scale, "add_offset": offset, "_FillValue": fill}


PACKINGS = [
    (packed(0.002, 280.0), packed(0.003, 275.0), "f8"),
    (packed(np.float32(0.002), np.float32(280)), packed(np.float32(-0.003), np.float32(275)), "f4"),
    (packed(0.002, 280.0), {"zlib": True}, "f8"),
    ({"dtype": "f4", "_FillValue": 1e20}, {"dtype": "f4", "_FillValue": -999}, "f4"),
    (packed(0.002, 280.0), packed(0.002, 280.0, dtype="i4"), "i4"),
]


def write_packed(first, second):
    parts = [weather("2002"), weather("2001", 7)]
    for part in parts:
        part["tas"][1, 1] = np.nan
    return saved(*parts, encodings=[{"tas": first}, {"tas": second}])


@BOTH
@pytest.mark.parametrize(("first", "second", "stored"), PACKINGS)
def test_values_are_unpacked_unless_all_pack_alike(first, second, stored, folder):
    paths = write_packed(first, second)
    outputs = join_either(paths, folder, "--key", "time")
    xarray.testing.assert_equal(along_time(outputs), along_time(paths).sortby("time"))
    for output in outputs:
        with netCDF4.Dataset(output) as file:
            assert file["tas"].dtype == stored == file["tas"]._FillValue.dtype and file["tas"][:].mask.any()


@pytest.mark.parametrize(("first", "second", "_"), PACKINGS)
def test_quantiles_of_differently_packed_years(first, second, _):
    paths = write_packed(first, second)
    join(paths, "all.nc", "--key", "tas", "--axis", "time", "--quantiles", "0.2,0.5", "--batch-size", "1K")
    wanted = along_time(paths)["tas"].quantile([0.2, 0.5], "time")
    xarray.testing.assert_allclose(xarray.load_dataset("all.nc")["tas"], wanted, rtol=1e-6)


def test_raw_numbers_are_not_unpacked():
    assert "add_offset" in refusal(write_packed(*PACKINGS[0][:2]), "all.nc", "--key", "time", "--raw")


def test_each_types_default_fill_stays_a_gap():
    for path, dtype in zip(PAIR, ("i2", "i4"), strict=True):
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("n", 2)
            file.createVariable("x", dtype, "n")[1] = 5 if dtype == "i2" else -32767
    join(PAIR, "all.nc", "--key", "x")
    with netCDF4.Dataset("all.nc") as file:
        assert file["x"][:].tolist() == [-32767, 5, None, None]


@BOTH
@pytest.mark.parametrize(
    ("second", "encoding", "units"),
    [
        (weather("2001"), {}, "days"),
        (weather("2001", step="h"), {}, "hours"),
        (weather("2001-01-01T12"), {}, "hours"),
        (weather("2001-01-01T12"), {"units": "days since 1582-10-04", "dtype": "f8"}, "days"),
        (weather("2001", step="h"), {"units": "seconds since 1970-1-1T00:00:00Z", "dtype": "f8"}, "seconds"),
    ],
)
def test_times_get_the_first_units_that_hold_them(second, encoding, units, folder):
    paths = saved(weather("2002"), second, encodings=[{}, {"time": encoding} if encoding else {}])
    outputs = join_either(paths, folder, "--key", "time")
    xarray.testing.assert_equal(along_time(outputs), along_time(paths).sortby("time"))
    for output in outputs:
        with netCDF4.Dataset(output) as file:
            assert file["time"].units == f"{units} since 2002-01-01"


@pytest.mark.parametrize(
    "calendar", ["standard", "julian", "noleap", "all_leap", "360_day", "proleptic_gregorian"]
)
def test_every_calendar(calendar):
    dates = []
    for path, units in zip(PAIR, ("days since 1904-03-01", "hours since 1499-02-28 6:00"), strict=True):
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("time", 3)
            file.createVariable("time", "i2", "time")[:] = [-30, 42, 1002]
            file["time"].setncatts({"units": units, "calendar": calendar})
            dates += list(netCDF4.num2date(file["time"][:], units, calendar))
    join(PAIR, "all.nc", "--key", "time")
    with netCDF4.Dataset("all.nc") as file:
        assert list(netCDF4.num2date(file["time"][:], file["time"].units, calendar)) == sorted(dates)


def save_times(*attributes, values=(0, 36)):
    times = [("time", np.array(values), given) for given in attributes]
    return saved(*(xarray.Dataset({"x": ("time", [1.0, 2.0])}, {"time": time}) for time in times))


@BOTH
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"units": "hours since 2000-01-09 00:00:00 0:00"}, {"units": "days since 2000-01-01 00:00:00 0:00"}),
        (
            {"units": "days since 2001-01-01"},
            {"units": "days since 2000-1-1", "calendar": "proleptic_gregorian"},
        ),
    ],
    ids=["zone", "calendar"],
)
def test_other_ways_to_name_the_same_dates(first, second, folder):
    paths = save_times(first, second)
    outputs = join_either(paths, folder, "--key", "time")
    xarray.testing.assert_equal(along_time(outputs), along_time(paths).sortby("time"))


@pytest.mark.parametrize(
    "second",
    [
        {"units": "days since 2001-01-01 00:00:00 6:00"},
        {"units": "days since 1500-01-01", "calendar": "proleptic_gregorian"},
        {"units": "days since 2001-01-01", "calendar": "julian"},
        {"units": "days"},
    ],
)
def test_dates_that_are_in_doubt(second):
    assert "--leave" not in refusal(
        save_times({"units": "days since 2000-01-01"}, second), "all.nc", "--key=time"
    )


@BOTH
def test_a_computed_key_reads_the_joined_units(folder):
    paths = save_times({"units": "days since 2000-01-01"}, {"units": "hours since 1999-03-01"})
    outputs = join_either(paths, folder, "--key", "month(time)")
    assert list(along_time(outputs)["time"].dt.month) == [1, 2, 3, 3]


@BOTH
@pytest.mark.parametrize("second", [["1h", "6h"], ["90500ms", None]])
def test_durations_get_units_that_hold_all(second, folder):
    steps = [pd.to_timedelta(["1D", "6D"]).as_unit("s"), pd.to_timedelta(second)]
    paths = saved(*(xarray.Dataset({"step": ("time", s)}, {"time": [i, i + 2]}) for i, s in enumerate(steps)))
    outputs = join_either(paths, folder, "--key", "time")
    xarray.testing.assert_equal(along_time(outputs), along_time(paths).sortby("time"))


def test_a_duration_may_not_count_twice():
    assert "in common" in refusal(save_times({"units": "days"}, {"units": "hours"}), "all.nc", "--key=x")


@BOTH
def test_the_units_of_pandas_times(folder):
    times = [pd.DatetimeIndex(["2020-01-02", None], dtype="M8[s]"), pd.to_datetime(["2020-01-01 00:00:00.5"])]
    frames = [pd.DataFrame({"t": time}, time.fillna("2021").as_unit(time.unit)) for time in times]
    save_frames(frames)
    found = pd.concat(map(pd.read_hdf, join_either(PAIR, folder, "--key", "frame/t")))
    pd.testing.assert_frame_equal(found, pd.concat(frames).sort_values("t"))
    save_frames(frames, format="table", mode="w")
    message = refusal(PAIR, "table.h5", "--key", "frame/t")
    assert "as_unit" in message and "--leave" not in message


def test_gaps_among_times():
    parts = [
        xarray.Dataset({"seen": ("n", pd.to_datetime([day, None]))}) for day in ("2002-02-02", "2001-01-01")
    ]
    paths = saved(*parts)
    join(paths, "all.nc", "--key", "seen")
    wanted = pd.to_datetime(["2001-01-01", "2002-02-02", None, None])
    assert pd.DatetimeIndex(xarray.load_dataset("all.nc")["seen"]).equals(wanted)


def read_cells(outputs):
    return anndata.concat(map(anndata.read_h5ad, outputs), merge="same")


@BOTH
@pytest.mark.parametrize("more", [[], ["--only", "--carry-all", "/"]])
def test_categories_are_united_in_order_of_first_appearance(folder, more):
    many = tuple(f"kind {i}" for i in range(200))
    parts = [cells("a"), cells("b", kinds=("NK", "T")), cells("c", 210, kinds=many), cells("d")]
    parts[1].obs.loc["b2", "kind"] = None
    for part, batch in zip(parts, (3, 1, 3, 2), strict=True):
        part.obs["batch"] = pd.Categorical([batch] * part.n_obs)
        part.uns["kind_colors"] = ["red"] * len(part.obs["kind"].cat.categories)
    outputs = join_either(saved_cells(*parts), folder, "--key", "obs/score", *more)
    assert_same_cells(read_cells(outputs), by_score(*parts))
    for found in map(anndata.read_h5ad, outputs):
        assert tuple(found.obs["kind"].cat.categories) == ("T", "B", "NK", *many)
        assert list(found.obs["batch"].cat.categories) == [3, 1, 2] and "kind_colors" not in found.uns


@BOTH
@pytest.mark.parametrize("more", [[], ["--only", "--carry-all", "/"]])
def test_categories_after_an_input_that_has_none(folder, more):
    parts = [cells("a", 3), cells("b", 3)]
    parts[0].obs["kind"] = pd.Categorical([None] * 3)
    parts[0].obs["batch"], parts[1].obs["batch"] = pd.Categorical([None] * 3, pd.Index([], "O")), [7, 8, 8]
    parts[1].obs["batch"] = parts[1].obs["batch"].astype("category")
    for found in map(anndata.read_h5ad, join_either(saved_cells(*parts), folder, "--key=obs/score", *more)):
        assert [list(found.obs[name].cat.categories) for name in ("kind", "batch")] == [["T", "B"], [7, 8]]


def test_a_categorical_key_sorts_by_the_united_categories():
    paths = saved_cells(cells("a", 3), cells("b", 3, kinds=("NK", "T")))
    join(paths, "all.h5ad", "--key", "obs/kind")
    assert list(anndata.read_h5ad("all.h5ad").obs["kind"]) == ["T", "T", "T", "B", "NK", "NK"]
    with h5py.File("all.h5ad", "r+") as file:
        file["obs/kind/categories"][2] = "other"
    assert "categories" in refused("verify", "all.h5ad", "--recorded", *against(paths), status=1)


def save_ordered(*lists):
    parts = [cells(chr(97 + i), 3, kinds=tuple(kinds)) for i, kinds in enumerate(lists)]
    for part in parts:
        part.obs["kind"] = part.obs["kind"].cat.as_ordered()
    return saved_cells(*parts)


@pytest.mark.parametrize("lists", [("TB", "BT"), ("SM", "L"), ("SML", "SM"), ("SM", "ML")])
def test_ordered_categories_must_agree(lists):
    paths = save_ordered(*lists)
    message = refusal(paths, "all.h5ad", "--key", "obs/score", "--leave", "obs/kind/categories")
    assert "set_categories" in message and "--leave" not in message
    join(paths, "all.h5ad", "--key", "obs/score", "--leave", "obs/kind@categories")


@BOTH
@pytest.mark.parametrize("sparse", [True, False])
def test_genes_get_the_first_inputs_order(folder, sparse):
    parts = [
        cells(tag, 5, genes, sparse=sparse)
        for tag, genes in zip("abcd", ("ABCD", "CADB", "CADB", "DCBA"), strict=True)
    ]
    for part in parts:  # with as many categories as there are genes
        part.var["own"] = pd.Categorical(part.var_names, list("DBCA"))
    parts[1].varp["similar"] = scipy.sparse.eye(4, format="csr")
    outputs = join_either(saved_cells(*parts), folder, "--key", "obs/score", "--batch-size", "1K")
    assert all(list(anndata.read_h5ad(path).var_names) == list("ABCD") for path in outputs)
    assert_same_cells(read_cells(outputs), by_score(*parts))


@BOTH
def test_features_of_tenx(folder):
    paths = [write_tenx("a.h5", 4), write_tenx("b.h5", 3, "CAB")]
    outputs = join_either(paths, folder, "--key", "matrix/barcodes")
    pd.testing.assert_frame_equal(
        pd.concat(map(read_tenx, outputs)), pd.concat(map(read_tenx, paths)).sort_index()
    )


@BOTH
def test_genes_of_loom(folder):
    outputs = join_either(
        [write_loom("a.loom", 4), write_loom("b.loom", 3, "DBAC")], folder, "--key", "col_attrs/score"
    )
    for output in outputs:
        with h5py.File(output) as file:
            assert list(file["row_attrs/Gene"]) == [b"A", b"B", b"C", b"D"]
            assert (file["matrix"][:].T.astype(int) == [65, 66, 67, 68]).all()


@BOTH
def test_a_grid_that_runs_the_other_way(folder):
    second = weather("2001").isel(lat=slice(None, None, -1))
    paths = saved(weather("2002"), second, encodings=[{}, {"lat": {"dtype": "f4"}}])
    outputs = join_either(paths, folder, "--key", "time")
    for output, start in zip(outputs, ("2001", "2002"), strict=False):
        xarray.testing.assert_allclose(xarray.load_dataset(output).isel(time=slice(5)), weather(start))


@pytest.mark.parametrize("size", ["1K", "1M"])
def test_stations_in_any_order_on_two_axes(size):
    random, parts = np.random.default_rng(0), []
    for year in range(3):
        names = {"name": ("site", [f"site {i}" for i in range(40)]), "depth": np.arange(7)}
        part = xarray.Dataset({"tas": (("site", "time", "depth"), random.random((40, 6, 7)))}, names)
        parts.append(part.assign_coords(time=np.arange(6) + 6 * year))
    shuffled = [part.isel(site=random.permutation(40), depth=random.permutation(7)) for part in parts[1:]]
    options = ["--key", "tas", "--axis", "time", "--quantiles", "0.5", "--batch-size", size]
    join(saved(parts[0], *shuffled), "all.nc", *options)
    wanted = xarray.concat(parts, "time")["tas"].median("time")
    xarray.testing.assert_allclose(
        xarray.load_dataset("all.nc")["tas"].squeeze("quantile", drop=True), wanted
    )


@BOTH
@pytest.mark.parametrize("data_columns", [None, True])
def test_the_widths_of_a_pandas_table(folder, data_columns):
    frames = [
        pd.DataFrame({"name": ["a", "bb"], "n": np.array([3, 1], "i1")}),
        pd.DataFrame({"name": ["cccc", np.nan], "n": [2, 1 << 40]}),
    ]
    for path, frame in zip(PAIR, frames, strict=True):
        frame.to_hdf(path, key="frame", format="table", data_columns=data_columns)
    outputs = join_either(PAIR, folder, "--key", "frame/table/index")
    pd.testing.assert_frame_equal(
        pd.concat(map(pd.read_hdf, outputs)), pd.concat(frames).sort_index(kind="stable")
    )
    frames[1].to_hdf(outputs[0], key="frame", format="table", append=True, data_columns=data_columns)


@BOTH
def test_ranks_of_keys_that_need_views(folder):
    encodings = [{}, {"tas": packed(0.01, 280.0)}]
    paths = saved(weather("2002"), weather("2001").isel(lat=[2, 0, 1]), encodings=encodings)
    found = along_time(join_either(paths, folder, "--key", "tas", "--axis", "time", "--write-ranks", "place"))
    wanted = xarray.concat([xarray.load_dataset(path)["tas"].sortby("lat") for path in paths], "time")
    assert found["tas"].equals(wanted) and np.array_equal(
        found["place"], scipy.stats.rankdata(wanted, axis=0)
    )


def test_in_place_with_other_genes_categories_and_index_types():
    parts = [cells("a"), cells("b", 5, "DCBA", ("NK", "T"))]
    parts[1].X.indices, parts[1].X.indptr = parts[1].X.indices.astype("i8"), parts[1].X.indptr.astype("i8")
    paths = saved_cells(*parts)
    run("sort", *paths, "--in-place", "--concat", "--key", "obs/score", *CPU)
    assert_same_cells(read_cells(paths), by_score(*parts))


def test_indices_of_different_widths_become_int32():
    parts = [cells("a"), cells("b")]
    parts[0].X.indices, parts[0].X.indptr = parts[0].X.indices.astype("i8"), parts[0].X.indptr.astype("i8")
    join(saved_cells(*parts), "all.h5ad", "--key", "obs/score")
    assert joined(["all.h5ad"], "X/indices").dtype == joined(["all.h5ad"], "X/indptr").dtype == "i4"
    assert_same_cells(anndata.read_h5ad("all.h5ad"), by_score(*parts))


@BOTH
@pytest.mark.parametrize("first", ["S4", TEXT])
def test_fixed_and_variable_strings(first, folder):
    write("a.h5", name=np.array([b"yak", b"ibex"], first))
    write("b.h5", 2, name=np.array(["zebu", "émeu", ""], TEXT))
    write("c.h5", 1, name=np.array([b"ox", b"antelope"]))
    outputs = join_either([*PAIR, "c.h5"], folder, "--key", "name")
    assert [name.decode() for name in joined(outputs, "name")] == [
        "",
        "antelope",
        "ibex",
        "ox",
        "yak",
        "zebu",
        "émeu",
    ]


def save_frames(frames, **how):
    for path, frame in zip(PAIR, frames, strict=True):
        frame.to_hdf(path, key="frame", **how)


@BOTH
@pytest.mark.parametrize("data_columns", [None, True])
def test_the_categories_of_a_pandas_table(folder, data_columns):
    many = [f"kind {i}" for i in range(127)]
    frames = [
        pd.DataFrame(
            {"kind": pd.Categorical(["b", None, "a"]), "size": pd.Categorical([5, 7, 5])}, [4, 0, 2]
        ),
        pd.DataFrame({"kind": pd.Categorical(many[-2:], many[1:]), "size": pd.Categorical([9, 7])}, [3, 1]),
    ]
    save_frames(frames, format="table", data_columns=data_columns)
    found = [pd.read_hdf(path) for path in join_either(PAIR, folder, "--key", "frame/table/index")]
    assert list(found[-1]["kind"].cat.categories) == ["a", "b", *many[1:]]
    wanted = pd.concat(frame.astype(object) for frame in frames).sort_index()
    pd.testing.assert_frame_equal(pd.concat(found).astype(object), wanted)


def test_ordered_categories_of_a_pandas_table():
    def save(*lists):
        columns = [pd.Categorical(list(sizes), list(sizes), ordered=True) for sizes in lists]
        save_frames([pd.DataFrame({"size": column}) for column in columns], format="table", mode="w")

    save("S", "M")
    assert "set_categories" in refusal(PAIR, "all.h5", "--key", "frame/table/index")
    save("SML", "SML")
    join(PAIR, "all.h5", "--key", "frame/size")
    found = pd.read_hdf("all.h5")["size"]
    assert list(found) == list("SSMMLL") and found.dtype == pd.CategoricalDtype(list("SML"), ordered=True)


def test_the_levels_of_a_pandas_multiindex():
    places = [[("b", 1), ("a", 2)], [("long", 7), ("a", 2)]]
    frames = [
        pd.DataFrame({"x": [3.0 - i, i]}, pd.MultiIndex.from_tuples(pair)) for i, pair in enumerate(places)
    ]
    save_frames(frames)
    join(PAIR, "all.h5", "--key", "frame/axis1_label1")
    pd.testing.assert_frame_equal(pd.read_hdf("all.h5"), pd.concat(frames).iloc[[0, 1, 3, 2]])


@BOTH
def test_enums_get_the_names_of_all(folder):
    write("a.h5", id=[3, 0], kind=np.array([0, 1], h5py.enum_dtype({"muon": 0, "photon": 1}, "i1")))
    write("b.h5", id=[1, 2], kind=np.array([0, 1], h5py.enum_dtype({"pion": 0, "muon": 1}, "i2")))
    kinds = joined(outputs := join_either(PAIR, folder, "--key", "id", "--carry", "kind"), "kind")
    with h5py.File(outputs[-1]) as file:
        assert h5py.check_enum_dtype(file["kind"].dtype) == {"muon": 0, "photon": 1, "pion": 2}
    assert list(kinds) == [1, 2, 0, 0]


@BOTH
def test_flags_get_the_meanings_of_all(folder):
    def year(time, numbers, meanings):
        flags = {"flag_values": np.array(numbers, "i1"), "flag_meanings": meanings, "_FillValue": np.int8(2)}
        return xarray.Dataset({"quality": ("time", np.array([*numbers, 2], "i1"), flags)}, {"time": time})

    paths = saved(year([0, 2, 4], [0, 1], "good bad"), year([1, 3, 5, 6], [0, 1, 9], "bad iced lost"))
    outputs = join_either(paths, folder, "--key", "time")
    with netCDF4.Dataset(outputs[-1]) as file:
        names = dict(zip(file["quality"].flag_values, file["quality"].flag_meanings.split(), strict=True))
    assert names == {0: "good", 1: "bad", 3: "iced", 9: "lost"}
    assert [names.get(number) for number in joined(outputs, "quality")] == [
        "good",
        "bad",
        "bad",
        "iced",
        None,
        "lost",
        None,
    ]


def test_indices_are_widened_with_an_indptr_that_outgrows_its_type():
    paths = saved_cells(cells("a", 40), cells("b", 40))
    for path in paths:
        with h5py.File(path, "r+") as file:
            for name in ("X/indices", "X/indptr"):
                file[name] = file.pop(name)[:].astype("i1")
    join([*paths, paths[0]], "all.h5ad", "--key", "obs/score")
    assert joined(["all.h5ad"], "X/indices").dtype == joined(["all.h5ad"], "X/indptr").dtype == "i4"


@pytest.mark.parametrize("folder", [False, True])
def test_a_number_that_is_no_flag_gains_no_meaning(folder):
    def year(time, values, numbers, meanings):
        flags = {"flag_values": np.array(numbers, "i1"), "flag_meanings": meanings}
        return xarray.Dataset({"f": ("time", np.array(values, "i1"), flags)}, {"time": time})

    paths = saved(
        year([0, 1, 2], [1, 2, 3], [1, 2], "sea land"), year([3, 4, 5, 6], [1, 2, 4, 5], [1, 4], "ice sea")
    )
    outputs = join_either(paths, folder, "--key", "time")
    for output in outputs:
        flags = xarray.load_dataset(output)["f"].attrs
        names = dict(zip(flags["flag_values"], flags["flag_meanings"].split(), strict=True))
        assert [names.get(n, n) for n in joined(outputs, "f")] == ["sea", "land", 3, "ice", 2, "sea", 5]
