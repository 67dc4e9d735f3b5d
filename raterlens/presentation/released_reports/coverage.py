"""Sentences and short notes on the terms and ratings that a release's figures cover."""

from collections.abc import Sequence
from datetime import datetime

from raterlens.data.terms.term_order import sort_terms
from raterlens.language import _
from raterlens.presentation.released_reports.sentences import format_long_date
from raterlens.presentation.rendering.blocks import Paragraph
from raterlens.presentation.wording.words import format_span, join_phrases
from raterlens.publication.contents import (
    GroupReport,
    OfferingKey,
    PartResult,
    PartScore,
    ReleaseMetadata,
    Score,
    TargetReport,
    Withheld,
)


def get_term_parts(metadata: ReleaseMetadata, target: TargetReport) -> list[PartResult]:
    """Return the target's terms in chronological order, which release format 1 did not always store."""
    if metadata.format_version > 1:
        return target.terms
    parts = {part.name: part for part in target.terms}
    return [parts[name] for name in sort_terms(parts)]


def get_adjusted_terms(metadata: ReleaseMetadata, target: TargetReport) -> list[str]:
    """Return the terms that the adjusted score covers: all in which the target had ratings when it was computed."""
    terms = get_term_parts(metadata, target)
    if target.stands_since:  # the gate lists subsequently added terms as withheld
        later_term_result = Withheld(withheld="earlier_release")
        terms = [term for term in terms if term.result != later_term_result or term.name in target.covered_terms]
    return [term.name for term in terms] or target.covered_terms


def get_raw_mean_terms(metadata: ReleaseMetadata, target: TargetReport) -> list[str]:
    """Return the terms that the raw mean and the items cover. Release format 1 excluded no term from them."""
    return target.covered_terms or get_adjusted_terms(metadata, target)


def get_course_terms(metadata: ReleaseMetadata, target: TargetReport, course: PartResult) -> list[str]:
    """Return the terms that the figures of `course` cover; in format 1, none unless `target` has exactly one."""
    terms = get_adjusted_terms(metadata, target)
    return course.covered_terms or (terms if len(terms) == 1 else [])


def get_course_exclusions(target: TargetReport, course: PartResult) -> list[OfferingKey]:
    """Return the offerings of `course` that are excluded from its raw figures."""
    return [
        offering
        for offering in target.left_out
        if offering.course == course.name and offering.term not in [None, *course.covered_terms]
    ]


def get_term_exclusions(target: TargetReport, term: PartResult) -> list[OfferingKey]:
    """Return the offerings that are excluded from the raw figures of `term`.

    There are none if the term has an adjusted score, or if the target's totals exclude the whole term.
    """
    if not isinstance(term.result, PartScore) or term.result.adjusted or term.name not in target.covered_terms:
        return []
    return [offering for offering in target.left_out if offering.term == term.name]


def get_group_terms(group: GroupReport, targets: Sequence[TargetReport]) -> list[str]:
    """Return the terms of a group's raw figures. For format 1, `targets` must include all its members."""
    members = (target for target in targets if group.name in (None, target.department))
    return group.covered_terms or sort_terms(part.name for target in members for part in target.terms)


def get_missing_latest_term(metadata: ReleaseMetadata, terms: Sequence[str]) -> str | None:
    """Return the release's latest term if `terms` is non-empty and lacks it, else None."""
    return metadata.terms[-1] if metadata.terms and terms and metadata.terms[-1] not in terms else None


def format_terms(metadata: ReleaseMetadata, terms: Sequence[str]) -> str:
    """Join the names of `terms`, or format a range if there are more than three and all are consecutive."""
    is_consecutive = any(metadata.terms[start:][: len(terms)] == terms for start in range(len(metadata.terms)))
    return format_span(terms[0], terms[-1]) if len(terms) > 3 and is_consecutive else join_phrases(terms)


def format_offering(offering: OfferingKey) -> str:
    """Return "course (term)" or whichever part is set; an empty string means all courses and terms."""
    if offering.course and offering.term:
        return f"{offering.course} ({offering.term})"
    return offering.course or offering.term or ""


def format_exclusion_note(offerings: Sequence[OfferingKey]) -> str:
    names = join_phrases(list(map(format_offering, offerings)))
    return _("raw mean without {offerings}").format(offerings=names) if offerings else ""


