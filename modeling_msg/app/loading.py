"""What the commands share: `--model`, the columns' names and the search options."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, AutoTokenizer, pipeline
from transformers.utils import logging

from configuration_msg import MSGConfig

from .. import PRETRAINED, PRETRAINED_BACKBONE, MSGForQuestionSummarization
from ..msg_pipeline import TASK, QuestionSummarizationPipeline

_SHIPPED = {"pretrained": PRETRAINED, "backbone": PRETRAINED_BACKBONE}


def checkpoint(model: str | None) -> str:
    """The folder or Hub id that `--model` names, once it is known to hold an MSG model."""
    logging.disable_progress_bar()  # loading and saving take a moment
    if model is None:
        return PRETRAINED
    if not Path(model).is_dir() and model in _SHIPPED:
        return _SHIPPED[model]
    if not Path(model).is_dir() and model.count("/") != 1:
        raise ValueError(f"--model {model} is not a folder, a Hub id (owner/name), `pretrained` or `backbone`.")
    for needed in ("config.json", "tokenizer.json", "*.safetensors") if Path(model).is_dir() else ():
        if not any(Path(model).glob(needed)):
            raise ValueError(f"--model {model} holds no {needed}. Save both the model and its tokenizer there.")
    if not isinstance(config := AutoConfig.from_pretrained(model, trust_remote_code=False), MSGConfig):
        raise ValueError(f"--model {model} is a {config.model_type} model, not an MSG model.")
    return model


def column_names(arguments: Namespace) -> dict[str, str]:
    """The column of each role that the user has named."""
    named = {"question": "question_column", "context": "document_column", "answer": "answer_column"}
    return {role: name for role, option in named.items() if (name := getattr(arguments, option, None))}


def search_options(arguments: Namespace) -> dict[str, Any]:
    names = ("num_beams", "batch_size", "num_evidence", "quote_only")
    return {name: value for name in names if (value := getattr(arguments, name, None))}


def load_pipeline(arguments: Namespace, **options: Any) -> QuestionSummarizationPipeline:
    options |= search_options(arguments)
    name = checkpoint(arguments.model)
    return pipeline(TASK, model=load_weights(name), tokenizer=AutoTokenizer.from_pretrained(name), **options)


def load_weights(name: str) -> MSGForQuestionSummarization:
    try:
        return MSGForQuestionSummarization.from_pretrained(name)
    except SafetensorError as error:
        raise ValueError(f"The weights of --model {name} are damaged: {error}") from None
    except RuntimeError:
        raise ValueError(f"The weights of --model {name} do not fit the sizes in its config.json.") from None
