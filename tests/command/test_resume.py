"""Stopping, killing and resuming."""

import contextlib
import itertools
import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from harness import ENVIRONMENT, command_line, refused, report, run, sort, wait_until_held
from matrices import FIELDS, GZIP, awkward, fingerprint, write, write_fields
from oracle import check_sorted, sort_and_check

PARTIAL = Path("out.h5.partial")


def options_for(route, threads=2):
    extra = {
        "shards": ["--shards"],
        "gzip shards": ["--shards"],
        "scratch": ["--memory", "20K"],
        "uneven": ["--offsets", "ends"],
    }
    return [*FIELDS, "--batch-size", "2K", "--threads", str(threads), *extra.get(route, [])]


RESUME = ["sort", "in.h5", "-o", "out.h5", *options_for("contiguous"), "--device", "cpu", "--resume"]


def prepare(route):
    if route == "uneven":
        write(
            storage={"chunks": (100,), "compression": "gzip"},
            keys=awkward(12_000),
            tag=awkward(12_000, "u1"),
            ends=range(0, 12_001, 30),
        )
    else:
        write_fields(storage={"gzip": GZIP, "gzip shards": GZIP, "scratch": {"chunks": (300, 1)}}.get(route))
    return options_for(route)


each_route = pytest.mark.parametrize(
    "route", ["contiguous", "gzip", "shards", "gzip shards", "scratch", "uneven"]
)


@pytest.mark.each_stack
@each_route
@pytest.mark.parametrize("how", ["usr1", "term", "kill"])
def test_resume_redoes_only_what_is_unfinished(route, how, device):
    options = prepare(route)
    result = sort(
        *options,
        ranks=2,
        fault=f"pwrite:{400 if route == 'scratch' else 18}:{how}",
        fault_rank=1,
        status=None,
        env={"ROWSORT_SLOW": "0" if route == "scratch" else "3000"},
    )
    assert (result.returncode == 75) == (how != "kill") and result.returncode != 0, result.stderr
    assert not os.path.exists("out.h5")
    sort_and_check(*options, "--resume", "--report", "report.json", ranks=3, device=device)
    (file,) = report()["files"]
    assert 0 < file["resumed_units"] < file["units"] and not PARTIAL.exists()
    if route != "scratch":
        assert sum(rank["batches"] for rank in report()["ranks"]) == file["units"] - file["resumed_units"]


@each_route
def test_repeated_kills_at_seeded_moments(route):
    options, draw = prepare(route), random.Random(route)
    calls = ["pwrite", "pread"] if route in ("contiguous", "shards") else ["pwrite"]  # HDF5 reads chunks
    for _ in range(6):  # so early in each attempt that the six together cannot finish the job
        fault = f"{draw.choice(calls)}:{draw.randint(2, 12)}:kill"
        sort(*options, "--resume", fault=fault, status=-9, env={"ROWSORT_SLOW": "5000"})
    sort_and_check(*options, "--resume")


@pytest.mark.parametrize("route", ["contiguous", "gzip", "shards"])
@pytest.mark.parametrize("call", ["rename", "renameat2", "unlink"])
def test_a_kill_at_each_change_to_the_folder(route, call):
    options = ["40K" if word == "2K" else word for word in prepare(route)] + ["--resume"]
    for n in itertools.count(1):
        result = sort(*options, fault=f"{call}:{n}:kill", status=None)
        if result.returncode == 0:
            break
        assert result.returncode == -9
        sort_and_check(*options)
        assert not PARTIAL.exists()
        os.unlink("out.h5")
        shutil.rmtree("out.h5.shards", ignore_errors=True)
    assert n > 1


def stop_midway(route="contiguous"):
    """The first unit is sure to be done, since one thread takes the units in order."""
    options = prepare(route)
    sort(*options_for(route, threads=1), fault="pwrite:40:usr1", status=75)
    return options


