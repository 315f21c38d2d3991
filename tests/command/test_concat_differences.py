"""--concat compares its inputs, and refuses the differences that it cannot reconcile."""

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray
from harness import refused, run
from joined_files import cells, join, refusal, saved, saved_cells, weather, write_particles, write_tenx
from snapshots import CPU
from whole_records import read, write

pytestmark = pytest.mark.filterwarnings("ignore")
PAIR = ["a.h5", "b.h5"]
MEDIAN = ["--only", "--key", "tas", "--axis", "time", "--quantiles", "0.5"]


def write_pair(first, second, holder="t/x"):
    for path, ids, attributes in zip(PAIR, ([3, 1], [2, 0, 4]), (first, second), strict=True):
        write(path, t__id=ids, t__x=ids)
        with h5py.File(path, "r+") as file:
            file[holder].attrs.update(attributes)


TABLE = ["--key", "t/id", "--carry", "t/x"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"classes": ["b", "c"]}, {"classes": ["c", "b"]}),
        ({"gain": 2}, {}),
        ({}, {"gain": 2}),
        ({"n_bins": 2}, {"n_bins": 4}),
        ({"axes": np.array([(1, b"x")], "i4,S2")}, {"axes": np.array([(1, b"y")], "i4,S2")}),
    ],
)
@pytest.mark.parametrize("leave", ["t/x@{}", "t/x", "/"])
def test_any_attribute_that_differs_is_refused_until_it_is_left(first, second, leave):
    write_pair(first, second)
    (name,) = first | second
    assert f"/t/x@{name}" in refusal(PAIR, "sorted/", *TABLE)
    join(PAIR, "sorted/", *TABLE, "--leave", leave.format(name))


@pytest.mark.parametrize("holder", ["t/x", "t", "/"])
def test_units_are_left_only_by_name(holder):
    write_pair({"units": "GeV"}, {"units": "MeV"}, holder)
    assert "units" in refusal(PAIR, "all.h5", *TABLE, "--leave", "/")
    join(PAIR, "all.h5", *TABLE, "--leave", f"{holder}@units")


def test_provenance_counts_and_the_storage_of_attributes_may_differ():
    first = {"history": "a", "source_file": "a", "actual_range": [1, 3], "length": 2, "chunk_rows": 2}
    second = {"history": "b", "created": "today", "actual_range": [0, 4], "length": 3, "chunk_rows": 8}
    write_pair(
        first | {"gain": np.int8(2), "name": "é"}, second | {"gain": 2.0, "name": np.bytes_("é".encode())}
    )
    join(PAIR, "sorted/", *TABLE)


def test_a_dataset_that_one_input_has_can_be_left():
    write("a.h5", t__id=[4, 3])
    write("b.h5", t__id=[2, 1], t__extra=[7, 8])
    assert "/t/extra" in refusal(PAIR, "sorted/", "--key=t/id", "--carry=t")
    line = ["--key=t/id", "--carry=t", "--leave=t/extra"]
    assert "t/typo: none of the files" in refused(
        "sort", *PAIR, "-o", "sorted/", "--concat", *line, "--leave=t/typo"
    )
    join(PAIR, "sorted/", *line)
    assert list(read("t/extra", "sorted/b.h5")) == [7, 8]


def grid(start, **changes):
    dataset = weather(start).assign_coords(lat_bnds=(("lat", "bnds"), np.ones((3, 2))), level=2.0)
    dataset = dataset.assign_coords(name=("lat", ["x", "y", "z"]), crs=((), 0, {"false_easting": 0}))
    dataset = dataset.assign_coords(run=np.datetime64("2000-01-01", "ns"))
    dataset["tas"].attrs["grid_mapping"] = "crs"
    dataset["lat"].attrs["bounds"] = "lat_bnds"
    return dataset.assign_coords(changes)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("level", 10.0),
        ("name", ("lat", ["x", "y", "w"])),
        ("name", ("lat", ["z", "y", "x"])),
        ("lat", ("lat", [-10.1, 0.2, 10.31], {"bounds": "lat_bnds"})),
        ("lat_bnds", (("lat", "bnds"), np.zeros((3, 2)))),
        ("crs", ((), 0, {"false_easting": 500})),
        ("run", np.datetime64("2000-01-02", "ns")),
        ("member", 3),
    ],
)
def test_coordinates_must_agree(name, value):
    paths = saved(grid("2001"), grid("2002", **{name: value}))
    assert "do not mix" in refusal(paths, "median.nc", *MEDIAN)
    join(paths, "median.nc", *MEDIAN, "--leave", name)


