"""The gated selective generator's step (Section 3.3, Eq. 19-26 and 31), for teacher forcing and search alike.

`msg_cache.py` says how rows, steps and queries relate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from configuration_msg import MSGConfig

from .msg_attention import AdditiveScorer, DotScorer, SpanContinuation
from .msg_backbone import Backbone
from .msg_cache import MSGCache, ViewMemory
from .msg_encoder import MSGEncoderOutput
from .msg_projection import readied

_FIRST_COPY_SCORE = -3.0  # each view gets about 5%: enough for a gradient
_FIRST_CONTINUATION = 1.0  # of a token's several places, the one that goes on with a phrase is the likeliest
_CORRECTION_SCALE = 0.05  # at an adapter's learning rate, a whole matrix would only add noise


@dataclass
class Copy:
    """One copy view: the attention over a text, and that text's tokens."""

    attention: Tensor  # (batch, query, word)
    ids: Tensor  # (batch, word)


@dataclass
class Step:
    """The decoder's results. All but the states are in float32."""

    decoder_states: Tensor  # s_t: (batch, query, hidden size)
    answer_states: Tensor  # Eq. 26: (batch, query, output size)
    question_attention: Tensor  # Eq. 20: (batch, query, word)
    document_attention: Tensor  # Eq. 24: (batch, query, word)
    log_gates: Tensor  # Eq. 23: (batch, query, sentence)
    log_view_weights: Tensor  # Eq. 31: (batch, query, view), the vocabulary first and then `copies`
    copies: list[Copy]
    vocabulary_head: Callable[[Tensor], Tensor]  # the backbone's, for the answer states


class WordAttention(nn.Module):
    """Attention over the words of the question (Eq. 19-20) or of the document (Eq. 21-22, 24)."""

    def __init__(self, config: MSGConfig, width: int, covered: bool) -> None:
        super().__init__()
        self.scorer = (
            AdditiveScorer(width, config.hidden_size, config.attention_size, covered)
            if config.word_attention == "additive"
            else DotScorer(width, config.hidden_size, covered)
        )
        self.continuation = SpanContinuation(config.hidden_size) if config.span_continuation else None

    def remember(self, states: Tensor, ids: Tensor, mask: Tensor, folded_ids: Tensor) -> ViewMemory:
        folded = functional.pad(folded_ids[ids].float(), (2, 0), value=-1)
        preceding = torch.stack([folded[:, 1:-1], folded[:, :-2]], dim=1)[:, None]
        return ViewMemory(states, self.scorer.keys(states), ids, _log_mask(mask), preceding)

    def first_coverage(self, memory: ViewMemory) -> Tensor | None:
        return None if self.scorer.coverage is None else torch.zeros_like(memory.padding[:, 0])

    def state_layers(self) -> list[nn.Linear]:
        """The layers whose outputs, for the decoder states, `forward` takes as `projected`."""
        return [self.scorer.queries, *([self.continuation.size] if self.continuation else [])]

    def forward(
        self,
        projected: Sequence[Tensor],
        written: Tensor,
        memory: ViewMemory,
        log_prior: Tensor,
        coverage: Tensor | None,
    ) -> tuple[Tensor, Tensor | None]:
        """-> the attention as (batch, query, word), and the coverage after the last step as (row, word)."""
        queries = projected[0]
        if self.continuation:
            log_prior = log_prior + self.continuation(projected[1], written, memory.preceding)
        if coverage is None:
            return (self.scorer(memory.keys, queries) + log_prior).softmax(dim=-1), None

        # Each step reads the sum of those before it (Section 3.4), so they go one by one.
        coverage = coverage.unflatten(0, (len(queries), -1))
        by_step = (coverage.shape[1], -1)
        log_priors = log_prior.expand(-1, queries.shape[1], -1).unflatten(1, by_step).unbind(dim=2)
        attention = []
        for query, prior in zip(queries.unflatten(1, by_step).unbind(dim=2), log_priors, strict=True):
            attention.append((self.scorer(memory.keys, query, coverage) + prior).softmax(dim=-1))
            coverage = coverage + attention[-1]
        return torch.stack(attention, dim=2).flatten(1, 2), coverage.flatten(0, 1)


class WordMemory(nn.Module):
    """An addition: narrower states for the words, which every step reads, with each document word told its sentence."""

    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.question = nn.Linear(width, size)
        self.document = nn.Linear(width, size)
        self.sentence = nn.Linear(width, size, bias=False)

    def forward(self, encoded: MSGEncoderOutput) -> tuple[Tensor, Tensor]:
        """-> the question's and the document's, each (batch, word, size)."""
        sentences = self.sentence(encoded.sentence_states)
        first = sentences.shape[1] * torch.arange(len(sentences), device=sentences.device)[:, None]
        own_sentence = functional.embedding(first + encoded.sentence_index, sentences.flatten(0, 1))
        return self.question(encoded.question_states), self.document(encoded.document_states) + own_sentence


class SigmoidGate(nn.Module):
    """Eq. 23's function, as a logarithm."""

    def forward(self, scores: Tensor) -> Tensor:
        return functional.logsigmoid(scores)


