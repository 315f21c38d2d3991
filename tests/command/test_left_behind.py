"""What belongs to the key's places moves, or the job is refused. What goes stale is mended."""

import re
import shlex
from datetime import UTC, datetime

import h5py
import native_files
import netCDF4
import numpy as np
import pytest
import tables
from harness import messages, refused, run, sort
from native_files import SPECIES, read, write


def warnings(*options, **how):
    return "\n".join(messages(sort(*options, "--quiet", "--force", **how)))


def refusal(*options):
    return refused("sort", "in.h5", "-o", "refused.h5", *options)


def follow_advice(*options, choice=0):
    """Runs a refused job again, with the first or the last options that its message gives."""
    advised = re.findall(r"; add (.*?) if that is meant", refusal(*options))
    added = [word for advice in advised for word in shlex.split(advice.split(", or ")[choice])]
    assert added
    return warnings(*options, *added, "--verify")


def test_datasets_in_subgroups_are_refused_until_carried_or_left():
    write({"e/id": [3, 1, 2], "e/it's/position/x": [0.3, 0.1, 0.2], "e/it's/few": [1.0], "f/x": [1.0, 2, 3]})
    options = ["--key", "e/id", "--carry", "e"]
    said = refusal(*options)
    assert "/e/it's/position/x has the key's shape" in said and "few" not in said and "/f/" not in said
    assert follow_advice(*options) == "" and read("e/it's/position/x") == [0.1, 0.2, 0.3]
    assert follow_advice(*options, choice=-1) == "" and read("e/it's/position/x") == [0.3, 0.1, 0.2]


def test_a_long_tables_columns_are_found_anywhere_but_in_a_table_like_it():
    values = np.arange(1000)[::-1]
    write({"train/in/x": values, "train/out/y": values, "test/in/x": values, "test/out/y": values})
    said = refusal("--key", "train/in/x")
    assert "/train/out/y has the key's shape" in said and "/test" not in said


@pytest.mark.parametrize("key", ["obs/kind/codes", "var/mean"])
def test_a_key_takes_all_that_its_format_declares(key):
    native_files.write_cells()
    assert warnings("--key", key, "--verify") == ""
    assert native_files.cell_records("out.h5") == native_files.cell_records("in.h5")
    assert read("X") != read("X", "in.h5")


def test_openpmd_vectors_move_with_their_species_and_its_counts_are_mended():
    native_files.write_species()
    said = warnings("--key", f"{SPECIES}/id", "--carry", SPECIES)
    assert "particlePatches holds patches" in said
    assert read(f"{SPECIES}/id") == [0, 1, 2, 3, 4]
    assert native_files.species_records("out.h5") == native_files.species_records("in.h5")
    sort("--key", f"{SPECIES}/position/x", "--force")
    assert native_files.species_records("out.h5") == native_files.species_records("in.h5")
    sort("--key", f"{SPECIES}/id", "--carry", SPECIES, "--top", "2", "--force")
    with h5py.File("out.h5") as file:
        assert file[f"{SPECIES}/mass"].attrs["shape"].tolist() == [2]


def test_a_square_frames_labels_stay():
    native_files.write_frame()
    assert warnings("--key", "frame/axis1", "--carry", "frame") == ""
    assert read("frame/axis1") == list(range(6))
    assert native_files.frame_records("out.h5") == native_files.frame_records("in.h5")


def test_square_matrices_do_not_move_along_the_wrong_axis():
    native_files.write_cells()
    assert "axis 1" in refusal("--key", "var/mean", "--carry", "X", "--only")
    assert "axis 1 too" in refusal("--key", "obs/score", "--carry", "obsp/distances", "--leave", "/")
    write({"matrix": [[1, 2], [3, 4]], "col_attrs/total": [9, 5], "row_attrs/id": [0, 1]})
    assert warnings("--key", "col_attrs/total", "--carry", "matrix") == ""
    assert read("matrix") == [[2, 1], [4, 3]]
    write({"id": [2, 1], "d": [[0.0, 1], [2, 0]]})
    assert "/d may have the records along a later axis" in refusal("--key", "id", "--carry", "/")
    assert "/d is square" in follow_advice("--key", "id", "--carry-all", "/")
    assert read("d") == [[2, 0], [0, 1]]


