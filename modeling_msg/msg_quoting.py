"""Choose what to quote: in place of what the model was not trained to answer, or after a mere echo."""

import numpy as np

from .msg_claims import asks_for_count, asks_for_methods, denies, method_cues, reports_finding, states_aim
from .msg_evidence import Attribution
from .msg_terms import question_terms, term_matches, terms

# What a sentence gets, where holding all of the question's terms gives 1.
_FOR_LEADING, _FOR_A_FINDING, _FOR_A_METHOD_CUE, _FOR_A_SIGN = 0.5, 0.2, 0.4, 0.3
_METHODS_PLACE, _METHODS_SPREAD = 0.35, 0.25  # where in an abstract they stand, from 0 to 1
_RESULTS_PLACE = 0.55  # from here on, an abstract has its results
_REPEATED = 0.75  # a sentence with this share of its terms in the answer adds nothing
_FULL_WORDS = 20  # a shorter sentence, such as a heading, counts for less


def attribute_by_wording(question: str, sentences: list[str]) -> Attribution:
    held, places = term_matches(question_terms(question), sentences), np.arange(len(sentences))
    rarity = np.log1p(len(sentences) / held.sum(axis=0).clip(1)) * held.any(axis=0)
    scores = held @ rarity / (rarity.sum() or 1)
    if asks_for_methods(question):
        cues = np.array([method_cues(sentence, asks_for_count(question)) for sentence in sentences])
        nearness = np.exp(-(((places / len(sentences) - _METHODS_PLACE) / _METHODS_SPREAD) ** 2))
        scores = (scores + _FOR_A_METHOD_CUE * (cues + 1.5 * nearness)).clip(1e-3)
    elif (findings := np.array(list(map(reports_finding, sentences)))).any():
        scores = scores * (1 + findings) + _FOR_A_FINDING * findings
    else:
        scores = scores + _FOR_LEADING / (1 + places)
    scores *= [
        min(1, len(text.split()) / _FULL_WORDS) ** 0.5 * (0.1 if text.endswith("?") else 1) for text in sentences
    ]
    return Attribution((scores / scores.sum()).tolist(), [0] * len(sentences), {})


def backing(question: str, answer: str, sentences: list[str], drawn_on: list[float]) -> str | None:
    """A sentence that `answer` does not repeat: a finding on the question, drawn on and easy to read."""
    held, said = term_matches(question_terms(question), sentences), set(terms(answer))

    def score(number: int) -> float:
        text = sentences[number]
        awkward = 2 * sum(map(str.isdigit, text)) / len(text) + 0.005 * max(0, text.count(" ") - _FULL_WORDS)
        on_topic = held[number].sum() / max(1, held.shape[1])
        signs = (reports_finding(text) or denies(text)) - max(0, method_cues(text, with_count=False))
        late = min(1, number / len(sentences) / _RESULTS_PLACE)
        return drawn_on[number] ** 0.5 / 2 + on_topic + _FOR_A_SIGN * signs + late - states_aim(text) - awkward

    for number in sorted(range(len(sentences)), key=score, reverse=True):
        own = terms(sentences[number])
        if sum(term in said for term in own) < _REPEATED * len(own):
            return sentences[number]
    return None
