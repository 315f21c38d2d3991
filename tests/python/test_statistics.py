"""Quantiles against NumPy, and rank against SciPy."""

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

PICKING_METHODS = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
METHODS = [*PICKING_METHODS, "linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf"]
METHODS += ["hazen", "weibull", "median_unbiased", "normal_unbiased"]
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
        name = "quantile" if seed % 3 == 0 else "nanquantile"
        is_exact = type_name in ("int64", "uint64") and options["method"] in PICKING_METHODS
        # NumPy's nanquantile misplaces the axes of a matrix of quantiles.
        expected = getattr(np, name)(host if is_exact else host.astype(np.float64), np.ravel(q), **options)
        expected = expected.reshape(np.shape(q) + expected.shape[1:])
        actual = kind.host(getattr(rowsort, name)(kind.laid_out(host, random), q=q, **options))
        assert actual.dtype == (type_name if is_exact else "f4" if type_name in FLOATS[:3] else "f8")
        np.testing.assert_array_equal(actual, expected.astype(actual.dtype), strict=True)


@pytest.mark.parametrize("method", METHODS)
def test_places_are_found_in_the_type_of_q(kind, method):
    q = np.arange(101, dtype=np.float32) / np.float32(100)
    for length in (1, 2, 5, 10, 11, 100, 101, 2000):
        x = np.arange(length, dtype=np.float64)
        actual = kind.host(rowsort.quantile(kind.make(x), kind.make(q), method=method))
        np.testing.assert_array_equal(actual, np.quantile(x, q, method=method))


def test_an_empty_row_has_no_exact_quantile(kind):
    x = kind.make(np.array([4, 2]))
    with pytest.raises(ValueError, match="a row is empty"):
        rowsort.quantile(x, 0.5, method="lower", offsets=kind.make(np.array([0, 0, 2])))
    with pytest.raises(ValueError, match="a row is empty"):
        rowsort.quantile(x[:0], 0.5, method="lower")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["M8[ns]", ">m8[s]"])
def test_quantiles_of_times(dtype, method):
    times = (1_700_000_000_000_000_000 + np.random.default_rng(0).integers(0, 1000, (3, 20))).astype(dtype)
    q, whole = [0, 0.13, 0.5, 0.77], times.astype(dtype.lstrip(">"))
    times[1, 15:] = times[2] = "NaT"
    expected = np.stack(
        [np.quantile(row, q, method=method) for row in (whole[0], whole[1, :15], times[2])], 1
    )
    np.testing.assert_array_equal(rowsort.nanquantile(times, q, axis=1, method=method), expected)
    assert np.isnat(rowsort.quantile(times, 0.5, axis=1, method=method)).tolist() == [False, True, True]


@pytest.mark.parametrize("type_name", ["int16", "float32", "float64"])
def test_groups_and_windows(kind, type_name):
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        shape, length = (
            random.choice([1, 2, 9], random.integers(3)).tolist(),
            int(random.choice([0, 1, 7, 150])),
        )
        axis, window = int(random.integers(len(shape) + 1)), int(random.choice([1, 3, 15, 10**20 + 1]))
        host = random_values(random, (*shape[:axis], length, *shape[axis:]), type_name).clip(-999, 999)
        labels = np.arange(length) % 12 if seed % 2 else random.integers(-2, 3, length)
        name, method = ["quantile", "nanquantile"][seed // 2 % 2], str(random.choice(METHODS))
        options = {"axis": axis, "method": method, "groups": kind.make(labels), "window": window}
        actual = kind.host(getattr(rowsort, name)(kind.laid_out(host, random), [0.9, 0.2], **options))
        assert actual.shape == (2, *shape[:axis], len(set(labels)), *shape[axis:])
        reach = min(window // 2, length)
        for number, label in enumerate(np.unique(labels)):
            places = (np.flatnonzero(labels == label)[:, None] + np.arange(-reach, reach + 1)).ravel()
            brought = host.take(places[(places >= 0) & (places < length)], axis).astype(np.float64)
            expected = getattr(np, name)(brought, [0.9, 0.2], axis=axis, method=method)
            np.testing.assert_array_equal(actual.take(number, 1 + axis), expected.astype(actual.dtype))


def test_medians(kind):
    x = kind.make(np.array([[1, 4, 2, 8], [3, np.nan, 5, 9]]))
    np.testing.assert_array_equal(kind.host(rowsort.median(x, axis=1)), [3, np.nan])
    assert kind.host(rowsort.nanmedian(x, axis=1, keepdims=True)).tolist() == [[3], [5]]
    assert kind.host(rowsort.nanmedian(x.reshape(-1), offsets=[0, 3, 8])).tolist() == [2, 6.5]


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


def test_ranks_of_a_given_type(kind):
    assert_same_bits(kind.host(rowsort.rank(kind.make([7, 3]), dtype=np.float64)), np.array([2.0, 1.0]))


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
