"""Table 2's neural baselines, put together from MSG's backbone, attention, loss and search."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from configuration_msg import MSGConfig
from modeling_msg import MSGForQuestionSummarization
from modeling_msg.msg_backbone import Backbone
from modeling_msg.msg_cache import DecoderCache
from modeling_msg.msg_decoder import Copy, Step, WordAttention
from modeling_msg.msg_encoder import MSGEncoder, MSGEncoderOutput

# What becomes of the question: it is "dropped", "joined" to the document's start, or encoded apart and then
# "pooled" into one vector or "attended" anew at each step.
QuestionUse = Literal["dropped", "joined", "pooled", "attended"]


class FlatEncoder(nn.Module):
    """MSG's encoder without sentences: its BiLSTM reads the document as one sequence."""

    main_input_name = "input_ids"

    def __init__(self, encoder: MSGEncoder, question: QuestionUse) -> None:
        super().__init__()
        self.encoder, self.question = encoder, question

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **options: Any) -> MSGEncoderOutput:
        config = self.encoder.config
        read = input_ids != config.pad_token_id if attention_mask is None else attention_mask.bool()
        read = read & (input_ids != config.sentence_token_id)
        ends = input_ids == config.eos_token_id
        if self.question == "dropped":
            read = read & (ends.cumsum(dim=1) > 0)
        if self.question == "joined":  # after an empty question, with `<s>` in place of its own end
            joined = input_ids.masked_fill(ends & (ends.cumsum(dim=1) == 1), config.bos_token_id)
            input_ids = functional.pad(joined, (1, 0), value=config.eos_token_id)
            read = functional.pad(read, (1, 0), value=True)
        return self.encoder(input_ids, read, **options)


