"""A pretrained backbone's tokenizer, made to mark sentences and to lay out pairs as MSG's own does."""

import json
import unicodedata
from itertools import chain
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, normalizers, pre_tokenizers
from transformers import AutoTokenizer, TokenizersBackend

from configuration_msg import MSGConfig

from .sentences import SENTENCE_END
from .tokenizer import ESCAPED, SENTENCE, TYPED, as_msg_tokenizer

# T5 has no bytes to fall back on. Those of these that it lacks take the ids that only its pretraining used.
_SPARE = "".join(
    chain(
        "<{}~^\\`≤≥±×÷≈≠∼−‰′→↑↓√∞·†‡§¶",
        map(chr, [*range(0x3B1, 0x3CA), *range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0xC0, 0x180)]),
    )
)
# T5's own normalization would turn 10² into 102, and 2½ into 21/2.
_BEFORE_NFKC = {"(?<=[0-9])(?=[⁰¹²³⁴-⁹⁺⁻])": "^", "(?<=[0-9])(?=[¼-¾⅐-⅞])": " "}
_AFTER_NFKC = {"\u2010": "-", "\u2044": "/"}


def backbone_tokenizer(config: MSGConfig) -> TokenizersBackend:
    """The tokenizer for a model with `config.backbone`. Save it with the model: `AutoTokenizer` then loads it."""
    if not config.backbone:
        raise ValueError("This config names no `backbone`. `train_tokenizer` makes the tokenizer of an LSTM model.")
    base = AutoTokenizer.from_pretrained(config.backbone, revision=config.backbone_revision)
    spec = json.loads(base.backend_tokenizer.to_str()) | {"added_tokens": [], "truncation": None, "padding": None}
    in_bytes = spec["model"]["type"] == "BPE"
    (_rename_last if in_bytes else _fill_spare_ids)(spec["model"], config.sentence_token_id)
    tokenizer = Tokenizer.from_str(json.dumps(spec))

    # An added token is normalized too, so the escape must pass over the marker alone.
    escape = normalizers.Replace(Regex(rf"(?!\A{SENTENCE}\z){TYPED}"), ESCAPED)
    own = [tokenizer.normalizer] if tokenizer.normalizer else []
    if not in_bytes:
        own = [*_replacing(_BEFORE_NFKC), *own, *_replacing(_AFTER_NFKC)]
    tokenizer.normalizer = normalizers.Sequence([escape, normalizers.Replace(Regex(SENTENCE_END), SENTENCE), *own])
    tokenizer.add_tokens([AddedToken(SENTENCE, normalized=True)])
    decoder: decoders.Decoder
    if in_bytes:  # with a space before it, a text's first word is the same token as anywhere else
        tokenizer.pre_tokenizer, decoder = pre_tokenizers.ByteLevel(add_prefix_space=True), decoders.ByteLevel()
    else:  # "</s>" is one of T5's pieces, and a typed one must stay text
        isolated = pre_tokenizers.Split("<", "isolated")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([tokenizer.pre_tokenizer, isolated])
        decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse()])
    # T5 has no start token of its own, and some Trainers would copy that lack into the config.
    specials = {"bos_token": base.bos_token or base.pad_token, "pad_token": base.pad_token, "eos_token": base.eos_token}
    return as_msg_tokenizer(tokenizer, decoder, config.max_source_tokens, **specials)


def _replacing(patterns: dict[str, str]) -> list[normalizers.Normalizer]:
    return [normalizers.Replace(Regex(pattern), text) for pattern, text in patterns.items()]


def _rename_last(model: dict[str, Any], marker: int) -> None:
    model["vocab"] = {token: number for token, number in model["vocab"].items() if number < marker} | {SENTENCE: marker}
    model["merges"] = [pair for pair in model["merges"] if "".join(pair) in model["vocab"]]


def _fill_spare_ids(model: dict[str, Any], marker: int) -> None:
    """Any other unknown character reads as U+FFFD, so that its loss shows and the pipeline quotes instead."""
    pieces = [piece for piece in model["vocab"] if not piece[0].startswith("<extra_id_")][:marker]
    pieces[model["unk_id"]][0] = "\ufffd"
    known, rarest = {text for text, _ in pieces}, min(score for _, score in pieces)
    lacking = [[mark, rarest] for mark in _SPARE if mark not in known and unicodedata.is_normalized("NFKC", mark)]
    model["vocab"] = [*pieces, *lacking[: marker - len(pieces)], [SENTENCE, rarest]]
