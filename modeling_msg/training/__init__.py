"""Recipes, the run behind `msgqa train`, and calibration."""

from .calibration import calibrate

__all__ = ["calibrate"]
