"""From questions and documents to answers with evidence. The pipeline, the command line and the demo all come here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .msg_batching import map_batches
from .msg_choosing import BeamChooser
from .msg_evidence import Evidence, WordView, attribute
from .msg_loss import IGNORED_LABEL
from .msg_passages import PassageReader, Reading
from .msg_precision import answering_precision
from .msg_search import COVERED_OPTIONS
from .msg_source import round_up
from .msg_terms import TermOverlap

DECLINED = "The document does not address this question."


class Answer(TypedDict, total=False):
    answer: str
    kind: Literal["generated", "quoted", "declined"]
    relevance: float
    evidence: list[Evidence]
    passages: list[dict[str, int]]
    views: list[WordView]  # only on request


@dataclass
class AnswerOptions:
    """How to answer. A threshold that is `None` comes from the checkpoint."""

    batch_size: int = 256
    num_evidence: int = 3
    min_relevance: float | None = None
    min_support: float | None = None
    return_views: bool = False
    precision: Literal["auto", "model"] = "auto"
    generation: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, least in (("batch_size", 1), ("num_evidence", 0)):
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise ValueError(f"`{name}` must be an integer of at least {least}, not {value!r}.")
        if self.precision not in ("auto", "model"):
            raise ValueError(f"`precision` must be 'auto' or 'model', not {self.precision!r}.")
        stated = self.generation.get("generation_config")
        generation = {**(stated.to_diff_dict() if stated else {}), **self.generation}
        if generation.get("num_return_sequences", 1) != 1:
            raise ValueError("Each question gets one answer. For `num_return_sequences`, call `model.generate`.")
        for name, value in generation.items():
            if value and name.startswith(("output_", "return_")):
                raise ValueError(f"An answer has no place for `{name}`. Call `model.generate` for that.")


@dataclass
class _Case:
    """One question on its way to an answer."""

    question: str
    document: str
    reading: Reading
    folded_source: str
    result: Answer


class Answerer:
    def __init__(self, model: Any, tokenizer: PreTrainedTokenizerBase) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.reader = PassageReader(tokenizer, model.config)
        self.overlap = TermOverlap(tokenizer)
        self.choose = BeamChooser(tokenizer, model.config, self.overlap)

    def __call__(self, questions: Sequence[str], documents: Sequence[str], options: AnswerOptions) -> list[Answer]:
        """One answer per pair, in order. Each pair must have passed `reader.check`."""
        cases = self.read(questions, documents)
        min_relevance = self.model.config.min_relevance if options.min_relevance is None else options.min_relevance
        addressed = [case for case in cases if case.result["relevance"] >= min_relevance]
        lengths = [len(case.reading.input_ids) for case in addressed]

        def answer(batch: list[int]) -> list[Answer]:
            return self._answer([addressed[number] for number in batch], options)

        # Sampling, streaming and the user's own callables need one batch at a time.
        plain = options.generation.keys() <= COVERED_OPTIONS and not self.model.generation_config.do_sample
        was_training = self.model.training
        try:
            if was_training:
                self.model.eval()
            with answering_precision(self.model, options.precision == "auto"):
                map_batches(answer, lengths, options.batch_size, self.model.device, in_parallel=plain)
        finally:
            if was_training:
                self.model.train()
        if options.return_views:
            for case in cases:
                case.result.setdefault("views", [])
        return [case.result for case in cases]

    def read(self, questions: Sequence[str], documents: Sequence[str]) -> list[_Case]:
        """Select the passages and measure their relevance. Every case starts out declined."""
        cases = []
        readings = self.reader.read(questions, documents)
        for question, document, reading in zip(questions, documents, readings, strict=True):
            folded = " ".join(document[start:end] for start, end in reading.passages).casefold()
            result = Answer(
                answer=DECLINED,
                kind="declined",
                relevance=round(self.overlap(question, folded), 4),
                evidence=[],
                passages=[{"start": start, "end": end} for start, end in reading.passages],
            )
            cases.append(_Case(question, document, reading, f"{question.casefold()} {folded}", result))
        return cases

    def _answer(self, cases: list[_Case], options: AnswerOptions) -> list[Answer]:
        """Fill in each case's result."""
        model, config = self.model, self.model.config
        stated = options.generation.get("generation_config") or model.generation_config
        beams = options.generation.get("num_beams") or stated.num_beams or model.generation_config.num_beams or 1
        min_support = config.min_support if options.min_support is None else options.min_support
        ids = _padded([case.reading.input_ids for case in cases], config.pad_token_id)
        encoded = model.get_encoder()(ids, rounded=True)
        search = {**options.generation, "num_return_sequences": beams}
        found = model.generate(ids.to(model.device), encoder_outputs=encoded, **search)
        ranked = found[:, 1:].unflatten(0, (len(cases), beams)).tolist()
        chosen = [self.choose(own, case.folded_source, min_support) for case, own in zip(cases, ranked, strict=True)]
        # Where no beam is fit to show, the best one still points at the sentence to quote.
        replayed = [
            tokens or [t for t in own[0] if t != config.pad_token_id] or own[0]
            for tokens, own in zip(chosen, ranked, strict=True)
        ]
        labels = _padded(replayed, IGNORED_LABEL).to(model.device)
        attributions = attribute(model, encoded, labels, options.return_views)

        for case, tokens, attribution in zip(cases, chosen, attributions, strict=True):
            result, evidence = case.result, attribution.evidence(case.document, case.reading.sentences)
            result["evidence"] = evidence[: options.num_evidence]
            if tokens is None:
                result["answer"], result["kind"] = " ".join(evidence[0]["text"].split()), "quoted"
            else:
                result["answer"] = self.tokenizer.decode(tokens, skip_special_tokens=True).strip()
                result["kind"] = "generated"
                if options.return_views:
                    result["views"] = attribution.word_views(tokens, self.tokenizer)
        return [case.result for case in cases]


def _padded(rows: list[list[int]], fill: int) -> Tensor:
    padded = np.full((len(rows), round_up(max(map(len, rows)), 16)), fill, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)
