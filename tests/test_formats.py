"""A file with a newer format version raises the version error, regardless of its other contents."""

import json
import subprocess
import sys
from zipfile import ZipFile

import pytest
from typer.testing import CliRunner

from raterlens.comparison.unit_covariates import UnitCovariates
from raterlens.data import Mapping, PupilMapping, load_pupils, load_ratings
from raterlens.errors import InputError
from raterlens.formats import read_stored_json
from raterlens.models.calibration import Calibration
from raterlens.publication.release_file import ReleaseFile
from raterlens.reliability.dstudy import DStudy
from raterlens.research.answers import Answers, Power
from raterlens.results.stored_results import STORED_DIRECTORY_NAME
from raterlens_cli.main import app

NEWER_FORMAT_JSON = json.dumps({"format_version": 9, "unheard_of": True})
MESSAGE = "has format 9, which takes a newer version of Raterlens"


@pytest.mark.parametrize("command", ["dstudy", "chances --cut 3", "stack --by Age", "documents --out unused"])
@pytest.mark.parametrize(("content", "message"), [(NEWER_FORMAT_JSON, MESSAGE), ('{"format_vers', "is damaged")])
def test_result_commands_report_an_unreadable_results_file(tmp_path, command, content, message):
    (tmp_path / STORED_DIRECTORY_NAME).mkdir()
    (tmp_path / STORED_DIRECTORY_NAME / "results.json").write_text(content)
    with pytest.raises(InputError, match=f"results.json {message}"):
        CliRunner().invoke(app, [*command.split(), str(tmp_path)], catch_exceptions=False)


@pytest.mark.parametrize("model_class", [DStudy, Calibration, Answers, Power, UnitCovariates])
def test_result_files_with_newer_format_are_rejected(tmp_path, model_class):
    (tmp_path / "part.json").write_text(NEWER_FORMAT_JSON)
    with pytest.raises(InputError, match=f"part.json {MESSAGE}"):
        read_stored_json(model_class, tmp_path / "part.json")


@pytest.mark.parametrize(("read", "part"), [(load_ratings, "ratings"), (load_pupils, "pupils"), (ReleaseFile, "about")])
def test_archives_with_newer_format_are_rejected(tmp_path, read, part):
    with ZipFile(tmp_path / "saved.zip", "w") as archive:
        archive.writestr(f"{part}.json", NEWER_FORMAT_JSON)
    with pytest.raises(InputError, match=f"saved.zip {MESSAGE}"):
        read(tmp_path / "saved.zip")


@pytest.mark.parametrize(("model_class", "fields"), [(Mapping, {"items": ["q"]}), (PupilMapping, {"outcome": "y"})])
def test_mapping_format_version_is_optional_and_validated(model_class, fields):
    fields = fields | {"target": "teacher"}
    assert model_class.parse(fields | {"format_version": 1}) == model_class.parse(fields)
    with pytest.raises(InputError, match=f"The mapping {MESSAGE}"):
        model_class.parse(NEWER_FORMAT_JSON)


def test_reading_results_imports_no_sampling_dependency():
    script = "import sys, raterlens_cli.main, raterlens.results.stored_results; print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {"numba", "cmdstanpy", "h5py"}.isdisjoint(process.stdout.split())
