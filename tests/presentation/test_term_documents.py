"""The directory of a term's documents, from Python and from the command line."""

from dataclasses import replace

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import raterlens
from raterlens.data.sheets.comments import Comment
from raterlens.errors import InputError
from raterlens.presentation.archives import format_pdf_name
from raterlens_cli.documents import export_documents
from tests.evaluation.faculty import TERMS, read_sheets, simulate_faculty
from tests.presentation.outputs import extract_pdf_text
from tests.publication.term_releases import build_stub_evaluation

KEY = ["target", "course", "term", "scale"]


def run_documents(*arguments):
    app = typer.Typer()
    app.command()(export_documents)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def test_pdf_names_are_unique_and_safe():
    names = ["../..", "CON", "a/b", "a\\b", "A:B", "\x00\n", "𠀀" * 300, "𠀀" * 301, "."]
    file_names = [format_pdf_name(position, name, name) for position, name in enumerate(names, 1)]
    assert len({name.casefold() for name in file_names}) == len(names)
    assert all(len(name.encode()) <= 255 and not set(name[:-4]) & set('/\\:*?"<>|.\x00\n') for name in file_names)


@pytest.mark.slow
def test_documents_agree_with_the_evaluation(tmp_path):
    sheets = simulate_faculty(teacher_count=6, term_count=2).sheets
    small = sheets.drop_duplicates("sheet").head(3).assign(teacher="T000", course="../small", term=TERMS[1])
    data = read_sheets(pd.concat([sheets, small]))
    sizes = sheets[sheets["term"] == TERMS[1]].groupby(["teacher", "course"]).size()
    teacher, course = sizes.idxmax()
    comments = [
        Comment("Remarks", "Shown remark", 1, TERMS[1], course, (teacher,)),
        Comment("Remarks", "Hidden remark", 1, TERMS[1], "../small", ("T000",)),
    ]
    options = raterlens.EvaluationOptions(engine="quadrature")
    raterlens.evaluate(replace(data, comments=comments), tmp_path / "scores", options, cores=1)
    raterlens.write_term_documents(build_stub_evaluation(data, term=TERMS[0]), tmp_path / "first")
    output_directory = tmp_path / "second"
    arguments = [tmp_path / "scores", "--out", output_directory, "--earlier", tmp_path / "first/office/release.zip"]
    with pytest.raises(InputError, match="--minimum-raters is fixed"):
        run_documents(*arguments, "--minimum-raters", 9)
    assert not output_directory.exists()
    run_documents(*arguments, "--comments")

    expected = pd.read_csv(tmp_path / "scores/course_scores.csv").set_index(KEY).sort_index()
    released = pd.read_csv(output_directory / "released/course_scores.csv").set_index(KEY).sort_index()
    numbers = ["ratings", "adjusted_mean", "adjusted_lower", "adjusted_upper"]
    pd.testing.assert_frame_equal(released[numbers], expected[numbers], atol=0.0051, rtol=0)
    assert released["withheld"].notna().equals(expected["withheld"].notna())
    assert released.dropna(subset="withheld").drop(columns="withheld").count().sum() == 0
    texts = {path: extract_pdf_text(path.read_bytes()) for path in output_directory.glob("released/*/*.pdf")}
    course_paths = [path for path in texts if path.parent.name == "courses"]
    assert len(course_paths) == len(expected.groupby(["target", "course"]))
    assert [path.name[5:] for path, text in texts.items() if "remark" in text] == [f"{teacher} - {course}.pdf"]
    dossiers = [text for path, text in texts.items() if path.parent.name == "teachers"]
    assert len(dossiers) == len(expected.groupby("target"))
    assert any(f"{TERMS[0]}, released on" in text for text in dossiers)
    assert any(path.parent.name == "departments" for path in texts)
    with pytest.raises(InputError, match="not empty"):
        run_documents(*arguments)
