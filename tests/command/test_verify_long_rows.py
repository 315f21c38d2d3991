"""Rows that verify must stream, and storage that it must copy first."""

import os

import h5py
import numpy as np
import pytest
from harness import messages, refused, run, sort
from matrices import write

LENGTH = 6000
SMALL = ["--memory", "60K", "--threads", "3", "--batch-size", "2K"]
TAGGED = ["--key", "keys", "--carry", "tag"]


def verify(*options, **how):
    return messages(run("verify", "out.h5", "--against", "in.h5", *SMALL, "--quiet", *options, **how))


def fault(*options, **how):
    return refused("verify", "out.h5", "--against", "in.h5", *SMALL, *options, status=1, **how)


def swap(names, first, second):
    with h5py.File("out.h5", "a") as file:
        for name in names.split():
            file[name][first], file[name][second] = file[name][second], file[name][first]


def random_keys(distinct, shape=LENGTH):
    return np.random.default_rng(0).integers(0, distinct, shape, "i4")


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_stability_of_a_few_keys_is_proved(ranks):
    write(keys=random_keys(7), tag=np.arange(LENGTH))
    sort(*TAGGED)
    assert verify(*TAGGED, ranks=ranks) == []
    swap("tag", 3000, 3001)
    assert "is wrong in /tag" in fault(*TAGGED, ranks=ranks)


def test_it_says_when_too_many_keys_repeat_and_indices_settle_it():
    write(keys=random_keys(1000), tag=np.arange(LENGTH))
    sort(*TAGGED)
    (warning,) = verify(*TAGGED)
    assert "stability was proved only for a sample" in warning
    sort(*TAGGED, "--indices", "order", "--force")
    assert verify("--recorded") == []
    with h5py.File("out.h5") as file:
        tie = 3000 + int(np.argmin(np.diff(file["keys"][3000:])))
    swap("tag order", tie, tie + 1)
    assert "/order should rise among equal keys" in fault("--recorded")


def test_disorder_is_found_at_every_position_around_a_block():
    for position in range(24, 34):
        keys = np.arange(150 * 20)
        keys[[position - 1, position]] = position, position - 1
        write("out.h5", keys=keys)
        assert f"position {position}" in refused("verify", "out.h5", *SMALL[:-1], "1120", status=1)


def test_records_that_change_their_keys():
    write(keys=np.random.default_rng(0).permutation(LENGTH), tag=np.arange(LENGTH))
    sort(*TAGGED)
    assert verify(*TAGGED) == []
    swap("tag", 10, 5000)
    assert "is wrong in /tag" in fault(*TAGGED)


@pytest.mark.parametrize("memory", ["2G", "60K"])
@pytest.mark.parametrize("top", [[], ["--top", LENGTH - 1]])
def test_gaps_in_unstable_order(memory, top):
    keys = random_keys(1000).astype("f4")
    keys[[5, 50, 500, 5000]] = -1, np.nan, -2, -1
    write(keys=keys)
    line = ["verify", "out.h5", "--against", "in.h5", "--memory", memory]
    options = ["--missing", "-1", "--missing", "-2", *top]
    sort(*options)
    run(*line, *options)
    swap("keys", LENGTH - 4, LENGTH - 2)
    assert "row 0 " in refused(*line, *options, status=1)


@pytest.mark.parametrize("indices", [[], ["--indices", "order"]])
def test_top_must_keep_the_first_of_equal_keys(indices):
    keys = random_keys(20)
    write(keys=keys, tag=np.arange(LENGTH))
    options = [*TAGGED, "--top", 1000, *indices]
    sort(*options)
    assert verify(*options) == []
    with h5py.File("out.h5", "a") as file:
        for name in ["tag", *indices[1:]]:
            file[name][-1] = np.flatnonzero(keys == file["keys"][-1])[-1]
    assert "is wrong in /tag" in fault(*options)


@pytest.mark.parametrize("ranks", [1, 2])
def test_one_giant_among_uneven_rows(ranks):
    write(keys=random_keys(5, LENGTH + 12), tag=np.arange(LENGTH + 12), ends=[5, 5, LENGTH + 5, LENGTH + 12])
    options = [*TAGGED, "--offsets", "ends", "--top", 4000]
    sort(*options)
    assert verify(*options, ranks=ranks) == []
    for row, place in ((3, 4006), (2, 2000)):
        swap("tag", place, place + 1)
        assert f"row {row} " in fault(*options, ranks=ranks)


@pytest.mark.parametrize("top", [[], ["--top", 777]])
def test_a_shuffle(top):
    write(keys=np.arange(LENGTH))
    options = ["--key", "keys", "--shuffle", 5, *top]
    sort(*options)
    (warning,) = verify(*options)
    assert "the order was proved only against a sample" in warning
    assert "no order to check" in run("verify", "out.h5", *options).stderr
    swap("keys", 1, 700)
    assert "is wrong in /keys" in fault(*options)
    assert "position 1: /keys should" in refused("verify", "out.h5", "--against", "in.h5", *options, status=1)

    sort(*options, "--indices", "order", "--force")
    assert verify("--recorded") == []
    run("verify", "out.h5", "--recorded")
    swap("keys order", 300, 301)
    assert "out of order at position 301" in fault("--recorded")
    assert "out of order at position 301" in refused("verify", "out.h5", "--recorded", status=1)


@pytest.mark.parametrize("ties", ["average", "min", "max", "dense", "ordinal"])
def test_ranks(ties):
    write(keys=random_keys(1000))
    sort("--write-ranks", "ranks", "--ties", ties, "--key", "keys")
    (warning,) = verify("--recorded")
    assert "ranks were proved for a sample" in warning
    swap("ranks", 0, 2)
    assert "rank" in fault("--recorded")


@pytest.mark.parametrize(
    ("storage", "axis", "env"),
    [
        ({"chunks": (1, 30, 40), "compression": "gzip"}, 0, {}),
        ({"chunks": (1, 30, 40), "compression": "gzip"}, 0, {"ROWSORT_MPI_IO": "1"}),
        ({"chunks": (50, 30, 1)}, 2, {}),
        ({}, 0, {}),
    ],
)
def test_storage_that_crosses_the_rows_goes_through_scratch(storage, axis, env):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("keys", data=random_keys(5, (50, 30, 40)), **storage)
        file.create_dataset("tag", data=np.arange(60000).reshape(50, 30, 40), **storage)
    options = [*TAGGED, "--axis", axis]
    how = {"ranks": 2 if env else 1, "env": env}
    sort(*options)
    os.mkdir("scratch")
    os.utime("scratch", (0, 0))
    assert verify(*options, "--scratch", "scratch", **how) == []
    assert os.path.getmtime("scratch") > 0
    os.rmdir("scratch")
    assert verify(*options, **how) == []
    assert sorted(os.listdir()) == ["in.h5", "out.h5"]
    with h5py.File("out.h5", "a") as file:
        file["tag"][20, 10, 30] += 1
    assert f"row {430 if axis == 0 else 610} " in fault(*options, **how)


@pytest.mark.parametrize("compress", ["none", "gzip:1"])
def test_a_changed_shard(compress):
    write(keys=random_keys(1000, (4000, 100)))
    sort("--shards", "--compress", compress, "--batch-size", "200K")
    run("verify", "out.h5", "--against", "in.h5")
    shards = sorted(os.listdir("out.h5.shards"))
    assert len(shards) > 1
    with h5py.File(f"out.h5.shards/{shards[-1]}", "a") as file:
        next(iter(file.values()))[-1, -1] += 1
    assert "row 3999 " in refused("verify", "out.h5", "--against", "in.h5", status=1)
