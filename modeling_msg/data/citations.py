"""Rows of a reference manager's RIS file, and of PubMed's own export format."""

import re
from collections.abc import Iterator
from pathlib import Path

from .columns import Row
from .text import lines_of

RIS_START, PUBMED_START = "TY  -", "PMID-"

_PUBMED_FIELDS = {"pmid": "PMID", "title": "TI", "abstract": "AB", "authors": "AU", "journal": "JT", "date": "DP"}
_RIS_TAG = re.compile(r"[A-Z][A-Z\d]  -")
_DAMAGED_RIS_TAG = re.compile(r"(?![A-Z][A-Z\d]  -)\S{0,8}?(?:TI|T1|AB|N2)\s{1,3}[-–—]\s")
_PUBMED_LINE = re.compile(r"[A-Z\d ]{4}-(?: |$)| {6}")


def ris_rows(path: Path) -> Iterator[Row]:
    from rispy import RisParser

    parser = RisParser(enforce_list_tags=False)
    for number, lines in _entries(path, RIS_START):
        # The library would drop such a record, or the one after it, without a word.
        ends = [place for place, line in enumerate(lines) if line.startswith("ER  -")]
        if len(ends) != 1:
            problem = f"a record after it has no {RIS_START}" if ends else "it has no ER  -, so it may be cut short"
            raise ValueError(f"{path}, line {number}: this record is broken: {problem}.")
        if damaged := [place for place, line in enumerate(lines, start=number) if _DAMAGED_RIS_TAG.match(line)]:
            raise ValueError(f"{path}, line {damaged[0]}: a tag must be two letters, two plain spaces and a hyphen.")
        [entry] = parser.parse_lines(iter(_unwrapped(lines[: ends[0] + 1])))
        entry |= entry.pop("unknown_tag", {})
        title, abstract = (
            _joined(entry.pop(name, None) or entry.pop(other, None), " ")
            for name, other in (("title", "primary_title"), ("abstract", "notes_abstract"))
        )
        yield {"title": title, "abstract": abstract, **{name: _joined(value, "; ") for name, value in entry.items()}}


def pubmed_rows(path: Path) -> Iterator[Row]:
    from Bio import Medline

    for number, lines in _entries(path, PUBMED_START):
        for place, line in enumerate(lines, start=number):
            if line and not _PUBMED_LINE.match(line):
                raise ValueError(
                    f"{path}, line {place}: not in PubMed's format, with a tag or six spaces at its start."
                )
            if line.startswith(("TI  -", "AB  -")) and any(own.startswith(line[:5]) for own in lines[: place - number]):
                raise ValueError(
                    f"{path}, line {place}: a second {line[:2]} in one record. Is a {PUBMED_START} missing?"
                )
        entry = Medline.read(filter(None, lines))
        entry.setdefault("TI", entry.get("BTI"))  # a book's
        entry.setdefault("AB", _joined(entry.get("OAB"), " "))  # a publisher's, where PubMed has none of its own
        dois = (name.removesuffix(" [doi]") for name in entry.get("AID", ()) if name.endswith(" [doi]"))
        yield {**{name: _joined(entry.get(tag), "; ") for name, tag in _PUBMED_FIELDS.items()}, "doi": next(dois, None)}


def _entries(path: Path, start: str) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line number and its lines, one record at a time. A preamble is passed over."""
    first, lines = 0, list[str]()
    for number, line in enumerate(lines_of(path), start=1):
        if line.startswith(start):
            if first:
                yield first, lines
            first, lines = number, []
        elif not first and line.startswith(("TI  -", "AB  -")):
            raise ValueError(f"{path}, line {number}: this record does not start with {start}.")
        lines.append(line.rstrip())
    if first:
        yield first, lines


def _unwrapped(lines: list[str]) -> list[str]:
    """Each tag on one line, which the library needs if the tag comes twice. A further keyword gets its own tag."""
    fields: list[list[str]] = []
    for line in filter(None, lines):
        if _RIS_TAG.match(line):
            fields.append([line])
        elif fields[-1][0].startswith("KW"):
            fields.append([f"KW  - {line.strip()}"])
        else:
            fields[-1].append(line.strip())
    return list(map(" ".join, fields))


def _joined(value: list[str] | str | None, separator: str) -> str | None:
    return separator.join(value) if isinstance(value, list) else value
