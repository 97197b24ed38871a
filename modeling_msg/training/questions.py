"""Make a yes/no question from an answer's first claim, with any negation taken out.

"Zinc did not shorten colds" and "Zinc shortened colds" both give "Does zinc shorten colds?", so a model that is trained
on such questions can learn which it is only from the document.
"""

import re
from random import Random

from ..data.sentences import split_sentences
from ..msg_claims import denies

_LEAD_IN = re.compile(
    r"^.{0,70}?\b(?:suggest|indicate|show|demonstrate|conclude|found|confirm|reveal|evidence)\w* that,? "
    r"|^(?:In|Overall|Taken|Among|Based|Although|Despite|Compared|For|According|When|After)\b[^,]{0,90}, "
)
_HEDGE = re.compile(r" (?:statistically|significantly|markedly|clearly|also|(?:appear|seem)(?:s|ed)? to(?! be))\b")
_AUXILIARIES = {
    **dict.fromkeys(("is", "was", "may be", "might be", "appears to be", "seems to be"), "Is"),
    **dict.fromkeys(("are", "were", "appear to be", "seem to be"), "Are"),
    **dict.fromkeys(("does", "did", "may", "might", "failed to", "fails to"), "Does"),
    **dict.fromkeys(("can", "could", "cannot"), "Can"),
    **{"do": "Do", "should": "Should"},
}
_VERBS = re.findall(
    r"\w+",
    """affect alter attenuate cause contribute correlate decrease differ enhance facilitate impair improve increase
    induce influence inhibit lower offer predict prevent produce prolong promote protect provide reduce result shorten
    suppress worsen""",
)
_FORMS = {
    **{form: verb for verb in _VERBS for form in (f"{verb}s", f"{verb}es", f"{verb.removesuffix('e')}ed")},
    **{"has": "have", "have": "have", "had": "have", "plays": "play", "leads": "lead", "led": "lead"},
}
_CLAIM = re.compile(
    rf"(?P<subject>(?:[^\s,;:]+ ){{1,14}}?)"
    rf"(?P<verb>{'|'.join(sorted([*_AUXILIARIES, *_FORMS], key=len, reverse=True))})(?: not)? (?P<rest>[^,;:(]+)"
)
_NO_SUBJECT = re.compile(
    r"(?:we|our|this|these|it|they|in|although|while)\b|(?:.* )?(?:that|which|who|and|of|with|an?|the|in|to|for) $",
    re.IGNORECASE,
)
_NEXT_CLAUSE = re.compile(r" (?:but|although|while|whereas|which|because|and (?:is|are|was|were|may|can|should))\b")
_PHRASE_START = re.compile(r" (?:in|among|for|after|during|by|through|compared|when|at|and) ")
_OTHER_DIRECTION = {"increase": "reduce", "reduce": "increase", "decrease": "increase", "improve": "affect"}
_MISLEADING = 0.2  # the share of such verbs that are swapped, so that a question's verb is no safe bet either


def starts_with_denial(answer: str) -> bool:
    return any(map(denies, split_sentences(answer)[:1]))


def question_for(claim: str, rng: Random) -> str | None:
    """A question that `claim` answers, or `None` if its wording is not one that the rules know."""
    match = _CLAIM.match(_HEDGE.sub("", _LEAD_IN.sub("", claim)).rstrip("."))
    if not match or _NO_SUBJECT.match(match["subject"]) or match["rest"].startswith("been "):
        return None
    subject, verb, rest = match["subject"], match["verb"], _NEXT_CLAUSE.split(match["rest"])[0].strip()
    rest = re.sub(r"^(?:no|little) (?:significant )?(?=(evidence)?)", lambda found: "" if found[1] else "a ", rest)
    if verb in _FORMS:
        rest = f"{_FORMS[verb]} {rest}"
    # Real questions are shorter than their answers.
    ends = [found.start() for found in _PHRASE_START.finditer(rest) if rest.count(" ", 0, found.start()) >= 2]
    first, _, others = rest[: rng.choice([*ends, len(rest)][:2])].partition(" ")
    if rng.random() < _MISLEADING:
        first = _OTHER_DIRECTION.get(first, first)
    if subject.split()[0][1:].islower() or subject.startswith("A "):
        subject = subject[0].lower() + subject[1:]
    question = f"{_AUXILIARIES.get(verb, 'Does')} {subject}{first} {others}".strip() + "?"
    return None if denies(question) or not others else re.sub(r" a (?=[aeiou])", " an ", question)
