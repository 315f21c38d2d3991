"""Every command that inspect suggests is accepted, and keeps the file's records whole."""

import json
import subprocess
from functools import partial

import native_files as files
import numpy as np
import pytest
import xarray
from harness import ENVIRONMENT, run
from joined_files import write_loom
from native_files import read, rows_of, uneven_rows_of, write
from suggestions import check_suggestions, suggestions_for

rng = np.random.default_rng(0)

# How to write the file, what must stay the same, and the end of one of the commands.
FORMATS = {
    "anndata": (files.write_cells, files.cell_records, "--key /obs/batch"),
    "sparse anndata": (partial(files.write_cells, genes=4, sparse=True), files.cell_records, "/X/indptr"),
    "nwb": (files.write_units, files.unit_records, "--offsets /units/spike_times_index --carry /units"),
    "gadget": (files.write_snapshot, files.particle_records, "--key /PartType1/ParticleIDs"),
    "swift": (partial(files.write_snapshot, cells=True), files.particle_records, "/PartType0/ParticleIDs"),
    "openpmd": (files.write_species, files.species_records, f"--key /{files.SPECIES}/id"),
    "pandas": (files.write_frame, files.frame_records, "--key /frame/axis1"),
    "pandas table": (
        partial(files.write_frame, form="table"),
        files.frame_records,
        "--key /frame/table/index",
    ),
    "cf stations": (files.write_stations, files.station_records, "--counts /row_size"),
    "cf grid": (files.write_grid, files.grid_records, "--key /wind --axis time"),
}

# The same for layouts with no format, whose datasets are given.
LAYOUTS = {
    "offsets by their values": (
        {"p/pt": [1.0, 2, 5, 9, 3], "p/eta": [0.1, 0.2, 0.5, 0.9, 0.3], "p/cuts": [0, 2, 5]},
        lambda path: uneven_rows_of(path, "p/cuts", "p/pt", "p/eta"),
        "--offsets /p/cuts",
    ),
    "offsets in another group": (
        {"hits/time": rng.random(9), "events/last": [4, 4, 9], "events/id": [3, 1, 2]},
        lambda path: dict(
            zip(read("events/id", path), uneven_rows_of(path, "events/last", "hits/time"), strict=True)
        ),
        "--offsets /events/last",
    ),
    "counts": (
        {"id": [3, 1, 2], "nJet": [2, 1, 2], "Jet_pt": [1.0, 2, 3, 4, 5]},
        lambda path: {
            event: sorted(row)
            for event, row in zip(
                read("id", path),
                np.split(read("Jet_pt", path), np.cumsum(read("nJet", path))[:-1]),
                strict=True,
            )
        },
        "--key-desc /Jet_pt --counts /nJet",
    ),
    "features with labels": (
        {"x/values": rng.random((7, 12)), "y/labels": rng.integers(0, 3, 7)},
        lambda path: rows_of(path, "x/values", "y/labels"),
        "--key /y/labels",
    ),
    "vectors in subgroups": (
        {"e/id": [3, 1, 2], **{f"e/{r}/{c}": rng.random(3) for r in ["position", "momentum"] for c in "xy"}},
        lambda path: rows_of(path, "e/id", "e/position/x", "e/position/y", "e/momentum/x", "e/momentum/y"),
        "--key /e/id",
    ),
    "hits of events": (
        {"event_id": [1, 1, 4, 4, 4, 7], "time": rng.random(6)},
        lambda path: (read("event_id", path), rows_of(path, "event_id", "time")),
        "--group-by /event_id",
    ),
}

