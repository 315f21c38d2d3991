"""--resume believes a finished file only if its checksum matches."""

import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import refused, report, run
from snapshots import CPU, SNAPSHOT, check_snapshot, write_snapshot
from test_concat_stops import originals, replaced, stop_among_the_renames, strike
from test_record_jobs import JETS, read_jets, write_jets

SORT = ["sort", "in.h5", "-o", "out.h5"]
SORT_JETS = [*SORT, *JETS, "--batch-size", "2K"]


def rewrite(path, change):
    """Keeps the file's size and time."""
    facts, before = path.stat(), path.read_bytes()
    after = change(before)
    assert after != before and len(after) == len(before)
    path.write_bytes(after)
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))


def swap_entries(path, name):
    """Swaps a contiguous dataset's first entry with the next one that differs."""
    with h5py.File(path) as file:
        data = file[name].id
        start, size, count = data.get_offset(), data.get_type().get_size(), file[name].size

    def change(content):
        content = np.frombuffer(content, "u1").copy()
        entries = content[start : start + size * count].reshape(count, size)
        other = (entries != entries[0]).any(axis=1).argmax()
        entries[[0, other]] = entries[[other, 0]]
        return content.tobytes()

    rewrite(path, change)


def holds(path, name):
    with h5py.File(path) as file:
        return name in file


def flip_last_bit(path):
    rewrite(path, lambda content: content[:-1] + bytes([content[-1] ^ 1]))


def finished_steps():
    return sorted(Path().glob("out.h5.partial/spill/steps-*/*.h5"))