class GatedSelectiveGenerator(nn.Module):
    """From decoder states to the attentions, the answer representation and the view weights."""

    def __init__(self, config: MSGConfig, width: int) -> None:
        super().__init__()
        word_width = config.word_memory_size or width
        self.memory = WordMemory(width, word_width) if config.word_memory_size else None
        self.question_attention = WordAttention(config, word_width, covered=config.coverage == "multi_view")
        self.document_attention = WordAttention(config, word_width, covered=config.coverage != "none")
        self.gate_scorer = AdditiveScorer(width, config.hidden_size, config.attention_size)
        self.log_gate = SigmoidGate() if config.sentence_gate == "sigmoid" else nn.LogSoftmax(dim=-1)
        features = config.hidden_size + 2 * word_width
        self.feed_forward = nn.Linear(features, config.feed_forward_size) if config.feed_forward_size else None
        features += config.feed_forward_size
        self.answer = nn.Linear(features, config.output_size)
        self.corrects = bool(config.backbone)  # a pretrained head expects its decoder's state, so Eq. 26 adds to that
        self.copy_views = list(config.copy_views)
        self.pointer = nn.Linear(features, 1 + len(self.copy_views)) if self.copy_views else None

    @torch.no_grad()
    def defer_to_backbone(self) -> None:
        """Start with no correction to the backbone's states, and with little weight on the copy views."""
        for layer in filter(None, (self.answer, self.pointer)):
            layer.weight.zero_()
            layer.bias.zero_()
        if self.pointer:
            self.pointer.bias[1:] = _FIRST_COPY_SCORE
        for continuation in filter(None, (self.question_attention.continuation, self.document_attention.continuation)):
            continuation.size.bias.fill_(_FIRST_CONTINUATION)

    def start(self, encoded: MSGEncoderOutput, backbone: Backbone, folded_ids: Tensor) -> MSGCache:
        """The cache before the first step, with one row per document."""
        states = self.memory(encoded) if self.memory else (encoded.question_states, encoded.document_states)
        question = self.question_attention.remember(states[0], encoded.question_ids, encoded.question_mask, folded_ids)
        document = self.document_attention.remember(states[1], encoded.document_ids, encoded.document_mask, folded_ids)
        return MSGCache(
            project_states=readied(
                [
                    self.gate_scorer.queries,
                    *self.question_attention.state_layers(),
                    *self.document_attention.state_layers(),
                ]
            ),
            feed_forward=readied([self.feed_forward]) if self.feed_forward else None,
            project_features=readied([self.answer, *([self.pointer] if self.pointer else [])]),
            vocabulary_head=backbone.vocabulary_head(),
            question=question,
            document=document,
            sentence_keys=self.gate_scorer.keys(encoded.sentence_states),
            sentence_padding=_log_mask(encoded.sentence_mask),
            sentence_index=encoded.sentence_index[:, None],
            priors=backbone.priors(encoded),
            backbone=backbone.start(encoded),
            question_coverage=self.question_attention.first_coverage(question),
            document_coverage=self.document_attention.first_coverage(document),
        )

    def forward(self, states: Tensor, folded_tokens: Tensor, cache: MSGCache) -> Step:
        """Take (row, step, hidden size) and the tokens that led to them, (row, step). Advances the cache."""
        question, document, written = cache.question, cache.document, cache.advance(folded_tokens)
        states = states.reshape(len(written), -1, states.shape[-1])
        for_gate, *for_words = cache.project_states(states)
        for_question, for_document = for_words[: len(for_words) // 2], for_words[len(for_words) // 2 :]

        log_gates = self.log_gate(self.gate_scorer(cache.sentence_keys, for_gate) + cache.sentence_padding)  # Eq. 23
        # Eq. 24 multiplies by the gate and normalises again, which is to add its logarithm before Eq. 22's softmax.
        word_gates = log_gates.gather(2, cache.sentence_index.expand(-1, states.shape[1], -1))
        log_priors = [question.padding, document.padding + word_gates]
        for view, prior in enumerate(cache.priors):
            log_priors[view] = log_priors[view] + prior(states)
        question_attention, cache.question_coverage = self.question_attention(
            for_question, written, question, log_priors[0], cache.question_coverage
        )
        document_attention, cache.document_coverage = self.document_attention(
            for_document, written, document, log_priors[1], cache.document_coverage
        )

        question_context = question_attention.to(question.states.dtype).bmm(question.states)  # Eq. 25
        document_context = document_attention.to(document.states.dtype).bmm(document.states)
        features = torch.cat([states, question_context, document_context], dim=-1)
        if cache.feed_forward:
            features = torch.cat([features, cache.feed_forward(features)[0].relu()], dim=-1)
        answer_states, *pointer = cache.project_features(features)
        view_scores = pointer[0] if pointer else states.new_zeros(*states.shape[:2], 1)
        copies = {
            "question": Copy(question_attention, question.ids),
            "document": Copy(document_attention, document.ids),
        }
        return Step(
            decoder_states=states,
            answer_states=states + _CORRECTION_SCALE * answer_states if self.corrects else answer_states,  # Eq. 26
            question_attention=question_attention,
            document_attention=document_attention,
            log_gates=log_gates,
            log_view_weights=view_scores.log_softmax(dim=-1, dtype=torch.float32),  # Eq. 31
            copies=[copies[view] for view in self.copy_views],
            vocabulary_head=cache.vocabulary_head,
        )


def _log_mask(mask: Tensor) -> Tensor:
    """(batch, item) -> (batch, 1, item), with 0 at an item and -inf at padding."""
    return torch.where(mask, 0.0, -torch.inf).float()[:, None]
