"""Every way in which HDF5 stores a dataset."""

import contextlib
import os
import resource
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import SMALL_GPU, refused, report, run, sort
from matrices import FIELDS, GZIP, awkward, fingerprint, read, write, write_fields
from oracle import check_sorted, sort_and_check

pytestmark = pytest.mark.each_stack


def filters_of(path, name="keys"):
    with h5py.File(path) as file:
        creation = file[name].id.get_create_plist()
        return [creation.get_filter(i)[0] for i in range(creation.get_nfilters())]


def storage_for(name):
    built_in = {
        "plain": {},
        "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
        "lzf": {"compression": "lzf"},
        "szip": {"compression": "szip"},
        "scale-offset": {"scaleoffset": 0},
    }
    if name in built_in:
        return built_in[name]
    plugins = pytest.importorskip("hdf5plugin")
    return {
        "lz4": plugins.LZ4(nbytes=256),
        "zstd": {"shuffle": True, **plugins.Zstd()},
        "blosc": plugins.Blosc("zstd"),
        "zstd after scale-offset": {"scaleoffset": 0, **plugins.Zstd()},
    }[name]


@pytest.mark.parametrize("libver", ["earliest", "v110"])
@pytest.mark.parametrize(
    "name",
    ["plain", "gzip", "lzf", "szip", "scale-offset", "lz4", "zstd", "blosc", "zstd after scale-offset"],
)
def test_lossless_filters_and_chunks_are_kept(name, libver):
    storage = {"chunks": (9, 17), **storage_for(name)}
    write(
        storage=storage, file_options={"libver": (libver, "v110")}, keys=awkward((50, 40), "i2").astype("i4")
    )
    for extra in ([], ["--top", "30"], ["--shards"]):
        sort_and_check("--indices", "order", "--batch-size", "4K", "--force", *extra)
        holder = next(Path("out.h5.shards").iterdir()) if "--shards" in extra else "out.h5"
        assert filters_of(holder) == filters_of("in.h5")
        with h5py.File(holder) as file:
            assert file["keys"].chunks == file["order"].chunks == (9, 17)


@pytest.mark.parametrize("libver", ["earliest", "v110"])
@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("chunks", [(12, 10), (5, 4)], ids=["one chunk", "many"])
def test_early_allocation_and_each_chunk_index(libver, filtered, chunks):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    storage = {"dcpl": creation, "chunks": chunks, "compression": "gzip" if filtered else None}
    write(storage=storage, file_options={"libver": (libver, "v110")}, keys=awkward((12, 10)))
    sort_and_check("--verify")


def test_a_lossy_filter_is_not_applied_again():
    write(storage={"scaleoffset": 2, "compression": "gzip"}, keys=np.random.default_rng(0).random((30, 30)))
    assert "lossy" in sort_and_check("--indices", "order").stderr
    assert filters_of("out.h5") == [h5py.h5z.FILTER_DEFLATE]


@pytest.mark.parametrize(("choice", "filters"), [("none", []), ("gzip:1", [2, 1]), ("zstd", [2, 32015])])
@pytest.mark.parametrize("storage", [None, GZIP], ids=["contiguous", "gzip"])
def test_compress_replaces_the_filters(choice, filters, storage):
    if choice == "zstd":
        pytest.importorskip("hdf5plugin")
    write_fields(storage=storage)
    sort_and_check(*FIELDS, "--compress", choice, ranks=2)
    assert filters_of("out.h5") == filters_of("out.h5", "order") == filters


def test_compact_beside_contiguous():
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_layout(h5py.h5d.COMPACT)
    write(storage={"dcpl": creation}, keys=awkward((20, 20)))
    with h5py.File("in.h5", "a") as file:
        file["tag"] = awkward((20, 20), "f8")
    sort_and_check(*FIELDS, "--batch-size", "1K", ranks=2)


def test_unwritten_data_behind_a_user_block():
    with h5py.File("in.h5", "w", userblock_size=512) as file:
        file.create_dataset("keys", (20, 20), "i4", chunks=(4, 4), fillvalue=5, compression="gzip")[
            2:9, 3:7
        ] = 9
        file.create_dataset("tag", (20, 20), "f4", fillvalue=2)
        file["plain"] = awkward((20, 20))
    with open("in.h5", "r+b") as file:
        file.write(b"a header")
    sort_and_check(*FIELDS, "--carry", "plain")
    assert Path("out.h5").read_bytes()[:512] == Path("in.h5").read_bytes()[:512]
    sort_and_check("--key", "plain", "--carry", "tag", "--leave", "keys", "--indices", "order", "--force")


