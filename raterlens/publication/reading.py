"""Read release files and stored disclosures without knowing whether they are of an analysis or of a term."""

from pathlib import Path

from raterlens.publication.archive import TERM_FORMAT_VERSION, ReleaseArchive
from raterlens.publication.gate.disclosure import Disclosure
from raterlens.publication.release_file import ReleaseFile
from raterlens.publication.terms.disclosure import TermDisclosure
from raterlens.publication.terms.term_file import TermReleaseFile

TERM_DISCLOSURE_PREFIX = b'{"format_version":2,'


def open_release(path: Path) -> ReleaseFile | TermReleaseFile:
    """Return the reader for the format of the file at `path`. Raise InputError if it holds no readable release."""
    return TermReleaseFile(path) if ReleaseArchive(path).format_version == TERM_FORMAT_VERSION else ReleaseFile(path)


def parse_disclosure(text: str) -> Disclosure | TermDisclosure:
    """Parse `text`, which `model_dump_json` of a disclosure of either kind has returned."""
    content = text.encode()
    return (TermDisclosure if content.startswith(TERM_DISCLOSURE_PREFIX) else Disclosure).model_validate_json(content)
