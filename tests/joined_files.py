"""Sets of files as their formats' own writers save them, for the tests of --concat."""

import os

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.sparse
import xarray
from harness import refused, run
from snapshots import CPU, against


def join(paths, output, *options, **how):
    """Returns the warnings. The outputs have passed `verify`, with their inputs and without."""
    options = options if "--stack" in options else ("--concat", *options)
    result = run("sort", *paths, "-o", output, *options, *CPU, "--quiet", **how)
    outputs = [output + path for path in paths] if output.endswith("/") else [output]
    run("verify", *outputs, "--recorded", *against(paths))
    if "--only" not in options or "--write-ranks" not in options:
        run("verify", *outputs, "--recorded")
    return result.stderr


def join_either(paths, folder, *options, **how):
    """Returns the outputs: one for each input, or one for all."""
    output = "sorted/" if folder else "all." + paths[0].split(".")[-1]
    join(paths, output, *options, **how)
    return [output + path for path in paths] if folder else [output]


def refusal(paths, output, *options):
    """The message, which names two of the files."""
    os.makedirs(os.path.dirname(output) or ".", exist_ok=True)
    message = refused("sort", *paths, "-o", output, "--concat", *options, *CPU)
    assert sum(path in message for path in paths) == 2, message
    return message


def saved(*datasets, encodings=None):
    paths = [f"{i}.nc" for i in range(len(datasets))]
    for i, (path, dataset) in enumerate(zip(paths, datasets, strict=True)):
        dataset.to_netcdf(path, encoding=encodings[i] if encodings else None)
    return paths


def weather(start, steps=5, lat=(-10.1, 0.2, 10.3), step="D"):
    random = np.random.default_rng(int(start[:4]))
    time = pd.date_range(start, periods=steps, freq=step)
    variables = {
        "tas": (("time", "lat"), random.normal(280, 5, (steps, len(lat))), {"units": "K"}),
        "wind": (("lat", "time"), random.random((len(lat), steps))),
        "index": ("time", random.random(steps)),
        "time_bnds": (("time", "bnds"), np.stack([time, time + pd.Timedelta(1, step)], 1)),
        "height": ("lat", np.array(lat) * 2),
    }
    dataset = xarray.Dataset(
        variables, {"time": ("time", time, {"bounds": "time_bnds"}), "lat": np.array(lat)}
    )
    dataset["time"].encoding["units"] = f"{'days' if step == 'D' else 'hours'} since {start}"
    return dataset.assign_attrs(history=f"made for {start}")


def along_time(paths):
    datasets = [xarray.load_dataset(path) for path in paths]
    return xarray.concat(
        datasets, "time", data_vars="minimal", coords="minimal", compat="override", join="exact"
    )


def assert_identical(found, wanted):
    """But for the attribute that records the sort."""
    for variable in found.variables.values():
        variable.attrs.pop("rowsort", None)
    xarray.testing.assert_identical(found, wanted)


def cells(tag, count=6, genes="ABCD", kinds=("T", "B"), sparse=True):
    random = np.random.default_rng(ord(tag))
    counts = random.poisson(1, (count, len(genes))).astype("f4")
    obs = pd.DataFrame(
        {
            "kind": pd.Categorical([kinds[i % len(kinds)] for i in range(count)], kinds),
            "score": np.random.default_rng(ord(tag)).random(count),
            "reads": pd.array([None if i % 3 == 0 else 100 + i for i in range(count)], "Int64"),
        },
        index=[f"{tag}{i}" for i in range(count)],
    )
    var = pd.DataFrame({"symbol": [gene.lower() for gene in genes]}, index=list(genes))
    data = anndata.AnnData(scipy.sparse.csr_matrix(counts) if sparse else counts, obs, var, {"sample": tag})
    data.obsm["pca"] = random.random((count, 2))
    data.varm["loadings"] = np.array([[ord(gene[-1]), 1.0] for gene in genes])
    data.layers["twice"] = 2 * counts
    return data


