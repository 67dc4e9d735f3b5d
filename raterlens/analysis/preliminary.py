"""The results of the models that have ended, while the other models of an analysis still run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from raterlens.analysis.scheduler import list_model_steps
from raterlens.analysis.workspace import Workspace
from raterlens.inference.engine import Outcomes
from raterlens.models.calibration import Calibration
from raterlens.results.stored_results import Results
from raterlens.results.summary import Summary


@dataclass(frozen=True, kw_only=True)
class PreliminaryResults(Results):
    """Results that are read from the directories of the score steps, which are deleted when the analysis ends."""

    uncompared_summary: Summary = field(compare=False)
    score_directories: tuple[tuple[str, Path], ...]  # by model; not a dict, because results are cache keys

    @property
    def summary(self) -> Summary:
        """The summary of the models that have ended. Its `compared` is false, and it recommends no model."""
        return self.uncompared_summary

    def calibration(self, model: str) -> Calibration | None:
        """Return None, because only a finished analysis calibrates later ones."""
        return None

    def _get_model_directory(self, model: str) -> Path:
        return dict(self.score_directories).get(model) or super()._get_model_directory(model)


def open_preliminary_results(workspace: Workspace, outcomes: Outcomes) -> PreliminaryResults | None:
    """Return the results of the models that have been scored or have failed, or None if none has been scored."""
    from raterlens.analysis.report import build_summary, summarize_model  # evaluations do not need its imports

    models, directories = {}, []
    for name in workspace.options.models:
        steps = [step for step in list_model_steps(workspace.options, name, outcomes) if step.kind != "simulate"]
        if all(step.key in outcomes for step in steps):
            models[name] = summarize_model(workspace, name, outcomes)
            directories += [] if models[name].error else [(name, workspace.get_step_directory(steps[-1]))]
    if not directories:
        return None
    summary = build_summary(workspace, models)
    return PreliminaryResults(workspace.root, uncompared_summary=summary, score_directories=tuple(directories))


def create_model_listener(
    workspace: Workspace, on_model_done: Callable[[str, Results], None]
) -> Callable[[Outcomes], None]:
    """Return a listener to outcomes that calls `on_model_done` once for each model that is scored before the last."""
    pending = list(workspace.options.models)

    def notify_scored_models(outcomes: Outcomes) -> None:
        for name in list(pending):
            if all(step.key in outcomes for step in list_model_steps(workspace.options, name, outcomes)):
                pending.remove(name)
                results = open_preliminary_results(workspace, outcomes) if pending else None
                if results and not results.summary.models[name].error:
                    on_model_done(name, results)

    return notify_scored_models
