"""Rows of a CSV, TSV or Excel file, under a header that need not be the first line. No cell's type is guessed."""

import csv
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from .columns import Row, Wanted
from .text import lines_of

_HEADER_WITHIN = 30  # rows
_DELIMITERS = "\x1f,;\t|"  # no text has the first, so it reads a file of one column, with commas in its cells


def csv_rows(path: Path, wanted: Wanted) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    start = [line[:10_000] for line in islice(lines_of(path), 10 * _HEADER_WITHIN)]
    trials = {delimiter: _header(csv.reader(start, delimiter=delimiter), wanted) for delimiter in _DELIMITERS}
    delimiter = max(trials, key=lambda delimiter: trials[delimiter][0])
    _, place, header = trials[delimiter]
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    reader = csv.reader(lines_of(path), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line = 1
    try:
        for number, cells in enumerate(reader):
            if number == place:
                header = _names(cells, path)
            elif number > place and any(cell.strip() for cell in cells):
                if len(cells) < _width(header) or _width(cells) > len(header):
                    raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
                yield _row(header, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: {error}. A cell with a separator, a quote or a line break needs quotes round it."
        ) from None


def excel_sheets(path: Path, wanted: Wanted) -> list[str]:
    """The sheets with the best header."""
    with _workbook(path) as book:
        scores = {sheet.title: _header(_sheet_cells(sheet), wanted)[0][0] for sheet in book.worksheets}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    return best if any(scores.values()) else best[:1]


def excel_rows(path: Path, wanted: Wanted, sheet: str) -> Iterator[Row]:
    with _workbook(path) as book:
        _, place, header = _header(_sheet_cells(book[sheet]), wanted)
        names = _names(header, path)
        for cells in islice(_sheet_cells(book[sheet]), place + 1, None):
            if _width(cells):
                yield _row(names, cells)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    from openpyxl import load_workbook

    try:
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            yield book
    except (BadZipFile, KeyError, SyntaxError, TypeError, zlib.error) as error:  # SyntaxError is the XML parsers'
        raise ValueError(f"{path} is not a readable Excel workbook ({error}). Save it again as .xlsx.") from None


def _sheet_cells(sheet: Any) -> Iterator[list[Any]]:
    from openpyxl.utils.escape import unescape

    def shown(cell: Any) -> Any:
        if isinstance(cell.value, str):
            return unescape(cell.value)
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format):  # 7, shown as 007
            return f"{cell.value:0{len(cell.number_format)}}"
        return cell.value

    sheet.reset_dimensions()  # some programs state them wrongly, and the rest of the sheet would be lost
    return (list(map(shown, cells)) for cells in sheet.iter_rows())


def _header(rows: Iterable[Sequence[Any]], wanted: Wanted) -> tuple[tuple[int, int], int, list[str]]:
    """The first of the widest rows that name the most roles: its rank among others, its place and its cells."""
    texts: list[list[str]] = []
    with suppress(csv.Error):
        texts.extend(["" if cell is None else str(cell) for cell in row] for row in islice(rows, _HEADER_WITHIN))
    # Where none names a role, an error will list the columns, and a row of prose is not those.
    ranks = [
        (wanted.header_score(row), _width(row) * (wanted.header_score(row) or all(len(cell) < 60 for cell in row)))
        for row in texts
    ]
    place = ranks.index(max(ranks)) if ranks else 0
    return (ranks[place], place, texts[place]) if texts else ((0, 0), 0, [])


def _names(cells: Sequence[str], path: Path) -> list[str]:
    names = [cell.strip() for cell in cells]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"{path} has two columns named {repeated[0]}. Rename one. Its columns are: {', '.join(names)}."
        )
    return names


def _width(cells: Sequence[Any]) -> int:
    """Up to the last cell that holds something."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1] is not None and str(cells[n - 1]).strip()), 0)


def _row(names: Sequence[str], cells: Sequence[Any]) -> Row:
    """A column without a name is called by its place, where it holds something."""
    pairs = enumerate(zip_longest(names, cells), start=1)
    return {name or f"column {place}": cell for place, (name, cell) in pairs if name or cell not in (None, "")}
