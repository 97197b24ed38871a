"""What the default precision and batching cost in quality."""

from measuring import Records, print_table
from transformers import pipeline

from modeling_msg import PRETRAINED
from modeling_msg.evaluation import Rouge
from modeling_msg.evaluation.rouge import ROUGE_TYPES


def cost(records: Records) -> None:
    ask, records = pipeline("question-summarization", model=PRETRAINED, device="cpu"), records[:1000]
    runs = {
        "Default": ask(records),
        "One at a time": [ask(r) for r in records],
        "float32": ask(records, precision="model"),
    }
    rows = []
    for name, results in runs.items():
        scores = Rouge().compute(predictions=[r["answer"] for r in results], references=[r["answer"] for r in records])
        same = sum(one["answer"] == other["answer"] for one, other in zip(results, runs["Default"], strict=True))
        rows.append([name, " / ".join(f"{scores[kind]:.2f}" for kind in ROUGE_TYPES[:3]), f"{same / len(records):.1%}"])
    print_table([f"{len(records):,} records", "ROUGE-1/2/L", "The same answer as the default"], rows)
