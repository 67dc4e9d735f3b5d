"""What the four reports of a term say, on releases that have passed the real gate."""

import io
import re
from datetime import UTC, datetime

import pandas as pd
import pytest
from pypdf import PdfReader

from raterlens import presentation
from raterlens.evaluation import Circumstance
from raterlens.language import speaking
from raterlens.presentation import Attachments, Letterhead, Reply, ReportComment, build_course_document, render_pdf
from raterlens.presentation.rendering.blocks import DefinitionList, IntervalMark, TableBlock
from raterlens.presentation.wording.evaluation_sentences import describe_adjustment, format_circumstance
from raterlens.publication import CategoryAnswers, LastRun, SimilarOfferings, build_dossier
from raterlens.publication.contents import Interval, Withheld
from raterlens.publication.terms.dossier import DossierTerm
from tests.evaluation.faculty import TERMS, read_sheets, simulate_faculty
from tests.presentation.outputs import extract_pdf_text, read_worksheets, read_zip_entries
from tests.presentation.sample_reports import get_page_text
from tests.publication.term_releases import build_stub_evaluation, release_term, write_term_release

JARGON = re.compile(r"\btargets?\b|elpd|pareto|posterior|\benrolment\b|\w_\w|[{}]|\b(None|nan)\b", re.IGNORECASE)
REPLY = Reply("The room changed twice.", datetime(2026, 3, 2, tzinfo=UTC))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The releases of the last two terms, in which 1 is best."""
    directory = tmp_path_factory.mktemp("terms")
    return [write_term_release(directory / f"{term}.zip", low_is_best=True, term=term) for term in TERMS[1:3]]


@pytest.fixture(scope="module")
def about(files):
    return files[-1].about


@pytest.fixture(scope="module")
def reports(files):
    teachers = files[-1].read_targets(files[-1].target_departments)
    return {(report.target, report.course): report for teacher in teachers for report in teacher.offerings}


@pytest.fixture
def report(reports):
    return reports["T006", "C102"].model_copy(deep=True)


def read_dossier(files, name):
    files = [file for file in files if name in file.target_departments]
    return build_dossier((file.about, next(file.read_targets([name]))) for file in files)


def get_summary(document):
    (definitions,) = (block for block in document.sections[0].blocks if isinstance(block, DefinitionList))
    return {entry.name: entry.text for entry in definitions.entries}


def make_interval(value, half_width=0.2):
    return Interval(value=value, lower=value - half_width, upper=value + half_width)


def set_comparisons(result, reference, standing):
    """Give `result` a score of 2, and compare it with `reference` as the similar offerings' mean and the last run."""
    result.adjusted, comparison = make_interval(2), {"difference": make_interval(2 - reference), "standing": standing}
    result.similar = SimilarOfferings(level="department", is_widened=True, teachers=4, mean=reference, **comparison)
    result.last_run = LastRun(term=TERMS[1], adjusted=make_interval(reference), **comparison)


@pytest.mark.parametrize("language", ["en", "de"])
def test_no_report_has_jargon_or_column_names(files, about, reports, language):
    summaries = [(file.about, file.summaries) for file in files]
    dossiers = [read_dossier(files, name) for name in ("T000", "T004", "T005")]
    with speaking(language):
        documents = [
            *(build_course_document(about, report) for report in reports.values()),
            *map(presentation.build_dossier_document, dossiers),
            presentation.build_department_document(about, "D0", files[-1].outlines),
            presentation.build_summaries_document(summaries),
        ]
        workbooks = [
            presentation.build_course_tables(about, list(reports.values())),
            presentation.build_dossier_tables(dossiers[-1]),
            presentation.build_department_tables(about, files[-1].outlines),
            presentation.build_summary_tables(summaries),
        ]
    texts = [f"{each.title} {each.subtitle} {get_page_text(each)} {each.footer}" for each in documents]
    texts += [table.to_csv() for tables in workbooks for table in tables.values()]
    assert [match[0] for text in texts if (match := JARGON.search(text))] == []


@pytest.mark.parametrize(("reference", "standing", "word"), [(2.5, "above", "better"), (1.5, "below", "worse")])
def test_clear_difference_is_worded_in_the_direction_of_the_scale(about, report, reference, standing, word):
    set_comparisons(report.scales[about.lead_scale], reference, standing)
    summary = get_summary(build_course_document(about, report))
    raw_mean = report.scales[about.lead_scale].raw_mean
    assert summary["How was it rated?"].startswith(
        f"The answers on “Overall, the course is good” average {raw_mean:.2f} (the raw mean), on a scale from 1 (best) "
        "to 5 (worst). Adjusted for chance and circumstances, the score is 2.00."
    )
    assert f"(adjusted mean: {reference:.2f}), that is {word} by 0.50." in summary["How was it rated?"]
    assert "90%, the adjusted score (not the raw mean) lies between 1.80 and 2.20" in summary["How sure is that?"]
    assert f"Rated {word} than similar courses: “Overall" in summary["What stands out?"]
    assert f"{TERMS[1]}: “Overall, the course is good” {word} by 0.50" in summary["What changed?"]


