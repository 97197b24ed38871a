"""`msgqa publish`: a checkpoint as a model repository, or the demo as a Space."""

import logging
import shutil
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi, get_token

import configuration_msg

from ..msg_export import write_card
from .loading import load_pipeline

logger = logging.getLogger(__name__)

_SPACE_APP = """from pathlib import Path

from transformers import pipeline

from modeling_msg.app.demo import build_demo, launch

launch(build_demo(pipeline("question-summarization", model=str(Path(__file__).parent / "model"))))
"""
_SPACE_CARD = """---
title: MSG
sdk: gradio
sdk_version: {gradio}
python_version: "3.11"
app_file: app.py
---
Ask a question about a document, and see which sentences justify the answer. Answers are not medical advice.
"""


def run(arguments: Namespace) -> None:
    if arguments.repository.count("/") != 1:
        raise ValueError(f"{arguments.repository} is not OWNER/NAME.")
    if get_token() is None:
        raise ValueError("You are not logged in to the Hub. Run `hf auth login`, or set HF_TOKEN.")
    ask, hub = load_pipeline(arguments), HfApi()
    with TemporaryDirectory() as name:
        folder = Path(name)
        saved = folder / "model" if arguments.space else folder
        ask.model.save_pretrained(saved)
        ask.tokenizer.save_pretrained(saved)
        if arguments.space:
            _write_space(folder, bool(ask.model.config.lora_rank))
        else:
            write_card(folder, ask.model, None, arguments.repository)
        kind, sdk = ("space", "gradio") if arguments.space else ("model", None)
        url = hub.create_repo(
            arguments.repository, repo_type=kind, space_sdk=sdk, private=not arguments.public, exist_ok=True
        )
        hub.upload_folder(repo_id=arguments.repository, repo_type=kind, folder_path=folder, commit_message="Upload MSG")
    logger.info(f"Published at {url}")


def _write_space(folder: Path, has_adapter: bool) -> None:
    """The Space carries this package's code, so it installs nothing but libraries."""
    from .demo import gradio

    for package in (Path(__file__).parents[1], Path(configuration_msg.__file__).parent):
        shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__", "pretrained*"))
    (folder / "app.py").write_text(_SPACE_APP, encoding="utf-8")
    (folder / "README.md").write_text(_SPACE_CARD.format(gradio=gradio.__version__), encoding="utf-8")
    libraries = ["torch", f"transformers=={version('transformers')}", *["peft"] * has_adapter]
    (folder / "requirements.txt").write_text("\n".join(libraries) + "\n", encoding="utf-8")
