"""The scripts that time files run, and their checks tell a wrong output from a right one."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import BUILD, ENVIRONMENT, ROOT

JOBS = [
    "catalogue",
    "16 files",
    "snapshot",
    "weather",
    "daily 5",
    "climate",
    "climate quartiles",
    "distances",
    "tiny",
    "long row",
]
SMALL = ["--scale=0.0002", "--repeats=1", f"--jobs={','.join(JOBS)}"]


def script(name, *arguments):
    line = [sys.executable, "-B", ROOT / "scripts" / name, *arguments]
    return subprocess.run(line, env=ENVIRONMENT, capture_output=True, text=True)


def write_program(sort_line):
    """A rowsort whose sort is this shell command."""
    Path("wrong").write_text(
        f'#!/bin/sh\nreal="{BUILD}/rowsort"\n[ "$1" = sort ] || exec "$real" "$@"\n{sort_line}\n'
    )
    os.chmod("wrong", 0o755)


def test_every_check_passes_rowsort_and_fails_a_wrong_order():
    wrong_option = 'case "$*" in *quantiles*) echo --quantile-method=lower;; *) echo --descending;; esac'
    write_program(f'exec "$real" "$@" "$({wrong_option})"')
    cases = ["rowsort auto", "(catalogue|climate|distances|tiny): baseline cpu"]
    right = script("bench_files.py", f"--rowsort={BUILD}/rowsort", "--baseline=./wrong", *SMALL, *cases)
    assert right.returncode == 1, right.stderr
    rows = json.loads(Path("files.json").read_text())
    assert [row["job"] for row in rows if row["contender"] == "rowsort auto" and "peak" in row] == JOBS
    assert [row.get("failure") for row in rows if row["contender"] == "baseline cpu"] == 4 * [
        "the output is WRONG"
    ]
    wrong = script(
        "bench_files.py",
        "--rowsort=./wrong",
        *SMALL,
        "(16 files|snapshot|weather|daily 5|climate quartiles|long row): rowsort auto$",
    )
    assert wrong.stdout.count("WRONG") == 6, wrong.stderr


def test_the_check_of_a_table_sees_fields_that_stayed_behind():
    write_program('exec "$real" "$@" --leave mass')
    assert "WRONG" in script("bench_files.py", "--rowsort=./wrong", *SMALL, "catalogue: rowsort cpu$").stdout


def test_the_grid_of_shapes_gives_its_worst_ratio_and_checks_outputs():
    grid = ["bench_shapes.py", "--elements=4096", "^2048x2 axis 0"]
    result = script(*grid, f"--rowsort={BUILD}/rowsort")
    assert result.returncode == 0 and "The worst ratio is" in result.stdout, result.stderr
    write_program('exec "$real" "$@" --descending')
    result = script(*grid, "--rowsort=./wrong")
    assert result.returncode == 1 and "WRONG" in result.stdout and "worst" not in result.stdout


def test_the_benchmark_of_collections_fails_a_job_that_loses_a_shard():
    write_program(
        '"$real" "$@" && for word; do case $word in */shards/) rm "$word"part-00003.h5ad;; esac; done'
    )
    done = script("bench_collections.py", "--rowsort=./wrong", "--cells=8", "--files=10", "--repeats=1")
    assert done.returncode == 1 and "sorted(seen)" in done.stderr, done.stderr
