"""The contents of results.json."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, computed_field, model_validator

from raterlens.comparison.class_support import ClassSupport
from raterlens.comparison.ranking import RankedModel
from raterlens.estimates import Estimate
from raterlens.messages import StoredMessage
from raterlens.results.notes import UninterpretedClasses
from raterlens.results.selection import SelectionSummary


class ResponseClass(BaseModel):
    label: StoredMessage  # such as "Extreme responders"
    empty: bool = False  # can be true only in formats 1 and 2
    easiness: Estimate
    threshold_variance: Estimate
    sd_rater: Estimate | None
    category_shares: list[float]  # of its members' answers, from the worst category to the best


class ItemSummary(BaseModel):
    name: str
    loadings: dict[str, Estimate]  # by factor; GT-IRT has one loading for all factors
    thresholds: list[list[Estimate]]  # by class, not centred


class LocalCoefficients(BaseModel):
    """Reliability and agreement for a target at one level of the latent scale."""

    score: float
    adjusted_mean: float
    reliability: Estimate
    agreement: Estimate


class LooSummary(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    unit: Literal["rater", "rating"]
    units: int
    draws: int
    elpd: float
    se: float
    mcse: float
    p_loo: float
    p_loo_se: float
    p_true: int
    k_above_05: int
    k_above_07: int
    k_threshold: float = 0.7  # loo's limit for `draws`; 0.7 in results that do not state it
    flagged: list[str]  # the units with a Pareto k above `k_threshold`
    refitted: list[str]  # the flagged units whose ELPD is from an exact refit


class ModelSummary(BaseModel):
    """The results of one model. If its fit failed, only `error` is set, and it is not `usable`."""

    converged: bool  # every structural parameter and target score passes the convergence check
    # The label-invariant quantities pass it, so the fit is ranked and stacked, and its scores may be used.
    usable: bool = False
    has_unsupported_class: bool = False  # merging two of its classes loses hardly any likelihood
    # If set, `class_shares`, `classes` and the items' thresholds serve only for diagnosis.
    uninterpreted_reason: StoredMessage | None = None
    error: StoredMessage | None = None
    notes: list[StoredMessage] = []  # warnings, such as the failed convergence checks
    max_rhat: float | None = None
    min_ess: float | None = None
    invariant_rhat: float | None = None  # this and `invariant_ess` are the worst of the label-invariant quantities
    invariant_ess: float | None = None
    max_mcse: float | None = None  # the largest Monte Carlo standard error of any target's score
    min_bfmi: float | None = None
    divergences: int | None = None
    tree_depth_hits: int | None = None
    draws: int | None = None
    gradients: int | None = None
    cpu_seconds: float | None = None  # pilots, warm-up, sampling and convergence checks
    scoring_cpu_seconds: float | None = None  # quadrature, LOO, scores and reliability
    quadrature_error: float | None = None
    class_shares: list[Estimate] = []
    classes: list[ResponseClass] = []
    standard_deviations: dict[str, Estimate] = {}
    variance_components: dict[str, Estimate] = {}  # GT-IRT's are relative to the target's variance; use their medians
    variance_shares: dict[str, Estimate] = {}
    selection: SelectionSummary | None = None  # None unless the model has the raters' selection of targets
    reliability: Estimate | None = None
    agreement: Estimate | None = None
    latent_reliability: Estimate | None = None  # as if the items had no error; None with one item
    latent_agreement: Estimate | None = None
    local: list[LocalCoefficients] = []
    population_mean: Estimate | None = None  # on the scale of the calibration, if one was given
    items: list[ItemSummary] = []
    loo: LooSummary | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_usability(cls, fields: Any) -> Any:
        """Derive the fields that formats 1 and 2 lack. There, only a converged fit could be used in any way."""
        if not isinstance(fields, dict) or "usable" in fields:
            return fields
        is_uninterpreted = not fields.get("converged") and len(fields.get("class_shares", ())) > 1
        reason = UninterpretedClasses(code="classes_of_unusable_fit") if is_uninterpreted else None
        return {"usable": fields.get("converged"), "uninterpreted_reason": reason} | fields

    @computed_field  # type: ignore[prop-decorator]  # mypy does not support decorated properties
    @property
    def classes_interpreted(self) -> bool:
        """Whether the classes' names, shares, thresholds and members may be interpreted."""
        return self.uninterpreted_reason is None and self.error is None

    @property
    def is_usable_for_scores_only(self) -> bool:
        return self.usable and not (self.converged and self.classes_interpreted)

    @property
    def has_only_invariant_convergence(self) -> bool:
        """Whether the label-invariant quantities have converged, but the classes' own parameters have not."""
        return self.usable and not self.converged

    @property
    def shown_loading_factors(self) -> list[str]:
        """The keys of the items' `loadings` to show. Leniency's are checked only with the classes' parameters."""
        factors = self.items[0].loadings if self.items else {}
        return [factor for factor in factors if factor != "rater" or not self.has_only_invariant_convergence]

    @property
    def decisive_rhat_and_ess(self) -> tuple[float | None, float | None]:
        """The label-invariant R-hat and ESS if only those pass the limits, and else those of all parameters."""
        if self.has_only_invariant_convergence:
            return self.invariant_rhat, self.invariant_ess
        return self.max_rhat, self.min_ess

    @property
    def caveats(self) -> list[StoredMessage]:
        """The `notes`, preceded by the reason why a usable fit's classes are not interpreted, if there is one."""
        return [self.uninterpreted_reason, *self.notes] if self.usable and self.uninterpreted_reason else self.notes

    @property
    def facets(self) -> set[str]:
        """The facets that the model has an effect for."""
        return {facet for name in self.standard_deviations for facet in name.split(":")}


