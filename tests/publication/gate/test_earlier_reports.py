"""The gate's decisions on a later release, given the figures of opened reports."""

from dataclasses import replace

import numpy as np
import pytest

from raterlens.data import MISSING, Facet, Item
from tests.publication.gating import SimulatedRelease, build_ratings

SPRING, AUTUMN = "Spring 2026", "Autumn 2026"


def draw_answers(size, seed=0, items=4):
    return np.random.default_rng(seed).choice(5, (size, items), p=[0.05, 0.15, 0.25, 0.3, 0.25])


def build_export(rows, seed=0, items=4, **roles):
    """Return `rows` of one target's survey in random order. Multiples of 3 default to course B, others to A."""
    rows = np.random.default_rng(len(rows)).permutation(rows)
    roles = {"course": np.where(rows % 3, "A", "B"), "term": SPRING} | roles
    roles = {role: labels for role, labels in roles.items() if labels is not None}
    return build_ratings(draw_answers(90, seed)[rows, :items], **roles)


def rename_items(ratings, order):
    items = tuple(replace(ratings.items[index], name=f"Frage {index}") for index in order)
    return replace(ratings, items=items, answers=ratings.answers[:, order])


def get_figures(report):
    return report.model_dump(exclude={"stands_since": True, "items": {"__all__": {"name"}}})


RETAINED, WITHHELD = {"overall": "retained"}, {"overall": "earlier_release"}


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (build_export(range(40)), {}),
        (build_export(range(41)), RETAINED),
        (build_export(range(44)), RETAINED),
        (build_export(range(38)), RETAINED),
        (build_export(range(44), course=None), RETAINED),
        (build_export(range(41), term=None), RETAINED),
        (build_export(range(41), term="SS 26"), RETAINED),
        (build_export(range(41), term="Spring 2026 (final)"), RETAINED),
        (build_export(range(41), rater=np.arange(41)), RETAINED),
        (rename_items(build_export(range(41)), [2, 0, 3, 1]), RETAINED),
        (build_export(range(44), items=3), WITHHELD),
        (build_export(range(46)), {"A": "retained", "B": "retained"}),
        (build_export(range(60)), {}),
        (build_export(range(41), seed=1, term=AUTUMN), {}),
        (build_export(range(41), seed=1, term=None), {}),
        (build_export(range(41), seed=1, course="C"), {}),
        (rename_items(build_export(range(41), seed=1), [0, 1, 2, 3]), {}),
    ],
)
def test_later_export_is_matched_by_released_figures(later, expected):
    assert SimulatedRelease(later, SimulatedRelease(build_export(range(40)))).get_outcomes() == expected


@pytest.mark.parametrize("rater", [None, np.arange(41)])
def test_retained_figures_equal_earlier_figures(rater):
    before = SimulatedRelease(build_export(range(40)))
    report = SimulatedRelease(rename_items(build_export(range(41), rater=rater), [0, 1, 2, 3]), before).reports["T"]
    assert get_figures(report) == get_figures(before.reports["T"])
    assert (report.stands_since, report.items[0].name) == (before.about.released_at, "Frage 0")


def test_added_sheet_is_detected_despite_swapped_items():
    later = build_export(range(41))
    later = replace(later, answers=later.answers[:, ::-1])
    assert SimulatedRelease(later, SimulatedRelease(build_export(range(40)))).get_outcomes() == RETAINED


@pytest.mark.parametrize("edits", [[(0, 0, 1)], [(0, 0, 1), (1, 0, -1)], [(0, 0, 1), (0, 1, -1)]])
def test_edited_answers_are_detected_at_equal_sheet_counts(edits):
    before = build_ratings(draw_answers(30), course=["A", "B"] * 15, term=SPRING)
    before.answers[:2, :2] = 2
    later = replace(before, answers=before.answers.copy())
    for row, item, step in edits:
        later.answers[row, item] += step
    assert SimulatedRelease(later, SimulatedRelease(before)).get_outcomes() == RETAINED


def test_fully_replaced_course_gets_new_figures():
    before, later = (build_ratings(np.full((10, 2), answer), course="A", term=SPRING) for answer in (2, 4))
    released = SimulatedRelease(later, SimulatedRelease(before))
    assert (released.get_outcomes(), released.reports["T"].result.raw_mean) == ({}, 5)


