import contextlib
import os
import random
from collections import defaultdict

import pytest
from harness import has_gpu

# Before netCDF4 is imported, or h5py would find its filters, which belong to another copy of HDF5.
with contextlib.suppress(ImportError):
    import hdf5plugin  # noqa: F401


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not has_gpu():
        pytest.skip("no GPU")
    return request.param


def pytest_addoption(parser):
    parser.addoption(
        "--cases-per-test", type=int, metavar="N", help="run a fixed sample of each test's parameters"
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not (most := config.getoption("--cases-per-test")):
        return
    cases = defaultdict(list)
    for item in items:
        # A case that is skipped for want of a GPU must not take the place of one that runs.
        on_gpu = hasattr(item, "callspec") and item.callspec.params.get("device") == "gpu"
        cases[item.path.name, item.originalname, on_gpu].append(item)
    kept = {
        item
        for test, group in cases.items()
        for item in random.Random(str(test)).sample(group, min(most, len(group)))
    }
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With ROWSORT_REQUIRE_GPU set, a test that is skipped for want of a GPU fails."""
    result = yield
    reason = result.longrepr[-1] if result.skipped and isinstance(result.longrepr, tuple) else ""
    if "ROWSORT_REQUIRE_GPU" in os.environ and "GPU" in reason:
        result.outcome, result.longrepr = "failed", f"ROWSORT_REQUIRE_GPU is set: {reason}"
    return result
