"""A term's reports as tables for people, in the current language. A withheld row has its reason and no number."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_percent
from raterlens.presentation.released_reports.coverage import format_retained_note
from raterlens.presentation.released_reports.sentences import describe_bounds
from raterlens.presentation.term_reports import department_report, phrases, summaries_report
from raterlens.presentation.term_reports.attachments import FollowUpStatus
from raterlens.presentation.term_reports.dossier_report import list_dossier_notes, list_personnel_guidance
from raterlens.presentation.term_reports.dossier_trend import describe_trend_source
from raterlens.presentation.term_reports.question_tables import describe_unfavourable_answers
from raterlens.presentation.term_reports.score_cells import format_gain, get_similar_offerings
from raterlens.presentation.wording.evaluation_sentences import describe_similar_offerings
from raterlens.publication.contents import Bounds, Interval, RawMean, Withheld
from raterlens.publication.terms.contents import (
    CategoryAnswers,
    CourseReport,
    LastRun,
    NumberAnswers,
    OfferingOutline,
    ScaleResult,
    TeacherScale,
    TermMetadata,
)
from raterlens.publication.terms.dossier import Dossier

Row = dict[str, Any]  # by translated header, in column order. Every row of a table starts with the same headers.
Tables = dict[str, pd.DataFrame]  # by translated name


def build_course_tables(about: TermMetadata, reports: Sequence[CourseReport]) -> Tables:
    """Return the scores, the questions' means and the counts of the answers in `reports`, with a table of notes."""
    tables = {
        _("scores"): [row for report in reports for row in _build_score_rows(about, report)],
        _("questions"): [row for report in reports for row in _build_question_rows(about, report)],
        _("answers"): [row for report in reports for row in _build_count_rows(about, report)],
    }
    return _assemble_tables(tables, _list_term_notes(about))


def build_department_tables(
    about: TermMetadata,
    outlines: Iterable[OfferingOutline],
    get_status: department_report.StatusGetter = department_report.get_no_status,
    has_reply: department_report.ReplyPredicate = department_report.has_no_reply,
) -> Tables:
    """Return a dean's list, its follow-up list and all scores, sorted by the teacher's name, with a table of notes."""
    outlines = department_report.sort_offerings(outlines)
    offerings = [
        _build_offering_row(about, outline) | {_("Reply"): _("has a reply") if has_reply(outline) else None}
        for outline in outlines
    ]
    follow_up = [
        row
        | {_("Why it is listed"): " ".join(department_report.describe_follow_up_reasons(about, outline))}
        | _flatten_status(get_status(outline))
        for row, outline in zip(offerings, outlines, strict=True)
        if outline.follow_up or get_status(outline)
    ]
    scores = [row for outline in outlines for row in _build_score_rows(about, outline)]
    tables = {_("courses"): offerings, _("follow-up"): follow_up, _("scores"): scores}
    return _assemble_tables(tables, [department_report.describe_follow_up_rule(about), *_list_term_notes(about)])


def build_dossier_tables(dossier: Dossier) -> Tables:
    """Return a teacher's courses, their scores as released, and the trend, with a table of notes."""
    reports = [(term.about, report) for term in dossier.terms for report in term.report.offerings]
    about, trend = dossier.trend_source.about, []
    for name, scale in dossier.trend_source.report.scales.items():
        points: list[tuple[str | None, Interval | Withheld]] = (
            [*((point.term, point.adjusted) for point in scale.trend), (_("Long run"), scale.long_run)]
            if isinstance(scale, TeacherScale)
            else [(_("Long run"), scale)]
        )
        for term, score in points:
            figures = (
                _flatten_interval(about, score) if isinstance(score, Interval) else _flatten_withheld(about, score)
            )
            trend.append({_("Term"): term} | _flatten_scale(about, name) | figures)
    tables = {
        _("courses"): [_build_offering_row(*pair) for pair in reports],
        _("scores"): [row for pair in reports for row in _build_score_rows(*pair)],
        _("trend"): trend,
    }
    notes = [f"{_('trend')}: {describe_trend_source(about)}", *list_personnel_guidance(), *list_dossier_notes(dossier)]
    return _assemble_tables(tables, phrases.list_notices((term.about for term in dossier.terms), notes))


