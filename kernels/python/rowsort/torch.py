"""Replacements for `torch.sort`, `torch.argsort` and `torch.topk`, with PyTorch's signatures and results.

NaN is the largest value, indices are int64, and the order is always stable. They work under autograd,
`torch.func`, `torch.compile` and CUDA graphs, through the operators in `torch.ops.rowsort`.

>>> import torch
>>> from rowsort.torch import topk
>>> topk(torch.tensor([1.0, torch.nan, 3.0]), 2).indices
tensor([1, 2])
"""

from typing import Any

import torch
from torch import _C, Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from . import _torch_operators as kernels
from ._arguments import flag, integer

__all__ = ["argsort", "sort", "topk"]


def _is_transformed() -> bool:
    """Whether torch.func or forward-mode autograd is at work. An operator's backward serves neither."""
    return bool(_C._are_functorch_transforms_active() or forward_ad._current_level >= 0)


def _needs_dispatcher(x: Any) -> bool:
    """The dispatcher takes longer than a small sort, so a call that nothing observes goes around it."""
    if not isinstance(x, Tensor):
        raise TypeError(f"input must be a Tensor, not {type(x).__name__}")
    return bool(
        is_compiling()
        or type(x) is not Tensor
        or (x.requires_grad and torch.is_grad_enabled())
        or x.is_meta
        or _C._len_torch_dispatch_stack()
        or _C._is_tracing()
        or _is_transformed()
    )


def _dim(dim: Any, axis: Any) -> Any:
    """PyTorch also takes NumPy's name for the dimension."""
    if dim is not None and axis is not None:
        raise TypeError("give dim or axis, not both")
    dim = dim if axis is None else axis
    return -1 if dim is None else integer(dim, "dim")


def _copy_into(out: Any, results: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    if not (isinstance(out, tuple | list) and len(out) == 2 and all(isinstance(one, Tensor) for one in out)):
        raise TypeError("out must be a pair of tensors")
    if results[0].requires_grad:
        raise ValueError("out cannot be used when the input requires a gradient")
    for target, result in zip(out, results, strict=True):
        if target.dtype != result.dtype or target.device != result.device:
            raise ValueError(
                f"out has {target.dtype} on {target.device} for {result.dtype} on {result.device}"
            )
    for target, result in zip(out, results, strict=True):
        (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
    return out[0], out[1]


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
    if not _needs_dispatcher(input):
        results = kernels.sort(input, dim, descending)
    elif _is_transformed():
        indices = torch.ops.rowsort.argsort(input.detach(), dim, descending)
        results = input.gather(dim, indices), indices
    else:
        results = torch.ops.rowsort.sort(input, dim, descending)
    return torch.return_types.sort(results if out is None else _copy_into(out, results))


def argsort(
    input: Tensor,
    dim: int | None = None,
    descending: bool = False,
    *,
    stable: bool = False,
    axis: int | None = None,
) -> Tensor:
    """Returns `torch.argsort(input, dim, descending, stable=True)`.

    >>> import torch
    >>> argsort(torch.tensor([3, 1, 2]))
    tensor([1, 2, 0])
    """
    dim, descending = _dim(dim, axis), flag(descending, "descending")
    if _needs_dispatcher(input):
        return torch.ops.rowsort.argsort(input.detach(), dim, descending)
    return kernels.argsort(input, dim, descending)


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
    # While tracing, k may be a symbol, which must stay one.
    k = k if type(k) is int or isinstance(k, torch.SymInt) else integer(k, "k")
    if not _needs_dispatcher(input):
        results = kernels.topk(input, k, dim, largest)
    elif _is_transformed():
        indices = torch.ops.rowsort.topk(input.detach(), k, dim, largest)[1]
        results = input.gather(dim, indices), indices
    else:
        results = torch.ops.rowsort.topk(input, k, dim, largest)
    return torch.return_types.topk(results if out is None else _copy_into(out, results))
