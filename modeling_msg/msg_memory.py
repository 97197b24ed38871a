"""Two process-wide defaults that suit fixed shapes, and not a model whose every batch has new ones."""

import os
from functools import cache

import torch


@cache
def prepare_for_changing_shapes() -> None:
    # oneDNN keeps code and buffers for its last 1,024 shapes, twice over, and a training run would grow by gigabytes.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "192")
    # glibc returns each step's tensors to the system, only to fault them in again at the next. Its thresholds follow
    # the largest block yet freed, up to 32 MiB. This one is never touched, so it costs nothing.
    torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")
