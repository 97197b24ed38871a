import json
from unittest.mock import patch

import pandas as pd
import pytest
import torch
from support import TINY, assert_same_weights, invented_records, write_records
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel, BertTokenizer, Seq2SeqTrainer, pipeline

SMALL = [f"--set={name}={value}" for name, value in {**TINY, "vocab_size": 400, "dropout": 0.1}.items()]


@pytest.fixture
def data(tmp_path):
    return write_records(tmp_path / "records.jsonl", invented_records(40))


def test_from_scratch_it_learns_and_counts_what_it_skips(msgqa, tmp_path):
    bad = [
        {"question": "Why?", "context": "", "answer": "No."},
        {"question": "Why?", "context": "So.", "answer": "..."},
        {},
    ]
    long = {**invented_records(1)[0], "context": "It went on. " * 400}
    data, output = write_records(tmp_path / "r.jsonl", [*bad, long, *invented_records(99)]), tmp_path / "model"
    sizes = [f"--set={name}=24" for name in TINY if name != "dropout"]
    msgqa(
        "train",
        data,
        "--output",
        output,
        *sizes,
        "--set=max_source_tokens=128",
        "--max-steps=80",
        "--batch-size=8",
        "--learning-rate=0.02",
    )
    assert "95 records to train on and 5 to validate on; 3 skipped" in msgqa.stderr
    assert "1 read in selected passages" in msgqa.stderr
    report = json.loads(
        msgqa("evaluate", write_records(tmp_path / "t.jsonl", invented_records(20, 9)), "--model", output, "--json")
    )
    assert report["systems"]["MSG"]["rouge1"] > max(50, report["systems"]["Echo"]["rouge1"])


def test_the_paper_recipe(msgqa, data, tmp_path):
    glove, output = tmp_path / "glove.txt", tmp_path / "model"
    glove.write_text(
        "".join(f"{word} {' '.join([str(value)] * 11)}\n" for word, value in [("with", 0.5), (". . .", 0), ("With", 9)])
    )
    msgqa("train", data, "--output", output, "--recipe=paper", *SMALL, "--max-steps=5", "--embeddings", glove)
    work, tokenizer = output / "checkpoints", AutoTokenizer.from_pretrained(output)
    start = AutoModel.from_pretrained(work / "start").get_input_embeddings().weight
    [word] = tokenizer.encode("With", add_special_tokens=False)
    assert start[word].tolist() == [0.5] * 11
    assert start[:100].abs().max() <= 0.05

    first, second = work / "phase-1" / "checkpoint-4", work / "phase-2" / "checkpoint-1"
    assert [AutoModel.from_pretrained(folder).config.coverage for folder in (first, second, output)] == [
        "none",
        "multi_view",
        "multi_view",
    ]
    optimizer = torch.load(first / "optimizer.pt")
    assert (optimizer["param_groups"][0]["initial_lr"], optimizer["param_groups"][0]["initial_accumulator_value"]) == (
        0.15,
        0.1,
    )
    assert json.loads((first / "trainer_state.json").read_text())["log_history"][0]["learning_rate"] == 0.15
    assert AutoModel.from_pretrained(output).generation_config.num_beams == 10


def test_embeddings_from_an_encoder(msgqa, data, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "with", "the", "weeks", "##s"]
    BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(tmp_path / "bert")
    config = BertConfig(vocab_size=9, hidden_size=16, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4)
    BertModel(config).save_pretrained(tmp_path / "bert")
    msgqa("train", data, "--output", tmp_path / "model", *SMALL, "--max-steps=1", "--embeddings", tmp_path / "bert")
    start = AutoModel.from_pretrained(tmp_path / "model" / "checkpoints" / "start")
    assert start.get_input_embeddings().weight.std().item() == pytest.approx(0.4, abs=0.02)


@pytest.mark.every_backbone
def test_fine_tuning_keeps_the_tokenizer_and_calibrates_again(msgqa, data, checkpoint, tmp_path):
    msgqa("train", data, "--model", checkpoint, "--output", tmp_path / "tuned", "--max-steps=2")
    before, after = (pipeline("question-summarization", str(folder)) for folder in (checkpoint, tmp_path / "tuned"))
    assert after.tokenizer.get_vocab() == before.tokenizer.get_vocab()
    assert 0 < (after.model.generator.answer.weight - before.model.generator.answer.weight).abs().max() < 0.01
    assert after.model.config.min_support > before.model.config.min_support
    assert after.model.generation_config.max_length != before.model.generation_config.max_length


