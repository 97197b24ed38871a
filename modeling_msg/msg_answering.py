"""From questions and documents to answers with evidence. The pipeline, the command line and the demo all come here."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, get_args

from transformers import PreTrainedTokenizerBase

from .msg_batching import map_batches
from .msg_choosing import BeamChooser
from .msg_claims import asks_for_methods, is_echo
from .msg_evidence import Attribution, Evidence, WordView, attribute
from .msg_loss import IGNORED_LABEL
from .msg_passages import PassageReader, Reading, tidy
from .msg_precision import answering_precision
from .msg_quoting import attribute_by_wording, backing
from .msg_search import COVERED_OPTIONS
from .msg_source import pad_rows
from .msg_terms import Lexicon

DECLINED = "The document does not address this question."
Kind = Literal["generated", "quoted", "declined"]
KINDS = get_args(Kind)


class Answer(TypedDict, total=False):
    answer: str
    kind: Kind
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
    min_familiarity: float | None = None
    quote_only: bool = False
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
    familiarity: float
    result: Answer

    @property
    def sentences(self) -> list[str]:
        return [self.document[start:end] for start, end in self.reading.sentences]

    def show(self, generated: str, attribution: Attribution, num_evidence: int) -> None:
        evidence = attribution.evidence(self.document, self.reading.sentences)
        self.result.update({"answer": generated, "kind": "generated", "evidence": evidence[:num_evidence]})

    def back_up(self, attribution: Attribution) -> None:
        """Follow the answer with the document's own words for it."""
        claim = self.result["answer"]
        if finding := backing(self.question, claim, self.sentences, attribution.sentence_scores):
            self.result["answer"] = answer = f"{claim} {tidy(finding)}"
            if "views" in self.result:
                self.result["views"].append(WordView(start=len(claim) + 1, end=len(answer), view="document"))

    def quote(self, attribution: Attribution, num_evidence: int) -> None:
        evidence = attribution.evidence(self.document, self.reading.sentences)
        self.result.update({"answer": tidy(evidence[0]["text"]), "kind": "quoted", "evidence": evidence[:num_evidence]})


class Answerer:
    def __init__(self, model: Any, tokenizer: PreTrainedTokenizerBase) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.reader = PassageReader(tokenizer, model.config)
        self.lexicon = Lexicon(tokenizer)
        self.choose = BeamChooser(tokenizer, model.config, self.lexicon)

    def __call__(self, questions: Sequence[str], documents: Sequence[str], options: AnswerOptions) -> list[Answer]:
        """One answer per pair, in order. Each text must be within the limits of `msg_limits`."""
        cases, for_model = self.read(questions, documents), []
        for case in cases:
            if options.return_views:
                case.result["views"] = []
            if case.result["relevance"] < self._threshold("min_relevance", options):
                continue
            familiar = case.familiarity >= self._threshold("min_familiarity", options)
            if familiar and case.reading.input_ids and not asks_for_methods(case.question):
                for_model.append(case)
            else:
                case.quote(attribute_by_wording(case.question, case.sentences), options.num_evidence)
        self._answer_in_batches(for_model, options)
        return [case.result for case in cases]

    def _threshold(self, name: str, options: AnswerOptions) -> float:
        return getattr(self.model.config if getattr(options, name) is None else options, name)

    def _answer_in_batches(self, cases: list[_Case], options: AnswerOptions) -> None:
        lengths = [len(case.reading.input_ids) for case in cases]

        def answer(batch: list[int]) -> list[Answer]:
            return self._answer([cases[number] for number in batch], options)

        # Sampling, streaming and the user's own callables need one batch at a time.
        plain = options.generation.keys() <= COVERED_OPTIONS and not self.model.generation_config.do_sample
        was_training = self.model.training
        try:
            if was_training:
                self.model.eval()
            with answering_precision(self.model, options.precision == "auto"):
                map_batches(answer, lengths, options.batch_size, self.model, in_parallel=plain)
        finally:
            if was_training:
                self.model.train()

    def read(self, questions: Sequence[str], documents: Sequence[str]) -> list[_Case]:
        """Select the passages and measure their relevance. Every case starts out declined."""
        cases = []
        readings = self.reader.read(questions, documents)
        for question, document, reading in zip(questions, documents, readings, strict=True):
            text = " ".join(document[start:end] for start, end in reading.passages)
            folded = (text if text.isprintable() else tidy(text)).casefold()
            familiarity = self.lexicon.familiarity(question, text)
            result = Answer(
                answer=DECLINED,
                kind="declined",
                relevance=round(self.lexicon.relevance(question, folded), 4),
                evidence=[],
                passages=[{"start": start, "end": end} for start, end in reading.passages],
            )
            source = f"{question.casefold()} {folded}"
            if (plain := unicodedata.normalize("NFKC", source)) != source:  # T5 writes "CO2" for "CO₂"
                source = f"{source} {plain}"
            cases.append(_Case(question, document, reading, source, familiarity, result))
        return cases

    def _answer(self, cases: list[_Case], options: AnswerOptions) -> list[Answer]:
        """Fill in each case's result."""
        model, config = self.model, self.model.config
        stated = options.generation.get("generation_config") or model.generation_config
        beams = options.generation.get("num_beams") or stated.num_beams or model.generation_config.num_beams or 1
        min_support = self._threshold("min_support", options)
        ids = pad_rows([case.reading.input_ids for case in cases], config.pad_token_id)
        encoded = model.get_encoder()(ids, rounded=True)
        search = {**options.generation, "num_return_sequences": beams}
        found = model.generate(ids.to(model.device), encoder_outputs=encoded, **search)
        rows = found[:, 1:].unflatten(0, (len(cases), beams)).cpu().numpy()
        ranked = [[beam[beam != config.pad_token_id].tolist() for beam in own] for own in rows]
        chosen = [
            None if options.quote_only else self.choose(own, case.question, case.folded_source, min_support)
            for case, own in zip(cases, ranked, strict=True)
        ]
        if config.backbone:
            chosen = [tokens and [token for token in tokens if token != config.sentence_token_id] for tokens in chosen]
        # Where no beam is shown, the best one still points at the sentence to quote.
        replayed = [tokens or own[0] or [config.eos_token_id] for tokens, own in zip(chosen, ranked, strict=True)]
        labels = pad_rows(replayed, IGNORED_LABEL, 16).to(model.device)
        attributions = attribute(model, encoded, labels, options.return_views)

        for case, tokens, attribution in zip(cases, chosen, attributions, strict=True):
            if not tokens:
                case.quote(attribution, options.num_evidence)
                continue
            text = self.tokenizer.decode(tokens, skip_special_tokens=True).strip()
            case.show(text, attribution, options.num_evidence)
            if options.return_views:
                case.result["views"] = attribution.word_views(tokens, self.tokenizer)
            if not config.allow_echo and is_echo(text, case.question):
                case.back_up(attribution)
        return [case.result for case in cases]
