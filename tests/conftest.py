import os

import pytest
from harness import has_gpu


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    if request.param == "gpu" and not has_gpu():
        pytest.skip("no GPU")
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With ROWSORT_REQUIRE_GPU set, a test that is skipped for want of a GPU fails."""
    result = yield
    reason = result.longrepr[-1] if result.skipped and isinstance(result.longrepr, tuple) else ""
    if "ROWSORT_REQUIRE_GPU" in os.environ and "GPU" in reason:
        result.outcome, result.longrepr = "failed", f"ROWSORT_REQUIRE_GPU is set: {reason}"
    return result
