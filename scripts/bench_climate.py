#!/usr/bin/env python3
"""Times the 90th percentile by day of year over 30 years, on one core, beside CDO and xclim."""

import argparse
import importlib.util
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bench_files import program, run_timed
from file_inputs import draw_weather

EPILOG = """CDO and xclim are left out unless they are installed. Times are CPU seconds of the whole process.
CDO needs each day's least and greatest value first, and that is timed apart. The last column is the largest
difference from rowsort's result, which `rowsort verify` has checked."""
DAYS = 30 * 365
XCLIM = """
import sys, xarray
from xclim.core.calendar import percentile_doy
found = percentile_doy(xarray.load_dataset("in.nc").tas, int(sys.argv[1]), 90)
found.to_dataset(name="tas").to_netcdf("out.nc")
"""


def make_input(path: Path, sides: tuple[int, int]) -> None:
    coordinates = {
        "time": ("time", np.arange(DAYS) + 0.5, {"units": "days since 1991-01-01", "calendar": "noleap"}),
        "lat": ("lat", np.linspace(-80, 80, sides[0]), {"units": "degrees_north"}),
        "lon": ("lon", np.linspace(0, 350, sides[1]), {"units": "degrees_east"}),
    }
    values = draw_weather(sides, np.random.default_rng(0), DAYS)["keys"]
    xr.Dataset({"tas": (list(coordinates), values, {"units": "K"})}, coordinates).to_netcdf(path)


def list_contenders(rowsort: str, window: int) -> dict[str, list[str]]:
    options = f"--key tas --group-by dayofyear(time) --window {window} --quantiles 0.9 --only --device cpu"
    options += " --quantile-method median_unbiased --no-sync --quiet"
    lines = {"rowsort": [rowsort, "sort", "in.nc", "-o", "out.nc", *options.split()]}
    if shutil.which("cdo"):
        for end in ("min", "max"):
            lines[f"CDO ydrun{end}"] = ["cdo", "-s", f"ydrun{end},{window}", "in.nc", f"{end}.nc"]
        lines["CDO ydrunpctl"] = [
            "cdo",
            "-s",
            f"ydrunpctl,90,{window}",
            "in.nc",
            "min.nc",
            "max.nc",
            "out.nc",
        ]
    if importlib.util.find_spec("xclim"):
        lines["xclim"] = [sys.executable, "-W", "ignore", "-c", XCLIM, str(window)]
    return lines


def read_result(path: Path) -> Any:
    with xr.open_dataset(path, decode_times=False) as result:
        return result.tas.squeeze().transpose(..., "lat", "lon").values


def measure(folder: Path, window: int, settings: argparse.Namespace) -> None:
    output = folder / "out.nc"
    for name, line in list_contenders(settings.rowsort, window).items():
        runs = []
        for _ in range(settings.repeats):
            output.unlink(missing_ok=True)
            runs.append(run_timed(line, folder, 3600))
        seconds = statistics.median(run["cpu_seconds"] for run in runs)
        if name == "rowsort":
            run_timed(
                [settings.rowsort, "verify", "out.nc", "--against=in.nc", "--recorded", "--quiet"],
                folder,
                3600,
            )
            own_seconds, exact = seconds, read_result(output)
        difference = f"{np.abs(read_result(output) - exact).max():9.1e} K" if output.exists() else ""
        each = seconds / DAYS / np.prod(settings.grid) * 1e9
        print(
            f"window {window:2}  {name:14}{seconds:7.2f} s{each:7.1f} ns an element"
            f"{seconds / own_seconds:7.1f} x rowsort{difference}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=EPILOG, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--rowsort", type=program, default="build/rowsort", help="the program")
    add("--grid", type=int, nargs=2, default=[24, 48], help="its latitudes and longitudes")
    add("--windows", type=int, nargs="+", default=[5, 31], help="their lengths in days")
    add("--repeats", type=int, default=3, help="the median counts")
    settings = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as name:
        make_input(Path(name, "in.nc"), tuple(settings.grid))
        for window in settings.windows:
            measure(Path(name), window, settings)


if __name__ == "__main__":
    main()
