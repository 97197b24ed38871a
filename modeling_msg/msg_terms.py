"""Compare texts by the words that carry their meaning."""

import math
import re

from transformers import PreTrainedTokenizerBase

_WORD = re.compile(r"[^\W_]+")
_STEM_LENGTH = 5
_GARBLED_START = 4
_ENDINGS = ("s", "es", "d", "ed", "ing", "ly", "ion", "e", "y", "al", "ic", "ive")
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be been but by can could did do does for from had has have how i if in into is
        it its me my not of on or really s should so than that the their there these they this to us was we were what
        when where which who whom whose why will with would you your""",
    )
)


def terms(text: str) -> list[str]:
    """A text's distinct words, case folded, without function words."""
    return [word for word in dict.fromkeys(_WORD.findall(text.casefold())) if word not in _FUNCTION_WORDS]


def holds(folded_text: str, term: str) -> bool:
    """Whether a case-folded text has a word that starts as `term` does. A short term must be the whole word."""
    stem, whole = term[:_STEM_LENGTH], len(term) < _STEM_LENGTH - 1
    start = folded_text.find(stem)
    while start >= 0:
        before, after = folded_text[start - 1 : start], folded_text[start + len(stem) : start + len(stem) + 1]
        if not before.isalnum() and not (whole and after.isalnum() and after != "s"):
            return True
        start = folded_text.find(stem, start + 1)
    return False


def _stems(word: str) -> set[str]:
    return {word, *(word.removesuffix(ending) for ending in _ENDINGS)}


class TermOverlap:
    """The share of one text's terms that another holds, each weighted by its rarity.

    A subword vocabulary is ordered by frequency, so by Zipf's law the logarithm of a word's id measures its rarity.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._id_of = tokenizer.backend_tokenizer.token_to_id
        self._space = tokenizer.tokenize("a a")[-1].removesuffix("a")  # how a token spells its leading space
        self._rarest = tokenizer.vocab_size

    def __call__(self, text: str, folded_other: str) -> float:
        weights = {term: self._rarity(term) for term in terms(text)}
        held = sum(weight for term, weight in weights.items() if holds(folded_other, term))
        return held / sum(weights.values()) if weights else 1.0

    def is_garbled(self, term: str, folded_source: str) -> bool:
        """Whether a word of several tokens starts as one in the source does, and then goes its own way."""
        if self._id_of(self._space + term) or f" {term[:_GARBLED_START]}" not in f" {folded_source}":
            return False
        stems = _stems(term)
        alike = re.findall(rf"{re.escape(term[:_GARBLED_START])}[^\W_]*", folded_source)
        return not any(stems & _stems(word) for word in alike) and not any(self._id_of(self._space + s) for s in stems)

    def _rarity(self, term: str) -> float:
        # The first 256 ids are bytes. A word of several tokens is rarer than every word of one.
        return math.log1p((self._id_of(self._space + term) or self._rarest) / 256)
