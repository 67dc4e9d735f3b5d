"""A teacher's long-run scores and trends, which all come from one evaluation."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

from raterlens.language import _
from raterlens.number_formats import NO_VALUE
from raterlens.presentation.released_reports.coverage import format_retained_note
from raterlens.presentation.released_reports.sentences import format_long_date
from raterlens.presentation.rendering.blocks import (
    Block,
    ChartGrid,
    ColumnSpec,
    Label,
    Paragraph,
    Remark,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import TrendChart, build_interval_label
from raterlens.presentation.term_reports import phrases
from raterlens.presentation.term_reports.score_cells import (
    build_scale_axis,
    describe_other_range,
    find_headline_result,
    get_lead_scale,
    sort_lead_first,
)
from raterlens.presentation.wording.differences import format_difference
from raterlens.presentation.wording.evaluation_sentences import quote_text
from raterlens.presentation.wording.words import join_phrases
from raterlens.publication.contents import Interval, Withheld
from raterlens.publication.term_reports.term_hiding import CLOSED_TERM
from raterlens.publication.terms.contents import LastRun, TeacherScale, TermMetadata, TrendPoint
from raterlens.publication.terms.dossier import Dossier, DossierTerm


def get_teacher_scales(source: DossierTerm) -> dict[str, TeacherScale]:
    """Return the teacher's scores that are not withheld, by scale name, with the lead scale first."""
    scales = sort_lead_first(source.about, source.report.scales).items()
    return {name: scale for name, scale in scales if isinstance(scale, TeacherScale)}


def get_trend_scores(scale: TeacherScale) -> dict[str, Interval]:
    """Return the scores of `scale` that are not withheld, by term, in chronological order."""
    return {point.term: point.adjusted for point in scale.trend if point.term and isinstance(point.adjusted, Interval)}


def describe_trend(source: DossierTerm) -> str:
    """Return a sentence for each scale on which the teacher's score has clearly changed, or one that says none has."""
    about, trends = source.about, {name: get_trend_scores(scale) for name, scale in get_teacher_scales(source).items()}
    if all(len(scores) < 2 for scores in trends.values()):
        return _("There is no earlier term with a score to compare with.")
    sentences = [
        _describe_changes(
            _("The teacher's overall score for {scale}").format(scale=phrases.quote_scale_title(about, name)),
            scores,
            about.scales_by_name[name].direction,
        )
        for name, scores in trends.items()
    ]
    return " ".join(filter(None, sentences)) or _(
        "No clear change in the teacher's overall scores, which move more slowly than those of a single course."
    )


def describe_course_changes(dossier: Dossier) -> list[str]:
    """Return a sentence for each course whose quoted scores have clearly changed.

    Scores are compared only if their scales have the same name, range and removed circumstances.
    """
    series: dict[tuple[str, int, Hashable], dict[str, Interval]] = defaultdict(dict)
    changed_terms: dict[Hashable, set[str]] = defaultdict(set)
    for term in dossier.terms:
        for report in term.report.offerings:
            scale, result = find_headline_result(term.about, report) or (None, None)
            if scale and result and result.adjusted and term.about.term:
                basis = (report.course, scale.name, scale.worst, scale.best, frozenset(scale.removed_circumstances))
                series[phrases.format_offering_title(report), scale.direction, basis][term.about.term] = result.adjusted
                if isinstance(result.last_run, LastRun) and result.last_run.standing != "unclear":
                    changed_terms[basis].add(term.about.term)
    sentences = (
        _describe_changes(
            _("The course {title}").format(title=quote_text(title)), scores, direction, changed_terms[key]
        )
        for (title, direction, key), scores in series.items()
    )
    return list(filter(None, sentences))


def _describe_changes(
    subject: str, scores: Mapping[str, Interval], direction: int, changed_terms: Collection[str] = ()
) -> str:
    """Describe each clear change in `scores`, which are by term in chronological order; "" for none.

    A score has changed if its interval is disjoint from an earlier one since the previous change. A release has no
    interval for that difference, and disjoint intervals are the stricter criterion. `changed_terms` are those whose
    course report states a change by its own criterion, which the sentence must not deny.
    """
    changes: list[str] = []
    stable_terms: list[str] = []  # since the latest change, including its term
    for term, score in scores.items():
        for earlier_term in reversed(stable_terms):
            earlier = scores[earlier_term]
            if earlier.upper < score.lower or score.upper < earlier.lower:
                difference = format_difference(score.value - earlier.value, direction)
                message = _("{difference} in {later} than in {earlier}")
                changes.append(message.format(difference=difference, earlier=earlier_term, later=term))
                stable_terms = []
                break
        stable_terms.append(term)
    if not changes:
        return ""
    if stable_terms[1:] and not any(term in changed_terms for term in stable_terms[1:]):
        changes.append(_("no clear change since"))
    return f"{subject}: {'; '.join(changes)}."


