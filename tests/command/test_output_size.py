"""An output is as small as its data, and repacking it to that end loses nothing."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import file_formats
import h5py
import numpy as np
import pytest
from harness import report, run, sort
from matrices import GZIP, awkward, read
from oracle import check_sorted, sort_and_check
from structure import structure

pytestmark = pytest.mark.each_stack

SHRINKING = [["--top", "2"], ["--compress", "gzip:1"], ["--shards"]]


def add_large_key(file, **storage):
    """It takes 2 MB, and shrinks to a fraction under any option in SHRINKING."""
    keys = np.random.default_rng(0).integers(0, 4, (2000, 250), "i4")
    return file.create_dataset("keys", data=keys, **storage)


def repacked_size(path):
    if not shutil.which("h5repack"):
        pytest.skip("no h5repack")
    subprocess.run(["h5repack", path, "repacked.h5"], check=True)
    return os.path.getsize("repacked.h5")


@pytest.mark.parametrize(
    ("storage", "options"),
    [
        *((storage, options) for storage in ({}, {"chunks": (100, 250)}) for options in SHRINKING),
        ({**GZIP, "chunks": (100, 250)}, []),
    ],
    ids=str,
)
def test_it_is_within_a_tenth_of_h5repacks(storage, options):
    with h5py.File("in.h5", "w") as file:
        add_large_key(file, **storage)
        for n in range(20):  # enough that some headers, too, lie after the key
            file[f"label{n}"] = np.arange(2000)
    sort_and_check(*options, "--key", "keys", "--verify", ranks=2)
    assert os.path.getsize("out.h5") <= 1.1 * repacked_size("out.h5")
    assert not os.path.exists("out.h5.partial")


def add_one_of_everything(file, keys):
    text = h5py.string_dtype()
    file["z type"], file["a type"] = np.dtype("<i4"), np.dtype("<i4")
    file["z type"].attrs["note"] = "committed"
    group = file.create_group("grüße", track_order=True)
    for name in "zyxwvutsrqpon":  # so many that the group and its attributes are stored densely
        group[name], group.attrs[name] = np.arange(3), name
    group["root"], group["itself"], group["key"] = file["/"], group, keys
    file["soft"], file["dangling"] = h5py.SoftLink("/keys"), h5py.SoftLink("/no")
    file["far"] = h5py.ExternalLink("missing.h5", "/x")
    for name in ("z", "a"):
        file.create_dataset(f"of {name} type", data=np.arange(5), dtype=file[f"{name} type"])
    file.attrs.create("typed", [1, 2], dtype=file["z type"])
    file["gone"] = np.dtype("<u2")
    file.create_dataset("of a nameless type", data=[1, 2], dtype=file["gone"])
    del file["gone"]
    file["scalar"], file["nothing"], file["empty"] = 2.5, h5py.Empty("f4"), np.zeros((0, 3))
    file.create_dataset("lossy", data=np.linspace(0, 1, 100), scaleoffset=2, maxshape=(None,))
    file.create_dataset("large", data=np.arange(140_000), fillvalue=7)
    file.create_dataset("words", (9,), text, chunks=(2,), compression="gzip", fillvalue=b"none")[:] = "é"
    file.create_dataset("few words", (9,), text, chunks=(2,))[:3] = "few"
    file["word"] = "one"
    file.create_dataset("ragged", (2,), h5py.vlen_dtype("i2"))[0] = [1, 2, 3]
    file["pointers"] = np.array([keys.ref, group.ref, h5py.Reference()], h5py.ref_dtype)
    file["nested"] = np.array([(1, group["z"].ref)], [("n", "i2"), ("to", h5py.ref_dtype)])
    file["regions"] = np.array([file["large"].regionref[5:9], h5py.RegionReference()], h5py.regionref_dtype)
    file.attrs.update(region=file["lossy"].regionref[1:3], none=h5py.Empty("i1"))
    file["rows"] = np.arange(len(keys), dtype="i2")
    file["rows"].make_scale("rows")
    keys.dims[0].attach_scale(file["rows"])
    layout = h5py.VirtualLayout((3,), "i8")
    layout[...] = h5py.VirtualSource(".", "grüße/z", (3,))
    file.create_virtual_dataset("view", layout)
    for name in ("grüße", "scalar", "words"):
        file.id.set_comment(name.encode(), b"a comment")


@pytest.mark.parametrize("seed", range(int(os.environ.get("ROWSORT_SEEDS", "80")) // 6))
def test_repacking_keeps_all_that_a_reader_sees(seed):
    draw = random.Random(seed)
    properties = file_formats.draw_properties(draw) | {"sizes": (8, 8)}
    with file_formats.create("in.h5", **properties) as file:
        add_one_of_everything(file, add_large_key(file))
    with open("in.h5", "r+b") as file:
        file.write(b"a header"[: properties["user_block"]])
    options = ["--key", "keys", *draw.choice(SHRINKING)]
    assert "repacked" not in sort(*options, "--verify").stderr
    assert os.path.getsize("out.h5") < os.path.getsize("in.h5") - 1_000_000
    assert np.array_equal(read("out.h5")[:, :2], np.sort(read("in.h5"))[:, :2])
    assert structure("out.h5", ["/grüße/key"]) == structure("in.h5", ["/grüße/key"])


def test_netcdf_reads_and_extends_a_repacked_file():
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset("in.h5", "w") as file:
        for name, size in (("time", None), ("y", 1000), ("x", 250)):
            file.createDimension(name, size)
        file.createVariable("keys", "i4", ("y", "x"))[:] = 1
        file.createVariable("station", str, ("time",), fill_value="unnamed")[1] = "north"
        kind = file.createEnumType("u1", "cloud", {"clear": 0, "cirrus": 1})
        file.createGroup("sky").createVariable("cover", kind, ("time",), fill_value=0)[:] = [1, 0]
    sort("--key", "keys", "--compress", "gzip")
    assert os.path.getsize("out.h5") < 100_000
    with netcdf.Dataset("out.h5", "a") as file:
        file["station"][3] = "south"
    with netcdf.Dataset("out.h5") as file:
        assert list(file.dimensions) == ["time", "y", "x"] and file["keys"].dimensions == ("y", "x")
        assert list(file["station"][:]) == ["unnamed", "north", "unnamed", "south"]
        assert file["sky/cover"].datatype.name == "cloud" and file["sky/cover"][0] == 1


def test_a_file_that_cannot_be_repacked_stays_large_and_says_why():
    with h5py.File("in.h5", "w") as file:
        add_large_key(file)
        file["doomed"] = np.arange(5000)
        file["pointer"] = np.array([file["doomed"].ref], h5py.ref_dtype)
        file["label"] = np.arange(5000)
        del file["doomed"]
    sort_and_check("--key", "keys", "--top", "2", "--report", "report.json")
    (warning,) = report()["files"][0]["warnings"]
    assert "cannot be repacked" in warning and "reference" in warning


@pytest.mark.parametrize("moment", ["H5Fclose:2:kill", "H5Fclose:2:fail", "rename:1:kill"])
def test_an_interrupted_repack_is_done_again(moment):
    with h5py.File("in.h5", "w") as file:
        add_large_key(file)
        file["label"] = np.arange(5000)
    options = ["--key", "keys", "--top", "2", "--batch-size", "200K", "--resume"]
    sort(*options, fault=moment, status=-9 if "kill" in moment else 3)
    assert Path("out.h5.partial/repacked.h5").exists() == ("kill" in moment) and not os.path.exists("out.h5")
    sort_and_check(*options)
    assert os.path.getsize("out.h5") < 100_000


def stored_chunks(path):
    with h5py.File(path) as file:
        return file["keys"].id.get_num_chunks()


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("options", [[], ["--only"], ["--shards"]], ids=str)
@pytest.mark.parametrize("fill", [None, 5])
def test_unwritten_chunks_stay_unwritten(compression, options, fill):
    with h5py.File("in.h5", "w") as file:
        keys = file.create_dataset(
            "keys", (100, 100), "i4", chunks=(10, 10), compression=compression, fillvalue=fill
        )
        keys[20:30, 40:60] = np.random.default_rng(0).integers(10, 99, (10, 20))
    sort_and_check(*options, "--verify", "--batch-size", "8K")
    holders = Path("out.h5.shards").iterdir() if "--shards" in options else ["out.h5"]
    assert sum(map(stored_chunks, holders)) == 2


def test_chunks_are_written_where_readers_would_not_fill_them():
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("keys", (20, 20), "i4", chunks=(10, 10), fill_time="never")[:10, :10] = 1
    sort_and_check()
    assert stored_chunks("out.h5") == 4


def on_disk(path):
    return os.stat(path).st_blocks * 512


@pytest.mark.parametrize("options", [[], ["--top", "100"], ["--only"]], ids=str)
def test_holes_stay_holes(options):
    with h5py.File("in.h5", "w") as file:
        for name in ("keys", "other"):
            file.create_dataset(name, (8000, 250), "i4")[4000:4010] = awkward((10, 250))
    if on_disk("in.h5") > 1_000_000:
        pytest.skip("this file system has no holes")
    options = [*options, "--key", "keys", "--leave", "other", "--batch-size", "256K", "--resume"]
    sort(*options, fault="pread:40:usr1", status=75)
    sort(*options)
    check_sorted(*options)
    assert on_disk("out.h5") < 1_500_000


def test_sorting_in_place_shrinks_the_file():
    with h5py.File("in.h5", "w") as file:
        add_large_key(file)
        file["label"] = np.arange(5000)
    wanted = np.sort(read("in.h5"))
    os.chmod("in.h5", 0o640)
    run("sort", "in.h5", "--in-place", "--key", "keys", "--compress", "gzip")
    assert os.path.getsize("in.h5") < 200_000 and os.stat("in.h5").st_mode & 0o777 == 0o640
    with h5py.File("in.h5") as file:
        assert np.array_equal(file["keys"], wanted) and json.loads(file["keys"].attrs["rowsort"])
