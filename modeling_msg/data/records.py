"""Read records: a JSON Lines or Parquet file, a folder of splits, or a Hub dataset."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

Record = dict[str, Any]

QUESTION_COLUMNS = ("question", "context")
REFERENCE_COLUMNS = (*QUESTION_COLUMNS, "answer")
_SUFFIXES = (".jsonl", ".ndjson", ".parquet", ".json", ".csv")  # a name with one of these is no Hub id


class MissingSplitError(ValueError):
    """The data has no split of the name asked for."""


def read_records(source: str, split: str | None, columns: Sequence[str]) -> Iterator[Record]:
    """Stream the records of `source`. `split=None` takes a file, or a dataset's only split.

    A record may lack one of `columns`, but data in which none of the first hundred has it is refused.
    """
    if Path(source).is_file() and split is not None:
        raise MissingSplitError(f"{source} is a single file, so it has no split named {split}.")
    records = _file_records(Path(source)) if Path(source).is_file() else _dataset_records(source, split)
    first = list(islice(records, 100))
    if not first:
        raise ValueError(f"{source} holds no records.")
    found = list(dict.fromkeys(column for record in first for column in record))
    if missing := [column for column in columns if column not in found]:
        raise ValueError(f"{source} has no column named {' or '.join(missing)}. Its columns are: {', '.join(found)}.")
    return chain(first, records)


def _file_records(path: Path) -> Iterator[Record]:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return _json_lines(path)
    if path.suffix.lower() == ".parquet":
        return _parquet_rows(path)
    raise ValueError(f"{path} is not a kind of file that can be read. Use .jsonl or .parquet.")


def _json_lines(path: Path) -> Iterator[Record]:
    # Not through `datasets`, which would guess types: "2020-01-02" must come out as it went in.
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                text = line.decode("utf-8-sig")
                if not text.strip():
                    continue
                record = json.loads(text)
            except UnicodeDecodeError:
                raise ValueError(f"{path}, line {number}: not UTF-8. Save the file as UTF-8.") from None
            except json.JSONDecodeError as error:
                raise ValueError(f"{path}, line {number}: not JSON in UTF-8 ({error.msg}).") from None
            if not isinstance(record, dict):
                raise ValueError(f"{path}, line {number}: expected one JSON object a line.")
            yield record


def _parquet_rows(path: Path) -> Iterator[Record]:
    from pyarrow.parquet import ParquetFile

    for batch in ParquetFile(path, buffer_size=2**20, pre_buffer=False).iter_batches(batch_size=256):
        yield from batch.to_pylist()


def _dataset_records(source: str, split: str | None) -> Iterator[Record]:
    path = Path(source)
    if not path.exists() and (source.count("/") != 1 or path.parent.is_dir() or path.suffix.lower() in _SUFFIXES):
        raise FileNotFoundError(f"{source} is not a file, a folder or a Hub dataset id (owner/name).")
    from datasets import data_files, load_dataset  # slow to import, and a single file needs none of it

    if not path.exists():
        return iter(_chosen(load_dataset(source, streaming=True), source, split))
    folder = path.resolve().as_posix()
    splits = data_files.DataFilesDict.from_patterns(data_files.get_data_patterns(folder), folder)
    return chain.from_iterable(_file_records(Path(file)) for file in _chosen(splits, source, split))


def _chosen(splits: Mapping[str, Any], source: str, split: str | None) -> Any:
    if split is None and len(splits) == 1:
        [split] = splits
    if split is None or split not in splits:
        problem = "several splits: choose one with --split" if split is None else f"no split named {split}"
        raise MissingSplitError(f"{source} has {problem}. Its splits are: {', '.join(map(str, splits))}.")
    return splits[split]