def test_a_later_axis_of_the_tables_length_is_refused_until_it_is_carried():
    write({"id": [3, 1, 2], "flags": [[30, 10, 20], [3, 1, 2]]})
    assert follow_advice("--key", "id", "--carry-all", "/") == ""
    assert read("flags") == [[10, 20, 30], [1, 2, 3]]


def test_netcdf_dimensions_decide_what_a_group_carries():
    with netCDF4.Dataset("in.h5", "w") as file:
        for name in "xyz":
            file.createDimension(name, 2)
        for name, axes in {"key": "x", "same": "xy", "turned": "yx", "other": "z"}.items():
            file.createVariable(name, "f4", list(axes))[:] = [2, 1] if len(axes) == 1 else [[1, 2], [3, 4]]
    assert "/other has the key's shape but other dimensions" in warnings("--key", "key", "--carry", "/")
    assert (read("same"), read("turned"), read("other")) == ([[3, 4], [1, 2]], [[2, 1], [4, 3]], [2, 1])


def test_a_carried_variable_of_another_dimension_takes_its_own_along():
    with netCDF4.Dataset("in.h5", "w") as file:
        for name in "xy":
            file.createDimension(name, 2)
        for name, axis in {"key": "x", "carried": "y", "beside": "y"}.items():
            file.createVariable(name, "f4", [axis])[:] = [2, 1]
    sort("--key", "key", "--carry", "carried")
    assert read("beside") == [1, 2]


def test_carrying_is_not_advised_for_what_cannot_be_read():
    write({"key": [2, 1]})
    with h5py.File("in.h5", "a") as file:
        file.create_dataset("packed", (2,), "i4", compression=31999, allow_unknown_filter=True)
    said = refusal("--key", "key")
    assert "/packed" in said and "31999" in said and "--carry" not in said
    assert warnings("--key", "key", "--leave", "packed") == ""


def test_only_is_not_advised_where_it_would_be_refused():
    write({"a": [2, 1, 3], "b": [1, 2, 3], "ends": [2, 3]})
    said = refused("sort", "in.h5", "--in-place", "--key", "a", "--offsets", "ends")
    assert "/b has the key's shape" in said and "--only" not in said


