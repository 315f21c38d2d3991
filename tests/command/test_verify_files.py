"""The rest of a file, the options that it records, and several files at once."""

import os
import resource
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import tables
from harness import BUILD, messages, refused, report, run, sort, wait_until_held
from matrices import fingerprint, write
from snapshots import CPU, SNAPSHOT, write_snapshot
from test_commit import started

AGAINST = ["verify", "out.h5", "--against", "in.h5"]
KEY = ["--key", "g/keys"]


@pytest.fixture(scope="module")
def furnished_pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("furnished")
    with h5py.File(folder / "in.h5", "w") as file:
        file["g/keys"] = [[3, 1, 2]]
        file["g/keys"].attrs["units"] = "m"
        file.update(plain=np.arange(10), scalar=7, empty=h5py.Empty("f4"), kind=np.dtype("i2"))
        file.update(soft=h5py.SoftLink("/plain"), away=h5py.ExternalLink("missing.h5", "/x"))
        file.update({"g/loop": file["g"], "g/same": file["g/keys"], "twin": file["plain"]})
        file.attrs.update(title="run 5", first=file["plain"].ref)
        file.create_dataset("packed", data=np.arange(1000), chunks=(100,), compression="gzip")
        file.create_dataset("large", (1_100_000,), "f4")[-1] = 1
        file.create_dataset("immense", (10**7, 10**7), "i1", chunks=(10, 10))[5000, 5000] = 1
        file["names"] = np.array(["a", "bb", "ccc"], h5py.string_dtype())
        file.create_dataset("lists", (2,), [("id", "i4"), ("hits", h5py.vlen_dtype("i4"))])[1] = (
            1,
            np.arange(3, dtype="i4"),
        )
        file["pointers"] = np.array([file["g/keys"].ref, file["plain"].ref], h5py.ref_dtype)
    sort(*KEY, "--verify", "--compress", "gzip", cwd=folder)
    return folder


@pytest.fixture
def furnished(furnished_pair):
    shutil.copytree(furnished_pair, ".", dirs_exist_ok=True)


def replace(file, name, value):
    del file[name]
    file[name] = value


CHANGES = {
    "/plain is missing": lambda file: file.pop("plain"),
    "/g/loop is missing": lambda file: file.pop("g/loop"),
    "/away is missing": lambda file: file.id.unlink(b"away"),
    "link /soft leads elsewhere": lambda file: replace(file, "soft", h5py.SoftLink("/large")),
    "/twin and /plain are two objects": lambda file: replace(file, "twin", np.zeros(10, int)),
    "/g/same and /g/keys are two objects": lambda file: replace(file, "g/same", [[3, 1, 2]]),
    "/kind is another kind": lambda file: replace(file, "kind", [1]),
    "/packed is 3, but should be 1000": lambda file: replace(file, "packed", [1, 2, 3]),
    "/packed is of float64": lambda file: replace(file, "packed", np.arange(1000.0)),
    "/plain differs from the input's at (4)": lambda file: file["plain"].__setitem__(4, 0),
    "/packed differs from the input's at (999)": lambda file: file["packed"].__setitem__(999, 0),
    "/large differs from the input's at (900000)": lambda file: file["large"].__setitem__(900_000, 2),
    "/immense differs from the input's at (5001, 5001)": lambda file: file["immense"].__setitem__(
        (5001, 5001), 2
    ),
    "/immense has 2 chunks written": lambda file: file["immense"].__setitem__((0, 10**6), 2),
    "/scalar differs": lambda file: file["scalar"].__setitem__((), 8),
    "/names differs": lambda file: file["names"].__setitem__(2, "ccd"),
    "/lists differs": lambda file: file["lists"].__setitem__(1, (1, np.ones(3, "i4"))),
    "/pointers differs": lambda file: file["pointers"].__setitem__(0, file["large"].ref),
    "/g/keys has lost its attribute units": lambda file: file["g/keys"].attrs.pop("units"),
    "attribute title of / differs": lambda file: file.attrs.modify("title", "run 6"),
    "attribute first of / differs": lambda file: file.attrs.modify("first", file["g"].ref),
}


