"""Which of a file's columns hold the question, the document and the answer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .wikihow import WIKIHOW_COLUMNS, read_wikihow

Row = dict[str, Any]  # as the file has it
Record = dict[str, Any]  # `question`, `context`, `answer` and `decision`, each None if absent, and the `row`

_ABSTRACTS = ("abstract", "abstractnote", "abstracttext")
_TITLES = ("title", "articletitle", "documenttitle", "primarytitle")
# In lower case, without spaces or punctuation. The first of each wins over any other.
_NAMES = {
    "question": ("question", "questions", "query", "q"),
    "context": ("context", "contexts", "document", "documents", "doc", "text", "passage", "article", *_ABSTRACTS),
    "answer": ("answer", "answers", "longanswer", "conclusion", "conclusions", "summary", "target"),
    "decision": ("decision", "finaldecision"),
}
_OPTIONS = {"question": "--question-column", "context": "--document-column", "answer": "--answer-column"}
_PLACEHOLDER = re.compile(r"\[?(?:no abstract(?: available)?\.?|#?n/?a|nan|null|none)?\]?", re.IGNORECASE)


@dataclass(frozen=True)
class Wanted:
    roles: Sequence[str]  # those that the data must have
    names: Mapping[str, str] = field(default_factory=dict)  # a role's column, where the user has named it

    def fits(self, role: str, columns: Iterable[str]) -> list[str]:
        columns, names = list(columns), [self.names[role]] if role in self.names else _NAMES[role]
        if names[0] in columns:
            return [names[0]]
        if set(map(_plain, columns)) >= set(WIKIHOW_COLUMNS.values()) and role in WIKIHOW_COLUMNS.keys() - self.names:
            names = [WIKIHOW_COLUMNS[role]]
        return [column for column in columns if _plain(column) in map(_plain, names)]

    def header_score(self, cells: Sequence[str]) -> int:
        """How many of the roles a row of cells names."""
        return sum(bool(self.fits(role, cells)) for role in self.roles)


class Columns:
    """Turns one file's rows into records."""

    def __init__(self, found: Sequence[str], wanted: Wanted, source: str) -> None:
        fitting = {role: wanted.fits(role, found) for role in _NAMES}
        listed = f"Its columns are: {', '.join(found)}."
        if missing := [role for role in wanted.roles if not fitting[role]]:
            names = " or ".join(wanted.names.get(role, role) for role in missing)
            ask = ", or ask one question of every record with -q" * (list(wanted.roles) == ["question", "context"])
            advice = f"Name it with {_OPTIONS[missing[0]]}{ask * (missing[0] == 'question')}."
            raise ValueError(f"{source} has no column named {names}. {listed} {advice}")
        for role in wanted.roles:
            if len(fitting[role]) > 1:
                choices = " and ".join(fitting[role])
                raise ValueError(
                    f"{source}: {choices} could each be the {role}. {listed} Choose with {_OPTIONS[role]}."
                )
        self.of = {role: columns[0] for role, columns in fitting.items() if len(columns) == 1}
        self.is_wikihow = all(_plain(self.of.get(role, "")) == name for role, name in WIKIHOW_COLUMNS.items())
        self.is_abstract = _plain(self.of["context"]) in _ABSTRACTS
        # Beside a record's own question the title could give the answer away.
        titled = self.is_abstract and "question" not in wanted.roles and "context" not in wanted.names
        self.title = next((column for column in found if _plain(column) in _TITLES), None) if titled else None

    def record(self, row: Row) -> Record:
        record: Record = {role: _text(row.get(self.of.get(role, ""))) for role in _NAMES}
        if isinstance(record["context"], str) and _PLACEHOLDER.fullmatch(record["context"].strip()):
            record["context"] = None
        if self.is_wikihow:
            record |= read_wikihow(record)
        if self.title and isinstance(record["context"], str) and row.get(self.title):
            record["context"] = f"{row[self.title]}\n\n{record['context']}"
        return {**record, "row": row}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _text(value: Any) -> Any:
    """PubMedQA has a document as a list of passages, and on the Hub as a dict that holds the list."""
    value = value.get("contexts", value) if isinstance(value, dict) else value
    return "\n\n".join(value) if isinstance(value, list) and all(isinstance(part, str) for part in value) else value
