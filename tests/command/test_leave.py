"""--leave, against the options that move."""

import h5py
import pytest
from harness import refused
from whole_records import read, sort, write

MOVED, KEPT = [20, 30, 10], [10, 20, 30]


@pytest.mark.parametrize(
    ("options", "own", "inner"),
    [
        ("--leave /", KEPT, KEPT),
        ("--leave / --carry t", MOVED, KEPT),
        ("--leave / --carry-all t", MOVED, MOVED),
        ("--leave t --carry-all t", MOVED, MOVED),
        ("--leave t/inner --carry-all /", MOVED, KEPT),
        ("--leave t --leave t/inner/b --carry t/inner/b", KEPT, MOVED),
    ],
)
def test_the_deeper_path_wins_and_on_a_tie_the_one_that_moves(options, own, inner):
    write(t__key=[3, 1, 2], t__a=KEPT, t__inner__b=KEPT)
    sort("--key", "t/key", *options.split())
    assert (read("t/a").tolist(), read("t/inner/b").tolist()) == (own, inner)


def test_a_name_with_an_at_sign_is_a_path_before_it_is_an_attribute():
    write(key=[3, 1, 2], **{"a@b": KEPT})
    with h5py.File("in.h5", "a") as file:
        file["a@b"].attrs["c@d"] = file.attrs["note"] = 1
    sort("--key", "key", "--leave", "a@b", "--leave", "a@b@c@d", "--leave", "@note")
    assert read("a@b").tolist() == KEPT
    assert "/key has no attribute 'x'" in refused("sort", "in.h5", "-o", "x.h5", "--leave", "key@x")
