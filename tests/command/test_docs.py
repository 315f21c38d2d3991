"""The manual's commands work, its links lead somewhere, and it is short and complete."""

import re
import subprocess

import anndata
import numpy as np
import pytest
import xarray
from harness import ENVIRONMENT, ROOT, report, run, sort
from joined_files import cells, weather, write_particles
from manual import PAGES, USERS_PAGES, commands_in, follow_recipe, recipe
from matrices import FIELDS, awkward, write, write_fields
from oracle import check_sorted


@pytest.fixture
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
    "output", ["by-pt.h5", "by-pt-split.h5", "canonical.h5ad", "rows.mat", "shuffled.h5"]
)
def test_plain_recipes(inputs, output):
    follow_recipe(output)
    _, _, source, _, _, *options = recipe(output).split()
    declared = ["--carry", "X/data"] if "X/indices" in options else []
    check_sorted(*options, *declared, source=source, output=output)


def test_every_recipe_has_a_test():
    tests = "".join(
        path.read_text()
        for path in ROOT.glob("tests/command/test_*.py")
        if "from manual " in path.read_text()
    )
    outputs = [re.search(r" -o (\S+)", command)[1] for command in commands_in("docs/recipes.md")]
    assert outputs and [output for output in outputs if f'"{output}"' not in tests] == []


def write_the_readmes_inputs():
    typed = cells("a")
    typed.obs["cell_type"] = typed.obs["kind"]
    typed.write_h5ad("cells.h5ad")
    write(
        "jets.h5",
        tracks=np.rec.fromarrays([awkward((10, 7), "f4", i) for i in range(3)], names="pt,d0,sigma"),
    )
    write_particles("snap.hdf5", [0, 9], [0, 9], 1)
    for i, genes in enumerate(["ABCD", "CDE"]):
        cells("ab"[i], 8, genes).write_h5ad(f"plate{i}.h5ad")
        write_particles(f"snap.{i}.hdf5", [4, 5], [8, 10], 2)
        weather(f"200{i + 1}-01-01", 365).to_netcdf(f"era{i}.nc")
        member = weather("2001-01-01")
        member.assign(tas=member.tas + i).to_netcdf(f"member{i}.nc")


def test_the_readme():
    """The recipes' tests compare the values of such commands with the formats' own tools."""
    write_the_readmes_inputs()
    for command in commands_in("README.md"):
        check = " --verify" if command.startswith("rowsort sort") else ""
        subprocess.run(command + check, shell=True, env=ENVIRONMENT, check=True)
    assert list(anndata.read_h5ad("by-type.h5ad").obs["cell_type"]) == list("TTTBBB")
    assert anndata.read_h5ad("shards/part-00015.h5ad").shape == (1, 5)
    assert xarray.load_dataset("normals.nc").tas.dims == ("dayofyear", "quantile", "lat")
    median = xarray.load_dataset("spread.nc").tas.sel(quantile=0.5, drop=True)
    xarray.testing.assert_allclose(median, xarray.load_dataset("member0.nc").tas + 0.5)


@pytest.mark.parametrize("command", ["sort", "verify", "inspect", "generate"])
def test_the_reference_has_every_option(command):
    options = set(re.findall(r"^  (?:-o, )?(--[a-z-]+)", run(command, "--help").stdout, re.MULTILINE))
    assert options and options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/command.md").read_text()))


def test_the_formats_page_has_every_report_field():
    write_fields()
    sort(*FIELDS, "--report", "report.json")
    found = report()
    fields = {*found, *found["files"][0], *found["ranks"][0], *found["ranks"][0]["stage_seconds"]}
    assert fields <= set(re.findall(r"`(\w+)`", (ROOT / "docs/internals/stored-formats.md").read_text()))


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)]+)\)", page.read_text())]
    assert links and [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_the_pages_that_the_code_names_exist():
    sources = [".ci", "io", "jobs", "kernels", "scripts", "src", "tests", "pyproject.toml"]
    named = subprocess.check_output(["grep", "-rIoh", r"docs/[a-z/-]*\.md", *sources], cwd=ROOT, text=True)
    assert {page for page in named.split() if not (ROOT / page).exists()} == set()


def test_users_read_at_most_12000_words():
    assert sum(len(page.read_text().split()) for page in USERS_PAGES) <= 12_000
