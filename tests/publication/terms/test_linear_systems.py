"""Write out the linear system of successive releases of random faculties, and search it for small groups.

The unknowns are single answers, and then teachers' results. The equations come from what the reports state.
"""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import orth

from raterlens.data import select_items
from raterlens.publication import (
    CategoryAnswers,
    ScaleResult,
    SimilarOfferings,
    SummaryScore,
    find_revealing_groups,
    remove_comparisons,
    remove_summaries,
)
from raterlens.publication.gate.group_selection import select_groups
from tests.publication.gating import SimulatedRelease
from tests.publication.terms.small_faculty import (
    COURSE_ITEMS,
    ITEMS,
    TEACHER_ITEMS,
    build_sheets,
    evaluate_sheets,
    read_data,
)

LEVEL_ATTRIBUTES = {
    "type_and_department": ("course_type", "department"),
    "course_type": ("course_type",),
    "department": ("department",),
    "institution": (),
}


def can_isolate(system, owners, max_size):
    """Return whether a non-zero combination of the rows of `system` is zero outside the columns of `max_size` owners.

    `owners` has the set of owners of each column.
    """
    basis = orth(np.array(system, dtype=float).T) if len(system) else np.zeros((len(owners), 0))
    names = sorted(set().union(*owners))
    hat, columns = (
        basis @ basis.T,
        {name: {index for index, each in enumerate(owners) if name in each} for name in names},
    )
    for group in combinations(names, min(max_size, len(names))):
        indices = sorted(set().union(*map(columns.get, group)))
        if hat[indices, indices].sum() > 1 - 1e-6 and np.linalg.eigvalsh(hat[np.ix_(indices, indices)])[-1] > 1 - 1e-6:
            return True
    return False


def test_group_selection_agrees_with_a_search_over_all_pairs_of_teachers():
    rng, excluded_count = np.random.default_rng(1), 0
    for _ in range(60):
        teachers = [set(rng.choice(9, rng.choice([1, 1, 1, 2])).tolist()) for _ in range(16)]
        membership = rng.random((rng.integers(2, 8), 16)) < rng.uniform(0.2, 0.95)
        is_admitted = select_groups([np.flatnonzero(row).tolist() for row in membership], teachers)
        assert not can_isolate(membership[is_admitted], teachers, 2)
        assert is_admitted.all() != can_isolate(membership, teachers, 2)
        excluded_count += not is_admitted.all()
    assert 10 < excluded_count < 50


def draw_versions(rng, offerings, version_count):
    """Return all sheets, and for each version a mask of the rows that it has. Sheets are added, or removed for good."""
    parts = []
    for course, teachers, size, columns in offerings:
        sheets = build_sheets(course, teachers, size, first_sheet=int(rng.integers(10**6)), **columns)
        for name in ITEMS:
            is_missing = rng.random(size) < rng.choice([0, 0, 0.3])
            sheets[name] = sheets[name].mask(np.tile(is_missing, len(teachers)) & (name not in ("clear", "plan")))
        shares = rng.dirichlet([6] + [rng.choice([0.05, 1.5])] * (version_count - 1))
        first = rng.choice(version_count, size, p=shares)
        last = np.where(rng.random(size) < rng.choice([0, 0.3]), rng.integers(0, version_count, size), version_count)
        parts.append(sheets.assign(first=np.tile(first, len(teachers)), last=np.tile(last, len(teachers))))
    sheets = pd.concat(parts, ignore_index=True)
    return sheets, [(sheets["first"] <= version) & (version <= sheets["last"]) for version in range(version_count)]


