"""Checks of the arguments that are not arrays."""

import operator
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from ._constants import INDEX_TYPES

T = TypeVar("T")


def flag(value: object, name: str) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def integer(value: Any, name: str) -> int:
    if type(value) is int:
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    return operator.index(value)


def choice(value: object, name: str, choices: Mapping[str, T]) -> T:
    if isinstance(value, str) and value in choices:
        return choices[value]
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def axis_number(axis: Any, ndim: int) -> int:
    """Counts the axis from 0. An array without axes is taken as one row of one element."""
    number, count = axis if type(axis) is int else integer(axis, "axis"), ndim or 1
    if not -count <= number < count:
        raise np.exceptions.AxisError(number, ndim)
    return number % count


def type_among(dtype: Any, argument: str, types: Mapping[str, int]) -> int:
    """Takes a name, or a type or dtype of NumPy, CuPy or PyTorch."""
    name = dtype
    if type(dtype) is not str:
        name = str(np.dtype(dtype) if isinstance(dtype, type) else dtype).removeprefix("torch.")
    if name not in types:
        raise ValueError(f"{argument} must be {' or '.join(types)}, not {dtype!r}")
    return types[name]


def index_type(dtype: Any) -> int:
    return type_among(dtype, "index_dtype", INDEX_TYPES)
