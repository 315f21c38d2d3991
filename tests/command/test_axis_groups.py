"""--group-by along an axis, and --window."""

import os
import random

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr
from harness import has_gpu, refused, report, run, sort
from manual import follow_recipe
from matrices import read, write
from result_jobs import METHODS, TIES

GROUPED = ["--key", "x", "--group-by", "label"]
DECILES = [*GROUPED, "--quantiles", "0.1,0.9"]
REPORT = ["--report", "report.json"]

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN")


def quantiles_of(values, labels, levels, axis=0, window=1, method="linear"):
    groups = []
    for label in np.unique(labels):
        places = (np.flatnonzero(labels == label)[:, None] + np.arange(window) - window // 2).ravel()
        brought = values.take(places[(places >= 0) & (places < len(labels))], axis).astype("f8")
        groups.append(np.nanquantile(brought, levels, axis, method=method))
    return np.moveaxis(groups, (0, 1), (axis, axis + 1)).astype("f4" if values.dtype == "f4" else "f8")


def ranks_of(values, labels, axis=0, ties="average"):
    ranks = np.empty(values.shape, "f4")
    for label in np.unique(labels):
        group = (*[slice(None)] * axis, labels == label)
        ranks[group] = scipy.stats.rankdata(values[group], ties, axis=axis, nan_policy="omit")
    return ranks


def write_grouped(shape=(60, 4, 5), axis=0, groups=7, dtype="f4", seed=0, **storage):
    draw = np.random.default_rng(seed)
    values, labels = draw.integers(-99, 99, shape).astype(dtype), draw.integers(groups, size=shape[axis]) * 3
    if values.dtype.kind == "f":
        values[draw.random(shape) < 0.1] = np.nan
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("x", data=values, **storage)
        file["label"] = labels
    return values, labels


def verify(*sources, output="out.h5", **how):
    return run("verify", output, "--recorded", *[f"--against={name}" for name in sources or ["in.h5"]], **how)


def opened(path="out.h5", **how):
    return xr.load_dataset(path, engine="netcdf4", **how)


def weather(time, names=("x",), seed=0):
    draw = np.random.default_rng(seed)
    grid = {"lat": ("lat", [10.0, 20], {"units": "degrees_north"}), "lon": [1.0, 2, 3]}
    fields = {name: draw.normal(280, 9, (len(time), 2, 3)).astype("f4") for name in names}
    attributes = {"units": "K", "cell_methods": "time: mean"}
    variables = {name: (("time", "lat", "lon"), values, attributes) for name, values in fields.items()}
    return xr.Dataset(variables, {"time": time, **grid})


def write_years(whole, name="in", **encoding):
    paths = {f"{name}-{year}.nc": part for year, part in whole.groupby("time.year")}
    for path, part in paths.items():
        part.to_netcdf(path, unlimited_dims=["time"], encoding=dict.fromkeys(whole.data_vars, encoding))
    return list(paths)


@pytest.mark.parametrize("seed", range(26))
def test_random_jobs_equal_numpy_and_scipy(seed, device):
    draw = random.Random(seed)
    shape = [draw.randint(1, 6) for _ in range(draw.randint(2, 4))]
    axis = draw.randrange(len(shape))
    shape[axis] = draw.choice([1, 9, 40, 150])
    chunks = tuple(draw.randint(1, side) for side in shape)
    storage = draw.choice([{}, {"chunks": chunks}, {"chunks": chunks, "compression": "gzip"}])
    dtype = draw.choice(["f4", ">f8", "i2"])
    values, labels = write_grouped(shape, axis, draw.choice([1, 4, 50]), dtype, seed, **storage)
    options = [*GROUPED, "--axis", axis, "--verify", "--batch-size", draw.choice(["200", "1M"])]
    options += draw.choice([[], ["--only"], ["--shards"], ["--compress", "zstd"]])
    window, method = draw.choice([1, 3, 11, 999]), METHODS[seed % 13]
    sort(
        *options, "--quantiles", "0.7,0,0.35", "--window", window, "--quantile-method", method, device=device
    )
    wanted = quantiles_of(values, labels, [0.7, 0, 0.35], axis, window, method)
    if "zstd" not in options:
        np.testing.assert_array_equal(read("out.h5", "x"), wanted, strict=True)
    assert read("out.h5", "label").tolist() == sorted(set(labels))
    run("verify", "out.h5", "--recorded")
    if seed % 2 and "zstd" not in options:
        ties = draw.choice(TIES)
        sort(*options, "--write-ranks", "rank", "--ties", ties, output="ranked.h5", device=device)
        np.testing.assert_array_equal(read("ranked.h5", "rank"), ranks_of(values, labels, axis, ties))


@pytest.mark.parametrize(
    ("chunks", "options", "ranks", "gpu", "passes"),
    [
        (None, ["--memory", "1M"], 2, False, ["sort"]),
        ((400, 5, 10), ["--memory", "2M"], 1, False, ["sort"]),
        ((1, 30, 40), ["--memory", "9M"], 2, False, ["load", "unload"]),
        ((1, 30, 40), ["--memory", "1M"], 1, False, ["unpack", "sort", "pack"]),
        (None, [], 1, True, ["load", "unload"]),
        ((1, 30, 40), [], 2, True, ["load", "unload"]),
        (None, ["--gpu-memory", "1M", "--batch-size", "64K"], 1, True, ["sort"]),
    ],
)
def test_the_input_is_read_once_whatever_its_chunks(chunks, options, ranks, gpu, passes):
    values, labels = write_grouped((400, 30, 40), dtype="i4", chunks=chunks)
    stand_in = {"ROWSORT_STAND_IN_GPU": "1"} if gpu and not has_gpu() else {}
    how = {"ranks": ranks, "device": "gpu" if gpu else "cpu", "env": stand_in}
    sort(*DECILES, "--window", 3, "--threads", 2, *options, *REPORT, **how)
    np.testing.assert_array_equal(read("out.h5", "x"), quantiles_of(values, labels, [0.1, 0.9], window=3))
    assert [step["name"] for step in report()["files"][0]["passes"]] == passes
    from_scratch = "unpack" in passes
    assert 1 <= sum(rank["bytes_read"] for rank in report()["ranks"]) / values.nbytes < 1.3 + from_scratch
    verify(ranks=ranks)
    run("verify", "out.h5", "--recorded", "--against=in.h5", "--memory", "1M")


@pytest.mark.parametrize("chunks", [None, (1, 30, 40)])
def test_a_killed_job_resumes(chunks):
    values, labels = write_grouped((200, 30, 40), dtype="i4", chunks=chunks)
    options = [*DECILES, "--memory", "600K", "--batch-size", "64K", "--threads", 1, *REPORT]
    sort(*options, "--window", 3, fault="pwrite:90:kill", status=None)
    assert os.path.exists("fault-happened") and not os.path.exists("out.h5")
    assert "other options" in sort(*options, "--window", 5, "--resume", status=2).stderr
    sort(*options, "--window", 3, "--resume")
    assert report()["files"][0]["resumed_units"] > 0
    np.testing.assert_array_equal(read("out.h5", "x"), quantiles_of(values, labels, [0.1, 0.9], window=3))


def test_verify_finds_a_wrong_quantile_rank_label_or_window():
    def spoil(name, change):
        with h5py.File("out.h5", "r+") as file:
            file[name][...] = change(file[name][...])

    write_grouped(dtype="i4")
    sort(*DECILES, "--window", 3)
    assert "in its group 0" in run("verify", "out.h5", "--against=in.h5", *DECILES, status=1).stderr
    spoil("label", lambda labels: labels + 1)
    assert "/label" in verify(status=1).stderr
    spoil("x", lambda quantiles: quantiles[:, ::-1])
    assert "below its quantile" in run("verify", "out.h5", "--recorded", status=1).stderr
    sort(*GROUPED, "--write-ranks", "rank", "--force")
    run("verify", "out.h5", "--recorded")
    spoil("rank", lambda ranks: ranks[::-1])
    assert "in its group" in verify(status=1).stderr


def test_day_of_year_percentiles_from_yearly_files():
    whole = weather(xr.date_range("2001", "2004-12-31", calendar="noleap", use_cftime=True), ["tas", "pr"])
    paths = write_years(whole, "tas", chunksizes=(1, 2, 3), zlib=True)
    follow_recipe("normals.nc", "--verify")
    windows = whole.tas.astype("f8").rolling(time=5, center=True).construct("window")
    wanted = windows.groupby("time.dayofyear").quantile(
        [0.1, 0.9], ["time", "window"], method="median_unbiased"
    )
    found = opened("normals.nc")
    assert list(found.variables) == [name for name in found.variables if name not in ("time", "pr")]
    xr.testing.assert_equal(found.tas, wanted.astype("f4").transpose("dayofyear", "quantile", "lat", "lon"))
    assert found.tas.units == "K" and found.tas.cell_methods.startswith("time: mean time: quantile (")
    with netCDF4.Dataset("normals.nc") as file:  # as CDO needs it
        assert file.dimensions["dayofyear"].isunlimited()
    verify(*paths, output="normals.nc")
    run("verify", "normals.nc", "--recorded")


def test_monthly_medians_of_every_variable():
    whole = weather(pd.date_range("2001", "2003-12-31"), ["tas", "packed"])
    whole.packed[40:400, 0] = np.nan
    whole["series"] = "time", np.arange(1095) % 11
    whole["turned"] = whole.tas.transpose("lon", "time", "lat")
    whole["land"] = whole.tas[0].drop_vars("time")
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -32767}
    whole.to_netcdf(
        "weather.nc", format="NETCDF4_CLASSIC", unlimited_dims=["time"], encoding={"packed": packing}
    )
    follow_recipe("monthly.nc", "--verify")
    given, found = opened("weather.nc"), opened("monthly.nc")
    for name in "tas", "packed", "series", "turned":
        wanted = given[name].groupby("time.month").median()
        xr.testing.assert_allclose(found[name].sel(quantile=0.5, drop=True), wanted, rtol=1e-7)
        assert "time: median (" in found[name].cell_methods
    xr.testing.assert_identical(found.land, given.land)
    assert found.encoding["unlimited_dims"] == {"month"}  # as CDO needs it
    assert found.month.dtype == "i4"  # the classic model has no int64
    verify("weather.nc", output="monthly.nc")
    run("verify", "monthly.nc", "--recorded")


