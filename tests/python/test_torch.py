"""rowsort.torch against PyTorch, and what only tensors can be."""

import importlib

import numpy as np
import pytest
from kinds import SEEDS, TYPES, Kind, assert_same_bits, random_problem

import rowsort

torch = pytest.importorskip("torch")
ours = importlib.import_module("rowsort.torch")
make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx


class Marked(torch.Tensor):
    pass


def distinct(device, *shape):
    values = torch.randperm(int(np.prod(shape)), generator=torch.Generator().manual_seed(0))
    return values.reshape(shape).to(device, torch.float64)


def model(module, x):
    """Uses every operator, as someone who changed one import would."""
    weights = torch.arange(x.shape[0], device=x.device)[:, None]
    ordered, top = module.sort(x, dim=0, descending=True), module.topk(x.T, x.shape[0] // 2)
    return (
        (ordered.values * weights).sum()
        + top.values.square().sum()
        + module.quantile(x, 0.3, 1).square().sum(),
        ordered.indices,
        top.indices,
        module.argsort(x),
    )


@pytest.mark.parametrize("type_name", [name for name in TYPES if name not in ("uint16", "uint32", "uint64")])
def test_results_are_those_of_a_stable_torch_sort(torch_device, type_name):
    kind = Kind("torch", torch, torch_device)
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        host, x, dim = random_problem(random, kind, type_name)
        dim, descending = dim or 0, bool(random.integers(2))
        # On a GPU, torch.sort puts some NaNs with a sign bit first, against its own documentation.
        expected = torch.sort(x.cpu(), dim=dim, descending=descending, stable=True)
        result = ours.sort(x, dim, descending)
        assert isinstance(result, torch.return_types.sort)
        assert torch.equal(result.indices.cpu(), expected.indices)
        assert_same_bits(kind.host(result.values), np.take_along_axis(host, expected.indices.numpy(), dim))
        assert torch.equal(ours.argsort(x, dim, descending), result.indices)

        k = int(random.integers(x.shape[dim] + 1)) // int(random.choice([1, 10]))
        top = ours.topk(x, k, dim, descending)
        assert isinstance(top, torch.return_types.topk)
        assert top.values.is_contiguous() and top.indices.is_contiguous()
        assert torch.equal(top.indices, result.indices.narrow(dim, 0, k))
        assert_same_bits(kind.host(top.values), kind.host(result.values.narrow(dim, 0, k)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("length", [3, 70, 5000])
def test_the_top_1_is_the_first_of_its_equals(torch_device, dtype, length):
    picks = torch.randint(4, (60, length), generator=torch.Generator().manual_seed(0))
    kinds = torch.tensor([[-1, -0.0, 0, -2], [1, -torch.nan, torch.inf, torch.nan], [3, 5, 5, 4]])
    x = kinds.repeat(20, 1).gather(1, picks).to(dtype)
    for dim in (0, 1):
        first = torch.sort(x, dim=dim, descending=True, stable=True).indices.narrow(dim, 0, 1)
        source = x.to(torch_device, copy=True).requires_grad_()
        top = ours.topk(source, 1, dim)
        assert torch.equal(top.indices.cpu(), first)
        assert torch.equal(
            top.values.detach().cpu().view(torch.int16), x.gather(dim, first).view(torch.int16)
        )
        top.values.sum().backward()
        assert torch.equal(source.grad.cpu(), torch.zeros_like(x).scatter(dim, first, 1))


def test_other_spellings(torch_device):
    x = distinct(torch_device, 4, 6)
    torch.testing.assert_close(ours.sort(input=x, axis=0, stable=True), torch.sort(x, 0))
    torch.testing.assert_close(
        ours.topk(x, k=np.int64(2), largest=False, sorted=False), torch.topk(x, 2, largest=False)
    )
    torch.testing.assert_close(ours.topk(x[0, 0], 1), torch.topk(x[0, 0], 1))
    torch.testing.assert_close(ours.sort(x[0, 0]), torch.sort(x[0, 0]))
    out = (x.new_empty(0), x.new_empty(0, dtype=torch.int64))
    assert ours.topk(x, 3, out=out).values is out[0]
    torch.testing.assert_close(out, tuple(torch.topk(x, 3)))
    assert ours.argsort(x, stable=True, out=out[1]) is out[1]
    assert ours.quantile(x, 0.5, axis=1, keepdims=True, out=out[0]) is out[0]
    torch.testing.assert_close(out, (x.quantile(0.5, 1, True), x.argsort()))
    assert ours.sort(x.T).values.stride() == torch.sort(x.T).values.stride()
    assert ours.topk(x.to("meta"), 2).indices.shape == (4, 2)
    with torch.inference_mode():
        torch.testing.assert_close(model(ours, torch.nn.Parameter(x)), model(torch, x))


def test_gradients(torch_device):
    x = distinct(torch_device, 4, 5).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x: model(ours, x)[0], x, check_forward_ad=True, check_batched_grad=True
    )
    assert torch.autograd.gradgradcheck(lambda x: model(ours, x)[0], x)


def test_function_transforms(torch_device):
    def transformed(module):
        batch = distinct(torch_device, 4, 3, 5)
        return (
            torch.vmap(lambda x: model(module, x), in_dims=1)(batch),
            torch.vmap(torch.func.grad(lambda x: model(module, x)[0]))(batch),
            torch.vmap(lambda x: tuple(module.topk(x, 1)))(batch[0, 0]),
        )

    torch.testing.assert_close(transformed(ours), transformed(torch))


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.permute(2, 0, 1), lambda x: x.mT[::2], lambda x: x[0, 0, 0]]
)
def test_opcheck(torch_device, view):
    x = view(distinct(torch_device, 4, 5, 6)).requires_grad_()
    torch.library.opcheck(torch.ops.rowsort.sort.default, (x, 0, True))
    torch.library.opcheck(torch.ops.rowsort.argsort.default, (x.detach(), -1, False))
    torch.library.opcheck(torch.ops.rowsort.topk.default, (x, min(x.ndim + 1, 2), -1, True))
    if x.ndim != 0:
        torch.library.opcheck(
            torch.ops.rowsort.quantile.default, (x, x.new_tensor([0.3, 1]), 1, "linear", True)
        )


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_as_one_graph(torch_device, dynamic):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: model(ours, x * 2), fullgraph=True, dynamic=dynamic)
    for rows in (6, 10) if dynamic else (6,):
        x = distinct(torch_device, rows, 7).requires_grad_()
        with torch._dynamo.config.patch(error_on_recompile=rows != 6):
            actual = compiled(x)
        expected = model(torch, x * 2)
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(torch.autograd.grad(actual[0], x), torch.autograd.grad(expected[0], x))


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("trace", [lambda function, x: make_fx(function)(x), torch.jit.trace])
def test_tracing_records_the_operators_and_refuses_the_plain_functions(trace):
    x = distinct("cpu", 4, 5)
    torch.testing.assert_close(trace(lambda x: model(ours, x), x)(-x), model(torch, -x))
    with pytest.raises(TypeError, match="would not record"):
        trace(lambda x: rowsort.argsort(x), x)


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_the_plain_functions_run_between_compiled_graphs(torch_device):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: rowsort.top_k(x * 2, 3)[0] + 1, backend="aot_eager")
    for x in distinct(torch_device, 2, 4, 5):
        assert torch.equal(compiled(x), torch.topk(x * 2, 3).values + 1)


