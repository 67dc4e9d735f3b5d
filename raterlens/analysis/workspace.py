"""The directory of one analysis. Steps exchange data through it, so they can run on different machines."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from raterlens.analysis.model_inputs import ModelInput
from raterlens.analysis.options import Options
from raterlens.analysis.scheduler import REPORT_STEP
from raterlens.data.design import RatingDesign
from raterlens.data.pupils import Pupils, load_pupils, save_pupils
from raterlens.data.ratings import Ratings
from raterlens.data.storage import load_ratings, save_ratings
from raterlens.inference.engine import Step
from raterlens.models.posterior import Posterior
from raterlens.results.stored_results import Results


@dataclass(frozen=True)
class BaseWorkspace:
    """The part of a workspace that analyses and evaluations share."""

    root: Path

    @property
    def ratings_path(self) -> Path:
        return self.root / "ratings.zip"

    @cached_property
    def ratings(self) -> Ratings:
        return load_ratings(self.ratings_path)

    def get_step_directory(self, step: Step) -> Path:
        return self.root / "steps" / step.key


@dataclass(frozen=True)
class Workspace(BaseWorkspace):
    """The inputs, the design and the step outputs of an analysis, under `root`."""

    @classmethod
    def create(cls, root: Path, ratings: Ratings, options: Options, pupils: Pupils | None = None) -> "Workspace":
        """Store the inputs under `root`. Raise InputError, and store nothing, if `options` are invalid for the data."""
        return cls.create_from_input(root, ModelInput.from_options(ratings, options, pupils))

    @classmethod
    def create_from_input(cls, root: Path, model_input: ModelInput) -> "Workspace":
        workspace = cls(root)
        (root / "steps").mkdir(parents=True)
        save_ratings(model_input.ratings, workspace.ratings_path)
        if model_input.pupils:
            save_pupils(model_input.pupils, workspace.pupils_path)
        (root / "options.json").write_text(model_input.options.model_dump_json(), encoding="utf-8")
        (root / "design.json").write_text(model_input.design.model_dump_json(), encoding="utf-8")
        return workspace

    @property
    def pupils_path(self) -> Path:
        return self.root / "pupils.zip"

    @cached_property
    def pupils(self) -> Pupils | None:
        return load_pupils(self.pupils_path) if self.pupils_path.exists() else None

    @cached_property
    def options(self) -> Options:
        return Options.from_stored(json.loads((self.root / "options.json").read_bytes()))

    @cached_property
    def model_input(self) -> ModelInput:
        path = self.root / "design.json"  # workspaces of the first release lack it, so their design is derived again
        design = RatingDesign.model_validate_json(path.read_bytes()) if path.exists() else None
        return ModelInput(self.ratings, self.options, self.pupils, design)

    def build_posterior(self, model: str) -> Posterior:
        return self.model_input.build_posterior(model)

    def open_results(self) -> Results:
        return Results(self.get_step_directory(REPORT_STEP), self.ratings_path)
