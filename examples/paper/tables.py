"""The saved results as Markdown tables. A system that has no result has no row."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, stdev

import numpy as np

from modeling_msg.evaluation.metrics import means_with_intervals
from modeling_msg.evaluation.rouge import ROUGE_TYPES

from .reported import REPORTED
from .systems import ABLATIONS, COVERAGES, HOPS, MSG, SEEDS, SYSTEMS, TABLE_2, UNCHANGED, WITH_ADDITIONS, Result

Results = dict[str, dict[str, Result]]  # by corpus, then by system

_ROUGE = dict(zip(ROUGE_TYPES, ("ROUGE-1", "ROUGE-2", "ROUGE-L", "ROUGE-Lsum"), strict=True))
_RUNS_OF_MSG = [MSG, *(system.name for system in SEEDS)]
_STUDENTS_T = {2: 12.71, 3: 4.30}  # for 95%, by the number of runs
_COMPARISONS = [
    *((corpus, MSG, other) for other in ("LEAD3", "PGN", "QPGN", "MSG (1-Hop)") for corpus in SYSTEMS),
    ("PubMed", "QPGN", "PGN"),
    *(("PubMed", MSG, ablation.name) for ablation in ABLATIONS),
]


def read_results(folder: Path) -> Results:
    files = {corpus: sorted((folder / corpus).glob("*.json")) for corpus in SYSTEMS}
    return {
        corpus: {result["name"]: result for result in (json.loads(path.read_bytes()) for path in paths)}
        for corpus, paths in files.items()
    }


def interval(values: Iterable[float]) -> tuple[float, float, float]:
    """The mean, and the ends of its 95% bootstrap interval."""
    found = means_with_intervals(["mean"], np.array(values)[:, None])
    return found["mean"], *found["mean_interval"]


def tables(results: Results) -> dict[str, str]:
    pubmed = results["PubMed"]
    return {
        "claims": _claims(results),
        "budget": _budget(results),
        **{f"table-2-{corpus.lower()}": _table_2(corpus, own) for corpus, own in results.items()},
        "table-4": _scores("PubMed", pubmed, [MSG, *(system.name for system in ABLATIONS)], [MSG]),
        "seeds": _seeds(pubmed),
        "hops": _scores("PubMed", pubmed, [system.name for system in HOPS], [HOPS[0].name]),
        "duplication": _duplication(pubmed),
        "case": _case(pubmed),
    }


def _budget(results: Results) -> str:
    rows = []
    for corpus, own in results.items():
        if trained := [result for result in own.values() if "cpu_minutes" in result]:
            minutes, sizes = ([result[key] for result in trained] for key in ("cpu_minutes", "parameters"))
            bonus = any(result["span_continuation"] for result in trained if result["name"] != WITH_ADDITIONS)
            rows.append(
                [
                    corpus,
                    f"{len(trained[0]['rouge1']):,}",
                    f"{min(sizes) / 1e6:.1f}–{max(sizes) / 1e6:.1f}M",
                    f"{min(minutes):.1f}–{max(minutes):.1f}",
                    "{PGN:.1f}, {LEAD3:.1f}".format(**own["pilot"]) if "pilot" in own else "",
                    "given" if bonus else "not given",
                ]
            )
    pilot = "Validation ROUGE-1 of PGN and LEAD3"
    return markdown_table(["Corpus", "Test records", "Parameters", "CPU minutes each", pilot, "Span bonus"], rows)


def _table_2(corpus: str, results: dict[str, Result]) -> str:
    return _scores(corpus, results, ["LEAD3", "MMR", *(system.name for system in TABLE_2), UNCHANGED], ["LEAD3", "PGN"])


def _scores(corpus: str, results: dict[str, Result], names: list[str], bases: list[str]) -> str:
    bases, rows = [base for base in bases if base in results], []
    for name in filter(results.__contains__, names):
        ours = ["{:.1f} ({:.1f}–{:.1f})".format(*interval(results[name][kind])) for kind in ROUGE_TYPES]
        theirs = " / ".join("–" if score is None else f"{score:.1f}" for score in REPORTED[corpus].get(name, ()))
        margins = [
            f"{_margin(results[name], results[base])[0]:+.1f}" + _reported_margin(corpus, name, base, " ({:+.1f})")
            if base != name
            else ""
            for base in bases
        ]
        rows.append([name, *ours, theirs, *margins])
    header = ["System", *_ROUGE.values(), "The paper's 1 / 2 / L"]
    return markdown_table([*header, *(f"ROUGE-1 over {base} (the paper's)" for base in bases)], rows)


def _margin(one: Result, other: Result) -> tuple[float, float]:
    """The difference in ROUGE-1, and half the width of its paired interval."""
    margin, low, high = interval(np.subtract(one["rouge1"], other["rouge1"]))
    return margin, (high - low) / 2


def _reported_margin(corpus: str, name: str, base: str, template: str) -> str:
    reported = REPORTED[corpus]
    return template.format(reported[name][0] - reported[base][0]) if name in reported else ""


def _claims(results: Results) -> str:
    """Noise joins the records' sampling error with that of each trained system's seed, as MSG's seeds show it."""
    runs = [mean(results["PubMed"][name]["rouge1"]) for name in _RUNS_OF_MSG if name in results["PubMed"]]
    by_seed, rows = _STUDENTS_T[len(runs)] * stdev(runs) if len(runs) > 1 else 0.0, []
    for corpus, name, other in _COMPARISONS:
        if {name, other} <= results[corpus].keys():
            margin, by_records = _margin(results[corpus][name], results[corpus][other])
            noise = math.hypot(by_records, *[by_seed] * (1 if other == "LEAD3" else 2))
            verdict = "Holds" if margin > noise else "**Fails**" if margin < -noise else "Within noise"
            verdict = verdict if len(runs) > 1 else "None: the other seeds have not run"
            claim = f"MSG loses without its {other[2:]}" if other.startswith("- ") else f"{name} beats {other}"
            theirs = _reported_margin(corpus, name, other, "{:+.1f}")
            rows.append([claim, corpus, theirs, f"{margin:+.1f} ± {noise:.1f}", verdict])
    return markdown_table(["Claim, in ROUGE-1", "On", "The paper's margin", "Ours", "Verdict"], rows)


