"""The small checkpoint on inputs as users give them. All texts are invented."""

import pytest
from support import invented_records

from modeling_msg.app.samples import SAMPLES
from modeling_msg.data.sentences import split_sentences
from modeling_msg.msg_claims import denies

QUESTION, DOCUMENT = SAMPLES[0]
HEALTH_PAGE = (
    "Heartburn\n\nYou may feel a burn in your chest after you eat. What can you do? Try not to lie down for three "
    "hours after a meal, and lift the head of your bed if heartburn wakes you at night. Antacids are sold in any shop. "
    "See your doctor if it hurts when you swallow."
)
RAMBLE = "My husband and I came back from a lovely trip to see our grandchildren, and the train was late again. "


def test_a_study_that_found_nothing_is_not_answered_with_its_question(ask):
    assert denies(split_sentences(ask(*SAMPLES[2])["answer"])[0])


def test_a_pasted_conclusion_is_the_answer(ask):
    conclusion = "A daily morning walk is a safe way to improve sleep in older adults, and should be offered first."
    assert conclusion in ask(QUESTION, f"{DOCUMENT} CONCLUSIONS: {conclusion}")["answer"]


@pytest.mark.parametrize("label", ["{}: ", "{}:", "\n\n## {}\n\n", "\n\n**{}.** ", "\n\n{}\n"])
@pytest.mark.parametrize("case", [str.upper, str.capitalize])
def test_section_labels_change_nothing(ask, label, case):
    sentences = split_sentences(DOCUMENT)
    for place, name in ((0, "background"), (2, "materials and methods"), (4, "main results")):
        sentences[place] = label.format(case(name)) + sentences[place]
    clean, result = ask(QUESTION, DOCUMENT), ask(QUESTION, document := " ".join(sentences))
    assert result["answer"] == clean["answer"]
    assert [document[s["start"] : s["end"]] for s in result["evidence"]] == [s["text"] for s in clean["evidence"]]
    assert result["passages"] == [{"start": 0, "end": len(document)}]


@pytest.mark.parametrize("words", ["Patients\nwho walked slept.", "Patients.", "Primary outcome: sleep."])
def test_prose_is_not_taken_for_a_label(ask, words):
    result = ask(QUESTION, f"{DOCUMENT}\n{words} It ended.", num_evidence=99)
    assert words in [sentence["text"] for sentence in result["evidence"]]


@pytest.mark.parametrize("document", ["Patients: 40 slept.", "Results", "Results were good. Sleep: better."])
def test_a_document_keeps_a_sentence_whatever_its_labels(ask, document):
    assert ask(QUESTION, document, min_relevance=0, quote_only=True)["answer"] in document


@pytest.mark.parametrize("separator", [" ", "\n\n"])
@pytest.mark.parametrize("place", [0, 33, 60])
def test_among_other_abstracts_only_the_one_that_answers_is_read(ask, separator, place):
    others = [record["context"] for record in invented_records(60)]
    document = separator.join([*others[:place], DOCUMENT, *others[place:]])
    result = ask(QUESTION, document)
    [read] = [document[span["start"] : span["end"]] for span in result["passages"]]
    assert DOCUMENT[:450] in read
    assert len(read) < 1.1 * len(DOCUMENT)
    if separator != " ":
        assert (read, result["answer"]) == (DOCUMENT, ask(QUESTION, DOCUMENT)["answer"])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How was sleep measured?", "Sleep was measured by wrist actigraphy"),
        ("How was the study done?", "In this randomized trial"),
        ("How many people took part?", "184 adults"),
    ],
)
def test_a_question_about_the_methods_gets_the_methods(ask, question, expected):
    result = ask(question, DOCUMENT)
    assert result["kind"] == "quoted"
    assert expected in result["answer"]


@pytest.mark.parametrize("question", ["What did the study find?", "What helps people to sleep better?"])
def test_a_broad_question_is_answered(ask, question):
    assert "sleep" in ask(question, DOCUMENT)["answer"].lower()


@pytest.mark.parametrize("rambles", [0, 3, 48])
def test_a_patients_question_over_a_health_page_gets_a_quotation(ask, rambles):
    question = f"{RAMBLE * rambles}What can I do when heartburn wakes me at night?"
    result = ask(question, HEALTH_PAGE)
    assert (result["kind"], result["answer"][:19]) == ("quoted", "Try not to lie down")
    assert ask(question, SAMPLES[2][1])["kind"] == "declined"


def test_an_everyday_word_finds_the_clinical_one(ask):
    document = "We followed 300 adolescents for a year. Those who saw a physician slept no better."
    assert ask("Do doctors help teenagers?", document)["relevance"] == 1


def test_a_request_for_instructions_is_quoted_even_from_a_study(ask):
    assert ask("How to improve sleep with a daily walk", DOCUMENT)["kind"] == "quoted"


def test_a_question_too_long_for_the_model_counts_whole(ask):
    result = ask("Consider the following. " * 300 + "Did serious adverse events occur?", DOCUMENT, min_familiarity=0)
    assert (result["kind"], result["answer"]) == ("quoted", "No serious adverse events occurred.")


def test_quotation_only(ask, msgqa, tmp_path):
    result = ask(QUESTION, DOCUMENT, quote_only=True)
    assert (result["kind"], result["answer"]) == ("quoted", result["evidence"][0]["text"])
    (tmp_path / "d.txt").write_text(DOCUMENT)
    assert "Answer (quoted" in msgqa("answer", "-q", QUESTION, tmp_path / "d.txt", "--quote-only")
