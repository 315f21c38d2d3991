"""rowsort-scaling under plain mpirun, and its model on runs whose costs are known."""

import csv
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from harness import BUILD, ENVIRONMENT, ROOT, report, run
from matrices import awkward, fingerprint, write

SMALL = ("--ranks=1,2", "--rows=300", "--launcher=mpirun --bind-to none")


def scaling(*arguments, status=0):
    result = subprocess.run(
        [sys.executable, ROOT / "scripts/scaling.py", *arguments],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr if status else result.stdout


def read_table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def write_known_runs(path="known.csv", **changes):
    """Launching takes 0.5 s and 0.25 s per doubling, work 2 thread-seconds per GB, and a shard 1 ms."""
    stages = dict(mpi_start=0.1, plan=0, layout=0.128, merge=0, sync=0, gpu_start=0.5, write=1)
    runs = [
        dict(mode="strong", ranks=ranks, repeat=1, nodes=1, gpus=1, device="GPU", workers=ranks)
        | dict(route="sharded", units=128, rows=10**7, bytes=4 * 10**9, checked=1, options="--shards")
        | dict(seconds=10.5 + 0.25 * math.log2(ranks), file_seconds=10)
        | {f"stage_{name}": value for name, value in (stages | dict(read=6 / ranks, sort=2 / ranks)).items()}
        | changes
        for ranks in (1, 2, 8)
    ]
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(runs[0]))
        writer.writeheader()
        writer.writerows(runs)


def test_a_weak_sweep_repeats_checks_and_cleans_up():
    scaling("run", "weak", *SMALL, "--repeats=2", "--generate=--type int64", "--", "--shards", "--descending")
    runs = [(run["ranks"], run["bytes"], run["route"], run["checked"]) for run in read_table("weak.csv")]
    assert runs == [
        (ranks, size, "sharded", checked)
        for ranks, size in (("1", "240000"), ("2", "480000"))
        for checked in "01"
    ]
    assert report("weak.reports/ranks-2-repeat-1.json")["options"]["keys"][0]["descending"]
    assert sorted(os.listdir()) == ["weak.csv", "weak.png", "weak.reports"]
    assert "Fitted to 4 runs" in scaling("project", "weak.csv")


def test_a_sweep_of_a_table_says_where_its_runs_were():
    sort = ("--threads=1", "--memory=3M", "--batch-size=64K", "--no-sync")
    printed = scaling("run", "strong", "--ranks=1,3", "--records=100000", "--repeats=1", "--", *sort)
    assert re.findall("runs (.*), verified", printed) == ["on disk", "in memory"]
    one, three = read_table("strong.csv")
    assert (one["rows"], one["bytes"]) == ("1", "3200000") and int(one["levels"]) > 0
    assert int(one["spilled_bytes"]) >= 3_200_000 and int(three["exchanged_bytes"]) > 0
    assert "--terabytes 100 " in scaling("project", "strong.csv")


def test_a_weak_sweep_of_a_table_takes_options_for_its_columns():
    options = ("--ranks=1,2", "--records=1000", "--repeats=1", "--generate=--fields 1")
    scaling("run", "weak", *options, "--", "--key=field0", "--carry=keys")
    assert [run["bytes"] for run in read_table("weak.csv")] == ["16000", "32000"]


@pytest.mark.parametrize("more", [[], ["--input=-b.h5"], ["--input=-b.h5", "--", "--only", "--top=3"]])
def test_a_sweep_of_a_users_files_only_reads_them(more):
    paths = ["my table.h5", "-b.h5"]
    for path in paths:
        write(path, id=awkward(500), mass=awkward(500, "f8"))
    before = [fingerprint(path) for path in paths]
    sort = ["--"] * ("--" not in more) + ["--key=id", "--carry=/"] + ["--concat"] * bool(more)
    scaling("run", "strong", "--ranks=2", "--repeats=1", "--input", paths[0], *more, *sort)
    (result,) = read_table("strong.csv")
    assert (result["bytes"], result["checked"]) == ("12000" if more else "6000", "1")
    assert before == [fingerprint(path) for path in paths]
    assert sorted(os.listdir()) == sorted([*paths, "strong.csv", "strong.png", "strong.reports"])


