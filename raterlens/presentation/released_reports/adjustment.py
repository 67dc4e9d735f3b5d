"""The steps from a target's raw mean to its adjusted score."""

from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens.presentation.released_reports.coverage import get_adjusted_terms, get_raw_mean_terms
from raterlens.presentation.released_reports.sentences import format_raw_mean
from raterlens.presentation.rendering.blocks import ColumnSpec, Label, Section, TableBlock, TableRow
from raterlens.presentation.wording.adjustment_steps import StepText, describe_steps
from raterlens.presentation.wording.differences import format_difference
from raterlens.publication.contents import Bounds, ReleaseMetadata, Score, TargetReport


def describe_released_steps(metadata: ReleaseMetadata) -> dict[str, StepText]:
    """Return the text of every step that `get_adjustment_steps` may return, in display order."""
    chance = _(
        "Allows for chance in the ratings, and in which courses, terms or occasions were rated. Results vary "
        "between those, so a few say little about the long run, however many ratings they have."
    )
    texts = describe_steps(metadata.words, metadata.corrects_leniency, metadata.facets, metadata.removed_covariates)
    return texts | {
        "what_was_rated": StepText(_("What was rated"), _("Allows for the mix of items, courses and terms.")),
        "chance": StepText(_("Chance"), chance),
    }


def get_adjustment_steps(metadata: ReleaseMetadata, score: Score) -> dict[str, float]:
    """Return the non-null adjustment steps of `score`, in points of the questionnaire's scale."""
    values = dict(score)
    if score.which_courses is None:
        # Results of version 1 spread the effects of courses and terms over the other steps.
        values["chance"] = values.pop("how_few")
        if not metadata.corrects_leniency:
            values["what_was_rated"] = values.pop("who_rated")
    return {step: values[step] for step in describe_released_steps(metadata) if values.get(step) is not None}


def build_adjustment_section(metadata: ReleaseMetadata, target: TargetReport, score: Score) -> Section:
    """Tabulate the raw mean, the adjustment steps or their sum, and the adjusted score."""
    texts = describe_released_steps(metadata)
    steps: list[TableRow] = [
        [texts[step].title, format_difference(value, metadata.direction), texts[step].explanation]
        for step, value in get_adjustment_steps(metadata, score).items()
    ]
    is_partial = bool(target.left_out) or get_raw_mean_terms(metadata, target) != get_adjusted_terms(metadata, target)
    raw_explanation = (
        _("The mean of the answers, without those that are left out.")
        if is_partial
        else _("The mean of all answers given.")
    )
    rows: list[TableRow] = [
        [_("Raw mean"), format_raw_mean(score.raw_mean), raw_explanation],
        *(steps or [_build_total_row(metadata, score, is_partial)]),
        [
            Label(_("Adjusted score"), is_strong=True),
            Label(format_number(score.adjusted.value, 2), is_strong=True),
            _("The mean answer to be expected in the long run."),
        ],
    ]
    table = TableBlock(["", "", ColumnSpec(content_type="prose")], rows)
    return Section(_("From the raw mean to the adjusted score"), [table])


def _build_total_row(metadata: ReleaseMetadata, score: Score, is_partial: bool) -> TableRow:
    """Return one row for the whole adjustment, which lists every cause, for a score without separate steps."""
    texts, total = describe_released_steps(metadata), format_number(None)
    causes = ["who_rated"] * metadata.corrects_leniency + ["circumstances"] * bool(metadata.removed_covariates)
    sentences = [texts[step].explanation for step in [*causes, "chance"]]
    if isinstance(score.raw_mean, Bounds):
        sentences.append(_("The size of the adjustment is not shown, because it would give away the raw mean."))
    elif is_partial:
        sentences.append(_("The size of the adjustment is not shown, because the raw mean covers fewer ratings."))
    else:
        total = format_difference(score.adjusted.value - score.raw_mean, metadata.direction)
    return [_("Adjustment"), total, " ".join(sentences)]
