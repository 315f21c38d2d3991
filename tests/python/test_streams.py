"""On a GPU, a call queues on the caller's stream, does not wait, and takes the caller's memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kinds import cupy_or_skip, torch_or_skip

import rowsort

SHAPE = (6, 70_000)  # long enough to need a workspace
BUSY_CYCLES = 10**9  # about half a second


def every_function(x, offsets):
    return [
        rowsort.sort(x),
        rowsort.argsort(x, axis=0),
        rowsort.sort(x[:, ::2]),
        *rowsort.sort_by(x, x),
        *rowsort.top_k(x, 50),
        *rowsort.top_k(x.reshape(-1), 5, offsets=offsets),
        rowsort.nanquantile(x, [0.1, 0.5], axis=1),
        rowsort.rank(x),
    ]


def problem(seed):
    return np.random.default_rng(seed).random(SHAPE, np.float32), np.array([0, 3, 3, 1000, np.prod(SHAPE)])


def assert_as_on_the_cpu(results, seed):
    for actual, expected in zip(results, every_function(*problem(seed)), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_torch_side_stream_with_work_in_flight():
    torch = torch_or_skip("cuda")
    source, offsets = (torch.from_numpy(one).cuda() for one in problem(0))
    x, side = torch.zeros_like(source), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        every_function(x, offsets)  # loading kernels and growing the allocator's pool may wait
        torch.cuda._sleep(BUSY_CYCLES)
        x.copy_(source)
        results = every_function(x, offsets)
        assert not side.query()
    side.synchronize()
    assert_as_on_the_cpu([one.cpu().numpy() for one in results], 0)


def test_cupy_side_stream_with_work_in_flight():
    cupy = cupy_or_skip()
    loop = f"for (long long start = clock64(); clock64() - start < {BUSY_CYCLES};) {{}}"
    spin = 'extern "C" __global__ void spin() {' + loop + "}"
    source, offsets = (cupy.asarray(one) for one in problem(0))
    x = cupy.zeros_like(source)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        every_function(x, offsets)
        cupy.RawKernel(spin, "spin")((1,), (1,), ())
        x[...] = source
        results = every_function(x, offsets)
        assert not side.done
    side.synchronize()
    assert_as_on_the_cpu([one.get() for one in results], 0)


def test_a_cuda_graph_replays_on_new_values():
    torch = torch_or_skip("cuda")
    import rowsort.torch as ours

    x, offsets = (torch.from_numpy(one).cuda() for one in problem(0))
    graph, q = torch.cuda.CUDAGraph(), x.new_tensor([0.2, 0.9])
    with torch.cuda.graph(graph):
        results, ordered, top = every_function(x, offsets), ours.sort(x, descending=True), ours.topk(x, 9)
        quantiles = ours.quantile(x, 0.2, 1), ours.quantile(x, q, 1)
    for seed in (1, 2):
        x.copy_(torch.from_numpy(problem(seed)[0]))
        graph.replay()
        assert_as_on_the_cpu([one.cpu().numpy() for one in results], seed)
        expected = torch.sort(x, descending=True, stable=True)
        assert torch.equal(ordered.indices, expected.indices)
        assert torch.equal(top.values, expected.values[:, :9])
        torch.testing.assert_close(quantiles, (x.quantile(0.2, 1), x.quantile(q, 1)))


def test_compiled_cuda_graphs():
    torch = torch_or_skip("cuda")
    import rowsort.torch as ours

    compiled = torch.compile(lambda x: ours.topk(x + 1, 9).values, fullgraph=True, mode="reduce-overhead")
    for seed in range(4):
        x = torch.from_numpy(problem(seed)[0]).cuda()
        assert torch.equal(compiled(x), torch.topk(x + 1, 9).values)


def test_the_workspace_comes_from_the_callers_allocator():
    torch = torch_or_skip("cuda")
    x = torch.rand(1 << 22, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    indices = rowsort.argsort(x)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() == before + indices.nbytes


def test_arrays_on_different_devices_are_refused():
    torch = torch_or_skip("cuda")
    x = torch.ones(3)
    with pytest.raises(ValueError, match="device"):
        rowsort.sort_by(x.cuda(), x)
    with pytest.raises(ValueError, match="device"):
        rowsort.sort(x, offsets=torch.tensor([0, 3]).cuda())


def test_a_tensor_on_another_gpu():
    torch = torch_or_skip("cuda")
    if torch.cuda.device_count() < 2:
        pytest.skip("one GPU")
    results = every_function(*(torch.from_numpy(one).to("cuda:1") for one in problem(0)))
    assert {one.device.index for one in results} == {1} and torch.cuda.current_device() == 0
    assert_as_on_the_cpu([one.cpu().numpy() for one in results], 0)


def test_a_thread_that_chose_no_gpu_is_not_put_on_gpu_0():
    cupy = cupy_or_skip()

    def sort_with_a_copy():
        return rowsort.sort(x), cupy.cuda.driver.ctxGetCurrent()

    with cupy.cuda.Device(cupy.cuda.runtime.getDeviceCount() - 1), ThreadPoolExecutor(1) as new_thread:
        x = cupy.arange(100)[::-2]
        rowsort.sort(x)  # fills CuPy's pool, since taking new memory would choose a GPU too
        result, context = new_thread.submit(sort_with_a_copy).result()
        assert result.tolist() == list(range(1, 100, 2))
    assert context == 0
