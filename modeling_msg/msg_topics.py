"""Find the sentences of a long document that are worth reading for a question."""

import math

import numpy as np

from .msg_terms import question_terms, stem, term_matches, terms

_REACH = 6  # a sentence lends its relevance to this many neighbours on each side
_LONGEST_TOPIC = 30  # sentences
_NEW_WORDS = 1000  # a topic that has had this many words is as likely to repeat one as to bring a new one
_CUT_COST, _PARAGRAPH_CUT_COST = 2.0, -4.0  # in nats
_RIVAL = 0.8  # a topic is read too if it matches the question this well, beside the best one


def by_relevance(question: str, sentences: list[str], paragraph_starts: list[bool] | None) -> list[int]:
    """Sentence numbers, best first: by the question's terms in and around each, a term that few hold counting most.

    With `paragraph_starts`, the text is first cut into topics, and those that match poorly are left out.
    """
    held = term_matches(question_terms(question), sentences)
    rarity = np.log1p(len(sentences) / held.sum(axis=0).clip(1))
    scores = np.convolve(held @ rarity, np.bartlett(2 * _REACH + 3)[1:-1])[_REACH:-_REACH]
    kept = np.ones(len(sentences), dtype=bool)
    if paragraph_starts:
        starts = _topic_starts(sentences, paragraph_starts)
        counts = np.add.reduceat(held, starts, axis=0)
        matches = counts / (counts + 1) @ np.log1p(len(starts) / (counts > 0).sum(axis=0).clip(1))
        kept = np.repeat(matches >= _RIVAL * matches.max(), np.diff([*starts, len(sentences)]))
    return [number for number in np.argsort(-scores, kind="stable").tolist() if kept[number]]


def _topic_starts(sentences: list[str], paragraph_starts: list[bool]) -> list[int]:
    """The most likely cuts, if each topic tends to repeat its own words (after Utiyama and Isahara, 2001)."""
    likelihoods = _log_likelihoods(sentences)
    before = np.arange(_LONGEST_TOPIC)
    # `open_topics[n]` is the best score of the text so far, with a last topic that has n sentences before this one.
    open_topics, lengths = np.where(before == 0, 0.0, -math.inf) + likelihoods[0], [0]
    for own, starts_paragraph in zip(likelihoods[1:], paragraph_starts[1:], strict=True):
        cut = open_topics.max() - (_PARAGRAPH_CUT_COST if starts_paragraph else _CUT_COST)
        open_topics = np.concatenate([[cut], open_topics[:-1]]) + own
        lengths.append(int(open_topics.argmax()))
    starts = [len(sentences)]
    while starts[-1]:
        starts.append(starts[-1] - 1 - lengths[starts[-1] - 1])
    return starts[:0:-1]


def _log_likelihoods(sentences: list[str]) -> np.ndarray:
    """Of each sentence's terms, given each number of sentences before it in its topic: (sentence, number)."""
    numbers: dict[str, int] = {}
    held = [{numbers.setdefault(stem(term), len(numbers)) for term in terms(sentence)} for sentence in sentences]
    ends = np.cumsum([0, *map(len, held)])
    words = np.array([word for own in held for word in own], dtype=np.int64)
    places = np.repeat(np.arange(len(sentences)), np.diff(ends))
    keys = words * len(sentences) + places
    ordered, prior = np.sort(keys), _NEW_WORDS * np.bincount(words)[words] / max(1, len(words))
    columns, own_place = [], np.searchsorted(ordered, keys)
    for before in range(_LONGEST_TOPIC):
        reach = places.clip(max=before)
        repeats, seen = own_place - np.searchsorted(ordered, keys - reach), ends[places] - ends[places - reach]
        columns.append(np.bincount(places, np.log((repeats + prior) / (seen + _NEW_WORDS)), len(sentences)))
    return np.stack(columns, axis=1)