class RunRecord(BaseModel):
    """The options, data hashes and package versions that reproduce the analysis."""

    data_sha256: str
    seed: int
    interval: float
    prior_scale: float
    budget: int
    refits: int
    terms: list[str] | None  # the requested random effects; None for the design's default
    fixed_facets: list[str]
    calibration_use: str | None
    covariates: list[str] = []
    removed_covariates: list[str] = []
    pupils_sha256: str | None = None
    interactions: list[str] = []
    selection: bool = False  # the option; see `ModelSummary.selection`
    versions: dict[str, str]


class Summary(BaseModel):
    format_version: Literal[1, 2, 3] = 3  # `Results` adds the fields that version 1 lacks
    recommended: str | None  # None when no model is usable
    compared: bool = True  # false in the preliminary results of a running analysis
    recommendation: StoredMessage  # the reason for `recommended`
    notes: list[StoredMessage]  # notes on the design, the removed covariates and the bias that all raters share
    # Notes on the excluded data and weakly identified effects of a research question.
    question_notes: list[StoredMessage] = []
    ranking: list[RankedModel]  # the usable models, best first; the recommended kind, then the other
    # None unless mixtures with different numbers of classes were fitted with `loo`, and in formats 1 and 2.
    class_support: ClassSupport | None = None
    # Weights by model in each stack. "all" is of the recommended kind of model, and "all-gt" or "all-mix"
    # of the other. Mixtures also have "1-class" to "3-class", "grm" and "gpcm".
    stacking: dict[str, dict[str, float]]
    # The largest distance of an adjusted score from the recommended model's, by model and for "stacked".
    largest_score_shift: dict[str, float]
    typical_score_shift: dict[str, float]  # the median distance, with the keys of `largest_score_shift`
    # By model, the number of targets whose standing differs from that under the recommended model.
    changed_standings: dict[str, int]
    models: dict[str, ModelSummary]
    record: RunRecord
    low_is_best: bool = False  # of raw means and adjusted scores; a higher latent score is always better
    # By item, the questionnaire's number of each category, from the worst to the best. Thresholds and
    # `category_shares` are in that order.
    categories: dict[str, list[float]] = {}
    covered_terms: list[str] = []  # in chronological order

    @property
    def direction(self) -> int:
        return -1 if self.low_is_best else 1

    @property
    def items_by_categories(self) -> dict[tuple[float, ...], list[str]]:
        """The item names, grouped by their category numbers from worst to best."""
        groups: dict[tuple[float, ...], list[str]] = {}
        for name, numbers in self.categories.items():
            groups.setdefault(tuple(numbers), []).append(name)
        return groups

    @property
    def reversed_items(self) -> list[str]:
        return [name for name, numbers in self.categories.items() if (numbers[0] > numbers[-1]) != self.low_is_best]

    @property
    def models_by_rank(self) -> list[str]:
        """The model names in order of rank, followed by the unranked ones."""
        return list(dict.fromkeys([*(row.model for row in self.ranking), *self.models]))
