"""Parsing of the manual's Markdown pages."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE_PAGES = sorted((ROOT / "docs/reference").glob("*.md"))
FENCED_CODE_PATTERN = r"(?ms)^ *```(\w*)\n(.*?)^ *```"
NON_CODE_LANGUAGES = ("text", "mermaid")


class Sample(NamedTuple):
    language: str
    code: str


def read_page(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def read_prose(page: Path) -> str:
    return re.sub(FENCED_CODE_PATTERN, "", read_page(page))


def format_anchor(heading: str) -> str:
    """Return the anchor that GitHub derives from `heading`."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def list_anchors(page: Path) -> set[str]:
    return set(map(format_anchor, re.findall(r"(?m)^#+ (.+)", read_prose(page))))


def list_prose_snippets(page: Path) -> list[str]:
    """Return the inline code and the indented lines of `page`, with continuation lines joined."""
    prose = read_prose(page).replace("\\\n", " ")
    inline = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]
    return [*inline, *re.findall(r"(?m)^    (.+)", prose)]


def list_code_snippets(page: Path) -> list[str]:
    """Return the prose snippets of `page`, and each line of its fenced blocks, with continuation lines joined."""
    fenced = "".join(code for _, code in re.findall(FENCED_CODE_PATTERN, read_page(page))).replace("\\\n", " ")
    return [*list_prose_snippets(page), *fenced.splitlines()]


def collect_samples() -> dict[str, list[Sample]]:
    """Return the fenced code blocks of all pages by section, which is named like "studies.md#a-research-question"."""
    samples = defaultdict(list)
    for page in PAGES:
        for language, code, heading in re.findall(rf"{FENCED_CODE_PATTERN}|^#+ ([^\n]+)", read_page(page)):
            if heading:
                section = f"{page.name}#{format_anchor(heading)}"
            elif language not in NON_CODE_LANGUAGES:
                samples[section].append(Sample(language, code))
    return dict(samples)