DOUBTFUL = {
    "points": {"a": rng.random((9, 3))},
    "spectra": {"flux": rng.random((6, 20)), "wavelength": np.arange(20.0)},
    "transposed vectors": {"id": rng.permutation(20), "position": rng.random((3, 20))},
    "histogram": {"counts": rng.random(10), "limits": np.arange(11.0)},
    "distances": {"id": rng.permutation(8), "d": rng.random((8, 8))},
    "image": {"a": rng.integers(0, 255, (8, 9, 3), "u1")},
    "mesh": {"vertices": rng.random((9, 3)), "height": rng.random(9), "faces": rng.integers(0, 9, (5, 3))},
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    write_file, records, expected = FORMATS[name]
    write_file()
    assert any(command.endswith(expected) for command in check_suggestions("in.h5", records))


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(name):
    datasets, records, expected = LAYOUTS[name]
    write(datasets)
    assert expected in check_suggestions("in.h5", records)[0]


@pytest.mark.parametrize("name", DOUBTFUL)
def test_nothing_is_suggested_in_doubt(name):
    write(DOUBTFUL[name])
    assert suggestions_for("in.h5") == []
    assert "No command is suggested" in run("inspect", "in.h5").stdout


def test_a_wide_matrix_is_offered_its_top():
    values = rng.random((3, 200))
    write({"distance": values})
    run(*suggestions_for("in.h5")[-1]["arguments"])
    assert read("distance_column", "top-in.h5") == np.argsort(values)[:, :10].tolist()


def test_a_time_axis_is_offered_its_quantiles():
    files.write_grid()
    run(*suggestions_for("in.h5")[-1]["arguments"])
    given, found = (xarray.load_dataset(path, engine="netcdf4") for path in ["in.h5", "quantiles-in.h5"])
    xarray.testing.assert_allclose(found.wind.variable, given.wind.quantile([0.1, 0.5, 0.9], "time").variable)


def test_connectivity_coordinates_and_maps_are_no_keys():
    mesh = {"cf_role": "mesh_topology", "node_coordinates": "x y", "face_node_connectivity": "corners"}
    variables = {name: ("node", rng.random(7)) for name in "xy"} | {"mesh": ((), 0, mesh)}
    variables |= {"corners": (("face", "side"), rng.integers(0, 7, (9, 6)))}
    variables |= {"neighbors": (("face", "side"), rng.integers(7, 9, (9, 6)))}
    xarray.Dataset(variables, {"depth": ("node", rng.random(7))}).assign(
        heat=("node", rng.random(7))
    ).to_netcdf("in.h5", engine="netcdf4")
    assert [found["arguments"][4:] for found in suggestions_for("in.h5")] == [["--key", "/heat"]]


def test_a_pytables_index_is_skipped_and_named():
    import tables

    with tables.open_file("in.h5", "w") as file:
        file.create_table("/", "t", rng.random(3000).astype([("x", "f8")])).cols.x.create_csindex()
    (suggestion,) = suggestions_for("in.h5")
    assert suggestion["arguments"][4:] == ["--key", "/t/x"] and "/_i_t" in suggestion["warnings"][0]


def test_a_snapshot_in_several_files_is_joined():
    paths = [f"my snap.{n}.hdf5" for n in range(5)]
    for n, path in enumerate(paths):
        files.write_snapshot(path, seed=n, files=5)
    joined = next(found for found in suggestions_for(paths[2]) if "--concat" in found["arguments"])
    assert joined["arguments"][1:6] == paths
    subprocess.run(["bash", "-c", f"{joined['command']} --device cpu --no-sync"], env=ENVIRONMENT, check=True)
    assert sum((read("PartType0/ParticleIDs", f"sorted/{path}") for path in paths), []) == list(range(40))
    before, after = (
        [files.particle_records(folder + path)[0] for path in paths] for folder in ["", "sorted/"]
    )
    assert sorted(sum(before, [])) == sorted(sum(after, []))


def test_a_group_for_each_event_is_a_table_of_its_own():
    write({f"event{n}/{name}": rng.random(4) for n in range(300) for name in ["time", "charge"]})
    found = json.loads(run("inspect", "in.h5", "--json").stdout)["suggestions"]
    assert found[0]["moves"] == ["/event0/charge"] and "/event0/charge moves with it" in found[0]["why"]


def test_a_loom_file_is_sorted_by_an_attribute_of_its_cells():
    def cells(path):
        return dict(zip(read("col_attrs/CellID", path), zip(*read("matrix", path), strict=True), strict=True))

    (command,) = check_suggestions(write_loom("in.loom", 9), cells)
    assert command.endswith("--key /col_attrs/score")
