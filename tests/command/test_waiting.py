"""Data waits in the first place that holds it, and the result is the same wherever that is."""

import os
import random

import h5py
import numpy as np
import pytest
from harness import has_gpu, report, run, sort
from matrices import awkward, fingerprint, write
from oracle import sort_and_check
from random_jobs import draw_job

REPORT = ["--report", "report.json", "--force"]
TABLE = [
    "--key",
    "keys",
    "--carry",
    "tag",
    "--carry",
    "place",
    "--indices",
    "order",
    "--memory",
    "3M",
    *REPORT,
]
COUNT = 400_000  # 12 MB with the indices


@pytest.fixture(params=["stand-in", "gpu"])
def on_gpu(request):
    if request.param == "gpu" and not has_gpu():
        pytest.skip("no GPU")
    return {"device": "gpu", "env": {"ROWSORT_STAND_IN_GPU": "1"} if request.param == "stand-in" else {}}


def write_table(storage=None):
    write(storage=storage, keys=awkward(COUNT, "f8"), tag=awkward(COUNT, "i2"))
    with h5py.File("in.h5", "a") as file:
        file["place"] = awkward((COUNT, 4), "f4")


def outcome():
    (file,) = report()["files"]
    return [step["name"] for step in file["passes"]], file["waited_in"]


@pytest.mark.threads
@pytest.mark.parametrize("storage", [None, {"chunks": (7001,), "compression": "lzf"}], ids=["plain", "lzf"])
@pytest.mark.parametrize(
    ("ranks", "budget", "passes", "place"),
    [
        (1, "60M", ["load", "unload"], "GPU memory"),
        (1, "8M", ["runs", "split", "sort"], "scratch"),
        (2, "15M", ["runs", "split", "sort"], "GPU memory"),
        (4, "30M", ["runs", "split", "sort"], "GPU memory"),
    ],
)
def test_a_table(on_gpu, storage, ranks, budget, passes, place):
    write_table(storage)
    result = sort_and_check(*TABLE, "--gpu-memory", budget, "--threads", "3", ranks=ranks, **on_gpu)
    assert outcome() == (passes, place) and f"waited in {place}" in result.stderr
    assert (report()["files"][0]["spilled_bytes"] > 0) == (place == "scratch")


def test_runs_are_as_long_as_the_gpu_holds(on_gpu):
    write_table()
    said = sort(*TABLE, "--gpu-memory", "12M", "--dry-run", **on_gpu).stdout
    assert 2 <= int(said.split("  runs     ")[1].split()[0]) <= 6


@pytest.mark.parametrize("budget", ["8M", "60M"])
@pytest.mark.parametrize(
    "options", ["--top 100000", "--top 10", "--shuffle 3", "--descending --missing 0", "--shards"]
)
def test_a_table_has_the_same_bits_on_both_devices(on_gpu, options, budget):
    write_table()
    sort(*TABLE, *options.split(), output="cpu.h5")
    sort(*TABLE, *options.split(), "--gpu-memory", budget, "--verify", **on_gpu)
    with h5py.File("cpu.h5") as wanted, h5py.File("out.h5") as found:
        assert all(found[name][()].tobytes() == wanted[name][()].tobytes() for name in wanted)


@pytest.mark.parametrize("budget", ["6M", "60M"])
def test_members_masks_and_swapped_keys(on_gpu, budget):
    rows = np.zeros(200_000, [("a", ">i2"), ("b", "f4"), ("name", "S5")])
    rows["a"], rows["b"] = awkward(len(rows), "i1"), np.random.default_rng(0).random(len(rows))
    write(t=rows)
    options = ["--key", "t/a", "--key-desc", "t/b", "--to-soa", "--memory", "2M", "--gpu-memory", budget]
    sort(*options, "--verify", **on_gpu)
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["t/b"], rows["b"][np.lexsort((-rows["b"], rows["a"]))])


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(("memory", "place"), [("200M", "memory"), ("4M", "GPU memory")])
def test_uneven_rows_move_without_scratch(on_gpu, ranks, memory, place):
    """The rows are long enough to be read one by one, which their compressed chunks do not allow."""
    rng = np.random.default_rng(0)
    ends = rng.integers(0, 200, 8000).cumsum()
    keys, values = rng.permutation(len(ends)), rng.random(ends[-1])
    with h5py.File("in.h5", "w") as file:
        file.update({"key": keys, "ends": np.r_[0, ends], "next": np.roll(np.arange(len(ends)), 1)})
        file.create_dataset("values", data=values, chunks=(9000,), compression="lzf")
    options = ["--key", "key", "--carry-uneven", "values=ends", "--carry", "next", "--remap", "next"]
    sort(*options, "--memory", memory, "--gpu-memory", "60M", "--verify", *REPORT, ranks=ranks, **on_gpu)
    rows = np.split(values, ends[:-1])
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["values"], np.concatenate([rows[i] for i in np.argsort(keys)]))
    (job,) = report()["files"]
    assert not job["used_scratch"] and job["waited_in"] in ("GPU memory", place)
    assert (job["exchanged_bytes"] > 0) == (ranks > 1)


