"""The directory of one evaluation: the window's ratings, and a plan for each scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from raterlens.analysis.engines import QUADRATURE, STAN
from raterlens.analysis.fits import EvaluationPlan, Fit
from raterlens.analysis.options import Options
from raterlens.analysis.scheduler import REPORT_STEP
from raterlens.analysis.workspace import BaseWorkspace, Workspace
from raterlens.data.ratings import Ratings
from raterlens.data.sheets.offerings import OfferingDetails
from raterlens.data.storage import save_ratings
from raterlens.errors import InputError
from raterlens.evaluation.data import EvaluationData
from raterlens.evaluation.options import EvaluationOptions
from raterlens.evaluation.planning import ScalePlan, plan_scale
from raterlens.evaluation.scale_data import ScaleData
from raterlens.evaluation.stored import Evaluation
from raterlens.evaluation.summary import CLASS_SIZE
from raterlens.evaluation.window import Window
from raterlens.language import _
from raterlens.models.posterior import Posterior
from raterlens.models.specification import MODELS
from raterlens.questionnaires import Question

INPUTS_NAME = "inputs.json"
# Stan needs 2 CPU minutes for 13,000 ratings, and an estimated 7 GB for 250,000. A larger scale that fails the accuracy
# check keeps the quadrature engine's scores, with a note.
MAX_HANDOVER_RATING_COUNT = 30_000


class EvaluationInputs(BaseModel):
    """What the steps need besides the ratings and the options."""

    questions: dict[str, Question]
    offerings: list[OfferingDetails]
    scales: list[ScalePlan]


@dataclass(frozen=True)
class EvaluationWorkspace(BaseWorkspace):
    """The inputs, the plans and the step outputs of an evaluation, under `root`."""

    @classmethod
    def create(cls, root: Path, data: EvaluationData, options: EvaluationOptions) -> "EvaluationWorkspace":
        """Plan the evaluation, and store its window without comments under `root`.

        Raise InputError, and store nothing, if `options` are invalid for `data`.
        """
        return cls.create_from_window(root, Window.select(data, options))

    @classmethod
    def create_from_window(cls, root: Path, window: Window) -> "EvaluationWorkspace":
        scales = {f"scale-{n}": ScaleData.select(window, scale) for n, scale in enumerate(window.scales, start=1)}
        plans = [plan_scale(data, key) for key, data in scales.items()]
        posteriors = {plan.key: plan.build_posterior(scales[plan.key]) for plan in plans if plan.model}
        fits = [plan_fit(key, posterior, scales[key]) for key, posterior in posteriors.items()]
        options = EvaluationPlan.model_validate(dict(window.options) | {"fits": fits})
        inputs = EvaluationInputs(questions=window.data.questions, offerings=list(window.data.offerings), scales=plans)
        workspace = cls(root)
        (root / "steps").mkdir(parents=True)
        save_ratings(window.ratings, workspace.ratings_path)
        (root / "options.json").write_text(options.model_dump_json(), encoding="utf-8")
        (root / INPUTS_NAME).write_text(inputs.model_dump_json(), encoding="utf-8")
        # Fill the cached properties, so that steps in forked processes need not compute them again.
        vars(workspace).update(inputs=inputs, window=window, _scales=scales, _posteriors=posteriors)
        return workspace

    @cached_property
    def options(self) -> EvaluationPlan:
        return EvaluationPlan.model_validate_json((self.root / "options.json").read_bytes())

    @cached_property
    def inputs(self) -> EvaluationInputs:
        return EvaluationInputs.model_validate_json((self.root / INPUTS_NAME).read_bytes())

    @cached_property
    def window(self) -> Window:
        options = EvaluationOptions.model_validate(self.options.model_dump(exclude={"fits"}))
        return Window(EvaluationData(self.ratings, self.inputs.questions, self.inputs.offerings), options)

    @property
    def data(self) -> EvaluationData:
        return self.window.data

    def get_scale_plan(self, key: str) -> ScalePlan:
        return {plan.key: plan for plan in self.inputs.scales}[key]

    def get_scale_data(self, key: str) -> ScaleData:
        if key not in self._scales:
            self._scales[key] = ScaleData.select(self.window, self.get_scale_plan(key).scale)
        return self._scales[key]

    def build_posterior(self, key: str) -> Posterior:
        if key not in self._posteriors:
            self._posteriors[key] = self.get_scale_plan(key).build_posterior(self.get_scale_data(key))
        return self._posteriors[key]

    def build_analysis_input(self, scale: str) -> tuple[Ratings, Options]:
        """Return the input of a full Stan analysis of `scale`, with this evaluation's settings.

        The ratings are those of the scale's fit: without small cells, with teams as targets, and with the removed
        circumstances as covariates. The analysis fits the evaluation's model and those that the design recommends.
        Raise InputError if the evaluation has no such scale, or the scale cannot be fitted.
        """
        plan = next((plan for plan in self.inputs.scales if plan.scale.name == scale), None)
        if plan is None:
            raise InputError(_("The evaluation has no scale '{name}'.").format(name=scale))
        if not (plan.model and plan.design):
            raise InputError(str(plan.failure))
        ratings, kind = plan.select_ratings(self.get_scale_data(plan.key)), MODELS[plan.model].kind
        covariates = [
            replace(each, name=f"log2({CLASS_SIZE})") if each.name == CLASS_SIZE else each
            for each in ratings.covariates
        ]
        names = tuple(covariate.name for covariate in covariates)
        return replace(ratings, covariates=tuple(covariates)), Options(
            models=(plan.model, *(name for name in plan.design.recommended_models if MODELS[name].kind == kind)),
            terms=tuple(plan.design.effects) if kind == "gt" else None,
            covariates=names,
            removed_covariates=names,
            reference_levels={each.name: each.levels[0] for each in covariates if each.levels},
            **self.options.model_dump(include={"seed", "interval", "budget"}),
        )

    def open_results(self) -> Evaluation:
        return Evaluation(self.get_step_directory(REPORT_STEP), self.ratings_path)

    @cached_property
    def _scales(self) -> dict[str, ScaleData]:
        return {}

    @cached_property
    def _posteriors(self) -> dict[str, Posterior]:
        return {}


def open_workspace(root: Path) -> Workspace | EvaluationWorkspace:
    """Return the workspace of the analysis or the evaluation under `root`."""
    return EvaluationWorkspace(root) if (root / INPUTS_NAME).exists() else Workspace(root)


def plan_fit(key: str, posterior: Posterior, data: ScaleData) -> Fit:
    """Return the fit `key` of `posterior`, a model of `data` or of its earlier terms, with its engines."""
    from raterlens.inference.nested.engine import supports_posterior  # an analysis starts a second sooner without it

    engines = {"auto": (QUADRATURE, STAN), "quadrature": (QUADRATURE,), "stan": (STAN,)}
    return Fit(
        key=key,
        model=posterior.model.name,
        engines=engines[data.window.options.engine if supports_posterior(posterior) else "stan"],
        scale=data.scale.name,
        keeps_inaccurate_fit=posterior.ratings.size > MAX_HANDOVER_RATING_COUNT,
    )
