"""Fine-tune a backbone without MSG, on the examples and schedule that `msgqa train --recipe backbone` uses.

python benchmarks/train_plain.py records.parquet --validation validation.parquet --output plain

The options mean what they do there, but `--model` is a folder such as plain/checkpoints/phase-1/checkpoint-500. It
learns by likelihood alone, also from the examples of the self-critical phase. It cuts a document that is too long,
where MSG selects passages. Run it again to resume.
"""

import argparse
from collections import Counter
from pathlib import Path

import torch
from accelerate import PartialState
from peft import LoraConfig, PeftModel, get_peft_model
from peft.helpers import disable_input_dtype_casting
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, DataCollatorForSeq2Seq, Seq2SeqTrainer, set_seed

from configuration_msg import MSGConfig
from modeling_msg.data.columns import Record
from modeling_msg.msg_lora import lora_settings
from modeling_msg.msg_memory import prepare_for_changing_shapes
from modeling_msg.msg_pretrained import architecture_of
from modeling_msg.msg_shared_attention import ATTENTION
from modeling_msg.training.folder import RunFolder
from modeling_msg.training.options import Options
from modeling_msg.training.phase import round_frozen_weights
from modeling_msg.training.plan import Plan
from modeling_msg.training.recipes import RECIPES
from modeling_msg.training.run import read_splits

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--validation")
parser.add_argument("--output", type=Path, required=True)
parser.add_argument("--backbone", default=RECIPES["backbone"].config["backbone"])
parser.add_argument("--model")
parser.add_argument("--max-steps", type=int)
parser.add_argument("--save-steps", type=int, default=500)
given = parser.parse_args()

recipe = RECIPES["backbone"]
options = Options(given.data, given.validation, model=given.model, max_steps=given.max_steps)
config, run = MSGConfig(**{**recipe.config, "backbone": given.backbone}), RunFolder(given.output)
PartialState(cpu=not torch.accelerator.is_available())
training, validation = read_splits(options, Counter())
tokenizer = AutoTokenizer.from_pretrained(config.backbone, revision=config.backbone_revision)


def base(**settings: object) -> torch.nn.Module:
    return AutoModelForSeq2SeqLM.from_pretrained(config.backbone, revision=config.backbone_revision, **settings)


def collate(records: list[Record]) -> dict[str, torch.Tensor]:
    limit = {"truncation": True, "max_length": config.max_source_tokens}
    rows = [tokenizer(r["question"], r["context"], text_target=r["answer"].strip(), **limit) for r in records]
    return DataCollatorForSeq2Seq(tokenizer)(rows)


prepare_for_changing_shapes()
set_seed(options.seed)
model = base(config=architecture_of(config), attn_implementation=ATTENTION)
if given.model:
    model = PeftModel.from_pretrained(model, given.model, is_trainable=True)
else:
    model = get_peft_model(model, LoraConfig(**lora_settings(model, config)))
for number in range(1, len(recipe.phases) + 1):
    plan = Plan(recipe, number, options, training)
    arguments, checkpoint = plan.arguments(run.phase(number), given.save_steps), run.last_checkpoint(number)
    arguments.label_names = ["labels"]
    if arguments.bf16:
        round_frozen_weights(model)
    optimizers = recipe.optimizer(model, plan.rate), None
    trainer = Seq2SeqTrainer(model, arguments, collate, plan.lessons(), validation, optimizers=optimizers)
    with disable_input_dtype_casting(model):
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

PeftModel.from_pretrained(base(), run.last_checkpoint(number)).merge_and_unload().save_pretrained(given.output)
tokenizer.save_pretrained(given.output)