def build_trend_sections(dossier: Dossier) -> list[Section]:
    """Return the section with the long-run scores and the trends; none if the teacher has no scores."""
    source = dossier.trend_source
    about, scales = source.about, get_teacher_scales(source)
    if not source.report.scales:
        return []
    terms = [term for term in about.terms if any(point.term == term for s in scales.values() for point in s.trend)]
    introduction = describe_trend_source(about)
    if any(report.team_size > 1 for term in dossier.terms for report in term.report.offerings):
        introduction += " " + _(
            "In a team-taught offering, the questions about the course count for the team. The teacher's own figures "
            "leave them out."
        )
    blocks: list[Block] = [Paragraph(introduction)]
    if len(about.terms) > 1:
        warning = _(
            "If ratings change sharply in one term, the teacher's score for that term lags behind and its interval "
            "often misses the true value, so compare it with “Each course”, which has the released terms."
        )
        blocks.append(Paragraph(warning))
    charts = [
        TrendChart(
            build_scale_axis(about.scales_by_name[name]), terms, list(map(scores.get, terms)), [None] * len(terms)
        ).build_block(
            _("The scores by term. The table below has the numbers."), phrases.format_scale_title(about, name)
        )
        for name, scale in scales.items()
        if len(scores := get_trend_scores(scale)) > 1
    ]
    if charts:
        blocks.append(ChartGrid(charts))
    blocks += _build_trend_table(source, terms)
    return [Section(_("Trend and long-run scores"), blocks)]


def describe_trend_source(about: TermMetadata) -> str:
    message = _(
        "Use these overall scores for the teacher's teaching as a whole, and a course's score for that course. The two "
        "can differ even in a term with only one course, because overall scores leave out what is particular to a "
        "course. They all come from the newest evaluation ({term}, released on {day}), which estimates any earlier "
        "terms anew; the scores of the courses are quoted as they were released."
    )
    return message.format(term=phrases.format_term_name(about), day=format_long_date(about.released_at))


def _build_trend_table(source: DossierTerm, terms: Sequence[str]) -> list[Block]:
    about, lead = source.about, get_lead_scale(source.about)
    rows: list[TableRow] = []
    for name, scale in sort_lead_first(about, source.report.scales).items():
        other_range = describe_other_range(about.scales_by_name[name], lead)
        label = Label(phrases.format_scale_title(about, name), other_range)
        if isinstance(scale, Withheld):
            rows.append([label, Remark(phrases.format_withholding(about, scale.withheld))])
            continue
        points = {point.term: point for point in scale.trend}
        long_run = _build_point_label(TrendPoint(term=None, adjusted=scale.long_run, stands_since=scale.stands_since))
        rows.append([label, *(_build_point_label(points.get(term)) for term in terms), long_run])
    title = _("Scale, from {range}").format(range=phrases.format_scale_range(lead))
    columns = [ColumnSpec(title, "text"), *(ColumnSpec(term, "estimate") for term in [*terms, _("Long run")])]
    hint = _("Each score has its interval in brackets. A dash: no course with enough answers on that scale.")
    if missing_terms := [term for term in about.terms if term not in terms]:
        hint += " " + _("There is no score for {terms}.").format(terms=join_phrases(missing_terms))
    points_by_term = ((point.term, point) for scale in get_teacher_scales(source).values() for point in scale.trend)
    if closed_terms := dict.fromkeys(term for term, point in points_by_term if term and point.adjusted == CLOSED_TERM):
        message = _("The reports of {terms} were withdrawn, or are not open to you yet.")
        hint += " " + message.format(terms=join_phrases(list(closed_terms)))
    return [TableBlock(columns, rows), Paragraph(hint, "hint")]


def _build_point_label(point: TrendPoint | None) -> Label:
    if point is None:
        return Label(NO_VALUE)
    if isinstance(point.adjusted, Withheld):
        return Label("", _("Withheld"))
    label = build_interval_label(point.adjusted)
    return Label(label.text, f"{label.aside} {format_retained_note(point.stands_since)}".strip(), is_strong=True)
