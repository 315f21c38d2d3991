"""The functions that put elements in order."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeVar, overload

from . import _core
from ._arguments import choice, flag, index_type, integer
from ._libraries import library_of
from ._library import ArrayLibrary
from ._rows import flattened, memory_order, rows_of


class _OnDevice(Protocol):
    """Arrays and tensors have this. Lists, Series and the like give NumPy arrays, not their own kind."""

    def __dlpack_device__(self) -> Any: ...


Array = TypeVar("Array", bound=_OnDevice)

_IS_DESCENDING = {"largest": True, "smallest": False}


@overload
def sort(
    x: Array,
    /,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    stable: bool = True,
    offsets: Any = None,
) -> Array: ...
@overload
def sort(
    x: Any,
    /,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    stable: bool = True,
    offsets: Any = None,
) -> Any: ...
def sort(
    x: Any,
    /,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    stable: bool = True,
    offsets: Any = None,
) -> Any:
    """Returns x with each row along the axis sorted. NaNs and NaTs go last in both directions.

    `axis=None` flattens x. `offsets`, which run from 0 to the length of a 1-D x, cut it into uneven rows.
    `stable` changes nothing: equal values look alike, except that zeros and NaNs are ordered by their bits.

    >>> import numpy as np, rowsort
    >>> rowsort.sort(np.array([1.0, np.nan, 3.0]), descending=True)
    array([ 3.,  1., nan])
    >>> rowsort.sort(np.array([3, 1, 9, 7, 8]), offsets=[0, 2, 5])
    array([1, 3, 7, 8, 9])
    """
    library = library_of(x)
    library.check_no_gradient(x)
    rows = rows_of(library, library.prepare(x), axis, offsets)
    values, _ = _core.order(rows, None, flag(descending, "descending"), False, True, None)
    return library.restore(values, x)


def argsort(
    x: Any,
    /,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    stable: bool = True,
    offsets: Any = None,
    index_dtype: Any = "int64",
) -> Any:
    """Returns the indices that sort each row, counted from the row's start, as int64 or int32.

    Equal values keep their order in both directions, whatever `stable` says. With `offsets`, int32 must
    hold the length of all of x. The rest is as in `sort`.

    >>> import numpy as np, rowsort
    >>> rowsort.argsort(np.array([2, 5, 2, 7]), descending=True)
    array([3, 1, 0, 2])
    """
    library = library_of(x)
    rows = rows_of(library, library.prepare(x), axis, offsets)
    return _core.order(rows, None, flag(descending, "descending"), False, False, index_type(index_dtype))[1]


@overload
def top_k(
    x: Array,
    /,
    k: SupportsIndex,
    *,
    axis: SupportsIndex | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    offsets: Any = None,
    index_dtype: Any = "int64",
) -> tuple[Array, Any]: ...
@overload
def top_k(
    x: Any,
    /,
    k: SupportsIndex,
    *,
    axis: SupportsIndex | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    offsets: Any = None,
    index_dtype: Any = "int64",
) -> tuple[Any, Any]: ...
def top_k(
    x: Any,
    /,
    k: SupportsIndex,
    *,
    axis: SupportsIndex | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    offsets: Any = None,
    index_dtype: Any = "int64",
) -> tuple[Any, Any]:
    """Returns the values and the indices of the first k elements of each row's stable sort.

    NaNs come last in both modes. With `offsets`, the results have the shape (rows, k), and hold the value 0
    and the index -1 past the end of a shorter row.

    >>> import numpy as np, rowsort
    >>> rowsort.top_k(np.array([4, 9, 1, 9, 7]), 3)
    (array([9, 9, 7]), array([1, 3, 4]))
    """
    library = library_of(x)
    library.check_no_gradient(x)
    rows = rows_of(library, library.prepare(x), axis, offsets)
    descending = choice(mode, "mode", _IS_DESCENDING)
    values, indices = _core.order(rows, integer(k, "k"), descending, False, True, index_type(index_dtype))
    return library.restore(values, x), indices


def _column_name(number: int, key_count: int) -> str:
    return f"key {number}" if number < key_count else f"field {number - key_count}"


def _prepare_columns(library: ArrayLibrary, originals: Sequence[Any], key_count: int) -> list[Any]:
    """Checks the keys and the fields against the first key, and gives them all one dense layout."""
    library.check_no_gradient(originals[0])
    first = library.prepare(originals[0])
    columns, shape, device = [first], first.shape, library.device(first)
    are_contiguous = library.is_contiguous(first)
    for original in originals[1:]:
        is_key = len(columns) < key_count
        if type(original) is not type(first) and library_of(original) is not library:
            name = _column_name(len(columns), key_count)
            raise TypeError(f"{name} is not a {library.name} array, as the first key is")
        library.check_no_gradient(original)
        column = library.prepare(original) if is_key else library.prepare_field(original)
        if library.device(column) != device:
            raise ValueError(f"{_column_name(len(columns), key_count)} is not on the first key's device")
        if column.shape != shape and (is_key or column.shape[: len(shape)] != shape):
            name = _column_name(len(columns), key_count)
            raise ValueError(
                f"{name} has the shape {tuple(column.shape)}, but the first key has {tuple(shape)}"
            )
        columns.append(column)
        are_contiguous = are_contiguous and library.is_contiguous(column)

    if are_contiguous:
        return columns
    strides = library.strides(first)
    if memory_order(library, first) is not None and all(library.strides(one) == strides for one in columns):
        return columns
    return [library.contiguous(column) for column in columns]


def sort_by(
    keys: Any,
    /,
    *fields: Any,
    axis: SupportsIndex | None = -1,
    descending: bool | Sequence[bool] = False,
    offsets: Any = None,
) -> tuple[Any, ...]:
    """Sorts stably by a key, or by a tuple of up to 8, and returns the sorted keys and then the fields.

    Later keys break ties, and `descending` may have a value for each. A field may have any dtype of fixed
    size. It has the keys' shape, and may have further axes, which move as one element.

    >>> import numpy as np, rowsort
    >>> day, score = np.array([2, 1, 2]), np.array([0.5, 0.1, 0.9])
    >>> rowsort.sort_by((day, score), np.array([10, 11, 12]), descending=(False, True))
    (array([1, 2, 2]), array([0.1, 0.9, 0.5]), array([11, 12, 10]))
    """
    keys = tuple(keys) if isinstance(keys, tuple) else (keys,)
    if not keys:
        raise ValueError("there must be at least one key")
    if isinstance(descending, (tuple, list)):
        directions = tuple(flag(one, "descending") for one in descending)
    else:
        directions = (flag(descending, "descending"),) * len(keys)
    if len(directions) != len(keys):
        raise ValueError(f"descending has {len(directions)} values for {len(keys)} keys")
    library, originals = library_of(keys[0]), keys + fields
    columns = _prepare_columns(library, originals, len(keys))
    if axis is None and offsets is None:
        columns, axis = [flattened(library, column, columns[0].ndim) for column in columns], 0
    outputs = _core.sort_by(rows_of(library, columns[0], axis, offsets), columns, directions)
    return tuple(map(library.restore, outputs, originals))
