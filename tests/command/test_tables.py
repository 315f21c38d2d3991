"""Rows that are too long for a batch: where their runs go, and what stops and faults do to them."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import SMALL_GPU, messages, refused, report, sort
from matrices import FIELDS, awkward, read, write
from oracle import sort_and_check

RECORDS = 60_000
RECORD_BYTES = 8 + 2 + 4  # the key, the tag and the index
TABLE = [*FIELDS, *SMALL_GPU, "--threads", "1", "--report", "report.json"]
IN_MEMORY = [*TABLE, "--memory", "4M", "--batch-size", "64K"]
ON_DISK = [*TABLE, "--memory", "900K", "--batch-size", "120K"]
TWO_LEVELS = [*TABLE, "--memory", "700K", "--batch-size", "24K"]
SPILL = Path("out.h5.partial/spill")


def write_table(keys=None, **how):
    write(keys=awkward(RECORDS, "f8") if keys is None else keys, tag=awkward(RECORDS, "i2", 1), **how)


def result():
    return report()["files"][0]


def pass_names():
    return [step["name"] for step in result()["passes"]]


@pytest.mark.each_stack
@pytest.mark.parametrize("ranks", [1, 3])
def test_runs_that_fit_the_memory_travel_by_mpi(ranks, device):
    write_table()
    sort_and_check(*IN_MEMORY, ranks=ranks, device=device)
    assert pass_names() == ["runs", "split", "sort"]
    assert result()["spilled_bytes"] == 0
    assert result()["exchanged_bytes"] >= RECORDS * RECORD_BYTES * (ranks - 1) // (ranks + 1)
    assert all(rank["batches"] > 1 for rank in report()["ranks"])


def test_other_runs_take_the_datas_size_once(device):
    write_table()
    sort_and_check(*ON_DISK, device=device)
    assert pass_names() == ["runs", "split", "sort"]
    assert 1 <= result()["spilled_bytes"] / (RECORDS * RECORD_BYTES) < 1.05


def test_many_runs_are_merged_in_levels(device):
    write_table()
    sort_and_check(*TWO_LEVELS, ranks=2, device=device)
    assert pass_names() == ["runs", "split", "merge", "split", "sort"]


@pytest.mark.parametrize(
    "keys",
    [
        np.zeros(RECORDS),
        np.arange(RECORDS),
        -np.arange(RECORDS),
        np.arange(RECORDS) % 2,
        np.full(RECORDS, np.nan),
    ],
    ids=["constant", "rising", "falling", "two values", "only gaps"],
)
def test_no_order_of_keys_changes_the_work(keys):
    write_table()
    sort(*ON_DISK)
    usual = result()
    write_table(keys)
    sort_and_check(*ON_DISK, "--force")
    assert (result()["units"], result()["spilled_bytes"]) == (usual["units"], usual["spilled_bytes"])


def test_a_lone_float_key_has_the_same_bits_in_every_budget():
    write(keys=awkward(RECORDS, "f4"))
    sort(output="whole.h5")
    sort("--memory", "100K", "--report", "report.json", ranks=2)
    assert "runs" in pass_names()
    assert read("out.h5").tobytes() == read("whole.h5").tobytes()


def test_a_small_top_needs_no_scratch():
    write_table()
    sort_and_check(*ON_DISK, "--top", 100)
    assert "runs" in pass_names() and result()["spilled_bytes"] == 0


def test_the_dry_run_states_the_passes_and_the_space():
    write_table()
    lines = [line.split() for line in sort(*ON_DISK, "--dry-run").stdout.splitlines()]
    assert ["passes", "runs,", "split,", "sort"] in lines
    ((_, size, unit, *_),) = [line for line in lines if line[0] == "scratch"]
    assert unit == "kB" and 1 <= float(size) * 1000 / (RECORDS * RECORD_BYTES) < 1.15


def test_a_record_must_fit_a_sixth_of_the_memory():
    write(keys=awkward(100), wide=np.zeros((100, 20_000), "u1"))
    message = refused("sort", "in.h5", "-o", "out.h5", "--key", "keys", "--carry", "wide", "--memory", "100K")
    assert "one record" in message and "would do" in message
    sort_and_check("--key", "keys", "--carry", "wide", "--memory", message.split()[-3])


@pytest.mark.parametrize(("records", "width"), [(12, 5_500_000), (500, 150_000)])
def test_large_records_sort_in_the_smallest_usual_budget(records, width):
    write(keys=awkward(records), wide=np.arange(records, dtype="u1")[:, None].repeat(width, 1))
    sort("--key", "keys", "--carry", "wide", "--memory", "32M", "--threads", 8, "--report", "report.json")
    order = np.argsort(read("in.h5"), kind="stable").astype("u1")
    assert (read("out.h5", "wide") == order[:, None]).all()
    assert pass_names() == ["runs", "split", "sort"]


def stop_in(name, how, options=TWO_LEVELS):
    """Strikes at later and later writes, until one lands after the named pass has finished a unit."""
    files = {"runs": "runs-0-*", "split": "cuts-0-*", "merge": "runs-1-*", "sort": "cuts-1-*"}
    for write_number in range(12, 2_000, 24):
        shutil.rmtree(SPILL.parent, ignore_errors=True)
        stopped = sort(*options, fault=f"pwrite:{write_number}:{how}", status=None)
        assert stopped.returncode == {"kill": -9, "usr1": 75, "fail": 3}[how], stopped.stderr
        if list(SPILL.glob(files[name])):
            return stopped
    raise AssertionError(f"never stopped in {name}")


@pytest.mark.each_stack
@pytest.mark.parametrize("how", ["kill", "usr1"])
@pytest.mark.parametrize("name", ["runs", "split", "merge", "sort"])
def test_every_pass_resumes_on_other_ranks(name, how):
    write_table()
    stop_in(name, how)
    sort_and_check(*TWO_LEVELS, "--resume", ranks=2)
    assert 0 < result()["resumed_units"] < result()["units"]
    assert ("runs" in pass_names()) == (name == "runs")
    assert sorted(os.listdir()) == ["fault-happened", "in.h5", "out.h5", "report.json"]


def test_runs_that_were_in_memory_are_made_again():
    write_table()
    sort(*IN_MEMORY, fault="pwrite:60:usr1", status=75)
    sort_and_check(*IN_MEMORY, "--resume", ranks=2)
    assert pass_names()[0] == "runs" and result()["resumed_units"] > 0


def test_a_full_scratch_disk_gives_one_error_and_keeps_the_work():
    write_table()
    (message,) = messages(stop_in("merge", "fail"))
    assert "No space left" in message and "--resume" in message
    sort_and_check(*TWO_LEVELS, "--resume")
    assert "runs" not in pass_names()


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[100] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [flip_a_bit, Path.unlink, lambda path: os.truncate(path, 5_000)])
def test_damaged_runs_of_an_earlier_attempt_are_made_again(damage):
    write_table()
    stop_in("split", "usr1")
    damage(SPILL / "runs-0-0")
    assert "made again" in sort_and_check(*TWO_LEVELS, "--resume").stderr


def test_a_run_that_is_written_wrongly_never_reaches_the_output():
    write_table()
    (message,) = messages(sort(*ON_DISK, fault="pwrite:9:corrupt", status=3))
    assert "runs" in message and "damaged" in message and not os.path.exists("out.h5")
    sort_and_check(*ON_DISK, "--resume")


def test_scratch_moves_the_runs_and_is_left_empty():
    write_table()
    os.mkdir("fast")
    options = [*ON_DISK, "--scratch", "fast"]
    sort(*options, fault="pwrite:20:usr1", status=75)
    assert list(Path("fast").glob("*/runs-0-0"))
    sort_and_check(*options, "--resume", ranks=2)
    assert result()["resumed_units"] > 0 and not os.listdir("fast")


def test_a_scratch_folder_that_is_absent_is_refused_before_any_work():
    write_table()
    assert "nowhere" in refused("sort", "in.h5", "-o", "out.h5", *FIELDS, "--scratch", "nowhere")
