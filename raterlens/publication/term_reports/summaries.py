"""Summaries of the term, its course types and its programmes, computed from shown figures only."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from raterlens.data.terms.term_order import get_natural_sort_key
from raterlens.evaluation.similar_groups import GroupKey
from raterlens.publication.contents import MIN_TARGET_COUNT, Withheld
from raterlens.publication.gate.term_answers import TOO_SMALL_CHANGE
from raterlens.publication.groups import TOO_FEW_TARGETS, average_means
from raterlens.publication.term_reports.group_admission import OpenedGroups
from raterlens.publication.term_reports.offering_groups import GROUP_PRIORITY, ShownOfferings, list_summary_groups
from raterlens.publication.terms.contents import CourseReport, GroupSummary, SummaryScore
from raterlens.publication.terms.disclosure import RESPONSE_RATE


def build_summaries(
    reports: Sequence[CourseReport],
    shown: Mapping[str, ShownOfferings],
    admitted: Mapping[str, Collection[GroupKey]],
    opened: Sequence[OpenedGroups],
    settings: Mapping[str, str],
) -> list[GroupSummary]:
    """Return the summaries of all groups of `reports`.

    `shown`, `admitted` and `settings` are keyed by figure. A mean that is not admitted is retained from `opened`.
    """
    offerings = {report.id: report for report in reports}
    sizes = Counter(key for report in offerings.values() for key in list_summary_groups(report))
    summaries = []
    for key in sorted(sizes, key=lambda key: (GROUP_PRIORITY.index(key[0]), get_natural_sort_key(key[1]))):
        rates = shown[RESPONSE_RATE]
        rate = None
        if key in admitted[RESPONSE_RATE]:
            rate = fmean(rates.reports[offering][0].response_rate or 0 for offering in rates.members[key])
        scales = {
            scale: _summarize_scale(shown[scale], key)
            if key in admitted[scale]
            else _retain_score(shown[scale], key, opened, settings[scale])
            for scale in settings
            if key in shown[scale].members
        }
        summaries.append(
            GroupSummary(kind=key[0], name=key[1], offerings=sizes[key], response_rate=rate, scales=scales)
        )
    return summaries


def _summarize_scale(shown: ShownOfferings, key: GroupKey) -> SummaryScore:
    """Return the means over the group `key`. The teachers of a team share their offering's weight."""
    members = shown.members[key]
    results = [result for offering in members for result in shown.get_results(offering)]
    weights = [1 / len(shown.reports[offering]) for offering in members for _ in shown.reports[offering]]
    adjusted = [result.adjusted.value for result in results if result.adjusted]
    return SummaryScore(
        offerings=len(members),
        teachers=_count_teachers(shown, key),
        raw_mean=average_means([result.raw_mean for result in results], weights),
        adjusted_mean=fmean(adjusted, weights) if len(adjusted) == len(results) else None,
    )


def _retain_score(
    shown: ShownOfferings, key: GroupKey, opened: Sequence[OpenedGroups], settings: str
) -> SummaryScore | Withheld:
    """Return the newest opened means of the group `key` if they are still valid, or else the reason for withholding."""
    if _count_teachers(shown, key) < MIN_TARGET_COUNT:
        return TOO_FEW_TARGETS
    for release in opened:
        if key in (released := release.shown[shown.figure]).members:
            if release.settings.get(shown.figure) != settings or not release.is_complete:
                return TOO_SMALL_CHANGE
            return _summarize_scale(released, key).model_copy(update={"stands_since": release.released_at})
    return Withheld(withheld="subtraction")


def _count_teachers(shown: ShownOfferings, key: GroupKey) -> int:
    return len({report.target for offering in shown.members[key] for report in shown.reports[offering]})
