"""Tests of appending, removing, relabelling and storing sheets."""

from dataclasses import replace

import numpy as np
import pytest

from raterlens.data import (
    ImportFailed,
    Mapping,
    append_ratings,
    attach_provenance,
    compute_question_distributions,
    find_offerings,
    load_ratings,
    ratings_from_frame,
    relabel_targets,
    relabel_terms,
    remove_import,
    remove_ratings,
    reorder_terms,
    save_ratings,
    strip_provenance,
)
from tests.data.samples import ITEMS, make_sheets, to_plain_dict
from tests.data.sheets.test_team_sheets import FIELDS, make_team_rows


def import_team(seed, term):
    frame = make_team_rows(seed).assign(Term=term)
    frame["Id"] = "P-" + frame.Teacher.str[0]
    fields = FIELDS | {"target": "Id", "target_name": "Teacher", "term": "Term", "response_id": "Sheet"}
    return attach_provenance(ratings_from_frame(frame, Mapping(**fields)).ratings, term)


def serialize(ratings, directory):
    save_ratings(ratings, directory / "ratings.zip")
    return (directory / "ratings.zip").read_bytes()


@pytest.fixture(scope="module")
def parts():
    return import_team(0, "2024 spring"), import_team(1, "2024 autumn")


@pytest.fixture(scope="module")
def combined(parts):
    return append_ratings(*parts).ratings


def get_mask(ratings, label):
    return ratings.target.codes == ratings.target.labels.index(label)


def test_appended_sheets_stay_distinct_when_stored(tmp_path, parts, combined):
    serialize(combined, tmp_path)
    first, second = map(compute_question_distributions, parts)
    for ratings in (load_ratings(tmp_path / "ratings.zip"), strip_provenance(combined)):
        assert (ratings.count_sheets(), len(find_offerings(ratings).offerings)) == (90, 6)
        for name, actual in compute_question_distributions(ratings).items():
            assert actual.answer_count == first[name].answer_count + second[name].answer_count


def test_removing_an_import_restores_the_other(tmp_path, parts, combined):
    for kept, removed in (parts, parts[::-1]):
        assert serialize(remove_import(combined, removed.imports[0].id), tmp_path) == serialize(kept, tmp_path)


def test_ratings_without_sheet_numbers_are_a_sheet_each(tmp_path, parts):
    frame = make_sheets().assign(Course="K9", Term="2023 autumn")
    mapping = Mapping(target="teacher", course="Course", term="Term", items=ITEMS)
    earlier = attach_provenance(replace(ratings_from_frame(frame, mapping).ratings, sheet_numbers=None), "old")
    with pytest.raises(ImportFailed, match="none of the data set's items"):
        append_ratings(earlier, parts[0])
    ratings = append_ratings(earlier, parts[0], needs_common_item=False).ratings
    assert ratings.count_sheets() == 60 + 45
    remaining = remove_import(ratings, "2024 spring")
    assert (remaining.unscored, remaining.teacher_questions) == ((), ())


def test_question_may_not_be_scored_in_only_one_file():
    frames = [make_sheets(seed).assign(term=str(2020 + seed)) for seed in (0, 1)]
    mapping = Mapping(target="teacher", term="term", items=ITEMS)
    changed = mapping.changed({"items": ITEMS[:2], "questions": {"Q3": {"kind": "bipolar"}}})
    with pytest.raises(ImportFailed, match="'Q3' is scored in one file and not in the other"):
        append_ratings(ratings_from_frame(frames[0], mapping).ratings, ratings_from_frame(frames[1], changed).ratings)


def test_background_numbers_become_categories_beside_texts():
    mapping = Mapping(target="teacher", term="term", items=ITEMS, questions={"year": {"kind": "background"}})
    earlier, added = (
        ratings_from_frame(make_sheets(seed).assign(term=str(2020 + seed), year=years * 20), mapping).ratings
        for seed, years in enumerate([[1, 2, 2], [2, "later", "later"]])
    )
    year = compute_question_distributions(append_ratings(earlier, added).ratings)["year"]
    assert dict(zip(year.labels, year.counts, strict=True)) == {"1": 20, "2": 60, "later": 40}


def test_removed_teacher_leaves_no_trace_and_co_teachers_keep_the_sheets(tmp_path, combined):
    remaining = remove_ratings(combined, get_mask(combined, "P-A"))
    content = serialize(remaining, tmp_path)
    assert (b"Ada" in content, b"P-A" in content, b"Ben Lund" in content) == (False, False, True)
    assert compute_question_distributions(remaining)["Hours"] == compute_question_distributions(combined)["Hours"]


def test_merge_survives_removal_and_is_reverted_by_a_split(tmp_path, combined):
    is_eva = get_mask(combined, "P-E")
    merged = relabel_targets(combined, is_eva, "P-A", "Ada Kaya")
    assert b"Eva" not in serialize(merged, tmp_path)
    for import_id in ("2024 spring", "2024 autumn"):
        assert remove_import(merged, import_id).target.display_names["P-A"] == "Ada Kaya"
    split = relabel_targets(merged, is_eva, "P-E", "Eva Kaya")
    renamed = relabel_targets(split, get_mask(split, "P-A"), "P-A", "Ada Roth")
    assert serialize(renamed, tmp_path) == serialize(combined, tmp_path)


def test_split_keeps_the_name_of_the_remaining_ratings(combined):
    mask = get_mask(combined, "P-B") & (combined.course.codes == 1)
    split = relabel_targets(combined, mask, "P-X", "Ben Lund")
    assert np.array_equal(get_mask(split, "P-X"), mask)
    assert split.target.display_names["P-B"] == "Ben Lund (P-B)"


def test_terms_are_renamed_merged_and_reordered(combined):
    renamed = relabel_terms(combined, {"2024 spring": "Pilot", "1999": "unused"})
    assert renamed.terms_in_time_order == ["Pilot", "2024 autumn"]
    assert to_plain_dict(renamed)["term"].count("Pilot") == combined.size // 2
    assert reorder_terms(renamed, ["2024 autumn", "other", "Pilot"]).terms_in_time_order == ["2024 autumn", "Pilot"]
    merged = relabel_terms(renamed, {"Pilot": "2024 autumn"})
    assert (merged.terms_in_time_order, merged.count_sheets()) == (["2024 autumn"], 90)
    with pytest.raises(ValueError, match="Pilot"):
        reorder_terms(renamed, ["2024 autumn"])
