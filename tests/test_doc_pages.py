"""The manual's links resolve, and the commands, files and settings that it names exist."""

import re

import pytest
import typer

from raterlens_backend.accounts.settings import AccountSettings
from raterlens_backend.settings import MailSettings, Settings
from raterlens_cli.main import app
from tests.doc_pages import (
    PAGES,
    REFERENCE_PAGES,
    ROOT,
    list_anchors,
    list_code_snippets,
    list_prose_snippets,
    read_page,
    read_prose,
)

COMMANDS = {
    name: {option for parameter in command.params for option in parameter.opts + parameter.secondary_opts}
    for name, command in typer.main.get_command(app).commands.items()
}
SETTINGS_CLASSES = (Settings, AccountSettings, MailSettings)
SETTINGS = {f"RATERLENS_{name.upper()}" for kind in SETTINGS_CLASSES for name in kind.model_fields}
OPTION_PATTERN = r"(?<![\w-])--[a-z][a-z-]*"
SETTING_PATTERN = r"RATERLENS_[A-Z_]+"
SHELL_COMMAND_PATTERN = r"(\w+=\S+ )*(raterlens|\./run|\.ci/\S+|\S*python3?|pytest|pip|docker|curl|npm|git) \S"
BENCHMARK_PATTERN = r"python (?:-m )?(benchmarks[./][\w./]+?)(?:\.py)?(?: (.*))?$"

for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@for_each_page
def test_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(page)):
        path, _, anchor = link.partition("#")
        linked_page = page.parent / path if path else page
        assert linked_page.exists(), link
        assert not anchor or anchor in list_anchors(linked_page), link


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[\w/-]+\.md)\)", read_page(ROOT / "README.md")))
    assert {ROOT / path for path in listed} == set((ROOT / "docs").rglob("*.md"))


@for_each_page
def test_commands_and_options_named_in_docs_exist(page):
    for code in list_code_snippets(page):
        call = re.search(r"(?:^| )(?:raterlens|\./run) ([a-z]+)(.*)", code)
        if call and call[1] != "test":
            assert call[1] in COMMANDS, code
            assert set(re.findall(OPTION_PATTERN, call[2])) <= COMMANDS[call[1]], code
        elif code.startswith("--"):
            assert set(re.findall(OPTION_PATTERN, code)) <= set().union(*COMMANDS.values()), code


@for_each_page
def test_repository_paths_named_in_docs_exist(page):
    directories = "raterlens|backend|worker|cli|frontend|stan|tests|benchmarks|\\.ci"
    paths = re.findall(rf"(?<![\w/.])(?:{directories})/[\w/.*-]*[\w*]", " ".join(list_code_snippets(page)))
    assert [path for path in paths if not any(ROOT.glob(path))] == []


def test_manual_lists_exactly_the_existing_settings():
    # These read their environment variables without a settings class.
    source_paths = [ROOT / "run", *(ROOT / "raterlens").rglob("*.py"), *(ROOT / "tests").rglob("*.py")]
    access_pattern = rf'(?:environ\.get\("|environ\["|\$\{{)({SETTING_PATTERN})'
    read_directly = {name for path in source_paths for name in re.findall(access_pattern, read_page(path))}
    named = {name for page in PAGES for name in re.findall(SETTING_PATTERN, read_page(page))}
    assert SETTINGS <= named <= SETTINGS | read_directly


@for_each_page
def test_commands_stand_in_fenced_blocks(page):
    """tests/test_docs.py runs only those. Elsewhere a page may name a command without arguments, or a benchmark."""
    commands = [code for code in list_prose_snippets(page) if re.match(SHELL_COMMAND_PATTERN, code)]
    assert [code for code in commands if not re.search(rf"^raterlens [a-z]+$|{BENCHMARK_PATTERN}", code)] == []


@for_each_page
def test_benchmarks_named_in_docs_exist_and_define_their_options(page):
    """The benchmarks take minutes to hours, so they are not run. tests/test_benchmarks.py imports each one."""
    for code in list_code_snippets(page):
        if call := re.search(BENCHMARK_PATTERN, code):
            source = read_page(ROOT / f"{call[1].replace('.', '/')}.py")
            assert all(f'"{option}"' in source for option in re.findall(OPTION_PATTERN, call[2] or "")), code


@pytest.mark.parametrize("page", REFERENCE_PAGES, ids=lambda page: page.name)
def test_every_reference_entry_has_a_description(page):
    assert re.findall(r"(?m)^\| (`.+?`) .*\|  \|$", read_page(page)) == []
    assert re.findall(r"(?m)^### (`.+`)\n\n[#|]", read_page(page)) == []