def build_summary_tables(terms: summaries_report.TermSummaries) -> Tables:
    """Return a row per group, term and scale, with a table of notes."""
    rows = []
    for kind, heading in summaries_report.get_summary_headings().items():
        for about, summary in summaries_report.list_groups(terms, kind):
            group = {
                _("Summary"): heading,
                _("Group"): summary.name or None,
                _("Term"): phrases.format_term_name(about),
                _("Courses taught"): summary.offerings,
                **_flatten_response_rate(summary.response_rate),
            }
            for name, score in summary.scales.items():
                figures = (
                    _flatten_withheld(about, score)
                    if isinstance(score, Withheld)
                    else {
                        _("Courses with results"): score.offerings,
                        capitalize_first_letter(about.words.targets): score.teachers,
                        **_flatten_mean(_("Raw mean"), score.raw_mean),
                        _("Adjusted score"): score.adjusted_mean,
                        _("Remark"): format_retained_note(score.stands_since) or None,
                    }
                )
                rows.append(group | _flatten_scale(about, name) | figures)
    notes = phrases.list_notices((about for about, _summaries in terms), summaries_report.list_summary_notes(terms))
    return _assemble_tables({_("summaries"): rows}, notes)


def _assemble_tables(rows_by_name: dict[str, list[Row]], notes: Iterable[str]) -> Tables:
    """Return the non-empty tables without their empty columns and with remarks last, followed by the `notes`."""
    tables, remark_headers = {}, (_("Remark"), _("Withheld"))
    for name, rows in rows_by_name.items():
        if rows:
            table = pd.DataFrame(rows).dropna(axis="columns", how="all")
            tables[name] = table[sorted(table.columns, key=lambda header: header in remark_headers)]
    bound_suffix = _("{mean}, at least").format(mean="")
    has_bounds = any(header.endswith(bound_suffix) for table in tables.values() for header in table.columns)
    notes = [*filter(None, notes), *[describe_bounds(has_charts=False)] * has_bounds]
    return tables | {_("notes"): pd.DataFrame({_("Remark"): notes})}


def _list_term_notes(about: TermMetadata) -> list[str]:
    circumstances = phrases.describe_removed_circumstances(about, about.scales_by_name)
    notes = [phrases.describe_covered_terms(about), *circumstances, *phrases.list_term_caveats(about)]
    return phrases.list_notices([about], notes)


def _flatten_offering(about: TermMetadata, outline: OfferingOutline) -> Row:
    return {
        capitalize_first_letter(about.words.target): outline.display_name,
        _("Term"): about.term,
        _("Course code"): outline.course if outline.title else None,
        _("Course"): phrases.format_offering_title(outline),
    }


def _flatten_scale(about: TermMetadata, name: str) -> Row:
    scale = about.scales_by_name[name]
    return {
        _("Scale"): phrases.format_scale_title(about, name),
        _("Best answer"): scale.best,
        _("Worst answer"): scale.worst,
    }


def _flatten_response_rate(rate: float | None) -> Row:
    return {_("Response rate in %"): None if rate is None else round(100 * rate)}


def _flatten_withheld(about: TermMetadata, result: Withheld, question_name: str = "") -> Row:
    return {_("Withheld"): phrases.format_withholding(about, result.withheld, question_name)}


def _flatten_mean(title: str, mean: RawMean | None) -> Row:
    """Return `mean` as columns. Bounds get separate columns, so that a column of means stays numeric."""
    headers = (title, _("{mean}, at least").format(mean=title), _("{mean}, at most").format(mean=title))
    values = (None, mean.lower, mean.upper) if isinstance(mean, Bounds) else (mean, None, None)
    return dict(zip(headers, values, strict=True))


def _flatten_interval(about: TermMetadata, estimate: Interval | None) -> Row:
    level = format_percent(about.interval)
    return {
        _("Adjusted score"): estimate and estimate.value,
        _("{level} interval from").format(level=level): estimate and estimate.lower,
        _("{level} interval to").format(level=level): estimate and estimate.upper,
    }


def _flatten_status(status: FollowUpStatus | None) -> Row:
    if status is None:
        return {}
    return {
        _("Status"): status.label,
        _("Note"): status.note or None,
        _("Changed by"): status.changed_by,
        _("Changed on"): status.changed_at and status.changed_at.date().isoformat(),
    }


