"""Answers without their sentence markers, which a pretrained backbone neither reads nor writes."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from .msg_loss import IGNORED_LABEL
from .msg_mixture import FLOOR
from .msg_source import left_aligned, pad


class Unmarked:
    """Takes the markers out of (batch, step) decoder inputs, and lays results out as if they had stayed."""

    def __init__(self, decoder_input_ids: Tensor, marker: int) -> None:
        self.ids, self.marker, self.kept = decoder_input_ids, marker, decoder_input_ids != marker

    def inputs(self, padding: int) -> Tensor:
        return pad(self.ids[self.kept], left_aligned(self.kept), padding)

    def labels(self, labels: Tensor) -> Tensor:
        """A step before a marker is to predict the token after it."""
        after = functional.pad(labels[:, 1:], (0, 1), value=IGNORED_LABEL)
        return pad(labels.where(labels != self.marker, after)[self.kept], left_aligned(self.kept), IGNORED_LABEL)

    def restore(self, by_step: Tensor) -> Tensor:
        """A marker's step repeats the one before it."""
        return by_step.take_along_dim(self.kept.cumsum(dim=1)[..., None] - 1, dim=1)

    def restore_logits(self, log_probabilities: Tensor) -> Tensor:
        """Each marker is certain, so that a loss computed from these learns nothing from it."""
        certain = torch.full_like(log_probabilities[0, 0], math.log(FLOOR))
        certain[self.marker] = 0
        return self.restore(log_probabilities).where(
            functional.pad(self.kept[:, 1:], (0, 1), value=True)[..., None], certain
        )
