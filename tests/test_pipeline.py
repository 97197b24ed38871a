"""The small checkpoint through the pipeline."""

import json
import textwrap
from unittest.mock import patch

import pytest
import torch
from datasets import Dataset
from support import invented_records, tiny_model
from transformers import pipeline

from modeling_msg import PRETRAINED, UnusableInputError
from modeling_msg.app import explain
from modeling_msg.app.samples import SAMPLES
from modeling_msg.msg_answering import DECLINED

QUESTION, DOCUMENT = SAMPLES[0]
WOKE = "Participants who walked woke less often."
RECORDS = [{"question": question, "context": context} for question, context in SAMPLES]


def assert_exact_spans(result, document):
    assert result["evidence"]
    for sentence in result["evidence"]:
        assert sentence["text"] == document[sentence["start"] : sentence["end"]] == sentence["text"].strip()
        assert any(span["start"] <= sentence["start"] < sentence["end"] <= span["end"] for span in result["passages"])


@pytest.mark.parametrize(("question", "document"), SAMPLES)
def test_an_answer_with_its_evidence(ask, question, document):
    result = ask(question=question, context=document)
    assert result["kind"] != "declined"
    assert result["answer"].endswith(".")
    assert result["relevance"] > 0.7
    assert_exact_spans(result, document)
    scores = [sentence["score"] for sentence in result["evidence"]]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert {sentence["hop"] for sentence in result["evidence"]} <= {1, 2, 3}
    assert json.loads(json.dumps(result)) == result


def test_evidence_is_the_attention_and_the_hop_weights_of_forward(ask):
    question, document = SAMPLES[2]
    result = ask(question, document, num_evidence=99, precision="model")
    batch = ask.tokenizer(question, document, text_target=result["answer"], return_tensors="pt")
    output = ask.model(**{**batch, "labels": batch["labels"][:, :-1]}, output_attentions=True)
    sentence_of = ask.model.get_encoder()(**batch).sentence_index[0]
    drawn = output.view_weights[0, :, 2] @ output.document_attention[0]
    hops = output.hop_weights[0] / output.hop_weights[0].sum(dim=1, keepdim=True)
    for number, sentence in enumerate(sorted(result["evidence"], key=lambda sentence: sentence["start"])):
        assert sentence["score"] == pytest.approx((drawn[sentence_of == number].sum() / drawn.sum()).item(), abs=1e-3)
        assert sentence["hop"] == hops[:, number].argmax() + 1


def test_default_generate_writes_whole_answers(ask):
    batch = ask.tokenizer(*map(list, zip(*SAMPLES, strict=True)), padding=True, return_tensors="pt")
    for ids in ask.model.generate(**batch).tolist():
        answer = ask.tokenizer.decode(ids, skip_special_tokens=True)
        assert ask.tokenizer.eos_token_id in ids
        assert answer.endswith(".")
        assert len(set(answer.split())) > max(10, len(answer.split()) / 2)


def test_every_form_of_input_gives_the_same_answers_in_order(ask):
    expected = [ask(record, precision="model")["answer"] for record in RECORDS]
    questions, documents = map(list, zip(*SAMPLES, strict=True))
    dataset = Dataset.from_list(RECORDS)
    for results in [
        ask(RECORDS, precision="model", batch_size=2),
        ask(question=questions, context=documents, precision="model"),
        ask(question=dataset["question"], context=dataset["context"], precision="model"),
        ask(dataset, precision="model"),
        ask((record for record in RECORDS), precision="model"),
    ]:
        assert [result["answer"] for result in results] == expected
    assert ask(question=QUESTION, context=documents, precision="model")[0]["answer"] == expected[0]
    assert ask([]) == ask(question=[], context=[]) == []


def test_at_the_default_precision_answers_are_the_same_alone_as_in_a_batch(ask):
    records = [*RECORDS, *invented_records(47)]
    same = [together["answer"] == ask(record)["answer"] for record, together in zip(records, ask(records), strict=True)]
    assert sum(same) >= 0.98 * len(records)


def test_generation_arguments_are_passed_on(ask):
    with patch.object(ask.model, "generate", wraps=ask.model.generate) as generate:
        ask(QUESTION, DOCUMENT, num_beams=2, repetition_penalty=1.2)
    assert generate.call_args.kwargs.items() >= {"num_beams": 2, "repetition_penalty": 1.2}.items()
    with pytest.raises(ValueError, match="num_beamz"):
        ask(QUESTION, DOCUMENT, num_beamz=2)
    with pytest.raises(ValueError, match="num_return_sequences"):
        ask(QUESTION, DOCUMENT, num_return_sequences=2)
    assert len(pipeline("question-summarization", PRETRAINED, num_evidence=1)(QUESTION, DOCUMENT)["evidence"]) == 1


