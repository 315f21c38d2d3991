"""What the command says to a newcomer is true, and the way out that it names works."""

import json
import os

import h5py
import numpy as np
from harness import refused, run, sort
from matrices import awkward, write

JOINED = ["--concat", "--only", "--key", "id"]


def write_tables():
    for seed, path in enumerate(["a.h5", "b.h5"]):
        write(path, id=awkward(30, seed=seed), mass=awkward(30, "f4", seed))


def test_inspect_calls_strings_no_key_only_if_sort_refuses_them():
    names = np.array([b"c", b"a", b"b", b"a"])
    with h5py.File("in.h5", "w") as file:
        file["fixed"] = names
        file["variable"] = names.astype(object)
        file["grid"] = names.reshape(2, 2)
        file["table"] = np.rec.fromarrays([names], names="name")
    found = {item["path"]: item for item in json.loads(run("inspect", "in.h5", "--json").stdout)["datasets"]}
    found["/table/name"] = found["/table"]["members"][0]
    for path in ("/fixed", "/variable", "/table/name"):
        assert found[path]["not_a_key"] is None
        sort("--key", path, "--force", "--leave", "/")
    assert "one axis" in found["/grid"]["not_a_key"]
    assert "one axis" in refused("sort", "in.h5", "-o", "grid.h5", "--key", "grid")


def test_the_summary_counts_the_records_of_joined_tables():
    write_tables()
    assert "sorted 1 row of 60 records," in run("sort", "a.h5", "b.h5", "-o", "out/", *JOINED).stderr
    checked = run("verify", "out/a.h5", "out/b.h5", "--against", ".", "--recorded")
    assert "verified 1 row of 60 records," in checked.stderr


def test_verify_without_a_key_names_recorded_if_that_would_help():
    write_tables()
    sort("--key", "id", "--carry", "mass", source="a.h5")
    assert "--recorded" in refused("verify", "out.h5", "--against", "a.h5", ranks=2)
    assert "--recorded" not in refused("verify", "a.h5")
    run("verify", "out.h5", "--against", "a.h5", "--recorded")


def test_one_output_of_several_inputs():
    write_tables()
    assert "add --concat" in refused("sort", "a.h5", "b.h5", "-o", "out.h5", "--key", "id")
    run("sort", "a.h5", "b.h5", "-o", "out.h5", *JOINED)
    os.mkdir("inputs")
    for inputs in (["a.h5", "b.h5"], ["inputs"]):
        assert "once for each input" in refused("verify", "out.h5", "--recorded", "--against", *inputs)
    run("verify", "out.h5", "--recorded", "--against=a.h5", "--against=b.h5")


def test_a_shuffle_says_what_its_key_is_for():
    write(id=awkward(30), edges=awkward(31))
    assert "any one that has an entry" in refused("sort", "in.h5", "-o", "out.h5", "--shuffle", "1")


def test_verify_takes_the_options_that_it_ignores_but_does_not_offer_them():
    write_tables()
    ignored = ["--force", "--no-sync", "--verify", "--resume"]
    sort("--key", "id", "--leave", "mass", source="a.h5")
    run("verify", "out.h5", "--key", "id", *ignored)
    sort_help, verify_help = (run(command, "--help").stdout for command in ("sort", "verify"))
    assert all(f"  {option} " in sort_help and f"  {option} " not in verify_help for option in ignored)
