"""What kind of thing an English sentence says or asks, by its wording."""

import re

from .msg_terms import holds, question_terms, terms

_DENIAL = re.compile(
    r"\b(?:(?-i:[Nn]o)|not(?! only)|neither|nor|cannot|fail(?:s|ed)? to"
    r"|un(?:related|likely|changed|affected|necessary|reliable)"
    r"|in(?:effective|sufficient|significant)|non-?significant|little|similar|comparable|equivalent|equally)\b|n['’]t\b",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"\b(?:further|future|more|additional|larger?)\b(?:,? [\w-]+){0,4},? "
    r"(?:stud(?:y|ies)|research|trials?|investigations?|work|RCTs)\b(?:[^.]*\b(?:needed|required|warranted|necessary"
    r"|should|must|recommended)\b)|\b(?:needs?|needed|requires?|warrants?|deserves?|merits?)(?: for| in| to be)? "
    r"(?:further|future|more|additional) (?:[\w-]+ ){0,2}(?:stud|research|trial|investigat|evaluat|explor)"
    r"|\bneed for (?:[\w-]+,? ){0,6}(?:studies|research|trials|RCTs)\b",
    re.IGNORECASE,
)

# "pain and pain", "the the".
_STUTTER = re.compile(r"(?<![\w-])([^\W\d_]{2,}(?: [\w-]+){0,3})(?:,? (?:and|or) |,? )\1(?![\w-])", re.IGNORECASE)
# "pain of chronic pain".
_CIRCLE = re.compile(r"\b([a-z]{5,}) (?:of|in|for|with|by) (?:[\w-]+ ){0,2}\1\b")
_NUMBER = re.compile(
    r"[0-9]+(?:[.,][0-9]+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]+teen|twenty|thirty"
    r"|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand|million|half|twice)\b"
)
_ABBREVIATION = re.compile(r"\b\w*[A-Z]\w*[A-Z]\w*?(?=s?\b)")
_PRIORITY = re.compile(r"\bfirst (?:time|(?:[\w-]+,? ){0,3}(?:study|report|trial))\b|\bthe first to\b")
# Words for how a claim is made, and not for what it is about.
_MANNER = re.compile(
    r"(?:suggest|indicate|show|demonstrate|appear|seem|influence|association)(?:s|e?d)?"
    r"|no|may|might|our|data|present|significant(?:ly)?|however|therefore|thus|also|overall"
)
_COMPARATIVE = re.compile(r"\b(?:higher|lower|greater|better|worse|superior|inferior|longer|shorter|fewer|less)\b")

_DONE = (
    "administered|allocated|analy[sz]ed|assessed|assigned|collected|conducted|designed|done|enrolled|evaluated|examined"
    "|followed|included|interviewed|measured|performed|randomi[sz]ed|recorded|recruited|reviewed|searched|selected"
    "|studied|surveyed|tested|used"
)
_STUDY = "(?:the|this|that) (?:authors?|researchers|investigators|study|trial|paper|review|experiment)"
_METHODS_QUESTION = re.compile(
    rf"\s*(?:(?:how|where|when|who|what|which)\b.*\b(?:was|were)\b.*\b(?:{_DONE}|carried out)\b"
    rf"|how (?:many|long|large|big) (?:\w+ ){{0,3}}(?:was|were|did|took|participated)\b"
    rf"|(?:how|where|when) did (?:they|{_STUDY})\b"
    rf"|(?:what|which|who)\b.* did (?:they|{_STUDY}) (?:use|do|measure|study|recruit|include|enrol)"
    r"|who (?:took part|participated|(?:are|were) the (?:participants|patients|subjects))"
    r"|(?:(?:what|which) (?:is|are|was|were)|describe|summari[sz]e) (?:the|its|their) (?:stud(?:y|y's) )?"
    rf"(?:methods?|methodology|design|sample size|population)(?: used)?(?: (?:of|in) {_STUDY})?\W*$"
    r"|what (?:kind|type|sort) of (?:study|trial) (?:is|was) (?:this|it)\b)",
    re.IGNORECASE,
)
_COUNT_QUESTION = re.compile(r"\b(?:how (?:many|long|large|big)|sample size|who)\b", re.IGNORECASE)
_METHOD_CUES = [
    re.compile(rf"\b(?:we|was|were) (?:\w+ly )?(?:{_DONE}|carried out)\b(?! whether)", re.IGNORECASE),
    re.compile(r"\b(?:randoml?[iy]|(?:retro|pro)spective|cross-sectional|cohort|double-blind|case-control)", re.I),
    re.compile(r"\b(?:using|questionnaire|underwent|consecutive|database)", re.IGNORECASE),
]
_COUNT_CUE = re.compile(r"\b(?:n ?= ?\d|\d+ (?:[a-z-]+ ){0,2}(?:[a-z]+s|children|women|men|people|mice)\b)")
_AIM_CUE = re.compile(r"\b(?:aim|objective|purpose|whether)|^To\b", re.IGNORECASE)
_FINDING_CUE = re.compile(
    r"\b(?:significantly|suggests? that|conclu|associated with|odds ratio|p ?[<=>])", re.IGNORECASE
)


