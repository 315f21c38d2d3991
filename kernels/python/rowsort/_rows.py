"""Describes an array's rows to the extension.

The library reads any dense array, which fills its memory without holes, whatever the order of its axes. So
only arrays with holes, repeats or reversed axes are copied.
"""

from math import prod
from typing import Any

from ._arguments import axis_number
from ._library import Allocator, ArrayLibrary
from ._offsets import offsets_for

# A library, a dense array of its kind, that array's device and its allocator, the rows' axis, the order of
# the axes in memory unless it is C's, and any offsets. It is a plain tuple since every call makes one, and
# rows.c reads it.
Rows = tuple[ArrayLibrary, Any, int, Allocator, int, list[int] | None, Any]


def memory_order(library: ArrayLibrary, x: Any) -> list[int] | None:
    """The axes from the slowest to the fastest, or None if x is not dense."""
    shape, strides = x.shape, library.strides(x)
    order = sorted(range(len(shape)), key=strides.__getitem__, reverse=True)
    expected = 1
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != expected:
            return None
        expected *= shape[axis]
    return order


def flattened(library: ArrayLibrary, x: Any, ndim: int) -> Any:
    """Joins the first axes into one."""
    return library.contiguous(x).reshape(prod(x.shape[:ndim]), *x.shape[ndim:])


def rows_of(library: ArrayLibrary, x: Any, axis: Any, offsets: Any) -> Rows:
    """Takes an array that the library has prepared."""
    if offsets is not None:
        offsets = offsets_for(library, x, offsets)
    if axis is None:
        x, axis = flattened(library, x, x.ndim), 0
    axis, order = axis_number(axis, x.ndim), None
    if not library.is_contiguous(x) and (order := memory_order(library, x)) is None:
        x = library.dense_copy(x)
        order = memory_order(library, x)
        assert order is not None or library.is_contiguous(x)
    device = library.device(x)
    return library, x, device, library.allocator(device), axis, order, offsets
