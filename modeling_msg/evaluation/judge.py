"""Whether answers agree with their references, as judged by an entailment model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm.auto import tqdm
from transformers import pipeline

from ..msg_precision import has_fast_bfloat16
from .metrics import TextMetric, means_with_intervals


class Agreement(TextMetric):
    """The percentages of answers that contradict their reference and that follow from it, with 95% intervals.

    They are model-judged: the reference is the premise, and the judge's most likely label counts. `judge` names an
    entailment model, such as facebook/bart-large-mnli. With `decisions`, each reference's "yes", "no" or other word,
    `contradicts_no` counts among those that say no.
    """

    columns = ("predictions", "references")

    def _compute(
        self, predictions: list[str], references: list[str], judge: str, decisions: Sequence[object] = ()
    ) -> dict[str, Any]:
        classify = pipeline("text-classification", model=judge, truncation=True)
        if has_fast_bfloat16(classify.device):
            classify.model.bfloat16()
        if not {"contradiction", "entailment"} <= {label.lower() for label in classify.model.config.id2label.values()}:
            raise ValueError(f"{judge} is not a judge: its labels must include contradiction and entailment.")
        pairs = tqdm(zip(references, predictions, strict=True), "Judging", len(predictions))
        labels = np.array(
            [classify({"text": premise, "text_pair": claim})["label"].lower() for premise, claim in pairs]
        )
        verdicts = np.stack([labels == "contradiction", labels == "entailment"], axis=1)
        scores = means_with_intervals(("contradicts", "follows"), 100.0 * verdicts)
        if said_no := [number for number, decision in enumerate(decisions) if str(decision).strip().lower() == "no"]:
            scores |= means_with_intervals(("contradicts_no",), 100.0 * verdicts[said_no, :1])
        return scores
