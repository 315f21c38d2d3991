"""Variable-length data, uneven rows and stored positions, against plain Python."""

import os

import h5py
import numpy as np
import pytest
from harness import refused, run
from whole_records import TEXT, random_offsets, read, rows_of, sort, texts, write


def refuses(*options, **how):
    return refused("sort", "in.h5", "-o", "out.h5", "--device", "cpu", *options, **how)


def sequences(rng, shape):
    values = np.empty(shape, h5py.vlen_dtype("i2"))
    for place in np.ndindex(*shape):
        values[place] = rng.integers(0, 99, rng.integers(0, 4)).astype("i2")
    return values


def lists(values):
    return [value.tolist() for value in values.flat]


@pytest.mark.parametrize("axis, top, chunks", [(0, None, None), (1, 3, 2), (2, 9, None)])
def test_variable_data_follows_any_axis(axis, top, chunks):
    rng = np.random.default_rng(axis)
    keys = rng.integers(0, 4, (5, 7, 3))
    names, runs = texts(map(str, range(210))).reshape(5, 7, 3, 2), sequences(rng, keys.shape)
    write(chunks=chunks, keys=keys, names=names, runs=runs)
    cut = ["--top", top, "--pad", 0] if top else []
    sort("--key", "keys", "--carry", "/", "--axis", axis, *cut, ranks=1 + axis % 2)
    order = np.argsort(keys, axis, kind="stable")
    real = (slice(None),) * axis + (slice(min(top or 99, keys.shape[axis])),)
    assert (read("names")[real] == np.take_along_axis(names, order[..., None], axis)[real]).all()
    assert lists(read("runs")[real]) == lists(np.take_along_axis(runs, order, axis)[real])
    assert (read("names") != b"").sum() == read("names")[real].size


@pytest.mark.parametrize("rows", [["--offsets", "ends"], ["--counts", "counts"], ["--group-by", "row"]])
@pytest.mark.parametrize("cut", [[], ["--top", 2], ["--top", 2, "--pad", 0]])
def test_strings_and_positions_in_the_keys_own_uneven_rows(rows, cut):
    counts = np.array([3, 1, 4, 2, 5])
    offsets, keys = np.cumsum([0, *counts]), np.random.default_rng(0).permutation(15)
    own = np.arange(15) - np.repeat(offsets[:-1], counts)
    lists = {"ends": offsets, "counts": counts, "row": np.repeat(np.arange(5), counts)}
    write(
        p__keys=keys, p__names=texts(map(str, keys)), p__own=own, last=counts - 1, **{rows[1]: lists[rows[1]]}
    )
    sort("--key", "p/keys", "--carry", "p", "--remap", "p/own", "--remap", "last", *rows, *cut)
    kept = [sorted(row)[: 2 if cut else None] for row in rows_of(keys, offsets)]
    real = read("p/names").ravel() != b""
    assert read("p/names").ravel()[real].tolist() == [b"%d" % key for row in kept for key in row]
    assert read("p/own").ravel()[real].tolist() == [n for row in kept for n in range(len(row))]
    last = keys[offsets[1:] - 1]
    assert read("last").tolist() == [r.index(k) if k in r else -1 for r, k in zip(kept, last, strict=True)]


@pytest.mark.parametrize("options", [[], ["--to-soa"], ["--only", "--top", 4], ["--shards"]])
@pytest.mark.parametrize("key", ["rank", "name", "code"])
def test_a_compound_with_variable_members(key, options):
    rng = np.random.default_rng(5)
    table = np.zeros(9, [("name", TEXT), ("rank", ">i2"), ("runs", h5py.vlen_dtype("i2")), ("code", "S3")])
    table["name"], table["rank"] = texts(map(str, rng.permutation(9))), rng.permutation(9)
    table["runs"], table["code"] = sequences(rng, (9,)), rng.permutation(9).astype("S3")
    write(table=table)
    sort("--key", f"table/{key}", *options)
    expected = table[np.argsort(table[key])][: 4 if "--top" in options else None]
    with h5py.File("out.h5") as file:
        for member in ("name", "rank", "code"):
            assert file["table"][member][:].tolist() == expected[member].tolist()
        assert lists(file["table"]["runs"][:]) == lists(expected["runs"])


