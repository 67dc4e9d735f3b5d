"""Escaping of user text in every output format, and the `documents` command."""

import io
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import typer
from pypdf import PdfReader
from typer.testing import CliRunner

from raterlens.errors import InputError
from raterlens.presentation.archives import format_pdf_name, render_xlsx, stream_zip
from raterlens.presentation.rendering.blocks import ColumnSpec, Document, Letterhead, Paragraph, Section, TableBlock
from raterlens.presentation.rendering.charts import ChartAxis
from raterlens.presentation.rendering.html import render_html
from raterlens.presentation.rendering.pdf import find_unrenderable_words, render_pdf
from raterlens.results.stored_results import STORED_DIRECTORY_NAME
from raterlens_cli.analyze import RATINGS_FILE_NAME
from raterlens_cli.documents import export_documents
from tests.fit_fixtures import DEPARTMENTS, INJECTION_NAMES, TEACHERS
from tests.presentation.outputs import extract_pdf_text, read_worksheets, read_zip_entries

TEXTS = (*INJECTION_NAMES, '#read("main.typ")', "*a* _b_ $c$ @d \\", "{=1+1}", "http://example.org", "Łukasz Müller")
NONCHARACTER = "\ufffe"  # no font may have a glyph for it


def build_text_document(text):
    blocks = [Paragraph(text), TableBlock([ColumnSpec(text, "text")], [[text]])]
    return Document(text, text, [Section(text, blocks)], text)


@pytest.mark.parametrize("text", TEXTS)
def test_user_text_is_rendered_literally(text):
    assert extract_pdf_text(render_pdf(build_text_document(text), Letterhead(text))).count(text) == 8
    assert "<script" not in render_html(build_text_document(text), Letterhead(text)).decode()


def test_missing_glyph_is_rendered_as_code_point():
    assert find_unrenderable_words(f"Ü{NONCHARACTER} Ж") == [f"Ü{NONCHARACTER}"]
    assert "A[U+FFFE] B[U+0007]" in extract_pdf_text(
        render_pdf(build_text_document(f"A{NONCHARACTER}\nB\a"), Letterhead())
    )
    chinese = "[U+738B]" if find_unrenderable_words("王") else "王"
    assert chinese in extract_pdf_text(render_pdf(build_text_document("王"), Letterhead()))


def test_table_with_long_rows_breaks_across_pages():
    table = TableBlock([ColumnSpec("Item", "text")], [["A long question. " * 80]] * 8)
    pdf = render_pdf(Document("Title", "", [Section("Answers", [table])], ""), Letterhead())
    assert len(PdfReader(io.BytesIO(pdf)).pages) > 1


def test_pdf_renders_random_unicode_text():
    generator = np.random.default_rng(1)
    for max_code_point in (0x250, 0x3000, 0xD000):
        for text in generator.integers(0, max_code_point, (8, 12)):
            assert render_pdf(build_text_document("".join(map(chr, text))), Letterhead()).startswith(b"%PDF")


def test_spreadsheet_has_no_formula_or_link():
    content = render_xlsx({"scores": pd.DataFrame({"target": [*TEXTS, "007"], "mean": [np.nan] + [1.5] * len(TEXTS)})})
    assert [row[0] for row in read_worksheets(content)["scores"][1:]] == [*TEXTS, "007"]
    sheet = read_zip_entries(content)["xl/worksheets/sheet1.xml"]
    assert b"<f" not in sheet
    assert b"hyperlink" not in sheet


def test_zip_stream_yields_before_later_files_are_created():
    created_names = []
    chunks = stream_zip(
        (created_names.append(name) or name, b"content")
        for name in (format_pdf_name(1, "../x"), format_pdf_name(2, "x/.."))
    )
    first = next(chunks)
    assert first.startswith(b"PK")
    assert len(created_names) == 1
    assert zipfile.ZipFile(io.BytesIO(first + b"".join(chunks))).namelist() == ["0001 x.pdf", "0002 x.pdf"]


def test_axis_covers_values_with_distinct_ticks():
    generator = np.random.default_rng(1)
    for _ in range(200):
        values = generator.normal(size=generator.integers(1, 4)) * 10.0 ** generator.integers(-3, 4)
        axis = ChartAxis.from_values(values)
        assert all(0 <= axis.get_position(value) <= 1 for value in values)
        assert 2 <= len({tick.text for tick in axis.build_ticks()}) == len(axis.build_ticks()) <= 9


def test_documents_command_writes_every_file(tmp_path, anonymous_fit):
    shutil.copytree(anonymous_fit.open_results().directory, tmp_path / STORED_DIRECTORY_NAME)
    shutil.copy(anonymous_fit.ratings_path, tmp_path / STORED_DIRECTORY_NAME / RATINGS_FILE_NAME)
    app, output_directory = typer.Typer(), tmp_path / "documents"
    app.command()(export_documents)
    arguments = [
        str(tmp_path),
        "--out",
        str(output_directory),
        "--language",
        "de",
        "--institution",
        "Example University",
    ]
    assert "Withheld: 2 of 16" in CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert len(list(output_directory.glob("released/targets/*.pdf"))) == len(TEACHERS)
    assert len(list(output_directory.glob("released/departments/*.pdf"))) == 3
    assert "Zurückgehalten: weniger als 5" in extract_pdf_text(
        next(output_directory.glob("released/targets/*Teacher 16.pdf")).read_bytes()
    )
    tables = read_worksheets((output_directory / "released/tables.xlsx").read_bytes())
    assert list(tables) == ["Werte", "Items", "Lehrveranstaltungen", "Semester", "Fachbereiche", "Anmerkungen"]
    rows = {row[0]: dict(zip(tables["Werte"][0], row, strict=True)) for row in tables["Werte"]}
    best, fitted = rows["Teacher 05"], anonymous_fit.open_results().targets("gt-grm").set_index("target")
    assert best["Bereinigter Wert"] == round(fitted.loc["Teacher 05", "adjusted_mean"], 2)
    assert (best["Lehrperson"], best["Verglichen mit"]) == ("Teacher 05", "Fachbereich")
    assert rows["Teacher 16"]["Zurückgehalten"] == "few_raters"
    assert any(note.startswith("few_raters") and "weniger als 5" in note for (note,) in tables["Anmerkungen"])
    report_text = extract_pdf_text((output_directory / "office/report.pdf").read_bytes())
    assert "Example University" in report_text
    assert [name for name in DEPARTMENTS if f"{name} Zurückgehalten" in report_text] == ["Music"]
    with pytest.raises(InputError, match="not empty"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
