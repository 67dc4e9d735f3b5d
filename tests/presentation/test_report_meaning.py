"""The text of released reports: scale direction, terms, names and notices."""

import io
import re
from typing import get_args

import numpy as np
import pytest
from pypdf import PdfReader

from raterlens.language import speaking
from raterlens.presentation.archives import render_target_pdfs
from raterlens.presentation.released_reports.group_report import build_group_document
from raterlens.presentation.released_reports.released_answers import describe_unfavourable_groups
from raterlens.presentation.released_reports.released_tables import build_released_tables
from raterlens.presentation.released_reports.sentences import describe_withholding
from raterlens.presentation.released_reports.target_report import build_target_document
from raterlens.presentation.rendering.blocks import IntervalMark, Letterhead, LineChart, TableBlock
from raterlens.presentation.rendering.charts import ChartAxis
from raterlens.presentation.rendering.pdf import render_pdf
from raterlens.presentation.wording.differences import format_difference, format_difference_interval
from raterlens.publication.contents import (
    ExactDistribution,
    ItemResult,
    MaskExtent,
    OfferingKey,
    ReleasedItem,
    TargetReport,
    UnfavourableGroup,
    Withheld,
    WithholdingReason,
)
from tests.presentation.outputs import extract_pdf_text
from tests.presentation.sample_reports import (
    EARLIER_RELEASE,
    TERMS,
    get_page_text,
    make_bounded_target_report,
    make_group_report,
    make_metadata,
    make_part_result,
    make_score,
    make_target_report,
)

NO_STEPS = {"who_rated": None, "which_courses": None, "how_few": None}


def assert_report_contains(document, *sentences):
    for text in (get_page_text(document), extract_pdf_text(render_pdf(document, Letterhead()))):
        assert [sentence for sentence in sentences if sentence not in text] == []


def get_released_rows(table_name, *targets, metadata=None):
    table = build_released_tables(metadata or make_metadata(), targets, [make_group_report()])[table_name]
    return [row.dropna().to_dict() for _, row in table.iterrows()]


def get_document_blocks(document, kind):
    return [block for section in document.sections for block in section.blocks if isinstance(block, kind)]


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        (0.05, 0.3, "better by 0.05 to 0.30"),
        (-0.3, -0.05, "worse by 0.05 to 0.30"),
        (-0.1, 0.3, "worse by 0.10 to better by 0.30"),
        (-0.004, 0.3, "no difference to better by 0.30"),
        (-0.3, -0.004, "worse by 0.30 to no difference"),
        (-0.004, 0.004, "no difference"),
    ],
)
def test_difference_text_is_invariant_under_mirroring(lower, upper, expected):
    assert format_difference_interval(lower, upper, 1) == expected
    assert format_difference_interval(-upper, -lower, -1) == expected
    assert format_difference(lower, 1) == format_difference(-lower, -1)


def test_scale_axis_spans_scores_with_best_on_right():
    generator = np.random.default_rng(1)
    for category_count in range(2, 22):
        scores = np.arange(category_count) + generator.integers(-3, 2)
        for direction in (1, -1):
            axis, (worst, best) = ChartAxis.from_scale(scores, direction), scores[::direction][[0, -1]]
            assert (axis.get_position(worst), axis.get_position(best)) == (0, 1)
            for tick in axis.build_ticks():
                value = int(tick.text.replace("\N{MINUS SIGN}", "-"))
                assert tick.position == pytest.approx(axis.get_position(value), abs=1e-4)
            mark = axis.build_mark(None, tuple(np.sort(generator.uniform(scores[0], scores[-1], 2))))
            assert 0 <= mark.ring <= mark.ring_end <= 1


def test_low_is_best_orients_every_chart_and_sentence():
    document = build_target_document(make_metadata(), make_target_report())
    assert_report_contains(
        document,
        "The best answer is 1, and the worst is 5.",
        "Estimate: better by 0.50. 90% interval: better by 0.30 to 0.70",
        "How few rated worse by 0.05",
        "worse by 0.25 The raw mean is about the courses and terms",
    )
    assert not re.search(r"[+\N{MINUS SIGN}]\d", get_page_text(document))
    tables = get_document_blocks(document, TableBlock)
    charts = [table.columns[-1] for table in tables if table.columns[-1].content_type == "chart"]
    assert [(column.left_label, column.ticks[0].text, column.right_label) for column in charts] == [
        ("worse", "5", "better")
    ] * 3
    assert tables[0].rows[0][1] == IntervalMark(dot=0.8, start=0.75, end=0.85, ring=0.875, rule=0.675)
    (trend,) = get_document_blocks(document, LineChart)
    assert (trend.top_label, trend.y_ticks[-1].text, trend.y_ticks[-1].position) == ("better", "1", 1)


