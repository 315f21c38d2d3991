"""--split gives files that are each whole, as their reader's own data[rows] would be."""

import os
import resource
import shutil
from pathlib import Path
from urllib.parse import quote

import anndata
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray
from harness import refused, report, run
from joined_files import cells, read_tenx, saved_cells, write_loom, write_particles, write_tenx
from manual import follow_recipe
from native_files import read_units, station_records, write_stations, write_units
from snapshots import CPU, against
from test_concat_stops import strike
from whole_records import assert_same_cells, make_cells, random_offsets, read, rows_of, texts, write

pytestmark = pytest.mark.filterwarnings("ignore")


def split(inputs, how, options, **more):
    """The outputs, which verify has accepted."""
    line = ["sort", *inputs.split(), "-o", "out/", "--split", how, *options.split(), "--verify", *CPU]
    run(*line, **more)
    return sorted(path for path in Path("out").iterdir() if path.suffix != ".shards")


def pieces(order, count):
    return [order[len(order) * i // count : len(order) * (i + 1) // count] for i in range(count)]


def joined(paths, name):
    return np.concatenate([read(name, path) for path in paths])


def write_table(count=1000, path="in.h5", chunks=None):
    keys = np.random.default_rng(count).permutation(count)
    write(path, chunks, key=keys, twice=2.0 * keys)


def test_jet_files_become_train_validation_and_test_sets():
    jet = np.dtype([("number", "i8"), ("pt", "f4")])
    track = np.dtype([("jet", "i8"), ("d0", "f2"), ("valid", "?")])
    for file_number, numbers in enumerate(np.split(np.arange(1005), [300, 701])):
        jets, tracks = np.zeros(len(numbers), jet), np.zeros((len(numbers), 40), track)
        jets["number"], tracks["jet"] = numbers, numbers[:, None]
        with h5py.File(f"jets{file_number}.h5", "w") as file:
            file.create_dataset("jets", data=jets, chunks=(64,), compression="lzf")
            file.create_dataset("tracks", data=tracks, chunks=(50, 40), compression="gzip")
            file["jets"].attrs["flavours"] = ["b", "c"]
    follow_recipe("sets/", "--verify")
    paths = [f"sets/{name}.h5" for name in ("train", "val", "test")]
    assert sorted(map(str, Path("sets").iterdir())) == sorted(paths)
    assert [len(read("jets", path)) for path in paths] == [804, 100, 101]
    numbers = joined(paths, "jets")["number"]
    assert sorted(numbers) == list(range(1005)) != list(numbers)
    assert (joined(paths, "tracks")["jet"] == numbers[:, None]).all()
    with h5py.File(paths[1]) as file:
        assert file["tracks"].compression == "gzip" and list(file["jets"].attrs["flavours"]) == ["b", "c"]
    run("verify", *sorted(paths), "--recorded", *against(f"jets{n}.h5" for n in range(3)))
    assert "needs them all" in refused(
        "verify", *paths[:2], "--recorded", *against(f"jets{n}.h5" for n in range(3))
    )


def test_one_h5ad_becomes_a_file_for_each_donor():
    data = make_cells()
    labels = ["D/2", "donor é", "D1", "unused"]
    data.obs["donor"] = pd.Categorical(np.random.default_rng(0).choice([*labels[:3], None], 60), labels)
    data.write_h5ad("cells.h5ad", compression="gzip")
    data = anndata.read_h5ad("cells.h5ad")
    follow_recipe("donors/", "--verify")
    names = {quote(label, safe=""): data.obs["donor"] == label for label in labels[:3]}
    names["%00"] = data.obs["donor"].isna()
    assert set(os.listdir("donors")) == {f"{name}.h5ad" for name in names}
    for name, rows in names.items():
        found = anndata.read_h5ad(f"donors/{name}.h5ad")
        assert list(found.obs["donor"].cat.categories) == labels
        assert_same_cells(found, data[data.obs[rows].sort_values("cell_type", kind="stable").index])
    run("verify", *Path("donors").iterdir(), "--recorded", "--against", "cells.h5ad")
    run("verify", *Path("donors").iterdir(), "--recorded")


@pytest.mark.parametrize(
    ("how", "options", "bounds", "ranks"),
    [
        ("7", "--batch-size 1K", [0, 8, 17, 25, 34, 42, 51, 60], 2),
        ("a=0.1,b=0,c=.7", "--top 50 --shards", [0, 5, 5, 40], 1),
    ],
)
def test_cells_keep_all_their_parts(how, options, bounds, ranks):
    make_cells().write_h5ad("in.h5ad", compression="gzip")
    data = anndata.read_h5ad("in.h5ad")
    order = np.argsort(data.obs["score"].values)
    paths = split("in.h5ad", how, f"--key obs/score {options}", ranks=ranks)
    for path, start, end in zip(paths, bounds[:-1], bounds[1:], strict=True):
        assert_same_cells(anndata.read_h5ad(path), data[order[start:end]])


def test_a_left_graph_is_omitted():
    make_cells().write_h5ad("in.h5ad")
    done = run("sort", "in.h5ad", "-o", "out/", "--shuffle", 1, "--split", 2, "--leave", "obsp", "--verify")
    assert done.stderr.count("omits /obsp/") == 1 and "into 2 files" in done.stderr
    assert not anndata.read_h5ad("out/part-00001.h5ad").obsp


def test_joined_cells_are_split_by_united_categories():
    tables = cells("a", 7), cells("b", 5, "DCEA", ("NK", "T"))
    tables[1].obs.loc["b0", "kind"] = None
    options = "--concat --join outer --key obs/score --group-by obs/kind --write-source obs/plate"
    paths = split(" ".join(saved_cells(*tables)), "groups", options)
    assert [path.stem for path in paths] == ["%00", "B", "NK", "T"]
    whole = anndata.concat(tables, join="outer")
    for path in paths:
        found = anndata.read_h5ad(path)
        wanted = whole.obs[whole.obs["kind"].astype(object).fillna("%00") == path.stem].sort_values("score")
        assert list(found.var_names) == list("ABCDE")
        pd.testing.assert_frame_equal(found.to_df(), whole[wanted.index, found.var_names].to_df())
        assert list(found.obs["plate"]) == [f"{'ab'.index(name[0])}.h5ad" for name in wanted.index]


@pytest.mark.parametrize(
    "labels", [texts(["b", "a b", "", "b"]), np.array([0.1, -2, 1e22, 0.1]), np.array([3, 3, 7, 9], "u1")]
)
def test_groups_are_named_by_their_labels(labels):
    write(label=labels, key=[3, 2, 1, 0])
    split("in.h5", "groups", "--key key --group-by label")
    for label in labels:
        name = quote(label if isinstance(label, str | bytes) else str(label), safe="")
        assert sorted(np.array([3, 2, 1, 0])[labels == label]) == list(read("key", f"out/{name}.h5"))
    assert len(os.listdir("out")) == 3


def test_netcdf_keeps_its_dimension():
    values = np.random.default_rng(0).random((11, 3))
    data = xarray.Dataset(
        {"x": ("obs", values[:, 0]), "profile": (("level", "obs"), values.T)}, {"level": [5, 6, 7]}
    )
    data.to_netcdf("in.nc", engine="netcdf4")
    paths = split("in.nc", "a=0.3,b=0.5", "--key x")
    for path, rows in zip(paths, np.split(np.argsort(values[:, 0])[:8], [3]), strict=True):
        xarray.testing.assert_equal(xarray.load_dataset(path, engine="netcdf4"), data.isel(obs=rows))


def test_rows_given_by_counts_go_with_their_stations():
    write_stations("in.nc")
    stations = station_records("in.nc")
    paths = split("in.nc", "2", "--key station_id")
    assert list(map(station_records, paths)) == [{10: stations[10]}, {20: stations[20], 30: stations[30]}]
    with netCDF4.Dataset(paths[1]) as file:
        assert {name: len(dimension) for name, dimension in file.dimensions.items()} == {
            "station": 2,
            "obs": 6,
        }


def test_other_formats_count_their_own_records():
    write_units("in.nwb")
    assert list(map(read_units, split("in.nwb", "2", "--key units/id"))) == pieces(
        sorted(read_units("in.nwb")), 2
    )
    shutil.rmtree("out")
    counts = read_tenx(write_tenx("in.h5", 7)).sort_index()
    for path, wanted in zip(split("in.h5", "3", "--key matrix/barcodes"), pieces(counts, 3), strict=True):
        pd.testing.assert_frame_equal(read_tenx(path), wanted)
    shutil.rmtree("out")
    frame = pd.DataFrame({"a": [3, 1, 2, 0, 4], "b": list("vwxyz")})
    frame.to_hdf("frame.h5", key="frame", format="table", data_columns=True, index=False)
    for path, wanted in zip(
        split("frame.h5", "2", "--key frame/table/a"), pieces(frame.sort_values("a"), 2), strict=True
    ):
        pd.testing.assert_frame_equal(pd.read_hdf(path), wanted)
    shutil.rmtree("out")
    for number in range(2):
        write_particles(f"snap.{number}.hdf5", [0, 5], [0, 10], 2)
    for path in split("snap.0.hdf5 snap.1.hdf5", "2", "--concat --key PartType1/ParticleIDs"):
        with h5py.File(path) as file:
            header = file["Header"].attrs
            assert list(header["NumPart_Total"]) == [0, 5] and header["NumFilesPerSnapshot"] == 1


def test_a_loom_file_keeps_the_edges_within_each_part():
    import loompy  # it takes seconds

    edges = np.arange(81.0).reshape(9, 9) % 4
    with loompy.connect(write_loom("in.loom", 9)) as file:
        file.col_graphs["near"] = scipy.sparse.coo_matrix(edges)
        matrix, order = file[:, :], np.argsort(file.ca["score"])
    for path, rows in zip(split("in.loom", "2", "--key col_attrs/score"), pieces(order, 2), strict=True):
        with loompy.connect(path) as file:
            assert np.array_equal(file[:, :], matrix[:, rows])
            assert np.array_equal(file.col_graphs["near"].toarray(), edges[rows][:, rows])


@pytest.mark.parametrize("seed", range(int(os.getenv("ROWSORT_SEEDS", "6"))))
def test_each_input_of_concat_keeps_its_own_chunks(seed):
    random, parts = np.random.default_rng(seed), {}
    axis = seed % 2
    for number in range(3):
        shape = np.roll([random.integers(1, 1500), 30], axis)
        chunks = tuple(random.integers(1, np.minimum(shape, 200) + 1)) if random.random() < 0.8 else None
        parts[f"{number}.h5"] = random.random(shape), chunks
        with h5py.File(f"{number}.h5", "w") as file:
            file.create_dataset("key", data=parts[f"{number}.h5"][0], chunks=chunks, shuffle=bool(chunks))
    memory = ["400K", "1500K", "4M"][seed % 3]
    run("sort", *parts, "-o", "out/", "--concat", "--key", "key", "--axis", axis, "--memory", memory, *CPU)
    found = np.concatenate([read("key", f"out/{path}") for path in parts], axis)
    assert np.array_equal(
        found, np.sort(np.concatenate([values for values, _ in parts.values()], axis), axis)
    )
    for path, (values, chunks) in parts.items():
        with h5py.File(f"out/{path}") as file:
            assert (file["key"].shape, file["key"].chunks) == (values.shape, chunks)


def test_positions_count_within_each_file():
    write(key=[3, 0, 2, 1], partner=[2, 3, 1, 1], chosen=[0, 3, 2], best=np.int64(3))
    paths = split("in.h5", "2", "--key key --carry partner --remap partner --remap chosen --remap best")
    assert [list(read("chosen", path)) for path in paths] == [[-1, 1, -1], [1, -1, 0]]
    assert [read("best", path) for path in paths] == [1, -1]
    assert [list(read("partner", path)) for path in paths] == [[1, 0], [-1, 0]]


@pytest.mark.parametrize("chunks", [None, 700])
@pytest.mark.parametrize(
    ("options", "ranks"), [("", 1), ("--memory 300K", 2), ("--memory 600K --compress zstd --indices was", 1)]
)
def test_tables_beyond_the_memory(options, ranks, chunks):
    write_table(30_000, chunks=chunks)
    paths = split("in.h5", "13", f"--key key --carry twice {options}", ranks=ranks)
    for path, keys in zip(paths, pieces(np.arange(30_000), 13), strict=True):
        assert np.array_equal(read("key", path), keys) and np.array_equal(read("twice", path), 2 * keys)


def test_far_more_files_than_may_be_open():
    write_table(150, chunks=3)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    paths = split("in.h5", "200", "--key key --carry twice --threads 2", preexec_fn=limit)
    assert len(paths) == 200 and list(joined(paths, "key")) == list(range(150))


def test_shares_are_exact_decimals():
    write_table(10)
    paths = split("in.h5", "a=0.7,b=0.1,c=0.1,d=0.1", "--key key --carry twice")
    assert [len(read("key", path)) for path in paths] == [7, 1, 1, 1]


HITS = [
    "sort",
    "in.h5",
    "-o",
    "out/",
    "--key",
    "key",
    "--carry-all",
    "/",
    "--split",
    3,
    "--batch-size",
    "2K",
    "--threads",
    1,
    *CPU,
]


def write_hits():
    random = np.random.default_rng(1)
    offsets = random_offsets(random, 400, 5)
    keys = random.permutation(400)
    write(
        "in.h5",
        32,
        key=keys,
        name=texts(map(str, keys)),
        hit_offsets=offsets,
        hit=np.repeat(keys, np.diff(offsets)) + 0.5,
    )
    return dict(zip(keys, np.diff(offsets), strict=True))


def check_hits(lengths):
    assert sorted(os.listdir("out")) == [f"part-0000{i}.h5" for i in range(3)]
    for path, keys in zip(sorted(Path("out").iterdir()), pieces(range(400), 3), strict=True):
        assert list(read("key", path)) == list(keys) == list(map(int, read("name", path)))
        assert rows_of(read("hit", path), read("hit_offsets", path)) == [
            [key + 0.5] * lengths[key] for key in keys
        ]


@pytest.mark.parametrize(
    ("call", "action", "stride"),
    [("pwrite", "kill", 29), ("pwrite", "usr1", 37), ("pwrite", "fail", 41), ("renameat2", "kill", 1)],
)
def test_a_stop_at_any_point_is_resumed(call, action, stride):
    lengths, strikes, taken_over = write_hits(), 0, set()
    while strike(*HITS, fault=f"{call}:{1 + strikes * stride}:{action}"):
        strikes += 1
        if call == "pwrite" and list(Path("out").glob("*.h5")):
            assert len(list(Path("out").glob("*.h5"))) == 3  # a signal came too late
        run(*HITS, "--resume", "--report", "report.json")
        taken_over.add(report()["files"][0]["resumed_units"])
        check_hits(lengths)
        shutil.rmtree("out")
    assert strikes >= 3 and len(taken_over) >= 3


def test_a_split_that_is_killed_twice_and_loses_its_manifest_is_made_again():
    lengths = write_hits()
    for renames in range(1, 20):  # steps are renamed too
        shutil.rmtree("out", ignore_errors=True)
        assert strike(*HITS, fault=f"renameat2:{renames}:kill")
        if list(Path("out").glob("*.h5")):
            break
    os.truncate(min(Path("out").glob("*.partial/output.h5")), 100)
    assert strike(*HITS, "--resume", fault="hdf5-pwrite:1:kill")
    os.remove("out/split.names.partial/plan.json")
    assert "without --in-place, remove them and run it again with --force" in refused(*HITS, "--resume")
    for folder in Path("out").glob("*.partial"):
        shutil.rmtree(folder)
    run(*HITS, "--force")
    check_hits(lengths)


def test_what_all_parts_copy_is_checked_on_resume():
    write_table(30_000)
    with h5py.File("in.h5", "r+") as file:
        file["notes/other"] = np.arange(100_000)
    line = [
        "sort",
        "in.h5",
        "-o",
        "out/",
        "--key",
        "key",
        "--carry",
        "twice",
        "--split",
        2,
        "--memory",
        "300K",
        *CPU,
    ]
    for damaged in (False, True):
        assert strike(*line, fault="renameat2:1:kill")
        if damaged:
            with h5py.File("out/part-00001.h5.partial/output.h5", "r+") as file:
                file["notes/other"][50_000] = 0
        run(*line, "--resume", "--report", "report.json")
        assert (report()["files"][0]["resumed_units"] == 0) == damaged
        assert np.array_equal(read("notes/other", "out/part-00001.h5"), np.arange(100_000))
        shutil.rmtree("out")


def test_resume_writes_only_what_is_missing():
    lengths = write_hits()
    run(*HITS)
    assert "exists; add --force" in refused(*HITS)
    assert "already done" in run(*HITS, "--resume", "--dry-run").stdout
    os.remove("out/part-00001.h5")
    before = os.stat("out/part-00002.h5")
    run(*HITS, "--resume", "--verify")
    assert os.stat("out/part-00002.h5").st_ino == before.st_ino
    check_hits(lengths)
    assert "part-00002.h5 is from a split into more" in refused(
        *(2 if word == 3 else word for word in HITS), "--force"
    )


def move_a_record(name):
    with h5py.File("out/part-00000.h5", "r+") as first, h5py.File("out/part-00002.h5", "r+") as last:
        first[name][5], last[name][5] = last[name][5], first[name][5]


@pytest.mark.parametrize("name", ["key", "name", "hit"])
def test_verify_finds_a_fault_in_any_file(name):
    write_hits()
    run(*HITS)
    move_a_record(name)
    refused("verify", *Path("out").iterdir(), "--recorded", "--against", "in.h5", status=1)


@pytest.mark.parametrize("name", ["layers/csc/indices", "layers/csc/indptr", "obsp/csr/data", "obsp/dense"])
def test_verify_finds_a_fault_in_a_matrix(name):
    make_cells().write_h5ad("in.h5ad")
    paths = split("in.h5ad", "2", "--shuffle 1")
    with h5py.File(paths[1], "r+") as file:
        file[name][3] += 1
    refused("verify", *paths, "--recorded", "--against", "in.h5ad", status=1)


def test_a_dry_run_lists_the_files():
    write_hits()
    assert "-> out/part-00002.h5, 134 places from 266" in run(*HITS, "--dry-run").stdout
    assert os.listdir() == ["in.h5"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--split 2 --quantiles 0.5", "--split does not go with --quantiles"),
        ("--split 2 --write-ranks r", "--split does not go with --write-ranks"),
        ("--split 2 --offsets o", "--split does not go with --offsets"),
        ("--split 2 --top 3 --pad 0", "--split does not go with --pad"),
        ("--split 2 --in-place", "--split does not go with --in-place"),
        ("--split 2 -o out.h5", "--split needs a folder for -o"),
        ("--split 2 rows.h5", "several with --concat"),
        ("--split groups", "--split groups needs --group-by"),
        ("--split 0", "from 1 to 100000"),
        ("--split a=0.6,b=0.41", "more than 1"),
        ("--split a=0.5,a=0.5", "twice"),
        ("--split a=1e-1", "decimal shares"),
        ("--split ../a=1", "no name"),
        ("--split a=0.001", "keep none"),
        ("--split in=1 --force", "is the input"),
    ],
)
def test_refusals(options, words):
    write(key=[3, 1, 2])
    output = [] if " -o " in options or "--in-place" in options else ["-o", "./"]
    assert words in refused("sort", "in.h5", "--key", "key", *output, *options.split())


def test_rows_are_no_table():
    write(key=np.eye(3))
    assert "--split cuts a table" in refused("sort", "in.h5", "-o", "./", "--key", "key", "--split", 2)


def test_ranks_within_groups_run_on_through_the_parts():
    with netCDF4.Dataset("in.nc", "w") as file:
        file.createDimension("record", 9)
        file.createVariable("key", "f4", ["record"])[:] = np.arange(9, 0, -1)
        file.createVariable("kind", "i4", ["record"])[:] = [7, 5, 7, 7, 5, 6, 7, 5, 5]
    paths = split("in.nc", "4", "--key key --group-by kind --top 3")
    parts = [xarray.load_dataset(path) for path in paths]
    assert [part.key.values.tolist() for part in parts] == [[1], [2, 5], [4, 3], [6, 7]]
    assert [part["rank"].values.tolist() for part in parts] == [[1], [2, 3], [1, 1], [2, 3]]


@pytest.mark.parametrize("first", ["train=0.8,val=0.1,test=0.1", "val=0.5,test=0.5"])
def test_a_split_replaces_all_files_of_an_earlier_one_or_none(first):
    write_table()
    options = "--key key --carry twice"
    before = {path: path.read_bytes() for path in split("in.h5", first, options)}
    line = ["sort", "in.h5", "-o", "out/", "--split", "train=0.9,test=0.1", *options.split(), "--force"]
    assert "out/val.h5 is from the split" in refused(*line)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    os.remove("out/val.h5")
    split("in.h5", "other=1", options)
    Path("out/notes.h5").write_text("no HDF5")
    run(*line)
    assert len(read("key", "out/train.h5")) == 900


def test_the_top_of_groups_that_are_in_order_takes_its_strings_into_the_parts():
    write(key=[3, 1, 2, 9, 8, 7, 6], kind=[5, 5, 5, 9, 9, 9, 9], name=texts("abcdefg"))
    paths = split("in.h5", "2", "--key key --group-by kind --top 2 --carry name")
    assert [read("name", path).tolist() for path in paths] == [[b"b", b"c"], [b"g", b"f"]]


@pytest.mark.parametrize(("top", "links"), [("", [[1, 2, 0], [3, 0, 1, 2]]), ("--top 2", [[1, -1], [-1, 0]])])
def test_positions_within_groups_need_a_file_for_each_group(top, links):
    write(key=[3.0, 1, 2, 9, 8, 7, 6], kind=[50, 50, 50, 90, 90, 90, 90], link=[1, 2, 0, 1, 2, 3, 0])
    options = f"--key key --group-by kind --carry link --remap link {top}"
    assert "count within each" in refused("sort", "in.h5", "-o", ".", "--split", "3", *options.split())
    assert [read("link", path).tolist() for path in split("in.h5", "groups", options)] == links


@pytest.mark.parametrize("how", [{}, {"data_columns": True}])
def test_pandas_categories_name_the_files(how):
    plates, sites = [[3, 1, None, 3], [2, 1, 2, 2]], ["xyyx", "zwzx"]
    frames = [
        pd.DataFrame(
            {"plate": pd.Categorical(plate), "site": pd.Categorical(list(site)), "v": [1.0, 2, 3, 4]}
        )
        for plate, site in zip(plates, sites, strict=True)
    ]
    for number, frame in enumerate(frames):
        frame.to_hdf(f"{number}.h5", key="df", format="table", **how)
    for column, names in [("plate", ["%00", "1", "2", "3"]), ("site", list("wxyz"))]:
        paths = split("0.h5 1.h5", "groups", f"--concat --group-by df/{column}")
        assert [path.stem for path in paths] == names
        for path in paths:
            assert {"%00" if pd.isna(x) else str(x) for x in pd.read_hdf(path)[column]} == {path.stem}
        shutil.rmtree("out")


def test_a_level_of_a_pandas_index_names_the_files():
    index = pd.MultiIndex.from_arrays([[7, 5, 7], list("abc")], names=["plate", "well"])
    frame = pd.DataFrame({"v": [1.0, 2, 3]}, index)
    frame.to_hdf("in.h5", key="df")
    split("in.h5", "groups", "--group-by df/plate")
    for plate in (5, 7):
        pd.testing.assert_frame_equal(pd.read_hdf(f"out/{plate}.h5"), frame.loc[[plate]])


def test_the_advice_for_a_split_without_a_key_keeps_the_order():
    write_table(10)
    assert "--key 'stretch(PATH)'" in refused("sort", "in.h5", "-o", "new/out/", "--split", "3")
    paths = split("in.h5", "3", "--key stretch(key) --carry /")
    assert joined(paths, "twice").tolist() == read("twice", "in.h5").tolist()


def test_a_refused_split_leaves_a_folder_that_was_there():
    write_table(10)
    os.mkdir("out")
    refused("sort", "in.h5", "-o", "out/new/", "--split", "3", "--key", "nothing")
    assert os.listdir("out") == []
