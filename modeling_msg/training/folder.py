"""The folder that a training run works in."""

import json
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase


class RunFolder:
    """The finished model lies in `output`, and the work towards it in `output/checkpoints`."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.work = output / "checkpoints"
        self.start = self.work / "start"
        self._options, self._finished = self.work / "options.json", self.work / "finished"

    def save_start(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        model.save_pretrained(self.start)
        tokenizer.save_pretrained(self.start)

    def is_prepared(self) -> bool:
        return self._options.exists()

    def mark_prepared(self, definition: dict[str, Any]) -> None:
        (draft := self._options.with_suffix(".draft")).write_text(json.dumps(definition, indent=2), encoding="utf-8")
        draft.replace(self._options)

    def is_finished(self) -> bool:
        return self._finished.exists()

    def mark_finished(self) -> None:
        self._finished.touch()

    def check_free(self, resume: bool) -> None:
        """Refuse to write over anything but a run, and that only to resume it."""
        if self.is_finished() and not resume:
            raise ValueError(f"{self.output} holds a finished model. Choose another --output.")
        if self.is_prepared() and not resume:
            raise ValueError(
                f"{self.output} holds a run already. Continue it with --resume, or choose another --output."
            )
        if not self.is_prepared() and self.output.exists() and any(path != self.work for path in self.output.iterdir()):
            raise ValueError(f"{self.output} is not empty. Choose another --output.")

    def check_same(self, definition: dict[str, Any]) -> None:
        began = json.loads(self._options.read_text(encoding="utf-8"))
        for name, value in reversed(definition.items()):  # the records last, as the seed changes their split
            if began.get(name) != value:
                difference = "other records" if name == "data" else f"{name} {began.get(name)!r}, not {value!r}"
                raise ValueError(f"The run in {self.output} began with {difference}.")

    def phase(self, number: int) -> Path:
        return self.work / f"phase-{number}"

    def last_checkpoint(self, phase: int) -> Path | None:
        """The latest one that was written to its end: Trainer saves its own state last."""
        states = self.phase(phase).glob("checkpoint-*/trainer_state.json")
        whole = [state.parent for state in states if state.read_bytes().rstrip().endswith(b"}")]
        return max(whole, key=lambda path: int(path.name.removeprefix("checkpoint-")), default=None)
