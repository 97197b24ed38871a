"""Print the tables of docs/performance.md for your own records. Run it on an idle machine.

python benchmarks/speed.py records.jsonl
"""

import argparse
import random
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import against_peers
import formats
import interfaces
import limits
import precision
import torch
import transformers

from modeling_msg.data.records import QUESTION_COLUMNS, read_records

PARTS = ["answering", "training", "limits", "precision", "bulk", "single", "trainer", "scale", "formats"]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("records", help="records with question and context, as for `msgqa answer --input`")
parser.add_argument("--split")
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:3])
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--documents", type=int, default=500, help="how many the peers answer")
parser.add_argument(
    "--sizes", nargs="+", type=int, default=[1000, 10_000, 100_000], help="record counts for the last two parts"
)
arguments = parser.parse_args()

# A record without a reference trains on its document's first words, which takes as long.
records = [
    {"question": r["question"], "context": r["context"], "answer": r.get("answer") or r["context"][:300]}
    for r in islice(read_records(arguments.records, arguments.split, QUESTION_COLUMNS), 10_000)
    if r.get("question") and r.get("context")
]
random.Random(0).shuffle(records)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
print(f"{torch.get_num_threads()} threads, torch {torch.__version__}, transformers {transformers.__version__}.")
print("Each figure is a median, with the lowest and the highest in brackets.\n")

with TemporaryDirectory() as folder:
    common = records, Path(folder), arguments.repeats
    parts = {
        "answering": lambda: against_peers.answering(*common, arguments.documents),
        "training": lambda: against_peers.training(*common),
        "limits": lambda: limits.arithmetic(records),
        "precision": lambda: precision.cost(records),
        "bulk": lambda: interfaces.bulk(*common),
        "single": lambda: interfaces.single(*common),
        "trainer": lambda: interfaces.stock_trainer(*common),
        "scale": lambda: interfaces.scale(records, Path(folder), arguments.sizes),
        "formats": lambda: formats.shares(records, Path(folder), arguments.sizes),
    }
    for part in arguments.parts:
        parts[part]()