def write_days():
    values = np.random.default_rng(0).permutation(1500 * 48 * 256).reshape(1500, 48, 256).astype("u4")
    write(storage={"chunks": (1, 48, 256)}, keys=values)
    return values


DAYS = {
    "": ("keys", lambda values: np.sort(values, 0)),
    "--top 5": ("keys", lambda values: np.sort(values, 0)[:5]),
    "--quantiles 0,1": ("keys", lambda values: np.quantile(values, [0, 1], 0)),
    "--write-ranks r --ties min": ("r", lambda values: values.argsort(0).argsort(0) + 1),
}


def check_days(values, options):
    name, expected = DAYS[options]
    with h5py.File("out.h5") as file:
        assert np.array_equal(file[name], expected(values))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("options", DAYS)
def test_a_time_axis_waits_in_memory(options, ranks):
    values = write_days()
    sort("--axis", 0, *options.split(), *REPORT, ranks=ranks)
    check_days(values, options)
    assert outcome() == (["load", "unload"], "memory") and not report()["files"][0]["used_scratch"]
    assert (report()["files"][0]["exchanged_bytes"] > values.nbytes / 2) == (ranks > 1)


def test_a_time_axis_that_waits_in_memory_reaches_shards():
    values = write_days()
    sort("--axis", 0, "--shards", *REPORT)
    check_days(values, "")
    assert outcome() == (["load", "unload"], "memory")


@pytest.mark.parametrize(("options", "ranks"), [("", 1), ("", 3), ("--quantiles 0,1", 2), ("--top 5", 1)])
def test_a_time_axis_waits_on_the_gpu(on_gpu, options, ranks):
    values = write_days()
    if on_gpu["env"]:  # each rank has a stand-in of its own, and takes it to be shared
        on_gpu["env"]["ROWSORT_STAND_IN_GPU"] = str(ranks * 200_000_000)
    sort("--axis", 0, *options.split(), "--memory", "32M", *REPORT, ranks=ranks, **on_gpu)
    check_days(values, options)
    assert outcome() == (["load", "unload"], "GPU memory")


@pytest.mark.parametrize("seed", range(12))
def test_a_random_job_in_little_memory(on_gpu, seed):
    with h5py.File("in.h5", "w") as file:
        options = draw_job(random.Random(seed), file)
    tight = [word for word in ("--memory", "24K") if "--memory" not in options]
    sort_and_check(*options, *tight, ranks=1 + seed % 3, **on_gpu)


def test_a_gpu_that_is_nearly_full_means_a_smaller_budget():
    write_table()
    sort_and_check(*TABLE, "--threads", "1", device="gpu", env={"ROWSORT_STAND_IN_GPU": "9000000"})
    assert outcome()[1] == "scratch"


@pytest.mark.parametrize("budget", ["8M", "60M"])
def test_a_failing_gpu_loses_nothing(budget):
    write_table()
    before = fingerprint("in.h5")
    line = ["sort", "in.h5", "--in-place", *TABLE, "--gpu-memory", budget, "--device", "gpu", "--resume"]
    assert "GPU failed" in run(*line, env={"ROWSORT_STAND_IN_GPU": "failing"}, status=3).stderr
    assert fingerprint("in.h5") == before
    run(*line, env={"ROWSORT_STAND_IN_GPU": "1"})


def test_what_a_failing_gpu_sent_to_another_rank_is_not_resumed():
    values = write_days()
    options = ["--axis", 0, "--memory", "32M", "--resume", *REPORT]
    failed = sort(*options, ranks=2, device="gpu", env={"ROWSORT_STAND_IN_GPU": "unreadable"}, status=3)
    assert "failed to copy" in failed.stderr
    sort(*options, ranks=2, device="gpu", env={"ROWSORT_STAND_IN_GPU": "1"})
    check_days(values, "")


@pytest.mark.parametrize("storage", [None, {"chunks": (5000,), "compression": "lzf"}], ids=["plain", "lzf"])
@pytest.mark.parametrize(("budget", "writes"), [("60M", 90), ("8M", 130)])
def test_a_stopped_run_goes_on_with_or_without_the_gpu(on_gpu, storage, budget, writes):
    write_table(storage)
    options = [*TABLE, "--gpu-memory", budget, "--resume", "--threads", "1"]
    for again, keeps_work in ((on_gpu, True), ({"device": "cpu"}, False)):
        sort(*options, fault=f"pwrite:{writes}:usr1", status=75, **on_gpu)
        result = sort_and_check(*options, **again)
        assert (
            (report()["files"][0]["resumed_units"] > 0) == keeps_work == ("starts over" not in result.stderr)
        )
        os.remove("out.h5")


def test_the_default_memory_is_half_of_what_the_job_was_given():
    write(keys=awkward((10, 10)))
    sort(*REPORT, ranks=2, env={"SLURM_MEM_PER_CPU": "300", "SLURM_CPUS_ON_NODE": "4"})
    assert [rank["memory_budget_bytes"] for rank in report()["ranks"]] == [300 << 20] * 2
