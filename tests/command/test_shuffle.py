"""--shuffle, against the order that the manual defines."""

import h5py
import numpy as np
import pytest
from harness import SMALL_GPU, refused, report, sort
from matrices import awkward, read, write
from oracle import shuffle_keys


@pytest.mark.parametrize(
    ("seed", "ranks", "memory"), [(0, 1, "1G"), (7, 1, "100K"), (2**64 - 1, 2, "100K"), (7, 3, "1M")]
)
def test_the_order_depends_only_on_the_seed(seed, ranks, memory, device):
    images, labels = awkward((5_000, 4, 3), "f4"), np.arange(5_000).astype("S4")
    write(images=images, labels=labels)
    options = ["--key", "images", "--carry", "labels", "--indices", "order", "--shuffle", seed, "--verify"]
    sort(*options, *SMALL_GPU, "--memory", memory, "--report", "report.json", ranks=ranks, device=device)
    order = np.argsort(shuffle_keys(5_000, seed), kind="stable")
    assert read("out.h5", "images").tobytes() == images[order].tobytes()
    assert np.array_equal(read("out.h5", "labels"), labels[order])
    assert np.array_equal(read("out.h5", "order"), order)
    assert (report()["files"][0]["passes"][0]["name"] == "runs") == (memory != "1G")
    with h5py.File("out.h5") as file:
        assert list(file) == ["images", "labels", "order"]


def test_the_key_may_be_text_and_top_draws_a_sample():
    names = np.arange(3_000).astype("S4")
    write(storage={"chunks": (100,), "compression": "gzip"}, names=names)
    sort("--key", "names", "--shuffle", 3, "--top", 50)
    assert np.array_equal(read("out.h5", "names"), names[np.argsort(shuffle_keys(3_000, 3))[:50]])


def test_uneven_rows_are_each_shuffled():
    ends = np.array([10, 10, 400, 1_000])
    write(keys=np.arange(1_000), ends=ends)
    sort("--offsets", "ends", "--shuffle", 1)
    rows = np.repeat(np.arange(4), np.diff(ends, prepend=0))
    assert np.array_equal(read("out.h5"), np.lexsort([shuffle_keys(1_000, 1), rows]))


@pytest.mark.parametrize(
    "other", [["--descending"], ["--key", "tag"], ["--missing", "1"], ["--axis", "1"], ["--quantiles", "0.5"]]
)
def test_options_about_values_are_refused(other):
    write(keys=awkward((9, 4)), tag=awkward((9, 4)))
    message = refused("sort", "in.h5", "-o", "out.h5", "--key", "keys", "--shuffle", 1, *other)
    assert "--shuffle" in message and other[0] in message
