"""Tests of answer parsing, scale ranges, reversal and labels."""

import numpy as np
import pytest

from raterlens.data import Mapping, select_items
from raterlens.errors import InputError
from tests.data.samples import (
    ANONYMOUS_FIELDS,
    build_two_item_csv,
    get_import_problems,
    has_warning,
    import_content,
    import_with_choice,
)

FIVE_SCORES = [1, 2, 3, 4, 5]
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def simulate_survey_csv(category_count, *, code=None, lowest=1):
    """Return CSV text with six correlated items, in which `code`, if given, replaces 5% of the answers."""
    rng = np.random.default_rng(1)
    teacher = rng.integers(20, size=600)
    position = rng.normal(size=20)[teacher] + rng.normal(size=600)
    latent = position[:, None] + rng.logistic(size=(600, 6))
    answers = np.digitize(latent, np.linspace(-3, 3, category_count - 1)) + lowest
    if code is not None:
        answers[rng.random(answers.shape) < 0.05] = code
    rows = [",".join(map(str, [teacher_id, *row])) for teacher_id, row in zip(teacher, answers, strict=True)]
    return "\n".join(["teacher,a,b,c,d,e,f", *rows])


SIX_ITEMS = {"target": "teacher", "items": list("abcdef")}


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0, 3), (0, 4), (1, 6), (1, 7), (0, 10), (-2, 2), (0, 20)])
def test_contiguous_scale_imports_without_options(tmp_path, low, high):
    numbers = list(range(low, high + 1))
    ratings = import_content(tmp_path, build_two_item_csv(numbers, numbers[::-1])).ratings
    assert ratings.items[0].scores == tuple(numbers)
    assert ratings.answers[:, 0].tolist() == list(range(len(numbers)))


@pytest.mark.parametrize("code", [-99, -9, -1, 0, 7, 9, 99])
def test_number_outside_scale_raises_question(tmp_path, code):
    content = build_two_item_csv([*FIVE_SCORES, code], [code, *FIVE_SCORES])
    [problem] = get_import_problems(tmp_path, content)
    assert (problem.row, problem.column, problem.value, problem.count) == (2, "q2", str(code), 2)
    report = import_with_choice(tmp_path, content, 0).report
    assert (report.item_means, report.no_answer_codes) == ({"q1": 3, "q2": 3}, {str(code): 2})


@pytest.mark.parametrize(("code", "expected_range"), [(0, (0, 5)), (7, (1, 7)), (-1, (-1, 5))])
def test_suspected_code_can_be_confirmed_as_category(tmp_path, code, expected_range):
    item = import_with_choice(tmp_path, build_two_item_csv([*FIVE_SCORES, code], [code, *FIVE_SCORES]), 1).report.items[
        "q1"
    ]
    assert (item.lowest, item.highest, item.missing) == (*expected_range, 0)


@pytest.mark.parametrize("code", [0, 6])
def test_endpoint_distributed_like_no_answer_raises_question(tmp_path, code):
    [problem] = get_import_problems(tmp_path, simulate_survey_csv(5, code=code), SIX_ITEMS)
    assert (problem.value, "less extreme" in problem.message) == (str(code), True)


@pytest.mark.parametrize("lowest", [0, 1])
def test_endpoint_distributed_like_category_is_accepted(tmp_path, lowest):
    report = import_content(tmp_path, simulate_survey_csv(6, lowest=lowest), SIX_ITEMS).report
    assert (report.items["a"].lowest, report.items["a"].highest, report.warnings) == (lowest, lowest + 5, [])


def test_answer_six_causes_warning_in_small_file_and_raises_question_if_rare(tmp_path):
    assert has_warning(
        import_content(tmp_path, build_two_item_csv([*FIVE_SCORES, 6], [6, *FIVE_SCORES])), "--missing 6"
    )
    assert (
        get_import_problems(tmp_path, build_two_item_csv([*FIVE_SCORES * 20, 6], [*FIVE_SCORES * 20, 1]))[0].value
        == "6"
    )


def test_code_in_one_item_remains_category_in_another(tmp_path):
    content = build_two_item_csv([*FIVE_SCORES * 30, 9], [*list(range(1, 11)) * 15, 9])
    items = import_with_choice(tmp_path, content, 0).report.items
    assert (items["q1"].missing, items["q1"].highest, items["q2"].missing, items["q2"].highest) == (1, 5, 0, 10)


def test_declared_code_within_scale_causes_warning(tmp_path):
    assert has_warning(
        import_content(tmp_path, build_two_item_csv(FIVE_SCORES, FIVE_SCORES), missing=["3"]),
        "within the scale of 'q2'",
    )


