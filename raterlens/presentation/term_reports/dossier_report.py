"""A teacher's report across terms. Its PDF is the dossier."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import islice

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.language import _
from raterlens.number_formats import NO_VALUE, format_number
from raterlens.presentation.released_reports.sentences import format_long_date, format_raw_mean, join_notes
from raterlens.presentation.rendering.blocks import (
    Block,
    BulletList,
    ColumnSpec,
    Definition,
    DefinitionList,
    Document,
    Label,
    Paragraph,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import build_interval_label
from raterlens.presentation.term_reports import phrases, score_cells
from raterlens.presentation.term_reports.attachments import Reply
from raterlens.presentation.term_reports.course_report import build_reply_blocks
from raterlens.presentation.term_reports.department_report import describe_comparison_groups
from raterlens.presentation.term_reports.dossier_trend import (
    build_trend_sections,
    describe_course_changes,
    describe_trend,
    get_teacher_scales,
)
from raterlens.presentation.term_reports.score_cells import OfferingLinkBuilder, OfferingRow, build_no_link
from raterlens.presentation.wording.evaluation_sentences import (
    MIN_EXPLAINED_DIFFERENCE,
    describe_inseparable_scores,
    merge_sentences,
)
from raterlens.presentation.wording.words import join_phrases
from raterlens.publication.terms.contents import CourseReport, ReleasedScale, TeacherScale, TermMetadata
from raterlens.publication.terms.dossier import Dossier

MAX_TERM_COLUMN_COUNT = 6  # more do not fit a page
ReplyGetter = Callable[[TermMetadata, CourseReport], Reply | None]


def build_dossier_document(
    dossier: Dossier,
    build_link: OfferingLinkBuilder = build_no_link,
    get_reply: ReplyGetter = lambda about, report: None,
    notices: Sequence[str] = (),
) -> Document:
    """Build a teacher's report across terms, in the current language.

    Parameters
    ----------
    dossier
        The teacher's released reports.
    build_link
        Returns the URL of a course report, or "" for none.
    get_reply
        Returns the teacher's reply to a course report, or None.
    notices
        Sentences for the top of the report.

    Returns
    -------
    Document
        The summary, the guidance for personnel decisions, the courses by term, the trends and the replies.
    """
    newest = dossier.terms[-1]
    texts = phrases.list_notices((term.about for term in dossier.terms), notices)
    sections = [
        Section(_("At a glance"), [*(Paragraph(text, "notice") for text in texts), _build_summary(dossier)]),
        _build_guidance_section(),
        Section(_("Courses by term"), _build_course_matrix(dossier)),
        *build_trend_sections(dossier),
        _build_courses_section(dossier, build_link),
        *_build_reply_sections(dossier, get_reply),
        Section(_("What to keep in mind"), [BulletList(list_dossier_notes(dossier))]),
    ]
    subtitle = join_notes([_("Teaching dossier"), newest.report.department])
    message = _("Dossier of {name}. Latest release: {day}. Made with Raterlens.")
    day = format_long_date(max(term.about.released_at for term in dossier.terms))
    return Document(dossier.display_name, subtitle, sections, message.format(name=dossier.display_name, day=day))


def list_dossier_notes(dossier: Dossier) -> list[str]:
    """Return the removed circumstances, prefixed with their terms if those differ, and the limitations."""
    sentences = [
        (phrases.format_term_name(term.about), " ".join(phrases.describe_removed_circumstances(term.about, names)))
        for term in dossier.terms
        if (names := term.about.scales_by_name)
    ]
    caveats = phrases.list_term_caveats(dossier.terms[-1].about)
    return [*merge_sentences(sentences), describe_comparison_groups(), *caveats]


def list_personnel_guidance() -> list[str]:
    return [
        _(
            "Use ratings as one source among several, beside peer observation, teaching materials and the teacher's "
            "own account. Look for a pattern across several courses and terms, and hear the teacher before you decide."
        ),
        _(
            "Do not rank people, set a cut-off, or decide on one course or one term. A small difference between two "
            "scores may be chance: rely only on those that the report calls better or worse. Do not hold a course "
            "without results against anyone."
        ),
        _(
            "Ratings do not measure learning, and can be biased by the subject and by the teacher's gender, age or "
            "origin. The adjustment does not remove that."
        ),
    ]


def _list_reports(dossier: Dossier) -> list[tuple[TermMetadata, CourseReport]]:
    return [(term.about, report) for term in dossier.terms for report in term.report.offerings]


def _list_term_names(dossier: Dossier) -> list[str]:
    return list(dict.fromkeys(phrases.format_term_name(term.about) for term in dossier.terms))


def _build_summary(dossier: Dossier) -> DefinitionList:
    source, reports = dossier.trend_source, [report for _about, report in _list_reports(dossier)]
    message = _(
        "{terms}. Different courses: {courses}. Runs (each time a course was taught): {count}, with results: {shown}. "
        "Responses in those: {responses}."
    )
    coverage = message.format(
        terms=join_phrases(_list_term_names(dossier)),
        courses=format_number(len({report.course for report in reports})),
        count=format_number(len(reports)),
        shown=format_number(sum(not report.withheld for report in reports)),
        responses=format_number(sum(report.responses or 0 for report in reports if not report.withheld)),
    )
    entries = [Definition(_("What does it cover?"), " ".join([coverage, *_describe_scales(dossier)]))]
    rating, certainty = [_("There is no long-run score.")], []
    for name, scores in islice(get_teacher_scales(source).items(), 1):
        rating = _describe_long_run(dossier, source.about.scales_by_name[name], scores)
        certainty = [phrases.describe_interval(source.about, scores.long_run, is_long_run=True)]
        if source.about.term and len(scores.trend) == 1:
            certainty.append(_("It rests on a single term."))
        certainty += [describe_inseparable_scores()] * scores.is_inseparable
    entries.append(Definition(_("How was the teaching rated?"), " ".join(rating)))
    if certainty:
        entries.append(Definition(_("How sure is that?"), " ".join(certainty)))
    entries.append(Definition(_("How does it compare?"), _describe_comparisons(dossier)))
    if certainty:
        entries.append(
            Definition(_("What changed?"), " ".join([*describe_course_changes(dossier), describe_trend(source)]))
        )
    return DefinitionList(entries)


def _describe_scales(dossier: Dossier) -> list[str]:
    """Return a sentence with the question count of each of the teacher's scales that has several; none without any.

    The count is an upper bound, because a questionnaire may have only some questions of a scale.
    """
    question_counts = {
        phrases.quote_scale_title(term.about, scale.name): len(scale.questions)
        for term in dossier.terms
        for scale in term.about.scales
        if len(scale.questions) > 1
        and (scale.name in term.report.scales or any(scale.name in each.scales for each in term.report.offerings))
    }
    entries = [
        _("{scale} (up to {count} questions)").format(scale=title, count=format_number(count))
        for title, count in question_counts.items()
    ]
    message = _("A scale sums up students' answers, and is no objective measure. The scales are {scales}.")
    return [message.format(scales=join_phrases(entries))] if entries else []


def _describe_long_run(dossier: Dossier, scale: ReleasedScale, scores: TeacherScale) -> list[str]:
    """Return the long-run score, its terms, and the reason if it lies outside the range of the courses' scores."""
    about, value = dossier.trend_source.about, scores.long_run.value
    sentences = [
        _("The teacher's overall (long-run) score is {score} for {scale}, on a scale from {range}.").format(
            score=phrases.format_score(value),
            scale=phrases.quote_scale_title(about, scale.name),
            range=phrases.format_scale_range(scale),
        )
    ]
    terms = [point.term for point in scores.trend if point.term]
    if terms:
        sentences.append(_("This is based only on {terms}.").format(terms=join_phrases(terms)))
    source = dossier.trend_source
    if any(term is not source and term.about is about and term.report.scales for term in dossier.terms):
        message = _(
            "This person's courses were released under several names. This score and the trend cover only those of "
            "{name}, until the office releases {term} again."
        )
        sentences.append(message.format(name=source.report.display_name, term=phrases.format_term_name(about)))
    course_scores = [
        result.adjusted.value
        for release, report in _list_reports(dossier)
        if (result := score_cells.get_scale_results(release, report).get(scale.name)) and result.adjusted
    ]
    if course_scores and max(min(course_scores) - value, value - max(course_scores)) >= MIN_EXPLAINED_DIFFERENCE:
        if set(terms) - set(_list_term_names(dossier)):
            reason = _(
                "It differs from the scores of the courses below because it also covers other terms, and leaves out "
                "what is particular to one course or term."
            )
        else:
            reason = _(
                "It differs from the scores of the courses below because it leaves out what is particular to one "
                "course or term; with few of them, it leans towards the average of all teachers."
            )
        sentences.append(reason)
    return [*sentences, _("It has no benchmark: the means of similar courses are for comparing single runs only.")]


