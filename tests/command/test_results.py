"""--pad, --quantiles and --write-ranks, against NumPy and SciPy."""

import os
import shutil

import h5py
import numpy as np
import pytest
from harness import SMALL_GPU, messages, refused, report, run, sort
from matrices import awkward, read, write
from oracle import shuffle_keys
from result_jobs import quantiles_of, random_job, ranks_of

RESULTS = ["pad", "quantiles", "ranks"]
SHORT, LONG = (37, ["--batch-size", "2K"]), (20000, ["--memory", "64K", *SMALL_GPU])


def refusal(*options):
    return refused("sort", "in.h5", "-o", "out.h5", *options)


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize(("length", "limit"), [SHORT, LONG], ids=["short", "long"])
@pytest.mark.parametrize("seed", range(12))
def test_random_jobs(result, length, limit, seed, device):
    job = random_job(seed, result, length)
    sort(*job.options, *limit, "--threads", 2, "--verify", "--report", "report.json", device=device)
    job.check()
    assert length == SHORT[0] or report()["files"][0]["used_scratch"]


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("seed", [14, 17])
def test_long_rows_on_several_ranks(result, seed):
    job = random_job(seed, result, LONG[0])
    sort(*job.options, *LONG[1], ranks=2, env={"ROWSORT_MPI_IO": str(seed % 2)})
    job.check()


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize(("length", "limit"), [SHORT, LONG], ids=["short", "long"])
def test_a_dry_run_names_the_results(result, length, limit):
    job = random_job(4, result, length)
    plan = sort(*job.options, *limit, "--dry-run").stdout
    name, data = next(iter(job.expected.items()))
    assert f"/{name}, {' x '.join(map(str, data.shape))}," in plan and "key      /keys" in plan
    assert ("  steps    5" in plan) == (result == "ranks" and length == LONG[0])
    assert os.listdir() == ["in.h5"]


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("seed", [5, 12])
@pytest.mark.parametrize(("before", "after"), [("64K", "64K"), ("64K", "1G")])
def test_a_stopped_job_resumes_with_any_memory(result, seed, before, after):
    job = random_job(seed, result, LONG[0])
    sort(*job.options, "--memory", before, "--threads", 1, fault="pwrite:40:usr1", status=75)
    assert os.path.exists("fault-happened")
    sort(*job.options, "--memory", after, "--resume", "--report", "report.json")
    job.check()
    assert report()["files"][0]["resumed_units"] > 0


def test_ranks_that_began_in_batches_go_on_in_batches():
    keys = awkward((30, 9000), "f4")
    write(keys=keys)
    options = ["--write-ranks", "ranks", "--threads", 1, "--batch-size", "1K"]
    sort(*options, fault="pwrite:20:usr1", status=75)
    sort(*options, "--memory", "300K", "--resume", "--report", "report.json")
    assert report()["files"][0]["resumed_units"] > 0 and not report()["files"][0]["used_scratch"]
    np.testing.assert_array_equal(read("out.h5", "ranks"), [ranks_of(row) for row in keys])


@pytest.mark.parametrize("memory", ["1G", "64K"])
def test_ranks_tie_only_when_all_keys_do(memory):
    random = np.random.default_rng(0)
    records = np.rec.fromarrays(
        [random.integers(0, 9, 9000).astype(kind) for kind in ("u1", ">f8")], names="a,b"
    )
    write(records=records)
    sort("--key", "records/a", "--key-desc", "records/b", "--write-ranks", "ranks", "--memory", memory)
    np.testing.assert_array_equal(read("out.h5", "ranks"), ranks_of(10.0 * records["a"] - records["b"]))