def test_code_matches_any_number_notation(tmp_path):
    assert (
        import_content(tmp_path, build_two_item_csv([1, "-9.0", 5], [1, 2, "\u22129"]), missing=[-9]).report.answers
        == 4
    )


def test_all_problems_are_reported_grouped_by_value(tmp_path):
    content = build_two_item_csv([*FIVE_SCORES, "x", "X", 2.5, -9], [*FIVE_SCORES, "x", "#DIV/0!", '"1,000"', 1])
    locations = {
        problem.value: (problem.row, problem.column, problem.count)
        for problem in get_import_problems(tmp_path, content)
    }
    assert locations == {
        "x": (7, "q1", 3),
        "2.5": (9, "q1", 1),
        "#DIV/0!": (8, "q2", 1),
        "1,000": (9, "q2", 1),
        "-9": (10, "q1", 1),
    }


def test_stated_range_keeps_unobserved_endpoints_and_rejects_outliers(tmp_path):
    content = build_two_item_csv([2, 3, 4], [2, 3, 6])
    assert import_content(tmp_path, content, scale_range=(0, 7)).ratings.answers[:, 0].tolist() == [2, 3, 4]
    [problem] = get_import_problems(tmp_path, content, scale_range=(1, 5))
    assert (problem.row, problem.value, len(problem.question.choices)) == (4, "6", 1)


def test_unobserved_categories_remain_in_scale(tmp_path):
    ratings = import_content(tmp_path, build_two_item_csv([2, 2, 2], [3, 5, 5])).ratings
    assert [item.scores for item in ratings.items] == [(1, 2, 3, 4, 5)] * 2
    assert ratings.answers.T.tolist() == [[1, 1, 1], [2, 4, 4]]


def test_item_with_frequent_lower_maximum_gets_narrower_range(tmp_path):
    imported = import_content(tmp_path, build_two_item_csv([1, 2, 3, 4, 4] * 20, FIVE_SCORES * 20))
    assert [len(item.scores) for item in imported.ratings.items] == [4, 5]
    assert has_warning(imported, "fewer categories")


@pytest.mark.parametrize(
    ("low_is_best", "categories"), [(False, [[0, 1, 4], [4, 3, 0]]), (True, [[4, 3, 0], [0, 1, 4]])]
)
def test_reverse_and_low_is_best_determine_category_order(tmp_path, low_is_best, categories):
    imported = import_content(
        tmp_path, build_two_item_csv([1, 2, 5], [1, 2, 5]), reverse=["Q2"], low_is_best=low_is_best
    )
    assert imported.ratings.answers.T.tolist() == categories
    assert imported.ratings.compute_scores().T.tolist() == [[1, 2, 5], [5, 4, 1]]
    assert imported.report.item_means == {"q1": 8 / 3, "q2": 8 / 3}


def test_reversal_uses_scale_range_instead_of_observed_range(tmp_path):
    imported = import_content(tmp_path, build_two_item_csv(FIVE_SCORES, [1, 1, 2, 3, 3]), reverse=["q2"])
    assert imported.ratings.compute_scores()[:, 1].tolist() == [5, 5, 4, 3, 3]
    assert has_warning(imported, "reversed on the scale 1 to 5")


@pytest.mark.parametrize(("choice", "mirrored"), [(0, 5), (1, 4)])
def test_reversal_with_uncertain_range_raises_question(tmp_path, choice, mirrored):
    content = build_two_item_csv(FIVE_SCORES[::-1] * 20, [1, 2, 3, 4, 4] * 20)
    assert import_with_choice(tmp_path, content, choice, reverse=["q2"]).ratings.compute_scores()[0, 1] == mirrored


def test_labels_are_numbered_from_one_ignoring_case(tmp_path):
    imported = import_content(
        tmp_path, build_two_item_csv(["agree ", "DISAGREE."], ["Strongly  agree", ""]), labels=AGREEMENT
    )
    assert imported.ratings.answers.tolist() == [[3, 4], [1, -1]]
    assert imported.report.item_means == {"q1": 3, "q2": 5}


def test_known_label_order_is_proposed_and_requires_confirmation(tmp_path):
    content = build_two_item_csv(["Agree", "Neutral", "Don't know"], ["Strongly agree", "Agree", "Agree"])
    order, code = get_import_problems(tmp_path, content)
    assert order.question.choices[0].change["labels"] == AGREEMENT
    assert code.value == "Don't know"
    assert import_with_choice(tmp_path, content, 0).ratings.answers.tolist() == [[3, 4], [2, 3], [-1, 3]]


