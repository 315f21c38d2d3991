"""Functions of datasets as keys and as columns of --group-by."""

import os

import anndata
import cftime
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
from harness import messages, refused, run, sort
from manual import follow_recipe
from snapshots import CPU, against, joined, write_snapshot

pytestmark = pytest.mark.filterwarnings("ignore::cftime.CFWarning", "ignore:serializing objects with pickle")


def write(path="in.h5", **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values


def read(name, path="out.h5"):
    with h5py.File(path) as file:
        return file[name][...]


def order_by(key, *options, **how):
    sort("--key", key, "--indices", "order", "--only", "--force", "--verify", *options, **how)
    return read("order").tolist()


def argsort(values):
    """NaN and None go last."""
    is_gap = [value is None or value != value for value in values]
    return sorted(range(len(values)), key=lambda i: (is_gap[i], 0 if is_gap[i] else values[i]))


def morton(vectors, bits=21):
    vectors = np.asarray(vectors, "f8")
    finite = np.where(np.isfinite(vectors), vectors, np.nan)
    low, high = np.nanmin(finite, 0), np.nanmax(finite, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        cells = np.where(high > low, np.floor((vectors - low) / (high - low) * 2.0**bits), 0)
    cells = np.nan_to_num(cells).clip(0, 2**bits - 1).astype("u8")
    codes = np.zeros(len(vectors), "u8")
    for bit in reversed(range(bits)):
        for component in cells.T:
            codes = codes << np.uint64(1) | component >> np.uint64(bit) & np.uint64(1)
    return [None if gap else int(code) for code, gap in zip(codes, np.isnan(vectors).any(1), strict=True)]


def test_tracks_by_significance():
    random = np.random.default_rng(1)
    tracks = np.zeros((300, 40), [("valid", "?"), ("d0", "f2"), ("sigma", ">f4"), ("hits", "u1")])
    tracks["valid"] = np.arange(40) < random.integers(0, 41, (300, 1))
    tracks["d0"] = random.normal(size=(300, 40)) * tracks["valid"]
    tracks["sigma"] = random.random((300, 40)) * tracks["valid"]
    tracks["hits"] = random.integers(0, 30, (300, 40))
    with h5py.File("jets.h5", "w") as file:
        file.create_dataset("tracks", data=tracks, chunks=(64, 40), compression="lzf")
    follow_recipe("by-d0.h5", "--verify")
    with np.errstate(invalid="ignore"):
        order = np.argsort(-abs(tracks["d0"].astype("f8") / tracks["sigma"]), kind="stable")
    assert np.array_equal(read("tracks", "by-d0.h5"), np.take_along_axis(tracks, order, 1))
    run("verify", "by-d0.h5", "--recorded")
    run("verify", "jets.h5", "--key-desc", "abs(div(tracks/d0,tracks/sigma))", status=1)


def test_a_snapshot_in_morton_order():
    positions = np.random.default_rng(2).normal(size=(40000, 3)).astype("f4")
    with h5py.File("snap.hdf5", "w") as file:
        file.create_group("Header").attrs["NumPart_ThisFile"] = [0, len(positions)]
        file["PartType1/Coordinates"] = positions
        file["PartType1/ParticleIDs"] = np.arange(len(positions))
    follow_recipe("by-place.hdf5", "--verify")
    order = argsort(morton(positions))
    assert read("PartType1/ParticleIDs", "by-place.hdf5").tolist() == order
    assert np.array_equal(read("PartType1/Coordinates", "by-place.hdf5"), positions[order])
    run("verify", "by-place.hdf5", "--recorded")
    options = ["--key", "morton(PartType1/Coordinates)", "--memory", "300K"]
    assert "warning" not in sort(*options, "--verify", source="snap.hdf5", ranks=3).stderr
    assert read("PartType1/ParticleIDs").tolist() == order
    with h5py.File("out.h5", "r+") as file:
        for dataset in file["PartType1"].values():
            dataset[20000:20002] = dataset[20000:20002][::-1]
    run("verify", "out.h5", "--against", "snap.hdf5", *options, status=1)


@pytest.mark.parametrize(("components", "bits"), [(2, 32), (2, 1), (3, 4)])
def test_morton_takes_each_components_finite_range(components, bits):
    vectors = np.random.default_rng(bits).normal(size=(200, components)) * [1, 1e6, 0][:components]
    vectors[3, 0], vectors[4, 1], vectors[5], vectors[6] = np.inf, -np.inf, [np.nan, 9e6, 0][:components], 8e6
    vectors[:, 2:] = 7
    table = np.zeros(200, [("id", "i2"), ("v", "f8", (components,))])
    table["v"] = vectors
    write(v=vectors, t=table)
    assert order_by(f"morton(v,{bits})", "--leave", "t") == argsort(morton(vectors, bits))
    assert order_by(f"morton(t/v, {bits})", "--leave", "v") == argsort(morton(vectors, bits))
    assert order_by(f"morton(abs(v),{bits})", "--leave", "t") == argsort(morton(abs(vectors), bits))


def test_morton_has_one_range_for_joined_files():
    paths = write_snapshot()
    with h5py.File(paths[-1], "r+") as file:
        file["PartType1/Coordinates"][...] *= 50
    key = ["--concat", "--key", "morton(PartType1/Coordinates)", *CPU, "--verify"]
    run("sort", *paths, "-o", "out/", *key)
    outputs = [f"out/{path}" for path in paths]
    order = argsort(morton(joined(paths, "PartType1/Coordinates")))
    ids = joined(paths, "PartType1/ParticleIDs")[order]
    assert np.array_equal(joined(outputs, "PartType1/ParticleIDs"), ids)
    run("verify", *outputs, "--recorded")
    run("sort", *paths, "-o", "top.h5", *key, "--top", "40", "--only", "--carry", "PartType1")
    assert np.array_equal(read("PartType1/ParticleIDs", "top.h5"), ids[:40])
    run("verify", "top.h5", "--recorded", *against(paths))
    assert "only read" in run("verify", "top.h5", "--recorded").stderr


@pytest.mark.parametrize("dtype", ["i1", "i8", "u8", "f2"])
def test_magnitudes_are_exact(dtype):
    limits = np.finfo(dtype) if dtype == "f2" else np.iinfo(dtype)
    values = np.array([limits.min, limits.max, limits.max - 1, limits.min + 1, 0, 3, limits.min + 2], dtype)
    write(x=values)
    assert order_by("abs(x)") == argsort([abs(value) for value in values.tolist()])


def test_values_are_those_that_the_reader_shows():
    with netCDF4.Dataset("in.h5", "w") as file:
        file.createDimension("n", 6)
        for name, stored, attributes in [
            (
                "x",
                [3, -9, 40, 0, 22, 101],
                {"scale_factor": -0.5, "add_offset": 10.0, "valid_max": np.int16(100)},
            ),
            ("y", [-1, 2, 3, 0, -9, 1], {"_Unsigned": "true"}),
        ]:
            variable = file.createVariable(name, "i2", ["n"], fill_value=-9)
            variable[:] = stored
            variable.setncatts(attributes)
    with netCDF4.Dataset("in.h5") as file:
        x, y = (file[name][:].astype("f8").filled(np.nan) for name in "xy")
    assert order_by("abs(x)") == argsort(abs(x))
    assert order_by("abs(y)", "--descending") == argsort(-y)
    assert order_by("abs(y)", "--missing", "2") == argsort(np.where(y == 2, np.nan, y))
    assert order_by("abs(x)", "--raw") == [3, 0, 1, 4, 2, 5]
    with np.errstate(divide="ignore"):
        assert order_by("div(x,y)") == argsort(x / y)
    assert sorted(read("y")) == sorted(read("y", "in.h5")) != list(read("y", "in.h5"))


def test_masks_and_categories_of_anndata():
    obs = pd.DataFrame(
        {"n": pd.array([-5, None, 2, -3], "Int64"), "kind": pd.Categorical(list("abba"))}, list("wxyz")
    )
    anndata.AnnData(np.eye(4, 3), obs=obs).write_h5ad("in.h5")
    for key, names in [("abs(obs/n)", "wzyx"), ("stretch(obs/kind)", "zxyw")]:
        sort("--key-desc", key, "--verify", "--force")
        assert "".join(anndata.read_h5ad("out.h5").obs_names) == names
    assert "categories" in refused("sort", "in.h5", "-o", "new.h5", "--key", "abs(obs/kind)")


def test_a_literal_name_wins():
    write(**{"x": [-3, 1, 2], "abs(x)": [0, 2, 1], "E (a,b)": [-2, 3, 1], "y)": [1, 9, 1]})
    assert order_by("abs(x)") == [0, 2, 1]
    assert order_by("abs( x )") == [1, 2, 0]
    assert order_by("abs(abs(x))") == [0, 2, 1]
    assert order_by("abs(E (a,b))") == [2, 0, 1]
    assert order_by("div(E (a,b), y))") == [0, 1, 2]
    assert order_by("div(y),abs(E (a,b)))") == [0, 2, 1]


FIELDS = {
    "year": lambda date: date.year,
    "month": lambda date: date.month,
    "dayofyear": lambda date: date.dayofyr if hasattr(date, "dayofyr") else date.dayofyear,
    "hour": lambda date: date.hour,
    "season": lambda date: date.month % 12 // 3,
}


def check_fields(path, dates, *options):
    """Dense ranks show ties as well as the order."""
    for name, field in FIELDS.items():
        sort(
            "--key", f"{name}({path})", "--write-ranks", "r", "--ties", "dense", "--only", "--force", *options
        )
        expected = pd.Series([None if date is None else field(date) for date in dates], dtype="f8")
        assert np.array_equal(read("r").ravel(), expected.rank(method="dense"), equal_nan=True), name


def write_times(path, values, units, calendar=None):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", len(values))
        time = file.createVariable("time", values.dtype, ["time"], fill_value=-1)
        time[:] = values
        time.setncatts({"units": units} | ({"calendar": calendar} if calendar else {}))


@pytest.mark.parametrize(
    ("calendar", "units", "span", "dtype"),
    [
        (None, "days since 1582-10-15", 900, "f4"),
        ("gregorian", "hours since 0001-01-01 00:00:00", 3e7, "f8"),
        ("standard", "days since -4713-01-01 12:00", 2.5e6, "f8"),
        ("proleptic_gregorian", "seconds since 1970-01-01T06:30:00-05:00", 9e10, "i8"),
        ("julian", "days since 1900-02-28", 8e5, "i4"),
        ("365_day", "minutes since 2000-03-01", 2e6, "f8"),
        ("all_leap", "days since 0000-01-01", 2000, "f8"),
        ("360_day", "months since 1850-01-30", 40, "i2"),
    ],
)
def test_dates_are_those_of_cftime(calendar, units, span, dtype):
    values = (np.round(np.random.default_rng(3).uniform(-span, span, 3000) * 24) / 24).astype(dtype)
    values[:2] = -1, 0
    write_times("in.h5", values, units, calendar)
    dates = cftime.num2date(values, units, calendar or "standard")
    check_fields("time", [None if value == -1 else date for value, date in zip(values, dates, strict=True)])


@pytest.mark.parametrize(
    ("layout", "path", "unit", "zone"),
    [
        ("fixed", "df/axis1", "ns", None),
        ("fixed", "df/block0_values[0]", "s", "UTC"),
        ("table", "df/table/t", "us", "UTC"),
    ],
)
def test_dates_are_those_of_pandas(layout, path, unit, zone):
    times = pd.to_datetime(np.random.default_rng(4).integers(-(2**32), 2**32, 500), unit="s").as_unit(unit)
    times = times.insert(7, pd.NaT)
    pd.DataFrame({"t": times.tz_localize(zone)}, times).to_hdf(
        "in.h5", key="df", format=layout, data_columns=["t"] if layout == "table" else None
    )
    check_fields(path, [None if pd.isna(time) else time for time in times])


@pytest.mark.parametrize(
    ("layout", "path"), [("fixed", "df/block0_values[0]"), ("table", "df/table/values_block_0[0]")]
)
def test_local_times_are_not_taken_for_utc(layout, path):
    times = pd.date_range("2020-01-01", periods=3, tz="UTC")
    pd.DataFrame({"t": times.tz_convert("Asia/Tokyo")}, times).to_hdf("in.h5", key="df", format=layout)
    assert "time zone" in refused("sort", "in.h5", "-o", "out.h5", "--key", f"hour({path})")


def test_joined_times_are_decoded_in_their_joined_units():
    write_times("a.nc", np.arange(3, dtype="i4"), "days since 2000-01-30", "noleap")
    write_times("b.nc", np.array([1, 3], "i4"), "hours since 2001-01-01", "noleap")
    run("sort", "a.nc", "b.nc", "-o", "out.nc", "--concat", "--key", "month(time)", *CPU, "--verify")
    with netCDF4.Dataset("out.nc") as file:
        dates = cftime.num2date(file["time"][:], file["time"].units, "noleap")
    assert [date.strftime("%y%m%d%H") for date in dates] == [
        "00013000",
        "00013100",
        "01010101",
        "01010103",
        "00020100",
    ]


@pytest.mark.parametrize("kind", ["numbers", "strings"])
def test_stretches_are_rows(kind):
    random = np.random.default_rng(5)
    labels = random.integers(0, 4, 1500).repeat(random.integers(1, 200, 1500))
    values = random.random(len(labels), "f4")
    with h5py.File("in.h5", "w") as file:
        numbers = np.array([0, 1.5, np.nan, np.inf])[labels] * np.where(
            labels % 2, 1, random.choice([-1, 1], len(labels))
        )
        stored = numbers if kind == "numbers" else np.array([b"b", b"", b"aa", b"a"])[labels]
        file.create_dataset("id", data=stored, chunks=(1000,) if kind == "numbers" else None)
        file["x"] = values
    stretches = np.r_[0, np.cumsum(labels[1:] != labels[:-1])]
    result = sort("--key", "x", "--group-by", "stretch(id)", "--verify", ranks=2 if kind == "numbers" else 1)
    assert not [line for line in messages(result) if "warning" in line]
    assert np.array_equal(read("x"), values[np.lexsort([values, stretches])])
    assert order_by("stretch(id)", "--descending") == np.argsort(-stretches, kind="stable").tolist()


def test_uneven_rows_are_cut_and_padded():
    write(x=[-5.0, 1, 3, -2, 9], w=[1, 2, 3, 4, 5], ends=[3, 3, 5])
    sort("--key", "abs(x)", "--offsets", "ends", "--carry", "w", "--top", "3", "--pad", "0", "--verify")
    assert read("x").tolist() == [[1, 3, -5], [0, 0, 0], [-2, 9, 0]]
    assert read("w").tolist() == [[2, 3, 1], [0, 0, 0], [4, 5, 0]]
    run("verify", "out.h5", "--recorded")


def test_a_killed_run_resumes():
    vectors = np.random.default_rng(6).random((30000, 2))
    write(v=vectors)
    options = ["--key", "morton(v)", "--memory", "200K", "--threads", "1"]
    assert "morton(v), uint64" in sort(*options, "--dry-run").stdout
    sort(*options, fault="pwrite:12:kill", status=-9)
    assert os.path.isdir("out.h5.partial")
    sort(*options, "--resume")
    assert np.array_equal(read("v"), vectors[argsort(morton(vectors))])


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("abs(x", "closing bracket"),
        ("abs()", "number of arguments"),
        ("abs(x,x)", "number of arguments"),
        ("div(x)", "number of arguments"),
        ("div(x,x,x)", "number of arguments"),
        ("sqrt(x)", "no function 'sqrt'"),
        ("abs(z)", "no dataset /z"),
        ("abs(text)", "string"),
        ("div(x,v)", "differ in shape"),
        ("morton(x)", "2 or 3 components"),
        ("morton(v,22)", "from 1 to 21"),
        ("morton(v,x)", "BITS"),
        ("stretch(v)", "one axis"),
        ("year(x)", "no units"),
        ("year(abs(lunar))", "no units"),
        ("year(lunar)", 'unknown calendar "lunar"'),
        ("year(months)", "months since"),
        ("year(far)", "too far off"),
        ("abs(" * 33 + "x" + ")" * 33, "nested too deeply"),
        ("abs(" * 9000 + "x" + ")" * 9000, "nested too deeply"),
        ("abs(x) --quantiles 0.5", "--quantiles does not go with the computed key"),
        ("abs(x) --remap x", "both --key and --remap"),
        ("abs(x) --shuffle 1", "--shuffle does not go with the computed key"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_refused_with_its_cause(key, cause):
    write(x=[1, 2], v=np.ones((2, 3)), text=[b"a", b"b"], lunar=[1, 2], months=[1, 2], far=[0, 1e30])
    with h5py.File("in.h5", "r+") as file:
        file["lunar"].attrs.update(units="days since 2000-01-01", calendar="lunar")
        file["months"].attrs["units"] = "months since 2000-01-01"
        file["far"].attrs["units"] = "days since 2000-01-01"
    assert cause in refused("sort", "in.h5", "-o", "out.h5", "--only", "--key", *key.split())
