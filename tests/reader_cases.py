"""Random tables, each written by its format's own library. A case says where its columns are, reads their
`uid`, and compares an output with the reader's own selection from the input."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

import anndata
import awkward
import mudata
import numpy as np
import pandas as pd
import pynwb
import scipy.sparse
import xarray as xr
from pynwb.ecephys import ElectricalSeries


@dataclass
class Case:
    columns: pd.DataFrame  # what may be a key
    path_of: Callable
    read_uids: Callable
    compare: Callable
    has_main_table: bool = False


def draw_columns(rng, length):
    score = rng.integers(0, 5, length).astype("f8")
    score[rng.random(length) < 0.2] = np.nan
    return pd.DataFrame(
        {
            "uid": np.arange(length) + 100,
            "score": score,
            "count": rng.integers(-3, 3, length),
            "word": rng.choice(["ash", "elm", "oak", "é"], length).astype(object),
        }
    )


def draw_matrix(rng, *shape):
    values = scipy.sparse.random(*shape, 0.4, dtype="f4", random_state=rng)
    form = rng.choice(["dense", "csr", "csc"])
    return values.toarray() if form == "dense" else values.asformat(form)


def draw_lists(rng, length):
    lists = [rng.integers(0, 9, rng.integers(0, 4)).tolist() for _ in range(length)]
    return awkward.Array(
        [
            lists,
            [[{"n": n, "name": "ab" * n} for n in row] for row in lists],
            [[n or None for n in row] or None for row in lists],
            np.ones((length, 2)) * np.arange(length)[:, None],
        ][rng.choice(4, p=[0.3, 0.3, 0.3, 0.1])]
    )


def draw_frame(rng, names):
    frame = draw_columns(rng, len(names)).set_axis(names)
    frame["kind"] = pd.Categorical(rng.choice(["T", "B", None], len(names)), ["T", "B", "NK"])
    frame["reads"] = pd.array(rng.choice([1, 2, None], len(names)), dtype="Int32")
    return frame


def draw_anndata(rng, cells, prefix="gene"):
    genes = len(cells) if rng.random() < 0.3 else rng.integers(4, 9)
    sizes = {"obs": len(cells), "var": genes}
    data = anndata.AnnData(
        draw_matrix(rng, len(cells), genes),
        obs=draw_frame(rng, cells),
        var=draw_frame(rng, [f"{prefix}{n}" for n in range(genes)]),
        layers={"counts": draw_matrix(rng, len(cells), genes)},
        uns={"as_long_as_obs": np.arange(len(cells))},
    )
    for axis, size in sizes.items():
        parts = getattr(data, axis + "m")
        parts["plane"] = rng.random((size, 2))
        parts["frame"] = getattr(data, axis)[["kind", "score"]].copy()
        if rng.random() < 0.5:
            parts["lists"] = draw_lists(rng, size)
        if rng.random() < 0.5:
            getattr(data, axis + "p")["graph"] = draw_matrix(rng, size, size)
    if rng.random() < 0.3:
        data.raw = anndata.AnnData(draw_matrix(rng, len(cells), 3))
    return data


def plain(values):
    if isinstance(values, pd.DataFrame):  # a selection drops the categories that it does not use
        return values.astype(object).where(values.notna(), None).to_dict("split")
    return (values.toarray() if scipy.sparse.issparse(values) else values).tolist()


def contents(data):
    found = {slot: plain(getattr(data, slot)) for slot in ("obs", "var")}
    for slot in ("obsm", "varm", "obsp", "varp"):
        found[slot] = {name: plain(values) for name, values in getattr(data, slot).items()}
    if isinstance(data, mudata.MuData):
        maps = {name: data.obsmap[name].ravel().tolist() for name in data.mod}
        return found | {"maps": maps} | {name: contents(modality) for name, modality in data.mod.items()}
    raw = data.raw and plain(data.raw.X)
    return found | {"X": plain(data.X), "counts": plain(data.layers["counts"]), "raw": raw}


def anndata_case(rng):
    draw_anndata(rng, [f"cell{n}" for n in range(rng.integers(5, 12))]).write_h5ad("in.h5")
    data, axis = anndata.read_h5ad("in.h5"), rng.choice(["obs", "obs", "var"])

    def compare(order):
        expected = data[order] if axis == "obs" else data[:, order]
        assert contents(anndata.read_h5ad("out.h5")) == contents(expected.copy())

    return Case(
        getattr(data, axis),
        lambda name: f"{axis}/{name}",
        lambda: getattr(anndata.read_h5ad("out.h5"), axis)["uid"],
        compare,
        axis == "obs",
    )


def mudata_case(rng):
    cells = [f"cell{n}" for n in range(rng.integers(5, 12))]
    others = cells if rng.random() < 0.9 else cells[:1:-1]
    with mudata.set_options(pull_on_update=False):
        whole = mudata.MuData({"rna": draw_anndata(rng, cells), "atac": draw_anndata(rng, others, "peak")})
        whole.obs = draw_frame(rng, cells)
        whole.obsp["graph"] = draw_matrix(rng, len(cells), len(cells))
        whole.write_h5mu("in.h5")

    def read(path):
        with mudata.set_options(pull_on_update=False):
            return mudata.read_h5mu(path)

    def compare(order):
        with mudata.set_options(pull_on_update=False):
            assert contents(read("out.h5")) == contents(read("in.h5")[order].copy())

    in_modality = others is cells and rng.random() < 0.3
    return Case(
        (read("in.h5")["rna"] if in_modality else read("in.h5")).obs,
        lambda name: f"{'mod/rna/' if in_modality else ''}obs/{name}",
        lambda: read("out.h5").obs["uid"],
        compare,
        True,
    )


def read_session(path):
    """Each table as a frame, with the electrodes' uids in place of their positions."""
    with pynwb.NWBHDF5IO(path) as io:
        session = io.read()
        sites = session.electrodes["uid"][:]
        units = session.units.to_dataframe(index=True).map(lambda cell: np.asarray(cell).tolist())
        units["electrodes"] = [sites[row].tolist() for row in units["electrodes"]]
        signal, copy = session.acquisition["signal"], session.acquisition["copy"]
        series = {"uid": copy.data[:], "timestamps": copy.timestamps[:], "signal": signal.data[:].tolist()}
        return {
            "units": units,
            "electrodes": session.electrodes.to_dataframe().drop(columns="group"),
            "series": pd.DataFrame(series, index=signal.timestamps[:]),
            "channels": pd.DataFrame(sites[signal.electrodes.data[:]]),
        }


