"""What belongs to the key's places moves, or a message names it. What goes stale is mended or named."""

from datetime import UTC, datetime

import h5py
import native_files
import netCDF4
import numpy as np
import pytest
import tables
from harness import messages, refused, sort
from native_files import SPECIES, read, write


def warnings(*options, **how):
    return "\n".join(messages(sort(*options, "--quiet", "--force", **how)))


def refusal(*options):
    return refused("sort", "in.h5", "-o", "refused.h5", *options)


def test_datasets_in_subgroups_are_named_until_carried_or_left():
    write({"e/id": [3, 1, 2], "e/beam/position/x": [0.3, 0.1, 0.2], "e/beam/few": [1.0], "f/x": [1.0, 2, 3]})
    said = warnings("--key", "e/id", "--carry", "e")
    assert "/e/beam/position/x has the key's shape" in said and "few" not in said and "/f/" not in said
    assert warnings("--key", "e/id", "--leave", "e/beam") == ""
    assert warnings("--key", "e/id", "--leave", "/", "--carry", "e/beam/position") == ""
    assert read("e/beam/position/x") == [0.1, 0.2, 0.3]


def test_a_key_in_a_columns_own_group_has_its_table_named():
    native_files.write_cells()
    said = warnings("--key", "obs/kind/codes")
    for name in [
        "/obs/score",
        "/obs/batch/codes",
        "/obs/reads/mask",
        "/obs/_index",
        "/X",
        "/obsm/pca",
        "/obsp/distances",
    ]:
        assert name in said
    assert "categories" not in said and "/var" not in said and "/uns" not in said
    assert "/X" in refusal("--key", "obs/score", "--carry", "obs", "--leave", "obs/_index", "--top", "2")


def test_openpmd_vectors_move_with_their_species_and_its_counts_are_mended():
    native_files.write_species()
    said = warnings("--key", f"{SPECIES}/id", "--carry", SPECIES)
    assert "particlePatches holds patches" in said and "will not move" not in said
    assert read(f"{SPECIES}/id") == [0, 1, 2, 3, 4]
    assert native_files.species_records("out.h5") == native_files.species_records("in.h5")
    assert f"{SPECIES}/momentum/y" in warnings("--key", f"{SPECIES}/position/x")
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
    assert "axis 1" in refusal("--key", "var/mean", "--carry", "X")
    assert "axis 1 too" in refusal("--key", "obs/score", "--carry", "obsp/distances")
    write({"matrix": [[1, 2], [3, 4]], "col_attrs/total": [9, 5], "row_attrs/id": [0, 1]})
    assert "cells" in refusal("--key", "col_attrs/total", "--carry", "matrix")
    assert "/matrix has the sorted dimension on another axis" in warnings("--key", "col_attrs/total")
    write({"id": [2, 1], "d": [[0.0, 1], [2, 0]]})
    assert "/d is square" in warnings("--key", "id", "--carry", "d")


def test_netcdf_dimensions_decide_what_a_group_carries():
    with netCDF4.Dataset("in.h5", "w") as file:
        for name in "xyz":
            file.createDimension(name, 2)
        for name, axes in {"key": "x", "same": "xy", "turned": "yx", "other": "z"}.items():
            file.createVariable(name, "f4", list(axes))[:] = [2, 1] if len(axes) == 1 else [[1, 2], [3, 4]]
    said = warnings("--key", "key", "--carry", "/")
    assert "/turned has the sorted dimension on another axis" in said and "/other has" in said
    assert (read("same"), read("turned"), read("other")) == ([[3, 4], [1, 2]], [[1, 2], [3, 4]], [2, 1])


def test_carrying_is_not_advised_for_what_cannot_be_read():
    write({"key": [2, 1]})
    with h5py.File("in.h5", "a") as file:
        file.create_dataset("packed", (2,), "i4", compression=31999, allow_unknown_filter=True)
    said = warnings("--key", "key")
    assert "/packed" in said and "31999" in said and "--carry" not in said
    assert warnings("--key", "key", "--leave", "packed") == ""


def test_only_is_not_advised_where_it_would_be_refused():
    write({"a": [2, 1, 3], "b": [1, 2, 3], "ends": [2, 3]})
    said = refused("sort", "in.h5", "--in-place", "--key", "a", "--offsets", "ends")
    assert "/b has the key's shape" in said and "--only" not in said


def test_a_tables_offsets_do_not_move_as_a_column():
    native_files.write_units()
    said = warnings("--key", "units/id", "--carry", "units")
    assert "/units/spike_times" in said and "uneven row" in said
    assert read("units/spike_times_index") == read("units/spike_times_index", "in.h5")
    assert "holds the offsets" in warnings("--key", "units/id", "--carry", "units/spike_times_index")
    assert "--offsets /units/spike_times_index" in warnings("--key", "units/spike_times")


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
    assert "/hits/m holds the rows' old lengths" in warnings(*TOP)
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


def test_stored_positions_are_named():
    write({"INPUTS/jets/pt": [[1.0, 3, 2], [6, 5, 4]], "TARGETS/top/b": [2, -1]})
    assert "/TARGETS/top/b holds positions" in warnings("--key", "INPUTS/jets/pt")
    assert warnings("--key", "INPUTS/jets/pt", "--leave", "TARGETS") == ""
    write(
        {"h/mass": [3.0, 1, 2], "h/parent": [-1, 0, 1], "g/halo_index": [2, 2, 0, 1], "g/bin_index": [70, 80]}
    )
    said = warnings("--key", "h/mass", "--carry", "h")
    assert (
        "/h/parent" in said
        and "/g/halo_index" in said
        and "may hold positions" in said
        and "bin_index" not in said
    )


