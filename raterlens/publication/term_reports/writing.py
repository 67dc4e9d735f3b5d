"""Write the release file of a term."""

from datetime import UTC, datetime

from raterlens.publication.archive import write_archive
from raterlens.publication.garbage_collection import suspend_garbage_collection
from raterlens.publication.release_file import ReleaseSource
from raterlens.publication.term_reports.term_gate import TermGate
from raterlens.publication.terms.contents import TermRecord
from raterlens.publication.terms.term_file import SUMMARIES_ADAPTER


@suspend_garbage_collection()
def build_term_release_file(gate: TermGate, origin: ReleaseSource) -> bytes:
    """Return the contents of the release file of a term.

    Parameters
    ----------
    gate
        The admitted contents.
    origin
        The title and nouns that readers see, and the mappings for the record.

    Returns
    -------
    bytes
        A zip archive that `TermReleaseFile` reads.
    """
    update = {"title": origin.title, "words": origin.words, "simulated": origin.simulated}
    about = gate.about.model_copy(update=update | {"released_at": datetime.now(UTC)})
    summary = gate.evaluation.summary
    provenance = summary.model_dump(mode="json", exclude={"questions", "scales", "format_version"})
    provenance["scales"] = [
        scale.model_dump(include={"name", "model", "engine", "effects"}) for scale in summary.scales
    ]
    record = TermRecord(evaluation=provenance, minimum_raters=gate.min_raters, mappings=list(origin.mappings))
    entries = {
        "record.json": record.model_dump_json(),
        "summaries.json": SUMMARIES_ADAPTER.dump_json(gate.summaries).decode(),
    }
    headers = gate.list_disclosure_headers(about.released_at)
    lines = {
        "targets": [teacher.model_dump_json(exclude_defaults=True) for teacher in gate.teachers],
        "disclosures": [header.model_dump_json() if header else "" for header in headers],
    }
    return write_archive(about, gate.teachers, entries, lines)
