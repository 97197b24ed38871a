"""Where an English sentence ends, as one Oniguruma pattern that the tokenizer carries in its own file.

Each rule matches a sentence's last characters; `\\K` then leaves an empty match just after them.
"""

from tokenizers import Regex, normalizers

# These never end a sentence.
_INNER = r"""e\.g i\.e E\.g I\.e eg ie vs Vs v\.s cf viz Fig Figs fig figs Eq Eqs Ref Refs ref Tab Suppl Vol vol pp
    Dr Drs Mr Mrs Ms Prof St Mt approx Approx ca incl excl subsp var"""
# These end one only before a usual first word.
_DOUBTFUL = r"al etc Inc Ltd Co Corp Jr Sr sp spp resp conc temp \p{Lu} \p{L}\.\p{L}"
_FIRST_WORDS = """A After All Also Although Among An As At Both But By Compared Data During Each For From Furthermore He
    Here However If In It Its Many Moreover Most No Of On One Only Other Our Overall Participants Patients Results She
    Some The Their Then There Therefore These They This Those Three Thus To Two Using We When While With You"""
# After these a capital letter is a name, as in "vitamin D.", and not an initial.
_LETTERED = r"itamin epatitis roup ype hase rade tage lass rotein actor ppendix"
_BEFORE_NUMBER = r"No no Nos nos Nr p Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"


def _any(words: str, template: str = "{}") -> str:
    return "|".join(template.format(word) for word in words.split())


_ABBREVIATION = r"\b{}\."
_CLOSERS = r"""["'”’)\]]{0,3}+;?+"""
_OPENERS = r"""["'“‘(\[¿¡•*-]{0,2}+ ?+"""
_LIST_NUMBER = r"^ ?\d\.|^ ?\d\d\."
_NOT_INNER = rf"(?<!{_any(_INNER, _ABBREVIATION)}|{_LIST_NUMBER})"
_NOT_DOUBTFUL = rf"(?:(?<!{_any(_DOUBTFUL, _ABBREVIATION)}|[.:;] \d\.)|(?<={_any(_LETTERED, '{} [A-Z][.]')}|°[CF]\.))"
_NOT_NUMBERED = rf"(?:(?<!{_any(_BEFORE_NUMBER, _ABBREVIATION)})|(?!\s+\d))"

_AFTER_A_STOP = [
    # Before a capital, a digit, or a term such as "p53" or "mRNA".
    rf"{_NOT_DOUBTFUL}{_NOT_NUMBERED}{_CLOSERS}(?=\s++{_OPENERS}(?:[\p{{Lu}}\d]|\p{{Ll}}{{1,4}}[\p{{Lu}}\d]|\p{{Greek}}))",
    rf"{_CLOSERS}(?=\s++(?:{_any(_FIRST_WORDS)})[\s,])",
    # Before lower case, if the word is too long for an unknown abbreviation.
    rf"(?<=\p{{Ll}}{{4}}\.){_NOT_DOUBTFUL}(?=\s++\p{{L}})",
    # Glued, as in "end.Next", but not "www.Example.com" or "Node.Js".
    r"(?<=\p{Ll}\p{Ll}.|[\d%)].)(?<!www\.)"
    r"(?=\p{Lu}\p{Ll}\p{Ll}|(?:[AI]|A[nst]|B[ey]|[DGNST]o|He|I[fnt]|O[fnr]|We)\b|\p{Lu}{4,}+:)",
]
_RULES = [
    rf"[.!?]{_NOT_INNER}(?:{'|'.join(_AFTER_A_STOP)})",
    r"[。！？](?=\s*+\S)",
    # A single line break is a hard wrap, unless a list item or a section label follows.
    r"\S(?=[ \t\r]*+\n[ \t\r]*+(?:\n\s*+\S|(?:[•*-]|\d\d?[.)]) +\p{Lu}|\p{Lu}[\p{Lu} ]{3,40}:))",
]
SENTENCE_END = rf"(?:{'|'.join(_RULES)})\K"

_MARK_ENDS = normalizers.Replace(Regex(SENTENCE_END), "\0")


def split_sentences(text: str) -> list[str]:
    """The sentences that the tokenizer would mark, without the white space around them."""
    return [sentence for part in _MARK_ENDS.normalize_str(text).split("\0") if (sentence := part.strip())]
