"""How a decoder state scores the words and sentences of the source (Eq. 19, 21, 23).

A scorer projects its `keys` once for a document and its `queries` once for all steps. It then maps keys as
(batch, item, size) and queries as (batch, query, size) to (batch, query, item), so beams share their document's keys.
"""

import torch
from torch import Tensor, nn

from .msg_kernels import AdditiveScores


class AdditiveScorer(nn.Module):
    """omega . tanh(W key + W' state + b), with the coverage inside the tanh (Section 3.4)."""

    def __init__(self, width: int, hidden_size: int, size: int, covered: bool = False) -> None:
        super().__init__()
        self.key = nn.Linear(width, size, bias=False)
        self.queries = nn.Linear(hidden_size, size)
        self.omega = nn.Parameter(torch.empty(size))
        self.coverage = nn.Parameter(torch.empty(size)) if covered else None

    def keys(self, states: Tensor) -> Tensor:
        return self.key(states).float()

    def forward(self, keys: Tensor, queries: Tensor, coverage: Tensor | None = None) -> Tensor:
        direction = None if self.coverage is None else self.coverage.float()
        return AdditiveScores.apply(keys, queries.float(), self.omega.float(), coverage, direction)


class DotScorer(nn.Module):
    """An addition: key . W state, plus a learned multiple of the coverage."""

    def __init__(self, width: int, hidden_size: int, covered: bool) -> None:
        super().__init__()
        self.keys = nn.Identity()
        self.queries = nn.Linear(hidden_size, width)
        self.coverage = nn.Parameter(torch.empty(1)) if covered else None

    def forward(self, keys: Tensor, queries: Tensor, coverage: Tensor | None = None) -> Tensor:
        scores = queries @ keys.mT
        return scores if coverage is None or self.coverage is None else scores + self.coverage * coverage


class SpanContinuation(nn.Module):
    """An addition: a bonus, sized by the decoder state, for a word that follows the last one or two tokens written."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.size = nn.Linear(hidden_size, 2)

    def forward(self, states: Tensor, written: Tensor, preceding: Tensor) -> Tensor:
        """(batch, query, hidden size), (batch, query, 2) and (batch, 2, word) -> (batch, query, word).

        The axes of length 2 hold the last token and the one before it.
        """
        one = written[..., :1] == preceding[:, :1]
        two = written[..., 1:] == preceding[:, 1:]
        for_one, for_two = self.size(states).float().chunk(2, dim=-1)
        return one * (for_one + two * for_two)
