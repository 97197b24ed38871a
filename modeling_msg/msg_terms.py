"""Compare texts by the words that carry their meaning."""

import math
import re

import numpy as np
from transformers import PreTrainedTokenizerBase

_WORD = re.compile(r"[^\W_]+")
_STEM_LENGTH = 5
_GARBLED_START = 4
_ENDINGS = ("s", "es", "d", "ed", "ing", "ly", "ion", "e", "y", "al", "ic", "ive")
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about am an and any are as at be been but by can could did do does for from had has have he her him his
        how i if in into is it its just m me my not of on or really s she should so t than that the their them there
        these they this to us ve was we were what when where which who whom whose why will with would you your""",
    )
)
# These frame a question and do not name its subject, so a document need not hold them.
_FRAMING_WORDS = frozenset(
    re.findall(
        r"\w+",
        """abstract article authors conclude conclusion conclusions conducted describe design designed done enrolled
        find finding findings found included key kind main many method methodology methods paper part participants
        participated population recruited researchers result results sample say show size study summarise summarize
        summary took use used

        affect affected affects after associated bad become becomes benefit benefits best better between cause caused
        causes come comes effect effective effects get gets give given gives go goes good happen happens help helped
        helpful helps impact important improve improved improves increase increased increases keep keeps know known make
        makes matter more most much need needed needs patients people possible put puts reduce reduced reduces related
        role take takes up useful way ways work works worth""",
    )
)
# A question's everyday word, and the one that a study would have for it.
_CLINICAL_WORDS = {
    everyday: clinical
    for clinical, words in {
        "adolescent": "teen teens teenage teenager teenagers",
        "cardiac": "heart",
        "child": "kid kids",
        "drug": "medicine medicines medication medications pill pills",
        "infant": "baby babies",
        "mortality": "death deaths die dying",
        "older": "elderly seniors",
        "physician": "doctor doctors",
        "renal": "kidney kidneys",
        "surgery": "operation operations",
        "vaccine": "jab jabs shot shots",
    }.items()
    for everyday in words.split()
}
_ASKING_SENTENCE = re.compile(r"(?<![^.!?\n])[^.!?\n]*+\?")
_SHORT_WORD, _LONG_WORD = re.compile(r" ([a-z]{2,6})\b"), re.compile(r" ([a-z]{7,})\b")
_TITLE_WEIGHT = 40  # the weight of a long title's terms
# So many signs of the domain are assumed, or a rare word or two would condemn a short text.
_ASSUMED_IN_QUESTION, _ASSUMED_IN_DOCUMENT = 25, 10
_HOW_TO, _FOR_A_HOW_TO = re.compile(r"\s*how (?:to|(?:do|can|should) (?:I|you))\b", re.IGNORECASE), 15


def terms(text: str) -> list[str]:
    """A text's distinct words, case folded, without function words."""
    return [word for word in dict.fromkeys(_WORD.findall(text.casefold())) if word not in _FUNCTION_WORDS]


def question_terms(question: str) -> list[str]:
    return [term for term in terms(question) if term not in _FRAMING_WORDS]


def stem(term: str) -> str:
    return term[:_STEM_LENGTH]


def term_matches(wanted: list[str], texts: list[str]) -> np.ndarray:
    """Which texts hold which terms: (text, term), as 0 and 1."""
    # A word is looked up by its starts, so a long question costs no more than a short one.
    by_stem: dict[str, list[int]] = {}
    for column, term in enumerate(wanted):
        by_stem.setdefault(stem(term), []).append(column)
    held = np.zeros((len(texts), len(wanted)), dtype=np.float32)
    for row, text in enumerate(texts):
        words = _WORD.findall(text.casefold())
        for start in by_stem.keys() & {start for word in words for start in _starts(word)}:
            held[row, by_stem[start]] = 1
    return held


