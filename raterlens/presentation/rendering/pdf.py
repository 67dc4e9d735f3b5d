"""The PDF renderer of documents. Typst receives all text as JSON data, so it never parses it as markup."""

import json
import re
import threading
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import typst

from raterlens.errors import InputError
from raterlens.language import _, get_language
from raterlens.presentation.rendering.blocks import Document, Letterhead

# The template is imported from disk, because a Compiler parses in-memory files again for every document.
TEMPLATE_DIRECTORY = Path(__file__).parent
DOCUMENT_PAGE = b"""
#import "document.typ": draw-document
#let logo = bytes(json("logo.json"))
#draw-document(json("document.json"), if logo.len() > 0 { logo })
"""
# An archival format, in which a character without a font is an error instead of an empty box.
PDF_STANDARD: Any = "a-2b"
# Typst's built-in font covers all other characters.
NON_LATIN1_PATTERN = re.compile("[^ -~\xa0-\xff\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\u2018-\u201a\u201c-\u201e…€\n]")
ESCAPED_CONTROL_PATTERN = re.compile(r"\\[bfrtu]")  # in JSON text
WHITESPACE_PATTERN = re.compile(r"[^\S\xa0]+")
MAX_LOGO_MEGABYTES = 2
LOGO_SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff")  # the magic bytes of PNG and JPEG
LOGO_PAGE = b"""
#set page(width: auto, height: auto, margin: 0pt, fill: white)
#let logo = image.with(bytes(json("logo.json")))
#context if measure(logo(height: 160pt)).width > 640pt { logo(width: 640pt) } else { logo(height: 160pt) }
"""

_thread_state = threading.local()


def render_pdf(document: Document, letterhead: Letterhead) -> bytes:
    """Render a document as PDF/A in the current language.

    Parameters
    ----------
    document
        The content. A character that no installed font has is replaced by its code point.
    letterhead
        The institution's name and logo.

    Returns
    -------
    bytes
        The PDF file.
    """
    data = vars(document) | {"language": get_language(), "institution": letterhead.name}
    text = json.dumps(data, default=vars, ensure_ascii=False)
    if NON_LATIN1_PATTERN.search(text) or ESCAPED_CONTROL_PATTERN.search(text):
        text = json.dumps(_convert_to_json_value(data))
    files = {
        "main.typ": DOCUMENT_PAGE,
        "document.json": text.encode(),
        "logo.json": _encode_image(letterhead.logo or b""),
    }
    return _compile_typst(files, pdf_standards=PDF_STANDARD)


def find_unrenderable_words(text: str) -> list[str]:
    """Return the words of `text` that the installed fonts cannot render. A PDF shows code points for them.

    Whole words are tested, since a letter and its combining accent need one font that has both.
    """
    return [word for word in dict.fromkeys(text.split()) if _escape_missing_glyphs(word) != word]


def convert_logo(image: bytes) -> bytes:
    """Re-render an uploaded image as a small PNG, which discards its metadata.

    Parameters
    ----------
    image
        A PNG or JPEG file of at most `MAX_LOGO_MEGABYTES`.

    Returns
    -------
    bytes
        A PNG of at most 640 by 160 pixels.

    Raises
    ------
    InputError
        If the image has another format, is too large or is corrupt.
    """
    if not image.startswith(LOGO_SIGNATURES) or len(image) > MAX_LOGO_MEGABYTES * 2**20:
        message = _("The logo must be a PNG or JPEG image of at most {size} MB.")
        raise InputError(message.format(size=MAX_LOGO_MEGABYTES))
    files = {"main.typ": LOGO_PAGE, "logo.json": _encode_image(image)}
    try:
        return _compile_typst(files, format="png", ppi=72)
    except typst.TypstError:
        raise InputError(_("This image is damaged or has too many pixels.")) from None


@lru_cache(maxsize=2)
def _encode_image(image: bytes) -> bytes:
    """Encode `image` as a JSON array of bytes, because Typst accepts only text as in-memory files."""
    return json.dumps(list(image)).encode()


def _convert_to_json_value(data: Any) -> Any:
    """Convert `data` recursively to JSON types, and escape the characters that no font has."""
    if isinstance(data, str):
        return (
            " ".join(map(_escape_missing_glyphs, WHITESPACE_PATTERN.split(data)))
            if NON_LATIN1_PATTERN.search(data)
            else data
        )
    if isinstance(data, list):
        return list(map(_convert_to_json_value, data))
    if data is None or isinstance(data, int | float):
        return data
    return {
        name: _convert_to_json_value(value) for name, value in (data if isinstance(data, dict) else vars(data)).items()
    }


@lru_cache(maxsize=2**16)
def _escape_missing_glyphs(word: str) -> str:
    """Return `word`; if Typst cannot render it, with each match of NON_LATIN1_PATTERN replaced by "[U+XXXX]"."""
    try:
        if NON_LATIN1_PATTERN.search(word):
            _compile_typst({"main.typ": b'#read("text")', "text": f"a {word} a".encode()}, pdf_standards=PDF_STANDARD)
    except typst.TypstError:
        return NON_LATIN1_PATTERN.sub(lambda match: f"[U+{ord(match[0]):04X}]", word)
    return word


def _compile_typst(files: Any, **options: Any) -> bytes:
    # A reused Compiler does not parse the template again, but cannot be shared between threads.
    if not hasattr(_thread_state, "compiler"):
        _thread_state.compiler = typst.Compiler(root=TEMPLATE_DIRECTORY, font_paths=_load_fonts())
    output = _thread_state.compiler.compile(files, **options)
    assert isinstance(output, bytes)
    return output


@cache
def _load_fonts() -> typst.Fonts:
    return typst.Fonts()
