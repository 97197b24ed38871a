"""Start a new model's embeddings from pretrained ones: a GloVe-format file, or a BERT-like encoder's table."""

from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerBase

from ..modeling_msg import MSGForQuestionSummarization
from ..msg_vocabulary import token_texts

_SPREAD = 0.4  # about the standard deviation of GloVe's numbers
_HEAD_SCALE = 0.15


@torch.no_grad()
def start_embeddings(model: MSGForQuestionSummarization, tokenizer: PreTrainedTokenizerBase, source: str) -> None:
    embeddings, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    texts = token_texts(tokenizer)
    if Path(source).is_file():
        _copy_glove(Path(source), texts, embeddings)
        return
    vectors = _principal_components(_encoder_vectors(source, texts), embeddings.shape[1])
    # Added to the random start, so that tokens which differ only in case do not start alike.
    embeddings[: len(texts), : vectors.shape[1]] += vectors
    if head is not embeddings:
        vectors = vectors[:, : head.shape[1]]
        head[: len(texts), : vectors.shape[1]] += _HEAD_SCALE * vectors


def _copy_glove(path: Path, texts: list[str], embeddings: Tensor) -> None:
    """Give each token that spells a word, case folded, that word's first vector."""
    tokens = defaultdict(list)
    for token, text in enumerate(texts):
        tokens[text.strip().casefold()].append(token)
    size = embeddings.shape[1]
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(filter(str.strip, lines), start=1):
            word, _, numbers = line.partition(" ")
            if number == 1 and len(numbers.split()) != size:
                raise ValueError(
                    f"{path} starts with a vector of {len(numbers.split())} numbers, and `embedding_size` is {size}. "
                    "Give a matching file, or change the size with --set."
                )
            # A few of GloVe's "words" hold spaces, and match no token.
            if word.casefold() in tokens and len(vector := numbers.split()) == size:
                embeddings[tokens.pop(word.casefold())] = torch.tensor([float(value) for value in vector])


def _encoder_vectors(name: str, texts: list[str]) -> Tensor:
    """The mean embedding of each text's pieces in another model."""
    table = AutoModel.from_pretrained(name, dtype=torch.float32).get_input_embeddings().weight
    tokenizer = AutoTokenizer.from_pretrained(name)
    vocabulary = tokenizer.get_vocab()
    vectors = table.mean(dim=0).repeat(len(texts), 1)
    for token, (text, pieces) in enumerate(
        zip(texts, tokenizer(texts, add_special_tokens=False).input_ids, strict=True)
    ):
        if (continuation := f"##{text.lower()}") in vocabulary:
            vectors[token] = table[vocabulary[continuation]]
        elif pieces:
            vectors[token] = table[pieces].mean(dim=0)
    return vectors


def _principal_components(vectors: Tensor, size: int) -> Tensor:
    centred = vectors - vectors.mean(dim=0)
    reduced = centred @ torch.linalg.svd(centred, full_matrices=False).Vh[:size].T
    return _SPREAD * reduced / reduced.std()
