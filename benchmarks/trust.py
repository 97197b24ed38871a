"""Print the tables of docs/quality.md that `msgqa evaluate` does not: how answers hold up on inputs as users give them.

python benchmarks/trust.py abstracts.parquet --pool many-abstracts.parquet --other-domain wikihow.parquet
"""

import argparse
import random
import re
import textwrap
from itertools import islice
from statistics import mean

import numpy as np
import torch
from measuring import Records, print_table
from transformers import pipeline

from modeling_msg import PRETRAINED
from modeling_msg.data.records import REFERENCE_COLUMNS, read_records
from modeling_msg.data.sentences import split_sentences
from modeling_msg.evaluation.baselines import mmr
from modeling_msg.evaluation.rouge import rouge
from modeling_msg.msg_answering import KINDS
from modeling_msg.msg_terms import terms

# A broad question, and what a title on its topic holds.
TOPICS = {
    "What works for people with asthma?": ("asthma",),
    "Can telemedicine replace a visit to the doctor?": ("telemedicine|telehealth",),
    "Is vitamin D good for you?": ("vitamin d",),
    "How can recovery after a stroke be improved?": ("stroke", "rehabilitation|recovery"),
    "What puts teenagers at risk of suicide?": ("suicid", "adolescen|youth"),
    "Does losing weight help the knees?": ("knee", "weight|obes|body mass"),
    "What can be done about chronic back pain?": ("low back pain",),
    "Is coffee bad for you?": ("coffee|caffeine",),
    "How does lack of sleep affect students?": ("sleep", "student"),
    "Which treatments slow down dementia?": ("dementia|alzheimer", "treat|therap"),
}
METHODS_QUESTIONS = ["How was the study done?", "What methods were used?", "How many participants were included?"]


def rouge1(texts: list[str], records: Records) -> str:
    return f"{100 * mean(rouge(text, r['answer'])[0] for text, r in zip(texts, records, strict=True)):.1f}"


def answers(results: list[dict]) -> list[str]:
    return [result["answer"] for result in results]


def percent(flags: list[bool]) -> str:
    return f"{mean(flags):.1%}"


