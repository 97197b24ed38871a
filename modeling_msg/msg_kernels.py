"""Faster forms of plain operations. Each computes what its docstring's one-line formula does."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn


def chunk_length(numbers_each: int, budget: int, device: torch.device) -> int:
    """How many items of `numbers_each` to take at once. A CPU wants them in its cache; a GPU wants few launches."""
    return max(1, (budget if device.type == "cpu" else 256 * budget) // numbers_each)


def tanh(x: Tensor) -> Tensor:
    """`x.tanh()`, by way of the sigmoid, which torch computes several times as fast on a CPU."""
    return 2 * (x + x).sigmoid_() - 1


class Dropout(nn.Dropout):
    """`nn.Dropout`, with four mask entries from each random draw: a CPU draws them one by one."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training:
            return inputs
        if self.p in (0, 1) or not inputs.is_cpu:
            return super().forward(inputs)
        draws = torch.empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: inputs.numel()].view(inputs.shape) >= int(self.p * 2**16) - 2**15
        return inputs * kept.to(inputs.dtype) / (1 - self.p)


def additive_scores(
    keys: Tensor, queries: Tensor, omega: Tensor, coverage: Tensor | None = None, direction: Tensor | None = None
) -> Tensor:
    """`tanh(keys[:, None] + queries[:, :, None] + coverage[..., None] * direction) @ omega`, in the keys' type."""
    if coverage is None and keys.numel() * queries.shape[1] <= 2**15:  # too small to be worth chunks
        return (tanh(keys[:, None] + queries[:, :, None]) * omega).sum(dim=-1)
    return _AdditiveScores.apply(keys, queries.to(keys.dtype), omega.to(keys.dtype), coverage, direction)


class _AdditiveScores(torch.autograd.Function):
    """The (batch, query, item, size) tensor is made a few documents at a time, and made again for the gradient."""

    @staticmethod
    def forward(
        ctx: Any, keys: Tensor, queries: Tensor, omega: Tensor, coverage: Tensor | None, direction: Tensor | None
    ) -> Tensor:
        ctx.save_for_backward(keys, queries, omega, coverage, direction)
        with torch.autocast(keys.device.type, enabled=False):
            scores = [sigmoid @ omega for _, sigmoid in _sigmoids(keys, queries, coverage, direction)]
        return 2 * torch.cat(scores) - omega.sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        keys, queries, omega, coverage, direction = ctx.saved_tensors
        for_keys, for_queries, for_coverage = torch.empty_like(keys), torch.empty_like(queries), torch.empty_like(grad)
        for_omega, for_direction, slope = torch.zeros_like(omega), torch.zeros_like(omega), 4 * omega
        with torch.autocast(keys.device.type, enabled=False):
            for part, sigmoid in _sigmoids(keys, queries, coverage, direction):
                for_omega += grad[part].flatten() @ sigmoid.flatten(0, 2)
                # tanh' = 4 sigmoid (1 - sigmoid)
                inner = sigmoid.addcmul_(sigmoid, sigmoid, value=-1).mul_(grad[part, ..., None])
                torch.mul(inner[:, 0] if inner.shape[1] == 1 else inner.sum(dim=1), slope, out=for_keys[part])
                torch.mul(inner.sum(dim=2), slope, out=for_queries[part])
                if coverage is not None:
                    for_coverage[part] = inner @ (slope * direction)
                    for_direction += coverage[part].flatten() @ inner.flatten(0, 2)
        covered = (None, None) if coverage is None else (for_coverage, slope * for_direction)
        return for_keys, for_queries, 2 * for_omega - grad.sum(), *covered


def _sigmoids(
    keys: Tensor, queries: Tensor, coverage: Tensor | None, direction: Tensor | None
) -> Iterator[tuple[slice, Tensor]]:
    """sigmoid(2x) for each part of the batch, where x is the argument of the tanh."""
    length = chunk_length(queries.shape[1] * keys[0].numel(), 2**18, keys.device)
    doubled = 2 * queries[:, :, None]
    for start in range(0, len(keys), length):
        part = slice(start, start + length)
        features = doubled[part].add(keys[part, None], alpha=2)
        if coverage is not None and direction is not None:
            features.addcmul_(coverage[part, ..., None], direction, value=2)
        yield part, features.sigmoid_()


class TargetLogSoftmax(torch.autograd.Function):
    """`logits.float().log_softmax(dim=1).gather(1, targets)`, a few rows at a time and keeping only the logits."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        ctx.save_for_backward(logits, targets)
        ctx.length = chunk_length(logits.shape[1], 2**17, logits.device)
        parts = zip(logits.split(ctx.length), targets.split(ctx.length), strict=True)
        return torch.cat([part.float().log_softmax(dim=1).gather(1, own) for part, own in parts])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        logits, targets = ctx.saved_tensors
        for_logits = torch.empty_like(logits)
        for part, own, weight, out in zip(
            *(t.split(ctx.length) for t in (logits, targets, grad, for_logits)), strict=True
        ):
            out.copy_(part.float().softmax(dim=1).mul_(-weight).scatter_add_(1, own, weight))
        return for_logits, None
