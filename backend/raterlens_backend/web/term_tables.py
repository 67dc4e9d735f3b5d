"""The tables and sections of the term pages, which join the directory's records to an evaluation's scores."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from raterlens.evaluation import ScaleSummary
from raterlens.language import _
from raterlens.number_formats import format_number, format_percent
from raterlens.presentation import (
    Badge,
    ColumnSpec,
    Label,
    Remark,
    ScoreRow,
    Section,
    TableBlock,
    TableRow,
    build_adjusted_label,
    build_offering_score_section,
    build_score_cells,
    build_score_columns,
    build_teacher_score_section,
)
from raterlens_backend.directory.names import Reference
from raterlens_backend.directory.offerings import OfferingSummary
from raterlens_backend.terms.scores import TermScores
from raterlens_backend.terms.teachers import load_teacher_names


def build_count_table(offerings: Sequence[OfferingSummary], minimum: int) -> TableBlock:
    """Return a row per offering with its counts, for a term without scores. Fewer sheets than `minimum` are marked."""

    def build_row(offering: OfferingSummary) -> TableRow:
        sheets = Label(format_number(offering.sheet_count))
        if offering.dataset_id is None:
            sheets = Label("", badges=[Badge(_("no sheets"))])
        elif offering.sheet_count < minimum:
            sheets = Label(sheets.text, badges=[Badge(_("under the minimum"), "outline")])
        names = ", ".join(teacher.name for teacher in offering.teachers)
        return [_build_label(offering), names, sheets, format_number(offering.enrolment), _build_rate(offering)]

    counts = [_("Answer sheets"), _("Enrolled"), _("Response rate")]
    return TableBlock([_("Course"), ColumnSpec(_("Teachers"), "text"), *counts], map(build_row, offerings))


def build_offering_table(offerings: Sequence[OfferingSummary], scores: TermScores, scale: ScaleSummary) -> TableBlock:
    """Return a row per offering with its scores on `scale`, and per teacher if a team has several figures."""
    rows_by_id: defaultdict[str, dict[str, ScoreRow]] = defaultdict(dict)
    for row in scores.list_offering_rows(offerings):
        if row["scale"] == scale.name:
            rows_by_id[row["offering_id"]][row["person_id"]] = row
    table_rows: list[TableRow] = []
    for offering in offerings:
        rows, names = rows_by_id[offering.id], ", ".join(teacher.name for teacher in offering.teachers)
        blocks = [(each.name, rows.get(each.id)) for each in offering.teachers if each.has_ratings]
        if all(row["team_part"] in (None, "course") for row in rows.values()):
            blocks = [(names, next(iter(rows.values()), None))]
        for name, block in blocks:
            cells = build_score_cells(scale, block) if offering.dataset_id else [Remark(_("no sheets"))]
            table_rows.append([_build_label(offering), name, _build_rate(offering), *cells])
    columns = [_("Course"), ColumnSpec(_("Teachers"), "text"), _("Response rate"), *build_score_columns(scale)]
    return TableBlock(columns, table_rows)


def build_teacher_table(
    teachers: Sequence[Reference], scores: TermScores, scale: ScaleSummary, build_link: Callable[[str], str]
) -> TableBlock:
    """Return a row per teacher with the long-run score and the term's scores. `build_link` maps an id to its URL."""
    rows = {
        (row["person_id"], row["term"]): row
        for row in scores.list_teacher_rows([teacher.id for teacher in teachers])
        if row["scale"] == scale.name
    }
    table_rows = [
        [
            Label(teacher.name, link=build_link(teacher.id)),
            build_adjusted_label(rows.get((teacher.id, None))),
            *build_score_cells(scale, rows.get((teacher.id, scores.summary.term))),
        ]
        for teacher in teachers
    ]
    return TableBlock([_("Teacher"), _("Long-run score"), *build_score_columns(scale)], table_rows)


def build_offering_sections(offering: OfferingSummary, scores: TermScores) -> list[tuple[Reference, Section]]:
    """Return each teacher of `offering` who is in the evaluation, with the section of their scores."""
    rows = scores.list_offering_rows([offering])
    labels = {label for row in rows for label in row["previous_targets"] or ()}
    names = load_teacher_names(scores.store, scores.evaluation.dataset_id, labels)
    sections: list[tuple[Reference, Section]] = []
    for teacher in offering.teachers:
        if own_rows := [row for row in rows if row["person_id"] == teacher.id]:
            heading = _("Scores: {name}").format(name=teacher.name)
            parts = scores.list_circumstance_rows(own_rows[0]["offering"])
            sections.append((teacher, build_offering_score_section(heading, scores.summary, own_rows, parts, names)))
    return sections


def build_teacher_sections(person_id: str, offerings: Sequence[OfferingSummary], scores: TermScores) -> list[Section]:
    """Return a section per scale on which the person has a row, the lead scale first. `offerings` are the term's."""
    teacher_rows, sections = scores.list_teacher_rows([person_id]), []
    offering_rows = {
        (row["offering_id"], row["scale"]): row
        for row in scores.list_offering_rows(offerings)
        if row["person_id"] == person_id
    }
    for scale in sorted(scores.summary.scales, key=lambda scale: scale.name != scores.summary.lead_scale):
        rows = [row for row in teacher_rows if row["scale"] == scale.name]
        taught = [(_build_label(each), row) for each in offerings if (row := offering_rows.get((each.id, scale.name)))]
        if rows or taught:
            sections.append(build_teacher_score_section(scores.summary, scale, rows, taught))
    return sections


def _build_label(offering: OfferingSummary) -> Label:
    name = " ".join(dict.fromkeys(filter(None, [offering.course, offering.title]))) or _("Without a course")
    details = filter(None, [offering.course_type, offering.department.name if offering.department else None])
    return Label(name, " · ".join(details), link=f"/offerings/{offering.id}")


def _build_rate(offering: OfferingSummary) -> Label:
    if (offering.response_rate or 0) > 1:
        return Label("", badges=[Badge(_("more sheets than enrolled"), "warn")])
    return Label(format_percent(offering.response_rate))
