"""Turns a label for each place of an axis into the library's groups."""

from typing import Any

import numpy as np

from ._arguments import integer
from ._libraries import library_of
from ._library import CPU, ArrayLibrary

# An array beside x with the groups' offsets and then their places, their count, the most places in one, and
# the window. rows.c reads it.
Groups = tuple[Any, int, int, int]


def read_labels(groups: Any) -> Any:
    """Returns them as a NumPy array, from any device."""
    library = library_of(groups)
    labels = library.prepare(groups)
    name = library.type_name(labels.dtype)
    if labels.ndim != 1:
        raise ValueError(f"groups must be 1-D, but its shape is {tuple(labels.shape)}")
    if len(labels) != 0 and not name.startswith(("int", "uint")):
        raise TypeError(f"groups must be integers, not {name}")
    return np.asarray(labels) if library.device(labels) == CPU else np.array(labels.tolist(), name)


def groups_for(library: ArrayLibrary, x: Any, axes: list[int], groups: Any, window: Any) -> Groups:
    labels, window = read_labels(groups), integer(window, "window")
    if len(axes) != 1 or x.ndim == 0:
        raise ValueError("groups need one axis of x")
    if len(labels) != x.shape[axes[0]]:
        raise ValueError(f"groups has {len(labels)} labels for an axis of {x.shape[axes[0]]}")
    if window < 1 or window % 2 == 0:
        raise ValueError(f"window must be odd and positive, not {window}")
    counts = np.unique(labels, return_counts=True)[1]
    both = np.concatenate([[0], counts.cumsum(), np.argsort(labels, kind="stable")], dtype=np.int64)
    return (
        library.from_numpy(x, both),
        len(counts),
        int(counts.max(initial=0)),
        min(window, 2 * len(labels) + 1),
    )
