from collections.abc import Callable
from typing import Any, TypeAlias

# None, an address, or a NumPy array.
_Address: TypeAlias = Any

def run(
    # The GPU's ordinal or -1, its stream, and the CPU's threads.
    place: tuple[int, int, int],
    # row_count, row_length, inner, element_count and offsets.
    rows: tuple[int, int, int, int, _Address],
    # The operation, its indices or results, and their type. Then, as far as it has them: k or the count of
    # quantiles, the quantile method or the ties, and the quantiles.
    operation: tuple[Any, ...],
    # For each: input, output, (type, whether NaT is a gap), descending and nan_is_largest.
    keys: tuple[tuple[_Address, _Address, tuple[int, bool], bool, bool], ...],
    # For each: input, output and element_size.
    fields: tuple[tuple[_Address, _Address, int], ...],
    # Given a size, returns an object that owns a workspace, and its address.
    allocate: Callable[[int], tuple[Any, _Address]],
    /,
) -> None: ...
def version() -> str: ...
