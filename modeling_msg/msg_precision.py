"""Which number format a device is fast in."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from transformers import PreTrainedModel


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    in_hardware = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return in_hardware and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def has_onednn(weight: Tensor) -> bool:
    """Whether oneDNN has x86 kernels for this weight. In float32 they can be twice as fast as torch's default."""
    if not (weight.is_cpu and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    if weight.dtype == torch.float32:
        return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return weight.dtype == torch.bfloat16 and has_fast_bfloat16(weight.device)


def autocast_input(inputs: Tensor) -> Tensor:
    """Cast as autocast would, but once, and before an LSTM picks a kernel for the wrong type."""
    device = inputs.device.type
    return inputs.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else inputs


def answering_precision(model: PreTrainedModel, fastest: bool) -> AbstractContextManager:
    """Multiply in bfloat16 if `fastest` and the CPU is faster so. A GPU keeps the weights' type."""
    if fastest and model.dtype == torch.float32 and model.device.type == "cpu" and has_fast_bfloat16(model.device):
        return torch.autocast("cpu", torch.bfloat16)
    return nullcontext()
