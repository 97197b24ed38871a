"""Keep out of an answer every number that the question and the document lack.

A number is a run of digits, with any "." or "," inside it, and may take several tokens. An answer may start one only as
the source does, must continue it as the source does, and may leave it only when it is whole.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from transformers import LogitsProcessor

from .msg_encoder import MSGEncoderOutput
from .msg_source import left_aligned, pad
from .msg_vocabulary import NumberRole

_HASH_BASE = 0x5851F42D4C957F2D  # odd, so that its powers never wrap around to 0


@dataclass
class _Numbers:
    """A reading of (row, position) tokens."""

    digits: Tensor
    continues: Tensor  # the token extends the number before it
    so_far: Tensor  # a hash of the number up to and with this token; 0 outside numbers


def _read_numbers(ids: Tensor, roles: Tensor) -> _Numbers:
    role = roles[ids]
    digits = role >= NumberRole.DIGITS
    inside = digits | (role == NumberRole.SEPARATOR) & _previous(digits)
    continues = inside & _previous(inside) & (role != NumberRole.SPACED_DIGITS)
    position = torch.arange(ids.shape[1], device=ids.device)
    start = (position * ~continues).cummax(dim=1).values
    terms = (ids + 1) * torch.full_like(position, _HASH_BASE).cumprod(dim=0)[position - start]
    totals = terms.cumsum(dim=1)
    return _Numbers(digits, continues, (totals - (totals - terms).gather(1, start)) * inside)


def _previous(values: Tensor) -> Tensor:
    return functional.pad(values, (1, -1))


def _next(values: Tensor) -> Tensor:
    return functional.pad(values, (-1, 1))


class SourceNumbers(LogitsProcessor):
    """The rule for one batch: as a stock logits processor, and in place for our own search.

    A token that may not come next scores `banned`. One that an unfinished number needs scores at least `least`, so that
    other bans leave no dead end.
    """

    def __init__(self, encoded: MSGEncoderOutput, roles: Tensor, banned: float, least: float) -> None:
        self.roles, self.is_digit, self.banned, self.least = roles, roles >= NumberRole.DIGITS, banned, least
        ids = torch.cat([encoded.question_ids, encoded.document_ids], dim=1)
        numbers = _read_numbers(ids, roles)
        extends = numbers.continues & numbers.digits
        extends |= numbers.continues & _next(extends)  # a separator counts only with digits after it
        used = numbers.digits | extends
        slots = functional.pad(left_aligned(used), (0, 1))  # never empty

        # (batch, 3, token of a number): the token, what must come before it, and the whole number that it ends.
        columns = [ids, _previous(numbers.so_far) * extends, numbers.so_far.where(~_next(extends), -1)]
        self.table = pad(torch.stack(columns, dim=-1)[used], slots, -1).mT
        self.table[:, 0].clamp_min_(0)
        # The highest score that each token may have outside a number: (batch, 1, vocabulary).
        self.no_digits = torch.where(self.is_digit, banned, math.inf)
        starts = torch.where(self.table[:, 1] == 0, math.inf, banned)
        self.ceiling = self.no_digits.expand(len(ids), -1).scatter_reduce(1, self.table[:, 0], starts, "amax")[:, None]

    def keep_documents(self, documents: Tensor) -> None:
        self.table, self.ceiling = self.table[documents], self.ceiling[documents]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        device = self.roles.device
        return self.apply(input_ids.to(device), scores.to(device, copy=True)).to(scores.device)

    def apply(self, answers: Tensor, scores: Tensor) -> Tensor:
        """Change `scores`, (row, vocabulary), to what may follow `answers`, (row, step)."""
        near_digit = self.is_digit.take(answers[:, -2:])
        # Few rows are inside a number. A GPU treats all as if they were, rather than wait to learn which.
        rows = (
            near_digit.any(dim=1).nonzero()[:, 0] if scores.is_cpu else torch.arange(len(scores), device=scores.device)
        )
        inside = (
            self._inside_numbers(answers[rows], scores[rows], rows * len(self.table) // len(scores))
            if len(rows)
            else None
        )
        scores.view(len(self.table), -1, scores.shape[1]).clamp_max_(self.ceiling)
        return scores if inside is None else scores.index_copy_(0, rows, inside)

    def _inside_numbers(self, answers: Tensor, scores: Tensor, documents: Tensor) -> Tensor:
        tokens, after, ends = self.table[documents].unbind(dim=1)
        written = _read_numbers(answers, self.roles)
        so_far = written.so_far[:, -1:]
        up_to_digit = written.so_far.where(written.digits, _previous(written.so_far))[:, -1:]
        follows = after == so_far
        unfinished = (so_far != 0) & follows.any(dim=1, keepdim=True) & (ends != up_to_digit).all(dim=1, keepdim=True)
        allowed = follows | (self.roles[tokens] == NumberRole.SPACED_DIGITS) & ~unfinished

        kept = scores.gather(1, tokens)
        kept = torch.where(unfinished, kept.clamp_min(self.least), kept).where(allowed, self.banned)
        scores.clamp_max_(self.no_digits).clamp_max_(torch.where(unfinished, self.banned, math.inf))
        return scores.scatter_reduce_(1, tokens, kept, "amax")