def test_a_tangent_is_not_lost():
    x, forward = distinct("cpu", 5), torch.autograd.forward_ad
    with forward.dual_level():
        assert torch.equal(rowsort.sort(x), x.sort().values)
        with pytest.raises(ValueError, match="no gradient"):
            rowsort.sort(forward.make_dual(x, x))


@pytest.mark.parametrize("start", [0, 2])
def test_a_tensor_whose_memory_was_freed(torch_device, start):
    x = torch.ones(9, device=torch_device)[start:]
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="no memory"):
        ours.sort(x)


def test_a_tensor_that_is_read_negated(torch_device):
    x = torch.tensor([1j, 3j, 2j], device=torch_device).conj()
    assert x.imag.is_neg()
    assert rowsort.sort(x.imag).tolist() == ours.sort(x.imag).values.tolist() == [-3, -2, -1]
    assert rowsort.sort_by(x.imag, x)[1].tolist() == [-3j, -2j, -1j]


@pytest.mark.filterwarnings("ignore:.*quantize_per_tensor")
def test_refusals():
    x = torch.ones(3, 4)
    quantized = torch.quantize_per_tensor(x, 0.1, 0, torch.qint8)
    for words, call in [
        ("dense", lambda: rowsort.sort(x.to_sparse())),
        ("cannot order", lambda: rowsort.sort(quantized)),
        ("quantized", lambda: rowsort.sort_by(x, quantized)),
        ("cannot order", lambda: rowsort.sort((x * 1j).conj())),
        ("not on meta", lambda: rowsort.sort(x.to("meta"))),
        ("memory of their own", lambda: torch.vmap(rowsort.sort)(x)),
        ("not a PyTorch array", lambda: rowsort.sort_by(x, x.numpy())),
        ("must be a Tensor", lambda: ours.sort(x.numpy())),
        ("pair of tensors", lambda: ours.sort(x, out=x)),
    ]:
        with pytest.raises(TypeError, match=words):
            call()
    with torch._subclasses.FakeTensorMode(), pytest.raises(TypeError, match="FakeTensor"):
        rowsort.sort(torch.ones(3))
    with pytest.raises(ValueError, match="no gradient"):
        rowsort.top_k(torch.nn.Parameter(x), k=1)
    with pytest.raises(ValueError, match="no gradient"):
        rowsort.quantile(x, torch.tensor(0.5, requires_grad=True))


