"""Checks the offsets of uneven rows, and brings them to the keys' device."""

from typing import Any

import numpy as np

from ._libraries import library_of
from ._library import CPU, ArrayLibrary


def _check_form(type_name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 1 or shape[0] == 0:
        raise ValueError(f"offsets must be 1-D with a leading 0, but their shape is {tuple(shape)}")
    if not type_name.startswith(("int", "uint")):
        raise TypeError(f"offsets must be integers, not {type_name}")


def _checked_copy(offsets: Any, length: int) -> Any:
    """Returns a copy, which no other thread can change while the library follows it."""
    host = offsets.astype(np.int64)
    if host[0] != 0 or host[-1] != length:
        raise ValueError(
            f"offsets must run from 0 to the length of x, {length}, not from {offsets[0]} to {offsets[-1]}"
        )
    falls = host[1:] < host[:-1]
    if falls.any():
        raise ValueError(f"offsets decrease at row {falls.argmax()}")
    return host


def offsets_for(library: ArrayLibrary, x: Any, offsets: Any) -> Any:
    """Returns contiguous int64 offsets beside x. Checking the values of those on a GPU would mean waiting."""
    if x.ndim != 1:
        raise ValueError(f"offsets cut a 1-D array into rows, but this one has {x.ndim} axes")
    theirs = library_of(offsets)
    offsets = theirs.prepare(offsets)
    _check_form(theirs.type_name(offsets.dtype), offsets.shape)
    if theirs.device(offsets) == CPU:
        return library.from_numpy(x, _checked_copy(np.asarray(offsets), x.shape[0]))
    if theirs is not library or library.device(offsets) != library.device(x):
        raise ValueError("offsets must be on the host, or be an array of x's kind on x's device")
    return library.as_int64(offsets)
