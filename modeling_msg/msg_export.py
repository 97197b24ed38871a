"""Make a saved folder a complete repository: the model's code, and a card that is true of its weights."""

import hashlib
import inspect
import os
import re
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers.utils import cached_file

from configuration_msg import MSGConfig

REPOSITORY_PLACEHOLDER = "your-name/msg-pubmed"
HUB_OPTIONS = ("cache_dir", "local_files_only", "token")  # those that hold for any repository

# A card with measurements names the weights that they belong to, in a line of this form.
_STAMP = re.compile(r"<!-- Measured on the weights with fingerprint ([0-9a-f]+)\.")
_STOCK_STUB = "This model card has been automatically generated."
_PLAIN_CARD = f"""---
library_name: transformers
pipeline_tag: question-answering
tags:
- msg
- question-summarization
---

# An MSG model

MSG (Deng, Zhang and Lam, EMNLP 2020) reads a question and a document, writes a short answer, and shows the sentences
that justify it. No measurements come with these weights. Answers can be wrong, and are not medical advice.

```python
from transformers import pipeline

ask = pipeline("question-summarization", model="{REPOSITORY_PLACEHOLDER}", trust_remote_code=True)
print(ask(question="Does rain help the crop?", context="The crop doubled in the wet year."))
```
"""


def write_code(folder: Path) -> None:
    """Copy the files that remote code needs. They lie side by side, so the config's import is made relative."""
    here = Path(__file__).parent
    for path in {Path(inspect.getfile(MSGConfig)), here / "modeling_msg.py", *here.glob("msg_*.py")}:
        code = re.sub(r"(?m)^from (?=configuration_msg import)", "from .", path.read_text(encoding="utf-8"))
        (folder / path.name).write_text(code, encoding="utf-8")


def read_card(name_or_path: str | os.PathLike | None, loading_options: dict[str, Any]) -> str | None:
    """The card beside a checkpoint, if it has one."""
    if name_or_path is None:
        return None
    names = (*HUB_OPTIONS, "revision", "subfolder")
    options = {name: loading_options[name] for name in names if name in loading_options}
    try:
        path = cached_file(name_or_path, "README.md", **options)
    except OSError:
        return None
    return Path(path).read_text(encoding="utf-8", errors="surrogateescape") if path else None


def write_card(folder: Path, model: nn.Module, inherited: str | None, repo_id: str | None = None) -> None:
    """Write `inherited` if it was measured on these very weights, and a plain card if not. A user's own card stays."""
    path = folder / "README.md"
    card = path.read_text(encoding="utf-8", errors="surrogateescape") if path.exists() else _STOCK_STUB
    stamps = [stamp[1] if (stamp := _STAMP.search(text or "")) else None for text in (card, inherited)]
    current = fingerprint(model) if any(stamps) else ""
    if _STOCK_STUB in card or stamps[0] not in (None, current):
        card = inherited if inherited and stamps[1] == current else _PLAIN_CARD
    if repo_id:
        card = card.replace(REPOSITORY_PLACEHOLDER, repo_id)
    path.write_text(card, encoding="utf-8", errors="surrogateescape")


def fingerprint(model: nn.Module) -> str:
    """Of the weights that a checkpoint holds. An adapter's base is not among them: the config pins its commit."""
    digest, left_out = hashlib.sha256(), getattr(model, "_keys_to_ignore_on_save", None) or ()
    for name, tensor in sorted(model.state_dict().items()):
        if name not in left_out:
            digest.update(tensor.detach().cpu().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()[:16]
