"""What single conventions declare about rows, positions and gaps."""

from datetime import UTC, datetime

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import tables
from harness import refused
from native_files import read, write
from whole_records import TEXT, sort


def write_netcdf(**variables):
    """Each is its dimensions, its values and its attributes."""
    with netCDF4.Dataset("in.h5", "w") as file:
        for name, (axes, values, attributes) in variables.items():
            values = np.array(values, "i4")
            for axis, length in zip(axes.split(), values.shape, strict=True):
                if axis not in file.dimensions:
                    file.createDimension(axis, length)
            variable = file.createVariable(name, "i4", axes.split(), fill_value=-9)
            variable.setncatts(attributes)
            variable[...] = values


def refusal(*options):
    return refused("sort", "in.h5", "-o", "refused.h5", *options)


@pytest.mark.parametrize("start", [0, 1])
def test_a_meshs_connectivity_follows_its_nodes_and_faces(start):
    mesh = {
        "cf_role": "mesh_topology",
        "node_coordinates": "x",
        "face_node_connectivity": "corners",
        "face_face_connectivity": "beside",
    }

    def counted(rows):
        return [[n if n == -9 else n + start for n in row] for row in rows]

    write_netcdf(
        mesh=("", 0, mesh),
        x=("node", [40, 10, 30, 20], {}),
        area=("face", [2, 1], {}),
        corners=("face three", counted([[0, 1, 2], [2, 3, -9]]), {"start_index": start}),
        beside=("face three", counted([[1, -9, -9], [-9, 0, -9]]), {"start_index": start}),
    )
    sort("--key", "x")
    assert read("corners") == counted([[3, 0, 2], [2, 1, -9]]) and read("beside") == read("beside", "in.h5")
    sort("--key", "area", "--force")
    assert read("corners") == counted([[2, 3, -9], [0, 1, 2]])
    assert read("beside") == counted([[-9, 1, -9], [0, -9, -9]])
    assert "--axis" in refusal("--key", "corners")


def test_a_gathered_list_follows_one_dimension_and_refuses_two():
    grid = {"lat": ("lat", [30, 20, 10], {}), "lon": ("lon", [1, 2], {})}
    write_netcdf(**grid, land=("land", [0, 1], {"compress": "lat"}))
    sort("--key", "lat")
    assert read("land") == [2, 1]
    write_netcdf(**grid, land=("land", [0, 1, 4], {"compress": "lat lon"}))
    assert "--leave /land" in refusal("--key", "lat")


@pytest.mark.parametrize(
    ("options", "sizes", "readings"),
    [
        ("--key height", [1, -9, 2], [7, 2, 1]),
        ("--key sizes", [1, 2, -9], [7, 2, 1]),
        ("--key reading --counts sizes", [2, -9, 1], [1, 2, 7]),
    ],
)
def test_a_ragged_array_goes_by_its_counts_even_if_one_is_missing(options, sizes, readings):
    write_netcdf(
        height=("station", [3, 2, 1], {}),
        sizes=("station", [2, -9, 1], {"sample_dimension": "obs"}),
        reading=("obs", [2, 1, 7], {}),
        flag=("obs", [2, 1, 7], {}),
    )
    sort(*options.split())
    assert (read("sizes"), read("reading"), read("flag")) == (sizes, readings, readings)


def test_an_extra_column_and_the_target_sets_of_10x_follow():
    matrix = {"data": [1, 2], "indices": [0, 2], "indptr": [0, 1, 2], "shape": [3, 2]}
    matrix |= {"barcodes": [b"b", b"a"], "is_cell": [1, 0], "features/id": [b"z", b"x", b"y"]}
    write(
        {f"matrix/{name}": values for name, values in (matrix | {"features/target_sets/t": [0, 1]}).items()}
    )
    sort("--key", "matrix/barcodes")
    assert read("matrix/is_cell") == [0, 1] and read("matrix/data") == [2, 1]
    sort("--key", "matrix/features/id", "--force")
    assert read("matrix/features/target_sets/t") == [2, 0] and read("matrix/indices") == [2, 1]


def test_a_modality_with_other_cells_keeps_its_own_order():
    cells = {
        "obs/score": [3, 1, 2],
        "obsmap/rna": [2, 0, 1],
        "mod/rna/obs/score": [2, 1],
        "mod/rna/uns/iroot": 0,
    }
    write(cells, {"/": {"encoding-type": "MuData"}, "mod/rna": {"encoding-type": "anndata"}})
    assert "--leave /mod/rna" in refusal("--key", "obs/score")
    sort("--key", "obs/score", "--leave", "mod/rna")
    assert read("obsmap/rna") == [0, 1, 2] and read("mod/rna/obs/score") == [2, 1]
    sort("--key", "mod/rna/obs/score", "--force")
    assert (read("obsmap/rna"), read("obs/score"), read("mod/rna/uns/iroot")) == ([1, 0, 2], [3, 1, 2], 1)


def test_the_map_into_a_modality_that_is_left_still_finds_its_cells():
    cells = {"obs/score": [3, 1, 2], "obsmap/rna": [1, 2, 3], "mod/rna/obs/score": [3, 1, 2]}
    write(cells, {"/": {"encoding-type": "MuData"}, "mod/rna": {"encoding-type": "anndata"}})
    sort("--key", "obs/score", "--leave", "mod")
    assert read("obsmap/rna") == [2, 3, 1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("options", "shown"), [("", [-5, -3, -1]), ("--raw", [-1, -3, -5])])