def test_items_use_questionnaire_numbers():
    """Fourteen raters gave the best answer, which is 1 for Clarity and 5 for the reversed item."""
    metadata, target = make_metadata(), make_target_report()
    metadata.questions.append(ReleasedItem(name="Useful", scores=[3, 2, 1], reversed=False))
    target.items.append(ItemResult(name="Useful", result=ExactDistribution(counts=[1, 2, 17], mean=1.2)))
    text = get_page_text(build_target_document(metadata, target))
    assert "worse 5 4 3 2 better 1 Mean Department Clarity 0 1 2 3 14 1.50 2.25" in text
    assert "worse 1 2 3 4 better 5 Mean Department Too fast 0 1 2 3 14 4.50 3.75" in text
    assert "worse 3 2 better 1 Mean Department Useful 1 2 17 1.20" in text
    columns = ("Best answer", "Mean", "Answers of 1")
    assert [[row[name] for name in columns] for row in get_released_rows("items", target, metadata=metadata)] == [
        [5, 4.5, 0],
        [1, 1.5, 14],
        [1, 1.2, 17],
    ]


def test_every_table_has_best_answer_column():
    for name in ("scores", "courses", "terms", "departments"):
        assert {row["Best answer"] for row in get_released_rows(name, make_target_report())} == {1}
    (row,) = get_released_rows("scores", make_target_report())
    assert (row["Difference"], row["Difference in words"]) == (-0.5, "better by 0.50")


@pytest.mark.parametrize(("adjusted", "is_explained"), [(1.55, True), (2.4, True), (1.8, False)])
def test_score_outside_breakdown_range_is_explained(adjusted, is_explained):
    target = make_target_report(courses=[make_part_result("Botany", adjusted=adjusted)], terms=[])
    text = get_page_text(build_target_document(make_metadata(), target))
    assert ("from term to term. For the teaching that was rated, it would be 1.55." in text) == is_explained


def test_format_1_report_omits_rater_count_step_and_lists_terms():
    metadata = make_metadata(format_version=1, terms=[], facets=[])
    target = make_target_report(
        result=make_score(which_courses=None, how_few=0.3),
        covered_terms=[],
        courses=[make_part_result("Botany")],
        terms=[make_part_result("SS 25", 1.4), make_part_result("WS 24/25", 1.6)],
    )
    document = build_target_document(metadata, target)
    assert_report_contains(
        document,
        "These figures pool WS 24/25 and SS 25. In SS 25 alone, the raw mean is 1.40.",
        "Chance worse by 0.30",
        "A course's figures pool all terms",
    )
    (row,) = get_released_rows("scores", target, metadata=metadata)
    assert "How few rated" not in f"{get_page_text(document)} {row}"
    assert (row["Chance"], row["Terms covered"]) == (0.3, "WS 24/25; SS 25")
    group = build_group_document(metadata, make_group_report(covered_terms=[]), [target])
    assert "These figures pool WS 24/25 and SS 25." in get_page_text(group)


@pytest.mark.parametrize(
    ("term_names", "expected"),
    [
        (TERMS[-1:], "Result The best answer is 1, and the worst is 5. These figures cover WS 25/26."),
        (TERMS, "pool WS 24/25, SS 25 and WS 25/26. In WS 25/26 alone, the raw mean is 1.80."),
        (TERMS[:1], "Result This report has no ratings from WS 25/26, the latest term."),
    ],
)
def test_report_lists_covered_terms(term_names, expected):
    assert_report_contains(build_target_document(make_metadata(), make_target_report(term_names)), expected)


def test_only_consecutive_terms_are_abbreviated():
    terms = [f"Spring {year}" for year in range(2021, 2027)]
    metadata = make_metadata(terms=terms)
    assert "pool Spring 2022 to Spring 2026." in get_page_text(
        build_target_document(metadata, make_target_report(terms[1:]))
    )
    assert "pool Spring 2021, Spring 2024, Spring 2025 and Spring 2026." in get_page_text(
        build_target_document(metadata, make_target_report([terms[0], *terms[3:]]))
    )


