"""What rowsort needs from an array library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._constants import KEY_TYPES, TYPES, KeyType
from ._threads import get_num_threads

CPU = -1  # in place of a GPU's ordinal
Sizes = tuple[int, ...]


class Allocator(NamedTuple):
    """Makes new arrays on one device. rows.c calls these, and uses the first where the others are None."""

    strided: Callable[[Sizes, Sizes, Any], Any]  # from a shape, dense strides in elements, and a dtype
    contiguous: Callable[[Sizes, Any], Any] | None = None  # from a shape and a dtype
    workspace: Callable[[int], Any] | None = None  # from a size, memory whose int() is its address


class _KeyTypes(dict[Any, KeyType]):
    """Gives a dtype's key type, and works each out only once."""

    def __init__(self, type_name: Callable[[Any], str]) -> None:
        self._type_name = type_name

    def __missing__(self, dtype: Any) -> KeyType:
        name = self._type_name(dtype)
        if name not in KEY_TYPES:
            raise TypeError(f"rowsort cannot order values of type {dtype}")
        return self.setdefault(dtype, KEY_TYPES[name])


class ArrayLibrary(ABC):
    """The methods that are not abstract suit libraries that follow NumPy. The extension calls some too."""

    name: str

    def __init__(self, dtype_named: Callable[[str], Any] = np.dtype) -> None:
        # For workspaces, indices and results, in the order of rowsort_type.
        needed = ("uint8", "int32", "int64", "float32", "float64")
        self.dtypes = tuple(dtype_named(name) if name in needed else None for name in TYPES)
        self.key_types = _KeyTypes(self.type_name)

    def type_name(self, dtype: Any) -> str:
        return str(dtype.name).partition("[")[0]  # without a datetime's unit

    @abstractmethod
    def prepare(self, x: Any) -> Any:
        """Returns a plain array whose memory holds x's values as the machine reads them, in any strides."""

    def prepare_field(self, x: Any) -> Any:
        """The same, for an array whose dtype need not be a key's."""
        return self.prepare(x)

    def check_no_gradient(self, x: Any) -> None:  # noqa: B027
        """Refuses an array whose gradient a result would silently lose."""

    def restore(self, values: Any, original: Any) -> Any:
        """Undoes, in sorted values, what `prepare` did to the dtype."""
        return values

    @abstractmethod
    def device(self, x: Any) -> int:
        """The ordinal of x's GPU, or CPU."""

    def stream(self, device: int) -> int:
        """The handle of a GPU's current stream."""
        return 0

    def threads(self) -> int:
        return get_num_threads()

    @abstractmethod
    def address(self, x: Any) -> Any:
        """Where x's first element lies, in a form that `_core` takes."""

    def is_contiguous(self, x: Any) -> bool:
        return x.flags.c_contiguous  # type: ignore[no-any-return]

    def strides(self, x: Any) -> Sequence[float]:
        """Counted in elements. A member of a structured array may lie a fraction of one apart."""
        return [stride / x.itemsize for stride in x.strides]

    def contiguous(self, x: Any) -> Any:
        return x if self.is_contiguous(x) else x.copy(order="C")

    def dense_copy(self, x: Any) -> Any:
        """A copy without holes, whose axes lie in memory in the same order."""
        return x.copy(order="K")

    def permute(self, x: Any, axes: Sequence[int]) -> Any:
        return x.transpose(axes)

    def as_int64(self, x: Any) -> Any:
        return x.astype(np.int64, order="C", copy=False)

    @abstractmethod
    def allocator(self, device: int) -> Allocator:
        """It need serve only the present call."""

    @abstractmethod
    def from_numpy(self, like: Any, host: Any) -> Any:
        """A NumPy array's values on the device of `like`."""