@pytest.mark.parametrize("options", [[], ["--join", "outer"]])
@pytest.mark.parametrize(
    ("name", "values", "declared"),
    [("wettest", [1, 2, 3], False), ("best_name", list("abc"), False), ("weight", [1, 2, 3], True)],
)
def test_a_list_that_names_nothing_does_not_reorder_the_places(name, values, declared, options):
    parts = [
        xarray.Dataset({"rain": (("time", "site"), [[1.0, 2, 3]]), name: ("site", np.roll(values, i))})
        .assign_coords(time=[i])
        .set_coords([name] * declared)
        for i in range(2)
    ]
    paths = saved(*parts)
    assert f"--leave /{name}" in refusal(paths, "all.nc", "--key", "time", *options)
    join(paths, "all.nc", "--key", "time", "--leave", name, *options)
    assert xarray.load_dataset("all.nc")["rain"].values.tolist() == [[1, 2, 3]] * 2


def test_coordinates_are_compared_as_the_reader_shows_them():
    encodings = [{}, {"lat": {"dtype": "f4"}, "run": {"units": "hours since 1999-12-31 18:00 -06:00"}}]
    paths = saved(grid("2001"), grid("2002"), encodings=encodings)
    join(paths, "median.nc", *MEDIAN)
    assert list(xarray.load_dataset("median.nc")["lat"]) == [-10.1, 0.2, 10.3]


@pytest.mark.parametrize(
    ("second", "repeats"),
    [
        (weather("2001-01-05"), True),
        (weather("2000-12-31T22", step="h"), True),
        (weather("2001-01-02T01", step="h"), False),
        (weather("2001-01-06"), False),
    ],
)
def test_a_time_step_may_not_count_twice(second, repeats):
    paths = saved(weather("2001"), weather("1990"), second)
    if repeats:
        assert "0.nc and 2.nc have a value of the coordinate /time" in refusal(paths, "median.nc", *MEDIAN)
        join(paths, "all.nc", "--key", "time")
    join(paths, "median.nc", *MEDIAN, *(["--leave", "time"] if repeats else []))


def test_names_along_the_joined_axis_may_not_repeat():
    paths = saved(
        *(xarray.Dataset({"x": ("site", [2, 1])}, {"site": list(names)}) for names in ("ab", "cd", "eb"))
    )
    assert "0.nc and 2.nc" in refusal(paths, "all.nc", "--key", "x")
    join(paths[:2], "all.nc", "--key", "x")


def test_calendars_must_agree():
    paths = saved(weather("2001"), weather("2002"), encodings=[{}, {"time": {"calendar": "noleap"}}])
    assert "calendar" in refusal(paths, "median.nc", *MEDIAN)
    assert "calendar" in refusal(paths, "all.nc", "--key", "time", "--leave", "/")


IDS = ["--key", "PartType1/ParticleIDs"]


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize("change", [{"Time": 0.5}, {"MassTable": [1, 2]}, {"NumPart_Total": [1, 9]}])
def test_files_of_two_snapshots(count, change):
    paths = [
        write_particles("a.h5", [0, 2], [1, 4], 2),
        write_particles("b.h5", [1, count], [1, 4], 2, **change),
    ]
    (name,) = change
    assert f"/Header@{name}" in refusal(paths, "sorted/", *IDS)
    join(paths, "sorted/", *IDS, "--leave", f"Header@{name}")


def test_only_some_files_of_a_snapshot():
    paths = [write_particles(path, [0, 2], [0, 6], 3) for path in PAIR]
    assert "3 files, but 2 are given" in refused("sort", *paths, "-o", "all.h5", "--concat", *IDS)
    join(paths, "sorted/", *IDS, "--leave", "Header@NumFilesPerSnapshot")


