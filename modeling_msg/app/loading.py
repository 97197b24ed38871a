"""What the commands share: `--model` and the search options."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, pipeline
from transformers.utils import logging

from configuration_msg import MSGConfig

from .. import PRETRAINED
from ..msg_pipeline import TASK, QuestionSummarizationPipeline


def checkpoint(model: str | None) -> str:
    """The folder or Hub id that `--model` names, once it is known to hold an MSG model."""
    logging.disable_progress_bar()  # loading and saving take a moment
    if model is None or (model == "pretrained" and not Path(model).is_dir()):
        return PRETRAINED
    if not Path(model).is_dir() and model.count("/") != 1:
        raise ValueError(f"--model {model} is not a folder or a Hub id (owner/name).")
    if Path(model).is_dir() and not (Path(model) / "config.json").exists():
        raise ValueError(f"--model {model} holds no config.json, so it is not a saved model.")
    if not isinstance(config := AutoConfig.from_pretrained(model, trust_remote_code=False), MSGConfig):
        raise ValueError(f"--model {model} is a {config.model_type} model, not an MSG model.")
    return model


def load_pipeline(arguments: Namespace, **options: Any) -> QuestionSummarizationPipeline:
    for name in ("num_beams", "batch_size", "num_evidence"):
        if getattr(arguments, name, None):
            options[name] = getattr(arguments, name)
    try:
        return pipeline(TASK, model=checkpoint(arguments.model), **options)
    except SafetensorError as error:
        raise ValueError(f"The weights of --model {arguments.model} are damaged: {error}") from None