def test_references_follow_objects_that_are_replaced():
    with h5py.File("in.h5", "w") as file:
        file["keys"], file["names"] = [3, 1, 2, 0], texts("abcd")
        targets = [file["keys"].ref, file["names"].ref, file.create_group("other").ref, h5py.Reference()]
        file["links"] = np.array(targets, h5py.ref_dtype)
        file.attrs["names"] = file["names"].ref
    sort("--key-desc", "keys", "--carry", "/", "--top", 3)
    with h5py.File("out.h5") as file:
        assert [file[link].name for link in file["links"]] == ["/keys", "/other", "/names"]
        assert file[file.attrs["names"]][:].tolist() == [b"a", b"c", b"b"]
    os.remove("out.h5")
    assert "--only would drop" in refuses("--key", "keys", "--carry", "links", "--only")


def test_zeros_of_a_lone_key_stay_with_their_records():
    write(keys=[0.0, -0.0, 0.0, -0.0], names=texts("abcd"))
    sort("--key", "keys", "--carry", "names")
    assert np.signbit(read("keys")).tolist() == [False, True, False, True]
    assert read("names").tolist() == [b"a", b"b", b"c", b"d"]


def test_padding_is_no_part_of_a_string():
    with h5py.File("in.h5", "w") as file:
        padded = h5py.h5t.C_S1.copy()
        padded.set_size(3)
        padded.set_strpad(h5py.h5t.STR_SPACEPAD)
        names = h5py.h5d.create(file.id, b"name", padded, h5py.h5s.create_simple((4,)))
        names.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"a\t ", b"a  ", b"NA ", b"   "]), padded)
    sort("--key", "name", "--missing", "NA", "--indices", "order")
    assert read("order").tolist() == [3, 1, 0, 2]


@pytest.mark.parametrize("count", [0, 1, 60_000])
def test_strings_alone_in_little_memory(count):
    names = texts(f"{'x' * 90}{n}" for n in np.random.default_rng(0).integers(0, 9999, count))
    write(name=names)
    sort("--key", "name", "--memory", "1M", "--shards")
    assert read("name").tolist() == sorted(names)
    assert os.path.getsize("out.h5") < 1.1 * os.path.getsize("in.h5") + 20_000


@pytest.mark.parametrize("dtype", [TEXT, "S2"])
def test_a_padded_table_of_strings_is_in_order(dtype):
    write(name=texts(["b", "", "a"]).astype(dtype))
    sort("--key", "name", "--top", 5, "--pad", 0)
    assert read("name").tolist() == [b"", b"a", b"b", b"", b""]
    run("verify", "out.h5", "--recorded")


@pytest.mark.parametrize(("size", "ranks"), [(3, 1), (20, 3), (64, 1), (65, 1), (130, 2)])
def test_equal_strings_keep_their_order_across_batches(size, ranks):
    rng = np.random.default_rng(size)
    texts = [b"", b"\xff" * size, b"a\0b", b"a", b"a" * (size - 1) + b"b", b"a" * size]
    names = np.array(texts, f"S{size}")[rng.integers(0, len(texts), 20_000)]
    write(name=names, row=np.arange(len(names)))
    sort("--key", "name", "--carry", "row", "--missing", "a", "--memory", "300K", ranks=ranks)
    assert np.array_equal(read("row"), np.lexsort((names, names == b"a")))


@pytest.mark.parametrize(
    ("dtype", "memory", "ranks"), [(TEXT, "1G", 1), (TEXT, "2M", 3), ("S5000", "8M", 2), ("S5001", "1G", 1)]
)
def test_strings_that_differ_only_after_many_bytes(dtype, memory, ranks):
    rng = np.random.default_rng(ranks)
    stem = "".join(rng.choice(list("ab"), 4999))
    ends = [0, 1, 7, 8, 9, 63, 64, 65, 128, 511, 512, 513, 4095, 4096, 4097, 4999]
    choices = [stem[:end] + last for end in ends for last in ["", "a", "b"]]
    names = texts(rng.choice(choices, 1500).tolist()).astype(dtype)
    write(name=names, row=np.arange(len(names)))
    sort("--key", "name", "--carry", "row", "--missing", stem[:513], "--memory", memory, ranks=ranks)
    stored = read("name", "in.h5").tolist()
    order = sorted(range(len(stored)), key=lambda n: (stored[n] == stem[:513].encode(), stored[n]))
    assert read("row").tolist() == order
    assert read("name").tolist() == [stored[n] for n in order]