@pytest.mark.parametrize(("recipe", "stop"), [("tuned", 1), ("tuned", 6), ("paper", 10)])
def test_an_interrupted_run_resumes_to_the_same_weights(msgqa, data, tmp_path, recipe, stop):
    command = [
        "train",
        data,
        *SMALL,
        f"--recipe={recipe}",
        "--max-steps=10",
        "--batch-size=16",
        "--save-steps=1",
        "--output",
    ]
    msgqa(*command, tmp_path / "whole")
    steps, real = iter(range(1, 99)), Seq2SeqTrainer.training_step

    def interrupted(*arguments):
        if next(steps) == stop:
            raise KeyboardInterrupt
        return real(*arguments)

    with patch.object(Seq2SeqTrainer, "training_step", interrupted):
        assert "interrupted" in msgqa(*command, tmp_path / "parts", fails=True)
    (tmp_path / "parts" / "checkpoints" / "phase-1" / "checkpoint-7").mkdir(exist_ok=True)  # as a kill leaves one
    assert "--resume" in msgqa(*command, tmp_path / "parts", fails=True)
    assert "began with seed 0" in msgqa(*command, tmp_path / "parts", "--resume", "--seed=1", fails=True)
    msgqa(*command, tmp_path / "parts", "--resume")
    assert_same_weights(*(AutoModel.from_pretrained(tmp_path / name) for name in ("whole", "parts")))


def test_a_folder_of_splits_brings_its_own_validation(msgqa, tmp_path):
    (folder := tmp_path / "data").mkdir()
    write_records(folder / "train.jsonl", invented_records(9))
    write_records(folder / "validation.jsonl", invented_records(4, 1))
    msgqa("train", folder, "--output", tmp_path / "model", *SMALL, "--max-steps=1")
    assert "9 records to train on and 4 to validate on" in msgqa.stderr


def test_so_does_a_workbook_with_such_sheets(msgqa, tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        for sheet, count in (("validation", 4), ("train", 9)):
            pd.DataFrame(invented_records(count, count)).to_excel(book, sheet_name=sheet, index=False)
    msgqa("train", tmp_path / "data.xlsx", "--output", tmp_path / "model", *SMALL, "--max-steps=1")
    assert "9 records to train on and 4 to validate on" in msgqa.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set=hops=2"], "`hops`"),
        (["--set=coverage=some"], "`coverage`"),
        (["--set=eos_token_id=1"], "`eos_token_id`"),
        ([*SMALL, "--max-steps=30", "--learning-rate=1e30"], "diverged"),
        (["--epochs=0"], "not above 0"),
        (["--model=nowhere"], "not a folder"),
        (["--embeddings=glove.txt"], "glove.txt"),
    ],
    ids=str,
)
def test_mistakes(msgqa, data, tmp_path, arguments, message):
    assert message in msgqa("train", data, "--output", tmp_path / "model", *arguments, fails=True)


def test_a_run_resumes_on_the_same_records_only_and_keeps_a_stated_threshold(msgqa, data, tmp_path):
    options = ["--output", tmp_path / "model", *SMALL, "--set=min_support=0.1", "--max-steps=1", "--resume"]
    msgqa("train", data, *options)
    msgqa("train", write_records(tmp_path / "copy.jsonl", invented_records(40)), *options)
    assert AutoModel.from_pretrained(tmp_path / "model").config.min_support == 0.1
    assert "other records" in msgqa(
        "train", write_records(tmp_path / "records.jsonl", invented_records(39)), *options, fails=True
    )
    unusable = write_records(tmp_path / "unusable.jsonl", [{"question": "", "context": "", "answer": ""}])
    assert "has no record" in msgqa("train", data, "--validation", unusable, *options, fails=True)


def test_a_finished_model_is_never_written_over(msgqa, data, checkpoint, tmp_path):
    for extra in ([], ["--resume"]):
        assert "not empty" in msgqa("train", data, "--output", checkpoint, *extra, fails=True)
    msgqa(*(command := ["train", data, "--output", tmp_path / "model", *SMALL, "--max-steps=1"]))
    (config := tmp_path / "model" / "config.json").write_text("edited since")
    assert "finished model" in msgqa(*command, fails=True)
    msgqa(*command, "--resume")
    assert config.read_text() == "edited since"
