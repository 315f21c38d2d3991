"""Describes an array's rows as the library takes them, allocates their outputs, and runs a job on them.

The library takes the middle axis of a contiguous (outer, length, inner) array. Any dense array, which fills
its memory without holes, is one, whatever the order of its axes: `inner` is the product of the axes that vary
faster than the sorted one. So only arrays with holes, repeats or reversed axes are copied.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

from . import _core
from ._arguments import axis_number
from ._library import CPU, ArrayLibrary
from ._offsets import offsets_for

# The library starts no thread for fewer elements, so smaller calls need not ask how many it may.
_FEWEST_FOR_THREADS = 65536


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


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def flattened(library: ArrayLibrary, x: Any, ndim: int) -> Any:
    """Joins the first axes into one."""
    return library.contiguous(x).reshape(prod(x.shape[:ndim]), *x.shape[ndim:])


class Rows:
    """The rows of a prepared array. `x` is that array, or a dense copy."""

    __slots__ = ("axis", "layout", "library", "offsets", "order", "shape", "x")

    def __init__(self, library: ArrayLibrary, x: Any, axis: Any, offsets: Any) -> None:
        self.library = library
        self.order: list[int] | None = None  # of the axes in memory, unless x is contiguous
        self.offsets: Any = None
        if offsets is not None and x.ndim != 1:
            raise ValueError(f"offsets cut a 1-D array into rows, but this one has {x.ndim} axes")
        if axis is None:
            x, axis = flattened(library, x, x.ndim), 0
        shape = tuple(x.shape)
        self.axis = axis = axis_number(axis, len(shape))
        if library.is_contiguous(x):
            outer, inner = prod(shape[:axis]), prod(shape[axis + 1 :])
        else:
            x, order = self._make_dense(x)
            lengths = [shape[a] for a in order]
            outer, inner = prod(lengths[: order.index(axis)]), prod(lengths[order.index(axis) + 1 :])
        self.x, self.shape = x, shape
        length = shape[axis] if shape else 1
        # The members of a job: row_count, row_length, inner, element_count and offsets.
        self.layout: tuple[int, int, int, int, Any] = (
            outer * inner,
            length,
            inner,
            outer * inner * length,
            None,
        )
        if offsets is not None:
            self.offsets = offsets_for(library, x, offsets)
            self.layout = (self.offsets.shape[0] - 1, 0, 1, length, library.address(self.offsets))

    def _make_dense(self, x: Any) -> tuple[Any, list[int]]:
        order = memory_order(self.library, x)
        if order is None:
            x = self.library.dense_copy(x)
            order = memory_order(self.library, x)
            assert order is not None
        self.order = order
        return x, order

    @property
    def longest(self) -> int:
        """No row is longer. For uneven rows this is their total, since a GPU's offsets cannot be read."""
        return self.layout[1] if self.offsets is None else self.layout[3]

    def empty(self, length: int, dtype: Any) -> Any:
        """An output whose rows have this length. Uneven rows give a matrix."""
        library, shape, axis, order = self.library, self.shape, self.axis, self.order
        if self.offsets is not None:
            return library.empty(self.x, (self.layout[0], length), dtype)
        shape = (*shape[:axis], length, *shape[axis + 1 :])
        if order is None:
            return library.empty(self.x, shape, dtype)
        return library.permute(library.empty(self.x, [shape[a] for a in order], dtype), inverse(order))

    def run(self, operation: tuple[Any, ...], keys: tuple[Any, ...], fields: tuple[Any, ...] = ()) -> None:
        """The arguments are those of `_core.run`."""
        library, layout = self.library, self.layout
        device = library.device(self.x)
        if device != CPU:
            place = (device, library.stream(device), 1)
        else:
            place = (CPU, 0, library.threads() if layout[3] >= _FEWEST_FOR_THREADS else 1)
        _core.run(place, layout, operation, keys, fields, self._workspace)

    def _workspace(self, size: int) -> tuple[Any, Any]:
        library = self.library
        workspace = library.empty(self.x, (size,), library.dtypes["uint8"])
        return workspace, library.address(workspace)