@pytest.mark.parametrize(("longest", "memory"), [(40, "1M"), (3000, "1M"), (3000, "1G")])
def test_several_columns_of_strings_of_any_length(longest, memory):
    rng = np.random.default_rng(longest)
    keys = rng.permutation(400_000 // longest)
    columns = {
        name: texts(f"{name}{key}".ljust(rng.integers(longest), ".") for key in keys) for name in "abc"
    }
    write(key=keys, **columns)
    sort("--key", "key", "--carry", "/", "--memory", memory, ranks=2)
    for name in columns:
        assert read(name).tolist() == read(name, "in.h5")[np.argsort(keys)].tolist()


@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_indices_take_the_filters_of_a_key_of_strings(compression):
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("name", data=["b", "a", "c"], compression=compression, shuffle=True)
    sort("--key", "name", "--indices", "order")
    assert read("order").tolist() == [1, 0, 2]


def test_a_column_that_passes_for_offsets_is_not_left_in_silence():
    score, step = np.random.default_rng(0).random(100), np.arange(10, 1001, 10)
    write(eval__score=score, eval__step=step, train__loss=np.zeros(1000))
    options = ["--key", "eval/score", "--carry-all", "eval"]
    assert "/eval/step may be a column" in refuses(*options)
    sort(*options, "--carry", "eval/step")
    assert read("eval/step").tolist() == step[np.argsort(score)].tolist()


@pytest.mark.parametrize("rows", [("--offsets", "ends"), ("--counts", "counts"), ("--group-by", "row")])
def test_all_ranks_write_the_new_offsets(rows):
    counts = np.random.default_rng(0).integers(1, 6, 5000)
    lists = {"ends": np.cumsum(counts), "counts": counts, "row": np.repeat(np.arange(5000), counts)}
    write(chunks=700, keys=np.zeros(counts.sum()), **{rows[1]: lists[rows[1]]})
    sort("--key", "keys", *rows, "--top", 2, "--write-offsets", "new", "--batch-size", "4K", ranks=3)
    kept = np.minimum(counts, 2)
    assert read("new").tolist() == [0, *np.cumsum(kept)]
    expected = {"ends": np.cumsum(kept), "counts": kept, "row": np.repeat(np.arange(5000), kept)}
    assert read(rows[1]).tolist() == expected[rows[1]].tolist()


@pytest.mark.parametrize(("dtype", "gap"), [("i4", -1), ("u1", 255)])
def test_top_leaves_a_missing_count_missing(dtype, gap):
    write(keys=[3.0, 1, 2, 5, 4], counts=np.array([3, gap, 2], dtype))
    with h5py.File("in.h5", "a") as file:
        file["counts"].attrs["_FillValue"] = np.array(gap, dtype)
    sort("--key", "keys", "--counts", "counts", "--top", 1)
    assert read("counts").tolist() == [1, gap, 1] and read("keys").tolist() == [1, 4]


@pytest.mark.parametrize("names", [[], [""], ["", ""], ["b", "", "a" * 70, "a"]])
def test_short_strings_in_a_wide_type(names):
    write(name=np.array(names, "S255"))
    sort("--key", "name")
    assert read("name").tolist() == sorted(name.encode() for name in names)


@pytest.mark.parametrize("dtype", ["S3", "S100", TEXT])
def test_a_column_of_a_matrix_of_strings(dtype):
    names = texts(["a", "z", "c", "b", "b", "z"]).reshape(3, 2).astype(dtype)
    write(name=names, value=[1.0, 2, 5])
    sort("--key", "name[1]", "--carry", "value")
    assert read("name").tolist() == [[b"c", b"b"], [b"a", b"z"], [b"b", b"z"]]
    sort("--key-desc", "value", "--group-by", "name[1]", "--force")
    assert read("value").tolist() == [2, 5, 1]
    if dtype != TEXT:
        sort("--key", "value", "--group-by", "name[1]", "--quantiles", 0.5, "--only", "--force")
        assert read("value").ravel().tolist() == [2, 3] and read("name_1").tolist() == [b"b", b"z"]


def test_ranks_of_strings():
    write(name=texts(["b", "a", "b", ""]))
    sort("--key", "name", "--write-ranks", "rank")
    assert read("rank").tolist() == [3.5, 2, 3.5, 1]


def nested(seed, longest, leading_zero):
    """Events own tracks, which own hits. Returns each event's tracks, as (pt, name, hits)."""
    rng = np.random.default_rng(seed)
    outer = random_offsets(rng, 40, longest)
    inner = random_offsets(rng, outer[-1], longest)
    form = slice(0 if leading_zero else 1, None)
    write(
        chunks=[None, 64][seed % 2],
        events__key=rng.integers(0, 9, 40),
        events__track_offsets=outer[form].astype("u2"),
        tracks__pt=rng.random(outer[-1]),
        tracks__name=texts(map(str, range(outer[-1]))),
        tracks__hit_offsets=inner[form],
        tracks__hit_xy=rng.random((inner[-1], 2)),
    )
    return read_nested("in.h5", leading_zero)


def read_nested(path, leading_zero):
    outer, inner = (read(name, path) for name in ("events/track_offsets", "tracks/hit_offsets"))
    outer, inner = (ends if leading_zero else [0, *ends] for ends in (outer, inner))
    hits = rows_of(read("tracks/hit_xy", path), inner)
    tracks = list(zip(read("tracks/pt", path), read("tracks/name", path), hits, strict=True))
    assert outer[-1] == len(tracks) and inner[-1] == len(read("tracks/hit_xy", path))
    return [tracks[a:b] for a, b in zip(outer[:-1], outer[1:], strict=True)]


NAMED = [
    "--carry-uneven=tracks/hit_xy=tracks/hit_offsets",
    "--carry-uneven=tracks=events/track_offsets",
]


@pytest.mark.parametrize(
    "seed, longest, leading_zero, top, options",
    [
        (0, 4, True, 40, NAMED),
        (1, 4, False, 7, NAMED),
        (2, 60, True, 11, [*NAMED[1:], "--shards"]),
        (3, 60, False, 40, ["--carry-uneven", "tracks", "--compress", "none"]),
        (4, 4, False, 40, ["--carry-all", "/"]),
        (5, 4, True, 1, ["--carry-all", "/", "--only"]),
        (6, 4, True, 43, [*NAMED, "--pad", 0]),
        (7, 4, True, 40, ["--carry-uneven", "tracks"]),
    ],
)
def test_nested_rows(seed, longest, leading_zero, top, options):
    events = nested(seed, longest, leading_zero)
    cut = ["--top", top] if top != 40 else []
    result = sort("--key", "events/key", *options, *cut, ranks=1 + (seed == 1))
    expected = [events[n] for n in np.argsort(read("events/key", "in.h5"), kind="stable")] + [[]] * 3
    assert read_nested("out.h5", leading_zero) == expected[:top]
    assert read("events/track_offsets").dtype == "u2" and "warning" not in result.stderr


@pytest.mark.parametrize("ends", [[], [0], [0, 0, 0]])
def test_records_that_own_nothing(ends):
    write(keys=np.arange(max(0, len(ends) - 1)), ends=np.array(ends, "i4"), rows__data=np.zeros(0))
    sort("--key-desc", "keys", "--carry-uneven", "rows/data=ends")
    assert read("ends").tolist() == ends


def test_offsets_are_found_anywhere_if_only_one_dataset_fits():
    write(a__b__keys=[1, 0], a__b__cut=[0, 2, 5], **{"x__y__z=1": np.arange(5)})
    sort("--key", "a/b/keys", "--carry-uneven", "x/y/z=1")
    assert read("x/y/z=1").tolist() == [2, 3, 4, 0, 1] and read("a/b/cut").tolist() == [0, 3, 5]


@pytest.mark.parametrize(
    "ends, cause",
    [
        ([2, 5], "/ends have 2 entries, but /keys has 3 records"),
        ([1, 2, 3, 5], "must begin with 0, but record 0 begins at 1"),
        ([0, 3, 2, 5], "/ends decrease at record 1"),
        ([-1, 2, 5], "/ends decrease at record 0"),
        ([2, 7, 5], "/ends pass the end at record 1"),
        ([0, 1, 2, 4], "record 2, ends at 4, but /rows/data has 5 elements"),
        ([0.0, 1, 2, 5], "must be a 1-D dataset of integers"),
    ],
)
def test_offsets_that_do_not_match(ends, cause):
    write(keys=[2, 1, 0], ends=ends, rows__data=np.arange(5))
    assert cause in refuses("--key", "keys", "--carry-uneven", "rows/data=ends")


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--carry-uneven rows/a=one", "/rows/b fits the offsets /one but will not move"),
        ("--carry-uneven rows/a", "both /one and /two could be the offsets of /rows/a"),
        ("--carry-uneven rows=one --carry-uneven rows/a=two", "already moves in another way"),
        ("--carry-uneven rows=one --remap one", "holds offsets"),
        ("--carry-uneven rows=keys", "holds offsets, so it cannot also be sorted"),
        ("--carry-uneven rows=none", "did you mean /one"),
        ("--carry-uneven rows --offsets one", "--carry-uneven does not go with --offsets"),
        ("--carry-all keys", "needs a group"),
        ("--remap keys", "both --key and --remap"),
        ("--remap rows/a --leave rows", "/rows/a[3] is 3, which is no position in its row"),
        ("--remap rows/b", "needs integers"),
        ("--leave rows --remap links/small --top 1", "/links/small[0] would become -1"),
        ("--remap links --write-ranks r", "--write-ranks does not go with --remap"),
    ],
)
def test_refusals(options, cause):
    small = np.array([0, 2], "u1")
    write(
        keys=[2, 1, 0],
        one=[0, 1, 2, 5],
        two=[0, 3, 4, 5],
        rows__a=range(5),
        rows__b=[0.0] * 5,
        links__small=small,
    )
    result = sort("--key", "keys", *options.split(), status=2)
    assert cause in result.stderr and os.listdir() == ["in.h5"]


