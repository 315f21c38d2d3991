"""Inputs for the tests."""

import hashlib
from pathlib import Path

import h5py
import numpy as np

INTEGER_TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
FLOAT_TYPES = ["f2", "f4", "f8"]


def awkward(shape, dtype="i4", seed=0):
    """Random values with many ties, and the type's extremes, zeros and NaNs of both signs."""
    random = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    native = dtype.newbyteorder("=")
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    if dtype.kind == "f":
        special = np.array(
            [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, -1, np.finfo(native).tiny / 4], native
        )
        spread = random.normal(0, 100, shape).astype(native)
    else:
        limits = np.iinfo(native)
        special = np.array([limits.min, limits.max, limits.max - 1, 0, 1, 7], native)
        spread = random.integers(limits.min, limits.max, shape, native, endpoint=True)
    return np.where(random.random(shape) < 0.4, random.choice(special, shape), spread).astype(dtype)


def write(path="in.h5", storage=None, attributes=None, file_options=None, **datasets):
    """Writes each named array. The attributes go on the first."""
    with h5py.File(path, "w", **(file_options or {})) as file:
        for name, data in datasets.items():
            file.create_dataset(name, data=data, **(storage or {}))
        file[next(iter(datasets))].attrs.update(attributes or {})


def write_fields(path="in.h5", shape=(300, 40), storage=None, seed=0):
    """The options that sort it are FIELDS."""
    write(path, storage, keys=awkward(shape, "f4", seed), tag=awkward(shape, "i2", seed + 1))


FIELDS = ["--key", "keys", "--carry", "tag", "--indices", "order"]
GZIP = {"chunks": (7, 16), "compression": "gzip", "shuffle": True}


def read(path, name="keys"):
    with h5py.File(path) as file:
        return file[name][...]


def fingerprint(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest(), Path(path).stat().st_mtime_ns
