"""What a sort should give, worked out with NumPy from the same options."""

import argparse
import contextlib
import ctypes
import re

import h5py
import numpy as np
from harness import sort

with contextlib.suppress(ImportError):
    import hdf5plugin  # noqa: F401  (importing it registers its filters)


def parse(options):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--key", dest="keys", action="append", type=lambda path: (path, False))
    parser.add_argument("--key-desc", dest="keys", action="append", type=lambda path: (path, True))
    for name in ("carry", "leave", "missing"):
        parser.add_argument(f"--{name}", action="append", default=[])
    for name in ("descending", "raw", "only", "to-soa"):
        parser.add_argument(f"--{name}", action="store_true")
    parser.add_argument("--indices")
    parser.add_argument("--index-type", default="int32")
    parser.add_argument("--offsets")
    parser.add_argument("--axis", type=int, default=-1)
    parser.add_argument("--top", type=int)
    parser.add_argument("--shuffle", type=int)
    parsed = parser.parse_known_args([str(option) for option in options])[0]
    parsed.keys = parsed.keys or [("keys", False)]
    return parsed


def stored_bytes(dataset):
    """With no conversion, and a last axis for the bytes of an element."""
    stored_type = dataset.id.get_type()
    data = np.zeros(dataset.shape, f"V{stored_type.get_size()}")
    if data.size:
        dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, data, stored_type)
    return data.reshape(-1).view("u1").reshape(*dataset.shape, stored_type.get_size())


def select(file, path):
    """The dataset that a key's path leads into, and the key's values."""
    steps = []
    while path not in file:
        path, member, component = re.fullmatch(r"(.*)(?:/([^/]*[^]/])|\[(\d+)\])", path).groups()
        steps.insert(0, member or (..., int(component)))
    values = file[path][...]
    for step in steps:
        values = values[step]
    return path, values


def ranks_of(values, attributes, missing, descending):
    """Small integers in the wanted order, which are equal for equal keys."""
    gap = np.isnan(values) if values.dtype.kind == "f" else np.zeros(values.shape, bool)
    marks = [mark for name in ("_FillValue", "missing_value") for mark in np.ravel(attributes.get(name, []))]
    for mark in [*marks, *(float(text) if values.dtype.kind == "f" else int(text) for text in missing)]:
        gap |= values == np.array(mark).astype(values.dtype)
    if values.dtype.kind == "i" and attributes.get("_Unsigned") in ("true", b"true"):
        values = values.astype(f"u{values.itemsize}")
    ranks = np.unique(np.where(gap, values.dtype.type(0), values), return_inverse=True)[1].reshape(
        values.shape
    )
    return np.where(gap, values.size + 1, -ranks if descending else ranks)


def shuffle_keys(count, seed):
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes, xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64
    return np.array([xxh3(place.to_bytes(8, "little"), 8, seed) for place in range(count)], "u8")


def moving_paths(file, job, key_paths, shape):
    paths = list(key_paths)
    for name in job.carry:
        if isinstance(file[name], h5py.Dataset):
            paths.append(name)
            continue
        staying = [
            file[path] for path in [*job.leave, *([select(file, job.offsets)[0]] if job.offsets else [])]
        ]
        for member, item in file[name].items():
            fits = isinstance(item, h5py.Dataset) and item.shape[: len(shape)] == shape
            if fits and not item.is_scale and item not in staying:
                paths.append(f"{name}/{member}")
    return paths


def order_uneven(ranks, ends, top):
    """Where each kept element comes from, in its dataset and in its row, and the new offsets."""
    ends = ends.astype("i8")
    lengths = np.diff(ends, prepend=0)
    starts = np.repeat(ends - lengths, lengths)
    order = np.lexsort([*reversed(ranks), starts])
    kept = np.arange(order.size) - starts < (top or order.size)
    return order[kept], (order - starts)[kept], np.cumsum(np.minimum(lengths, top or order.size))


