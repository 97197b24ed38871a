"""An answer as HTML: each word coloured by its view, and each hop's evidence marked in the document (Figure 1)."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from typing import Any

from ..msg_answering import Answer
from ..msg_evidence import Evidence

_VIEWS = {
    "vocabulary": "from the vocabulary",
    "question": "copied from the question",
    "document": "copied from the document",
}
_KINDS = {"generated": "Answer", "quoted": "Answer, quoted from the document", "declined": "No answer"}
_HOP_STYLES = 3
_SCORE_LEGEND = "<span>% is how much the answer drew on a sentence</span>"
CAUTION = "Answers can be wrong: check them against the evidence. They are not medical advice."

PAGE = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    '<title>{title}</title><body style="max-width: 52rem; margin: 2rem auto; padding: 0 1rem">{body}</body></html>'
)
STYLE = files(__package__).joinpath("view.css").read_text(encoding="utf-8")


@dataclass
class AnswerView:
    """Displays itself in a notebook. `result` is the pipeline's, with `return_views=True`."""

    question: str
    document: str
    result: Answer

    def _repr_html_(self) -> str:
        """A fragment with its own style sheet and no script."""
        result = self.result
        words = ((word["start"], word["end"], _word_tag(word["view"]), "</span>") for word in result.get("views", []))
        views = {word["view"] for word in result.get("views", [])}
        hops = sorted({sentence["hop"] for sentence in result["evidence"]})
        view_legend = "".join(f"{_word_tag(view)}{label}</span>" for view, label in _VIEWS.items()) if views else ""
        hop_legend = "".join(f'<mark class="{_hop_class(hop)}">{_hop_name(hop)}</mark>' for hop in hops)
        return (
            f'<style>{STYLE}</style><div class="msg-view mathjax_ignore tex2jax_ignore">'
            f'<h3>Question</h3><p class="msg-asked">{as_text(self.question)}</p>'
            f"<h3>{_KINDS[result['kind']]} <small>relevance {result['relevance']:.2f}</small></h3>"
            f'<p class="msg-answer">{_marked(result["answer"], 0, len(result["answer"]), words)}</p>'
            f'<p class="msg-legend">{view_legend}</p>'
            f'<h3>Document and evidence</h3><p class="msg-source">{self._document()}</p>'
            f'<p class="msg-legend">{hop_legend}{_SCORE_LEGEND if hops else ""}</p>'
            f'<p class="msg-caution">{CAUTION}</p>'
            "</div>"
        )

    def page(self) -> str:
        """A whole page, which loads nothing else."""
        return PAGE.format(title=as_text(self.question), body=self._repr_html_())

    def _document(self) -> str:
        """The passages that were read, and a note in place of each stretch that was not."""
        evidence = sorted(self.result["evidence"], key=lambda sentence: sentence["start"])
        marks = [(sentence["start"], sentence["end"], _evidence_tag(sentence), "</mark>") for sentence in evidence]
        parts, shown = [], 0
        for passage in [*self.result["passages"], {"start": len(self.document), "end": len(self.document)}]:
            start, end = passage["start"], passage["end"]
            if skipped := len(self.document[shown:start].split()):
                parts.append(f'<span class="msg-gap">{skipped:,} words not read</span>')
            parts.append(_marked(self.document, start, end, (mark for mark in marks if start <= mark[0] < end)))
            shown = end
        return "".join(parts)


def explain(ask: Any, question: str, context: str, **options: Any) -> AnswerView:
    """Answer with the `question-summarization` pipeline `ask`, and return the view of that answer."""
    return AnswerView(question, context, ask(question=question, context=context, return_views=True, **options))


def _marked(text: str, start: int, end: int, marks: Iterable[tuple[int, int, str, str]]) -> str:
    """`text[start:end]`, escaped, with each mark's two tags around its span."""
    parts = []
    for first, last, opening, closing in marks:
        parts += [as_text(text[start:first]), opening, as_text(text[first:last]), closing]
        start = last
    return "".join([*parts, as_text(text[start:end])])


def as_text(text: str) -> str:
    # Gradio and notebooks would read "${", "{{" and "$" as templates or mathematics.
    return escape(text).replace("$", "&#36;").replace("{", "&#123;").replace("`", "&#96;")


def _word_tag(view: str) -> str:
    return f'<span class="msg-{view}" title="{_VIEWS[view]}">'


def _evidence_tag(sentence: Evidence) -> str:
    hop = sentence["hop"]
    return f'<mark class="{_hop_class(hop)}" data-note="{_hop_name(hop)}, {sentence["score"]:.0%}">'


def _hop_class(hop: int) -> str:
    return f"msg-hop-{(max(hop, 1) - 1) % _HOP_STYLES + 1}"


def _hop_name(hop: int) -> str:
    return f"hop {hop}" if hop else "evidence"
