"""Seeded arrays of every library, type and layout, and the way back to NumPy."""

import os
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import pytest

SEEDS = int(os.environ.get("ROWSORT_SEEDS", 40))
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
TYPES = ["bool", *INTEGERS, *FLOATS]


def torch_or_skip(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch


def cupy_or_skip():
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("no GPU")
    return cupy


@dataclass
class Kind:
    library: str
    module: Any = np
    device: str | None = None

    def make(self, host):
        host = np.array(host, order="C")
        if self.library != "torch":
            return self.module.asarray(host)
        if host.dtype == ml_dtypes.bfloat16:
            return self.module.from_numpy(host.view(np.int16)).view(self.module.bfloat16).to(self.device)
        return self.module.from_numpy(host).to(self.device)

    def host(self, result):
        """Also checks that the result is of this kind."""
        if self.library == "numpy":
            assert isinstance(result, np.ndarray | np.generic)
            return np.asarray(result)
        if self.library == "cupy":
            assert isinstance(result, self.module.ndarray)
            return result.get()
        assert result.device.type == self.device
        if result.dtype == self.module.bfloat16:
            return result.cpu().view(self.module.int16).numpy().view(ml_dtypes.bfloat16)
        return result.cpu().numpy()

    def laid_out(self, host, random):
        """The same values in random strides: permuted, and perhaps with holes or reversed."""
        order = [int(axis) for axis in random.permutation(host.ndim)]
        stored = host.transpose(order)
        step = int(random.choice([1, 1, 2] if self.library == "torch" else [1, 1, 2, -1]))
        if host.ndim != 0 and step != 1:
            x = self.make(stored.repeat(2, -1) if step == 2 else stored[..., ::-1])[..., ::step]
        else:
            x = self.make(stored)
        back = [order.index(axis) for axis in range(host.ndim)]
        return x.permute(back) if self.library == "torch" else x.transpose(back)


def random_values(random, shape, type_name):
    """With many ties, and the values at the edges of the type."""
    dtype = np.dtype(type_name)
    spread = random.choice([2, 10, 100])
    if type_name == "bool":
        return random.integers(0, 2, shape).astype(dtype)
    if type_name in FLOATS:
        values = np.array(random.standard_normal(shape) * spread).round(random.integers(0, 3)).astype(dtype)
        edges = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
    else:
        values = np.array(random.integers(-spread, spread, shape)).astype(dtype)
        edges = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    chosen = np.array(random.random(shape) < random.choice([0, 0.05, 0.6]))
    values[chosen] = random.choice(edges, chosen.sum())
    return values


def random_shape(random):
    shape = [int(random.choice([1, 2, 3, 5, 17])) for _ in range(random.integers(1, 5))]
    shape[random.integers(len(shape))] = int(
        random.choice([0, 1, 7, 33, 300, 2500 if len(shape) < 3 else 64])
    )
    return tuple(shape)


def random_problem(random, kind, type_name):
    """A host array, the same values as an array of this kind, and an axis."""
    host = random_values(random, random_shape(random), type_name)
    axis = None if random.random() < 0.15 else int(random.integers(-host.ndim, host.ndim))
    return host, kind.laid_out(host, random), axis


def random_offsets(random):
    lengths = random.choice([0, 0, 1, 3, 20, 400], random.integers(0, 30))
    return np.concatenate([[0], lengths.cumsum()]).astype(np.int64)


def wide(host):
    """The same values, in a type that NumPy and SciPy can compare."""
    if host.dtype.name in FLOATS:
        return host.astype(np.float64)
    return host.astype(np.uint8) if host.dtype == bool else host


def order_key(host, descending):
    """NumPy sorts this ascending as rowsort sorts the values in that direction."""
    host = wide(host)
    return host if not descending else -host if host.dtype.kind == "f" else ~host


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()
