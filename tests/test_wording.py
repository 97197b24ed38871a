"""The rules that read English: claims, questions made from answers, rewards and faults."""

from random import Random

import pytest

from modeling_msg.evaluation import Faults
from modeling_msg.msg_claims import (
    adds_nothing,
    asks_for_methods,
    claims_to_be_first,
    denies,
    is_filler,
    new_abbreviations,
)
from modeling_msg.training.questions import question_for
from modeling_msg.training.rewards import Rewards


@pytest.mark.parametrize(
    ("sentence", "denial", "filler"),
    [
        ("Zinc did not shorten colds.", True, False),
        ("Pain was similar in both groups.", True, False),
        ("Zinc not only shortened colds but eased them.", False, False),
        ("Inhaled NO eased breathing.", False, False),
        ("Further randomized studies are needed.", False, True),
        ("This link warrants further investigation.", False, True),
        ("There is a need for high-quality randomised trials.", False, True),
        ("A larger dose was needed in this study.", False, False),
    ],
)
def test_denials_and_filler(sentence, denial, filler):
    assert (denies(sentence), is_filler(sentence)) == (denial, filler)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("How was sleep measured?", True),
        ("what methods were used", True),
        ("How many patients took part?", True),
        ("What is the study design?", True),
        ("Who were the participants?", True),
        ("Is the new method better than the old?", False),
        ("What is the best method of closing a wound?", False),
        ("How long should antibiotics be given?", False),
        ("What were the results?", False),
    ],
)
def test_questions_about_the_methods(question, expected):
    assert asks_for_methods(question) == expected


@pytest.mark.parametrize(
    ("claim", "denial", "question"),
    [
        ("Zinc shortened colds.", "Zinc did not significantly shorten colds.", "Does zinc shorten colds?"),
        ("Our data show that HRT is very safe.", "Overall, HRT was not very safe, alas.", "Is HRT very safe?"),
        ("Tea has an effect on sleep.", "Tea had no effect on sleep.", "Does tea have an effect on sleep?"),
    ],
)
def test_a_claim_and_its_denial_give_the_same_question(claim, denial, question):
    assert question_for(claim, Random(0)) == question_for(denial, Random(0)) == question


@pytest.mark.parametrize("claim", ["Open the door.", "We did not find any.", "The increased risk matters.", ""])
def test_other_sentences_give_none(claim):
    assert question_for(claim, Random(0)) is None


def test_the_right_finding_earns_more_than_its_flipped_twin_or_filler(ask):
    record = {
        "question": "Does zinc shorten colds in adults?",
        "context": "We gave zinc to adults with colds. It made no difference.",
        "answer": "Zinc does not shorten colds in adults.",
    }
    right = "Zinc did not shorten colds."
    worse = ["Zinc did shorten colds.", f"{right} More studies are needed.", f"{right[:-1]} and colds.", ""]
    best, *others = Rewards()([right, *worse], record, ask.answerer.lexicon)
    assert best > max(others)


def test_an_abbreviation_must_be_a_word_of_the_source():
    text = "In Italy, NSAIDs, mRNA and CT did not alter SARS-CoV-2, MI, IL-6 or vitamin D."
    assert new_abbreviations(text, "an nsaid, cts and il6 act on sars-cov-2 in minutes") == {"mrna", "mi"}


@pytest.mark.parametrize(
    ("sentence", "nothing"),
    [
        ("These results suggest that aspirin may reduce strokes.", True),
        ("However, there was no significant association between aspirin and stroke.", True),
        ("Aspirin did not reduce mortality in elderly women.", False),
        ("Aspirin increased bleeding in elderly women.", False),
    ],
)
def test_another_outcome_adds_something_and_a_reversal_does_not(sentence, nothing):
    assert adds_nothing(sentence, "Aspirin reduced stroke in elderly women.") == nothing


def test_claims_to_be_first():
    assert claims_to_be_first("This is the first randomized, controlled trial of zinc.")
    assert not claims_to_be_first("Zinc helped in the first year of life.")


def test_faults():
    answers = [
        "It fell by 12.5% in two trials.",
        "It fell by 12% in all trials.",
        "It fell in three big trials.",
        "Zinc eases pain.",
        "Pain and pain fell, but further work is needed",
    ]
    scores = Faults().compute(
        predictions=answers, questions=["Does zinc ease pain?"] * 5, contexts=["In two trials it fell by 12.5%."] * 5
    )
    expected = {"new_number": 40, "echo": 20, "filler": 20, "stutter": 20, "unfinished": 20}
    assert {name: scores[name] for name in expected} == expected
