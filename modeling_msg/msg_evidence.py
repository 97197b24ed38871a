"""Why an answer was written: the sentences that it drew on (Section 5.2), and the view that each word came from."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .msg_encoder import MSGEncoderOutput
from .msg_loss import IGNORED_LABEL
from .msg_mixture import view_log_likelihoods


@dataclass
class Attribution:
    """For one answer."""

    sentence_scores: list[float]  # they sum to 1
    sentence_hops: list[int]
    view_shares: Tensor | None  # (answer token, view)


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

    views = [None] * len(labels)
    if with_views:
        shares = view_log_likelihoods(step, labels, written).softmax(dim=-1).cpu()
        views = shares.split(written.sum(dim=1).tolist())
    counts = encoded.sentence_mask.sum(dim=1).tolist()
    rows = zip(scores.tolist(), hops.tolist(), views, counts, strict=True)
    return [Attribution(scores[:count], hops[:count], shares) for scores, hops, shares, count in rows]
