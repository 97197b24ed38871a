"""`msgqa evaluate`: a model's ROUGE and duplication, beside the baselines'."""

import json
from argparse import Namespace
from collections import Counter, defaultdict
from itertools import islice
from typing import Any

from tqdm.auto import tqdm

from ..data.records import REFERENCE_COLUMNS, read_records
from ..data.sentences import split_sentences
from ..evaluation import BASELINES, Agreement, Duplication, Rouge
from ..evaluation.rouge import ROUGE_TYPES
from .bulk import answer_records
from .loading import load_pipeline


def run(arguments: Namespace) -> None:
    records = islice(read_records(arguments.data, arguments.split, REFERENCE_COLUMNS), arguments.limit)
    answers: dict[str, list[str]] = defaultdict(list)
    references, kinds, skipped = [], Counter[str](), 0
    answered = answer_records(load_pipeline(arguments), records)
    for record, result in tqdm(answered, "Answering", arguments.limit, unit=" records"):
        if "error" in result or not isinstance(record.get("answer"), str) or not record["answer"].strip():
            skipped += 1
            continue
        references.append(record["answer"])
        kinds[result["kind"]] += 1
        answers["MSG"].append(result["answer"])
        sentences = split_sentences(record["context"])
        for name, baseline in BASELINES.items():
            answers[name].append(baseline(record["question"], sentences))
    if not references:
        raise ValueError(f"{arguments.data} has no record with a usable question, context and answer.")

    systems = {
        name: {**Rouge().compute(predictions=texts, references=references), **Duplication().compute(predictions=texts)}
        for name, texts in answers.items()
    }
    if arguments.judge:
        systems["MSG"] |= Agreement().compute(predictions=answers["MSG"], references=references, judge=arguments.judge)
    systems["References"] = Duplication().compute(predictions=references)
    report = {"records": len(references), "skipped": skipped, "kinds": dict(kinds.most_common()), "systems": systems}
    print(json.dumps(report, indent=2) if arguments.json else _table(report))


def _table(report: dict[str, Any]) -> str:
    rows = [["", "ROUGE-1", "ROUGE-2", "ROUGE-L", "ROUGE-Lsum", "Repeated 1/2/3/4-grams, %"]]
    for name, scores in report["systems"].items():
        rouge = [_with_interval(scores, kind) if kind in scores else "" for kind in ROUGE_TYPES]
        rows.append([name, *rouge, " / ".join(f"{scores[f'duplicate_{size}grams']:.1f}" for size in range(1, 5))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in report["kinds"].items())
    summary = f"{report['records']:,} records: {kinds}. {report['skipped']:,} skipped as unusable."
    lines += ["", f"{summary} Brackets are 95% bootstrap intervals."]
    if "contradicts" in (model := report["systems"]["MSG"]):
        contradict, follow = _with_interval(model, "contradicts"), _with_interval(model, "follows")
        lines.append(f"Model-judged, in percent: {contradict} contradict the reference, and {follow} follow from it.")
    return "\n".join(lines)


def _with_interval(scores: dict[str, Any], name: str) -> str:
    return "{:.1f} ({:.1f}-{:.1f})".format(scores[name], *scores[f"{name}_interval"])