def test_added_sheet_is_detected_despite_moves_between_courses():
    answers = draw_answers(31)
    before = build_ratings(answers[:30], course=["A"] * 10 + ["B"] * 20, term=SPRING)
    later = build_ratings(answers, course=["A"] * 18 + ["B"] * 12 + ["A"], term=SPRING)
    report = SimulatedRelease(later, SimulatedRelease(before)).reports["T"]
    assert report.result.ratings != 31


def test_formerly_small_course_stays_withheld_after_growth():
    answers, courses = draw_answers(30), ["A"] * 3 + ["B"] * 10 + ["A"] * 17
    before = SimulatedRelease(build_ratings(answers[:13], course=courses[:13], term=SPRING))
    outcomes = SimulatedRelease(build_ratings(answers, course=courses, term=SPRING), before).get_outcomes()
    assert outcomes == {"A": "earlier_release", "B": "earlier_release"}


@pytest.mark.parametrize(
    ("scores", "is_reversed", "recode"),
    [
        ((5, 4, 3, 2, 1), False, [4, 3, 2, 1, 0]),
        ((1, 2, 3, 4, 5), True, [4, 3, 2, 1, 0]),
        ((5, 4, 3, 2, 1), True, [0, 1, 2, 3, 4]),
        ((5, 4, 3, 2, 1), False, [0, 1, 2, 3, 4]),
        ((0, 1, 2, 3, 4, 5), False, [1, 2, 3, 4, 5]),
    ],
    ids=["1 is best", "reversed", "both", "numbered from the best", "wider scale"],
)
def test_corrected_mapping_neither_retains_figures_nor_reveals_added_sheet(scores, is_reversed, recode):
    def correct_mapping(ratings):
        items = tuple(Item(item.name, scores, is_reversed) for item in ratings.items)
        return replace(ratings, answers=np.array(recode)[ratings.answers], items=items)

    before = SimulatedRelease(build_export(range(40)))
    assert SimulatedRelease(correct_mapping(build_export(range(41))), before).get_outcomes() == {"A": "earlier_release"}
    assert SimulatedRelease(correct_mapping(build_export(range(43))), before).get_outcomes() == WITHHELD
    assert SimulatedRelease(correct_mapping(build_export(range(40))), before).get_outcomes() == {}


@pytest.mark.parametrize("late_count", [0, 1, 4])
def test_correction_of_earlier_term_does_not_withhold_next_term(late_count):
    answers, terms = draw_answers(40), [SPRING] * (20 + late_count) + [AUTUMN] * (20 - late_count)
    before = SimulatedRelease(build_ratings(answers[:20], course="A", term=SPRING))
    released = SimulatedRelease(build_ratings(answers, course="A", term=terms), before)
    report, autumn = released.reports["T"], answers[20 + late_count :]
    assert released.get_outcomes() == ({SPRING: "retained"} if late_count else {})
    assert report.covered_terms == ([AUTUMN] if late_count else [SPRING, AUTUMN])
    assert report.terms[0].result == before.reports["T"].terms[0].result
    assert report.terms[1].result.raw_mean == pytest.approx(autumn.mean() + 1, abs=0.005)


def test_small_new_term_retains_earlier_report():
    answers = draw_answers(23)
    before = SimulatedRelease(build_ratings(answers[:20], term=SPRING))
    report = SimulatedRelease(build_ratings(answers, term=[SPRING] * 20 + [AUTUMN] * 3), before).reports["T"]
    assert report.result == before.reports["T"].result
    assert ([offering.term for offering in report.left_out], report.covered_terms) == ([AUTUMN], [SPRING])


def test_unopened_report_withholds_nothing_and_is_superseded_only_by_small_change():
    before = SimulatedRelease(build_export(range(40)))
    unopened = {(before.key, "T")}
    for size, expected in ((40, set()), (41, unopened), (60, set())):
        released = SimulatedRelease(build_export(range(size)), before, unopened=unopened)
        assert (released.get_outcomes(), released.gate.find_superseded_reports()) == ({}, expected)


def test_report_is_withheld_if_subtraction_reveals_omitted_item():
    before = build_export(range(40))
    before.answers[4:, 3] = MISSING
    assert SimulatedRelease(build_export(range(40), items=3), SimulatedRelease(before)).get_outcomes() == WITHHELD


