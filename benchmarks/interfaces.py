"""Each interface that users call, with default settings, beside the `generate()` beneath it."""

import io
import statistics
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch
from datasets import Dataset
from gradio_client import Client
from measuring import Records, in_turn, print_table, python, ratios, seconds, spread, write_records
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments, pipeline

import msgqa
from modeling_msg import PRETRAINED
from modeling_msg.app.demo import build_demo, launch
from modeling_msg.msg_precision import answering_precision, has_fast_bfloat16


def bulk(records: Records, scratch: Path, repeats: int) -> None:
    """In one process, so a command's figure includes loading the model but not the libraries."""
    ask = pipeline("question-summarization", model=PRETRAINED, device="cpu")
    model, tokenizer, records = ask.model, ask.tokenizer, records[:512]
    source, dataset = write_records(scratch / "bulk.jsonl", records), Dataset.from_list(records)
    readings = ask.answerer.reader.read([r["question"] for r in records], [r["context"] for r in records])
    rows = [{"input_ids": reading.input_ids} for reading in readings]
    batches = [tokenizer.pad(rows[start : start + 256], return_tensors="pt") for start in range(0, len(rows), 256)]

    def generate(fastest: bool) -> None:
        with answering_precision(model, fastest):
            for batch in batches:
                model.generate(**batch)

    def command(*arguments: object) -> None:
        with redirect_stdout(io.StringIO()):
            if msgqa.main(list(map(str, arguments))):
                raise RuntimeError(f"msgqa {arguments[0]} failed")

    works = {
        "`generate()`, batches of 256, the pipeline's precision": partial(generate, True),
        "`generate()`, batches of 256, float32": partial(generate, False),
        "Pipeline, list": lambda: ask(records),
        "Pipeline, dataset": lambda: list(ask(dataset)),
        "`msgqa answer --input`": partial(
            command, "answer", "--input", source, "--output", scratch / "out.jsonl", "--overwrite"
        ),
        "`msgqa evaluate`": partial(command, "evaluate", source),
    }
    ask(records[:32])
    times = in_turn({name: partial(seconds, work) for name, work in works.items()}, repeats)
    beneath = next(iter(times.values()))
    rows = [[name, spread([len(records) / t for t in own]), ratios(own, beneath)] for name, own in times.items()]
    print_table([f"{len(records)} records", "Documents/s", "Cost over the first row"], rows)


def single(records: Records, scratch: Path, repeats: int) -> None:
    ask = pipeline("question-summarization", model=PRETRAINED, device="cpu")
    demo = build_demo(ask)
    launch(demo, server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    client = Client(demo.local_url, verbose=False, analytics_enabled=False)

    def generate(question: str, document: str) -> None:
        ask.model.generate(**ask.tokenizer(question, document, truncation=True, return_tensors="pt"))

    def latency(work: Callable) -> float:
        return 1000 * statistics.median(seconds(partial(work, r["question"], r["context"])) for r in records[:20])

    works = {
        "`generate()`, float32": generate,
        "Pipeline": ask,
        "Demo, over HTTP": partial(client.predict, api_name="/answer"),
    }
    times = in_turn({name: partial(latency, work) for name, work in works.items()}, repeats)
    demo.close(verbose=False)
    print_table(["One document, model loaded", "ms"], [[name, spread(own)] for name, own in times.items()])

    document = scratch / "document.txt"
    document.write_text(records[0]["context"], encoding="utf-8")
    commands = {
        "`msgqa --help`": ["-m", "msgqa", "--help"],
        "Importing torch and the Transformers classes that it needs": [
            "-c",
            "from transformers import AutoModel, PreTrainedModel, pipeline",
        ],
        "`msgqa answer`, one question": ["-m", "msgqa", "answer", "-q", records[0]["question"], document],
    }
    times = in_turn(
        {name: lambda command=command: python(*command).seconds for name, command in commands.items()}, repeats
    )
    print_table(["From a cold start", "Seconds"], [[name, spread(own)] for name, own in times.items()])

    words = " ".join(record["context"] for record in records).split()
    documents = {f"{size:,}": " ".join(islice(cycle(words), size)) for size in (1000, 10_000, 100_000)}
    answer = partial(ask, records[0]["question"], min_relevance=0)
    times = in_turn({size: partial(seconds, partial(answer, text)) for size, text in documents.items()}, repeats)
    print_table(["Words in one document", "Seconds"], [[size, spread(own)] for size, own in times.items()])


def stock_trainer(records: Records, scratch: Path, repeats: int) -> None:
    ask = pipeline("question-summarization", model=PRETRAINED, device="cpu")
    tokenizer = ask.tokenizer
    examples = [
        dict(tokenizer(r["question"], r["context"], text_target=r["answer"], truncation=True)) for r in records[:512]
    ]

    def rate(**options: object) -> float:
        arguments = Seq2SeqTrainingArguments(
            str(scratch / "stock"), num_train_epochs=1, use_cpu=True, save_strategy="no", **options
        )
        with redirect_stdout(io.StringIO()):
            trainer = Seq2SeqTrainer(ask.model, arguments, DataCollatorForSeq2Seq(tokenizer), examples)
            return trainer.train().metrics["train_samples_per_second"]

    works = {"Default arguments": rate, "`bf16=True`": partial(rate, bf16=has_fast_bfloat16(torch.device("cpu")))}
    print_table(
        ["Stock `Seq2SeqTrainer`", "Examples/s"], [[name, spread(own)] for name, own in in_turn(works, repeats).items()]
    )


def scale(records: Records, scratch: Path, sizes: list[int]) -> None:
    rows = []
    for size in sizes:
        source = write_records(scratch / "scale.jsonl", islice(cycle(records), size))
        process = python("-m", "msgqa", "answer", "--input", source, "--output", scratch / "out.jsonl", "--overwrite")
        rows.append([f"{size:,}", f"{process.seconds:.0f}", f"{size / process.seconds:.0f}", f"{process.peak_gb:.2f}"])
    print_table(["`msgqa answer --input`, records", "Seconds", "Documents/s", "Peak GB"], rows)
