"""The scripts in jobs/, submitted to a real Slurm."""

import csv
import os
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import BUILD, ROOT, report

pytestmark = pytest.mark.xdist_group("slurm")

JOBS = ROOT / "jobs"
SORT, ARRAY, SCALING = (JOBS / f"{name}.sbatch" for name in ("sort", "array", "scaling"))
FOUR_GPUS = ("--nodes=2", "--gpus-per-node=2")
MPIRUN = {"ROWSORT_LAUNCHER": "mpirun --bind-to none"}
AWKWARD = "a b'c\"d $(touch run) `touch run`;*%j é"
MANY_BATCHES = ("--batch-size=400", "--threads=1", "--report=report.json")
# Slurm may hear of a step's end after the next one is asked for, whatever the steps run.
WAITED_FOR_LAST_STEP = re.compile(
    r"srun: Job \d+ step creation temporarily disabled, retrying \(Requested nodes are busy\)\n"
    r"srun: Step created for job \d+\n"
)


def write_input(path="in.h5", rows=2000, **storage):
    keys = np.random.default_rng(rows).integers(0, 10_000, (rows, 100), dtype=np.int32)
    with h5py.File(path, "w") as file:
        file.create_dataset("keys", data=keys, **storage)
    return np.sort(keys)


def assert_holds(path, expected):
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["keys"][()], expected)


def logs():
    return "".join(path.read_text() for path in sorted(Path().glob("*.out")))


def assert_ends(cluster, job, status=0, restarts=0):
    (task,) = cluster.finish(job)
    assert (task["ExitCode"], task["Restarts"]) == (f"{status}:0", str(restarts)), logs()


def settings(*lines):
    Path("my settings").write_text("".join(f"{line}\n" for line in lines))
    return {"ROWSORT_SETTINGS": "my settings"}


def faulty(fault, attempts=1):
    """Settings under which the job's first attempts meet this fault."""
    return settings(
        f"ROWSORT='{BUILD}/rowsort-faulty'",
        f"if ((${{SLURM_RESTART_COUNT:-0}} < {attempts})); then export {fault}; fi",
    )


def start_endless_sort(cluster, env=None):
    """Its first attempt would take many minutes. Returns once that has finished some batches."""
    slow = faulty("ROWSORT_SLOW=250000 ROWSORT_FAULT=pwrite:10:mark") | (env or {})
    job = cluster.submit(*FOUR_GPUS, SORT, "in.h5", "-o", "out.h5", *MANY_BATCHES, env=slow)
    cluster.wait_until(Path("fault-happened").exists)  # an action of no effect leaves only this mark
    return job


@pytest.mark.parametrize(
    ("options", "env"),
    [
        (FOUR_GPUS, {}),
        (FOUR_GPUS, MPIRUN),
        (("--nodes=2", "--gres=gpu:2", "--cpus-per-task=4"), {}),
        (("--ntasks=4", "--gpus-per-task=1", "--cpus-per-task=2"), {}),
    ],
    ids=["srun", "mpirun", "gres", "gpus-per-task"],
)
def test_a_rank_per_gpu_writes_through_mpi_io(cluster, options, env):
    env = env | {"ROWSORT_MPI_IO": "1"}
    expected = write_input()
    assert_ends(cluster, cluster.submit(*options, SORT, "in.h5", "-o", "out.h5", *MANY_BATCHES, env=env))
    assert_holds("out.h5", expected)
    facts = report()
    assert (facts["nodes"], facts["mpi_io"]) == (2, True)
    assert [rank["cuda_visible_device"] for rank in facts["ranks"]] == ["0", "1", "0", "1"]
    assert all(rank["batches"] for rank in facts["ranks"])


@pytest.mark.parametrize(("given", "kept"), [("cpu:4", "unset"), ("cpu=4,license/x=1", "license/x=1")])
def test_the_ranks_do_not_each_ask_for_all_cores_as_slurm_23_11_would_have_them(cluster, given, kept):
    """This Slurm is older, so the settings set the variable, and a launcher shows what srun gets."""
    write_input()
    Path("launcher").write_text('echo "${SLURM_TRES_PER_TASK-unset} ${SLURM_CPUS_PER_TASK-unset}" >seen\n')
    env = settings(f"export SLURM_TRES_PER_TASK={given}", "ROWSORT_LAUNCHER='bash launcher'")
    options = ("--gpus-per-node=2", "--cpus-per-task=4")
    assert_ends(cluster, cluster.submit(*options, SORT, "in.h5", "-o", "out.h5", env=env))
    assert Path("seen").read_text().split() == [kept, "unset"]


