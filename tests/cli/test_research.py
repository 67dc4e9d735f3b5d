import pandas as pd
import pytest

from tests.research_fixtures import build_pupils_csv, build_ratings_csv, simulate_trained_teachers
from tests.server import run_raterlens

MAPPING = ["--target", "teacher", "--rater", "observer", "--occasion", "lesson", "--covariates", "Phase"]
MAPPING += ["--occasions", "shared", "--items", "Item 1,Item 2,Item 3,Item 4"]


@pytest.fixture
def run_analyze_command(tmp_path):
    study = simulate_trained_teachers()
    (tmp_path / "ratings.csv").write_bytes(build_ratings_csv(study))
    (tmp_path / "pupils.csv").write_bytes(build_pupils_csv(study))
    return lambda *options: run_raterlens(
        "analyze", tmp_path / "ratings.csv", *MAPPING, "--out", tmp_path / "out", *options
    )


def test_analyze_prints_counts_before_fit_and_findings_after(run_analyze_command, tmp_path):
    process = run_analyze_command(
        *("--effects", "Phase", "--pupils", tmp_path / "pupils.csv"),
        *("--pupil-target", "teacher", "--outcome", "Posttest", "--pupil-covariates", "Pretest"),
        *("--power-targets", "10,20", "--power-studies", 5),
    )
    assert process.returncode == 0, process.stderr
    assert "Before the fit: The regression uses 297 of 300 pupils" in process.stderr
    assert "With Phase at “after” rather than at “before”, the mean answer is better by" in process.stdout
    assert "have higher values in Posttest" in process.stdout
    effects = pd.read_csv(tmp_path / "out/gt-gpcm/effects.csv")
    assert effects["covariate"].tolist() == ["Phase", "latent score", "Pretest"]
    assert f"higher by {effects['estimate'][1]:.1f}" in process.stdout
    power = pd.read_csv(tmp_path / "out/gt-gpcm/power.csv")
    assert (set(power["targets"]), set(power["replications"])) == ({10, 20}, {5})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--contrast", "Phase=after"], "COVARIATE=LEVELS:LEVELS"),
        (["--contrast", "Phase=after:later"], "no level 'later'"),
        (["--reference", "Phase=during"], "no level 'during'"),
        (["--reference", "before"], "COVARIATE=LEVEL"),
        (["--outcome", "Posttest"], "--pupils"),
        (["--effects", "Phase", "--power-targets", "5"], "at least 10"),
        (["--compare-sources"], "source column"),
    ],
)
def test_invalid_question_exits_with_2_and_writes_nothing(run_analyze_command, tmp_path, options, message):
    process = run_analyze_command(*options)
    assert (process.returncode, message in process.stderr) == (2, True), process.stderr
    assert not (tmp_path / "out").exists()