def test_a_negative_conversion_reverses_the_order(options, shown):
    import pynwb

    session = pynwb.NWBFile("", "test", datetime(2020, 1, 1, tzinfo=UTC))
    series = pynwb.TimeSeries(name="v", data=[[1, 5, 3]], unit="V", conversion=-1.0, rate=1.0)
    session.add_acquisition(series)
    with pynwb.NWBHDF5IO("in.h5", "w") as io:
        io.write(session)
    sort("--key", "acquisition/v/data", *options.split())
    with pynwb.NWBHDF5IO("out.h5") as io:
        assert io.read().acquisition["v"].get_data_in_units().tolist() == [shown]
    assert "negative conversion" in refusal("--key", "acquisition/v/data", "--quantiles", "0.1", "--only")


@pytest.mark.parametrize("stand_in", [None, "?"])
def test_a_missing_string_of_pandas_goes_last(stand_in):
    frame = pd.DataFrame({"name": ["zeta", None, "alpha"], "n": [0, 1, 2]})
    frame.to_hdf("in.h5", key="frame", format="table", data_columns=True, nan_rep=stand_in)
    sort("--key", "frame/table/name")
    assert pd.read_hdf("out.h5")["n"].tolist() == [2, 0, 1]


def test_the_empty_string_may_be_a_gap():
    write({"name": np.array([b"b", b"", b"a"])})
    sort("--key", "name", "--missing", "")
    assert read("name") == [b"a", b"b", b""]


def test_a_string_of_pytables_goes_on_after_a_nul():
    names = [b"k\0z", b"k\0b", b"k"]
    with tables.open_file("in.h5", "w") as file:
        file.create_table("/", "t", np.array(names).astype([("name", "S3")]))
    sort("--key", "t/name")
    with tables.open_file("out.h5") as file:
        assert file.root.t.col("name").tolist() == sorted(names)


def test_a_member_beside_a_string_is_remapped():
    kind = [("mass", "f8"), ("parent", "i4"), ("name", TEXT)]
    with h5py.File("in.h5", "w") as file:
        file["t"] = file["far/t"] = np.array([(2, 1, b"a"), (1, -1, b"b")], kind)
    assert "--remap /t/parent" in refusal("--key", "t/mass", "--leave", "far")
    assert "only if it is carried too" in refusal("--key", "t/mass", "--remap", "far/t/parent")
    sort("--key", "t/mass", "--remap", "t/parent", "--leave", "far")
    assert read("t") == [(1, -1, b"b"), (2, 0, b"a")]


def test_a_shuffle_needs_no_key_if_all_has_one_length():
    write({"x": np.arange(20), "deep/y": np.arange(40).reshape(20, 2), "note": 1, "edges": [0.5, 1]})
    sort("--shuffle", "1", "--leave", "edges", "--indices", "from")
    order = read("from")
    assert (
        order != sorted(order)
        and read("x") == order
        and read("deep/y") == [[2 * n, 2 * n + 1] for n in order]
    )
    assert "needs a --key" in refusal("--shuffle", "1")


def test_declared_positions_that_cannot_be_updated_are_refused():
    graph = {"col_graphs/knn/a": [0.0], "col_graphs/knn/b": [1.0]}
    write({"matrix": [[1, 2]], "col_attrs/total": [9, 5], "row_attrs/id": [0], **graph})
    assert "not as integers" in refusal("--key", "col_attrs/total")
    write({"INPUTS/jets/pt": [[2, 1]], "INPUTS/leptons/pt": [[2, 1, 3]], "TARGETS/top/b": [1]})
    assert "/TARGETS/top/b may hold positions" in refusal("--key", "INPUTS/jets/pt")


def test_a_likely_gap_marker_does_not_enter_a_quantile_unasked():
    write({"v": [-999, 1, 3]}, {"v": {"NoData": -999}})
    assert "--missing=-999" in refusal("--quantiles", "0.5")
    for option, median in [("--missing=-999", 2), ("--leave=v@NoData", 1)]:
        sort("--quantiles", "0.5", option, "--force")
        assert read("v") == [median]


def test_a_view_of_some_places_is_refused():
    write({"t/v": [3, 1, 2]})
    with h5py.File("in.h5", "a") as file:
        layout = h5py.VirtualLayout((2,), "i8")
        layout[:] = h5py.VirtualSource(".", "t/v", (3,))[:2]
        file.create_virtual_dataset("train", layout)
    assert "--leave /train" in refusal("--key", "t/v")
    sort("--key", "t/v", "--leave", "train")
    assert read("train") == [1, 2]


def test_a_column_in_equal_steps_is_not_taken_for_the_starts_of_equal_rows():
    def write_steps(name):
        steps = {name: ("station", [0, 2, 4, 6], {}), "reading": ("obs", range(8), {})}
        write_netcdf(
            sizes=("station", [2] * 4, {"sample_dimension": "obs"}), **steps, id=("station", [4, 3, 2, 1], {})
        )

    write_steps("hour")
    sort("--key", "id")
    assert read("hour") == [6, 4, 2, 0]
    write_steps("start")
    assert "may hold the starts" in refusal("--key", "id")
