"""A recipe's phases, each under the stock `Seq2SeqTrainer`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import AutoTokenizer, ProgressCallback, Seq2SeqTrainer, TrainerCallback, set_seed

from configuration_msg import MSGConfig

from ..data.columns import Record
from ..modeling_msg import MSGForQuestionSummarization
from ..msg_passages import PassageReader
from .examples import collate
from .folder import RunFolder
from .options import Options
from .plan import Plan
from .practice import PracticeTrainer
from .recipes import Recipe


def train_phases(
    recipe: Recipe,
    options: Options,
    run: RunFolder,
    training: list[Record],
    validation: list[Record],
    save_steps: int,
) -> MSGForQuestionSummarization:
    """Take the model in `run.start` through each phase that it has not been through yet."""
    reader = PassageReader(AutoTokenizer.from_pretrained(run.start), MSGConfig.from_pretrained(run.start))
    weights = run.start
    for number in range(1, len(recipe.phases) + 1):
        weights = _train_phase(Plan(recipe, number, options, training), weights, run, reader, validation, save_steps)
    model = recipe.model_class.from_pretrained(weights, config=reader.config)
    model.generation_config.update(
        num_beams=recipe.num_beams,
        no_repeat_ngram_size=recipe.no_repeat_ngram_size,
        early_stopping=recipe.early_stopping,
    )
    return model


def _train_phase(
    plan: Plan, weights: Path, run: RunFolder, reader: PassageReader, validation: list[Record], save_steps: int
) -> Path:
    """Train on from `weights`, or from where this phase stopped. Returns the phase's last checkpoint."""
    recipe, phase, folder = plan.recipe, plan.phase, run.phase(plan.number)
    final, checkpoint = folder / f"checkpoint-{plan.steps}", run.last_checkpoint(plan.number)
    if checkpoint == final:
        return final

    set_seed(plan.options.seed)
    model = recipe.model_class.from_pretrained(weights, config=MSGConfig.from_pretrained(run.start, **phase.config))
    arguments = plan.arguments(folder, save_steps)
    if arguments.bf16:
        round_frozen_weights(model)
    trainer_class: Callable[..., Seq2SeqTrainer] = Seq2SeqTrainer
    if phase.rewards:
        trainer_class = partial(PracticeTrainer, phase.rewards, recipe.no_repeat_ngram_size)
    trainer = trainer_class(
        model=model,
        args=arguments,
        data_collator=partial(collate, reader=reader, with_records=bool(phase.rewards)),
        train_dataset=plan.lessons(),
        eval_dataset=validation,
        processing_class=reader.tokenizer,
        callbacks=[_StopIfDiverged()],
        optimizers=(recipe.optimizer(model, plan.rate), None),
    )
    try:
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    finally:  # a bar left open would print itself after an error's message
        if (bar := trainer.pop_callback(ProgressCallback).training_bar) is not None:
            bar.close()
    PartialState().wait_for_everyone()
    return final


def round_frozen_weights(model: torch.nn.Module) -> None:
    """Autocast would turn an adapter's base into bfloat16 at every step. No checkpoint holds these weights."""
    for weight in model.parameters():
        if not weight.requires_grad:
            weight.data = weight.data.bfloat16()


class _StopIfDiverged(TrainerCallback):
    """Trainer hides a loss that is not a number, and would save the ruined weights over good ones."""

    def on_step_end(self, args: Any, state: Any, control: Any, model: torch.nn.Module, **_: Any) -> None:
        if (control.should_log or control.should_save) and not all(p.isfinite().all() for p in model.parameters()):
            raise ValueError(f"Training diverged by update {state.global_step}. Try a lower --learning-rate.")
