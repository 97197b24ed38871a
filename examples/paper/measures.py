"""What is measured of a system: its answers, their scores, and where its hops look."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from modeling_msg import MSGForQuestionSummarization
from modeling_msg.data.columns import Record
from modeling_msg.evaluation import Duplication
from modeling_msg.evaluation.rouge import ROUGE_TYPES, rouge
from modeling_msg.msg_passages import PassageReader
from modeling_msg.msg_precision import answering_precision
from modeling_msg.msg_source import pad_rows

PARTS = 5  # of a document, in Figure 4b
_WINDOW = 256


def _batches(
    model: MSGForQuestionSummarization, tokenizer: PreTrainedTokenizerBase, records: list[Record]
) -> list[Tensor]:
    readings = PassageReader(tokenizer, model.config).read(
        *([r[name] for r in records] for name in ("question", "context"))
    )
    rows = [reading.input_ids for reading in readings]
    return [
        pad_rows(rows[start : start + _WINDOW], model.config.pad_token_id).to(model.device)
        for start in range(0, len(rows), _WINDOW)
    ]


def write_answers(
    model: MSGForQuestionSummarization, tokenizer: PreTrainedTokenizerBase, records: list[Record], **search: Any
) -> list[str]:
    """The best beam as it is. None of the pipeline's rules apply, nor the one for numbers."""
    with answering_precision(model, fastest=True):
        found = [model.generate(ids, allow_new_numbers=True, **search) for ids in _batches(model, tokenizer, records)]
    return [text.strip() for ids in found for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]


def scores(answers: list[str], records: list[Record]) -> dict[str, Any]:
    """Each record's ROUGE, so that systems can be compared pair by pair, and the answers' repeats."""
    each = 100 * np.array([rouge(answer, record["answer"]) for answer, record in zip(answers, records, strict=True)])
    return {
        "duplication": list(Duplication().compute(predictions=answers).values()),
        **dict(zip(ROUGE_TYPES, each.T.round(1).tolist(), strict=True)),
    }


@torch.inference_mode()
def hop_places(
    model: MSGForQuestionSummarization, tokenizer: PreTrainedTokenizerBase, records: list[Record]
) -> list[list[float]]:
    """How often each hop's most important sentence lies in each part of the document: (hop, part), in percent."""
    parts = []
    for ids in _batches(model, tokenizer, records):
        encoded = model.get_encoder()(ids)
        places = (encoded.hop_weights.argmax(dim=2) + 0.5) / encoded.sentence_mask.sum(dim=1, keepdim=True)
        parts.append(torch.nn.functional.one_hot((PARTS * places).long(), PARTS))
    return (100 * torch.cat(parts).double().mean(dim=0)).round(decimals=1).tolist()
