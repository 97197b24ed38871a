"""Fit a checkpoint's answer length and thresholds to held-out records."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from transformers import PreTrainedTokenizerBase

from ..data.records import Record
from ..modeling_msg import MSGForQuestionSummarization
from ..msg_answering import Answerer
from .examples import usable_records

# Quantiles over the records and their reference answers.
_DECLINED = 0.005
_LEAST_SUPPORT = 0.25
_SHORTEST, _LONGEST = 0.5, 0.95


def calibrate(
    model: MSGForQuestionSummarization,
    tokenizer: PreTrainedTokenizerBase,
    records: Iterable[Record],
    answer_words: tuple[int, int] | None = None,
) -> None:
    """Set the model's thresholds and its answers' length in place, from records that it was not trained on.

    Answers are about as long as the references, or from `answer_words[0]` to `answer_words[1]` words on average.
    """
    answerer = Answerer(model, tokenizer)
    usable = usable_records(records, Counter(), answerer.reader)
    if not usable:
        raise ValueError("Calibration needs records with a question, a context and an answer, and none has all three.")
    questions, documents, answers = ([record[name] for record in usable] for name in ("question", "context", "answer"))
    cases = answerer.read(questions, documents)
    relevance = [case.result["relevance"] for case in cases]
    support = [answerer.overlap(answer, case.folded_source) for answer, case in zip(answers, cases, strict=True)]
    # In a small set even the least relevant is no rare case, so it declines nothing.
    model.config.min_relevance = float(np.quantile(relevance, _DECLINED)) if len(cases) * _DECLINED >= 1 else 0.0
    model.config.min_support = float(np.quantile(support, _LEAST_SUPPORT))

    lengths = [len(ids) for ids in tokenizer(answers, verbose=False).input_ids]
    shortest, longest = np.quantile(lengths, [_SHORTEST, _LONGEST]) * [1, 1.5]
    if answer_words:
        shortest, longest = np.multiply(answer_words, sum(lengths) / sum(len(answer.split()) for answer in answers))
    model.generation_config.update(min_length=round(shortest), max_length=round(longest) + 1)
