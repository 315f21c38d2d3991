"""CuPy's arrays. This module is imported when the first of them is seen."""

from functools import partial
from math import prod
from operator import attrgetter
from typing import Any

import cupy

from ._library import Allocator, ArrayLibrary, Sizes

_current_device = cupy.cuda.runtime.getDevice


def _empty_strided(shape: Sizes, strides: Sizes, dtype: Any) -> Any:
    size = dtype.itemsize
    memory = cupy.cuda.alloc(prod(shape) * size)
    return cupy.ndarray(shape, dtype, memory, tuple(stride * size for stride in strides))


def _call_on(device: int, function: Any, *arguments: Any) -> Any:
    """Leaving `with Device(...)` would start GPU 0 in a thread that has chosen no GPU."""
    earlier = cupy.cuda.driver.ctxGetCurrent()
    cupy.cuda.runtime.setDevice(device)
    try:
        return function(*arguments)
    finally:
        cupy.cuda.driver.ctxSetCurrent(earlier)


_ON_CURRENT_DEVICE = Allocator(_empty_strided, cupy.ndarray, cupy.cuda.alloc)


class CupyLibrary(ArrayLibrary):
    """CuPy allocates and copies on its current device, so each such step first goes to the array's."""

    name = "CuPy"

    address: Any = attrgetter("data.ptr")
    device: Any = attrgetter("data.device_id")
    is_contiguous: Any = attrgetter("flags.c_contiguous")

    def prepare(self, x: Any) -> Any:
        if not x.dtype.isnative:
            raise TypeError(f"rowsort takes CuPy arrays only in the machine's byte order, not {x.dtype}")
        return x if type(x) is cupy.ndarray else x.view(type=cupy.ndarray)

    def stream(self, device: int) -> int:
        return cupy.cuda.get_current_stream(device).ptr  # type: ignore[no-any-return]

    def contiguous(self, x: Any) -> Any:
        return _call_on(x.device.id, super().contiguous, x)

    def dense_copy(self, x: Any) -> Any:
        return _call_on(x.device.id, super().dense_copy, x)

    def as_int64(self, x: Any) -> Any:
        return _call_on(x.device.id, super().as_int64, x)

    def allocator(self, device: int) -> Allocator:
        if device == _current_device():
            return _ON_CURRENT_DEVICE
        return Allocator(*(partial(_call_on, device, function) for function in _ON_CURRENT_DEVICE))

    def from_numpy(self, like: Any, host: Any) -> Any:
        return _call_on(like.device.id, cupy.asarray, host)


LIBRARY = CupyLibrary()
