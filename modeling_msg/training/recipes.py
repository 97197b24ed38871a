"""The ways to train: the paper's, one tuned for CPUs, and one for a pretrained backbone."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from configuration_msg import ADDITIONS

from ..modeling_msg import MSGForQuestionSummarization
from ..msg_lora import BASE_WEIGHT
from ..msg_pretrained import BACKBONE_SETTINGS
from .lessons import Diet
from .muon import MuonWithAdamW
from .rewards import Rewards


@dataclass(frozen=True)
class Phase:
    share: float  # of the examples
    config: dict[str, Any] = field(default_factory=dict)
    diet: Diet = field(default_factory=Diet)
    rewards: Rewards | None = None  # with these it is self-critical
    rate_share: float = 1.0  # of the learning rate
    warmup_share: float = 0.0  # of its updates
    decay_share: float = 0.0
    max_batch_size: float = math.inf


@dataclass(frozen=True)
class Recipe:
    config: dict[str, Any]  # a new model's departures from MSGConfig()
    optimizer: Callable[[MSGForQuestionSummarization, float], torch.optim.Optimizer]
    learning_rate: float
    fine_tuning_rate: float
    epochs: float
    max_grad_norm: float
    num_beams: int
    phases: tuple[Phase, ...] = (Phase(1.0),)
    batch_size: int = 32
    no_repeat_ngram_size: int = 0
    early_stopping: bool | None = None
    answer_words: tuple[int, int] | None = None  # None takes the limits from the training answers
    model_class: type[MSGForQuestionSummarization] = MSGForQuestionSummarization


def _adamw_for_backbone(model: torch.nn.Module, rate: float) -> torch.optim.Optimizer:
    """Pretrained weights, unless they are frozen, move a tenth as fast as new ones."""
    by_rate: dict[float, list[torch.Tensor]] = {rate: [], rate / 10: []}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            by_rate[rate / 10 if BASE_WEIGHT.match(name) else rate].append(weight)
    groups = [{"params": weights, "lr": own_rate} for own_rate, weights in by_rate.items() if weights]
    return torch.optim.AdamW(groups, rate, (0.9, 0.98), fused=True)


RECIPES = {
    # Section 4.2. Clipping and the search are those of the authors' code.
    "paper": Recipe(
        config={},
        optimizer=lambda model, rate: torch.optim.Adagrad(model.parameters(), rate, initial_accumulator_value=0.1),
        learning_rate=0.15,
        fine_tuning_rate=0.15,
        epochs=25,
        phases=(Phase(20 / 25, {"coverage": "none"}), Phase(5 / 25)),
        max_grad_norm=2.0,
        num_beams=10,
        answer_words=(30, 50),
    ),
    "tuned": Recipe(
        config={
            "vocab_size": 8192,
            "embedding_size": 256,
            "encoder_size": 128,
            "attention_size": 64,
            "output_size": 128,
            "max_source_tokens": 1024,
            "coverage": "none",
            "dropout": 0.15,
            **ADDITIONS,
        },
        optimizer=lambda model, rate: MuonWithAdamW(model, rate, weight_decay=0.1),
        learning_rate=2e-3,
        fine_tuning_rate=1e-3,
        epochs=3,
        max_grad_norm=1.0,
        phases=(
            Phase(
                0.99325,
                diet=Diet(question_repeats=2, denial_repeats=2, made_questions=0.3, varied=True),
                warmup_share=0.02,
                decay_share=0.7,
            ),
            Phase(
                0.00675,
                {"dropout": 0.0},
                Diet(question_repeats=4, denial_repeats=2, varied=True),
                Rewards(),
                rate_share=0.08,
                warmup_share=0.05,
                decay_share=0.6,
                max_batch_size=16,
            ),
        ),
        num_beams=4,
        no_repeat_ngram_size=3,
    ),
    "backbone": Recipe(
        config={
            **BACKBONE_SETTINGS,
            "backbone": "google/flan-t5-base",
            "lora_rank": 8,
            "lora_encoder_share": 0.5,
            "word_match": False,
            "dropout": 0.0,
        },
        optimizer=_adamw_for_backbone,
        learning_rate=1e-3,
        fine_tuning_rate=5e-4,
        epochs=1.25,
        max_grad_norm=1.0,
        phases=(
            Phase(
                0.8, diet=Diet(question_repeats=8, varied=True, sorted_batches=400), warmup_share=0.02, decay_share=0.8
            ),
            Phase(
                0.2,
                diet=Diet(question_repeats=8, denial_repeats=2, varied=True),
                rewards=Rewards(),
                rate_share=0.4,
                warmup_share=0.05,
                decay_share=0.6,
            ),
        ),
        batch_size=4,
        num_beams=4,
        no_repeat_ngram_size=8,  # T5 spells "SARS-CoV-2" in six tokens, and must misspell what it may not repeat
        early_stopping=True,
    ),
}