@pytest.mark.parametrize("options", [["--write-ranks", "result"], ["--quantiles", "0,0.3,0.9,1"]])
def test_long_rows_give_the_bits_of_short_ones_for_awkward_values(options):
    write(keys=awkward((2, 20000), "f4"))
    for memory in "1G", "64K":
        sort(*options, "--missing", "0", "--missing", "1", "--memory", memory, output=f"{memory}.h5")
    name = "result" if "result" in options else "keys"
    assert read("1G.h5", name).tobytes() == read("64K.h5", name).tobytes()


def test_ranks_are_float64_past_two_to_the_23rd():
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("fits", (2**23,), "u1", chunks=True)
        file.create_dataset("longer", (2**23 + 1,), "u1", chunks=True)
    for key, name in ("fits", "float32"), ("longer", "float64"):
        assert name in sort("--key", key, "--write-ranks", "ranks", "--dry-run").stdout


def test_ranks_may_be_added_in_place():
    write(keys=[[3, 1, 3]])
    run("sort", "in.h5", "--in-place", "--write-ranks", "ranks", "--no-sync")
    assert read("in.h5", "ranks").tolist() == [[2.5, 1, 2.5]] and read("in.h5").tolist() == [[3, 1, 3]]


def test_a_short_row_grows_past_the_memory():
    write(keys=np.array([[3], [1]], "i2"), tag=np.array([[7], [8]], "i2"))
    sort("--key", "keys", "--carry", "tag", "--top", 3000000, "--pad", "-1", "--memory", "1M")
    tag = read("out.h5", "tag")
    assert tag.shape == (2, 3000000) and tag[:, 0].tolist() == [7, 8] and np.all(tag[:, 1:] == -1)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 4)])
def test_rows_without_elements(shape):
    write(keys=np.zeros(shape, "f4"))
    sort("--quantiles", "0.1,0.5")
    np.testing.assert_array_equal(read("out.h5"), np.full((*shape[:-1], 2), np.nan, "f4"), strict=True)
    sort("--top", 2, "--pad", 5, "--mask", "real", "--force")
    np.testing.assert_array_equal(read("out.h5"), np.full((*shape[:-1], 2), 5, "f4"), strict=True)
    assert not read("out.h5", "real").any()
    sort("--write-ranks", "ranks", "--force")
    assert read("out.h5", "ranks").shape == shape


HIT = np.dtype(
    [("charge", "f4"), ("where", [("x", "i2"), ("y", "i2")]), ("name", "S3"), ("good", "?"), ("v", "u1", 2)]
)


def write_hits():
    write(hits=np.array([(2, (1, 2), "a", True, (3, 4))] * 3, HIT), ends=[1, 3])
    return ["--key", "hits/charge", "--offsets", "ends", "--top", 2]


@pytest.mark.parametrize("split", [[], ["--to-soa"]])
def test_each_member_takes_its_nearest_padding(split):
    pads = ["1", "hits/charge=nan", "/hits/where=-7", "hits/where/y=9", "hits/name=x=y", "hits/good=false"]
    sort(*write_hits(), *(f"--pad={pad}" for pad in pads), *split)
    with h5py.File("out.h5") as file:
        added = [file["hits"][name][0, 1].tolist() for name in HIT.names]
        assert "ends" not in file
    assert np.isnan(added[0]) and added[1:] == [(-7, 9), b"x=y", False, [1, 1]]


@pytest.mark.parametrize(
    ("pads", "cause"),
    [
        (["nan"], "does not fit /hits/where/x"),
        (["hits/where=40000"], "does not fit /hits/where/x"),
        (["hits/charge=1e99"], "does not fit /hits/charge"),
        (["hits/name=long"], "does not fit /hits/name"),
        (["hits/v=0.5"], "does not fit /hits/v"),
        (["hits/nothing=1"], "no member /nothing"),
        (["ends=1"], "does not move"),
        (["0", "1"], "two values"),
    ],
)
def test_bad_padding(pads, cause):
    assert cause in refusal(*write_hits(), *(f"--pad={pad}" for pad in pads))


