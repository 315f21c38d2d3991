"""File-creation properties, format versions and filters that HDF5 handles badly."""

import os
import shutil
from pathlib import Path

import file_formats
import h5py
import numpy as np
import pytest
from harness import messages, refused, run, sort
from matrices import FIELDS, GZIP, awkward, read, write, write_fields
from oracle import check_sorted, sort_and_check

pytestmark = pytest.mark.each_stack


@pytest.mark.parametrize(("strategy", "page_size"), [("PAGE", 65536), ("PAGE", 4096), ("FSM_AGGR", 4096)])
def test_persistent_free_space_stays_usable(strategy, page_size):
    random = np.random.default_rng(0)
    with file_formats.create("in.h5", strategy=strategy, persist=True, page_size=page_size) as file:
        for name in ("keys", "tag"):
            file.create_dataset(
                name,
                data=random.integers(0, 1000, (3000, 50), "i4"),
                **GZIP | {"chunks": (1, 50), "shuffle": False},
            )
        file["other"] = np.arange(1000)
    sort_and_check(*FIELDS)
    with h5py.File("out.h5", "a") as file:
        assert file.id.get_create_plist().get_file_space_strategy()[1]
        file.create_dataset("more", data=np.arange(50_000), chunks=(100,))
    check_sorted(*FIELDS)


@pytest.mark.parametrize("options", [[], ["--shards"], ["--only"], ["--top", "3"], ["--to-soa"]], ids=str)
@pytest.mark.parametrize("smallest", [0, 100])
def test_shared_object_header_messages(options, smallest):
    records = awkward((30, 20, 6), "f4").view([(f"member{n}", "f4") for n in range(6)])[..., 0]
    with file_formats.create("in.h5", smallest_shared=smallest) as file:
        for name in ("g/keys", "g/tag", "g/same"):
            file.create_dataset(name, data=records, compression="gzip")
        for item in (file["g"], *file["g"].values()):
            item.attrs.update(first=records[0], second="text")
    sort_and_check("--key", "g/keys/member1", "--carry", "g/tag", "--leave", "g/same", *options)
    with h5py.File("out.h5") as file:
        assert file["g/tag"].attrs["first"].tobytes() == records[0].tobytes()


@pytest.mark.parametrize(
    ("properties", "feature"),
    [({"persist": True}, "persistent free space"), ({"version": "V110"}, "an unlimited axis")],
)
def test_what_hdf5_cannot_write_is_refused_by_name(properties, feature):
    with file_formats.create("in.h5", sizes=(8, 4), **properties) as file:
        file.create_dataset("keys", data=awkward((9, 9)), maxshape=(None, None))
    message = refused("sort", "in.h5", "-o", "out.h5", "--top", "2")
    assert f"4-byte lengths and {feature}" in message and "--only" in message
    sort_and_check("--top", "2", "--only")


@pytest.mark.parametrize("version", [name[7:] for name in dir(h5py.h5f) if name.startswith("LIBVER_V")])
@pytest.mark.parametrize("storage", [{}, GZIP], ids=["contiguous", "gzip"])
def test_every_format_version_is_sorted_or_named_as_too_new(version, storage):
    with file_formats.create("in.h5", version=version) as file:
        file.create_dataset("keys", data=awkward((20, 20)), **storage)
        file.create_dataset("tag", data=np.zeros((20, 20), "i2,f4"), **storage)
    result = sort(*FIELDS, "--top", "5", status=None)
    if result.returncode == 0 or version in ("V18", "V110"):
        check_sorted(*FIELDS, "--top", "5")
    else:
        assert result.returncode == 2 and "newer HDF5" in result.stderr and not os.path.exists("out.h5")


def filter_numbers(name, path="out.h5"):
    with h5py.File(path) as file:
        creation = file[name].id.get_create_plist()
        return [creation.get_filter(i)[0] for i in range(creation.get_nfilters())]


def test_szip_is_left_out_of_chunks_that_are_too_small_for_it():
    write_fields(storage={"chunks": (1, 40), "compression": "szip", "shuffle": True})
    assert "szip cannot take the new chunks of /keys" in sort_and_check(*FIELDS, "--top", "3").stderr
    assert filter_numbers("keys") == filter_numbers("order") == [h5py.h5z.FILTER_SHUFFLE]


@pytest.mark.parametrize("options", [[], ["--only"], ["--top", "40"]], ids=str)
@pytest.mark.parametrize(("name", "dtype"), [("fcidecomp", "u2"), ("zfp", "f4")])
def test_lossless_plugins_still_compress(name, dtype, options):
    plugins = pytest.importorskip("hdf5plugin")
    os.mkdir("plugins")
    plugin = os.path.abspath(shutil.copy(Path(plugins.PLUGIN_PATH) / f"libh5{name}.so", "plugins"))
    chosen = plugins.Zfp(reversible=True) if name == "zfp" else plugins.FciDecomp()
    write(
        storage={"chunks": (32, 64), **chosen},
        keys=np.random.default_rng(0).integers(0, 8, (64, 64)).astype(dtype),
    )
    env = {"HDF5_PLUGIN_PATH": "plugins", "ROWSORT_PLUGIN": plugin}
    result = sort_and_check("--indices", "order", "--quiet", *options, fault="none", env=env)
    assert messages(result) == [] and filter_numbers("keys") == filter_numbers("keys", "in.h5")
    with h5py.File("out.h5") as file:
        assert file["keys"].id.get_storage_size() < file["keys"].nbytes / 2


def test_a_lossy_mode_of_zfp_is_not_applied_again():
    plugins = pytest.importorskip("hdf5plugin")
    os.mkdir("plugins")
    plugin = os.path.abspath(shutil.copy(Path(plugins.PLUGIN_PATH) / "libh5zfp.so", "plugins"))
    write(storage=plugins.Zfp(accuracy=0.1), keys=np.random.default_rng(0).random((64, 64)))
    env = {"HDF5_PLUGIN_PATH": "plugins", "ROWSORT_PLUGIN": plugin}
    assert "lossy filter zfp" in run("sort", "in.h5", "-o", "out.h5", fault="none", env=env).stderr
    assert np.array_equal(read("out.h5"), np.sort(read("in.h5")))
