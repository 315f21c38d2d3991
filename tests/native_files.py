"""Small files of each format, written by its own library where it has one, and what its reader shows of them.

Each `*_records` function gives a value that a sort of whole records leaves as it was.
"""

from datetime import UTC, datetime

import h5py
import numpy as np


def write(datasets, attributes=None, path="in.h5", **options):
    """`attributes` maps a path to those of its object. A group is made where there is none."""
    with h5py.File(path, "w", **options) as file:
        for name, values in datasets.items():
            file[name] = values
        for name, values in (attributes or {}).items():
            (file[name] if name in file else file.create_group(name)).attrs.update(values)


def read(name, path="out.h5"):
    with h5py.File(path) as file:
        return file[name][()].tolist()


def rows_of(path, *names, axis=0):
    """The records that these datasets hold together along one axis, in no particular order."""
    with h5py.File(path) as file:
        columns = [np.moveaxis(file[name][()], axis, 0) for name in names]
    return sorted(
        repr([value.tolist() for value in map(np.asarray, row)]) for row in zip(*columns, strict=True)
    )


def uneven_rows_of(path, ends, *names):
    """Each uneven row's elements, in no particular order. `ends` may name a member as (dataset, member)."""
    with h5py.File(path) as file:
        cuts = file[ends[0]][ends[1]] if isinstance(ends, tuple) else file[ends][()]
        elements = [repr(row) for row in zip(*(file[name][()].tolist() for name in names), strict=True)]
    return [sorted(elements[a:b]) for a, b in zip([0, *cuts[:-1]], cuts, strict=True)]


def write_cells(path="in.h5", cells=6, genes=6, sparse=False):
    """Square by default, and with as many categories as cells, so that no shape gives the answer away."""
    import anndata
    import pandas as pd
    import scipy.sparse

    rng = np.random.default_rng(1)
    values = rng.integers(0, 4, (cells, genes)).astype("f4")
    obs = pd.DataFrame(
        {
            "batch": pd.Categorical([f"b{n}" for n in rng.permutation(cells)]),
            "kind": pd.Categorical((["T", None, "B"] * cells)[:cells], ["T", "B"]),
            "reads": pd.array(([3, None, -2, 0] * cells)[:cells], dtype="Int32"),
            "score": rng.normal(size=cells),
        },
        index=[f"cell{n}" for n in range(cells)],
    )
    var = pd.DataFrame({"mean": rng.normal(size=genes)}, index=[f"gene{n}" for n in range(genes)])
    anndata.AnnData(
        scipy.sparse.csr_matrix(values) if sparse else values,
        obs,
        var,
        obsm={"pca": rng.normal(size=(cells, 5))},
        obsp={"distances": rng.random((cells, cells))},
        uns={"weights": rng.random(cells)},
    ).write_h5ad(path)


def cell_records(path):
    import anndata
    import scipy.sparse

    data = anndata.read_h5ad(path)
    data = data[data.obs_names.sort_values(), data.var_names.sort_values()]
    raw = data.raw[:, data.raw.var_names.sort_values()] if data.raw else None
    slots = {"X": {"": data.X}} | {n: getattr(data, n) for n in ["layers", "obsm", "obsp", "varm", "varp"]}
    slots["raw"] = {"": raw.X, **raw.varm} if raw else {}
    found = {"obs": data.obs.to_csv(), "var": data.var.to_csv(), "raw": raw and raw.var.to_csv()}
    for slot, matrices in slots.items():
        for name, values in matrices.items():
            found[slot, name] = repr(
                np.asarray(values.toarray() if scipy.sparse.issparse(values) else values).tolist()
            )
    return found


def write_units(path="in.h5"):
    import pynwb

    file = pynwb.NWBFile("units", "1", datetime(2020, 1, 1, tzinfo=UTC))
    file.add_unit_column("amplitudes", "of the spikes", index=True)
    file.add_unit_column("quality", "of the unit")
    for number, times in [(7, [3.0, 1, 2]), (2, []), (5, [9.0, 4, 8, 5]), (1, [6.0])]:
        file.add_unit(id=number, spike_times=times, amplitudes=[10 * t for t in times], quality=number / 10)
    for start in [4.0, 0.0, 2.0]:
        file.add_trial(start, start + 1)
    samples = np.arange(32.0)[::-1].reshape(4, 8)
    file.add_acquisition(pynwb.TimeSeries("signal", samples, "V", timestamps=[0.0, 1, 2, 3]))
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(file)


