"""The stock Seq2SeqTrainer and collator, with no subclass."""

import copy

import pytest
import torch
from support import assert_same_weights, encode, invented_records, labelled_batch, tiny_model
from transformers import AutoModel, DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

from modeling_msg.evaluation import rouge_for_trainer

RECORDS = invented_records(16)
CLOSE = {"rtol": 1e-4, "atol": 1e-6}


@pytest.fixture
def trainer(tokenizer, tmp_path):
    def build(model, **arguments):
        defaults = {
            "output_dir": tmp_path / "run",
            "max_steps": 2,
            "save_strategy": "no",
            "use_cpu": True,
            "report_to": "none",
        }
        return Seq2SeqTrainer(
            model=copy.deepcopy(model),
            args=Seq2SeqTrainingArguments(**{**defaults, "optim": "sgd", "learning_rate": 0.3, **arguments}),
            data_collator=DataCollatorForSeq2Seq(tokenizer, model),
            train_dataset=encode(tokenizer, RECORDS),
            eval_dataset=encode(tokenizer, RECORDS[:11]),
            processing_class=tokenizer,
            compute_metrics=rouge_for_trainer(tokenizer) if arguments.get("predict_with_generate") else None,
        )

    return build


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.every_backbone
def test_accumulation_gives_the_same_loss_and_update(trainer, model, smoothing):
    options = {"max_grad_norm": 0, "label_smoothing_factor": smoothing}
    whole = trainer(model, per_device_train_batch_size=8, **options)
    parts = trainer(model, per_device_train_batch_size=2, gradient_accumulation_steps=4, **options)
    assert parts.train().training_loss == pytest.approx(whole.train().training_loss, rel=1e-5)
    assert_same_weights(parts.model, whole.model, **CLOSE)


@pytest.mark.every_backbone
def test_gradient_checkpointing_gives_the_same_update(trainer, tokenizer, backbone):
    model = backbone or tiny_model(tokenizer, dropout=0.2)
    results = []
    for checkpointing in (False, True):
        run = trainer(model, gradient_checkpointing=checkpointing)
        run.train()
        assert run.model.is_gradient_checkpointing == checkpointing
        results.append(run.model)
    assert_same_weights(*results, **CLOSE)


@pytest.mark.every_backbone
def test_resuming_gives_the_uninterrupted_run(trainer, tokenizer, backbone, tmp_path):
    model = backbone or tiny_model(tokenizer, dropout=0.2)
    options = {"max_steps": 5, "save_strategy": "steps", "save_steps": 3, "optim": "adamw_torch", "learning_rate": 0.01}
    whole = trainer(model, **options)
    whole.train()
    resumed = trainer(model, **options)
    resumed.train(resume_from_checkpoint=str(tmp_path / "run" / "checkpoint-3"))
    assert_same_weights(resumed.model, whole.model)


@pytest.mark.parametrize("arguments", [{"bf16": True}, {"label_smoothing_factor": 0.1}], ids=str)
@pytest.mark.every_backbone
def test_it_learns(trainer, model, arguments):
    run = trainer(model, max_steps=8, **arguments)
    before = run.evaluate()["eval_loss"]
    run.train()
    assert run.evaluate()["eval_loss"] < before - 0.1


def test_a_half_precision_checkpoint_learns_with_the_defaults(trainer, model, tokenizer, tmp_path):
    model.half().save_pretrained(tmp_path / "half")
    loaded, batch = AutoModel.from_pretrained(tmp_path / "half"), labelled_batch(tokenizer, RECORDS)
    run = trainer(loaded, optim="adamw_torch", learning_rate=5e-5, max_steps=4)
    run.train()
    assert run.model.eval()(**batch).loss < loaded(**batch).loss
    assert (run.model.generator.answer.weight != loaded.generator.answer.weight).all()


@pytest.mark.every_backbone
def test_the_best_model_by_rouge_is_loaded_and_every_record_predicted(trainer, model, tokenizer):
    run = trainer(
        model,
        max_steps=6,
        predict_with_generate=True,
        generation_max_length=10,
        generation_num_beams=2,
        eval_strategy="steps",
        save_strategy="steps",
        eval_steps=2,
        save_steps=2,
        load_best_model_at_end=True,
        metric_for_best_model="rouge1",
    )
    run.train()
    best = max(entry["eval_rouge1"] for entry in run.state.log_history if "eval_rouge1" in entry)
    assert_same_weights(run.model, AutoModel.from_pretrained(run.state.best_model_checkpoint))
    predicted = run.predict(run.eval_dataset)
    assert predicted.metrics["test_rouge1"] == best
    assert predicted.predictions.shape[0] == 11
    assert torch.tensor(predicted.metrics["test_loss"]).isfinite()