ROWS = np.arange(120)
SURNAMES = np.array(["Adler", "Lund", "Quast", "Sato"])[ROWS // 30]
COLUMNS = {
    "id": np.char.add("T", (ROWS // 10).astype(str)),
    "number": 100 + ROWS // 10,
    "surname": SURNAMES,
    "name": np.char.add(np.array(["Ben ", "Kai ", "Pia "])[ROWS // 10 % 3], SURNAMES),
    "code": ROWS % 10 // 5,
    "title": 50 + ROWS % 10 // 5,
}


def build_survey_subset(rows, target="id", course="code"):
    """Return `rows` of a survey of 12 targets with 10 sheets each. `target` and `course` are keys of COLUMNS."""
    return build_ratings(draw_answers(120, 5, 8)[rows], target=COLUMNS[target][rows], course=COLUMNS[course][rows])


@pytest.mark.parametrize(
    ("target", "course", "outcome"),
    [("number", "code", "earlier_release"), ("id", "title", "retained"), ("number", "title", "earlier_release")],
)
def test_later_export_is_matched_with_other_id_columns(target, course, outcome):
    released = SimulatedRelease(
        build_survey_subset(ROWS), SimulatedRelease(build_survey_subset(np.delete(ROWS, [33, 76]), target, course))
    )
    assert released.get_retained_or_withheld_targets() == {"T3": outcome, "T7": outcome}
    assert released.get_outcomes("T5") == {}


def test_report_keyed_by_name_is_matched_to_ids():
    later = build_survey_subset(ROWS)
    names = tuple(COLUMNS["name"][10 * int(label[1:])] for label in later.target.labels)
    later = replace(later, target=Facet(later.target.codes, later.target.labels, names))
    assert SimulatedRelease(
        later, SimulatedRelease(build_survey_subset(np.delete(ROWS, 33), "name"))
    ).get_retained_or_withheld_targets() == {"T3": "retained"}


def test_small_target_cannot_be_subtracted_from_earlier_surname_total():
    rows = np.delete(ROWS, np.arange(43, 50))
    assert SimulatedRelease(
        build_survey_subset(rows, "name"), SimulatedRelease(build_survey_subset(rows, "surname"))
    ).get_retained_or_withheld_targets() == {
        "Ben Lund": "earlier_release",
        "Kai Lund": "few_raters",
        "Pia Lund": "earlier_release",
    }


@pytest.mark.parametrize(("withheld_count", "expected"), [(0, {}), (3, WITHHELD)])
def test_merged_spellings_do_not_reveal_withheld_spelling(withheld_count, expected):
    answers = draw_answers(20 + withheld_count)
    spellings = ["Zoé Féret"] * 12 + ["Feret, Zoe"] * 8 + ["Z. Feret"] * withheld_count
    before = SimulatedRelease(build_ratings(answers, target=spellings, term=SPRING))
    later = SimulatedRelease(build_ratings(answers, target="Zoé Féret", term=SPRING), before)
    assert later.get_outcomes("Zoé Féret") == expected


def test_repartitioned_courses_cannot_be_subtracted():
    before = build_survey_subset(ROWS)
    later = replace(before, course=Facet(np.isin(ROWS % 10, [4, 6, 7, 8, 9]) * 1, ("X", "Y")))
    assert SimulatedRelease(later).get_outcomes("T5") == {}
    assert SimulatedRelease(later, SimulatedRelease(before)).get_outcomes("T5") == RETAINED


@pytest.mark.parametrize("item_count", [1, 4, 20])
@pytest.mark.parametrize("roles", [{}, {"term": AUTUMN}, {"target": "other", "term": SPRING}])
def test_independent_survey_of_small_classes_is_not_matched(item_count, roles):
    generator = np.random.default_rng(6)
    levels = generator.normal(2.6, 0.5, 40)

    def draw_survey(target="T", **facets):
        codes = np.repeat(np.arange(40), generator.integers(5, 14, 40))
        latent = levels[codes, None] + generator.normal(0, 0.8, (len(codes), 1))
        answers = np.clip(np.round(latent + generator.normal(0, 0.5, (len(codes), item_count))), 0, 4)
        return build_ratings(answers.astype(int), target=np.char.add(target, codes.astype(str)), **facets)

    before = SimulatedRelease(draw_survey(**({"term": SPRING} if roles else {})))
    assert SimulatedRelease(draw_survey(**roles), before).get_retained_or_withheld_targets() == {}


def test_sheet_added_to_unanimous_group_is_withheld_with_renamed_items():
    answers = np.array([[4, 4]] * 5 + [[0, 1]])
    before = SimulatedRelease(build_ratings(answers[:5], term=SPRING))
    assert (
        SimulatedRelease(rename_items(build_ratings(answers, term=SPRING), [0, 1]), before).get_outcomes() == WITHHELD
    )


@pytest.mark.parametrize(("late_count", "expected"), [(0, {}), (1, {"overall": "retained"})])
def test_reassigned_course_does_not_reveal_added_sheet(late_count, expected):
    answers, courses = draw_answers(30 + late_count), ["A"] * 10 + ["B"] * 10 + ["C"] * (10 + late_count)
    before = SimulatedRelease(
        build_ratings(answers[:30], target=["T"] * 10 + ["U"] * 20, course=courses[:30], term=SPRING)
    )
    targets = ["U" if course == "B" else "T" for course in courses]
    later = SimulatedRelease(build_ratings(answers, target=targets, course=courses, term=SPRING), before)
    assert (later.get_outcomes("T"), later.get_outcomes("U")) == (expected, {})


@pytest.mark.parametrize("has_courses", [False, True])
@pytest.mark.parametrize(("late_count", "expected"), [(0, {}), (1, {"T": "retained"})])
def test_reassigned_sheets_do_not_reveal_added_sheet(has_courses, late_count, expected):
    def build_survey(targets, moved_course):
        courses = (["A"] * 10 + ["B"] * 20 + [moved_course] * 11)[: len(targets)]
        roles = {"course": courses} if has_courses else {}
        return build_ratings(draw_answers(41)[: len(targets)], target=targets, term=SPRING, **roles)

    before = SimulatedRelease(build_survey(["T"] * 10 + ["U"] * 30, "C"))
    later = SimulatedRelease(build_survey(["T"] * 10 + ["U"] * 20 + ["T"] * (10 + late_count), "Renamed"), before)
    assert later.get_retained_or_withheld_targets() == expected


def test_reassigned_course_is_not_counted_twice():
    answers, courses = draw_answers(31), ["A"] * 10 + ["B"] * 10 + ["C"] * 10 + ["B"]
    before = build_ratings(answers[:30], target=["T"] * 10 + ["U"] * 20, course=courses[:30], term=SPRING)
    later = build_ratings(
        answers, target=["U" if course == "B" else "T" for course in courses], course=courses, term=SPRING
    )
    assert SimulatedRelease(later, SimulatedRelease(before)).get_outcomes("U") == WITHHELD


def test_merged_courses_do_not_reveal_added_sheet():
    answers = draw_answers(32)
    before = SimulatedRelease(build_ratings(answers[:31], course=["C"] * 9 + ["A"] * 11 + ["B"] * 11, term=SPRING))
    report = SimulatedRelease(build_ratings(answers, course=["C"] * 9 + ["B"] * 23, term=SPRING), before).reports["T"]
    assert {report.result.ratings, report.courses[0].result.ratings}.isdisjoint({23, 32})


def test_edits_in_one_item_do_not_permit_disclosing_added_sheet_in_other_items():
    answers, courses = draw_answers(51), [*np.repeat(list("ABCDE"), 10), "A"]
    answers[10:50:10, 3] = 2
    before = SimulatedRelease(build_ratings(answers[:50].copy(), course=courses[:50], term=SPRING))
    answers[10:50:10, 3] = 4
    assert SimulatedRelease(build_ratings(answers, course=courses, term=SPRING), before).get_outcomes() == RETAINED


def test_replaced_survey_without_terms_is_not_matched():
    before, later = (build_ratings(draw_answers(120, seed), target=COLUMNS["id"]) for seed in (1, 2))
    assert (
        SimulatedRelease(later, SimulatedRelease(before), is_same_dataset=True).get_retained_or_withheld_targets() == {}
    )