def test_a_wrong_output_ends_the_sweep_and_is_not_recorded():
    # It sorts the wrong way round, and leaves the other commands alone.
    Path("wrong").write_text(
        f'#!/bin/sh\n[ "$1" = sort ] && set -- "$@" --descending\nexec "{BUILD}/rowsort" "$@"\n'
    )
    os.chmod("wrong", 0o755)
    assert "verify" in scaling("run", "strong", *SMALL, "--rowsort=./wrong", "--check=all", status=1)
    assert sorted(os.listdir()) == ["strong.reports", "wrong"]


def test_earlier_results_survive_a_second_sweep_that_fails():
    Path("strong.csv").write_text("earlier")
    assert "--force" in scaling("run", "strong", *SMALL, status=2)
    assert "--sharts" in scaling("run", "strong", *SMALL, "--force", "--", "--sharts", status=2)
    assert Path("strong.csv").read_text() == "earlier"


def test_the_model_recovers_known_costs():
    write_known_runs()
    printed = scaling("project", "known.csv", "--threads-per-gpu=4", "--one-file-rate=50")
    assert printed.startswith("A PROJECTION")
    table = re.findall(r"(\d+)  (one file|--shards) +([\d.]+) +[\d.]+  (.*)", printed)
    start = {gpus: 0.5 + 0.25 * math.log2(gpus) + 0.5 for gpus in (8, 64, 1024)}
    per_shard = 0.001 + 1 / 10_000
    assert [(float(seconds), limit) for _, _, seconds, limit in table] == [
        (pytest.approx(seconds, abs=0.06), limit)
        for seconds, limit in [
            (start[8] + 2000 / 32, "threads"),
            (start[8] + 2000 / 32 + 932 * per_shard, "threads"),
            (start[64] + 1000 / 500 + 1000 / 50, "storage"),
            (start[64] + 2000 / 256 + 2048 * per_shard, "threads"),
            (start[1024] + 1000 / 500 + 1000 / 50, "storage"),
            (start[1024] + 1000 / 500 + 1000 / 400 + 32_768 * per_shard, "shards"),
        ]
    ]


def test_shards_that_were_read_back_do_not_count_as_input():
    write_known_runs(bytes_read=5 * 10**9, bytes_written=2 * 10**9)
    assert "0.75 of the data as input, 0.50 as output" in scaling("project", "known.csv")


def test_a_compressed_sweep_records_the_bytes_that_it_moved():
    scaling("run", "strong", *SMALL, "--rows=20000", "--repeats=1", "--compress=gzip:1")
    for line in read_table("strong.csv"):
        assert line["route"] == "chunked"
        assert 0.1 < int(line["bytes_written"]) / 8e6 < int(line["bytes_read"]) / 8e6 < 0.7
    assert re.search(r"stored +0\.[1-6]\d of", scaling("project", "strong.csv"))


@pytest.mark.parametrize(("resident", "passes"), [(0, 0.5), (1, 0.5 + 0.25 + 2 * 7 / 8)])
def test_the_model_predicts_another_sweep_whose_links_are_the_limit(resident, passes):
    moved = dict(route="chunked", resident=resident, bytes_read=2 * 10**9, bytes_written=10**9)
    write_known_runs(**moved)
    write_known_runs("slow.csv", **moved, ranks=8, nodes=8, workers=8, seconds=50)
    printed = scaling("project", "known.csv", "--against=slow.csv", "--node-rate=0.01")
    predicted, measured, limit = re.findall(r"8 +([\d.]+) +([\d.]+) +\S+%  (.*)", printed)[0]
    assert (float(predicted), measured, limit) == (1.75 + passes * 4 / 0.08, "50.00", "network")


def test_the_model_of_a_table_adds_up_its_passes():
    write_known_runs(levels=1, spilled_bytes=4 * 10**9, exchanged_bytes=0)
    printed = scaling("project", "known.csv", "--gpus=8,1024", "--sample-rate=1e9", "--node-rate=10")
    table = re.findall(
        r"\d+  (?:one file|--shards) +([\d.]+) +[\d.]+  (.*) \(2 passes, 100 TB of scr", printed
    )
    assert "1.000 thread-seconds per GB and pass" in printed
    size, shards = 1e5, 93_133 * (0.001 + 1 / 10_000)
    reading, writing = 2.25 * size / 500, size / 400
    assert [(float(seconds), limit) for seconds, limit in table[1:]] == [
        (pytest.approx(1.75 + 2.25 * size / 20 + shards, abs=0.06), "network"),
        (pytest.approx(3.5 + reading + writing + size / 20, abs=0.06), "storage"),
        (pytest.approx(3.5 + reading + writing + size / 400 + shards, abs=0.06), "storage"),
    ]
    assert "runs in memory" in scaling("project", "known.csv", "--gpus=1024", "--terabytes=5")


