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
from .msg_mixture import FLOOR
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
    """The rule for one batch: as a stock logits processor, and in place for our own search."""

    def __init__(self, encoded: MSGEncoderOutput, roles: Tensor) -> None:
        self.roles = roles
        self.digit_ids = (roles >= NumberRole.DIGITS).nonzero()[:, 0]
        ids = torch.cat([encoded.question_ids, encoded.document_ids], dim=1)
        numbers = _read_numbers(ids, roles)
        extends = numbers.continues & numbers.digits
        extends |= numbers.continues & _next(extends)  # a separator counts only with digits after it
        used = numbers.digits | extends
        slots = functional.pad(left_aligned(used), (0, 1))  # never empty

        def listed(values: Tensor) -> Tensor:
            return pad(values[used], slots, -1)[:, None]

        # Each (batch, 1, token of a number): the token, what must come before it, and the whole number that it ends.
        self.tokens = listed(ids).clamp_min(0)
        self.after = listed(_previous(numbers.so_far) * extends)
        self.ends = listed(numbers.so_far.where(~_next(extends), -1))
        self.spaced = roles[self.tokens] == NumberRole.SPACED_DIGITS

    def keep_documents(self, documents: Tensor) -> None:
        self.tokens, self.after = self.tokens[documents], self.after[documents]
        self.ends, self.spaced = self.ends[documents], self.spaced[documents]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:  # type: ignore[override]
        device = self.roles.device
        copied = scores.to(device, copy=True)
        return self.apply(input_ids.to(device), copied, -math.inf, math.log(FLOOR)).to(scores.device)

    def apply(self, answers: Tensor, scores: Tensor, banned: float, least: float) -> Tensor:
        """Set what may not follow `answers`, (row, step), to `banned` in `scores`, (row, vocabulary).

        A token that an unfinished number needs scores at least `least`, so that other bans leave no dead end.
        """
        written = _read_numbers(answers, self.roles)
        by_document = (len(self.tokens), -1, 1)
        so_far = written.so_far[:, -1].view(by_document)
        up_to_digit = written.so_far.where(written.digits, _previous(written.so_far))[:, -1].view(by_document)
        follows = self.after == so_far
        unfinished = (
            (so_far != 0) & follows.any(dim=2, keepdim=True) & (self.ends != up_to_digit).all(dim=2, keepdim=True)
        )

        grouped, tokens = scores.view(*follows.shape[:2], -1), self.tokens.expand_as(follows)
        allowed = grouped.gather(2, tokens)
        allowed = torch.where(unfinished, allowed.clamp_min(least), allowed).where(
            follows | self.spaced & ~unfinished, banned
        )
        grouped.index_fill_(2, self.digit_ids, banned)
        grouped.clamp_max_(torch.where(unfinished, banned, math.inf))
        grouped.scatter_reduce_(2, tokens, allowed, "amax")
        return scores