def test_a_series_among_grids_shares_their_groups():
    labels = np.arange(30) % 4
    weather(DAYS).assign(a=("time", np.arange(30.0)), label=("time", labels)).to_netcdf("in.h5")
    sort("--key", "*", "--group-by", "label", "--quantiles", "0.5", "--window", 3, "--verify")
    found = opened()
    assert found.a.dims == found.x.dims[:2] == ("label", "quantile")
    np.testing.assert_array_equal(found.a, quantiles_of(np.arange(30.0), labels, [0.5], window=3))


def test_a_leap_day_is_a_group_and_a_second_result_shares_the_dimensions():
    whole = weather(pd.date_range("2003", "2004-12-31"), ["x", "y", "z"])
    whole.to_netcdf("in.h5", unlimited_dims=["time"])
    options = ["--group-by", "dayofyear(time)", "--quantiles", "0.5", "--verify"]
    sort("--key", "x", *options, output="first.h5")
    sort("--key", "y", *options, source="first.h5")
    found = opened()
    assert found.x.dims == found.y.dims == ("dayofyear", "quantile", "lat", "lon")
    assert found.dayofyear.values.tolist() == list(range(1, 367))
    np.testing.assert_array_equal(found.y[365, 0], whole.y[-1])
    xr.testing.assert_identical(found.z, whole.z)
    assert found.encoding["unlimited_dims"] == {"dayofyear"}  # as CDO needs it