def test_a_dataset_extended_later_shows_its_fill_value():
    write(storage={"chunks": (8, 8), "maxshape": (None, None), "fillvalue": 5}, keys=awkward((3, 3)))
    sort_and_check()
    with h5py.File("out.h5", "a") as file:
        file["keys"].resize((8, 8))
        assert (file["keys"][3:] == 5).all() and (file["keys"][:, 3:] == 5).all()


def test_chunks_that_skipped_their_filter():
    data = awkward((4, 64), "u1")
    with h5py.File("in.h5", "w") as file:
        keys = file.create_dataset("keys", data.shape, "u1", chunks=(1, 64), compression="gzip")
        for row in range(4):
            keys.id.write_direct_chunk((row, 0), data[row].tobytes(), filter_mask=1)
    sort()
    assert np.array_equal(read("out.h5"), np.sort(data))


def write_virtual():
    layout = h5py.VirtualLayout((6, 10), "i4")
    for part, name in enumerate(["a.h5", "b 100%.h5"]):
        write(f"data/{name}", keys=awkward((3, 10), seed=part))
        layout[part::2] = h5py.VirtualSource(name.replace("%", "%%"), "keys", (3, 10))
    with h5py.File("data/in.h5", "w") as file:
        file.create_virtual_dataset("keys", layout).attrs["unit"] = "m"


def write_external_storage():
    Path("data/a.bin").write_bytes(b"skip" + awkward((6, 10)).tobytes())
    with h5py.File("data/in.h5", "w") as file:
        file.create_dataset("keys", (6, 10), "i4", external=[("a.bin", 4, 240)]).attrs["unit"] = "m"


def write_external_link():
    write("data/a.h5", attributes={"unit": "m"}, elsewhere=awkward((6, 10)))
    with h5py.File("data/in.h5", "w") as file:
        file["link"], file["keys"] = h5py.ExternalLink("a.h5", "/elsewhere"), h5py.SoftLink("link")


@pytest.mark.parametrize("make", [write_virtual, write_external_storage, write_external_link])
def test_data_in_other_files_becomes_ordinary_and_those_stay_untouched(make, monkeypatch):
    os.mkdir("data")
    make()
    before = {path: fingerprint(path) for path in Path("data").iterdir()}
    sort("--key", "keys", "--axis", "0", source="data/in.h5", ranks=2)
    assert before == {path: fingerprint(path) for path in Path("data").iterdir()}
    behind = next(path for path in before if path.stem == "a")
    assert "holds data of" in refused("sort", "data/in.h5", "--key", "keys", "-o", behind, "--force")
    with monkeypatch.context() as patch:
        patch.chdir("data")
        wanted = np.sort(read("in.h5"), 0)
    behind.unlink()
    assert behind.name in refused("sort", "data/in.h5", "--key", "keys", "-o", "other.h5")
    shutil.rmtree("data")
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["keys"][...], wanted) and file["keys"].attrs["unit"] == "m"


@pytest.mark.parametrize(
    "options",
    [
        "--key keys --carry /",
        "--key keys --carry other --axis 0 --indices order",
        "--key keys --top 3 --carry / --only",
        "--key keys --quantiles 0.5 --only",
        "--key id --carry /",
        "--key id --carry-all / --top 2",
        "--key keys --group-by id --carry other",
        "--key inner --shards",
    ],
)
def test_external_storage_beside_the_file_gives_what_ordinary_storage_does(options):
    os.mkdir("data")
    datasets = {
        "keys": awkward((6, 10)),
        "other": np.arange(60).reshape(6, 10),
        "id": np.arange(6)[::-1] // 2,
    }
    if "--group-by" in options:
        datasets["keys"] = datasets["keys"][:, 0]
    write("plain.h5", inner=awkward((4, 5)), **datasets)
    write("data/in.h5", inner=awkward((4, 5)))
    with h5py.File("data/in.h5", "a") as file:
        for name, values in datasets.items():
            Path(f"data/{name}.bin").write_bytes(values.tobytes())
            file.create_dataset(
                name, values.shape, values.dtype, external=[(f"{name}.bin", 0, values.nbytes)]
            )
    sort(*options.split(), source="plain.h5", output="wanted.h5")
    sort(*options.split(), "--verify", source="data/in.h5", output="data/out.h5")
    with h5py.File("wanted.h5") as wanted, contextlib.chdir("data"), h5py.File("out.h5") as found:
        assert list(found) == list(wanted)
        for name in wanted:
            assert np.array_equal(found[name][...], wanted[name][...]), name


