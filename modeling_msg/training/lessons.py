"""Which records a phase trains on, in what order, and how they are varied."""

import math
from dataclasses import dataclass
from random import Random

from torch.utils.data import Dataset

from ..data.columns import Record
from ..data.sentences import split_sentences
from .questions import question_for, starts_with_denial

# Shares of a varied diet's examples.
_ANSWER_INCLUDED, _STRAY_SENTENCES, _LOWER_CASE, _NO_QUESTION_MARK, _OPEN_QUESTION = 0.1, 0.06, 0.1, 0.1, 0.01
_OPEN_QUESTIONS = (
    "What did the study find?",
    "What are the main findings?",
    "What is the conclusion?",
    "Does it work?",
)


@dataclass(frozen=True)
class Diet:
    question_repeats: int = 1  # how often a record comes round if its question ends in "?"
    denial_repeats: int = 1  # times this if its answer starts with a denial
    made_questions: float = 0.0  # the share of examples that try for a question made from the answer
    varied: bool = False  # whether some examples come as users type and paste them
    sorted_batches: int = 50  # this many at a time are sorted by length

    def epoch(self, records: list[Record]) -> list[Record]:
        """Each record as often as it should come round."""

        def repeats(record: Record) -> int:
            denied = self.denial_repeats > 1 and starts_with_denial(record["answer"])
            return self.question_repeats ** record["question"].rstrip().endswith("?") * self.denial_repeats**denied

        counts = list(map(repeats, records))
        unit = math.gcd(*counts)  # where all are questions, none comes round twice before the rest have come once
        return [record for record, count in zip(records, counts, strict=True) for _ in range(count // unit)]

    def example(self, record: Record, epoch: list[Record], rng: Random) -> Record:
        """What the model is shown of one of the epoch's records."""
        question, document, answer = record["question"], record["context"], record["answer"]
        if rng.random() < self.made_questions:
            question = question_for(split_sentences(answer)[0], rng) or question
        if self.varied:
            question, document = _as_typed(question, rng), _as_pasted(document, answer, epoch, rng)
        return {"question": question, "context": document, "answer": answer}


class Lessons(Dataset):
    """All of a phase's examples, in order. Each depends only on the seed and its place, so a run resumes exactly."""

    def __init__(self, records: list[Record], diet: Diet, steps: int, batch_size: int, seed: str) -> None:
        epoch = diet.epoch(records)
        self.epoch, self.diet, self.seed = epoch, diet, seed
        rng, drawn = Random(seed), list[int]()
        while len(drawn) < steps * batch_size:
            drawn += rng.sample(range(len(epoch)), len(epoch))
        del drawn[steps * batch_size :]
        # Like lengths share a batch, by the answer's first: only the decoder pays much for padding.
        lengths = {number: (len(epoch[number]["answer"]) // 80, len(epoch[number]["context"])) for number in set(drawn)}
        window, self.order = batch_size * max(1, min(diet.sorted_batches, len(epoch) // batch_size)), list[int]()
        for start in range(0, len(drawn), window):
            alike = sorted(drawn[start : start + window], key=lengths.__getitem__)
            for first in rng.sample(firsts := range(0, len(alike), batch_size), len(firsts)):
                self.order += alike[first : first + batch_size]

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, place: int) -> Record:
        return self.diet.example(self.epoch[self.order[place]], self.epoch, Random(f"{self.seed} {place}"))


def _as_pasted(document: str, answer: str, epoch: list[Record], rng: Random) -> str:
    """With its conclusion, or with a neighbour's sentence that passage selection let in."""
    if rng.random() < _ANSWER_INCLUDED:
        document = f"{document} {answer}"
    if rng.random() < _STRAY_SENTENCES:
        other = split_sentences(rng.choice(epoch)["context"])
        document = rng.choice([f"{other[-1]} {document}", f"{document} {other[0]}"])
    return document


def _as_typed(question: str, rng: Random) -> str:
    if rng.random() < _OPEN_QUESTION:
        question = rng.choice(_OPEN_QUESTIONS)
    if rng.random() < _LOWER_CASE:
        question = question.lower()
    return question.rstrip("? ") if rng.random() < _NO_QUESTION_MARK else question