def _starts(word: str) -> tuple[str, ...]:
    """The stems of the terms that `holds` finds in this word."""
    return stem(word), word[: _STEM_LENGTH - 1], word.removesuffix("s")


def holds(folded_text: str, term: str) -> bool:
    """Whether a case-folded text has a word that starts as `term` does. A short term must be the whole word."""
    sought, whole = stem(term), len(term) < _STEM_LENGTH - 1
    start = folded_text.find(sought)
    while start >= 0:
        before, after = folded_text[start - 1 : start], folded_text[start + len(sought) : start + len(sought) + 1]
        if not before.isalnum() and not (whole and after.isalnum() and after != "s"):
            return True
        start = folded_text.find(sought, start + 1)
    return False


def _means(folded_text: str, term: str) -> bool:
    return holds(folded_text, term) or (term in _CLINICAL_WORDS and holds(folded_text, _CLINICAL_WORDS[term]))


def _stems(word: str) -> set[str]:
    return {word, *(word.removesuffix(ending) for ending in _ENDINGS)}


class Lexicon:
    """Measures of a text that need to know which words are rare.

    A subword vocabulary is ordered by frequency, so by Zipf's law the logarithm of a word's id measures its rarity.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        space = tokenizer.tokenize("a")[0][0]  # how a token spells its leading space
        tokens = tokenizer.get_vocab().items()
        self._words = {token.removeprefix(space): number for token, number in tokens if token.startswith(space)}
        self._rarest = tokenizer.vocab_size

    def support(self, text: str, folded_source: str) -> float:
        """The share of a text's terms that its source holds, each weighted by its rarity."""
        held, total = self._weigh(terms(text), folded_source)
        return held / total if total else 1.0

    def relevance(self, question: str, folded_document: str) -> float:
        """The same share for a question. One that rambles needs less of it, or only that of its asking sentences."""
        shares = []
        for text in {question, "".join(_ASKING_SENTENCE.findall(question)) or question}:
            if (weights := self._weigh(question_terms(text), folded_document))[1]:
                held, total = weights
                shares.append(min(1.0, held / min(total, math.sqrt(total * _TITLE_WEIGHT))))
        return max(shares, default=1.0)

    def familiarity(self, question: str, document: str) -> float:
        """How much the less familiar of the two reads like the texts that the tokenizer was trained on, from 0 to 1.

        A long word that is one token ("patients") speaks for it, and a short word that is not ("your") against it.
        So does a request for instructions.
        """
        shares = []
        for text, assumed in ((question, _ASSUMED_IN_QUESTION), (document, _ASSUMED_IN_DOCUMENT)):
            known = assumed + sum(map(self._words.__contains__, _LONG_WORD.findall(text)))
            unknown = sum(word not in self._words for word in _SHORT_WORD.findall(text))
            shares.append(known / (known + unknown + _FOR_A_HOW_TO * bool(_HOW_TO.match(text))))
        return min(shares)

    def is_garbled(self, term: str, folded_source: str) -> bool:
        """Whether a word of several tokens starts as one in the source does, and then goes its own way."""
        if term in self._words or f" {term[:_GARBLED_START]}" not in f" {folded_source}":
            return False
        stems = _stems(term)
        alike = re.findall(rf"{re.escape(term[:_GARBLED_START])}[^\W_]*", folded_source)
        return not any(stems & _stems(word) for word in alike) and not stems & self._words.keys()

    def _weigh(self, wanted: list[str], folded_text: str) -> tuple[float, float]:
        """The weight of the terms that the text holds, and of them all."""
        weights = {term: self._rarity(term) for term in wanted}
        return sum(weight for term, weight in weights.items() if _means(folded_text, term)), sum(weights.values())

    def _rarity(self, term: str) -> float:
        # The first 256 ids are bytes or the commonest words. A word of several tokens is rarer than every word of one.
        token = self._words.get(term) or self._words.get(term.removesuffix("s"))
        return math.log1p((token or self._rarest) / 256)
