"""The recognition of later files, and the differences that it asks about."""

import numpy as np
import pytest

from raterlens.data import append_ratings, preview, read_ratings
from raterlens.language import speaking
from raterlens.questionnaires import Catalog, recognise_file
from tests.questionnaires.exports import (
    BASE_ITEMS,
    EXPLAINS,
    FEEDBACK,
    GOALS,
    STRUCTURE,
    list_open_kinds,
    make_export,
    recognise_path,
    write_export,
)

CODES = ["Q1", "Q2", "Q3", "Q4"]
LATER_TERM = "2025 autumn"


def build_catalog(path) -> Catalog:
    mapping = recognise_path(path).mapping
    return Catalog().add_import(mapping, read_ratings(path, mapping).report, preview(path).course_types)


@pytest.fixture
def catalog(tmp_path) -> Catalog:
    return build_catalog(write_export(tmp_path, make_export(BASE_ITEMS).assign(Comments="Fine")))


def write_later_export(directory, items, **options):
    return write_export(directory, make_export(items, LATER_TERM, seed=1, **options).assign(Comments=""))


@pytest.mark.parametrize("seed", range(8))
def test_order_numbering_case_and_sample_size_are_no_differences(tmp_path, catalog, seed):
    rng = np.random.default_rng(seed)
    frame = make_export(BASE_ITEMS, LATER_TERM, seed=seed).sample(rng.integers(12, 240), random_state=seed)
    headers = {
        name: f"{rng.integers(1, 4)}.{index} {name.upper().rstrip('.')}" for index, name in enumerate(BASE_ITEMS)
    }
    path = write_export(tmp_path, frame[rng.permutation(frame.columns)].rename(columns=headers).assign(Comments=""))
    recognition = recognise_file(preview(path), catalog)
    assert (recognition.differences, recognition.is_new, recognition.is_new_version) == ([], False, False)
    report = read_ratings(path, recognition.mapping).report
    assert report.item_means == pytest.approx(frame[BASE_ITEMS].mean().to_dict())


def test_new_question_is_asked_about_once_and_joins_the_scale(tmp_path, catalog):
    path = write_later_export(tmp_path, [*BASE_ITEMS, "I felt welcome."])
    assert list_open_kinds(recognise_path(path, catalog)) == ["new"]
    added = recognise_path(path, catalog, new="A new question")
    assert (added.version, added.is_new_version) == (2, True)
    assert added.mapping.scales == {"Teaching quality": [*BASE_ITEMS, "I felt welcome."]}
    ignored = recognise_path(path, catalog, new="Leave out")
    assert (ignored.version, ignored.mapping.items) == (1, BASE_ITEMS)
    assert [recognise_path(path, each.catalog).differences for each in (added, ignored)] == [[], []]


def test_missing_question_is_confirmed_and_its_return_is_not_asked_about(tmp_path, catalog):
    path = write_later_export(tmp_path, BASE_ITEMS[:3])
    assert list_open_kinds(recognise_path(path, catalog)) == ["missing"]
    shortened = recognise_path(path, catalog, missing="Yes")
    returned = recognise_path(write_later_export(tmp_path, BASE_ITEMS), shortened.catalog)
    assert (shortened.version, returned.version, returned.differences) == (2, 1, [])
    other = recognise_path(path, catalog, missing="This file is another")
    assert (other.is_new, other.name, other.catalog.questions.keys()) == (
        True,
        "Questionnaire (2)",
        catalog.questions.keys(),
    )


def test_reworded_question_keeps_its_identity_after_confirmation(tmp_path, catalog):
    reworded = "The teacher explains things clearly."
    path = write_later_export(tmp_path, [STRUCTURE, GOALS, reworded, FEEDBACK])
    assert list_open_kinds(recognise_path(path, catalog)) == ["reworded"]
    same = recognise_path(path, catalog, reworded="The same question")
    assert (same.version, list(read_ratings(path, same.mapping).report.items)) == (1, BASE_ITEMS)
    assert recognise_path(path, same.catalog).differences == []
    assert reworded in recognise_path(path, catalog, reworded="A new question").mapping.items


def test_difference_keys_do_not_depend_on_the_language(tmp_path, catalog):
    file = preview(write_later_export(tmp_path, [STRUCTURE, GOALS, EXPLAINS, "I felt welcome."]))
    english = recognise_file(file, catalog).differences
    with speaking("de"):
        german = recognise_file(file, catalog).differences
    assert [entry.key for entry in german] == [entry.key for entry in english]
    assert [entry.kind for entry in german] == ["new", "missing"]
    assert german[0].text != english[0].text


