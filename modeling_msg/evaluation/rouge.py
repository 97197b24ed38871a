"""ROUGE F1 for one pair of texts. The scores are those of `rouge_score` with stemming, which the tests compare with.

That package fills each longest-common-subsequence table cell by cell, and would take longer than writing the answers.
Here a table's row is the bits of one integer.
"""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain, pairwise

from nltk.stem.porter import PorterStemmer

from ..data.sentences import split_sentences

ROUGE_TYPES = ("rouge1", "rouge2", "rougeL", "rougeLsum")

_WORD = re.compile("[a-z0-9]+")
_STEMMER = PorterStemmer()


@lru_cache(maxsize=2**17)
def _stem(word: str) -> str:
    return _STEMMER.stem(word) if len(word) > 3 else word


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _stemmed_sentences(text: str) -> list[list[str]]:
    return [list(map(_stem, words(sentence))) for sentence in split_sentences(text)]


def rouge(prediction: str, reference: str) -> tuple[float, ...]:
    """The scores of `ROUGE_TYPES`, from 0 to 1."""
    predicted_sentences, wanted_sentences = _stemmed_sentences(prediction), _stemmed_sentences(reference)
    predicted, wanted = list(chain(*predicted_sentences)), list(chain(*wanted_sentences))
    if not predicted or not wanted:
        return (0.0,) * len(ROUGE_TYPES)
    total, predicted_counts = len(predicted) + len(wanted), Counter(predicted)
    unigrams = _shared(predicted_counts, Counter(wanted))
    bigrams = _shared(Counter(pairwise(predicted)), Counter(pairwise(wanted)))
    subsequence = len(predicted) - _table(wanted, predicted)[-1].bit_count()
    union = Counter(
        sentence[position]
        for sentence in wanted_sentences
        for position in set(chain(*(_common_positions(sentence, other) for other in predicted_sentences)))
    )
    return (
        2 * unigrams / total,
        2 * bigrams / max(total - 2, 1),
        2 * subsequence / total,
        2 * _shared(union, predicted_counts) / total,
    )


def _shared(one: Counter, other: Counter) -> int:
    return sum(min(one[item], other[item]) for item in one.keys() & other.keys())


def _table(rows: list[str], columns: list[str]) -> list[int]:
    """The table's rows. Bit j of one is 0 where its subsequence grows at column j."""
    places: dict[str, int] = {}
    for column, word in enumerate(columns):
        places[word] = places.get(word, 0) | 1 << column
    row = ones = (1 << len(columns)) - 1
    table = [row]
    for word in rows:
        if matched := row & places.get(word, 0):
            row = (row + matched | row - matched) & ones
        table.append(row)
    return table


def _common_positions(rows: list[str], columns: list[str]) -> list[int]:
    """Where in `rows` one longest common subsequence lies, with ties broken as `rouge_score` breaks them."""
    shared = set(rows).intersection(columns)
    kept = [position for position, word in enumerate(rows) if word in shared]
    table, positions = _table([rows[position] for position in kept], columns), []
    i, j = len(kept), len(columns)
    while i and j:
        before = (1 << j - 1) - 1
        if rows[kept[i - 1]] == columns[j - 1]:
            i, j = i - 1, j - 1
            positions.append(kept[i])
        elif j - 1 - (table[i] & before).bit_count() > j - (table[i - 1] & 2 * before + 1).bit_count():
            j -= 1
        else:
            i -= 1
    return positions