@pytest.mark.parametrize("fault", CHANGES)
def test_the_rest_of_the_file_is_compared(furnished, fault):
    with h5py.File("out.h5", "a") as file:
        CHANGES[fault](file)
    assert fault in refused(*AGAINST, *KEY, status=1, ranks=2 if "large" in fault else 1)


def test_data_may_be_stored_another_way(furnished):
    with h5py.File("out.h5", "a") as file:
        replace(file, "packed", np.arange(1000))
        file["added"] = [1]
    run(*AGAINST, *KEY)


def test_only_needs_no_rest_but_keeps_attributes(furnished):
    sort(*KEY, "--only", "--force")
    run(*AGAINST, *KEY)
    with h5py.File("out.h5", "a") as file:
        file["g/keys"].attrs["units"] = "km"
    assert "attribute units of /g/keys" in refused(*AGAINST, *KEY, "--only", status=1)


def test_a_mended_attribute_must_have_its_new_value():
    with tables.open_file("in.h5", "w") as file:
        file.create_table("/", "t", np.array([(3, 1), (1, 2), (2, 3)], "i4, i4"))
    sort("--key", "t/f0", "--top", 2, "--verify")
    with h5py.File("out.h5", "a") as file:
        file["t"].attrs.modify("NROWS", 3)
    assert "NROWS of /t should be 2" in refused(*AGAINST, "--recorded", status=1)


def test_in_place_keeps_the_input_when_the_copy_of_the_rest_is_damaged():
    write(keys=[2, 1], other=np.arange(100_000))
    before, line = fingerprint("in.h5"), ["sort", "in.h5", "--in-place", "--key", "keys", "--device", "cpu"]
    with started(*line, fault="pwrite:2:hold") as process:  # that of the sorted keys
        wait_until_held(process)
        with max(Path("in.h5.partial").iterdir(), key=os.path.getsize).open("r+b") as unfinished:
            unfinished.seek(400_000)
            unfinished.write(b"damage")
        os.unlink("held")
        assert process.wait() == 1 and "/other differs" in process.stderr.read()
    assert fingerprint("in.h5") == before


@pytest.mark.parametrize("against", [[], AGAINST[2:]])
def test_it_says_what_the_options_leave_out(against):
    write(keys=[3, 1, 2], tag=[1, 2, 3])
    sort("--key", "keys", "--carry", "tag")
    (warning,) = messages(
        run("verify", "out.h5", *against, "--key", "keys", "--quiet", "--report", "report.json")
    )
    assert "/tag was not checked" in warning
    assert report()["files"][0]["warnings"][-1] in warning
    assert not messages(run("verify", "out.h5", *against, "--recorded", "--quiet"))


def test_recorded_checks_each_sort_of_a_file():
    write("first.h5", **{"a/keys": [3, 1, 2], "b/keys": [1, 3, 2]})
    sort("--key", "a/keys", source="first.h5", output="in.h5")
    sort("--key-desc", "b/keys")
    for against in ([], ["--against", "in.h5"], ["--against", "first.h5"]):
        assert not messages(run("verify", "out.h5", "--recorded", "--quiet", *against))
    for name in ("b/keys", "a/keys"):
        with h5py.File("out.h5", "a") as file:
            file[name][...] = 2, 1, 3
        assert f"/{name} is out of order" in refused("verify", "out.h5", "--recorded", status=1)


def test_the_threads_that_could_start_check_all_records():
    if b"san_init" in (BUILD / "rowsort").read_bytes():
        pytest.skip("a sanitizer needs all the address space")

    def leave_room_for_two_threads():
        resource.setrlimit(resource.RLIMIT_STACK, (16 << 30, resource.RLIM_INFINITY))
        resource.setrlimit(resource.RLIMIT_AS, (40 << 30, 40 << 30))

    rows = 100
    write(keys=np.arange(rows)[::-1], ends=np.arange(rows + 1) * 2, hits=np.arange(2 * rows))
    options = ["--key", "keys", "--carry-uneven", "hits=ends"]
    sort(*options)
    run(*AGAINST, *options, "--threads", 8, preexec_fn=leave_room_for_two_threads)


