"""Rows of a CSV, TSV or Excel file, under a header that need not be the first line. No cell's type is guessed."""

import csv
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from .columns import Row, Wanted
from .text import lines_of

_HEADER_WITHIN = 30  # rows
_LONGEST_NAME = 60
_DELIMITERS = "\x1f,;\t|"  # no text has the first, so it reads a file of one column, with commas in its cells


class _Header(NamedTuple):
    roles: int  # how many of those wanted it names
    width: int
    place: int
    cells: list[str]


def csv_rows(path: Path, wanted: Wanted) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    start = [line[:10_000] for line in islice(lines_of(path), 10 * _HEADER_WITHIN)]
    delimiter = max(_DELIMITERS, key=lambda delimiter: _rank(start, delimiter, wanted))
    _, _, place, header = _header(csv.reader(start, delimiter=delimiter), wanted)
    spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    reader = csv.reader(lines_of(path), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    line = 1
    try:
        for number, cells in enumerate(reader):
            if number == place:
                header = _names(cells, path)
            elif number > place and _is_record(cells, header):
                if len(cells) < _width(header) or _width(cells) > len(header):
                    raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
                yield _row(header, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: {error}. A cell with a separator, a quote or a line break needs quotes round it."
        ) from None


def _rank(lines: list[str], delimiter: str, wanted: Wanted) -> tuple[int, ...]:
    """A wrong delimiter can cut a column's name out of a record, but then later, and over rows of other widths."""
    header = _header(csv.reader(lines, delimiter=delimiter), wanted)
    below = [
        len(row) for row in islice(csv.reader(lines, delimiter=delimiter), header.place + 1, header.place + 4) if row
    ]
    is_table = header.width > 1 and set(below) == {len(header.cells)}
    return header.roles, is_table, -header.place * bool(header.roles), len(header.cells)


def excel_sheets(path: Path, wanted: Wanted) -> list[str]:
    """The sheets with the best header."""
    with _workbook(path) as book:
        scores = {sheet.title: _header(_sheet_cells(sheet), wanted).roles for sheet in book.worksheets}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    return best if any(scores.values()) else best[:1]


def excel_rows(path: Path, wanted: Wanted, sheet: str) -> Iterator[Row]:
    with _workbook(path) as book:
        _, _, place, header = _header(_sheet_cells(book[sheet]), wanted)
        names = _names(header, path)
        for cells in islice(_sheet_cells(book[sheet]), place + 1, None):
            if _is_record(cells, names):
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


def _header(rows: Iterable[Sequence[Any]], wanted: Wanted) -> _Header:
    """The first row of short cells that names the roles, and that is wider than any title lines above it.

    If none names them, the widest stands in, so that an error can list the columns.
    """
    best, widest = _Header(0, 0, 0, []), 0
    with suppress(csv.Error):
        for place, row in enumerate(islice(rows, _HEADER_WITHIN)):
            cells = ["" if cell is None else str(cell) for cell in row]
            own = _Header(wanted.header_score(cells), _width(cells), place, cells)
            is_short = sum(len(cell) < _LONGEST_NAME for cell in cells[: own.width]) > own.width / 2
            # Two names are proof. One is not: a record may well have the cell "Article".
            if is_short and (own.width > widest or own.roles > max(1, best.roles)) and own.roles >= best.roles:
                best = own
            if best.roles == len(wanted.roles) and best.width > 1:
                break
            widest = max(widest, own.width)
    return best


def _names(cells: Sequence[str], path: Path) -> list[str]:
    names = [cell.strip() for cell in cells]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"{path} has two columns named {repeated[0]}. Rename one. Its columns are: {', '.join(names)}."
        )
    return names


def _is_record(cells: Sequence[Any], names: list[str]) -> bool:
    """It is not empty, nor the header again, as where two files were joined."""
    return bool(_width(cells)) and [str(cell).strip() for cell in cells] != names


def _width(cells: Sequence[Any]) -> int:
    """Up to the last cell that holds something."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1] is not None and str(cells[n - 1]).strip()), 0)


def _row(names: Sequence[str], cells: Sequence[Any]) -> Row:
    """A column without a name is called by its place, where it holds something."""
    pairs = enumerate(zip_longest(names, cells), start=1)
    return {name or f"column {place}": cell for place, (name, cell) in pairs if name or cell not in (None, "")}
