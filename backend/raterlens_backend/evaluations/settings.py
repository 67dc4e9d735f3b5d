"""The office's standing settings for the evaluations of a data set."""

from pydantic import ConfigDict, Field, field_validator

from raterlens.data import RaterThreshold
from raterlens.evaluation import EvaluationSummary
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import Dataset


class ScoreSettings(RaterThreshold):
    """The settings on which scores depend."""

    model_config = ConfigDict(extra="forbid")

    removed_circumstances: list[str] = Field([], description="Adjusted scores hold these at their mean")

    @field_validator("removed_circumstances")
    @classmethod
    def _sort_names(cls, names: list[str]) -> list[str]:
        return sorted(set(names))


class EvaluationSettings(ScoreSettings):
    lead_scale: str | None = Field(
        None, description="The scale of the follow-up list; by default the overall one, or else the first"
    )
    follow_up_probability: float = Field(
        0.9, ge=0.5, lt=1, description="An offering is listed if it is worse than the level with this probability"
    )
    follow_up_level: float | None = Field(
        None, allow_inf_nan=False, description="In the questionnaire's numbers; by default the lead scale's midpoint"
    )
    follow_up_response_rate: float = Field(0.25, ge=0, le=1, description="An offering is also listed below this rate")

    def get_score_settings(self) -> ScoreSettings:
        return ScoreSettings(**self.model_dump(include=set(ScoreSettings.model_fields)))


def parse_settings(dataset: Dataset) -> EvaluationSettings:
    """Return the settings of `dataset`, or the defaults if the office has not chosen any."""
    return EvaluationSettings.model_validate(dataset.evaluation_settings or {})


def choose_lead_scale(settings: EvaluationSettings, summary: EvaluationSummary) -> str:
    """Return the office's lead scale if the evaluation has it, and otherwise the evaluation's own."""
    return next((scale.name for scale in summary.scales if scale.name == settings.lead_scale), summary.lead_scale)


def get_settings(store: Store, dataset_id: str) -> EvaluationSettings:
    with store.transaction() as session:
        return parse_settings(find_row(session, Dataset, dataset_id))