def denies(sentence: str) -> bool:
    """Whether it says that something is not so, or that two things do not differ."""
    return bool(_DENIAL.search(sentence))


def is_filler(text: str) -> bool:
    """Whether it calls for more research."""
    return bool(_FILLER.search(text))


def is_echo(answer: str, question: str) -> bool:
    """Whether it only says the question again: it denies nothing, and brings fewer than two words of its own."""
    folded = question.casefold()
    return not denies(answer) and sum(not holds(folded, term) for term in terms(answer)) < 2


def stutters(text: str) -> list[str]:
    return [match[0].casefold() for match in _STUTTER.finditer(text)]


def circles(text: str) -> list[str]:
    return [match[0] for match in _CIRCLE.finditer(text.casefold())]


def new_numbers(text: str, folded_source: str) -> set[str]:
    """The numbers, in digits or in words, that a text has and its source lacks."""
    numbers = set(_NUMBER.findall(text.casefold()))
    return numbers and numbers - set(_NUMBER.findall(folded_source))


def comparatives(text: str) -> list[str]:
    return _COMPARATIVE.findall(text.casefold())


def new_abbreviations(text: str, folded_source: str) -> set[str]:
    """Its words with two capitals or more that are not words of the source, in the singular or the plural."""
    found = {word.casefold() for word in _ABBREVIATION.findall(text)}
    return {word for word in found if not re.search(rf"\b{word}(?:s|\d*)\b", folded_source)}


def claims_to_be_first(text: str) -> list[str]:
    return _PRIORITY.findall(text.casefold())


def adds_nothing(sentence: str, earlier: str) -> bool:
    """Whether it names nothing that the earlier text does not. It then says the same again, or the opposite."""
    folded = earlier.casefold()
    return all(_MANNER.fullmatch(term) or holds(folded, term) for term in question_terms(sentence))


def asks_for_methods(question: str) -> bool:
    """Whether it asks how a study was done, and not what was found."""
    return bool(_METHODS_QUESTION.match(question))


def asks_for_count(question: str) -> bool:
    return bool(_COUNT_QUESTION.search(question))


def states_aim(sentence: str) -> bool:
    return bool(_AIM_CUE.search(sentence))


def reports_finding(sentence: str) -> bool:
    return bool(_FINDING_CUE.search(sentence)) and not states_aim(sentence)


def method_cues(sentence: str, with_count: bool) -> int:
    """How many signs there are that it describes methods, less two for a sign of an aim or a result."""
    cues = sum(bool(cue.search(sentence)) for cue in _METHOD_CUES) + 2 * (
        with_count and bool(_COUNT_CUE.search(sentence))
    )
    return cues - 2 * bool(states_aim(sentence) or _FINDING_CUE.search(sentence) or "%" in sentence)
