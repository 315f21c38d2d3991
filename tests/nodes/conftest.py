import os
import subprocess
import tempfile

import pytest
from nodes import LAUNCHED, NODES, is_up, on, shell, signal_ranks


@pytest.fixture(autouse=True)
def in_empty_folder(monkeypatch):
    """On the shared file system. Each node also has an empty /tmp/local of its own."""
    if "CLUSTER_FILE_SYSTEM" not in os.environ:
        pytest.skip("needs tests/nodes/cluster")
    folder = tempfile.mkdtemp(dir="/mnt/shared")
    monkeypatch.chdir(folder)
    for node in NODES:
        if not is_up(node):
            shell(f"boot {node}")
        on(node, "rm -rf /tmp/local; mkdir /tmp/local; :>/tmp/ranks")
    yield
    for process in LAUNCHED:
        process.kill()
    for node in filter(is_up, NODES):
        signal_ranks(node, "KILL")
    subprocess.run(["rm", "-rf", folder])  # it may fail while a client still has a file open