@pytest.mark.parametrize("options", [(), ("--shards",)], ids=["chunked", "shards"])
def test_awkward_names_and_compressed_data_on_two_nodes(cluster, options):
    expected = write_input(AWKWARD, chunks=(50, 100), compression="gzip")
    jobs = shutil.copytree(JOBS, "copy of $jobs")
    output = f"{AWKWARD}\nsorted.h5"
    job = cluster.submit(
        *FOUR_GPUS, f"{jobs}/sort.sbatch", f"./{AWKWARD}", "-o", output, "--resume", *options
    )
    cluster.wait_until(lambda: not cluster.run("squeue", "--noheader", "--jobs", job))
    assert os.path.exists(output), logs()
    assert_holds(output, expected)
    assert not os.path.exists("run")


@pytest.mark.parametrize(
    ("budget", "spills"),
    [(("--memory=4M", "--batch-size=64K"), False), (("--memory=600K", "--scratch=scratch"), True)],
    ids=["by-mpi", "through-scratch"],
)
def test_a_table_is_sorted_across_two_nodes(cluster, budget, spills):
    ids = np.random.default_rng(0).integers(0, 50_000, 200_000)
    with h5py.File("in.h5", "w") as file:
        file["id"], file["place"] = ids, np.arange(len(ids))
    os.mkdir("scratch")
    options = ("--key=id", "--carry=place", "--threads=1", "--report=report.json", *budget)
    assert_ends(cluster, cluster.submit(*FOUR_GPUS, SORT, "in.h5", "-o", "out.h5", *options))
    with h5py.File("out.h5") as file:
        np.testing.assert_array_equal(file["id"], np.sort(ids))
        np.testing.assert_array_equal(file["place"], np.argsort(ids, kind="stable"))
    facts = report()
    (result,) = facts["files"]
    assert facts["nodes"] == 2 and all(rank["batches"] for rank in facts["ranks"])
    assert (result["spilled_bytes"] > 0, result["exchanged_bytes"] > 0) == (spills, not spills)
    assert not os.listdir("scratch")


def test_a_job_without_gpus_says_so_and_sorts(cluster):
    expected = write_input()
    assert_ends(cluster, cluster.submit(SORT, "in.h5", "-o", "out.h5"))
    assert_holds("out.h5", expected)
    assert "this job has no GPU" in logs()


def test_submit_takes_sbatch_options_from_the_settings(cluster):
    write_input()
    env = settings("sbatch_options=(--partition=second --job-name=site)")
    job = cluster.submit("--job-name=mine", SORT, "in.h5", "-o", "out.h5", program=JOBS / "submit", env=env)
    (task,) = cluster.finish(job)
    assert (task["JobState"], task["NodeList"], task["JobName"]) == ("COMPLETED", "n2", "mine")


def test_the_settings_reach_the_ranks_of_a_job_with_a_clean_environment(cluster):
    write_input()
    kept = [f"{name}={cluster.environment[name]}" for name in ("PATH", "SLURM_CONF")]
    settings("export ROWSORT_MPI_IO=1")
    exported = ",".join([*kept, "ROWSORT_SETTINGS=my settings"])
    assert_ends(cluster, cluster.submit(f"--export={exported}", SORT, "in.h5", "-o", "out.h5", *MANY_BATCHES))
    assert report()["mpi_io"]


def test_the_time_limit_brings_a_checkpoint_and_a_requeue(cluster):
    expected = write_input(rows=4000)
    job = start_endless_sort(cluster)
    # The script asks for its warning two minutes early, so Slurm sends it at its next look at the clock.
    cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit=2")
    assert_ends(cluster, job, restarts=1)
    assert_holds("out.h5", expected)
    assert report()["files"][0]["resumed_units"] > 0
    assert "requeue 1 of at most 10" in logs()


def test_mpirun_passes_the_warning_on(cluster):
    expected = write_input(rows=4000)
    job = start_endless_sort(cluster, env=MPIRUN)
    cluster.run("scancel", "--batch", "--signal=USR1", job)
    assert_ends(cluster, job, restarts=1)
    assert_holds("out.h5", expected)


def test_a_cancelled_job_stays_cancelled_and_can_be_continued(cluster):
    expected = write_input(rows=4000)
    job = start_endless_sort(cluster)
    cluster.run("scancel", job)
    (task,) = cluster.finish(job)
    assert (task["JobState"], task["Restarts"]) == ("CANCELLED", "0")
    assert not os.path.exists("out.h5")
    assert_ends(cluster, cluster.submit(SORT, "in.h5", "-o", "out.h5", *MANY_BATCHES))
    assert_holds("out.h5", expected)
    assert report()["files"][0]["resumed_units"] > 0


