"""Metrics and extractive baselines. All but `Agreement`, which downloads its judge, work offline."""

from .baselines import BASELINES
from .judge import Agreement
from .metrics import Duplication, Faults, Rouge, rouge_for_trainer

__all__ = ["BASELINES", "Agreement", "Duplication", "Faults", "Rouge", "rouge_for_trainer"]
