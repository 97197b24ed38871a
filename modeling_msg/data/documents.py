"""One document from a file or from standard input: text, Markdown or PDF."""

import html
import io
import logging
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from ..msg_limits import MAX_DOCUMENT_CHARACTERS
from .records import RECORD_SUFFIXES, citation_format
from .text import decoded_lines

_MAX_PDF_BYTES = 200 * 2**20
_HYPHENATED = re.compile(r"(?<=[a-z]{2})-\n(?=[a-z]{2})")
_FRONT_MATTER = re.compile(r"\A---\s*\n\w+:.*?\n---\s*\n", re.DOTALL)
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|</?[a-zA-Z][^<>]*>", re.DOTALL)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


class Document(NamedTuple):
    text: str
    extracted: bool  # the text is not the file's own characters


def read_document(name: str) -> Document:
    """Plain text keeps its line ends as they are, so that evidence spans count the file's own characters."""
    suffix = Path(name).suffix.lower()
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        is_pdf = (data := file.read(5)) == b"%PDF-"
        limit = _MAX_PDF_BYTES if is_pdf else 4 * MAX_DOCUMENT_CHARACTERS
        data += file.read(limit)
    if len(data) > limit:
        stated = f"{_MAX_PDF_BYTES >> 20} MB" if is_pdf else f"{MAX_DOCUMENT_CHARACTERS:,} characters"
        raise ValueError(f"{name} is longer than the limit of {stated}.")
    if is_pdf:
        return Document(_pdf_text(data, name), True)
    lines = [] if suffix in RECORD_SUFFIXES else list(decoded_lines(io.BytesIO(data), name))
    if suffix in RECORD_SUFFIXES or citation_format(iter(lines)):
        raise ValueError(f"{name} is a file of records, not one document. Put --input before it.")
    if "\0" in (text := "".join(lines)):
        raise ValueError(f"{name} is not text. Save the document as plain text, Markdown or PDF.")
    return Document(_markdown_text(text), True) if suffix in (".md", ".markdown") else Document(text, False)


def _markdown_text(source: str) -> str:
    """What a reader of the rendered page sees, a paragraph for each block."""
    from markdown_it import MarkdownIt

    def text(token: Any) -> str:
        if token.type == "html_block":
            return html.unescape(_TAG.sub("", token.content)).strip()
        if token.type == "inline":
            return "".join(map(text, token.children))
        return "\n" if token.type.endswith("break") else token.content * (token.type not in ("image", "html_inline"))

    blocks = map(text, MarkdownIt().enable("table").parse(_FRONT_MATTER.sub("", source)))
    return "\n\n".join(filter(None, blocks))


def _pdf_text(data: bytes, name: str) -> str:
    try:
        from pypdf import PdfReader
    except ModuleNotFoundError:
        raise ValueError('A PDF needs pypdf. In your clone of the project, run: pip install ".[pdf]"') from None
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    text = ""
    try:
        for page in PdfReader(io.BytesIO(data)).pages:
            if len(text := f"{text}{page.extract_text()}\n") > MAX_DOCUMENT_CHARACTERS:
                break  # it is refused for its length, and the other pages would only delay that
    except Exception as error:  # a damaged file raises whatever the parser runs into
        raise ValueError(f"{name} is damaged or needs a password ({error}).") from None
    if not text.strip():
        raise ValueError(f"{name} holds no text. If it is a scan, run it through text recognition first.")
    return _HYPHENATED.sub("", text).translate(_LIGATURES)
