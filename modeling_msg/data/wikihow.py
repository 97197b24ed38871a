"""WikiHow's CSV (Koupaee and Wang, 2018), in which commas part the steps and a title ends in its method's number."""

import re
from typing import Any

WIKIHOW_COLUMNS = {"question": "title", "context": "text", "answer": "headline"}

# A number that could be a name's, as in "MP3" or "Excel 2007", stays.
_METHOD_NUMBER = re.compile(r"""(?:(?<=[a-z)"'?!.])\d\d?|(?<=[A-Z]{3})\d|(?<=[A-Z]\d)\d|(?<= (?:19|20)\d\d)\d)$""")
_SEPARATORS = re.compile(r"[,;\s]{2,}|,")
_SENTENCE_END = re.compile(r"""(?<!e\.g)(?<!i\.e)(?<!etc)[.!?]["')]?$""")


def read_wikihow(record: dict[str, Any]) -> dict[str, str]:
    texts = {role: record[role] for role in WIKIHOW_COLUMNS if isinstance(record[role], str)}
    return {
        role: _METHOD_NUMBER.sub("", text.strip()) if role == "question" else _without_stray_commas(text)
        for role, text in texts.items()
    }


def _without_stray_commas(text: str) -> str:
    def between_steps(match: re.Match[str]) -> str:
        run, after = match[0], text[match.end() : match.end() + 1]
        ends_sentence = _SENTENCE_END.search(text, max(0, match.start() - 2), match.start()) and not after.islower()
        return "\n\n" if "," in run and ("\n" in run or run.count(",") > 1 or ends_sentence) else run

    return _SEPARATORS.sub(between_steps, text).strip(",; \t\r\n")
