"""The container of every release file: a zip archive of JSON entries, in which each target can be read alone."""

import io
import json
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Protocol, TypeVar
from zipfile import ZIP_DEFLATED, BadZipFile, ZipExtFile, ZipFile

from pydantic import BaseModel, ValidationError

from raterlens.errors import InputError
from raterlens.formats import check_format_version
from raterlens.language import _

TARGETS_PER_PART = 32  # the time to open a zip archive grows with its number of entries
TERM_FORMAT_VERSION = 3  # formats 1 and 2 hold a single analysis
COMPRESSION_LEVEL = 3  # higher levels take twice as long for a slightly smaller file
LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip entry; it ends with the lengths of the name and the extra field
Metadata = TypeVar("Metadata", bound=BaseModel)


class TargetIdentity(Protocol):
    name: str
    display_name: str
    department: str | None


def write_archive(
    about: BaseModel, targets: Sequence[TargetIdentity], entries: Mapping[str, str], lines: Mapping[str, Sequence[str]]
) -> bytes:
    """Return a release file with the JSON `entries` by name. `lines` has, by directory, a line for each target."""
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL) as archive:
        archive.writestr("about.json", about.model_dump_json())
        archive.writestr("names.json", json.dumps({target.name: target.display_name for target in targets}))
        archive.writestr("homes.json", json.dumps({target.name: target.department for target in targets}))
        for name, content in entries.items():
            archive.writestr(name, content)
        for directory, directory_lines in lines.items():
            for part, start in enumerate(range(0, len(targets), TARGETS_PER_PART)):
                content = "\n".join(directory_lines[start : start + TARGETS_PER_PART])
                archive.writestr(f"{directory}/{part}.jsonl", content)
    return file.getvalue()


class ReleaseArchive:
    """A reader for the entries that all formats share. The constructor raises InputError for any other file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with ZipFile(path) as archive:
                self._entries = {entry.filename: entry for entry in archive.infolist()}
                self._metadata_json = archive.read("about.json")
                self.format_version = json.loads(self._metadata_json)["format_version"]
                check_format_version(self.format_version, TERM_FORMAT_VERSION, path.name)  # it may lack other entries
                self.target_departments: dict[str, str | None] = json.loads(archive.read("homes.json"))  # by target
        except InputError:  # a ValueError, but with the more exact message
            raise
        except (OSError, BadZipFile, KeyError, ValueError, TypeError):
            raise self._build_format_error() from None

    @cached_property
    def display_names(self) -> dict[str, str]:
        """The display name of each target. Format 1 has none, so there it is the id."""
        ids = {name: name for name in self.target_departments}
        return json.loads(self._read_entry("names.json")) if self.format_version > 1 else ids

    @cached_property
    def disclosed_targets(self) -> frozenset[str]:
        """The ids of the targets that have a stored disclosure."""
        lines = self._read_lines("disclosures", self.target_departments) if self.format_version > 1 else []
        return frozenset(name for name, line in zip(self.target_departments, lines, strict=False) if line)

    def _parse_metadata(self, model_class: type[Metadata]) -> Metadata:
        try:
            return model_class.model_validate_json(self._metadata_json)
        except ValidationError:
            raise self._build_format_error() from None

    def _build_format_error(self) -> InputError:
        message = _("{file} holds no release that this version of Raterlens can read.")
        return InputError(message.format(file=self._path.name))

    @cached_property
    def _target_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.target_departments)}

    def _read_lines(self, directory: str, names: Iterable[str]) -> Iterator[bytes]:
        """Yield the JSON line of each target in `names` from the entries under `directory`."""
        with self._path.open("rb") as file:
            all_indices = (self._target_indices[name] for name in names)
            for part, indices in groupby(all_indices, lambda index: index // TARGETS_PER_PART):
                lines = self._decompress_entry(file, f"{directory}/{part}.jsonl").split(b"\n")
                yield from (lines[index % TARGETS_PER_PART] for index in indices)

    def _read_entry(self, name: str) -> bytes:
        with self._path.open("rb") as file:
            return self._decompress_entry(file, name)

    def _decompress_entry(self, file: io.BufferedReader, name: str) -> bytes:
        """Return the entry `name` of the open archive `file`, verifying its checksum.

        A new ZipFile would parse the central directory again, which takes longer than reading a part. One that stays
        open would keep a deleted file's content on disk.
        """
        entry = self._entries[name]
        file.seek(entry.header_offset)
        file.seek(sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))), io.SEEK_CUR)
        return ZipExtFile(file, "r", entry).read()
