"""The examples in the manual and in the docstrings run, and give what they show."""

import doctest
import importlib
import importlib.metadata
import importlib.resources
from pathlib import Path

import numpy as np
import pytest

import rowsort


@pytest.mark.parametrize("name", ["", "._order", "._statistics", "._threads", ".torch"])
def test_docstrings(name):
    if name == ".torch":
        pytest.importorskip("torch")
    results = doctest.testmod(importlib.import_module("rowsort" + name))
    assert results.attempted > 0 and results.failed == 0


def test_manual():
    for module in ("torch", "xarray", "dask"):
        pytest.importorskip(module)
    # A closing fence would be read as part of the expected output.
    text = (Path(__file__).parents[2] / "docs/python.md").read_text().replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    results = doctest.DocTestRunner().run(examples, clear_globs=False)
    assert results.attempted > 0 and results.failed == 0

    # The manual leaves its percentiles by day of year lazy.
    tas, days, hot = (examples.globs[name] for name in ("tas", "days", "hot"))
    windows, hot = tas.compute().rolling(time=5, center=True).construct("window"), hot.compute()
    for day in (1, 60, 365, 366):
        expected = windows.isel(time=days == day).quantile(0.9, ["time", "window"], method="median_unbiased")
        np.testing.assert_allclose(hot.sel(dayofyear=day), expected, rtol=1e-6)


def test_the_package_has_its_version_and_type_hints():
    assert rowsort.__version__ == importlib.metadata.version("rowsort")
    assert {"py.typed", "_core.pyi"} <= {file.name for file in importlib.resources.files(rowsort).iterdir()}
