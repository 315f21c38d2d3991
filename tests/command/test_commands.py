"""generate, inspect, --dry-run, --report, help and the summary."""

import json
import os
import pty
import re
import shlex
import subprocess

import h5py
import numpy as np
import pytest
from harness import ENVIRONMENT, command_line, messages, refused, report, run, sort, wait_until_held
from matrices import FIELDS, GZIP, awkward, read, write, write_fields
from oracle import check_sorted


def test_generate_defaults_to_the_reference_job():
    run("generate", "-o", "in.h5", "--no-sync")
    keys = read("in.h5")
    assert (keys.shape, keys.dtype, keys.min(), keys.max()) == ((600_000, 100), np.int32, 0, 9999)
    assert abs(keys.mean() - 4999.5) < 3


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float32", "float64"])
def test_a_seed_gives_the_same_data_however_it_runs(dtype):
    options = ["generate", "--rows", "300", "--cols", "37", "--type", dtype, "--fields", "2", "--no-sync"]
    run(*options, "--seed", "5", "-o", "a.h5")
    run(
        *options,
        "--seed",
        "5",
        "-o",
        "b.h5",
        "--batch-size",
        "100",
        "--compress",
        "gzip",
        "--chunk-rows",
        "7",
        ranks=3,
    )
    run(*options, "--seed", "6", "-o", "c.h5")
    assert read("a.h5").dtype == dtype and read("a.h5").min() >= 0 and len(np.unique(read("a.h5"))) > 100
    for name in ("keys", "field0", "field1"):
        assert np.array_equal(read("a.h5", name), read("b.h5", name))
    assert not np.array_equal(read("a.h5"), read("c.h5")) and not np.array_equal(
        read("a.h5"), read("a.h5", "field0")
    )
    assert "--force" in refused(*options, "-o", "a.h5")


def test_generate_gamma():
    run(
        "generate",
        "-o",
        "in.h5",
        "--rows",
        "2000",
        "--type",
        "float64",
        "--distribution",
        "gamma",
        "--no-sync",
    )
    keys = read("in.h5")
    assert np.array_equal(keys, keys.round(2)) and abs(keys.mean() - 6) < 0.1 and abs(keys.var() - 18) < 0.5


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("int8", -128, 127), ("uint64", 0, 2**64), ("float32", 0, 1)]
)
def test_generate_fills_the_whole_range(dtype, low, high):
    run("generate", "-o", "in.h5", "--rows", "500", "--type", dtype, "--distribution", "full", "--no-sync")
    counts, _ = np.histogram(read("in.h5").astype(float), 4, (float(low), float(high)))
    assert counts.sum() == 50_000 and counts.min() > 12_000


def test_inspect_describes_and_suggests_in_plain_text():
    group = "jéts: \"100%\" 'of' $them"
    write(
        "-in put.h5",
        storage=GZIP,
        **{f"{group}/{name}": awkward((30, 20), "f4", n) for n, name in enumerate(["eta", "pt"])},
    )
    with h5py.File("-in put.h5", "a") as file:
        file["names"] = np.zeros(3, "S4")
    text = run("inspect", "--json", "--", "-in put.h5").stdout
    found = json.loads(text)
    assert "jéts" in text and [item["path"] for item in found["datasets"]] == [
        f"/{group}/eta",
        f"/{group}/pt",
        "/names",
    ]
    eta, _, names = found["datasets"]
    assert (eta["shape"], eta["type"], eta["chunks"], eta["filters"]) == (
        [30, 20],
        "float32",
        [7, 16],
        ["shuffle", "gzip"],
    )
    assert eta["not_a_key"] is None and names["not_a_key"] is None
    (suggestion,) = found["suggestions"]
    assert suggestion["command"] in run("inspect", "--", "-in put.h5").stdout
    assert shlex.split(suggestion["command"])[1:] == suggestion["arguments"]
    subprocess.run(suggestion["command"], shell=True, env=ENVIRONMENT, check=True)
    check_sorted(
        "--key-desc", f"{group}/pt", "--carry", group, source="-in put.h5", output="sorted--in put.h5"
    )


def test_names_that_are_not_utf8_still_give_json():
    with h5py.File("in.h5", "w") as file:
        file[b"caf\xe9"] = awkward((3, 3))
    assert json.loads(run("inspect", "in.h5", "--json").stdout)["datasets"][0]["path"] == "/café"
    sort("--key", os.fsdecode(b"caf\xe9"), "--verify")


