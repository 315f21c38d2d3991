"""The manual's commands work, and it names every option and report field."""

import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import ENVIRONMENT, ROOT, report, run, sort
from matrices import FIELDS, awkward, write, write_fields
from oracle import check_sorted
from snapshots import check_snapshot, write_snapshot
from test_result_recipes import OUTPUTS


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    write(
        "jets.h5",
        **{
            "jets/pt": awkward((9, 7), "f4"),
            "jets/eta": awkward((9, 7), "f4", 1),
            "jets/mask": awkward((9, 7), "?"),
        },
    )
    write(
        "tracks.h5",
        tracks=np.rec.fromarrays([awkward((9, 7), "f4"), awkward((9, 7), "i1")], names="pt,charge"),
    )
    write("cells.h5ad", **{"X/indices": awkward(30), "X/data": awkward(30, "f4"), "X/indptr": [0, 4, 4, 30]})
    write("train.h5", images=awkward((30, 4, 4), "u1"), labels=awkward(30))
    write(
        "data.mat", file_options={"userblock_size": 512}, A=awkward((5, 6), "f8"), B=awkward((5, 6), "f8", 1)
    )


@pytest.mark.parametrize(
    "command",
    [
        line
        for line in commands_in("docs/recipes.md")
        if line.split()[4] not in OUTPUTS and "--concat" not in line
    ],
)
def test_each_recipe(command):
    subprocess.run(command, shell=True, env=ENVIRONMENT, check=True)
    _, _, source, _, output, *options = command.split()
    declared = ["--carry", "X/data"] if "X/indices" in options else []
    check_sorted(*options, *declared, source=source, output=output)


def test_the_recipe_for_a_split_snapshot():
    (command,) = [line for line in commands_in("docs/recipes.md") if "PartType1" in line]
    paths = write_snapshot([40, None, 25])
    subprocess.run(command, shell=True, env=ENVIRONMENT, check=True)
    check_snapshot(paths, [f"by-id/{path}" for path in paths], indices=False)


def test_the_readme():
    for command in commands_in("README.md"):
        subprocess.run(command, shell=True, env=ENVIRONMENT, check=True)
    with h5py.File("jets.h5") as in_place, h5py.File("sorted.h5") as copy:
        assert in_place["jets/eta"][...].tobytes() == copy["jets/eta"][...].tobytes()


@pytest.mark.parametrize("command", ["sort", "verify", "inspect", "generate"])
def test_the_reference_has_every_option(command):
    options = set(re.findall(r"^  (?:-o, )?(--[a-z-]+)", run(command, "--help").stdout, re.MULTILINE))
    assert options and options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/command.md").read_text()))


def test_the_formats_page_has_every_report_field():
    write_fields()
    sort(*FIELDS, "--report", "report.json")
    found = report()
    fields = {*found, *found["files"][0], *found["ranks"][0], *found["ranks"][0]["stage_seconds"]}
    assert fields <= set(re.findall(r"`(\w+)`", (ROOT / "docs/formats.md").read_text()))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page: Path):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
