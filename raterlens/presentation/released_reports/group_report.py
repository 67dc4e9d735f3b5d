"""The report of a department or of the whole institution, from a release."""

from collections.abc import Iterable, Sequence

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.language import _
from raterlens.nouns import capitalize_first_letter
from raterlens.number_formats import format_number
from raterlens.presentation.descriptions.scores import LinkBuilder
from raterlens.presentation.released_reports import coverage, released_parts as parts
from raterlens.presentation.released_reports.released_answers import build_answers_sections
from raterlens.presentation.released_reports.sentences import (
    describe_bounds,
    describe_scale,
    format_raw_mean,
    format_standing,
    join_notes,
)
from raterlens.presentation.rendering.blocks import (
    Block,
    ColumnSpec,
    Document,
    Label,
    Paragraph,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import build_interval_label
from raterlens.presentation.wording.differences import format_difference_interval
from raterlens.publication.contents import Bounds, GroupReport, ReleaseMetadata, Score, TargetReport, Withheld


def build_group_document(
    metadata: ReleaseMetadata,
    group: GroupReport,
    targets: Sequence[TargetReport],
    departments: Sequence[GroupReport] = (),
) -> Document:
    """Build the released report of a department or of the institution, in the current language.

    Parameters
    ----------
    metadata
        The release's settings and item scales.
    group
        The department, or the institution if its name is None.
    targets
        The reports of all members of `group`.
    departments
        The departments to list, for the institution's report.

    Returns
    -------
    Document
        The report, which contains only figures that have passed the release gate.
    """
    sections = [
        *build_opening_sections(metadata, group, targets, departments),
        build_targets_section(metadata, targets),
        *build_closing_sections(metadata, group),
    ]
    return Document(get_group_title(group), metadata.title, sections, parts.format_footer(metadata))


def get_group_title(group: GroupReport) -> str:
    return _("Whole institution") if group.name is None else group.name


def sort_by_display_name(targets: Iterable[TargetReport]) -> list[TargetReport]:
    return sorted(targets, key=lambda target: (get_natural_sort_key(target.display_name), target.name))


def build_opening_sections(
    metadata: ReleaseMetadata,
    group: GroupReport,
    targets: Sequence[TargetReport],
    departments: Sequence[GroupReport],
    link: LinkBuilder = lambda name: "",
) -> list[Section]:
    """Return the sections before the list of `targets`, which must be all members if `group` has a score.

    `link` maps a department name to its URL.
    """
    sections = [_build_result_section(metadata, group, targets)]
    rows = []
    for department in departments:
        name, terms = department.name or "", coverage.get_group_terms(department, targets)
        has_note = len(metadata.terms) != 1 and isinstance(department.result, Score)
        note = coverage.format_terms(metadata, terms) if has_note else ""
        rows.append((Label(name, note, link=link(name)), department.result))
    return (
        [*sections, Section(_("Departments"), _build_score_table(metadata, _("Department"), rows))]
        if rows
        else sections
    )


def build_targets_section(
    metadata: ReleaseMetadata, targets: Sequence[TargetReport], link: LinkBuilder = lambda name: ""
) -> Section:
    """Tabulate `targets` by display name. `link` maps a target id to its URL."""
    is_mixed = len({target.department for target in targets}) > 1
    rows = []
    for target in sort_by_display_name(targets):
        notes = [target.department if is_mixed else None, *coverage.list_target_notes(metadata, target)]
        rows.append((Label(target.display_name, join_notes(notes), link=link(target.name)), target.result))
    blocks = _build_score_table(metadata, capitalize_first_letter(metadata.words.target), rows)
    if any(target.stands_since for target in targets):
        notice = _(
            "Where a row names a day of release, the ratings were corrected or added to since, but too few "
            "sheets changed to show new figures without exposing those who filled them in."
        )
        blocks.insert(0, Paragraph(notice, "notice"))
    return Section(capitalize_first_letter(metadata.words.targets), blocks)


def build_closing_sections(metadata: ReleaseMetadata, group: GroupReport) -> list[Section]:
    """Return the sections after the list of targets: the answer distributions and the caveats."""
    return [*build_answers_sections(metadata, group.result, group.items), parts.build_caveats_section(metadata)]


def _build_result_section(metadata: ReleaseMetadata, group: GroupReport, targets: Sequence[TargetReport]) -> Section:
    introduction, hints = [describe_scale(metadata)], []
    if isinstance(group.result, Score):
        introduction += coverage.describe_group_coverage(metadata, coverage.get_group_terms(group, targets))
        introduction += coverage.describe_group_exclusions(group, targets)
        message = _("These are means over the {words.targets} whose result is shown, each counted once.")
        hints.append(message.format(words=metadata.words))
    elif len(metadata.terms) == 1:  # the table rows omit a single term
        introduction += coverage.describe_group_coverage(metadata, metadata.terms)
    scores = [target.result for target in targets if isinstance(target.result, Score)]
    if parts.has_bounds(group) or any(isinstance(score.raw_mean, Bounds) for score in scores):
        hints.append(describe_bounds())
    blocks = parts.build_result_blocks(metadata, group.result, introduction)
    return Section(_("Result"), [*blocks, *(Paragraph(hint, "hint") for hint in hints)])


def _build_score_table(
    metadata: ReleaseMetadata, title: str, results: list[tuple[Label, Score | Withheld]]
) -> list[Block]:
    """Return a table with one row per (label, score) in `results`, and its legend."""
    axis = parts.build_score_axis(metadata)
    raw_means = (score.raw_mean for _name, score in results if isinstance(score, Score))
    columns: list[ColumnSpec | str] = [title, _("Ratings"), parts.build_mean_column(_("Raw mean"), raw_means)]
    columns += [_("Adjusted score"), ColumnSpec(_("Comparison"), "phrase"), axis.build_column()]

    def build_cells(score: Score | Withheld) -> TableRow:
        if isinstance(score, Withheld):
            return [parts.build_withheld_remark(metadata, score)]
        compared = Label(format_number(None))
        if comparison := score.comparison:
            difference = comparison.difference
            interval = format_difference_interval(difference.lower, difference.upper, metadata.direction)
            compared = Label(format_standing(comparison.standing), interval, comparison.standing != "unclear")
        numbers = [format_number(score.ratings), format_raw_mean(score.raw_mean)]
        return [*numbers, build_interval_label(score.adjusted), compared, parts.build_score_mark(axis, score)]

    hint = _(
        "In the order of the names. The comparison gives the interval of the difference from the dashed "
        "line: the mean of one's department, or of the institution for whole departments and for very small "
        "ones."
    )
    return [TableBlock(columns, [[name, *build_cells(score)] for name, score in results]), Paragraph(hint, "hint")]