def test_dry_run_prints_the_plan_and_writes_nothing():
    write_fields(storage=GZIP)
    plan = sort(*FIELDS, "--dry-run", "--report", "report.json", output="new/", ranks=2).stdout
    assert os.listdir() == ["in.h5"]
    for fact in ("300 of 40 elements", "/order, 300 x 40, int32", "shuffle + gzip", "rank 1"):
        assert plan.count(fact) >= 1


def test_the_report_and_the_summary():
    write_fields()
    (summary,) = messages(
        sort(*FIELDS, "--report", "report.json", "--batch-size", "12000", "--threads", "2", ranks=2)
    )
    found = report()
    assert (found["schema"], found["status"], found["rows"], found["bytes"]) == (2, 0, 300, 300 * 40 * 6)
    assert set(found["versions"]) == {"rowsort", "cuda", "mpi", "hdf5"} and found["options"]["carry"] == [
        "/tag"
    ]
    assert [(rank["rank"], rank["device"], rank["threads"], rank["batches"]) for rank in found["ranks"]] == [
        (0, "cpu", 2, 5),
        (1, "cpu", 2, 5),
    ]
    assert all(
        rank["stage_seconds"][stage] > 0 for rank in found["ranks"] for stage in ("read", "sort", "write")
    )
    for fact in ("300 rows", "72 kB", "B/s", "2 ranks on the CPU", found["limiting_stage"]):
        assert fact in summary


def test_ranks_take_the_visible_gpus_in_turn():
    write_fields()
    sort(*FIELDS, "--report", "report.json", ranks=3, env={"CUDA_VISIBLE_DEVICES": "5,2"})
    assert [rank["cuda_visible_device"] for rank in report()["ranks"]] == ["5", "2", "5"]


def test_ranks_share_the_cores():
    write_fields()
    sort(*FIELDS, "--report", "report.json", ranks=2)
    assert sum(rank["threads"] for rank in report()["ranks"]) <= max(2, len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("quiet", [False, True])
def test_a_terminal_gets_a_bar_unless_quiet(quiet):
    write_fields()
    reader, terminal = pty.openpty()
    options = [*FIELDS, "--batch-size", "6K", "--threads", "1", "--device", "cpu", *["--quiet"] * quiet]
    line = command_line("sort", "in.h5", "-o", "out.h5", *options, program="rowsort-faulty")
    subprocess.run(line, stderr=terminal, env={**ENVIRONMENT, "ROWSORT_SLOW": "10000"}, check=True)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 4096)
    assert shown == b"end" if quiet else b"sorting [#" in shown and b"left" in shown


def test_a_log_gets_a_plain_line_of_progress():
    write_fields()
    options = [*FIELDS, "--batch-size", "6K", "--threads", "1", "--device", "cpu", "--no-sync"]
    line = command_line("sort", "in.h5", "-o", "out.h5", *options, program="rowsort-faulty")
    environment = {**ENVIRONMENT, "ROWSORT_FAULT": "pwrite:30:hold"}
    with subprocess.Popen(line, stderr=subprocess.PIPE, env=environment) as process:
        shown = process.stderr.readline()
        os.unlink("held")
    assert re.fullmatch(rb"rowsort: sorting: \d+%, .*B/s, \d+:\d\d left\n", shown)


def test_help_and_version():
    assert "Examples:" in run("--help").stdout
    assert "--key-desc PATH" in run("sort", "--help").stdout
    assert [line.split()[0] for line in run("--version").stdout.splitlines()] == [
        "rowsort",
        "CUDA",
        "MPI",
        "HDF5",
    ]
    assert "unknown command" in refused("srot")


def test_bench_runs_on_the_cpu():
    run("bench", "--device=cpu", "--shapes=100,power-law", "--elements=20000", "--json", "bench.json")
    assert "power-law" in json.dumps(report("bench.json"))
    run("bench", "--shapes", "nonsense", status=2)


@pytest.mark.parametrize("words", ["--shapes", "--shapes=0", "--length=8", "--keys=many", "--help=yes"])
def test_bench_refuses_bad_options(words):
    assert words.split("=")[0] in run("bench", *words.split(), status=2).stderr


def test_no_file_takes_the_descriptor_of_a_closed_stderr():
    write_fields()
    line = command_line("sort", "in.h5", "-o", "out.h5", *FIELDS, program="rowsort-faulty")
    environment = {**ENVIRONMENT, "ROWSORT_FAULT": "pwrite:1:hold"}
    with subprocess.Popen(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *line], env=environment) as process:
        wait_until_held(process)
        standard = [os.path.realpath(f"/proc/{process.pid}/fd/{n}") for n in range(3)]
        os.unlink("held")
    assert standard == ["/dev/null"] * 3 and process.returncode == 0
