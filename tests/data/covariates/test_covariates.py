"""Tests of covariates, enrolment and files with multiple sources."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from raterlens.data import Mapping, append_ratings, load_ratings, preview, save_ratings, select_items
from raterlens.data.covariates.background import find_identifying_covariates
from raterlens.errors import InputError
from tests.data.samples import (
    ANONYMOUS_FIELDS,
    LINKED_FIELDS,
    LONG_FIELDS,
    get_import_problems,
    has_warning,
    import_content,
    import_with_choice,
    to_plain_dict,
    write_file,
)

NAN = np.nan
COVARIATE_FIELDS = ANONYMOUS_FIELDS | {"covariates": ["x"]}


def build_covariate_csv(*cells):
    rows = (f"T{row % 2};S{row};{row % 5 + 1};{row % 5 + 1};{cell}" for row, cell in enumerate(cells))
    return "\n".join(["teacher;student;q1;q2;x", *rows])


def get_level_labels(covariate):
    return [None if np.isnan(value) else covariate.levels[int(value)] for value in covariate.values]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3,5", " 4 ", "", "NA", "n/a"], [3.5, 4, NAN, NAN, NAN]),
        (["0.125", "-1.234", "2e-1", ".5"], [0.125, -1.234, 0.2, 0.5]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1,234.5", "1,234", "1 234"], [1234.5, 1234, 1234]),
        (["3,5", "4.5", "\N{MINUS SIGN}2"], [3.5, 4.5, -2]),
        (["45%", "50,5 %", ""], [45, 50.5, NAN]),
        (["$1,234.5", "$80"], [1234.5, 80]),
        (["-1", "1", "1"], [-1, 1, 1]),
        (["20", "99", "140"], [20, 99, 140]),
    ],
)
def test_locale_formatted_numbers_are_parsed(tmp_path, cells, values):
    (covariate,) = import_content(tmp_path, build_covariate_csv(*cells), COVARIATE_FIELDS).ratings.covariates
    assert covariate.levels == ()
    assert_array_equal(covariate.values, values)


@pytest.mark.parametrize(
    ("cells", "first", "second"),
    [
        (["1.234", "856", "12"], [1.234, 856, 12], [1234, 856, 12]),
        (["20", "-99", "35"], [20, NAN, 35], [20, -99, 35]),
        (["0.3", "-9", "-1.2"], [0.3, NAN, -1.2], [0.3, -9, -1.2]),
        (["20", "999", "35"], [20, NAN, 35], [20, 999, 35]),
        (["20", "about 30", "35"], [20, NAN, 35], [0, 2, 1]),
        (["a", "keine Angabe", "b"], [0, NAN, 1], [0, 2, 1]),
    ],
)
def test_ambiguous_covariate_value_raises_question(tmp_path, cells, first, second):
    (problem,) = get_import_problems(tmp_path, build_covariate_csv(*cells), COVARIATE_FIELDS)
    assert problem.column == "x"
    assert problem.value == cells[problem.row - 2]
    for choice, values in enumerate((first, second)):
        assert_array_equal(
            import_with_choice(tmp_path, build_covariate_csv(*cells), choice, COVARIATE_FIELDS)
            .ratings.covariates[0]
            .values,
            values,
        )


def test_answer_code_zero_in_covariate_raises_question(tmp_path):
    for choice, zero in enumerate((NAN, 0)):
        imported = import_with_choice(
            tmp_path, build_covariate_csv(0, 1, -9, 0), choice, COVARIATE_FIELDS, missing=["0", "-9"]
        )
        assert_array_equal(imported.ratings.covariates[0].values, [zero, 1, NAN, zero])


def test_common_code_near_covariate_range_causes_warning(tmp_path):
    assert has_warning(
        import_content(tmp_path, build_covariate_csv(20, 85, 99), COVARIATE_FIELDS),
        "'99' was read as a real value of 'x'",
    )


def test_levels_ignore_case_and_whitespace_and_sort_numerically(tmp_path):
    imported = import_content(tmp_path, build_covariate_csv("Yes", " yes. ", "no", "Yes", ""), COVARIATE_FIELDS)
    assert get_level_labels(imported.ratings.covariates[0]) == ["Yes", "Yes", "no", "Yes", None]
    assert imported.report.covariates["x"].levels == {"no": 1, "Yes": 3}
    assert import_content(tmp_path, build_covariate_csv(10, 2, 2, "2.0"), categorical=["X"]).ratings.covariates[
        0
    ].levels == (
        "2",
        "10",
    )


def test_numbers_with_unit_cause_warning_or_problem(tmp_path):
    assert has_warning(
        import_content(tmp_path, build_covariate_csv("45 min", "90 min"), COVARIATE_FIELDS), "remove the unit"
    )
    assert (
        "'45%'" in get_import_problems(tmp_path, build_covariate_csv("45%", "0.5", "0.4"), COVARIATE_FIELDS)[0].message
    )


def test_level_and_covariate_counts_above_limits_are_rejected(tmp_path):
    assert (
        "at most 50 categories"
        in get_import_problems(tmp_path, build_covariate_csv(*(f"c{n}x" for n in range(51))), COVARIATE_FIELDS)[
            0
        ].message
    )
    with pytest.raises(InputError, match="limit of 20"):
        Mapping.parse(ANONYMOUS_FIELDS | {"covariates": [f"x{n}" for n in range(21)]})


def test_covariate_may_duplicate_term_but_not_rater(tmp_path):
    ratings = import_content(
        tmp_path, build_covariate_csv("a", "b", "a"), term="X", term_order=["a", "b"], covariates=["x"]
    ).ratings
    assert get_level_labels(ratings.covariates[0]) == to_plain_dict(ratings)["term"] == ["a", "b", "a"]
    for fields in ({"covariates": ["Student "]}, {"categorical": ["student"]}, {"enrolment": "student"}):
        with pytest.raises(InputError):
            Mapping.parse(LINKED_FIELDS | fields)
    assert (
        "named twice"
        in get_import_problems(tmp_path, build_covariate_csv(1, 2), LINKED_FIELDS, enrolment="STUDENT")[0].message
    )
    numbered = import_content(
        tmp_path, build_covariate_csv(*range(1000, 1030)), LINKED_FIELDS, covariates=["x"]
    ).ratings
    assert find_identifying_covariates(numbered)
    assert not find_identifying_covariates(
        import_content(tmp_path, build_covariate_csv(*[20, 21] * 15), LINKED_FIELDS | COVARIATE_FIELDS).ratings
    )


def test_long_format_covariate_requires_one_value_per_rating(tmp_path):
    content = "teacher,item,score,x\nA,q1,1,\nA,q2,2,5\nB,q1,3,6\nB,q2,4,{}\n"
    ratings = import_content(tmp_path, content.format(6), LONG_FIELDS, covariates=["x"]).ratings
    assert_array_equal(ratings.covariates[0].values, [5, 6])
    assert get_import_problems(tmp_path, content.format(7), LONG_FIELDS, covariates=["x"])[0].row == 5


def test_enrolment_is_parsed_as_positive_integer(tmp_path):
    imported = import_content(tmp_path, build_covariate_csv("1.200", "99", "0", "", "1", "25.0"), enrolment="x")
    assert_array_equal(imported.ratings.enrolment, [1200, 99, NAN, NAN, 1, 25])
    assert has_warning(imported, "more ratings than their enrolment: 1")
    assert "whole numbers" in get_import_problems(tmp_path, build_covariate_csv("12,5", "30"), enrolment="x")[0].message


def test_evasys_proposal_includes_enrolment_but_no_covariates(tmp_path):
    content = "Nachname;Kennung;Bogen;Teilnehmer;Geschlecht;F1\nA;K1;1;30;w;1\nB;K2;1;40;m;2\n"
    mapping = preview(write_file(tmp_path, content)).mapping
    assert (mapping.enrolment, mapping.covariate_columns) == ("Teilnehmer", [])


def test_storing_appending_and_selecting_preserve_covariates_and_enrolment(tmp_path):
    earlier = import_content(tmp_path, build_covariate_csv("b", "c", ""), COVARIATE_FIELDS, scale_range=[1, 5]).ratings
    added = import_content(tmp_path, build_covariate_csv("C", "a"), COVARIATE_FIELDS, scale_range=[1, 5]).ratings
    with_enrolment = import_content(tmp_path, build_covariate_csv(30, 40), enrolment="x", scale_range=[1, 5]).ratings
    both = append_ratings(earlier, added, "add").ratings
    save_ratings(append_ratings(both, with_enrolment, "add").ratings, tmp_path / "saved")
    loaded = select_items(load_ratings(tmp_path / "saved"), ["q2"])
    assert get_level_labels(loaded.covariates[0]) == ["b", "c", None, "c", "a", None, None]
    assert_array_equal(loaded.enrolment, [NAN] * 5 + [30, 40])
    with pytest.raises(InputError, match="numbers in one file and categories in the other"):
        append_ratings(
            earlier, import_content(tmp_path, build_covariate_csv(1, 2), COVARIATE_FIELDS, scale_range=[1, 5]).ratings
        )


@pytest.mark.parametrize("seed", range(5))
def test_subset_preserves_values_and_drops_unused_labels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    ratings = import_content(
        tmp_path, build_covariate_csv(*rng.choice([*"abcdef", ""], 20)), LINKED_FIELDS | COVARIATE_FIELDS
    ).ratings
    mask = rng.random(20) < 0.3
    for rows, expected_rows in ((mask, np.flatnonzero(mask)), (indices := rng.integers(20, size=4), indices)):
        subset = ratings.subset(rows)
        for key in ("answers", "target", "rater"):
            assert to_plain_dict(subset)[key] == [to_plain_dict(ratings)[key][row] for row in expected_rows]
        assert get_level_labels(subset.covariates[0]) == [
            get_level_labels(ratings.covariates[0])[row] for row in expected_rows
        ]
        assert subset.rater.counts.all()
        assert set(subset.covariates[0].levels) == set(get_level_labels(subset.covariates[0])) - {None}


SOURCE_FIELDS = LINKED_FIELDS | {"source": "source", "occasion": "lesson", "scale_range": [1, 5]}
HEADER = "teacher,student,lesson,source,q1,q2\n"


def test_source_without_raters_and_occasions_gets_generated_ids(tmp_path):
    rows = "A,1,1,observer,1,2\nB,1,2,observer,2,3\nA,,,pupil,3,4\nA,,,pupil,3,4\nA,,,self,5,5\n"
    rows += "B,,1,observer,1,1\n"
    imported = import_content(tmp_path, HEADER + rows, SOURCE_FIELDS)
    assert imported.ratings.rater.counts.tolist() == [2, 1, 1, 1]
    assert to_plain_dict(imported.ratings)["occasion"] == ["1", "2", "pupil: all", "pupil: all", "self: all"]
    assert imported.report.warnings == ["Left out row 7: 'student' is blank."]
    later = import_content(tmp_path, HEADER + rows.replace("3,4", "2,4"), SOURCE_FIELDS).ratings
    assert append_ratings(imported.ratings, later).ratings.rater.size == 7
    assert append_ratings(later, later).repeated


def test_rater_ids_shared_between_sources_are_qualified(tmp_path):
    both = import_content(
        tmp_path, HEADER + "A,1,1,observer,1,2\nA,1,1,pupil,2,3\nA,2,1,pupil,2,3\n", SOURCE_FIELDS
    ).ratings
    assert to_plain_dict(both)["rater"] == ["observer: 1", "pupil: 1", "2"]
    later = import_content(tmp_path, HEADER + "B,1,1,observer,1,2\nB,2,1,observer,1,2\n", SOURCE_FIELDS).ratings
    joined = to_plain_dict(append_ratings(both, later).ratings)["rater"]
    assert joined == ["observer: 1", "pupil: 1", "pupil: 2", "observer: 1", "observer: 2"]
