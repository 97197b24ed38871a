"""What sets each of the paper's baselines apart."""

from random import Random

import pytest
import torch
from support import TINY, invented_records, labelled_batch, source_batch

from configuration_msg import MSGConfig
from examples.paper.baselines import DiversityCell
from examples.paper.systems import BASELINES
from examples.paper.tasks import MultiTaskDiet
from modeling_msg.msg_mixture import probabilities

SYSTEMS = {system.name: system for system in BASELINES}
RECORD = {"question": "Does zinc reduce pain?", "context": "We gave yoga. It fell.", "answer": "Pain fell at once."}


def build(tokenizer, name, **settings):
    torch.manual_seed(0)
    system = SYSTEMS[name]
    model = system.model_class(
        MSGConfig(**TINY, **system.settings, **settings, vocab_size=len(tokenizer), initializer_range=0.6)
    )
    model.read_spellings(tokenizer)
    return model.eval()


def step(model, tokenizer, **changes):
    batch = labelled_batch(tokenizer, [{**RECORD, **changes}])
    tokens = model.prepare_decoder_input_ids_from_labels(batch["labels"])
    return model.step(tokens, model.start(model.get_encoder()(**batch)))


@pytest.mark.parametrize("name", SYSTEMS)
def test_every_weight_learns_and_search_follows_teacher_forcing(tokenizer, records, name):
    model = build(tokenizer, name, span_continuation=True)
    model(**labelled_batch(tokenizer, records)).loss.backward()
    assert [key for key, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []
    model.backbone.head.bias.data[tokenizer.eos_token_id] = 3  # documents leave the search at different steps
    batch, search = source_batch(tokenizer, records), {"num_beams": 3, "max_new_tokens": 12}
    assert torch.equal(model.generate(**batch, **search), model.generate(**batch, **search, use_cache=False))
    together = model(**labelled_batch(tokenizer, records)).logits[0]
    alone = model(**labelled_batch(tokenizer, records[:1])).logits[0]
    torch.testing.assert_close(together[: len(alone)], alone, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "reads_question", "copies", "covers"),
    [
        ("S2SA", False, False, False),
        ("PGN", False, True, True),
        ("SD2", True, False, False),
        ("QS", True, True, False),
        ("S2S-MT", True, False, False),
        ("QPGN", True, True, True),
    ],
)
def test_question_pointer_and_coverage(tokenizer, name, reads_question, copies, covers):
    model = build(tokenizer, name)
    one, other = (probabilities(step(model, tokenizer, question=text)) for text in ("Is tea good?", "Why so?"))
    assert torch.allclose(one, other) != reads_question
    assert (model(**labelled_batch(tokenizer, [RECORD])).coverage_loss > 0) == covers
    in_document, in_question = tokenizer.convert_tokens_to_ids([".", "?"])
    model.backbone.head.bias.data[[in_document, in_question]] = -1e4
    first = probabilities(step(model, tokenizer))[0, 0]
    assert (first[in_document] > 0, first[in_question] > 0) == (copies, False)


def test_a_baseline_reads_across_sentences(tokenizer):
    encoder = build(tokenizer, "PGN").get_encoder()
    one, other = (encoder(**source_batch(tokenizer, [{**RECORD, "context": f"Tea. {end}"}])) for end in ("No.", "We."))
    assert not torch.allclose(one.document_states[0, 0], other.document_states[0, 0])


def test_s2s_mt_attends_to_the_question_and_the_document_as_one_text(tokenizer):
    encoded = build(tokenizer, "S2S-MT").get_encoder()(**source_batch(tokenizer, [RECORD]))
    assert tokenizer.decode(encoded.document_ids[0]) == f"{RECORD['question']}<s> {RECORD['context']}</s>"


def test_sd2_attends_to_the_question_anew_at_each_step(tokenizer):
    attention = step(build(tokenizer, "SD2"), tokenizer).question_attention[0]
    torch.testing.assert_close(attention.sum(dim=1), torch.ones(len(attention)))
    assert not torch.allclose(attention[0], attention[1])


@pytest.mark.parametrize(("gate", "orthogonal"), [(30.0, True), (-30.0, False)])
def test_an_open_diversity_gate_makes_a_cell_state_orthogonal_to_the_last(gate, orthogonal):
    torch.manual_seed(0)
    cell, state = DiversityCell(6), torch.rand(3, 2, 6) / 2
    cell.from_context.bias.data.view(5, 6)[2:4] = torch.tensor([[30.0], [gate]])  # the output gate is open too
    outputs, _ = cell(torch.randn(3, 1, 6), state)
    assert ((outputs[:, 0].atanh() * state[:, 1]).sum(dim=1).abs().max() < 1e-4) == orthogonal


@pytest.mark.parametrize(("name", "co_attends"), [("QS", False), ("QPGN", True)])
def test_only_qpgn_reads_the_question_in_the_light_of_the_document(tokenizer, name, co_attends):
    model = build(tokenizer, name)
    one, other = (
        model.start(model.get_encoder()(**source_batch(tokenizer, [{**RECORD, "context": text}]))).question_vector
        for text in ("Zinc helped.", "We enrolled adults.")
    )
    assert torch.allclose(one, other) != co_attends


def test_half_of_s2s_mts_examples_are_its_language_modelling_tasks():
    [record] = invented_records(1)
    examples = [MultiTaskDiet().example(record, [], Random(seed)) for seed in range(400)]
    assert sum(example == record for example in examples) == pytest.approx(200, abs=30)
    tasks = {example["question"]: example for example in examples if example != record}
    assert len(tasks) == 6
    assert tasks["[nothing to question]"]["answer"] == tasks["[question to answer]"]["context"] == record["question"]
    gapped, missing = tasks["[masked words]"]["context"], tasks["[masked words]"]["answer"]
    assert gapped.replace("_", "{}").format(*missing.split()) == record["context"]
