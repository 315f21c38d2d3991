"""Registers torch.ops.rowsort.quantile. Its result has the shape of q, and then that of x without `dim`."""

import struct
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from . import _core
from ._constants import QUANTILE_METHODS
from ._rows import rows_of
from ._torch_library import LIBRARY

_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
# PyTorch finds a quantile's place in the type of x, and refuses rows that float32 cannot count.
_LONGEST_ROW_FOR_FLOAT32 = 2**24


def check_arguments(x: Tensor, q: Any, method: str) -> None:
    """Raises the errors that PyTorch does."""
    if isinstance(q, Tensor):
        if q.ndim > 1 or q.dtype != x.dtype or q.device != x.device:
            raise RuntimeError("q must have at most one dimension, and the input's dtype and device")
    elif not isinstance(q, (float, Real)):
        raise TypeError(f"q must be a number or a Tensor, not {type(q).__name__}")
    elif not 0 <= float(q) <= 1:
        raise RuntimeError(f"q is {q}; it must be from 0 to 1")
    if method not in _METHODS:
        raise RuntimeError(f"interpolation must be one of {', '.join(_METHODS)}, not {method!r}")
    if x.dtype not in (torch.float32, torch.float64) or x.numel() == 0:
        raise RuntimeError("the input must be float32 or float64, and not empty")


def _neighbours(x: Tensor, q: Tensor, method: str, skips_nans: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each quantile of the rows along the last dimension: the indices of the two elements that it lies
    between, the weight of the second, and the last place that counts."""
    order = torch.ops.rowsort.argsort(x.detach(), -1, False)
    length, nan_count = x.shape[-1], x.isnan().sum(-1, keepdim=True)
    last = (length - 1 - nan_count).clamp(min=0) if skips_nans else torch.full_like(nan_count, length - 1)
    real = x.dtype if length <= _LONGEST_ROW_FOR_FLOAT32 else torch.float64
    position = q.to(real) * last.to(real)
    if not skips_nans:
        position = position.masked_fill(nan_count > 0, length - 1)
    if method in ("lower", "higher", "nearest"):
        rounded = {"lower": torch.floor, "higher": torch.ceil, "nearest": torch.round}[method]
        position = rounded(position)
    weight = torch.full_like(position, 0.5) if method == "midpoint" else position - position.detach().floor()
    low, high = order.gather(-1, position.long()), order.gather(-1, position.ceil().long())
    return low, high, weight.to(x.dtype), last


def by_sorting(x: Tensor, q: Tensor, dim: int, method: str, skips_nans: bool) -> Tensor:
    """The same quantiles from operators that PyTorch can transform, and that leave q on its device."""
    rows = x.movedim(dim, -1)
    low, high, weight, _ = _neighbours(rows, q, method, skips_nans)
    results = rows.gather(-1, low)
    if method in ("linear", "midpoint"):
        results = results.lerp(rows.gather(-1, high), weight)
    return (results.movedim(-1, 0) if q.ndim else results.squeeze(-1)).contiguous()


def quantile(x: Tensor, q: Any, dim: int, method: str, skips_nans: bool) -> Tensor:
    if not isinstance(q, Tensor):
        values, shape = [float(q)], ()
    elif q.is_cuda and torch.cuda.is_current_stream_capturing():  # q cannot be read now
        return by_sorting(x, q, dim, method, skips_nans)
    else:
        values, shape = q.tolist() if q.ndim else [q.item()], tuple(q.shape)
    in_float32 = x.dtype == torch.float32 and x.shape[dim] <= _LONGEST_ROW_FOR_FLOAT32
    packed, number = struct.pack(f"{len(values)}d", *values), QUANTILE_METHODS[method]
    try:
        rows = rows_of(LIBRARY, LIBRARY.prepare(x), dim, None)
        return _core.quantiles(
            rows, packed, shape, in_float32, number, not skips_nans, None, None
        ).contiguous()
    except (TypeError, ValueError) as error:
        raise RuntimeError(*error.args) from None


def _fake_quantile(x: Tensor, q: Tensor, dim: int, method: str, skips_nans: bool) -> Tensor:
    return x.new_empty((*q.shape, *x.shape[:dim], *x.shape[dim + 1 :]))


def _save_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor | None = None) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.options = inputs[2:]


def _spread_gradient(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    """Only a gradient needs to know which elements gave the quantiles, so only it sorts."""
    (x, q), (dim, method, skips_nans) = ctx.saved_tensors, ctx.options
    rows = x.movedim(dim, -1)
    low, high, weight, last = _neighbours(rows, q, method, skips_nans)
    gradient = gradient.movedim(0, -1) if q.ndim else gradient.unsqueeze(-1)
    of_rows = gradient.new_zeros(rows.shape).scatter_add(-1, low, gradient * (1 - weight))
    of_x, of_q = of_rows.scatter_add(-1, high, gradient * weight).movedim(-1, dim), None
    if ctx.needs_input_grad[1] and method == "linear":
        above = rows.gather(-1, high)
        slopes = gradient * (above - rows.gather(-1, low)) * last
        of_q = slopes.masked_fill(above.isnan(), 0).sum_to_size(q.shape)  # no q changes a NaN
    return of_x, of_q, None, None, None


class WithGradient(torch.autograd.Function):  # type: ignore[misc]
    """Takes much less time than the operator."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        _save_inputs(ctx, arguments)
        return quantile(*arguments)

    backward = staticmethod(_spread_gradient)


_NAME = "rowsort::quantile"
_SCHEMA = "(Tensor x, Tensor q, int dim, str method, bool skips_nans) -> Tensor"
torch.library.define(_NAME, _SCHEMA, tags=(torch.Tag.pt2_compliant_tag,))
torch.library.impl(_NAME, ("cpu", "cuda"), quantile)
torch.library.register_fake(_NAME, _fake_quantile)
torch.library.register_autograd(_NAME, _spread_gradient, setup_context=_save_inputs)
