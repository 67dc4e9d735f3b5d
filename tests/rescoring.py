"""Score a finished fit again for ratings with the same categories, without sampling again."""

import shutil

from raterlens.analysis import Workspace, list_next_steps, run_step
from tests.fit_fixtures import OUTCOMES_ADAPTER


def rescore_fit(workspace, ratings, directory):
    """Return a copy of `workspace` in `directory` whose results are those of `ratings`.

    `ratings` may differ from the workspace's in the items' numbers, and in names and labels.
    """
    copy = Workspace.create(directory, ratings, workspace.options)
    outcomes = OUTCOMES_ADAPTER.validate_json((workspace.root / "steps/outcomes.json").read_bytes())
    new_outcomes = {}
    while ready_steps := list_next_steps(copy.options, new_outcomes):
        step, output_directory = ready_steps[0], copy.get_step_directory(ready_steps[0])
        if step.kind in ("score", "report"):
            output_directory.mkdir()
            new_outcomes[step.key] = run_step(copy, step, output_directory, lambda _: None)
            assert not new_outcomes[step.key].error, new_outcomes[step.key].error
        else:
            shutil.copytree(workspace.get_step_directory(step), output_directory)
            new_outcomes[step.key] = outcomes[step.key]
    (directory / "steps/outcomes.json").write_bytes(OUTCOMES_ADAPTER.dump_json(new_outcomes))
    return copy