@pytest.mark.parametrize("offset", [0.0, 100.0])
def test_openpmd_constants(offset):
    for path, ids, value in (("a.h5", [5, 1, 3], 0.0), ("b.h5", [0, 4], offset)):
        with h5py.File(path, "w") as file:
            file.attrs.update(openPMD=np.bytes_("1.1.0"), particlesPath=np.bytes_("particles/"))
            species = file.create_group("data/0/particles/e")
            species["id"], species["position/x"] = ids, np.array(ids) - value
            species.create_group("positionOffset/x").attrs.update(
                value=value, shape=np.array([len(ids)], "u8")
            )
    options = ["--key", "data/0/particles/e/id"]
    if offset:
        assert "positionOffset/x@value" in refusal(PAIR, "all.h5", *options)
        return
    join(PAIR, "all.h5", *options)
    with h5py.File("all.h5") as file:
        assert list(file["data/0/particles/e/positionOffset/x"].attrs["shape"]) == [5]


@pytest.mark.parametrize(("layout", "key"), [("table", "frame/table/index"), ("fixed", "frame/axis1")])
@pytest.mark.parametrize(
    "change", [lambda frame: frame.tz_localize("Asia/Tokyo"), lambda frame: frame.add_prefix("y")]
)
def test_pandas_zones_and_columns(layout, key, change):
    frame = pd.DataFrame({"x": [0.0, 1]}, pd.to_datetime(["2020-01-05", "2020-01-01"]))
    frame.to_hdf("a.h5", key="frame", format=layout)
    change(frame).to_hdf("b.h5", key="frame", format=layout)
    message = refusal(PAIR, "sorted/", "--key", key)
    assert "do not mix" in message if "x" in change(frame) else "has the column x in a.h5" in message


@pytest.mark.parametrize("layout", ["table", "fixed"])
@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"k": [1.0], "c": [2.0]}, "has the column n in a.h5"),
        ({"n": [2], "k": [1.0]}, "another order, type"),
        ({"k": [1.0], "n": [np.nan]}, "another order, type"),
    ],
)
def test_pandas_columns_are_refused_with_a_remedy_that_works(layout, second, cause):
    frames = [pd.DataFrame({"k": [3.0], "n": [4]}), pd.DataFrame(second)]
    wanted = pd.concat(frames)
    for path, frame in zip(PAIR, frames, strict=True):
        frame.to_hdf(path, key="frame", format=layout)
    message = refusal(PAIR, "all.h5", "--key", "frame/k")
    assert cause in message and "--leave" not in message
    for path, frame in zip(PAIR, frames, strict=True):
        frame = frame.reindex(columns=wanted.columns).astype(wanted.dtypes)
        frame.to_hdf(path, key="frame", format=layout, mode="w")
    join(PAIR, "all.h5", "--key", "frame/k")
    pd.testing.assert_frame_equal(pd.read_hdf("all.h5"), wanted.sort_values("k"))


def test_an_empty_frame_of_the_fixed_format():
    pd.DataFrame({"k": [3.0]}).to_hdf("a.h5", key="frame")
    pd.DataFrame({"k": [3.0]})[:0].to_hdf("b.h5", key="frame")
    assert "is empty in b.h5" in refusal(PAIR, "all.h5", "--key", "frame/k")


@pytest.mark.parametrize("order", [("y", "time", "x"), ("time", "x", "y")])
def test_a_transposed_input(order):
    parts = [
        xarray.Dataset({"v": (("time", "y", "x"), np.ones((2, 2, 2)))}, {"time": [i, 9]}) for i in (0, 1)
    ]
    message = refusal(saved(parts[0], parts[1].transpose(*order)), "all.nc", "--key", "time")
    assert f"(time, y, x) in 0.nc, but ({', '.join(order)})" in message and "--leave" not in message


def test_genes_must_be_the_same_set():
    assert "/var/_index" in refusal(
        saved_cells(cells("a"), cells("b", genes="ABCE")), "sorted/", "--key=obs/score"
    )
    paths = [write_tenx("a.h5", 2), write_tenx("b.h5", 2, "ABD")]
    assert "/matrix/features/id" in refusal(paths, "sorted/", "--key=matrix/barcodes")


def test_a_list_beside_a_plain_matrix_may_label_its_rows():
    for path, names in zip(PAIR, ([1, 2, 3], [3, 2, 1]), strict=True):
        write(path, distance=np.ones((3, 5)), query=names)
    assert "/query" in refusal(PAIR, "all.h5", "--only", "--key", "distance", "--top", 2)