def _describe_comparisons(dossier: Dossier) -> str:
    headlines = filter(None, (score_cells.find_headline_result(*pair) for pair in _list_reports(dossier)))
    comparisons = filter(None, (score_cells.get_similar_offerings(result) for _scale, result in headlines))
    counts = Counter(similar.standing for similar in comparisons)
    if not counts:
        return _("There is no comparison with similar courses.")
    message = _(
        "Runs rated better than similar courses: {above}. Rated worse: {below}. Not clearly different: {unclear}."
    )
    return message.format(**{standing: format_number(counts[standing]) for standing in ("above", "below", "unclear")})


def _build_guidance_section() -> Section:
    return Section(_("Using ratings in personnel decisions"), [BulletList(list_personnel_guidance())])


def _build_course_matrix(dossier: Dossier) -> list[Block]:
    """Return tables with a row per course and a column per term, which hold the scores on the newest lead scale."""
    newest = dossier.terms[-1].about
    lead = score_cells.get_lead_scale(newest)
    labels: dict[str | None, Label] = {}
    cells: dict[str | None, dict[str, list[Label]]] = defaultdict(lambda: defaultdict(list))
    for about, report in _list_reports(dossier):
        title = phrases.format_offering_title(report)
        labels[report.course] = Label(title, report.course if report.course and report.course != title else "")
        cells[report.course][phrases.format_term_name(about)].append(_build_matrix_cell(about, report, lead))
    caption = _("Adjusted scores for {scale}, from {range}, with their intervals. A dash: no ratings in that term.")
    values = {"scale": phrases.quote_scale_title(newest, lead.name), "range": phrases.format_scale_range(lead)}
    blocks: list[Block] = [Paragraph(caption.format(**values), "caption")]
    term_names = _list_term_names(dossier)
    for start in range(0, len(term_names), MAX_TERM_COLUMN_COUNT):
        terms = term_names[start : start + MAX_TERM_COLUMN_COUNT]
        rows: list[TableRow] = []
        for course in sorted(labels, key=lambda course: get_natural_sort_key(labels[course].text)):
            # A teacher can have several offerings of one course in a term, with different teams.
            columns = [cells[course][term] for term in terms]
            for index in range(max(map(len, columns))):
                rows.append([labels[course], *(column[index] if column[index:] else NO_VALUE for column in columns)])
        blocks.append(TableBlock([_("Course"), *(ColumnSpec(term, "estimate") for term in terms)], rows))
    return blocks