def test_limits():
    big = texts(["", "", "x" * 400_000])
    write(
        t__keys=[2, 1, 0], ends=[1, 50_001, 50_002], rows__data=np.zeros(50_002), big=big, long=range(300_000)
    )
    options = ["--key", "t/keys", "--memory", "2M"]
    assert "record 1 of /rows/data takes" in refuses(*options, "--carry-uneven", "rows=ends", ranks=2)
    assert "record 2 of /big is too large" in refuses(*options, "--carry", "big")
    assert "to remap /ends, 8 bytes" in refuses("--key", "long", "--memory", "2M", "--remap", "ends")


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_positions_along_any_axis(axis):
    rng = np.random.default_rng(axis)
    keys = rng.permutation(120).reshape(4, 5, 6)
    length, others = keys.shape[axis], np.delete(keys.shape, axis)
    labels, links = rng.integers(-2, length, (*others, 3)), rng.integers(0, length, keys.shape)
    write(chunks=2, p__keys=keys, p__links=links.astype(">u2"), labels=labels.astype("i1"))
    sort("--key", "p/keys", "--axis", axis, "--carry", "p", "--remap", "labels", "--remap", "p/links")
    order = np.argsort(keys, axis)
    new = np.argsort(order, axis)
    pointed = np.take_along_axis(np.moveaxis(new, axis, -1), labels, -1)
    assert (read("labels") == np.where(labels < 0, labels, pointed)).all()
    assert (read("p/links") == np.take_along_axis(np.take_along_axis(new, links, axis), order, axis)).all()


