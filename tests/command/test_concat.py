"""--concat: many files sorted as one dataset."""

import os
import resource
import shutil
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
from harness import messages, refused, report, run
from matrices import awkward, fingerprint, read, write
from oracle import check_sorted
from snapshots import CPU, SNAPSHOT, against, check_snapshot, joined, write_snapshot

GZIP = {"chunks": True, "compression": "gzip"}


def write_pieces(shape, axis, lengths, storages):
    """Cuts the datasets of in.h5 into files, and returns their names."""
    datasets = {"keys": awkward(shape, "f4"), "tag": awkward((*shape, 2), ">i2", 1)}
    write(**datasets)
    paths = [f"piece{i}.h5" for i in range(len(lengths))]
    for i, (path, end) in enumerate(zip(paths, np.cumsum(lengths), strict=True)):
        pieces = {name: data.take(range(end - lengths[i], end), axis) for name, data in datasets.items()}
        write(path, storages[i % len(storages)] if lengths[i] else None, **pieces)
    return paths


@pytest.mark.parametrize("storages", [[None], [GZIP], [None, GZIP, {"chunks": True}]])
@pytest.mark.parametrize(
    ("shape", "axis", "more"),
    [
        ((60,), 0, []),
        ((60, 9, 11), 0, ["--batch-size", "4K"]),
        ((9, 60, 11), 1, ["--memory", "64K", "--top", "5"]),
        ((40, 60), 1, ["--batch-size", "4K", "--shards"]),
    ],
)
def test_one_output_equals_the_sort_of_the_joined_data(shape, axis, more, storages):
    paths = write_pieces(shape, axis, [0, 7, 1, 0, 30, 22], storages)
    options = ["--key", "keys", "--carry", "tag", "--indices", "order", "--axis", axis, "--only", *more]
    run("sort", *paths, "-o", "out.h5", "--concat", "--verify", *options, *CPU)
    check_sorted(*options)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("more", [[], ["--compress", "zstd"], ["--shards"], ["--only"], ["--scratch", "."]])
def test_an_output_for_each_input(ranks, more):
    paths = write_snapshot()
    outputs = [f"sorted/{path}" for path in paths]
    options = [*SNAPSHOT, *more, "--batch-size", "2K"]
    run("sort", *paths, "-o", "sorted/", *options, *CPU, "--verify", "--report", "report.json", ranks=ranks)
    check_snapshot(paths, outputs, only="--only" in more)
    assert {name.removesuffix(".shards") for name in os.listdir("sorted")} == set(paths)
    assert set(os.listdir()) == {*paths, "sorted", "report.json"}
    assert (report()["rows"], report()["elements"]) == (1, len(joined(paths, "PartType1/ParticleIDs")))
    run("verify", *outputs, *options, *against(paths))


def test_parts_along_a_middle_axis_keep_their_own_storage():
    paths = write_pieces((9, 60, 11), 1, [7, 0, 31, 22], [None, GZIP, GZIP])
    run("sort", *paths, "-o", "sorted/", "--concat", "--key", "keys", "--carry", "tag", "--axis", 1, *CPU)
    outputs = [f"sorted/{path}" for path in paths]
    write("out.h5", **{name: joined(outputs, name, axis=1) for name in ("keys", "tag")})
    check_sorted("--key", "keys", "--carry", "tag", "--axis", 1)
    for path, output in zip(paths, outputs, strict=True):
        with h5py.File(path) as before, h5py.File(output) as after:
            for name in ("shape", "chunks", "compression"):
                assert getattr(after["keys"], name) == getattr(before["keys"], name)


def test_in_place_leaves_files_without_the_group_alone_and_is_done_once():
    paths = write_snapshot()
    shutil.copytree(".", "original")
    os.chmod(paths[1], 0o640)
    keyless = fingerprint(paths[0])
    run("sort", *paths, "--in-place", *SNAPSHOT, *CPU)
    check_snapshot([f"original/{path}" for path in paths], paths)
    assert fingerprint(paths[0]) == keyless and os.stat(paths[1]).st_mode & 0o777 == 0o640
    before = [fingerprint(path) for path in paths]
    assert "skipped" in run("sort", *paths, "--in-place", *SNAPSHOT, *CPU, "--resume").stderr
    assert before == [fingerprint(path) for path in paths]
    assert set(os.listdir()) == {*paths, "original"}