def test_unknown_labels_are_returned_for_sorting(tmp_path):
    [problem] = get_import_problems(tmp_path, build_two_item_csv(["meh", "wow", "meh"], ["wow", "ugh", "wow"]))
    assert (problem.question.labels_to_order, problem.question.choices) == (["meh", "wow", "ugh"], [])


def test_items_accept_different_label_sets(tmp_path):
    content = build_two_item_csv(["stimme zu", "stimme nicht zu"], ["Never", "Often"])
    assert import_with_choice(tmp_path, content, 0).ratings.answers.tolist() == [[1, 0], [0, 2]]


def test_answer_outside_labels_is_rejected(tmp_path):
    [problem] = get_import_problems(
        tmp_path, build_two_item_csv(["Agree", "Agre"], ["Agree", "Agree"]), labels=AGREEMENT
    )
    assert (problem.row, problem.value) == (3, "Agre")


@pytest.mark.parametrize("spelling", ["A{}", "AO0{}", "{} - Some words", "({}) Words", "Some words ({})"])
def test_coded_answers_are_parsed_by_embedded_number(tmp_path, spelling):
    answers = [spelling.format(number) for number in FIVE_SCORES]
    imported = import_content(tmp_path, build_two_item_csv(answers, FIVE_SCORES))
    assert imported.ratings.answers.T.tolist() == [[0, 1, 2, 3, 4]] * 2
    assert has_warning(imported, "by the number in them")


def test_coded_no_answer_label_is_not_a_category(tmp_path):
    content = build_two_item_csv(["1 - Poor", 2, "3 - Good", "4 - Don't know"], [1, 2, 3, 3])
    assert import_with_choice(tmp_path, content, 0).ratings.answers[:, 0].tolist() == [0, 1, 2, -1]


def test_ideal_point_item_is_rejected(tmp_path):
    [problem] = get_import_problems(tmp_path, build_two_item_csv([1, 2, 3], ["too slow", "just right", "too fast"]))
    assert (problem.column, "middle is best" in problem.message) == ("q2", True)


def test_unanswered_item_is_dropped_with_warning(tmp_path):
    imported = import_content(tmp_path, build_two_item_csv([1, 2], ["", "NA"]))
    assert list(imported.report.item_means) == ["q1"]
    assert has_warning(imported, "nobody answered: 'q2'")


@pytest.mark.parametrize("numbers", [[1, 1], range(22), range(100)])
def test_category_count_outside_limits_is_rejected(tmp_path, numbers):
    assert "21 categories" in get_import_problems(tmp_path, build_two_item_csv(numbers, numbers))[0].message


def test_each_scale_has_separate_range_and_ratings(tmp_path):
    content = "teacher,q1,q2\nT1,1,7\nT2,3,\nT3,2,6\n"
    imported = import_content(tmp_path, content, scales={"clarity": ["q1"], "fairness": ["Q2"]})
    assert [len(item.scores) for item in imported.ratings.items] == [3, 7]
    fairness = select_items(imported.ratings, imported.scales["fairness"])
    assert (fairness.target.labels, fairness.answers.tolist()) == (("T1", "T3"), [[6], [5]])


def test_reversal_of_unknown_item_is_rejected(tmp_path):
    assert (
        get_import_problems(tmp_path, build_two_item_csv(FIVE_SCORES, FIVE_SCORES), reverse=["q3"])[0].message
        == "There is no item 'q3'"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"items": []}, "name either the items"),
        ({"item_column": "item"}, "name either the items"),
        ({"rater": "teacher"}, "'teacher' is used twice"),
        ({"items": [f"q{n}" for n in range(201)]}, "limit of 200"),
        ({"labels": ["a", "A"]}, "differ"),
        ({"labels": ["a", "b"], "low_is_best": True}, "already run from worst to best"),
        ({"labels": ["a", "b"], "missing": ["B"]}, "both a label and a no-answer code"),
        ({"scale_range": (5, 1)}, "5 to 1 does not"),
        ({"teacher": "x"}, "teacher"),
    ],
)
def test_inconsistent_mapping_is_rejected(change, cause):
    with pytest.raises(InputError, match=cause):
        Mapping.parse(ANONYMOUS_FIELDS | change)


def test_mapping_round_trips_through_json():
    mapping = Mapping.parse(ANONYMOUS_FIELDS | {"scale_range": (0, 4), "item_options": {"q1": {"labels": ["a", "b"]}}})
    assert Mapping.parse(mapping.model_dump_json()) == mapping