def test_without_resume_a_dead_runs_work_is_discarded():
    sort_and_check(*stop_midway(), "--descending", "--report", "report.json")
    assert report()["files"][0]["resumed_units"] == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: write_fields(seed=9), "changed"),
        (lambda: (PARTIAL / "plan.json").write_text("{"), "damaged"),
        (
            lambda: (PARTIAL / "plan.json").write_text(
                (PARTIAL / "plan.json").read_text().replace("40", "41")
            ),
            "damaged",
        ),
        (lambda: (PARTIAL / "plan.json").write_text('{"format": 99}'), "newer"),
        (lambda: os.truncate(PARTIAL / "output.h5", 3000), "damaged"),
    ],
)
def test_a_partial_that_does_not_match_needs_force(change, cause):
    stop_midway()
    change()
    assert cause in refused(*RESUME, ranks=2) and (PARTIAL / "plan.json").exists()
    run(*RESUME, "--force")
    check_sorted(*FIELDS)


def test_other_options_do_not_resume():
    stop_midway()
    assert "other options" in refused(*RESUME, "--descending")


def resumed_units(options, **how):
    sort_and_check(*options, "--resume", "--report", "report.json", **how)
    return report()["files"][0]["resumed_units"]


def count_then_restore(options):
    """How many units a resumed run takes over from the partial folder as it is now."""
    shutil.copytree(PARTIAL, "saved")
    count = resumed_units(options)
    os.unlink("out.h5")
    shutil.rmtree("out.h5.shards", ignore_errors=True)
    os.rename("saved", PARTIAL)
    return count


@pytest.mark.parametrize(
    ("route", "pattern"),
    [
        ("contiguous", "done-*"),
        ("contiguous", "pieces-*"),
        ("gzip", "done-*"),
        ("gzip", "pieces-*"),
        ("shards", "*.shards/*"),
        ("gzip shards", "*.shards/*"),
    ],
)
@pytest.mark.parametrize("damage", ["cut", "overwritten", "removed"])
def test_damaged_work_is_redone(route, pattern, damage):
    options = stop_midway(route)
    whole = count_then_restore(options)
    path = min(PARTIAL.glob(pattern))
    data = path.read_bytes()
    middle = len(data) // 2
    path.write_bytes(data[:middle] if damage == "cut" else data[:middle] + b"\xa5" * 60 + data[middle + 60 :])
    if damage == "removed":
        path.unlink()
    assert resumed_units(options) < whole


@pytest.mark.each_stack
@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(("route", "name"), [("contiguous", "output.h5"), ("scratch", "scratch")])
def test_one_changed_bit_costs_one_unit(route, name, ranks):
    options = stop_midway(route)
    whole = count_then_restore(options)
    address = json.loads((PARTIAL / "plan.json").read_text())["addresses"][0] if name == "output.h5" else 0
    data = bytearray((PARTIAL / name).read_bytes())
    data[address + 1] ^= 1
    (PARTIAL / name).write_bytes(data)
    assert resumed_units(options, ranks=ranks) == whole - 1


def replace_input_keeping_its_size_and_time(path="in.h5"):
    before = os.stat(path)
    with h5py.File(path, "r+") as file:
        file["keys"][...] = file["keys"][...][::-1]
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.path.getsize(path) == before.st_size


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("changed", ["in.h5", "behind.h5"])
def test_an_input_of_the_same_size_and_time_is_another_input(finished, changed):
    write_fields(changed, shape=(1000, 40))
    if changed == "behind.h5":
        with h5py.File("in.h5", "w") as file:
            file.update({name: h5py.ExternalLink(changed, name) for name in ("keys", "tag")})
    run(*RESUME, fault="none" if finished else "pwrite:40:usr1", status=0 if finished else 75)
    replace_input_keeping_its_size_and_time(changed)
    assert "--force" in refused(*RESUME)


def test_a_stamp_without_a_sample_still_matches():
    write_fields()
    run(*RESUME)
    with h5py.File("out.h5", "r+") as file:
        stamp = json.loads(file["keys"].attrs["rowsort"])
        del stamp["input"]["sample"]
        file["keys"].attrs["rowsort"] = json.dumps(stamp)
    assert "skipped" in run(*RESUME).stderr


