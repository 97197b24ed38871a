"""What defines a training run."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from ..data.columns import Record


@dataclass(frozen=True)
class Options:
    """`None` leaves a value to the recipe."""

    data: str
    validation: str | None = None
    split: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    recipe: str = "tuned"
    model: str | None = None
    embeddings: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    epochs: float | None = None
    max_steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    seed: int = 0

    def definition(self, records: Iterable[Record]) -> dict[str, Any]:
        """What must stay the same for a run to resume: the records count, not the place that they were read from."""
        return {**asdict(self), "validation": None, "split": None, "columns": None, "data": digest(records)}


def digest(records: Iterable[Record]) -> str:
    hashed = hashlib.sha256()
    for record in records:
        hashed.update(json.dumps(record).encode())
    return hashed.hexdigest()