def _seeds(results: dict[str, Result]) -> str:
    runs = {
        str(seed): [mean(results[name][kind]) for kind in ROUGE_TYPES]
        for seed, name in enumerate(_RUNS_OF_MSG)
        if name in results
    }
    if len(runs) > 1:
        runs["Standard deviation"] = [stdev(scores) for scores in zip(*runs.values(), strict=True)]
    return markdown_table(
        ["Seed", *_ROUGE.values()], [[seed, *(f"{x:.2f}" for x in own)] for seed, own in runs.items()]
    )


def unblocked(results: dict[str, Result]) -> dict[str, Result]:
    """Figure 6's series."""
    series = {label: results[name]["unblocked"] for label, name in COVERAGES.items() if name in results}
    return series | {name: results[name] for name in ["References"] if name in results}


def _duplication(results: dict[str, Result]) -> str:
    rows = [
        [
            label,
            *(f"{share:.1f}" for share in result["duplication"]),
            "" if label == "References" else f"{mean(result['rouge1']):.1f}",
        ]
        for label, result in unblocked(results).items()
    ]
    return markdown_table(["Percent repeated", "1-grams", "2-grams", "3-grams", "4-grams", "ROUGE-1"], rows)


def _case(results: dict[str, Result]) -> str:
    names = ["SD2", "QS", "QPGN", *(system.name for system in HOPS[:3]), WITH_ADDITIONS, UNCHANGED]
    escapes = str.maketrans({mark: f"\\{mark}" for mark in "\\|<>*_[]`"})
    rows = [[name, " ".join(results[name]["case"].translate(escapes).split())] for name in names if name in results]
    return markdown_table(["System", "Answer"], rows)


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
