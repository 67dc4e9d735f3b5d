"""Titles, notes and sentences that several reports of a term share."""

from collections.abc import Iterable, Sequence

from raterlens.language import _
from raterlens.number_formats import format_compact, format_number, format_percent
from raterlens.presentation.released_reports.sentences import describe_withholding, format_long_date, join_notes
from raterlens.presentation.wording.evaluation_sentences import (
    MIN_EXPLAINED_DIFFERENCE,
    describe_adjustment,
    describe_circumstances,
    format_circumstance,
    format_column_name,
    merge_sentences,
    quote_text,
)
from raterlens.presentation.wording.words import join_phrases
from raterlens.publication.contents import Bounds, Interval, WithholdingReason
from raterlens.publication.terms.contents import CourseReport, OfferingOutline, ReleasedScale, ScaleResult, TermMetadata
from raterlens.scoring.standing import SCORE_DIGITS


def format_score(value: float | None) -> str:
    return format_number(value, SCORE_DIGITS)


def format_question_text(about: TermMetadata, name: str) -> str:
    return format_column_name(about.questions_by_name[name].text)


def format_scale_title(about: TermMetadata, name: str) -> str:
    """Return the name of a scale for readers; for a single rating, the wording of its question."""
    return format_column_name(about.scales_by_name[name].title)


def quote_scale_title(about: TermMetadata, name: str) -> str:
    """Return the title of a scale for use within a sentence."""
    return quote_text(format_scale_title(about, name).removesuffix("."))


def format_circumstance_name(about: TermMetadata, name: str) -> str:
    return format_circumstance(name, next((entry.text for entry in about.circumstances if entry.name == name), ""))


def format_scale_range(scale: ReleasedScale) -> str:
    """Return "1 (best) to 5 (worst)" or "1 (worst) to 5 (best)"."""
    message = _("{worst} (worst) to {best} (best)") if scale.direction > 0 else _("{best} (best) to {worst} (worst)")
    return message.format(best=format_compact(scale.best), worst=format_compact(scale.worst))


def format_offering_title(outline: OfferingOutline) -> str:
    """Return the title of the offering, else its code, else a phrase for ratings without courses."""
    return outline.title or outline.course or _("All teaching")


def format_offering_details(outline: OfferingOutline) -> str:
    """Return the code (unless it is the title), the course type and the team size, as far as they are known."""
    code = outline.course if outline.course != format_offering_title(outline) else None
    team = _("team of {count}").format(count=outline.team_size) if outline.team_size > 1 else None
    return join_notes([code, outline.course_type, team])


def format_term_name(about: TermMetadata) -> str:
    """Return the released term, or the release's title if its ratings have no terms."""
    return about.term or about.title


def format_term_footer(about: TermMetadata) -> str:
    message = _("{title}. Released on {day}. Made with Raterlens.")
    return message.format(title=about.title, day=format_long_date(about.released_at))


def format_withholding(about: TermMetadata, reason: WithholdingReason, question_name: str = "") -> str:
    """Return the sentence that replaces a figure. `question_name` is empty unless the figure is a question's."""
    if reason != "few_raters":
        return describe_withholding(reason, about.minimum_raters, about.words)
    # The minimum applies to each category of a background question, so the question itself may have enough answers.
    if question_name and about.questions_by_name[question_name].kind == "background":
        message = _("Withheld, because an answer given by fewer than {minimum} could identify someone.")
    else:
        message = _("Too few answers: fewer than {minimum}.")
    return message.format(minimum=format_number(about.minimum_raters))


def describe_interval(about: TermMetadata, estimate: Interval, is_long_run: bool = False) -> str:
    """Return the sentence on the interval of an adjusted score, or of a teacher's score if `is_long_run`."""
    message = (
        _("With a probability of {level}, the long-run score lies between {lower} and {upper}.")
        if is_long_run
        else _("With a probability of {level}, the adjusted score (not the raw mean) lies between {lower} and {upper}.")
    )
    return message.format(
        level=format_percent(about.interval), lower=format_score(estimate.lower), upper=format_score(estimate.upper)
    )


def describe_covered_terms(about: TermMetadata) -> str:
    """Return the sentences on the terms that the figures of a release cover; "" if its ratings have no terms."""
    if about.term is None:
        return ""
    sentences = [_("The figures are for {term}.").format(term=about.term)]
    if earlier_terms := about.terms[:-1]:
        message = _("Adjusted scores also draw on the ratings of {terms}; raw means do not.")
        sentences.append(message.format(terms=join_phrases(earlier_terms)))
    return " ".join(sentences)


