"""Train MSG's tokenizer: a lossless byte-level BPE that marks sentences, made of stock `tokenizers` parts alone."""

import json
from collections.abc import Iterable

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import TokenizersBackend

from .sentences import SENTENCE_END

BOS, PAD, EOS, SENTENCE = "<s>", "<pad>", "</s>", "<sent>"  # in the order of MSGConfig's default ids
# Words, digits and punctuation marks never share a token, so a word is copied whatever stands beside it.
_PIECES = rf"{SENTENCE}| ?\p{{L}}[\p{{L}}\p{{M}}]*| ?[0-9]+| ?[^\s\p{{L}}0-9]|\s+(?!\S)|\s+"
# A marker that is typed in a text is escaped on the way in, and restored on the way out.
TYPED, ESCAPED = SENTENCE[:-1], SENTENCE[:-1] + "\\"
_SMALLEST = 4 + 256


def train_tokenizer(texts: Iterable[str], vocab_size: int = 8192, model_max_length: int = 2048) -> TokenizersBackend:
    """Learn at most `vocab_size` tokens from `texts`. `AutoTokenizer` loads the result without any code of ours."""
    if vocab_size < _SMALLEST:
        raise ValueError(
            f"`vocab_size` must be at least {_SMALLEST}, for the bytes and control tokens, not {vocab_size}."
        )
    pieces = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_PIECES), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    # With a space before it, a text's first word is the same token as anywhere else.
    escape = [normalizers.Replace(TYPED, ESCAPED), normalizers.Prepend(" ")]
    learner = Tokenizer(models.BPE())
    learner.normalizer, learner.pre_tokenizer = normalizers.Sequence(escape), pieces
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=[BOS, PAD, EOS, SENTENCE],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    learner.train_from_iterator(texts, trainer)
    learned = json.loads(learner.to_str())["model"]

    # The marker is a plain vocabulary entry, found whole by `ignore_merges`. As a special token it would be lost to
    # `split_special_tokens`, which is what keeps a typed "</s>" text.
    tokenizer = Tokenizer(models.BPE(learned["vocab"], list(map(tuple, learned["merges"])), ignore_merges=True))
    tokenizer.normalizer = normalizers.Sequence([*escape, normalizers.Replace(Regex(SENTENCE_END), SENTENCE)])
    tokenizer.pre_tokenizer = pieces
    return as_msg_tokenizer(
        tokenizer, decoders.ByteLevel(), model_max_length, bos_token=BOS, pad_token=PAD, eos_token=EOS
    )


def as_msg_tokenizer(
    tokenizer: Tokenizer, decoder: decoders.Decoder, model_max_length: int, **special_tokens: str
) -> TokenizersBackend:
    """Lay pairs out as `question </s> document </s>`, and decode without markers, escapes or the leading space."""
    end = special_tokens["eos_token"]
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"$A {end}", pair=f"$A {end} $B:1 {end}:1", special_tokens=[(end, tokenizer.token_to_id(end))]
    )
    tokenizer.decoder = decoders.Sequence(
        [decoder, decoders.Replace(SENTENCE, ""), decoders.Replace(ESCAPED, TYPED), decoders.Replace(Regex(r"\A "), "")]
    )
    return TokenizersBackend(
        tokenizer_object=tokenizer,
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
        model_input_names=["input_ids", "attention_mask"],
        model_max_length=model_max_length,
        **special_tokens,
    )
