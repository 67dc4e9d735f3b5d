"""Describe an evaluation's questions and scales for its release."""

from datetime import UTC, datetime
from hashlib import sha256

import numpy as np

from raterlens.data.facet_nouns import FacetNouns
from raterlens.data.sheets.distributions import compute_question_distributions
from raterlens.errors import InputError
from raterlens.evaluation import Evaluation
from raterlens.evaluation.minimum import is_per_teacher
from raterlens.language import _
from raterlens.publication.terms.contents import FollowUpRule, ReleasedQuestion, ReleasedScale, TermMetadata
from raterlens.publication.terms.disclosure import QuestionFormat


def build_metadata(evaluation: Evaluation, follow_up: FollowUpRule, lead_scale: str | None) -> TermMetadata:
    """Return the metadata without a title. Raise InputError if the follow-up level is outside the lead scale."""
    summary = evaluation.summary
    lead = {scale.name: scale for scale in summary.scales}.get(lead_scale or "") or summary.get_scale(
        summary.lead_scale
    )
    level = lead.midpoint if follow_up.level is None else follow_up.level
    if not lead.lowest <= level <= lead.highest:
        message = _("The follow-up level must lie between {lowest:g} and {highest:g}.")
        raise InputError(message.format(lowest=lead.lowest, highest=lead.highest))
    scales = [
        ReleasedScale(
            name=scale.name,
            text="" if scale.kind == "unnamed" else scale.text,
            questions=scale.items,
            worst=scale.lowest if scale.direction > 0 else scale.highest,
            best=scale.highest if scale.direction > 0 else scale.lowest,
            is_single_rating=scale.kind == "single_rating",
            is_fitted=scale.fit is not None,
            removed_circumstances=scale.removed_circumstances,
        )
        for scale in summary.scales
    ]
    return TermMetadata(
        title="",
        released_at=datetime.now(UTC),
        words=FacetNouns(),
        simulated=False,
        minimum_raters=summary.options.effective_minimum,
        interval=summary.options.interval,
        term=summary.term,
        terms=summary.terms,
        questions=_list_questions(evaluation),
        scales=scales,
        lead_scale=lead.name,
        circumstances=summary.circumstances,
        follow_up=follow_up.model_copy(update={"level": level}),
    )


def list_question_formats(about: TermMetadata) -> dict[str, QuestionFormat]:
    scales = {question.name: "" for question in about.questions if question.best in ("lowest", "highest")}
    scales |= {name: scale.name for scale in about.scales for name in scale.questions}
    return {
        question.name: QuestionFormat(
            question.numbers or question.labels,
            question.best == "lowest",
            question.is_reversed,
            scales.get(question.name),
        )
        for question in about.questions
    }


def hash_scale_settings(about: TermMetadata) -> dict[str, str]:
    """Return, by scale, a hash of everything that defines its adjusted scores apart from the data."""
    formats = list_question_formats(about)
    settings = {
        scale.name: (sorted(tuple(formats[name][:3]) for name in scale.questions), sorted(scale.removed_circumstances))
        for scale in about.scales
    }
    return {name: sha256(repr(each).encode()).hexdigest()[:8] for name, each in settings.items()}


def _list_questions(evaluation: Evaluation) -> list[ReleasedQuestion]:
    """Return the items and then the unscored questions. A category that only withheld answers have is omitted."""
    catalog, ratings = evaluation.summary.questions, evaluation.blanked_ratings
    reversed_items = {item.name for item in ratings.items if item.reversed}
    used_levels = {each.name: each.subset(np.arange(ratings.size)).levels for each in ratings.unscored if each.levels}
    options = {name: question.options for name, question in catalog.items()}
    questions = []
    for name, distribution in compute_question_distributions(ratings, np.arange(0), options).items():
        labels = list(distribution.labels)
        if name in used_levels:
            stated = options[name].labels if name in options else []
            labels = [label for label in labels if label in stated or label in used_levels[name]]
        questions.append(
            ReleasedQuestion(
                name=name,
                text=(name in catalog and catalog[name].text) or name,
                kind=distribution.kind,
                is_about_teacher=is_per_teacher(ratings, name),
                numbers=list(distribution.numbers),
                labels=labels,
                best=distribution.best,
                is_reversed=name in reversed_items,
            )
        )
    return questions
