"""The paper's experiments from end to end, at a few steps each, on invented records."""

import json
import shutil
from dataclasses import replace
from random import Random
from unittest.mock import patch

import pandas as pd
import pytest
from support import ROOT, TINY, invented_records, write_records
from transformers import Seq2SeqTrainer

from examples.paper import __main__ as command
from examples.paper import ratings
from examples.paper.budgets import FULL, SMALL
from examples.paper.corpora import read_corpus
from examples.paper.report import filled
from examples.paper.systems import MSG, NAMES, SYSTEMS
from examples.paper.tables import read_results, tables
from modeling_msg.training.recipes import RECIPES

SIZES = {**TINY, "vocab_size": 330}
QUICK = {"config": SIZES, "batch_size": 4, "num_beams": 2, "answer_words": (2, 4)}


def run(*arguments):
    with (
        patch.object(
            command, "SMALL", replace(SMALL, recipe=replace(SMALL.recipe, **QUICK), steps=2, unchanged_steps=2)
        ),
        patch.dict(RECIPES, paper=replace(RECIPES["paper"], **QUICK)),
    ):
        command.main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_records(
        tmp_path_factory.mktemp("data") / "records.jsonl",
        [r | {"context": f"{r['answer']} {r['context']}"} for r in invented_records(40)],
    )


@pytest.fixture(scope="module")
def output(data, tmp_path_factory):
    run("--pubmed", data, "--output", folder := tmp_path_factory.mktemp("paper"))
    return folder


def test_every_system_is_trained_scored_and_reported(output):
    results = read_results(output / "results")["PubMed"]
    assert results.keys() == {*NAMES, "pilot"}
    assert {len(results[name]["rouge1"]) for name in NAMES} == {4}
    assert results["References"]["rouge1"] == [100] * 4
    assert [sum(hop) for hop in results["MSG (5-Hop)"]["hop_places"]] == [100] * 5
    page = (output / "report.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"| {name} |" not in page and "seed" not in name] == ["original coverage"]
    assert len(list((output / "report").glob("*.png"))) == 3


def test_a_weak_pgn_gives_the_bonus_to_the_systems_with_a_pointer(output):
    results = read_results(output / "results")["PubMed"]
    assert results["pilot"]["PGN"] < results["pilot"]["LEAD3"]
    without = {system.name for system in SYSTEMS["PubMed"] if not results[system.name]["span_continuation"]}
    assert without == {"S2SA", "SD2", "S2S-MT"}


def test_an_interrupted_run_resumes_to_the_same_result(output, data, tmp_path):
    shutil.copytree(output, copy := tmp_path / "copy")
    (copy / "results" / "PubMed" / "qpgn.json").unlink()
    shutil.rmtree(copy / "runs" / "PubMed" / "qpgn" / "checkpoints" / "phase-2")
    with patch.object(Seq2SeqTrainer, "train", autospec=True, side_effect=Seq2SeqTrainer.train) as train:
        run("--pubmed", data, "--output", copy)
    assert train.call_count == 1
    assert (copy / "report.md").read_bytes() == (output / "report.md").read_bytes()


def test_no_system_trains_on_the_test_records(output):
    tested = {row["context"] for row in json.loads((output / "answers" / "PubMed" / "lead3.json").read_bytes())}
    trained = json.loads((output / "runs" / "PubMed" / "training.json").read_bytes())
    assert (len(trained), tested & {record["context"] for record in trained}) == (32, set())


def test_results_of_another_budget_are_never_mixed_in(output, data, capsys):
    with pytest.raises(SystemExit):
        run("--pubmed", data, "--output", output, "--full")
    assert "Choose another --output" in capsys.readouterr().err


def test_the_full_budget_is_the_papers_recipe_on_whole_documents(tmp_path):
    [system] = (system for system in SYSTEMS["WikiHow"] if system.name == MSG)
    recipe = FULL.recipe_for(system, bonus=False)
    assert replace(recipe, config={}) == RECIPES["paper"]
    records = [{**record, "context": "It went on. " * 200} for record in invented_records(60)]
    whole, cut = (read_corpus("WikiHow", write_records(tmp_path / "r.jsonl", records), own) for own in (FULL, SMALL))
    assert list(map(len, (whole.training, whole.validation, whole.test))) == [56, 2, 2]
    assert [len(corpus.test[0]["context"].split()) for corpus in (whole, cut)] == [600, 402]


@pytest.mark.parametrize(("shift", "verdict"), [(3, "Holds"), (1.2, "Within noise"), (-3, "**Fails**")])
def test_a_verdict_allows_for_the_seeds(shift, verdict):
    def result(by):
        scores = [score + by for score in range(20, 40)]
        return {
            "case": "",
            "duplication": [0] * 4,
            **dict.fromkeys(["rouge1", "rouge2", "rougeL", "rougeLsum"], scores),
        }

    pubmed = {"PGN": result(0), MSG: result(shift) | {"unblocked": result(0)}, f"{MSG}, seed 1": result(shift + 0.3)}
    pubmed[f"{MSG}, seed 2"] = result(shift - 0.3)
    assert tables({"PubMed": pubmed, "WikiHow": {}})["claims"].endswith(f"| +4.3 | {shift:+.1f} ± 1.8 | {verdict} |")


def test_the_docs_tables_are_those_of_the_saved_results():
    page = (ROOT / "docs" / "paper.md").read_text(encoding="utf-8")
    made = tables(read_results(ROOT / "examples" / "paper" / "results"))
    assert filled(page, made) == page
    assert all(table in page for table in made.values())


@pytest.fixture
def study(output, tmp_path):
    """A sheet, filled in by rule and not by a person: 5 for MSG and 2 for the others."""
    ratings.make_sheet(output, tmp_path / "study", 3, Random(0))
    sheet, key = pd.read_excel(tmp_path / "study" / "sheet.xlsx"), tmp_path / "study" / "key.json"
    assert sheet.iloc[:, 4:].isna().all().all()
    systems = sheet["item"].map(json.loads(key.read_text()))
    for column in sheet.columns[4:]:
        sheet[column] = 2 + 3 * (systems == MSG)
    return sheet, key, systems


def test_the_rating_sheet_is_blind_and_its_scores_reach_their_systems(study, tmp_path):
    sheet, key, systems = study
    assert not any(name in sheet.to_csv() for name in ratings.RATED)
    assert len({tuple(systems[start : start + 4]) for start in (0, 4, 8)}) > 1
    sheet[::-1].to_csv(tmp_path / "one.csv", index=False, sep=";")
    sheet.replace({5: 4}).to_excel(tmp_path / "two.xlsx", index=False)
    table = ratings.score_sheets(key, [tmp_path / "one.csv", tmp_path / "two.xlsx"])
    assert f"| {MSG} | 4.50 (4.50–4.50) |" in table
    assert "| QS | 2.00 (2.00–2.00) |" in table


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sheet: sheet.replace({5: None}), "from 1 to 5, not ''"),
        (lambda sheet: sheet.replace({5: 6}), "from 1 to 5, not '6'"),
        (lambda sheet: sheet[1:], "each item"),
        (lambda sheet: pd.concat([sheet, sheet[:1]]), "each item"),
    ],
    ids=["blank", "out of range", "missing", "twice"],
)
def test_a_spoilt_sheet_is_refused(study, tmp_path, spoil, message):
    spoil(study[0]).to_csv(tmp_path / "rated.csv", index=False)
    with pytest.raises(ValueError, match=message):
        ratings.score_sheets(study[1], [tmp_path / "rated.csv"])
