"""The options of an evaluation."""

from typing import Literal

from pydantic import ConfigDict, Field, field_validator

from raterlens.data.rater_threshold import RaterThreshold
from raterlens.language import _
from raterlens.models.families import FAMILIES

MAX_EARLIER_TERM_COUNT = 5


class EvaluationOptions(RaterThreshold):
    """The options of an evaluation."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    term: str | None = Field(None, description="The term to evaluate; by default the latest.")
    removed_circumstances: tuple[str, ...] = Field(
        (), description="The circumstances that adjusted scores hold at their mean over the term's offerings."
    )
    named_raters: bool = Field(False, description="The raters are named observers, so no minimum applies.")
    interval: float = Field(0.9, ge=0.5, le=0.99, description="The probability of all intervals.")
    seed: int = Field(1, ge=0, lt=2**32, description="The seed of the random numbers.")
    family: str = Field("grm", description="The response family: 'grm' or 'gpcm'.")
    engine: Literal["auto", "quadrature", "stan"] = Field(
        "auto",
        description="'auto' hands a scale over to Stan if the quadrature engine fails its checks, but a very large "
        "one only if that engine has no fit; 'quadrature' never does. Designs that the quadrature engine does not "
        "support always use Stan.",
    )
    budget: int = Field(600_000, ge=1, description="Gradient evaluations per scale, after which Stan's sampling ends.")

    @property
    def effective_minimum(self) -> int:
        """The number of raters below which a cell is left out: `minimum_raters`, or 1 for named raters."""
        return self.get_min_raters(self.named_raters)

    @field_validator("family")
    @classmethod
    def _validate_family(cls, name: str) -> str:
        if name not in FAMILIES:
            raise ValueError(_("choose one of {names}").format(names=", ".join(FAMILIES)))
        return name
