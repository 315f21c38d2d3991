"""CuPy's arrays. This module is imported when the first of them is seen."""

from collections.abc import Sequence
from typing import Any

import cupy

from ._library import ArrayLibrary

_current_device = cupy.cuda.runtime.getDevice


class CupyLibrary(ArrayLibrary):
    """CuPy allocates and copies on its current device, so each such step first goes to the array's."""

    name = "CuPy"

    def prepare(self, x: Any) -> Any:
        if not x.dtype.isnative:
            raise TypeError(f"rowsort takes CuPy arrays only in the machine's byte order, not {x.dtype}")
        return x if type(x) is cupy.ndarray else x.view(type=cupy.ndarray)

    def device(self, x: Any) -> int:
        return x.data.device_id  # type: ignore[no-any-return]

    def stream(self, device: int) -> int:
        return cupy.cuda.get_current_stream(device).ptr  # type: ignore[no-any-return]

    def address(self, x: Any) -> Any:
        return x.data.ptr

    def contiguous(self, x: Any) -> Any:
        with x.device:
            return super().contiguous(x)

    def dense_copy(self, x: Any) -> Any:
        with x.device:
            return super().dense_copy(x)

    def as_int64(self, x: Any) -> Any:
        with x.device:
            return super().as_int64(x)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        if like.data.device_id == _current_device():
            return cupy.ndarray(shape, dtype)
        with like.device:
            return cupy.ndarray(shape, dtype)

    def empty_like(self, x: Any, dtype: Any = None) -> Any:
        if x.flags.c_contiguous:
            return self.empty(x, x.shape, x.dtype if dtype is None else dtype)
        with x.device:
            return cupy.empty_like(x, dtype)

    def from_numpy(self, like: Any, host: Any) -> Any:
        with like.device:
            return cupy.asarray(host)


LIBRARY = CupyLibrary()
