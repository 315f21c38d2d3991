"""verify finds each kind of fault, and names the first bad row."""

import h5py
import numpy as np
import pytest
from harness import refused, run, sort
from matrices import FIELDS, FLOAT_TYPES, INTEGER_TYPES, awkward, write

AGAINST = ["verify", "out.h5", "--against", "in.h5"]


def edit(name, where, values):
    with h5py.File("out.h5", "a") as file:
        file[name][where] = values


@pytest.fixture
def sorted_pair():
    write(keys=np.tile(np.array([4, 2, 2, 9], "f4"), (100, 1)), tag=np.tile(np.arange(4), (100, 1)))
    sort(*FIELDS)
    run(*AGAINST, *FIELDS)


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_first_row_out_of_order_is_named(sorted_pair, ranks):
    for row in (93, 41, 58):
        edit("keys", (row, 0), 3)
    assert "row 41 " in refused(
        "verify", "out.h5", "--key", "keys", "--batch-size", "64", status=1, ranks=ranks
    )


@pytest.mark.parametrize(
    ("name", "row", "fault"),
    [
        ("keys", [2, 2, 4, 8], "position 3: its key"),
        ("keys", [2, 4, 4, 9], "lacks the key that the input has at position 2"),
        ("tag", [1, 2, 3, 0], "/tag should"),
        ("tag", [2, 1, 0, 3], "/tag should"),
        ("order", [1, 1, 0, 3], "/order should"),
    ],
)
def test_a_row_in_order_but_not_the_inputs(sorted_pair, name, row, fault):
    edit(name, 7, row)
    run("verify", "out.h5", *FIELDS)
    message = refused(*AGAINST, *FIELDS, status=1)
    assert "row 7 " in message and fault in message


def test_the_wrong_direction_shape_or_a_lost_dataset(sorted_pair):
    assert "out of order" in refused(*AGAINST, *FIELDS, "--descending", status=1)
    assert "should be 100 x 2" in refused(*AGAINST, *FIELDS, "--top", "2", status=1)
    assert "/lost" in refused(*AGAINST, "--key", "keys", "--indices", "lost", status=1)


@pytest.mark.parametrize(
    ("top", "row", "right"),
    [
        (5, [-1, -0.0, 0.0, 0.0, 1], True),
        (5, [-1, 0.0, 0.0, -0.0, 1], True),
        (5, [-1, 0.0, -0.0, -0.0, 1], False),
        (5, [-1, -0.0, 0.0, 0.0, 0.0], False),
        (2, [-1, -0.0], True),
        (2, [0.0, 0.0], False),
        (3, [-1, -0.0, -0.0], False),
    ],
)
def test_a_lone_keys_zeros_may_swap_but_not_change(top, row, right):
    write(keys=np.array([[0.0, 1, -0.0, -1, 0.0]]))
    write("out.h5", keys=np.array([row], "f8"))
    run(*AGAINST, "--top", top, status=0 if right else 1)


@pytest.mark.parametrize("seed", range(24))
def test_any_other_choice_of_records_in_order_is_a_fault(seed):
    random = np.random.default_rng(seed)
    keys = awkward(8, (INTEGER_TYPES + FLOAT_TYPES)[seed % 11], seed)[random.integers(0, 4, 8)]
    top = random.integers(1, 9)
    right = picked = np.argsort(keys, kind="stable")[:top]
    while np.array_equal(picked, right):
        picked = right.copy()
        picked[random.integers(top)] = random.integers(8)
        picked = picked[np.argsort(keys[picked], kind="stable")]
    write(keys=keys, tag=np.arange(8))
    for chosen, status in ((right, 0), (picked, 1)):
        write("out.h5", keys=keys[chosen], tag=chosen)
        run(*AGAINST, "--key", "keys", "--carry", "tag", "--top", top, status=status)


def test_wrong_offsets_after_top():
    write(keys=[3, 2, 1, 6, 5, 4], ends=[0, 3, 6])
    options = ["--key", "keys", "--offsets", "ends", "--top", "2"]
    sort(*options)
    run(*AGAINST, *options)
    edit("ends", 1, 1)
    assert "row 0 " in refused(*AGAINST, *options, status=1)


def test_a_gap_before_a_value_is_out_of_order():
    write("out.h5", keys=np.array([[1, 2, np.nan], [np.nan, 1, 2]]))
    assert "row 1 " in refused("verify", "out.h5", status=1)


def test_sort_with_verify_gives_no_name_to_a_wrong_output():
    write(keys=np.arange(1000, 0, -1).reshape(10, 100))
    line = ["sort", "in.h5", "-o", "out.h5", "--verify", "--device", "cpu"]
    assert "failed its check" in refused(*line, status=1, fault="pwrite:2:corrupt")


@pytest.mark.parametrize("other", ["u4", "i8"])
def test_indices_of_another_type_are_wrong(other):
    write(keys=np.array([[2.0, 1.0]]))
    sort("--top", 3, "--pad", 0, "--indices", "order")
    with h5py.File("out.h5", "r+") as file:
        file["order"] = file.pop("order")[()].astype(other)
    assert (
        "should be of int32" in run("verify", "out.h5", "--recorded", "--against", "in.h5", status=1).stderr
    )
