"""`msgqa answer` and `msgqa evaluate`."""

import io
import json
import sys

import pytest
from datasets import Dataset
from support import ROOT, invented_records, python, read_lines, write_records
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

from modeling_msg.app.samples import SAMPLES

QUESTION, DOCUMENT = SAMPLES[0]
ABSTRACT = ROOT / "examples" / "abstract.txt"


def test_the_terminal_shows_what_the_pipeline_answers(msgqa, ask):
    expected, shown = ask(QUESTION, DOCUMENT), " ".join(msgqa("answer", "-q", QUESTION, ABSTRACT).split())
    assert expected["answer"] in shown
    assert all(sentence["text"] in shown for sentence in expected["evidence"])


def test_json_from_standard_input(msgqa, ask, monkeypatch):
    document = DOCUMENT.replace(". ", ".\r\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(document.encode("utf-8-sig"))))
    assert json.loads(msgqa("answer", "-q", QUESTION, "-", "--json", "--num-beams=2")) == ask(
        QUESTION, document, num_beams=2
    )


def test_a_document_cannot_steer_the_terminal(msgqa, tmp_path):
    (tmp_path / "d.txt").write_text("A daily walk \x1b[2J improved sleep quality in older adults with insomnia.")
    assert "\x1b" not in msgqa("answer", "-q", QUESTION, tmp_path / "d.txt")


def test_one_output_record_per_input_record_with_its_fields_kept(msgqa, ask, tmp_path):
    records = [{"id": "007", "date": "2020-01-02", "question": q, "context": d} for q, d in SAMPLES]
    records[1]["answer"] = "The user's own"
    records.insert(2, {"question": QUESTION, "context": None})
    msgqa("answer", "--input", write_records(tmp_path / "in.jsonl", records), "--output", tmp_path / "out.jsonl")
    rows = read_lines(tmp_path / "out.jsonl")
    assert all(row.items() >= record.items() for row, record in zip(rows, records, strict=True))
    assert [rows[number]["msg_answer"] for number in (0, 1, 3)] == [
        r["answer"] for r in ask([*records[:2], records[3]])
    ]
    assert rows[2]["error"] == "The document is missing."
    assert "Answered 3 of 4 records" in msgqa.stderr


def test_one_question_of_every_record_in_parquet(msgqa, tmp_path):
    Dataset.from_dict({"context": [document for _, document in SAMPLES]}).to_parquet(tmp_path / "in.parquet")
    lines = msgqa("answer", "-q", QUESTION, "--input", tmp_path / "in.parquet").splitlines()
    assert [json.loads(line)["kind"] for line in lines] == ["generated", "declined", "declined"]


def test_a_folders_records_come_out_as_they_went_in(msgqa, tmp_path):
    records = [{"id": 1, "date": "2020-01-02", **invented_records(1)[0]}, {"id": 2.5, **invented_records(2)[1]}]
    write_records(tmp_path / "train.jsonl", invented_records(3))
    write_records(tmp_path / "test.jsonl", records)
    lines = msgqa("answer", "--input", tmp_path, "--split", "test").splitlines()
    assert all(line.startswith(json.dumps(record)[:-1]) for line, record in zip(lines, records, strict=True))
    assert "Its splits are: train, test" in msgqa("answer", "--input", tmp_path, fails=True)


def test_a_run_that_answers_nothing_fails(msgqa, tmp_path):
    source = write_records(tmp_path / "in.jsonl", [{"question": QUESTION, "context": 7}])
    assert "must be text, not int" in msgqa("answer", "--input", source, fails=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", None, "holds no"),
        ("tokenizer.json", None, "holds no"),
        ("model.safetensors", b"x", "damaged"),
    ],
)
def test_an_incomplete_model(msgqa, checkpoint, tmp_path, name, content, message):
    (checkpoint / name).write_bytes(content) if content else (checkpoint / name).unlink()
    assert message in msgqa("answer", "-q", QUESTION, ABSTRACT, "--model", checkpoint, fails=True)
    assert message in msgqa("train", "in.jsonl", "--output", tmp_path / "new", "--model", checkpoint, fails=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("answer", "Give either"),
        ("answer good.txt", "-q"),
        ("answer -q Why? missing.txt", "missing.txt"),
        ("answer -q Why? empty.txt", "document is empty"),
        ("answer -q Why? wide.txt", "not UTF-8"),
        ("answer -q Why? good.txt --model nowhere", "not a folder"),
        ("answer -q Why? good.txt --model .", "no config.json"),
        ("answer -q Why? good.txt --num-beams 0", "not above 0"),
        ("answer -q Why? good.txt --output empty.txt", "--overwrite"),
        ("answer --input in.jsonl --output in.jsonl --overwrite", "is the input"),
        ("answer --input in.jsonl --output out.doc", ".csv, .xlsx or .html"),
        ("answer --input in.jsonl --output nowhere/out.csv", "no folder"),
        ("answer --input in.jsonl --resume", "needs a file"),
        ("answer -q Why? in.jsonl", "Put --input"),
        ("answer -q Why? good.txt --output out.xlsx", "goes with --input"),
        ("answer --input in.jsonl", "Its columns are: text"),
        ("answer --input missing.jsonl", "missing.jsonl is not"),
        ("answer --input . --output out.jsonl", "lies in it"),
        ("answer --input in.jsonl --split test", "single file"),
        ("answer --input broken.jsonl --output out.jsonl", "line 201"),
        ("answer --input good.txt", "no records"),
        ("evaluate in.jsonl", "no column named question or answer"),
        ("publish me/model", "not logged in"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(msgqa, tmp_path, monkeypatch, arguments, message):
    files = {
        "good.txt": b"Text.",
        "empty.txt": b"",
        "wide.txt": "Caf\xe9.".encode("latin-1"),
        "in.jsonl": b'{"text": "A"}',
    }
    files["broken.jsonl"] = b'{"question": "Why?", "context": "So."}\n' * 200 + b"{broken"
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    assert message in msgqa(*arguments.split(), fails=True)
    assert len(msgqa.stderr.splitlines()) == 1
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_evaluate(msgqa, tmp_path):
    records = [{"question": q, "context": d, "answer": ". ".join(d.split(". ")[:3])} for q, d in SAMPLES]
    source = write_records(tmp_path / "in.jsonl", [*records, {**records[0], "answer": ""}])
    report = json.loads(msgqa("evaluate", source, "--json"))
    assert (report["records"], report["skipped"], list(report["systems"])) == (
        3,
        1,
        ["MSG", "LEAD3", "MMR", "Echo", "References"],
    )
    assert report["systems"]["LEAD3"]["rouge2"] == 100
    assert f"{report['systems']['MSG']['rouge1']:.1f} (" in msgqa("evaluate", source).splitlines()[1]


def test_evaluate_with_a_judge(msgqa, tmp_path):
    labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    judge = BertForSequenceClassification(BertConfig(vocab_size=5, id2label=labels, **sizes))
    judge.classifier.bias.data[0] = 9  # it finds a contradiction everywhere
    judge.save_pretrained(tmp_path / "judge")
    BertTokenizer().save_pretrained(tmp_path / "judge")
    records = [{**record, "decision": "No"} for record in invented_records(3)]
    shown = msgqa("evaluate", write_records(tmp_path / "in.jsonl", records), "--judge", tmp_path / "judge")
    contradict, if_no, follow = shown.splitlines()[-5:-2]
    assert contradict.startswith("Contradicts")
    assert [line.split()[-2] for line in (contradict, if_no, follow)] == ["100.0", "100.0", "0.0"]


def test_help_loads_no_heavy_library():
    script = (
        "import sys, msgqa; msgqa.build_parser().format_help(); print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert python("-c", script).strip() == "set()"
