"""What only separate nodes can get wrong."""

import os
import time
from pathlib import Path

import pytest
from harness import ROOT
from job_kinds import make_job
from nodes import IS_MOOSE, NODES, REPEATS, finish, launch, lose, on, run, shell, start, wait_for
from nodes import write_rank_script as rank_script


def test_a_run_on_another_node_is_not_taken_over():
    job = make_job("reference")
    first = start(*job.line, nodes=("n1", "n2"), fault="pwrite:3:hold", fault_rank=1)
    wait_for(Path("held").exists, first)
    assert "another rowsort" in run(*job.line, "--descending", "--force", nodes=["n3"], status=2)
    os.remove("held")
    finish(first)
    job.check()


@pytest.mark.parametrize("seed", range(REPEATS))
def test_of_runs_that_start_together_one_wins(seed):
    job = make_job("reference", seed)
    runs = [start(*job.line, nodes=[node]) for node in NODES]
    said = [finish(process, status=None) for process in runs]
    assert sorted(process.returncode for process in runs) == [0, 2, 2], said
    job.check()


def test_the_job_script_comes_through_a_lost_node():
    """Slurm requeues such a job, which runs the script again. Its squeue is a stand-in here."""
    job, script = make_job("reference"), ROOT / "jobs/sort.sbatch"
    Path("/run/cluster/bin/squeue").write_text(f"#!/bin/sh\necho '{script} in.h5'\n")
    os.chmod("/run/cluster/bin/squeue", 0o755)

    def attempt(nodes, **fault):
        variables = {"SLURM_JOB_ID": "1", "SLURM_JOB_NUM_NODES": str(nodes.count("n"))}
        variables |= {"ROWSORT_LAUNCHER": f"mpirun --host {nodes}", "ROWSORT": rank_script(**fault)}
        return launch([script, *job.line[1:]], variables)

    first = attempt("n1,n2,n3", fault="pwrite:3:hold", fault_rank=1)
    wait_for(Path("held").exists, first)
    lose("n2", first)
    finish(attempt("n1,n3"))
    job.check()


def test_an_outdated_copy_on_one_node_is_refused():
    for seed, nodes in enumerate((["n3"], ["n1", "n2"])):
        job = make_job("reference", seed)
        for node in nodes:
            on(node, "cp in.h5 /tmp/local")
    job.inputs = ["/tmp/local/in.h5"]
    assert "different files" in run(*job.line, status=2)
    run(*job.line, nodes=("n1", "n2"))
    job.check()


@pytest.mark.parametrize("kind", ["reference", "small-files", "records", "concat-to-folder"])
def test_an_output_folder_on_a_node_s_own_disk_is_refused(kind):
    job = make_job(kind)
    job.destination = ["-o", "/tmp/local/"]
    assert "rank" in run(*job.line, status=2)
    assert [on(node, "ls -A /tmp/local") for node in NODES] == [""] * 3


@pytest.mark.parametrize("kind", ["table-on-disk", "time-axis", "records"])
def test_a_job_goes_on_on_another_node_without_its_scratch_data(kind):
    job = make_job(kind)
    on("n1", "mkdir /tmp/local/1")
    run(*job.line, "--scratch", "/tmp/local/1", nodes=["n1"], fault="pwrite:20:usr1", status=75)
    run(*job.line, "--scratch", "/tmp/local", "--resume", nodes=["n2"])
    job.check()


@pytest.mark.skipif(IS_MOOSE, reason="MooseFS waits for space without end")
@pytest.mark.parametrize("kind", ["reference", "chunks", "shards", "table-on-disk"])
def test_a_full_disk_is_named_and_loses_nothing(kind):
    job = make_job(kind)
    used, size = shell("df --output=used,size /mnt/store").split()[2:]
    shell(f"mount -o remount,size={int(used) + 700}k /mnt/store")
    try:
        said = run(*job.line, status=3)
    finally:
        shell(f"mount -o remount,size={size}k /mnt/store")
    assert "No space left" in said or "MB free" in said
    time.sleep(6)  # GlusterFS looks at its free space every 5 seconds
    run(*job.line, "--resume", nodes=("n2", "n3"))
    job.check()
