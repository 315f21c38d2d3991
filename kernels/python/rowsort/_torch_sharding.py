"""Tells DTensor that each row must lie whole on one rank. This module is imported when the first is seen."""

from typing import Any

import torch
from torch.distributed.tensor import Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding


def _register(operator: Any, output_count: int) -> None:
    def placements(x: Any, *others: Any) -> list[tuple[list[Any], list[Any]]]:
        dim = others[-2] % max(x.ndim, 1)
        choices = [Replicate(), *(Shard(other) for other in range(x.ndim) if other != dim)]
        return [([choice] * output_count, [choice, *[None] * len(others)]) for choice in choices]

    register_sharding(operator)(placements)


_register(torch.ops.rowsort.sort.default, 2)
_register(torch.ops.rowsort.argsort.default, 1)
_register(torch.ops.rowsort.topk.default, 2)
