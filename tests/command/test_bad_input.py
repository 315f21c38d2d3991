"""Each gets status 2 and one message that names the cause, and leaves nothing behind."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import refused, run, sort
from matrices import FIELDS, GZIP, awkward, fingerprint, write, write_fields

pytestmark = pytest.mark.each_stack


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    with h5py.File("in.h5", "w") as file:
        file["m/keys"], file["m/tag"], file["short"] = awkward((4, 300)), awkward((4, 300)), awkward((4, 299))
        file["u/flat"], file["u/other"], file["scalar"] = awkward(10), awkward(10), 1
        file["ends"], file["falling"], file["early"], file["late"] = [4, 10], [0, 4, 3, 10], [4, 9], [4, 11]
        file["words"], file["long"] = np.zeros((4, 300), "S2"), np.zeros(3, np.longdouble)
        file["records"] = np.zeros(3, [("pt", "f4")])
        file.create_dataset("ragged", (4, 300), h5py.vlen_dtype("i4"))
        file.create_dataset("pointers", (4, 300), h5py.ref_dtype)
        file.create_dataset("vast", (2**25, 2**24), "u1", chunks=(1, 1024))
        file.create_dataset("one row", (2**47,), "u1", chunks=(1024,))
        file.create_dataset("wide", (2, 2**22), "f8", chunks=(1, 1024))
        file.create_dataset("one chunk", (2**20, 2**9), "u1", chunks=(2**20, 2**9))
    Path("cut.h5").write_bytes(Path("in.h5").read_bytes()[:5000])
    Path("text.h5").write_text("not HDF5")
    os.link("in.h5", "hard.h5")
    os.symlink("in.h5", "soft.h5")
    os.mkfifo("pipe")


KEY = "in.h5 -o out.h5 --key m/keys --leave m"
ON_MANY_RANKS = {
    "absent.h5 -o out.h5": "absent.h5: No such file",
    "cut.h5 -o out.h5": "truncated",
    "text.h5 -o out.h5": "not an HDF5 file",
    "in.h5 -o out.h5 --key m/kyes": "did you mean /m/keys",
    f"{KEY} --bogus": "unknown option --bogus",
    f"{KEY} --carry short": "4 x 299",
    "in.h5 -o text.h5 --key m/keys --leave m": "--force",
    "in.h5 -o ./in.h5 --key m/keys --force": "is the input",
    f"{KEY} --device gpu": "no usable GPU",
    "in.h5 -o out.h5 --key u/flat --only --offsets falling": "decrease at row 1",
}
ON_ONE_RANK = {
    "pipe -o out.h5": "not an HDF5 file",
    "in.h5 -o hard.h5 --key m/keys --force": "is the input",
    "in.h5 -o soft.h5 --key m/keys --force": "is the input",
    "in.h5 -o pipe --key m/keys --leave m --force": "not a plain file",
    "in.h5 -o no/out.h5 --key m/keys": "no folder",
    "in.h5 cut.h5 -o out.h5": "need a folder",
    "in.h5 ./in.h5 -o out/": "same output",
    "in.h5 soft.h5 --in-place": "same output",
    "in.h5 -o out.h5": "/m/keys, /m/tag",
    "in.h5 --key m/keys": "-o OUTPUT",
    "in.h5 --in-place --top 2": "--top",
    "in.h5 --in-place --only": "--only",
    "in.h5 --in-place --shards": "--shards",
    "in.h5 -o out.h5 --key m": "is a group",
    "in.h5 -o out.h5 --key words": "string",
    "in.h5 -o out.h5 --key ragged": "variable-length",
    "in.h5 -o out.h5 --key long": "long double",
    "in.h5 -o out.h5 --key scalar": "scalar",
    "in.h5 -o out.h5 --key records": "/records/pt",
    "in.h5 -o out.h5 --key records/pz": "did you mean pt",
    "in.h5 -o out.h5 --key m/keys[300]": "300 components",
    "in.h5 -o out.h5 --key vast": "2^48",
    "in.h5 -o out.h5 --key wide[0] --only --memory 16m": "one record",
    "in.h5 -o out.h5 --key one|chunk --memory 64MiB": "largest chunk",
    "in.h5 -o out.h5 --key u/flat --offsets ends": "/u/other",
    "in.h5 -o out.h5 --key u/flat --only --offsets early": "row 1",
    "in.h5 -o out.h5 --key u/flat --only --offsets late": "row 1",
    "in.h5 -o out.h5 --key m/keys --top 2": "/m/tag",
    f"{KEY} --offsets ends": "1-D",
    f"{KEY} --carry pointers --only": "references",
    f"{KEY} --carry u": "none of that group",
    f"{KEY} --key short": "differ in shape",
    f"{KEY} --indices m/tag": "already exists",
    f"{KEY} --indices short/order": "not a group",
    f"{KEY} --indices order --index-type uint8": "uint16 would do",
    f"{KEY} --axis 2": "no axis 2",
    f"{KEY} --missing 0.5": "not a value",
    f"{KEY} --missing 3000000000": "not a value",
    f"{KEY} --report in.h5": "overwrite",
    f"{KEY} --report out.h5": "also an output",
    f"{KEY} --desc": "--descending",
    f"{KEY} --axis 0 --axis 0": "twice",
    f"{KEY} --force=yes": "no value",
    f"{KEY} --top": "needs a value",
    f"{KEY} --top 0": "at least 1",
    f"{KEY} --memory 4X": "size",
    f"{KEY} --compress gzip:10": "0 to 9",
    f"{KEY} --device tpu": "auto|gpu|cpu",
    KEY + " --key m/tag" * 8: "8 keys",
}


@pytest.mark.parametrize(
    ("arguments", "cause", "ranks"),
    [(*case, 1) for case in {**ON_MANY_RANKS, **ON_ONE_RANK}.items()]
    + [(*case, 3) for case in ON_MANY_RANKS.items()],
)
def test_refusals(arguments, cause, ranks):
    before = fingerprint("in.h5"), fingerprint("text.h5")
    words = [word.replace("|", " ") for word in arguments.split()]
    assert cause in refused("sort", *words, ranks=ranks, env={"CUDA_VISIBLE_DEVICES": ""})
    assert before == (fingerprint("in.h5"), fingerprint("text.h5"))


@pytest.mark.parametrize(
    "storage",
    [
        GZIP,
        {"chunks": (7, 16), "fletcher32": True},
        {"chunks": (7, 16), "compression": "szip", "fletcher32": True},
    ],
)
def test_a_corrupt_chunk_met_by_one_rank(storage):
    write_fields(storage=storage)
    with h5py.File("in.h5") as file:
        chunk = file["tag"].id.get_chunk_info_by_coord((140, 16))
    with open("in.h5", "r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(b"damage")
    message = refused(
        "sort", "in.h5", "-o", "out.h5", *FIELDS, "--batch-size", "4K", "--device", "cpu", ranks=3
    )
    assert "corrupt chunk of /tag at (140, 16)" in message


def test_the_limit_on_carried_datasets():
    write(**{f"f{n}": np.array([[2, 1]], "u1") for n in range(4098)})
    assert "4,096" in refused("sort", "in.h5", "-o", "out.h5", "--key", "f0", "--carry", "/")
    sort("--key", "f0", "--carry", "/", "--leave", "f1", "--verify")


def test_a_table_larger_than_the_disk_is_refused_before_any_work():
    assert "--scratch" in refused("sort", "in.h5", "-o", "out.h5", "--key", "one row", "--only", status=3)


def test_a_folder_in_the_way_is_not_emptied():
    os.mkdir("out.h5.partial")
    os.link("in.h5", "out.h5.partial/output.h5")
    assert "did not put there" in refused("sort", *KEY.split(), "--force")
    assert "work folder" in refused("sort", "out.h5.partial/output.h5", *KEY.split()[1:])
    assert os.listdir("out.h5.partial") == ["output.h5"]


def test_srun_without_mpi_is_told_what_to_add():
    assert "--mpi=pmix" in refused("sort", *KEY.split(), env={"SLURM_STEP_NUM_TASKS": "4"})
    run("sort", *KEY.split(), env={"SLURM_STEP_NUM_TASKS": "4", "ROWSORT_MPI": "0"})


@pytest.mark.parametrize(
    "line", ["sort in.h5 -o out.h5 --key short", "verify in.h5 --key short", "inspect in.h5"]
)
def test_a_crash_in_hdf5_names_the_file(line):
    assert "in.h5: HDF5 crashed" in refused(*line.split(), fault="H5Oopen:1:segv")


def test_a_shape_past_its_own_maximum():
    write("odd.h5", {"chunks": (2, 5), "compression": "gzip"}, keys=awkward((1234, 5)))
    whole, shape = Path("odd.h5").read_bytes(), np.array([1234, 5], "<u8")
    Path("odd.h5").write_bytes(whole.replace(shape.tobytes(), (shape + np.uint64([2**32, 0])).tobytes(), 1))
    assert "/keys" in refused("sort", "odd.h5", "-o", "out.h5", "--key", "keys")
