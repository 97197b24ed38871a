"""Linear layers readied once for all of a search's steps, where each call costs more than its arithmetic."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .msg_precision import autocast_input, has_onednn


class Projection:
    """`cat(weights) @ inputs + cat(biases)`, with the weights joined, cast and packed on first use only."""

    def __init__(self, weights: Sequence[Tensor], biases: Sequence[Tensor]) -> None:
        self._weights, self._biases = weights, biases

    @cached_property
    def _joined(self) -> tuple[Tensor, Tensor]:
        return _join(self._weights), _join(self._biases)

    @cached_property
    def _packed(self) -> Callable[[Tensor], Tensor]:
        return _packed(_join(self._weights), _join(self._biases))

    def __call__(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, *self._joined) if torch.is_grad_enabled() else self._packed(inputs)


def _packed(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """A linear layer without gradients, with its weight in oneDNN's own layout where there is one."""
    if not has_onednn(weight):
        return partial(functional.linear, weight=weight, bias=bias)
    packed, dtype = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), None), weight.dtype
    return lambda inputs: torch.ops.mkldnn._linear_pointwise.default(inputs.to(dtype), packed, bias, "none", [], "")


Projections = Callable[[Tensor], Sequence[Tensor]]


def readied(layers: Sequence[nn.Linear]) -> Projections:
    """A function from an input to each layer's output, by one matrix product."""
    if not all(map(_is_plain, layers)):
        return lambda inputs: [layer(inputs) for layer in layers]  # an adapter or a hook must still be called
    joined = Projection([layer.weight for layer in layers], [layer.bias for layer in layers])
    sizes = [len(layer.weight) for layer in layers]
    return lambda inputs: joined(inputs).split_with_sizes(sizes, -1)


class _ReadiedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        weight = autocast_input(weight.detach())
        self.weight = weight.new_empty(0)  # T5 asks for its type
        self.project = _packed(weight, None if bias is None else autocast_input(bias.detach()))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.project(inputs)


def readied_copy(module: Any) -> Any:
    """A twin that takes no gradients. It has its linear layers readied and its LoRA merged, and shares the rest."""
    if _is_plain(module):
        return _ReadiedLinear(module.weight, module.bias)
    if hasattr(module, "get_delta_weight"):
        if module.merged or module.disable_adapters:
            return readied_copy(module.base_layer)
        delta = sum(map(module.get_delta_weight, module.active_adapters))
        return _ReadiedLinear(module.base_layer.weight + delta, module.base_layer.bias)
    twin = copy.copy(module)
    twin._modules = {name: child and readied_copy(child) for name, child in module._modules.items()}
    return twin


class ReadiedCopies:
    """Makes a `readied_copy` at each call, because weights may change, or else once for as long as they are `kept`."""

    _lock = Lock()

    def __init__(self) -> None:
        self._kept: dict[tuple, Any] | None = None

    @contextmanager
    def kept(self) -> Iterator[None]:
        if is_first := self._kept is None:
            self._kept = {}
        try:
            yield
        finally:
            if is_first:
                self._kept = None

    def __call__(self, module: nn.Module, device: str) -> Any:
        kept = {} if (shared := self._kept) is None else shared
        with self._lock:
            if (key := (module, torch.is_autocast_enabled(device), torch.get_autocast_dtype(device))) not in kept:
                kept[key] = readied_copy(module)
        return kept[key]


def _is_plain(layer: nn.Module) -> bool:
    return type(layer) is nn.Linear and not (layer._forward_hooks or layer._forward_pre_hooks)


def _join(parts: Sequence[Tensor]) -> Tensor:
    return autocast_input(parts[0] if len(parts) == 1 else torch.cat(list(parts)))
