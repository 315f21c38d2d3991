"""Registers torch.ops.rowsort: each operator's kernel, its result's shape, its gradient and its batching."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _core
from ._arguments import axis_number
from ._constants import KEY_TYPES, TYPES
from ._rows import rows_of
from ._torch_library import LIBRARY

_INT64 = TYPES["int64"]


def _order(x: Tensor, k: int | None, dim: int, descending: bool, wants_values: bool) -> tuple[Tensor, Tensor]:
    """Raises the errors that PyTorch does. That of a bad dimension is an IndexError already."""
    try:
        rows = rows_of(LIBRARY, LIBRARY.prepare(x), dim, None)
        return _core.order(rows, k, descending, True, wants_values, _INT64)
    except TypeError as error:
        raise NotImplementedError(*error.args) from None
    except IndexError:
        raise
    except ValueError as error:
        raise RuntimeError(*error.args) from None


def sort(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return _order(x, None, dim, descending, True)


def argsort(x: Tensor, dim: int, descending: bool) -> Tensor:
    return _order(x, None, dim, descending, False)[1]


def topk(x: Tensor, k: int, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    results = _order(x, k, dim, largest, True)
    # As in PyTorch, a sort's results keep the input's strides, but these are contiguous.
    return results if x.is_contiguous() else (results[0].contiguous(), results[1].contiguous())


def _checked_dim(x: Tensor, dim: int) -> int:
    """Refuses what the kernel would."""
    if LIBRARY.type_name(x.dtype) not in KEY_TYPES:
        raise NotImplementedError(f"rowsort cannot order values of type {x.dtype}")
    return axis_number(dim, x.ndim)


def _fake_argsort(x: Tensor, dim: int, descending: bool) -> Tensor:
    _checked_dim(x, dim)
    return torch.empty_like(x, dtype=torch.int64)


def _fake_sort(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return torch.empty_like(x), _fake_argsort(x, dim, descending)


def _fake_topk(x: Tensor, k: int, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    dim, shape = _checked_dim(x, dim), list(x.shape) or [1]
    torch._check(k >= 0, lambda: f"k is {k}, which is negative")
    torch._check(k <= shape[dim], lambda: f"k is {k}, but the rows have {shape[dim]} elements")
    shape[dim] = k
    result_shape = [] if x.ndim == 0 and k == 1 else shape
    return x.new_empty(result_shape), x.new_empty(result_shape, dtype=torch.int64)


# In every operator, the input is the first argument and the dimension the last but one.
def _save_indices(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.shape, ctx.dim, ctx.other_count = inputs[0].shape, inputs[-2], len(inputs) - 1
    ctx.save_for_backward(output[1])


def _scatter_gradient(ctx: Any, gradient: Tensor, _: Any) -> tuple[Tensor | None, ...]:
    (indices,) = ctx.saved_tensors
    return gradient.new_zeros(ctx.shape).scatter(ctx.dim, indices, gradient), *[None] * ctx.other_count


class _WithGradient(torch.autograd.Function):  # type: ignore[misc]
    """Calls `sort` or `topk`, given last, in a quarter of the time that their operators take."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        results = arguments[-1](*arguments[:-1])
        _save_indices(ctx, arguments[:-1], results)
        ctx.other_count += 1
        return results

    backward = staticmethod(_scatter_gradient)


# The public `apply` first spends 3 microseconds on torch.func, which the caller has ruled out.
with_gradient = super(torch.autograd.Function, _WithGradient).apply


def _batched(operator: Any) -> Callable[..., Any]:
    def run(info: Any, batch_dims: tuple[Any, ...], x: Tensor, *others: Any) -> tuple[Any, Any]:
        dim = axis_number(others[-2], x.ndim - 1) + 1
        stacked = x.movedim(batch_dims[0], 0) if x.ndim > 1 else x.unsqueeze(1)
        results = operator(stacked, *others[:-2], dim, others[-1])
        if isinstance(results, Tensor):
            return results if x.ndim > 1 else results.squeeze(1), 0
        return tuple(one if x.ndim > 1 else one.squeeze(1) for one in results), (0, 0)

    return run


def _register(kernel: Callable[..., Any], fake: Callable[..., Any], schema: str) -> None:
    name = f"rowsort::{kernel.__name__}"
    torch.library.define(name, schema, tags=(torch.Tag.pt2_compliant_tag,))
    torch.library.impl(name, ("cpu", "cuda"), kernel)
    torch.library.register_fake(name, fake)
    torch.library.register_vmap(name, _batched(getattr(torch.ops.rowsort, kernel.__name__)))
    if kernel is not argsort:
        torch.library.register_autograd(name, _scatter_gradient, setup_context=_save_indices)


_register(sort, _fake_sort, "(Tensor x, int dim, bool descending) -> (Tensor, Tensor)")
_register(argsort, _fake_argsort, "(Tensor x, int dim, bool descending) -> Tensor")
_register(topk, _fake_topk, "(Tensor x, SymInt k, int dim, bool largest) -> (Tensor, Tensor)")
