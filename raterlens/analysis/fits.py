"""The fits of an analysis or an evaluation."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from raterlens.analysis.engines import list_analysis_engines
from raterlens.analysis.options import Options
from raterlens.evaluation.options import EvaluationOptions
from raterlens.inference.engine import Outcome


class Fit(BaseModel):
    """One posterior to compute: a model of an analysis, or a scale of an evaluation."""

    model_config = ConfigDict(frozen=True)

    key: str  # `Step.model` of its steps
    model: str
    engines: tuple[str, ...]  # each is tried in turn, until a fit is accepted
    scale: str | None = None
    keeps_inaccurate_fit: bool = False  # if true, the next engine runs only where an approximation has no draws

    def needs_handover(self, outcome: Outcome) -> bool:
        """Return whether the next engine, if there is one, runs after an engine whose last step had `outcome`."""
        return not (has_reportable_draws(outcome) if self.keeps_inaccurate_fit else outcome.is_accepted)


class EvaluationPlan(EvaluationOptions):
    """The completed options of an evaluation, with all else that the scheduler needs."""

    fits: tuple[Fit, ...]  # none for a scale that cannot be fitted


def has_reportable_draws(outcome: Outcome) -> bool:
    """Return whether a fit that ended with `outcome` is accepted, or is an inaccurate approximation with draws."""
    return outcome.is_accepted or (outcome.accuracy is not None and outcome.accuracy.has_fit)


def parse_options(stored: Mapping[str, Any]) -> Options | EvaluationPlan:
    """Validate the serialized `options` of either kind of workspace."""
    return (EvaluationPlan if "fits" in stored else Options).model_validate(stored)


def list_fits(options: Options | EvaluationPlan) -> list[Fit]:
    if isinstance(options, EvaluationPlan):
        return list(options.fits)
    return [Fit(key=name, model=name, engines=list_analysis_engines()) for name in options.models]
