"""`msgqa answer`: one question about one document, or a file of records."""

import json
import logging
import re
import shutil
import sys
import textwrap
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import torch
from accelerate import PartialState
from tqdm.auto import tqdm

from ..data.records import QUESTION_COLUMNS, read_records
from ..msg_answering import Answer
from ..msg_limits import MAX_DOCUMENT_CHARACTERS, check_question
from .bulk import answer_records, with_result
from .loading import load_pipeline
from .view import explain

logger = logging.getLogger(__name__)

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def run(arguments: Namespace) -> None:
    if (arguments.file is None) == (arguments.input is None):
        raise ValueError("Give either -q QUESTION FILE, or --input RECORDS.")
    source, output = arguments.input or arguments.file, arguments.output
    if output and Path(source).exists() and _lies_in(output, Path(source)):
        raise ValueError(f"--output {output} is the input, or lies in it. Choose another file.")
    if output and output.exists() and not arguments.overwrite:
        raise ValueError(f"{output} exists. Choose another --output, or replace it with --overwrite.")
    (_answer_one if arguments.input is None else _answer_many)(arguments)


def _answer_one(arguments: Namespace) -> None:
    if arguments.question is None:
        raise ValueError("Give the question with -q.")
    document = _read_document(arguments.file)
    ask = load_pipeline(arguments)
    if arguments.html:
        text = explain(ask, arguments.question, document).page()
    else:
        result = ask(question=arguments.question, context=document)
        text = json.dumps(result, ensure_ascii=False, indent=2) if arguments.json else _for_terminal(result, document)
    with _open(arguments.output) as output:
        output.write(f"{text}\n".encode())
        output.flush()


def _answer_many(arguments: Namespace) -> None:
    if arguments.html or (arguments.output and arguments.output.suffix.lower() not in (".jsonl", ".ndjson", "")):
        raise ValueError("With --input the output is JSON Lines: leave out --html, and end --output in .jsonl.")
    if arguments.question is not None:
        check_question(arguments.question)
    read = partial(
        read_records, arguments.input, arguments.split, ["context"] if arguments.question else QUESTION_COLUMNS
    )
    # A first pass finds a broken line before any work is done. A Hub dataset's rows all have the same columns.
    columns = {column for record in islice(read(), None if Path(arguments.input).exists() else 1) for column in record}
    # Starting the processes together also keeps any of them from finding the output that the first has just made.
    state = PartialState(cpu=not torch.accelerator.is_available())
    state.wait_for_everyone()
    answered = answer_records(load_pipeline(arguments, device=state.device), read(), arguments.question, state)
    total = failed = 0
    with _open(arguments.output) if state.is_main_process else nullcontext() as output:
        for record, result in tqdm(answered, "Answering", unit=" records", disable=not state.is_main_process):
            total, failed = total + 1, failed + ("error" in result)
            if output:
                line = json.dumps(with_result(record, result, columns), ensure_ascii=False, default=str)
                output.write(f"{line}\n".encode(errors="backslashreplace"))
                output.flush()
    if state.is_main_process:
        logger.info(f"Answered {total - failed:,} of {total:,} records." + " See `error` in the others." * bool(failed))
    state.destroy_process_group()
    if failed == total:
        raise ValueError(f"No record could be answered. The last one's reason: {result['error']}")


def _lies_in(path: Path, other: Path) -> bool:
    return (path.exists() and path.samefile(other)) or other.resolve() in path.resolve().parents


def _open(path: Path | None) -> AbstractContextManager[BinaryIO]:
    return path.open("wb") if path else nullcontext(sys.stdout.buffer)


def _read_document(name: str) -> str:
    """The text with its line ends as they are, so that evidence spans count the file's own characters."""
    limit = 4 * MAX_DOCUMENT_CHARACTERS
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise ValueError(f"{name} is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(f"{name} is not UTF-8 text. Save the document as plain text in UTF-8.")
    return text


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
    if sum(span["end"] - span["start"] for span in result["passages"]) < len(document.strip()):
        spans = ", ".join("{start}-{end}".format(**span) for span in result["passages"])
        lines += ["", wrapped(f"The document is long, so only characters {spans} were read.", 0)]
    return "\n".join(lines)
