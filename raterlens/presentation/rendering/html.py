"""The HTML renderer of documents. Its output has no scripts and no external resources."""

from base64 import b64encode
from pathlib import Path

import jinja2
from markupsafe import Markup

from raterlens.language import get_language
from raterlens.presentation.rendering.blocks import Document, IntervalMark, Letterhead, Section, TableBlock

STYLES = Markup(Path(__file__).with_name("sections.css").read_text(encoding="utf-8"))

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("raterlens.presentation.rendering", ""),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["percent"] = lambda position: f"{100 * position:.2f}%"


def render_html(document: Document, letterhead: Letterhead) -> bytes:
    """Render a document as a self-contained HTML file in the current language.

    Parameters
    ----------
    document
        The content. All its text is escaped.
    letterhead
        The institution's name and logo; the logo is embedded as a data URL.

    Returns
    -------
    bytes
        The file, in UTF-8.
    """
    return (
        _templates.get_template("document.html")
        .render(
            document=document,
            sections=render_sections(document.sections),
            styles=STYLES,
            language=get_language(),
            institution=letterhead.name,
            logo=letterhead.logo and b64encode(letterhead.logo).decode(),
        )
        .encode()
    )


def render_sections(sections: list[Section], before: str = "", after: str = "") -> Markup:
    """Render `sections` for a page that includes STYLES. `before` and `after` surround each section's blocks."""
    return Markup(_templates.get_template("sections.html").render(sections=sections, before=before, after=after))


def render_table(table: TableBlock, label: str) -> Markup:
    """Render `table` as a scrollable region with the accessible name `label`, for a page that includes STYLES."""
    return _call_macro("render_table", table, label, "region")


def render_mark(mark: IntervalMark) -> Markup:
    """Render `mark` as an SVG element without grid lines, for a page that includes STYLES."""
    return _call_macro("render_mark", mark, [])


def _call_macro(name: str, *arguments: object) -> Markup:
    return Markup(getattr(_templates.get_template("blocks.html").module, name)(*arguments))
