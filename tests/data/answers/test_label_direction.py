"""Tests of the answer direction and order that are inferred from labels."""

import pandas as pd
import pyreadstat
import pytest

from raterlens.data import preview
from raterlens.data.lexicon.valence import get_valence
from tests.data.questionnaires import (
    AGREEMENT,
    answer_questions,
    assert_same_categories,
    assert_same_means,
    build_mapping,
    get_items,
    get_problems,
    import_source,
    mirror_items,
    simulate_sheets,
)

TRUTH = simulate_sheets()
MIRRORED = mirror_items(TRUTH)
ITEMS = get_items(TRUTH)
ASCENDING_LABELS = dict(enumerate(AGREEMENT, start=1))
DESCENDING_LABELS = dict(enumerate(AGREEMENT[::-1], start=1))


def add_labels(table, labels, items=ITEMS, pattern="{number} - {label}"):
    texts = {number: pattern.format(number=number, label=label) for number, label in labels.items()}
    return table.assign(**{item: table[item].map(lambda number: texts.get(number, number)) for item in items})


def write_spss(directory, table, labels):
    pyreadstat.write_sav(table, directory / "a.sav", variable_value_labels=dict.fromkeys(ITEMS, labels))
    return directory / "a.sav"


@pytest.mark.parametrize(
    ("labels", "pattern"),
    [
        (DESCENDING_LABELS, "{number} - {label}"),
        ({1: "trifft voll zu", 5: "trifft gar nicht zu"}, "{label} ({number})"),
        ({1: "Ich stimme vollkommen zu", 3: "teils/teils", 5: "Ich lehne völlig ab"}, "[{number}] {label}"),
        (dict(enumerate(["sehr gut", "gut", "befriedigend", "ausreichend", "mangelhaft"], 1)), "{number}={label}"),
        ({1: "Extremely helpful", 5: "Not at all helpful"}, "{label} = {number}"),
        ({1: "sehr zufrieden", 5: "sehr unzufrieden"}, "{number} {label}"),
    ],
)
def test_descending_labels_set_low_is_best_and_preserve_numbers(labels, pattern):
    imported = import_source(add_labels(MIRRORED, labels, pattern=pattern), build_mapping(TRUTH))
    assert_same_categories(imported, TRUTH)
    assert_same_means(imported, MIRRORED)
    assert {(item.scores, item.reversed) for item in imported.ratings.items} == {((5, 4, 3, 2, 1), False)}
    assert imported.report.labelled_best == "lowest"


@pytest.mark.slow
@pytest.mark.parametrize("labels", [DESCENDING_LABELS, {1: "1 = Totally agree", 2: "2", 5: "5 = Do not agree at all"}])
def test_spss_labels_determine_direction(tmp_path, labels):
    imported = import_source(write_spss(tmp_path, MIRRORED, labels), build_mapping(TRUTH))
    assert_same_categories(imported, TRUTH)
    assert_same_means(imported, MIRRORED)


def test_header_labels_determine_direction():
    table = MIRRORED.rename(columns={item: f"{item} (1 = very good to 5 = very poor)" for item in ITEMS})
    assert_same_categories(import_source(table, build_mapping(table)), TRUTH)


def test_recoded_endpoint_labels_determine_direction():
    table = add_labels(MIRRORED, {1: "Excellent", 5: "Poor"}, pattern="{label}")
    assert {problem.value for problem in get_problems(table, build_mapping(table))} == {"Excellent", "Poor"}
    assert_same_categories(import_source(table, build_mapping(table, recode={"Excellent": 1, "Poor": 5})), TRUTH)


def test_ascending_labels_keep_default_direction():
    imported = import_source(add_labels(TRUTH, ASCENDING_LABELS), build_mapping(TRUTH))
    assert_same_categories(imported, TRUTH)
    assert (imported.report.labelled_best, imported.report.warnings) == ("highest", [])


