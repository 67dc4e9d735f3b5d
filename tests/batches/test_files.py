"""The expansion of archives, and the limits of a batch."""

import struct
import subprocess
import sys
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest

from raterlens.batches import MAX_BATCH_FILES, expand_files
from raterlens.data import MAX_COMMENT_LENGTH, MEGABYTE, ImportFailed
from tests.batches.samples import FIRST

MEMORY_HEADROOM_MEGABYTES = 200
MAX_REFUSAL_CPU_SECONDS = 2
# Runs `raterlens import` with little more address space than its libraries take, and prints the CPU seconds.
CAPPED_COMMAND = f"""
import resource, sys, time
from raterlens.batches import import_files
from raterlens_cli.main import main
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + {MEMORY_HEADROOM_MEGABYTES * MEGABYTE},) * 2)
start = time.process_time()
try:
    main()
finally:
    print(time.process_time() - start)
"""


def write_zip(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def write_zeros(path, member_count, megabytes):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for index in range(member_count):
            with archive.open(f"{index}.csv", "w") as member:
                for _ in range(megabytes):
                    member.write(bytes(MEGABYTE))
    return path


def patch_index(path, offset, value_format, value):
    """Overwrite a field of the first entry in the central directory."""
    content = bytearray(path.read_bytes())
    struct.pack_into(value_format, content, content.index(b"PK\x01\x02") + offset, value)
    path.write_bytes(content)
    return path


def test_hidden_files_are_skipped_and_no_member_leaves_the_directory(tmp_path):
    hidden = ["__MACOSX/term/._a.csv", "term/.DS_Store", "term/~$b.xlsx", "term/Thumbs.db", "desktop.ini", ".git/x"]
    members = {"term/": "", "term/a.csv": "a", "term\\b\\a.csv": "b", "../c.csv": "c", "./d.csv": "d"}
    files = expand_files([write_zip(tmp_path / "t.zip", members | dict.fromkeys(hidden, "x"))], tmp_path / "out")
    contents = {file.name: file.path.read_text() for file in files}
    assert contents == {"term/a.csv": "a", "term/b/a.csv": "b", "../c.csv": "c", "./d.csv": "d"}
    assert {file.path.parent for file in files} == {tmp_path / "out"}


@pytest.mark.parametrize("encoded", [unicodedata.normalize("NFD", "Übung.csv").encode(), "Übung.csv".encode("cp850")])
def test_names_from_macos_and_windows_are_decoded(tmp_path, encoded):
    path = write_zip(tmp_path / "t.zip", {"x" * len(encoded): "a"})
    path.write_bytes(path.read_bytes().replace(b"x" * len(encoded), encoded))
    assert [file.name for file in expand_files([path], tmp_path / "out")] == ["Übung.csv"]


def test_a_workbook_is_not_an_archive(tmp_path):
    pd.DataFrame({"name": ["Ada Quill"]}).to_excel(workbook := tmp_path / "staff.xlsx")
    archive = write_zip(tmp_path / "t.zip", {"lists/staff.xlsx": workbook.read_bytes()})
    files = expand_files([archive, ("upload", workbook)], tmp_path / "out")
    assert [(file.name, file.duplicate_of) for file in files] == [("lists/staff.xlsx", files[1].id), ("upload", None)]


@pytest.mark.parametrize(
    ("create", "expected"),
    [
        (lambda path: patch_index(write_zip(path, {"a.csv": "a"}), 8, "<H", 1), "password"),
        (lambda path: write_zip(path, {"in.zip": write_zip(path, {"a.csv": "a"}).read_bytes()}), "inside an archive"),
        (lambda path: write_zip(path, {"a.csv": "a"}, zipfile.ZIP_BZIP2), "another method"),
        (lambda path: path.write_bytes(write_zip(path, {"a.csv": "a"}).read_bytes()[:-30]), "damaged"),
        (lambda path: path.write_bytes(b"7z\xbc\xaf\x27\x1c"), "another format"),
        (lambda path: write_zip(path, {}), "no file"),
        (lambda path: write_zip(path, {f"{n}.csv": "a" for n in range(MAX_BATCH_FILES + 1)}), "limit of 200 files"),
        (lambda path: None, "cannot be opened"),
    ],
)
def test_bad_archive_is_refused_with_its_cause(tmp_path, create, expected):
    create(tmp_path / "t.zip")
    with pytest.raises(ImportFailed, match=expected):
        expand_files([tmp_path / "t.zip"], tmp_path / "out")


def test_the_permitted_number_of_files_is_accepted(tmp_path):
    path = write_zip(tmp_path / "t.zip", {f"{index}.csv": str(index) for index in range(MAX_BATCH_FILES)})
    assert len(expand_files([path], tmp_path / "out")) == MAX_BATCH_FILES


def test_a_damaged_byte_gives_a_message_or_the_original_content(tmp_path):
    original = write_zip(tmp_path / "t.zip", {"ä.csv": "teacher,q\n" * 9, "b.csv": "b"}).read_bytes()
    rng = np.random.default_rng(1)
    for index in range(4, len(original)):
        damaged = bytearray(original)
        damaged[index] ^= int(rng.integers(1, 256))
        (tmp_path / "t.zip").write_bytes(damaged)
        try:
            files = expand_files([tmp_path / "t.zip"], tmp_path / "out")
        except ImportFailed:
            continue
        assert {file.path.read_text() for file in files} <= {"teacher,q\n" * 9, "b"}


@pytest.mark.parametrize(
    ("create", "expected"),
    [
        (lambda path: write_zeros(path, 6, 171), "limit of 1,024 MB in all"),
        (lambda path: write_zeros(path, 1, 201), "limit of 200 MB"),
        (lambda path: patch_index(write_zeros(path, 1, 300), 24, "<I", 1000), "damaged"),  # an understated size
        (lambda path: write_zip(path, dict.fromkeys(map(str, range(100_000)), ""), 0), "limit of 200 files"),
    ],
)
def test_limits_are_refused_quickly_under_a_memory_cap(tmp_path, create, expected):
    arguments = ["import", create(tmp_path / "t.zip"), "--out", tmp_path / "out"]
    process = subprocess.run([sys.executable, "-c", CAPPED_COMMAND, *arguments], capture_output=True, text=True)
    assert (process.returncode, expected in process.stderr, (tmp_path / "out").exists()) == (2, True, False)
    assert float(process.stdout) < MAX_REFUSAL_CPU_SECONDS


@pytest.mark.parametrize(
    ("length", "expected"), [(MAX_COMMENT_LENGTH + 1, "limit of 10,000 characters"), (20 * MEGABYTE, "cell runs on")]
)
def test_long_comment_is_refused_quickly_under_a_memory_cap(office, length, expected):
    path = office.write_export(
        [("Ada Quill", "Law", "L1", FIRST)], comment=("Too fast. " * (length // 10 + 1))[: length - 1] + "."
    )
    arguments = ["import", path, "--answer=direction=highest", "--out", office.directory / "out"]
    process = subprocess.run([sys.executable, "-c", CAPPED_COMMAND, *arguments], capture_output=True, text=True)
    assert (process.returncode, (office.directory / "out").exists()) == (2, False), process.stderr[-2000:]
    assert expected in process.stdout
    assert "Too fast" not in process.stdout + process.stderr
    assert float(process.stdout.splitlines()[-1]) < MAX_REFUSAL_CPU_SECONDS
