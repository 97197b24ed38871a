"""The multi-hop inference module (Section 3.2, Eq. 6-18).

Throughout, `sentences` is (batch, sentence, width), `question` is (batch, width) and `mask` is (batch, sentence).
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from configuration_msg import MSGConfig

from .msg_recurrent import BiLSTM
from .msg_source import pad


@dataclass
class Inference:
    sentence_states: Tensor  # Z: (batch, sentence, width)
    last_hop: Tensor  # (batch, sentence, width)
    hop_weights: Tensor  # (batch, hop, sentence)


class AttentiveUnit(nn.Module):
    """Weigh each sentence by its match with the question (Eq. 6-8).

    As printed, Eq. 6 gives one number per sentence and leaves Eq. 7's vector nothing to do. We keep the terms of its
    product apart, so that the vector weighs them.
    """

    def __init__(self, width: int, scaled: bool) -> None:
        super().__init__()
        self.match = nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)
        self.scaled = scaled

    def forward(self, sentences: Tensor, question: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """-> the weighted sentences, and the weights."""
        match = (self.match(sentences) * question[:, None]).tanh()  # Eq. 6
        weights = self.score(match)[..., 0].float().where(mask, -torch.inf).softmax(dim=1)  # Eq. 7
        scale = mask.sum(dim=1, keepdim=True) if self.scaled else 1
        return sentences * (scale * weights)[..., None].to(sentences.dtype), weights  # Eq. 8


class MARUnit(nn.Module):
    """Weigh each sentence by its relevance to the question and to its closest other sentence (Eq. 9-13)."""

    def __init__(self, width: int, question_share: float) -> None:
        super().__init__()
        self.question_similarity = nn.Linear(width, width, bias=False)
        self.sentence_similarity = nn.Linear(width, width, bias=False)
        self.question_share = question_share

    def forward(self, sentences: Tensor, question: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """-> the weighted sentences, and the weights."""
        relevance = (sentences @ self.question_similarity(question)[..., None])[..., 0].float()  # Eq. 10
        similarity = (sentences @ self.sentence_similarity(sentences).mT).float().tanh()  # Eq. 11
        others = mask[:, None] & ~torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
        # Eq. 12. The floor is finite, and the mask applied again, so that a sentence with no other gets 0.
        similarity = similarity.where(others, -1e4).softmax(dim=2) * others
        mar = self.question_share * relevance + (1 - self.question_share) * similarity.amax(dim=2)  # Eq. 9
        weights = mar.sigmoid() * mask
        return sentences * weights[..., None].to(sentences.dtype), weights  # Eq. 13


class Hop(nn.Module):
    """Refine the sentences with a BiLSTM, then weigh them (Eq. 14-16)."""

    def __init__(self, width: int, unit: AttentiveUnit | MARUnit) -> None:
        super().__init__()
        self.refine = BiLSTM(width, width // 2)
        self.unit = unit

    def forward(self, sentences: Tensor, question: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.unit(pad(self.refine(sentences[mask], mask.sum(dim=1)), mask), question, mask)


class HopAttention(nn.Module):
    """Merge each sentence's hops by learned attention (Eq. 17-18)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, hops: Tensor) -> Tensor:
        """(batch, sentence, hop, width) -> (batch, sentence, width)."""
        shares = self.score(self.project(hops).tanh()).softmax(dim=2)  # Eq. 17
        return (shares * hops).sum(dim=2)  # Eq. 18


class HopMean(nn.Module):
    """Table 4's "- hops attention"."""

    def forward(self, hops: Tensor) -> Tensor:
        return hops.mean(dim=2)


class LastHop(nn.Module):
    """Table 4's "- hops aggregation"."""

    def forward(self, hops: Tensor) -> Tensor:
        return hops[:, :, -1]


class MultiHopInference(nn.Module):
    """An Attentive hop, then MAR hops, then their aggregation (Section 3.2.3)."""

    def __init__(self, config: MSGConfig, width: int) -> None:
        super().__init__()
        self.hops = nn.ModuleList(
            Hop(width, AttentiveUnit(width, config.scale_attentive_hops))
            if hop == 0 or config.later_hops == "attentive"
            else Hop(width, MARUnit(width, config.mar_weight))
            for hop in range(config.num_hops)
        )
        self.aggregate: nn.Module = LastHop()
        if config.num_hops > 1 and config.hop_aggregation != "last":
            self.aggregate = HopAttention(width) if config.hop_aggregation == "attention" else HopMean()
        self.normalize = nn.LayerNorm(width) if config.normalize_sentences else nn.Identity()

    def forward(self, sentences: Tensor, question: Tensor, mask: Tensor) -> Inference:
        hops = []
        hop_weights = mask.new_zeros(len(mask), len(self.hops), mask.shape[1], dtype=torch.float32)
        for number, hop in enumerate(self.hops):
            sentences, hop_weights[:, number] = hop(sentences, question, mask)
            hops.append(sentences)
        merged = self.aggregate(torch.stack(hops or [sentences], dim=2))
        return Inference(self.normalize(merged), sentences, hop_weights)
