"""The enumerations of rowsort.h."""

_TYPE_NAMES = "int32 uint32 int64 uint64 int16 uint16 int8 uint8 float32 float64 float16 bfloat16".split()  # noqa: SIM905
TYPES = {name: number for number, name in enumerate(_TYPE_NAMES)}
INDEX_TYPES = {name: TYPES[name] for name in ("int32", "int64")}
QUANTILE_METHODS = {"linear": 0, "lower": 1, "higher": 2, "nearest": 3, "midpoint": 4}
TIES = {"average": 0, "min": 1, "max": 2, "dense": 3, "ordinal": 4}

# How the library sorts a dtype: as which of its types, and whether NaT is a gap.
KeyType = tuple[int, bool]
KEY_TYPES: dict[str, KeyType] = {name: (number, False) for name, number in TYPES.items()}
KEY_TYPES["bool"] = KEY_TYPES["uint8"]
KEY_TYPES["datetime64"] = KEY_TYPES["timedelta64"] = (TYPES["int64"], True)
