"""What release 1.0 left is taken over. .ci/release-1.0 builds it, and sets ROWSORT_RELEASE_BUILD."""

import os
import struct
from pathlib import Path

import pytest
from harness import report, run, sort
from matrices import FIELDS, GZIP, awkward, fingerprint, read, write, write_fields
from oracle import check_sorted, sort_and_check

RELEASE = os.environ.get("ROWSORT_RELEASE_BUILD")
pytestmark = pytest.mark.skipif(not RELEASE, reason=".ci/release-1.0 runs these")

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


def sort_with_release(*options, **how):
    return sort(*options, build=Path(RELEASE), **{"fault": "none"} | how)


def finished_units():
    """Read from the journals as docs/formats.md describes them."""
    slots = [
        slot
        for journal in Path("out.h5.partial").glob("done-*")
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


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("how", "ranks_before", "ranks_after"), [("usr1", 2, 1), ("kill", 1, 3)])
def test_its_stopped_run_is_resumed_without_redoing_any_unit(route, how, ranks_before, ranks_after):
    options = prepare(route)
    fault = f"pwrite:{400 if route == 'scratch copy' else 18}:{how}"
    sort_with_release(*options, ranks=ranks_before, fault=fault, status=75 if how == "usr1" else -9)
    check_resumes(route, options, ranks_after)


@pytest.mark.parametrize("route", ROUTES)
def test_a_folder_that_both_builds_worked_in_is_resumed(route):
    options = prepare(route)
    sort_with_release(*options, fault="pwrite:18:usr1", status=75)
    first = finished_units()
    sort(*options, fault="pwrite:18:usr1", status=75)
    assert 0 < first < finished_units()
    check_resumes(route, options, ranks=1)


@pytest.mark.parametrize("route", ROUTES)
def test_its_finished_output_is_skipped_verified_and_replaced(route):
    options = prepare(route)
    sort_with_release(*options)
    before, old_shards = fingerprint("out.h5"), set(Path().glob("out.h5.shards/*"))
    sort(*options)
    assert report()["files"][0]["skipped"] and fingerprint("out.h5") == before
    offsets = ["--offsets", "ends"] if "ends" in options else []
    run("verify", "out.h5", "--against", "in.h5", *FIELDS, *offsets)
    sort(*options, "--descending", "--force")
    check_sorted(*options, "--descending")
    assert not old_shards & set(Path().glob("out.h5.shards/*"))


def test_its_stopped_run_is_not_finished_in_a_corrected_order():
    values = awkward((300, 40), "i4")
    write(keys=values, attributes={"scale_factor": -1.0})
    options = ["--batch-size", "2K", "--threads", "1", "--resume"]
    sort_with_release(*options, fault="pwrite:18:usr1", status=75)
    assert "release 1.0" in sort(*options, status=2).stderr
    sort(*options, "--force")
    assert read("out.h5").tolist() == [sorted(row, reverse=True) for row in values.tolist()]
