"""Choose what to show of a document's beams: whole sentences that the source supports."""

import re
from itertools import compress, groupby

from transformers import PreTrainedTokenizerBase

from configuration_msg import MSGConfig

from .msg_terms import TermOverlap, terms

# "pain and pain", "the the".
_STUTTER = re.compile(r"(?<![\w-])([^\W\d_]{2,}(?: [\w-]+){0,3})(?:,? (?:and|or) |,? )\1(?![\w-])", re.IGNORECASE)


class BeamChooser:
    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: MSGConfig, overlap: TermOverlap) -> None:
        self.tokenizer, self.config, self.overlap = tokenizer, config, overlap

    def __call__(self, beams: list[list[int]], folded_source: str, min_support: float) -> list[int] | None:
        """The fit sentences of the best beam that starts with one, if there is such a beam."""
        for beam in beams:
            sentences = self._whole_sentences(beam)
            fit = [self._is_fit(sentence, folded_source, min_support) for sentence in sentences]
            if fit and fit[0]:
                marker = self.config.sentence_token_id
                return [token for sentence in compress(sentences, fit) for token in (marker, *sentence)][1:]
        return None

    def _whole_sentences(self, beam: list[int]) -> list[list[int]]:
        """A beam that was stopped within a sentence loses that sentence."""
        config = self.config
        ended = config.eos_token_id in beam
        tokens = beam[: beam.index(config.eos_token_id)] if ended else [t for t in beam if t != config.pad_token_id]
        sentences = [list(run) for is_marker, run in groupby(tokens, config.sentence_token_id.__eq__) if not is_marker]
        if ended or self.tokenizer.decode(tokens).endswith((".", "!", "?")):
            return sentences
        return sentences[:-1]

    def _is_fit(self, sentence: list[int], folded_source: str, min_support: float) -> bool:
        """It says something supported, in real words, with no stutter or broken character that the source lacks."""
        text = self.tokenizer.decode(sentence, skip_special_tokens=True)
        faults = [match[0].casefold() for match in _STUTTER.finditer(text)] + ["\ufffd"] * ("\ufffd" in text)
        return (
            any(map(str.isalnum, text))
            and all(fault in folded_source for fault in faults)
            and not any(self.overlap.is_garbled(term, folded_source) for term in terms(text))
            and self.overlap(text, folded_source) >= min_support
        )