def test_unclear_difference_neither_stands_out_nor_counts_as_change(about, report):
    for result in report.scales.values():
        set_comparisons(result, 2.9, "unclear")
    document = build_course_document(about, report)
    assert get_summary(document)["What stands out?"] == "No scale differs clearly from similar courses."
    assert get_summary(document)["What changed?"].startswith("No clear change")
    assert not re.search("(better|worse) by", get_page_text(document))
    assert "The group was widened" in get_page_text(document)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([0, 1, 5, 9, 5], ["14 of 20 answers lean towards “Too fast”"]), ([8, 1, 1, 2, 8], []), ([0, 0, 3, 2, 1], [])],
)
def test_bipolar_question_stands_out_only_with_a_clear_lean(about, report, counts, expected):
    report.questions["pace"] = CategoryAnswers(answers=sum(counts), counts=counts, mean=3.33)
    document = build_course_document(about, report)
    assert re.findall(r"\d+ of \d+ answers lean towards “.*?”", get_summary(document)["What stands out?"]) == expected
    assert f"Pace {' '.join(map(str, counts[::-1]))} {sum(counts)} {counts[2] / sum(counts):.0%}" in get_page_text(
        document
    )


def test_better_is_to_the_right_where_one_is_best(about, report):
    set_comparisons(report.scales[about.lead_scale], 3, "above")
    report.questions["overall"] = CategoryAnswers(answers=15, counts=[5, 4, 3, 2, 1], mean=2.33)
    document = build_course_document(about, report)
    table = next(block for block in document.sections[1].blocks if isinstance(block, TableBlock))
    (mark,) = (cell for cell in table.rows[0] if isinstance(cell, IntervalMark))
    assert (mark.rule, mark.dot) == (0.5, 0.75)
    assert {(column.left_label, column.right_label) for column in table.columns} == {("", ""), ("worse", "better")}
    assert "Overall, the course is good. 1 2 3 4 5 15 2.33" in get_page_text(document)


def test_adjustment_names_only_parts_in_its_direction():
    sentence = describe_adjustment(-0.3, -1, -0.4, 0, 0.1, {"class size": -0.5, "prior interest": 0.1})
    assert sentence.endswith("better than the raw mean, mainly because it removes a disadvantage due to class size.")
    sentence = describe_adjustment(0.3, -1, -0.4, 0, 0.7)
    assert sentence.startswith("The adjusted score is worse than the raw mean, mainly because answers are partly")
    assert "no result in this course" in describe_adjustment(0.3, 1, 0, 0.28, 0.02)
    assert describe_adjustment(0.04, 1, 0.5, 0, -0.46) == ""


def test_circumstances_are_named_in_words():
    names = ["enrolment", "Pflicht/Wahlpflicht", "interest", "My prior interest was high.", "room_size"]
    expected = ["class size", "compulsory or elective status", "prior interest", "prior interest", "“Room size”"]
    assert list(map(format_circumstance, names)) == expected


def test_withheld_background_question_does_not_claim_too_few_answers(about, report):
    report.questions["interest"] = Withheld(withheld="few_raters")  # as when one category is rare among many answers
    text = get_page_text(build_course_document(about, report, Attachments()))
    assert "an answer given by fewer than 5 could identify someone" in text
    assert "Too few answers" not in text


def test_withheld_report_has_the_reply_but_no_figure_or_comment(about, reports):
    attachments = Attachments(reply=REPLY, comments=[ReportComment("Remarks", "I was the only one there.")])
    text = get_page_text(build_course_document(about, reports["T004", "C100"], attachments))
    assert "Too few answers: fewer than 5." in text
    assert REPLY.text in text
    assert not re.search(r"only one|\d\.\d\d", text)


def test_team_unfavourable_answers_and_colleagues_run_are_explained(about, reports):
    team_text = get_page_text(build_course_document(about, reports["T000", "C048"]))
    assert "count only the answers about T000" in team_text
    assert "T001" not in team_text
    assert "All, or all but one, of 6 answers" in get_page_text(build_course_document(about, reports["T005", "C101"]))
    assert get_summary(build_course_document(about, reports["T006", "C102"]))["What changed?"].startswith("Somebody")