@pytest.mark.parametrize("fields", [{"low_is_best": True}, {"reverse": ITEMS}])
def test_option_consistent_with_labels_reverses_scale_only_once(fields):
    assert_same_categories(
        import_source(add_labels(MIRRORED, DESCENDING_LABELS), build_mapping(TRUTH, **fields)), TRUTH
    )


@pytest.mark.parametrize(
    ("numbers", "labels", "fields"),
    [
        (TRUTH, ASCENDING_LABELS, {"low_is_best": True}),
        (TRUTH, ASCENDING_LABELS, {"reverse": ITEMS}),
        (MIRRORED, DESCENDING_LABELS, {"low_is_best": True, "reverse": ITEMS}),
    ],
)
def test_option_contradicting_labels_raises_question(numbers, labels, fields):
    table, mapping = add_labels(numbers, labels), build_mapping(TRUTH, **fields)
    assert_same_categories(answer_questions(table, mapping, 0), TRUTH)
    assert_same_categories(answer_questions(table, mapping, 1), MIRRORED)


def test_reverse_option_applies_to_negatively_worded_labelled_item():
    table = add_labels(mirror_items(MIRRORED, ["Q2"]), DESCENDING_LABELS)
    assert_same_categories(import_source(table, build_mapping(table, reverse=["Q2"])), TRUTH)
    assert_same_categories(answer_questions(table, build_mapping(table)), TRUTH)


@pytest.mark.parametrize("descending_count", [1, 2, 3])
@pytest.mark.parametrize("stated", ["nothing", "reverse", "low_is_best"])
def test_mixed_label_directions_are_aligned(descending_count, stated):
    descending, ascending = ITEMS[:descending_count], ITEMS[descending_count:]
    table = add_labels(
        add_labels(mirror_items(TRUTH, descending), DESCENDING_LABELS, descending), ASCENDING_LABELS, ascending
    )
    fields = {"nothing": {}, "reverse": {"reverse": descending}, "low_is_best": {"low_is_best": True}}[stated]
    assert_same_categories(import_source(table, build_mapping(table, **fields)), TRUTH)


def test_negative_item_recoded_with_labels_raises_question():
    table = add_labels(add_labels(TRUTH, DESCENDING_LABELS, ["Q1"]), ASCENDING_LABELS, ITEMS[1:])
    assert_same_categories(answer_questions(table, build_mapping(table)), TRUTH)


@pytest.mark.parametrize(("choice", "mirrored"), [(0, ITEMS), (1, ["Q1"])])
def test_single_descending_item_among_unlabelled_raises_question(choice, mirrored):
    table = add_labels(mirror_items(TRUTH, mirrored), DESCENDING_LABELS, ["Q1"])
    assert_same_categories(answer_questions(table, build_mapping(table), choice), TRUTH)


@pytest.mark.parametrize(("choice", "numbers"), [(0, TRUTH), (1, MIRRORED)])
def test_unknown_labels_raise_direction_question(choice, numbers):
    table = add_labels(numbers, {1: "helemaal eens", 5: "helemaal oneens"})
    assert_same_categories(answer_questions(table, build_mapping(table), choice), TRUTH)


def test_text_item_aligns_with_low_is_best_numeric_items():
    table = MIRRORED.assign(Q4=TRUTH.Q4.map(ASCENDING_LABELS))
    assert_same_categories(answer_questions(table, build_mapping(table, low_is_best=True)), TRUTH)


@pytest.mark.slow
@pytest.mark.parametrize("codes", [(1, 2, 5, 3, 4), (4, 3, 5, 2, 1), (1, 2, 3, 6, 7)])
def test_label_order_overrides_irregular_spss_codes(tmp_path, codes):
    table = TRUTH.replace(dict(enumerate(codes, start=1)))
    path = write_spss(tmp_path, table, dict(zip(codes, AGREEMENT, strict=True)))
    imported = answer_questions(path, build_mapping(table))
    assert_same_categories(imported, TRUTH)
    assert_same_means(imported, TRUTH)


