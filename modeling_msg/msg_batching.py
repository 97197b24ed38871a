"""Cut work into batches of like length, and give each CPU core batches of its own.

Like lengths waste little on padding, and the LSTMs' operations are too small for several cores to share one.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")

# A CPU's largest batch. More would fall out of the cache between steps, and raise the peak of memory.
_CPU_DOCUMENTS = 64
_MAX_WORKERS = 4  # they take turns at the interpreter, which a fifth or so of the work needs
_DOCUMENTS_PER_THREAD = 12  # with fewer, another thread costs more than it takes over


def map_batches(
    work: Callable[[list[int]], Sequence[Result]],
    lengths: Sequence[int],
    batch_size: int,
    model: Any,
    in_parallel: bool = True,
) -> list[Result]:
    """Call `work` on lists of item numbers, without gradients, and return its results in the items' order.

    A CPU takes smaller batches than `batch_size` where they are faster. It uses at most
    `torch.get_num_threads()` threads in all, under the caller's CPU autocast.
    """
    order = sorted(range(len(lengths)), key=lambda number: -lengths[number])
    threads, on_cpu, backbone = torch.get_num_threads(), model.device.type == "cpu", model.backbone
    useful = max(1, min(threads, len(order) // _DOCUMENTS_PER_THREAD))
    workers = min(useful, _MAX_WORKERS) if in_parallel and on_cpu else 1
    threads_each = (threads if backbone.fills_threads else useful) // workers
    size = min(batch_size, math.ceil(len(order) / workers))
    limits = (min(size, _CPU_DOCUMENTS), backbone.cpu_batch_tokens) if on_cpu else (size, math.inf)
    batches = _cut(order, lengths, *limits)
    autocast = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def run(batch: list[int]) -> Sequence[Result]:
        if torch.get_num_threads() != threads_each:
            torch.set_num_threads(threads_each)
        with torch.inference_mode(), torch.autocast("cpu", *autocast):
            return work(batch)

    try:
        with backbone.reusing_weights(), ThreadPoolExecutor(workers) as pool:
            results = [result for own in (pool.map if workers > 1 else map)(run, batches) for result in own]
    finally:
        if threads_each != threads:  # a worker's count is also the one that later threads would start with
            torch.set_num_threads(threads)
    return [result for _, result in sorted(zip(order, results, strict=True), key=lambda pair: pair[0])]


def _cut(longest_first: list[int], lengths: Sequence[int], size: int, tokens: float) -> list[list[int]]:
    batches, start = [], 0
    while start < len(longest_first):
        count = int(min(size, max(1, tokens / lengths[longest_first[start]])))
        batches.append(longest_first[start : start + count])
        start += count
    return batches
