"""A resumable training run: prepare a model, take it through the recipe's phases, calibrate it and save it."""

import logging
import math
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import torch
from accelerate import PartialState
from transformers import AutoTokenizer, PreTrainedTokenizerBase, set_seed

from configuration_msg import MSGConfig

from ..data.backbone_tokenizer import backbone_tokenizer
from ..data.columns import Record
from ..data.records import REFERENCE_COLUMNS, MissingSplitError, read_records
from ..data.tokenizer import train_tokenizer
from ..modeling_msg import MSGForQuestionSummarization
from ..msg_passages import PassageReader
from .calibration import CALIBRATED, calibrate
from .embeddings import start_embeddings
from .examples import count_shortened, usable_records
from .folder import RunFolder
from .options import Options
from .phase import train_phases
from .recipes import RECIPES, Recipe

logger = logging.getLogger(__name__)

_MAX_VALIDATION_RECORDS = 2000


def train(options: Options, output: Path, resume: bool = False, save_steps: int = 500) -> None:
    """Train as `options` say, and save the model in `output`."""
    recipe, run = RECIPES[options.recipe], RunFolder(output)
    state = PartialState(cpu=not torch.accelerator.is_available())
    run.check_free(resume)
    config = _config(options, recipe)
    if (options.batch_size or recipe.batch_size) % state.num_processes:
        raise ValueError(
            f"--batch-size counts all processes' examples, so it must be a multiple of {state.num_processes}."
        )
    state.wait_for_everyone()

    counts: Counter[str] = Counter()
    training, validation = read_splits(options, counts)
    definition = options.definition(training + validation)
    with state.main_process_first():
        if state.is_main_process and not run.is_prepared():
            _prepare(options, config, training, run)
            run.mark_prepared(definition)
    run.check_same(definition)
    if run.is_finished():
        logger.info(f"The run in {output} has finished already, so nothing was changed.")
        return
    tokenizer = AutoTokenizer.from_pretrained(run.start)
    reader = PassageReader(tokenizer, MSGConfig.from_pretrained(run.start))
    training, validation = (usable_records(records, counts, reader) for records in (training, validation))
    if not training or not validation:
        raise ValueError("No usable records are left: the questions are too long for `max_source_tokens`.")
    if state.is_main_process:
        counts["read in selected passages"] = count_shortened(training + validation, reader)
        notes = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
        logger.info(f"{len(training):,} records to train on and {len(validation):,} to validate on{notes}.")

    model = train_phases(recipe, options, run, training, validation, save_steps)
    if state.is_main_process:
        calibrate(model, tokenizer, validation, recipe.answer_words)
        model.config.update({name: value for name, value in options.settings.items() if name in CALIBRATED})
        tokenizer.save_pretrained(output)
        model.save_pretrained(output)
        run.mark_finished()
        logger.info(f"Saved the model in {output}. {run.work} is needed only to resume.")
    state.destroy_process_group()


def _config(options: Options, recipe: Recipe) -> MSGConfig:
    """The model to train, checked before any long work."""
    MSGConfig.check_names(options.settings)
    if fixed := [name for name in options.settings if name.endswith("_token_id")]:
        raise ValueError(f"`{fixed[0]}` is the tokenizer's, and cannot be set.")
    if options.embeddings and not Path(options.embeddings).exists() and options.embeddings.count("/") != 1:
        raise ValueError(f"--embeddings {options.embeddings} is not a file, a folder or a Hub id (owner/name).")
    if options.embeddings and (options.model or options.recipe == "backbone"):
        raise ValueError("--embeddings starts a new model, so it does not go with --model or a backbone.")
    if options.model is None:
        config = MSGConfig(**{**recipe.config, **options.settings})
    elif fixed := [name for name in options.settings if name.startswith(("backbone_", "lora_"))]:
        raise ValueError(f"`{fixed[0]}` is the checkpoint's, and cannot be set with --model.")
    else:
        config = MSGConfig.from_pretrained(options.model)
        config.update(options.settings)
        config.check()
    if bool(config.backbone) != (options.recipe == "backbone"):
        raise ValueError("A model with a pretrained backbone needs --recipe backbone, and that recipe such a model.")
    return config


def read_splits(options: Options, counts: Counter[str]) -> tuple[list[Record], list[Record]]:
    """The records to train on, and others to validate on: a split of their own, or else a twentieth of the first."""

    def read(source: str, split: str | None) -> list[Record]:
        return usable_records(read_records(source, split, REFERENCE_COLUMNS, options.columns), counts)

    def read_either(source: str, split: str) -> list[Record]:
        """A file need not have splits, but a workbook may."""
        try:
            return read(source, split)
        except MissingSplitError:
            if not Path(source).is_file():
                raise
            return read(source, None)

    training = read(options.data, options.split) if options.split else read_either(options.data, "train")
    validation = []
    if options.validation:
        if not (validation := read_either(options.validation, "validation")):
            raise ValueError(f"{options.validation} has no record with a question, a context and an answer.")
    elif options.split != "validation":
        with suppress(MissingSplitError):
            validation = read(options.data, "validation")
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
    elif config.backbone:
        settings = {name: getattr(config, name) for name in MSGConfig.__annotations__}
        model, tokenizer = (
            MSGForQuestionSummarization.from_backbone(config.backbone, **settings),
            backbone_tokenizer(config),
        )
    else:
        logger.info("Training the tokenizer.")
        texts = (record[column] for record in training for column in REFERENCE_COLUMNS)
        tokenizer = train_tokenizer(texts, config.vocab_size, config.max_source_tokens)
        model = new_model(MSGForQuestionSummarization, config, tokenizer, options.embeddings)
    run.save_start(model, tokenizer)


def new_model(
    model_class: type[MSGForQuestionSummarization],
    config: MSGConfig,
    tokenizer: PreTrainedTokenizerBase,
    embeddings: str | None,
) -> MSGForQuestionSummarization:
    config.vocab_size = len(tokenizer)
    model = model_class(config)
    model.read_spellings(tokenizer)
    if embeddings:
        start_embeddings(model, tokenizer, embeddings)
    return model
