"""With no option that says what moves, a job is refused or gives the reader's own `data[order]`.
ROWSORT_SEEDS sets how many jobs there are in all."""

import os

import numpy as np
import pytest
import reader_cases
from harness import sort

FORMATS = ["anndata", "mudata", "nwb", "xarray", "pandas"]
SEEDS = max(8, int(os.environ.get("ROWSORT_SEEDS", "50")) // len(FORMATS))


def run_job(case, rng):
    """False if the job is refused."""
    name, descending = rng.choice(case.columns.columns), rng.random() < 0.5
    shuffles, length = rng.random() < 0.3, len(case.columns)
    top = int(rng.integers(2, length)) if rng.random() < 0.3 else None
    options = ["--key-desc" if descending and not shuffles else "--key", case.path_of(name)]
    if shuffles:
        options = ["--shuffle", rng.integers(99), *([] if case.has_main_table else options)]
    result = sort(*options, *(["--top", top] if top else []), "--verify", status=None)
    print(options, top, result.stderr)
    assert result.returncode in (0, 2)
    if result.returncode == 2:
        assert not os.path.exists("out.h5")
        return False
    if shuffles:
        order = np.asarray(case.read_uids()) - 100
        assert len(set(order)) == len(order) == (top or length)
    else:
        values = case.columns[name].reset_index(drop=True)
        order = values.sort_values(ascending=not descending, kind="stable").index.to_numpy()[:top]
    case.compare(order)
    os.remove("out.h5")
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FORMATS)
def test_a_job_is_refused_or_equals_the_readers_selection(name):
    accepted = 0
    for seed in range(SEEDS):
        print("seed", seed)
        rng = np.random.default_rng(seed)
        accepted += run_job(getattr(reader_cases, f"{name}_case")(rng), rng)
    print("accepted", accepted, "of", SEEDS)
    assert accepted >= SEEDS / 2
