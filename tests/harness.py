"""Runs the command as a user would. ROWSORT_BUILD names the folder with the programs."""

import functools
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("ROWSORT_BUILD", "build")).resolve()

ENVIRONMENT = {
    **os.environ,
    "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",  # or each failing mpirun lingers for two seconds
    # Open MPI 4's launchers share this folder, and one that ends may remove it under one that starts.
    "OMPI_MCA_orte_top_session_dir": f"{tempfile.gettempdir()}/ompi.rowsort.{os.getpid()}",
    "HWLOC_COMPONENTS": "-linuxio,-pci,-opencl,-gl",  # looking for devices is a fifth of a launch
    "ASAN_OPTIONS": "detect_leaks=0",  # MPI leaks, so only runs without it are checked
    "LSAN_OPTIONS": f"suppressions={ROOT / 'tests/leaks.supp'}:print_suppressions=0",
}
ENVIRONMENT.pop("HDF5_PLUGIN_PATH", None)


# Too little for data to wait on a GPU, so that a job takes the same passes on both devices.
SMALL_GPU = ["--gpu-memory", "16K"]


def command_line(*arguments, ranks=1, program="rowsort", build=BUILD):
    launcher = ["mpirun", "-n", str(ranks), "--bind-to", "none"] if ranks > 1 else []
    return [*launcher, str(build / program), *map(str, arguments)]


def messages(result):
    """The command's own lines, without the launcher's."""
    return [line for line in result.stderr.splitlines() if line.startswith("rowsort:")]


STEP_FILES = {"ROWSORT_STEP_FILES": "1"}


def run(*arguments, ranks=1, status=0, fault=None, fault_rank=None, env=None, build=BUILD, **options):
    """Checks the exit status, unless that is None. tests/command/faults.c explains `fault`."""
    environment = ENVIRONMENT | ({"ASAN_OPTIONS": "detect_leaks=1"} if ranks == 1 else {}) | (env or {})
    if fault:
        environment["ROWSORT_FAULT"] = fault
    if fault_rank is not None:
        environment["ROWSORT_FAULT_RANK"] = str(fault_rank)
    faulty = fault or {"ROWSORT_STAND_IN_GPU", "ROWSORT_STEP_FILES"} & environment.keys()
    line = command_line(
        *arguments, ranks=ranks, program="rowsort-faulty" if faulty else "rowsort", build=build
    )
    result = subprocess.run(
        line,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=200,
        **options,
    )
    for alarm in ("HDF5-DIAG", "Sanitizer", "runtime error:"):
        assert alarm not in result.stderr, result.stderr
    assert status is None or result.returncode == status, f"{line}\n{result.stderr}"
    return result


def sort(*options, source="in.h5", output="out.h5", device="cpu", **how):
    return run("sort", source, "-o", output, "--device", device, "--no-sync", *options, **how)


def refused(*arguments, status=2, **how):
    """Returns the one message of a run that must fail and leave nothing behind."""
    before = set(os.listdir())
    lines = messages(run(*arguments, status=status, **how))
    assert len(lines) == 1, lines
    assert set(os.listdir()) - {"fault-happened"} <= before
    return lines[0]


def wait_until_held(process, folder="."):
    """For a run in that folder with a fault whose action is to hold."""
    while not Path(folder, "held").exists():
        assert process.poll() is None
        time.sleep(0.01)


def report(path="report.json"):
    return json.loads(Path(path).read_text())


@functools.cache
def has_gpu():
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    except FileNotFoundError:
        return False
    return "GPU" in listed and "built without" not in run("--version").stdout