def read_units(path="out.h5"):
    """Each unit's id, quality, and spikes with their amplitudes."""
    import pynwb

    with pynwb.NWBHDF5IO(path) as io:
        units = io.read().units.to_dataframe()
    return [
        (unit.Index, unit.quality, list(zip(unit.spike_times, unit.amplitudes, strict=True)))
        for unit in units.itertuples()
    ]


def unit_records(path):
    trials = rows_of(path, *(f"intervals/trials/{name}" for name in ["id", "start_time", "stop_time"]))
    units = sorted((number, quality, sorted(spikes)) for number, quality, spikes in read_units(path))
    return units, trials, read("acquisition/signal/data", path)


def write_snapshot(path="in.h5", seed=0, files=1, cells=False):
    """Two types with as many particles, as Gadget and SWIFT write them."""
    rng = np.random.default_rng(seed)
    datasets = {"Cells/Counts/PartType1": [4, 4], "Cells/OffsetsInFile/PartType1": [0, 4]} if cells else {}
    for kind in ["PartType0", "PartType1"]:
        datasets[f"{kind}/ParticleIDs"] = rng.permutation(8) * files + seed
        datasets |= {f"{kind}/{name}": rng.random((8, 3)) for name in ["Coordinates", "Velocities"]}
    write(datasets, {"Header": {"NumPart_ThisFile": [8, 8, 0], "NumFilesPerSnapshot": files}}, path)


def particle_records(path):
    names = ["ParticleIDs", "Coordinates", "Velocities"]
    return [rows_of(path, *(f"PartType{kind}/{name}" for name in names)) for kind in [0, 1]]


SPECIES = "data/0/particles/electrons"


def write_species(path="in.h5"):
    """openPMD, with a constant record, patches, and a second species of the same size."""
    rng = np.random.default_rng(2)
    datasets = {f"{SPECIES}/particlePatches/numParticles": np.ones(5, "u8")}
    for species in [SPECIES, "data/0/particles/ions"]:
        datasets[f"{species}/id"] = rng.permutation(5)
        datasets |= {f"{species}/{r}/{c}": rng.random(5) for r in ["position", "momentum"] for c in "xy"}
    attributes = {
        "/": {"openPMD": np.bytes_("1.1.0"), "particlesPath": np.bytes_("particles/")},
        f"{SPECIES}/mass": {"value": 1.0, "shape": np.array([5], "u8")},
    }
    write(datasets, attributes, path)


def species_records(path):
    names = ["id", "position/x", "position/y", "momentum/x", "momentum/y"]
    return [rows_of(path, *(f"data/0/particles/{s}/{n}" for n in names)) for s in ["electrons", "ions"]]


def write_frame(path="in.h5", form="fixed"):
    """As many rows as columns."""
    import pandas as pd

    values = np.random.default_rng(3).random((6, 6))
    frame = pd.DataFrame(values, [4, 0, 5, 2, 1, 3], list("abcdef"))
    frame.to_hdf(path, key="frame", mode="w", format=form)


def frame_records(path):
    import pandas as pd

    return pd.read_hdf(path).sort_index().to_csv()


def write_stations(path="in.h5"):
    """CF's contiguous ragged array."""
    import netCDF4

    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("station", 3)
        file.createDimension("obs", 7)
        file.createVariable("row_size", "i4", ["station"])[:] = [3, 1, 3]
        file["row_size"].sample_dimension = "obs"
        file.createVariable("station_id", "i4", ["station"])[:] = [30, 10, 20]
        file.createVariable("time", "f8", ["obs"])[:] = [5, 3, 4, 1, 9, 2, 0]
        file.createVariable("rain", "f4", ["obs"])[:] = np.arange(7)


def station_records(path):
    import netCDF4

    with netCDF4.Dataset(path) as file:
        rows = np.split(np.c_[file["time"][:], file["rain"][:]], np.cumsum(file["row_size"][:])[:-1])
        return {int(n): sorted(row.tolist()) for n, row in zip(file["station_id"][:], rows, strict=True)}


def write_grid(path="in.h5"):
    import xarray

    rng = np.random.default_rng(4)
    xarray.Dataset(
        {
            "wind": (["time", "y", "x"], rng.random((6, 5, 5))),
            "time_bnds": (["time", "side"], np.arange(12.0).reshape(6, 2)),
        },
        {
            "time": ("time", np.arange(6), {"units": "days since 2020-01-01"}),
            "lat": (["y", "x"], rng.random((5, 5)), {"units": "degrees_north"}),
        },
    ).to_netcdf(path, engine="netcdf4")


def grid_records(path):
    import xarray

    with xarray.open_dataset(path, engine="netcdf4") as file:
        return np.sort(file["wind"].values, axis=0).tolist()
