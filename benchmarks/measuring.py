"""Clocks, memory and the table that the benchmarks print."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

Records = list[dict[str, str]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turn(works: dict[str, Callable[[], float]], repeats: int) -> dict[str, list[float]]:
    """Take each measurement `repeats` times, in rotation, so that a slow minute hits all alike."""
    results: dict[str, list[float]] = {name: [] for name in works}
    for repeat in range(repeats):
        for name, work in works.items():
            results[name].append(work())
            print(f"  {repeat + 1}/{repeats} {name}: {results[name][-1]:.4g}", file=sys.stderr)
    return results


@dataclass
class Process:
    seconds: float
    peak_gb: float
    output: str


def python(*arguments: object) -> Process:
    """Run Python to its end. The peak is its resident memory, sampled with that of any children."""
    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        elapsed = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise RuntimeError(text[-2000:])
    return Process(elapsed, peak / 1e9, text)


def write_records(path: Path, records: Iterable[dict[str, str]]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, then the lowest and the highest."""
    text = f"{statistics.median(values):.3g}{unit}"
    return f"{text} ({min(values):.3g}-{max(values):.3g})" if len(values) > 1 else text


def ratios(above: Sequence[float], below: Sequence[float]) -> str:
    return spread([a / b for a, b in zip(above, below, strict=True)], "x")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), end="\n\n", flush=True)
