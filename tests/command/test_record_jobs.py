"""Whole records over many files, and through stops and restarts."""

import os
import shutil

import h5py
import numpy as np
import pytest
from harness import STEP_FILES, refused, report, run, sort
from whole_records import random_offsets, read, rows_of, texts, write

JETS = [
    "--key",
    "jets/name",
    "--carry",
    "jets",
    "--carry-uneven",
    "parts",
    "--remap",
    "jets/next",
    "--device",
    "cpu",
    "--no-sync",
]


def write_jets(path, first, count, total, seed=0, ends="u1"):
    """Each jet points at the one after it, counted through `total` jets."""
    rng = np.random.default_rng(seed)
    offsets = random_offsets(rng, count, 7)
    numbers = np.arange(first, first + count)
    write(
        path,
        chunks=7 if seed % 2 and count else None,
        jets__name=texts(f"{seed % 2}-{n * 7919 % 1009}" for n in numbers),
        jets__number=numbers,
        jets__next=(numbers + 1) % total,
        jets__part_offsets=offsets.astype(ends),
        parts__pt=rng.random(offsets[-1]),
        parts__label=texts(map(str, rng.integers(0, 999, offsets[-1]))),
    )


def read_jets(*paths):
    jets = []
    numbers = np.concatenate([read("jets/number", path) for path in paths])
    for path in paths:
        offsets = read("jets/part_offsets", path)
        rows = [rows_of(read(f"parts/{name}", path), offsets) for name in ("pt", "label")]
        assert offsets[0] == 0 and offsets[-1] == len(read("parts/pt", path))
        columns = read("jets/name", path), read("jets/number", path), numbers[read("jets/next", path)]
        jets += zip(*columns, *rows, strict=True)
    return jets


@pytest.mark.parametrize("output, ranks", [("out.h5", 1), ("out/", 2)])
def test_joined_files(output, ranks):
    inputs = ["a.h5", "b.h5", "c.h5"]
    write_jets("a.h5", 0, 40, 90, seed=1)
    write_jets("b.h5", 40, 1, 90, seed=2, ends=">i4")
    write_jets("c.h5", 41, 49, 90, seed=4)
    only = ["--only"] * (output == "out.h5")
    run("sort", *inputs, "--concat", "-o", output, *JETS, *only, "--verify", ranks=ranks)
    outputs = [output] if only else [output + name for name in inputs]
    assert read_jets(*outputs) == sorted(read_jets(*inputs))
    types = [read("jets/part_offsets", path).dtype for path in outputs]
    assert types == (["i8"] if only else ["u1", ">i4", "u1"])


def swap(dataset, a, b):
    dataset[a], dataset[b] = dataset[b], dataset[a]


def move_a_bound(file):
    offsets = file["jets/part_offsets"]
    row = np.flatnonzero(np.diff(offsets[:]) > 0)[1]
    offsets[row] += 1


@pytest.mark.parametrize("cut", [[], ["--top", 30]])
def test_verify_finds_each_kind_of_fault(cut):
    write_jets("in.h5", 0, 60, 60, ends="i4")
    with h5py.File("in.h5", "a") as file:
        file["jets/link"] = np.array([file["parts/pt"].ref, file["jets"].ref] * 30, h5py.ref_dtype)
        file["far/best"] = np.arange(60)
    options = [*JETS, "--remap", "far", *cut]
    run("sort", "in.h5", "-o", "good.h5", *options)
    assert "warning" not in run("verify", "good.h5", "--against", "in.h5", "--recorded", ranks=2).stderr
    run("verify", "good.h5", *options)
    faults = [
        ("/parts/pt is wrong in record", lambda file: swap(file["parts/pt"], 0, 1)),
        ("/parts/label is wrong in record", lambda file: swap(file["parts/label"], 0, 1)),
        ("is wrong in record", move_a_bound),
        ("do not begin with 0", lambda file: file["jets/part_offsets"].__setitem__(0, 1)),
        ("/jets/link is wrong in record 3", lambda file: file["jets/link"].__setitem__(3, file.ref)),
        ("/jets/next", lambda file: file["jets/next"].__setitem__(3, 99)),
        ("/far/best", lambda file: file["far/best"].__setitem__(3, 99)),
        ("/jets/name is wrong in record 4", lambda file: swap(file["jets/name"], 4, 9)),
    ]
    for message, damage in faults:
        shutil.copy("good.h5", "bad.h5")
        with h5py.File("bad.h5", "a") as file:
            damage(file)
        assert message in refused("verify", "bad.h5", "--against", "in.h5", *options, status=1)
    assert "out of order" in refused("verify", "bad.h5", *options, status=1)


@pytest.mark.parametrize("indices", [[], ["--indices", "from"]])
def test_a_table_beyond_the_memory_is_proved_in_full(indices):
    names = np.random.default_rng(0).integers(0, 9000, 100_000).astype("S4")
    write(name=names, row=np.arange(100_000))
    options = ["--key", "name", "--carry", "row", *indices, "--memory", "1M"]
    assert "warning" not in sort(*options, "--verify").stderr
    with h5py.File("out.h5", "a") as file:
        assert file["name"][50_000] == file["name"][50_001]
        swap(file["row"], 50_000, 50_001)
    assert " is wrong in " in refused("verify", "out.h5", "--against", "in.h5", *options, status=1)


def test_damaged_scratch_data_does_not_pass():
    write_jets("in.h5", 0, 300, 300, ends="i4")
    expected, caught = sorted(read_jets("in.h5")), 0
    for call in range(1, 25, 2):
        result = run(
            "sort",
            "in.h5",
            "-o",
            "out.h5",
            *JETS,
            "--verify",
            "--force",
            fault=f"pwrite:{call}:corrupt",
            env=STEP_FILES,
            status=None,
        )
        os.remove("fault-happened")
        assert result.returncode in (1, 3) or read_jets("out.h5") == expected
        caught += result.returncode != 0
    assert caught > 3


@pytest.mark.parametrize("action, ranks", [("kill", 1), ("term", 2)])
def test_resuming_at_any_point(action, ranks):
    write_jets("in.h5", 0, 300, 300, seed=1, ends="i4")
    expected, resumed = sorted(read_jets("in.h5")), []
    options = ["sort", "in.h5", "-o", "out.h5", *JETS, "--batch-size", "2K", "--scratch", "scratch"]
    os.mkdir("scratch")
    for call in (1, 6, 20, 32):
        assert run(*options, fault=f"pwrite:{call}:{action}", env=STEP_FILES, status=None).returncode != 0
        os.remove("fault-happened")
        run(*options, "--resume", "--report", "report.json", "--verify", ranks=ranks)
        assert read_jets("out.h5") == expected
        assert not os.path.exists("out.h5.partial") and not os.listdir("scratch")
        resumed.append(report()["files"][0]["resumed_units"])
        os.remove("out.h5")
    assert resumed[-1] > resumed[1]