def nwb_case(rng):
    length = int(rng.integers(5, 9))
    tables = {name: draw_columns(rng, length) for name in ("units", "electrodes", "series")}
    session = pynwb.NWBFile("random", "test", datetime(2020, 1, 1, tzinfo=UTC))
    shank = session.create_electrode_group("shank", "", "CA1", session.create_device("probe"))
    for name in tables["units"]:
        session.add_unit_column(name, "")
        session.add_electrode_column(name, "")
    for record in tables["electrodes"].to_dict("records"):
        session.add_electrode(group=shank, location="CA1", **record)
    for record in tables["units"].to_dict("records"):
        sites = rng.choice(length, rng.integers(1, 3)).tolist()
        session.add_unit(spike_times=rng.random(rng.integers(1, 4)), electrodes=sites, **record)
    tables["series"] = pd.DataFrame({"uid": tables["series"]["uid"], "timestamps": rng.random(length)})
    signal = ElectricalSeries(
        name="signal",
        data=rng.random((length, length)),
        electrodes=session.create_electrode_table_region(rng.permutation(length).tolist(), ""),
        timestamps=tables["series"]["timestamps"].to_numpy(),
    )
    session.add_acquisition(signal)
    uids = tables["series"]["uid"].to_numpy()
    session.add_acquisition(pynwb.TimeSeries(name="copy", data=uids, unit="", timestamps=signal))
    with pynwb.NWBHDF5IO("in.h5", "w") as io:
        io.write(session)
    table = rng.choice(list(tables))
    group = {"units": "units", "electrodes": "general/extracellular_ephys/electrodes"}.get(table)

    def compare(order):
        found = read_session("out.h5")
        for name, frame in read_session("in.h5").items():
            pd.testing.assert_frame_equal(found[name], frame.iloc[order] if name == table else frame)

    return Case(
        tables[table],
        lambda name: f"{group}/{name}" if group else f"acquisition/copy/{name.replace('uid', 'data')}",
        lambda: read_session("out.h5")[table]["uid"],
        compare,
    )


