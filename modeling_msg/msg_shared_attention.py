"""The attention that a pretrained backbone runs: the stock one's results, at less cost on a CPU and in a search."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from .msg_kernels import chunk_length
from .msg_precision import autocast_input

ATTENTION = "msg_beams"


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """Each is (row, head, step, size), but a document's beams all query its one copy of the keys and values."""
    rows, _, steps, _ = query.shape
    if rows != len(key):
        query = query.unflatten(0, (len(key), -1)).transpose(1, 2).flatten(2, 3)
        options.pop("position_bias", None)  # T5's is zero across texts
    query = autocast_input(query)
    only_padding_masked = not module.is_causal or steps == 1
    if query.is_cpu and query.dtype == torch.bfloat16 and only_padding_masked and not options.get("dropout"):
        attended = _unfused(query * options["scaling"], key, value, mask, options.get("position_bias"))
    else:
        attended, _ = sdpa_attention_forward(module, query, key, value, mask, **options)
    return attended.reshape(rows, steps, *attended.shape[2:]), None


def _unfused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, position_bias: Tensor | None) -> Tensor:
    """In bfloat16 on a CPU, plain products are twice as fast as torch's fused kernel, if they stay in the cache."""
    padding = query.new_zeros(len(query), 1, 1, key.shape[2])
    if mask is not None:
        padding.masked_fill_(~mask[:, :, -1:], -torch.inf)
    bias = None if position_bias is None else position_bias.to(query.dtype).contiguous()
    length = chunk_length(query.shape[1] * query.shape[2] * key.shape[2], 2**20, query.device)
    attended = []
    for queries, keys, values, own in zip(*(part.split(length) for part in (query, key, value, padding)), strict=True):
        scores = (queries @ keys.mT).add_(own)
        attended.append(((scores if bias is None else scores.add_(bias)).softmax(dim=-1) @ values).transpose(1, 2))
    return torch.cat(attended)


AttentionInterface.register(ATTENTION, _attend)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)
