"""Rows of JSON, JSON Lines and Parquet files.

They do not go through `datasets`, which would guess types: "2020-01-02" must come out as it went in.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .columns import Row, Wanted
from .text import lines_of


def json_lines_rows(path: Path) -> Iterator[Row]:
    for number, line in enumerate(lines_of(path), start=1):
        if line.strip():
            try:
                row = json.loads(line)
            except (json.JSONDecodeError, RecursionError) as error:
                raise ValueError(f"{path}, line {number}: not JSON ({getattr(error, 'msg', error)}).") from None
            if not isinstance(row, dict):
                raise ValueError(f"{path}, line {number}: expected one JSON object a line.")
            yield row


def json_rows(path: Path, wanted: Wanted) -> Iterator[Row]:
    def distinct(pairs: list[tuple[str, Any]]) -> Row:
        if len(row := dict(pairs)) < len(pairs):
            [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
            raise ValueError(f"{path} has the key {name} twice in one object, and one value would be lost.")
        return row

    try:
        data = json.loads("".join(lines_of(path)), object_pairs_hook=distinct)
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply.") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # as `datasets` saves JSON
            return json_lines_rows(path)
        raise ValueError(f"{path}, line {error.lineno}: not JSON ({error.msg}).") from None
    rows = _rows_in(data, wanted) if isinstance(data, dict) else data
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError(f"{path} must hold a list of objects, one for each record.")
    return iter(rows)


def _rows_in(data: dict[str, Any], wanted: Wanted) -> list[Any]:
    values = list(data.values())
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if not wanted.header_score(list(data)):
        if values and all(isinstance(value, dict) for value in values):  # by id, as PubMedQA's own file is
            return [{"key" if "id" in row else "id": key, **row} for key, row in data.items()]
        return lists[0] if len(lists) == 1 else [data]
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):  # as pandas saves
        return [{name: column[key] for name, column in data.items()} for key in values[0]]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(data, cells, strict=True)) for cells in zip(*values, strict=True)]
    return [data]


def parquet_rows(path: Path) -> Iterator[Row]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        for batch in ParquetFile(path, buffer_size=2**20, pre_buffer=False).iter_batches(batch_size=256):
            yield from batch.to_pylist()
    except ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file ({error}).") from None