def test_a_key_inside_an_externally_linked_group():
    write("a.h5", **{"g/deep/keys": awkward((6, 10)), "g/other": np.arange(3)})
    with h5py.File("in.h5", "w") as file:
        file["linked"] = h5py.ExternalLink("a.h5", "/g")
    before = fingerprint("a.h5")
    sort_and_check("--key", "linked/deep/keys", "--indices", "linked/deep/order")
    assert fingerprint("a.h5") == before
    assert read("out.h5", "linked/other").tolist() == [0, 1, 2]


@pytest.mark.parametrize("extra", [[], ["--shards"], ["--top", "5"]])
def test_a_time_axis_chunked_by_steps_goes_through_scratch(extra, device):
    write_fields(shape=(60, 40, 50), storage={"chunks": (1, 40, 50), "compression": "gzip"})
    options = [
        *FIELDS,
        "--axis",
        "0",
        "--memory",
        "70K",
        *SMALL_GPU,
        "--report",
        "report.json",
        "--verify",
        *extra,
    ]
    sort_and_check(*options, ranks=2, device=device)
    assert report()["files"][0]["used_scratch"]


@pytest.mark.parametrize("staged", [[], ["--memory", "20K"]], ids=["direct", "scratch"])
def test_writing_through_mpi_io(staged):
    write_fields("in:put.h5", storage={"chunks": (300, 1)} if staged else None)
    options = [*FIELDS, "--batch-size", "4K", "--report", "report.json", *staged]
    sort_and_check(*options, source="in:put.h5", output="nfs:out.h5", ranks=3, env={"ROWSORT_MPI_IO": "1"})
    assert report()["mpi_io"]


@pytest.mark.threads
@pytest.mark.parametrize("setting", ["1", "0"])
@pytest.mark.parametrize(
    "batch", ["48K", "1M", "5M"], ids=["small pages", "part of a huge page", "huge pages"]
)
def test_threads_write_through_a_mapping(setting, batch):
    file_system = subprocess.run(
        ["findmnt", "-no", "FSTYPE", "-T", "."], capture_output=True, text=True
    ).stdout
    if "ext4" not in file_system:
        pytest.skip("mapped writes are for ext4")
    run("generate", "-o", "in.h5", "--rows", "50000", "--no-sync")
    env = {"ROWSORT_SLOW": "5000", "ROWSORT_MAPPED_WRITES": setting}
    sort("--threads", "8", "--batch-size", batch, "--report", "report.json", fault="none", env=env)
    assert np.array_equal(read("out.h5"), np.sort(read("in.h5")))
    assert (report()["ranks"][0]["mapped_bytes"] > 0) == (setting == "1")


@pytest.mark.parametrize("extra", [[], ["--compress", "gzip:1"]])
def test_rewritten_chunks_reuse_the_old_ones_space(extra):
    if not shutil.which("h5repack"):
        pytest.skip("no h5repack")
    write_fields(shape=(3000, 100), storage={**GZIP, "chunks": (50, 100)})
    sort_and_check("--key", "keys", "--carry", "tag", *extra, "--batch-size", "64K")
    subprocess.run(["h5repack", "out.h5", "packed.h5"], check=True)
    assert os.path.getsize("out.h5") <= 1.1 * max(os.path.getsize("in.h5"), os.path.getsize("packed.h5"))


@pytest.mark.parametrize("kind", ["noisy", "repeating"])
def test_large_gzip_chunks_stay_near_zlibs_size(kind):
    random = np.random.default_rng(0)
    rows = random.gamma(2, 3, (5000 if kind == "noisy" else 200, 100)).round(2).astype("f4")
    storage = {"chunks": (2500, 100), "compression": "gzip", "compression_opts": 4, "shuffle": True}
    write(storage=storage, keys=np.resize(rows, (5000, 100)))
    write("zlib.h5", storage, keys=np.sort(read("in.h5")))
    sort_and_check()
    with h5py.File("out.h5") as ours, h5py.File("zlib.h5") as theirs:
        assert ours["keys"].id.get_storage_size() <= 1.07 * theirs["keys"].id.get_storage_size()


def test_another_filter_works_through_its_plugin_or_is_named():
    write(storage={"chunks": (5, 10), **pytest.importorskip("hdf5plugin").BZip2()}, keys=awkward((20, 10)))
    os.mkdir("empty")
    message = refused("sort", "in.h5", "-o", "out.h5", env={"HDF5_PLUGIN_PATH": "empty"})
    assert "bzip2" in message and "HDF5_PLUGIN_PATH" in message
    plugins = next(Path("/usr/lib").glob("*/hdf5/serial/plugins/libh5bz2.so"), None)
    if not plugins or "HDF5 1.10" not in run("--version").stdout or os.environ.get("ROWSORT_OTHER_STACK"):
        pytest.skip("no bzip2 plugin for this HDF5")
    sort("--indices", "order", env={"HDF5_PLUGIN_PATH": str(plugins.parent)})
    check_sorted("--indices", "order")
    assert filters_of("out.h5") == filters_of("in.h5")


