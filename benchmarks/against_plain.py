"""Time and score MSG on a backbone beside the plain backbone. Run it on an idle machine.

python benchmarks/against_plain.py records.parquet --plain plain --judge facebook/bart-large-mnli

`train_plain.py` makes the plain one. It searches with MSG's settings.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import transformers
from measuring import Records, print_table, seconds
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline

from modeling_msg import PRETRAINED_BACKBONE, MSGForQuestionSummarization
from modeling_msg.data.records import REFERENCE_COLUMNS, read_records
from modeling_msg.evaluation.metrics import FAULTS, means_with_intervals
from modeling_msg.evaluation.report import report_on, with_interval
from modeling_msg.evaluation.rouge import ROUGE_TYPES, rouge
from modeling_msg.msg_answering import KINDS
from modeling_msg.msg_claims import asks_for_methods
from modeling_msg.msg_pipeline import TASK
from modeling_msg.msg_precision import answering_precision, has_fast_bfloat16

SEARCH = ("num_beams", "min_length", "max_length", "no_repeat_ngram_size", "length_penalty", "early_stopping")


def plain_answers(records: Records, generate: Callable, batch_size: int) -> list[dict[str, str]]:
    """In batches of like length."""
    rows = [tokenizer(r["question"], r["context"], truncation=True, max_length=1023) for r in records]
    order, answers = sorted(range(len(rows)), key=lambda number: -len(rows[number].input_ids)), {}
    for start in range(0, len(order), batch_size):
        numbers = order[start : start + batch_size]
        ids = generate(**tokenizer.pad([rows[number] for number in numbers], return_tensors="pt"), **search)
        answers.update(zip(numbers, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True))
    return [{"answer": answers[number], "kind": "generated"} for number in range(len(rows))]


def by_our_search(records: Records) -> list[dict[str, str]]:
    """Without copy views or the number rule, a new MSG model predicts what its backbone does, and searches faster."""
    model = MSGForQuestionSummarization.from_backbone(arguments.plain, copy_views=[], word_match=False)
    with answering_precision(model, fastest=True):
        return plain_answers(records, partial(model.generate, allow_new_numbers=True), len(records))


def rate(system: Callable, records: Records) -> float:
    system(records[:1])
    return len(records) / seconds(lambda: system(records))


def rouges(results: list[dict]) -> np.ndarray:
    return 100 * np.array([rouge(own["answer"], r["answer"]) for own, r in zip(results, records, strict=True)])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("records", help="records with question, context and answer")
parser.add_argument("--split")
parser.add_argument("--limit", type=int)
parser.add_argument("--model", default=PRETRAINED_BACKBONE)
parser.add_argument("--plain", required=True)
parser.add_argument("--plain-batch-size", type=int, default=8)
parser.add_argument("--timed", type=int, default=48, help="how many records the two are timed on")
parser.add_argument("--judge")
parser.add_argument("--answers", type=Path, help="a JSON file to keep every answer in")
arguments = parser.parse_args()
transformers.logging.set_verbosity_error()

records = list(islice(read_records(arguments.records, arguments.split, REFERENCE_COLUMNS), arguments.limit))
ask, tokenizer = pipeline(TASK, model=arguments.model, device="cpu"), AutoTokenizer.from_pretrained(arguments.plain)
search = {name: value for name in SEARCH if (value := getattr(ask.model.generation_config, name)) is not None}
dtype = torch.bfloat16 if has_fast_bfloat16(ask.device) else torch.float32
stock = AutoModelForSeq2SeqLM.from_pretrained(arguments.plain, dtype=dtype).generate

# Nothing is declined or quoted unsearched, so that the two do the same work.
timed = [record for record in records[: arguments.timed] if not asks_for_methods(record["question"])]
ours = rate(partial(ask, min_relevance=0, min_familiarity=0), timed)
theirs = rate(partial(plain_answers, generate=stock, batch_size=arguments.plain_batch_size), timed)
speeds = ["Documents/s", f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}x"]
print_table([f"{len(timed)} records", "MSG's pipeline", "Plain, stock `generate()`", "Ratio"], [speeds])

results = {"MSG": ask(records), "Plain": by_our_search(records)}
if arguments.answers:
    arguments.answers.write_text(json.dumps(results), encoding="utf-8")
answered = [list(zip(records, own, strict=True)) for own in results.values()]
scores = [report_on(own, arguments.judge)["systems"]["MSG"] for own in answered]
gains = means_with_intervals(ROUGE_TYPES, rouges(results["MSG"]) - rouges(results["Plain"]))
measures = [*ROUGE_TYPES, "contradicts", "contradicts_no", "follows", *KINDS, *FAULTS]
rows = [[measure, *(with_interval(own, measure) for own in [*scores, gains])] for measure in measures]
print_table([f"{len(records)} records", *results, "Difference, paired"], rows)
