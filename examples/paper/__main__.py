"""Run the paper's experiments, and write their tables and plots. Run it again to resume."""

import argparse
import json
from pathlib import Path
from typing import Any

from .budgets import FULL, SMALL
from .corpora import read_corpus
from .experiments import Experiments
from .report import write_report
from .systems import NAMES

_RECORDS = "a folder of splits, a file or a Hub dataset, as for `msgqa train`"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.paper", description=__doc__)
    parser.add_argument("--pubmed", metavar="RECORDS", help=_RECORDS)
    parser.add_argument("--wikihow", metavar="RECORDS", help=_RECORDS)
    parser.add_argument("--output", type=Path, required=True, help="a folder for checkpoints, answers and results")
    parser.add_argument("--embeddings", help="a GloVe-format file, or a BERT-like model's folder or Hub id")
    parser.add_argument("--full", action="store_true", help="the paper's sizes and recipe, on whole documents")
    parser.add_argument(
        "--only", nargs="+", choices=NAMES, metavar="NAME", help="these systems, named as in the tables"
    )
    arguments = parser.parse_args(argv)
    sources = {
        name: source for name, source in (("PubMed", arguments.pubmed), ("WikiHow", arguments.wikihow)) if source
    }
    if not sources:
        parser.error("give --pubmed, --wikihow or both")

    budget = FULL if arguments.full else SMALL
    try:
        for name, source in sources.items():
            corpus = read_corpus(name, source, budget)
            definition = {"settings": budget.summary(), "records": corpus.digest(), "embeddings": arguments.embeddings}
            _claim(arguments.output / "runs" / name, definition)
            Experiments(corpus, budget, arguments.embeddings, arguments.output).run(arguments.only)
        write_report(arguments.output / "results", page := arguments.output / "report.md")
        print(f"The tables and plots are in {page}.")
    except (ValueError, OSError) as error:
        parser.exit(1, f"{error}\n")


def _claim(runs: Path, definition: dict[str, Any]) -> None:
    """Results that were made differently must not share a table. The embeddings count once a system has had them."""
    path = runs.with_suffix(".json")
    began = json.loads(path.read_bytes()) if path.exists() else {}
    if not any(runs.glob("*/checkpoints/options.json")):
        began.pop("embeddings", None)
    if changed := [name for name in began if began[name] != definition[name]]:
        raise ValueError(f"The work in {runs} began with other {changed[0]}. Choose another --output.")
    if began != definition:
        runs.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(definition), encoding="utf-8")


if __name__ == "__main__":
    main()
