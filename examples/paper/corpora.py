"""A corpus as the experiments read it: three splits of usable records."""

from collections import Counter
from dataclasses import dataclass
from random import Random

from modeling_msg.data.columns import Record
from modeling_msg.data.records import REFERENCE_COLUMNS, MissingSplitError, read_records
from modeling_msg.data.sentences import split_sentences
from modeling_msg.training.examples import usable_records
from modeling_msg.training.options import digest

from .budgets import Budget

# The share of each held-out split in Table 1, for a corpus that comes in one piece.
_HELD_OUT = {"PubMed": 21 / 211, "WikiHow": 6 / 180}


@dataclass
class Corpus:
    name: str
    source: str | None  # None if it came in one piece, and so holds the test records too
    training: list[Record]
    validation: list[Record]
    test: list[Record]

    def digest(self) -> str:
        return digest(self.training + self.validation + self.test)


def read_corpus(name: str, source: str, budget: Budget) -> Corpus:
    def read(split: str | None) -> list[Record]:
        records = read_records(source, split, REFERENCE_COLUMNS)
        if split in ("validation", "test"):  # if questions have kinds, only that of the paper's PubMedQA split
            records = (record for record in records if record["row"].get("question_kind") in (None, "converted"))
        usable = usable_records(records, Counter())
        Random(0).shuffle(usable)
        return usable

    whole = False
    try:
        test, validation, training = read("test"), read("validation"), read("train")
    except MissingSplitError:
        try:
            records, whole = read(None), True
        except MissingSplitError:
            raise ValueError(f"{source} must have train, validation and test splits, or come in one piece.") from None
        size = round(_HELD_OUT[name] * len(records))
        test, validation, training = records[:size], records[size : 2 * size], records[2 * size :]
    if not (training and validation and test):
        raise ValueError(f"{source} has too few usable records for three splits.")
    validation, test = validation[: budget.scored_records], test[: budget.scored_records]
    for record in training:
        record["answer"] = _cut(record["answer"], budget.answer_words)
    for record in training + validation + test:
        record["context"] = _cut(record["context"], budget.document_words)
    return Corpus(name, None if whole else source, training, validation, test)


def _cut(text: str, words: int | None) -> str:
    if words is None or len(text.split()) <= words:
        return text
    kept = []
    for sentence in split_sentences(text):
        if words > 0:
            kept.append(sentence)
        words -= len(sentence.split())
    return " ".join(kept)
