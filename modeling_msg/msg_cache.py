"""What a decoder keeps between two steps.

A batch of documents has one or more rows each: one under teacher forcing, one per beam in search. A "query" is one
step of one row, so (row, step, ...) reshapes to (batch, query, ...) and back.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from transformers.generation.utils import ALL_CACHE_NAMES

from .msg_backbone import BackboneCache, TokenPrior
from .msg_projection import Projections

CACHE_KEY = ALL_CACHE_NAMES[0]  # "cache", or "past_key_values" before Transformers 5.26


@dataclass
class ViewMemory:
    """What attention reads of the question or of the document, prepared once."""

    states: Tensor  # (batch, word, width)
    keys: Tensor  # (batch, word, size)
    ids: Tensor  # (batch, word)
    padding: Tensor  # (batch, 1, word): 0 at a word, -inf elsewhere
    preceding: Tensor  # (batch, 1, 2, word): the folded ids one and two places back

    def select(self, documents: Tensor) -> "ViewMemory":
        kept = ViewMemory(*(getattr(self, field.name).index_select(0, documents) for field in fields(self)))
        if self.keys is self.states:
            kept.keys = kept.states
        return kept


@dataclass(kw_only=True)
class DecoderCache:
    """What any search needs. `reorder_cache` and `get_seq_length` are what the stock loops call."""

    vocabulary_head: Callable[[Tensor], Tensor]
    # One entry per document:
    question: ViewMemory
    document: ViewMemory
    # One entry per row:
    backbone: BackboneCache
    question_coverage: Tensor | None = None  # (row, word)
    document_coverage: Tensor | None = None
    last_token: Tensor | None = None  # (row, 1), folded
    length: int = 0

    is_compileable = False

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.length

    def advance(self, folded_tokens: Tensor) -> Tensor:
        """Take (row, step) tokens. -> each with the one before it, as (batch, query, 2, 1)."""
        last = torch.full_like(folded_tokens[:, :1], -2) if self.last_token is None else self.last_token
        history = torch.cat([last, folded_tokens], dim=1)
        self.last_token, self.length = history[:, -1:], self.length + folded_tokens.shape[1]
        return history.float().unfold(1, 2, 1).flip(-1).reshape(len(self.document.ids), -1, 2, 1)

    def reorder_cache(self, rows: Tensor) -> None:
        """Continue from these rows: equally many for each document, in the documents' order."""
        rows = rows.to(self.document.ids.device)
        self.backbone = self.backbone.select(rows)
        self.last_token, self.question_coverage, self.document_coverage = (
            None if state is None else state.index_select(0, rows)
            for state in (self.last_token, self.question_coverage, self.document_coverage)
        )

    def keep_documents(self, documents: Tensor) -> None:
        """Drop the other documents' memory. `reorder_cache` drops their rows."""
        self.question, self.document = self.question.select(documents), self.document.select(documents)
        self.backbone = self.backbone.keep_documents(documents)


@dataclass(kw_only=True)
class MSGCache(DecoderCache):
    """With the generator's readied weights, and what its gate reads."""

    project_states: Projections
    feed_forward: Projections | None
    project_features: Projections
    sentence_keys: Tensor  # (batch, sentence, size)
    sentence_padding: Tensor  # (batch, 1, sentence)
    sentence_index: Tensor  # (batch, 1, document word)
    priors: list[TokenPrior]  # the question's and the document's, with a pretrained backbone

    def keep_documents(self, documents: Tensor) -> None:
        super().keep_documents(documents)
        self.sentence_keys, self.sentence_padding = self.sentence_keys[documents], self.sentence_padding[documents]
        self.sentence_index = self.sentence_index[documents]
        self.priors = [prior.select(documents) for prior in self.priors]
