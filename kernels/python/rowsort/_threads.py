"""How many threads a call on the CPU may use."""

import os

from ._arguments import integer

_limit: int | None = None


def set_num_threads(count: int | None, /) -> None:
    """Limits the threads of each later call on the CPU, in the whole process. None restores the default.

    >>> import rowsort
    >>> rowsort.set_num_threads(1)
    >>> rowsort.get_num_threads()
    1
    >>> rowsort.set_num_threads(None)
    """
    global _limit
    if count is not None:
        count = integer(count, "count")
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
    _limit = count


def get_num_threads() -> int:
    """The most threads that a call on the CPU uses.

    That is the number of cores that this thread may run on, capped by `set_num_threads` or else by the
    environment variable OMP_NUM_THREADS. PyTorch's tensors also keep to `torch.get_num_threads()`.
    """
    cores = len(os.sched_getaffinity(0))
    if _limit is not None:
        return min(cores, _limit)
    # The variable may list a count for each level of nesting. As in OpenMP, any other value is ignored.
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(first) or cores) if first.isdecimal() else cores
