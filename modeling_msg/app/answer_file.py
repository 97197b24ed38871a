"""`msgqa answer --input`: one output row for each record, in a run that can be resumed."""

import hashlib
import logging
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm.auto import tqdm

from ..data.columns import Record
from ..data.records import QUESTION_COLUMNS, read_records
from ..msg_answering import KINDS, AnswerOptions
from ..msg_export import fingerprint
from ..msg_limits import check_question
from ..msg_pipeline import QuestionSummarizationPipeline
from .bulk import answer_windows
from .journal import Journal
from .loading import column_names, load_pipeline, search_options
from .outputs import EXCEL_ROWS, Layout, write_csv, write_excel, write_html

logger = logging.getLogger(__name__)

_JSON_LINES = (".jsonl", ".ndjson", "")
_TABLES = (".csv", ".xlsx", ".html")


@dataclass
class _Job:
    read: Callable[[], Iterator[Record]]
    question: str | None
    layout: Layout
    total: int
    digest: str  # of the records


def answer_file(arguments: Namespace) -> None:
    output, suffix = arguments.output, arguments.output.suffix.lower() if arguments.output else ""
    if suffix not in (*_JSON_LINES, *_TABLES) or (arguments.html and suffix != ".html"):
        raise ValueError("With --input, the end of --output chooses the format: .jsonl, .csv, .xlsx or .html.")
    # A pipe or a device can only be written straight through.
    journal = Journal(output.resolve()) if output and (output.is_file() or not output.exists()) else None
    if journal:
        if journal.folder in Path(arguments.input).resolve().parents:
            raise ValueError(f"The input lies in {journal.folder}, which this run needs. Copy it elsewhere.")
        journal.check_free(arguments.resume, arguments.overwrite)
    elif arguments.resume or suffix in _TABLES:
        raise ValueError("--resume, and any format but JSON Lines, needs a file as --output.")
    job = _survey(arguments)
    if suffix == ".xlsx" and job.total > EXCEL_ROWS:
        raise ValueError(f"There are {job.total:,} records, and Excel's limit is {EXCEL_ROWS:,}. Write .csv instead.")

    # Starting the processes together also keeps any of them from finding the files that the first has just made.
    state = PartialState(cpu=not torch.accelerator.is_available())
    state.wait_for_everyone()
    ask = load_pipeline(arguments, device=state.device)
    if not state.is_main_process:
        _answer(job, ask, state, 0, lambda _: None)
    elif journal:
        with closing(journal):
            _answer_durably(job, ask, state, journal, arguments)
    else:
        with output.open("wb") if output else nullcontext(sys.stdout.buffer) as stream:
            counts = _answer(job, ask, state, 0, stream.writelines)
            stream.flush()
        _report(counts)
    state.destroy_process_group()


def _survey(arguments: Namespace) -> _Job:
    """A first pass, which finds a broken line before any work is done."""
    if arguments.question is not None:
        check_question(arguments.question)
    roles = ["context"] if arguments.question else QUESTION_COLUMNS
    read = partial(read_records, arguments.input, arguments.split, roles, column_names(arguments))
    columns, digest, total = dict[str, None](), hashlib.sha256(), 0
    for record in read():
        columns, total = columns | dict.fromkeys(record["row"]), total + 1
        digest.update(repr(record).encode())
    layout = Layout(list(columns), arguments.num_evidence or AnswerOptions.num_evidence)
    return _Job(read, arguments.question, layout, total, digest.hexdigest())


def _answer(
    job: _Job,
    ask: QuestionSummarizationPipeline,
    state: PartialState,
    done: int,
    write: Callable[[Iterable[bytes]], None],
) -> Counter[str]:
    """Answer from where the first process says. Returns how many there were of each kind, and of each error."""
    done, counts = gather_object([done])[0], Counter[str]()
    with tqdm(None, "Answering", job.total, initial=done, unit=" records", disable=not state.is_main_process) as bar:
        for window in answer_windows(ask, job.read(), job.question, state, done):
            write(job.layout.json_line(record, result) for record, result in window)
            counts.update(result.get("error") or result["kind"] for _, result in window)
            bar.update(len(window))
    return counts


def _answer_durably(
    job: _Job, ask: QuestionSummarizationPipeline, state: PartialState, journal: Journal, arguments: Namespace
) -> None:
    definition = {
        "records": job.digest,
        "options": {"question": job.question, **search_options(arguments)},
        "weights": fingerprint(ask.model),
    }
    done, error, kind = journal.open(definition, arguments.resume), job.layout.name("error"), job.layout.name("kind")
    counts = Counter(row.get(error) or row[kind] for row in journal.rows())
    try:
        counts += _answer(job, ask, state, done, journal.add)
        journal.finish(_written(job, journal, arguments.output.suffix.lower()))
    except (KeyboardInterrupt, OSError):
        logger.info(f"The finished answers are in {journal.answers}. Add --resume to the command to go on.")
        raise
    _report(counts)


def _written(job: _Job, journal: Journal, suffix: str) -> Path:
    """The whole output, still in the journal's folder."""
    if suffix in _JSON_LINES:
        return journal.answers
    write: dict[str, Callable[..., None]] = {
        ".csv": write_csv,
        ".xlsx": write_excel,
        ".html": partial(write_html, own_columns=len(job.layout.columns)),
    }
    journal.scratch.mkdir(exist_ok=True)
    write[suffix](job.layout.cells(job.read(), journal.rows()), path := journal.scratch / f"output{suffix}")
    return path


def _report(counts: Counter[str]) -> None:
    kinds = {kind: counts[kind] for kind in KINDS}
    answered, listed = sum(kinds.values()), ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    others = " See `error` in the others." * (answered < counts.total())
    logger.info(f"Answered {answered:,} of {counts.total():,} records: {listed}.{others}")
    if not answered:
        raise ValueError(f"No record could be answered. The most common reason: {counts.most_common(1)[0][0]}")
