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
    assert file["resumed_units"] > 0 or "sort" not in [each["name"] for each in file["passes"]]
    check_result(inputs)


def test_a_finished_output_is_verified_and_skipped():
    inputs, command = unpack("finished")
    check_result(inputs)
    run("sort", *command, "--leave", "/", "--report", "report.json")
    assert report()["files"][0]["skipped"]