@pytest.mark.parametrize("highest", [4, 7])
def test_changed_range_is_one_difference_and_keeps_the_answers_apart(tmp_path, highest):
    first_path = write_export(tmp_path, make_export(BASE_ITEMS).assign(Comments=""))
    first = recognise_path(first_path)
    path = write_later_export(tmp_path, BASE_ITEMS, highest=highest)
    assert list_open_kinds(recognise_path(path, first.catalog)) == ["range"]
    changed = recognise_path(path, first.catalog, range="The range has changed")
    assert changed.mapping.scales == {"Teaching quality (2)": [f"{name} (2)" for name in BASE_ITEMS]}
    parts = (read_ratings(file, each.mapping).ratings for file, each in ((first_path, first), (path, changed)))
    ratings = append_ratings(*parts, needs_common_item=False).ratings
    assert [len(item.scores) for item in ratings.items] == [5] * 4 + [highest] * 4
    for file, version in ((path, 2), (first_path, 1)):
        later = recognise_path(file, changed.catalog)
        assert (later.differences, later.version) == ([], version)


def test_new_questionnaire_asks_about_a_nearly_equal_wording(tmp_path, catalog):
    path = write_export(tmp_path, make_export(["The teacher explains clearley.", "Safe equipment", "Helpful staff"]))
    assert list_open_kinds(recognise_path(path, catalog)) == ["reworded"]
    recognition = recognise_path(path, catalog, reworded="The same question")
    assert (recognition.is_new, recognition.mapping.items[0]) == (True, EXPLAINS)


def test_swapped_codes_follow_their_texts(tmp_path):
    catalog = build_catalog(write_export(tmp_path, make_export(CODES), dict(zip(CODES, BASE_ITEMS, strict=True))))
    frame = make_export(CODES, LATER_TERM, seed=1)
    path = write_export(tmp_path, frame, dict(zip(CODES, BASE_ITEMS[::-1], strict=True)))
    recognition = recognise_path(path, catalog)
    assert recognition.differences == []
    expected = dict(zip(CODES[::-1], frame[CODES].mean(), strict=True))
    assert read_ratings(path, recognition.mapping).report.item_means == pytest.approx(expected)


def test_same_code_with_another_text_is_asked_about(tmp_path):
    texts = dict(zip(CODES, BASE_ITEMS, strict=True))
    catalog = build_catalog(write_export(tmp_path, make_export(CODES), texts))
    path = write_export(tmp_path, make_export(CODES, LATER_TERM), texts | {"Q2": "I felt welcome."})
    assert list_open_kinds(recognise_path(path, catalog)) == ["reworded"]
    mapping = recognise_path(path, catalog, reworded="A new question").mapping
    assert list(read_ratings(path, mapping).report.items) == ["Q1", "Q2 (2)", "Q3", "Q4"]


@pytest.mark.parametrize(("codes", "course_type"), [(CODES[:3], "Lecture"), (CODES, "Lab")])
def test_bare_codes_are_shared_only_after_a_confirmation(tmp_path, codes, course_type):
    lecture_path = write_export(tmp_path, make_export(CODES).assign(**{"Course type": "Lecture"}))
    catalog = build_catalog(lecture_path)
    assert recognise_path(lecture_path, catalog).differences == []
    path = write_export(tmp_path, make_export(codes, LATER_TERM).assign(**{"Course type": course_type}))
    assert list_open_kinds(recognise_path(path, catalog)) == ["questionnaire"]
    assert recognise_path(path, catalog, questionnaire="Yes, but").mapping.items == codes
    other = recognise_path(path, catalog, questionnaire="No")
    assert list(read_ratings(path, other.mapping).report.items) == [f"{code} (2)" for code in codes]
    later = [recognise_path(file, other.catalog) for file in (lecture_path, path)]
    assert [(each.differences, each.mapping.items) for each in later] == [([], CODES), ([], other.mapping.items)]


def test_long_format_file_is_recognised(tmp_path, catalog):
    wide = make_export(BASE_ITEMS, LATER_TERM).rename_axis("Student").reset_index()
    frame = wide.melt(["Student", "Teacher", "Course", "Term"], var_name="Item", value_name="Score")
    path = write_export(tmp_path, frame.sort_values("Student", kind="stable"))
    recognition = recognise_path(path, catalog, missing="Yes")
    assert (recognition.is_new, recognition.mapping.scales) == (False, {"Teaching quality": BASE_ITEMS})
    assert read_ratings(path, recognition.mapping).report.item_means == pytest.approx(wide[BASE_ITEMS].mean().to_dict())


def test_catalog_of_plain_mappings_keeps_the_unnamed_scale(tmp_path):
    mapping = preview(write_export(tmp_path, make_export(BASE_ITEMS))).mapping
    path = write_later_export(tmp_path, [*BASE_ITEMS, "I felt welcome."])
    recognition = recognise_path(path, Catalog.from_mappings([mapping]), new="A new question")
    assert (recognition.is_new, recognition.mapping.scales, recognition.open_differences) == (False, {}, [])


def test_question_stays_one_if_its_answers_agree_within_each_course(tmp_path):
    first = make_export(BASE_ITEMS).assign(Programme=np.resize(["BSc", "MSc", "BA", "MA", "PhD"], 240))
    path = write_export(tmp_path, make_export(BASE_ITEMS, LATER_TERM).assign(Programme="BSc"))
    recognition = recognise_path(path, build_catalog(write_export(tmp_path, first)))
    assert (recognition.differences, recognition.mapping.programme, recognition.version) == ([], None, 1)
