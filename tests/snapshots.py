"""A simulation's snapshot, split into files, for the tests of --concat."""

import h5py
import numpy as np

CPU = ["--device", "cpu", "--no-sync"]
SNAPSHOT = [
    "--concat",
    "--key",
    "PartType1/ParticleIDs",
    "--carry",
    "PartType1",
    "--indices",
    "PartType1/From",
]


def write_snapshot(lengths=(None, 150, 0, None, 90, 211)):
    """A length of None gives a file without the group. Every second file is compressed."""
    paths = [f"snap.{i}.hdf5" for i in range(len(lengths))]
    for i, (path, length) in enumerate(zip(paths, lengths, strict=True)):
        random = np.random.default_rng(i)
        storage = {"compression": "gzip"} if i % 2 and length else {}
        with h5py.File(path, "w") as file:
            file.create_group("Header").attrs["NumPart_ThisFile"] = [5, length or 0]
            file["PartType0/ParticleIDs"] = random.integers(0, 99, 5)
            if length is not None:
                group = file.create_group("PartType1")
                group.create_dataset("ParticleIDs", data=random.integers(0, 200, length, "u8"), **storage)
                group.create_dataset("Coordinates", data=random.random((length, 3), "f4"), **storage)
    return paths


def against(paths):
    return [word for path in paths for word in ("--against", path)]


def joined(paths, name, axis=0):
    pieces = []
    for path in paths:
        with h5py.File(path) as file:
            pieces += [file[name][...]] if name in file else []
    return np.concatenate(pieces, axis, dtype=pieces[0].dtype)


def check_snapshot(inputs, outputs, only=False, indices=True):
    order = np.argsort(joined(inputs, "PartType1/ParticleIDs"), kind="stable")
    assert not indices or np.array_equal(joined(outputs, "PartType1/From"), order)
    for name in ("PartType1/ParticleIDs", "PartType1/Coordinates"):
        assert np.array_equal(joined(outputs, name), joined(inputs, name)[order])
    for source, output in zip(inputs, outputs, strict=True):
        with h5py.File(source) as before, h5py.File(output) as after:
            assert set(after) == set(before) - ({"PartType0"} if only else set())
            counts = [0 if only else 5, len(after.get("PartType1/ParticleIDs", []))]
            assert list(after["Header"].attrs["NumPart_ThisFile"]) == counts
            for name in before.get("PartType1", []):
                assert after["PartType1"][name].shape == before["PartType1"][name].shape
            if not only:
                assert np.array_equal(after["PartType0/ParticleIDs"], before["PartType0/ParticleIDs"])
