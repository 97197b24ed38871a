"""Text from bytes: UTF-8, or UTF-16 as Excel and Notepad save it."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def lines_of(path: Path) -> Iterator[str]:
    """A file's lines, with their ends as they are."""
    with path.open("rb") as file:
        yield from decoded_lines(file, str(path))


def decoded_lines(file: BinaryIO, name: str) -> Iterator[str]:
    encoding, count = json.detect_encoding(file.read(4)), 0
    file.seek(0)
    try:
        for count, line in enumerate(text := io.TextIOWrapper(file, encoding, newline=""), start=1):
            # Files that were joined end to end have a byte-order mark at each seam.
            yield line.removeprefix("\ufeff") if count > 1 else line
        text.detach()
    except UnicodeDecodeError as error:
        number = count + 1 + error.object.count(b"\n", 0, error.start)
        raise ValueError(
            f'{name}, line {number}: not UTF-8 text. Save it as UTF-8, which Excel calls "CSV UTF-8".'
        ) from None
