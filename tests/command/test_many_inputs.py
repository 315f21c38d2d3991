"""Several files in one launch, and --in-place."""

import os
import stat
from pathlib import Path

import h5py
import pytest
from harness import messages, refused, report, run
from matrices import FIELDS, GZIP, fingerprint, write_fields
from oracle import check_sorted

NAMES = [f"f{n}.h5" for n in range(12)]
ONE_BY_ONE = [*NAMES, "-o", "out/", *FIELDS, "--device", "cpu", "--threads", "1", "--resume"]


@pytest.fixture
def inputs():
    for seed, name in enumerate(NAMES):
        write_fields(name, (20 + seed, 30_000 if seed == 5 else 16), GZIP if seed % 3 == 0 else None, seed)


@pytest.mark.parametrize("ranks", [1, 3])
def test_each_file_is_sorted_and_a_bad_one_stops_no_other(inputs, ranks, device):
    Path("bad.h5").write_text("no")
    options = [
        *FIELDS,
        "--device",
        device,
        "--threads",
        "2",
        "--memory",
        "8M",
        "--verify",
        "--report",
        "report.json",
    ]
    result = run("sort", *NAMES[:4], "bad.h5", *NAMES[4:], "-o", "deep/out/", *options, ranks=ranks, status=2)
    assert sum("bad.h5" in line for line in messages(result)) == 1
    assert sorted(os.listdir("deep/out")) == sorted(NAMES)
    for name in NAMES:
        check_sorted(*FIELDS, source=name, output=f"deep/out/{name}")
    assert [file["status"] for file in report()["files"]] == [0] * 4 + [2] + [0] * 8
    assert all(rank["batches"] > 0 for rank in report()["ranks"])


def test_a_stop_outranks_bad_input_and_resume_skips_what_is_done(inputs):
    line = ["sort", "absent.h5", *ONE_BY_ONE]
    run(*line, status=75, fault="renameat2:7:usr1")
    done = {path: fingerprint(path) for path in Path("out").glob("*.h5")}
    assert len(done) == 4
    run(*line, "--report", "report.json", status=2, ranks=2)
    assert sum(file["skipped"] for file in report()["files"]) == 4
    assert done == {path: fingerprint(path) for path in done} and sorted(os.listdir("out")) == sorted(NAMES)


def test_in_place_follows_links_keeps_permissions_and_resumes(device):
    os.mkdir("data")
    write_fields("data/real.h5")
    write_fields()
    os.chmod("data/real.h5", 0o640)
    os.symlink("data/real.h5", "link.h5")
    line = ["sort", "link.h5", "--in-place", *FIELDS, "--device", device, "--resume"]
    run(*line, ranks=2)
    check_sorted(*FIELDS, output="data/real.h5")
    assert os.path.islink("link.h5") and stat.S_IMODE(os.stat("link.h5").st_mode) == 0o640
    before = fingerprint("link.h5")
    assert "skipped" in run(*line).stderr
    assert fingerprint("link.h5") == before and os.listdir("data") == ["real.h5"]


def test_in_place_refuses_a_file_that_is_being_written():
    write_fields()
    with h5py.File("in.h5", "a", locking=True):
        assert "open for writing" in refused("sort", "in.h5", "--in-place", *FIELDS)


@pytest.mark.parametrize("moment", ["renameat2:3", "renameat2:4", "pwrite:9"])
def test_a_kill_among_small_files_leaves_nothing_after_resume(inputs, moment):
    line = ["sort", *ONE_BY_ONE, "--no-sync"]
    run(*line, status=3, fault=f"{moment}:kill")
    run(*line)
    assert sorted(os.listdir("out")) == sorted(NAMES)
    for name in NAMES:
        check_sorted(*FIELDS, source=name, output=f"out/{name}")


def test_a_private_input_gives_a_private_output(inputs):
    os.chmod(NAMES[1], 0o400)
    run("sort", *NAMES[:3], "-o", "out/", *FIELDS, "--shards", "--threads", "1", umask=0o022)
    modes = [
        [stat.S_IMODE(os.stat(f"out/{name}{end}").st_mode) for end in ("", ".shards")] for name in NAMES[:3]
    ]
    assert modes == [[0o644, 0o755], [0o600, 0o700], [0o644, 0o755]]
