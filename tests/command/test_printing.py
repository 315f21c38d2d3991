"""Names reach the terminal as text, and the program takes nothing from the working folder."""

import re
import subprocess

import h5py
import numpy as np
from harness import BUILD, ENVIRONMENT, refused, run

NAME = "a\nrowsort: forged\x1b[2J\x9b'\\"
VALUES = np.random.default_rng(0).random((300, 20))
SHOWN = r"a\x0arowsort: forged\x1b[2J\xc2\x9b'"


def write_input(path="in.h5"):
    with h5py.File(path, "w") as file:
        file[NAME] = VALUES


def assert_harmless(text):
    assert SHOWN in text and not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f]", text)


def test_control_characters_are_spelled_out():
    write_input(NAME)
    assert_harmless(run("inspect", NAME).stdout)
    assert_harmless(run("sort", NAME, "-o", "out.h5", "--key", NAME, "--dry-run").stdout)
    assert_harmless(run("sort", NAME, "--concat", "-o", "out/", "--key", NAME, "--dry-run").stdout)
    assert_harmless(refused("sort", NAME, "-o", "out.h5", "--key", "absent"))
    assert_harmless(refused("verify", NAME, "--key", NAME, status=1))


def test_a_suggestion_with_such_a_name_can_be_pasted():
    write_input()
    line = next(line for line in run("inspect", "in.h5").stdout.splitlines() if "rowsort sort" in line)
    subprocess.run(["bash", "-c", line], env=ENVIRONMENT, check=True)
    with h5py.File("sorted-in.h5") as file:
        assert (
            np.array_equal(np.sort(file[NAME], None), np.sort(VALUES, None)) and "rowsort" in file[NAME].attrs
        )


def test_no_library_is_looked_for_in_the_working_folder():
    result = subprocess.run(
        [BUILD / "rowsort", "--version"],
        env={"LD_DEBUG": "libs"} | ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    tried = re.findall(r"trying file=(.*)", result.stderr)
    assert tried and all(path.startswith("/") for path in tried)


def test_a_long_value_leaves_room_for_what_is_wrong_with_it():
    assert "4096" in refused("sort", "in.h5", "-o", "out.h5", "--quantiles", ",".join(["0.5"] * 4097))
