"""A resumable training run: prepare a model, take it through the recipe's phases, calibrate it and save it."""

import logging
import math
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import torch
from accelerate import PartialState
from datasets import Dataset
from transformers import (
    AutoTokenizer,
    PreTrainedTokenizerBase,
    ProgressCallback,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

from configuration_msg import MSGConfig

from ..data.records import REFERENCE_COLUMNS, MissingSplitError, Record, read_records
from ..data.tokenizer import train_tokenizer
from ..modeling_msg import MSGForQuestionSummarization
from ..msg_passages import PassageReader
from ..msg_precision import has_fast_bfloat16
from .calibration import calibrate
from .embeddings import start_embeddings
from .examples import LossOnlyCollator, encode_records, usable_records
from .options import Options, RunFolder
from .recipes import RECIPES, Recipe

logger = logging.getLogger(__name__)

_MAX_VALIDATION_RECORDS = 2000


def train(options: Options, output: Path, resume: bool = False, save_steps: int = 500) -> None:
    """Train as `options` say, and save the model in `output`."""
    recipe, run = RECIPES[options.recipe], RunFolder(output)
    state = PartialState(cpu=not torch.accelerator.is_available())
    run.check(options, resume)
    config = _config(options, recipe)
    if (options.batch_size or recipe.batch_size) % state.num_processes:
        raise ValueError(
            f"--batch-size counts all processes' examples, so it must be a multiple of {state.num_processes}."
        )
    state.wait_for_everyone()

    counts: Counter[str] = Counter()
    training, validation = _read(options, counts)
    with state.main_process_first():
        if state.is_main_process and not run.is_prepared():
            _prepare(options, config, training, run)
    tokenizer = AutoTokenizer.from_pretrained(run.start)
    reader = PassageReader(tokenizer, MSGConfig.from_pretrained(run.start))
    training, validation = (usable_records(records, counts, reader) for records in (training, validation))
    if not training or not validation:
        raise ValueError("No usable records are left: the questions are too long for `max_source_tokens`.")
    examples = encode_records(training, reader, counts, recipe.question_repeats)
    held_out = encode_records(validation, reader, counts)
    if state.is_main_process:
        notes = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
        logger.info(f"{len(training):,} records to train on and {len(validation):,} to validate on{notes}.")

    weights = run.start
    for number in range(1, len(recipe.phases) + 1):
        weights = _train_phase(number, weights, options, run, tokenizer, examples, held_out, save_steps)

    if state.is_main_process:
        model = MSGForQuestionSummarization.from_pretrained(weights)
        model.generation_config.update(num_beams=recipe.num_beams, no_repeat_ngram_size=recipe.no_repeat_ngram_size)
        calibrate(model, tokenizer, validation, recipe.answer_words)
        tokenizer.save_pretrained(output)
        model.save_pretrained(output)
        logger.info(f"Saved the model in {output}. {run.work} is needed only to resume.")
    state.destroy_process_group()


def _config(options: Options, recipe: Recipe) -> MSGConfig:
    """The model to train, checked before any long work."""
    if unknown := options.settings.keys() - MSGConfig.__annotations__.keys():
        raise ValueError(f"MSGConfig has no setting `{min(unknown)}`.")
    if options.embeddings and not Path(options.embeddings).exists() and options.embeddings.count("/") != 1:
        raise ValueError(f"--embeddings {options.embeddings} is not a file, a folder or a Hub id (owner/name).")
    if options.model is None:
        return MSGConfig(**{**recipe.config, **options.settings})
    if options.embeddings:
        raise ValueError("--embeddings starts a new model, so it does not go with --model.")
    config = MSGConfig.from_pretrained(options.model)
    config.update(options.settings)
    config.check()
    return config


def _read(options: Options, counts: Counter[str]) -> tuple[list[Record], list[Record]]:
    """The records to train on, and others to validate on: a split of their own, or else a twentieth of the first."""
    training = usable_records(read_records(options.data, "train", REFERENCE_COLUMNS), counts)
    validation = []
    if options.validation:
        validation = usable_records(read_records(options.validation, "validation", REFERENCE_COLUMNS), counts)
    elif not Path(options.data).is_file():
        with suppress(MissingSplitError):
            validation = usable_records(read_records(options.data, "validation", REFERENCE_COLUMNS), counts)
    shuffle = random.Random(options.seed).shuffle
    if not validation:
        shuffle(training)
        held_out = min(math.ceil(len(training) / 20), _MAX_VALIDATION_RECORDS)
        validation, training = training[:held_out], training[held_out:]
    if not training:
        raise ValueError(f"{options.data} needs at least two records with a question, a context and an answer.")
    shuffle(validation)
    return training, validation[:_MAX_VALIDATION_RECORDS]


def _prepare(options: Options, config: MSGConfig, training: list[Record], run: RunFolder) -> None:
    """Save the tokenizer and the weights that the first phase starts from."""
    set_seed(options.seed)
    if options.model:
        tokenizer = AutoTokenizer.from_pretrained(options.model)
        try:
            model = MSGForQuestionSummarization.from_pretrained(options.model, config=config)
        except RuntimeError:
            raise ValueError(f"The weights in {options.model} do not fit the sizes given with --set.") from None
        tokenizer.model_max_length = config.max_source_tokens
    else:
        logger.info("Training the tokenizer.")
        texts = (record[column] for record in training for column in REFERENCE_COLUMNS)
        tokenizer = train_tokenizer(texts, config.vocab_size, config.max_source_tokens)
        config.vocab_size = len(tokenizer)
        model = MSGForQuestionSummarization(config)
        model.read_spellings(tokenizer)
        if options.embeddings:
            start_embeddings(model, tokenizer, options.embeddings)
    model.save_pretrained(run.start)
    tokenizer.save_pretrained(run.start)
    run.mark_prepared(options)


def _train_phase(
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
        per_device_train_batch_size=batch_size // state.num_processes,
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
    trainer = Seq2SeqTrainer(
        model=model,
        args=arguments,
        data_collator=LossOnlyCollator(tokenizer),
        train_dataset=examples,
        eval_dataset=held_out,
        processing_class=tokenizer,
        optimizers=(recipe.optimizer(model.parameters(), rate), None),
    )
    try:
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    finally:  # a bar left open would print itself after an error's message
        if (bar := trainer.pop_callback(ProgressCallback).training_bar) is not None:
            bar.close()
    state.wait_for_everyone()
    return final
