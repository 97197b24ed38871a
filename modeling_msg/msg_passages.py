"""From text to what the model reads: the whole document or, if that is too long, its most relevant passages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from transformers import PreTrainedTokenizerBase

from configuration_msg import MSGConfig

from .msg_topics import by_relevance

_SECTION = (
    r"(?:abstract|aims?|background|conclusions?|context|design|discussion|findings|importance|interpretations?"
    r"|interventions?|introduction|materials?|measurements?|measures?|methods?|methodology|objectives?|outcomes?"
    r"|participants|patients|purpose|relevance|results?|settings?|subjects|summary)"
)
_LABEL_WORDS = (
    rf"(?:(?:authors?['’]?s?['’]?|main|study|key) |{_SECTION}(?:,? and |, | & |/| )){{0,6}}"
    rf"{_SECTION}(?: of (?:the )?study)?"
)
# "METHODS:" and "**Results.**", or such words on a line of their own. A wrapped line goes on in lower case.
_SECTION_LABEL = re.compile(
    rf"(?:#+ )?(?=(?-i:\**[A-Z]))(?:\**{_LABEL_WORDS}\**:\**\s*|\*+{_LABEL_WORDS}\.?\*+\s*"
    rf"|(?<![^\n#])(?:{_LABEL_WORDS})[ \t\r]*(?:$|\n\s*+(?!(?-i:[a-z])))|(?<=# ){_LABEL_WORDS}\s*$)",
    re.IGNORECASE,
)
_SPACE, _PARAGRAPH_BREAK = re.compile(r"\s"), re.compile(r"\n\s*\n")

Span = tuple[int, int]


@dataclass
class Reading:
    input_ids: list[int]  # empty if the question is too long for the model
    sentences: list[Span]  # where each sentence that was read stands in the document
    passages: list[Span]  # the same, with neighbours joined
    whole: bool


class PassageReader:
    """Tokenize pairs for a model, keeping each sentence's place in the original.

    Any white space reads as a space, and section labels are passed over.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: MSGConfig) -> None:
        if tokenizer.convert_ids_to_tokens(config.sentence_token_id) != "<sent>":
            raise ValueError("This tokenizer marks no sentences for this model. Use the one that was saved with it.")
        self.tokenizer, self.config = tokenizer, config

    def takes(self, question: str) -> bool:
        """Whether the model can read this question whole, which must leave the document half of the room."""
        limit = self.config.max_source_tokens // 2
        # A token is at least a byte, so most questions need no tokenizing to pass.
        return 2 * len(question.encode()) <= limit or len(self._encode([tidy(question)])[0]) <= limit

    def read(self, questions: Sequence[str], documents: Sequence[str]) -> list[Reading]:
        encoded = self._encode([*map(tidy, questions), *documents])
        pairs = zip(questions, documents, encoded[: len(questions)], encoded[len(questions) :], strict=True)
        return [self._read(question, document, asked.ids, encoding) for question, document, asked, encoding in pairs]

    def _read(self, question: str, document: str, question_ids: list[int], encoding: Any) -> Reading:
        marker, end = self.config.sentence_token_id, self.config.eos_token_id
        asked = [*question_ids, end] if self.takes(question) else []
        ids, room = encoding.ids, self.config.max_source_tokens - len(asked) - 1
        cuts = _positions(ids, marker)
        if len(ids) > room:
            cuts = _cut_long_sentences(document, encoding, cuts, max(1, room // 4))
        labelled = _spans(document, encoding, cuts)
        spans = _without_labels(document, labelled) or labelled
        kept, passages = list(range(len(spans))), [(0, len(document))]
        if len(ids) > room or spans != labelled or not _is_tidy(document):
            chosen = self._choose(question, document, spans, room, len(ids))
            kept = sorted(chosen)
            ids = [token for number in kept for token in (marker, *chosen[number])][1:]
            if len(kept) < len(spans):
                firsts = [spans[number][0] for number in kept if number - 1 not in chosen]
                lasts = [spans[number][1] for number in kept if number + 1 not in chosen]
                passages = list(zip(firsts, lasts, strict=True))
        input_ids = [*asked, *ids, end] if asked else []
        return Reading(input_ids, [spans[number] for number in kept], passages, len(kept) == len(spans))

    def _choose(self, question: str, document: str, spans: list[Span], room: int, length: int) -> dict[int, list[int]]:
        """The tokens of as many of the most relevant sentences as there is room for, by sentence number."""
        texts = [tidy(document[start:stop]) for start, stop in spans]
        ranked: Sequence[int] = range(len(texts))
        if length > room:
            gaps = pairwise([(0, 0), *spans])
            breaks = [bool(_PARAGRAPH_BREAK.search(document, before[1], span[0])) for before, span in gaps]
            # A text that nearly fits is taken to have one topic.
            ranked = by_relevance(question, texts, breaks if length > 2 * room else None)[:room]
        chosen: dict[int, list[int]] = {}
        for number, encoding in zip(ranked, self._encode([texts[number] for number in ranked]), strict=True):
            sentence = [token for token in encoding.ids if token != self.config.sentence_token_id]
            sentence = sentence or [self.config.eos_token_id]  # T5 has no token for an invisible character
            if (room := room - len(sentence) - 1) < -1 and chosen:
                break
            chosen[number] = sentence
        return chosen

    def _encode(self, texts: list[str]) -> list[Any]:
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        return self.tokenizer(texts, **options).encodings if texts else []


def tidy(text: str) -> str:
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
            between_words = (cut for cut in options if _SPACE.match(document, encoding.token_to_chars(cut)[1]))
            added.append(start := next(between_words, start + longest))
    return sorted(cuts + added)


def _without_labels(document: str, spans: list[Span]) -> list[Span]:
    kept = []
    for start, stop in spans:
        while label := _SECTION_LABEL.match(document, start, stop):
            start = label.end()
        if start < stop:
            kept.append((start, stop))
    return kept
