"""Metrics and extractive baselines. All but `Agreement`, which downloads its judge, work offline."""

from .baselines import BASELINES
from .judge import Agreement
from .metrics import Duplication, Rouge, rouge_for_trainer

__all__ = ["BASELINES", "Agreement", "Duplication", "Rouge", "rouge_for_trainer"]
