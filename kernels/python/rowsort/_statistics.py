"""Quantiles and ranks."""

import struct
from math import prod
from typing import Any, Literal, SupportsIndex

import numpy as np

from . import _core
from ._arguments import axis_number, choice, flag
from ._constants import QUANTILE_METHODS, TIES
from ._libraries import library_of
from ._library import ArrayLibrary
from ._rows import memory_order, rows_of


def _read_quantiles(q: Any) -> tuple[bytes, tuple[int, ...]]:
    """Returns a copy that no other thread can change, and their shape. The library checks their range."""
    if isinstance(q, float):
        return struct.pack("d", q), ()
    if hasattr(q, "tolist") and not isinstance(q, np.ndarray):
        q = q.tolist()  # from any device
    given = np.asarray(q)
    if given.dtype.kind not in "fiu":
        raise TypeError(f"q must be a number or an array of numbers, not {q!r}")
    return given.astype(np.float64, copy=False).tobytes(), given.shape


def _read_axes(axis: Any, ndim: int) -> list[int]:
    if axis is None:
        return list(range(ndim))
    if not isinstance(axis, (tuple, list)):
        return [axis_number(axis, ndim)]
    axes = [axis_number(one, ndim) for one in axis]
    if len(set(axes)) != len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return axes


def _join_axes(library: ArrayLibrary, x: Any, axes: list[int]) -> tuple[Any, int]:
    """Makes one axis of several, in whatever order of their elements saves a copy. Returns it, too."""
    order = (None if library.is_contiguous(x) else memory_order(library, x)) or range(x.ndim)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    place = sum(axis < min(axes, default=0) for axis in kept)
    moved = library.permute(x, [*kept[:place], *(axis for axis in order if axis in axes), *kept[place:]])
    lengths = [x.shape[axis] for axis in kept]
    lengths.insert(place, prod(x.shape[axis] for axis in axes))
    return library.contiguous(moved).reshape(lengths), place


def nanquantile(
    x: Any,
    q: Any,
    /,
    *,
    axis: SupportsIndex | tuple[SupportsIndex, ...] | None = None,
    method: Literal["linear", "lower", "higher", "nearest", "midpoint"] = "linear",
    offsets: Any = None,
    keepdims: bool = False,
) -> Any:
    """Returns the quantiles q, from 0 to 1, of each row without its NaNs, shaped as by `numpy.nanquantile`.

    They are computed in float64 and rounded once: to float32 for floats of up to 32 bits, and otherwise to
    float64. A row with no values gives NaN. With `offsets`, the shape is that of q and then the rows.

    >>> import numpy as np, rowsort
    >>> rowsort.nanquantile(np.array([[1.0, 10.0], [2.0, np.nan], [4.0, 30.0]]), [0.5, 1], axis=0)
    array([[ 2., 20.],
           [ 4., 30.]])
    """
    library = library_of(x)
    library.check_no_gradient(x)
    x = library.prepare(x)
    quantiles, q_shape = _read_quantiles(q)
    if flag(keepdims, "keepdims") and offsets is not None:
        raise ValueError("keepdims has no meaning with offsets")
    axes = _read_axes(axis, x.ndim)
    if len(axes) == 1 or offsets is not None:
        rows = rows_of(library, x, axes[0] if axes else None, offsets)
    else:
        rows = rows_of(library, *_join_axes(library, x, axes), None)
    results = _core.quantiles(rows, quantiles, q_shape, choice(method, "method", QUANTILE_METHODS))
    if keepdims:
        results = results.reshape(q_shape + tuple(1 if a in axes else n for a, n in enumerate(x.shape)))
    return results[()] if type(results) is np.ndarray and results.ndim == 0 else results


def rank(
    x: Any,
    /,
    *,
    axis: SupportsIndex | None = -1,
    ties: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: bool = False,
    offsets: Any = None,
) -> Any:
    """Returns each element's rank in its row, from 1, with ties as in `scipy.stats.rankdata`.

    NaNs and NaTs get NaN. Ranks are float32, or float64 for rows of over 2**23 elements. With `offsets`, the
    length of all of x decides.

    >>> import numpy as np, rowsort
    >>> rowsort.rank(np.array([30.0, 10.0, np.nan, 30.0]))
    array([2.5, 1. , nan, 2.5], dtype=float32)
    """
    library = library_of(x)
    rows = rows_of(library, library.prepare(x), axis, offsets)
    return _core.ranks(rows, flag(descending, "descending"), choice(ties, "ties", TIES))
