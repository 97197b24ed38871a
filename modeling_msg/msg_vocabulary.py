"""What the model knows about the spelling of its tokens."""

import re
from enum import IntEnum

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase
from transformers import initialization as init


class NumberRole(IntEnum):
    """A token's part in a written number such as ` 1,250.5`."""

    NONE = 0
    SEPARATOR = 1
    DIGITS = 2
    SPACED_DIGITS = 3  # these always start a new number


class Spellings(nn.Module):
    """Two tables over the vocabulary, saved with the weights so that `forward` and `generate` need no tokenizer."""

    folded_ids: Tensor  # the first token that is spelled alike, but for case and spaces
    number_roles: Tensor

    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        self.register_buffer("folded_ids", torch.arange(vocab_size))
        self.register_buffer("number_roles", torch.zeros(vocab_size, dtype=torch.long))

    def reset_parameters(self) -> None:
        init.copy_(self.folded_ids, torch.arange(len(self.folded_ids)))
        init.zeros_(self.number_roles)

    def resize(self, vocab_size: int) -> None:
        """Keep what is known of the tokens that stay."""
        fresh = Spellings(vocab_size).to(self.folded_ids.device)
        for name, table in fresh.named_buffers():
            kept = getattr(self, name)[:vocab_size]
            table[: len(kept)] = kept
            setattr(self, name, table)

    def read(self, tokenizer: PreTrainedTokenizerBase) -> None:
        """Fill the tables from a tokenizer."""
        texts = token_texts(tokenizer)[: len(self.folded_ids)]  # some BARTs have no embedding for their last token
        first: dict[str, int] = {}
        # A token that holds part of a character decodes to U+FFFD, like all others of its kind.
        folded = [
            i if "\ufffd" in text else first.setdefault(text.strip().casefold(), i) for i, text in enumerate(texts)
        ]
        self.folded_ids[: len(texts)] = torch.tensor(folded)
        self.number_roles[: len(texts)] = torch.tensor([_number_role(text) for text in texts])
        self.number_roles[[token for token in tokenizer.all_special_ids if token < len(texts)]] = NumberRole.NONE


def token_texts(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    """Each token as it reads in the middle of a text, with its leading space."""
    lead = tokenizer.encode("a", add_special_tokens=False)
    start = len(tokenizer.decode(lead))
    return [text[start:] for text in tokenizer.batch_decode([[*lead, i] for i in range(len(tokenizer))])]


def _number_role(text: str) -> NumberRole:
    if re.search("[0-9]", text):  # T5 has tokens such as "(1)" and "50%"
        return NumberRole.SPACED_DIGITS if text[0] == " " else NumberRole.DIGITS
    return NumberRole.SEPARATOR if text in (".", ",") else NumberRole.NONE
