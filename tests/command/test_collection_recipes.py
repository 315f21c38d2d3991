"""The recipes for collections as people have them, as the formats' readers see their results."""

from pathlib import Path

import anndata
import numpy as np
import pytest
import xarray
from harness import run
from joined_files import assert_like_concat, plates, saved_cells, weather
from manual import follow_recipe
from snapshots import CPU

pytestmark = pytest.mark.filterwarnings("ignore")


def test_plates_become_equal_shuffled_shards():
    genes = [[f"g{i}" for i in np.random.default_rng(seed).permutation(600)[:500]] for seed in range(3)]
    paths = [f"plate{i}.h5ad" for i in range(3)]
    for path, part in zip(paths, plates(360, genes), strict=True):
        part.write_h5ad(path)
    assert sum(Path(path).stat().st_size for path in paths) > 10 << 20
    follow_recipe("shards/", "--memory 1M --no-sync")
    shards = sorted(Path("shards").iterdir())
    names = [anndata.read_h5ad(path, backed="r").obs_names for path in shards]
    assert len(shards) == 16 and {len(own) for own in names} == {67, 68}
    assert all({name[0] for name in own} == set("abc") for own in names)
    assert_like_concat(shards, paths, "outer")


def test_years_with_their_own_packing_and_units():
    for year, unit, scale in (("2003", "days", 0.01), ("2001", "hours", 0.002), ("2002", "minutes", 0.005)):
        packing = {"dtype": "i2", "scale_factor": scale, "add_offset": 280 + scale, "_FillValue": -32767}
        made = weather(year).rename(tas="rain")
        made["rain"][2, 1] = np.nan
        made.to_netcdf(
            f"rain-{unit}.nc", encoding={"rain": packing, "time": {"units": f"{unit} since {year}"}}
        )
    years = [xarray.load_dataset(path) for path in Path().glob("rain-*.nc")]
    wanted = xarray.concat(years, "time", data_vars="minimal").sortby("time")
    follow_recipe("century.nc", "--verify")
    xarray.testing.assert_equal(xarray.load_dataset("century.nc"), wanted)
    follow_recipe("climate.nc", "--verify")
    quantiles = wanted["rain"].quantile([0.05, 0.5, 0.95], "time")
    xarray.testing.assert_allclose(xarray.load_dataset("climate.nc")["rain"], quantiles, rtol=1e-12)


def test_an_ensemble_gives_the_quantiles_of_every_variable():
    for number in range(4):
        made = weather("2001").assign_coords(member=f"r{number}", level=2.0)
        for name in ("tas", "wind", "index", "height"):
            made[name].values += np.random.default_rng(number).random(made[name].shape)
        packing = {
            "dtype": "i2",
            "scale_factor": 0.01 + number / 1000,
            "add_offset": 280.0,
            "_FillValue": -32767,
        }
        made.to_netcdf(f"member{number}.nc", encoding={"tas": packing | {"zlib": number == 2}})
    follow_recipe("spread.nc", "--verify")
    members = [xarray.load_dataset(f"member{number}.nc", decode_coords="all") for number in range(4)]
    wanted = xarray.concat(
        members, "member", data_vars="all", coords="minimal", compat="equals", join="exact"
    )
    found = xarray.load_dataset("spread.nc", decode_coords="all")
    assert found["time_bnds"].variable.equals(wanted["time_bnds"].variable) and found["level"] == 2
    xarray.testing.assert_allclose(
        found.reset_coords(drop=True),
        wanted.quantile([0.1, 0.5, 0.9], "member").reset_coords(drop=True),
        rtol=1e-12,
    )


@pytest.mark.parametrize("how", ["inner", "outer"])
def test_a_killed_join_is_resumed_on_other_ranks(how):
    paths = saved_cells(*plates())
    line = ["sort", *paths, "-o", "out/", "--concat", "--join", how, "--shuffle", "1", "--split", "2", *CPU]
    line += ["--batch-size", "1K", "--threads", "1"]
    run(*line, fault="renameat2:1:kill" if how == "inner" else "pwrite:60:kill", status=None)
    assert Path("fault-happened").exists()
    run(*line, "--resume", "--verify", ranks=2)
    assert_like_concat(sorted(Path("out").glob("*.h5ad")), paths, how)
