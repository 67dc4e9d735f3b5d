"""`raterlens evaluate` on simulated and real files."""

import json
import subprocess
import sys

import pandas as pd
import pytest

from raterlens.batches import BatchAnswers, import_files
from raterlens.evaluation import open_evaluation
from tests.evaluation.faculty import MAPPING_FIELDS, TERMS, simulate_faculty
from tests.server import run_raterlens

FACULTY_TERMS = ["WS 24/25", "SoSe 2025", "WS 25/26"]


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    """Return the arguments that read a file per term, each with a comment per sheet."""
    directory, sheets = tmp_path_factory.mktemp("files"), simulate_faculty().sheets
    for index, term in enumerate(TERMS[:3]):
        sheets.query("term == @term").assign(remark=f"About {term}").to_csv(directory / f"{index}.csv", index=False)
    questions = MAPPING_FIELDS["questions"] | {"remark": {"kind": "comment", "about": "course"}}
    (directory / "mapping.json").write_text(json.dumps(MAPPING_FIELDS | {"questions": questions}))
    appended = ["--append", directory / "1.csv", "--append", directory / "2.csv"]
    return ["evaluate", directory / "0.csv", *appended, "--mapping-file", directory / "mapping.json"]


def test_appended_files_give_the_tables_and_the_input_of_a_release_without_importing_stan(arguments, tmp_path):
    options = ["--for-term", TERMS[1], "--remove-effects", "size,compulsory", "--minimum-raters", "8"]
    command = [sys.executable, "-X", "importtime", "-m", "raterlens_cli", *arguments, *options, "--out", tmp_path]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Removed circumstances: Class size, compulsory" in process.stdout
    assert "raterlens.evaluation.scorer" in process.stderr
    assert not any(name in process.stderr for name in ("cmdstanpy", "arviz", "plotly"))
    courses, evaluation = pd.read_csv(tmp_path / "course_scores.csv"), open_evaluation(tmp_path)
    assert (set(courses["term"]), courses["ratings"].min()) == ({TERMS[1]}, 8)
    assert evaluation.ratings.terms_in_time_order == TERMS[:2]
    assert {comment.text for comment in evaluation.comments} == {f"About {TERMS[1]}"}
    assert set(evaluation.offerings["course_type"]) == {"Lecture", "Seminar"}
    assert evaluation.summary.questions["overall"].text == "Overall, the course is good."


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--for-term", "1999"], "no term '1999'"), (["--minimum-raters", "0"], "minimum-raters")],
)
def test_bad_option_exits_with_2_and_writes_nothing(arguments, tmp_path, options, message):
    process = run_raterlens(*arguments, *options, "--out", tmp_path / "out")
    assert (process.returncode, (tmp_path / "out").exists()) == (2, False)
    assert message in process.stderr


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("mokken_SWMD", "classId", []),
        ("mokken_autonomySupport", "Teacher", []),
        ("uci_turkiye_student_evaluation", "instr", ["--course", "class"]),
    ],
)
def test_real_data_are_scored(shared, tmp_path, name, target, options):
    path = shared / f"data/{name}.csv"
    frame = pd.read_csv(path)
    items = list(frame.filter(regex=r"^Q\d") if options else frame.drop(columns=target))
    process = run_raterlens(
        "evaluate", path, "--target", target, "--items", ",".join(items), *options, "--out", tmp_path
    )
    assert process.returncode == 0, process.stderr
    scores, groups = pd.read_csv(tmp_path / "teacher_scores.csv", index_col="target"), frame.groupby(target)[items]
    expected = groups.mean().mean(axis=1)[groups.size() >= 5]
    assert scores["raw_mean"].to_dict() == pytest.approx(expected.to_dict())
    assert scores["adjusted_mean"].corr(scores["raw_mean"]) > 0.9


@pytest.fixture(scope="module")
def faculty_records(shared, tmp_path_factory):
    directory, sources = tmp_path_factory.mktemp("records"), [shared / "cases/faculty"]
    choices = {question.id: question.choices[0].id for question in import_files(sources, directory).open_questions}
    assert import_files(sources, directory, BatchAnswers(choices=choices)).is_ready
    return directory


@pytest.mark.parametrize("term", FACULTY_TERMS)
def test_each_term_of_the_faculty_needs_no_handover(faculty_records, tmp_path, term):
    removed = "enrolment,Pflicht/Wahlpflicht,My prior interest was high."
    process = run_raterlens(
        "evaluate", faculty_records, "--for-term", term, "--remove-effects", removed, "--out", tmp_path
    )
    assert process.returncode == 0, process.stderr
    summary = open_evaluation(tmp_path).summary
    assert summary.terms == FACULTY_TERMS[: FACULTY_TERMS.index(term) + 1]
    assert [(scale.engine, scale.direction, len(scale.removed_circumstances)) for scale in summary.scales] == [
        ("quadrature", -1, 3)
    ] * 2
    courses, offerings = pd.read_csv(tmp_path / "course_scores.csv"), pd.read_csv(faculty_records / "offerings.csv")
    assert set(courses["course"]) == set(offerings.query("term == @term")["course"])
    assert set(courses.dropna(subset="adjusted_mean")["course"]) >= set(
        offerings.query("term == @term and sheets >= 7")["course"]
    )
