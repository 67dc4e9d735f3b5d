"""What `raterlens analyze` shows of a model that is done while another still runs."""

import pytest

from raterlens_cli.preliminary_output import show_preliminary_results
from tests.fit_cache import analyze_with_cache


@pytest.mark.slow
def test_smaller_model_is_shown_first_and_its_file_is_deleted_at_end(linked_fit, tmp_path, capsys):
    shown = {}
    with show_preliminary_results(tmp_path) as show_model:

        def record_model(model, results):
            show_model(model, results)
            assert not results.summary.compared
            assert len(results.raters(model)) == 70
            shown[model] = (tmp_path / f"preliminary-{model}.csv").read_bytes()

        final = analyze_with_cache(
            linked_fit.ratings, tmp_path, linked_fit.options, cores=1, on_model_done=record_model
        )
    assert shown == {"mix-grm-1": (tmp_path / "mix-grm-1/targets.csv").read_bytes()}
    assert not list(tmp_path.glob("preliminary-*"))
    rhat = final.summary.models["mix-grm-1"].max_rhat
    assert f"mix-grm-1 is done, but not yet compared: converged (R-hat {rhat:.3f}," in capsys.readouterr().err


def test_scores_of_killed_run_are_deleted_and_other_files_are_kept(tmp_path):
    for name in ("preliminary-mix-grm-1.csv", "preliminary-notes.csv"):
        (tmp_path / name).write_text("target")
    with show_preliminary_results(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["preliminary-notes.csv"]
