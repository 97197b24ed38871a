"""What a phase trains on, and what self-critical training does."""

from collections import Counter

import torch
from support import invented_records
from transformers import Seq2SeqTrainingArguments

from modeling_msg.msg_passages import PassageReader
from modeling_msg.training.examples import collate
from modeling_msg.training.lessons import Diet, Lessons
from modeling_msg.training.practice import PracticeTrainer

RECORDS = [
    {"question": "Zinc and colds", "context": "We gave zinc. Colds fell.", "answer": "Zinc shortened bad colds."},
    {"question": "Does tea help?", "context": "We gave tea. Sleep rose.", "answer": "It helps."},
    {"question": "Does rum help?", "context": "We gave rum. Sleep fell.", "answer": "It does not."},
]


def test_an_epoch_shows_each_record_as_often_as_the_diet_says():
    lessons = Lessons(RECORDS, Diet(question_repeats=2, denial_repeats=3), steps=6, batch_size=3, seed="0")
    counts = Counter(lessons[place]["question"] for place in range(len(lessons)))
    assert [counts[record["question"]] for record in RECORDS] == [2, 4, 12]


def test_where_all_are_questions_each_comes_once_before_any_comes_twice():
    assert Diet(question_repeats=8).epoch(RECORDS[1:]) == RECORDS[1:]


def test_variations_change_the_source_and_never_the_answer():
    lessons = Lessons(RECORDS[:1], Diet(made_questions=0.3, varied=True), steps=500, batch_size=1, seed="0")
    shown = [lessons[place] for place in range(500)]
    assert shown[::-1] == [lessons[place] for place in reversed(range(500))]
    assert {record["answer"] for record in shown} == {RECORDS[0]["answer"]}
    assert {"Zinc and colds", "zinc and colds", "Does zinc shorten bad colds?"} < {r["question"] for r in shown}
    assert 25 < sum(record["answer"] in record["context"] for record in shown) < 75


def test_practice_makes_the_rewarded_answers_more_likely(model, tokenizer, tmp_path):
    records, reader = invented_records(8), PassageReader(tokenizer, model.config)

    def share_of_e():
        ids = model.eval().generate(collate(records, reader)["input_ids"], max_length=12)
        return (text := "".join(tokenizer.batch_decode(ids, skip_special_tokens=True))).count("e") / len(text)

    before = share_of_e()
    PracticeTrainer(
        lambda answers, *_: [answer.count("e") / (len(answer) + 1) for answer in answers],
        no_repeat_ngram_size=3,
        model=model,
        args=Seq2SeqTrainingArguments(tmp_path, max_steps=30, remove_unused_columns=False, use_cpu=True),
        data_collator=lambda rows: collate(rows, reader, with_records=True),
        train_dataset=records,
        processing_class=tokenizer,
        optimizers=(torch.optim.Adam(model.parameters(), 0.05), None),
    ).train()
    assert share_of_e() > before + 0.1
