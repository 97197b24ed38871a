"""`msgqa answer`: one question about one document, or a file of records."""

import json
import re
import shutil
import sys
import textwrap
from argparse import Namespace
from pathlib import Path

from ..data.documents import read_document
from ..msg_answering import Answer
from .answer_file import answer_file
from .loading import load_pipeline
from .outputs import partly_read
from .view import explain

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def run(arguments: Namespace) -> None:
    if (arguments.file is None) == (arguments.input is None):
        raise ValueError("Give either -q QUESTION FILE, or --input RECORDS.")
    source, output = arguments.input or arguments.file, arguments.output
    if output and Path(source).exists() and _lies_in(output, Path(source)):
        raise ValueError(f"--output {output} is the input, or lies in it. Choose another file.")
    if output and output.exists() and not arguments.overwrite:
        raise ValueError(f"{output} exists. Choose another --output, or replace it with --overwrite.")
    (_answer_one if arguments.input is None else answer_file)(arguments)


def _answer_one(arguments: Namespace) -> None:
    if arguments.question is None:
        raise ValueError("Give the question with -q.")
    suffix = arguments.output.suffix.lower() if arguments.output else ""
    if suffix in (".csv", ".xlsx"):
        raise ValueError(f"A {suffix} file has a row for each record, so it goes with --input.")
    document = read_document(arguments.file)
    ask = load_pipeline(arguments)
    if arguments.html or (suffix == ".html" and not arguments.json):
        text = explain(ask, arguments.question, document.text).page()
    elif arguments.json or suffix in (".json", ".jsonl"):
        # Spans count the characters of the text that was taken from a PDF or a Markdown file, so that is given too.
        result = ask(arguments.question, document.text) | ({"document": document.text} if document.extracted else {})
        text = json.dumps(result, ensure_ascii=False, indent=None if suffix == ".jsonl" else 2)
    else:
        text = _for_terminal(ask(arguments.question, document.text), document.text)
    if arguments.output:
        arguments.output.write_bytes(f"{text}\n".encode())
    else:
        sys.stdout.buffer.write(f"{text}\n".encode())
        sys.stdout.buffer.flush()


def _lies_in(path: Path, other: Path) -> bool:
    return (path.exists() and path.samefile(other)) or other.resolve() in path.resolve().parents


def _for_terminal(result: Answer, document: str) -> str:
    width = min(shutil.get_terminal_size().columns, 100)

    def wrapped(text: str, indent: int) -> str:
        text = _CONTROL.sub("\ufffd", " ".join(text.split()))  # a document must not steer the terminal
        return textwrap.fill(text, width, initial_indent=" " * indent, subsequent_indent=" " * indent)

    lines = [f"Answer ({result['kind']}, relevance {result['relevance']:.2f})", wrapped(result["answer"], 2)]
    if result["evidence"]:
        lines += ["", "Evidence"]
    for rank, sentence in enumerate(result["evidence"], start=1):
        lines.append("  {}. score {score:.2f}, hop {hop}, characters {start}-{end}".format(rank, **sentence))
        lines.append(wrapped(sentence["text"], 5))
    if note := partly_read(result["passages"], document):
        lines += ["", wrapped(note, 0)]
    return "\n".join(lines)
