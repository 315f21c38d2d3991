"""rowsort.torch against PyTorch, and what only tensors can be."""

import importlib

import numpy as np
import pytest
from kinds import SEEDS, TYPES, Kind, assert_same_bits, random_problem

import rowsort

torch = pytest.importorskip("torch")
ours = importlib.import_module("rowsort.torch")
make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx


def distinct(device, *shape):
    values = torch.randperm(int(np.prod(shape)), generator=torch.Generator().manual_seed(0))
    return values.reshape(shape).to(device, torch.float64)


def model(module, x):
    """Uses all three functions, as someone who changed one import would."""
    weights = torch.arange(x.shape[0], device=x.device)[:, None]
    ordered, top = module.sort(x, dim=0, descending=True), module.topk(x.T, x.shape[0] // 2)
    return (
        (ordered.values * weights).sum() + top.values.square().sum(),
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


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_as_one_graph(torch_device, dynamic):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: model(ours, x * 2), fullgraph=True, dynamic=dynamic)
    for rows in (6, 10) if dynamic else (6,):
        x = distinct(torch_device, rows, 7).requires_grad_()
        with torch.compiler.set_stance("default" if rows == 6 else "fail_on_recompile"):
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
    with pytest.raises(ValueError, match="no memory"):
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
        ("cannot order", lambda: ours.sort(x * 1j)),
        ("pair of tensors", lambda: ours.sort(x, out=x)),
    ]:
        with pytest.raises(TypeError, match=words):
            call()
    with torch._subclasses.FakeTensorMode(), pytest.raises(TypeError, match="FakeTensor"):
        rowsort.sort(torch.ones(3))
    for words, call in [
        ("no gradient", lambda: rowsort.top_k(torch.nn.Parameter(x), 1)),
        ("k is 5", lambda: ours.topk(x, 5)),
        ("k is 5", lambda: ours.topk(torch.nn.Parameter(x), 5)),
        ("out of bounds", lambda: ours.sort(x, 2)),
        ("out has", lambda: ours.sort(x, out=(x, x))),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
