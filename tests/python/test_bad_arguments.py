"""Bad arguments raise TypeError or ValueError with the cause."""

import inspect

import numpy as np
import pytest
from kinds import SEEDS

import rowsort

# Each takes a matrix of shape (3, 4) and a vector of 5.
REFUSALS = [
    (ValueError, "axis 2 is out of bounds", lambda m, v: rowsort.sort(m, axis=2)),
    (TypeError, "axis must be an integer", lambda m, v: rowsort.sort(m, axis=1.0)),
    (TypeError, "descending must be True or False", lambda m, v: rowsort.argsort(m, descending="no")),
    (ValueError, "index_dtype", lambda m, v: rowsort.argsort(m, index_dtype=np.float32)),
    (ValueError, "k is 5; .* 0 to 4", lambda m, v: rowsort.top_k(m, 5)),
    (ValueError, "k is -1", lambda m, v: rowsort.top_k(m, -1)),
    (ValueError, "k is 1000", lambda m, v: rowsort.top_k(v, 10**30, offsets=[0, 5])),
    (TypeError, "k must be an integer", lambda m, v: rowsort.top_k(m, 2.0)),
    (ValueError, "mode must be one of", lambda m, v: rowsort.top_k(m, 1, mode="max")),
    (ValueError, "from 0 to 1", lambda m, v: rowsort.nanquantile(m, [0.5, 50])),
    (ValueError, "from 0 to 1", lambda m, v: rowsort.nanquantile(m, np.nan)),
    (TypeError, "q must be", lambda m, v: rowsort.nanquantile(m, "median")),
    (ValueError, "method must be one of", lambda m, v: rowsort.nanquantile(m, 0.5, method="mean")),
    (ValueError, "twice", lambda m, v: rowsort.nanquantile(m, 0.5, axis=(1, -1))),
    (ValueError, "keepdims", lambda m, v: rowsort.nanquantile(v, 0.5, offsets=[0, 5], keepdims=True)),
    (ValueError, "needs groups", lambda m, v: rowsort.quantile(v, 0.5, window=3)),
    (ValueError, "must be odd", lambda m, v: rowsort.quantile(v, 0.5, groups=range(5), window=2)),
    (ValueError, "need one axis", lambda m, v: rowsort.quantile(m, 0.5, groups=range(12))),
    (ValueError, "4 labels for an axis of 3", lambda m, v: rowsort.quantile(m, 0.5, axis=0, groups=range(4))),
    (TypeError, "groups must be integers", lambda m, v: rowsort.quantile(v, 0.5, groups=v)),
    (ValueError, "with offsets", lambda m, v: rowsort.quantile(v, 0.5, groups=range(5), offsets=[0, 5])),
    (ValueError, "dtype must be float32 or float64", lambda m, v: rowsort.rank(m, dtype="int64")),
    (ValueError, "ties must be one of", lambda m, v: rowsort.rank(m, ties="first")),
    (ValueError, "1-D array", lambda m, v: rowsort.sort(m, offsets=[0, 3])),
    (ValueError, "from 0 to the length", lambda m, v: rowsort.sort(v, offsets=[2, 5])),
    (ValueError, "from 0 to the length", lambda m, v: rowsort.sort(v, offsets=[0, 4])),
    (ValueError, "from 0 to the length", lambda m, v: rowsort.sort(v, offsets=[0, 6])),
    (ValueError, "decrease at row 1", lambda m, v: rowsort.sort(v, offsets=[0, 9, 5])),
    (ValueError, "leading 0", lambda m, v: rowsort.sort(v, offsets=[])),
    (ValueError, "1-D", lambda m, v: rowsort.sort(v, offsets=m)),
    (TypeError, "integers", lambda m, v: rowsort.sort(v, offsets=v)),
    (ValueError, "at least one key", lambda m, v: rowsort.sort_by((), v)),
    (ValueError, "the limit is 8", lambda m, v: rowsort.sort_by((v,) * 9)),
    (ValueError, "field 0 has the shape", lambda m, v: rowsort.sort_by(v, m)),
    (ValueError, "key 1 has the shape", lambda m, v: rowsort.sort_by((m, m.T))),
    (ValueError, "1 values for 2 keys", lambda m, v: rowsort.sort_by((v, v), descending=(True,))),
    (TypeError, "cannot order .*complex", lambda m, v: rowsort.sort(m * 1j)),
]


@pytest.mark.parametrize(("error", "words", "call"), REFUSALS, ids=[refusal[1] for refusal in REFUSALS])
def test_refusal(kind, error, words, call):
    with pytest.raises(error, match=words):
        call(kind.make(np.ones((3, 4))), kind.make(np.ones(5)))


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ({2, 1}, "object"),
        (np.array([2, None]), "object"),
        (np.array(["b", "a"]), "cannot order"),
        (np.ones(2, np.longdouble), "cannot order"),
        (np.ma.masked_equal([2, 1], 1), "mask"),
    ],
)
def test_arrays_that_cannot_be_sorted(x, words):
    with pytest.raises(TypeError, match=words):
        rowsort.sort(x)


def test_other_refusals():
    with pytest.raises(TypeError, match="object"):
        rowsort.sort_by(np.ones(2), np.array([2, None]))
    with pytest.raises(TypeError, match="not float16"):
        rowsort.nanquantile(np.zeros(2), np.float16(0.1))
    with pytest.raises(ValueError, match="at least 1"):
        rowsort.set_num_threads(0)


def test_odd_arguments_give_a_result_or_one_of_the_two_errors():
    oddities = [
        None,
        True,
        -1,
        0,
        1,
        3,
        2**63,
        -(2**70),
        0.5,
        np.nan,
        "min",
        b"",
        (),
        [0, 3],
        [[0], [1, 2]],
        {},
    ]
    oddities += [(0, 1), int, object(), np.float32(1), np.empty(0), np.ones((0, 3)), np.arange(3), np.eye(3)]
    oddities += [np.array([0, 2**63, 3], np.uint64), np.empty(3, "V0"), np.zeros(3, "i4,f4"), np.array("a")]
    functions = [
        rowsort.sort,
        rowsort.argsort,
        rowsort.sort_by,
        rowsort.top_k,
        rowsort.nanquantile,
        rowsort.median,
        rowsort.rank,
    ]
    random, outcomes = np.random.default_rng(0), set()

    def pick():
        return oddities[random.integers(len(oddities))]

    for _ in range(200 * SEEDS):
        function = functions[random.integers(len(functions))]
        parameters = inspect.signature(function).parameters.values()
        others = [pick() for one in parameters if one.kind != one.KEYWORD_ONLY][1:]
        options = {
            one.name: pick() for one in parameters if one.kind == one.KEYWORD_ONLY and random.random() < 0.3
        }
        try:
            function(pick() if random.random() < 0.5 else np.arange(3.0), *others, **options)
            outcomes.add("result")
        except (TypeError, ValueError):
            outcomes.add("error")
    assert outcomes == {"result", "error"}