@pytest.mark.parametrize("mode", [[], ["--only"], ["--concat"]])
@pytest.mark.parametrize("labels", [["wet", "dry", "wet", "cold"], [2.5, np.nan, 2.5, -1]], ids=str)
def test_a_column_becomes_the_coordinate_of_its_groups(mode, labels):
    whole = weather(pd.date_range("2000-12-28", periods=8), ["x", "y"])
    whole = whole.assign_coords(label=("time", 2 * labels, {"long_name": "phase"}))
    whole.to_netcdf("in.h5")
    sources = write_years(whole) if "--concat" in mode else ["in.h5"]
    run("sort", *sources, "-o", "out.h5", *DECILES, "--window", 3, *mode, "--verify")
    found = opened()
    assert found.x.dims == ("label", "quantile", "lat", "lon") and found.label.long_name == "phase"
    np.testing.assert_array_equal(found.label, np.unique(labels))
    codes = np.unique(2 * labels, return_inverse=True)[1]
    np.testing.assert_array_equal(found.x, quantiles_of(whole.x.values, codes, [0.1, 0.9], window=3))
    assert ("time" in found.dims) == (not mode)
    if not mode:
        xr.testing.assert_identical(found.y, whole.y.drop_vars("label"))
        assert "label" not in found.y.encoding.get("coordinates", "")


@pytest.mark.parametrize(("others", "name"), [({}, "hour"), ({"y": ("hour", [5, 6, 7, 8])}, "hour_1")])
def test_a_series_is_grouped_by_its_own_coordinate(others, name):
    xr.Dataset({"x": ("hour", [4, 1, 2, 9]), **others}, {"hour": [6, 0, 6, 0]}).to_netcdf("in.h5")
    sort("--key", "x", "--group-by", "hour", "--quantiles", "0.5", "--verify")
    found = opened()
    assert (found.x.dims, found.x.values.tolist()) == ((name, "quantile"), [[5], [3]])
    assert found[name].values.tolist() == [0, 6]
    assert "time: " not in found.x.cell_methods and found.x.cell_methods.startswith("hour: median")


