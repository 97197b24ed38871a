"""Fine-tune MSG with the stock tokenizer, collator and Seq2SeqTrainer.

python examples/fine_tune.py records.jsonl my-model
"""

import sys

from datasets import load_dataset
from transformers import AutoModel, AutoTokenizer, DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

from modeling_msg import PRETRAINED
from modeling_msg.evaluation import rouge_for_trainer
from modeling_msg.training import calibrate

records_file, output = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(PRETRAINED)
model = AutoModel.from_pretrained(PRETRAINED)

records = load_dataset("json", data_files=records_file, split="train")
records = records.filter(lambda r: bool(r["question"] and r["context"] and r["answer"])).train_test_split(0.1, seed=0)
examples = records.map(
    lambda batch: tokenizer(batch["question"], batch["context"], text_target=batch["answer"], truncation=True),
    batched=True,
)

trainer = Seq2SeqTrainer(
    model=model,
    args=Seq2SeqTrainingArguments(
        output,
        learning_rate=5e-4,
        num_train_epochs=2,
        eval_strategy="epoch",
        save_strategy="epoch",
        predict_with_generate=True,
        load_best_model_at_end=True,
        metric_for_best_model="rouge2",
    ),
    data_collator=DataCollatorForSeq2Seq(tokenizer, model),
    train_dataset=examples["train"],
    eval_dataset=examples["test"],
    processing_class=tokenizer,
    compute_metrics=rouge_for_trainer(tokenizer),
)
trainer.train()
calibrate(model, tokenizer, records["test"])  # answer lengths and thresholds that suit these records
trainer.save_model()
