"""LSTMs over sequences of unequal length, and a step at a time."""

import torch
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from .msg_kernels import tanh
from .msg_precision import autocast_input
from .msg_projection import Projection

# One more LSTM call costs about as much as this many padded positions, on a CPU and elsewhere.
_CPU_CALL_COST, _CALL_COST = 768, 15_000


class BiLSTM(GradientCheckpointingLayer):
    """A bidirectional LSTM whose results do not depend on padding.

    Packed sequences would leave the fused CPU kernel. Instead each direction reads right-padded buckets of like length,
    the backward one with every sequence reversed.
    """

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(input_size, size)
        self.backwards = nn.LSTM(input_size, size)

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """Sequences laid end to end, (item, input size), and their lengths -> (item, 2 * size)."""
        ends = lengths.cumsum(dim=0)
        lengths, order = lengths.sort(descending=True, stable=True)
        sizes, longest = _buckets(lengths.tolist(), _CPU_CALL_COST if inputs.is_cpu else _CALL_COST)
        ahead, behind, real = [], [], []
        for length, end, steps in zip(lengths.split(sizes), ends[order].split(sizes), longest, strict=True):
            step = torch.arange(steps, device=inputs.device)[:, None]
            real.append((step < length).flatten())
            step = step.minimum(length - 1)
            ahead.append(end - length + step)
            behind.append(end - 1 - step)
        inputs, slots = autocast_input(inputs), torch.cat(real).nonzero()[:, 0]
        return torch.cat([_read(self.forwards, inputs, ahead, slots), _read(self.backwards, inputs, behind, slots)], 1)


def run_lstm(lstm: nn.LSTM, inputs: Tensor, *state: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """Any autocast runs cuDNN's LSTM in float16, where bfloat16's unscaled gradients underflow. So a GPU's has none."""
    if not inputs.is_cuda:
        return lstm(inputs, state or None)
    with torch.autocast("cuda", enabled=False):
        dtype = lstm.all_weights[0][0].dtype
        states, last = lstm(inputs.to(dtype), tuple(part.to(dtype) for part in state) or None)
    return states.to(inputs.dtype), last


def lstm_cell(lstm: nn.LSTM) -> Projection:
    """The LSTM's four gates as one projection of [input : hidden state], for `lstm_step`."""
    input_weight, hidden_weight, input_bias, hidden_bias = lstm.all_weights[0]
    return Projection([torch.cat([input_weight, hidden_weight], dim=1)], [input_bias + hidden_bias])


def lstm_step(gates: Projection, inputs: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """One step of `nn.LSTM`, which would lay its weights out again for each."""
    scores = gates(torch.cat([inputs, hidden], dim=1)).float()
    enter, keep, _, show = scores.sigmoid().chunk(4, dim=1)
    cell = torch.addcmul(keep * cell, enter, tanh(scores.narrow(1, 2 * cell.shape[1], cell.shape[1])))
    return (show * tanh(cell)).to(hidden.dtype), cell


def _read(lstm: nn.LSTM, inputs: Tensor, buckets: list[Tensor], slots: Tensor) -> Tensor:
    """Run each (step, sequence) bucket of item numbers, and return the states at `slots` in the items' order."""
    items = torch.cat([bucket.flatten() for bucket in buckets])
    batches = inputs.index_select(0, items).split([bucket.numel() for bucket in buckets])
    states = [
        run_lstm(lstm, batch.unflatten(0, bucket.shape))[0] for batch, bucket in zip(batches, buckets, strict=True)
    ]
    slot_of_item = torch.empty_like(slots).index_copy_(0, items[slots], slots)
    return torch.cat([state.flatten(0, 1) for state in states]).index_select(0, slot_of_item)


def _buckets(descending: list[int], call_cost: int) -> tuple[list[int], list[int]]:
    """The size and the longest length of each bucket. A new one starts where the padding saved pays for the call."""
    sizes, longest = [0], descending[:1]
    for done, length in enumerate(descending):
        if (longest[-1] - length) * (len(descending) - done) > call_cost and length < 0.75 * longest[-1]:
            sizes.append(0)
            longest.append(length)
        sizes[-1] += 1
    return sizes, longest