class AnswerSystem:
    """The equations about single answers. A team's answer to a course question is one unknown."""

    def __init__(self, sheets):
        rows = sheets.reset_index().melt(["index", "course", "sheet", "teacher"], ITEMS, "item").dropna()
        rows["block"] = rows["teacher"].where(rows["item"].isin(TEACHER_ITEMS), "")
        self.rows, self.equations = rows, []
        self.codes = rows.groupby(["course", "sheet", "block", "item"]).ngroup().to_numpy()
        self.raters = [{key} for key in rows.groupby(self.codes)[["course", "sheet"]].first().itertuples(index=False)]

    def select_answers(self, is_included, teacher, courses, items):
        rows = self.rows
        is_selected = is_included.to_numpy()[rows["index"]] & (rows["teacher"] == teacher)
        return (is_selected & rows["course"].isin(courses) & rows["item"].isin(items)).to_numpy()

    def add_equation(self, is_selected):
        self.equations.append(np.bincount(self.codes, is_selected) > 0)

    def add_term_report(self, report, versions):
        """Add the figures of `report`. `versions` has the rows of each release by its time, and the latest as None."""
        selected = {}
        for item, result in report.questions.items():
            if isinstance(result, CategoryAnswers):
                selected[item] = self.select_answers(
                    versions[result.stands_since], report.target, [report.course], [item]
                )
                values = self.rows["value"][selected[item]]
                assert len(values) == result.answers
                assert result.unfavourable or result.counts == [(values == number).sum() for number in range(1, 6)]
                self.add_equation(selected[item])
        # A scale's mean must add no equation: it is that of the shown answers, or a figure of an earlier release.
        for scale, items in (("teaching", TEACHER_ITEMS), ("content", COURSE_ITEMS)):
            result = report.scales.get(scale)
            if isinstance(result, ScaleResult) and isinstance(result.raw_mean, float) and not result.stands_since:
                mean = self.rows["value"][np.any([selected[item] for item in items if item in selected], axis=0)].mean()
                assert result.raw_mean == pytest.approx(mean, abs=0.0051)

    def add_analysis_report(self, report, is_included):
        if report.stands_since or hasattr(report.result, "withheld"):
            return
        courses = set(self.rows["course"]) - {each.course for each in report.left_out}
        figures = [(courses, TEACHER_ITEMS)]
        figures += [(courses, [each.name]) for each in report.items if not hasattr(each.result, "withheld")]
        figures += [
            ([each.name], TEACHER_ITEMS)
            for each in report.courses
            if not (hasattr(each.result, "withheld") or each.stands_since)
        ]
        for figure in figures:
            self.add_equation(self.select_answers(is_included, report.name, *figure))


@pytest.mark.slow
@pytest.mark.parametrize("analysis_share", [0, 0.4], ids=["terms", "terms and analyses"])
def test_successive_releases_determine_no_group_below_the_minimum(release, analysis_share):
    rng = np.random.default_rng(2)
    shown_count = offered_count = threshold_leak_count = 0
    for _ in range(12):
        minimum = int(rng.integers(2, 5))
        offerings = [(course, teachers, int(rng.integers(2, 11)), {}) for course, teachers in ("AT", "BT", "CU")]
        sheets, versions = draw_versions(rng, [*offerings, ("D", "TU", 12, {})], 4)
        system, plain, earlier, unopened, rows_by_time = AnswerSystem(sheets), AnswerSystem(sheets), [], set(), {}
        for is_included in versions:
            opened = [name for name in "TU" if rng.random() < 0.8]
            if rng.random() < analysis_share:
                ratings = select_items(read_data(sheets[is_included]).ratings, TEACHER_ITEMS)
                released = SimulatedRelease(ratings, *earlier, minimum=minimum, is_same_dataset=True, unopened=unopened)
                for name in released.reports.keys() & opened:
                    system.add_analysis_report(released.reports[name], is_included)
            else:
                evaluation = evaluate_sheets(sheets[is_included], options={"minimum_raters": minimum})
                released, before = release(evaluation, *earlier, unopened=unopened), len(system.equations)
                for (name, course), report in released.reports.items():
                    if name in opened:
                        system.add_term_report(report, rows_by_time | {None: is_included})
                        for item in ITEMS:
                            if (
                                is_selected := plain.select_answers(is_included, name, [course], [item])
                            ).sum() >= minimum:
                                plain.add_equation(is_selected)
                rows_by_time[released.file.about.released_at] = is_included
                shown_count += len(system.equations) - before
            earlier.append(released)
            unopened |= {(released.key, name) for name in "TU" if name not in opened}
        assert not can_isolate(system.equations, system.raters, minimum - 1)
        threshold_leak_count += can_isolate(plain.equations, plain.raters, minimum - 1)
        offered_count += len(plain.equations)
    # The search detects leaks, and the gate does not pass trivially by withholding every figure.
    assert threshold_leak_count >= 6
    assert shown_count > offered_count / 2


