"""One small job of each kind, with several units for each of three ranks."""

import time
from dataclasses import dataclass, field

import h5py
import numpy as np

ON_EACH_RANK = ["--threads", "2", "--device", "cpu"]
LZF = {"compression": "lzf"}


@dataclass
class Job:
    inputs: list[str]
    options: str
    expected: dict[str, np.ndarray]
    destination: list[str] = field(default_factory=lambda: ["-o", "out.h5"])
    outputs: list[str] = field(default_factory=lambda: ["out.h5"])
    joined: bool = True  # else `expected` has a first axis of outputs

    @property
    def line(self):
        return ["sort", *self.inputs, *self.destination, *self.options.split(), *ON_EACH_RANK]

    def check(self):
        if "--in-place" in self.destination:
            time.sleep(1.1)  # for a second, a client's cached name may still lead to the replaced file
        for name, expected in self.expected.items():
            parts = []
            for path in self.outputs:
                with h5py.File(path) as file:
                    parts.append(file[name][()])
            assert np.array_equal(np.concatenate(parts) if self.joined else parts, expected), name


def write(path, storage=None, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, **(storage or {}))


def matrix(random, options, shape=(9001, 37), axis=1, storage=None):
    keys = random.integers(1, 2**31, shape, dtype="i4")
    write("in.h5", storage, k=keys)
    return Job(["in.h5"], f"--key k {options}", {"k": np.sort(keys, axis)})


def reference(random):
    """The README's job: rows of 100 keys, with a carried field and indices."""
    keys, weights = random.integers(1, 9999, (6000, 100), dtype="i4"), random.random((6000, 100), "f4")
    write("in.h5", k=keys, w=weights)
    order = np.argsort(keys, kind="stable")
    expected = {"k": np.sort(keys), "w": np.take_along_axis(weights, order, 1), "i": order}
    return Job(["in.h5"], "--key k --carry w --indices i --batch-size 256K", expected)


def in_place(random):
    job = matrix(random, "--batch-size 64K")
    job.destination, job.outputs = ["--in-place"], job.inputs
    return job


def table(random, options, storage=None):
    keys, values = random.integers(0, 9999, 200_001), random.random(200_001)
    write("in.h5", storage, k=keys, v=values)
    expected = {"k": np.sort(keys), "v": values[np.argsort(keys, kind="stable")]}
    return Job(["in.h5"], f"--key k --carry v {options}", expected)


def records(random, count):
    """Steps find where the strings and uneven rows go, and the strings make rank 0 repack the output."""
    keys, lengths = random.integers(0, 9999, count), random.integers(0, 6, count)
    names = np.array([b"s%d" % n * (n % 5) for n in range(count)], h5py.string_dtype())
    hits, ends = random.random(lengths.sum()), np.cumsum(lengths)
    write("in.h5", k=keys, s=names, x=hits, x_index=ends)
    order, rows = np.argsort(keys, kind="stable"), np.split(hits, ends[:-1])
    expected = {"k": keys[order], "s": names[order], "x_index": np.cumsum(lengths[order])}
    expected["x"] = np.concatenate([rows[n] for n in order])
    options = f"--key k --carry-all / --carry-uneven x=x_index --batch-size {count * 2}"
    return Job(["in.h5"], options, expected)


def ranks(random):
    keys = random.permutation(200_001)
    write("in.h5", k=keys)
    return Job(["in.h5"], "--key k --write-ranks r --memory 1M", {"r": keys + 1})


def concat(random, destination):
    inputs, keys = [f"{n}.h5" for n in range(3)], random.integers(0, 2**40, (3, 40_001))
    for path, part in zip(inputs, keys, strict=True):
        write(path, k=part, v=-part)
    outputs = {"out/": [f"out/{path}" for path in inputs], "out.h5": ["out.h5"], "": inputs}[destination]
    ordered = np.sort(keys, None)
    options = "--concat --key k --carry v --memory 8M --batch-size 64K"
    words = ["-o", destination] if destination else ["--in-place"]
    return Job(inputs, options, {"k": ordered, "v": -ordered}, words, outputs)


def split(random):
    keys = random.integers(0, 2**40, 120_001)
    write("in.h5", {"chunks": (3000,), **LZF}, k=keys, v=-keys)
    options = "--key k --carry v --split 5 --memory 1M --verify"
    outputs = [f"out/part-0000{n}.h5" for n in range(5)]
    return Job(["in.h5"], options, {"k": np.sort(keys), "v": -np.sort(keys)}, ["-o", "out/"], outputs)


def small_files(random):
    inputs, keys = [f"{n}.h5" for n in range(12)], random.integers(0, 9999, (12, 200, 37))
    for path, part in zip(inputs, keys, strict=True):
        write(path, k=part)
    outputs = [f"out/{path}" for path in inputs]
    return Job(inputs, "--key k", {"k": np.sort(keys)}, ["-o", "out/"], outputs, joined=False)


KINDS = {
    "reference": reference,
    # GlusterFS keeps a file of up to 64 kB whole in the client, apart from the page cache.
    "tiny": lambda random: matrix(random, "--batch-size 2K --verify", (301, 37)),
    "verified": lambda random: matrix(random, "--batch-size 256K --verify", (5020, 64)),
    "in-place": in_place,
    "chunks": lambda random: matrix(random, "--batch-size 64K", storage={"chunks": (400, 37), **LZF}),
    "szip": lambda random: matrix(
        random, "--batch-size 64K", storage={"chunks": (400, 37), "compression": "szip"}
    ),
    "shards": lambda random: matrix(random, "--batch-size 64K --shards"),
    "time-axis": lambda random: matrix(
        random, "--axis 0 --memory 2M", (200, 51, 53), 0, {"chunks": (1, 51, 53), **LZF}
    ),
    "table-in-memory": lambda random: table(
        random, "--memory 16M --batch-size 256K", {"chunks": (10_000,), **LZF}
    ),
    "table-on-disk": lambda random: table(random, "--memory 1M --verify"),
    "table-on-local-disks": lambda random: table(random, "--memory 1M --scratch /tmp/local"),
    "time-axis-in-memory": lambda random: matrix(
        random, "--axis 0 --memory 10M --batch-size 64K", (200, 51, 53), 0, {"chunks": (1, 51, 53), **LZF}
    ),
    "records": lambda random: records(random, 30_011),
    "few-records": lambda random: records(random, 1500),
    "ranks": ranks,
    "concat-to-file": lambda random: concat(random, "out.h5"),
    "concat-to-folder": lambda random: concat(random, "out/"),
    "concat-in-place": lambda random: concat(random, ""),
    "split": split,
    "small-files": small_files,
}


def make_job(kind, seed=0):
    return KINDS[kind](np.random.default_rng(seed))
