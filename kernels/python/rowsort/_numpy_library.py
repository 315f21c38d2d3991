"""NumPy's arrays."""

from typing import Any

import numpy as np

from ._library import CPU, Allocator, ArrayLibrary, Sizes


def _empty_strided(shape: Sizes, strides: Sizes, dtype: Any) -> Any:
    return np.ndarray(shape, dtype, strides=[stride * dtype.itemsize for stride in strides])


_ALLOCATOR = Allocator(_empty_strided, np.empty)


class NumpyLibrary(ArrayLibrary):
    name = "NumPy"

    def prepare(self, x: Any) -> Any:
        if type(x) is not np.ndarray:
            if isinstance(x, np.ma.MaskedArray):
                raise TypeError("rowsort would ignore a masked array's mask; pass x.filled(np.nan) instead")
            x = np.asarray(x)
        dtype = x.dtype
        if dtype.hasobject or dtype.itemsize == 0:
            raise TypeError(f"rowsort cannot move values of type {dtype}, which are not plain bytes")
        if not dtype.isnative and dtype.names is None:
            return x.astype(dtype.newbyteorder("="))
        return x if x.flags.aligned else x.copy(order="K")

    def restore(self, values: Any, original: Any) -> Any:
        if values.dtype == original.dtype:
            return values
        return values.byteswap(inplace=True).view(original.dtype)

    def device(self, x: Any) -> int:
        return CPU

    def address(self, x: Any) -> Any:
        return x

    def allocator(self, device: int) -> Allocator:
        return _ALLOCATOR

    def from_numpy(self, like: Any, host: Any) -> Any:
        return host


LIBRARY = NumpyLibrary()
