"""Finds an array's library, without importing any that the caller has not."""

import importlib
import sys

from ._library import ArrayLibrary

# A module, the name of its array class, and our module for it.
_KINDS = (
    ("numpy", "ndarray", "._numpy_library"),
    ("numpy", "generic", "._numpy_library"),
    ("torch", "Tensor", "._torch_library"),
    ("cupy", "ndarray", "._cupy_library"),
)
_by_class: dict[type, ArrayLibrary] = {}


def library_of(x: object) -> ArrayLibrary:
    if known := _by_class.get(type(x)):
        return known
    for module, array_class, ours in _KINDS:
        if issubclass(type(x), getattr(sys.modules.get(module), array_class, ())):
            library: ArrayLibrary = importlib.import_module(ours, __package__).LIBRARY
            _by_class[type(x)] = library
            return library
    raise TypeError(f"expected a NumPy, PyTorch or CuPy array, not {type(x).__name__}")
