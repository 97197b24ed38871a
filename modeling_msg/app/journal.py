"""Where a bulk run keeps its finished answers, so that it can go on after any interruption."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..data.columns import Row


class Journal:
    """The folder `OUTPUT.partial`. The output itself appears only when it is whole."""

    def __init__(self, output: Path) -> None:
        self.output, self.folder = output, output.with_name(f"{output.name}.partial")
        self.answers, self._run = self.folder / "answers.jsonl", self.folder / "run.json"
        self.scratch = self.folder / "scratch"
        self._lock = FileLock(self.folder / "lock", timeout=0)

    def check_free(self, resume: bool, overwrite: bool) -> None:
        if not self.output.parent.is_dir():
            raise ValueError(f"There is no folder {self.output.parent} to write {self.output.name} in.")
        if self.folder.exists() and not self._run.exists() and {p.name for p in self.folder.iterdir()} - {"lock"}:
            raise ValueError(f"{self.folder} is in the way, and is not a run's. Choose another --output.")
        if self._run.exists() and not (resume or overwrite):
            raise ValueError(
                f"{self.folder} holds an unfinished run. Continue it with --resume, or start again with --overwrite."
            )

    def open(self, definition: dict[str, Any], resume: bool) -> int:
        """Start or continue a run. Returns how many records it has answered."""
        self.folder.mkdir(exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise ValueError(f"Another run is writing {self.output}.") from None
        if not (resume and self._run.exists() and self.answers.exists()):
            self.answers.unlink(missing_ok=True)
            self._run.write_text(json.dumps(definition, indent=2), encoding="utf-8")
            self.answers.touch()
        began = json.loads(self._run.read_text(encoding="utf-8"))
        if changed := [name for name, value in definition.items() if began.get(name) != value]:
            raise ValueError(f"The run in {self.folder} cannot go on: it began with other {changed[0]}.")
        with self.answers.open("r+b") as file:
            whole = [len(line) for line in file if line.endswith(b"\n")]
            file.truncate(sum(whole))  # a kill or a full disk leaves half a line
        return len(whole)

    def add(self, lines: Iterable[bytes]) -> None:
        with self.answers.open("ab") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())

    def rows(self) -> Iterator[Row]:
        with self.answers.open("rb") as file:
            yield from map(json.loads, file)

    def finish(self, whole: Path) -> None:
        """Move a finished file from this folder to the output."""
        whole.replace(self.output)
        self.close()
        for name in (self.answers.name, self._run.name, "lock"):
            (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(self.scratch, ignore_errors=True)
        with suppress(OSError):  # the user has put something there
            self.folder.rmdir()

    def close(self) -> None:
        self._lock.release()
