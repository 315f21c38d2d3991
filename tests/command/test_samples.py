"""Other people's files, from the folder in ROWSORT_SAMPLES, whose jobs.tsv gives a job for each."""

import csv
import os
import shlex
from pathlib import Path

import pytest
from harness import refused, run
from matrices import fingerprint
from oracle import check_sorted, sort_and_check

FOLDER = Path(os.environ.get("ROWSORT_SAMPLES", "")).resolve()
HAVE_SAMPLES = bool(os.environ.get("ROWSORT_SAMPLES"))
JOBS = (
    list(csv.DictReader((FOLDER / "jobs.tsv").read_text().splitlines(), delimiter="\t"))
    if HAVE_SAMPLES
    else [{}]
)
each_job = pytest.mark.parametrize("job", JOBS, ids=lambda job: job.get("file", "none"))
pytestmark = [
    pytest.mark.each_stack,
    pytest.mark.skipif(not HAVE_SAMPLES, reason="ROWSORT_SAMPLES is not set"),
]


@each_job
@pytest.mark.parametrize(("ranks", "extra"), [(1, []), (3, ["--batch-size", "2K", "--compress", "gzip:1"])])
def test_each_job_gives_numpys_answer(job, ranks, extra, device):
    if job["file"].startswith("plugin-"):
        pytest.importorskip("hdf5plugin")
    before = {path: fingerprint(path) for path in FOLDER.iterdir()}
    sort_and_check(
        *job["options"].split(), *extra, "--verify", source=FOLDER / job["file"], ranks=ranks, device=device
    )
    assert before == {path: fingerprint(path) for path in FOLDER.iterdir()}


def test_jets_sort_with_their_whole_group(device):
    options = ["--key", "INPUTS/Momenta/eta", "--descending", "--carry", "INPUTS/Momenta"]
    sort_and_check(*options, source=FOLDER / "spanet-jets.h5", ranks=4, device=device)


@each_job
def test_inspects_first_suggestion_works(job):
    lines = run("inspect", FOLDER / job["file"]).stdout.splitlines()
    words = shlex.split(next(line for line in lines if line.startswith("  rowsort sort")))
    run(*words[1:], "--device", "cpu", "--no-sync")
    check_sorted(*words[5:], source=words[2], output=words[4])


@pytest.mark.parametrize(
    ("name", "key", "cause"),
    [
        ("jhdf-vlen.h5", "vlen_int32_data", "variable-length"),
        ("pytables-floats.h5", "longdouble", "long double"),
    ],
)
def test_keys_that_cannot_be(name, key, cause):
    assert cause in refused("sort", FOLDER / name, "-o", "out.h5", "--key", key)
