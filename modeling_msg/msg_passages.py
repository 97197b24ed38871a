"""From text to what the model reads: the whole document or, if that is too long, its most relevant passages."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch.nn import functional
from transformers import PreTrainedTokenizerBase

from configuration_msg import MSGConfig

from .msg_terms import holds, terms

MAX_DOCUMENT_WORDS = 100_000
MAX_DOCUMENT_CHARACTERS = 1_000_000
MAX_QUESTION_CHARACTERS = 10_000

_ALPHANUMERIC = re.compile(r"[^\W_]")
_REACH = 6  # a sentence lends its relevance to this many neighbours on each side

Span = tuple[int, int]


class UnusableInputError(ValueError):
    """A question or a document that cannot be answered, with the reason."""


@dataclass
class Reading:
    input_ids: list[int]
    sentences: list[Span]  # where each sentence in `input_ids` stands in the document
    passages: list[Span]  # the same, with neighbours joined
    whole: bool


def check_text(name: str, text: object, max_characters: int = MAX_DOCUMENT_CHARACTERS) -> None:
    if text is None:
        raise UnusableInputError(f"The {name} is missing.")
    if not isinstance(text, str):
        raise UnusableInputError(f"The {name} must be text, not {type(text).__name__}.")
    if len(text) > max_characters:
        raise UnusableInputError(f"The {name} has {len(text):,} characters, and the limit is {max_characters:,}.")
    if len(text) > 2 * MAX_DOCUMENT_WORDS and (words := len(text.split())) > MAX_DOCUMENT_WORDS:
        raise UnusableInputError(f"The {name} has {words:,} words, and the limit is {MAX_DOCUMENT_WORDS:,}.")
    if not _ALPHANUMERIC.search(text):
        raise UnusableInputError(f"The {name} is empty: it holds no letter or digit.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UnusableInputError(f"The {name} is not valid Unicode at character {error.start}.") from None


class PassageReader:
    """Tokenize pairs for a model, keeping each sentence's place in the original. Any white space reads as a space."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: MSGConfig) -> None:
        self.tokenizer, self.config = tokenizer, config

    def check(self, question: Any, document: Any) -> None:
        """Raise `UnusableInputError` unless `read` can take this pair."""
        check_text("question", question, MAX_QUESTION_CHARACTERS)
        check_text("document", document)
        limit = self.config.max_source_tokens // 2
        # A token is at least a byte, so most questions need no tokenizing to pass.
        if 2 * len(question.encode()) > limit and (tokens := len(self._encode([_tidy(question)])[0])) > limit:
            raise UnusableInputError(f"The question has {tokens:,} tokens, and this model's limit is {limit:,}.")

    def read(self, questions: Sequence[str], documents: Sequence[str]) -> list[Reading]:
        encoded = self._encode([*map(_tidy, questions), *documents])
        pairs = zip(questions, documents, encoded[: len(questions)], encoded[len(questions) :], strict=True)
        return [self._read(question, document, asked.ids, encoding) for question, document, asked, encoding in pairs]

    def _read(self, question: str, document: str, question_ids: list[int], encoding: Any) -> Reading:
        marker, end = self.config.sentence_token_id, self.config.eos_token_id
        ids, room = encoding.ids, self.config.max_source_tokens - len(question_ids) - 2
        cuts = _positions(ids, marker)
        if len(ids) <= room and _is_tidy(document):
            return Reading(
                [*question_ids, end, *ids, end], _spans(document, encoding, cuts), [(0, len(document))], True
            )

        if len(ids) > room:
            cuts = _cut_long_sentences(document, encoding, cuts, max(1, room // 4))
        spans = _spans(document, encoding, cuts)
        texts = [_tidy(document[start:stop]) for start, stop in spans]
        ranked = _by_relevance(question, texts) if len(ids) > room else range(len(texts))
        chosen: dict[int, list[int]] = {}
        for number in ranked:
            sentence = [token for token in self._encode([texts[number]])[0].ids if token != marker]
            if (room := room - len(sentence) - 1) < -1 and chosen:
                break
            chosen[number] = sentence
        kept = sorted(chosen)
        ids = [token for number in kept for token in (marker, *chosen[number])][1:]
        firsts = [spans[number][0] for number in kept if number - 1 not in chosen]
        lasts = [spans[number][1] for number in kept if number + 1 not in chosen]
        return Reading(
            input_ids=[*question_ids, end, *ids, end],
            sentences=[spans[number] for number in kept],
            passages=list(zip(firsts, lasts, strict=True)),
            whole=len(kept) == len(spans),
        )

    def _encode(self, texts: list[str]) -> list[Any]:
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        return self.tokenizer(texts, **options).encodings if texts else []


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _is_tidy(text: str) -> bool:
    return text.isprintable() and "  " not in text and text[0] != " " != text[-1]


def _positions(ids: list[int], token: int) -> list[int]:
    positions = [-1]
    for _ in range(ids.count(token)):
        positions.append(ids.index(token, positions[-1] + 1))
    return positions[1:]


def _spans(document: str, encoding: Any, cuts: list[int]) -> list[Span]:
    """The document cut after each of these tokens, without the white space around each part."""
    spans = []
    for start, stop in pairwise([0, *(encoding.token_to_chars(cut)[1] for cut in cuts), len(document)]):
        text = document[start:stop]
        if not text.isspace() and text:
            spans.append((stop - len(text.lstrip()), start + len(text.rstrip())))
    return spans


def _cut_long_sentences(document: str, encoding: Any, cuts: list[int], longest: int) -> list[int]:
    """Add cuts, between words where there are any, until no part has more than `longest` tokens."""
    added = []
    for start, stop in pairwise([-1, *cuts, len(encoding)]):
        while stop - start - 1 > longest:
            options = range(start + longest, start + longest // 2, -1)
            between_words = (cut for cut in options if document[encoding.token_to_chars(cut + 1)[0]].isspace())
            added.append(start := next(between_words, start + longest))
    return sorted(cuts + added)


def _by_relevance(question: str, sentences: list[str]) -> list[int]:
    """Sentence numbers, best first: by the question's terms in and around each, a term that few hold counting most."""
    folded = [sentence.casefold() for sentence in sentences]
    scores = torch.zeros(len(folded))
    for term in terms(question):
        if holders := [number for number, sentence in enumerate(folded) if holds(sentence, term)]:
            scores[holders] += math.log1p(len(folded) / len(holders))
    window = torch.bartlett_window(2 * _REACH + 3, periodic=False)[None, None, 1:-1]
    scores = functional.conv1d(scores[None, None], window, padding=_REACH)[0, 0]
    return scores.argsort(descending=True, stable=True).tolist()
