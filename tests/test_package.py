"""The metadata in pyproject.toml, and the interpreter selection of ./run. .ci/check-install tests installation."""

import ast
import os
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.installed_copy import PACKAGE_DIRECTORIES, PROJECT, ROOT

DEPENDENCIES = {requirement.name: requirement for requirement in map(Requirement, PROJECT["project"]["dependencies"])}
SOURCES = {
    path: ".".join([package, *path.parent.relative_to(ROOT / directory).parts])
    for package, directory in PACKAGE_DIRECTORIES.items()
    for path in (ROOT / directory).rglob("*.py")
}


def iter_imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


@pytest.mark.parametrize("file", ["requirements.txt", "requirements-dev.txt"])
def test_lower_bounds_equal_the_pinned_versions(file):
    lines = (ROOT / file).read_text().splitlines()
    pins = {
        requirement.name: requirement
        for requirement in (Requirement(line) for line in lines if not line.startswith("#"))
    }
    assert {name: str(requirement.specifier) for name, requirement in DEPENDENCIES.items()} == {
        name: str(pins[name].specifier).replace("==", ">=") for name in DEPENDENCIES
    }


def test_third_party_imports_are_declared_dependencies():
    imported = {name.partition(".")[0] for path in SOURCES for name in iter_imports(path)}
    third_party, providers = (imported - sys.stdlib_module_names - set(PACKAGE_DIRECTORIES), packages_distributions())
    assert {canonicalize_name(providers[name][0]) for name in third_party} <= set(DEPENDENCIES)


def test_every_source_directory_is_packaged():
    assert set(PROJECT["tool"]["setuptools"]["packages"]) == {*SOURCES.values(), *PACKAGE_DIRECTORIES}


def run_launcher(tmp_path, **pythons):
    """Run ./run with stub interpreters that report the versions in `pythons`, and exit if asked to create a venv."""
    for name in ("bash", "dirname"):
        (tmp_path / name).symlink_to(shutil.which(name))
    for name, version in pythons.items():
        (tmp_path / name).write_text(
            f"#!{sys.executable}\nimport sys\nsys.version_info = {version}\n"
            f"exec(sys.argv[2]) if sys.argv[1] == '-c' else sys.exit('chosen: {name}')\n"
        )
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": os.fspath(tmp_path), "RATERLENS_VENV": os.fspath(tmp_path / "venv")}
    return subprocess.run([ROOT / "run"], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("version", "expected"),
    [((3, 10, 9), "python3.12"), ((3, 11, 0), "python3"), ((3, 14, 9), "python3"), ((3, 15, 0), "python3.12")],
)
def test_launcher_skips_unsupported_python_version(tmp_path, version, expected):
    process = run_launcher(tmp_path, **{"python3": version, "python3.12": (3, 12, 1)})
    assert process.stderr == f"chosen: {expected}\n"


def test_launcher_error_names_supported_python_versions(tmp_path):
    process = run_launcher(tmp_path, python3=(3, 15, 1))
    assert process.returncode == 1
    assert process.stderr.startswith("Raterlens needs Python 3.11 to 3.14.")


def test_launcher_reports_venv_with_missing_interpreter(tmp_path):
    programs = tmp_path / "venv/bin"
    programs.mkdir(parents=True)
    (programs / "pip").touch(0o755)
    (programs / "python").symlink_to(tmp_path / "gone")
    process = run_launcher(tmp_path, python3=(3, 12, 1))
    assert process.returncode == 1
    assert "Delete that directory" in process.stderr
