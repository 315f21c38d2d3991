"""Other people's files, from the folder in ROWSORT_SAMPLES, whose jobs.tsv gives a job for each."""

import csv
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import refused
from matrices import fingerprint
from native_files import cell_records, read, rows_of, uneven_rows_of
from oracle import sort_and_check
from suggestions import check_suggestions, suggestions_for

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
        *job["options"].split(),
        *extra,
        "--leave=/",
        "--verify",
        source=FOLDER / job["file"],
        ranks=ranks,
        device=device,
    )
    assert before == {path: fingerprint(path) for path in FOLDER.iterdir()}


def test_jets_sort_with_their_whole_group(device):
    options = [
        "--key",
        "INPUTS/Momenta/eta",
        "--descending",
        "--carry",
        "INPUTS/Momenta",
        "--leave",
        "TARGETS",
    ]
    sort_and_check(*options, source=FOLDER / "spanet-jets.h5", ranks=4, device=device)


def jets_and_targets(path):
    """Each event's jets, its other values, and the jets that its targets point to."""
    with h5py.File(path) as file:
        paths = []
        file.visititems(lambda name, item: paths.append(name) if isinstance(item, h5py.Dataset) else None)
        values = {name: file[name][()] for name in paths}
    jets = np.stack([column for column in values.values() if column.ndim == 2], axis=-1).tolist()
    events = [[sorted(row)] for row in jets]
    for name, column in values.items():
        for event, row, value in zip(events, jets, column.tolist() if column.ndim == 1 else [], strict=False):
            event.append(row[value] if name.startswith("TARGETS") and value >= 0 else value)
    return sorted(map(repr, events))


def cells_of_each_row(*names, axis=-1):
    def records(path):
        with h5py.File(path) as file:
            cells = np.stack([np.moveaxis(file[name][()], axis, -1) for name in names], axis=-1)
        return [sorted(row) for row in cells.reshape(-1, *cells.shape[-2:]).tolist()]

    return records


BEAM = ["time", "timeOffset", "totalMomentum", "position/x", "position/y", *(f"momentum/{c}" for c in "xyz")]
# What must stay together in each sample. The others get no suggestion.
RECORDS = {
    "anndata-078-lzf.h5ad": cell_records,
    "antares-pulses.h5": lambda path: [
        uneven_rows_of(path, (f"__I3Index__/{name}", "stop"), name)
        for name in ["CalibratedPulses", "AafitFinalFitHitsUsed", "AafitFinalFit"]
    ],
    "bmad-particles.h5": lambda path: rows_of(path, *(f"data/00001/particles/{name}" for name in BEAM)),
    "goes-cloudtop.nc": lambda path: [
        cells_of_each_row("HT")(path),
        rows_of(path, "DQF"),  # it keeps the dimension x, which HT exchanges for rank
    ],
    "hdfg-float16-be.h5": cells_of_each_row("DS16BITS"),
    "hdfg-scaleoffset-float.h5": cells_of_each_row("DS1"),
    "jhdf-links.h5": cells_of_each_row("nD_Datasets/3D_float32", "nD_Datasets/3D_int32"),
    "matlab-dense.mat": cells_of_each_row("var1", "var2", axis=0),
    "plugin-lz4.h5": cells_of_each_row("DS1"),
    "plugin-zstd.h5": cells_of_each_row("DS1"),
    "pytables-floats.h5": cells_of_each_row("float16", "float32", "float64", "longdouble"),
    "spanet-jets.h5": jets_and_targets,
    "tenx-v3.h5": lambda path: sorted(
        zip(
            read("matrix/barcodes", path),
            uneven_rows_of(path, "matrix/indptr", "matrix/indices", "matrix/data")[1:],
            strict=True,
        )
    ),
    "test_file_ext.hdf5": lambda path: rows_of(path, "external_dataset"),
}
SAMPLES = sorted(path.name for path in FOLDER.iterdir() if HAVE_SAMPLES and h5py.is_hdf5(path))


@pytest.mark.parametrize("name", SAMPLES)
def test_every_suggestion_keeps_records_whole(name):
    if name.startswith("plugin-"):
        pytest.importorskip("hdf5plugin")
    if name in RECORDS:
        assert check_suggestions(FOLDER / name, RECORDS[name])
    else:
        assert suggestions_for(FOLDER / name) == []


@pytest.mark.parametrize(
    ("name", "key", "cause"),
    [
        ("jhdf-vlen.h5", "vlen_int32_data", "variable-length"),
        ("pytables-floats.h5", "longdouble", "long double"),
    ],
)
def test_keys_that_cannot_be(name, key, cause):
    assert cause in refused("sort", FOLDER / name, "-o", "out.h5", "--key", key)
