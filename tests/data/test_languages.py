"""Tests of localized import messages and of command-line options in them."""

import pickle

import pytest

from raterlens.data import ImportFailed, ImportReport, Mapping, read_ratings
from raterlens.data.design import check_design
from raterlens.data.notes import ALL_LANGUAGES_CONTEXT
from raterlens.language import speaking
from tests.data.samples import CLEAN_CSV, LINKED_FIELDS, build_two_item_csv, import_content, write_file


def test_stored_report_deserializes_in_either_language(tmp_path):
    with speaking("de"):
        report = import_content(tmp_path, CLEAN_CSV + ",S4,1,1\n").report
    stored = report.model_dump_json(context=ALL_LANGUAGES_CONTEXT)
    assert report.model_dump()["warnings"] == ["Zeile 6 wurde ausgelassen: „teacher“ ist leer."]
    english = ImportReport.model_validate_json(stored)
    assert english.warnings == ["Left out row 6: 'teacher' is blank."]
    with speaking("de"):
        assert ImportReport.model_validate_json(stored) == report
        assert pickle.loads(pickle.dumps(english)) == report


def test_design_notes_are_fully_translated(tmp_path):
    ratings = import_content(tmp_path, "teacher,c,q1,q2\n" + "A,x,1,2\nB,x,3,4\n" * 5, course="c").ratings
    texts = {note.text.en: note.text.de for note in check_design(ratings).notes}
    german = texts["The model has no effect for course: it has a single level."]
    assert german == "Das Modell hat keinen Effekt „Lehrveranstaltung“, denn er hat nur eine Stufe."
    assert all(english != german for english, german in texts.items())


def test_options_appear_only_in_command_line_messages(tmp_path):
    with pytest.raises(ImportFailed) as failure:
        import_content(tmp_path, build_two_item_csv(["Agree", "Disagree"], ["Agree", "Agree"]))
    assert "--" not in str(failure.value) + failure.value.problems[0].model_dump_json()
    assert "--labels=Disagree,Agree" in failure.value.told(options=True)


def test_confidential_report_omits_rater_ids_in_all_languages(tmp_path):
    content = "teacher,student,q1,q2\nA,Secret-ä,1,2\nB,secret-ä,3,4\nB,secret-2,5,5\n"
    path = write_file(tmp_path, content.encode("cp1252"))
    mapping = Mapping.parse(LINKED_FIELDS | {"exclude": {"student": ["secret-2"]}})
    for is_confidential, mention_count in ((False, 8), (True, 0)):
        stored = read_ratings(path, mapping, is_confidential).report.model_dump_json(context=ALL_LANGUAGES_CONTEXT)
        assert stored.lower().count("secret") == mention_count
        assert "differ only in case" in stored