def test_a_pandas_categorical_names_the_groups_of_a_matrix():
    values, plates = np.random.default_rng(0).random((4, 3)), [30, 10, 30, 20]
    pd.DataFrame({"plate": pd.Categorical(plates)}).to_hdf("in.h5", key="df", format="table")
    with h5py.File("in.h5", "a") as file:
        file["x"] = values
    sort("--key", "x", "--axis", "0", "--group-by", "df/plate", "--quantiles", "0.5", "--only", "--verify")
    wanted = pd.DataFrame(values).groupby(plates).median()
    assert read("out.h5", "plate").tolist() == wanted.index.tolist()
    np.testing.assert_allclose(read("out.h5", "x")[:, 0], wanted)


def test_categories_name_the_groups_of_a_matrix():
    values = np.random.default_rng(0).random((6, 6), "f4")
    kinds = pd.Categorical(["b", "a", None, "b", "a", "b"], categories=["b", "unused", "a"])
    anndata.AnnData(values, pd.DataFrame({"kind": kinds}, list("uvwxyz"))).write_h5ad("in.h5ad")
    options = ["--key", "X", "--group-by", "obs/kind", "--verify"]
    sort(*options, "--quantiles", "0.5", "--only", source="in.h5ad")
    assert read("out.h5", "kind").tolist() == [b"b", b"a", b""]
    np.testing.assert_array_equal(read("out.h5", "X"), quantiles_of(values, kinds.codes % 9, [0.5]))
    sort(*options, "--write-ranks", "layers/rank", source="in.h5ad", output="out.h5ad")
    np.testing.assert_array_equal(anndata.read_h5ad("out.h5ad").layers["rank"], ranks_of(values, kinds.codes))


def test_each_yearly_file_gets_its_ranks_within_the_months():
    whole = weather(pd.date_range("2001", "2002-12-31", freq="5D"))
    paths = write_years(whole)
    options = ["--concat", "--key", "x", "--group-by", "month(time)", "--write-ranks", "rank", "--verify"]
    wanted = ranks_of(whole.x.values, whole.time.dt.month.values)
    run("sort", *paths, "-o", "all.nc", *options)
    np.testing.assert_array_equal(opened("all.nc")["rank"], wanted)
    run("sort", *paths, "-o", "ranked/", *options)
    np.testing.assert_array_equal(
        np.concatenate([opened(f"ranked/{path}")["rank"] for path in paths]), wanted
    )


def test_a_scalar_groups_stacked_inputs():
    members = [weather(DAYS, seed=seed).assign_coords(model=seed % 2) for seed in range(5)]
    paths = [f"{number}.nc" for number in range(5)]
    for member, path in zip(members, paths, strict=True):
        member.to_netcdf(path)
    job = ["sort", *paths, "-o", "out.h5", "--stack", "member", "--key", "x", "--quantiles", "0.5"]
    assert "does not go with --stack" in refused(*job, "--group-by", "month(time)")
    run(*job, "--group-by", "model", "--verify")
    wanted = quantiles_of(np.stack([member.x for member in members]), np.arange(5) % 2, [0.5])
    assert opened().x.dims[:3] == ("model", "quantile", "time")
    np.testing.assert_array_equal(opened().x, wanted)


def test_the_groups_of_a_table_need_one_output():
    for path in "a.h5", "b.h5":
        write(path, x=np.arange(5), label=np.arange(5) % 2)
    os.mkdir("out")
    options = ["--concat", *GROUPED, "--write-ranks", "rank"]
    assert "use -o FILE" in refused("sort", "a.h5", "b.h5", "-o", "out/", *options)
    assert not os.listdir("out")


MONTHS = pd.date_range("2001", periods=30, freq="MS")
DAYS = pd.date_range("2001-01-01", periods=30)


@pytest.mark.parametrize(
    ("time", "function", "complaint"),
    [
        (MONTHS, "month", None),
        (MONTHS + pd.to_timedelta(MONTHS.days_in_month / 2, "D"), "season", None),
        (MONTHS[::3], "year", None),
        (MONTHS.delete(9), "month", "from place 8 to 9"),
        (MONTHS, "dayofyear", "steps of one day"),
        (pd.date_range("2001", periods=90, freq="h"), "hour", None),
        (pd.date_range("2001", periods=90, freq="12h"), "dayofyear", "steps of one day"),
        (DAYS.delete(20), "month", "from place 19 to 20"),
        (DAYS[::-1], "month", "from place 0 to 1"),
    ],
)
def test_a_window_needs_even_steps(time, function, complaint):
    weather(time).to_netcdf("in.h5", encoding={"time": {"units": "days since 1950-01-01", "dtype": "f8"}})
    options = ["--key", "x", "--group-by", f"{function}(time)", "--quantiles", "0.5", "--window", "3"]
    if complaint:
        assert complaint in refused("sort", "in.h5", "-o", "out.h5", *options)
    else:
        sort(*options)
        assert opened().x.dims[0] == function