def test_the_report_has_the_warnings_of_each_recorded_sort():
    write("first.h5", **{"a/keys": [3, 1, 2], "b/keys": [1, 3, 2]})
    sort("--key", "a/keys", "--shuffle", 1, source="first.h5", output="in.h5")
    sort("--key", "b/keys")
    run("verify", "out.h5", "--recorded", "--report", "report.json")
    assert "only read" in str(report()["files"][0]["warnings"])


def in_folder(folder):
    return [f"{folder}/{n}.h5" for n in range(3)]


def sort_two_tables(first, second):
    """Sorts table a from runs/ to half/, and then table b to out/. The first file lacks table b."""
    os.mkdir("runs")
    for n, path in enumerate(in_folder("runs")):
        write(path, **{f"{table}/keys": [9 - n, 5 - n, n] for table in ("ab" if n else "a")})
    run("sort", *in_folder("runs"), "-o", "half/", "--key", "a/keys", "--no-sync", *first)
    if "--concat" not in second:
        os.mkdir("out")
        shutil.copy("half/0.h5", "out")
    inputs = in_folder("half")[0 if "--concat" in second else 1 :]
    run("sort", *inputs, "-o", "out/", "--key-desc", "b/keys", "--no-sync", *second)


@pytest.mark.parametrize("second", [["--concat"], []], ids=["concat", "each"])
@pytest.mark.parametrize("table", "ab")
def test_recorded_checks_each_sort_of_joined_files(second, table):
    sort_two_tables(["--concat"], second)
    line = ["verify", *in_folder("out"), "--recorded"]
    assert "verified" in run(*line).stderr
    with h5py.File("out/2.h5", "a") as file:
        file[table]["keys"][...] = 2, 1, 3
    assert f"/{table}/keys is out of order" in run(*line, status=1).stderr


@pytest.mark.parametrize("inputs", ["runs", "half"])
def test_two_sorts_of_joined_files_are_compared_with_either_input(inputs):
    sort_two_tables(["--concat", "--indices", "a/order"], ["--concat"])
    line = ["verify", *in_folder("out"), "--recorded", "--against", inputs]
    run(*line, ranks=2)
    with h5py.File("out/1.h5", "a") as file:
        file["a/order"][0] += 1
    assert "/a/order" in refused(*line, status=1)


def test_a_later_sort_of_one_joined_file_is_checked_against_that_file():
    sort_two_tables(["--concat"], [])
    run("verify", "out/1.h5", "--recorded", "--against", "half/1.h5")
    message = refused("verify", *in_folder("out"), "--recorded", "--against", "runs")
    assert "both with and without --concat" in message


@pytest.mark.parametrize(
    "options", ["--descending --indices i", "--write-ranks r", "--top 5 --pad 0 --mask m", "--quantiles 0.5"]
)
def test_recorded_finds_the_default_key_again(options):
    write(keys=[[3, 1, 2]])
    sort(*options.split())
    run("verify", "out.h5", "--recorded")


def test_recorded_needs_an_attribute_that_it_can_read():
    write(keys=[1, 2])
    assert "no dataset has a rowsort attribute" in refused("verify", "in.h5", "--recorded")
    sort()
    assert "give none" in refused("verify", "out.h5", "--recorded", "--descending")
    with h5py.File("out.h5", "a") as file:
        stamp = file["keys"].attrs["rowsort"].decode()
    for text in ("{", stamp.replace('"raw"', '"later_option":true,"raw"'), stamp.replace('"raw"', '"force"')):
        with h5py.File("out.h5", "a") as file:
            file["keys"].attrs["rowsort"] = text
        assert "cannot use its rowsort attribute" in refused("verify", "out.h5", "--recorded")
        run("verify", "out.h5")


