"""The commands of `msgqa`, and the view of an answer that the demo, `--html` and notebooks share."""

from .view import AnswerView, explain

__all__ = ["AnswerView", "explain"]
