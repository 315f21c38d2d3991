"""nanquantile against NumPy, and rank against SciPy."""

from itertools import pairwise

import numpy as np
import pytest
from kinds import (
    FLOATS,
    SEEDS,
    TYPES,
    assert_same_bits,
    order_key,
    random_offsets,
    random_problem,
    random_values,
    wide,
)
from scipy.stats import rankdata

import rowsort

METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]
TIES = ["average", "min", "max", "dense", "ordinal"]

pytestmark = pytest.mark.filterwarnings("ignore:All-NaN slice", "ignore:Mean of empty slice")


def expected_ranks(row, ties, descending):
    """SciPy ranks the distinct values' numbers, since it would round large integers."""
    ranks, is_number = np.full(len(row), np.nan, np.float32), ~np.isnan(wide(row))
    ranks[is_number] = rankdata(
        np.unique(order_key(row[is_number], descending), return_inverse=True)[1], ties
    )
    return ranks


@pytest.mark.parametrize("type_name", TYPES)
def test_quantiles(kind, type_name):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        host, _, axis = random_problem(random, kind, type_name)
        if host.size == 0:
            continue
        if type_name in FLOATS:
            host[np.isinf(wide(host))] = np.nan  # next to an infinity, NumPy gives NaN
        if seed % 4 == 0:
            axis = tuple(int(one) for one in random.permutation(host.ndim)[: random.integers(1, 4)])
        if isinstance(axis, int | tuple):  # NumPy takes rows with NaNs one by one, so keep few
            reduced = np.array(axis) % host.ndim
            host = host[tuple(slice(None if a in reduced.flat else 4) for a in range(host.ndim))]
        q = [0.5, [0, 1, 0.25], random.random(4).tolist(), random.random((2, 2))][random.integers(4)]
        options = {"axis": axis, "method": str(random.choice(METHODS)), "keepdims": bool(random.integers(2))}
        # NumPy's nanquantile misplaces the axes of a matrix of quantiles.
        expected = np.nanquantile(host.astype(np.float64), np.ravel(q), **options)
        expected = expected.reshape(np.shape(q) + expected.shape[1:]) + 0.0
        actual = kind.host(rowsort.nanquantile(kind.laid_out(host, random), q, **options))
        assert actual.dtype == (np.float32 if type_name in FLOATS[:3] else np.float64)
        np.testing.assert_array_equal(actual, expected.astype(actual.dtype), strict=True)


def test_quantiles_at_the_edges(kind):
    x = kind.make(np.array([[1, np.inf], [np.inf, np.inf], [-np.inf, np.inf], [np.nan, np.nan]]))
    np.testing.assert_array_equal(
        kind.host(rowsort.nanquantile(x, kind.make(np.array([0, 0.5])), axis=1)),
        [[1, np.inf, -np.inf, np.nan], [np.inf, np.inf, np.nan, np.nan]],
    )
    empty = kind.make(np.empty((3, 0)))
    np.testing.assert_array_equal(
        kind.host(rowsort.nanquantile(empty, 0.5, axis=1)), np.full(3, np.nan), strict=True
    )
    assert tuple(rowsort.nanquantile(empty, [0.1, 0.5], axis=0).shape) == (2, 0)
    assert tuple(rowsort.nanquantile(x, [], axis=1).shape) == (0, 4)


@pytest.mark.parametrize("type_name", TYPES)
def test_ranks(kind, type_name):
    for seed in range(SEEDS // 2):
        random = np.random.default_rng(seed)
        host, x, axis = random_problem(random, kind, type_name)
        ties, descending = str(random.choice(TIES)), bool(random.integers(2))
        actual = kind.host(rowsort.rank(x, axis=axis, ties=ties, descending=descending))
        rows = host.ravel() if axis is None else host
        assert actual.shape == rows.shape
        rows, actual = np.moveaxis(rows, axis or 0, -1), np.moveaxis(actual, axis or 0, -1)
        for row in list(np.ndindex(rows.shape[:-1]))[:: 1 + rows[..., :1].size // 20]:
            assert_same_bits(actual[row], expected_ranks(rows[row], ties, descending))


def test_ranks_of_long_rows_are_float64(kind):
    length = 2**23 + 1
    ranks = kind.host(rowsort.rank(kind.make(np.arange(length, dtype=np.int32))))
    assert_same_bits(ranks, np.arange(1.0, length + 1))


def test_uneven_rows(kind):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        offsets, ties = random_offsets(random), str(random.choice(TIES))
        host = random_values(random, offsets[-1], "float64")
        host[np.isinf(host)] = np.nan
        x, given, q = kind.make(host), kind.make(offsets), [0.9, 0.2]
        quantiles = kind.host(rowsort.nanquantile(x, q, offsets=given))
        ranks = kind.host(rowsort.rank(x, ties=ties, offsets=given))
        assert quantiles.shape == (2, len(offsets) - 1)
        for row, (start, end) in enumerate(pairwise(offsets)):
            np.testing.assert_array_equal(quantiles[:, row], np.nanquantile(host[start:end], q))
            assert_same_bits(ranks[start:end], expected_ranks(host[start:end], ties, False))
