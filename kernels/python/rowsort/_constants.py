"""The enumerations of rowsort.h."""

from typing import Literal, get_args

_TYPE_NAMES = "int32 uint32 int64 uint64 int16 uint16 int8 uint8 float32 float64 float16 bfloat16".split()  # noqa: SIM905
TYPES = {name: number for number, name in enumerate(_TYPE_NAMES)}
INDEX_TYPES = {name: TYPES[name] for name in ("int32", "int64")}
RANK_TYPES = {name: TYPES[name] for name in ("float32", "float64")}
QuantileMethod = Literal[
    "linear",
    "lower",
    "higher",
    "nearest",
    "midpoint",
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]
QUANTILE_METHODS = {name: number for number, name in enumerate(get_args(QuantileMethod))}
PICKING_METHODS = {"lower", "higher", "nearest", "inverted_cdf", "closest_observation"}
TIES = {"average": 0, "min": 1, "max": 2, "dense": 3, "ordinal": 4}

# How the library sorts a dtype: as which of its types, and whether NaT is a gap.
KeyType = tuple[int, bool]
KEY_TYPES: dict[str, KeyType] = {name: (number, False) for name, number in TYPES.items()}
KEY_TYPES["bool"] = KEY_TYPES["uint8"]
KEY_TYPES["datetime64"] = KEY_TYPES["timedelta64"] = (TYPES["int64"], True)