@pytest.mark.parametrize("time", [np.round(np.arange(50) / 24, 6), (9000 + np.arange(50) / 24).astype("f4")])
def test_rounded_steps_are_even(time):
    for places, status in (time, 0), (np.delete(time, 30), 2):
        weather(places).assign(label=("time", np.arange(len(places)) % 3)).to_netcdf("in.h5")
        sort(*DECILES, "--window", 3, "--force", status=status)


@pytest.mark.parametrize("column", ["label", "month(time)"])
def test_a_window_sees_files_that_are_missing_repeated_or_out_of_order(column):
    whole = weather(pd.date_range("2001", "2003-12-31")).assign(label=("time", np.arange(1095) % 5))
    first, second, third = write_years(whole)
    options = ["-o", "out.nc", "--concat", "--key", "x", "--group-by", column, "--quantiles", "0.5"]
    for paths in [first, third], [second, first]:
        assert "from place 364 to 365" in refused("sort", *paths, *options, "--window", 3)
    assert "count twice" in refused("sort", first, first, *options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--group-by label", ["--group-by", "a sort"]),
        ("--group-by label --top 2", ["--group-by", "--top"]),
        ("--group-by label --indices i", ["--group-by", "--indices"]),
        ("--group-by label --write-ranks r --write-offsets o", ["--group-by", "--write-offsets"]),
        ("--group-by label --group-by side --quantiles 1", ["a second --group-by"]),
        ("--group-by side --quantiles 1", ["several axes", "--axis"]),
        ("--group-by short --quantiles 1", ["no axis"]),
        ("--group-by label --axis 1 --quantiles 1", ["/label", "shape"]),
        ("--group-by x --quantiles 1", ["one axis"]),
        ("--group-by label --quantiles 1 --window 4", ["odd"]),
        ("--group-by label --write-ranks r --window 3", ["--window", "--write-ranks"]),
        ("--group-by label --window 3", ["--window", "--quantiles"]),
        ("--quantiles 1 --window 3", ["--window", "--group-by"]),
        ("--offsets short --quantiles 1 --window 3", ["--window", "--offsets"]),
    ],
)
def test_what_has_no_meaning_is_refused(options, words):
    write(x=np.zeros((6, 4, 4)), label=np.arange(6), side=np.arange(4), short=np.arange(3))
    message = refused("sort", "in.h5", "-o", "out.h5", "--key", "x", *options.split())
    assert all(word in message for word in words), message


def test_a_table_has_no_windows_and_a_row_must_fit_the_memory():
    write(x=np.zeros((2, 500_000)), series=np.zeros(500_000), label=np.arange(500_000) % 3)
    job = ["sort", "in.h5", "-o", "out.h5", "--group-by", "label", "--quantiles", "0.5"]
    assert "--window does not go with a --group-by of a table" in refused(*job, "--key=series", "--window=3")
    for memory in "1M", "9M":
        assert "--memory" in refused(*job, "--key=x", "--memory", memory)
    said = run(*job, "--key=x", "--window=3", "--dry-run").stdout
    assert "groups   3 of up to 166,667 places, by /label, in windows of 3" in said and "2 x 3 x 1" in said


@pytest.mark.parametrize("options", ["--key x --group-by month(time)", "--key time"])
def test_only_the_ranks_of_joined_files_have_the_whole_coordinate_that_they_read(options):
    days = pd.date_range("2001-01-20", periods=30)
    whole = xr.Dataset({"x": (["time", "y"], np.arange(60.0).reshape(30, 2))}, {"time": days})
    whole.isel(time=slice(7)).to_netcdf("a.nc", engine="netcdf4")
    whole.isel(time=slice(7, None)).to_netcdf("b.nc", engine="netcdf4")
    run("sort", "a.nc", "b.nc", "-o", "out.h5", "--concat", "--only", "--write-ranks", "r", *options.split())
    verify("a.nc", "b.nc")
    assert (opened().r.time == days).all()
    assert np.array_equal(
        opened().r, ranks_of(whole.x.values, days.month) if "x" in options else range(1, 31)
    )
