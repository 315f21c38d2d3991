"""All that is not sorted is still there, and still works."""

import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import refused, run, sort
from matrices import FIELDS, GZIP, awkward, read, write, write_fields
from oracle import sort_and_check

pytestmark = pytest.mark.each_stack

RECREATING = [[], ["--compress", "gzip"], ["--shards"]]


def write_tangle():
    with h5py.File("in.h5", "w", track_order=True) as file:
        file["z first"], file["kind"] = np.arange(6), np.dtype("<i4")
        keys = file.create_dataset("keys", data=awkward((6, 8)), dtype=file["kind"], track_order=True)
        keys.attrs.update({"z": "text", "a": np.arange(20_000), "self": keys.ref, "none": h5py.Empty("f4")})
        file["middle/hard"], file["soft"], file["dangling"] = (
            keys,
            h5py.SoftLink("/keys"),
            h5py.SoftLink("/no"),
        )
        file["z first"].make_scale("rows")
        keys.dims[0].attach_scale(file["z first"])
        file["pointers"] = np.array([keys.ref, file["middle"].ref], h5py.ref_dtype)
        file["nested"] = np.array([(1, keys.ref)], [("n", "i2"), ("to", h5py.ref_dtype)])
        file.attrs["region"] = keys.regionref[1:3, 2:4]


@pytest.mark.parametrize("extra", [*RECREATING, ["--top", "5"]])
def test_links_references_scales_and_order(extra):
    write_tangle()
    sort_and_check("--key", "soft", "--indices", "order", *extra)
    with h5py.File("in.h5") as original, h5py.File("out.h5") as file:
        keys = file["keys"]
        assert list(file) == [*original, "order"]
        assert list(keys.attrs) == [*original["keys"].attrs, "rowsort"]
        assert keys.attrs["z"] == "text" and keys.attrs["a"][-1] == 19_999
        for reference in (
            file["pointers"][0],
            file["nested"][0]["to"],
            keys.attrs["self"],
            file.attrs["region"],
        ):
            assert file[reference] == keys
        assert file["middle/hard"] == file["soft"] == keys and file[file["pointers"][1]] == file["middle"]
        assert np.array_equal(keys[file.attrs["region"]], keys[1:3, 2:4])
        assert keys.dims[0][0] == file["order"].dims[0][0] == file["z first"]
        assert {file[entry[0]] for entry in file["z first"].attrs["REFERENCE_LIST"]} == {keys, file["order"]}
        assert keys.id.get_type().committed()


def test_to_soa_hands_the_scales_to_the_members():
    with h5py.File("in.h5", "w") as file:
        file["table"], file["event"] = np.zeros((3, 4), [("b", "f4"), ("a", "i2")]), np.arange(3)
        file["event"].make_scale()
        file["table"].dims[0].attach_scale(file["event"])
    sort_and_check("--key", "table/a", "--to-soa")
    with h5py.File("out.h5") as file:
        users = {file[entry[0]].name for entry in file["event"].attrs["REFERENCE_LIST"]}
        assert users == {"/table/a", "/table/b"} and "rowsort" in file["table/a"].attrs


@pytest.mark.parametrize("extra", RECREATING[:2])
@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF4_CLASSIC"])
def test_netcdf_reopens_it_for_writing(kind, extra):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset("in.nc", "w", format=kind) as file:
        for name, size in (("time", None), ("lat", 4), ("lon", 5)):
            file.createDimension(name, size)
        file.createVariable("time", "f8", ("time",))[:] = np.arange(7)
        rain = file.createVariable("rain", "f4", ("time", "lat", "lon"), zlib=True, fill_value=-1)
        rain[:] = np.ma.masked_less(np.random.default_rng(0).random((7, 4, 5)), 0.2)
    options = ["--key", "rain", "--axis", "0", "--indices", "when", *extra]
    assert "/time" in sort_and_check(*options, "--leave", "/", source="in.nc", output="out.nc").stderr
    sort(*options, "--top", "2", source="in.nc", output="top.nc")
    with netcdf.Dataset("top.nc") as file:
        assert file["rain"].dimensions == ("rank", "lat", "lon")
    with netcdf.Dataset("out.nc", "a") as file:
        assert list(file.dimensions) == ["time", "lat", "lon"] and list(file.variables) == [
            "time",
            "rain",
            "when",
        ]
        assert file["rain"].dimensions == file["when"].dimensions == ("time", "lat", "lon")
        file["rain"][7] = 1
        file.createVariable("more", "i4", ("lat",))[:] = 3
    with netcdf.Dataset("out.nc") as file:
        assert file["rain"].shape == (8, 4, 5) and file["more"][0] == 3


def test_anndata_loads_the_same_matrix_with_sorted_indices(device):
    anndata, sparse = pytest.importorskip("anndata"), pytest.importorskip("scipy.sparse")
    matrix = sparse.random(50, 80, 0.2, "csr", "f4", random_state=0)[:, ::-1]
    assert not matrix.has_sorted_indices
    anndata.AnnData(matrix).write_h5ad("in.h5ad", compression="gzip")
    sort(
        "--key",
        "X/indices",
        "--carry",
        "X",
        "--offsets",
        "X/indptr",
        source="in.h5ad",
        output="out.h5ad",
        device=device,
    )
    loaded = anndata.read_h5ad("out.h5ad").X
    assert loaded.has_sorted_indices and np.array_equal(loaded.toarray(), matrix.toarray())


