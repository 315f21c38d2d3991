"""Each kind of dataset that a job writes is checked."""

import h5py
import numpy as np
import pytest
from harness import refused, run, sort
from matrices import write

AGAINST = ["verify", "out.h5", "--against", "in.h5", "--recorded"]


@pytest.fixture(autouse=True)
def uneven_rows():
    with h5py.File("in.h5", "w") as file:
        file["keys"] = np.array([5, 1, 4, 1, 9, np.nan, 2, 8, 3], "f4")
        file["tag"] = np.arange(9)
        file.update({"rows/ends": [4, 5, 9], "other/group": np.repeat([7, 8, 9], [4, 1, 4])})


def edit(name, where, value):
    with h5py.File("out.h5", "a") as file:
        assert not np.array_equal(file[name][where], value)
        file[name][where] = value


PAD = "--offsets rows/ends --top 3 --leave other --pad 7 --mask real --indices order --carry tag"
GROUPS = "--group-by other/group --quantiles 0.5,0.1 --only"


@pytest.mark.parametrize("memory", ["2G", "64"])
@pytest.mark.parametrize(
    ("options", "name", "where", "value", "fault"),
    [
        (PAD, "tag", (1, 2), 0, "position 2: /tag should hold the padding"),
        (PAD, "order", (1, 1), 0, "position 1: /order should hold the padding"),
        (PAD, "real", (1, 1), True, "/real should hold false"),
        (PAD, "real", (2, 2), False, "/real should hold true"),
        (GROUPS, "keys", (0, 0), 2.5000002, "row 0 of /keys is wrong at position 0"),
        (GROUPS, "keys", (2, 0), 5.5, "row 2 "),
        (GROUPS, "keys", (1, 1), np.nan, "row 1 "),
        (GROUPS, "other/group", 1, 7, "/other/group differs"),
        ("--offsets rows/ends --write-ranks ranks", "ranks", 1, 1, "row 0 "),
        ("--offsets rows/ends --write-ranks ranks", "ranks", 5, 4, "row 2 "),
        ("--offsets rows/ends --write-ranks ranks --ties ordinal", "ranks", [1, 3], [2, 1], "row 0 "),
        ("--group-by other/group --top 2 --write-offsets new --only", "new", 2, 4, "/new should hold 3 at 2"),
    ],
)
def test_a_changed_result(memory, options, name, where, value, fault):
    sort("--key", "keys", *options.split())
    run(*AGAINST, "--memory", memory)
    edit(name, where, value)
    assert fault in refused(*AGAINST, "--memory", memory, status=1)


def test_counts_in_a_compound():
    write(keys=[3, 2, 1, 6, 5, 4], rows=np.array([(1, 10), (5, 20)], "i4, i4"))
    sort("--key", "keys", "--counts", "rows/f0", "--top", 2)
    run(*AGAINST)
    edit("rows", 1, np.array((2, 21), "i4, i4"))
    assert "other members of /rows" in refused(*AGAINST, status=1)
    edit("rows", 1, np.array((3, 20), "i4, i4"))
    assert "row 1 of /keys should have the length 2" in refused(*AGAINST, status=1)


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ("--top 2", "rank"),
        ("--quantiles 0.1,0.9", "quantile"),
        ("--offsets rows/ends --top 2", "rank"),
        ("--offsets rows/ends --top 2 --pad 0", "row"),
    ],
)
def test_a_new_scale(options, scale):
    with h5py.File("in.h5", "a") as file:
        file["tag"].make_scale("time")
        file["keys"].dims[0].attach_scale(file["tag"])
    sort("--key", "keys", "--only", *options.split())
    run(*AGAINST)
    edit(scale, 1, 5)
    assert f"/{scale} should hold" in refused(*AGAINST, status=1)


@pytest.mark.parametrize("memory", ["2G", "64"])
@pytest.mark.parametrize(
    ("options", "name", "where", "value", "fault"),
    [
        (PAD.replace("7", "0"), "keys", (0, 1), 0, "row 0 of /keys is out of order at position 1"),
        (GROUPS, "keys", (2, 1), 4, "quantile 0.5 that is below its quantile 0.1"),
        ("--offsets rows/ends --write-ranks ranks", "ranks", 0, 3, "row 0 "),
    ],
)
def test_without_the_input(memory, options, name, where, value, fault):
    sort("--key", "keys", *options.split())
    line = ["verify", "out.h5", "--recorded", "--memory", memory]
    run(*line)
    edit(name, where, value)
    assert fault in refused(*line, status=1)


@pytest.mark.parametrize(("labels", "other"), [([10, 20], 30), (["a", "b"], "c")])
def test_a_scale_that_only_keeps(labels, other):
    with h5py.File("in.h5", "w") as file:
        file.update(keys=[[2, 1], [4, 3]], station=labels)
        file["station"].make_scale()
        file["keys"].dims[0].attach_scale(file["station"])
    sort("--key", "keys", "--only")
    run(*AGAINST)
    edit("station", 1, other)
    assert "/station differs" in refused(*AGAINST, status=1)
