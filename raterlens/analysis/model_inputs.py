"""Validation of an analysis's options against its data, and construction of the posteriors to fit."""

from dataclasses import dataclass, replace
from functools import cached_property

from raterlens.analysis.options import Options
from raterlens.data.design import RatingDesign, derive_design
from raterlens.data.effects import compute_joint_codes, get_design_facets, has_linked_raters
from raterlens.data.pupils import Pupils
from raterlens.data.ratings import Covariate, Ratings
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.models.posterior import Posterior
from raterlens.models.predictors import Predictors, select_covariates
from raterlens.models.pupil_design import PupilDesign, PupilMatching
from raterlens.models.specification import MODELS, Model
from raterlens.number_formats import format_number
from raterlens.reliability.facets import count_facets
from raterlens.research.answers import Estimand
from raterlens.research.checks import list_question_notes
from raterlens.research.effects import list_contrast_weights
from raterlens.research.notes import QuestionNote
from raterlens.research.reference_levels import apply_reference, choose_references

MAX_SIMULATED_RATINGS = 200_000  # in one simulated study


@dataclass(frozen=True)
class ModelInput:
    """The ratings, options and pupils of an analysis."""

    ratings: Ratings
    options: Options
    pupils: Pupils | None = None
    stored_design: RatingDesign | None = None  # of these ratings and options, if it has already been derived

    @cached_property
    def design(self) -> RatingDesign:
        return self.stored_design or derive_design(self.ratings, self.options.terms)

    @classmethod
    def from_options(cls, ratings: Ratings, options: Options, pupils: Pupils | None = None) -> "ModelInput":
        """Validate `options` against the data, and fill in the default models and reference levels.

        Parameters
        ----------
        ratings
            The ratings of one scale.
        options
            The requested options.
        pupils
            The pupils' outcomes, for a regression on the latent score.

        Returns
        -------
        ModelInput
            The input with completed options.

        Raises
        ------
        InputError
            If a model, effect, covariate or contrast of `options` is incompatible with the data.
        """
        ratings = ratings.select_scored()
        design = derive_design(ratings, options.terms)
        default = (options.calibration.model,) if options.calibration else design.recommended_models
        if not options.calibration and (options.covariates or pupils):
            # A research question defaults to one model. The GPCM is Glas, Jorgensen and ten Hove's choice.
            default = ("mix-grm-1",) if MODELS[default[0]].kind == "mix" else ("gt-gpcm",)
        removed = dict.fromkeys([*options.removed_covariates, *_find_rater_covariates(ratings, options.covariates)])
        covariates = select_covariates(ratings.covariates, options.covariates)
        pupil_covariates = _select_pupil_covariates(pupils, ratings) if pupils else []
        defaults = {
            "models": options.models or default,
            "removed_covariates": tuple(removed),
            "reference_levels": choose_references(covariates, options.reference_levels, ratings),
            "pupil_reference_levels": choose_references(pupil_covariates, options.pupil_reference_levels),
        }
        model_input = cls(ratings, options.model_copy(update=defaults), pupils, design)
        _check_facets(ratings, model_input.options, design)
        model_input._check_question()
        for name in model_input.options.models:
            model_input._check_model(MODELS[name])
            list(list_contrast_weights(model_input.build_posterior(name).predictors, options.contrasts))
        return model_input

    def build_posterior(self, name: str) -> Posterior:
        ratings, options, model, calibration = self.ratings, self.options, MODELS[name], None
        if options.calibration:
            is_fixed = options.calibration_use == "fixed"
            calibration = options.calibration.to_arrays(model, ratings.items, fixed=is_fixed)
        covariates = [
            apply_reference(covariate, options.reference_levels.get(covariate.name), ratings)
            for covariate in select_covariates(ratings.covariates, options.covariates)
        ]
        return Posterior.from_ratings(
            ratings,
            model,
            design=self.design,
            prior_scale=options.prior_scale,
            calibration=calibration,
            predictors=Predictors.from_covariates(covariates, ratings.size),
            pupils=self._build_pupil_design(self.pupils) if self.pupils else None,
            with_selection=options.selection,
        )

    def _build_pupil_design(self, pupils: Pupils) -> PupilDesign:
        references = self.options.pupil_reference_levels
        covariates = tuple(apply_reference(each, references.get(each.name)) for each in pupils.covariates)
        recoded = replace(pupils, covariates=covariates)
        return PupilDesign.from_pupils(recoded, self.ratings.target, self.options.interactions)

    @property
    def compares_sources(self) -> bool:
        return any(MODELS[name].kind == "sources" for name in self.options.models)

    def list_level_comparisons(self) -> list[Estimand]:
        """Return the comparisons between levels of categorical covariates, of the ratings and then of the pupils."""
        posterior = self.build_posterior(self.options.models[0])
        pairs = [*list_contrast_weights(posterior.predictors, self.options.contrasts)]
        pairs += list_contrast_weights(posterior.pupils.predictors) if posterior.pupils else []
        return [estimand for estimand, _weights in pairs if estimand.plus]

    def list_question_notes(self) -> list[QuestionNote]:
        """Return notes on excluded, missing or weakly informative data; none without a research question."""
        if not (self.options.covariates or self.pupils or self.compares_sources):
            return []
        return list_question_notes(
            self.build_posterior(self.options.models[0]), self.pupils, self.options.removed_covariates
        )

    def _check_model(self, model: Model) -> None:
        if reason := self.design.unfittable_reason:
            raise InputError(str(reason))
        if model.class_count > 1 and len(self.ratings.items) == 1 and not has_linked_raters(self.ratings):
            message = _(
                "{model} cannot be fitted: one answer per rater says nothing about response styles. Use {other}."
            )
            raise InputError(message.format(model=model.name, other=f"mix-{model.family}-1"))

    def _check_question(self) -> None:
        options = self.options
        if unused := [name for name in options.removed_covariates if name not in options.covariates]:
            raise InputError(
                _("Scores can remove '{name}' only if it is a covariate of the analysis.").format(name=unused[0])
            )
        if options.interactions and not self.pupils:
            raise InputError(_("Interactions need a table of pupils."))
        has_other_options = options.covariates or options.terms is not None or options.fixed_facets or self.pupils
        if self.compares_sources and (
            has_other_options or {MODELS[name].kind for name in options.models} != {"sources"}
        ):
            raise InputError(
                _("Sources are compared on their own: without other models, covariates, pupils or chosen terms.")
            )
        if options.power:
            self._check_power(max(options.power.targets, default=self.ratings.target.size))

    def _check_power(self, target_count: int) -> None:
        options = self.options
        if not (options.covariates or self.pupils):
            raise InputError(_("Power is that of finding an effect. Add a covariate or a table of pupils."))
        if len(options.models) > 1 or MODELS[options.models[0]].class_count > 1:
            raise InputError(_("Power is simulated from a single model, with one response style."))
        if target_count * self.ratings.size / self.ratings.target.size > MAX_SIMULATED_RATINGS:
            raise InputError(
                _("A simulated study may have at most {limit} ratings. Choose a smaller size.").format(
                    limit=format_number(MAX_SIMULATED_RATINGS)
                )
            )


