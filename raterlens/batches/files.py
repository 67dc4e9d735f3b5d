"""Expansion of a batch's files and ZIP archives into a flat list of distinct files."""

import errno
import hashlib
import io
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from raterlens.data.cells import normalize_text
from raterlens.data.limits import MAX_FILE_MEGABYTES, MEGABYTE
from raterlens.data.problems import ImportFailed, build_import_error, quote_text
from raterlens.language import _
from raterlens.number_formats import format_number

MAX_BATCH_FILES = 200
MAX_BATCH_MEGABYTES = 1024  # of all files together, after unpacking
MAX_INDEX_MEGABYTES = 2  # of an archive's central directory, which `zipfile` loads entirely
MAX_NAME_LENGTH = 200

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_ARCHIVE_SIGNATURES = (b"7z\xbc\xaf", b"Rar!", b"\x1f\x8b", b"\xfd7zX")
_DOCUMENT_MEMBERS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}  # XLSX and ODS files are ZIP files too
_HIDDEN_PATH = re.compile(r"(^|/)(\.(?!\.?/)|~\$|__macosx/|(thumbs\.db|desktop\.ini)$)", re.IGNORECASE)
# `zipfile` bounds the output of only these methods by a member's declared size.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800


@dataclass(frozen=True)
class BatchFile:
    id: str  # unique within the batch, and independent of the order of the files
    name: str  # for display only; a member of an archive has its path in the archive
    path: Path
    sha256: str
    duplicate_of: str | None = None  # the id of another file with identical content


def expand_files(sources: Sequence[Path | str | tuple[str, Path]], output_directory: Path) -> list[BatchFile]:
    """List the files of a batch, unpacking ZIP archives.

    Hidden files and the metadata of macOS and Windows are skipped in archives and directories.

    Parameters
    ----------
    sources
        Paths of files, archives or directories, or pairs of a display name and a path.
    output_directory
        Receives the members of archives, under generated names. The caller deletes it, also after an error.

    Returns
    -------
    list of BatchFile
        The files, sorted by name.

    Raises
    ------
    ImportFailed
        If there is no file, a limit is exceeded, or an archive is damaged, encrypted or nested. The limits
        `MAX_BATCH_FILES` and `MAX_BATCH_MEGABYTES` are checked before anything is unpacked.
    """
    entries: list[tuple[str, Path, list[zipfile.ZipInfo] | None]] = []
    file_count = byte_count = 0
    for name, path in _list_sources(sources):
        with _translate_errors(name):
            members = _list_members(name, path)
            sizes = [path.stat().st_size] if members is None else [member.file_size for member in members]
        file_count, byte_count = file_count + len(sizes), byte_count + sum(sizes)
        _check_limits(name, file_count, byte_count, max(sizes, default=0))
        entries.append((name, path, members))
    if not file_count:
        raise build_import_error(_("There is no file to import"), _("Choose the exports, or a ZIP file of them."))

    files: list[BatchFile] = []
    for name, path, members in entries:
        with _translate_errors(name):
            if members is None:
                files.append(_describe_file(name, path))
            else:
                files += _unpack_members(path, members, output_directory, len(files))
    return _mark_duplicates(files)


def _list_sources(sources: Sequence[Path | str | tuple[str, Path]]) -> Iterator[tuple[str, Path]]:
    for source in sources:
        if isinstance(source, tuple):
            yield source
        elif (path := Path(source)).is_dir():
            names = (child.relative_to(path).as_posix() for child in path.rglob("*") if child.is_file())
            yield from ((name, path / name) for name in names if not _HIDDEN_PATH.search(name))
        else:
            yield path.name, path


class _IndexTooLargeError(Exception):
    pass


class _BoundedReader(io.FileIO):
    def read(self, size: int | None = -1) -> bytes:
        if size and size > MAX_INDEX_MEGABYTES * MEGABYTE:
            raise _IndexTooLargeError
        return super().read(size)


