"""The minimum number of raters per released figure, shared by the release gate and the design search."""

from pydantic import BaseModel, Field

DEFAULT_MIN_RATERS = 5


class RaterThreshold(BaseModel):
    minimum_raters: int = Field(
        DEFAULT_MIN_RATERS, ge=2, le=1000, description="Figures from fewer raters are withheld, unless raters are named"
    )

    def get_min_raters(self, named_raters: bool) -> int:
        """Return `minimum_raters`, or 1 for named raters, whose ratings are not confidential."""
        return 1 if named_raters else self.minimum_raters