def test_a_tables_offsets_do_not_move_as_a_column():
    native_files.write_units()
    sort("--key", "units/id", "--carry", "units", "--leave", "/")
    assert read("units/spike_times_index") == read("units/spike_times_index", "in.h5")
    assert "holds offsets" in refusal("--key", "units/id", "--carry", "units/spike_times_index")
    assert "--offsets /units/spike_times_index" in refusal(
        "--key", "units/spike_times", "--leave", "units/amplitudes"
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_top_rewrites_each_nwb_columns_index(ranks):
    native_files.write_units()
    options = [
        "--key",
        "units/spike_times",
        "--carry",
        "units/amplitudes",
        "--offsets",
        "units/spike_times_index",
    ]
    assert warnings(*options, "--top", "2", "--verify", ranks=ranks) == ""
    assert native_files.read_units() == [
        (n, q, sorted(spikes)[:2]) for n, q, spikes in native_files.read_units("in.h5")
    ]


def test_top_leaves_the_index_of_a_column_that_stays():
    native_files.write_units()
    sort(
        "--key",
        "units/spike_times",
        "--leave",
        "units/amplitudes",
        "--offsets",
        "units/spike_times_index",
        "--top",
        "2",
    )
    assert read("units/spike_times_index") == [2, 2, 4, 5] and read("units/amplitudes_index") == [3, 3, 7, 8]


HITS = {"hits/t": np.arange(20.0)[::-1], "hits/a": [0, 5, 5, 12, 20]}
TOP = ["--key", "hits/t", "--offsets", "hits/a", "--top", "3"]


def test_top_rewrites_offsets_of_every_form_and_names_lengths():
    others = {
        "hits/b": [5, 5, 12, 20],
        "runs/c": [0, 12, 20],
        "hits/d": [0, 5, 5, 12],
        "hits/m": [5, 0, 7, 8],
        "hits/counts": [5, 0, 7, 8],
    }
    write(HITS | others)
    assert "/hits/m holds the rows' lengths" in refusal(*TOP)
    assert follow_advice(*TOP) == ""
    expected = {
        "hits/a": [0, 3, 3, 6, 9],
        "hits/b": [3, 3, 6, 9],
        "runs/c": [0, 6, 9],
        "hits/d": [0, 3, 3, 6],
    }
    assert {name: read(name) for name in expected} == expected
    assert read("hits/counts") == [3, 0, 3, 3]


def test_top_leaves_the_offsets_of_another_group():
    write(HITS | {"noise/t": np.arange(20.0), "noise/a": HITS["hits/a"]})
    assert warnings(*TOP) == "" and read("noise/a") == HITS["hits/a"]


def test_top_rewrites_both_members_of_an_index_table():
    index = np.array([(1, 0, 5), (2, 5, 6), (3, 6, 20)], [("event", "u4"), ("start", "u8"), ("stop", "u8")])
    write({"pulses": np.arange(20.0), "__I3Index__/pulses": index})
    assert warnings("--key", "pulses", "--offsets", "__I3Index__/pulses/stop", "--top", "2") == ""
    assert read("__I3Index__/pulses") == [(1, 0, 2), (2, 2, 3), (3, 3, 5)]


@pytest.mark.parametrize(
    ("others", "options", "cause"),
    [
        ({"hits/b": [0, 7, 20]}, TOP, "between those rows"),
        ({"hits/b": [5, 5, 12, 20], "hits/u": np.ones(20)}, [*TOP, "--leave", "hits/u"], "which stays"),
        ({"hits/b": [5, 5, 12, 20]}, [*TOP, "--pad", "0"], "--pad"),
        (
            {"hits/b": [0, 7, 20]},
            ["--key", "hits/t", "--top", "3", "--leave", "hits/a"],
            "between those rows",
        ),
    ],
)
def test_top_refuses_offsets_that_it_cannot_rewrite(others, options, cause):
    write(HITS | others)
    said = refusal(*options)
    assert "/hits/b" in said and cause in said
    sort(*options, "--leave", "hits/b")
    sort(*options, "--only", "--force")


def test_a_sorted_column_of_codes_is_not_taken_for_offsets():
    write(
        {
            "t/id": np.arange(1, 9),
            "t/region": [1, 1, 2, 2, 2, 3, 3, 3],
            "t/x": -np.arange(8.0),
            "t/area": [5.0, 1, 2],
        }
    )
    assert warnings("--key", "t/x", "--carry", "t", "--top", "2") == ""
    assert warnings("--key", "t/area", "--top", "2") == ""


@pytest.mark.parametrize(
    "options", [[], ["--top", "500"], ["--top", "500", "--only"], ["--compress", "gzip"]]
)
def test_pytables_queries_stay_right(options):
    values = np.random.default_rng(0).permutation(5000).astype([("x", "f8")])
    with tables.open_file("in.h5", "w") as file:
        file.create_table("/", "t", values).cols.x.create_csindex()
    sort("--key", "t/x", *options)
    with tables.open_file("out.h5", "a") as file:
        table = file.root.t
        assert table.read_where("(x > 10) & (x < 15)")["x"].tolist() == [11, 12, 13, 14]
        assert table.attrs.NROWS == len(table) == (500 if "--top" in options else 5000)
        if "--only" not in options:
            assert table.cols.x.index.dirty
            table.reindex_dirty()
            assert table.get_where_list("x == 42").tolist() == [42]


def test_attributes_that_claim_an_order_or_a_count_are_named():
    attributes = {"p": {"sorted_by": "id", "n_spikes": 3, "version": 3, "is_sorted": False}}
    write({"p/time": [0.9, 0.5, 0.1]}, attributes)
    (warning,) = warnings("--leave", "/").splitlines()
    assert "sorted_by of /p claims an order" in warning
    said = warnings("--top", "2", "--leave", "/")
    assert "n_spikes of /p holds the old length" in said and "version" not in said


def test_positions_are_remapped_if_declared_and_refused_if_guessed():
    write({"INPUTS/jets/pt": [[1.0, 3, 2], [6, 5, 4]], "TARGETS/top/b": [2, -1]})
    assert warnings("--key", "INPUTS/jets/pt") == "" and read("TARGETS/top/b") == [1, -1]
    assert warnings("--key", "INPUTS/jets/pt", "--leave", "TARGETS") == "" and read("TARGETS/top/b") == [
        2,
        -1,
    ]
    write(
        {"h/mass": [3.0, 1, 2], "h/parent": [-1, 0, 1], "g/halo_index": [2, 2, 0, 1], "g/bin_index": [70, 80]}
    )
    options = ["--key", "h/mass", "--carry", "h"]
    assert "bin_index" not in refusal(*options)
    assert follow_advice(*options) == ""
    assert (read("h/parent"), read("g/halo_index")) == ([2, 0, -1], [1, 1, 2, 0])
    assert follow_advice(*options, choice=-1) == "" and read("h/parent") == [0, 1, -1]


def test_a_member_that_may_hold_positions_is_refused():
    write({"t": np.array([(2.0, 1), (1.0, -1)], [("mass", "f8"), ("mother", "i4")])})
    assert follow_advice("--key", "t/mass") == "" and read("t") == [(1, -1), (2, 0)]


def test_a_sort_within_vectors_or_records_needs_its_axis():
    native_files.write_snapshot()
    assert "vector's components" in refusal("--key", "PartType1/Coordinates", "--only")
    assert warnings("--key", "PartType1/Coordinates[0]") == ""
    write({"velocity": [[2, 1]] * 5, "scores": np.ones((4, 2))})
    assert "vector's components" in refusal("--key", "velocity")
    assert warnings("--key", "velocity", "--axis", "-1") == "" and read("velocity") == [[1, 2]] * 5
    assert warnings("--key", "scores") == ""
    native_files.write_frame()
    assert "a record's values" in refusal("--key", "frame/block0_values", "--only")


def test_the_advised_options_move_uneven_rows_and_many_columns():
    columns = {f"t/{name}": [30, 10, 20] for name in "abc"}
    write({"t/id": [3, 1, 2], "t/hit_offsets": [0, 1, 3, 7], "t/hits/x": np.arange(7.0), **columns})
    assert follow_advice("--key", "t/id") == ""
    assert read("t/c") == [10, 20, 30] and read("t/hits/x") == [1, 2, 3, 4, 5, 6, 0]


def test_options_that_would_be_refused_are_not_advised():
    write({"run": [2, 1], "time": [2.0, 1, 3], "hits/x": np.arange(7.0), "hits/ends": [2, 3, 7]})
    said = refusal("--key", "time", "--counts", "run")
    assert "/hits/x has an uneven row" in said and "--carry" not in said


@pytest.mark.parametrize(("top", "ranks"), [(4, 1), (2, 2)])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"nJet": [2, 0, 4, 1]}, {"nJet": [0, 1, 4, 2]}),
        ({"count": [2, 0, 4, 1], "first": [0, 2, 2, 6]}, {"first": [0, 0, 1, 5]}),
        ({"count": [2, 0, 4, 1], "where": [1, 0, 3, 7]}, {"where": [0, 1, 2, 6]}),
        ({"stops": [2, 2, 6, 7], "starts": [0, 2, 2, 6]}, {"starts": [0, 0, 1, 5], "stops": [0, 1, 5, 7]}),
    ],
)
def test_rows_may_be_given_by_counts_and_starts(given, expected, top, ranks):
    write({"id": [4, 1, 3, 2], "x": np.arange(7.0), **given})
    assert warnings("--key", "id", "--carry-all", "/", "--top", top, "--verify", ranks=ranks) == ""
    assert read("x") == ([6, 2, 3, 4, 5, 0, 1] if top == 4 else [6])
    assert {name: read(name) for name in expected} == {name: new[:top] for name, new in expected.items()}
    check = ["verify", "out.h5", "--against", "in.h5", "--recorded"]
    run(*check)
    with h5py.File("out.h5", "a") as file:
        file["x"][0] = 9
    assert "/x is wrong" in refused(*check, status=1)


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        ({"nJet": [2, 1, 4]}, "--key x", "--counts /nJet"),
        ({"nJet": [2, 1, 4]}, "--key id --carry /", "/x has an uneven row"),
        ({"nJet": [2, 1, 4]}, "--key nJet --carry id", "/x has an uneven row"),
        ({"count": [2, 1, 4], "start": [5, 0, 1]}, "--key id --carry-all /", "do not follow each other"),
        ({"start": [0, 2, 4]}, "--key id --carry-all /", "starting where /start says"),
        ({"count": [2, 4, 1], "at": [1, 3, 7]}, "--key id --carry-all /", "/count cuts /x into rows too"),
    ],
)
def test_rows_that_cannot_be_followed_are_refused(given, options, cause):
    write({"id": [3, 1, 2], "x": np.arange(7.0), **given})
    assert cause in refusal(*options.split())