@pytest.mark.parametrize("concat", [[], ["--concat"]])
def test_several_files(concat):
    os.mkdir("runs")
    for n in range(3):
        write(f"runs/{n}.h5", keys=[9 - n, 5 - n, n], other=[n])
    inputs, outputs = [f"runs/{n}.h5" for n in range(3)], [f"out/{n}.h5" for n in range(3)]
    run("sort", *inputs, "-o", "out/", "--key", "keys", "--no-sync", *concat)
    each = [word for path in inputs for word in ("--against", path)]
    for against in ([], each, ["--against", "runs"]):
        run("verify", *outputs, "--recorded", *against)
    assert "once for each" in run("verify", *outputs, "--recorded", *each[:4], status=2).stderr
    with h5py.File("out/1.h5", "a") as file:
        del file["other"]
    message = run("verify", *outputs, "--recorded", *each, status=1).stderr
    assert "out/1.h5: /other is missing" in message


def test_a_bad_file_does_not_hide_the_next():
    for name, keys in (("a.h5", [2, 1]), ("b.h5", [1, 2]), ("c.h5", [1, 3, 2])):
        write(name, keys=keys)
    run("verify", "a.h5", "b.h5", "c.h5", "--report", "report.json", status=1)
    assert [file["status"] for file in report()["files"]] == [1, 0, 1]


@pytest.mark.parametrize("output", [["sorted/"], ["all.h5", "--only"]])
@pytest.mark.parametrize("compares", [True, False])
def test_joined_files_name_what_the_options_leave_out(output, compares):
    paths = write_snapshot()
    run("sort", *paths, "-o", *output, *SNAPSHOT, *CPU)
    outputs = output if "--only" in output else [f"sorted/{path}" for path in paths]
    line = ["verify", *outputs, *(f"--against={path}" for path in paths if compares), "--quiet"]
    (said,) = messages(run(*line, "--concat", "--key", "PartType1/ParticleIDs", "--leave", "/", ranks=2))
    assert "/PartType1/Coordinates" in said and "not checked" in said
    assert not messages(run(*line, *SNAPSHOT))


def test_the_user_block_is_compared():
    with h5py.File("in.h5", "w", userblock_size=512) as file:
        file["g/keys"] = [3, 1, 2]
    with open("in.h5", "r+b") as file:
        file.write(b"a header")
    sort(*KEY, "--verify")
    with open("out.h5", "r+b") as file:
        file.write(b"A")
    assert "the user block differs" in refused(*AGAINST, *KEY, status=1)


def test_a_committed_datatype_is_compared(furnished):
    with h5py.File("out.h5", "r+") as file:
        del file["kind"]
        file["kind"] = np.dtype("u2")
    assert "the datatype /kind differs" in refused(*AGAINST, *KEY, status=1)


def test_verify_needs_no_option_about_storage():
    for number in range(2):
        with h5py.File(f"{number}.h5", "w") as file:
            counts = {"NumPart_ThisFile": [2, 2], "NumPart_Total": [4, 4], "NumFilesPerSnapshot": 2}
            file.create_group("Header").attrs.update(counts)
            file.update({f"PartType{kind}/ParticleIDs": [9 - number, 5 - number] for kind in range(2)})
    options = ["--concat", "--key", "PartType*/ParticleIDs"]
    run("sort", "0.h5", "1.h5", "-o", "joined.h5", *options, "--compress", "gzip")
    check = ["verify", "joined.h5", "--against", "0.h5", "--against", "1.h5", *options]
    run(*check)
    with h5py.File("joined.h5", "r+") as file:
        file["Header"].attrs.modify("NumPart_Total", [99, 4])
    assert "NumPart_Total" in run(*check, status=1).stderr

    with h5py.File("table.h5", "w") as file:
        file["k"] = np.arange(10)[::-1]
    options = ["--key", "k", "--split", "train=0.8,test=0.2"]
    run("sort", "table.h5", "-o", "out/", *options, "--compress", "gzip")
    run("verify", "out/test.h5", "out/train.h5", "--against", "table.h5", *options)
