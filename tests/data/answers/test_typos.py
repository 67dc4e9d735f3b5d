"""Tests that typos are reported per cell and never become categories."""

import csv
import io

import pytest

from raterlens.data import preview
from raterlens.data.answers.typos import guess_answers
from raterlens.data.bad_cells import format_bad_cells
from tests.data.questionnaires import (
    AGREEMENT,
    answer_questions,
    assert_same_categories,
    build_mapping,
    get_items,
    get_problems,
    import_source,
    simulate_sheets,
)

TRUTH = simulate_sheets()
GERMAN = ["trifft gar nicht zu", "trifft eher nicht zu", "teils/teils", "trifft eher zu", "trifft voll zu"]


def add_typos(table, typos):
    """Return `table` with `typos`, a dict of texts by (spreadsheet row number, item)."""
    table = table.astype(object)
    for (row, item), text in typos.items():
        table.loc[row - 2, item] = text
    return table


def read_bad_cells(problems, **dialect):
    return list(csv.reader(io.StringIO(format_bad_cells(problems).decode("utf-8-sig")), **dialect))[1:]


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        (AGREEMENT, ["Agre", "7", "#REF!", "Agre", "Agree; Neutral", "Agre"]),
        (GERMAN, ["trift voll zu", "x", "gut", "teils/teisl", "3"]),
    ],
)
def test_label_order_is_proposed_and_all_typos_are_reported(tmp_path, labels, texts):
    typos = {(10 * index + 3, f"Q{index % 4 + 1}"): text for index, text in enumerate(texts)}
    table = add_typos(TRUTH.replace(dict(enumerate(labels, start=1))), typos)
    table.to_csv(path := tmp_path / "a.csv", index=False)
    proposed = preview(path).mapping
    assert (proposed.labels, proposed.items, proposed.missing) == (labels, get_items(table), [])
    for mapping in (proposed, build_mapping(table)):
        problems = get_problems(path, mapping)
        assert {(cell.row, cell.column): cell.value for problem in problems for cell in problem.cells} == typos
        assert {problem.row for problem in problems} <= {None, *(row for row, _ in typos)}
    assert problems[0].question.choices[0].change["labels"] == labels


def test_rare_label_at_edit_distance_one_is_reported_as_typo():
    labels = ["brons", "zilver", "goud", "platina", "diamant"]
    table = add_typos(TRUTH.replace(dict(enumerate(labels, start=1))), {(5, "Q1"): "platna"})
    order, typo = get_problems(table, build_mapping(table))
    assert sorted(order.question.labels_to_order) == sorted(labels)
    assert typo.question.choices[0].change == {"recode": {"platna": "platina"}}


def test_rare_recognized_label_is_not_typo():
    table = add_typos(TRUTH.replace(dict(enumerate(AGREEMENT, start=1))), {(5, "Q1"): "Mostly agree"})
    [order] = get_problems(table, build_mapping(table))
    assert "Mostly agree" in order.question.labels_to_order


@pytest.mark.parametrize("pattern", ["{0}{0}", "{0}x", "-{0}{0}", "{0}?"])
def test_mistyped_number_can_be_recoded(pattern):
    table = add_typos(TRUTH, {(row, "Q3"): pattern.format(TRUTH.Q3[row - 2]) for row in (4, 40, 90, 200)})
    assert_same_categories(answer_questions(table, build_mapping(table)), TRUTH)


@pytest.mark.parametrize("numbers", [[6], [6, 7], [7, 8], [0], [12]])
def test_rare_numbers_outside_scale_raise_questions(numbers):
    table = add_typos(TRUTH, {(4 + index, "Q1"): number for index, number in enumerate(numbers)})
    assert [int(problem.value) for problem in get_problems(table, build_mapping(table))] == numbers


def test_typo_can_be_recoded_to_any_category_within_its_item():
    table = add_typos(TRUTH.assign(Q4=simulate_sheets(10).Q4), {(4, "Q1"): 8, (5, "Q1"): 10})
    mapping = build_mapping(table)
    for problem, answer in zip(get_problems(table, mapping), TRUTH.Q1[2:4], strict=True):
        [choice] = [candidate for candidate in problem.question.other_choices if f"means '{answer}'" in candidate.label]
        mapping = mapping.changed(choice.change)
    assert_same_categories(import_source(table, mapping), TRUTH.assign(Q4=table.Q4))


def test_problem_lists_first_cells_and_export_lists_all():
    typos = {(row, f"Q{row % 2 + 1}"): "x" if row < 30 else f"y{row}" for row in range(5, 130)}
    table = add_typos(simulate_sheets(size=2000), typos)
    problems = get_problems(table, build_mapping(table))
    assert [(cell.row, cell.column) for cell in problems[0].cells] == list(typos)[:10]
    assert (problems[0].count, len(problems)) == (25, 51)
    assert "row 14, column 'Q1': 'x'; …" in str(problems[0])
    assert [((int(row), column), value) for row, column, value, _ in read_bad_cells(problems)] == [*typos.items()]


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_bad_cells_export_escapes_formulas(delimiter):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", 'a;=1+1;"=2', "x,=3"]
    table = add_typos(TRUTH, {(5 + index, "Q1"): text for index, text in enumerate(texts)})
    table = table.rename(columns={"Q1": "=Q1"})
    rows = read_bad_cells(get_problems(table, build_mapping(table)), delimiter=delimiter)
    assert len(rows) == len(texts)
    assert [field for row in rows for field in row if field.startswith(tuple("=+-@"))] == []


@pytest.mark.parametrize(("text", "expected"), [("3,5", ["3", "4"]), ("1.5", ["1", "2"]), ("2,4,5", ["2", "4", "5"])])
def test_fraction_suggests_adjacent_categories(text, expected):
    assert guess_answers(text, list("12345")) == expected