def test_positions_into_a_table():
    table = np.array([(3, 1, 255), (2, 2, 0), (1, 255, 1)], [("key", "f4"), ("next", "u1"), ("back", "u1")])
    write(table=table, far__one=np.int64(0), far__pairs=[[0, 2], [-5, 9]], far__flags=[True, False])
    with h5py.File("in.h5", "a") as file:
        file["table"].attrs["_FillValue"] = np.uint8(255)
        file["far/pairs"].attrs["missing_value"] = 9
    sort("--key", "table/key", "--remap", "table/next", "--remap", "table/back", "--remap", "far")
    assert read("table").tolist() == [(1, 255, 1), (2, 0, 2), (3, 1, 255)]
    assert read("far/one") == 2 and read("far/pairs").tolist() == [[2, 0], [-5, 9]]
    assert read("far/flags").tolist() == [True, False]


def test_a_position_that_outgrows_its_type():
    write(keys=np.arange(300), far__first=np.array([299 - 127, 0], "u1"))
    assert "/far/first[1] would become 299" in refuses("--key-desc", "keys", "--remap", "far")


def test_carry_all_leaves_other_particle_types():
    write(PartType0__ID=[1, 0], PartType0__Sub__Mass=[5, 6], PartType1__ID=[1, 0])
    sort("--key", "PartType0/ID", "--carry-all", "/")
    assert read("PartType0/Sub/Mass").tolist() == [6, 5] and read("PartType1/ID").tolist() == [1, 0]


