"""What a question and a document must be, checked before any work is done."""

import re

MAX_DOCUMENT_WORDS, MAX_DOCUMENT_CHARACTERS = 100_000, 1_000_000
MAX_QUESTION_WORDS, MAX_QUESTION_CHARACTERS = 1_000, 10_000

_ALPHANUMERIC = re.compile(r"[^\W_]")


class UnusableInputError(ValueError):
    """A question or a document that cannot be answered, with the reason."""


def check_question(question: object) -> None:
    check_text("question", question, MAX_QUESTION_WORDS, MAX_QUESTION_CHARACTERS)


def check_document(document: object) -> None:
    check_text("document", document, MAX_DOCUMENT_WORDS, MAX_DOCUMENT_CHARACTERS)


def check_text(name: str, text: object, max_words: int, max_characters: int) -> None:
    if text is None:
        raise UnusableInputError(f"The {name} is missing.")
    if not isinstance(text, str):
        raise UnusableInputError(f"The {name} must be text, not {type(text).__name__}.")
    if len(text) > max_characters:
        raise UnusableInputError(
            f"The {name} has {len(text):,} characters, and the limit is {max_characters:,} ({max_words:,} words)."
        )
    if len(text) > 2 * max_words and (words := len(text.split())) > max_words:
        raise UnusableInputError(f"The {name} has {words:,} words, and the limit is {max_words:,}.")
    if not _ALPHANUMERIC.search(text):
        raise UnusableInputError(f"The {name} is empty: it holds no letter or digit.")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UnusableInputError(f"The {name} is not valid Unicode at character {error.start}.") from None
