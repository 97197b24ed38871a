"""Fit a checkpoint's answer length and thresholds to held-out records."""

from collections import Counter
from collections.abc import Iterable
from random import Random

import numpy as np
from transformers import PreTrainedTokenizerBase

from ..data.columns import Record
from ..data.records import REFERENCE_COLUMNS
from ..modeling_msg import MSGForQuestionSummarization
from ..msg_answering import Answerer
from ..msg_claims import is_echo
from .examples import usable_records

CALIBRATED = ("min_relevance", "min_familiarity", "min_support", "allow_echo")

# Quantiles over the records and their reference answers.
_MISMATCHES_DECLINED, _MOST_DECLINED, _UNFAMILIAR = 0.97, 0.01, 0.01
_LEAST_SUPPORT = 0.25
_USUAL_ECHOES = 0.05  # if more references than this only restate their question, an answer may too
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
    questions, documents, answers = ([record[name] for record in usable] for name in REFERENCE_COLUMNS)
    cases = answerer.read(questions, documents)
    relevance = [case.result["relevance"] for case in cases]
    support = [
        answerer.lexicon.support(answer, case.folded_source) for answer, case in zip(answers, cases, strict=True)
    ]
    others = Random(0).sample(documents, len(documents))
    mismatched = [answerer.lexicon.relevance(q, other.casefold()) for q, other in zip(questions, others, strict=True)]
    enough = float(np.quantile(mismatched, _MISMATCHES_DECLINED)) + 1e-4
    model.config.min_relevance = min(enough, _rare_value(relevance, _MOST_DECLINED))
    model.config.min_familiarity = _rare_value([case.familiarity for case in cases], _UNFAMILIAR)
    model.config.min_support = float(np.quantile(support, _LEAST_SUPPORT))
    model.config.allow_echo = sum(map(is_echo, answers, questions)) > _USUAL_ECHOES * len(answers)

    lengths = [len(ids) for ids in tokenizer(answers, verbose=False).input_ids]
    shortest, longest = np.quantile(lengths, [_SHORTEST, _LONGEST]) * [1, 1.5]
    if answer_words:
        shortest, longest = np.multiply(answer_words, sum(lengths) / sum(len(answer.split()) for answer in answers))
    model.generation_config.update(min_length=round(shortest), max_length=round(longest) + 1)


def _rare_value(values: list[float], share: float) -> float:
    """In a small set even the lowest value is no rare case, so the threshold is then off."""
    return float(np.quantile(values, share)) if len(values) * share >= 2 else 0.0
