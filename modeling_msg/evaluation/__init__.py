"""Metrics and extractive baselines. They all work offline."""

from .baselines import BASELINES
from .metrics import Duplication, Rouge, rouge_for_trainer

__all__ = ["BASELINES", "Duplication", "Rouge", "rouge_for_trainer"]
