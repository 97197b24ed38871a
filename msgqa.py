"""The arguments of the `msgqa` command. Each command's work is in `modeling_msg.app`.

This file stands outside that package because importing it loads torch and transformers, which `--help` should not wait
for.
"""

import argparse
import importlib
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

_RECORDS = "a CSV, TSV, xlsx, JSON, JSON Lines, Parquet, RIS or PubMed file, a folder of splits, or a Hub dataset id"
_MODELS = "`pretrained` (small and fast), `backbone` (flan-t5-base: slow, more fluent), a folder or a Hub id"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return value

    return positive_number


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text} is not NAME=VALUE")
    try:
        return name, json.loads(value)
    except json.JSONDecodeError:
        return name, value


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="msgqa", description="Answer questions about documents, with the sentences that justify it.")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, default: str = "`pretrained`") -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        added.add_argument("--model", help=f"{_MODELS} (default: {default})")
        return added

    answer = command("answer", "Answer one question about a document, or a file of records.")
    answer.add_argument(
        "file", nargs="?", metavar="FILE", help="the document as text, Markdown or PDF, or - for standard input"
    )
    answer.add_argument("-q", "--question", help="the question; with --input, it is asked of every record")
    form = answer.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--html", action="store_true", help="print a self-contained web page")
    answer.add_argument("--input", metavar="RECORDS", help=f"records with question and context: {_RECORDS}")
    answer.add_argument(
        "--output", type=Path, help="with --input a .jsonl, .csv, .xlsx or .html file (default: standard output)"
    )
    answer.add_argument("--overwrite", action="store_true", help="replace --output if it exists")
    answer.add_argument("--resume", action="store_true", help="continue an interrupted run towards --output")
    answer.add_argument("--num-evidence", type=_positive(int), metavar="N", help="evidence sentences (default: 3)")

    evaluate = command("evaluate", "Score a model's answers against references, beside LEAD3, MMR and an echo.")
    evaluate.add_argument("data", metavar="RECORDS", help=f"records with question, context and answer: {_RECORDS}")
    evaluate.add_argument("--limit", type=_positive(int), metavar="N", help="score only the first N records")
    evaluate.add_argument(
        "--judge",
        metavar="MODEL",
        help="also count contradictions, by an entailment model such as facebook/bart-large-mnli",
    )
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    for searching in (answer, evaluate):
        searching.add_argument("--quote-only", action="store_true", help="answer with a sentence of the document")
        searching.add_argument("--num-beams", type=_positive(int), metavar="N", help="default: the checkpoint's")
        searching.add_argument(
            "--batch-size", type=_positive(int), metavar="N", help="the most documents searched at once"
        )

    train = command("train", "Train a new model, or fine-tune one.", default="from scratch")
    train.add_argument("data", metavar="RECORDS", help=f"records with question, context and answer: {_RECORDS}")
    train.add_argument("--output", type=Path, required=True, help="a new folder for the model")
    train.add_argument("--validation", metavar="RECORDS", help="default: the validation split, or else 5%% of the data")
    train.add_argument(
        "--recipe", choices=["tuned", "paper", "backbone"], help="default: tuned, or backbone for such a model"
    )
    train.add_argument("--embeddings", help="a GloVe-format file, or a BERT-like model's folder or Hub id")
    train.add_argument(
        "--set", type=_setting, action="append", default=[], metavar="NAME=VALUE", help="an MSGConfig setting"
    )
    length = train.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=_positive(float))
    length.add_argument("--max-steps", type=_positive(int), metavar="N")
    train.add_argument("--batch-size", type=_positive(int), metavar="N", help="examples an update, over all processes")
    train.add_argument("--learning-rate", type=_positive(float), metavar="RATE")
    train.add_argument("--seed", type=int, default=0)
    train.add_argument(
        "--save-steps", type=_positive(int), default=500, metavar="N", help="updates between checkpoints"
    )
    train.add_argument("--resume", action="store_true", help="continue the run in --output")

    for reading in (answer, evaluate, train):
        reading.add_argument("--split", help="the split or the Excel sheet, if there are several")
        for role in ("question", "document", "answer")[: 2 if reading is answer else 3]:
            reading.add_argument(f"--{role}-column", metavar="NAME", help="default: found by its usual names")

    demo = command("demo", "Start the demo in a browser, on this machine only.")
    demo.add_argument("--port", type=_positive(int), help="default: the first free one from 7860")

    publish = command("publish", "Upload a checkpoint to the Hugging Face Hub, under your own name.")
    publish.add_argument("repository", metavar="OWNER/NAME")
    publish.add_argument("--space", action="store_true", help="upload the demo as a Space, with the checkpoint inside")
    publish.add_argument("--public", action="store_true", help="make a new repository public (default: private)")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    logger, handler = logging.getLogger("modeling_msg"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        importlib.import_module(f"modeling_msg.app.{arguments.command}").run(arguments)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError) as error:
        print(f"msgqa: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("msgqa: interrupted.", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


if __name__ == "__main__":
    sys.exit(main())