def test_requeues_are_bounded(cluster):
    write_input(rows=40_000)
    env = faulty("ROWSORT_SLOW=100000 ROWSORT_FAULT=pwrite:3:usr1", attempts=9) | {
        "ROWSORT_MAX_REQUEUES": "1"
    }
    job = cluster.submit(SORT, "in.h5", "-o", "out.h5", *MANY_BATCHES, env=env)
    assert_ends(cluster, job, status=75, restarts=1)
    assert "submit the job again" in logs()


def fill_folder(count):
    os.mkdir("in put")
    Path("in put/notes.txt").write_text("not a matrix")
    names = [f"{AWKWARD} {number}.h5" for number in range(count)]
    return {name: write_input(f"in put/{name}", rows=300 + number) for number, name in enumerate(names)}


@pytest.mark.parametrize(("count", "destination"), [(2, "out put"), (7, "out put"), (4, "--in-place")])
def test_an_array_sorts_each_file_once(cluster, count, destination):
    expected = fill_folder(count)
    tasks = cluster.finish(cluster.submit("--array=5-7", "--gpus-per-node=1", ARRAY, "in put", destination))
    assert [task["JobState"] for task in tasks] == ["COMPLETED"] * 3, logs()
    folder = Path("in put" if destination == "--in-place" else destination)
    assert {path.name for path in folder.iterdir()} - {"notes.txt"} == set(expected)
    for name, keys in expected.items():
        assert_holds(folder / name, keys)
    assert "skipped" not in logs()


def test_one_task_of_an_array_requeues_alone(cluster):
    expected = fill_folder(2)
    # The last task is the one whose job id is the whole array's.
    env = faulty("ROWSORT_SLOW=100000 ROWSORT_FAULT=pwrite:3:usr1", attempts="SLURM_ARRAY_TASK_ID")
    tasks = cluster.finish(cluster.submit("--array=0-1", ARRAY, "in put", "out", "--batch-size=400", env=env))
    outcomes = {task["ArrayTaskId"]: (task["JobState"], task["Restarts"]) for task in tasks}
    assert outcomes == {"0": ("COMPLETED", "0"), "1": ("COMPLETED", "1")}, logs()
    for name, keys in expected.items():
        assert_holds(f"out/{name}", keys)


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        ((*FOUR_GPUS, SORT, "absent.h5", "-o", "out"), {}, "absent.h5"),
        ((SORT, "in.h5", "-o", "out"), {"ROWSORT": "absent"}, "cannot find the rowsort program"),
        ((SORT, "in.h5", "-o", "out"), {"ROWSORT_SETTINGS": "absent"}, "cannot apply the settings"),
        ((SORT, "in.h5", "-o", "out"), {"ROWSORT_MAX_REQUEUES": "often"}, "not a number"),
        (("--ntasks=4", "--gpus-per-task=1", SORT, "in.h5", "-o", "out"), MPIRUN, "use --gpus-per-node"),
        (("--array=0,2", ARRAY, ".", "out"), {}, "without gaps"),
        (("--array=0", ARRAY, ".", "-o", "out"), {}, "an output folder or --in-place"),
        (("--array=0", ARRAY, ".", "out", "--concat"), {}, "would not join them"),
        (("--array=0", ARRAY, "in.h5", "out"), {}, "not a folder"),
        (("--array=0", ARRAY, ".", "out"), {"ROWSORT_PATTERN": "*.nc"}, "no file in . matches"),
    ],
)
def test_a_mistake_fails_the_job_without_a_requeue(cluster, arguments, env, message):
    write_input()
    tasks = cluster.finish(cluster.submit(*arguments, env=env))
    assert {(task["ExitCode"], task["Restarts"]) for task in tasks} == {("2:0", "0")}, logs()
    assert logs().count(message) >= len(tasks)
    assert not os.path.exists("out")


@pytest.mark.parametrize(("mode", "rows"), [("strong", [500, 500, 500]), ("weak", [500, 1000, 2000])])
def test_a_sweep_fills_one_node_before_the_next(cluster, mode, rows):
    assert_ends(
        cluster, cluster.submit(*FOUR_GPUS, SCALING, mode, "--rows=500", "--repeats=1", "-o", AWKWARD)
    )
    runs = list(csv.DictReader(Path(f"{AWKWARD}.csv").read_text().splitlines()))
    assert [(run["ranks"], run["nodes"]) for run in runs] == [("1", "1"), ("2", "1"), ("4", "2")]
    assert [int(run["rows"]) for run in runs] == rows
    assert Path(f"{AWKWARD}.png").read_bytes().startswith(b"\x89PNG")
    assert "srun:" not in WAITED_FOR_LAST_STEP.sub("", logs())