def test_positions_that_an_earlier_sort_wrote_count_within_their_file():
    for i in range(2):
        write(f"{i}.h5", distance=np.random.default_rng(i).random((4, 9)))
    run("sort", "0.h5", "1.h5", "-o", "tops/", "--top", 5, "--indices", "neighbour", *CPU)
    paths, options = ["tops/0.h5", "tops/1.h5"], ["--key", "distance", "--carry", "neighbour"]
    assert "within its own file" in refused("sort", *paths, "-o", "all.h5", "--concat", *options)
    join(paths, "all.h5", *options, "--leave", "neighbour")
    join(paths, "rows.h5", *options, "--axis", 0)


@pytest.mark.parametrize("offsets", [[0], [0, 0, 2]], ids=["empty", "as-many-hits-as-events"])
@pytest.mark.parametrize("paths", [PAIR, PAIR[::-1]])
@pytest.mark.parametrize("output", ["sorted/", "all.h5"])
def test_offsets_that_only_one_input_gives_away(offsets, paths, output):
    write("a.h5", events__k=[4.0, 3.0, 9.0], events__offsets=[0, 1, 4, 5], hits__x=np.arange(5))
    write(
        "b.h5",
        events__k=np.arange(len(offsets) - 1.0),
        events__offsets=offsets,
        hits__x=np.arange(offsets[-1]) + 7,
    )
    join(paths, output, "--key", "events/k", "--carry-all", "/")
    outputs = [output + path for path in paths] if output == "sorted/" else [output]
    hits = [hit for path in outputs for hit in read("hits/x", path)]
    assert hits == [7, 8][: offsets[-1]] + [1, 2, 3, 0, 4]


def test_verify_alone_checks_a_shuffle_by_its_indices():
    write("a.h5", k=[4.0, 1.0, 3.0])
    write("b.h5", k=[2.0, 0.0])
    join(PAIR, "sorted/", "--key", "k", "--shuffle", 1, "--indices", "i")
    run("verify", "sorted/b.h5", "sorted/a.h5", "--recorded", status=1)


@pytest.mark.parametrize("output", ["all.h5ad", "sorted/"])
def test_an_input_with_as_many_cells_as_a_matrix_has_columns(output):
    paths = saved_cells(cells("a", 2), cells("b", 5))
    join(paths, output, "--shuffle", 1)
    assert read("obsm/pca", output if output == "all.h5ad" else output + paths[0]).shape[1] == 2


def test_verify_alone_accepts_indices_that_look_like_offsets_in_one_output():
    parts = [weather("2002", 3, range(5)), weather("2001", 6, range(5))]
    parts[0]["index"][:], parts[1]["index"][:] = [1, 9, 2], [8, 7, 3, 6, 5, 4]
    join(saved(*parts), "sorted/", "--key", "index", "--indices", "order")
    assert list(read("order", "sorted/0.nc")) == [0, 2, 5]


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_periods_join_only_those_of_their_length(layout):
    def save(path, keys, start, freq):
        frame = pd.DataFrame({"k": keys}, pd.period_range(start, periods=2, freq=freq))
        frame.to_hdf(path, key="df", mode="w", format=layout, data_columns=True)
        return frame

    first = save("a.h5", [1, 3], "2000-01", "M")
    save("b.h5", [2, 4], "2001-01", "D")
    refusal(PAIR, "sorted/", "--key", "df/k")
    refusal(PAIR, "sorted/", "--key", "df/k", "--carry", "df", "--leave", "/")
    second = save("b.h5", [2, 4], "2001-01", "M")
    join(PAIR, "all.h5", "--key", "df/k")
    pd.testing.assert_frame_equal(pd.read_hdf("all.h5"), pd.concat([first, second]).sort_values("k"))


def test_the_step_of_times_is_only_a_hint():
    for path, step in zip(PAIR, "Dh", strict=True):
        pd.DataFrame({"k": [2, 1]}, pd.date_range("2000", periods=2, freq=step)).to_hdf(path, key="df")
    join(PAIR, "sorted/", "--key", "df/k")
    assert list(pd.read_hdf("sorted/a.h5").index.hour) == [0, 1]


@pytest.mark.parametrize(("name", "output"), [("sample", "all.h5"), ("energy_unit", "sorted/")])
def test_scalar_strings_must_agree_unless_they_are_provenance(name, output):
    for path, text in zip(PAIR, ("GeV", "MeV"), strict=True):
        with h5py.File(path, "w") as file:
            file.update({"energy": [2.0, 1.0], name: text, "creation_date": path, "history": path})
    assert f"/{name} is not the same" in refusal(PAIR, output, "--key", "energy")
    join(PAIR, output, "--key", "energy", "--leave", name)