def test_pdf_has_the_summary_on_its_first_page_and_all_attachments(about, report):
    report.change = "changed"
    attachments = Attachments(["A late file."], REPLY, [ReportComment("Remarks", "#panic() " + "x" * 300, True)])
    document = build_course_document(about.model_copy(update={"is_correction": True}), report, attachments)
    pdf = render_pdf(document, Letterhead())
    first_page = " ".join(PdfReader(io.BytesIO(pdf)).pages[0].extract_text().split())
    for text in (*get_summary(document), "Corrected on", "A late file.", "from the adjusted scores: class size."):
        assert text in first_page
    assert re.search("Do not base a decision on one course.*gender, age or origin", first_page)
    for text in (REPLY.text, "#panic()", "[edited by the office]"):
        assert text in extract_pdf_text(pdf)


def test_dossier_reports_a_change_only_for_disjoint_intervals(files, about):
    dossier = read_dossier(files, "T000")
    for term in dossier.terms:
        term.report.offerings = []
    scales = dossier.trend_source.report.scales
    for scale in scales.values():
        for point in scale.trend:
            point.adjusted = make_interval(2.0)
    first, *_others, last = scales[about.lead_scale].trend
    for value, expected in ((1.7, "No clear change"), (1.5, f"better by 0.50 in {last.term} than in {first.term}")):
        last.adjusted = make_interval(value)
        assert expected in get_summary(presentation.build_dossier_document(dossier))["What changed?"]


def test_dossier_has_guidance_the_source_of_its_trend_and_small_courses(files):
    document = presentation.build_dossier_document(read_dossier(files, "T004"), get_reply=lambda about, report: REPLY)
    text = extract_pdf_text(render_pdf(document, Letterhead()))
    for expected in ("Do not rank people", f"newest evaluation ({TERMS[2]},", "C100", "Too few answers", REPLY.text):
        assert expected in text


@pytest.mark.parametrize(
    ("values", "last_standing", "expected"),
    [
        ((1.8, 2.5, 2.4), "unclear", "{worse} by 0.70 in B than in A; no clear change since."),
        ((1.8, 2.5, 2.8), "below", "{worse} by 0.70 in B than in A."),
        ((1.8, 2.5, 1.9), "above", "{worse} by 0.70 in B than in A; {better} by 0.60 in C than in B."),
        ((1.8, 2.1, 2.4), "unclear", "{worse} by 0.60 in C than in A."),
    ],
)
@pytest.mark.parametrize("is_low_best", [True, False])
def test_dossier_names_the_terms_of_a_course_change(files, report, values, last_standing, expected, is_low_best):
    dossier = read_dossier(files, "T006")
    about, teacher = dossier.terms[-1].about.model_copy(deep=True), dossier.terms[-1].report
    lead = about.scales_by_name[about.lead_scale]
    lead.best, lead.worst = (1, 5) if is_low_best else (5, 1)
    terms = []
    for term, value in zip("ABC", values, strict=True):
        run = report.model_copy(deep=True)
        set_comparisons(run.scales[lead.name], 2, last_standing if term == "C" else "unclear")
        run.scales[lead.name].adjusted = make_interval(value)
        terms.append(
            DossierTerm(
                about=about.model_copy(update={"term": term}), report=teacher.model_copy(update={"offerings": [run]})
            )
        )
    dossier.terms[:] = terms
    summary = get_summary(presentation.build_dossier_document(dossier))
    words = {"worse": "worse", "better": "better"} if is_low_best else {"worse": "better", "better": "worse"}
    assert summary["What changed?"].startswith(f"The course “{report.title}”: {expected.format(**words)} ")
    assert "Different courses: 1. Runs (each time a course was taught): 3," in summary["What does it cover?"]
    assert summary["How does it compare?"].startswith("Runs rated better")


def test_dossier_explains_its_scales_and_overall_scores(files, about):
    dossier = read_dossier(files, "T000")
    document = presentation.build_dossier_document(dossier)
    summary, text = get_summary(document), get_page_text(document)
    counts = re.findall(r"\(up to (\d+) questions\)", summary["What does it cover?"])
    assert counts
    assert list(map(int, counts)) == [len(scale.questions) for scale in about.scales if len(scale.questions) > 1]
    assert "It has no benchmark" in summary["How was the teaching rated?"]
    assert "the long-run score lies between" in summary["How sure is that?"]
    assert "even in a term with only one course" in text
    assert "lags behind and its interval often misses the true value" in text
    assert "Each course" in [section.heading for section in document.sections]


def test_first_term_dossier_has_no_lag_warning(tmp_path):
    sheets = simulate_faculty(teacher_count=6, term_count=1).sheets
    file = release_term(tmp_path, build_stub_evaluation(read_sheets(sheets))).file
    text = get_page_text(presentation.build_dossier_document(read_dossier([file], "T000")))
    assert "Use these overall scores" in text
    assert "lags behind" not in text


