"""Choose the records that the shipped adapter was trained on, from a PubMed corpus with a `question_kind` column.

python scripts/select_records.py CORPUS first.parquet second.parquet

A CPU has time for few examples, so real questions come first and short abstracts next. The first round is rich in
denials, to teach what one looks like. The second has fewer, because a search favours them.
"""

import sys
from random import Random

import pandas as pd
from datasets import load_dataset

from modeling_msg.data.records import REFERENCE_COLUMNS
from modeling_msg.data.sentences import split_sentences
from modeling_msg.msg_claims import denies
from modeling_msg.training.questions import question_for

source, first, second = sys.argv[1:]
corpus, rng = load_dataset(source, split="train").to_pandas(), Random(0)
claims = corpus.answer.map(lambda answer: split_sentences(answer)[0])
kind, denial, length = corpus.question_kind, claims.map(denies), corpus.context.str.len()

asked = corpus[(kind == "asked") & (length <= 2400)]
yes_or_no = asked[~asked.question.str.contains(r"\b(?:what|which|how|why|who|when|where)\b", case=False)]
converted = corpus[kind == "converted"]
short = length[converted.index] <= denial[converted.index].map({True: 1900, False: 1350})
made = corpus.assign(question=[question_for(claim, rng) for claim in claims])
made = made[kind.isin(["reworded", "title"]) & made.question.notna() & length.between(700, 1400)]
denials = made[denial[made.index]].sample(frac=1, random_state=0)
others = made[~denial[made.index]].sample(frac=1, random_state=0)

rounds = {
    first: [asked, yes_or_no, converted[short], denials[:900], others[:600]],
    second: [yes_or_no, converted[~short & (length[converted.index] <= 1750)], denials[900:1250], others[600:1500]],
}
for path, parts in rounds.items():
    (selected := pd.concat(parts))[list(REFERENCE_COLUMNS)].to_parquet(path, index=False)
    print(path, *map(len, parts), f"{denial[selected.index].mean():.0%} denials")