def test_another_runs_journal_is_not_believed():
    options = stop_midway()
    foreign = (PARTIAL / "done-0-0").read_bytes()
    sort(*options, fault="pwrite:6:usr1", status=75)
    (PARTIAL / "done-0-0").write_bytes(foreign)
    sort_and_check(*options, "--resume", "--report", "report.json")
    assert report()["files"][0]["resumed_units"] == 0


@pytest.mark.parametrize("synced", [False, True])
def test_after_a_reboot_only_synced_work_counts(synced):
    write_fields()
    run(*RESUME, *([] if synced else ["--no-sync"]), fault="pwrite:40:usr1", status=75)
    with open(PARTIAL / "done-0-0", "r+b") as journal:
        journal.write(bytes(48))  # the slot that names the boot
    run(*RESUME, "--report", "report.json")
    check_sorted(*FIELDS)
    assert (report()["files"][0]["resumed_units"] > 0) == synced


def test_a_finished_output_is_skipped_only_if_it_matches():
    write_fields()
    run(*RESUME)
    before = fingerprint("out.h5")
    assert "skipped" in run(*RESUME, "--force", ranks=2).stderr
    assert "--force" in refused(*RESUME, "--descending")
    os.utime("in.h5", ns=(1, 1))
    assert "--force" in refused(*RESUME)
    assert fingerprint("out.h5") == before


@contextlib.contextmanager
def held_run(status):
    """A run that waits in the middle of its work while the block runs."""
    write_fields()
    line = command_line(*RESUME, program="rowsort-faulty")
    with subprocess.Popen(
        line, env={**ENVIRONMENT, "ROWSORT_FAULT": "pwrite:30:hold"}, stderr=subprocess.PIPE
    ) as first:
        wait_until_held(first)
        try:
            yield
        finally:
            os.unlink("held")
        assert first.wait() == status, first.stderr.read()


def test_a_second_writer_is_refused():
    with held_run(0):
        assert "another rowsort" in refused(*RESUME, "--force", ranks=2)
    check_sorted(*FIELDS)


def test_a_writer_whose_lock_cannot_be_seen_is_known_by_its_heartbeat():
    write_fields()
    PARTIAL.mkdir()
    with subprocess.Popen(
        ["sh", "-c", "while printf 'far away%08d' $((n += 1)) 1<>lock; do sleep 0.1; done"], cwd=PARTIAL
    ) as other:
        while not (PARTIAL / "lock").exists() or not (PARTIAL / "lock").read_bytes():
            time.sleep(0.01)
        result = run(*RESUME, status=None)
        other.kill()
    assert result.returncode == 2 and "another rowsort" in result.stderr


@pytest.mark.parametrize(
    "change", [lambda: os.utime("in.h5", ns=(1, 1)), replace_input_keeping_its_size_and_time]
)
def test_an_input_that_changes_during_the_run_gives_no_output(change):
    with held_run(2):
        change()
    assert not os.path.exists("out.h5") and not PARTIAL.exists()


def test_an_output_that_appears_during_the_run_is_not_replaced():
    with held_run(2):
        Path("out.h5").write_text("precious")
    assert Path("out.h5").read_text() == "precious"


@pytest.mark.each_stack
@pytest.mark.parametrize(
    "stored", sorted((Path(__file__).parent / "stored").glob("format-1-*.tar.xz")), ids=lambda path: path.name
)
def test_work_stored_in_format_1_still_resumes(stored):
    shutil.unpack_archive(stored)
    plan = json.loads((PARTIAL / "plan.json").read_text())
    os.utime("in.h5", ns=(0, plan["job"]["input"]["mtime_ns"]))
    sort_and_check(*Path("options").read_text().split(), "--resume", "--report", "report.json")
    assert report()["files"][0]["resumed_units"] > 0
