"""What release 1.1 left. It did not move the masses, which today move by themselves."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import report, run
from whole_records import read


def unpack(name):
    shutil.unpack_archive(Path(__file__).parent / "stored" / f"release-1.1-{name}.tar.xz")
    inputs = sorted(path.name for path in Path().glob("*.h5"))
    for path in inputs:
        os.utime(path, ns=(0, 1_700_000_000 * 10**9))
    return inputs, Path("command").read_text().split()


def check_result(inputs):
    ids = np.concatenate([read("PartType1/id", f"out/{path}") for path in inputs])
    assert ids.tolist() == list(range(300 * len(inputs)))
    for path in inputs:
        assert read("PartType1/mass", f"out/{path}").tolist() == read("PartType1/mass", path).tolist()
    run("verify", *(f"out/{path}" for path in inputs), "--recorded", "--against", ".")


@pytest.mark.parametrize("name", ["steps", "corrected", "concat"])
@pytest.mark.parametrize(("added", "ranks"), [([], 2), (["--leave", "/"], 1)])
def test_a_stopped_run_ends_as_it_would_have(name, added, ranks):
    inputs, command = unpack(name)
    result = run("sort", *command, *added, "--verify", "--report", "report.json", ranks=ranks)
    assert "an earlier release began this run" in result.stderr
    (file,) = report()["files"]
    assert "starts over" in result.stderr if name == "concat" else file["resumed_units"] > 0
    check_result(inputs)


def test_a_finished_output_is_verified_and_skipped():
    inputs, command = unpack("finished")
    check_result(inputs)
    run("sort", *command, "--leave", "/", "--report", "report.json")
    assert report()["files"][0]["skipped"]


def check_stretches(path):
    assert read("v", path).tolist() == np.sort(read("v", "a.h5").reshape(-1, 5)).ravel().tolist()
    run("verify", path, "--recorded")
    run("verify", path, "--recorded", "--against", "a.h5")


@pytest.mark.parametrize("column", ["id", "stretch(id)"])
def test_a_stopped_run_keeps_its_groups_apart(column):
    _, command = unpack("groups")
    run("sort", *command, column, "--report", "report.json")
    assert report()["files"][0]["resumed_units"] > 0
    check_stretches("out/a.h5")


def test_finished_groups_pass_but_are_not_todays_result():
    _, command = unpack("groups")
    check_stretches("apart.out")
    run("verify", "medians.out", "--recorded", "--against", "a.h5")
    shutil.rmtree("out/a.h5.partial")
    os.rename("apart.out", "out/a.h5")
    run("sort", *command, "stretch(id)", "--report", "report.json")
    assert report()["files"][0]["skipped"]
    run("sort", *command, "id", "--force")
    assert (np.diff(read("id", "out/a.h5")) >= 0).all()
