"""The training loss (Section 3.4, Eq. 33-34)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from configuration_msg import MSGConfig

from .msg_decoder import Step
from .msg_mixture import log_probabilities, view_log_likelihoods

IGNORED_LABEL = -100


@dataclass
class Loss:
    total: Tensor
    nll: Tensor
    coverage: Tensor


def msg_loss(step: Step, labels: Tensor, config: MSGConfig, num_tokens: Tensor | int | None) -> Loss:
    """Eq. 34 as a mean over answer tokens. Under gradient accumulation, `num_tokens` counts the whole update's."""
    counted = labels != IGNORED_LABEL
    nll = -view_log_likelihoods(step, labels, counted).logsumexp(dim=-1)
    if config.label_smoothing:
        nll = nll.lerp(-log_probabilities(step).mean(dim=-1)[counted], config.label_smoothing)
    coverage = _COVERAGE_LOSSES[config.coverage](step)

    num_tokens = torch.as_tensor(counted.sum() if num_tokens is None else num_tokens).to(nll).clamp_min(1)
    nll, coverage = nll.sum() / num_tokens, (coverage * counted).sum() / num_tokens
    return Loss(nll + config.coverage_weight * coverage, nll, coverage)


def _repetition(attention: Tensor) -> Tensor:
    """How much of each step's attention earlier steps have paid already: (batch, step, word) -> (batch, step)."""
    coverage = torch.cat([torch.zeros_like(attention[:, :1]), attention[:, :-1].cumsum(dim=1)], dim=1)
    return attention.minimum(coverage).sum(dim=-1)


def _multi_view_coverage(step: Step) -> Tensor:
    """Eq. 33, each step under its own renormalised view weights."""
    shares = step.log_view_weights[..., 1:].softmax(dim=-1)
    return (shares * torch.stack([_repetition(copy.attention) for copy in step.copies], dim=-1)).sum(dim=-1)


_COVERAGE_LOSSES = {
    "multi_view": _multi_view_coverage,
    "original": lambda step: _repetition(step.document_attention),
    "none": lambda step: step.log_view_weights.new_zeros(()),
}
