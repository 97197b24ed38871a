"""Choose what to show of a document's beams: whole sentences that the source supports."""

from itertools import groupby

from transformers import PreTrainedTokenizerBase

from configuration_msg import MSGConfig

from .msg_claims import is_echo, is_filler, new_numbers, stutters
from .msg_terms import Lexicon, terms


class BeamChooser:
    def __init__(self, tokenizer: PreTrainedTokenizerBase, config: MSGConfig, lexicon: Lexicon) -> None:
        self.tokenizer, self.config, self.lexicon = tokenizer, config, lexicon

    def __call__(
        self, beams: list[list[int]], question: str, folded_source: str, min_support: float
    ) -> list[int] | None:
        """The fit sentences of the best beam that starts with one and says more than the question, if there is one."""
        for beam in beams:
            sentences = self._whole_sentences(beam)
            texts = [self._text(sentence) for sentence in sentences]
            fit = [number for number, text in enumerate(texts) if self._is_fit(text, folded_source, min_support)]
            shown = " ".join(texts[number] for number in fit)
            if fit[:1] == [0] and (self.config.allow_echo or not is_echo(shown, question)):
                return [token for number in fit for token in (self.config.sentence_token_id, *sentences[number])][1:]
        return None

    def _text(self, tokens: list[int]) -> str:
        return self.tokenizer.backend_tokenizer.decode(tokens)

    def _whole_sentences(self, beam: list[int]) -> list[list[int]]:
        """A beam that was stopped within a sentence loses that sentence."""
        config = self.config
        ended = config.eos_token_id in beam
        tokens = beam[: beam.index(config.eos_token_id)] if ended else beam
        sentences = [list(run) for is_marker, run in groupby(tokens, config.sentence_token_id.__eq__) if not is_marker]
        if ended or self._text(tokens[-1:]).endswith((".", "!", "?")):
            return sentences
        return sentences[:-1]

    def _is_fit(self, text: str, folded_source: str, min_support: float) -> bool:
        """It says something supported, in real words, with no filler, stutter or number that the source lacks."""
        faults = stutters(text) + ["\ufffd"] * ("\ufffd" in text) + [text.casefold()] * is_filler(text)
        return (
            any(map(str.isalnum, text))
            and all(fault in folded_source for fault in faults)
            and not new_numbers(text, folded_source)
            and not any(self.lexicon.is_garbled(term, folded_source) for term in terms(text))
            and self.lexicon.support(text, folded_source) >= min_support
        )
