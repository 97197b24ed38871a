"""How near MSG comes to the cores' matrix-multiply limit."""

import statistics
from functools import partial

import torch
from measuring import Records, print_table, seconds
from peers import BEAMS, TOKENS
from transformers import AutoTokenizer

from configuration_msg import MSGConfig
from modeling_msg import PRETRAINED
from modeling_msg.msg_precision import has_fast_bfloat16


def arithmetic(records: Records) -> None:
    """Print the limit, and each workload's useful arithmetic."""
    dtype = torch.bfloat16 if has_fast_bfloat16(torch.device("cpu")) else torch.float32
    matrix = torch.randn(2048, 2048).to(dtype)
    limit = 2 * 2048**3 / min(seconds(partial(torch.mm, matrix, matrix)) for _ in range(20)) / 1e9
    tokenizer = AutoTokenizer.from_pretrained(PRETRAINED)
    rows = [tokenizer(r["question"], r["context"], text_target=r["answer"], truncation=True) for r in records[:500]]
    sizes = [
        statistics.mean(measure(row) for row in rows)
        for measure in (
            lambda row: len(row.input_ids),
            lambda row: row.input_ids.count(3) + 1,
            lambda row: len(row.labels),
        )
    ]
    tokens, sentences, answer = sizes
    small = MSGConfig.from_pretrained(PRETRAINED)
    work = {
        "Answering one document": _gflop(small, tokens, sentences, BEAMS * TOKENS),
        "Training the small model on one example": 3 * _gflop(small, tokens, sentences, answer),
        "Training `MSGConfig()` on one example": 3 * _gflop(MSGConfig(), tokens, sentences, answer),
    }
    header = [f"At the limit of {limit:.0f} GFLOP/s in {dtype}", "GFLOP", "Most a second"]
    print_table(header, [[name, f"{gflop:.2f}", f"{limit / gflop:.0f}"] for name, gflop in work.items()])


def _gflop(config: MSGConfig, tokens: float, sentences: float, steps: float) -> float:
    """The large products of a forward pass, without padding."""
    half, width, hidden = config.encoder_size, 2 * config.encoder_size, config.hidden_size
    additive = config.word_attention == "additive"
    word, extra = config.word_memory_size or width, config.feed_forward_size
    token = 8 * half * (config.embedding_size + half) + width * config.word_memory_size
    token += additive * word * config.attention_size
    sentence = config.num_hops * (8 * half * (width + half) + 2 * width**2)
    step = 4 * hidden * (config.embedding_size + hidden) + 3 * hidden * config.attention_size
    step += tokens * (word + (config.attention_size if additive else word))
    step += (config.output_size + extra) * (hidden + 2 * word) + config.output_size * (extra + config.vocab_size)
    return 2 * (tokens * token + sentences * sentence + steps * step) / 1e9
