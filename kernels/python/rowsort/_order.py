"""The functions that put elements in order."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, TypeVar

from ._arguments import choice, flag, index_type_name, integer
from ._constants import SORT, TOP_K, TYPES
from ._libraries import library_of
from ._library import ArrayLibrary
from ._rows import Rows, flattened, memory_order

Array = TypeVar("Array")

_IS_DESCENDING = {"largest": True, "smallest": False}
_MOST_ELEMENTS = 2**56
_NO_INDICES = (SORT, None, 0)


def sort_with_indices(
    rows: Rows, descending: bool, index_type: str, *, wants_values: bool, nan_is_largest: bool
) -> tuple[Any, Any]:
    library, x = rows.library, rows.x
    key_type = library.key_type(x.dtype)
    _check_index_type(rows, index_type)
    values = library.empty_like(x) if wants_values else None
    indices = library.empty_like(x, library.dtypes[index_type])
    address = library.address
    key = (address(x), address(values) if wants_values else None, key_type, descending, nan_is_largest)
    rows.run((SORT, address(indices), TYPES[index_type]), (key,))
    return values, indices


def first_k(
    rows: Rows, k: Any, descending: bool, index_type: str, *, nan_is_largest: bool
) -> tuple[Any, Any]:
    library, x = rows.library, rows.x
    dtype = x.dtype
    key_type = library.key_type(dtype)
    _check_index_type(rows, index_type)
    k = integer(k, "k")
    most = rows.layout[1] if rows.offsets is None else _MOST_ELEMENTS // max(rows.layout[0], 1)
    if not 0 <= k <= most:
        raise ValueError(f"k is {k}; for these rows it must be from 0 to {most}")
    values = rows.empty(k, dtype)
    indices = library.empty_like(values, library.dtypes[index_type])
    address = library.address
    key = (address(x), address(values), key_type, descending, nan_is_largest)
    rows.run((TOP_K, address(indices), TYPES[index_type], k), (key,))
    if k == 1 and not rows.shape:
        return values.reshape(()), indices.reshape(())
    return values, indices


def _check_index_type(rows: Rows, index_type: str) -> None:
    if index_type == "int32" and rows.longest > 2**31:
        raise ValueError(f"index_dtype int32 cannot count {rows.longest} elements")


def sort(
    x: Array,
    /,
    *,
    axis: SupportsIndex | None = -1,
    descending: bool = False,
    stable: bool = True,
    offsets: Any = None,
) -> Array:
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
    rows = Rows(library, library.prepare(x), axis, offsets)
    key_type = library.key_type(rows.x.dtype)
    values = library.empty_like(rows.x)
    key = (library.address(rows.x), library.address(values), key_type, flag(descending, "descending"), False)
    rows.run(_NO_INDICES, (key,))
    return library.restore(values, x)  # type: ignore[no-any-return]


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

    Equal values keep their order in both directions, whatever `stable` says. The rest is as in `sort`.

    >>> import numpy as np, rowsort
    >>> rowsort.argsort(np.array([2, 5, 2, 7]), descending=True)
    array([3, 1, 0, 2])
    """
    library = library_of(x)
    rows = Rows(library, library.prepare(x), axis, offsets)
    return sort_with_indices(
        rows,
        flag(descending, "descending"),
        index_type_name(index_dtype),
        wants_values=False,
        nan_is_largest=False,
    )[1]


def top_k(
    x: Array,
    k: SupportsIndex,
    /,
    *,
    axis: SupportsIndex | None = -1,
    mode: Literal["largest", "smallest"] = "largest",
    offsets: Any = None,
    index_dtype: Any = "int64",
) -> tuple[Array, Any]:
    """Returns the values and the indices of the first k elements of each row's stable sort.

    NaNs come last in both modes. With `offsets`, the results have the shape (rows, k), and hold the value 0
    and the index -1 past the end of a shorter row.

    >>> import numpy as np, rowsort
    >>> rowsort.top_k(np.array([4, 9, 1, 9, 7]), 3)
    (array([9, 9, 7]), array([1, 3, 4]))
    """
    library = library_of(x)
    library.check_no_gradient(x)
    rows = Rows(library, library.prepare(x), axis, offsets)
    values, indices = first_k(
        rows, k, choice(mode, "mode", _IS_DESCENDING), index_type_name(index_dtype), nan_is_largest=False
    )
    return library.restore(values, x), indices


def _prepare_columns(library: ArrayLibrary, originals: Sequence[Any], key_count: int) -> list[Any]:
    """Checks the keys and the fields against the first key, and gives them all one dense layout."""

    def name() -> str:
        return f"key {len(columns)}" if len(columns) < key_count else f"field {len(columns) - key_count}"

    library.check_no_gradient(originals[0])
    first = library.prepare(originals[0])
    columns, shape, device = [first], first.shape, library.device(first)
    for original in originals[1:]:
        if library_of(original) is not library:
            raise TypeError(f"{name()} is not a {library.name} array, as the first key is")
        library.check_no_gradient(original)
        column = library.prepare(original)
        if library.device(column) != device:
            raise ValueError(f"{name()} is not on the first key's device")
        if column.shape != shape and (len(columns) < key_count or column.shape[: len(shape)] != shape):
            raise ValueError(
                f"{name()} has the shape {tuple(column.shape)}, but the first key has {tuple(shape)}"
            )
        columns.append(column)

    if all(map(library.is_contiguous, columns)):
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
    keys = keys if isinstance(keys, tuple) else (keys,)
    if not keys:
        raise ValueError("there must be at least one key")
    directions = descending if isinstance(descending, (tuple, list)) else (descending,) * len(keys)
    if len(directions) != len(keys):
        raise ValueError(f"descending has {len(directions)} values for {len(keys)} keys")
    library, originals = library_of(keys[0]), (*keys, *fields)
    columns = _prepare_columns(library, originals, len(keys))
    if axis is None and offsets is None:
        columns, axis = [flattened(library, column, columns[0].ndim) for column in columns], 0
    rows = Rows(library, columns[0], axis, offsets)

    address, outputs, key_tuples, field_tuples = library.address, [], [], []
    for number, column in enumerate(columns):
        outputs.append(output := library.empty_like(column))
        if number < len(keys):
            key_type, direction = library.key_type(column.dtype), flag(directions[number], "descending")
            key_tuples.append((address(column), address(output), key_type, direction, False))
        elif size := column.nbytes:
            field_tuples.append((address(column), address(output), size // rows.layout[3]))
    rows.run(_NO_INDICES, tuple(key_tuples), tuple(field_tuples))
    return tuple(map(library.restore, outputs, originals))
