"""Fine-tune MSG in a plain Accelerate loop, on any number of processes and machines.

accelerate launch examples/accelerate_loop.py records.jsonl my-model
"""

import sys

import torch
from accelerate import Accelerator, DataLoaderConfiguration
from accelerate.utils import set_seed
from datasets import load_dataset
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer, DataCollatorForSeq2Seq

from modeling_msg import PRETRAINED

records_file, output, *start = sys.argv[1:]  # a third argument names the checkpoint to start from
checkpoint = start[0] if start else PRETRAINED

set_seed(0)
# Each batch is split among the processes, so their number does not change the updates.
accelerator = Accelerator(
    cpu=not torch.accelerator.is_available(),
    dataloader_config=DataLoaderConfiguration(split_batches=True, use_seedable_sampler=True),
)
tokenizer = AutoTokenizer.from_pretrained(checkpoint)
model = AutoModel.from_pretrained(checkpoint).train()

with accelerator.main_process_first():
    records = load_dataset("json", data_files=records_file, split="train")
    records = records.filter(lambda r: bool(r["question"] and r["context"] and r["answer"]))
    examples = records.map(
        lambda batch: tokenizer(batch["question"], batch["context"], text_target=batch["answer"], truncation=True),
        batched=True,
        remove_columns=records.column_names,
    )
loader = DataLoader(examples, batch_size=16, shuffle=True, collate_fn=DataCollatorForSeq2Seq(tokenizer))
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)

for epoch in range(2):
    for batch in loader:
        # Gradients are averaged over the processes, so each divides by their mean number of answer tokens.
        tokens = accelerator.reduce((batch["labels"] != -100).sum().float(), "sum") / accelerator.num_processes
        loss = model(**batch, num_items_in_batch=tokens, return_logits=False).loss
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    accelerator.print(f"epoch {epoch + 1}: loss {loss.item():.3f}")

if accelerator.is_main_process:
    accelerator.unwrap_model(model).save_pretrained(output)
    tokenizer.save_pretrained(output)
accelerator.wait_for_everyone()  # a process that exits straight after its last update can abort the others
accelerator.end_training()
