"""Replacements for PyTorch's `sort`, `argsort`, `topk`, `quantile` and `nanquantile`, with their signatures.

NaN is the largest value, indices are int64, and the order is always stable. They work under autograd,
`torch.func`, `torch.compile(fullgraph=True)`, `torch.fx` and CUDA graphs, and on a DTensor. A call goes
through the operators in `torch.ops.rowsort` whenever a tensor subclass, a mode, a trace or the profiler is
there to see it. Otherwise it goes around them by PyTorch's private functions, which saves microseconds.

Quantiles are rounded once, and keep an infinity where PyTorch gives NaN. Under `torch.func` and on a DTensor
they use PyTorch's arithmetic. A `q` on the GPU makes the call wait, except in a CUDA graph.

>>> import torch
>>> from rowsort.torch import topk
>>> topk(torch.tensor([1.0, torch.nan, 3.0]), 2).indices
tensor([1, 2])
"""

from typing import Any

import torch
from torch import _C, Tensor
from torch.autograd import _profiler_enabled, forward_ad
from torch.compiler import is_compiling
from torch.fx import Proxy
from torch.overrides import has_torch_function_unary

from . import _torch_operators as kernels
from . import _torch_quantiles as quantiles
from ._arguments import axis_number, flag, integer

__all__ = ["argsort", "nanquantile", "quantile", "sort", "topk"]

_PLAIN_CLASSES = (Tensor, torch.nn.Parameter)


def _is_transformed() -> bool:
    """Whether torch.func or forward-mode autograd is at work. An operator's backward serves neither."""
    return bool(_C._are_functorch_transforms_active() or forward_ad._current_level >= 0)


def _is_observed(x: Any) -> bool:
    """The dispatcher takes longer than a small sort, so a call that nothing observes goes around it."""
    if type(x) not in _PLAIN_CLASSES:
        if not isinstance(x, (Tensor, Proxy)):
            raise TypeError(f"input must be a Tensor, not {type(x).__name__}")
        if type(x).__name__ == "DTensor":
            from . import _torch_sharding  # noqa: F401  # too slow to import for everyone
        return True
    return bool(
        is_compiling()
        or has_torch_function_unary(x)
        or x.is_meta
        or _C._len_torch_dispatch_stack()
        or _C._is_tracing()
        or _profiler_enabled()
        or _is_transformed()
    )


def _number(value: Any, name: str) -> Any:
    """While tracing, an integer may be a symbol, which must stay one."""
    return (
        value
        if isinstance(value, (int, torch.SymInt, Proxy)) and type(value) is not bool
        else integer(value, name)
    )


def _dim(dim: Any, axis: Any, default: int | None = -1) -> Any:
    """PyTorch also takes NumPy's name for the dimension."""
    if axis is None:
        return default if dim is None else dim if type(dim) is int else _number(dim, "dim")
    if dim is not None:
        raise TypeError("give dim or axis, not both")
    return _number(axis, "axis")


