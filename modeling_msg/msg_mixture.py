"""The distribution over the next token: the vocabulary and the copy views, mixed (Eq. 27-32)."""

import torch
from torch import Tensor

from .msg_decoder import Step
from .msg_kernels import TargetLogSoftmax, chunk_length

# The least probability whose logarithm is taken. It keeps log-probabilities and their gradients finite.
FLOOR = 1e-30


def probabilities(step: Step) -> Tensor:
    """Eq. 32 for every token: (batch, query, vocabulary), in float32."""
    vocabulary_weight, *copy_weights = step.log_view_weights.exp()[..., None].unbind(dim=-2)
    logits = step.vocabulary_head(step.answer_states).float()
    if torch.is_grad_enabled():
        mixture = vocabulary_weight * logits.softmax(dim=-1)  # Eq. 27
    else:  # the same in place, as this is a search's largest tensor
        mixture = torch.softmax(logits, dim=-1, out=logits).mul_(vocabulary_weight)
    for weight, copy in zip(copy_weights, step.copies, strict=True):
        mixture.scatter_add_(2, copy.ids[:, None].expand_as(copy.attention), weight * copy.attention)  # Eq. 28-29
    return mixture


def log_probabilities(step: Step) -> Tensor:
    return (probabilities(step) + FLOOR).log()


def view_log_likelihoods(step: Step, targets: Tensor, wanted: Tensor) -> Tensor:
    """The logarithm of each view's term of Eq. 32, for the `wanted` of the (batch, query) targets: (target, view).

    The vocabulary is scored a few targets at a time, and never at padding.
    """
    length = chunk_length(1, 256, targets.device)
    chunks = zip(step.answer_states[wanted].split(length), targets[wanted].split(length), strict=True)
    vocabulary = [
        TargetLogSoftmax.apply(step.vocabulary_head(states), tokens[:, None])[:, 0] for states, tokens in chunks
    ]
    copied = [copy.attention.where(copy.ids[:, None] == targets[..., None], 0).sum(dim=-1) for copy in step.copies]
    views = [torch.cat(vocabulary), *(probability[wanted].clamp_min(FLOOR).log() for probability in copied)]
    return torch.stack(views, dim=-1) + step.log_view_weights[wanted]
