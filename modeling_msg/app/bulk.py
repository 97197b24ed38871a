"""Answer a stream of records in constant memory, over one process or several."""

from collections.abc import Iterator

from accelerate import PartialState
from accelerate.utils import gather_object

from ..data.columns import Record
from ..msg_limits import UnusableInputError
from ..msg_pipeline import WINDOW, QuestionSummarizationPipeline, windows
from .outputs import Result


def answer_windows(
    ask: QuestionSummarizationPipeline,
    records: Iterator[Record],
    question: str | None = None,
    processes: PartialState | None = None,
    done: int = 0,
) -> Iterator[list[tuple[Record, Result]]]:
    """Each record after the first `done` with its answer, or with an `error` that says why it has none.

    All processes get all, in order. A resumed run forms the same batches as an unbroken one.
    """
    rank, count = (processes.process_index, processes.num_processes) if processes else (0, 1)
    for window in windows(records, WINDOW * count):
        if done < len(window):
            share = window[rank * len(window) // count : (rank + 1) * len(window) // count]
            results = _answer(ask, [{**record, "question": question or record["question"]} for record in share])
            yield list(zip(window, gather_object(results) if count > 1 else results, strict=True))[done:]
        done = max(0, done - len(window))


def _answer(ask: QuestionSummarizationPipeline, records: list[Record]) -> list[Result]:
    errors: dict[int, Result] = {}
    for number, record in enumerate(records):
        try:
            ask.preprocess(record)
        except UnusableInputError as error:
            errors[number] = {"kind": "error", "relevance": 0.0, "error": str(error)}
    answers = iter(ask([record for number, record in enumerate(records) if number not in errors]))
    return [errors.get(number) or next(answers) for number in range(len(records))]
