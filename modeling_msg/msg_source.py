"""Find the question, the document and its sentences in `input_ids`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from configuration_msg import MSGConfig


@dataclass
class Source:
    """A batch without sentence markers, each part padded on the right."""

    question_ids: Tensor  # (batch, question word)
    question_mask: Tensor
    document_ids: Tensor  # (batch, document word)
    document_mask: Tensor
    sentence_index: Tensor  # (batch, document word)
    sentence_lengths: Tensor  # (batch, sentence), 0 at padding

    @property
    def sentence_mask(self) -> Tensor:
        return self.sentence_lengths > 0


def split_source(input_ids: Tensor, attention_mask: Tensor | None, config: MSGConfig, rounded: bool = False) -> Source:
    """Split `question </s> sentence <sent> sentence </s>`, padded on either side.

    Each part keeps its `</s>`, so that none is ever empty. `rounded` pads the parts to a few standard widths, because a
    CPU generates code for each new shape of product.
    """
    real = input_ids != config.pad_token_id if attention_mask is None else attention_mask.bool()
    counted = real.cumsum(dim=1)
    if (longest := int(counted[:, -1].max())) > config.max_source_tokens:
        raise ValueError(
            f"An input has {longest} tokens, and the model reads {config.max_source_tokens} (`max_source_tokens`). "
            "Use the question-summarization pipeline, which selects passages, or tokenize with `truncation=True`."
        )
    ends = real & (input_ids == config.eos_token_id)
    past_question = ends.cumsum(dim=1) > ends
    markers = real & (input_ids == config.sentence_token_id)
    in_question = real & ~markers & ~past_question
    in_document = real & ~markers & past_question
    # Tokenizers drop an empty second text together with its `</s>`: the question's then stands in.
    in_document |= ~in_document.any(dim=1, keepdim=True) & real & (counted == counted[:, -1:])

    question_mask, document_mask = (
        left_aligned(in_question, 32 if rounded else 1),
        left_aligned(in_document, 64 if rounded else 1),
    )
    markers_before = pad(markers.cumsum(dim=1)[in_document], document_mask)
    sentence_index = (markers_before.diff(dim=1, prepend=markers_before[:, :1]) > 0).cumsum(dim=1)
    sentence_lengths = sentence_index.new_zeros(
        len(input_ids), round_up(int(sentence_index.max()) + 1, 8 if rounded else 1)
    )
    return Source(
        question_ids=pad(input_ids[in_question], question_mask, config.pad_token_id),
        question_mask=question_mask,
        document_ids=pad(input_ids[in_document], document_mask, config.pad_token_id),
        document_mask=document_mask,
        sentence_index=sentence_index,
        sentence_lengths=sentence_lengths.scatter_add_(1, sentence_index, document_mask.long()),
    )


def pad(items: Tensor, mask: Tensor, fill: int = 0) -> Tensor:
    """Lay (item, ...) out as (batch, position, ...): the inverse of `padded[mask]`."""
    padded = items.new_full((mask.numel(), *items.shape[1:]), fill)
    return padded.index_copy_(0, mask.flatten().nonzero()[:, 0], items).unflatten(0, mask.shape)


def pad_rows(rows: list[list[int]], fill: int, multiple: int = 1) -> Tensor:
    """Lists of ids as one tensor, padded on the right to a multiple of `multiple`."""
    padded = np.full((len(rows), round_up(max(map(len, rows)), multiple)), fill, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def left_aligned(mask: Tensor, multiple: int = 1) -> Tensor:
    """The mask of each row's chosen items once they are moved to its start."""
    lengths = mask.sum(dim=1, keepdim=True)
    return torch.arange(round_up(int(lengths.max()), multiple), device=mask.device) < lengths