def test_sorting_a_vectors_components_gets_a_warning():
    native_files.write_snapshot()
    assert "vector's components" in warnings("--key", "PartType1/Coordinates", "--only")
    assert warnings("--key", "PartType1/Coordinates[0]", "--carry", "PartType1") == ""
    write({"velocity": np.ones((5, 2)), "scores": np.ones((4, 2))})
    assert "vector's components" in warnings("--key", "velocity")
    assert warnings("--key", "scores") == ""
    native_files.write_frame()
    assert "breaks the records up" in warnings("--key", "frame/block0_values", "--only")


def test_the_advised_options_are_accepted_and_end_the_warnings():
    native_files.write_units()
    table = ["--key", "units/id", "--carry", "units"]
    assert "with --carry-uneven or --leave, or add --carry-all /units" in warnings(*table)
    for advised in [
        ["--carry-all=/units"],
        ["--carry-uneven=units/spike_times", "--carry-uneven=units/amplitudes"],
    ]:
        assert warnings(*table, *advised) == ""
        assert native_files.read_units() == sorted(native_files.read_units("in.h5"))
    native_files.write_cells()
    assert "add --carry-all /" in refusal("--key", "var/mean", "--carry", "X")
    assert warnings("--key", "var/mean", "--carry", "X", "--carry-all", "/") == ""
    assert native_files.cell_records("out.h5") == native_files.cell_records("in.h5")
    write({"INPUTS/jets/pt": [[1.0, 3, 2], [6, 5, 4]], "TARGETS/top/b": [2, -1]})
    assert "with --remap or --leave" in warnings("--key", "INPUTS/jets/pt")
    assert warnings("--key", "INPUTS/jets/pt", "--remap", "TARGETS/top/b") == ""


def test_options_that_would_be_refused_are_not_advised():
    native_files.write_cells()
    said = refusal("--key", "obs/score", "--carry", "obs", "--top", "2")  # --top cannot cut /obsp
    assert "/X" in said and "--carry-all" not in said
    write({"run": [1, 1, 2], "time": [2.0, 1, 3], "hits/x": np.arange(7.0), "hits/ends": [2, 3, 7]})
    said = warnings("--key", "time", "--group-by", "run")
    assert "/hits/x has an uneven row" in said and "--carry" not in said


def test_rows_given_by_counts_or_by_starts_are_named():
    write({"id": [3, 1, 2], "nJet": [2, 1, 4], "Jet_pt": np.arange(7.0)})
    assert "/Jet_pt belongs to the key's places" in warnings("--key", "id", "--carry", "/")
    assert "--counts /nJet" in warnings("--key", "Jet_pt")
    write({"id": [3, 1, 2], "starts": [0, 2, 3], "stops": [2, 3, 7], "x": np.arange(7.0)})
    assert "/starts holds the rows' old starts" in warnings("--key", "id", "--carry-all", "/")


def test_region_references_are_named():
    write({"signal": [3.0, 1, 2], "other": [1.0, 2]})
    with h5py.File("in.h5", "a") as file:
        for name in ["signal", "other"]:
            file.create_dataset(f"marks/of_{name}", (5,), h5py.regionref_dtype)[1] = file[name].regionref[:2]
    said = warnings("--key", "signal")
    assert "/marks/of_signal has region references" in said and "of_other" not in said


def test_an_lh5_column_has_the_others_of_its_table_named():
    write(
        {
            f"t/{c}/{n}": v
            for c in "ab"
            for n, v in {"flattened_data": [3.0, 1, 2], "cumulative_length": [2, 3]}.items()
        }
    )
    options = ["--key", "t/a/flattened_data", "--offsets", "t/a/cumulative_length", "--top", "1"]
    assert "/t/b/flattened_data" in warnings(*options) and read("t/b/cumulative_length") == [2, 3]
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


@pytest.mark.parametrize("table", ["obs", "var"])
def test_mudatas_map_into_a_sorted_modality_is_named(table):
    with h5py.File("in.h5", "w") as file:
        file.attrs["encoding-type"] = "MuData"
        file[f"{table}/score"] = [3.0, 1, 2]
        for name in ("rna", "atac"):
            file[f"mod/{name}/{table}/score"] = [3.0, 1, 2]
            file[f"mod/{name}"].attrs["encoding-type"] = "anndata"
            file[f"{table}map/{name}"] = np.array([1, 2, 3], "u4")
    options = ["--key", f"mod/rna/{table}/score", "--carry-all", "/"]
    said = warnings(*options)
    assert f"/{table}map/rna holds positions" in said and "atac" not in said and "--remap" not in said
    assert warnings(*options, "--leave", f"{table}map") == ""
    assert warnings("--key", f"{table}/score", "--carry-all", "/") == ""


def test_nwb_stretches_of_a_sorted_time_series_are_named():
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
    assert "/intervals/trials/timeseries holds positions" in warnings(*options)
    assert warnings(*options, "--leave", "intervals") == ""
    assert warnings("--key-desc", "acquisition/b/data", "--carry-all", "/") == ""
