"""Rank a document's sentences by their wording alone, for what the model was not trained to answer."""

import numpy as np

from .msg_claims import asks_for_count, asks_for_methods, method_cues
from .msg_evidence import Attribution
from .msg_terms import question_terms, term_matches

# What a sentence gets, where holding all of the question's terms gives 1.
_FOR_LEADING, _FOR_A_METHOD_CUE = 0.5, 0.4
_METHODS_PLACE, _METHODS_SPREAD = 0.35, 0.25  # where in an abstract they stand, from 0 to 1
_FULL_WORDS = 20  # a shorter sentence, such as a heading, counts for less


def attribute_by_wording(question: str, sentences: list[str]) -> Attribution:
    held, places = term_matches(question_terms(question), sentences), np.arange(len(sentences))
    rarity = np.log1p(len(sentences) / held.sum(axis=0).clip(1)) * held.any(axis=0)
    scores = held @ rarity / (rarity.sum() or 1)
    if asks_for_methods(question):
        cues = np.array([method_cues(sentence, asks_for_count(question)) for sentence in sentences])
        nearness = np.exp(-(((places / len(sentences) - _METHODS_PLACE) / _METHODS_SPREAD) ** 2))
        scores = (scores + _FOR_A_METHOD_CUE * (cues + 1.5 * nearness)).clip(1e-3)
    else:
        scores = scores + _FOR_LEADING / (1 + places)
    scores *= [
        min(1, len(text.split()) / _FULL_WORDS) ** 0.5 * (0.1 if text.endswith("?") else 1) for text in sentences
    ]
    return Attribution((scores / scores.sum()).tolist(), [0] * len(sentences), {})