def test_comparison_cells_say_what_their_numbers_are(about, report):
    set_comparisons(report.scales[about.lead_scale], 2.1, "unclear")
    table = build_course_document(about, report).sections[1].blocks[0]
    *_cells, similar, last_run = table.rows[0]
    assert (similar.text, similar.aside) == ("No clear difference", "adjusted mean: 2.10 (4 other teachers)")
    assert last_run.aside == f"{TERMS[1]}, estimated anew: 2.10"


def test_adjustment_gives_the_size_of_a_circumstance_and_the_source_of_its_value(about, report):
    status = Circumstance(name="compulsory", kind="attribute", text="compulsory")
    about = about.model_copy(update={"circumstances": [*about.circumstances, status]})
    assert "evaluation office can tell" not in get_page_text(build_course_document(about, report))
    result = report.scales[about.lead_scale]
    result.raw_mean, result.adjusted, result.circumstance_parts = 2.3, make_interval(2), {"compulsory": -0.27}
    result.circumstances, result.which_questions, result.other_evidence = -0.27, 0, -0.03
    text = get_page_text(build_course_document(about, report))
    assert "a disadvantage due to compulsory or elective status (0.27 points)." in text
    assert "recorded for this course under compulsory or elective status." in text


@pytest.mark.parametrize(("best", "worst", "expected"), [(1, 5, "5 4 3 2 1"), (5, 1, "1 2 3 4 5")])
def test_unscored_histograms_follow_the_lead_axis(about, report, best, worst, expected):
    about = about.model_copy(deep=True)
    lead = about.scales_by_name[about.lead_scale]
    lead.best, lead.worst = best, worst
    report.questions = {"pace": CategoryAnswers(answers=15, counts=[1, 2, 3, 4, 5], mean=3.67)}
    (table,) = (
        each for each in build_course_document(about, report).sections[2].blocks if isinstance(each, TableBlock)
    )
    assert " ".join(column.title for column in table.columns[1:6]) == expected
    assert " ".join(cell.text for cell in table.rows[0][1:6]) == expected
    assert table.columns[1].left_label == ("Too fast" if best == 1 else "Too slow")


def test_deans_list_is_sorted_by_name_and_gives_follow_up_reasons(files, about):
    document = presentation.build_department_document(about, "All", files[-1].outlines[::-1])
    _overview, follow_up, offerings, _notes = document.sections
    names = [row[0].text for row in offerings.blocks[1].rows]
    assert names == sorted(outline.display_name for outline in files[-1].outlines)
    (reasons,) = (row[1].text for row in follow_up.blocks[0].rows if "C101" in row[0].aside)
    assert "probably worse than 3" in reasons
    assert "Low response rate: 15%." in reasons


@pytest.mark.parametrize(("enrolment", "is_listed"), [(16, False), (17, True)])
def test_withheld_offering_is_followed_up_if_its_response_rate_must_be_low(tmp_path, enrolment, is_listed):
    sheets = simulate_faculty(teacher_count=6, term_count=1).sheets
    small = sheets.drop_duplicates("sheet").head(1).assign(course="Small", size=enrolment)
    file = release_term(tmp_path, build_stub_evaluation(read_sheets(pd.concat([sheets, small])))).file
    document = presentation.build_department_document(file.about, None, file.outlines)
    assert bool(re.search(r"Small\D* Low response rate: under 25%\.", get_page_text(document))) == is_listed


@pytest.mark.parametrize(
    ("language", "file_name", "separator", "decimal", "headers"),
    [
        ("en", "scores.csv", ",", ".", ["Course", "Adjusted score"]),
        ("de", "Werte.csv", ";", ",", ["Lehrveranstaltung", "Bereinigter Wert"]),
    ],
)
def test_spreadsheets_follow_the_readers_locale(about, report, language, file_name, separator, decimal, headers):
    report.title = "=Übung;=1+1,@x"
    with speaking(language):
        tables = presentation.build_course_tables(about, [report])
        content = read_zip_entries(presentation.render_tables_file("tables.zip", tables))[file_name]
        header, *rows = read_worksheets(presentation.render_tables_file("tables.xlsx", tables))[file_name[:-4]]
    assert content.startswith(b"\xef\xbb\xbf")
    scores = [result.adjusted.value for result in report.scales.values()]
    csv_table = pd.read_csv(io.BytesIO(content), sep=separator, decimal=decimal, encoding="utf-8-sig")
    assert csv_table[headers].to_numpy().tolist() == [["'=Übung;'=1+1,'@x", score] for score in scores]
    assert pd.DataFrame(rows, columns=header)[headers].to_numpy().tolist() == [[report.title, s] for s in scores]
