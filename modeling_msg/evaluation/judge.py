"""Whether answers agree with their references, as judged by an entailment model."""

from typing import Any

import numpy as np
from tqdm.auto import tqdm
from transformers import pipeline

from .metrics import TextMetric, means_with_intervals


class Agreement(TextMetric):
    """The percentages of answers that contradict their reference and that follow from it, with 95% intervals.

    They are model-judged: the reference is the premise, and the judge's most likely label counts. `judge` names an
    entailment model, such as facebook/bart-large-mnli.
    """

    columns = ("predictions", "references")

    def _compute(self, predictions: list[str], references: list[str], judge: str) -> dict[str, Any]:
        classify = pipeline("text-classification", model=judge, truncation=True)
        if not {"contradiction", "entailment"} <= {label.lower() for label in classify.model.config.id2label.values()}:
            raise ValueError(f"{judge} is not a judge: its labels must include contradiction and entailment.")
        pairs = tqdm(zip(references, predictions, strict=True), "Judging", len(predictions))
        labels = np.array(
            [classify({"text": premise, "text_pair": claim})["label"].lower() for premise, claim in pairs]
        )
        verdicts = np.stack([labels == "contradiction", labels == "entailment"], axis=1)
        return means_with_intervals(("contradicts", "follows"), 100.0 * verdicts)
