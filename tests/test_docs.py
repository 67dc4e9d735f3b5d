"""Every sample in the manual is run. A test that cannot run its sample says what it checks instead."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import yaml
from pypdf import PdfReader

from tests.compatibility.baseline import SAMPLES as RELEASED_SAMPLES, list_sample_versions
from tests.doc_pages import REFERENCE_PAGES, ROOT, Sample, collect_samples, read_page
from tests.requirements import require_program
from tests.server import build_environment, run_server
from tests.surveys import simulate_observation_table, simulate_survey_table

SAMPLES = collect_samples()
TESTED_SECTIONS = set()
TEACHER_COUNT, TERMS = 12, ("Spring 2024", "Autumn 2024", "Spring 2025")
PYTHON_SCRIPT = f'exec "{sys.executable}" "$@"'
RATERLENS_SCRIPT = f'exec "{sys.executable}" -m raterlens_cli "$@"'


def get_samples(section):
    """Return the samples of `section`, and register it as tested. Call this at import time."""
    TESTED_SECTIONS.add(section)
    return SAMPLES[section]


def for_section(section):
    """Return a decorator that passes the samples of `section` to a test as `samples`."""
    return pytest.mark.parametrize("samples", [get_samples(section)], ids=[section])


def write_executable(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def run_samples(samples, directory, **variables):
    """Run `samples` verbatim in `directory`, with the environment `variables`, and return their standard output.

    Unless `directory` has its own, `./run`, `raterlens` and `.venv/bin/python` use the tests' interpreter.
    """
    scripts = {"run": RATERLENS_SCRIPT, "bin/raterlens": RATERLENS_SCRIPT, ".venv/bin/python": PYTHON_SCRIPT}
    for name, script in scripts.items():
        if not (directory / name).exists():
            write_executable(directory / name, script)
    environment = build_environment() | {"PATH": f"{directory}/bin:{os.environ['PATH']}", "no_proxy": "*"} | variables
    interpreters = {"bash": ["bash", "-e", "-o", "pipefail"], "python": [sys.executable]}
    commands = [[*interpreters[language], "-c", code] for language, code in samples]
    return "".join(
        subprocess.check_output(command, cwd=directory, env=environment, text=True, timeout=1800)
        for command in commands
    )


def read_pdf_text(path):
    return PdfReader(path).pages[0].extract_text()


def test_every_section_with_a_sample_has_a_test():
    assert set(SAMPLES) == TESTED_SECTIONS


def write_term_files(directory):
    """Write staff.csv, and export.csv with anonymous sheets for two courses per teacher and term."""
    rng = np.random.default_rng(1)
    teachers = [f"T{index + 1:02d}" for index in range(TEACHER_COUNT)]
    offerings = pd.DataFrame(
        {"teacher": teacher, "course": f"C{teacher[1:]}{suffix}", "term": term, "position": position}
        for teacher, position in zip(teachers, rng.normal(size=TEACHER_COUNT), strict=True)
        for suffix in "ab"
        for term in TERMS
    )
    offerings["enrolment"] = rng.integers(20, 60, len(offerings))
    offerings["position"] += rng.normal(0, 0.4, len(offerings))
    sheets = offerings.loc[offerings.index.repeat(offerings["enrolment"] // 3)].copy()
    positions = sheets.pop("position").to_numpy() + rng.normal(size=len(sheets))
    for item in ("Q1", "Q2", "Q3"):
        sheets[item] = np.digitize(positions + rng.logistic(size=len(sheets)), [-3, -1.2, 0.4, 2.2]) + 1
    sheets.to_csv(directory / "export.csv", index=False)
    staff = {"staff id": teachers, "name": [f"Lecturer {teacher[1:]}" for teacher in teachers], "department": "Law"}
    pd.DataFrame(staff).to_csv(directory / "staff.csv", index=False)


@pytest.fixture(scope="module", params=[get_samples("scripting.md#the-command-line")], ids=["term"])
def term_directory(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("term")
    write_term_files(directory)
    run_samples(request.param, directory)
    return directory


def test_term_commands_write_scores_and_course_reports(term_directory):
    assert (term_directory / "scores/prediction.json").is_file()
    assert len(list((term_directory / "documents/released/courses").glob("*.pdf"))) == 2 * TEACHER_COUNT
    scores = pd.read_csv(term_directory / "scores/teacher_scores.csv")
    assert scores["adjusted_mean"].count() == 2 * TEACHER_COUNT  # in the term, and in the long run


@for_section("scripting.md#python")
def test_python_evaluation_gives_the_scores_of_the_commands(samples, term_directory, tmp_path):
    write_term_files(tmp_path)
    run_samples(samples, tmp_path)
    actual, expected = (
        pd.read_csv(directory / "scores/teacher_scores.csv", index_col="target").select_dtypes("number")
        for directory in (tmp_path, term_directory)
    )
    pd.testing.assert_frame_equal(actual, expected)


@for_section("scripting.md#mappings")
def test_saved_mapping_is_read_again(samples, tmp_path):
    require_program("jq")
    write_term_files(tmp_path)
    assert f"{len(pd.read_csv(tmp_path / 'export.csv'))} ratings" in run_samples(samples, tmp_path)
    assert json.loads((tmp_path / "mapping.json").read_text())["term"] == "term"


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """A server for this module alone, because a term's upload joins the latest data set and adds to the directory."""
    with run_server(tmp_path_factory.mktemp("server"), "--workers", "1") as server:
        server.wait_for_workers()
        yield server


