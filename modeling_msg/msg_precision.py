"""Which number format a device is fast in."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    in_hardware = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return in_hardware and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def answering_precision(model: Any, fastest: bool) -> AbstractContextManager:
    """Multiply in bfloat16 if `fastest` and the CPU is faster so. A GPU is not limited by arithmetic at this size."""
    if fastest and model.dtype == torch.float32 and model.device.type == "cpu" and has_fast_bfloat16(model.device):
        return torch.autocast("cpu", torch.bfloat16)
    return nullcontext()
