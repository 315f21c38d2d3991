"""Launchers, GPU bindings and file systems that cannot run here. stand_in_cluster.c plays some of them."""

import os
import struct
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import BUILD, ENVIRONMENT, refused, report, run, sort
from matrices import FIELDS, GZIP, write_fields
from oracle import sort_and_check

SORT = ["sort", "in.h5", "-o", "out.h5", *FIELDS, "--device", "cpu", "--no-sync", "--report", "report.json"]
WITHOUT_LEAK_CHECKS = {"ASAN_OPTIONS": "detect_leaks=0"}  # MPI leaks


@pytest.fixture(autouse=True)
def input_file(in_empty_folder):
    write_fields()


@pytest.mark.parametrize(
    "launcher",
    [
        {"PMI_SIZE": "2", "PMI_RANK": "0"},
        {"PMI_RANK": "1"},
        {"PMI_RANK": "0", "SLURM_STEP_NUM_TASKS": "2"},
        {"PALS_RANKID": "1"},
        {"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "4"},
    ],
    ids=" ".join,
)
def test_a_task_that_mpi_made_a_world_of_one_refuses_to_work(launcher):
    assert "MPI did not join them" in refused(*SORT, env=launcher | WITHOUT_LEAK_CHECKS)
    run(*SORT, env=launcher | {"ROWSORT_MPI": "0"})


def test_a_lone_task_of_crays_launcher_starts_mpi_and_works():
    run(*SORT, env={"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "1"} | WITHOUT_LEAK_CHECKS)
    assert report()["ranks"][0]["stage_seconds"]["mpi_start"] > 0


def devices_taken(*views):
    """Starts a rank for each pair of CUDA_VISIBLE_DEVICES and the device files that it may open."""
    line = ["mpirun", "--bind-to", "none"]
    for visible, files in views:
        line += ["-n", "1", "env", f"CUDA_VISIBLE_DEVICES={visible}", f"ROWSORT_GPU_FILES={files}"]
        line += [BUILD / "rowsort-faulty", *SORT, ":"]
    subprocess.run(line[:-1], env=ENVIRONMENT, check=True, timeout=200)
    return [rank["cuda_visible_device"] for rank in report()["ranks"]]


@pytest.mark.each_stack
@pytest.mark.parametrize(
    ("views", "taken"),
    [
        ([("0,1", "0123"), ("2,3", "0123")] * 2, ["0", "2", "1", "3"]),
        ([("0,1", "01"), ("0,1", "23")] * 2, ["0", "0", "1", "1"]),
        ([("MIG-a,MIG-b", "0"), ("MIG-c,MIG-d", "1")] * 2, ["MIG-a", "MIG-c", "MIG-b", "MIG-d"]),
        ([("4,5", "45")] * 3, ["4", "5", "4"]),
    ],
    ids=["closest", "closest with cgroups", "closest with MIG", "shared"],
)
def test_each_rank_takes_its_own_of_the_gpus_that_it_sees(views, taken):
    assert devices_taken(*views) == taken


def test_tasks_that_work_alone_take_the_gpu_of_their_number():
    run(*SORT, env={"ROWSORT_MPI": "0", "SLURM_LOCALID": "2", "CUDA_VISIBLE_DEVICES": "4,5,6,7"})
    assert report()["ranks"][0]["cuda_visible_device"] == "6"


def test_cuda_sees_only_the_ranks_own_mig_instance():
    env = {"SLURM_LOCALID": "1", "CUDA_VISIBLE_DEVICES": "MIG-a,MIG-b,MIG-c", "ROWSORT_STAND_IN_GPU": "1"}
    sort(*FIELDS, "--report", "report.json", device="gpu", env=env)
    assert report()["ranks"][0]["gpu"]["uuid"] == "MIG-b"


@pytest.mark.parametrize("left", ["output.h5.locktest.0", "scratch.locktest.12", "output.h5-1234-56.lock"])
def test_files_that_mpi_io_left_do_not_block_resuming(left):
    options = [*FIELDS, "--batch-size", "4K", "--resume", "--report", "report.json"]
    sort(*options, fault="pwrite:30:usr1", status=75)
    Path("out.h5.partial", left).touch()
    sort_and_check(*options)
    assert report()["files"][0]["resumed_units"] > 0 and not os.path.exists("out.h5.partial")


def plain_layout(stripes):
    return struct.pack("<II16xIhH", 0x0BD10BD0, 1, 1 << 20, stripes, 0)


def progressive_layout(*stripes):
    start = 32 + 48 * len(stripes)
    header = struct.pack("<II6xH16x", 0x0BD60BD0, start + 32 * len(stripes), len(stripes))
    entries = [struct.pack("<24xII16x", start + 32 * n, 32) for n in range(len(stripes))]
    return b"".join([header, *entries, *map(plain_layout, stripes)])


@pytest.mark.parametrize(
    ("of_input", "of_folder", "takes_inputs"),
    [
        (plain_layout(8), None, True),
        (plain_layout(8), plain_layout(2), True),
        (plain_layout(2), plain_layout(8), False),
        (plain_layout(8), plain_layout(-1), False),
        (plain_layout(8), progressive_layout(1, 4, 16), False),
        (progressive_layout(1, 16), plain_layout(8), True),
    ],
    ids=range(6),
)
def test_on_lustre_the_wider_striping_wins(of_input, of_folder, takes_inputs):
    write_fields(shape=(300, 400), storage=GZIP if takes_inputs else None)
    with h5py.File("in.h5", "a") as file:
        file["label"] = np.arange(1000)
    try:
        os.setxattr("in.h5", "user.lov", of_input)
    except OSError:
        pytest.skip("this file system has no extended attributes")
    if of_folder:
        os.setxattr(".", "user.lov", of_folder)
    for options in ([], ["--only"], ["--top", "2"]):
        sort_and_check(*FIELDS, *options, "--force", fault="none", env={"ROWSORT_LUSTRE": "1"})
        layouts = [os.getxattr("out.h5", name) for name in os.listxattr("out.h5") if name == "user.lov"]
        assert layouts == ([of_input] if takes_inputs else [])


def test_helpers_start_on_glibc_2_28_or_a_warning_says_why_not():
    write_fields("other.h5")
    line = [
        "sort",
        "in.h5",
        "other.h5",
        "-o",
        "out/",
        *FIELDS,
        "--threads",
        "1",
        "--force",
        "--report",
        "report.json",
    ]
    assert "warning" not in run(*line, fault="none", env={"ROWSORT_OLD_GLIBC": "1"}).stderr
    assert report()["ranks"][0]["helpers"] == 1
    assert "helper process: Resource temporarily unavailable" in run(*line, fault="posix_spawn:1:fail").stderr
