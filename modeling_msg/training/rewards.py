"""How good a written answer is, by its wording alone. No other model judges it."""

from dataclasses import dataclass

from ..data.columns import Record
from ..data.sentences import split_sentences
from ..evaluation.rouge import rouge, words
from ..msg_claims import is_filler, stutters
from ..msg_terms import Lexicon, terms
from .questions import starts_with_denial


@dataclass(frozen=True)
class Rewards:
    """Each weight is on the scale of ROUGE-1, from 0 to 1."""

    false_claim: float = 0.15  # it starts with a claim, and the reference with a denial
    false_denial: float = 0.12  # the reverse
    support: float = 0.1  # for the share of its terms that the source holds
    fault: float = 0.1  # for filler, and for a stutter
    repeat: float = 0.015  # for each term that a sentence repeats

    def __call__(self, answers: list[str], record: Record, lexicon: Lexicon) -> list[float]:
        source = f"{record['question']} {record['context']}".casefold()
        denial = starts_with_denial(record["answer"])

        def reward(answer: str) -> float:
            one, two, longest, _ = rouge(answer, record["answer"])
            return (
                (one + two + longest / 2)
                - (self.false_claim if denial else self.false_denial) * (starts_with_denial(answer) != denial)
                + self.support * lexicon.support(answer, source)
                - self.fault * (is_filler(answer) + bool(stutters(answer)))
                - self.repeat * sum(map(_repeats, split_sentences(answer)))
            )

        return list(map(reward, answers))


def _repeats(sentence: str) -> int:
    held = words(sentence)
    return sum(max(0, held.count(term) - 1) for term in terms(sentence))
