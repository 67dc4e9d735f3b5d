"""The form of the standing settings of a data set's evaluations."""

from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel

from raterlens_backend.evaluations.settings import EvaluationSettings

PERCENT_FIELDS = ("follow_up_probability", "follow_up_response_rate")


class EvaluationSettingsForm(BaseModel):
    """The unvalidated fields, so that an invalid form can be rendered again.

    None stands for a field that the form lacks, and that keeps its value. The fields in PERCENT_FIELDS are in percent.
    """

    removed_circumstances: list[str] = []
    minimum_raters: str | None = None
    lead_scale: str | None = None
    follow_up_probability: str | None = None
    follow_up_level: str | None = None
    follow_up_response_rate: str | None = None

    @classmethod
    def from_settings(cls, settings: EvaluationSettings) -> Self:
        return cls(
            removed_circumstances=settings.removed_circumstances,
            minimum_raters=str(settings.minimum_raters),
            lead_scale=settings.lead_scale or "",
            follow_up_level="" if settings.follow_up_level is None else f"{settings.follow_up_level:g}",
            **{name: f"{100 * getattr(settings, name):g}" for name in PERCENT_FIELDS},
        )

    def build_settings(self, current: EvaluationSettings) -> EvaluationSettings:
        """Return `current` with the form's fields. Raise ValidationError if one is invalid."""
        fields: dict[str, Any] = self.model_dump(exclude_none=True)
        fields = {name: None if value == "" else value for name, value in fields.items()}
        for name in PERCENT_FIELDS:
            with suppress(KeyError, TypeError, ValueError):  # `EvaluationSettings` reports what is not a number
                fields[name] = float(fields[name]) / 100
        return EvaluationSettings.model_validate(current.model_dump() | fields)