def _copy_into(out: Any, results: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    is_sequence = isinstance(out, tuple | list) and len(out) == len(results)
    if not (is_sequence and all(isinstance(one, Tensor) for one in out)):
        raise TypeError(f"out must be {'a tensor' if len(results) == 1 else 'a pair of tensors'}")
    for target, result in zip(out, results, strict=True):
        if result.requires_grad or (target.requires_grad and torch.is_grad_enabled()):
            raise RuntimeError("out cannot be used when an argument requires a gradient")
        if target.dtype != result.dtype or target.device != result.device:
            raise RuntimeError(
                f"out has {target.dtype} on {target.device} for {result.dtype} on {result.device}"
            )
    for target, result in zip(out, results, strict=True):
        (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
    return tuple(out)


def sort(
    input: Tensor,
    dim: int | None = None,
    descending: bool = False,
    *,
    stable: bool | None = False,
    out: Any = None,
    axis: int | None = None,
) -> torch.return_types.sort:
    """Returns the values and indices of `torch.sort(input, dim, descending, stable=True)`.

    >>> import torch
    >>> sort(torch.tensor([[3, 1], [2, 4]]), dim=0).values
    tensor([[2, 1],
            [3, 4]])
    """
    dim, descending = _dim(dim, axis), flag(descending, "descending")
    if not _is_observed(input):
        if input.requires_grad and torch.is_grad_enabled():
            results = kernels.with_gradient(input, dim, descending, kernels.sort)
        else:
            results = kernels.sort(input, dim, descending)
    elif _is_transformed():
        indices = torch.ops.rowsort.argsort(input.detach(), dim, descending)
        results = input.gather(dim, indices), indices
    else:
        pair = torch.ops.rowsort.sort(input, dim, descending)
        results = pair[0], pair[1]  # torch.fx does not know its length
    return torch.return_types.sort(results if out is None else _copy_into(out, results))


def argsort(
    input: Tensor,
    dim: int | None = None,
    descending: bool = False,
    *,
    stable: bool = False,
    out: Tensor | None = None,
    axis: int | None = None,
) -> Tensor:
    """Returns `torch.argsort(input, dim, descending, stable=True)`.

    >>> import torch
    >>> argsort(torch.tensor([3, 1, 2]))
    tensor([1, 2, 0])
    """
    dim, descending = _dim(dim, axis), flag(descending, "descending")
    if _is_observed(input):
        indices = torch.ops.rowsort.argsort(input.detach(), dim, descending)
    else:
        indices = kernels.argsort(input, dim, descending)
    return indices if out is None else _copy_into((out,), (indices,))[0]


def topk(
    input: Tensor,
    k: int,
    dim: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: Any = None,
    axis: int | None = None,
) -> torch.return_types.topk:
    """Returns the values and indices of `torch.topk`, always sorted. Of equal values, the earlier come first.

    >>> import torch
    >>> topk(torch.tensor([4, 9, 1, 9]), 2)
    torch.return_types.topk(
    values=tensor([9, 9]),
    indices=tensor([1, 3]))
    """
    dim, largest = _dim(dim, axis), flag(largest, "largest")
    k = k if type(k) is int else _number(k, "k")
    if not _is_observed(input):
        if input.requires_grad and torch.is_grad_enabled():
            results = kernels.with_gradient(input, k, dim, largest, kernels.topk)
        else:
            results = kernels.topk(input, k, dim, largest)
    elif _is_transformed():
        indices = torch.ops.rowsort.topk(input.detach(), k, dim, largest)[1]
        results = input.gather(dim, indices), indices
    else:
        pair = torch.ops.rowsort.topk(input, k, dim, largest)
        results = pair[0], pair[1]
    return torch.return_types.topk(results if out is None else _copy_into(out, results))


def _quantile(x: Any, q: Any, dim: Any, keepdim: bool, method: str, skips_nans: bool, out: Any) -> Tensor:
    is_observed = _is_observed(x) or (isinstance(q, (Tensor, Proxy)) and _is_observed(q))
    if type(x) is Proxy or type(q) is Proxy:  # no shape is known yet
        tracer = (x if type(x) is Proxy else q).tracer
        return tracer.create_proxy(
            "call_function", _quantile, (x, q, dim, keepdim, method, skips_nans, out), {}
        )
    quantiles.check_arguments(x, q, method)
    number = None if dim is None else axis_number(dim, x.ndim)
    rows, along = (x.reshape(-1), 0) if number is None or x.ndim == 0 else (x, number)
    has_gradient = torch.is_grad_enabled() and (
        x.requires_grad or (isinstance(q, Tensor) and q.requires_grad)
    )
    if not (is_observed or has_gradient):
        results = quantiles.quantile(rows, q, along, method, skips_nans)
    else:
        # A tensor without axes on the host works with any device's, and costs no copy or wait.
        q = q if isinstance(q, Tensor) else torch.scalar_tensor(q, dtype=x.dtype, device="cpu")
        if _is_transformed() or type(x).__name__ == "DTensor":
            results = quantiles.by_sorting(rows, q, along, method, skips_nans)
        elif is_observed:
            results = torch.ops.rowsort.quantile(rows, q, along, method, skips_nans)
        else:
            results = quantiles.WithGradient.apply(rows, q, along, method, skips_nans)
    if keepdim:
        kept = [1 if number in (None, one) else length for one, length in enumerate(x.shape)]
        results = results.reshape([*getattr(q, "shape", ()), *kept])
    return results if out is None else _copy_into((out,), (results,))[0]


def quantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
    axis: int | None = None,
    keepdims: bool = False,
) -> Tensor:
    """Returns `torch.quantile`, but rounded only once, and for rows of any length.

    >>> import torch
    >>> quantile(torch.tensor([[1.0, 2.0, 4.0], [1.0, 2.0, torch.nan]]), 0.75, dim=1)
    tensor([3., nan])
    """
    keepdim = flag(keepdim, "keepdim") or flag(keepdims, "keepdims")
    return _quantile(input, q, _dim(dim, axis, None), keepdim, interpolation, False, out)


def nanquantile(
    input: Tensor,
    q: float | Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
    axis: int | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The same as `quantile`, but leaves out the NaNs."""
    keepdim = flag(keepdim, "keepdim") or flag(keepdims, "keepdims")
    return _quantile(input, q, _dim(dim, axis, None), keepdim, interpolation, True, out)
