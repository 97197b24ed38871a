import random

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from transformers import EvalPrediction

from modeling_msg.evaluation import BASELINES, Duplication, Rouge, rouge_for_trainer
from modeling_msg.evaluation.rouge import ROUGE_TYPES, rouge


def test_scores_equal_those_of_rouge_score_with_sentences_on_lines():
    rng, scorer = random.Random(0), RougeScorer(ROUGE_TYPES, use_stemmer=True)
    words = ["the", "pain", "pains", "fell", "falling", "was", "β2", "10.5", "dose-related", "rats"]
    for _ in range(500):
        pair = [
            [" ".join(["It", *rng.choices(words, k=rng.randint(0, 30)), "ended."]) for _ in range(rng.randint(0, 4))]
            for _ in range(2)
        ]
        expected = scorer.score("\n".join(pair[1]), "\n".join(pair[0]))
        assert rouge(*map(" ".join, pair)) == pytest.approx([expected[name].fmeasure for name in ROUGE_TYPES])


def test_lsum_needs_no_newlines():
    scores = Rouge().compute(predictions=["Cats sleep. Dogs bark."], references=["Dogs bark. Cats sleep."])
    assert (scores["rougeL"], scores["rougeLsum"]) == (50, 100)


def test_the_interval_is_that_of_the_mean():
    scores = Rouge().compute(predictions=["yes", "no"] * 200, references=["yes"] * 400)
    assert scores["rouge1"] == 50
    assert scores["rouge1_interval"] == pytest.approx([50 - 1.96 * 2.5, 50 + 1.96 * 2.5], abs=0.7)


def test_duplication():
    shares = Duplication().compute(predictions=["a b a b a", "a", ""])
    assert list(shares.values()) == pytest.approx([100 * 3 / 6, 100 * 2 / 4, 100 / 3, 0])


def test_trainers_padding_is_taken(tokenizer):
    ids = tokenizer.encode("Zinc reduces back pain.")
    results = EvalPrediction(np.array([[0, *ids, 1, -100]]), np.array([[*ids, -100]]))
    assert rouge_for_trainer(tokenizer)(results) == dict.fromkeys(ROUGE_TYPES, 100)


def test_baselines():
    sentences = ["It rained.", "Zinc eased pain.", "Zinc eased pain.", "Pain fell in rats.", "Mice got zinc."]
    answers = {name: baseline("Zinc or pain?", sentences) for name, baseline in BASELINES.items()}
    assert answers["LEAD3"] == "It rained. Zinc eased pain. Zinc eased pain."
    assert answers["Echo"] == "Zinc or pain? It rained."
    assert BASELINES["MMR"]("Zinc or pain?", sentences, 2, 0.5) == "It rained. Zinc eased pain."
    assert "rained" not in answers["MMR"]
