"""Answered records as JSON Lines, a CSV file, an Excel workbook or a web page. Users' text stays text in each."""

import csv
import datetime
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.columns import Record, Row
from .view import CAUTION, PAGE, STYLE, as_text

logger = logging.getLogger(__name__)

Result = Mapping[str, Any]
Cells = Iterable[Sequence[Any]]  # the header, then a row for each record

EXCEL_ROWS, _EXCEL_CELL = 2**20 - 1, 2**15 - 1
_CUT = " [cut here: Excel's cells hold no more]"
_FORMULA = re.compile(r"\s*+(?:[=@]|[+-](?![\d.,]++(?:[eE][+-]?\d++)?$))|[\t\r]")


class Layout:
    """The input's columns, then ours. One of ours that the input has already gets `msg_` before it."""

    def __init__(self, columns: Sequence[str], num_evidence: int) -> None:
        self.columns, self.num_evidence = columns, num_evidence

    def name(self, ours: str, spelling: Callable[[str], str] = str) -> str:
        while ours in map(spelling, self.columns):
            ours = f"msg_{ours}"
        return ours

    def json_line(self, record: Record, result: Result) -> bytes:
        """A document that no column holds as it was read is added, as the evidence's spans count its characters."""
        if "evidence" in result and not any(value is record["context"] for value in record["row"].values()):
            result = {**result, "document": record["context"]}
        row = record["row"] | {self.name(name): value for name, value in result.items()}
        return f"{json.dumps(row, ensure_ascii=False, default=str)}\n".encode(errors="backslashreplace")

    def cells(self, records: Iterable[Record], lines: Iterable[Row]) -> Iterator[list[Any]]:
        """The rows of a table, from the records and their JSON lines."""
        ranks = range(1, self.num_evidence + 1)
        ours = ["answer", "kind", "relevance", *(f"evidence_{rank}" for rank in ranks), "error", "note"]
        yield [*self.columns, *(self.name(name, str.casefold) for name in ours)]
        fields = list(map(self.name, ("answer", "kind", "relevance", "evidence", "error", "passages")))
        for record, line in zip(records, lines, strict=True):
            answer, kind, relevance, evidence, error, passages = map(line.get, fields)
            texts = [sentence["text"] for sentence in evidence or ()] + [None] * self.num_evidence
            note = passages and partly_read(passages, record["context"])
            yield [*map(record["row"].get, self.columns), answer, kind, relevance, *texts[: len(ranks)], error, note]


def partly_read(passages: list[dict[str, int]], document: str) -> str | None:
    if sum(span["end"] - span["start"] for span in passages) >= len(document.strip()):
        return None
    spans = ", ".join("{start}-{end}".format(**span) for span in passages)
    return f"The document is long, so only characters {spans} were read."


def write_csv(cells: Cells, path: Path) -> None:
    """Excel needs the byte-order mark. An apostrophe goes before a text that it would run as a formula."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            ["'" * bool(_FORMULA.match(text)) + text for text in map(_text, row)] for row in cells
        )


def write_excel(cells: Cells, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "tmpdir": path.parent, "remove_timezone": True, "use_zip64": True}
    book, cut = Workbook(path, options), 0
    sheet, bold = book.add_worksheet("Answers"), book.add_format({"bold": True})
    top, day, time = (
        book.add_format({"valign": "top", **own})
        for own in ({"text_wrap": True}, {"num_format": "yyyy-mm-dd"}, {"num_format": "yyyy-mm-dd hh:mm:ss"})
    )
    longest: dict[int, int] = {}
    for number, row in enumerate(cells):
        sheet.set_row(number, 90 if number else None)
        for column, value in enumerate(row):
            if isinstance(value, datetime.date) and value.year >= 1900:
                at_midnight = not isinstance(value, datetime.datetime) or value.time() == datetime.time()
                sheet.write_datetime(number, column, value, day if at_midnight else time)
            elif isinstance(value, int | float) and abs(value) < 1e15:  # within Excel's precision, and not NaN
                sheet.write(number, column, value, top)
            elif text := _text(value).encode(errors="backslashreplace").decode():
                if len(units := text.encode("utf-16-le")) > 2 * _EXCEL_CELL:
                    text, cut = units[: 2 * (_EXCEL_CELL - len(_CUT))].decode("utf-16-le", "ignore") + _CUT, cut + 1
                # XlsxWriter takes a text between these tags for ready-made XML.
                text += " " * (text.startswith("<r>") and text.endswith("</r>"))
                sheet.write_string(number, column, text, top if number else bold)
                longest[column] = max(longest.get(column, 0), len(text))
    for column, length in longest.items():
        sheet.set_column(column, column, min(60, max(12, length + 3)))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, number, len(row) - 1)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None
    if cut:
        logger.warning(f"{cut:,} cells are longer than Excel allows, and are marked as cut. CSV would keep them whole.")


def write_html(cells: Cells, path: Path, own_columns: int) -> None:
    """An answer and its evidence for each record, with the input's columns folded away beneath."""
    before, after = PAGE.format(title="Answers", body="\0").split("\0")
    rows = iter(cells)
    header = next(rows)[:own_columns]
    heading = next((n for name in ("question", "title") for n, own in enumerate(header) if own.lower() == name), None)
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(f'{before}<style>{STYLE}</style><main class="msg-report"><h1>Answers</h1><p>{CAUTION}</p>')
        for number, row in enumerate(rows, start=1):
            texts = [as_text(_text(value)) for value in row]
            answer, kind, _, *evidence, error, note = texts[own_columns:]
            fields = "".join(f"<dt>{as_text(n)}<dd>{text}" for n, text in zip(header, texts, strict=False) if text)
            file.write(
                f'\n<article class="msg-view"><h3>{number}. {kind} <small>relevance {row[own_columns + 2]:.2f}</small>'
                f'</h3><p class="msg-asked">{"" if heading is None else texts[heading]}</p>'
                f'<p class="msg-answer">{answer or error}</p>'
                f"<ol>{''.join(f'<li>{text}' for text in evidence if text)}</ol><p>{note}</p>"
                f"<details><summary>The record</summary><dl>{fields}</dl></details></article>"
            )
        file.write(f"</main>{after}\n")


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)
