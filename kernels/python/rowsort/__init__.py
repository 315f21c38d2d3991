"""Sorts, top-k, quantiles and ranks along any axis of NumPy, PyTorch and CuPy arrays, on the CPU or a GPU.

Results are arrays of the input's kind, on its device. On a GPU, a call queues on the current stream and does
not wait. The order is stable, and NaNs go last in both directions.

>>> import numpy as np, rowsort
>>> rowsort.sort(np.array([[3, 1, 2], [9, 8, 7]]))
array([[1, 2, 3],
       [7, 8, 9]])

Keys are bool, integers, floats of 16 to 64 bits, or NumPy's times. In NumPy and CuPy, bfloat16 is that of
`ml_dtypes`. Object arrays, sparse tensors, and arrays with a mask or a unit are refused. An array without
axes is one row of one element. An array that fills its memory without holes is read where it lies, and its
results have its order of axes. Others are copied first, and so are the arrays of `sort_by` unless all have
the same strides. Only quantiles and medians of a dask array stay lazy.

These functions have no gradients, so those that return values refuse a tensor or a `q` that needs one. They
break a `torch.compile` graph, and refuse `torch.jit.trace` and `make_fx`, which would leave the call out.
Importing this package loads neither PyTorch, CuPy nor CUDA.

`rowsort.torch` has replacements for PyTorch's `sort`, `argsort`, `topk`, `quantile` and `nanquantile`.
"""

from . import _core
from ._order import argsort, sort, sort_by, top_k
from ._statistics import median, nanmedian, nanquantile, quantile, rank
from ._threads import get_num_threads, set_num_threads

__all__ = [
    "argsort",
    "get_num_threads",
    "median",
    "nanmedian",
    "nanquantile",
    "quantile",
    "rank",
    "set_num_threads",
    "sort",
    "sort_by",
    "top_k",
]
__version__: str = _core.version()
