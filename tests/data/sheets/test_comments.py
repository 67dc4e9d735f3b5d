"""Tests of reading free-text answers and the details of offerings."""

import pandas as pd
import pytest

from raterlens.data import (
    MAX_COMMENT_LENGTH,
    ImportFailed,
    Mapping,
    OfferingDetails,
    format_bad_cells,
    ratings_from_frame,
    read_ratings,
    save_ratings,
)
from tests.data.samples import has_warning, write_file, write_workbook

MAPPING = Mapping(target="teacher", items=["q1"], questions={"remark": {"kind": "comment"}})


def build_frame(remarks):
    return pd.DataFrame({"teacher": "T1", "q1": [1 + row % 5 for row in range(len(remarks))], "remark": remarks})


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_comment_keeps_its_text_and_line_breaks(tmp_path, line_break, file_format):
    texts = ['Good; "clear"\n\n- slides\n- pace', "=1+1", "<b>Müller</b> &amp; co", "👍", "Nothing"]
    frame = build_frame([f" {text}\n".replace("\n", line_break) for text in texts])
    if file_format == "csv":
        path = write_file(tmp_path, frame.to_csv(index=False, lineterminator="\r\n"))
    else:
        path = write_workbook(tmp_path / "ratings.xlsx", {"Data": [list(frame), *frame.to_numpy().tolist()]})
    assert [comment.text for comment in read_ratings(path, MAPPING).comments] == texts


def test_no_answer_texts_are_left_out():
    remarks = ["-", "---", " ", "...", "/", "n/a", "k.A.", "No comment.", "[BILD]", "-99", "Fine"]
    [comment] = ratings_from_frame(build_frame(remarks), MAPPING.changed({"missing": ["-99"]})).comments
    assert (comment.text, comment.sheet_number, comment.targets) == ("Fine", 11, ("T1",))


def test_comment_is_in_neither_ratings_nor_report(tmp_path):
    path = write_file(tmp_path, build_frame(["geheim für Müller", "ok", "ok"]).to_csv(index=False).encode("cp1252"))
    imported = read_ratings(path, MAPPING)
    save_ratings(imported.ratings, tmp_path / "ratings.zip")
    assert imported.comments[0].text == "geheim für Müller"
    assert "geheim" not in repr(imported) + imported.report.model_dump_json()
    assert b"geheim" not in (tmp_path / "ratings.zip").read_bytes()


def test_long_comment_is_rejected_without_its_text_or_shortened():
    frame = build_frame(["x" * MAX_COMMENT_LENGTH, "secret" * 2000, "ok"])
    with pytest.raises(ImportFailed, match="limit of 10,000 characters") as failure:
        ratings_from_frame(frame, MAPPING)
    [problem] = failure.value.problems
    assert (problem.row, problem.column, problem.value, problem.count) == (3, "remark", "12000 characters", 1)
    assert b"secret" not in format_bad_cells([problem]) + problem.model_dump_json().encode()
    imported = ratings_from_frame(frame, MAPPING.changed(problem.question.choices[0].change))
    assert [len(comment.text) for comment in imported.comments] == [MAX_COMMENT_LENGTH, MAX_COMMENT_LENGTH, 2]
    assert has_warning(imported, "were shortened")


def test_conflicting_comment_columns_are_reported_without_their_text():
    frame = build_frame(["secret a", "", "b"]).assign(note=["secret b", "c", ""])
    with pytest.raises(ImportFailed, match="answers it twice") as failure:
        ratings_from_frame(frame, MAPPING.changed({"merged_columns": {"remark": ["note"]}}))
    assert "secret" not in failure.value.problems[0].model_dump_json()


def test_file_without_a_scored_answer_is_rejected():
    with pytest.raises(ImportFailed, match="no ratings"):
        ratings_from_frame(build_frame(["a", "b"]).assign(q1=""), MAPPING)


def test_parallel_groups_get_their_own_details(tmp_path):
    content = """teacher,code,title,type,programme,duty,q1
A,K1,Logic A,Seminar,"BSc Law; MA Politics, Philosophy",yes,1
A,K1,Logik,,BSc Arts,yes,2
A,K1,Logik,-,,yes,3
B,K1,Logic B,,,,4
"""
    fields = {"course_title": "title", "course_type": "type", "programme": "programme", "course_attributes": ["duty"]}
    mapping = Mapping(target="teacher", course="code", items=["q1"], covariates=["duty"], **fields)
    imported = read_ratings(write_file(tmp_path, content), mapping)
    programmes = ("BSc Arts", "BSc Law", "MA Politics, Philosophy")
    assert imported.offerings == (
        OfferingDetails(None, "K1", "Logik", "Seminar", programmes, {"duty": "yes"}, ("A",)),
        OfferingDetails(None, "K1", "Logic B", targets=("B",)),
    )
    assert has_warning(imported, "differ in 'title'")