def test_unsigned_indices_need_a_padding_of_their_own():
    options = [*write_hits(), "--indices", "order", "--index-type", "uint8"]
    assert "--index-type uint8" in refusal(*options, "--pad", 0)
    sort(*options, "--pad", "order=255")
    assert read("out.h5", "order").tolist() == [[0, 255], [0, 1]]


def test_quantiles_of_a_member_replace_its_compound():
    options = [*write_hits()[:-2], "--quantiles", 0.5]
    assert "replace all of /hits" in messages(sort(*options))[0]
    assert read("out.h5", "hits").tolist() == [[2], [2]]
    sort(*options, "--to-soa", "--force")
    assert read("out.h5", "hits/charge").tolist() == [[2], [2]]


def test_quantiles_lose_the_attributes_of_stored_numbers():
    stored = np.array([[-1, -2, 3, 100, 7]], "i1")
    attributes = {
        "_Unsigned": "true",
        "scale_factor": 0.5,
        "add_offset": 1.0,
        "missing_value": np.int8(7),
        "_FillValue": np.int8(-1),
        "valid_min": np.int8(4),
        "units": "K",
    }
    write(keys=stored, attributes=attributes)
    sort("--quantiles", "0,0.25,1")
    with h5py.File("out.h5") as file:
        assert file["keys"][0].tolist() == quantiles_of(np.array([128, 51]), [0, 0.25, 1]).tolist()
        assert set(file["keys"].attrs) == {"_FillValue", "units", "rowsort"}
        assert np.isnan(file["keys"].attrs["_FillValue"])


def test_raw_quantiles_keep_their_packing():
    write(keys=np.array([2, 4], "i2"), attributes={"scale_factor": 0.5, "add_offset": 1.0})
    sort("--quantiles", 0.5, "--raw")
    with h5py.File("out.h5") as file:
        assert file["keys"][0] == 3 and file["keys"].attrs["scale_factor"] == 0.5


def test_quantiles_need_only_when_the_packing_is_described_elsewhere():
    write(**{"dataset1/data1/data": np.array([[2, 4, 255]], "u1")})
    with h5py.File("in.h5", "a") as file:
        file.attrs["Conventions"] = np.bytes_("ODIM_H5/V2_2")
        file.create_group("dataset1/data1/what").attrs.update(gain=0.5, offset=-32.0, nodata=255.0)
    assert "--only" in refusal("--quantiles", 0.5)
    sort("--quantiles", 0.5, "--only")
    assert read("out.h5", "dataset1/data1/data").tolist() == [[-30.5]]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--quantiles 0.5", "--top 2"),
        ("--quantiles 0.5", "--carry tag"),
        ("--quantiles 0.5", "--indices order"),
        ("--quantiles 0.5", "--descending"),
        ("--quantiles 0.5", "--write-ranks ranks"),
        ("--write-ranks ranks", "--top 2"),
        ("--write-ranks ranks", "--carry tag"),
        ("--write-ranks ranks", "--indices order"),
        ("--pad 0 --top 2", "--write-offsets new --offsets ends"),
        ("--offsets ends", "--counts ends"),
        ("--counts ends", "--group-by tag"),
    ],
)
def test_options_without_a_meaning_together(first, second):
    write(keys=[1, 2], tag=[1, 2], ends=[2])
    message = refusal("--key", "keys", *first.split(), *second.split())
    assert first.split()[0] in message and second.split()[0] in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--pad 0", "--pad needs --top"),
        ("--top 1 --mask real", "--mask needs --pad"),
        ("--ties min", "--ties needs --write-ranks"),
        ("--quantile-method lower", "needs --quantiles"),
        ("--write-offsets new", "--write-offsets needs"),
        ("--quantiles 1.5", "--quantiles 1.5"),
        ("--quantiles 0.5,", "--quantiles 0.5,"),
        ("--quantiles nan", "--quantiles nan"),
        ("--key keys --write-ranks keys", "already exists"),
        ("--top 1 --pad 0 --mask new --indices new", "already exists"),
        ("--top 999999999999999999 --pad 0", "limit"),
    ],
)
def test_bad_options(options, cause):
    write(keys=[1, 2])
    assert cause in refusal(*options.split())


