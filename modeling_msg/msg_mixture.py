"""The distribution over the next token: the vocabulary and the copy views, mixed (Eq. 27-32)."""

import torch
from torch import Tensor
from torch.nn import functional

from .msg_backbone import LSTMBackbone
from .msg_decoder import Step
from .msg_kernels import chunk_length

# The least probability whose logarithm is taken. It keeps log-probabilities and their gradients finite.
FLOOR = 1e-30


def probabilities(backbone: LSTMBackbone, step: Step) -> Tensor:
    """Eq. 32 for every token: (batch, query, vocabulary), in float32."""
    vocabulary_weight, *copy_weights = step.log_view_weights.exp().split(1, dim=-1)
    mixture = backbone.vocabulary_logits(step.answer_states).softmax(dim=-1, dtype=torch.float32)  # Eq. 27
    mixture = mixture * vocabulary_weight if mixture.requires_grad else mixture.mul_(vocabulary_weight)
    for weight, copy in zip(copy_weights, step.copies, strict=True):
        mixture.scatter_add_(2, copy.ids[:, None].expand_as(copy.attention), weight * copy.attention)  # Eq. 28-29
    return mixture


def log_probabilities(backbone: LSTMBackbone, step: Step) -> Tensor:
    return (probabilities(backbone, step) + FLOOR).log()


def view_log_likelihoods(backbone: LSTMBackbone, step: Step, targets: Tensor, wanted: Tensor) -> Tensor:
    """The logarithm of each view's term of Eq. 32, for the `wanted` of the (batch, query) targets: (target, view).

    The vocabulary is scored a few targets at a time, and never at padding.
    """
    length = max(256, chunk_length(backbone.head.out_features, 2**21, targets.device))
    chunks = zip(step.answer_states[wanted].split(length), targets[wanted].split(length), strict=True)
    vocabulary = [
        -functional.cross_entropy(backbone.vocabulary_logits(states).float(), tokens, reduction="none")
        for states, tokens in chunks
    ]
    copied = [copy.attention.where(copy.ids[:, None] == targets[..., None], 0).sum(dim=-1) for copy in step.copies]
    views = [torch.cat(vocabulary), *(probability[wanted].clamp_min(FLOOR).log() for probability in copied)]
    return torch.stack(views, dim=-1) + step.log_view_weights[wanted]
