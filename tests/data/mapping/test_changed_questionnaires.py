"""Tests of applying a saved mapping to a file that removes or adds questions."""

import pytest

from raterlens.data import ImportFailed, Mapping, adapt_mapping, append_ratings, preview, read_ratings
from tests.data.questionnaires import build_mapping, import_source, simulate_sheets
from tests.data.samples import ITEMS, LONG_FIELDS, has_warning, make_sheets, write_frame

SHEETS = make_sheets().drop(columns="student").assign(Q3=lambda frame: 6 - frame.Q3, unused=lambda frame: frame.Q1)
SCALES = {"clarity": ["Q1", "Q2"], "care": ["Q3"]}
SAVED_MAPPING = Mapping(target="teacher", items=ITEMS, scales=SCALES, reverse=["Q3"], known_columns=list(SHEETS))


def import_term(directory, history, frame, choice=None):
    """Import `frame` as the server does, applying the choice labelled `choice`, and append the mapping to `history`."""
    path = write_frame(directory, frame)
    mapping = adapt_mapping(history, preview(path)).mapping
    if choice:
        with pytest.raises(ImportFailed) as failure:
            read_ratings(path, mapping)
        [problem] = failure.value.problems
        mapping = mapping.changed({offered.label: offered.change for offered in problem.question.choices}[choice])
    imported = read_ratings(path, mapping)
    history.append(mapping.changed({"known_columns": imported.report.columns}))
    return imported


def test_reintroduced_column_restores_its_item(tmp_path):
    history = [SAVED_MAPPING]
    without_item = import_term(tmp_path, history, SHEETS.drop(columns=["Q3", "unused"]))
    assert (without_item.scales, has_warning(without_item, "lacks 'Q3'")) == ({"clarity": ("Q1", "Q2")}, True)
    assert not has_warning(import_term(tmp_path, history, SHEETS.drop(columns=["Q3", "unused"])), "lacks")
    with_item = import_term(tmp_path, history, SHEETS)
    assert (with_item.scales["care"], with_item.report.items["Q3"].reversed) == (("Q3",), True)
    assert list(with_item.report.items) == ITEMS


@pytest.mark.parametrize(
    ("choice", "clarity"), [("An item of the scale 'clarity'", ("Q1", "Q2", "Q4")), ("Leave out", ("Q1", "Q2"))]
)
def test_new_item_raises_import_question_only_once(tmp_path, choice, clarity):
    history, frame = [SAVED_MAPPING], SHEETS.assign(Q4=SHEETS.Q1)
    assert import_term(tmp_path, history, frame, choice).scales["clarity"] == clarity
    assert import_term(tmp_path, history, frame).scales["clarity"] == clarity


def test_renamed_column_can_map_to_existing_item(tmp_path):
    history, frame = [SAVED_MAPPING], SHEETS.rename(columns={"Q3": "Q3 new"})
    for term, choice in ((frame, "The same question as 'Q3'"), (frame, None), (SHEETS, None)):
        report = import_term(tmp_path, history, term, choice).report
        assert (report.item_means["Q3"], report.items["Q3"].reversed) == (pytest.approx(SHEETS.Q3.mean()), True)


def test_removed_item_is_not_restored(tmp_path):
    history = [SAVED_MAPPING, SAVED_MAPPING.changed({"items": ["Q1", "Q2"], "scales": {}, "reverse": []})]
    assert list(import_term(tmp_path, history, SHEETS).report.items) == ["Q1", "Q2"]


def test_mapping_without_known_columns_warns_about_unused_columns(tmp_path):
    imported = import_term(tmp_path, [SAVED_MAPPING.changed({"known_columns": []})], SHEETS.drop(columns="Q2"))
    assert (list(imported.report.items), has_warning(imported, "does not use 'unused'")) == (["Q1", "Q3"], True)


def test_long_format_items_can_be_added_and_restored(tmp_path):
    def to_long_format(frame):
        return frame.assign(student=frame.index).melt(["teacher", "student"], None, "item", "score")

    known = ["teacher", "student", "item", "score", *ITEMS, "unused"]
    history = [Mapping(**LONG_FIELDS, rater="student", scales=SCALES, reverse=["Q3"], known_columns=known)]
    changed = to_long_format(SHEETS.drop(columns="Q3").assign(Q4=SHEETS.Q1))
    assert import_term(tmp_path, history, changed, "An item of the scale 'care'").scales["care"] == ("Q4",)
    assert import_term(tmp_path, history, to_long_format(SHEETS)).scales["care"] == ("Q3",)


def test_rater_columns_can_be_removed_and_added(tmp_path):
    history = [Mapping(target="teacher", rater_columns=["Rater 1", "Rater 2"], known_columns=["teacher"])]
    frame = SHEETS[["teacher", "Q1", "Q2"]].set_axis(["teacher", "Rater 2", "Rater 3"], axis=1)
    ratings = import_term(tmp_path, history, frame, "Answers of further raters").ratings
    assert ratings.rater.labels == ("Rater 2", "Rater 3")


@pytest.mark.parametrize("names", [["tutor", *ITEMS, "unused"], ["teacher", "Q1", "a", "b", "c"]])
def test_mapping_of_different_questionnaire_is_not_adapted(tmp_path, names):
    assert adapt_mapping([SAVED_MAPPING], preview(write_frame(tmp_path, SHEETS.set_axis(names, axis=1)))) is None


def test_misspelled_item_is_rejected(tmp_path):
    with pytest.raises(ImportFailed, match="no column 'Q9'"):
        read_ratings(write_frame(tmp_path, SHEETS), SAVED_MAPPING.changed({"items": [*ITEMS, "Q9"]}))


def import_simulated_term(term, **options):
    table = simulate_sheets(**options)
    return import_source(table.assign(term=term), build_mapping(table, term="term")).ratings


@pytest.mark.parametrize("category_counts", [(5, 7), (7, 5), (4, 5), (5, 10)])
def test_changed_scale_range_is_rejected_on_append(category_counts):
    earlier, added = (
        import_simulated_term(f"Term {index}", category_count=count, seed=index)
        for index, count in enumerate(category_counts, start=1)
    )
    with pytest.raises(ImportFailed, match="on different scales"):
        append_ratings(earlier, added)


def test_small_file_without_top_category_is_appended():
    small = import_simulated_term("Term 1", size=20, skew=-1.5, seed=1)
    assert max(small.items[0].scores) < 5
    combined = append_ratings(small, import_simulated_term("Term 2", seed=2)).ratings
    assert (combined.size, combined.items[0].scores) == (260, (1, 2, 3, 4, 5))