def _build_matrix_cell(about: TermMetadata, report: CourseReport, lead: ReleasedScale) -> Label:
    headline = score_cells.find_headline_result(about, report)
    if headline is None:
        return Label("", _("Withheld") if report.withheld == "earlier_release" else _("Too few answers"))
    scale, result = headline
    label = build_interval_label(result.adjusted)
    if result.adjusted is None:
        label = Label(format_raw_mean(result.raw_mean), _("Raw mean"))
    notes = [
        label.aside,
        score_cells.describe_other_scale(about, scale, lead),
        _("team") if result.is_team_result else None,
    ]
    return Label(label.text, join_notes(notes), label.is_strong)


def _build_courses_section(dossier: Dossier, build_link: OfferingLinkBuilder) -> Section:
    rows = []
    for about, report in _list_reports(dossier):
        title, details = phrases.format_offering_title(report), phrases.format_offering_details(report)
        is_corrected = about.is_correction and report.change == "changed"
        label = Label(title, join_notes([details, _("corrected") * is_corrected]), link=build_link(about, report))
        group = _("{term}, released on {day}").format(
            term=phrases.format_term_name(about), day=format_long_date(about.released_at)
        )
        rows.append(OfferingRow(about, report, label, group))
    blocks = score_cells.build_offering_blocks(dossier.terms[-1].about, _("Course"), rows)
    adjustments = [
        (
            f"{report.course or phrases.format_offering_title(report)} ({phrases.format_term_name(about)})",
            phrases.describe_result_adjustment(about, *headline),
        )
        for about, report in _list_reports(dossier)
        if (headline := score_cells.find_headline_result(about, report))
    ]
    return Section(_("Each course"), [*blocks, *(Paragraph(text, "hint") for text in merge_sentences(adjustments))])


def _build_reply_sections(dossier: Dossier, get_reply: ReplyGetter) -> list[Section]:
    blocks: list[Block] = []
    for about, report in _list_reports(dossier):
        if reply := get_reply(about, report):
            title = join_notes([phrases.format_offering_title(report), about.term])
            blocks += [Paragraph(title, "lead"), *build_reply_blocks(reply)]
    return [Section(_("Replies by {name}").format(name=dossier.display_name), blocks)] if blocks else []
