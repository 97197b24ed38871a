"""The models that MSG is compared with, each given its fastest settings that we found."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import ctranslate2
import torch
from ctranslate2.converters import TransformersConverter
from transformers import (
    AutoTokenizer,
    BartConfig,
    BartForConditionalGeneration,
    DataCollatorForSeq2Seq,
    PreTrainedTokenizerBase,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

BART = "facebook/bart-base"
BEAMS, TOKENS = 4, 50


@dataclass
class Peer:
    """Text to text on CTranslate2 in int8."""

    folder: Path
    tokenizer: PreTrainedTokenizerBase

    def __post_init__(self) -> None:
        cores = torch.get_num_threads()
        # Many documents go fastest with a worker per core, and one document with all cores on it.
        self.bulk, self.single = (
            ctranslate2.Translator(str(self.folder), compute_type="int8", inter_threads=workers, intra_threads=threads)
            for workers, threads in ((cores, 1), (1, cores))
        )

    def __call__(self, records: list[dict[str, str]]) -> list[str]:
        tokenizer = self.tokenizer
        rows = tokenizer(
            [r["question"] for r in records], [r["context"] for r in records], truncation=True, max_length=1024
        )
        results = (self.bulk if len(records) > 1 else self.single).translate_batch(
            [rows.tokens(row) for row in range(len(records))],
            max_batch_size=16,
            beam_size=BEAMS,
            min_decoding_length=TOKENS,
            max_decoding_length=TOKENS,
            no_repeat_ngram_size=3,
        )
        answers = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        if any(len(answer) != TOKENS for answer in answers):
            raise RuntimeError(f"The peer did not write exactly {TOKENS} tokens.")
        return tokenizer.batch_decode(answers, skip_special_tokens=True)


def bart_base(scratch: Path) -> Peer:
    return _converted(
        BartForConditionalGeneration.from_pretrained(BART), AutoTokenizer.from_pretrained(BART), scratch / "bart"
    )


def small_transformer(scratch: Path, tokenizer: PreTrainedTokenizerBase) -> Peer:
    """A Transformer with MSG's tokenizer and 6.3M parameters. At a fixed length, random weights take as long as any."""
    sizes = {"layers": 2, "attention_heads": 4, "ffn_dim": 1024}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    model = BartForConditionalGeneration(BartConfig(vocab_size=len(tokenizer), d_model=256, **halves))
    return _converted(model, tokenizer, scratch / "small")


def _converted(model: BartForConditionalGeneration, tokenizer: PreTrainedTokenizerBase, folder: Path) -> Peer:
    model.config.normalize_before = False  # the converter reads it
    model.save_pretrained(folder / "source")
    tokenizer.save_pretrained(folder / "source")
    converter = TransformersConverter(str(folder / "source"))
    # MSG's tokenizer has no unknown token, and the converter needs a name for one.
    converter.load_tokenizer = lambda *_, **__: AutoTokenizer.from_pretrained(
        folder / "source", unk_token=tokenizer.unk_token or "<pad>"
    )
    converter.convert(str(folder / "converted"), quantization="int8")
    return Peer(folder / "converted", tokenizer)


def bart_training_rate(records: list[dict[str, str]], scratch: Path) -> float:
    """Examples a second under `Seq2SeqTrainer` in bf16, with batches grouped by length."""
    # Dropout inside attention would keep it from torch's fused kernel, and cost it a third of its speed.
    model = BartForConditionalGeneration.from_pretrained(BART, attention_dropout=0.0)
    tokenizer = AutoTokenizer.from_pretrained(BART)
    examples = [
        dict(tokenizer(r["question"], r["context"], text_target=r["answer"], truncation=True, max_length=1024))
        for r in records[:32]
    ]
    arguments = Seq2SeqTrainingArguments(
        str(scratch / "bart-run"),
        num_train_epochs=1,
        per_device_train_batch_size=8,
        train_sampling_strategy="group_by_length",
        bf16=True,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
    )
    trainer = Seq2SeqTrainer(model, arguments, DataCollatorForSeq2Seq(tokenizer, model), examples)
    with redirect_stdout(sys.stderr):
        trainer.compute_loss(model, trainer.data_collator(examples[:2])).backward()  # the first step is slow
        model.zero_grad()
        return trainer.train().metrics["train_samples_per_second"]