def saved_cells(*tables):
    paths = [f"{i}.h5ad" for i in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        table.write_h5ad(path)
    return paths


def assert_same_cells(found, wanted):
    pd.testing.assert_frame_equal(found.obs, wanted.obs, check_categorical=False, check_like=True)
    pd.testing.assert_frame_equal(found.var, wanted.var)
    for layer in (None, *wanted.layers):
        pd.testing.assert_frame_equal(found.to_df(layer), wanted.to_df(layer))
    for slot in ("obsm", "varm"):
        assert set(getattr(found, slot)) == set(getattr(wanted, slot))
        for name, values in getattr(wanted, slot).items():
            assert np.array_equal(getattr(found, slot)[name], values)


def by_score(*tables):
    genes = tables[0].var_names
    whole = anndata.concat([table[:, genes] for table in tables], merge="same")
    return whole[np.argsort(whole.obs["score"].values)].copy()


def write_particles(path, counts, totals, files, **header):
    """A file of a Gadget snapshot. It has no group for a type that it has none of."""
    random = np.random.default_rng(list(path.encode()))
    with h5py.File(path, "w") as file:
        file.create_group("Header").attrs.update(
            {"NumPart_ThisFile": np.array(counts, "i4"), "NumPart_Total": np.array(totals, "u4")}
            | {"NumPart_Total_HighWord": np.zeros(len(counts), "u4"), "NumFilesPerSnapshot": files}
            | {"Time": 1.0, "BoxSize": 25.0, "MassTable": np.ones(len(counts))}
            | header
        )
        for kind, count in enumerate(counts):
            if count:
                file[f"PartType{kind}/ParticleIDs"] = random.integers(0, 1 << 40, count, "u8")
                file[f"PartType{kind}/Coordinates"] = random.random((count, 3))
    return path


def write_loom(path, count, genes="ABCD"):
    random = np.random.default_rng(list(path.encode()))
    matrix = np.array([[ord(gene)] for gene in genes], "f4") + random.integers(0, 9, (len(genes), count)) / 16
    columns = {"CellID": np.array([f"{path}{i}" for i in range(count)]), "score": random.random(count)}
    import loompy  # it takes seconds

    loompy.create(path, matrix, {"Gene": np.array(list(genes))}, columns)
    return path


def write_tenx(path, count, genes="ABC"):
    dense = np.array([[ord(gene) * 100 + cell for cell in range(count)] for gene in genes], "i4")
    matrix = scipy.sparse.csc_matrix(dense * (np.arange(dense.size).reshape(dense.shape) % 4 > 0))
    with h5py.File(path, "w") as file:
        group = file.create_group("matrix")
        group.update(data=matrix.data, indices=matrix.indices.astype("i8"), indptr=matrix.indptr.astype("i8"))
        group["shape"] = np.array(matrix.shape, "i4")
        group["barcodes"] = np.array([f"{count - cell}{path[0]}" for cell in range(count)], "S18")
        group["features/id"] = np.array(list(genes), "S4")
        group["features/feature_type"] = np.array(["Gene Expression"] * len(genes), "S")
    return path


def read_tenx(path):
    with h5py.File(path) as file:
        group = file["matrix"]
        parts = (group["data"][:], group["indices"][:], group["indptr"][:])
        matrix = scipy.sparse.csc_matrix(parts, group["shape"][:]).toarray()
        return pd.DataFrame(matrix.T, group["barcodes"][:], group["features/id"][:])


def plates(count=7, genes=("ABCDE", "FCAB", "BACGF")):
    """No two have the same genes, categories, columns, layers, embeddings or types of indices."""
    parts = [cells(chr(97 + i), count + i, names, ("T", f"B{i}")) for i, names in enumerate(genes)]
    for i, part in enumerate(parts):
        rows = np.arange(part.n_obs)
        part.raw = cells("r", part.n_obs, [*part.var_names, f"raw{i}"])
        part.obsm["pca"] = np.random.default_rng(i).random((part.n_obs, 2 + i % 2))
        part.layers["counts"] = part.X.toarray().astype("i4")
        part.obs["batch"] = [f"{i}-{row if i % 2 else 0}" for row in rows]  # strings, or a categorical
        if i % 3 == 0:
            part.obs["age"], part.obs["doublet"] = rows, rows % 2 == 0
        if i % 3 == 1:
            part.X.indices, part.X.indptr = part.X.indices.astype("i8"), part.X.indptr.astype("i8")
            part.obs["reads"], part.obs["well"] = rows, [f"w{row}" for row in rows]
            part.layers["spliced"] = 3 * part.X
            part.obsm["antibodies"] = pd.DataFrame({"cd4": rows / 2}, part.obs_names)
        if i % 3 == 2:
            part.obs["donor"] = pd.Categorical(rows % 2, ordered=True)
            part.obsm["umap"] = np.ones((part.n_obs, 2), "f4")
    return parts


def values_of(table):
    """As a frame of objects, in which all kinds of gap are alike."""
    table = table.toarray() if scipy.sparse.issparse(table) else table
    return pd.DataFrame(table).astype(object).reset_index(drop=True).fillna("gap")


def assert_like_concat(outputs, paths, how):
    """The outputs together hold the cells of anndata.concat, in any order, and each has all its genes."""
    inputs, results = ([anndata.read_h5ad(path) for path in group] for group in (paths, outputs))
    wanted = anndata.concat(inputs, join=how)
    genes = [
        gene
        for gene in dict.fromkeys(g for part in inputs for g in part.var_names)
        if gene in wanted.var_names
    ]
    assert sorted(name for found in results for name in found.obs_names) == sorted(wanted.obs_names)
    for found in results:
        assert list(found.var_names) == genes
        found = found[::-1].copy()  # SciPy cannot do that with every pair of index types
        part = wanted[list(found.obs_names), genes]
        assert (set(found.layers), set(found.obsm)) == (set(part.layers), set(part.obsm))
        pairs = [(found.obs, part.obs), (found.X, part.X)]
        pairs += [(found.layers[name], part.layers[name]) for name in part.layers]
        pairs += [(found.obsm[name], part.obsm[name]) for name in part.obsm]
        if wanted.raw:
            assert set(found.raw.var_names) == set(part.raw.var_names)
            pairs.append((found.raw.X, part.raw[:, found.raw.var_names].X))
        for ours, theirs in pairs:
            if scipy.sparse.issparse(theirs):
                assert scipy.sparse.issparse(ours) and (ours != theirs).nnz == 0
            elif isinstance(theirs, pd.DataFrame):
                pd.testing.assert_frame_equal(
                    values_of(ours), values_of(theirs), check_dtype=False, check_like=True
                )
            else:
                np.testing.assert_array_equal(ours, theirs)
