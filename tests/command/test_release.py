"""What releases 1.0 and 1.1 left is taken over. .ci/releases builds them, in $ROWSORT_RELEASES."""

import os
import shutil
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import report, run, sort
from matrices import FIELDS, GZIP, awkward, fingerprint, read, write, write_fields
from oracle import check_sorted, sort_and_check
from whole_records import TEXT, random_offsets

RELEASES = os.environ.get("ROWSORT_RELEASES")
pytestmark = pytest.mark.skipif(not RELEASES, reason=".ci/releases runs these")
each_release = pytest.mark.parametrize("release", ["1.0", "1.1"])

# How the input is stored, the options, and the report's `route` and `used_scratch`.
ROUTES = {
    "direct": (None, [], "direct", False),
    "chunked": (GZIP, [], "chunked", False),
    "sharded": (None, ["--shards"], "sharded", False),
    "sharded gzip": (GZIP, ["--shards"], "sharded", False),
    "scratch copy": ({"chunks": (300, 1)}, ["--memory", "20K"], "chunked", True),
    "uneven": (None, ["--offsets", "ends"], "direct", False),
    "uneven gzip": ({"chunks": (100,), "compression": "gzip"}, ["--offsets", "ends"], "chunked", False),
}


def prepare(route):
    storage, options, *_ = ROUTES[route]
    if "--offsets" in options:
        ends = [n * n for n in range(110)] + [12_000]
        write(storage=storage, keys=awkward(12_000), tag=awkward(12_000, "u1"), ends=ends)
    else:
        write_fields(storage=storage)
    return [*FIELDS, *options, "--batch-size", "2K", "--threads", "2", "--resume", "--report", "report.json"]


def sort_with(release, *options, **how):
    if release == "1.0" and "fault" in how:
        # Its other threads go on while one is about to strike, and at full speed they might finish the job.
        how["env"] = {"ROWSORT_SLOW": "5000"}
    return sort(*options, build=Path(RELEASES, release, "build"), **{"fault": "none"} | how)


def finished_units(folder="out.h5.partial"):
    """Read from the journals as docs/internals/stored-formats.md describes them."""
    slots = [
        slot
        for journal in Path(folder).glob("done-*")
        for slot in struct.iter_unpack("<6Q", journal.read_bytes())
    ]
    return len({unit for kind, unit, *_ in slots if kind == 2})


def check_resumes(route, options, ranks):
    finished = finished_units()
    sort_and_check(*options, "--verify", ranks=ranks)
    (file,) = report()["files"]
    assert (file["route"], file["used_scratch"]) == ROUTES[route][2:]
    assert 0 < file["resumed_units"] == finished < file["units"]
    if not file["used_scratch"]:  # there, only some units are batches
        assert sum(rank["batches"] for rank in report()["ranks"]) == file["units"] - finished
    assert not os.path.exists("out.h5.partial")


@each_release
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("how", "ranks_before", "ranks_after"), [("usr1", 2, 1), ("kill", 1, 3)])
def test_a_stopped_run_is_resumed_without_redoing_any_unit(release, route, how, ranks_before, ranks_after):
    options = prepare(route)
    fault = f"pwrite:{400 if route == 'scratch copy' else 18}:{how}"
    sort_with(release, *options, ranks=ranks_before, fault=fault, status=75 if how == "usr1" else -9)
    check_resumes(route, options, ranks_after)


@each_release
@pytest.mark.parametrize("route", ROUTES)
def test_a_folder_that_both_builds_worked_in_is_resumed(release, route):
    options = prepare(route)
    sort_with(release, *options, fault="pwrite:18:usr1", status=75)
    first = finished_units()
    sort(*options, fault="pwrite:18:usr1", status=75)
    assert 0 < first < finished_units()
    check_resumes(route, options, ranks=1)


@each_release
@pytest.mark.parametrize("route", ROUTES)
def test_a_finished_output_is_skipped_verified_and_replaced(release, route):
    options = prepare(route)
    sort_with(release, *options)
    before, old_shards = fingerprint("out.h5"), set(Path().glob("out.h5.shards/*"))
    sort(*options)
    assert report()["files"][0]["skipped"] and fingerprint("out.h5") == before
    offsets = ["--offsets", "ends"] if "ends" in options else []
    run("verify", "out.h5", "--against", "in.h5", *FIELDS, *offsets)
    sort(*options, "--descending", "--force")
    check_sorted(*options, "--descending")
    assert not old_shards & set(Path().glob("out.h5.shards/*"))


def test_a_stopped_run_of_the_first_is_not_finished_in_a_corrected_order():
    values = awkward((300, 40), "i4")
    write(keys=values, attributes={"scale_factor": -1.0})
    options = ["--batch-size", "2K", "--threads", "1", "--resume"]
    sort_with("1.0", *options, fault="pwrite:18:usr1", status=75)
    assert "release 1.0" in sort(*options, status=2).stderr
    sort(*options, "--force")
    assert read("out.h5").tolist() == [sorted(row, reverse=True) for row in values.tolist()]


