"""The wording of each step from the raw mean to the adjusted score."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from raterlens.data.effects import SUBJECT_FACETS
from raterlens.data.facet_nouns import FacetNouns
from raterlens.language import _
from raterlens.presentation.wording.words import join_phrases
from raterlens.scoring.standing import SCORE_DIGITS


class StepText(NamedTuple):
    title: str
    explanation: str


def describe_steps(
    words: FacetNouns, corrects_leniency: bool, facets: Collection[str], removed_covariates: Sequence[str]
) -> dict[str, StepText]:
    """Return the text of each step by its column in targets.csv, in the order of display.

    `facets` are the roles that the ratings have. Without one of `SUBJECT_FACETS` there is no step
    `which_courses`, and without `removed_covariates` no step `circumstances`.
    """
    steps = {
        "how_few": StepText(
            _("How few rated"),
            _(
                "Allows for chance in the single ratings, which matters more the fewer they are. More "
                "informative answers also count for more."
            ),
        ),
        "who_rated": _describe_rater_adjustment(words, corrects_leniency),
    }
    if removed_covariates:
        explanation = _("As if these were average: {names}.").format(names=", ".join(removed_covariates))
        steps["circumstances"] = StepText(_("Circumstances"), explanation)
    if rated := format_subject_facets(words, facets):
        explanation = _(
            "The raw mean is about the {facets} that were rated. The adjusted score is for the long run, "
            "which includes other {facets}. Results vary between them, so a few say little about the long "
            "run, however many ratings they have."
        )
        steps["which_courses"] = StepText(_("Which {facets}").format(facets=rated), explanation.format(facets=rated))
    return steps


def format_subject_facets(words: FacetNouns, facets: Collection[str]) -> str:
    """Return a phrase such as "courses and terms" for the `SUBJECT_FACETS` in `facets`; empty for none."""
    return join_phrases([words.format_facets(name) for name in SUBJECT_FACETS if name in facets])


def _describe_rater_adjustment(words: FacetNouns, corrects_leniency: bool) -> StepText:
    if corrects_leniency:
        explanation = _("Allows for {words.raters} who are harsher or kinder than most.")
        return StepText(_("Who rated"), explanation.format(words=words))
    explanation = _("Allows for unanswered items. It is unknown who rated harshly or kindly.")
    return StepText(_("What was answered"), explanation)


def round_steps(row: Mapping[str, Any], columns: Collection[str]) -> dict[str, float]:
    """Return the steps in `columns` of a row of targets.csv, rounded as they are shown.

    The rounding error is added to `how_few`, so that the steps sum to the displayed score minus the displayed raw mean.
    """
    steps = {column: round(row[column], SCORE_DIGITS) for column in columns}
    total = round(row["adjusted_mean"], SCORE_DIGITS) - round(row["raw_mean"], SCORE_DIGITS)
    steps["how_few"] = round(steps["how_few"] + total - sum(steps.values()), SCORE_DIGITS)
    return steps
