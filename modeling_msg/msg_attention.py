"""How a decoder state scores the words and sentences of the source (Eq. 19, 21, 23).

A scorer projects its `keys` once for a document and its `queries` once for all steps. It then maps keys as
(batch, item, size) and queries as (batch, query, size) to (batch, query, item), so beams share their document's keys.
"""

import torch
from torch import Tensor, nn

from .msg_kernels import additive_scores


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
        direction = None if coverage is None or self.coverage is None else self.coverage.float()
        return additive_scores(keys, queries, self.omega, coverage, direction)


class DotScorer(nn.Module):
    """An addition: key . W state, plus a learned multiple of the coverage."""

    def __init__(self, width: int, hidden_size: int, covered: bool) -> None:
        super().__init__()
        self.keys = nn.Identity()
        self.queries = nn.Linear(hidden_size, width)
        self.coverage = nn.Parameter(torch.empty(1)) if covered else None

    def forward(self, keys: Tensor, queries: Tensor, coverage: Tensor | None = None) -> Tensor:
        # For a lone document, oneDNN would copy the transposed keys at every step.
        scores = (keys.bmm(queries.mT).mT if len(keys) == 1 else queries.bmm(keys.mT)).float()
        return scores if coverage is None or self.coverage is None else scores + self.coverage * coverage


class SpanContinuation(nn.Module):
    """An addition: a bonus, sized by the decoder state, for a word that follows the last one or two tokens written."""

    def __init__(self, hidden_size: int) -> None:
        super().__init__()
        self.size = nn.Linear(hidden_size, 2)

    def forward(self, sizes: Tensor, written: Tensor, preceding: Tensor) -> Tensor:
        """`size`'s output as (batch, query, 2), (batch, query, 2, 1) and (batch, 1, 2, word) -> (batch, query, word).

        The axes of length 2 hold the last token and the one before it. Ids are floats, which compare fastest.
        """
        matches = written.new_empty(*written.shape[:3], preceding.shape[3])
        one, two = torch.eq(written, preceding, out=matches).unbind(dim=2)
        for_one, for_two = sizes.float().chunk(2, dim=-1)
        return one * torch.addcmul(for_one, two, for_two)