def test_in_place_resume_sorts_again_in_another_order():
    write("a.h5", keys=[4, 2])
    write("b.h5", keys=[3, 1])
    run("sort", "a.h5", "b.h5", "--in-place", "--concat", *CPU)
    run("sort", "b.h5", "a.h5", "--in-place", "--concat", "--resume", *CPU)
    assert list(joined(["b.h5", "a.h5"], "keys")) == [1, 2, 3, 4]


@pytest.mark.parametrize("output", [["-o", "out.h5", "--only"], ["-o", "sorted/"]])
def test_every_input_and_their_order_identify_the_job(output):
    paths = write_snapshot()
    line = [*output, *SNAPSHOT, *CPU, "--resume"]
    run("sort", *paths, *line)
    assert "skipped" in run("sort", *paths, *line).stderr
    assert "--force" in refused("sort", *paths[:-2], paths[-1], paths[-2], *line)
    os.utime(paths[-1], (1, 1))
    assert "--force" in refused("sort", *paths, *line)


def test_the_output_is_as_private_as_any_input():
    paths = write_snapshot()
    os.chmod(paths[-1], 0o600)
    run("sort", *paths, "-o", "out.h5", "--only", *SNAPSHOT, *CPU)
    assert os.stat("out.h5").st_mode & 0o077 == 0


def write_year(path, steps=4, latitudes=(10, 20, 30), dtype="i2", fill=-1, start=0, **attributes):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        file.createDimension("lat", len(latitudes))
        file.createVariable("time", "f8", ("time",))[:] = np.arange(steps)
        file["time"].units = f"days since {2000 + start}-01-01"
        file.createVariable("lat", "f4", ("lat",))[:] = latitudes
        rain = file.createVariable("rain", dtype, ("time", "lat"), fill_value=fill)
        rain[:] = np.random.default_rng(start).integers(-1, 5, (steps, len(latitudes)))
        rain.setncatts({"units": "mm", "scale_factor": 0.5, "history": path, **attributes})


YEARS = ["sort", "a.nc", "b.nc", "-o", "out.nc", "--concat", "--only", "--key", "rain", "--axis", 0, *CPU]


def test_years_may_differ_in_their_time_axis_and_in_how_attributes_are_stored():
    write_year("a.nc")
    write_year("b.nc", steps=7, start=1, scale_factor=np.float32(0.5))
    run(*YEARS)
    with netCDF4.Dataset("a.nc") as a, netCDF4.Dataset("b.nc") as b, netCDF4.Dataset("out.nc") as result:
        wanted = np.ma.sort(np.ma.concatenate([a["rain"][:], b["rain"][:]]), axis=0)
        assert np.ma.is_masked(wanted) and result["rain"][:].tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"latitudes": (10, 20)}, "/rain is 4 x 3 in a.nc, but 4 x 2 in b.nc"),
        ({"latitudes": (10, 20, 40)}, "/lat is not the same"),
        ({"units": "cm"}, "the units attribute of /rain"),
    ],
)
def test_inputs_must_agree(change, cause):
    write_year("a.nc")
    write_year("b.nc", start=1, **change)
    message = refused(*YEARS)
    assert cause in message and "a.nc" in message and "b.nc" in message


@pytest.mark.parametrize(
    ("first", "second", "options", "cause"),
    [
        ({"g/id": [1]}, {"g/x": [1]}, [], "b.h5: there is no dataset /g/id"),
        ({"h/id": [1]}, {"h/id": [1]}, [], "none of the files has /g/id"),
        ({"g/id": [1]}, {"g/id": [1], "g/x": [1]}, ["--carry", "g"], "/g/x moves with the key in b.h5"),
        ({"g/id": [1], "g/x": [1]}, {"g/id": [1], "g/x": [1, 2]}, ["--carry", "g"], "/g/x moves with"),
        ({"g/id": [1], "x": [1]}, {"x": [1]}, ["--carry", "x"], "b.h5 has data in /x"),
        ({"g/id": [1], "g/x": [1, 2]}, {"g/id": [1]}, ["--carry", "g"], "/g/x in a.h5 has the length of all"),
    ],
)
def test_nothing_is_left_out_without_a_word(first, second, options, cause):
    write("a.h5", **first)
    write("b.h5", **second)
    assert cause in refused(
        "sort", "a.h5", "b.h5", "-o", "o.h5", "--concat", "--only", "--key", "g/id", *options
    )