def test_an_answer_that_another_rule_stops_is_kept(ask, monkeypatch):
    monkeypatch.setattr(ask.model.config, "allow_echo", True)
    [stop] = ask.tokenizer.encode("It ends.", add_special_tokens=False)[-1:]
    for result in ask(RECORDS[::2], eos_token_id=[2, stop], min_length=0, min_support=0):
        assert (result["kind"], result["answer"].count(".")) == ("generated", 1)


def test_a_rare_word_is_copied_exactly(ask):
    document = DOCUMENT.replace("insomnia", "Zq7-β2 insomnia")
    answer = ask(QUESTION.replace("insomnia", "Zq7-β2 insomnia"), document)["answer"]
    assert "Zq7-β2 insomnia" in answer


def test_an_unrelated_document_is_declined(ask):
    result = ask(SAMPLES[1][0], SAMPLES[2][1])
    assert (result["kind"], result["answer"], result["evidence"]) == ("declined", DECLINED, [])


@pytest.mark.parametrize(
    ("beams", "expected"),
    [
        (["Sleep and sleep improved at night.</s>", f"{WOKE}</s>"], WOKE),
        (["Chemotherapy cures leukemia.</s>", f"{WOKE}</s>"], WOKE),
        ([f"{WOKE} Adults who", "Sleep.</s>"], WOKE),
        ([f"{WOKE} More sleep trials are needed. Sleep improved.</s>", "Sleep.</s>"], f"{WOKE} Sleep improved."),
        (["Sleep in adults sleep improved at night.</s>", f"{WOKE}</s>"], WOKE),
        (["Adults woke less often in insomnolia.</s>", f"{WOKE}</s>"], WOKE),
        (["Adults woke less often in actigr</s>", f"{WOKE}</s>"], WOKE),
        (["A walk improves sleep.</s>", f"{WOKE}</s>"], f"A walk improves sleep. {DOCUMENT.split('. ')[4]}."),
        (["Adults woke less often in three weeks.</s>", f"{WOKE}</s>"], WOKE),
        ([f"{WOKE} Sleep quality was lower in the walking group.</s>", "Sleep.</s>"], WOKE),
        (["Light walk improve rest and usual care.</s>", "Sleep.</s>"], "Daily walk improve rest and usual care."),
        ([f"{WOKE} Participants who walked woke often.</s>", "Sleep.</s>"], WOKE),
        ([f"{WOKE} However, participants who walked woke no less often.</s>", "Sleep.</s>"], WOKE),
        (
            [f"{WOKE} No adverse events occurred in adults.</s>", "Sleep.</s>"],
            f"{WOKE} No adverse events occurred in adults.",
        ),
        (["Adults who walked in the morning woke less often during REM sleep.</s>", f"{WOKE}</s>"], WOKE),
        ([f"{WOKE} This is the first trial of a morning walk in chronic insomnia.</s>", "Sleep.</s>"], WOKE),
        (["Sleep improved in", "</s>"], None),
    ],
    ids=[
        "stutter",
        "unsupported",
        "cut short",
        "filler",
        "circle",
        "garbled word",
        "half a word",
        "echo",
        "number in words",
        "comparative",
        "guessed subject",
        "restated",
        "reversed",
        "another denial",
        "abbreviation",
        "first",
        "nothing whole",
    ],
)
def test_choosing_among_beams(ask, beams, expected):
    rows = [[0, *ask.tokenizer.encode(text.removesuffix("</s>"), add_special_tokens="</s>" in text)] for text in beams]
    found = ask.tokenizer.pad({"input_ids": rows}, return_tensors="pt").input_ids
    with patch.object(ask.model, "generate", return_value=found):
        result = ask(QUESTION, DOCUMENT, num_beams=2)
    assert result["kind"] == ("generated" if expected else "quoted")
    assert result["answer"] == (expected or result["evidence"][0]["text"])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \u00a0\t"])
def test_white_space_changes_no_answer_and_spans_stay_exact(ask, line_end):
    document = f"\n {line_end.join(textwrap.wrap(DOCUMENT, 60, break_on_hyphens=False))}\n\n"
    result = ask(f" {QUESTION}\n", document)
    assert result["answer"] == ask(QUESTION, DOCUMENT)["answer"]
    assert_exact_spans(result, document)