def resumed_units(*line, **how):
    run(*line, "--resume", "--report", "report.json", **how)
    return report()["files"][0]["resumed_units"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_damaged_step_is_done_again(ranks):
    write_jets("in.h5", 0, 300, 300, ends="i4")
    expected, seen, renames = sorted(read_jets("in.h5")), set(), 1
    while strike(*SORT_JETS, fault=f"renameat2:{renames}:kill"):
        renames += 1
        for step in set(finished_steps()) - seen:
            seen.add(step)
            swap_entries(step, "0")
        run(*SORT_JETS, "--resume", ranks=ranks)
        assert read_jets("out.h5") == expected
        os.remove("out.h5")
    assert len(seen) >= 3


@pytest.mark.parametrize("damage", [flip_last_bit, os.remove, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize("ending", ["", ".checksum"])
def test_only_the_damaged_step_is_done_again(damage, ending):
    write_jets("in.h5", 0, 300, 300, ends="i4")
    assert strike(*SORT_JETS, fault="renameat2:3:kill")
    assert len(finished_steps()) == 2
    shutil.copytree("out.h5.partial", "stopped")
    undamaged = resumed_units(*SORT_JETS)
    os.remove("out.h5")
    os.rename("stopped", "out.h5.partial")
    damage(Path(f"{finished_steps()[0]}{ending}"))
    assert resumed_units(*SORT_JETS) == undamaged - 1
    assert read_jets("out.h5") == sorted(read_jets("in.h5"))


def test_every_block_of_a_large_step_counts():
    count = 4_500_000  # a step's file then has more than one block
    with h5py.File("in.h5", "w") as file:
        file.update(key=np.arange(count, dtype="i4")[::-1], positions=[0, count - 1])
    line = [*SORT, "--key", "key", "--remap", "positions", *CPU]
    assert strike(*line, fault="renameat2:2:kill")
    (step,) = finished_steps()
    assert step.stat().st_size > 16 << 20
    shutil.copytree("out.h5.partial", "stopped")
    undamaged = resumed_units(*line, ranks=2)
    os.remove("out.h5")
    os.rename("stopped", "out.h5.partial")
    flip_last_bit(step)
    assert resumed_units(*line, ranks=2) == undamaged - 1


@pytest.mark.parametrize("storage", [[], ["--shards"]])
def test_strings_in_an_unfinished_output_are_checked(storage):
    names = np.array([f"name-{n:03}" for n in range(3000)], h5py.string_dtype()).reshape(300, 10)
    with h5py.File("in.h5", "w") as file:
        file.update(key=np.tile(np.arange(10)[::-1], (300, 1)), name=names)
    line = [*SORT, "--key", "key", "--carry", "name", "--batch-size", "4K", *storage, *CPU]
    assert strike(*line, fault="renameat2:6:kill")  # five steps come first
    assert os.path.exists("out.h5.partial/plan.json")
    if not storage:
        shutil.copytree("out.h5.partial", "stopped")
        assert resumed_units(*line) == report()["files"][0]["units"]
        os.remove("out.h5")
        os.rename("stopped", "out.h5.partial")
    rewrite(Path("out.h5.partial/output.h5"), lambda content: content.replace(b"name-007", b"name-008"))
    run(*line, "--resume")
    with h5py.File("out.h5") as file:
        assert (file["name"].asstr()[...] == names[:, ::-1]).all() and (
            file["key"][...] == np.arange(10)
        ).all()
    assert len({name.split("-")[0] for name in map(str, Path().glob("out.h5.shards/*"))}) == len(storage)


def fill_a_hole(path):
    """Sets a byte among the zeros, which the file system need not store."""
    with h5py.File(path) as file:
        place = file["zeros"].id.get_offset() + 700_000
    rewrite(path, lambda content: content[:place] + b"\1" + content[place + 1 :])


LAYOUT_DAMAGE = {
    "none": lambda path: path.write_bytes(path.read_bytes()),  # only the holes go
    "signature": lambda path: rewrite(path, lambda content: content.replace(b"HDF", b"HDG", 1)),
    "attribute": lambda path: rewrite(path, lambda content: content.replace(b"metres", b"litres")),
    "copied dataset": lambda path: swap_entries(path, "other"),
    "hole": fill_a_hole,
}


@pytest.mark.parametrize("damage", LAYOUT_DAMAGE)
@pytest.mark.parametrize("storage", [[], ["--shards"]])
def test_the_rest_of_an_unfinished_output_is_checked(storage, damage):
    keys = np.random.default_rng(0).integers(0, 9999, (3000, 100), "i4")
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("zeros", (2_000_000,), "u1")[-1] = 0
        file.update(key=keys, other=np.arange(1000))
        file["key"].attrs["units"] = np.bytes_("metres")
    line = [*SORT, "--key", "key", "--batch-size", "64K", *storage, *CPU]
    assert strike(*line, fault="pwrite:60:usr1" if storage else "pwrite:20:usr1")
    LAYOUT_DAMAGE[damage](Path("out.h5.partial/output.h5"))
    assert (resumed_units(*line) > 0) == (damage == "none")
    with h5py.File("out.h5") as file:
        assert (file["key"][...] == np.sort(keys)).all() and file["key"].attrs["units"] == b"metres"
        assert (file["other"][...] == np.arange(1000)).all() and not file["zeros"][...].any()


@pytest.mark.parametrize("renaming", [False, True])
@pytest.mark.parametrize(
    ("victim", "name", "storage"),
    [
        ("snap.4.hdf5.partial/output.h5", "PartType1/Coordinates", []),
        ("snap.3.hdf5.partial/output.h5", "PartType0/ParticleIDs", []),
        ("snap.4.hdf5.partial/*.shards/*.h5", "PartType1/Coordinates", ["--shards"]),
    ],
)
def test_a_damaged_output_that_waits_is_built_again(victim, name, storage, renaming):
    paths = write_snapshot((None, 4500, 0, None, 2700, 6330))
    line = ["sort", *paths, "-o", "sorted/", *SNAPSHOT, *storage, *CPU, "--memory", "600K"]
    renames = 1
    while not os.path.exists("sorted/snap.0.hdf5.concat.partial"):  # so all outputs are whole
        assert strike(*line, fault="renameat2:2:kill" if renaming else f"rename:{renames}:kill")
        renames += 1
    assert os.path.exists("sorted/snap.0.hdf5.parts.partial/plan.json")
    assert os.path.exists("sorted/snap.0.hdf5") == renaming
    swap_entries(next(path for path in Path("sorted").glob(victim) if holds(path, name)), name)
    # Damage to sorted data costs its unit, and damage to the layout all of them.
    assert (resumed_units(*line, ranks=2) > 0) == (name == "PartType1/Coordinates")
    check_snapshot(paths, [f"sorted/{path}" for path in paths])
    assert not list(Path("sorted").glob("*.partial"))


def test_a_damaged_output_replaces_no_input():
    paths = write_snapshot()
    shutil.copytree(".", "original")
    line = stop_among_the_renames(paths)
    waiting = Path("snap.4.hdf5.partial/output.h5")
    swap_entries(waiting, "PartType1/Coordinates")
    assert "snap.4.hdf5.partial has changed" in refused(*line, "--resume", "--force", ranks=2)
    assert replaced(paths) == [paths[1]]
    swap_entries(waiting, "PartType1/Coordinates")
    run(*line, "--resume")
    check_snapshot(originals(paths), paths)
