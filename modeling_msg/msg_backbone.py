"""The text backbone. The rest of MSG sees only its token states, decoder states and vocabulary logits."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, Self

import torch
from torch import Tensor, nn

from configuration_msg import MSGConfig

from .msg_kernels import Dropout
from .msg_precision import autocast_input
from .msg_projection import Projection, readied
from .msg_recurrent import BiLSTM, lstm_cell, lstm_step, run_lstm
from .msg_source import Source, pad


@dataclass
class TokenStates:
    question: Tensor  # H_q: (batch, word, width)
    document: Tensor  # H_d
    memory: Tensor | None = None  # for a decoder with an attention of its own: (batch, token, size)
    memory_mask: Tensor | None = None


@dataclass
class TokenPrior:
    """What a pretrained head makes of a text's tokens. Attention adds it to its scores, and so starts out informed."""

    rows: Tensor  # (batch, word, model size)
    offsets: Tensor  # (batch, 1, word)

    def __call__(self, decoder_states: Tensor) -> Tensor:
        """(batch, query, model size) -> (batch, query, word)."""
        return decoder_states.to(self.rows.dtype).bmm(self.rows.mT).float() + self.offsets

    def select(self, documents: Tensor) -> "TokenPrior":
        return TokenPrior(self.rows[documents], self.offsets[documents])


class BackboneCache(Protocol):
    def select(self, rows: Tensor) -> Self: ...

    def keep_documents(self, documents: Tensor) -> Self: ...


class Backbone(Protocol):
    """`LSTMBackbone` says what each of these does."""

    width: int
    cpu_batch_tokens: int  # the most source tokens that a CPU searches at once
    fills_threads: bool  # whether even one document's operations are large enough for several threads

    def encode(self, source: Source, marks: Tensor | None) -> TokenStates: ...

    def start(self, encoded: Any) -> BackboneCache: ...

    def decode(self, tokens: Tensor, cache: Any) -> tuple[Tensor, BackboneCache]: ...

    def priors(self, encoded: Any) -> list[TokenPrior]: ...

    def vocabulary_head(self) -> Callable[[Tensor], Tensor]: ...

    def reusing_weights(self) -> AbstractContextManager: ...


@dataclass
class LSTMCache:
    """The decoder's state, each part (row, hidden size)."""

    hidden: Tensor
    cell: Tensor
    gates: Projection | None = None  # readied at the first single step

    def select(self, rows: Tensor) -> "LSTMCache":
        return LSTMCache(self.hidden.index_select(0, rows), self.cell.index_select(0, rows), self.gates)

    def keep_documents(self, documents: Tensor) -> "LSTMCache":
        return self


class LSTMBackbone(nn.Module):
    """The paper's shared BiLSTM encoder (Section 3.1), LSTM decoder (Section 3.3) and vocabulary layer (Eq. 27)."""

    cpu_batch_tokens = 24_000
    fills_threads = False

    def __init__(self, config: MSGConfig) -> None:
        super().__init__()
        self.width = 2 * config.encoder_size
        self.embeddings = nn.Embedding(config.vocab_size, config.embedding_size)
        self.encoder = BiLSTM(config.embedding_size, config.encoder_size)
        self.bridge = nn.Linear(2 * self.width, 2 * config.hidden_size)
        self.decoder = nn.LSTM(config.embedding_size, config.hidden_size, batch_first=True)
        self.head = nn.Linear(config.output_size, config.vocab_size)
        self.dropout = Dropout(config.dropout)

    def encode(self, source: Source, marks: Tensor | None) -> TokenStates:
        """Read the question and each sentence on its own.

        `marks` are added to the embeddings: (word, embedding size), all questions' words before the documents'.
        """
        words = [source.question_ids[source.question_mask], source.document_ids[source.document_mask]]
        lengths = torch.cat([source.question_mask.sum(dim=1), source.sentence_lengths[source.sentence_mask]])
        embedded = autocast_input(self.embeddings(torch.cat(words)))
        embedded = embedded if marks is None else embedded + marks
        states = self.dropout(self.encoder(self.dropout(embedded), lengths))
        question, document = states.split([len(part) for part in words])
        return TokenStates(pad(question, source.question_mask), pad(document, source.document_mask))

    def start(self, encoded: Any) -> LSTMCache:
        """The decoder's first state, from an `MSGEncoderOutput`'s summary of the question and the last hop."""
        hidden, cell = self.bridge(encoded.summary).chunk(2, dim=-1)
        return LSTMCache(hidden.tanh(), cell.contiguous())

    def decode(self, tokens: Tensor, cache: LSTMCache) -> tuple[Tensor, LSTMCache]:
        """(row, step) -> s_t as (row, step, hidden size), and the state after the last step."""
        embedded = self.dropout(autocast_input(self.embeddings(tokens)))
        if tokens.shape[1] == 1:
            gates = cache.gates or lstm_cell(self.decoder)
            hidden, cell = lstm_step(gates, embedded[:, 0], cache.hidden, cache.cell)
            return self.dropout(hidden[:, None]), LSTMCache(hidden, cell, gates)
        states, (hidden, cell) = run_lstm(
            self.decoder, embedded, cache.hidden[None], cache.cell[None].to(cache.hidden.dtype)
        )
        return self.dropout(states), LSTMCache(hidden[0], cell[0], cache.gates)

    def reusing_weights(self) -> AbstractContextManager:
        """No weight changes within this, so what is prepared for one search may serve the next."""
        return nullcontext()

    def priors(self, encoded: Any) -> list[TokenPrior]:
        """The question's and the document's, or none."""
        return []

    def vocabulary_head(self) -> Callable[[Tensor], Tensor]:
        """Eq. 27 before its softmax, as a function from (..., output size) to (..., vocabulary)."""
        head = readied([self.head])
        return lambda answer_states: head(answer_states)[0]