@for_section("scripting.md#the-rest-api")
def test_api_script_releases_a_term_and_downloads_a_course_report(samples, own_server, tmp_path):
    require_program("curl"), require_program("jq")
    write_term_files(tmp_path)
    run_samples(samples, tmp_path, URL=own_server.url, TOKEN=own_server.token)
    sheets = pd.read_csv(tmp_path / "export.csv").query("course == 'C01a' and term == 'Spring 2025'")
    raw_mean = sheets[["Q1", "Q2", "Q3"]].to_numpy().mean()
    report = read_pdf_text(tmp_path / "report.pdf")
    assert all(part in report for part in ("C01a", "Spring 2025", f"{raw_mean:.2f}"))


@for_section("scripting.md#a-study-through-the-api")
def test_api_study_script_is_the_released_one(samples):
    """tests/cli/test_api_examples.py runs that one against a server."""
    assert samples == [Sample("bash", RELEASED_SAMPLES["api-bash"])]


@for_section("operations.md#backups-and-upgrades")
def test_backup_is_restored_with_its_keys(samples, own_server, tmp_path):
    run_samples(samples, tmp_path, RATERLENS_DATA_DIR=str(own_server.data_dir))
    assert (tmp_path / "restored/keys/pseudonyms").read_bytes() == (
        own_server.data_dir / "keys/pseudonyms"
    ).read_bytes()


@for_section("operations.md#monitoring")
def test_doctor_finds_no_fault(samples, own_server, tmp_path):
    assert "database" in run_samples(samples, tmp_path, RATERLENS_DATA_DIR=str(own_server.data_dir)).lower()


@for_section("accounts.md#getting-back-in")
def test_recover_prints_a_link(samples, own_server, tmp_path):
    assert "/auth/link#" in run_samples(samples, tmp_path, RATERLENS_DATA_DIR=str(own_server.data_dir))


(STUDY_SAMPLE,) = get_samples("studies.md#on-the-command-line")