@pytest.mark.parametrize(
    ("options", "other"),
    [
        (["-o", "out.h5", "--only", "--offsets", "x"], "--offsets"),
        (["-o", "out.h5", "--only", "--counts", "x"], "--counts"),
        (["-o", "sorted/", "--top", "1"], "--top"),
        (["-o", "sorted/", "--quantiles", "1"], "--quantiles"),
        (["--in-place", "--group-by", "x"], "--group-by"),
    ],
)
def test_pairs_without_a_meaning(options, other):
    message = refused("sort", "a.h5", "b.h5", "--concat", *options)
    assert "--concat" in message and other in message


def test_what_one_output_would_refuse_is_found_before_any_work():
    paths = write_snapshot()
    os.mkdir("sorted")
    Path("sorted", paths[-1]).write_text("mine")
    assert "--force" in refused("sort", *paths, "-o", "sorted/", *SNAPSHOT)
    assert os.listdir("sorted") == [paths[-1]]
    assert "is the input" in refused("sort", *paths, "-o", paths[-1], "--only", "--force", *SNAPSHOT)


def test_more_inputs_than_may_be_open():
    values = awkward((300, 2), "i4")
    paths = [f"{i}.h5" for i in range(len(values))]
    for i, path in enumerate(paths):
        write(path, GZIP if i % 3 else None, keys=values[i])

    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    run("sort", *paths, "--in-place", "--concat", "--verify", *CPU, preexec_fn=limit_files)
    assert np.array_equal(joined(paths, "keys"), np.sort(values, None))


def test_verify_finds_faults_across_files():
    paths = write_snapshot()
    outputs = [f"sorted/{path}" for path in paths]
    run("sort", *paths, "-o", "sorted/", *SNAPSHOT, *CPU)
    run("verify", *outputs, *SNAPSHOT)
    run("verify", *reversed(outputs), *SNAPSHOT, status=1)
    assert "once for each" in refused("verify", *outputs, *SNAPSHOT, *against(paths[1:]))
    assert "from 6 files" in refused("verify", outputs[1], "--recorded", *against(paths[1:2]))
    assert "should be" in refused("verify", *reversed(outputs), *SNAPSHOT, *against(paths), status=1)
    with h5py.File(outputs[-1], "r+") as file:
        file["PartType1/Coordinates"][3, 1] += 1
    run("verify", *outputs, *SNAPSHOT, *against(paths), status=1)


def test_verify_one_output_against_many_inputs():
    paths = write_snapshot()
    run("sort", *paths, "-o", "out.h5", "--only", *SNAPSHOT, *CPU)
    run("verify", "out.h5", "--only", *SNAPSHOT, *against(paths))
    run("verify", "out.h5", "--only", *SNAPSHOT, *against(reversed(paths)), status=1)


def test_a_damaged_chunk_names_its_file():
    paths = write_pieces((600,), 0, [300, 300], [GZIP])
    with h5py.File(paths[1], "r+") as file:
        file["keys"].id.write_direct_chunk((0,), b"not a gzip stream")
    (message,) = messages(
        run("sort", *paths, "-o", "sorted/", "--concat", "--key", "keys", "--carry", "tag", status=2)
    )
    assert paths[1] in message and paths[0] not in message and not os.path.exists("sorted")
    assert read(paths[0]).size == 300


def test_dry_run_names_every_output_and_writes_nothing():
    paths = write_snapshot()
    printed = run("sort", *paths, "--in-place", *SNAPSHOT, "--dry-run").stdout
    assert f"joins    {len(paths)} files" in printed
    assert all(f"{path} -> {path}, " in printed for path in paths)
    assert set(os.listdir()) == set(paths)
