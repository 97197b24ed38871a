import random
import re
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
import torch
from support import ADDITIONS, favour, invented_records, labelled_batch, source_batch, tiny_model
from transformers import (
    GenerationConfig,
    GenerationMixin,
    LogitsProcessorList,
    StoppingCriteriaList,
    TextIteratorStreamer,
)

from modeling_msg.msg_numbers import SourceNumbers
from modeling_msg.msg_search import _best_continuations

NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")


def stock(model, batch, **options):
    return model.generate(**batch, **options, return_dict_in_generate=True).sequences


def ours(model, batch, **options):
    with patch.object(GenerationMixin, "generate", side_effect=AssertionError("the stock loop ran")):
        return model.generate(**batch, **options)


@pytest.mark.parametrize("beams", [1, 3])
def test_our_search_agrees_with_the_stock_one_in_every_variant(variant, tokenizer, records, beams):
    batch, options = source_batch(tokenizer, records), {"num_beams": beams, "max_new_tokens": 12}
    assert ours(variant, batch, **options).tolist() == stock(variant, batch, **options).tolist()


@pytest.mark.parametrize("seed", range(24))
def test_our_search_agrees_with_the_stock_one_under_any_options(tokenizer, seed):
    rng, model = random.Random(seed), tiny_model(tokenizer, seed, **(ADDITIONS if seed % 2 else {}))
    model.backbone.head.bias.data[tokenizer.eos_token_id] = rng.choice([0, 4, 6])  # answers end at many lengths
    beams = rng.choice([1, 2, 4, 5])
    options = {
        "num_beams": beams,
        "num_return_sequences": rng.randint(1, beams),
        "no_repeat_ngram_size": rng.choice([0, 1, 2, 3]),
        "allow_new_numbers": rng.random() < 0.3,
        **rng.choice(
            [{"max_length": 18, "min_length": 6}, {"max_new_tokens": 20}, {"max_new_tokens": 7, "min_new_tokens": 7}]
        ),
    }
    if beams > 1:
        options.update(length_penalty=rng.choice([0.0, 1.0, 2.0]), early_stopping=rng.choice([True, False, "never"]))
    batch, gaps = source_batch(tokenizer, invented_records(9, seed)), []

    def watched(probabilities, scores, count):
        best = _best_continuations(probabilities, scores, count + 1)[0]
        gaps.append(best.diff().abs().nan_to_num(1).min())
        return _best_continuations(probabilities, scores, count)

    with patch("modeling_msg.msg_search._best_continuations", watched):
        found = ours(model, batch, **options).tolist()
    expected = stock(model, batch, **options).tolist()
    if found != expected and min(gaps) < 1e-5:
        pytest.skip("two candidates tie within float32's rounding, so either result is right")
    assert found == expected


def padded(model, answers):
    """Where the padding's id is 0, as in T5, the stock loop pads with end tokens."""
    ends = answers == model.config.eos_token_id
    return answers.masked_fill(ends.cumsum(dim=1) > ends, model.config.pad_token_id)


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.every_backbone
def test_the_cache_changes_nothing(model, tokenizer, records, beams):
    batch, options = source_batch(tokenizer, records), {"num_beams": beams, "max_new_tokens": 8}
    uncached = padded(model, model.generate(**batch, **options, use_cache=False))
    assert torch.equal(uncached, model.generate(**batch, **options))


@pytest.mark.every_backbone
def test_a_large_batch_on_several_threads_keeps_its_order_and_the_thread_count(model, tokenizer):
    batch = source_batch(tokenizer, invented_records(150))
    options = {"num_beams": 2, "num_return_sequences": 2, "max_new_tokens": 6}
    torch.set_num_threads(2)
    try:
        answers = ours(model, batch, **options)
        assert torch.get_num_threads() == ThreadPoolExecutor().submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(1)
    assert answers.tolist() == padded(model, stock(model, batch, **options)).tolist()
    assert not answers.is_inference()


@pytest.mark.every_backbone
def test_a_generation_config_is_honoured(model, tokenizer, records):
    batch, options = source_batch(tokenizer, records), {"num_beams": 2, "min_new_tokens": 5, "max_new_tokens": 5}
    answers = ours(model, batch, generation_config=GenerationConfig(**options))
    assert answers.shape == (5, 6)
    assert torch.equal(answers, ours(model, batch, **options))


@pytest.mark.every_backbone
def test_labels_are_ignored(model, tokenizer, records):
    batch = labelled_batch(tokenizer, records)
    assert torch.equal(ours(model, batch, max_length=9), ours(model, source_batch(tokenizer, records), max_length=9))


def test_a_new_model_is_not_cut_after_twenty_tokens(model, tokenizer, records):
    assert model.generate(**source_batch(tokenizer, records[:1]), min_new_tokens=60).shape[1] > 60


@pytest.mark.every_backbone
def test_sampling_gives_several_sequences_and_follows_the_seed(model, tokenizer, records):
    def sample():
        torch.manual_seed(0)
        return model.generate(
            **source_batch(tokenizer, records[:2]), do_sample=True, num_return_sequences=3, min_length=9, max_length=9
        )

    assert len(set(map(tuple, sample().tolist()))) == 6
    assert torch.equal(sample(), sample())


@pytest.mark.every_backbone
def test_streaming(model, tokenizer, records):
    streamer = TextIteratorStreamer(tokenizer, skip_special_tokens=True, timeout=5)
    answers = model.generate(**source_batch(tokenizer, records[:1]), streamer=streamer, max_new_tokens=9)
    assert "".join(streamer) == tokenizer.decode(answers[0], skip_special_tokens=True)