def describe_removed_circumstances(about: TermMetadata, scale_names: Iterable[str]) -> list[str]:
    """Return a sentence per distinct set of circumstances that the fitted scales among `scale_names` remove."""

    def describe_scale(scale: ReleasedScale) -> str:
        return describe_circumstances([format_circumstance_name(about, name) for name in scale.removed_circumstances])

    scales = [scale for name in scale_names if (scale := about.scales_by_name[name]).is_fitted]
    sentences = [(quote_scale_title(about, scale.name), describe_scale(scale)) for scale in scales]
    return merge_sentences(sentences)


def describe_result_adjustment(
    about: TermMetadata, scale: ReleasedScale, result: ScaleResult, include_parts: bool = True
) -> str:
    """Return the sentence on why the adjusted score is missing or differs from the raw mean; "" if neither holds.

    With `include_parts`, it gives the name and the size of each main circumstance.
    """
    if result.adjusted is None:
        if scale.is_fitted:
            return _("There is no adjusted score, because a new one would reveal a correction of a few answers.")
        return _("There is no adjusted score, because the ratings did not allow a reliable estimate.")
    if isinstance(result.raw_mean, Bounds):
        return ""
    difference = result.adjusted.value - result.raw_mean
    if result.other_evidence is not None:
        parts = (result.circumstances or 0, result.which_questions or 0, result.other_evidence)
        message = _("{name} ({size} points)")
        split = {
            message.format(name=format_circumstance_name(about, name), size=format_score(abs(part))): part
            for name, part in result.circumstance_parts.items()
        }
        return describe_adjustment(difference, scale.direction, *parts, split if include_parts else None)
    if abs(difference) < MIN_EXPLAINED_DIFFERENCE:
        return ""
    return _("After a correction, the adjusted score and the raw mean do not cover the same answers.")


def describe_unreleased_circumstances(about: TermMetadata, report: CourseReport) -> str:
    """Return a sentence on the circumstances that affect a score of `report`, but whose values it lacks; else "".

    A release has the enrolment, the course type and the answers to background questions, but no other attributes.
    """
    results = [result for result in report.scales.values() if isinstance(result, ScaleResult)]
    names = [
        format_circumstance(circumstance.name, circumstance.text)
        for circumstance in about.circumstances
        if circumstance.kind in ("attribute", "covariate")
        and circumstance.name not in report.questions
        and any(result.circumstance_parts.get(circumstance.name) for result in results)
    ]
    message = _("The evaluation office can tell you what is recorded for this course under {names}.")
    return message.format(names=join_phrases(names)) if names else ""


def list_notices(releases: Iterable[TermMetadata], notices: Sequence[str] = ()) -> list[str]:
    """Return `notices`, followed by a warning if any of `releases` has simulated data."""
    is_simulated = any(about.simulated for about in releases)
    return [*notices, *[_("These data are simulated. They describe no real person.")] * is_simulated]


def describe_rating_limits() -> str:
    return _(
        "Ratings say how teaching was experienced, not what was learnt. Adjustment cannot remove a bias that many "
        "share, such as one against a subject or a group of people."
    )


def list_term_caveats(about: TermMetadata, include_rating_limits: bool = True) -> list[str]:
    """Return the definitions and limitations that apply to every figure of a release, one paragraph each.

    `include_rating_limits` is False for a report that states the limits of ratings in another section.
    """
    caveats = [
        _(
            "The raw mean is the plain average of the answers. The adjusted score estimates what very many answers "
            "would average. Where circumstances were removed, it treats the course as typical in those respects. The "
            "true value lies within its interval with a probability of {level}."
        ),
        _(
            "A difference counts as better or worse only if it is larger than chance would usually make it. "
            "Otherwise the ratings cannot tell, which does not mean equal. Scores are no basis for a ranking."
        ),
        *[describe_rating_limits()] * include_rating_limits,
    ]
    if about.minimum_raters > 1:
        caveats.append(
            _("To protect those who answered, a course or question with fewer than {minimum} answers has no figures.")
        )
    values = {"level": format_percent(about.interval), "minimum": format_number(about.minimum_raters)}
    return [caveat.format(**values) for caveat in caveats]
