"""The one reader of `answer`, `train` and `evaluate`: a file, a folder of splits or a Hub dataset, as records."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .citations import PUBMED_START, RIS_START, pubmed_rows, ris_rows
from .columns import Columns, Record, Row, Wanted
from .objects import json_lines_rows, json_rows, parquet_rows
from .tables import csv_rows, excel_rows, excel_sheets
from .text import lines_of

QUESTION_COLUMNS = ("question", "context")
REFERENCE_COLUMNS = (*QUESTION_COLUMNS, "answer")
RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".ris", ".nbib")


class MissingSplitError(ValueError):
    """The data has no split of the name asked for."""


def read_records(
    source: str, split: str | None, roles: Sequence[str], names: Mapping[str, str] | None = None
) -> Iterator[Record]:
    """Stream the records of `source`. `split=None` takes a file, or a dataset's only split.

    `names` gives a role's column. A record may lack one of `roles`, but data in which none of the first hundred has it
    is refused. A workbook's sheets are its splits.
    """
    path, wanted = Path(source), Wanted(roles, names or {})
    if path.is_file():
        return _records(_file_rows(path, wanted, split), wanted, source)
    if not path.exists() and (source.count("/") != 1 or path.parent.is_dir() or path.suffix.lower() in RECORD_SUFFIXES):
        raise FileNotFoundError(f"{source} is not a file, a folder or a Hub dataset id (owner/name).")
    from datasets import data_files, load_dataset  # slow to import, and a single file needs none of it

    if not path.exists():
        name, _, subset = source.partition(":")
        try:
            splits = load_dataset(name, subset or None)
        except ValueError as error:
            raise ValueError(f"{error} A subset goes after a colon: {name}:SUBSET") from None
        return _records(iter(_chosen(splits, source, split)), wanted, source)
    folder = path.resolve().as_posix()
    splits = data_files.DataFilesDict.from_patterns(data_files.get_data_patterns(folder), folder)
    files = list(map(Path, _chosen(splits, source, split)))
    if len(kinds := sorted({file.suffix.lower() for file in files})) > 1 and len({f.stem for f in files}) < len(files):
        raise ValueError(f"{source} holds a file of one name as {' and '.join(kinds)}. Keep one, or name it.")
    # A name such as "walk-test.csv" is taken for a split's, and hides the files beside it.
    known, suffixes = set(map(Path, chain(*splits.values()))), {file.suffix for file in files}
    others = [file.name for file in Path(folder).iterdir() if file.suffix in suffixes and file not in known]
    if others and split is None:
        raise ValueError(f"In {source}, {others[0]} belongs to no split. Name a file, or a split with --split.")
    return chain.from_iterable(_records(_file_rows(file, wanted, None), wanted, str(file)) for file in files)


def citation_format(lines: Iterator[str]) -> str | None:
    """ ".ris" or ".nbib" if a text starts as such a file does. PubMed names its own export `.txt`."""
    start = list(islice(lines, 30))
    formats = {".ris": RIS_START, ".nbib": PUBMED_START}
    return next((suffix for line in start for suffix, tag in formats.items() if line.startswith(tag)), None)


def _records(rows: Iterator[Row], wanted: Wanted, source: str) -> Iterator[Record]:
    if not (first := list(islice(rows, 100))):
        raise ValueError(f"{source} holds no records.")
    columns = Columns(list(dict.fromkeys(chain.from_iterable(first))), wanted, source)
    return map(columns.record, chain(first, rows))


def _file_rows(path: Path, wanted: Wanted, split: str | None) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        return excel_rows(path, wanted, _chosen({name: name for name in excel_sheets(path, wanted)}, str(path), split))
    if split is not None:
        raise MissingSplitError(f"{path} is a single file, so it has no split named {split}.")
    if suffix in (".txt", ".ris", ".nbib"):
        suffix = citation_format(lines_of(path)) or suffix
    match suffix:
        case ".jsonl" | ".ndjson":
            return json_lines_rows(path)
        case ".json":
            return json_rows(path, wanted)
        case ".csv" | ".tsv" | ".txt":
            return csv_rows(path, wanted)
        case ".parquet":
            return parquet_rows(path)
        case ".ris":
            return ris_rows(path)
        case ".nbib":
            return pubmed_rows(path)
    raise ValueError(f"{path} is not a kind of file that can be read. Save it as one of: {', '.join(RECORD_SUFFIXES)}.")


def _chosen(splits: Mapping[str, Any], source: str, split: str | None) -> Any:
    if split is None and len(splits) == 1:
        [split] = splits
    if split is None or split not in splits:
        problem = "several splits: choose one with --split" if split is None else f"no split named {split}"
        raise MissingSplitError(f"{source} has {problem}. Its splits are: {', '.join(map(str, splits))}.")
    return splits[split]