def _build_offering_row(about: TermMetadata, outline: OfferingOutline) -> Row:
    return _flatten_offering(about, outline) | {
        _("Course type"): outline.course_type,
        _("Department"): outline.department,
        _("Programmes"): "; ".join(outline.programmes) or None,
        _("Team size"): outline.team_size,
        _("Enrolled"): outline.enrolment,
        _("Responses"): outline.responses,
        **_flatten_response_rate(outline.response_rate),
        _("Withheld"): outline.withheld and phrases.format_withholding(about, outline.withheld),
    }


def _build_score_rows(about: TermMetadata, outline: OfferingOutline) -> Iterator[Row]:
    offering = _flatten_offering(about, outline)
    if outline.withheld:
        yield offering | _flatten_withheld(about, Withheld(withheld=outline.withheld))
        return
    for name, result in outline.scales.items():
        row = offering | _flatten_scale(about, name)
        if isinstance(result, Withheld):
            yield row | _flatten_withheld(about, result)
        else:
            yield row | _flatten_result(about, outline, name, result)


def _flatten_result(about: TermMetadata, outline: OfferingOutline, name: str, result: ScaleResult) -> Row:
    scale, similar = about.scales_by_name[name], get_similar_offerings(result)
    last_run = result.last_run if isinstance(result.last_run, LastRun) else None

    def format_verdict(standing: str, reference: float, unclear_text: str) -> str:
        return unclear_text if standing == "unclear" else format_gain(result, reference, scale)

    remarks = [
        _("result of the whole team") if result.is_team_result else None,
        format_retained_note(result.stands_since or outline.stands_since),
        describe_similar_offerings(similar.level, True) if similar and similar.is_widened else None,
    ]
    return {
        _("Responses"): result.ratings,
        **_flatten_mean(_("Raw mean"), result.raw_mean),
        **_flatten_interval(about, result.adjusted),
        _("Adjusted mean of similar courses"): similar and similar.mean,
        _("Against similar courses"): similar
        and format_verdict(similar.standing, similar.mean, _("No clear difference")),
        _("Last run"): last_run and last_run.term,
        _("Score of the last run, estimated anew"): last_run and last_run.adjusted.value,
        _("Against the last run"): last_run
        and format_verdict(last_run.standing, last_run.adjusted.value, _("No clear change")),
        _("Remark"): "; ".join(filter(None, remarks)) or None,
    }


def _build_question_rows(about: TermMetadata, report: CourseReport) -> Iterator[Row]:
    for name, result in report.questions.items():
        question = about.questions_by_name[name]
        row = _flatten_offering(about, report) | {_("Question"): phrases.format_question_text(about, name)}
        if isinstance(result, Withheld):
            yield row | _flatten_withheld(about, result, name)
            continue
        remarks = [
            _("The middle is best; both ends are worse.") if question.best == "middle" else None,
            describe_unfavourable_answers(result) if isinstance(result, CategoryAnswers) else None,
            format_retained_note(result.stands_since),
        ]
        best_index = {"lowest": 0, "highest": -1}.get(question.best or "")
        yield row | {
            _("Best answer"): None if best_index is None else question.numbers[best_index],
            _("Answers"): result.answers,
            **_flatten_mean(_("Mean"), result.mean),
            _("Median"): result.quartiles[1] if isinstance(result, NumberAnswers) and result.quartiles else None,
            _("Remark"): " ".join(filter(None, remarks)) or None,
        }


def _build_count_rows(about: TermMetadata, report: CourseReport) -> Iterator[Row]:
    """Yield a row per question and category that has a count, and one for the answers in no such category."""
    for name, result in report.questions.items():
        if not isinstance(result, CategoryAnswers):
            continue
        question = about.questions_by_name[name]
        row = _flatten_offering(about, report) | {_("Question"): phrases.format_question_text(about, name)}
        numbers: Sequence[int | None] = question.numbers or [None] * len(question.labels)
        if result.unfavourable < result.answers:
            for number, label, count in zip(numbers, question.labels, result.counts, strict=True):
                if count is not None:
                    yield row | {_("Number"): number, _("Answer"): label or None, _("Answers"): count}
        if other_count := result.answers - sum(filter(None, result.counts)):
            yield row | {_("Number"): None, _("Answer"): _("Not shown in detail"), _("Answers"): other_count}
