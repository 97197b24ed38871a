"""Turn records into training examples, counting those that are skipped or shortened."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from datasets import Dataset
from transformers import DataCollatorForSeq2Seq

from ..data.records import REFERENCE_COLUMNS, Record
from ..msg_passages import PassageReader, UnusableInputError, check_text

MAX_ANSWER_CHARACTERS = 5000


def usable_records(
    records: Iterable[Record], counts: Counter[str], reader: PassageReader | None = None
) -> list[Record]:
    """The records with three usable texts, and with a question that `reader` takes. `counts` gets the others."""
    usable = []
    for record in records:
        try:
            check_text("question", record.get("question"))
            check_text("document", record.get("context"))
            check_text("answer", record.get("answer"), MAX_ANSWER_CHARACTERS)
            if reader:
                reader.check(record["question"], record["context"])
        except UnusableInputError:
            counts["skipped for a missing, empty or oversized text"] += 1
        else:
            usable.append({column: record[column] for column in REFERENCE_COLUMNS})
    return usable


def encode_records(
    records: list[Record], reader: PassageReader, counts: Counter[str], question_repeats: int = 1
) -> Dataset:
    """Examples for `LossOnlyCollator`, read as the pipeline reads them."""

    def encode(batch: dict[str, list[str]]) -> dict[str, list[Any]]:
        answers = reader.tokenizer([answer.strip() for answer in batch["answer"]], verbose=False).input_ids
        readings = reader.read(batch["question"], batch["context"])
        examples: dict[str, list[Any]] = {"input_ids": [], "labels": [], "length": []}
        for question, reading, labels in zip(batch["question"], readings, answers, strict=True):
            counts["read in selected passages"] += not reading.whole
            for _ in range(question_repeats if question.rstrip().endswith("?") else 1):
                examples["input_ids"].append(reading.input_ids)
                examples["labels"].append(labels)
                # Batches are grouped by answer length first: only the decoder pays much for padding.
                examples["length"].append(len(labels) // 16 * reader.config.max_source_tokens + len(reading.input_ids))
        return examples

    # The fingerprint only names a cache, and there is none in memory: giving one saves hashing the closure.
    return Dataset.from_list(records).map(
        encode, batched=True, remove_columns=list(REFERENCE_COLUMNS), new_fingerprint="examples", desc="Tokenizing"
    )


class LossOnlyCollator(DataCollatorForSeq2Seq):
    """The stock collator, also telling `forward` to leave out the dense log-probabilities."""

    def __call__(self, features: list[dict[str, Any]], return_tensors: str | None = None) -> dict[str, Any]:
        batch = super().__call__([{name: row[name] for name in ("input_ids", "labels")} for row in features])
        return {**batch, "return_logits": False}
