"""PyTorch's tensors. This module is imported when the first of them is seen."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from ._library import CPU, Allocator, ArrayLibrary

if torch.__version__ < "2.6":  # it compares as a version
    raise ImportError(f"rowsort needs PyTorch 2.6 or later, not {torch.__version__}")

# A call should add only a few microseconds, and PyTorch's public functions for these jobs take that long
# each. The code that torch.compile generates uses the same ones.
_ON_CPU = Allocator(torch._C._dynamo.guards._empty_strided_cpu)
_ON_CURRENT_GPU = Allocator(torch._C._dynamo.guards._empty_strided_cuda)
_current_gpu: Any = getattr(torch._C, "_cuda_getDevice", None)  # a build without CUDA lacks these two
_current_stream: Any = getattr(torch._C, "_cuda_getCurrentRawStream", None)

_has_storage, _is_jit_tracing = torch._C._has_storage, torch._C._is_tracing
_dispatch_mode_count = torch._C._len_torch_dispatch_stack
_FX_TRACING = torch._C._TorchDispatchModeKey.PROXY
_PLAIN_CLASSES = (torch.Tensor, torch.nn.Parameter)


class TorchLibrary(ArrayLibrary):
    name = "PyTorch"

    address = staticmethod(torch.Tensor.data_ptr)
    device = staticmethod(torch.Tensor.get_device)
    is_contiguous = staticmethod(torch.Tensor.is_contiguous)
    stream = staticmethod(_current_stream)

    def type_name(self, dtype: Any) -> str:
        return str(dtype).removeprefix("torch.")

    def prepare(self, x: Any) -> Any:
        if type(x) not in _PLAIN_CLASSES:
            if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
                raise TypeError(f"rowsort cannot read the memory of a {type(x).__name__}")
            x = x.as_subclass(torch.Tensor)
        if not (x.is_cuda or x.is_cpu):
            raise TypeError(f"rowsort takes tensors on the CPU or on a CUDA device, not on {x.device}")
        if not _has_storage(x) or x.is_nested:
            raise TypeError(
                "rowsort takes dense tensors with memory of their own, not sparse or nested ones; "
                "under torch.func, use rowsort.torch"
            )
        # FSDP frees a tensor's memory between its uses. The extension sees that too, but only at offset 0.
        if (offset := x.storage_offset()) and x.data_ptr() == offset * x.itemsize and x.numel():
            raise ValueError("an array has no memory behind its elements")
        if _is_jit_tracing() or (_dispatch_mode_count() and torch._C._get_dispatch_mode(_FX_TRACING)):
            raise TypeError("a trace would not record this call; use rowsort.torch")
        return x.resolve_neg() if x.is_neg() else x  # a note that its memory is to be read negated

    def prepare_field(self, x: Any) -> Any:
        if x.is_quantized:
            raise TypeError("rowsort would lose a quantized tensor's scale; dequantize it first")
        return self.prepare(x.resolve_conj() if x.is_conj() else x)

    def check_no_gradient(self, x: Any) -> None:
        has_tangent = forward_ad._current_level >= 0 and forward_ad.unpack_dual(x).tangent is not None
        if has_tangent or (x.requires_grad and torch.is_grad_enabled()):
            raise ValueError("this result would have no gradient; use rowsort.torch, or pass x.detach()")

    def threads(self) -> int:
        return min(super().threads(), int(torch.get_num_threads()))

    def strides(self, x: Any) -> Sequence[float]:
        return list(x.stride())

    def contiguous(self, x: Any) -> Any:
        return x.contiguous()

    def dense_copy(self, x: Any) -> Any:
        return x.clone()

    def permute(self, x: Any, axes: Sequence[int]) -> Any:
        return x.permute(*axes) if axes else x

    def as_int64(self, x: Any) -> Any:
        return x.to(torch.int64).contiguous()

    def allocator(self, device: int) -> Allocator:
        if device == CPU:
            return _ON_CPU
        if device == _current_gpu():
            return _ON_CURRENT_GPU
        gpu = torch.device("cuda", device)
        return Allocator(
            lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device=gpu)
        )

    def from_numpy(self, like: Any, host: Any) -> Any:
        return torch.from_numpy(host).to(like.device)


LIBRARY = TorchLibrary(lambda name: getattr(torch, name))