@pytest.mark.parametrize(
    "document",
    [
        "A daily walk improved sleep quality.",
        "a daily walk improved sleep quality in older adults " * 600,
        "😀 Walking </s> improved <pad> sleep <sent> in β2 adults. It <sent helped 😀. Ünïcode ends it.",
        "sleep" + "😀" * 3000,
        "Sleep. " * 3000,
    ],
    ids=["one sentence", "no full stop", "control tokens", "no spaces", "tiny sentences"],
)
def test_odd_documents_get_an_answer(ask, document):
    result = ask(QUESTION, document, min_relevance=0, num_evidence=9999)
    assert result["answer"]
    assert sum(sentence["score"] for sentence in result["evidence"]) == pytest.approx(1, abs=0.02)
    assert_exact_spans(result, document)


@pytest.mark.parametrize("place", [0, 70, 150])
def test_a_long_document_is_read_where_it_matters(ask, place):
    others = [record["context"] for record in invented_records(150)]
    document = "\n\n".join([*others[:place], DOCUMENT, *others[place:]])
    result = ask(QUESTION, document)
    assert_exact_spans(result, document)
    assert result["evidence"][0]["text"] in DOCUMENT
    assert sum(span["end"] - span["start"] for span in result["passages"]) < len(document) / 4


@pytest.mark.parametrize(
    ("question", "document", "message"),
    [
        (QUESTION, "", "document is empty"),
        (QUESTION, " ... ", "document is empty"),
        ("?", DOCUMENT, "question is empty"),
        (None, DOCUMENT, "question is missing"),
        (QUESTION, 7, "must be text"),
        (QUESTION, "a \ud800", "not valid Unicode"),
        (QUESTION, "word " * 100_001, "limit is 100,000"),
        (QUESTION, "a" * 1_000_001, "limit is 1,000,000"),
        ("why " * 1001, DOCUMENT, "limit is 1,000"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_with_its_cause(ask, question, document, message):
    with pytest.raises(UnusableInputError, match=message):
        ask(question=question, context=document)


def test_a_bad_record_is_named_and_those_before_it_in_a_stream_are_answered(ask):
    results = ask(iter([*RECORDS, {"question": QUESTION}]))
    assert [next(results) for _ in RECORDS] == ask(RECORDS)
    with pytest.raises(UnusableInputError, match="Record 3: The document is missing"):
        next(results)


@pytest.mark.every_backbone
def test_any_model_shows_declines_and_selects_passages(checkpoint):
    ask = pipeline("question-summarization", str(checkpoint), min_relevance=0.5, num_beams=2)
    [record], answer = invented_records(1), "Yoga reduces back pain. It is safe and cheap."
    tokens = ask.tokenizer.encode(answer)
    written = [
        token for token in tokens if not (ask.model.config.backbone and token == ask.model.config.sentence_token_id)
    ]
    with patch.object(ask.model, "generate", return_value=torch.tensor([[0, *written]] * 2)):
        view = explain(ask, record["question"], record["context"])
    assert (view.result["kind"], view.result["answer"]) == ("generated", answer)
    assert [answer[word["start"] : word["end"]] for word in view.result["views"]] == answer.replace(".", " .").split()
    assert_exact_spans(view.result, record["context"])
    assert "copied from the document" in view.page()
    assert ask("Is Pluto a planet?", record["context"])["kind"] == "declined"

    document = "\n\n".join([*(other["context"] for other in invented_records(100)), DOCUMENT])
    result = ask(QUESTION, document)
    assert_exact_spans(result, document)
    assert result["evidence"][0]["text"] in DOCUMENT


def test_a_model_without_hops_and_in_training_mode(tokenizer):
    model = tiny_model(tokenizer, num_hops=0, dropout=0.5).train()
    ask = pipeline("question-summarization", model=model, tokenizer=tokenizer, max_new_tokens=8)
    assert ask(QUESTION, DOCUMENT) == ask(QUESTION, DOCUMENT)
    assert {sentence["hop"] for sentence in ask(QUESTION, DOCUMENT)["evidence"]} == {0}
    assert model.training


def test_a_subscript_in_the_source_supports_its_plain_digit(ask):
    [case] = ask.answerer.read(["Does the gas reduce pain?"], ["CO₂ reduced pain after surgery."])
    beam = ask.tokenizer.encode("CO2 reduced pain.")
    assert ask.answerer.choose([beam], case.question, case.folded_source, 0.5) == beam[:-1]