class ResultSystem:
    """The equations about teachers' adjusted scores on one scale. Each version of a block's answers is an unknown."""

    def __init__(self, scale):
        self.scale, self.equations, self.releases = scale, [], {}

    def add_release(self, released):
        shown = [each for each in released.reports.values() if isinstance(each.scales.get(self.scale), ScaleResult)]
        self.releases[released.file.about.released_at] = self.releases[None] = shown

    def get_unknown(self, report):
        result = report.scales[self.scale]
        return report.course, "" if result.is_team_result else report.target, result.ratings, str(result.raw_mean)

    def build_equation(self, reports, is_member, expected):
        """Return the weights of the mean of the members of `reports`, after checking it against `expected`."""
        equation, total = {}, 0
        for report in filter(is_member, reports):
            weight = 1 / sum(each.id == report.id for each in reports)
            equation[self.get_unknown(report)] = equation.get(self.get_unknown(report), 0) + weight
            total += weight * report.scales[self.scale].adjusted.value
        assert expected is None or total / sum(equation.values()) == pytest.approx(expected, abs=0.0051)
        return equation

    def list_summary_equations(self, summaries):
        def is_member(report, summary):
            return summary.name in ("", report.course_type, *report.programmes)

        return [
            self.build_equation(
                self.releases[score.stands_since],
                lambda each, summary=summary: is_member(each, summary),
                score.adjusted_mean,
            )
            for summary in summaries
            if isinstance(score := summary.scales.get(self.scale), SummaryScore)
        ]

    def list_comparison_equations(self, teacher, is_checked):
        equations = []
        for report in teacher.offerings:
            if isinstance(similar := getattr(report.scales.get(self.scale), "similar", None), SimilarOfferings):
                reports = self.releases[similar.stands_since]
                own = {self.get_unknown(each) for each in reports if each.target == teacher.name}

                def is_member(other, report=report, names=LEVEL_ATTRIBUTES[similar.level], own=own):
                    is_similar = all(getattr(other, name) == getattr(report, name) for name in names)
                    return is_similar and self.get_unknown(other) not in own

                # A mean that stands has no notice while the new one would be nearly the same.
                is_stated = is_checked or similar.stands_since
                equations += [self.build_equation(reports, is_member, similar.mean)] if is_stated else []
        return equations

    def can_derive_colleagues(self, equations, readable, max_size):
        """Return whether the reader of the teachers `readable` can isolate the results of `max_size` others."""
        owners = {}
        for report in (report for reports in self.releases.values() for report in reports):
            owners.setdefault(self.get_unknown(report), set()).add(report.target)
        unknowns = [unknown for unknown, names in owners.items() if names.isdisjoint(readable)]
        system = [[equation.get(unknown, 0) for unknown in unknowns] for equation in equations]
        return bool(unknowns) and can_isolate(system, list(map(owners.get, unknowns)), max_size)


def draw_offerings(rng):
    names, offerings = list("ABCDEFGHIJKL"[: rng.integers(7, 13)]), []
    for number in range(len(names) + 8):
        first = names[number % len(names)]
        teachers = "".join({first: None, rng.choice(names) if rng.random() < 0.2 else first: None})
        columns = {
            "department": "D" if first < "F" else "E",
            "type": rng.choice(["Lecture", "Seminar"], p=[0.75, 0.25]),
            "programme": rng.choice(["BSc", "MSc", "PhD"], p=[0.6, 0.3, 0.1]),
        }
        offerings.append((f"C{number}", teachers, int(rng.integers(3, 12)), columns))
    return offerings


@pytest.mark.slow
@pytest.mark.parametrize("scale", ["teaching", "content"])
def test_group_means_determine_no_colleagues_result(release, scale):
    rng, comparison_count, summary_count = np.random.default_rng(3), 0, 0
    for _ in range(12):
        offerings = draw_offerings(rng)
        sheets = pd.concat([build_sheets(*each[:3], **each[3]) for each in offerings], ignore_index=True)
        late = [build_sheets(*each[:2], 6, first_sheet=100, **each[3]) for each in offerings[: rng.integers(1, 6)]]
        versions = [[sheets[sheets["course"] != "C6"]], [sheets], [sheets, *late]]
        system, earlier, summaries, comparisons = ResultSystem(scale), [], [], {}
        for version in versions:
            earlier.append(released := release(evaluate_sheets(*version), *earlier))
            system.add_release(released)
            summaries += system.list_summary_equations(released.file.summaries)
            for name, teacher in released.teachers.items():
                comparisons.setdefault(name, []).extend(system.list_comparison_equations(teacher, len(earlier) == 1))
            for department in "DE" if len(earlier) == 1 else "":
                readable = {name for name, each in released.file.target_departments.items() if each == department}
                hidden = find_revealing_groups(released.file, readable)
                equations = system.list_summary_equations(remove_summaries(released.file.summaries, hidden))
                for name in readable:
                    equations += system.list_comparison_equations(
                        remove_comparisons(released.teachers[name], hidden), True
                    )
                assert not system.can_derive_colleagues(equations, readable, 2)
        assert not system.can_derive_colleagues(summaries, set(), 2)
        for name, equations in comparisons.items():
            assert not system.can_derive_colleagues(summaries + equations, {name}, 1)
        comparison_count += sum(map(len, comparisons.values()))
        summary_count += len(summaries)
    assert min(comparison_count, summary_count) > 80
