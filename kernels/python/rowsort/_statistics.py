"""Quantiles and ranks."""

from math import prod
from typing import Any, Literal, SupportsIndex

import numpy as np

from ._arguments import axis_number, choice, flag
from ._constants import QUANTILE_METHODS, QUANTILES, RANKS, TIES, TYPES
from ._libraries import library_of
from ._library import ArrayLibrary
from ._rows import Rows, memory_order

_SHORT_FLOATS = {TYPES["float16"], TYPES["bfloat16"], TYPES["float32"]}
# Up to here, float32 holds every rank, including the halves that ties give.
_LONGEST_ROW_FOR_FLOAT32 = 2**23


def _read_quantiles(q: Any) -> Any:
    """The library checks their range."""
    if hasattr(q, "tolist") and not isinstance(q, np.ndarray):
        q = q.tolist()  # from any device
    given = np.asarray(q)
    if given.dtype.kind not in "fiu":
        raise TypeError(f"q must be a number or an array of numbers, not {q!r}")
    return given.astype(np.float64, order="C")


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
    key_type = library.key_type(x.dtype)
    if key_type[1]:
        raise TypeError(f"quantiles are floats, so x must hold numbers, not {x.dtype}")
    quantiles, shape = _read_quantiles(q), x.shape
    if flag(keepdims, "keepdims") and offsets is not None:
        raise ValueError("keepdims has no meaning with offsets")
    axes = _read_axes(axis, len(shape))
    if len(axes) == 1 or offsets is not None:
        rows = Rows(library, x, axes[0] if axes else None, offsets)
    else:
        rows = Rows(library, *_join_axes(library, x, axes), None)

    result_type = "float32" if key_type[0] in _SHORT_FLOATS else "float64"
    place, dtype = rows.axis if offsets is None else 1, library.dtypes[result_type]
    if keepdims:
        others = tuple(1 if a in axes else length for a, length in enumerate(shape))
    else:
        others = rows.shape[:place] + rows.shape[place + 1 :] if offsets is None else rows.layout[:1]
    # The library puts the quantiles in the sorted axis's place, and NumPy puts them first.
    needs_view = rows.order is not None or (place != 0 and quantiles.size != 1)
    if needs_view:
        results = rows.empty(quantiles.size, dtype)
    else:
        results = library.empty(rows.x, quantiles.shape + others, dtype)
    method_number = choice(method, "method", QUANTILE_METHODS)
    rows.run(
        (QUANTILES, library.address(results), TYPES[result_type], quantiles.size, method_number, quantiles),
        ((library.address(rows.x), None, key_type, False, False),),
    )

    if needs_view:
        results = library.permute(results, [place, *range(place), *range(place + 1, results.ndim)])
        if keepdims or quantiles.ndim != 1:
            results = results.reshape(quantiles.shape + others)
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
    rows = Rows(library, library.prepare(x), axis, offsets)
    key = (
        library.address(rows.x),
        None,
        library.key_type(rows.x.dtype),
        flag(descending, "descending"),
        False,
    )
    result_type = "float32" if rows.longest <= _LONGEST_ROW_FOR_FLOAT32 else "float64"
    ranks = library.empty_like(rows.x, library.dtypes[result_type])
    rows.run((RANKS, library.address(ranks), TYPES[result_type], 0, choice(ties, "ties", TIES)), (key,))
    return ranks
