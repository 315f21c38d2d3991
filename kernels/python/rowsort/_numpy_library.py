"""NumPy's arrays, and all that NumPy can read as one."""

from typing import Any

import numpy as np

from ._library import CPU, Allocator, ArrayLibrary, Sizes


def _empty_strided(shape: Sizes, strides: Sizes, dtype: Any) -> Any:
    return np.ndarray(shape, dtype, strides=[stride * dtype.itemsize for stride in strides])


_ALLOCATOR = Allocator(_empty_strided, np.empty)


_PLAIN_CLASSES = {np.ndarray, bool, int, float}


def _refuse_mask_or_unit(x: Any) -> None:
    """NumPy would silently read the bare numbers of these."""
    if isinstance(x, list | tuple):
        if not _PLAIN_CLASSES.issuperset(map(type, x)):
            for item in x:
                _refuse_mask_or_unit(item)
        return
    # On the instances of pandas and xarray, such a name may be a mere label.
    owner, name = x if isinstance(x, np.ndarray) else type(x), type(x).__name__
    if hasattr(owner, "mask") and isinstance(x.mask, np.ndarray | np.bool_):
        raise TypeError(f"rowsort would ignore the mask of a {name}; pass x.filled(np.nan) instead")
    for attribute in ("unit", "units"):
        unit = getattr(x, attribute) if hasattr(owner, attribute) else None
        # The dtype of a time holds its unit.
        if unit is not None and getattr(getattr(x, "dtype", None), "kind", "") not in ("m", "M"):
            raise TypeError(f"rowsort would drop the unit of a {name}, {unit}; pass its plain values instead")
    if hasattr(owner, "dims") and hasattr(owner, "data"):  # xarray wraps any array
        _refuse_mask_or_unit(x.data)
    elif hasattr(x, "__dask_graph__"):  # and so does dask, which keeps an empty one as a sample
        _refuse_mask_or_unit(getattr(x, "_meta", None))


def _plain_array(x: Any) -> Any:
    _refuse_mask_or_unit(x)
    array = np.asanyarray(x)
    if type(array) is not np.ndarray:  # a netCDF4 variable shows its mask only when it is read
        _refuse_mask_or_unit(array)
    return np.asarray(array)


class NumpyLibrary(ArrayLibrary):
    name = "NumPy"

    def prepare(self, x: Any) -> Any:
        if type(x) is not np.ndarray:
            x = _plain_array(x)
        dtype = x.dtype
        if dtype.hasobject or dtype.itemsize == 0:
            raise TypeError(f"rowsort cannot move values of type {dtype}, which are not plain bytes")
        if not dtype.isnative and dtype.names is None:
            return x.astype(dtype.newbyteorder("="))
        return x if x.flags.aligned else x.copy(order="K")

    def restore(self, values: Any, original: Any) -> Any:
        if not isinstance(original, np.ndarray) or values.dtype == original.dtype:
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