def test_the_stamp_names_the_job_and_an_old_one_goes():
    write_fields()
    sort("--key-desc", "keys", "--carry", "tag")
    with h5py.File("out.h5") as file:
        stamp = json.loads(file["keys"].attrs["rowsort"])
    assert stamp["version"] == run("--version").stdout.split()[1]
    assert stamp["options"]["keys"] == [{"path": "/keys", "descending": True}]
    assert (stamp["input"]["size"], stamp["input"]["mtime_ns"]) == (
        os.stat("in.h5").st_size,
        os.stat("in.h5").st_mtime_ns,
    )
    sort("--key", "tag", "--carry", "keys", source="out.h5", output="again.h5")
    with h5py.File("again.h5") as file:
        assert "rowsort" in file["tag"].attrs and "rowsort" not in file["keys"].attrs


@pytest.mark.parametrize("storage", [None, GZIP], ids=["contiguous", "gzip"])
def test_shards_move_with_their_output_and_read_from_anywhere(storage, device):
    write_fields(storage=storage)
    output = "a/50% é: 'x'.h5"
    os.mkdir("a")
    sort_and_check(*FIELDS, "--shards", "--batch-size", "8K", output=output, ranks=3, device=device)
    shutil.move("a", "b")
    moved = f"b{output[1:]}"
    shards = sorted(Path(f"{moved}.shards").iterdir())
    assert len(shards) > 3
    run("verify", moved, "--against", "in.h5", *FIELDS)
    shards[2].unlink()
    for against in ([], ["--against", "in.h5"]):
        assert shards[2].name in refused("verify", moved, *FIELDS, *against, status=1)


def test_replacing_an_output_removes_its_shards_and_no_others():
    write_fields()
    sort(*FIELDS, "--shards")
    os.rename("out.h5", "renamed.h5")
    kept, wanted = set(os.listdir("out.h5.shards")), read("renamed.h5")
    sort(*FIELDS, "--shards")
    replaced = set(os.listdir("out.h5.shards")) - kept
    sort_and_check(*FIELDS, "--shards", "--force")
    assert replaced and not replaced & set(os.listdir("out.h5.shards"))
    sort_and_check(*FIELDS, "--force")
    assert set(os.listdir("out.h5.shards")) == kept and read("renamed.h5").tobytes() == wanted.tobytes()


def test_shards_that_the_input_reads_are_never_removed():
    write_fields()
    sort(*FIELDS, "--shards")
    shutil.copy("out.h5", "copy.h5")
    sort_and_check("--key", "tag", "--carry", "keys", "--leave", "order", "--force", source="copy.h5")
    run("verify", "copy.h5", "--against", "in.h5", *FIELDS)


@pytest.mark.parametrize("kind", ["virtual", "link", "storage"])
def test_files_behind_unsorted_data_are_protected_and_warned_of(kind):
    os.mkdir("data")
    write("data/in.h5", keys=awkward((3, 4)))
    write("data/side.h5", values=np.arange(5))
    with h5py.File("data/in.h5", "a") as file:
        if kind == "virtual":
            add_view(file, "side.h5", "values", (5,))
        elif kind == "link":
            file["view"] = h5py.ExternalLink("side.h5", "values")
        else:
            file.create_dataset("view", (5,), "u1", external=[("side.h5", 0, 5)])
    assert "/view" in refused("sort", "data/in.h5", "--key", "keys", "-o", "data/side.h5", "--force")
    assert (
        "/view cannot reach"
        in sort("--key", "keys", source="data/in.h5", status=2 * (kind == "virtual")).stderr
    )
    assert "warning" not in sort("--key", "keys", source="data/in.h5", output="data/out.h5").stderr


def add_view(file, source_file, source, shape):
    layout = h5py.VirtualLayout(shape, "i4")
    layout[...] = h5py.VirtualSource(source_file, source, shape)
    file.create_virtual_dataset("view", layout)


def test_a_virtual_view_of_the_key():
    write(keys=awkward((3, 4)))
    with h5py.File("in.h5", "a") as file:
        add_view(file, ".", "keys", (3, 4))
    options = ["--key", "keys", "--leave", "view"]
    assert "view /view" in refused("sort", "in.h5", "-o", "out.h5", *options, "--top", "2")
    assert "view /view" in sort(*options).stderr


def test_a_large_attribute_comes_along_from_another_file():
    write(
        "side.h5",
        attributes={"large": np.arange(20_000)},
        file_options={"libver": "v110"},
        keys=awkward((3, 4)),
    )
    with h5py.File("in.h5", "w") as file:
        file["keys"] = h5py.ExternalLink("side.h5", "keys")
    sort_and_check()
    with h5py.File("out.h5") as file:
        assert file["keys"].attrs["large"][-1] == 19_999


def test_netcdf_variables_of_other_lengths_and_only():
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset("in.h5", "w") as file:
        file.createDimension("time", None)
        for name, steps in (("keys", 5), ("short", 3)):
            file.createVariable(name, "i4", ("time",))[:steps] = awkward(steps)
    assert "/short has the key's dimensions" in sort("--key", "keys", "--carry", "/", "--only").stderr
    with netcdf.Dataset("out.h5", "a") as file:
        file.title = "still writable"
