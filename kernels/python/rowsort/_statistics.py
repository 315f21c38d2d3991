"""Quantiles and ranks."""

import struct
from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, Literal, SupportsIndex

import numpy as np

from . import _core
from ._arguments import axis_number, choice, flag, type_among
from ._constants import PICKING_METHODS, QUANTILE_METHODS, RANK_TYPES, TIES, TYPES, QuantileMethod
from ._groups import groups_for, read_labels
from ._libraries import library_of
from ._library import ArrayLibrary
from ._rows import Rows, memory_order, rows_of

Axes = SupportsIndex | tuple[SupportsIndex, ...] | None
# As float64 in C order, which no other thread can change; their shape; and whether they were float32.
Quantiles = tuple[bytes, tuple[int, ...], bool]


def _read_quantiles(q: Any) -> Quantiles:
    """The library checks their range."""
    if isinstance(q, float):
        return struct.pack("d", q), (), False
    library = library_of(q)
    library.check_no_gradient(q)
    q = library.prepare(q)
    name = library.type_name(q.dtype)
    # In 16 bits, 0.1 is so far off that it picks other elements.
    if name.endswith("float16") or not name.startswith(("float", "int", "uint")):
        raise TypeError(f"q must be integers, float32 or float64, not {name}")
    return np.array(q.tolist(), np.float64).tobytes(), tuple(q.shape), name == "float32"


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


def _kept_dtype(rows: Rows, method: str, has_groups: bool) -> Any:
    """The dtype of x if float64 would round its quantiles, and otherwise None."""
    library, x, _, _, axis, _, offsets = rows
    key_type, is_time = library.key_types[x.dtype]
    if is_time:
        return x.dtype
    if key_type not in (TYPES["int64"], TYPES["uint64"]) or method not in PICKING_METHODS:
        return None
    is_empty = x.shape[axis : axis + 1] == (0,) if offsets is None else (offsets[1:] == offsets[:-1]).any()
    if is_empty and not has_groups:
        raise ValueError(f"a row is empty, and {x.dtype} has no NaN to give as its {method!r} quantile")
    return x.dtype


def _on_dask(
    x: Any, q_shape: tuple[int, ...], axes: list[int], length: int, of_block: Callable[[Any], Any]
) -> Any:
    """Stays lazy, since the whole array may not fit in memory. A small sample, whose reduced axes have this
    length, shows the result's type and raises any error now."""
    sample = of_block(np.zeros_like(x._meta, shape=[length if a in axes else 0 for a in range(x.ndim)]))
    if any(x.numblocks[a] > 1 for a in axes):
        x = x.rechunk([-1 if a in axes else "auto" for a in range(x.ndim)])
    chunks = [sample.shape[len(q_shape) + a] if a in axes else x.chunks[a] for a in range(x.ndim)]
    return x.map_blocks(of_block, chunks=(*q_shape, *chunks), new_axis=range(len(q_shape)), meta=sample)


def _quantiles(
    q: Quantiles,
    propagates: bool,
    axis: Axes,
    method: str,
    offsets: Any,
    keepdims: bool,
    groups: Any,
    window: int,
    x: Any,
) -> Any:
    if offsets is not None and (keepdims or groups is not None):
        raise ValueError("keepdims and groups have no meaning with offsets")
    if groups is None and window != 1:
        raise ValueError("a window needs groups")
    if hasattr(type(x), "numblocks") and offsets is None:
        axes, labels = _read_axes(axis, x.ndim), None if groups is None else read_labels(groups)
        of_block = partial(_quantiles, q, propagates, tuple(axes), method, None, True, labels, window)
        results = _on_dask(
            x, q[1], axes, x.shape[axes[0]] if groups is not None and len(axes) == 1 else 1, of_block
        )
        return (
            results if keepdims or groups is not None else results.squeeze(tuple(len(q[1]) + a for a in axes))
        )
    library = library_of(x)
    library.check_no_gradient(x)
    x = library.prepare(x)
    axes = _read_axes(axis, x.ndim)
    if groups is not None:
        groups = groups_for(library, x, axes, groups, window)
    if len(axes) == 1 or offsets is not None:
        rows = rows_of(library, x, axes[0] if axes else None, offsets)
    else:
        rows = rows_of(library, *_join_axes(library, x, axes), None)
    number, dtype = choice(method, "method", QUANTILE_METHODS), _kept_dtype(rows, method, groups is not None)
    results = _core.quantiles(rows, *q, number, propagates, dtype, groups)
    if flag(keepdims, "keepdims") and groups is None:
        results = results.reshape(q[1] + tuple(1 if a in axes else n for a, n in enumerate(x.shape)))
    return results[()] if type(results) is np.ndarray and results.ndim == 0 else results