@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("seed", [2, 3])
def test_small_files_send_their_batches_to_the_ranks_gpu(result, seed):
    job = random_job(seed, result, 37)
    shutil.copy("in.h5", "second.h5")
    options = [*job.options, "second.h5", "--threads", 2, "--report", "report.json"]
    sort(*options, output="out/", device="gpu", env={"ROWSORT_STAND_IN_GPU": "1"})
    job.check("out/in.h5")
    job.check("out/second.h5")
    assert report()["ranks"][0]["gpu_batches"] >= 2


@pytest.mark.parametrize("memory", ["1G", "64K"])
def test_ranks_count_through_joined_files(memory):
    keys = awkward(20000, "f4")
    write(keys=keys[:7000])
    write("second.h5", keys=keys[7000:])
    sort("second.h5", "--concat", "--write-ranks", "ranks", "--memory", memory, output="out/")
    found = np.concatenate([read(f"out/{name}.h5", "ranks") for name in ("in", "second")])
    np.testing.assert_array_equal(found, ranks_of(keys))


def test_a_group_may_span_joined_files():
    write(keys=[5, 3, 4], event=[1, 2, 2])
    write("second.h5", keys=[1, 9], event=[2, 3])
    options = ["second.h5", "--concat", "--only", "--key", "keys", "--group-by", "event"]
    sort(*options, "--top", 2, "--pad", -1)
    assert read("out.h5").tolist() == [[5, -1], [1, 3], [9, -1]]
    sort(*options, "--quantiles", 0.5, "--force")
    assert read("out.h5").tolist() == [[5], [3], [9]] and read("out.h5", "event").tolist() == [1, 2, 3]


def test_a_shuffle_samples_each_group():
    write(keys=np.arange(20, 32), event=[1] * 10 + [2] * 2)
    sort("--key", "keys", "--shuffle", 7, "--group-by", "event", "--top", 3, "--pad", -1)
    hashes = shuffle_keys(12, 7)
    wanted = [20 + np.argsort(hashes[:10])[:3], [*30 + np.argsort(hashes[10:]), -1]]
    np.testing.assert_array_equal(read("out.h5"), wanted)


@pytest.mark.parametrize("memory", ["1G", "64K"])
def test_ranks_of_strings(memory):
    numbers = np.random.default_rng(0).integers(0, 900, 9000)
    write(names=np.char.zfill(numbers.astype("S3"), 3))
    sort("--key", "names", "--write-ranks", "ranks", "--memory", memory)
    np.testing.assert_array_equal(read("out.h5", "ranks"), ranks_of(numbers))


def test_variable_length_strings_are_padded_too():
    write(keys=[2, 1, 3], ends=[2, 3], names=np.array(["b", "a", "c"], h5py.string_dtype()))
    options = ["--key", "keys", "--offsets", "ends", "--carry", "names", "--top", 2, "--force"]
    sort(*options, "--pad", 0)
    assert read("out.h5", "names").tolist() == [[b"a", b"b"], [b"c", b""]]
    sort(*options, "--pad", "names=none")
    assert read("out.h5", "names")[1].tolist() == [b"c", b"none"]
    with h5py.File("in.h5", "a") as file:
        file["names"].attrs["_FillValue"] = "?"
    sort(*options, "--pad", 0)
    assert read("out.h5", "names")[1].tolist() == [b"c", b"?"]


def test_the_top_of_a_narrow_key_whose_workspace_would_not_fit():
    keys = awkward(2**21, "u1")
    write(keys=keys)
    sort("--top", 200000, "--pad", 0, "--memory", "12M", "--threads", 1)
    np.testing.assert_array_equal(read("out.h5"), np.sort(keys)[:200000])
