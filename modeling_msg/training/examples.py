"""Turn records into training batches, counting those that are skipped or shortened."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..data.columns import Record
from ..data.records import REFERENCE_COLUMNS
from ..msg_limits import UnusableInputError, check_document, check_question, check_text
from ..msg_loss import IGNORED_LABEL
from ..msg_passages import PassageReader, Reading
from ..msg_pipeline import windows
from ..msg_source import pad_rows

MAX_ANSWER_WORDS, MAX_ANSWER_CHARACTERS = 2500, 5000


def usable_records(
    records: Iterable[Record], counts: Counter[str], reader: PassageReader | None = None
) -> list[Record]:
    """The records with three usable texts, and with a question that `reader` takes. `counts` gets the others."""
    usable = []
    for record in records:
        try:
            check_question(record.get("question"))
            check_document(record.get("context"))
            check_text("answer", record.get("answer"), MAX_ANSWER_WORDS, MAX_ANSWER_CHARACTERS)
            if reader and not reader.takes(record["question"]):
                raise UnusableInputError("The question is too long for the model.")
        except UnusableInputError:
            counts["skipped for a missing, empty or oversized text"] += 1
        else:
            usable.append({column: record[column] for column in REFERENCE_COLUMNS})
    return usable


def count_shortened(records: list[Record], reader: PassageReader) -> int:
    """How many of the documents are too long to be read whole."""
    return sum(not reading.whole for window in windows(iter(records), 1000) for reading in _read(window, reader))


def collate(records: list[Record], reader: PassageReader, with_records: bool = False) -> dict[str, Any]:
    """A batch for `forward`, read as the pipeline would read it. The loss needs no dense log-probabilities."""
    answers = reader.tokenizer([record["answer"].strip() for record in records], verbose=False).input_ids
    return {
        "input_ids": pad_rows([reading.input_ids for reading in _read(records, reader)], reader.config.pad_token_id),
        "labels": pad_rows(answers, IGNORED_LABEL),
        "return_logits": False,
        **({"records": records} if with_records else {}),
    }


def _read(records: list[Record], reader: PassageReader) -> list[Reading]:
    return reader.read([record["question"] for record in records], [record["context"] for record in records])
