"""Every metric for a set of answered records: the model's, the baselines' and the references' own."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.columns import Record
from ..data.records import REFERENCE_COLUMNS
from ..data.sentences import split_sentences
from ..msg_answering import KINDS
from .baselines import BASELINES
from .judge import Agreement
from .metrics import Duplication, Faults, Rouge, means_with_intervals


def report_on(answered: list[tuple[Record, Mapping[str, Any]]], judge: str | None) -> dict[str, Any]:
    questions, contexts, references = ([record[name] for record, _ in answered] for name in REFERENCE_COLUMNS)
    decisions = [record.get("decision") for record, _ in answered]
    answers, kinds = ([result[name] for _, result in answered] for name in ("answer", "kind"))
    sentences = list(map(split_sentences, contexts))
    baselines = {name: list(map(baseline, questions, sentences)) for name, baseline in BASELINES.items()}

    systems = {}
    for name, texts in {"MSG": answers, **baselines, "References": references}.items():
        systems[name] = Duplication().compute(predictions=texts)
        if texts is not references:
            systems[name] |= Rouge().compute(predictions=texts, references=references)
        if name not in baselines:
            systems[name] |= Faults().compute(predictions=texts, questions=questions, contexts=contexts)
    systems["MSG"] |= means_with_intervals(KINDS, 100.0 * (np.array(kinds)[:, None] == KINDS))
    if judge:
        systems["MSG"] |= Agreement().compute(
            predictions=answers, references=references, judge=judge, decisions=decisions
        )
    return {"kinds": dict(Counter(kinds).most_common()), "systems": systems}


def with_interval(scores: Mapping[str, Any], name: str) -> str:
    """A score as a table shows it, or nothing if it was not taken."""
    if name not in scores:
        return ""
    low, high = scores[f"{name}_interval"]
    return f"{scores[name]:.1f} ({low:.1f}{' to ' if low < 0 else '-'}{high:.1f})"
