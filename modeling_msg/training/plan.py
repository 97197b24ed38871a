"""What one phase of a recipe comes to under a run's options: its updates, its examples and Trainer's arguments."""

import math
from pathlib import Path

import torch
from accelerate import PartialState
from transformers import Seq2SeqTrainingArguments
from transformers.utils import is_torch_tf32_available

from ..data.columns import Record
from ..msg_precision import has_fast_bfloat16
from .lessons import Lessons
from .options import Options
from .recipes import Recipe

_MAX_LOADERS = 8  # processes that tokenize for a GPU


class Plan:
    """Phases are numbered from 1."""

    def __init__(self, recipe: Recipe, number: int, options: Options, training: list[Record]) -> None:
        self.recipe, self.number, self.options, self.training = recipe, number, options, training
        self.phase, usual_size = recipe.phases[number - 1], options.batch_size or recipe.batch_size
        self.batch_size = int(min(usual_size, self.phase.max_batch_size))
        all_steps = options.max_steps or (options.epochs or recipe.epochs) * math.ceil(len(training) / usual_size)
        self.steps = max(1, round(self.phase.share * all_steps * usual_size / self.batch_size))
        full_rate = options.learning_rate or (recipe.fine_tuning_rate if options.model else recipe.learning_rate)
        self.rate = self.phase.rate_share * full_rate

    def lessons(self) -> Lessons:
        seed = f"{self.options.seed} {self.number}"
        return Lessons(self.training, self.phase.diet, self.steps, self.batch_size, seed)

    def arguments(self, folder: Path, save_steps: int) -> Seq2SeqTrainingArguments:
        state, phase, steps, batch_size = PartialState(), self.phase, self.steps, self.batch_size
        on_cpu = state.device.type == "cpu"
        arguments = Seq2SeqTrainingArguments(
            output_dir=str(folder),
            max_steps=steps,
            per_device_eval_batch_size=batch_size // state.num_processes,
            lr_scheduler_type="warmup_stable_decay",
            warmup_steps=math.ceil(phase.warmup_share * (steps - 1)),
            lr_scheduler_kwargs={"num_decay_steps": int(phase.decay_share * steps), "decay_type": "linear"},
            max_grad_norm=self.recipe.max_grad_norm,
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
            seed=self.options.seed,
            report_to="none",
            disable_tqdm=False,
        )
        # One process spreads its batch over all the GPUs that it sees.
        arguments.per_device_train_batch_size = math.ceil(batch_size / state.num_processes / max(1, arguments.n_gpu))
        return arguments
