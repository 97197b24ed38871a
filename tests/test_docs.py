"""What the README, the docs, the card and the examples show is what the product does."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.torch import load_file
from support import ROOT, invented_records, labelled_batch, write_records
from transformers import pipeline

from modeling_msg import PRETRAINED, PRETRAINED_BACKBONE
from modeling_msg.app.samples import SAMPLES
from modeling_msg.msg_export import REPOSITORY_PLACEHOLDER, fingerprint

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_python_runs_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    # Snippets that need a Hub are fenced as `py`, and test_hub.py does what they do.
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readmes_first_command_prints_what_it_shows(msgqa, monkeypatch):
    readme = PAGES[0].read_text(encoding="utf-8")
    question, document = re.search(r'scripts/msgqa answer -q "(.+)" (\S+)', readme).groups()
    shown = re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1]
    monkeypatch.setattr("modeling_msg.msg_precision.has_fast_bfloat16", lambda _: False)  # alike on every CPU
    printed = msgqa("answer", "-q", question, ROOT / document)
    assert re.sub(r"\d\.\d\d", "", printed).split() == re.sub(r"\d\.\d\d", "", shown).split()


@pytest.mark.parametrize("folder", [Path(PRETRAINED), Path(PRETRAINED_BACKBONE)], ids=lambda folder: folder.name)
def test_a_shipped_checkpoint_is_small_holds_no_code_and_has_the_card_of_its_weights(folder):
    card, weights = ModelCard.load(folder / "README.md"), load_file(folder / "model.safetensors")
    assert sum(path.stat().st_size for path in folder.iterdir()) < 30e6
    assert not list(folder.glob("*.py"))
    assert f"with fingerprint {fingerprint(SimpleNamespace(state_dict=lambda: weights))}." in card.text
    assert REPOSITORY_PLACEHOLDER in card.text
    assert {result.metric_name for result in card.data.eval_results} >= {"ROUGE-1", "ROUGE-2", "ROUGE-L"}
    assert all(f"{result.metric_value:.1f}" in card.text for result in card.data.eval_results)
    assert [(example["text"], example["context"]) for example in card.data["widget"]] == SAMPLES


def test_the_cards_recorded_outputs(ask):
    assert ask.model.dtype == torch.float32
    card = ModelCard.load(Path(PRETRAINED) / "README.md")
    assert card.content == ModelCard.load(ROOT / "model_card.md").content
    for example in card.data["widget"]:
        assert example["output"]["text"] == ask(example["text"], example["context"], precision="model")["answer"]


def test_the_fine_tuning_example(ask, tmp_path, monkeypatch):
    records = [*invented_records(40), {"question": "Why?", "context": "So.", "answer": None}]
    monkeypatch.setattr(sys, "argv", ["", write_records(tmp_path / "records.jsonl", records), str(tmp_path / "tuned")])
    runpy.run_path(str(ROOT / "examples" / "fine_tune.py"))
    tuned = pipeline("question-summarization", model=str(tmp_path / "tuned"))
    assert tuned.model.generation_config.min_length < 30
    losses = [m(**labelled_batch(ask.tokenizer, records[:40])).loss for m in (tuned.model, ask.model)]
    assert losses[0] < losses[1] / 2
    assert "ROUGE" not in (tmp_path / "tuned" / "README.md").read_text()


def test_the_worked_examples(msgqa, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"(?m)^msgqa (.*)", (ROOT / "docs" / "files.md").read_text(encoding="utf-8")):
        msgqa(*shlex.split(command))
    search, checked = pd.read_excel("answers.xlsx"), pd.read_csv("checked.csv", dtype=str)
    assert [kind if kind in ("declined", "error") else "" for kind in search.kind] == ["", "declined", "error", ""]
    assert "walk" in search.answer[0]
    assert checked.iloc[:, :4].equals(pd.read_csv("examples/questions.csv", dtype=str))
    assert checked.msg_answer.notna().all()
