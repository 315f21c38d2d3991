"""Finds an array's library, without importing any that the caller has not."""

import importlib
import sys

from ._library import ArrayLibrary

# A module, the name of its array class, and our module for it.
_KINDS = (
    ("torch", "Tensor", "._torch_library"),
    ("cupy", "ndarray", "._cupy_library"),
)
_by_class: dict[type, ArrayLibrary] = {}


def library_of(x: object) -> ArrayLibrary:
    if known := _by_class.get(type(x)):
        return known
    ours = "._numpy_library"  # which takes whatever NumPy can read
    for module, array_class, name in _KINDS:
        if issubclass(type(x), getattr(sys.modules.get(module), array_class, ())):
            ours = name
    library: ArrayLibrary = importlib.import_module(ours, __package__).LIBRARY
    return _by_class.setdefault(type(x), library)
