"""A recipe's phases, each under the stock `Seq2SeqTrainer`."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from transformers import (
    AutoTokenizer,
    ProgressCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
    set_seed,
)
from transformers.utils import is_torch_tf32_available

from configuration_msg import MSGConfig

from ..data.columns import Record
from ..modeling_msg import MSGForQuestionSummarization
from ..msg_passages import PassageReader
from ..msg_precision import has_fast_bfloat16
from .examples import collate
from .lessons import Lessons
from .options import Options, RunFolder
from .practice import PracticeTrainer
from .recipes import Recipe

_MAX_LOADERS = 8  # processes that tokenize for a GPU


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
        weights = _train_phase(recipe, number, weights, options, run, reader, training, validation, save_steps)
    model = recipe.model_class.from_pretrained(weights, config=reader.config)
    model.generation_config.update(num_beams=recipe.num_beams, no_repeat_ngram_size=recipe.no_repeat_ngram_size)
    return model


def _train_phase(
    recipe: Recipe,
    number: int,
    weights: Path,
    options: Options,
    run: RunFolder,
    reader: PassageReader,
    training: list[Record],
    validation: list[Record],
    save_steps: int,
) -> Path:
    """Train on from `weights`, or from where this phase stopped. Returns the phase's last checkpoint."""
    state = PartialState()
    phase, usual_size = recipe.phases[number - 1], options.batch_size or recipe.batch_size
    batch_size = int(min(usual_size, phase.max_batch_size))
    all_steps = options.max_steps or (options.epochs or recipe.epochs) * math.ceil(len(training) / usual_size)
    steps = max(1, round(phase.share * all_steps * usual_size / batch_size))
    final, checkpoint = run.phase(number) / f"checkpoint-{steps}", run.last_checkpoint(number)
    if checkpoint == final:
        return final

    set_seed(options.seed)
    config = MSGConfig.from_pretrained(run.start, **phase.config)
    model = recipe.model_class.from_pretrained(weights, config=config)
    rate = options.learning_rate or (recipe.fine_tuning_rate if options.model else recipe.learning_rate)
    on_cpu = state.device.type == "cpu"
    arguments = Seq2SeqTrainingArguments(
        output_dir=str(run.phase(number)),
        max_steps=steps,
        per_device_eval_batch_size=batch_size // state.num_processes,
        lr_scheduler_type="warmup_stable_decay",
        warmup_steps=math.ceil(phase.warmup_share * (steps - 1)),
        lr_scheduler_kwargs={"num_decay_steps": int(phase.decay_share * steps), "decay_type": "linear"},
        max_grad_norm=recipe.max_grad_norm,
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        use_cpu=on_cpu,
        bf16=on_cpu and has_fast_bfloat16(state.device),
        tf32=is_torch_tf32_available() or None,
        dataloader_num_workers=0 if on_cpu else min(_MAX_LOADERS, torch.get_num_threads() // 2),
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
    trainer = (partial(PracticeTrainer, phase.rewards) if phase.rewards else Seq2SeqTrainer)(
        model=model,
        args=arguments,
        data_collator=partial(collate, reader=reader, with_records=bool(phase.rewards)),
        train_dataset=Lessons(training, phase.diet, steps, batch_size, f"{options.seed} {number}"),
        eval_dataset=validation,
        processing_class=reader.tokenizer,
        callbacks=[_StopIfDiverged()],
        optimizers=(recipe.optimizer(model, phase.rate_share * rate), None),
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
