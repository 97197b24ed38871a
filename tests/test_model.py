import copy
import random

import pytest
import torch
from support import ADDITIONS, invented_records, labelled_batch, python, source_batch, tiny_model


def test_the_mixture_sums_to_one(variant, tokenizer, records):
    totals = variant(**labelled_batch(tokenizer, records)).logits.exp().sum(dim=-1)
    torch.testing.assert_close(totals, torch.ones_like(totals))


def test_every_parameter_gets_a_gradient(variant, tokenizer, records):
    variant.train()(**labelled_batch(tokenizer, records)).loss.backward()
    assert [name for name, p in variant.named_parameters() if p.grad is None or not p.grad.abs().max() > 1e-9] == []


def test_steps_one_by_one_give_what_teacher_forcing_gives(variant, tokenizer, records):
    batch = labelled_batch(tokenizer, records)
    encoded, cache, steps = variant.get_encoder()(**batch), None, []
    for tokens in variant.prepare_decoder_input_ids_from_labels(batch["labels"]).split(1, dim=1):
        output = variant(encoder_outputs=encoded, decoder_input_ids=tokens, cache=cache, use_cache=True)
        cache = output.cache
        steps.append(output.logits)
    torch.testing.assert_close(torch.cat(steps, dim=1), variant(**batch).logits, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_neighbours_order_and_padding_change_nothing(tokenizer, seed):
    rng, model = random.Random(seed), tiny_model(tokenizer, seed, **(ADDITIONS if seed % 2 else {}))
    records = [*invented_records(rng.randint(1, 6), seed), {"question": "Why?", "context": "One sentence"}]
    rng.shuffle(records)
    batch = source_batch(
        tokenizer, records, padding_side=rng.choice(["left", "right"]), pad_to_multiple_of=rng.choice([1, 64])
    )
    before = copy.deepcopy(batch)
    search = {"num_beams": rng.choice([1, 3]), "max_new_tokens": 10}
    together = model.generate(**batch, **search)
    scores = model(**batch, decoder_input_ids=together).logits
    for row, record in enumerate(records):
        single = source_batch(tokenizer, [record])
        alone = model.generate(**single, **search)[0]
        assert together[row, : len(alone)].tolist() == alone.tolist()
        torch.testing.assert_close(
            model(**single, decoder_input_ids=together[row, None]).logits[0], scores[row], rtol=1e-4, atol=1e-4
        )
    torch.testing.assert_close(dict(batch), dict(before))


def test_dropout_acts_only_in_training(tokenizer, records):
    model, batch = tiny_model(tokenizer, dropout=0.5), labelled_batch(tokenizer, records)
    assert torch.equal(model(**batch).logits, model(**batch).logits)
    assert model.train()(**batch).loss != model(**batch).loss


@pytest.mark.parametrize(
    ("context", "answer"), [("", "Yes."), ("...", "?!"), ("It fell.", ""), (" ", " "), ("word " * 200, "word")]
)
@pytest.mark.every_backbone
def test_degenerate_rows_keep_the_loss_finite(model, tokenizer, context, answer):
    loss = model(**labelled_batch(tokenizer, [{"question": "Why?", "context": context, "answer": answer}])).loss
    loss.backward()
    assert loss.isfinite()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)


@pytest.mark.every_backbone
def test_a_batch_without_counted_labels_has_no_loss(model, tokenizer, records):
    batch = labelled_batch(tokenizer, records)
    assert model(**{**batch, "labels": torch.full_like(batch["labels"], -100)}).loss == 0


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("settings", [{}, {**ADDITIONS, "label_smoothing": 0.1}], ids=["paper", "additions"])
def test_a_target_without_probability_stays_finite(tokenizer, settings, dtype, autocast):
    model = tiny_model(tokenizer, **settings).to(torch.float32 if autocast else dtype).train()
    batch = labelled_batch(tokenizer, [{"question": "Why?", "context": "It fell. It rose.", "answer": "≥"}])
    model.backbone.head.bias.data[batch["labels"][0, :-1]] = -1e4
    with torch.autocast("cpu", dtype, enabled=autocast and dtype != torch.float32):
        output = model(**batch)
    output.loss.backward()
    assert output.loss.isfinite()
    assert output.logits.isfinite().all()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_label_smoothing_matches_torch_and_keeps_the_coverage_loss(tokenizer, records):
    batch = labelled_batch(tokenizer, records)
    output = tiny_model(tokenizer, label_smoothing=0.2)(**batch)
    smoothed = torch.nn.functional.cross_entropy(output.logits.mT, batch["labels"], label_smoothing=0.2)
    assert output.coverage_loss > 0
    torch.testing.assert_close(output.loss, smoothed + 0.1 * output.coverage_loss)


def test_optional_outputs(model, tokenizer, records):
    batch = labelled_batch(tokenizer, records)
    assert list(model(**batch)) == ["loss", "logits", "nll_loss", "coverage_loss"]
    assert model(**batch, return_logits=False).logits is None
    assert model(**batch, return_dict=False)[0] == model(**batch).loss


@pytest.mark.every_backbone
def test_a_decoder_mask_may_only_mark_right_padding(model, tokenizer, records):
    batch = labelled_batch(tokenizer, records)
    mask = batch["labels"] != -100
    assert model(**batch, decoder_attention_mask=mask).loss == model(**batch).loss
    with pytest.raises(ValueError, match="decoder_attention_mask"):
        model(**batch, decoder_attention_mask=mask.flip(1))


@pytest.mark.every_backbone
def test_a_replica_as_data_parallel_makes_them(model, tokenizer, records):
    def replica(module):
        twin = module._replicate_for_data_parallel()
        twin._modules = {name: replica(child) for name, child in module.named_children()}
        for name, parameter in module._parameters.items():
            setattr(twin, name, None if parameter is None else parameter * 1)
        return twin

    batch = labelled_batch(tokenizer, records)
    torch.testing.assert_close(replica(model)(**batch).loss, model(**batch).loss)
    with torch.no_grad():
        torch.testing.assert_close(replica(model)(**batch).loss, model(**batch).loss)


def test_forward_refuses_a_source_past_its_limit(tokenizer, records):
    with pytest.raises(ValueError, match="max_source_tokens"):
        tiny_model(tokenizer, max_source_tokens=16)(**labelled_batch(tokenizer, records))


def test_a_cpu_without_bfloat16_answers_in_float32_and_can_still_autocast():
    script = """
import torch
from transformers import pipeline
from modeling_msg import PRETRAINED
from modeling_msg.app.samples import SAMPLES
from modeling_msg.msg_precision import has_fast_bfloat16
ask = pipeline("question-summarization", model=PRETRAINED, device="cpu")
assert not has_fast_bfloat16(ask.device)
assert ask(*SAMPLES[0]) == ask(*SAMPLES[0], precision="model")
with torch.autocast("cpu", torch.bfloat16):
    print(ask.model(**ask.tokenizer(*SAMPLES[0], text_target="Yes.", return_tensors="pt")).loss.isfinite().item())
"""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("only an x86 CPU's instructions can be capped")
    assert python("-c", script, env={"ONEDNN_MAX_CPU_ISA": "AVX2"}).strip() == "True"
