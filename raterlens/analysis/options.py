"""The options of an analysis."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from raterlens.models.calibration import Calibration
from raterlens.models.specification import get_model
from raterlens.research.questions import Contrast, PowerPlan


class Options(BaseModel):
    """The options of an analysis, in Python and in the REST API."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    models: tuple[str, ...] = Field(
        (), description="The models to fit; if empty, those that the design check recommends."
    )
    seed: int = Field(
        1,
        ge=0,
        lt=2**32,
        description="The same seed gives the same results on the same kind of processor, with any number of cores.",
    )
    loo: bool = Field(
        True,
        description="Compare the models by leave-one-out cross-validation; "
        "otherwise the simplest converged one is recommended.",
    )
    refits: int = Field(
        0,
        ge=0,
        le=20,
        description="The maximum number of exact refits per model, for units with a high Pareto k. "
        "Each takes about as long as the fit.",
    )
    selection: bool = Field(
        True,
        description="In mixtures, let leniency depend on the targets that a rater rated, if the design identifies "
        "that. False gives Bee and Koch's model.",
    )
    interval: float = Field(0.9, ge=0.5, le=0.99, description="The probability of all intervals.")
    prior_scale: float = Field(1.0, ge=0.1, le=10, description="The factor on the standard deviation of every prior.")
    budget: int = Field(600_000, ge=1, description="Gradient evaluations per model, after which sampling ends.")
    terms: tuple[str, ...] | None = Field(
        None, description="The names of the GT-IRT effects; by default all that the data support."
    )
    fixed_facets: tuple[str, ...] = Field((), description="Facets whose levels are all the levels of interest.")
    calibration: Calibration | None = Field(
        None,
        description="Item parameters of an earlier fit of the same GT-IRT model, which put the scores on its scale.",
    )
    calibration_use: Literal["fixed", "prior"] = Field(
        "fixed", description="Whether the items are fixed at the calibration, or their priors are centred on it."
    )
    covariates: tuple[str, ...] = Field((), description="Imported covariates whose effects are estimated.")
    removed_covariates: tuple[str, ...] = Field(
        (), description="Covariates that adjusted scores hold at their mean, in addition to all rater covariates."
    )
    contrasts: tuple[Contrast, ...] = Field(
        (), description="Contrasts of covariate levels; by default each level against the reference level."
    )
    reference_levels: dict[str, str] = Field(
        {}, description="The reference level by categorical covariate; by default the earlier, such as 'before'."
    )
    pupil_reference_levels: dict[str, str] = Field(
        {}, description="The reference level by categorical covariate of the pupils."
    )
    interactions: tuple[str, ...] = Field(
        (), description="Pupil covariates that interact with the latent score in the pupils' regression."
    )
    power: PowerPlan | None = Field(None, description="The studies to simulate from the fit, to estimate their power.")

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any]) -> "Options":
        """Validate the serialized options of an analysis. One that predates `selection` ran without it."""
        return cls.model_validate({"selection": False, **fields})

    @field_validator("models")
    @classmethod
    def _validate_models(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(get_model(name).name for name in names))
