"""Answers that need no model. Each takes the question and the document's sentences."""

from collections.abc import Callable

from .rouge import words


def lead3(question: str, sentences: list[str]) -> str:
    return " ".join(sentences[:3])


def mmr(question: str, sentences: list[str], count: int = 3, question_share: float = 0.7) -> str:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998), by the cosine between sets of words."""
    asked, held = set(words(question)), [set(words(sentence)) for sentence in sentences]
    relevance = {number: _cosine(asked, own) for number, own in enumerate(held)}
    redundancy = dict.fromkeys(relevance, 0.0)
    chosen: list[int] = []
    while redundancy and len(chosen) < count:
        best = max(redundancy, key=lambda i: question_share * relevance[i] - (1 - question_share) * redundancy[i])
        chosen.append(best)
        redundancy = {i: max(most, _cosine(held[i], held[best])) for i, most in redundancy.items() if i != best}
    return " ".join(sentences[number] for number in sorted(chosen))


def echo(question: str, sentences: list[str]) -> str:
    """The question, then the first sentence. It answers nothing, and so shows how little ROUGE alone proves."""
    return f"{question} {sentences[0]}"


def _cosine(one: set[str], other: set[str]) -> float:
    return len(one & other) / ((len(one) * len(other)) ** 0.5 or 1)


BASELINES: dict[str, Callable[[str, list[str]], str]] = {"LEAD3": lead3, "MMR": mmr, "Echo": echo}
