"""Random inputs, with the options that sort them."""

import numpy as np
from matrices import FLOAT_TYPES, INTEGER_TYPES, awkward


def draw_storage(draw, shape):
    if draw.random() < 0.4 or 0 in shape:
        return {}
    storage = {"chunks": tuple(draw.randint(1, side + 2) for side in shape), "maxshape": (None,) * len(shape)}
    if draw.random() < 0.5:
        storage = {"chunks": tuple(min(pair) for pair in zip(storage["chunks"], shape, strict=True))}
    filters = {"compression": draw.choice([None, "gzip", "lzf"]), "shuffle": draw.random() < 0.5}
    return {**storage, **filters, "fletcher32": draw.random() < 0.2}


def draw_rows(draw, file):
    """The key's shape, and the options that say where its rows are."""
    if draw.random() < 0.65:
        rank = draw.randint(1, 4)
        shape = tuple(draw.randint(1, [0, 3000, 70, 17, 8][rank]) for _ in range(rank))
        return shape, ["--axis", draw.randrange(-rank, rank)]
    lengths = [
        draw.choice([0, 1, draw.randint(0, 12), draw.randint(0, 300)]) for _ in range(draw.randint(1, 60))
    ]
    ends = np.cumsum([0] * draw.randint(0, 1) + lengths).astype(draw.choice(["i4", "u2", ">i8", "u8"]))
    file.create_dataset("ends", data=ends, **draw_storage(draw, ends.shape))
    return (int(ends[-1]),), ["--offsets", "ends"]


def draw_long_rows(draw, file):
    """Like draw_rows, but some row has more than 5,000 elements."""
    length = draw.randint(5_001, draw.choice([6_000, 30_000]))
    if draw.random() < 0.7:
        shape = [draw.randint(1, 3) for _ in range(draw.choice([0, 0, 1, 2]))]
        axis = draw.randint(0, len(shape))
        shape.insert(axis, length)
        return tuple(shape), ["--axis", axis]
    lengths = [length, *(draw.choice([0, 1, 9, 300, 2_000]) for _ in range(draw.randint(0, 9)))]
    draw.shuffle(lengths)
    file.create_dataset("ends", data=np.cumsum([0] * draw.randint(0, 1) + lengths))
    return (sum(lengths),), ["--offsets", "ends"]


def draw_job(draw, file, rows=draw_rows):
    shape, options = rows(draw, file)

    def add(name, more_axes=()):
        dtype = draw.choice("<>") + draw.choice(INTEGER_TYPES + FLOAT_TYPES)
        data = awkward(shape + more_axes, dtype, draw.getrandbits(32))
        if not more_axes and draw.random() < 0.2:
            data, name = np.rec.fromarrays([awkward(shape, "u1"), data], names="pad,x"), f"{name}/x"
        file.create_dataset(name.removesuffix("/x"), data=data, **draw_storage(draw, data.shape))
        return name

    for k in range(draw.choice([1, 1, 2, 3])):
        key = add(f"g/key{k}", (3,)) + "[1]" if draw.random() < 0.2 else add(f"g/key{k}")
        options += [draw.choice(["--key", "--key-desc"]), key]
    for f in range(draw.choice([0, 0, 1, 3])):
        options += ["--carry", add(f"g/field{f}", draw.choice([(), (), (2,), (3, 2)])).removesuffix("/x")]
    choices = [
        ["--indices", "order"],
        ["--top", draw.randint(1, draw.choice([20, 20, max(shape) + 1]))],
        ["--missing", "1"],
        ["--only"],
        ["--to-soa"],
        ["--shards"],
        ["--compress", draw.choice(["none", "gzip:1"])],
    ]
    options += [word for choice in choices if draw.random() < 0.3 for word in choice]
    return [*options, "--batch-size", draw.choice([100, 1000, 10_000]), "--verify"]