@pytest.fixture(scope="module", params=list_sample_versions("first-analysis", STUDY_SAMPLE.code), ids=lambda _: "study")
def study_directory(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    run_samples([Sample("bash", request.param)], directory)
    return directory


def test_study_commands_write_a_teacher_report(study_directory):
    (report,) = (study_directory / "documents/released/targets").glob("*Teacher 12.pdf")
    text = read_pdf_text(report)
    assert all(part in text for part in ("Teacher 12", "Spring term", "Adjusted score", "mix-grm-2"))


@for_section("studies.md#asking-further-questions")
def test_further_questions_are_answered_from_stored_results(samples, study_directory):
    output = run_samples(samples, study_directory)
    assert re.search(r"(?is)reliability.*0\.\d\d", output)
    assert re.search(r"(?m)^Teacher 12,[01]", output)  # chances
    assert re.search(r"(?m) mix-grm-1 +0\.\d\d", output)  # stack
    assert re.search(r"(?m)^0 +Teacher 01", output)  # open_results
    assert "elpd_loo" in output


@for_section("studies.md#a-research-question")
def test_research_command_finds_the_planted_effect(samples, tmp_path):
    lessons = simulate_observation_table(["Observer A", "Observer B"])
    lessons = lessons.rename(columns={"Climate": "Q1", "Clarity": "Q2", "Feedback": "Q3"})
    is_after = lessons["lesson"] == 3
    lessons["Phase"] = np.where(is_after, "after", "before")
    items = ["Q1", "Q2", "Q3"]
    lessons.loc[is_after, items] += np.random.default_rng(1).binomial(1, 0.7, (is_after.sum(), len(items)))
    lessons[items] = lessons[items].clip(upper=4)
    lessons.to_csv(tmp_path / "lessons.csv", index=False)
    run_samples(samples, tmp_path)
    effect = pd.read_csv(tmp_path / "training/gt-gpcm/effects.csv").iloc[0]
    assert (effect["plus"], effect["finding"]) == ("after", "better")
    assert effect["better_by"] > 0


@for_section("scripting.md#a-study-in-python")
def test_python_analysis_writes_scores_and_prints_a_reliability(samples, tmp_path):
    simulate_survey_table().to_csv(tmp_path / "ratings.csv", index=False)
    assert "median=0." in run_samples(samples, tmp_path)
    assert "adjusted_mean" in (tmp_path / "results/mix-grm-1/targets.csv").read_text()


@pytest.mark.parametrize(
    ("samples", "expected_calls"),
    [
        (get_samples("README.md#raterlens"), ["raterlens serve", "python -m pytest --numprocesses=2"]),
        (get_samples("architecture.md#tests-and-checks"), ["python -m pytest --numprocesses=2 -m not slow"]),
    ],
    ids=["README.md", "architecture.md"],
)
def test_launcher_installs_and_starts_the_documented_program(samples, expected_calls, tmp_path):
    """The real ./run is executed, but its environment's programs only print their arguments.

    The suite cannot run itself, and the server runs until it is stopped. `.ci/run` executes `./run test` in full,
    and the fixture `own_server` executes `raterlens serve`.
    """
    write_executable(tmp_path / "run", f'exec "{ROOT}/run" "$@"')
    for program in ("pip", "python", "raterlens"):
        write_executable(tmp_path / "stubs/bin" / program, f'echo {program} "$@" >>"{tmp_path}/calls"')
    run_samples(samples, tmp_path, RATERLENS_VENV=str(tmp_path / "stubs"))
    calls = (tmp_path / "calls").read_text().splitlines()
    assert any("pip install" in call for call in calls)
    assert set(expected_calls) <= set(calls)


@for_section("operations.md#docker-compose")
def test_compose_commands_write_the_passwords_and_name_existing_services(samples, tmp_path):
    """The script runs, but `docker` is a stub that prints its arguments, so no container is built or started.

    This checks that .env is private and has every variable that docker-compose.yml requires, and that the services
    exist. tests/worker/test_compose.py validates the compose file and runs its services as plain processes.
    """
    require_program("openssl")
    write_executable(tmp_path / "bin/docker", 'echo "$@"')
    calls = run_samples(samples, tmp_path)
    compose_text = read_page(ROOT / "docker-compose.yml")
    passwords = dict(re.findall(r"(?m)^(\w+)=([0-9a-f]{48})$", read_page(tmp_path / ".env")))
    assert passwords.keys() == set(re.findall(r"\$\{(\w+):\?", compose_text))
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    scaled_service, logged_service = re.findall(r"(?:--scale|logs) ([\w-]+)", calls)
    assert {scaled_service, logged_service} <= yaml.safe_load(compose_text)["services"].keys()


@for_section("architecture.md#the-manual")
def test_committed_references_are_current(samples, tmp_path):
    (tmp_path / "docs/reference").mkdir(parents=True)
    shutil.copy(ROOT / "docs/generate_reference.py", tmp_path / "docs")
    run_samples(samples, tmp_path)
    generated = {path.name: read_page(path) for path in (tmp_path / "docs/reference").iterdir()}
    assert generated == {path.name: read_page(path) for path in REFERENCE_PAGES}, "run docs/generate_reference.py"