@pytest.mark.parametrize("rows", ["x", "x=hit_cnt"])
def test_counts_may_be_the_key_and_stand_for_offsets(rows):
    write({"hit_cnt": [2, 1, 4], "x": np.arange(7.0)})
    sort("--key", "hit_cnt", "--carry-uneven", rows, "--verify")
    assert read("x") == [2, 0, 1, 3, 4, 5, 6]


def test_region_references_are_refused():
    write({"signal": [3.0, 1, 2], "other": [1.0, 2]})
    with h5py.File("in.h5", "a") as file:
        for name in ["signal", "other"]:
            file.create_dataset(f"marks/of_{name}", (5,), h5py.regionref_dtype)[1] = file[name].regionref[:2]
    said = refusal("--key", "signal")
    assert "/marks/of_signal" in said and "region references" in said and "of_other" not in said


def test_an_lh5_column_has_the_others_of_its_table_named():
    write(
        {
            f"t/{c}/{n}": v
            for c in "ab"
            for n, v in {"flattened_data": [3.0, 1, 2], "cumulative_length": [2, 3]}.items()
        }
    )
    options = ["--key", "t/a/flattened_data", "--offsets", "t/a/cumulative_length", "--top", "1"]
    assert "/t/b/flattened_data" in refusal(*options)
    assert warnings(*options, "--carry", "t/b") == "" and read("t/b/cumulative_length") == [1, 2]


