"""Train and score each system on one corpus. Work that has a result is not done again."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from filelock import FileLock, Timeout
from transformers import AutoTokenizer, PreTrainedTokenizerBase, set_seed

from configuration_msg import MSGConfig
from modeling_msg import MSGForQuestionSummarization, train_tokenizer
from modeling_msg.data.columns import Record
from modeling_msg.data.records import REFERENCE_COLUMNS
from modeling_msg.data.sentences import split_sentences
from modeling_msg.evaluation import BASELINES as EXTRACTIVE
from modeling_msg.training import calibrate
from modeling_msg.training.folder import RunFolder
from modeling_msg.training.options import Options
from modeling_msg.training.phase import train_phases
from modeling_msg.training.run import new_model, train

from .budgets import Budget
from .case import CASE
from .corpora import Corpus
from .measures import hop_places, scores, write_answers
from .systems import BASELINES, COVERAGES, SYSTEMS, UNCHANGED, Result, System, file_name

_SAVE_STEPS = 500
_VALIDATED = 128  # records for the loss that training logs, and for the answers' tokens per word


class Experiments:
    """Results go to `output/results`, answers to `output/answers`, and checkpoints to `output/runs`."""

    def __init__(self, corpus: Corpus, budget: Budget, embeddings: str | None, output: Path) -> None:
        self.corpus, self.budget, self.embeddings = corpus, budget, embeddings
        self.results, self.answers, self.runs = (output / kind / corpus.name for kind in ("results", "answers", "runs"))
        for folder in (self.results, self.answers, self.runs):
            folder.mkdir(parents=True, exist_ok=True)
        self.device = PartialState(cpu=not torch.accelerator.is_available()).device

    def run(self, names: list[str] | None = None) -> None:
        """Several processes can share the work: each passes over a system that another is busy with."""
        jobs: dict[str, Callable[[], Result]] = {
            "References": lambda: self._scored("References", [record["answer"] for record in self.corpus.test]),
            **{name: partial(self._extract, name) for name in ("LEAD3", "MMR")},
            **{system.name: partial(self._compete, system) for system in SYSTEMS[self.corpus.name]},
        }
        if self.budget.unchanged_steps and self.corpus.name == "PubMed":
            jobs[UNCHANGED] = self._unchanged
        for name in jobs if names is None else filter(jobs.__contains__, names):
            with suppress(Timeout):
                self._once(name, jobs[name], timeout=0)

    def _once(self, name: str, job: Callable[[], Result], timeout: float = -1) -> Result:
        path = self.results / f"{file_name(name)}.json"
        with FileLock(self.runs / f"{path.stem}.lock", timeout):
            if not path.exists():
                print(f"{self.corpus.name}: {name}", flush=True)
                _write(path, {"name": name, **job()})
        return json.loads(path.read_text(encoding="utf-8"))

    @cached_property
    def _tokenizer(self) -> PreTrainedTokenizerBase:
        config, folder = MSGConfig(**self.budget.recipe.config), self.runs / "tokenizer"
        with FileLock(self.runs / "tokenizer.lock"):
            if not folder.exists():
                texts = (record[column] for record in self.corpus.training for column in REFERENCE_COLUMNS)
                draft = folder.with_suffix(".draft")
                train_tokenizer(texts, config.vocab_size, config.max_source_tokens).save_pretrained(draft)
                draft.rename(folder)
        return AutoTokenizer.from_pretrained(folder)

    @cached_property
    def _needs_bonus(self) -> bool:
        """Whether PGN, trained without the span-continuation bonus, stays below LEAD3 on validation data."""

        def pilot() -> Result:
            [pgn], records = (system for system in BASELINES if system.name == "PGN"), self.corpus.validation
            answers = {
                "PGN": write_answers(self._train(pgn, False, "pilot"), self._tokenizer, records),
                "LEAD3": _extracted("LEAD3", records),
            }
            return {name: np.mean(scores(texts, records)["rouge1"]) for name, texts in answers.items()}

        return self.budget.may_add_bonus and (result := self._once("pilot", pilot))["PGN"] < result["LEAD3"]

    def _extract(self, name: str) -> Result:
        return self._scored(name, _extracted(name, self.corpus.test))

    def _compete(self, system: System) -> Result:
        bonus, began = self._needs_bonus, time.process_time()
        model = self._train(system, bonus, file_name(system.name))
        return {
            "cpu_minutes": (time.process_time() - began) / 60,
            **self._measured(system.name, model, self._tokenizer),
        }

    def _unchanged(self) -> Result:
        """As `msgqa train --recipe paper` would, with a tokenizer of its own."""
        if not (source := self.corpus.source):
            source = str(self.runs / "training.json")
            _write(Path(source), self.corpus.training)
        options = Options(source, recipe="paper", embeddings=self.embeddings, max_steps=self.budget.unchanged_steps)
        train(options, folder := self.runs / file_name(UNCHANGED), resume=True)
        model = MSGForQuestionSummarization.from_pretrained(folder).to(self.device)
        return self._measured(UNCHANGED, model, AutoTokenizer.from_pretrained(folder))

    def _train(self, system: System, bonus: bool, folder: str) -> MSGForQuestionSummarization:
        recipe, run, tokenizer = self.budget.recipe_for(system, bonus), RunFolder(self.runs / folder), self._tokenizer
        options = Options(self.corpus.name, max_steps=self.budget.steps, seed=system.seed)
        if not run.is_prepared():
            set_seed(system.seed)
            model = new_model(recipe.model_class, MSGConfig(**recipe.config), tokenizer, self.embeddings)
            run.save_start(model, tokenizer)
            run.mark_prepared({})
        validation = self.corpus.validation[:_VALIDATED]
        model = train_phases(recipe, options, run, self.corpus.training, validation, _SAVE_STEPS)
        calibrate(model, tokenizer, validation, recipe.answer_words)
        return model.to(self.device)

    def _measured(self, name: str, model: MSGForQuestionSummarization, tokenizer: PreTrainedTokenizerBase) -> Result:
        *answers, case = write_answers(model, tokenizer, [*self.corpus.test, CASE])
        result = {
            "parameters": model.num_parameters(),
            "span_continuation": model.config.span_continuation,
            "case": case,
            "hop_places": hop_places(model, tokenizer, self.corpus.test) if model.config.num_hops else [],
            **self._scored(name, answers),
        }
        if name in COVERAGES.values():  # Figure 6 needs a search that is free to repeat itself
            free = write_answers(model, tokenizer, self.corpus.test, no_repeat_ngram_size=0)
            result["unblocked"] = scores(free, self.corpus.test)
        return result

    def _scored(self, name: str, answers: list[str]) -> Result:
        """The texts are saved apart from the scores, because they fall under the corpus's licence."""
        rows = [{**record, "answer": answer} for record, answer in zip(self.corpus.test, answers, strict=True)]
        _write(self.answers / f"{file_name(name)}.json", rows)
        return scores(answers, self.corpus.test)


def _extracted(name: str, records: list[Record]) -> list[str]:
    return [EXTRACTIVE[name](record["question"], split_sentences(record["context"])) for record in records]


def _write(path: Path, data: Any) -> None:
    (draft := path.with_suffix(".draft")).write_text(json.dumps(data, separators=(",", ":")) + "\n", encoding="utf-8")
    draft.replace(path)
