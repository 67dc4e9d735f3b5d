"""Released answer distributions, labelled with each item's category numbers from the questionnaire."""

from collections import defaultdict
from collections.abc import Sequence

from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation.released_reports.coverage import format_offering
from raterlens.presentation.released_reports.released_parts import (
    build_mean_column,
    build_withheld_remark,
    format_group_name,
)
from raterlens.presentation.released_reports.sentences import (
    describe_reversed_items,
    format_raw_mean,
)
from raterlens.presentation.rendering.blocks import (
    Bar,
    Block,
    ColumnSpec,
    Label,
    Paragraph,
    Remark,
    Section,
    TableBlock,
    TableRow,
)
from raterlens.presentation.rendering.charts import build_histogram_columns
from raterlens.presentation.wording.scope import describe_scale_ends
from raterlens.publication.contents import (
    BoundedDistribution,
    Bounds,
    ExactDistribution,
    ItemResult,
    RawMean,
    ReleasedItem,
    ReleaseMetadata,
    Score,
    Withheld,
)
from raterlens.scoring.standing import SCORE_DIGITS


def get_questionnaire_numbers(item_scale: ReleasedItem) -> list[float]:
    """Return the category numbers as printed in the questionnaire, from worst to best."""
    return item_scale.scores[::-1] if item_scale.reversed else item_scale.scores


def to_questionnaire_mean(item_scale: ReleasedItem, mean: RawMean | None) -> RawMean | None:
    """Return `mean` in the questionnaire's numbers, which undoes the mirroring of a reversed item; None for None."""
    if mean is None or not item_scale.reversed:
        return mean
    end_sum = item_scale.scores[0] + item_scale.scores[-1]
    if isinstance(mean, Bounds):
        return Bounds(lower=end_sum - mean.upper, upper=end_sum - mean.lower)
    return round(end_sum - mean, SCORE_DIGITS)


def describe_unfavourable_groups(result: BoundedDistribution) -> str:
    """Return a sentence per masked group of unfavourable answers, or the number of hidden answers."""
    messages = {
        "all": _("All, or all but one, of {count} answers were worse than the midpoint."),
        "small_offerings": _("All, or all but one, of {count} answers from small groups were worse than the midpoint."),
        "added": _(
            "All, or all but one, of {count} answers that an earlier report did not count were worse than the midpoint."
        ),
    }
    sentences = []
    for group in result.unfavourable:
        statement = messages[group.extent].format(count=format_number(group.answers))
        sentences.append(": ".join(filter(None, [format_offering(group), statement])))
    hidden_count = format_number(result.answers - sum(result.other_counts or []))
    return " ".join(sentences) or _("{count} answers are not shown in detail.").format(count=hidden_count)


def build_answers_sections(
    metadata: ReleaseMetadata, score: Score | Withheld, items: list[ItemResult]
) -> list[Section]:
    """Return a section with one histogram table per response scale; none if `score` is withheld or has no `items`."""
    if isinstance(score, Withheld) or not items:
        return []
    item_scales = {scale.name: scale for scale in metadata.questions}
    items_by_numbers = defaultdict(list)
    for item in sorted(items, key=lambda item: item_scales[item.name].reversed):
        items_by_numbers[tuple(get_questionnaire_numbers(item_scales[item.name]))].append(item)
    mean_titles = [_("Mean"), *([format_group_name(score.comparison)] if score.comparison else [])]
    # A caption stays on the page of the block that follows it, whereas a hint could start a page alone.
    blocks: list[Block] = [Paragraph(_("How often each answer was given. These means are not adjusted."), "caption")]
    for numbers, group_items in items_by_numbers.items():
        item_scale = item_scales[group_items[0].name]
        if item_scale.reversed or len(items_by_numbers) > 1:
            introduction = [describe_reversed_items()] * item_scale.reversed + [describe_scale_ends(numbers)]
            blocks.append(Paragraph(" ".join(introduction), "caption"))
        blocks.append(_build_table(metadata, item_scale, group_items, mean_titles))
    return [Section(_("Answers"), blocks)]


def _build_table(
    metadata: ReleaseMetadata, item_scale: ReleasedItem, items: list[ItemResult], mean_titles: list[str]
) -> TableBlock:
    """Return the histograms and means of `items`, which all have the category numbers of `item_scale`."""
    titles = list(map(format_number, get_questionnaire_numbers(item_scale)))
    released = [item.result for item in items if not isinstance(item.result, Withheld)]
    column_means: list[list[RawMean | None]] = [
        [result.mean for result in released],
        [result.group_mean for result in released],
    ]
    columns = [
        ColumnSpec(_("Item"), "text"),
        *build_histogram_columns(titles, _("worse"), _("better")),
        *map(build_mean_column, mean_titles, column_means),
    ]
    max_share = max((share for result in released for share in _compute_category_shares(result)), default=0) or 1
    rows: list[TableRow] = []
    for item in items:
        result = item.result
        if isinstance(result, Withheld):
            rows.append([item.name, build_withheld_remark(metadata, result)])
            continue
        means = [
            Label(format_raw_mean(to_questionnaire_mean(item_scale, result.mean)), is_strong=True),
            Label(format_raw_mean(to_questionnaire_mean(item_scale, result.group_mean))),
        ][: len(mean_titles)]
        bars = [
            Bar(share / max_share, format_number(count), "histogram")
            for share, count in zip(_compute_category_shares(result), _get_category_counts(result), strict=True)
        ]
        if isinstance(result, ExactDistribution):
            rows.append([item.name, *bars, *means])
            continue
        remark = Remark(describe_unfavourable_groups(result), column_count=len(item_scale.scores))
        rows.append([Label(item.name, metadata.words.format_count(result.answers, "answer")), remark, *means])
        if bars:
            rows.append([Label("", _("The other answers")), *bars, *[""] * len(means)])
    return TableBlock(columns, rows)


def _get_category_counts(result: ExactDistribution | BoundedDistribution) -> Sequence[int]:
    return result.counts if isinstance(result, ExactDistribution) else result.other_counts or []


def _compute_category_shares(result: ExactDistribution | BoundedDistribution) -> list[float]:
    answer_count = sum(result.counts) if isinstance(result, ExactDistribution) else result.answers
    return [count / answer_count for count in _get_category_counts(result)]
