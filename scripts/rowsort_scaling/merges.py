"""How rowsort sort would cut a table into runs and merge them. docs/internals/passes.md has the rules."""

import math
from dataclasses import dataclass

KIB, MIB, GIB = 2**10, 2**20, 2**30
MEMORY_PER_RUN = 3  # a thread needs about this many times the size of its run
GPU_MEMORY_PER_RUN = 2  # and a GPU this many
LARGEST_FAN_IN = 8192
SAMPLES_IN_WINDOW, SAMPLES_IN_BLOCK = 4 * MIB // 8, 64


@dataclass(frozen=True)
class Merges:
    in_memory: bool
    threads: int  # of one rank
    levels: int
    samples: float  # that one thread reads for its share of the split of a level


def samples_in_share(samples: float, runs: float, threads: int, cached: bool) -> float:
    """To find where it begins, a share reads two blocks of each run for each doubling of the windows."""
    doublings = math.log2(math.ceil(samples / SAMPLES_IN_WINDOW))
    share = max(samples / threads, (1 + doublings // 2) * SAMPLES_IN_WINDOW / (4 if cached else 1))
    return min(samples, share) + 2 * doublings * runs * SAMPLES_IN_BLOCK


def plan_for_threads(
    size: float, ranks: int, all_threads: int, threads: int, memory: float, gpu_memory: float
) -> Merges:
    in_memory = size / ranks <= max(memory / 2, 0.8 * gpu_memory)
    cached = size <= 64 * GIB
    for_pieces = max(math.sqrt(size * (64 if cached else 512) * KIB), 4 * MIB)
    wanted = min(for_pieces, 1000 * MIB, max(MIB, size / (2 * ranks * all_threads)))
    run = min(wanted, memory / threads / MEMORY_PER_RUN)
    slab = 0.75 * run
    if gpu_memory:
        slab = min(0.75 * memory / threads / MEMORY_PER_RUN, 2000 * MIB)
        run = min(gpu_memory / GPU_MEMORY_PER_RUN, size / ranks)
    runs = max(2, size / run)
    smallest_piece = 256 if in_memory else 4 * KIB if cached else 256 * KIB
    levels = math.ceil(math.log(runs, min(LARGEST_FAN_IN, max(8, slab // smallest_piece))))
    fan_in = runs ** (1 / levels)
    block = min(slab / (8 * fan_in), 256 * KIB)
    return Merges(in_memory, threads, levels, samples_in_share(size / block, fan_in, ranks * threads, cached))


def plan_merges(size: float, ranks: int, threads: int, memory: float, gpu_memory: float) -> Merges:
    """Up to three quarters of the threads are given up, if their memory saves a level."""
    choices = [
        plan_for_threads(size, ranks, threads, max(1, threads // n), memory, gpu_memory) for n in (1, 2, 4)
    ]
    return min(choices, key=lambda choice: choice.levels)