def test_report_lists_offerings_excluded_from_raw_figures():
    left_out = [OfferingKey(course="Zoology", term=TERMS[2])]
    target = make_target_report(result=make_score(**NO_STEPS), covered_terms=TERMS[1:2], left_out=left_out)
    document = build_target_document(make_metadata(), target)
    assert_report_contains(
        document,
        "The adjusted score rests on SS 25 and WS 25/26. The raw mean and the answers cover SS 25.",
        "the answers leave out Zoology (WS 25/26).",
    )
    assert "worse by 0.30" not in get_page_text(document)
    assert "raw mean without Zoology" in get_page_text(
        build_group_document(make_metadata(), make_group_report(), [target])
    )
    (row,) = get_released_rows("scores", target)
    assert (row["Terms covered"], row["Terms of the adjusted score"]) == ("SS 25", "SS 25; WS 25/26")
    assert row["Left out of the raw figures"] == "Zoology (WS 25/26)"


def test_course_and_term_rows_list_excluded_offerings():
    target = make_target_report(result=make_score(**NO_STEPS), left_out=[OfferingKey(course="Zoology", term="SS 25")])
    target.courses[1].result.adjusted = target.terms[0].result.adjusted = None
    text = get_page_text(build_target_document(make_metadata(), target))
    assert "Zoology WS 25/26 · raw mean without Zoology (SS 25) 10" in text
    assert "SS 25 raw mean without Zoology (SS 25) 10" in text
    assert text.count("or if its raw mean leaves out some ratings") == 2
    assert ["Left out of the raw figures" in row for row in get_released_rows("courses", target)] == [False, True]


def test_retained_score_coverage_excludes_later_terms():
    target = make_target_report(TERMS[:2], stands_since=EARLIER_RELEASE, left_out=[OfferingKey(term=TERMS[2])])
    target.terms.append(make_part_result(TERMS[2], result=Withheld(withheld="earlier_release")))
    text = get_page_text(build_target_document(make_metadata(), target))
    assert "no ratings from WS 25/26" in text
    assert "These figures pool WS 24/25 and SS 25." in text
    assert "includes those ratings" not in text


def test_every_reason_and_extent_has_distinct_sentence():
    reasons = {describe_withholding(reason, 5, make_metadata().words) for reason in get_args(WithholdingReason)}
    assert len(reasons) == len(get_args(WithholdingReason))
    result, statements = make_bounded_target_report().items[0].result, set()
    for extent in get_args(MaskExtent):
        result.unfavourable = [UnfavourableGroup(answers=6, extent=extent)]
        statements.add(describe_unfavourable_groups(result))
    assert len(statements) == len(get_args(MaskExtent))
    assert all(statement.startswith("All, or all but one, of 6 answers") for statement in statements)


def test_score_without_steps_shows_total_adjustment():
    text = get_page_text(build_target_document(make_metadata(), make_target_report(result=make_score(**NO_STEPS))))
    assert "Adjustment worse by 0.30" in text
    assert "harsher or kinder" not in text


def test_target_list_is_sorted_by_display_name_and_shows_terms():
    withheld = TargetReport(
        name="P1", display_name="Zoe Lee", department="Biology", result=Withheld(withheld="few_raters")
    )
    targets = [withheld, make_target_report(TERMS[:1], name="P1022"), make_target_report()]
    text = get_page_text(build_group_document(make_metadata(), make_group_report(), targets))
    assert re.search(
        "Anna Meyer SS 25 and WS 25/26 20 .* Anna Meyer WS 24/25 · no ratings from WS 25/26 .* Zoe Lee Withheld", text
    )
    assert [(row["Teacher"], row["Name"]) for row in get_released_rows("scores", *targets)] == [
        ("P1002", "Anna Meyer"),
        ("P1022", "Anna Meyer"),
        ("P1", "Zoe Lee"),
    ]


def test_pdf_file_names_are_unique_for_equal_display_names():
    targets = [
        make_target_report(),
        make_target_report(name="P1022"),
        make_target_report(name="P3", display_name="𠀀" * 80),
    ]
    files = dict(render_target_pdfs(make_metadata(), targets, Letterhead(), "en"))
    first, second, long_name = files
    assert (first, second) == ("0001 Anna Meyer.pdf", "0002 Anna Meyer.pdf")
    assert len(long_name.encode()) < 255
    assert extract_pdf_text(files[second]).startswith("Anna Meyer Winter 2025 · Biology")