def test_label_order_overrides_irregular_codes_in_one_item():
    codes = {1: 1, 2: 2, 3: 5, 4: 3, 5: 4}
    labels = {codes[number]: label for number, label in ASCENDING_LABELS.items()}
    table = add_labels(add_labels(TRUTH.assign(Q3=TRUTH.Q3.map(codes)), labels, ["Q3"]), ASCENDING_LABELS, ITEMS[:2])
    assert_same_categories(answer_questions(table, build_mapping(table)), TRUTH)


@pytest.mark.parametrize(
    "labels",
    [
        "Not at all satisfied < Not very satisfied < Neither nor < Fairly satisfied < Very satisfied",
        "völlig unzutreffend < trifft nicht zu < trifft eher nicht zu < teilweise < trifft voll und ganz zu",
        "I totally disagree < Tend to disagree < Mostly agree < Agree < Fully agree",
    ],
)
def test_valences_increase_with_favourability(labels):
    valences = [get_valence(label) for label in labels.split(" < ")]
    assert valences == sorted(set(valences))


def test_label_direction_is_preserved_after_recoding_gaps():
    codes = {1: 1, 2: 4, 3: 5, 4: 6, 5: 7}
    labels = {codes[number]: label for number, label in DESCENDING_LABELS.items()}
    table = add_labels(add_labels(TRUTH.assign(Q4=MIRRORED.Q4.map(codes)), labels, ["Q4"]), ASCENDING_LABELS, ITEMS[:3])
    assert_same_categories(answer_questions(table, build_mapping(table)), TRUTH)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "Clarity (1 = very good, 5 = very poor)",
        "Klarheit: sehr gut (1) bis mangelhaft (5)",
        "Rate from excellent (1) to poor (5)",
        "Clarity (1 = best)",
    ],
)
@pytest.mark.parametrize("location", ["header", "variable label", "second row", "qualtrics"])
def test_question_text_determines_direction(tmp_path, location, text):
    texts = {item: f"{item} {text}" for item in ITEMS}
    table, path = MIRRORED, tmp_path / "ratings"
    if location == "variable label":
        pyreadstat.write_sav(table, path, column_labels=texts)
    elif location == "header":
        table = table.rename(columns=texts)
        table.to_csv(path, index=False)
    else:
        rows = [texts | {"teacher": "Who is rated?"}]
        rows += [dict.fromkeys(table, '{"ImportId":"QID1"}')] * (location == "qualtrics")
        pd.concat([pd.DataFrame(rows), table]).to_csv(path, index=False)
    assert_same_categories(import_source(path, build_mapping(table)), TRUTH)


def test_unknown_header_labels_raise_question():
    table = MIRRORED.rename(columns={item: f"{item} (1 = lucid, 5 = baffling)" for item in ITEMS})
    assert_same_categories(answer_questions(table, build_mapping(table), choice=1), TRUTH)


@pytest.mark.parametrize("explanation", ["6 = don't know", "1 = schlecht, 5 = gut, 6 = keine Angabe"])
def test_no_answer_code_in_header_raises_question(explanation):
    # The code replaces maximum answers, so only the header distinguishes it from a category.
    is_code = (TRUTH[ITEMS] == 5) & (TRUTH[ITEMS].sum(axis=1) >= 19).to_numpy()[:, None]
    names = {item: f"{item} ({explanation})" for item in ITEMS}
    table = TRUTH.assign(**TRUTH[ITEMS].mask(is_code, 6)).rename(columns=names)
    expected = TRUTH.assign(**TRUTH[ITEMS].mask(is_code)).rename(columns=names)
    assert_same_means(answer_questions(table, build_mapping(table)), expected)


@pytest.mark.slow
@pytest.mark.parametrize("is_spss", [False, True])
def test_minus_signs_with_plus_signs_are_categories(tmp_path, is_spss):
    signs = dict(enumerate(["++", "+", "o", "-", "--"], start=1))
    path = write_spss(tmp_path, MIRRORED, signs) if is_spss else tmp_path / "a.csv"
    if not is_spss:
        add_labels(MIRRORED, signs, pattern="{label}").to_csv(path, index=False)
    assert_same_categories(import_source(path, preview(path).mapping), TRUTH)