def xarray_case(rng):
    length = int(rng.integers(5, 12))
    columns = draw_columns(rng, length)
    data = xr.Dataset({name: ("station", values.to_numpy()) for name, values in columns.items()})
    data = data.assign_coords(time=pd.date_range("2001", periods=length if rng.random() < 0.5 else 3))
    for number in range(3):
        axes = rng.permutation(["station", "time"]).tolist()
        data[f"grid{number}"] = axes, rng.random([data.sizes[axis] for axis in axes])
    data["of_time"] = "time", rng.random(data.sizes["time"])
    if rng.random() < 0.6:
        data = data.assign_coords(station=rng.permutation(length) * 10, lat=("station", rng.random(length)))
    if rng.random() < 0.3:
        data["sky"] = (
            ("time", "station"),
            rng.choice(["fog", "sun"], (data.sizes["time"], length)).astype(object),
        )
    encoding = {
        "score": {"dtype": "i2", "scale_factor": rng.choice([-0.5, 0.5]), "_FillValue": -99},
        "grid0": {"zlib": bool(rng.integers(2))},
    }
    data.to_netcdf(
        "in.h5", engine="netcdf4", encoding=encoding, unlimited_dims=["station"][: rng.integers(2)]
    )

    def read(path):
        return xr.load_dataset(path, engine="netcdf4")

    def compare(order):
        found = read("out.h5")
        for variable in found.variables.values():
            variable.attrs.pop("rowsort", None)
        if "rank" in found.dims:  # --top gives that to an axis without a coordinate
            found = found.drop_vars("rank").rename_dims(rank="station")
        xr.testing.assert_identical(found, read("in.h5").isel(station=order))

    return Case(columns, lambda name: name, lambda: read("out.h5")["uid"].to_numpy(), compare)


def pandas_case(rng):
    length = int(rng.integers(5, 12))
    frame = draw_columns(rng, length)
    frame.index = [
        rng.permutation(length),
        pd.date_range("2001", periods=length),
        pd.MultiIndex.from_arrays([rng.integers(0, 2, length), rng.permutation(length)], names=["a", "b"]),
    ][rng.integers(3)]
    if rng.random() < 0.6:
        frame.loc[rng.random(length) < 0.3, "word"] = np.nan
        frame["kind"] = pd.Categorical(rng.choice(["T", "B", None], length), ["T", "B"])
        frame.to_hdf("in.h5", key="frame", format="table", data_columns=True)
        columns, path = frame, "frame/table/{}"
    else:
        frame = frame[["score", "uid", "word"][: 3 if rng.random() < 0.2 else 2]]
        frame.to_hdf("in.h5", key="frame")
        columns, path = frame[["score"]], "frame/block0_values[0]"

    def compare(order):
        pd.testing.assert_frame_equal(
            pd.read_hdf("out.h5"), pd.read_hdf("in.h5").iloc[order], check_freq=False
        )

    return Case(columns, path.format, lambda: pd.read_hdf("out.h5")["uid"], compare)
