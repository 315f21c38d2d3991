"""sort, argsort, top_k and sort_by, against NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from kinds import (
    SEEDS,
    TYPES,
    assert_same_bits,
    order_key,
    random_offsets,
    random_problem,
    random_values,
    wide,
)

import rowsort


def stable_order(host, axis, descending):
    return np.argsort(order_key(host, descending), axis, kind="stable")


def take(host, indices, axis):
    return host.ravel()[indices] if axis is None else np.take_along_axis(host, indices, axis)


@pytest.mark.parametrize("type_name", TYPES)
def test_sort_and_argsort(kind, type_name):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        host, x, axis = random_problem(random, kind, type_name)
        descending, index_dtype = bool(random.integers(2)), str(random.choice(["int32", "int64"]))
        order = stable_order(host, axis, descending)
        indices = rowsort.argsort(x, axis=axis, descending=descending, index_dtype=index_dtype)
        assert_same_bits(kind.host(indices), order.astype(index_dtype))
        values = kind.host(rowsort.sort(x, axis=axis, descending=descending))
        assert (values.dtype, values.shape) == (host.dtype, order.shape)
        np.testing.assert_array_equal(wide(values), wide(take(host, order, axis)))
        assert_same_bits(kind.host(x), host)


@pytest.mark.parametrize("type_name", TYPES)
def test_top_k(kind, type_name):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        host, x, axis = random_problem(random, kind, type_name)
        mode = str(random.choice(["largest", "smallest"]))
        order = stable_order(host, axis, mode == "largest")
        length = order.shape[axis or 0]
        k = min(length, int(random.choice([0, 1, 2, 10, length // 2, length])))
        order = order.take(np.arange(k), axis or 0)
        values, indices = rowsort.top_k(x, k, axis=axis, mode=mode)
        assert_same_bits(kind.host(indices), order)
        assert_same_bits(kind.host(values), take(host, order, axis))


def test_sort_by(kind):
    for seed in range(4 * SEEDS):
        random = np.random.default_rng(seed)
        first, _, axis = random_problem(random, kind, random.choice(TYPES))
        key_count = int(random.integers(1, 4))
        hosts = [first, *(random_values(random, first.shape, random.choice(TYPES)) for _ in range(key_count))]
        # With one seed for all, the columns share their layout.
        layouts = [seed] * len(hosts) if seed % 2 else random.integers(100, size=len(hosts))
        columns = [kind.laid_out(h, np.random.default_rng(s)) for h, s in zip(hosts, layouts, strict=True)]
        descending = tuple(bool(one) for one in random.integers(2, size=key_count))
        keys = [order_key(host, one) for host, one in zip(hosts, descending, strict=False)]
        order = np.lexsort([key.ravel() if axis is None else key for key in keys[::-1]], axis or 0)
        results = rowsort.sort_by(tuple(columns[:-1]), columns[-1], axis=axis, descending=descending)
        for result, host in zip(results, hosts, strict=True):
            assert_same_bits(kind.host(result), take(host, order, axis))


@pytest.mark.parametrize("axis", [0, -1, None])
def test_a_field_may_have_further_axes(kind, axis):
    random = np.random.default_rng(0)
    key, vectors = random.random((20, 30)), random.random((20, 30, 3), np.float32)
    order = stable_order(key, axis, False)
    _, moved, nothing = rowsort.sort_by(
        kind.laid_out(key, random), kind.make(vectors), kind.make(vectors[..., :0]), axis=axis
    )
    assert_same_bits(kind.host(moved), np.stack([take(vectors[..., i], order, axis) for i in range(3)], -1))
    assert tuple(nothing.shape) == (*order.shape, 0)


def test_uneven_rows(kind):
    for seed in range(2 * SEEDS):
        random = np.random.default_rng(seed)
        offsets, descending = random_offsets(random), bool(random.integers(2))
        host = random_values(random, offsets[-1], random.choice(TYPES))
        given = [offsets.tolist(), offsets, kind.make(offsets), kind.make(offsets.astype(np.int32))][seed % 4]
        x, options = kind.laid_out(host, random), {"offsets": given, "descending": descending}
        k = int(random.choice([0, 1, 5, 30, 500]))
        order, sources = np.empty(len(host), np.int64), np.empty(len(host), np.int64)
        top_values, top_indices = (
            np.zeros((len(offsets) - 1, k), host.dtype),
            np.full((len(offsets) - 1, k), -1),
        )
        for row, (start, end) in enumerate(pairwise(offsets)):
            order[start:end] = stable_order(host[start:end], 0, descending)
            sources[start:end] = start + order[start:end]
            top_indices[row, : end - start] = order[start:end][:k]
            top_values[row, : end - start] = host[sources[start:end][:k]]

        assert_same_bits(kind.host(rowsort.argsort(x, **options)), order)
        np.testing.assert_array_equal(wide(kind.host(rowsort.sort(x, **options))), wide(host[sources]))
        assert_same_bits(
            kind.host(rowsort.sort_by(x, kind.make(np.arange(len(host))), **options)[1]), sources
        )
        values, indices = rowsort.top_k(x, k, offsets=given, mode="largest" if descending else "smallest")
        assert_same_bits(kind.host(values), top_values)
        assert_same_bits(kind.host(indices), top_indices)


def test_an_array_without_axes_is_one_row(kind):
    x = kind.make(np.float32(5))
    assert_same_bits(kind.host(rowsort.sort(x)), np.array(5, np.float32))
    assert_same_bits(kind.host(rowsort.sort(x, axis=None)), np.array([5], np.float32))
    assert_same_bits(kind.host(rowsort.argsort(x)), np.array(0))
    assert_same_bits(kind.host(rowsort.rank(x)), np.array(1, np.float32))
    assert_same_bits(kind.host(rowsort.nanquantile(x, 0.3)), np.array(5, np.float32))
    assert [kind.host(one).tolist() for one in rowsort.top_k(x, 1)] == [5, 0]
    assert [kind.host(one).tolist() for one in rowsort.sort_by(x, x)] == [5, 5]


def test_repeated_elements(kind):
    x = kind.module.broadcast_to(kind.make(np.array([3, 1, 2])), (2, 3))
    assert kind.host(rowsort.sort(x)).tolist() == [[1, 2, 3]] * 2
    assert kind.host(rowsort.argsort(x, axis=0)).tolist() == [[0] * 3, [1] * 3]
