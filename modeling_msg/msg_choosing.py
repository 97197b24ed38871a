"""Choose what to show of a document's beams: whole sentences that the source supports."""

import re
from itertools import groupby

from transformers import PreTrainedTokenizerBase

from configuration_msg import MSGConfig

from .msg_claims import (
    adds_nothing,
    circles,
    claims_to_be_first,
    comparatives,
    is_filler,
    new_abbreviations,
    new_numbers,
    stutters,
)
from .msg_terms import Lexicon, holds, terms

# Each finds phrases that an answer may have only if its source does.
_FAULTS = (stutters, circles, comparatives, claims_to_be_first)
_TELLING_LENGTH = 8  # one word this long places a phrase in the question, and a shorter one needs a second


class BeamChooser:
    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: MSGConfig, lexicon: Lexicon) -> None:
        self.tokenizer, self.config, self.lexicon = tokenizer, config, lexicon

    def __call__(
        self, beams: list[list[int]], question: str, folded_source: str, min_support: float
    ) -> list[int] | None:
        """The fit sentences of the best beam that starts with one, if there is such a beam."""
        for beam in beams:
            kept: list[int] = []
            said = ""
            for sentence in self._whole_sentences(beam):
                tokens, text = self._with_subject(sentence, question, folded_source)
                if self._is_fit(text, said, folded_source, min_support):
                    kept += [self.config.sentence_token_id, *tokens]
                    said += f" {text}"
                elif not kept:
                    break
            if kept:
                return kept[1:]
        return None

    def _with_subject(self, sentence: list[int], question: str, folded_source: str) -> tuple[list[int], str]:
        """A pointer cannot give a word its capital, so the model may guess: "Daily shift work" for "night shift work".

        A first word that the source lacks gives way to the one that the question has before the same words.
        """
        first, *rest = (text := self._text(sentence)).split(" ")
        if len(rest) < 2 or all(holds(folded_source, term) for term in terms(first)) or not first.isalpha():
            return sentence, text
        following = rest[0] if len(rest[0]) >= _TELLING_LENGTH else f"{rest[0]} {rest[1]}"
        meant = re.search(rf"(?<= )([a-z][\w-]*) {re.escape(following)}\b", question)
        if not meant or not terms(meant[1]):
            return sentence, text
        text = " ".join([meant[1][0].upper() + meant[1][1:], *rest])
        return self.tokenizer.encode(text, add_special_tokens=False), text

    def _text(self, tokens: list[int]) -> str:
        return self.tokenizer.backend_tokenizer.decode(tokens)

    def _whole_sentences(self, beam: list[int]) -> list[list[int]]:
        """A beam that was stopped within a sentence loses that sentence."""
        config = self.config
        ended = config.eos_token_id in beam
        tokens = beam[: beam.index(config.eos_token_id)] if ended else beam
        if config.backbone:  # it writes no markers
            tokens = self.tokenizer.encode(self._text(tokens), add_special_tokens=False)
        sentences = [list(run) for is_marker, run in groupby(tokens, config.sentence_token_id.__eq__) if not is_marker]
        if ended or self._text(tokens[-1:]).endswith((".", "!", "?")):
            return sentences
        return sentences[:-1]

    def _is_fit(self, text: str, said: str, folded_source: str, min_support: float) -> bool:
        """It is supported, in real words, and adds to what was `said`. Its numbers and faults are all the source's."""
        faults = [fault for find in _FAULTS for fault in find(text)] + re.findall("\ufffd", text)
        faults += [text.casefold()] * is_filler(text)
        return (
            any(map(str.isalnum, text))
            and all(fault in folded_source for fault in faults)
            and not (said and adds_nothing(text, said))
            and not new_numbers(text, folded_source)
            and not new_abbreviations(text, folded_source)
            and not any(self.lexicon.is_garbled(term, folded_source) for term in terms(text))
            and self.lexicon.support(text, folded_source) >= min_support
        )
