"""What `msgqa answer --input` writes, and what survives when it is stopped."""

import csv
import datetime
import subprocess
import sys
import time
from unittest.mock import patch

import pandas as pd
import pytest
from openpyxl import load_workbook
from support import TINY, assert_same_weights, invented_records, read_lines, write_records
from transformers import AutoModel

from modeling_msg.app.journal import Journal
from modeling_msg.app.samples import SAMPLES

QUESTION, DOCUMENT = SAMPLES[0]
OWN = ["id", "Answer", "note", "abstract"]
OURS = ["msg_answer", "kind", "relevance", "evidence_1", "evidence_2", "evidence_3", "error", "msg_note"]
ROWS = [
    ["007", "mine", "<script>alert(1)</script>", DOCUMENT],
    ["-1e-05", "=SUM(A1)", "a\x07b _x0041_", ""],
    ["1e3", "@me", "http://a.b", "=A daily walk improved sleep quality in older adults with insomnia."],
]


@pytest.fixture
def answered(msgqa, tmp_path):
    def run(suffix, rows=ROWS):
        pd.DataFrame(rows, columns=OWN).to_parquet(source := tmp_path / "in.parquet")
        msgqa("answer", "-q", QUESTION, "--input", source, "--output", output := tmp_path / f"out{suffix}")
        assert sorted(tmp_path.iterdir()) == [source, output]
        return output

    return run


def test_a_workbook_keeps_text_as_text(answered, ask):
    from openpyxl.utils.escape import unescape

    header, *rows = load_workbook(answered(".XLSX")).active.iter_rows()
    assert [cell.value for cell in header] == OWN + OURS
    assert [[unescape(cell.value or "") for cell in row[:2]] for row in rows] == [row[:2] for row in ROWS]
    assert {cell.data_type for row in rows for cell in row} == {"s", "n"}
    result = ask(QUESTION, DOCUMENT)
    expected = [result["answer"], result["kind"], result["relevance"], *(s["text"] for s in result["evidence"])]
    assert [cell.value for cell in rows[0][4:10]] == expected
    assert [cell.value for cell in rows[1][4:]] == [
        None,
        "error",
        0,
        None,
        None,
        None,
        "The document is missing.",
        None,
    ]


def test_a_workbook_keeps_dates_and_long_numbers_and_marks_what_it_cannot_hold(answered, msgqa):
    day, long = datetime.datetime(2020, 1, 2), f"{SAMPLES[1][1] * 99} {DOCUMENT}"
    _, row = load_workbook(answered(".xlsx", [[2**60 + 1, day, 2.5, long]])).active.values
    assert row[:3] == (str(2**60 + 1), day, 2.5)
    assert row[3].endswith("hold no more]")
    assert "1 cells are longer" in msgqa.stderr
    assert "only characters" in row[-1]


def test_a_csv_file_holds_no_formula(answered):
    with answered(".csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == OWN + OURS
    assert rows[0][:4] == ROWS[0]
    assert [row[:2] for row in rows[1:]] == [["-1e-05", "'=SUM(A1)"], ["1e3", "'@me"]]
    assert rows[2][7] == f"'{ROWS[2][3]}"


def test_a_report_holds_no_markup_of_the_users(answered, ask):
    page = answered(".html").read_text(encoding="utf-8")
    assert page.count("<article") == 3
    assert "<script" not in page
    assert all(text in page for text in ("&lt;script&gt;", ask(QUESTION, DOCUMENT)["answer"], "document is missing"))


def test_spans_count_in_the_document_that_was_read(msgqa, tmp_path):
    source = write_records(tmp_path / "in.jsonl", [{"title": "A walk", "abstract": DOCUMENT}])
    msgqa("answer", "-q", QUESTION, "--input", source, "--output", tmp_path / "out.jsonl")
    [row] = read_lines(tmp_path / "out.jsonl")
    assert [row["document"][s["start"] : s["end"]] for s in row["evidence"]] == [s["text"] for s in row["evidence"]]


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(28, "No space left on device")], ids=repr)
def test_a_stopped_run_resumes_and_the_old_output_lasts_until_then(msgqa, checkpoint, tmp_path, suffix, stop):
    source, output = write_records(tmp_path / "in.jsonl", invented_records(30)), tmp_path / f"out{suffix}"
    command = ["answer", "--model", checkpoint, "--input", source, "--output", output]
    msgqa(*command)
    expected, add = output.read_bytes(), Journal.add
    output.write_bytes(b"old")

    def stopped(journal, lines):
        add(journal, [b"".join(lines)[:7000]])
        raise stop

    with patch.object(Journal, "add", stopped):
        msgqa(*command, "--overwrite", fails=True)
    assert "--resume" in msgqa.stderr
    assert output.read_bytes() == b"old"
    output.unlink()
    assert "unfinished run" in msgqa(*command, fails=True)
    assert "other options" in msgqa(*command, "--resume", "--num-beams=2", fails=True)
    write_records(tmp_path / "in.jsonl", invented_records(31))
    assert "other records" in msgqa(*command, "--resume", fails=True)
    write_records(tmp_path / "in.jsonl", invented_records(30))
    msgqa(*command, "--resume")
    assert output.read_bytes() == expected
    assert "Answered 30 of 30" in msgqa.stderr


def kill_when(path, *arguments):
    """Run the command until `path` holds something."""
    process = subprocess.Popen([sys.executable, "-m", "msgqa", *map(str, arguments)], stderr=subprocess.DEVNULL)
    while process.poll() is None and not (path.exists() and path.stat().st_size):
        time.sleep(0.005)
    assert process.poll() is None
    process.kill()
    process.wait()


def test_killed_answering_resumes_to_the_same_records(msgqa, checkpoint, tmp_path):
    source = write_records(tmp_path / "in.jsonl", invented_records(2000))
    command = ["answer", "--model", checkpoint, "--input", source, "--output"]
    msgqa(*command, tmp_path / "whole.jsonl")
    kill_when(tmp_path / "parts.jsonl.partial" / "answers.jsonl", *command, tmp_path / "parts.jsonl")
    assert not (tmp_path / "parts.jsonl").exists()
    msgqa(*command, tmp_path / "parts.jsonl", "--resume")
    assert (tmp_path / "parts.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()


def test_killed_training_resumes_to_the_same_weights(msgqa, tmp_path):
    sizes = [f"--set={name}={value}" for name, value in {**TINY, "hidden_size": 64, "dropout": 0.1}.items()]
    data = write_records(tmp_path / "records.jsonl", invented_records(40))
    command = ["train", data, *sizes, "--max-steps=20", "--batch-size=8", "--save-steps=2", "--output"]
    msgqa(*command, tmp_path / "whole")
    kill_when(tmp_path / "parts/checkpoints/phase-1/checkpoint-10/config.json", *command, tmp_path / "parts")
    msgqa(*command, tmp_path / "parts", "--resume")
    assert_same_weights(*(AutoModel.from_pretrained(tmp_path / name) for name in ("whole", "parts")))


def test_a_folder_that_only_looks_like_a_runs_is_left_alone(msgqa, tmp_path):
    (folder := tmp_path / "out.jsonl.partial").mkdir()
    for source in (folder / "in.jsonl", tmp_path / "in.jsonl"):
        write_records(source, invented_records(1))
        assert folder.name in msgqa("answer", "--input", source, "--output", tmp_path / "out.jsonl", fails=True)
    assert [path.name for path in folder.iterdir()] == ["in.jsonl"]
