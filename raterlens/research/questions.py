"""The options of an analysis that define a research question."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from raterlens.language import _

MAX_SCENARIO_COUNT = 12

Topic = Literal["covariates", "pupils", "sources", "power", "invariance", "stacking"]


class Contrast(BaseModel):
    """The mean of some levels of a categorical covariate minus that of others, such as after minus before."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    covariate: str
    plus: tuple[str, ...] = Field(min_length=1)
    minus: tuple[str, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_distinct_levels(self) -> Self:
        if len({*self.plus, *self.minus}) < len(self.plus) + len(self.minus):
            raise ValueError(_("A contrast may name each level only once."))
        return self


class PowerPlan(BaseModel):
    """The scenarios to simulate: each number of targets at each reliability. An empty list means the fitted value."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    targets: tuple[Annotated[int, Field(ge=10, le=2000)], ...] = ()
    reliabilities: tuple[Annotated[float, Field(ge=0.1, le=0.99)], ...] = ()
    replications: int = Field(40, ge=5, le=1000, description="Simulated studies per scenario.")

    @property
    def scenarios(self) -> list[tuple[int | None, float | None]]:
        sizes, reliabilities = sorted(set(self.targets)), sorted(set(self.reliabilities))
        return [(size, reliability) for reliability in reliabilities or [None] for size in sizes or [None]]  # type: ignore[list-item]

    @model_validator(mode="after")
    def _check_scenario_count(self) -> Self:
        if len(self.scenarios) > MAX_SCENARIO_COUNT:
            raise ValueError(
                _("Choose at most {limit} combinations of size and reliability.").format(limit=MAX_SCENARIO_COUNT)
            )
        return self
