"""Choose the records that the shipped adapter was trained on, from a PubMed corpus with a `question_kind` column.

python scripts/select_records.py CORPUS selected.parquet

A CPU has time for few examples, so real questions come first, short abstracts next, and over a quarter are denials.
"""

import sys
from random import Random

import pandas as pd
from datasets import load_dataset

from modeling_msg.data.records import REFERENCE_COLUMNS
from modeling_msg.data.sentences import split_sentences
from modeling_msg.msg_claims import denies
from modeling_msg.training.questions import question_for

corpus, rng = load_dataset(sys.argv[1], split="train").to_pandas(), Random(0)
claims = corpus.answer.map(lambda answer: split_sentences(answer)[0])
kind, denial, length = corpus.question_kind, claims.map(denies), corpus.context.str.len()

asked = corpus[(kind == "asked") & (length <= 2400)]
converted = corpus[(kind == "converted") & (length <= denial.map({True: 1900, False: 1350}))]
made = corpus.assign(question=[question_for(claim, rng) for claim in claims])
made = made[kind.isin(["reworded", "title"]) & made.question.notna() & length.between(700, 1400)]
selected = [
    asked,
    asked[~asked.question.str.contains(r"\b(?:what|which|how|why|who|when|where)\b", case=False)],  # yes or no: twice
    converted,
    made[denial[made.index]].sample(900, random_state=0),
    made[~denial[made.index]].sample(600, random_state=0),
]
pd.concat(selected)[list(REFERENCE_COLUMNS)].to_parquet(sys.argv[2], index=False)
print(*map(len, selected))
