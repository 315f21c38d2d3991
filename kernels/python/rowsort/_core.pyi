from typing import Any

from ._groups import Groups
from ._rows import Rows

def order(
    rows: Rows,
    k: int | None,  # None sorts whole rows
    descending: bool,
    nan_is_largest: bool,
    wants_values: bool,
    index_type: int | None,
    /,
) -> tuple[Any, Any]: ...  # the values and the indices; None for those not asked for
def sort_by(
    rows: Rows,
    columns: list[Any],  # the keys and then the fields, all laid out like the rows
    descending: tuple[bool, ...],  # for each key
    /,
) -> tuple[Any, ...]: ...
def quantiles(
    rows: Rows,
    q: bytes,  # float64 values in C order
    q_shape: tuple[int, ...],
    q_is_float32: bool,
    method: int,
    propagates_gaps: bool,
    dtype: Any,  # that of 64-bit integers or times, for results that keep it; otherwise None
    groups: Groups | None,
    /,
) -> Any: ...
def ranks(rows: Rows, descending: bool, ties: int, result_type: int | None, /) -> Any: ...
def version() -> str: ...