def _select_pupil_covariates(pupils: Pupils, ratings: Ratings) -> list[Covariate]:
    """Return the covariates of the pupils in the regression, without levels that only excluded pupils have."""
    rows = PupilMatching.from_pupils(pupils, ratings.target).used_rows
    return [covariate.subset(rows) for covariate in pupils.covariates]


def _find_rater_covariates(ratings: Ratings, names: tuple[str, ...]) -> list[str]:
    """Return those of `names` that are constant within each rater and vary within some (target, course, term).

    They are part of leniency, so scores always remove them. The result is empty without linked raters.
    """
    if not names or ratings.rater is None or not has_linked_raters(ratings):
        return []
    subject_codes = compute_joint_codes(
        ratings.facets[role].codes for role in ("target", "course", "term") if role in ratings.facets
    )
    rater_covariates = []
    for covariate in select_covariates(ratings.covariates, names):
        columns = Predictors.from_covariates([covariate], ratings.size)
        if (
            columns.is_constant_within_levels(ratings.rater.codes).all()
            and not columns.is_constant_within_levels(subject_codes).all()
        ):
            rater_covariates.append(covariate.name)
    return rater_covariates


def _check_facets(ratings: Ratings, options: Options, design: RatingDesign) -> None:
    facets = [name for name in get_design_facets(ratings) if name != "target"]
    if unknown := [name for name in options.fixed_facets if name not in facets]:
        raise InputError(
            _("'{name}' cannot be a fixed facet. These data have: {facets}.").format(
                name=unknown[0], facets=", ".join(facets) or _("none")
            )
        )
    if options.fixed_facets:
        count_facets(ratings, design.effects, design.supported_effects).require_fixable_facets(options.fixed_facets)
    if options.terms is not None and all(MODELS[name].kind == "mix" for name in options.models):
        raise InputError(_("Only the terms of GT-IRT models can be chosen. Add one, such as gt-grm."))
