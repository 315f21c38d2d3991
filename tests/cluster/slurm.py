"""A real Slurm in a temporary folder: two nodes on loopback, each with two stand-in GPUs."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ENVIRONMENT

NODES = ("n1", "n2")
PATH = os.pathsep.join([str(Path(sys.executable).parent), ENVIRONMENT["PATH"], "/usr/sbin"])
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
FINAL_STATES = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL"}

CONFIGURATION = """\
ClusterName=rowsort
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n/slurmd.pid
SlurmdSpoolDir={folder}/%n/spool
TmpFS={folder}/%n/tmp
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName=DEFAULT CPUs=8 RealMemory=8000 Gres=gpu:2
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]}
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[2]}
PartitionName=main Nodes=ALL Default=YES
PartitionName=second Nodes=n2
"""


def why_unavailable():
    if os.geteuid() != 0:
        return "the throw-away Slurm needs root"
    missing = [program for program in PROGRAMS if not shutil.which(program, path=PATH)]
    return f"no {', '.join(missing)}: scripts/setup --tests installs Slurm" if missing else None


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        # Nothing may point the clients at a real cluster, or at the user's own settings.
        inherited = {
            name: value
            for name, value in ENVIRONMENT.items()
            if not name.startswith(
                ("SLURM", "SBATCH", "SRUN", "SQUEUE", "SCANCEL", "ROWSORT", "CUDA_VISIBLE", "HWLOC")
            )
        }
        self.environment = inherited | {
            "PATH": PATH,
            "SLURM_CONF": str(folder / "slurm.conf"),
            "XDG_CONFIG_HOME": str(folder),
            # Open MPI would try shared memory between the two nodes, which have one host name.
            "OMPI_MCA_btl": "self,tcp",
            "OMPI_MCA_btl_tcp_if_include": "lo",
            "OMPI_MCA_oob_tcp_if_include": "lo",
        }

    def configure(self):
        folder = self.folder
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, folder=folder, ports=free_ports(3))
        )
        for number, device in enumerate(("/dev/null", "/dev/zero")):
            (folder / f"gpu{number}").symlink_to(device)
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        for node in NODES:
            (folder / node / "tmp").mkdir(parents=True)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))

    @contextlib.contextmanager
    def daemon(self, *program):
        line = ["setpriv", "--pdeathsig=TERM", *program]  # it also ends if the tests are killed
        with (self.folder / "daemons.log").open("a") as log:
            process = subprocess.Popen(
                line, env=self.environment, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            yield
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
            process.wait()

    def run(self, *line, env=None):
        result = subprocess.run(
            list(map(str, line)),
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert result.returncode == 0, f"{line}\n{result.stderr}"
        return result.stdout

    def wait_until(self, condition):
        deadline = time.monotonic() + 200
        while not condition():
            logs = [*Path().glob("*.out"), self.folder / "daemons.log"]
            assert time.monotonic() < deadline, "\n".join(log.read_text()[-3000:] for log in logs)
            time.sleep(0.2)

    def submit(self, *arguments, program="sbatch", env=None):
        return self.run(program, "--parsable", *arguments, env=env).strip()

    def describe(self, job):
        """What scontrol shows of the job, or of each task of an array."""
        lines = self.run("scontrol", "--oneliner", "show", "job", job).splitlines()
        return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]

    def finish(self, job):
        self.wait_until(lambda: {task["JobState"] for task in self.describe(job)} <= FINAL_STATES)
        return self.describe(job)

    def cancel_everything(self):
        self.run("scancel", "--user", "root")
        self.wait_until(lambda: not self.run("squeue", "--noheader"))

    def is_idle(self):
        return self.run("sinfo", "--noheader", "--partition", "main", "--format", "%D %t").split() == [
            "2",
            "idle",
        ]


@contextlib.contextmanager
def running_cluster():
    with contextlib.ExitStack() as stack:
        # Not pytest's folder, whose name is too long for a socket.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)  # munged insists that its socket be reachable
        cluster = Cluster(folder)
        cluster.configure()
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        stack.enter_context(cluster.daemon("munged", "--foreground", f"--socket={folder}/munge.sock", *files))
        cluster.wait_until((folder / "munge.sock").exists)
        stack.enter_context(cluster.daemon("slurmctld", "-D", "-c"))
        for node in NODES:
            stack.enter_context(cluster.daemon("slurmd", "-D", "-N", node))
        cluster.wait_until(cluster.is_idle)
        yield cluster