@pytest.mark.parametrize(
    ("terabytes", "gibibytes", "on_gpu", "levels"),
    [(0.01, 2, 0, 1), (1, 16, 0, 1), (100, 16, 0, 2), (100, 2, 70, 2), (100, 16, 70, 1)],
)
def test_the_model_merges_in_as_many_levels_as_the_command_does(
    monkeypatch, terabytes, gibibytes, on_gpu, levels
):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from rowsort_scaling.merges import plan_merges

    with h5py.File("in.h5", "w") as file:  # datasets that were never written take no space
        for name in "abcd":
            file.create_dataset(name, (int(terabytes * 1e12) // 32,), "u8")
    options = ("--key=a", "--carry=/", "--threads=16", f"--memory={gibibytes}G", "--dry-run")
    gpu = {"ROWSORT_STAND_IN_GPU": str(on_gpu * 2**30 * 10 // 9)} if on_gpu else {}
    options += ("--device=gpu" if on_gpu else "--device=cpu",)
    assert plan_merges(terabytes * 1e12, 1, 16, gibibytes * 2**30, on_gpu * 2**30).levels == levels
    assert f" in {levels} level" in run("sort", "in.h5", "-o", "out.h5", *options, env=gpu).stdout


def test_the_model_counts_shards_as_the_command_does(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from rowsort_scaling.model import shard_count

    once = ("--rows=640", "--repeats=1", "--check=none")
    scaling("run", "strong", "--ranks=1,5", *once, "--", "--shards", "--batch-size=400", "--no-sync")
    runs = read_table("strong.csv")
    assert [int(run["units"]) for run in runs] == [shard_count(ranks, 640 * 400) for ranks in (1, 5)]


def test_a_plot_says_when_ranks_share_a_gpu():
    write_known_runs("one.csv")
    write_known_runs("two.csv")
    scaling("plot", "one.csv", "two.csv", "-o", "both.svg")
    picture = Path("both.svg").read_text()
    for text in ("ranks sharing 1 GPU", "Throughput", "Efficiency", "Time per stage: two", "gpu_start"):
        assert text in picture


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "strong", "--ranks=0,2"), "above 0"),
        (("run", "strong", "--rowsort=absent"), "cannot find the program absent"),
        (("run", "strong", "--launcher=absent"), "cannot find the launcher"),
        (("run", "strong", "--scratch=absent"), "not a folder"),
        (("run", "strong", "--", "--report=mine.json"), "cannot pass"),
        (("run", "strong", "--input=absent.h5"), "not a file"),
        (("run", "weak", "--input=known.csv"), "weak sweep"),
        (("run", "strong", "--input=known.csv", "--records=5"), "--input does not go with --records"),
        (("run", "strong", "--records=5", "--cols=5"), "--records does not go with --cols"),
        (("run", "strong", "--input=known.csv", "--input=cpu.csv"), "--concat"),
        (("run", "strong", "--input=known.csv", "-o", "known", "--force"), "is the input"),
        (("project", "known.csv", "table.csv"), "mix tables"),
        (("plot", "absent.csv"), "absent.csv: No such file"),
        (("plot", "foreign.csv"), "no column"),
        (("plot", "damaged.csv"), "line 2"),
        (("plot", "known.csv", "-o", "known.csv"), "end its name in"),
        (("project", "single.csv"), "two rank counts"),
        (("project", "known.csv", "cpu.csv"), "mix devices"),
        (("project", "known.csv", "--read-rate=0"), "above 0"),
    ],
)
def test_bad_input_gets_a_message(arguments, message):
    write_known_runs()
    write_known_runs("damaged.csv", seconds="soon")
    write_known_runs("single.csv", ranks=4)
    write_known_runs("cpu.csv", device="CPU")
    write_known_runs("table.csv", levels=1)
    Path("foreign.csv").write_text("a,b\n1,2\n")
    assert message in scaling(*arguments, status=2)