def labelled(document: str) -> str:
    sentences = split_sentences(document)
    for label, place in (("RESULTS", len(sentences) // 2), ("METHODS", len(sentences) // 4), ("BACKGROUND", 0)):
        sentences[place] = f"{label}: {sentences[place]}"
    return " ".join(sentences)


def forms(records: Records) -> None:
    changes = {
        "Clean": lambda r: {},
        "The question in lower case": lambda r: {"question": r["question"].lower()},
        "The question without its mark": lambda r: {"question": r["question"].replace("?", "")},
        "The document hard-wrapped": lambda r: {"context": textwrap.fill(r["context"], 70, break_on_hyphens=False)},
        "The document with section labels": lambda r: {"context": labelled(r["context"])},
        "The whole abstract, conclusion included": lambda r: {"context": f"{r['context']} {r['answer']}"},
    }
    rows = [
        [name, rouge1(answers(ask([r | change(r) for r in records])), records), ""] for name, change in changes.items()
    ]
    rows.append(["Its last sentence, quoted", rouge1([split_sentences(r["answer"])[-1] for r in records], records), ""])
    for name, separator in (("as paragraphs", "\n\n"), ("run together", " ")):
        documents, starts = [], []
        for record in records:
            others = [other["context"] for other in rng.sample(records, 21) if other is not record][:20]
            place = rng.randint(0, len(others))
            documents.append(separator.join([*others[:place], record["context"], *others[place:]]))
            starts.append(len(separator.join([*others[:place], ""])))
        results = ask(question=[r["question"] for r in records], context=documents)
        inside = [
            all(start <= sentence["start"] < start + len(record["context"]) for sentence in result["evidence"])
            for record, result, start in zip(records, results, starts, strict=True)
            if result["evidence"]
        ]
        rows.append([f"Among 20 other abstracts, {name}", rouge1(answers(results), records), percent(inside)])
    print_table(["Input", "ROUGE-1", "All evidence inside the abstract"], rows)


def mismatches(records: Records) -> None:
    """The most similar document is the nearest to a record's own, by the cosine of their terms' inverse frequencies."""
    numbers: dict[str, int] = {}
    held = [[numbers.setdefault(term, len(numbers)) for term in terms(r["context"])] for r in records]
    vectors = np.zeros((len(records), len(numbers)), dtype=np.float32)
    for vector, own in zip(vectors, held, strict=True):
        vector[own] = 1
    vectors *= np.log(len(records) / vectors.sum(axis=0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    shuffled = rng.sample(records, len(records))
    pairings = {
        "Another question's": zip(shuffled, shuffled[1:] + shuffled[:1], strict=True),
        "The most similar other": [
            (r, records[i])
            for r, i in zip(records, (vectors @ vectors.T - np.eye(len(records))).argmax(1), strict=True)
        ],
    }
    rows = []
    for name, pairs in pairings.items():
        results = ask([{**record, "context": other["context"]} for record, other in pairs])
        rows.append([name, percent([result["kind"] == "declined" for result in results])])
    print_table(["Document", "Declined"], rows)


@torch.inference_mode()
def evidence(records: Records) -> None:
    def log_likelihood(record: dict, sentences: list[str], answer: str) -> float:
        batch = ask.tokenizer(
            record["question"], " ".join(sentences), text_target=answer, truncation=True, return_tensors="pt"
        )
        return -ask.model(**batch, return_logits=False).nll_loss.item() * batch["labels"].shape[1]

    kept, tops, alike, drops = [], [], [], []
    for record, result in zip(records, ask(records, num_evidence=1000), strict=True):
        if result["kind"] == "generated" and len(result["evidence"]) > 1:
            sentences = [sentence["text"] for sentence in sorted(result["evidence"], key=lambda s: s["start"])]
            kept.append(record)
            tops.append(result["evidence"][0]["text"])
            alike.append(mmr(record["question"], sentences, count=1))
            whole, *without = (
                log_likelihood(record, [text for text in sentences if text != removed], result["answer"])
                for removed in (None, tops[-1], rng.choice(sentences))
            )
            drops.append(whole - np.array(without))
    top_drop, random_drop = (f"{drop:.1f}" for drop in np.mean(drops, axis=0))
    rows = [["The top evidence", rouge1(tops, kept), top_drop], ["The most like the question", rouge1(alike, kept), ""]]
    header = ["Sentence", "ROUGE-1 against the reference", "Fall in the answer's log-likelihood without it"]
    print_table(header, [*rows, ["A random one", "", random_drop]])


def topics(pool: Records) -> None:
    chosen = {
        question: [r["context"] for r in pool if all(re.search(sign, r["question"].lower()) for sign in signs)][:50]
        for question, signs in TOPICS.items()
    }
    rows = []
    for question, own in chosen.items():
        others = [text for other, texts in chosen.items() if other != question for text in texts]
        on, off = ask(question=question, context=own), ask(question=question, context=others)
        order = np.sign([[one["relevance"] - other["relevance"] for other in off] for one in on])
        answered = percent([result["kind"] != "declined" for result in on])
        rows.append([question, str(len(own)), answered, f"{(order.mean() + 1) / 2:.1%}"])
    print_table(["Question", "Abstracts", "Answered", "Ranked above another topic's"], rows)


def methods(pool: Records) -> None:
    """Some abstracts keep ".," between their sections. Of exactly three, the second is the methods."""
    marked = (re.split(r"\., (?=[A-Z0-9])", r["context"][:-1]) for r in pool if r["context"].endswith(".,"))
    sections = [parts for parts in marked if len(parts) == 3][:300]
    rows = []
    for question in METHODS_QUESTIONS:
        results = ask(question=question, context=[". ".join(parts) for parts in sections])
        hits = [
            bool(result["evidence"]) and len(first) < result["evidence"][0]["start"] < len(first) + len(second)
            for result, (first, second, _) in zip(results, sections, strict=True)
        ]
        rows.append([question, percent(hits)])
    print_table([f"Question, of {len(sections)} abstracts", "Answered from the methods section"], rows)


def other_domain(records: Records) -> None:
    results = ask(records)
    openings = [
        " ".join(record["context"].split()[: len(answer.split())])
        for record, answer in zip(records, answers(results), strict=True)
    ]
    kinds = [percent([result["kind"] == kind for result in results]) for kind in KINDS]
    header = ["Generated", "Quoted", "Declined", "ROUGE-1", "The opening words, as many"]
    print_table(header, [[*kinds, rouge1(answers(results), records), rouge1(openings, records)]])


def read(source: str, limit: int | None = None) -> Records:
    records = islice(read_records(source, None, REFERENCE_COLUMNS), limit)
    return [{name: r[name] for name in REFERENCE_COLUMNS} for r in records if all(map(r.get, REFERENCE_COLUMNS))]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("records", nargs="?", help="abstracts without their conclusion, which is the answer")
parser.add_argument("--pool", nargs="+", help="many abstracts with their titles, for broad questions and the methods")
parser.add_argument("--other-domain", help="records unlike those that the model was trained on")
parser.add_argument("--model", default=PRETRAINED)
parser.add_argument("--limit", type=int, help="use only the first records of `records` and of `--other-domain`")
arguments = parser.parse_args()
ask, rng = pipeline("question-summarization", model=arguments.model), random.Random(0)

if arguments.records:
    for table in (forms, mismatches, evidence):
        table(read(arguments.records, arguments.limit))
if arguments.pool:
    pooled = [record for source in arguments.pool for record in read(source)]
    topics(pooled)
    methods(pooled)
if arguments.other_domain:
    other_domain(read(arguments.other_domain, arguments.limit))