def test_processors_criteria_and_prompts_act(model, tokenizer, records):
    batch, [word] = source_batch(tokenizer, records[:1]), tokenizer.encode("a", add_special_tokens=False)

    def generate(**options):
        return model.generate(**batch, **{"min_new_tokens": 6, "max_new_tokens": 6, **options})[0, 1:].tolist()

    first = generate()[0]
    favour = LogitsProcessorList([lambda _, scores: scores.index_fill(1, torch.tensor(word), 9)])
    stop = StoppingCriteriaList([lambda ids, _: torch.tensor([ids.shape[1] > 2])])
    assert generate(logits_processor=favour) == [word] * 6
    assert len(generate(stopping_criteria=stop)) == 2
    assert first not in generate(suppress_tokens=[first])
    assert first not in generate(bad_words_ids=[[first]], num_beams=2)
    assert generate(prefix_allowed_tokens_fn=lambda *_: [word], no_repeat_ngram_size=0) == [word] * 6
    assert generate(decoder_input_ids=torch.tensor([[0, word, word]]))[:2] == [word, word]
    assert generate(eos_token_id=[first, 2], min_new_tokens=0) == [first]


@pytest.mark.every_backbone
def test_scores_are_the_log_probabilities_of_teacher_forcing(model, tokenizer, records):
    batch = source_batch(tokenizer, records)
    output = model.generate(
        **batch,
        num_beams=3,
        min_new_tokens=6,
        max_new_tokens=6,
        return_dict_in_generate=True,
        output_scores=True,
        output_attentions=True,
    )
    answers = output.sequences[:, 1:]
    expected = model(**batch, labels=answers).logits.gather(2, answers[..., None])[..., 0]
    torch.testing.assert_close(
        model.compute_transition_scores(output.sequences, output.scores, output.beam_indices), expected
    )
    torch.testing.assert_close(output.sequences_scores, expected.mean(dim=1))
    assert [attention.shape[:3] for attention in output.cross_attentions[0]] == [(15, 1, 1)] * 2


@pytest.mark.parametrize(
    "options",
    [
        {"num_beamz": 2},
        {"do_sampel": False},
        {"prompt_lookup_num_tokens": 3},
        {"max_new_tokens": 0},
        {"guidance_scale": 2},
    ],
    ids=str,
)
@pytest.mark.every_backbone
def test_what_cannot_be_honoured_is_refused(model, tokenizer, records, options):
    with pytest.raises(ValueError, match=f"ASSISTED|{next(iter(options))}"):
        model.generate(**source_batch(tokenizer, records[:1]), **options)


def test_none_turns_a_default_off_and_zero_is_a_value(model, tokenizer, records):
    batch = source_batch(tokenizer, records)
    off = model.generate(**batch, max_length=9, min_length=None, no_repeat_ngram_size=None)
    assert torch.equal(off, ours(model, batch, max_length=9, min_length=0, no_repeat_ngram_size=0, synced_gpus=False))
    assert model.generate(**batch, max_time=0).shape[1] == 2


@pytest.mark.every_backbone
def test_a_lone_text_is_refused(model, tokenizer):
    with pytest.raises(ValueError, match="a question and a document"):
        model.generate(**tokenizer("Why?", return_tensors="pt"))


@pytest.mark.parametrize("options", [{}, {"num_beams": 4}, {"do_sample": True}], ids=str)
@pytest.mark.every_backbone
def test_a_model_that_loves_digits_writes_only_the_sources_numbers(model, tokenizer, options):
    favour(model, torch.tensor([0, 6, 9, 9])[model.spellings.number_roles])
    records = invented_records(12)

    def new_numbers(**more):
        torch.manual_seed(0)
        answers = model.generate(
            **source_batch(tokenizer, records), min_new_tokens=40, max_new_tokens=40, **options, **more
        )
        # The length limit may cut the last number short.
        written = [set(NUMBER.findall(text)[:-1]) for text in tokenizer.batch_decode(answers, skip_special_tokens=True)]
        assert any(written)
        return set().union(*(own - set(NUMBER.findall(r["context"])) for own, r in zip(written, records, strict=True)))

    assert new_numbers() == set()
    assert new_numbers(allow_new_numbers=True)


@pytest.mark.parametrize(
    ("answer", "allowed"),
    [
        *[
            (text, True)
            for text in ["It was 12.", "It was 12.5 or 12, then 1,250.", "0.05 and 0.05", "In 2019 (7%).", "B12"]
        ],
        *[
            (text, False)
            for text in ["It was 1.", "12.05", "250 people", "0.5", "12.7", "1,2 people", "In 20 years", "127"]
        ],
    ],
)
def test_the_number_rule(ask, answer, allowed):
    model, tokenizer = ask.model, ask.tokenizer
    source = tokenizer("Is B12 low?", "In 2019, 12 of 1,250 had 12.5 mg (7%, p = 0.05).", return_tensors="pt")
    rule = SourceNumbers(model.get_encoder()(**source), model.spellings.number_roles, -99, -9)
    ids = torch.tensor([[0, *tokenizer.encode(answer)]])
    scores = [rule(ids[:, :step], torch.zeros(1, len(tokenizer)))[0, ids[0, step]] for step in range(1, ids.shape[1])]
    assert (min(scores) == 0) == allowed


def test_an_end_token_that_trainer_has_put_in_a_list_keeps_the_fast_search(model, tokenizer, records):
    batch = source_batch(tokenizer, records)
    expected, model.generation_config.eos_token_id = ours(model, batch, max_length=9), [model.config.eos_token_id]
    assert torch.equal(ours(model, batch, max_length=9), expected)