def check_moved(result, dataset, path, wanted, job):
    stored_type = dataset.id.get_type()
    if job.to_soa and dataset.dtype.names:
        assert list(result[path]) == list(dataset.dtype.names)
        for name, (member_type, offset) in dataset.dtype.fields.items():
            assert np.array_equal(
                stored_bytes(result[path][name]), wanted[..., offset : offset + member_type.itemsize]
            )
    else:
        assert result[path].id.get_type() == stored_type
        assert np.array_equal(stored_bytes(result[path]), wanted), path


def check_lone_floats(found, wanted, ranks, job, axis):
    """Equal values may come in any order of their bits."""
    assert found.dtype == wanted.dtype
    assert np.array_equal(ranks(found), ranks(wanted))
    if not job.top:
        bits = f"u{found.itemsize}"
        assert np.array_equal(np.sort(found.view(bits), axis), np.sort(wanted.view(bits), axis))


def is_plain(dataset):
    return dataset.id.get_type().get_class() == h5py.h5t.FLOAT or not dataset.dtype.hasobject


def check_untouched(original, result, changed):
    def check(name, item):
        if isinstance(item, h5py.Dataset) and item not in changed and item.shape and is_plain(item):
            try:
                wanted = stored_bytes(item)
            except OSError:
                assert result[name].id.get_storage_size() == item.id.get_storage_size()
            else:
                assert np.array_equal(stored_bytes(result[name]), wanted), name
        if not (item in changed and isinstance(result[name], h5py.Group)):
            assert set(item.attrs) - {"rowsort"} <= set(result[name].attrs), name

    original.visititems(check)


def check_sorted(*options, source="in.h5", output="out.h5"):
    job = parse(options)
    with h5py.File(source) as original, h5py.File(output) as result:
        keys = [select(original, path) for path, _ in job.keys]

        def rank_key(k, values):
            attributes = {} if job.raw else original[keys[k][0]].attrs
            return ranks_of(
                values, attributes, job.missing if k == 0 else [], job.keys[k][1] or job.descending
            )

        ranks = [rank_key(k, values) for k, (_, values) in enumerate(keys)]
        if job.shuffle is not None:
            ranks = [shuffle_keys(len(ranks[0]), job.shuffle)]
        axis = job.axis % ranks[0].ndim
        paths = moving_paths(original, job, [path for path, _ in keys], ranks[0].shape)
        changed = [original[path] for path in paths]
        if job.offsets:
            offsets_path, ends = select(original, job.offsets)
            order, indices, new_ends = order_uneven(ranks, ends, job.top)
            assert np.array_equal(select(result, job.offsets)[1], new_ends)
            assert result[offsets_path].dtype == original[offsets_path].dtype
            changed += [original[offsets_path]] if job.top else []
        else:
            order = np.lexsort(ranks[::-1], axis) if ranks[0].size else ranks[0]
            order = indices = order[(slice(None),) * axis + (slice(job.top),)]
        lone = len(paths) == 1 and not job.indices and original[paths[0]].shape == ranks[0].shape
        if lone and original[paths[0]].dtype.kind == "f":
            wanted = np.take_along_axis(keys[0][1], order, axis)
            check_lone_floats(result[paths[0]][...], wanted, lambda values: rank_key(0, values), job, axis)
            assert np.array_equal(result[paths[0]][...], wanted, equal_nan=True)
            paths = []
        for path in paths:
            stored = stored_bytes(original[path])
            spread = order.reshape(order.shape + (1,) * (stored.ndim - order.ndim))
            check_moved(result, original[path], path, np.take_along_axis(stored, spread, axis), job)
        if job.indices:
            assert result[job.indices].dtype == job.index_type
            assert np.array_equal(result[job.indices][...], indices)
        if not job.only:
            check_untouched(original, result, changed)


def sort_and_check(*options, source="in.h5", output="out.h5", **how):
    result = sort(*options, source=source, output=output, **how)
    check_sorted(*options, source=source, output=output)
    return result
