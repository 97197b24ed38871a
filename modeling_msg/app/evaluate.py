"""`msgqa evaluate`: a model's scores and faults, beside the baselines' and the references'."""

import json
from argparse import Namespace
from itertools import chain, islice
from typing import Any

from tqdm.auto import tqdm

from ..data.records import REFERENCE_COLUMNS, read_records
from ..evaluation.metrics import FAULTS
from ..evaluation.report import report_on, with_interval
from ..evaluation.rouge import ROUGE_TYPES
from ..msg_answering import KINDS
from .bulk import answer_windows
from .loading import column_names, load_pipeline

_SHARES = {
    **{kind: kind.capitalize() for kind in KINDS},
    **dict(zip(FAULTS, ("A number that the source lacks", "Echo", "Filler", "Stutter", "Unfinished"), strict=True)),
    "contradicts": "Contradicts the reference (model-judged)",
    "contradicts_no": "  where the true answer is no",
    "follows": "Follows from the reference (model-judged)",
}


def run(arguments: Namespace) -> None:
    records = read_records(arguments.data, arguments.split, REFERENCE_COLUMNS, column_names(arguments))
    windows = answer_windows(load_pipeline(arguments), islice(records, arguments.limit))
    answered = list(tqdm(chain.from_iterable(windows), "Answering", arguments.limit, unit=" records"))
    usable = [
        (record, result)
        for record, result in answered
        if "error" not in result and isinstance(record.get("answer"), str) and record["answer"].strip()
    ]
    if not usable:
        raise ValueError(f"{arguments.data} has no record with a usable question, context and answer.")
    report = {"records": len(usable), "skipped": len(answered) - len(usable), **report_on(usable, arguments.judge)}
    print(json.dumps(report, indent=2) if arguments.json else _tables(report))


def _tables(report: dict[str, Any]) -> str:
    systems = report["systems"]
    scores = [["", "ROUGE-1", "ROUGE-2", "ROUGE-L", "ROUGE-Lsum", "Repeated 1/2/3/4-grams, %"]]
    for name, own in systems.items():
        repeats = " / ".join(f"{own[f'duplicate_{size}grams']:.1f}" for size in range(1, 5))
        scores.append([name, *(with_interval(own, kind) for kind in ROUGE_TYPES), repeats])
    shares = [["Percent of answers", "MSG", "References"]]
    for name, label in _SHARES.items():
        if name in systems["MSG"]:
            shares.append([label, *(with_interval(systems[system], name) for system in ("MSG", "References"))])
    counts = f"{report['records']:,} records, and {report['skipped']:,} skipped as unusable."
    return f"{_aligned(scores)}\n\n{_aligned(shares)}\n\n{counts} Brackets are 95% bootstrap intervals."


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
