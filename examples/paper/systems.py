"""Every system that the paper reports on, under the paper's name for it."""

import re
from dataclasses import dataclass, field
from typing import Any

from configuration_msg import ADDITIONS
from modeling_msg import MSGForQuestionSummarization
from modeling_msg.training.lessons import Diet

from .baselines import PGN, QPGN, QS, S2SA, S2SMT, SD2, Baseline
from .tasks import MultiTaskDiet

Result = dict[str, Any]  # what was measured of a system, as its file has it

MSG = "MSG (3-Hop)"
WITH_ADDITIONS, UNCHANGED, ORIGINAL_COVERAGE = "MSG with our additions", "MSGConfig()", "original coverage"


@dataclass(frozen=True)
class System:
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    model_class: type[MSGForQuestionSummarization] = MSGForQuestionSummarization
    diet: type[Diet] = Diet
    seed: int = 0


def file_name(name: str) -> str:
    return re.sub(r"\W+", "-", re.sub("^- ", "without ", name).lower()).strip("-")


def _baseline(name: str, model_class: type[Baseline], diet: type[Diet] = Diet) -> System:
    return System(name, model_class.settings, model_class, diet)


BASELINES = [
    _baseline("S2SA", S2SA),
    _baseline("PGN", PGN),
    _baseline("SD2", SD2),
    _baseline("QS", QS),
    _baseline("S2S-MT", S2SMT, MultiTaskDiet),
    _baseline("QPGN", QPGN),
]
HOPS = [System(f"MSG ({hops}-Hop)", {"num_hops": hops}) for hops in range(1, 6)]
SEEDS = [System(f"{MSG}, seed {seed}", seed=seed) for seed in (1, 2)]
ABLATIONS = [
    System("- multi-hop inference", {"num_hops": 0}),
    System("- hops aggregation", {"hop_aggregation": "last"}),
    System("- hops attention", {"hop_aggregation": "mean"}),
    System("- MAR unit", {"later_hops": "attentive"}),
    System("- co-attention", {"sentence_pooling": "mean"}),
    System("- gated attention", {"sentence_gate": "softmax"}),
    System("- question pointer", {"copy_views": ["document"]}),
    System("- MVC loss", {"coverage": "none"}),
]
COVERAGES = {"No coverage": "- MVC loss", "Original coverage": ORIGINAL_COVERAGE, "Multi-view coverage": MSG}
TABLE_2 = [*BASELINES, *HOPS[:3], System(WITH_ADDITIONS, ADDITIONS)]
SYSTEMS = {
    "PubMed": [*TABLE_2, *ABLATIONS, *SEEDS, *HOPS[3:], System(ORIGINAL_COVERAGE, {"coverage": "original"})],
    "WikiHow": TABLE_2,
}
NAMES = ["References", "LEAD3", "MMR", *(system.name for system in SYSTEMS["PubMed"]), UNCHANGED]
