"""Small files of whole records, written by their formats' own libraries."""

from datetime import UTC, datetime

import h5py
import harness
import numpy as np

TEXT = h5py.string_dtype()


def sort(*options, **how):
    return harness.sort(*options, "--verify", **how)


def write(path="in.h5", chunks=None, **datasets):
    """A double underscore in a name stands for a slash."""
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            values = np.asarray(values)
            storage = (
                {"chunks": (min(chunks, len(values)), *values.shape[1:]), "compression": "gzip"}
                if chunks
                else {}
            )
            strings = {"dtype": TEXT} if values.dtype == object and not values.dtype.metadata else {}
            file.create_dataset(name.replace("__", "/"), data=values, **storage, **strings)


def read(name, path="out.h5"):
    with h5py.File(path) as file:
        return file[name][()]


def texts(values):
    return np.array([value.encode() for value in values], dtype=object)


def rows_of(values, offsets):
    """`offsets` has a leading 0."""
    return [values[a:b].tolist() for a, b in zip(offsets[:-1], offsets[1:], strict=True)]


def random_offsets(rng, rows, longest):
    return np.concatenate([[0], np.cumsum(rng.integers(0, longest + 1, rows))])


def make_cells(cells=60, genes=25, form="csr"):
    import anndata
    import pandas as pd
    import scipy.sparse

    rng = np.random.default_rng(cells)

    def matrix(columns, form):
        values = scipy.sparse.random(cells, columns, 0.3, dtype="f4", random_state=rng)
        return values.toarray() if form == "dense" else values.asformat(form)

    names = [f"cell-{n}" for n in rng.permutation(cells)]
    obs = pd.DataFrame(
        {
            "cell_type": pd.Categorical(rng.choice(["T", "B", "NK", None], cells), ["T", "B", "NK"]),
            "batch": pd.Categorical(rng.permutation(cells).astype(str)),  # as many categories as cells
            "reads": pd.array(rng.choice([1, 2, 3, None], cells), dtype="Int32"),
            "score": rng.normal(size=cells),
            "barcode": [f"{n}-é" for n in rng.permutation(cells)],
        },
        index=names,
    )
    data = anndata.AnnData(
        matrix(genes, form),
        obs=obs,
        var=pd.DataFrame({"mean": rng.random(genes)}, index=[f"gene-{n}" for n in range(genes)]),
        layers={name: matrix(genes, name) for name in ("dense", "csr", "csc")},
        obsm={
            "pca": rng.random((cells, 3)),
            "sparse": matrix(7, "csr"),
            "frame": obs[["cell_type", "score"]],
        },
        obsp={name: matrix(cells, name) for name in ("dense", "csr", "csc")},
        varm={"loadings": rng.random((genes, 3))},
        varp={"links": rng.random((genes, genes))},
        uns={"as_long_as_obs": np.arange(cells)},
    )
    data.raw = data
    return data


def assert_same_cells(found, expected):
    import pandas as pd

    def same(a, b):
        if isinstance(b, pd.DataFrame):
            for name in b.select_dtypes("category"):  # a view drops the categories that it does not use
                a[name] = a[name].cat.set_categories(b[name].cat.categories)
            return pd.testing.assert_frame_equal(a, b, check_frame_type=False)
        assert getattr(a, "format", None) == getattr(b, "format", None)
        np.testing.assert_array_equal(*(m.toarray() if hasattr(m, "toarray") else m for m in (a, b)))

    for slot in ("X", "obs", "var"):
        same(getattr(found, slot), getattr(expected, slot))
    same(found.raw.X, expected.raw.X)
    for slot in ("layers", "obsm", "obsp", "varm", "varp"):
        assert set(getattr(found, slot)) == set(getattr(expected, slot))
        for name in getattr(expected, slot):
            same(getattr(found, slot)[name], getattr(expected, slot)[name])


def write_units(path, units=12):
    import pynwb

    rng = np.random.default_rng(1)
    file = pynwb.NWBFile("units", "test", datetime(2020, 1, 1, tzinfo=UTC))
    device = file.create_device("probe")
    groups = [file.create_electrode_group(f"shank{n}", "", "CA1", device) for n in range(3)]
    for n in range(units):  # as many electrodes as units
        file.add_electrode(group=groups[n % 3], location=f"site {n}")
    file.add_unit_column("depth", "")
    file.add_unit_column("quality", "")
    file.add_unit_column("tags", "", index=True)
    for n in range(units):
        spikes = n * 7 % 5
        file.add_unit(
            spike_times=np.sort(rng.random(spikes)),
            obs_intervals=rng.random((n % 3 + 1, 2)),
            electrodes=rng.choice(units, 2).tolist(),
            electrode_group=groups[n * 2 % 3],
            waveforms=rng.random((spikes + 1, 2, 4)),
            depth=rng.random(),
            quality=["good", "noise", ""][n % 3],
            tags=[f"tag {n}.{t}" for t in range(n % 4 + 1)],
        )
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(file)


def read_units(path):
    import pynwb

    with pynwb.NWBHDF5IO(path, "r") as io:
        units = io.read().units
        plain = ("spike_times", "obs_intervals", "waveforms", "depth", "quality", "tags")
        return [
            {name: np.asarray(units[name][n]).tolist() for name in plain}
            | {
                "id": units.id[n],
                "sites": units["electrodes"][n]["location"].tolist(),
                "group": units["electrode_group"][n].name,
            }
            for n in range(len(units))
        ]
