"""Invented records, tiny models and subprocesses for the tests."""

import json
import os
import random
import socket
import subprocess
import sys
from pathlib import Path

import torch
from transformers import DataCollatorForSeq2Seq

from configuration_msg import MSGConfig
from modeling_msg import MSGForQuestionSummarization

ROOT = Path(__file__).parents[1]

# All sizes differ, so that a swapped axis fails.
TINY = {
    "embedding_size": 11,
    "encoder_size": 5,
    "hidden_size": 7,
    "attention_size": 9,
    "output_size": 13,
    "dropout": 0.0,
}
ABLATIONS = {
    "no multi-hop inference": {"num_hops": 0},
    "no hops aggregation": {"hop_aggregation": "last"},
    "no hops attention": {"hop_aggregation": "mean"},
    "no MAR unit": {"later_hops": "attentive"},
    "no co-attention": {"sentence_pooling": "mean"},
    "no gated attention": {"sentence_gate": "softmax"},
    "no question pointer": {"copy_views": ["document"]},
    "no MVC loss": {"coverage": "none"},
}
ADDITIONS = {
    "word_attention": "dot",
    "word_match": True,
    "span_continuation": True,
    "scale_attentive_hops": True,
    "normalize_sentences": True,
}
VARIANTS = {
    "paper": {},
    **ABLATIONS,
    "one hop": {"num_hops": 1},
    "five hops": {"num_hops": 5, "mar_weight": 0.3},
    "original coverage": {"coverage": "original"},
    "no pointers": {"copy_views": [], "coverage": "none"},
    "tied": {"tie_word_embeddings": True, "output_size": TINY["embedding_size"]},
    "additions": ADDITIONS,
    "additions without coverage": {**ADDITIONS, "coverage": "none"},
    "word memory": {"word_memory_size": 6},
    "all additions": {**ADDITIONS, "coverage": "none", "word_memory_size": 6, "feed_forward_size": 8},
}

_TREATMENTS = ["green tea", "daily walking", "music", "zinc", "a warm bath", "yoga"]
_OUTCOMES = ["blood pressure", "back pain", "anxiety", "fatigue", "wound infection"]
_FILLERS = [
    "Patients were followed for {n} weeks.",
    "The mean age was {n}.5 years.",
    "We enrolled 1,2{n} adults at two hospitals.",
    "No adverse events occurred.",
    "Outcomes were recorded by nurses who did not know the assignment.",
]


def invented_records(count, seed=0):
    rng, records = random.Random(seed), []
    for _ in range(count):
        treatment, outcome = rng.choice(_TREATMENTS), rng.choice(_OUTCOMES)
        sentences = [text.format(n=rng.randint(10, 80)) for text in rng.sample(_FILLERS, rng.randint(2, 5))]
        sentences.append(f"With {treatment}, {outcome} fell by {rng.randint(2, 60)}%.")
        answer = f"{treatment.capitalize()} reduces {outcome}." + " It is safe and cheap." * rng.randint(0, 2)
        records.append(
            {"question": f"Does {treatment} reduce {outcome}?", "context": " ".join(sentences), "answer": answer}
        )
    return records


def tiny_model(tokenizer, seed=0, **settings):
    """Its weights are large, so that no attention or gate is nearly uniform."""
    torch.manual_seed(seed)
    config = MSGConfig(**{**TINY, "vocab_size": len(tokenizer), "initializer_range": 0.6, **settings})
    model = MSGForQuestionSummarization(config)
    model.read_spellings(tokenizer)
    return model.eval()


def encode(tokenizer, records):
    return [dict(tokenizer(r["question"], r["context"], text_target=r["answer"])) for r in records]


def labelled_batch(tokenizer, records):
    return dict(DataCollatorForSeq2Seq(tokenizer)(encode(tokenizer, records)))


def source_batch(tokenizer, records, **options):
    questions, documents = [r["question"] for r in records], [r["context"] for r in records]
    return tokenizer(questions, documents, padding=True, return_tensors="pt", **options)


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return str(path)


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def assert_same_weights(one, other, **tolerance):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), **(tolerance or {"rtol": 0, "atol": 0}))


def python(*arguments, env=None, **options):
    """Run Python to a successful end, and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    options = {"stdin": subprocess.DEVNULL, "timeout": 400, **options}
    done = subprocess.run(
        command, env={**os.environ, **(env or {})}, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
