"""Give each core batches of its own. MSG's operations are too small for several cores to share one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Batch = TypeVar("Batch", bound=Sequence)

_MAX_WORKERS = 4  # they take turns at the interpreter, which a fifth or so of the work needs
_DOCUMENTS_PER_THREAD = 4  # with fewer, waking another thread takes longer than the work that it takes over


def run_each(work: Callable[[Batch], None], batches: Sequence[Batch], in_parallel: bool) -> None:
    """Call `work` on every batch, using no more threads in all than `torch.get_num_threads()`."""
    if not batches:
        return
    threads = torch.get_num_threads()
    workers = min(threads, len(batches), _MAX_WORKERS) if in_parallel else 1
    share = max(1, min(threads // workers, len(batches[0]) // _DOCUMENTS_PER_THREAD))

    def take_share() -> None:
        if torch.get_num_threads() != share:
            torch.set_num_threads(share)

    try:
        if workers == 1:
            take_share()
            for batch in batches:
                work(batch)
        else:
            with ThreadPoolExecutor(workers, initializer=take_share) as pool:
                list(pool.map(work, batches))
    finally:
        if share != threads:  # a worker's count is also the one that later threads would start with
            torch.set_num_threads(threads)
