"""One phase of a recipe under the stock `Seq2SeqTrainer`."""

import math
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from datasets import Dataset
from transformers import (
    PreTrainedTokenizerBase,
    ProgressCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
    set_seed,
)

from configuration_msg import MSGConfig

from ..modeling_msg import MSGForQuestionSummarization
from ..msg_precision import has_fast_bfloat16
from .examples import LossOnlyCollator
from .options import Options, RunFolder
from .recipes import RECIPES


def train_phase(
    number: int,
    weights: Path,
    options: Options,
    run: RunFolder,
    tokenizer: PreTrainedTokenizerBase,
    examples: Dataset,
    held_out: Dataset,
    save_steps: int,
) -> Path:
    """Train on from `weights`, or from where this phase stopped. Returns the phase's last checkpoint."""
    recipe, state = RECIPES[options.recipe], PartialState()
    phase, batch_size = recipe.phases[number - 1], options.batch_size or recipe.batch_size
    all_steps = options.max_steps or (options.epochs or recipe.epochs) * math.ceil(len(examples) / batch_size)
    steps = max(1, round(phase.share * all_steps))
    final, checkpoint = run.phase(number) / f"checkpoint-{steps}", run.last_checkpoint(number)
    if checkpoint == final:
        return final

    set_seed(options.seed)
    config = MSGConfig.from_pretrained(run.start, **phase.config)
    model = MSGForQuestionSummarization.from_pretrained(weights, config=config)
    rate = options.learning_rate or (recipe.fine_tuning_rate if options.model else recipe.learning_rate)
    arguments = Seq2SeqTrainingArguments(
        output_dir=str(run.phase(number)),
        max_steps=steps,
        per_device_eval_batch_size=batch_size // state.num_processes,
        lr_scheduler_type="warmup_stable_decay",
        warmup_steps=math.ceil(recipe.warmup_share * (steps - 1)),
        lr_scheduler_kwargs={"num_decay_steps": int(recipe.decay_share * steps), "decay_type": "linear"},
        max_grad_norm=recipe.max_grad_norm,
        train_sampling_strategy="group_by_length",
        remove_unused_columns=False,
        use_cpu=state.device.type == "cpu",
        bf16=has_fast_bfloat16(state.device),
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        eval_strategy="steps",
        eval_steps=2 * save_steps,
        prediction_loss_only=True,
        logging_steps=min(100, steps),
        save_steps=save_steps,
        save_total_limit=2,
        seed=options.seed,
        report_to="none",
        disable_tqdm=False,
    )
    # One process spreads its batch over all the GPUs that it sees.
    arguments.per_device_train_batch_size = math.ceil(batch_size / state.num_processes / max(1, arguments.n_gpu))
    trainer = Seq2SeqTrainer(
        model=model,
        args=arguments,
        data_collator=LossOnlyCollator(tokenizer),
        train_dataset=examples,
        eval_dataset=held_out,
        processing_class=tokenizer,
        callbacks=[_StopIfDiverged()],
        optimizers=(recipe.optimizer(model.parameters(), rate), None),
    )
    try:
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    finally:  # a bar left open would print itself after an error's message
        if (bar := trainer.pop_callback(ProgressCallback).training_bar) is not None:
            bar.close()
    state.wait_for_everyone()
    return final


class _StopIfDiverged(TrainerCallback):
    """Trainer hides a loss that is not a number, and would save the ruined weights over good ones."""

    def on_step_end(self, args: Any, state: Any, control: Any, model: torch.nn.Module, **_: Any) -> None:
        if (control.should_log or control.should_save) and not all(p.isfinite().all() for p in model.parameters()):
            raise ValueError(f"Training diverged by update {state.global_step}. Try a lower --learning-rate.")