def describe_target_coverage(metadata: ReleaseMetadata, target: TargetReport) -> list[str]:
    """Return sentences on the terms and offerings that a target's adjusted score and raw mean cover."""
    adjusted_terms, raw_terms = get_adjusted_terms(metadata, target), get_raw_mean_terms(metadata, target)
    sentences = []
    if raw_terms != adjusted_terms:
        message = _("The adjusted score rests on {terms}.")
        sentences += [message.format(terms=format_terms(metadata, adjusted_terms))]
        sentences += [_describe_raw_terms(metadata, raw_terms)]
    elif raw_terms:
        sentences.append(_describe_terms(metadata, raw_terms))
    if target.left_out:
        message = _("To protect a small group, the raw mean and the answers leave out {offerings}.")
        sentences.append(message.format(offerings=join_phrases(list(map(format_offering, target.left_out)))))
        if not target.stands_since:  # a retained score excludes subsequently added ratings
            sentences.append(_("The adjusted score includes those ratings."))
    return sentences


def describe_group_coverage(metadata: ReleaseMetadata, terms: list[str]) -> list[str]:
    """Return sentences on the `terms` of a group's raw figures, and on its adjusted score if that covers more."""
    if not terms:
        return []
    if metadata.terms in ([], terms):
        return [_describe_terms(metadata, terms)]
    message = _("The adjusted score rests on all terms in which these {words.targets} were rated.")
    return [_describe_raw_terms(metadata, terms), message.format(words=metadata.words)]


def describe_group_exclusions(group: GroupReport, targets: Sequence[TargetReport]) -> list[str]:
    """Return a sentence if the group's raw figures lack some ratings of its members among `targets`."""
    members = (target for target in targets if group.name in (None, target.department))
    if not any(target.left_out and isinstance(target.result, Score) for target in members):
        return []
    return [_("To protect small groups, the raw mean and the answers leave out the ratings named below.")]


def build_notices(metadata: ReleaseMetadata, target: TargetReport) -> list[Paragraph]:
    """Return the notices that a report lacks the latest term or retains figures of an earlier release."""
    notices = []
    if latest := get_missing_latest_term(metadata, get_adjusted_terms(metadata, target)):
        notices.append(_("This report has no ratings from {term}, the latest term.").format(term=latest))
    if target.stands_since:
        sentences = [describe_retained_figures(target.stands_since)]
        if isinstance(target.result, Score) and target.result.comparison:
            sentences.append(_("Only the comparison is new: it sets them against the means of this release."))
        notices.append(" ".join(sentences))
    else:
        parts = [*target.courses, *target.terms]
        for day in sorted({part.stands_since for part in parts if part.stands_since}):
            names = join_phrases([part.name for part in parts if part.stands_since == day])
            message = _(
                "The ratings of {names} were corrected or added to, but too few sheets changed to show new "
                "figures without exposing those who filled them in. Their figures are those released on "
                "{day}."
            )
            notices.append(message.format(names=names, day=format_long_date(day)))
    return [Paragraph(notice, "notice") for notice in notices]


def describe_retained_figures(released_at: datetime) -> str:
    return _(
        "The ratings were corrected or added to, but too few sheets changed to show new figures without "
        "exposing those who filled them in. These are the figures released on {day}."
    ).format(day=format_long_date(released_at))


def format_retained_note(released_at: datetime | None) -> str:
    return _("as released on {day}").format(day=format_long_date(released_at)) if released_at else ""


def list_target_notes(metadata: ReleaseMetadata, target: TargetReport) -> list[str]:
    """Return the notes on the terms, exclusions and retained figures of `target`; none if it is withheld.

    A note may be an empty string.
    """
    if not isinstance(target.result, Score):
        return []
    adjusted_terms, raw_terms = get_adjusted_terms(metadata, target), get_raw_mean_terms(metadata, target)
    notes = [format_terms(metadata, adjusted_terms)] if len(metadata.terms) != 1 else []
    if latest := get_missing_latest_term(metadata, adjusted_terms):
        notes.append(_("no ratings from {term}").format(term=latest))
    if target.left_out:
        notes.append(format_exclusion_note(target.left_out))
    elif raw_terms != adjusted_terms:
        notes.append(_("raw mean: {terms}").format(terms=format_terms(metadata, raw_terms)))
    return [*notes, format_retained_note(target.stands_since)]


def _describe_terms(metadata: ReleaseMetadata, terms: list[str]) -> str:
    message = _("These figures cover {terms}.") if len(terms) == 1 else _("These figures pool {terms}.")
    return message.format(terms=format_terms(metadata, terms))


def _describe_raw_terms(metadata: ReleaseMetadata, terms: list[str]) -> str:
    return _("The raw mean and the answers cover {terms}.").format(terms=format_terms(metadata, terms))
