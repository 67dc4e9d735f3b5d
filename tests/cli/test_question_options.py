"""Tests of the options for the kinds of question, and of how `inspect` reports them."""

import json
import re

import pytest

from raterlens.errors import InputError
from tests.cli.test_inspect import get_json_report, run_inspect
from tests.data.samples import write_file, write_frame
from tests.data.sheets.test_question_kinds import make_questionnaire
from tests.data.sheets.test_team_sheets import LIST_HEADER, make_team_rows

OPTIONS = (
    "--target teacher --items Q1,Q2,Q3 --single-ratings Q3 --bipolar pace --choices room --numbers hours "
    "--background interest --comments remark"
)
TEAM_OPTIONS = "--target Teacher --course Course --response-id Sheet --items Structure,Clear --comments Remarks"


def test_every_kind_of_question_is_reported_and_saved(tmp_path):
    frame = make_questionnaire().assign(title="Logic", programme="BSc Law")
    path, options = write_frame(tmp_path, frame), f"{OPTIONS} --course-title title --programme programme"
    report, text = get_json_report(path, options), run_inspect(path, options)
    questions = report["questions"]
    assert [questions[name]["kind"] for name in ("Q1", "Q3", "pace")] == ["scale_item", "single_rating", "bipolar"]
    assert questions["hours"]["mean"] == pytest.approx(frame.hours.mean())
    assert (report["sheets"], report["offerings"], report["comments"]) == (60, 6, {"remark": frame.remark.count()})
    assert {(entry["title"], *entry["programmes"]) for entry in report["offering_details"]} == {("Logic", "BSc Law")}
    assert f"room (choice): Hall ({(frame.room == 'Hall').sum()})" in text
    assert "Too fast" not in text + json.dumps(report)
    saved = write_file(tmp_path, json.dumps(report["mapping"]), "mapping.json")
    assert get_json_report(path, f"--mapping-file {saved}") == report


def test_design_is_that_of_the_scored_ratings(tmp_path):
    path = write_frame(tmp_path, make_questionnaire())
    report, plain = get_json_report(path, OPTIONS), get_json_report(path, "--target teacher --items Q1,Q2,Q3")
    assert report["ratings"] > plain["ratings"]
    assert (report["design"], report["classical"]) == (plain["design"], plain["classical"])


def get_option(path, options, label):
    with pytest.raises(InputError) as error:
        get_json_report(path, options)
    return re.search(f"{label}: (.*)", str(error.value))[1]


@pytest.mark.parametrize(
    ("column", "text", "label"),
    [
        ("pace", "7", "from 1 to 7"),
        ("pace", "fast", "as missing"),
        ("hours", "3-4", "as missing"),
        ("remark", "x" * 10_001, "to the limit"),
    ],
    ids=["range", "bipolar", "number", "comment"],
)
def test_printed_option_answers_its_question(tmp_path, column, text, label):
    frame = make_questionnaire()
    frame.loc[3, column] = text
    path = write_frame(tmp_path, frame)
    assert get_json_report(path, f"{OPTIONS} {get_option(path, OPTIONS, label)}")["sheets"] == 60


def test_course_questions_join_the_rows_of_a_sheet(tmp_path):
    report = get_json_report(
        write_frame(tmp_path, make_team_rows(0)), f"{TEAM_OPTIONS} --course-questions Structure,Remarks"
    )
    assert (report["sheets"], report["offerings"], report["teacher_questions"]) == (45, 3, ["Clear"])


def test_printed_option_separates_namesakes_in_a_team(tmp_path):
    path = write_file(tmp_path, LIST_HEADER + "1,Ada Roth,K1,Ada Roth,1,2,\n")
    options = "--target Teacher --course Course --items Clear"
    assert get_json_report(path, f"{options} {get_option(path, options, 'of that name')}")["targets"] == 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--numbers pace", "both as bipolar and as number"),
        ("--question-range pace", "equals"),
        ("--co-teacher A", "id"),
    ],
)
def test_invalid_option_is_rejected(tmp_path, option, message):
    with pytest.raises(InputError, match=message):
        get_json_report(write_frame(tmp_path, make_questionnaire()), f"{OPTIONS} {option}")
