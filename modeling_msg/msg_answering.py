"""From questions and documents to answers with evidence. The pipeline, the command line and the demo all come here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .msg_batching import map_batches
from .msg_evidence import Evidence, WordView, attribute
from .msg_loss import IGNORED_LABEL
from .msg_passages import PassageReader, Reading
from .msg_precision import answering_precision
from .msg_search import COVERED_OPTIONS
from .msg_source import round_up
from .msg_terms import TermOverlap

DECLINED = "The document does not address this question."

# "pain and pain", "the the".
_STUTTER = re.compile(r"(?<![\w-])([^\W\d_]{2,}(?: [\w-]+){0,3})(?:,? (?:and|or) |,? )\1(?![\w-])", re.IGNORECASE)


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
        chosen = [self._choose(case, own, min_support) for case, own in zip(cases, ranked, strict=True)]
        labels = _padded([tokens for tokens, _ in chosen], IGNORED_LABEL).to(model.device)
        attributions = attribute(model, encoded, labels, options.return_views)

        for case, (tokens, text), attribution in zip(cases, chosen, attributions, strict=True):
            result, evidence = case.result, attribution.evidence(case.document, case.reading.sentences)
            result["evidence"] = evidence[: options.num_evidence]
            if text is None:
                result["answer"], result["kind"] = " ".join(evidence[0]["text"].split()), "quoted"
            else:
                result["answer"], result["kind"] = text.strip(), "generated"
                if options.return_views:
                    result["views"] = attribution.word_views(tokens, self.tokenizer)
        return [case.result for case in cases]

    def _choose(self, case: _Case, candidates: list[list[int]], min_support: float) -> tuple[list[int], str | None]:
        """The best beam that is fit to show, and its text. Failing that, the best beam and `None`."""
        for candidate in candidates:
            tokens = self._whole_sentences(candidate)
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
            if _is_well_formed(text, case.folded_source) and self.overlap(text, case.folded_source) >= min_support:
                return tokens, text
        return self._whole_sentences(candidates[0]) or candidates[0], None

    def _whole_sentences(self, tokens: list[int]) -> list[int]:
        """The answer without its end and padding. One that was stopped within a sentence loses that sentence."""
        config = self.model.config
        if config.eos_token_id in tokens:
            return tokens[: tokens.index(config.eos_token_id)]
        tokens = [token for token in tokens if token != config.pad_token_id]
        if self.tokenizer.decode(tokens).endswith((".", "!", "?")):
            return tokens
        return tokens[: max((i for i, token in enumerate(tokens) if token == config.sentence_token_id), default=0)]


def _is_well_formed(text: str, folded_source: str) -> bool:
    """It says something, holds no broken character, and stutters only where the source does."""
    faults = [match[0].casefold() for match in _STUTTER.finditer(text)] + ["\ufffd"] * ("\ufffd" in text)
    return any(map(str.isalnum, text)) and all(fault in folded_source for fault in faults)


def _padded(rows: list[list[int]], fill: int) -> Tensor:
    padded = np.full((len(rows), round_up(max(map(len, rows)), 16)), fill, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)
