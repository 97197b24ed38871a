"""Invented records, tiny models and subprocesses for the tests."""

import json
import os
import random
import socket
import string
import subprocess
import sys
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer, SentencePieceUnigramTokenizer
from transformers import AutoModelForSeq2SeqLM, BartConfig, BartTokenizer, DataCollatorForSeq2Seq, T5Config, T5Tokenizer

import configuration_msg
from configuration_msg import MSGConfig
from examples.paper.systems import ABLATIONS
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
ADDITIONS = {name: value for name, value in configuration_msg.ADDITIONS.items() if not name.endswith("_size")}
VARIANTS = {
    "paper": {},
    **{system.name: system.settings for system in ABLATIONS},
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

BACKBONES = {
    "bart": ("bart", {"coverage": "multi_view", "word_attention": "additive"}),
    "flan with lora": ("flan", {"lora_rank": 2}),
}

_BART_SIZES = {"layers": 2, "attention_heads": 3, "ffn_dim": 14}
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


def save_tiny_backbone(family, folder):
    """A random BART or T5 with a tokenizer of its family's kind, as a Hub repository has them."""
    texts = [text for record in invented_records(60) for text in record.values()]
    torch.manual_seed(0)
    if family == "bart":
        learner = ByteLevelBPETokenizer()
        learner.train_from_iterator(texts, 420, special_tokens=["<s>", "<pad>", "</s>", "<unk>"], show_progress=False)
        learned = json.loads(learner.to_str())["model"]
        vocabulary = {**learned["vocab"], "<mask>": len(learned["vocab"])}
        tokenizer = BartTokenizer(vocab=vocabulary, merges=list(map(tuple, learned["merges"])))
        layers = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in _BART_SIZES.items()}
        config = BartConfig(vocab_size=len(tokenizer), d_model=12, dropout=0.0, init_std=0.4, **layers)
    else:
        learner = SentencePieceUnigramTokenizer()
        texts += [*string.ascii_letters, *"?!()/>=-"]
        learner.train_from_iterator(
            texts, 200, special_tokens=["<pad>", "</s>", "<unk>"], unk_token="<unk>", show_progress=False
        )
        pieces = [(text, round(score, 2)) for text, score in json.loads(learner.to_str())["model"]["vocab"]]
        spare = [(f"<extra_id_{number}>", 0.0) for number in reversed(range(40))]
        tokenizer = T5Tokenizer(
            vocab=[*pieces[:3], *sorted(pieces[3:], key=lambda p: (-p[1], p[0])), *spare], extra_ids=40
        )
        sizes = {"d_model": 12, "d_kv": 5, "d_ff": 14, "num_layers": 2, "num_heads": 3}
        config = T5Config(vocab_size=len(tokenizer) + 4, dropout_rate=0.0, decoder_start_token_id=0, **sizes)
    model = AutoModelForSeq2SeqLM.from_config(config)
    if family == "flan":  # its head is its own, and reads the states unscaled
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 3)
        model.config.scale_decoder_outputs = False
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def tiny_backbone_model(folder, **settings):
    """As if it had been trained: all of MSG's modules, and any adapter, have their say."""
    torch.manual_seed(0)
    sizes = {"encoder_size": 5, "attention_size": 9, "word_memory_size": 6, "dropout": 0.0}
    model = MSGForQuestionSummarization.from_backbone(folder, **{**sizes, **settings})
    base = set(model.backbone.base_weights().values())
    for parameter in model.parameters():
        if parameter not in base:
            parameter.data.uniform_(-0.4, 0.4)
    return model


def favour(model, bonus):
    """Add a (vocabulary,) bonus to the logits of any backbone."""
    head = model.backbone.vocabulary_head
    model.backbone.vocabulary_head = lambda: lambda states: head()(states) + bonus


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
