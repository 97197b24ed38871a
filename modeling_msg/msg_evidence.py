"""Why an answer was written: the sentences that it drew on (Section 5.2), and the view that each word came from."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypedDict

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .msg_encoder import MSGEncoderOutput
from .msg_loss import IGNORED_LABEL
from .msg_mixture import view_log_likelihoods


class Evidence(TypedDict):
    text: str
    start: int
    end: int
    score: float
    hop: int


class WordView(TypedDict):
    start: int
    end: int
    view: str


@dataclass
class Attribution:
    """For one answer."""

    sentence_scores: list[float]  # they sum to 1
    sentence_hops: list[int]
    view_shares: dict[str, list[float]]  # each view's share of each token's probability, on request

    def evidence(self, document: str, spans: list[tuple[int, int]]) -> list[Evidence]:
        """Every sentence that was read, best first."""
        sentences = zip(spans, self.sentence_scores, self.sentence_hops, strict=True)
        return [
            Evidence(text=document[start:end], start=start, end=end, score=round(score, 4), hop=hop)
            for (start, end), score, hop in sorted(sentences, key=lambda sentence: -sentence[1])
        ]

    def word_views(self, tokens: list[int], tokenizer: PreTrainedTokenizerBase) -> list[WordView]:
        """Each word and mark of the answer, with the view that gave its tokens the most probability."""
        prefixes = tokenizer.batch_decode([tokens[: i + 1] for i in range(len(tokens))], skip_special_tokens=True)
        spans = list(pairwise([0, *(len(prefix.lstrip()) for prefix in prefixes)]))
        views = []
        for word in re.finditer(r"\w+|[^\w\s]", prefixes[-1].strip()):
            own = [i for i, (start, end) in enumerate(spans) if start < word.end() and end > word.start()]
            totals = {view: sum(shares[i] for i in own) for view, shares in self.view_shares.items()}
            views.append(WordView(start=word.start(), end=word.end(), view=max(totals, key=totals.__getitem__)))
        return views


def attribute(model: Any, encoded: MSGEncoderOutput, labels: Tensor, with_views: bool) -> list[Attribution]:
    """Replay each answer in `labels`, (batch, step), and see where the decoder looked.

    A sentence's score is its share of the gated attention (Eq. 24), each step counting as much as it copied from the
    document. Its hop is the one that weighs it most, once each hop's weights are normalised over the sentences.
    """
    written = labels != IGNORED_LABEL
    step = model.step(model.prepare_decoder_input_ids_from_labels(labels), model.start(encoded))
    step_weights = written.float()
    if "document" in model.config.copy_views:
        step_weights = step_weights * (step.log_view_weights[..., -1].exp() + 1e-6)
    word_scores = (step_weights[..., None] * step.document_attention).sum(dim=1)
    scores = torch.zeros_like(encoded.sentence_mask, dtype=torch.float32).scatter_add_(
        1, encoded.sentence_index, word_scores
    )
    scores = scores / scores.sum(dim=1, keepdim=True)

    hops = torch.zeros_like(encoded.sentence_mask, dtype=torch.long)
    if model.config.num_hops:
        hops = (encoded.hop_weights / encoded.hop_weights.sum(dim=2, keepdim=True).clamp_min(1e-30)).argmax(dim=1) + 1

    views: list[dict[str, list[float]]] = [{} for _ in labels]
    if with_views:
        names = ["vocabulary", *model.config.copy_views]
        shares = view_log_likelihoods(step, labels, written).softmax(dim=-1).split(written.sum(dim=1).tolist())
        views = [dict(zip(names, own.T.tolist(), strict=True)) for own in shares]
    counts = encoded.sentence_mask.sum(dim=1).tolist()
    rows = zip(scores.tolist(), hops.tolist(), views, counts, strict=True)
    return [Attribution(scores[:count], hops[:count], shares) for scores, hops, shares, count in rows]
