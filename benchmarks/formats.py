"""What reading and writing each format costs, as a share of a bulk run."""

from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from measuring import Records, print_table, seconds, write_records
from transformers import pipeline

import msgqa
from modeling_msg import PRETRAINED

PAIRS = [
    *[(".jsonl", ".jsonl"), (".json", ".html"), (".parquet", ".jsonl"), (".csv", ".csv"), (".tsv", ".csv")],
    *[(".xlsx", ".xlsx"), (".ris", ".xlsx"), (".nbib", ".xlsx")],
]


def shares(records: Records, scratch: Path, sizes: list[int]) -> None:
    """The command runs whole, but is handed one ready answer for every record. Answering is timed apart."""
    ask, records = pipeline("question-summarization", model=PRETRAINED, device="cpu"), records[:1000]
    result = ask(records[:32])[0]
    answering = seconds(lambda: ask(records)) / len(records)
    rows = [[f"{source} to {output}"] for source, output in PAIRS]
    for size in sizes:
        # The number keeps a workbook from storing repeated texts once.
        numbered = enumerate(islice(cycle(records), size))
        table = pd.DataFrame({"title": r["question"], "abstract": f"{r['context']} ({n})"} for n, r in numbered)
        for row, (source, output) in zip(rows, PAIRS, strict=True):
            _SAVERS[source](table, path := scratch / f"in{source}")
            command = [
                "answer",
                "-q",
                "Why?",
                "--input",
                str(path),
                "--output",
                str(scratch / f"out{output}"),
                "--overwrite",
            ]
            with patch("modeling_msg.app.bulk._answer", lambda _, window: [result] * len(window)):
                spent = seconds(lambda command=command: _run(command))
            row.append(f"{spent:.1f} s, {spent / (spent + size * answering):.0%}")
    print_table(["Reading and writing", *(f"{size:,} records" for size in sizes)], rows)


def _run(command: list[str]) -> None:
    if msgqa.main(command):
        raise RuntimeError("msgqa answer failed")


def _tagged(entry: Callable[[int, str, str], str]) -> Callable[[pd.DataFrame, Path], object]:
    return lambda table, path: path.write_text("\n".join(entry(*row) for row in table.itertuples()), encoding="utf-8")


def _wrapped(text: str) -> str:
    words = text.split()
    return "\n      ".join(" ".join(words[start : start + 12]) for start in range(0, len(words), 12))


_AUTHORS = "AU  - Example A\n" * 6
_SAVERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".jsonl": lambda table, path: write_records(path, table.to_dict("records")),
    ".json": lambda table, path: table.to_json(path, orient="records"),
    ".parquet": lambda table, path: table.to_parquet(path),
    ".csv": lambda table, path: table.to_csv(path, index=False),
    ".tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    ".xlsx": lambda table, path: table.to_excel(path, index=False, engine="xlsxwriter"),
    ".ris": _tagged(lambda _, title, text: f"TY  - JOUR\nTI  - {title}\n{_AUTHORS}AB  - {text}\nER  - \n"),
    ".nbib": _tagged(lambda n, title, text: f"PMID- {n}\nTI  - {_wrapped(title)}\nAB  - {_wrapped(text)}\n{_AUTHORS}"),
}
