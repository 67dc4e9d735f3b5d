"""Every translatable message in the sources, and every entry of the German catalogs."""

from pathlib import Path

from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po

from raterlens.language import CATALOG_DIRECTORY

ROOT = Path(__file__).parents[1]
SOURCE_DIRECTORIES = ("raterlens", "backend", "worker", "cli", "frontend")
EXTRACTION_METHODS = {".py": "python", ".html": "jinja2.ext:babel_extract"}
JINJA_OPTIONS = {
    "trimmed": "true",
    "newstyle_gettext": "true",
    "silent": "false",
    "trim_blocks": "true",
    "lstrip_blocks": "true",
}


def list_source_files():
    return sorted(
        path
        for directory in SOURCE_DIRECTORIES
        for path in (ROOT / directory).rglob("*")
        if path.suffix in EXTRACTION_METHODS
    )


def extract_messages(path):
    """Return the messages in the file `path`; one with a plural form is a (singular, plural) tuple."""
    return [
        message for _, message, _, _ in extract_from_file(EXTRACTION_METHODS[path.suffix], path, options=JINJA_OPTIONS)
    ]


def iter_catalog_entries():
    """Yield (catalog file name, message, translation) for each German entry."""
    for path in sorted((CATALOG_DIRECTORY / "de").glob("*.po")):
        with path.open("rb") as file:
            for entry in read_po(file, locale="de", abort_invalid=True):
                if entry.id:
                    yield path.name, entry.id, entry.string