def nanquantile(
    x: Any,
    /,
    q: Any,
    *,
    axis: Axes = None,
    method: QuantileMethod = "linear",
    offsets: Any = None,
    keepdims: bool = False,
    groups: Any = None,
    window: int = 1,
) -> Any:
    """Returns the quantiles q, from 0 to 1, of each row without its NaNs, shaped as by `numpy.nanquantile`.

    They are computed in float64 and rounded once: to float32 for floats of up to 32 bits, and otherwise to
    float64. Times keep their type, and so do 64-bit integers under a method that picks an element. A row with
    no values gives NaN, or for such integers a ValueError. Between an infinity and a number lies that
    infinity. As in NumPy, a quantile's place is found in the type of q, float64 or float32.

    `axis` may be a tuple. With `offsets`, the shape is that of q and then the rows.

    `groups` holds an integer for each place of the axis. The result then has the groups in that axis's place,
    in rising order. Each place brings its `window` nearest places into its group: an odd number, with itself
    in the middle, cut off at the axis's ends.

    >>> import numpy as np, rowsort
    >>> rowsort.nanquantile(np.array([[1.0, 10.0], [2.0, np.nan], [4.0, 30.0]]), [0.5, 1], axis=0)
    array([[ 2., 20.],
           [ 4., 30.]])
    """
    return _quantiles(_read_quantiles(q), False, axis, method, offsets, keepdims, groups, window, x)


def quantile(
    x: Any,
    /,
    q: Any,
    *,
    axis: Axes = None,
    method: QuantileMethod = "linear",
    offsets: Any = None,
    keepdims: bool = False,
    groups: Any = None,
    window: int = 1,
) -> Any:
    """The same as `nanquantile`, but a row with a NaN gives NaN.

    >>> import numpy as np, rowsort
    >>> rowsort.quantile([[1, 3], [2, np.nan]], 0.25, axis=1)
    array([1.5, nan])
    """
    return _quantiles(_read_quantiles(q), True, axis, method, offsets, keepdims, groups, window, x)


def nanmedian(x: Any, /, *, axis: Axes = None, offsets: Any = None, keepdims: bool = False) -> Any:
    """Returns `nanquantile(x, 0.5)`."""
    return nanquantile(x, 0.5, axis=axis, offsets=offsets, keepdims=keepdims)


def median(x: Any, /, *, axis: Axes = None, offsets: Any = None, keepdims: bool = False) -> Any:
    """Returns `quantile(x, 0.5)`."""
    return quantile(x, 0.5, axis=axis, offsets=offsets, keepdims=keepdims)


def rank(
    x: Any,
    /,
    *,
    axis: SupportsIndex | None = -1,
    ties: Literal["average", "min", "max", "dense", "ordinal"] = "average",
    descending: bool = False,
    offsets: Any = None,
    dtype: Any = None,
) -> Any:
    """Returns each element's rank in its row, from 1, with ties as in `scipy.stats.rankdata`.

    NaNs and NaTs get NaN. `dtype` is float32 or float64. By default it is float32 for rows of up to 2**23
    elements, and with `offsets` the length of all of x decides.

    >>> import numpy as np, rowsort
    >>> rowsort.rank(np.array([30.0, 10.0, np.nan, 30.0]))
    array([2.5, 1. , nan, 2.5], dtype=float32)
    """
    library = library_of(x)
    rows = rows_of(library, library.prepare(x), axis, offsets)
    result_type = None if dtype is None else type_among(dtype, "dtype", RANK_TYPES)
    return _core.ranks(rows, flag(descending, "descending"), choice(ties, "ties", TIES), result_type)