def _list_members(name: str, path: Path) -> list[zipfile.ZipInfo] | None:
    """Return the visible files in the ZIP archive at `path`, or None if it is no archive."""
    with _BoundedReader(path) as stream:
        signature = stream.read(4)
        if signature.startswith(_OTHER_ARCHIVE_SIGNATURES):
            message = _("{file} is an archive in another format than ZIP").format(file=quote_text(name))
            raise build_import_error(message, _("Unpack it, and choose the files in it."))
        if signature not in _ZIP_SIGNATURES:
            return None
        try:
            with zipfile.ZipFile(stream) as archive:
                members = archive.infolist()
        except _IndexTooLargeError:
            raise _build_count_error() from None
    if not _DOCUMENT_MEMBERS.isdisjoint(member.filename for member in members):
        return None
    names = map(_decode_member_name, members)
    members = [m for m, n in zip(members, names, strict=True) if not (n.endswith("/") or _HIDDEN_PATH.search(n))]
    if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
        message = _("{file} is protected by a password").format(file=quote_text(name))
        raise build_import_error(message, _("Unpack it, and choose the files in it."))
    if any(member.compress_type not in _BOUNDED_METHODS for member in members):
        message = _("{file} is compressed with another method than Deflate").format(file=quote_text(name))
        raise build_import_error(message, _("Unpack it, and choose the files in it."))
    return members


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    """Return the path of `member`. Without the UTF-8 flag, macOS writes UTF-8 and Windows an OEM code page."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        encoded = name.encode("cp437", "replace")
        try:
            name = encoded.decode()
        except UnicodeDecodeError:
            name = encoded.decode("cp850")
    return name.replace("\\", "/")


def _unpack_members(
    path: Path, members: list[zipfile.ZipInfo], output_directory: Path, first_index: int
) -> Iterator[BatchFile]:
    output_directory.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path) as archive:
        for index, member in enumerate(members, first_index):
            name, output_path = _decode_member_name(member), output_directory / f"member-{index}"
            with archive.open(member) as source, output_path.open("wb") as output:
                shutil.copyfileobj(source, output)
            if _list_members(name, output_path) is not None:
                message = _("{file} is an archive inside an archive").format(file=quote_text(name))
                raise build_import_error(message, _("Unpack it, and choose the files in it."))
            yield _describe_file(name, output_path)


def _describe_file(name: str, path: Path) -> BatchFile:
    with path.open("rb") as stream:
        sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    printable = "".join(character for character in normalize_text(name) if character.isprintable())
    return BatchFile(sha256[:12], printable[-MAX_NAME_LENGTH:], path, sha256)


def _mark_duplicates(files: list[BatchFile]) -> list[BatchFile]:
    """Sort `files` by name, and mark all but the one with the shortest name among files with identical content."""
    counts, marked = Counter[str](), []
    for file in sorted(files, key=lambda file: (len(file.name), file.name)):
        counts[file.id] += 1
        is_duplicate = counts[file.id] > 1
        marked.append(replace(file, id=f"{file.id}_{counts[file.id]}", duplicate_of=file.id) if is_duplicate else file)
    return sorted(marked, key=lambda file: (file.name, file.id))


def _check_limits(name: str, file_count: int, byte_count: int, largest_size: int) -> None:
    if file_count > MAX_BATCH_FILES:
        raise _build_count_error()
    if byte_count > MAX_BATCH_MEGABYTES * MEGABYTE:
        message = _("The files have more than the limit of {limit} MB in all when unpacked")
        raise build_import_error(message.format(limit=format_number(MAX_BATCH_MEGABYTES)), _("Import them in parts."))
    if largest_size > MAX_FILE_MEGABYTES * MEGABYTE:
        message = _("{file} is or contains a file of more than the limit of {limit} MB")
        raise build_import_error(
            message.format(file=quote_text(name), limit=MAX_FILE_MEGABYTES),
            _("Remove what is not needed, or split the file and append the parts."),
        )


def _build_count_error() -> ImportFailed:
    message = _("There are more than the limit of {limit} files").format(limit=MAX_BATCH_FILES)
    return build_import_error(message, _("Import them in parts."))


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        message = _("{file} cannot be opened: {cause}").format(file=quote_text(name, 200), cause=error.strerror)
        raise build_import_error(message, _("Check the path.")) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError, OSError) as error:
        # A corrupt offset makes `seek` fail with EINVAL. Other OS errors, such as a full disk, are not the file's.
        if isinstance(error, OSError) and error.errno != errno.EINVAL:
            raise
        message = _("{file} is damaged or incomplete").format(file=quote_text(name))
        raise build_import_error(message, _("Export it again.")) from None