def test_retained_figures_have_notice_in_every_output():
    metadata, target = make_metadata(), make_target_report(stands_since=EARLIER_RELEASE)
    notice = "These are the figures released on 3 February 2026."
    assert_report_contains(build_target_document(metadata, target), "too few sheets changed", notice)
    assert_report_contains(
        build_group_document(metadata, make_group_report(), [target]), "too few sheets changed", "3 February"
    )
    for name in ("scores", "items", "courses", "terms"):
        assert all(row["Correction"].endswith(notice) for row in get_released_rows(name, target))


def test_retained_term_has_notice_only_in_its_row():
    target = make_target_report()
    target.terms[0].stands_since = EARLIER_RELEASE
    text = get_page_text(build_target_document(make_metadata(), target))
    assert "The ratings of SS 25 were corrected" in text
    assert "SS 25 as released on 3 February 2026 10" in text
    assert ["Correction" in row for row in get_released_rows("terms", target)] == [True, False]


@pytest.mark.parametrize("other_counts", [(0, 1, 2, 3, 9), None])
def test_unfavourable_group_is_reported_only_as_bounds(other_counts):
    target = make_bounded_target_report(other_counts)
    document = build_target_document(make_metadata(), target)
    text = get_page_text(document)
    statement = "Botany (SS 25): All, or all but one, of 5 answers were worse than the midpoint."
    assert_report_contains(document, "Raw mean between 2.10 and 2.70", statement)
    assert f"Too fast 20 answers {statement} between 3.30 and 3.90 between 3.65 and 3.80" in text
    assert text.count("The other answers 0 1 2 3 9") == (2 if other_counts else 0)
    assert text.count("Some means are given as bounds") == 1
    mark = get_document_blocks(document, TableBlock)[0].rows[0][1]
    assert (mark.ring, mark.ring_end) == (0.575, 0.725)
    (score,), reversed_item = get_released_rows("scores", target), get_released_rows("items", target)[0]
    assert (score["Raw mean, at least"], score["Raw mean, at most"]) == (2.1, 2.7)
    assert (reversed_item["Mean, at least"], reversed_item["Remark"]) == (3.3, statement)
    assert reversed_item.get("Other answers of 5") == (9 if other_counts else None)
    assert not {"Raw mean", "Mean", "Answers of 1"} & {*score, *reversed_item}


def test_bounded_department_item_shows_hidden_answer_count():
    target = make_bounded_target_report()
    target.items[0].result.unfavourable.clear()
    group = make_group_report(result=target.result, items=target.items)
    text = get_page_text(build_group_document(make_metadata(), group, [target]))
    assert "5 answers are not shown in detail." in text
    assert text.count("Some means are given as bounds") == 1
    assert "bounds" not in get_page_text(
        build_group_document(make_metadata(), make_group_report(), [make_target_report()])
    )


def test_german_report_with_every_notice_has_two_pages():
    target = make_bounded_target_report(display_name="Marie-Luise von Hohenzollern " * 3, stands_since=EARLIER_RELEASE)
    with speaking("de"):
        document = build_target_document(make_metadata(terms=[*TERMS, "SS 26"]), target)
        assert len(PdfReader(io.BytesIO(render_pdf(document, Letterhead()))).pages) == 2
        assert_report_contains(
            document, "zwischen 2,10 und 2,70", "um 0,50 besser", "keine Bewertungen aus SS 26", "3. Februar 2026"
        )


@pytest.mark.parametrize(
    ("fields", "is_stated"), [({}, True), ({"left_out": []}, False), ({"department": "Music"}, False)]
)
def test_group_report_states_excluded_member_ratings(fields, is_stated):
    target = make_target_report(**{"left_out": [OfferingKey(term=TERMS[0])]} | fields)
    text = get_page_text(
        build_group_document(make_metadata(), make_group_report(), [make_target_report(name="P1"), target])
    )
    assert ("the raw mean and the answers leave out the ratings named below" in text) == is_stated


@pytest.mark.parametrize("is_compared", [True, False])
def test_retained_figures_notice_mentions_new_comparison(is_compared):
    score = make_score() if is_compared else make_score(comparison=None)
    document = build_target_document(make_metadata(), make_target_report(stands_since=EARLIER_RELEASE, result=score))
    assert ("Only the comparison is new" in get_page_text(document)) == is_compared


@pytest.mark.parametrize(("covered_terms", "is_stated"), [(TERMS[1:], True), (TERMS[2:], False)])
def test_last_term_sentence_requires_pooled_raw_mean(covered_terms, is_stated):
    document = build_target_document(make_metadata(), make_target_report(covered_terms=covered_terms))
    assert ("In WS 25/26 alone" in get_page_text(document)) == is_stated
