"""Print the tables of docs/backbones.md: both shipped checkpoints beside a plain backbone. Run it on an idle machine.

python benchmarks/against_plain.py records.parquet --plain plain --judge facebook/bart-large-mnli

`train_plain.py` makes the plain one. It searches as MSG does, under the stock `generate()`, with its adapter merged.
"""

import argparse
import json
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import transformers
from measuring import Records, print_table
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig, pipeline

from modeling_msg import PRETRAINED, PRETRAINED_BACKBONE
from modeling_msg.data.records import REFERENCE_COLUMNS, read_records
from modeling_msg.evaluation.metrics import FAULTS, means_with_intervals
from modeling_msg.evaluation.report import report_on
from modeling_msg.evaluation.rouge import ROUGE_TYPES, rouge
from modeling_msg.msg_answering import KINDS
from modeling_msg.msg_precision import has_fast_bfloat16

SEARCH = ("num_beams", "min_length", "max_length", "no_repeat_ngram_size", "length_penalty", "early_stopping")


class Plain:
    """Batches of like length, in bfloat16 where the CPU has it."""

    def __init__(self, folder: str, like: GenerationConfig, batch_size: int) -> None:
        dtype = torch.bfloat16 if has_fast_bfloat16(torch.device("cpu")) else torch.float32
        self.model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=dtype)
        self.model.generation_config.update(**{name: getattr(like, name) for name in SEARCH})
        self.tokenizer, self.batch_size = AutoTokenizer.from_pretrained(folder), batch_size

    def __call__(self, records: Records) -> list[dict[str, str]]:
        rows = [self.tokenizer(r["question"], r["context"], truncation=True, max_length=1024) for r in records]
        order, answers = sorted(range(len(rows)), key=lambda number: -len(rows[number].input_ids)), {}
        for start in range(0, len(order), self.batch_size):
            numbers = order[start : start + self.batch_size]
            ids = self.model.generate(**self.tokenizer.pad([rows[number] for number in numbers], return_tensors="pt"))
            answers.update(zip(numbers, self.tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True))
        return [{"answer": answers[number], "kind": "generated"} for number in range(len(rows))]


def cell(scores: dict, name: str) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(scores[name], *scores[f"{name}_interval"]) if name in scores else ""


def rouges(results: list[dict]) -> np.ndarray:
    return 100 * np.array([rouge(own["answer"], r["answer"]) for own, r in zip(results, records, strict=True)])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("records", help="records with question, context and answer")
parser.add_argument("--split")
parser.add_argument("--limit", type=int)
parser.add_argument("--model", default=PRETRAINED_BACKBONE)
parser.add_argument("--plain", required=True)
parser.add_argument("--plain-batch-size", type=int, default=8)
parser.add_argument("--judge")
parser.add_argument("--answers", type=Path, help="a JSON file to keep every answer in")
arguments = parser.parse_args()
transformers.logging.set_verbosity_error()

records = list(islice(read_records(arguments.records, arguments.split, REFERENCE_COLUMNS), arguments.limit))
small, ours = (pipeline("question-summarization", model=name, device="cpu") for name in (PRETRAINED, arguments.model))
plain = Plain(arguments.plain, ours.model.generation_config, arguments.plain_batch_size)
results, rates = {}, {}
for name, system in {"Small": small, "Backbone": ours, "Plain": plain}.items():
    system(records[:1])
    start = time.perf_counter()
    results[name] = system(records)
    rates[name] = len(records) / (time.perf_counter() - start)
    if arguments.answers:
        arguments.answers.write_text(json.dumps({"answers": results, "rates": rates}), encoding="utf-8")

scores = [
    report_on(list(zip(records, own, strict=True)), arguments.judge)["systems"]["MSG"] for own in results.values()
]
gains = means_with_intervals(ROUGE_TYPES, rouges(results["Backbone"]) - rouges(results["Plain"]))
measures = [*ROUGE_TYPES, "contradicts", "contradicts_no", "follows", *KINDS, *FAULTS]
rows = [[measure, *(cell(own, measure) for own in scores), cell(gains, measure)] for measure in measures]
speeds = [*(f"{rate:.3g}" for rate in rates.values()), f"{rates['Backbone'] / rates['Plain']:.2f}x"]
print_table([f"{len(records)} records", *results, "Backbone over plain, paired"], [*rows, ["Documents/s", *speeds]])
