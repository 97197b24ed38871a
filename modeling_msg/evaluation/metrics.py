"""ROUGE, n-gram duplication and faults of wording as `evaluate` metrics."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from transformers import EvalPrediction, PreTrainedTokenizerBase

from ..msg_claims import is_echo, is_filler, new_numbers, stutters
from .rouge import ROUGE_TYPES, rouge, words

FAULTS = ("new_number", "echo", "filler", "stutter", "unfinished")

_RESAMPLES = 1000
_ENDED = re.compile(r"""[.!?。！？]["'”’)\]]*\s*$""")


def means_with_intervals(names: Sequence[str], scores: np.ndarray) -> dict[str, Any]:
    """The mean of each column of (record, name), and its 95% bootstrap interval as `name_interval`."""
    draw, size = np.random.default_rng(0).integers, len(scores)
    means = [np.bincount(draw(size, size=size), minlength=size) @ scores / size for _ in range(_RESAMPLES)]
    intervals = np.percentile(means, [2.5, 97.5], axis=0).T.tolist()
    return {
        **dict(zip(names, scores.mean(axis=0).tolist(), strict=True)),
        **{f"{name}_interval": interval for name, interval in zip(names, intervals, strict=True)},
    }


class TextMetric(evaluate.Metric):
    columns: tuple[str, ...]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"keep_in_memory": True, **kwargs})  # users' texts stay off the disk

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({column: datasets.Value("string") for column in self.columns})
        return evaluate.MetricInfo(description=type(self).__doc__, citation="", features=features)


class Rouge(TextMetric):
    """ROUGE-1, 2, L and Lsum: mean F1 with stemming, from 0 to 100, each with a 95% bootstrap interval.

    Lsum finds the sentences itself, so texts need no newlines.
    """

    columns = ("predictions", "references")

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, Any]:
        scores = [rouge(*pair) for pair in zip(predictions, references, strict=True)]
        return means_with_intervals(ROUGE_TYPES, 100 * np.array(scores))


class Duplication(TextMetric):
    """The percentage of word n-grams, for n from 1 to 4, that repeat an earlier one of their text (Section 5.4)."""

    columns = ("predictions",)

    def _compute(self, predictions: list[str]) -> dict[str, float]:
        texts, shares = list(map(words, predictions)), {}
        for size in range(1, 5):
            total = sum(max(len(text) - size + 1, 0) for text in texts)
            distinct = sum(len(set(zip(*(text[start:] for start in range(size)), strict=False))) for text in texts)
            shares[f"duplicate_{size}grams"] = 100 * (total - distinct) / max(total, 1)
        return shares


class Faults(TextMetric):
    """The percentage of answers with each fault that their wording shows, with 95% bootstrap intervals.

    `new_number` is one that neither the question nor the context holds. An `echo` denies nothing and adds fewer than
    two words to the question. `filler` calls for more research, a `stutter` is "X and X", and `unfinished` has no
    last stop.
    """

    columns = ("predictions", "questions", "contexts")

    def _compute(self, predictions: list[str], questions: list[str], contexts: list[str]) -> dict[str, Any]:
        faults = [
            [
                bool(new_numbers(text, f"{question} {context}".casefold())),
                is_echo(text, question),
                is_filler(text),
                bool(stutters(text)),
                not _ENDED.search(text),
            ]
            for text, question, context in zip(predictions, questions, contexts, strict=True)
        ]
        return means_with_intervals(FAULTS, 100.0 * np.array(faults))


def rouge_for_trainer(tokenizer: PreTrainedTokenizerBase) -> Callable[[EvalPrediction], dict[str, float]]:
    """A `compute_metrics` for `Seq2SeqTrainer` with `predict_with_generate=True`."""

    def decode(ids: Any) -> list[str]:
        return tokenizer.batch_decode(np.where(ids < 0, tokenizer.pad_token_id, ids), skip_special_tokens=True)

    def compute_metrics(results: EvalPrediction) -> dict[str, float]:
        scores = Rouge().compute(predictions=decode(results.predictions), references=decode(results.label_ids))
        return {name: scores[name] for name in ROUGE_TYPES}

    return compute_metrics
