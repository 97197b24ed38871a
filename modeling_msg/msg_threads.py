"""Give each core batches of its own. MSG's operations are too small for several cores to share one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")

_MAX_WORKERS = 4  # they take turns at the interpreter, which a fifth or so of the work needs


def run_each(work: Callable[[Item], None], items: Sequence[Item], in_parallel: bool) -> None:
    """Call `work` on every item, using no more threads in all than `torch.get_num_threads()`."""
    threads = torch.get_num_threads()
    workers = min(threads, len(items), _MAX_WORKERS) if in_parallel else 1
    if workers < 2:
        for item in items:
            work(item)
        return

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first use of torch sets its count, and would undo ours
        torch.set_num_threads(threads // workers)

    try:
        with ThreadPoolExecutor(workers, initializer=take_share) as pool:
            list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)  # the workers' count is also the one that later threads would start with