class DiversityCell(nn.Module):
    """SD2's LSTM over the document contexts. Each cell state loses a gated share of its part along the last one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_context = nn.Linear(width, 5 * width)
        self.from_hidden = nn.Linear(width, 5 * width, bias=False)

    def forward(self, contexts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """(row, step, width), and the hidden and cell states as (row, 2, width) -> the same."""
        (hidden, last), outputs = state.unbind(dim=1), []
        for scores in self.from_context(contexts).unbind(dim=1):
            scores = (scores + self.from_hidden(hidden.to(contexts.dtype))).float()
            enter, keep, show, diversify, _ = scores.sigmoid().chunk(5, dim=1)
            cell = keep * last + enter * scores[:, -last.shape[1] :].tanh()
            along = (cell * last).sum(dim=1, keepdim=True) / last.square().sum(dim=1, keepdim=True).clamp_min(1e-6)
            hidden, last = show * (cell - diversify * along * last).tanh(), cell
            outputs.append(hidden)
        return torch.stack(outputs, dim=1).to(contexts.dtype), torch.stack([hidden, last], dim=1)


@dataclass(kw_only=True)
class BaselineCache(DecoderCache):
    question_vector: Tensor  # (batch, 1, width)
    diversity: Tensor  # (row, 2, width)

    def reorder_cache(self, rows: Tensor) -> None:
        super().reorder_cache(rows)
        self.diversity = self.diversity[rows]

    def keep_documents(self, documents: Tensor) -> None:
        super().keep_documents(documents)
        self.question_vector = self.question_vector[documents]


class AttentionGenerator(nn.Module):
    """One attention over the document, which the question may steer, and a pointer if `config.copy_views` has one."""

    def __init__(self, config: MSGConfig, width: int, question: QuestionUse, diverse: bool) -> None:
        super().__init__()
        steered = question in ("pooled", "attended")
        self.question_attention = WordAttention(config, width, covered=False) if question == "attended" else None
        self.document_attention = WordAttention(config, width, covered=config.coverage != "none")
        self.steer = nn.Linear(width, config.attention_size, bias=False) if steered else None
        self.diversity = DiversityCell(width) if diverse else None
        features = config.hidden_size + width * (1 + (question == "pooled"))
        self.answer = nn.Linear(features, config.output_size)
        self.pointer = nn.Linear(features, 2) if config.copy_views else None

    def start(self, encoded: MSGEncoderOutput, backbone: Backbone, folded_ids: Tensor) -> BaselineCache:
        document = self.document_attention.remember(
            encoded.document_states, encoded.document_ids, encoded.document_mask, folded_ids
        )
        question = (self.question_attention or self.document_attention).remember(
            encoded.question_states, encoded.question_ids, encoded.question_mask, folded_ids
        )
        return BaselineCache(
            vocabulary_head=backbone.vocabulary_head(),
            question=question,
            document=document,
            question_vector=encoded.summary.unflatten(1, (2, -1))[:, :1],
            backbone=backbone.start(encoded),
            document_coverage=self.document_attention.first_coverage(document),
            diversity=torch.zeros_like(encoded.summary, dtype=torch.float32).unflatten(1, (2, -1)),
        )

    def forward(self, states: Tensor, folded_tokens: Tensor, cache: BaselineCache) -> Step:
        question, document, written = cache.question, cache.document, cache.advance(folded_tokens)
        states = states.reshape(len(written), -1, states.shape[-1])
        asked, question_attention = cache.question_vector, states.new_zeros(*states.shape[:2], 0)
        if self.question_attention:
            projected = [layer(states) for layer in self.question_attention.state_layers()]
            question_attention, _ = self.question_attention(projected, written, question, question.padding, None)
            asked = question_attention.to(question.states.dtype) @ question.states

        projected = [layer(states) for layer in self.document_attention.state_layers()]
        if self.steer:
            projected[0] = projected[0] + self.steer(asked)
        attention, cache.document_coverage = self.document_attention(
            projected, written, document, document.padding, cache.document_coverage
        )
        context = attention.to(document.states.dtype) @ document.states
        if self.diversity:
            diverse, cache.diversity = self.diversity(context.view(*folded_tokens.shape, -1), cache.diversity)
            context = diverse.view_as(context)

        pooled = [asked.expand_as(context)] if self.steer and not self.question_attention else []
        features = torch.cat([states, context, *pooled], dim=-1)
        view_scores = self.pointer(features) if self.pointer else states.new_zeros(*states.shape[:2], 1)
        return Step(
            decoder_states=states,
            answer_states=self.answer(features),
            question_attention=question_attention,
            document_attention=attention,
            log_gates=attention.new_zeros(*states.shape[:2], 1),  # the document is one sentence, and its gate open
            log_view_weights=view_scores.log_softmax(dim=-1, dtype=torch.float32),
            copies=[Copy(attention, document.ids)] if self.pointer else [],
            vocabulary_head=cache.vocabulary_head,
        )


class Baseline(MSGForQuestionSummarization):
    """`settings` go into the config that a baseline is built with."""

    question: QuestionUse
    diverse = False
    settings: dict[str, Any]

    def __init__(self, config: MSGConfig) -> None:
        super().__init__(config)
        self.generator: Any = AttentionGenerator(config, self.backbone.width, self.question, self.diverse)
        self.generator.apply(self._init_weights)

    def get_encoder(self, modality: str | None = None) -> Any:
        return FlatEncoder(super().get_encoder(), self.question)


_NO_POINTER = {"num_hops": 0, "sentence_pooling": "mean", "copy_views": [], "coverage": "none"}
_POINTER = {**_NO_POINTER, "copy_views": ["document"]}


class S2SA(Baseline):
    """Sequence to sequence with attention (Bahdanau et al., 2015)."""

    question, settings = "dropped", _NO_POINTER


class PGN(Baseline):
    """The pointer-generator network, with coverage (See et al., 2017)."""

    question, settings = "dropped", {**_POINTER, "coverage": "original"}


class SD2(Baseline):
    """Query attention, with the soft diversity cell (Nema et al., 2017)."""

    question, settings, diverse = "attended", _NO_POINTER, True


class QS(Baseline):
    """A pointer-generator whose attention and output read the encoded query (Hasselqvist et al., 2017)."""

    question, settings = "pooled", _POINTER


class S2SMT(Baseline):
    """S2SA over the question and the document joined (Fan et al., 2019). `tasks.py` has its other tasks."""

    question, settings = "joined", _NO_POINTER


class QPGN(Baseline):
    """A pointer-generator with coverage, driven by the question as co-attention pools it (Deng et al., 2020)."""

    question, settings = "pooled", {**PGN.settings, "sentence_pooling": "co_attention"}
