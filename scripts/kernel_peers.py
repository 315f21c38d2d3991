"""Times PyTorch, FlashInfer, RAFT, CUB's top-k and NumPy on the kernel benchmark's work, and checks them."""

import ctypes
import functools
import importlib
import itertools
import os
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

REPEATS = 7
NUMPY_REPEATS = 3
NUMPY_ELEMENTS = 1 << 22  # one core would take minutes over as many as the GPU gets
QUANTILES = [0.1, 0.5, 0.9]
TORCH_TYPES = {"int8", "int16", "int32", "int64", "uint8", "float16", "bfloat16", "float32", "float64"}
# FlashInfer has two ways to put its results in order. It also brings CUB's DeviceBatchedTopK, which is newer
# than the toolkit's CUB and gives its results in no order.
TOP_K_PEERS = {
    "FlashInfer": {"sorted": True},
    "FlashInfer det.": {"sorted": True, "deterministic": True},
    "CUB top-k": {"sorted": False},
}
RAFT_LIBRARY = os.environ.get("ROWSORT_RAFT")  # built from raft_top_k.cu

Result = dict[str, Any]


class Work(NamedTuple):
    """What a result measured, as the name of its shape says."""

    length: int
    operation: str
    k: int
    axis: int


def work_of(model: Result) -> Work | None:
    """None for work that the peers cannot do, or for keys that this script does not draw."""
    rows, *words = model["shape"].split(":")
    operation, _, k = next((word for word in words if word != "first-axis"), "sort").partition("-")
    if not rows[0].isdigit() or operation == "ranks" or model["keys"] not in ("uniform", "normal"):
        return None
    return Work(model["elements"] // model["rows"], operation, int(k or 0), 0 if "first-axis" in words else 1)


def result_like(model: Result, contestant: str, elements: int, seconds: list[float], right: bool) -> Result:
    median = statistics.median(seconds)
    return model | {
        "contestant": contestant,
        "rows": elements * model["rows"] // model["elements"],
        "elements": elements,
        "milliseconds": median * 1e3,
        "gkeys_per_second": elements / median / 1e9,
        "right": bool(right),
    }


def is_stable_order(ordered: Any, indices: Any, descending: bool) -> bool:
    """Whether keys are in order along each row, and their indices rise where they are equal."""
    left, right = ordered[:, :-1], ordered[:, 1:]
    in_order = left > right if descending else left < right
    return bool((in_order | ((left == right) & (indices[:, :-1] < indices[:, 1:]))).all())


def are_quantiles(found: Any, ordered: Any) -> bool:
    """Whether each lies between the two keys around its place in the sorted rows. For arrays or tensors."""
    places = [quantile * (ordered.shape[1] - 1) for quantile in QUANTILES]
    return all(
        ((ordered[:, int(np.floor(place))] <= values) & (values <= ordered[:, int(np.ceil(place))])).all()
        for place, values in zip(places, found, strict=True)
    )


def flashinfer_top_k(peer: str, keys: Any, k: int) -> Callable[[], Any]:
    os.environ["FLASHINFER_TOPK_ALGO"] = "cub" if peer == "CUB top-k" else "default"
    return functools.partial(importlib.import_module("flashinfer").top_k, keys, k, **TOP_K_PEERS[peer])


def suits_flashinfer(model: Result, work: Work) -> bool:
    is_float = model["type"] in ("float16", "bfloat16", "float32")
    return work.operation == "top" and work.axis == 1 and is_float and work.length <= 1 << 21  # CUB's limit


def raft_top_k(keys: Any, k: int) -> Callable[[], Any]:
    import torch

    select = ctypes.CDLL(RAFT_LIBRARY).raft_top_k
    select.argtypes = [ctypes.c_void_p, *[ctypes.c_int64] * 3, *[ctypes.c_void_p] * 3]
    values, indices = keys.new_empty(len(keys), k), keys.new_empty(len(keys), k, dtype=torch.int32)
    stream = torch.cuda.current_stream().cuda_stream

    def call() -> Any:
        if select(keys.data_ptr(), *keys.shape, k, values.data_ptr(), indices.data_ptr(), stream) != 0:
            raise RuntimeError("RAFT's select_k failed")
        return values, indices

    return call


def suits_raft(model: Result, work: Work) -> bool:
    return work.operation == "top" and work.axis == 1 and model["type"] == "float32"


def time_torch(model: Result, work: Work, top_k_peer: str | None = None) -> Result | None:
    import torch

    if model["type"] not in TORCH_TYPES or (work.operation == "quantiles" and work.length > 1 << 24):
        return None
    dtype = getattr(torch, model["type"])
    if work.operation == "quantiles" and dtype not in (torch.float32, torch.float64):
        return None
    shape = (model["rows"], work.length) if work.axis == 1 else (work.length, model["rows"])
    keys = torch.empty(shape, dtype=dtype, device="cuda")
    if not dtype.is_floating_point:
        keys.random_(torch.iinfo(dtype).min, None)
    elif model["keys"] == "normal":
        keys.normal_()
    else:
        keys.uniform_(-1, 1)
    quantiles = torch.tensor(QUANTILES, dtype=torch.float64, device="cuda").to(dtype)
    calls: dict[str, tuple[str, Callable[[], Any]]] = {
        "sort": ("torch.sort", lambda: keys.sort(dim=work.axis, descending=model["descending"], stable=True)),
        "top": ("torch.topk", lambda: keys.topk(work.k, dim=work.axis)),
        "quantiles": ("torch.quantile", lambda: keys.quantile(quantiles, dim=work.axis)),
    }
    if top_k_peer == "RAFT":
        calls["top"] = (top_k_peer, raft_top_k(keys, work.k))
    elif top_k_peer is not None:
        calls["top"] = (top_k_peer, flashinfer_top_k(top_k_peer, keys, work.k))
    name, call = calls[work.operation]

    # As in the benchmark, the runs are queued back to back, after one that warms up.
    events = [torch.cuda.Event(enable_timing=True) for _ in range(REPEATS + 1)]
    found = call()
    for event in events:
        found = call()
        event.record()
    torch.cuda.synchronize()
    seconds = [start.elapsed_time(end) / 1e3 for start, end in itertools.pairwise(events)]

    rows = keys.movedim(work.axis, 1)
    if work.operation == "quantiles":
        right = are_quantiles(found, rows.sort(dim=1).values)
    else:
        values, indices = (part.movedim(work.axis, 1) for part in found)
        right = torch.equal(rows.gather(1, indices.long()), values)
        if name == "CUB top-k":
            values = values.sort(dim=1, descending=True).values
        right = right and (
            is_stable_order(values, indices, model["descending"])
            if work.operation == "sort"
            else torch.equal(values, rows.sort(dim=1, descending=True).values[:, : work.k])
        )
    return result_like(
        model | {"index_bits": 32 if name == "RAFT" else 64}, name, keys.numel(), seconds, right
    )


def numpy_top_k(keys: Any, k: int, axis: int) -> tuple[Any, Any]:
    length = keys.shape[axis]
    indices = np.argpartition(keys, length - k, axis=axis).take(range(length - k, length), axis=axis)
    order = np.flip(np.argsort(np.take_along_axis(keys, indices, axis), axis=axis), axis)
    indices = np.take_along_axis(indices, order, axis)
    return np.take_along_axis(keys, indices, axis), indices


def numpy_sort(keys: Any, axis: int, with_indices: bool) -> tuple[Any, Any]:
    if not with_indices:
        return np.sort(keys, axis=axis), None
    indices = np.argsort(keys, axis=axis)  # its fastest, which is not stable
    return np.take_along_axis(keys, indices, axis), indices


def time_numpy(model: Result, work: Work) -> Result | None:
    """On a sample of the rows. A longer row is timed once, and one of over 2^24 keys is left out."""
    if (
        model["type"] == "bfloat16"
        or work.length > 1 << 24
        or (work.operation == "sort" and model["descending"])
    ):
        return None
    count = max(1, min(model["elements"], NUMPY_ELEMENTS) // work.length)
    shape = (count, work.length) if work.axis == 1 else (work.length, count)
    random, dtype = np.random.default_rng(0), np.dtype(model["type"])
    keys: Any
    if dtype.kind != "f":
        keys = np.frombuffer(random.bytes(count * work.length * dtype.itemsize), dtype).reshape(shape)
    else:
        keys = (
            random.normal(size=shape) if model["keys"] == "normal" else random.uniform(-1, 1, shape)
        ).astype(dtype)
    calls: dict[str, Callable[[], Any]] = {
        "sort": lambda: numpy_sort(keys, work.axis, model["indices"]),
        "top": lambda: numpy_top_k(keys, work.k, work.axis),
        "quantiles": lambda: np.quantile(keys, QUANTILES, axis=work.axis),
    }
    seconds = []
    for _ in range(NUMPY_REPEATS if work.length < NUMPY_ELEMENTS else 1):
        start = time.perf_counter()
        found = calls[work.operation]()
        seconds.append(time.perf_counter() - start)

    ordered = np.sort(np.moveaxis(keys, work.axis, 1), axis=1)
    if work.operation == "quantiles":
        right = are_quantiles(found, ordered)
    else:
        values = np.moveaxis(found[0], work.axis, 1)
        right = np.array_equal(values, ordered[:, ::-1][:, : work.k] if work.operation == "top" else ordered)
    return result_like(model | {"index_bits": 64}, "NumPy", keys.size, seconds, right)
