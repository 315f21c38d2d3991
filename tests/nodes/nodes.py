"""Runs rowsort on the three nodes that the script `cluster` has started."""

import os
import shlex
import subprocess
import time
from pathlib import Path

from harness import BUILD, ENVIRONMENT, messages

NODES = ("n1", "n2", "n3")
IS_MOOSE = os.environ.get("CLUSTER_FILE_SYSTEM") == "moose"
REPEATS = int(os.environ.get("ROWSORT_REPEATS", 1))
LAUNCHED = []


def shell(line):
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def on(node, line):
    return shell(f"on {node} {shlex.quote(line)}")


def is_up(node):
    return Path(f"/run/cluster/{node}.up").exists()


def signal_ranks(node, name):
    """Returns how many processes got the signal."""
    return len(on(node, f"for p in $(cat /tmp/ranks); do kill -{name} $p && echo; done 2>&-; :>/tmp/ranks"))


def launch(line, env=None):
    process = subprocess.Popen(
        line, env=ENVIRONMENT | (env or {}), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    LAUNCHED.append(process)
    return process


def write_rank_script(fault=None, fault_rank=0):
    """A program like rowsort, whose ranks note their process ids on their nodes."""
    variables = f"ROWSORT_FAULT={fault} ROWSORT_FAULT_RANK={fault_rank}" if fault else ""
    program = shlex.quote(str(BUILD / ("rowsort-faulty" if fault else "rowsort")))
    script = Path(f"/run/cluster/rank-{len(LAUNCHED)}")
    script.write_text(f'#!/bin/sh\necho $$ >>/tmp/ranks\n{variables} exec {program} "$@"\n')
    script.chmod(0o755)
    return str(script)


def start(*arguments, nodes=NODES, **fault):
    words = [write_rank_script(**fault), *map(str, arguments)]
    if len(nodes) == 1:
        return launch(["on", nodes[0], f"exec {shlex.join(words)}"])
    return launch(["mpirun", "--host", ",".join(nodes), *words])


def finish(process, status=0):
    """Checks the exit status, unless that is None, and returns the command's own lines."""
    errors = process.communicate(timeout=550)[1]
    assert status is None or process.returncode == status, errors
    return "\n".join(messages(subprocess.CompletedProcess([], 0, stderr=errors)))


def run(*arguments, status=0, **how):
    return finish(start(*arguments, **how), status)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


def lose(node, process):
    """Slurm ends the rest of such a job, and waits until its processes are gone before it runs it again."""
    shell(f"crash {node}")
    process.kill()
    process.wait()
    for other in filter(is_up, NODES):
        ranks = on(other, "cat /tmp/ranks").split()
        signal_ranks(other, "KILL")
        for rank in ranks:  # an orphan stays a zombie
            on(other, f"while grep -qs '^State:.[^Z]' /proc/{rank}/task/*/status; do sleep 0.5; done")
