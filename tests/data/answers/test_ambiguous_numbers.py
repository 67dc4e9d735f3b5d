"""Tests of the detection of no-answer codes, numbering offsets and reverse-coded items."""

import itertools

import numpy as np
import pandas as pd
import pytest

from raterlens.data import ImportFailed, Mapping, ratings_from_frame
from raterlens.data.design import check_design
from tests.data.questionnaires import (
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


def mask_random_cells(table, share=0.08, seed=1):
    items = table[get_items(table)]
    return table.assign(**items.mask(np.random.default_rng(seed).random(items.shape) < share))


@pytest.mark.parametrize(("scale_max", "code"), [(3, 4), (4, 5), (6, 7), (7, 8), (10, 11), (3, 0), (4, 0), (7, 0)])
@pytest.mark.parametrize("skew", [-0.4, 0.4])
def test_code_adjacent_to_scale_is_detected_for_any_length(scale_max, code, skew):
    reference = mask_random_cells(simulate_sheets(scale_max, size=400, skew=skew))
    table = reference.fillna(code)
    assert [problem.value for problem in get_problems(table, build_mapping(table))] == [str(code)]
    assert_same_means(answer_questions(table, build_mapping(table)), reference)


def test_two_codes_above_scale_maximum_are_detected():
    reference = mask_random_cells(simulate_sheets(4, size=400))
    table = reference.fillna({"Q1": 5, "Q2": 6, "Q3": 5, "Q4": 6})
    assert_same_means(answer_questions(table, build_mapping(table)), reference)


@pytest.mark.parametrize("category_count", [4, 5, 6, 11])
def test_zero_is_category_if_many_sheets_are_all_zero(category_count):
    table = simulate_sheets(category_count, skew=0.8)
    items = get_items(table)
    table[items] -= 1
    table.loc[::4, items] = 0
    assert_same_means(import_source(table, build_mapping(table)), table)


def test_randomly_distributed_zero_raises_question():
    table = mask_random_cells(TRUTH).fillna(0)
    table.loc[::4, get_items(table)] = 0
    assert [problem.value for problem in get_problems(table, build_mapping(table))] == ["0"]


@pytest.mark.parametrize(
    "offsets",
    [
        {"Q2": 3},
        {"Q2": 1},
        {"Q1": -1},
        {"Q1": 5, "Q4": 5},
        {"Q1": 10, "Q2": 20, "Q3": 2},
        dict.fromkeys(["Q1", "Q2", "Q3", "Q4"], 10),
        dict.fromkeys(["Q1", "Q2", "Q3", "Q4"], 3),
        {"Q1": 10, "Q2": 15, "Q3": 20, "Q4": 25},
    ],
    ids=str,
)
@pytest.mark.parametrize("fields", [{}, {"scale_range": (1, 5)}], ids=["open", "stated"])
def test_offset_items_raise_question(offsets, fields):
    table = TRUTH.assign(**{item: TRUTH[item] + offset for item, offset in offsets.items()})
    imported = answer_questions(table, build_mapping(table, **fields))
    assert_same_categories(imported, TRUTH)
    assert_same_means(imported, TRUTH)


def test_proposed_offset_can_be_declined():
    table = TRUTH.assign(Q2=TRUTH.Q2 + 3)
    assert_same_means(answer_questions(table, build_mapping(table), -1), table)


def test_code_in_offset_item_is_reported_in_file_notation():
    table = TRUTH.assign(Q2=(TRUTH.Q2 + 3).mask(TRUTH.index < 3, 99))
    mapping = build_mapping(table, item_options={"Q2": {"offset": 3}})
    assert answer_questions(table, mapping).report.no_answer_codes == {"99": 3}


def test_numbering_gaps_can_be_recoded():
    table = TRUTH.assign(Q2=TRUTH.Q2.replace({2: 4, 3: 5, 4: 6, 5: 7}))
    assert_same_categories(answer_questions(table, build_mapping(table)), TRUTH)


def test_item_with_longer_scale_has_no_offset():
    table = TRUTH.assign(Q4=simulate_sheets(10).Q4)
    assert_same_means(import_source(table, build_mapping(table)), table)


@pytest.mark.parametrize(
    ("item_count", "numbers"), [(3, [3]), (3, [1]), (2, [2]), (7, [1, 2, 6]), (16, range(1, 17, 2))]
)
def test_reversal_question_names_only_reverse_coded_items(item_count, numbers):
    truth, reverse_coded = simulate_sheets(item_count=item_count), [f"Q{number}" for number in numbers]
    table = mirror_items(truth, reverse_coded)
    mapping = build_mapping(table)
    [problem] = get_problems(table, mapping)
    assert [item for item in get_items(table) if f"'{item}'" in problem.message] == reverse_coded
    assert_same_categories(answer_questions(table, mapping), truth)

    unreversed = answer_questions(table, mapping, -1)
    assert_same_categories(unreversed, table)
    notes = [note.split()[1] for note in check_design(unreversed.ratings).notes if "runs against" in note]
    assert notes == reverse_coded


def test_incorrect_reversal_raises_question():
    assert_same_categories(answer_questions(TRUTH, build_mapping(TRUTH, reverse=["Q2"])), TRUTH)


def test_reverse_coded_items_are_detected_per_scale():
    truth = simulate_sheets(item_count=6)
    mapping = build_mapping(truth, scales={"a": ["Q1", "Q2", "Q3"], "b": ["Q4", "Q5", "Q6"]})
    opposite_scales = mirror_items(truth, ["Q4", "Q5", "Q6"])
    assert_same_categories(import_source(opposite_scales, mapping), opposite_scales)
    assert_same_categories(answer_questions(mirror_items(truth, ["Q1", "Q6"]), mapping), truth)


@pytest.mark.slow
def test_clean_files_have_low_false_positive_rate():
    cases = list(itertools.product((4, 5, 6, 7, 10, 11), (30, 100, 600), (0.2, 0.7), (-0.8, 0, 1)))
    question_count = 0
    for seed, (category_count, size, correlation, skew) in enumerate(cases):
        table = simulate_sheets(category_count, 5, size, correlation, skew, seed)
        try:
            import_source(table, build_mapping(table))
        except ImportFailed:
            question_count += 1
    assert question_count <= 0.03 * len(cases)


@pytest.mark.parametrize("correlation", [0.2, 0.7])
def test_two_skewed_items_raise_no_question(correlation):
    for seed in range(40):
        table = simulate_sheets(item_count=2, size=90, correlation=correlation, skew=1.0, seed=seed)
        assert_same_means(import_source(table, build_mapping(table)), table)


@pytest.mark.parametrize(("scale_max", "item_count"), list(itertools.product([4, 5, 7], [3, 12])))
def test_large_uncorrelated_file_raises_no_question(scale_max, item_count):
    generator, names = np.random.default_rng(scale_max), [f"Q{index}" for index in range(item_count)]
    table = pd.DataFrame(generator.integers(1, scale_max + 1, (30_000, item_count)), columns=names)
    table["teacher"] = generator.integers(300, size=len(table))
    imported = ratings_from_frame(table, Mapping(target=["teacher"], items=names))
    assert {item.highest for item in imported.report.items.values()} == {scale_max}
