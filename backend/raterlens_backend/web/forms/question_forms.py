"""Convert the guided research forms to research questions."""

import json
import re
from typing import Annotated

from pydantic import BaseModel, Field, Json

from raterlens.analysis import Options
from raterlens.data import PupilMapping
from raterlens.errors import InputError
from raterlens.language import _
from raterlens.research import Contrast, PowerPlan
from raterlens_backend.analyses.research import PupilFile, ResearchQuestion
from raterlens_backend.datasets.uploads import ReadOptions

CovariateLevel = Json[tuple[str, str]]  # (covariate name, level name)


class QuestionForm(BaseModel):
    """Common fields of the research forms. They are sent in the query string, so browser navigation preserves them."""

    scale: str | None = None
    models: list[str] = []
    sent: bool = False  # whether the form was submitted; otherwise it shows its defaults
    check: bool = False  # requests the confirmation step

    def build_options(self, **extra_fields: object) -> Options:
        return Options.model_validate({"models": [name for name in self.models if name], **extra_fields})


class CovariateForm(QuestionForm):
    covariates: list[str] = []
    removed: list[str] = []
    references: list[CovariateLevel] = []  # also sent for covariates that are not selected
    plus: list[CovariateLevel] = []
    minus: list[CovariateLevel] = []

    def build_question(self) -> ResearchQuestion:
        if not self.covariates:
            raise InputError(_("Tick at least one."))
        contrasts = []
        for name in self.covariates:
            plus, minus = (
                tuple(level for covariate, level in side if covariate == name) for side in (self.plus, self.minus)
            )
            if bool(plus) != bool(minus) or set(plus) & set(minus):
                message = _("For {name}, tick different levels on both sides of the comparison, or none at all.")
                raise InputError(message.format(name=name))
            contrasts += [Contrast(covariate=name, plus=plus, minus=minus)] if plus else []
        removed = [name for name in self.removed if name in self.covariates]
        options = self.build_options(
            covariates=self.covariates,
            removed_covariates=removed,
            contrasts=contrasts,
            reference_levels={name: level for name, level in self.references if name in self.covariates},
        )
        return ResearchQuestion(options=options, scale=self.scale)


class PupilForm(QuestionForm, ReadOptions):
    upload: str = Field("", pattern="^[0-9a-zA-Z]{0,32}$")
    target: list[str] = []
    outcome: str = ""
    covariates: list[str] = []
    categorical: list[str] = []
    interactions: list[str] = []
    missing: str = ""
    answers: list[str] = []  # answers to import questions: the JSON of each selected change

    def build_question(self) -> ResearchQuestion:
        target = [name for name in self.target if name]
        if not (target and self.outcome):
            raise InputError(_("Say which column names who was rated, and which holds the outcome."))
        categorical, interactions = (
            [name for name in names if name in self.covariates] for names in (self.categorical, self.interactions)
        )
        fields = {"target": target, "outcome": self.outcome, "covariates": self.covariates, "categorical": categorical}
        mapping = PupilMapping.parse(fields | self.to_kwargs() | {"missing": _split_entries(self.missing)})
        for answer in filter(None, self.answers):
            try:
                mapping = mapping.changed(json.loads(answer))
            except (ValueError, TypeError, AttributeError, KeyError):
                raise InputError(_("An answer could not be read. Upload the file again.")) from None
        pupils = PupilFile(upload_id=self.upload, mapping=mapping)
        return ResearchQuestion(options=self.build_options(interactions=interactions), scale=self.scale, pupils=pupils)


class ConfirmationForm(BaseModel):
    question: Json[ResearchQuestion]
    keep: bool = False
    references: list[CovariateLevel] = []  # of the pupils' covariates, whose levels are unknown before this step

    def build_question(self) -> ResearchQuestion:
        if self.question.pupils:
            self.question.pupils.keep = self.keep
            references = self.question.options.pupil_reference_levels | dict(self.references)
            self.question.options = self.question.options.model_copy(update={"pupil_reference_levels": references})
        return self.question


class PowerForm(BaseModel):
    model: str = ""
    targets: Annotated[list[str], Field(max_length=12)] = []
    reliabilities: Annotated[list[str], Field(max_length=12)] = []
    replications: int

    def build_plan(self) -> PowerPlan:
        """Return the power plan, ignoring blank fields."""
        lists = {name: [value for value in getattr(self, name) if value] for name in ("targets", "reliabilities")}
        return PowerPlan.model_validate(lists | {"replications": self.replications})


def _split_entries(text: str) -> list[str]:
    return [entry.strip() for entry in re.split("[,;]", text) if entry.strip()]
