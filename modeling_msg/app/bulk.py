"""Answer a stream of records in constant memory, over one process or several."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from ..data.records import Record
from ..msg_limits import UnusableInputError
from ..msg_pipeline import WINDOW, QuestionSummarizationPipeline, windows


def answer_records(
    ask: QuestionSummarizationPipeline,
    records: Iterator[Record],
    question: str | None = None,
    processes: PartialState | None = None,
) -> Iterator[tuple[Record, Mapping[str, Any]]]:
    """Each record with its answer, or with an `error` that says why it has none. All processes get all, in order."""
    rank, count = (processes.process_index, processes.num_processes) if processes else (0, 1)
    for window in windows(records, WINDOW * count):
        share = window[rank * len(window) // count : (rank + 1) * len(window) // count]
        results = _answer(ask, [{**record, "question": question or record.get("question")} for record in share])
        yield from zip(window, gather_object(results) if count > 1 else results, strict=True)


def with_result(record: Record, result: Mapping[str, Any], columns: Container[str]) -> Record:
    """The record unchanged, then the result. A field named like one of the input's `columns` gets `msg_` before it."""
    row = dict(record)
    for name, value in result.items():
        while name in columns:
            name = f"msg_{name}"
        row[name] = value
    return row


def _answer(ask: QuestionSummarizationPipeline, records: list[Record]) -> list[Mapping[str, Any]]:
    errors: dict[int, Mapping[str, Any]] = {}
    for number, record in enumerate(records):
        try:
            ask.preprocess(record)
        except UnusableInputError as error:
            errors[number] = {"error": str(error)}
    answers = iter(ask([record for number, record in enumerate(records) if number not in errors]))
    return [errors.get(number) or next(answers) for number in range(len(records))]