@pytest.mark.parametrize(
    "prepare", [lambda x: x, lambda x: x.requires_grad_(), lambda x: x.as_subclass(Marked)]
)
@pytest.mark.parametrize(
    "call",
    [
        lambda module, x: module.topk(x, 5),
        lambda module, x: module.topk(x, -1),
        lambda module, x: module.topk(x, 1.0),
        lambda module, x: module.topk(x, True),
        lambda module, x: module.sort(x, 2),
        lambda module, x: module.sort(x * 1j),
        lambda module, x: module.sort(x, out=(x, x)),
        lambda module, x: module.argsort(x, stable=True, out=x),
        lambda module, x: module.quantile(x, 1.5),
        lambda module, x: module.quantile(x, torch.tensor([1.5])),
        lambda module, x: module.quantile(x, torch.tensor([[0.5]])),
        lambda module, x: module.quantile(x, torch.tensor(0.5).double()),
        lambda module, x: module.quantile(x, [0.5]),
        lambda module, x: module.quantile(x, 0.5, 2),
        lambda module, x: module.quantile(x, 0.5, interpolation="hazen"),
        lambda module, x: module.nanquantile(x.long(), 0.5),
        lambda module, x: module.nanquantile(x[:0], 0.5),
    ],
)
def test_errors_are_torchs(prepare, call):
    with pytest.raises(Exception) as expected:
        call(torch, prepare(torch.ones(3, 4)))
    kinds = (TypeError, IndexError, RuntimeError)
    with pytest.raises(next(kind for kind in kinds if issubclass(expected.type, kind))):
        call(ours, prepare(torch.ones(3, 4)))


def test_whatever_observes_a_call_sees_the_operator():
    x, seen = distinct("cpu", 4, 5), set()
    operators = {f"rowsort::{name}" for name in ("sort", "argsort", "topk", "quantile")}

    def note(self, function, types, args=(), kwargs=None):
        seen.add(str(function).removesuffix(".default").replace(".", "::"))
        return function(*args, **(kwargs or {}))

    for mode, method in [
        (torch.overrides.TorchFunctionMode, "__torch_function__"),
        (torch.utils._python_dispatch.TorchDispatchMode, "__torch_dispatch__"),
    ]:
        seen.clear()
        with type("Noting", (mode,), {method: note})():
            model(ours, x)
        assert operators <= seen
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        model(ours, x)
    assert operators <= {event.name for event in profile.events()}
    assert all(type(result) is Marked for result in model(ours, x.as_subclass(Marked)))


def test_fx_traces():
    def function(module, x):
        top = module.topk(x, x.shape[0] // 2)
        return top.values, module.sort(x).indices, module.argsort(x), module.quantile(x, 0.3, 0, True)

    x = distinct("cpu", 4, 5)
    torch.testing.assert_close(torch.fx.symbolic_trace(lambda x: function(ours, x))(x), function(torch, x))


def test_a_sharded_tensor():
    sharding = importlib.import_module("torch.distributed.tensor")
    x = distinct("cpu", 4, 5)
    store = importlib.import_module("torch.testing._internal.distributed.fake_pg").FakeStore()
    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=store)
    try:
        mesh = torch.distributed.device_mesh.init_device_mesh("cpu", (2,))
        sharded = sharding.DTensor.from_local(x, mesh, [sharding.Shard(0)])
        for result, expected in [
            (ours.topk(sharded, 2).values, x.topk(2).values),
            (ours.sort(sharded).values, x.sort().values),
            (ours.argsort(sharded), x.argsort()),
            (ours.quantile(sharded, 0.3, 1), x.quantile(0.3, 1)),
        ]:
            torch.testing.assert_close(result.to_local(), expected)
        # Rows that are cut between the ranks are first brought together.
        assert ours.topk(sharded, 8, 0).values.placements != sharded.placements
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_quantiles_and_their_gradients_are_torchs(torch_device, name, interpolation):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        shape = random.choice([1, 3, 11, 21], random.integers(4)).tolist()
        x = distinct(torch_device, *shape).to([torch.float32, torch.float64][seed % 2])
        x[x % 50 > random.choice([9, 48, 50])] = torch.nan
        dim = int(random.integers(-x.ndim, x.ndim)) if x.ndim and seed % 5 else None
        q = [0.3, 1, x.new_tensor(0.7), x.new_tensor([0.9, 0.01, 0.1, 0.5])][random.integers(4)]
        options = {"interpolation": interpolation, "keepdim": bool(random.integers(2))}
        expected = getattr(torch, name)(x, q, dim, **options)
        torch.testing.assert_close(getattr(ours, name)(x, q, dim, **options), expected, equal_nan=True)

        inputs = [x, q] if torch.is_tensor(q) and interpolation == "linear" else [x]
        inputs, outcomes = [one.requires_grad_() for one in inputs], []
        for module in (ours, torch):
            result = getattr(module, name)(x, q, dim, **options)
            weights = 1 + distinct(torch_device, *result.shape).to(x.dtype) % 3
            of_x, *of_q = torch.autograd.grad(result, inputs, weights)
            outcomes.append((result, of_x[~x.isnan()], of_q))  # PyTorch's unstable sort chooses among NaNs
        torch.testing.assert_close(*outcomes, equal_nan=True)


def test_quantiles_of_a_row_that_torch_finds_too_long(torch_device):
    x = torch.zeros(2**24 + 4, device=torch_device)
    x[5] = 7
    assert ours.quantile(x, x.new_tensor([0.5, 1]), interpolation="lower").tolist() == [0, 7]
