"""Every kind of job is right on three nodes, also after a killed rank and a lost node."""

import json
from pathlib import Path

import numpy as np
import pytest
from job_kinds import KINDS, Job, make_job, write
from nodes import NODES, REPEATS, finish, lose, on, run, shell, start, wait_for

each_kind = pytest.mark.parametrize("kind", KINDS)
each_seed = pytest.mark.parametrize("seed", range(REPEATS))


def check_finished(job):
    job.check()
    assert not list(Path().rglob("*.partial"))


def rotated(seed):
    return NODES[seed % 3 :] + NODES[: seed % 3]


@each_seed
@each_kind
def test_the_result_is_right_and_the_same_on_every_node(kind, seed):
    job = make_job(kind, seed)
    run(*job.line, nodes=rotated(seed))
    check_finished(job)
    digest = f"md5sum {job.outputs[0]}"
    assert {on(node, digest) for node in NODES} == {shell(digest)}


@each_seed
def test_an_output_is_at_once_the_next_job_s_input(seed):
    job = make_job("reference", seed)
    run(*job.line)
    run("sort", "out.h5", "--in-place", "--key", "k", "--carry", "w", "--carry", "i", nodes=NODES[::-1])
    run("verify", "out.h5", "--key", "k", nodes=rotated(1))
    check_finished(job)


def bytes_between_nodes():
    """What the nodes have sent, less what the server has received."""
    devices = (line.replace(":", " ").split() for line in Path("/proc/net/dev").read_text().splitlines())
    received = {fields[0]: fields[1] for fields in devices}
    return sum(int(received[node]) for node in NODES) - int(received["switch"])


@pytest.mark.parametrize("key_type", ["<f4", "<i2", ">i8"])
def test_strips_cross_slow_links_packed(key_type):
    shape, random = (200, 51, 53), np.random.default_rng(0)
    keys = random.integers(-8, 8, shape).astype(key_type)
    fields = random.integers(0, 2, (*shape, 3)).astype("u1").view("u1,<u2")[..., 0]
    write("in.h5", {"chunks": (1, 51, 53), "compression": "gzip"}, k=keys, v=fields)
    order = np.argsort(keys, 0, kind="stable")
    expected = {"k": np.sort(keys, 0), "v": np.take_along_axis(fields, order, 0), "i": order}
    options = "--key k --carry v --indices i --axis 0 --memory 24M --batch-size 128K --report report.json"
    job = Job(["in.h5"], options, expected)
    before = bytes_between_nodes()
    shell("limit 10")
    try:
        run(*job.line)
    finally:
        shell("limit 0")
    check_finished(job)
    (result,) = json.loads(Path("report.json").read_text())["files"]
    assert result["waited_in"] == "memory"
    assert bytes_between_nodes() - before < 0.6 * result["exchanged_bytes"]


def nth_write(seed):
    """A rank's first write begins its journal, and each unit that it finishes adds to that."""
    return f"pwrite:{2 + seed % 2}"


@each_seed
@each_kind
def test_a_job_resumes_on_other_nodes_after_a_rank_is_killed(kind, seed):
    job = make_job(kind, seed)
    killed = start(*job.line, fault=f"{nth_write(seed)}:kill", fault_rank=(seed + 1) % 3)
    finish(killed, status=None)
    assert killed.returncode != 0 and Path("fault-happened").exists()
    run(*job.line, "--resume", nodes=("n3", "n2"))
    check_finished(job)


@each_seed
@each_kind
def test_a_job_resumes_after_a_node_is_lost(kind, seed):
    """The server keeps the lost node's locks for far longer than the test takes."""
    job, rank = make_job(kind, seed), (seed + 1) % 3
    running = start(*job.line, fault=f"{nth_write(seed)}:hold", fault_rank=rank)
    wait_for(Path("held").exists, running)
    lose(NODES[rank], running)
    run(*job.line, "--resume", nodes=[node for node in NODES if node != NODES[rank]])
    check_finished(job)
