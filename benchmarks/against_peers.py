"""Answering and training, against the peers."""

import re
import statistics
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import mkdtemp

from measuring import Records, in_turn, print_table, python, ratios, seconds, spread, write_records
from peers import BEAMS, TOKENS, bart_base, bart_training_rate, small_transformer
from transformers import AutoTokenizer, pipeline

from configuration_msg import MSGConfig
from modeling_msg import PRETRAINED, MSGForQuestionSummarization

# Every document is searched for the full length: none is declined, or quoted unsearched.
EXACT = {
    "num_beams": BEAMS,
    "min_new_tokens": TOKENS,
    "max_new_tokens": TOKENS,
    "min_relevance": 0,
    "min_familiarity": 0,
}
HEADER = ["Work", "MSG", "Peer", "Its figure", "Ratio", "Target"]


def answering(records: Records, scratch: Path, repeats: int, count: int) -> None:
    ask = pipeline("question-summarization", model=PRETRAINED, device="cpu")
    systems = {
        "MSG": partial(ask, **EXACT),
        "bart": bart_base(scratch),
        "small": small_transformer(scratch, ask.tokenizer),
    }
    for system in systems.values():
        system(records[-2:]), system(records[-1:])
    documents = records[:count]

    def rate(system: Callable) -> float:
        return len(documents) / seconds(lambda: system(documents))

    def latency(system: Callable) -> float:
        return 1000 * statistics.median(seconds(partial(system, [record])) for record in documents[:20])

    bulk = in_turn({name: partial(rate, system) for name, system in {**systems, "natural": ask}.items()}, repeats)
    one = in_turn({name: partial(latency, system) for name, system in {**systems, "natural": ask}.items()}, repeats)
    many = f"{len(documents)} documents through the pipeline"
    print_table(
        HEADER,
        [
            _row(many, bulk["MSG"], "bart-base, int8", bulk["bart"], "30x"),
            _row(many, bulk["MSG"], "Transformer of our size, int8", bulk["small"], "3.5x"),
            _row("One document", one["MSG"], "bart-base, int8", one["bart"], "15x", unit=" ms"),
            ["Answers of natural length", spread(bulk["natural"], "/s"), "", "", "", ""],
            ["One of natural length", spread(one["natural"], " ms"), "", "", "", ""],
        ],
    )


def training(records: Records, scratch: Path, repeats: int) -> None:
    data = write_records(scratch / "training.jsonl", islice(cycle(records), 2000))
    validation = write_records(scratch / "validation.jsonl", records[:8])
    # Its whole vocabulary of 50,000 is scored, though the small tokenizer uses only the first tokens.
    MSGForQuestionSummarization(MSGConfig()).save_pretrained(scratch / "paper")
    AutoTokenizer.from_pretrained(PRETRAINED).save_pretrained(scratch / "paper")
    peaks = []

    def rate(model: object, steps: int) -> float:
        options = ["--validation", validation, "--model", model, "--max-steps", steps, "--output", mkdtemp(dir=scratch)]
        process = python("-m", "msgqa", "train", data, *options)
        if model != PRETRAINED:
            peaks.append(process.peak_gb)
        times, rates = (
            list(map(float, re.findall(rf"train_{name}': '?([\d.]+)", process.output)))
            for name in ("runtime", "samples_per_second")
        )
        return statistics.fmean(rates, times)  # over the recipe's phases

    works = {"small": partial(rate, PRETRAINED, 100), "paper": partial(rate, scratch / "paper", 20)}
    rates = in_turn({**works, "bart": partial(bart_training_rate, records, scratch)}, repeats)
    print_table(
        HEADER,
        [
            _row("Training the small model, examples", rates["small"], "bart-base, bf16", rates["bart"], "30x"),
            _row("Training `MSGConfig()` with coverage", rates["paper"], "bart-base, bf16", rates["bart"], "6x"),
            ["Its peak memory", spread(peaks, " GB"), "", "", "", "3 GB"],
        ],
    )


def _row(work: str, ours: list[float], peer: str, theirs: list[float], target: str, unit: str = "/s") -> list[str]:
    """The ratio is how many times as fast MSG is, whether the figures are rates or times."""
    faster = ratios(ours, theirs) if unit == "/s" else ratios(theirs, ours)
    return [work, spread(ours, unit), peer, spread(theirs, unit), faster, target]
