"""Registers torch.ops.rowsort: each operator's kernel, its result's shape, its gradient and its batching."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _core
from ._arguments import axis_number
from ._constants import TYPES
from ._rows import rows_of
from ._torch_library import LIBRARY

_INT64 = TYPES["int64"]


def sort(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return _core.order(rows_of(LIBRARY, LIBRARY.prepare(x), dim, None), None, descending, True, True, _INT64)


def argsort(x: Tensor, dim: int, descending: bool) -> Tensor:
    rows = rows_of(LIBRARY, LIBRARY.prepare(x), dim, None)
    return _core.order(rows, None, descending, True, False, _INT64)[1]


def topk(x: Tensor, k: int, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    rows = rows_of(LIBRARY, LIBRARY.prepare(x), dim, None)
    values, indices = _core.order(rows, k, largest, True, True, _INT64)
    # As in PyTorch, a sort's results keep the input's strides, but these are contiguous.
    return (values, indices) if x.is_contiguous() else (values.contiguous(), indices.contiguous())


def _fake_argsort(x: Tensor, dim: int, descending: bool) -> Tensor:
    LIBRARY.key_types[x.dtype]  # refuses the dtypes that the kernel would
    axis_number(dim, x.ndim)
    return torch.empty_like(x, dtype=torch.int64)


def _fake_sort(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor]:
    return torch.empty_like(x), _fake_argsort(x, dim, descending)


def _fake_topk(x: Tensor, k: int, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    LIBRARY.key_types[x.dtype]  # refuses the dtypes that the kernel would
    dim, shape = axis_number(dim, x.ndim), list(x.shape) or [1]
    torch._check_value(k >= 0, lambda: f"k is {k}, which is negative")
    torch._check_value(k <= shape[dim], lambda: f"k is {k}, but the rows have {shape[dim]} elements")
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
