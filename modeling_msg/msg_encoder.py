"""The co-attentive encoder (Section 3.1, Eq. 1-5), and the path from `input_ids` to all that the decoder reads."""
# mypy: disable-error-code="assignment"

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from configuration_msg import MSGConfig

from .msg_backbone import Backbone
from .msg_kernels import tanh
from .msg_precision import autocast_input
from .msg_reasoning import MultiHopInference
from .msg_source import Source, split_source
from .msg_vocabulary import Spellings


@dataclass
class MSGEncoderOutput(ModelOutput):
    """The encoded batch. Every field starts with the batch axis, as `generate()` needs in order to expand it."""

    question_states: Tensor  # H_q: (batch, question word, width)
    question_ids: Tensor = None
    question_mask: Tensor = None
    document_states: Tensor = None  # H_d: (batch, document word, width)
    document_ids: Tensor = None
    document_mask: Tensor = None
    sentence_index: Tensor = None  # (batch, document word)
    sentence_states: Tensor = None  # Z: (batch, sentence, width)
    sentence_mask: Tensor = None
    hop_weights: Tensor = None  # (batch, hop, sentence)
    summary: Tensor = None  # the question and the last hop: (batch, 2 * width)
    memory: Tensor | None = None  # as in `TokenStates`
    memory_mask: Tensor | None = None


class CoAttention(nn.Module):
    """Pool words into a question vector and sentence vectors, each by its best match in the other (Eq. 1-5)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.affinity = nn.Linear(width, width, bias=False)

    def forward(self, question: Tensor, document: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        """(batch, word, width) twice -> M_q as (batch, width) and M_s as (batch, sentence, width)."""
        # Eq. 1 for all sentences at once: (batch, document word, question word). Padding gets less than any tanh.
        affinity = tanh((document @ self.affinity(question).mT).float())
        affinity = affinity.where(source.document_mask[:, :, None] & source.question_mask[:, None], -2.0)

        best_in_sentence = affinity.new_full((*source.sentence_lengths.shape, question.shape[1]), -3.0)
        sentence_of = source.sentence_index[:, :, None].expand_as(affinity)
        best_in_sentence = best_in_sentence.scatter_reduce(1, sentence_of, affinity, "amax")
        question_weights = best_in_sentence.where(source.question_mask[:, None], -torch.inf).softmax(dim=2)  # Eq. 2
        word_weights = _sentence_words(source) * affinity.amax(dim=2).exp()[:, None]  # Eq. 3, normalised in _average

        question_weights = (question_weights * source.sentence_mask[:, :, None]).sum(dim=1, keepdim=True)
        return _average(question, question_weights)[:, 0], _average(document, word_weights)  # Eq. 4, 5


class MeanPooling(nn.Module):
    """Table 4's "- co-attention": every word weighs the same."""

    def forward(self, question: Tensor, document: Tensor, source: Source) -> tuple[Tensor, Tensor]:
        return _average(question, source.question_mask[:, None])[:, 0], _average(document, _sentence_words(source))


class WordMatch(nn.Module):
    """An addition: a learned vector for each token that both the question and the document hold, case folded."""

    def __init__(self, embedding_size: int) -> None:
        super().__init__()
        self.vector = nn.Parameter(torch.empty(embedding_size))

    def forward(self, source: Source, folded_ids: Tensor) -> Tensor:
        """-> (word, embedding size), all questions' words before the documents'."""
        # Shifting each row's ids by a vocabulary's length keeps the rows apart in one flat look-up.
        shift = len(folded_ids) * torch.arange(len(source.question_ids), device=folded_ids.device)[:, None]
        question = (folded_ids[source.question_ids] + shift)[source.question_mask]
        document = (folded_ids[source.document_ids] + shift)[source.document_mask]
        held = shift.new_zeros(2, len(shift) * len(folded_ids), dtype=torch.bool)
        held[0, question] = held[1, document] = True
        vector = autocast_input(self.vector)
        return torch.cat([held[1, question], held[0, document]]).to(vector.dtype)[:, None] * vector


class MSGEncoder(nn.Module):
    """Everything before the decoder. It borrows the model's parts and owns no weights."""

    main_input_name = "input_ids"

    def __init__(
        self,
        config: MSGConfig,
        spellings: Spellings,
        word_match: WordMatch | None,
        backbone: Backbone,
        pooling: CoAttention | MeanPooling,
        inference: MultiHopInference,
    ) -> None:
        super().__init__()
        self.config = config
        self.spellings, self.word_match, self.backbone = spellings, word_match, backbone
        self.pooling, self.inference = pooling, inference

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, rounded: bool = False, **_: Any
    ) -> MSGEncoderOutput:
        device = self.spellings.folded_ids.device
        source = split_source(
            input_ids.to(device), None if attention_mask is None else attention_mask.to(device), self.config, rounded
        )
        marks = self.word_match(source, self.spellings.folded_ids) if self.word_match else None
        states = self.backbone.encode(source, marks)
        question, sentences = self.pooling(states.question, states.document, source)
        inferred = self.inference(sentences, question, source.sentence_mask)
        last_hop = _average(inferred.last_hop, source.sentence_mask[:, None])[:, 0]
        return MSGEncoderOutput(
            question_states=states.question,
            question_ids=source.question_ids,
            question_mask=source.question_mask,
            document_states=states.document,
            document_ids=source.document_ids,
            document_mask=source.document_mask,
            sentence_index=source.sentence_index,
            sentence_states=inferred.sentence_states,
            sentence_mask=source.sentence_mask,
            hop_weights=inferred.hop_weights,
            summary=torch.cat([question, last_hop], dim=-1),
            memory=states.memory,
            memory_mask=states.memory_mask,
        )


def _sentence_words(source: Source) -> Tensor:
    """Which words each sentence holds: (batch, sentence, document word)."""
    sentences = torch.arange(source.sentence_lengths.shape[1], device=source.sentence_index.device)
    return (source.sentence_index[:, None] == sentences[:, None]) & source.document_mask[:, None]


def _average(states: Tensor, weights: Tensor) -> Tensor:
    """(batch, item, width) under each of (batch, average, item) -> (batch, average, width); 0 where nothing weighs."""
    weights = weights.float()
    return (weights / weights.sum(dim=-1, keepdim=True).clamp_min(1e-6)).to(states.dtype) @ states