def test_netcdf_strings_keep_their_dimension():
    xarray = pytest.importorskip("xarray")
    stations = xarray.Dataset({"height": ("site", [3.0, 1, 2]), "name": ("site", ["c", "é", ""])})
    stations.to_netcdf("in.h5")
    sort("--key", "height", "--carry-all", "/")
    assert xarray.load_dataset("out.h5", engine="netcdf4").equals(stations.sortby("height"))
    sort("--key", "height", "--carry", "name", "--top", 2, "--force")
    assert xarray.load_dataset("out.h5", engine="netcdf4")["name"].to_series().to_dict() == {1: "é", 2: ""}


def test_dry_run_writes_nothing():
    nested(0, 4, True)
    lines = sort("--key", "events/key", "--carry-all", "/", "--top", 3, "--dry-run").stdout
    assert "/tracks/hit_xy, at most" in lines and "steps " in lines and os.listdir() == ["in.h5"]


def test_many_small_files():
    events = nested(0, 4, True)
    os.link("in.h5", "again.h5")
    run("sort", "in.h5", "again.h5", "-o", "out/", "--key", "events/key", "--carry-all", "/", "--verify")
    expected = [events[n] for n in np.argsort(read("events/key", "in.h5"), kind="stable")]
    assert read_nested("out/in.h5", True) == read_nested("out/again.h5", True) == expected


def test_a_column_is_not_taken_for_nested_rows_that_have_as_many_elements():
    keys = np.array([3.0, 1, 2])
    tracks = {"track_offsets": [0, 2, 2, 5], "tracks__pt": np.arange(5.0)}
    write(
        key=texts("cab"),
        twice=2 * keys,
        **tracks,
        tracks__hit_offsets=[0, 1, 1, 3, 3, 3],
        hits__x=[7.0, 8, 9],
    )
    options = (
        "--key key --carry-uneven tracks=track_offsets --carry-uneven hits=tracks/hit_offsets --carry-all /"
    )
    line = ["sort", "in.h5", "-o", "out.h5", *options.split()]
    assert "/twice belongs with the key, but cannot move: it may be a column" in refused(*line)
    sort(*options.split(), "--carry", "twice")
    assert (read("twice").tolist(), read("hits/x").tolist()) == ([2, 4, 6], [8, 9, 7])


def test_a_signal_between_two_steps_stops_the_run():
    write(key=[3, 1, 2], offsets=[0, 2, 2, 5], hits=np.arange(5.0))
    options = ["--key", "key", "--carry-uneven", "hits=offsets"]
    for step in range(1, 4):
        sort(*options, fault=f"renameat2:{step}:term", env={"ROWSORT_STEP_FILES": "1"}, status=75)
    sort(*options, "--resume")
    assert rows_of(read("hits"), read("offsets")) == [[], [2, 3, 4], [0, 1]]


@pytest.mark.parametrize("chunks", [None, 2])
def test_one_of_the_joined_files_has_as_many_elements_as_records(chunks):
    for path, keys, offsets in (("a.h5", [9.0, 8, 7], [0, 2, 2, 3]), ("b.h5", [1.0, 2], [0, 3, 7])):
        events = {"events__key": keys, "events__twice": 2 * np.array(keys), "events__hit_offsets": offsets}
        write(path, chunks, **events, hits__x=np.repeat(keys, np.diff(offsets)))
    run("sort", "b.h5", "a.h5", "--in-place", "--concat", "--key-desc", "events/key", "--carry-all", "/")
    assert (read("events/twice", "a.h5").tolist(), read("hits/x", "b.h5").tolist()) == ([14, 4, 2], [9, 9])
    assert rows_of(read("hits/x", "a.h5"), read("events/hit_offsets", "a.h5")) == [[7], [2] * 4, [1] * 3]


def test_offsets_beside_a_named_dataset_are_nested_though_they_fit_the_table_too():
    tracks = {"track_offsets": [0, 2, 2, 3], "tracks__pt": [0.5, 1.5, 2.5]}
    write(key=[3.0, 2, 1], **tracks, tracks__hit_offsets=[0, 1, 4, 5], hits__x=np.arange(5.0))
    nested = ["--carry-uneven", "tracks/pt=track_offsets", "--carry-uneven", "hits/x=tracks/hit_offsets"]
    sort("--key", "key", *nested)
    assert rows_of(read("hits/x"), read("tracks/hit_offsets")) == [[4], [0], [1, 2, 3]]