def write_records(path, seed, compression):
    rng = np.random.default_rng(seed)
    count = 12_000
    short, long = random_offsets(rng, count, 3), random_offsets(rng, 300, 100)
    datasets = {
        "t/k": rng.integers(0, count, count),
        "t/x": rng.random((count, 2)),
        "t/name": np.array([b"n%d" % n for n in rng.integers(0, count, count)], TEXT),
        "rows/short": short,
        "hits/e": rng.random(short[-1]),
        "links": rng.integers(0, count, 5000),
        "few/k": rng.random(300),
        "rows/long": long,
    }
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            chunks = compression and (300, *values.shape[1:])
            file.create_dataset(name, data=values, compression=compression, chunks=chunks)
        file.create_dataset("waves/v", data=rng.random((long[-1], 3)), chunks=(5000, 1))
        file.create_dataset(
            "vast", data=rng.random((20, 9)), chunks=(1, 150_000), maxshape=(20, None), compression=1
        )
        file.create_dataset("grid", data=rng.integers(0, 999, (60, 500)), chunks=(1, 500))


TABLE = "--key t/k --carry t/x"
# What only release 1.1 can do: the arguments, and the input's compression.
JOBS = {
    "runs on disk": (f"a.h5 {TABLE} --memory 300K", None),
    "runs on disk, chunked": (f"a.h5 {TABLE} --memory 300K", "gzip"),
    "runs on disk, sharded": (f"a.h5 {TABLE} --memory 300K --shards", None),
    "runs in several levels": (f"a.h5 {TABLE} --memory 40K", None),
    "staged in cells": ("a.h5 --key grid --axis 0 --memory 200K", None),
    "chunks that are now trimmed": ("a.h5 --key vast --compress none --batch-size 100", None),
    "ranks by steps": ("a.h5 --key t/k --write-ranks r --memory 120K", None),
    "strings": ("a.h5 --key t/name --carry t --batch-size 16K", None),
    "strings, chunked": ("a.h5 --key t/name --carry t --batch-size 16K", "gzip"),
    "remapped, sharded": ("a.h5 --key t/k --remap links --batch-size 16K --shards", None),
    "short uneven rows": ("a.h5 --key t/k --carry-uneven hits=rows/short --batch-size 16K", "gzip"),
    "long uneven rows": (
        "a.h5 --key few/k --carry-uneven waves=rows/long --memory 1M --batch-size 16K",
        None,
    ),
    "concat": (f"a.h5 b.h5 --concat {TABLE} --memory 600K", None),
    "concat, chunked": (f"a.h5 b.h5 --concat {TABLE} --memory 600K", "gzip"),
    "concat, sharded": (f"a.h5 b.h5 --concat {TABLE} --memory 600K --shards", None),
    "concat with steps": ("a.h5 b.h5 --concat --key t/name --carry t --carry-uneven hits=rows/short", None),
    "concat into one file": (f"a.h5 b.h5 --concat {TABLE} --memory 600K --only -o out/all.h5", "gzip"),
}


def take_outputs():
    found = {}
    for path in Path("out").glob("*.h5"):
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            datasets = [file[name] for name in names if isinstance(file[name], h5py.Dataset)]
            found |= {(path.name, each.name): (each.dtype, each[...].tolist()) for each in datasets}
    assert found and not list(Path("out").glob("*.partial"))
    shutil.rmtree("out")
    return found


def finished_work():
    """A finished step counts as one unit."""
    units = sum(finished_units(plan.parent) for plan in Path("out").rglob("plan.json"))
    return units + len(list(Path("out").rglob("steps-*/*.h5")))


@pytest.mark.parametrize("job", JOBS)
def test_a_job_of_several_stages_goes_on_wherever_it_was_stopped(job):
    arguments, compression = JOBS[job]
    for seed, path in enumerate(["a.h5", "b.h5"]):
        write_records(path, seed, compression)
    line = ["sort", *arguments.split(), *([] if " -o " in arguments else ["-o", "out/"]), "--resume"]
    line += ["--device", "cpu", "--threads", 1, "--no-sync"]
    writes, results = 5, []
    while True:
        os.mkdir("out")
        how = "kill" if len(results) % 2 else "usr1"
        ended = run(*line, build=Path(RELEASES, "1.1", "build"), fault=f"pwrite:{writes}:{how}", status=None)
        if ended.returncode == 0:
            break
        assert ended.returncode == (-9 if how == "kill" else 75), ended.stderr
        finished = finished_work()
        run(*line, "--verify", "--report", "report.json", ranks=2 if len(results) == 2 else 1)
        (file,) = report()["files"]
        # Release 1.1 sorted the outputs for a folder into one file first, and that work is done again.
        assert file["resumed_units"] == (0 if "--concat" in line and "out/" in line else finished)
        results.append(take_outputs())
        writes = writes * 3 // 2 if writes < 100 else writes * 3
    expected = take_outputs()
    assert len(results) >= 2 and all(result == expected for result in results)
    assert finished > 0 or ("--concat" in line and "out/" in line)  # the last stop was late


@pytest.mark.parametrize("destination", [["--in-place"], ["-o", "out/"]])
def test_the_renames_of_a_stopped_concat_are_finished(destination):
    paths = ["a.h5", "b.h5"]
    for first, path in enumerate(paths):
        with h5py.File(path, "w") as file:
            file["key"] = np.arange(first, 8, 2)
    line = ["sort", *paths, "--concat", "--key", "key", *destination, "--no-sync"]
    run(*line, build=Path(RELEASES, "1.1", "build"), fault="renameat2:3:kill", status=-9)
    assert len(list(Path().rglob("*.partial/output.h5"))) == 1
    run(*line, "--resume")
    for first, path in enumerate(paths):
        with h5py.File(f"out/{path}" if "-o" in destination else path) as file:
            assert list(file["key"]) == list(range(4 * first, 4 * first + 4))
    assert not list(Path().rglob("*.partial"))
