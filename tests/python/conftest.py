import pytest
from kinds import Kind, cupy_or_skip, torch_or_skip


@pytest.fixture(params=["numpy", "torch-cpu", "torch-cuda", "cupy"])
def kind(request):
    library, _, device = request.param.partition("-")
    if library == "torch":
        return Kind(library, torch_or_skip(device), device)
    return Kind(library, cupy_or_skip()) if library == "cupy" else Kind(library)


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request):
    torch_or_skip(request.param)
    return request.param