@pytest.mark.parametrize(
    "options",
    [["--key", "obs/reads/values", "--raw"], ["--key", "obs/score", "--carry", "obs/reads/values"]],
)
def test_only_takes_a_mask_along(options):
    native_files.write_cells()
    assert warnings(*options, "--only") == ""
    names = ["obs/_index", "obs/reads/values", "obs/reads/mask"]
    assert native_files.rows_of("out.h5", *names) == native_files.rows_of("in.h5", *names)


def test_nwb_stretches_of_a_sorted_time_series_are_refused():
    pynwb = pytest.importorskip("pynwb")
    file = pynwb.NWBFile("trials", "test", datetime(2020, 1, 1, tzinfo=UTC))
    for name in "ab":
        file.add_acquisition(
            pynwb.TimeSeries(name=name, data=np.arange(9.0), unit="V", timestamps=np.arange(9.0))
        )
    file.add_trial(2.0, 5.0, timeseries=[file.acquisition["a"]])
    with pynwb.NWBHDF5IO("in.h5", "w") as io:
        io.write(file)
    options = ["--key-desc", "acquisition/a/data", "--carry-all", "/"]
    assert "--leave /intervals/trials/timeseries" in refusal(*options)
    assert warnings(*options, "--leave", "intervals") == ""
    assert warnings("--key-desc", "acquisition/b/data", "--carry-all", "/") == ""
