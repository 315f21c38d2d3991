"""Which of the wheel's GPU code each GPU runs. No GPU is needed to tell."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# By compute capability, whether doubles run at half the rate of floats, and not at a 32nd or less.
FAST_DOUBLES = {75: False, 80: True, 86: False, 89: False, 90: True, 100: True, 103: False, 120: False}


@pytest.mark.parametrize("gpu", FAST_DOUBLES)
def test_a_gpu_compares_in_doubles_only_if_they_are_fast(gpu):
    listed = re.search(r"CUDAARCHS:-(.*)}", (ROOT / "scripts/build-wheel").read_text())[1]
    built = [int(entry.removesuffix("-real")) for entry in listed.split(";")]
    runs = max(code for code in built if code // 10 == gpu // 10 and code <= gpu)
    header = re.sub("#include.*", "", (ROOT / "kernels/cuda/items.cuh").read_text())
    source = subprocess.check_output(["cpp", "-w", f"-D__CUDA_ARCH__={runs}0"], input=header, text=True)
    assert re.search(r"FAST_DOUBLES = (\w+)", source)[1] == str(FAST_DOUBLES[gpu]).lower()
