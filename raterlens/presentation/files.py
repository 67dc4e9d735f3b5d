"""The downloadable files of an analysis and its release, rendered singly or written to a directory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from raterlens.data.ratings import Ratings
from raterlens.errors import InputError
from raterlens.language import get_language
from raterlens.presentation.archives import format_pdf_name, render_csv_archive, render_target_pdfs, render_xlsx
from raterlens.presentation.office_report.analysis_report import build_analysis_document
from raterlens.presentation.office_report.document_input import AnalysisContext
from raterlens.presentation.released_reports.group_report import build_group_document
from raterlens.presentation.released_reports.released_tables import build_released_tables
from raterlens.presentation.rendering.blocks import Letterhead
from raterlens.presentation.rendering.html import render_html
from raterlens.presentation.rendering.pdf import render_pdf
from raterlens.publication.eligibility import find_release_blocker
from raterlens.publication.gate.disclosure import EarlierRelease
from raterlens.publication.gate.release_gate import Gate
from raterlens.publication.reading import open_release
from raterlens.publication.release_file import ReleaseFile, ReleaseSource, build_release_file
from raterlens.publication.release_preview import build_release_preview
from raterlens.results.stored_results import Results
from raterlens.tables import encode_csv, encode_excel_csv

RELEASE_FILE_NAME = "office/release.zip"  # within a directory of documents
TablesFile = Literal["tables.xlsx", "tables.zip"]
AnalysisFile = Literal["report.pdf", "report.html", "tables.xlsx", "tables.zip"]


def render_analysis_file(name: AnalysisFile, context: AnalysisContext, letterhead: Letterhead) -> bytes:
    """Render one of the office's files in the current language. It includes figures that a release withholds.

    Parameters
    ----------
    name
        The file name, which selects the content and the format.
    context
        The analysis and the model to report.
    letterhead
        The institution's name and logo, for reports.

    Returns
    -------
    bytes
        The file content.
    """
    if name == "report.pdf":
        return render_pdf(build_analysis_document(context), letterhead)
    if name == "report.html":
        return render_html(build_analysis_document(context), letterhead)
    tables = context.build_tables()
    return render_xlsx(tables) if name == "tables.xlsx" else render_csv_archive(tables, encode_csv)


def render_tables_file(name: TablesFile, tables: dict[str, pd.DataFrame]) -> bytes:
    """Render `tables` for Excel in the current language: a workbook or a ZIP archive of CSV files, by `name`."""
    return render_xlsx(tables) if name == "tables.xlsx" else render_csv_archive(tables, encode_excel_csv)


def require_empty_directory(directory: Path) -> None:
    """Raise InputError if `directory` has entries, since a stale report could show a figure that is now withheld."""
    if directory.exists() and any(directory.iterdir()):
        raise InputError(f"{directory} is not empty. Name a new folder.")


def write_file(path: Path, content: bytes) -> None:
    """Write `content` to `path`, creating the missing parent directories."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def read_earlier_release(path: Path, ratings: Ratings) -> EarlierRelease:
    """Return all reports in the release file at `path` as opened reports about the data set of `ratings`."""
    file = open_release(path)
    if isinstance(file, ReleaseFile):
        return EarlierRelease(str(path), file.read_all_disclosures(ratings), is_same_dataset=True)
    return EarlierRelease(str(path), file.read_disclosures(file.target_departments), is_same_dataset=True)


def write_documents(
    output_directory: Path, results: Results, model: str, gate: Gate, origin: ReleaseSource, letterhead: Letterhead
) -> None:
    """Write the office's files to `office/` and, if the results can be released, the reports to `released/`.

    Parameters
    ----------
    output_directory
        The parent of both directories.
    results, model
        The stored results, and the name of the model whose scores are reported.
    gate
        The release gate, which holds the ratings and decides what is withheld.
    origin
        The title and the nouns of the data set.
    letterhead
        The institution's name and logo.
    """
    ratings = gate.ratings
    context = AnalysisContext(ratings, results, model, origin, build_release_preview(gate))
    for name in get_args(AnalysisFile):
        write_file(output_directory / "office" / name, render_analysis_file(name, context, letterhead))
    if find_release_blocker(ratings, results.summary):
        return
    write_file(output_directory / RELEASE_FILE_NAME, build_release_file(results, model, gate, origin))
    for name, content in _render_released_files(ReleaseFile(output_directory / RELEASE_FILE_NAME), letterhead):
        write_file(output_directory / "released" / name, content)


def _render_released_files(release_file: ReleaseFile, letterhead: Letterhead) -> Iterator[tuple[str, bytes]]:
    """Yield the relative path and the content of every report and table of a release."""
    metadata, targets = release_file.about, list(release_file.read_targets(release_file.target_departments))
    institution, *departments = release_file.groups
    yield ("institution.pdf", render_pdf(build_group_document(metadata, institution, targets, departments), letterhead))
    for position, group in enumerate(departments, 1):
        document = build_group_document(
            metadata, group, [target for target in targets if target.department == group.name]
        )
        yield f"departments/{format_pdf_name(position, document.title)}", render_pdf(document, letterhead)
    for name, pdf in render_target_pdfs(metadata, targets, letterhead, get_language()):
        yield f"targets/{name}", pdf
    tables = build_released_tables(metadata, targets, departments)
    for name in get_args(TablesFile):
        yield name, render_tables_file(name, tables)
