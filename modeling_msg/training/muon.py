"""Muon (Jordan et al., 2024) for the inner weight matrices and AdamW for the rest, as one optimizer."""

from typing import Any

import torch

from ..modeling_msg import MSGForQuestionSummarization

_NARROWEST = 64  # a thinner matrix has too few directions to gain from making them orthogonal


class MuonWithAdamW(torch.optim.Optimizer):
    def __init__(self, model: MSGForQuestionSummarization, rate: float, weight_decay: float) -> None:
        tables = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
        inner = {p: None for p in model.parameters() if p.ndim == 2 and min(p.shape) >= _NARROWEST and p not in tables}
        others = [parameter for parameter in model.parameters() if parameter not in inner]
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=weight_decay, fused=True)
        ]
        if inner:
            self.parts.append(torch.optim.Muon(list(inner), rate, weight_decay, adjust_lr_fn="match_rms_adamw"))
        super().__init__([group for part in self.parts for group in part.param_groups], {})

    def step(self, closure: Any = None) -> Any:
        # Loading a checkpoint replaces the groups and the state, so the parts are handed them each time.
        for part, group in zip(self.parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state
            part.step()