def test_numbered_virtual_sources_are_tracked():
    for block in range(3):
        write(f"s{block}.h5", part=awkward((2, 4), seed=block))
    whole = h5py.h5s.create_simple((0, 4), (h5py.h5s.UNLIMITED, 4))
    whole.select_hyperslab((0, 0), (h5py.h5s.UNLIMITED, 1), (2, 1), (2, 4))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(whole, b"s%b.h5", b"part", h5py.h5s.create_simple((2, 4)))
    with h5py.File("in.h5", "w") as file:
        h5py.h5d.create(file.id, b"keys", h5py.h5t.NATIVE_INT32, whole, creation)
    assert "holds data" in refused("sort", "in.h5", "-o", "s2.h5", "--force")
    sort_and_check()
    os.utime("s1.h5", ns=(1, 1))
    assert "--force" in refused("sort", "in.h5", "-o", "out.h5", "--resume")


def test_a_chunk_behind_a_virtual_dataset_counts_against_the_memory():
    layout = h5py.VirtualLayout((2**20, 2**9), "u1")
    with h5py.File("side.h5", "w") as file:
        layout[...] = h5py.VirtualSource(
            file.create_dataset("big", layout.shape, "u1", chunks=layout.shape, compression="gzip")
        )
    with h5py.File("in.h5", "w") as file:
        file.create_virtual_dataset("keys", layout)
    assert "largest chunk" in refused("sort", "in.h5", "-o", "out.h5", "--memory", "32M")


def write_view_of(names):
    layout = h5py.VirtualLayout((len(names), 4), "i4")
    for row, name in enumerate(names):
        layout[row] = h5py.VirtualSource(name, "part", (4,))
    with h5py.File("in.h5", "w") as file:
        file.create_virtual_dataset("keys", layout)


def test_more_sources_than_may_be_open_are_never_read_as_fill():
    for n in range(100):
        write(f"s{n}.h5", part=awkward(4, seed=n))
    write_view_of([f"s{n}.h5" for n in range(100)])

    def limited(files):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))}

    message = refused("sort", "in.h5", "-o", "out.h5", "--device", "cpu", status=3, **limited(90))
    sort_and_check(**limited(int(message.split("ulimit -n ")[1].split("`")[0])))


def test_sources_are_sought_where_hdf5_seeks_them():
    os.mkdir("d")
    write("d/s.h5", part=[4, 3, 2, 1])
    write_view_of(["s.h5"])
    assert "missing" in refused("sort", "in.h5", "-o", "out.h5", env={"HDF5_VDS_PREFIX": "x:${ORIGIN}/d"})
    for prefix in ("x:d", "${ORIGIN}/d"):
        sort("--force", env={"HDF5_VDS_PREFIX": prefix})
        assert read("out.h5").tolist() == [[1, 2, 3, 4]]


def test_no_output_or_report_replaces_a_file_behind_any_input():
    os.mkdir("out")
    for name in ("a.h5", "out/a.h5"):
        write(name, part=awkward(4))
    write_view_of(["out/a.h5"])
    assert "holds data" in refused("sort", "a.h5", "in.h5", "-o", "out/", "--force")
    os.mkdir("data")
    write_external_storage()
    assert "holds data" in refused("sort", "data/in.h5", "-o", "o.h5", "--report", "data/a.bin")
    for name, target in (("first.h5", "middle.h5"), ("middle.h5", "a.h5")):
        with h5py.File(name, "w") as file:
            file["part"] = h5py.ExternalLink(target, "part")
    assert "holds data" in refused("sort", "first.h5", "-o", "middle.h5", "--force")


@pytest.mark.parametrize("env", [{}, {"ROWSORT_MPI_IO": "1"}])
def test_the_report_shows_that_chunks_are_read_once_and_written_once(env):
    keys = np.random.default_rng(0).integers(0, 2**31, (8000, 64), dtype="i4")
    with h5py.File("in.h5", "w", userblock_size=512) as file:
        file.create_dataset("keys", data=keys, chunks=(250, 64), compression="gzip")
    sort("--batch-size", "200K", "--report", "report.json", ranks=2, env=env)
    with h5py.File("out.h5") as file:
        assert np.array_equal(file["keys"], np.sort(keys))
    for name, path in (("bytes_read", "in.h5"), ("bytes_written", "out.h5")):
        shares = [rank[name] / os.path.getsize(path) for rank in report()["ranks"]]
        assert min(shares) > 0.4 and 0.99 < sum(shares) < 1.2
