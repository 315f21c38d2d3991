"""Seeded random jobs that pad or find quantiles or ranks, and what NumPy and SciPy say they give."""

import dataclasses
import warnings

import h5py
import numpy as np
from scipy.stats import rankdata

PICKING_METHODS = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
METHODS = [*PICKING_METHODS, "linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf"]
METHODS += ["hazen", "weibull", "median_unbiased", "normal_unbiased"]
TIES = ["average", "min", "max", "dense", "ordinal"]
FILL = -99


def quantiles_of(row, quantiles, method="linear"):
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.nanquantile(np.append(row.astype("f8"), np.nan), quantiles, method=method)


def ranks_of(row, ties="average"):
    ranks = np.full(len(row), np.nan)
    ranks[~np.isnan(row)] = rankdata(row[~np.isnan(row)], ties)
    return ranks


def padded(row, width, value):
    return np.concatenate(
        [row[:width], np.full((max(0, width - len(row)), *row.shape[1:]), value, row.dtype)]
    )


@dataclasses.dataclass
class Job:
    """`options` should turn in.h5 into a file that has the datasets of `expected`."""

    options: list
    expected: dict

    def check(self, path="out.h5"):
        with h5py.File(path) as file:
            for name, wanted in self.expected.items():
                np.testing.assert_array_equal(
                    file[name][...], wanted, f"{name} of {self.options}", strict=True
                )


class EvenRows:
    def __init__(self, random, length):
        self.shape = [int(side) for side in random.choice([1, 2, 5], random.integers(0, 3))]
        self.axis = int(random.integers(len(self.shape) + 1))
        self.others = tuple(self.shape)
        self.shape.insert(self.axis, length)
        self.longest, self.datasets, self.options = length, {}, ["--axis", self.axis]

    def split(self, data):
        last = len(self.shape) - 1
        return list(
            np.moveaxis(data, self.axis, last).reshape(-1, *np.moveaxis(data, self.axis, last).shape[last:])
        )

    def stack(self, rows):
        return np.moveaxis(np.reshape(rows, (*self.others, *rows[0].shape)), len(self.others), self.axis)

    join = stack


class UnevenRows:
    def __init__(self, random, length):
        form = random.choice(["offsets", "ends", "counts", "group-by"])
        lengths = random.choice([1, 2, 9, 40] if form == "group-by" else [0, 1, 2, 9, 40], 30)
        lengths[random.integers(30, size=2)] = length
        lengths[0] = max(1, lengths[0])
        self.ends = np.cumsum(lengths)
        self.shape, self.longest = [int(self.ends[-1])], int(lengths.max())
        stored = {
            "offsets": np.append(0, self.ends),
            "ends": self.ends,
            "counts": lengths,
            "group-by": np.repeat(np.arange(30, 0, -1), lengths),
        }
        self.datasets = {"rows": stored[form].astype("i4")}
        self.options = ["--offsets" if form == "ends" else f"--{form}", "rows"]

    def split(self, data):
        return np.split(data, self.ends[:-1])

    stack = staticmethod(np.stack)
    join = staticmethod(np.concatenate)


def random_keys(random, shape):
    """Returns the stored numbers, their attributes, and what they stand for."""
    dtype = np.dtype(random.choice(["f4", ">f4", "f8", "f2", "i2", ">i4", "i8"]))
    spread = random.choice([3, 90])
    stored = random.uniform(-spread, spread, shape)
    stored = (stored.round() if spread == 3 else stored).astype(dtype)
    gaps = random.random(shape) < random.choice([0, 0.01, 0.6, 1], p=[0.3, 0.3, 0.35, 0.05])
    attributes = {"_FillValue": dtype.type(FILL)} if dtype.kind == "i" or random.random() < 0.5 else {}
    stored[gaps] = FILL if attributes else np.nan
    values = np.where(gaps, np.nan, stored.astype("f8"))
    if random.random() < 0.3:
        attributes |= {"scale_factor": random.choice([0.1, -0.3]), "add_offset": 7.7}
        values = values * attributes["scale_factor"] + 7.7
    return stored, attributes, values


def random_job(seed, result, length):
    """Writes in.h5. `result` is "pad", "quantiles" or "ranks", and `length` that of the longest row."""
    random = np.random.default_rng(seed)
    rows = (UnevenRows if seed % 2 else EvenRows)(random, length)
    stored, attributes, values = random_keys(random, rows.shape)
    tag = random.integers(0, 200, (*rows.shape, 2), "u1")
    chunks = tuple(
        int(random.integers(1 + side // 20, side + 1)) if side < 99 else int(random.integers(30, 99))
        for side in rows.shape
    )
    storage = {"chunks": chunks, "compression": "gzip"} if random.random() < 0.5 else {}
    with h5py.File("in.h5", "w") as file:
        file.create_dataset("keys", data=stored, **storage).attrs.update(attributes)
        file.update(rows.datasets, tag=tag)
    descending = result != "quantiles" and random.random() < 0.5
    value_rows = rows.split(-values if descending else values)
    options = ["--key-desc" if descending else "--key", "keys", *rows.options]
    options += [[], [], ["--only"], ["--shards"], ["--compress", "gzip:1"], ["--only", "--shards"]][
        random.integers(6)
    ]
    if result == "quantiles":
        quantiles, method = [0.5, 1, 0, *random.random(3).tolist(), 0.25], random.choice(METHODS)
        dtype = "f4" if stored.dtype.kind == "f" and stored.itemsize <= 4 else "f8"
        found = rows.stack([quantiles_of(row, quantiles, method) for row in value_rows])
        if stored.dtype == "i8" and method in PICKING_METHODS and "scale_factor" not in attributes:
            found, dtype = np.nan_to_num(found, nan=FILL), "i8"
        expected = {"keys": found.astype(dtype)}
        return Job(
            [*options, "--quantiles", ",".join(map(repr, quantiles)), "--quantile-method", method], expected
        )
    if result == "ranks":
        ties = random.choice(TIES)
        expected = {"ranks": rows.join([ranks_of(row, ties) for row in value_rows]).astype("f4")}
        return Job(
            [*options, "--write-ranks", "ranks", "--ties", ties],
            expected | ({} if "--only" in options else {"keys": stored, "tag": tag}),
        )
    width = int(random.choice([3, 60, 500] if seed % 2 else [3, length // 2 + 1, length, 2 * length + 5]))
    orders = [np.argsort(row, kind="stable").astype("i4") for row in value_rows]

    def moved(data, value):
        pairs = zip(rows.split(data), orders, strict=True)
        return rows.stack([padded(row[order], width, value) for row, order in pairs]).astype(data.dtype)

    expected = {
        "keys": moved(stored, attributes.get("_FillValue", 0)),
        "tag": moved(tag, 255),
        "order": rows.stack([padded(order, width, -1) for order in orders]),
        "real": moved(np.ones(rows.shape, bool), False),
    }
    return Job(
        [
            *options,
            "--carry",
            "tag",
            "--indices",
            "order",
            "--top",
            width,
            "--pad",
            "tag=255",
            "--mask",
            "real",
        ],
        expected,
    )
