"""Reading and atomic updating of a records directory."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from raterlens.batches.files import expand_files
from raterlens.batches.records_directory.contents import Records, RecordsIndex, StoredComments
from raterlens.batches.records_directory.tables import build_tables
from raterlens.batches.review import review_batch
from raterlens.batches.review_types import BatchAnswers, BatchReview
from raterlens.data.notes import ALL_LANGUAGES_CONTEXT
from raterlens.data.storage import load_ratings, save_ratings
from raterlens.errors import InputError
from raterlens.formats import StoredModel, check_content_version
from raterlens.language import _
from raterlens.tables import encode_csv

INDEX_NAME, RATINGS_NAME, COMMENTS_NAME = "records.json", "ratings.zip", "comments/comments.json"
# An update is written to the first subdirectory, and committed by renaming that to the second. Its files are then
# moved into place, which the next reader completes after an interruption.
INCOMPLETE_UPDATE, COMMITTED_UPDATE = ".incomplete", ".committed"


def import_files(
    sources: Sequence[Path | str], directory: Path | str, answers: BatchAnswers | None = None
) -> BatchReview:
    """Review exports and lists, and add them to a records directory if nothing is open.

    Parameters
    ----------
    sources
        Paths of files, ZIP archives or directories.
    directory
        A records directory, or a new or empty directory.
    answers
        The answers to an earlier review of the same files.

    Returns
    -------
    BatchReview
        The review. Unless it `is_ready`, nothing was stored.

    Raises
    ------
    InputError
        If an archive is refused or a limit is exceeded, or `directory` cannot be used.
    """
    records = load_records(directory, allow_empty=True)
    with TemporaryDirectory() as temporary_directory:
        result = review_batch(expand_files(sources, Path(temporary_directory)), records.to_known_records(), answers)
    if result.imported:
        save_records(records.add_batch(result.imported), directory)
    return result.review


def load_records(directory: Path | str, allow_empty: bool = False) -> Records:
    """Read a records directory.

    Parameters
    ----------
    directory
        The output of `import_files` or `raterlens import`.
    allow_empty
        Whether a missing or empty `directory` gives empty records instead of an error.

    Returns
    -------
    Records
        The ratings, their scales, the comments, and the catalog, people and courses.

    Raises
    ------
    InputError
        If `directory` holds other files, or its records are damaged or of a newer format.
    """
    directory = Path(directory)
    if allow_empty and not directory.exists():
        return Records()
    with _lock_directory(directory):
        if not (directory / INDEX_NAME).exists():
            if allow_empty and all(path.name.startswith(".") for path in directory.iterdir()):
                return Records()
            message = _("{directory} holds no records. Name the directory of an earlier import, or a new one.")
            raise InputError(message.format(directory=directory))
        index = _read_json(RecordsIndex, directory / INDEX_NAME)
        ratings = load_ratings(directory / RATINGS_NAME) if index.imports else None
        if ratings and [origin.id for origin in ratings.imports] != [entry.id for entry in index.imports]:
            raise _build_damage_error(directory / RATINGS_NAME)
        # The comments may be deleted, or kept from a reader, without harm to the rest.
        path = directory / COMMENTS_NAME
        return Records(index, ratings, _read_json(StoredComments, path).by_import if path.exists() else {})


def save_records(records: Records, directory: Path | str) -> None:
    """Write `records` and their tables. Other files in the directory are kept.

    Parameters
    ----------
    records
        The directory's records after one call of `Records.add_batch`.
    directory
        The records directory, which is created if it is missing.

    Raises
    ------
    InputError
        If `directory` cannot be written, or another import has changed it since `records` were read.
    """
    directory = Path(directory)
    with _lock_directory(directory, create=True):
        index_path = directory / INDEX_NAME
        if records.index.revision != 1 + (_read_json(RecordsIndex, index_path).revision if index_path.exists() else 0):
            raise InputError(_("Another import has changed {directory}. Try again.").format(directory=directory))
        update = directory / INCOMPLETE_UPDATE
        shutil.rmtree(update, ignore_errors=True)
        try:
            _write_files(records, update)
            update.rename(directory / COMMITTED_UPDATE)
        finally:
            shutil.rmtree(update, ignore_errors=True)
        _complete_update(directory)


def _write_files(records: Records, directory: Path) -> None:
    (directory / COMMENTS_NAME).parent.mkdir(parents=True)
    index = records.index.model_dump_json(context=ALL_LANGUAGES_CONTEXT)
    (directory / INDEX_NAME).write_text(index, encoding="utf-8")
    comments = StoredComments.model_construct(by_import=records.comments)
    (directory / COMMENTS_NAME).write_text(comments.model_dump_json(), encoding="utf-8")
    if records.ratings:
        save_ratings(records.ratings, directory / RATINGS_NAME)
    for name, table in build_tables(records).items():
        (directory / name).write_bytes(encode_csv(table))


def _complete_update(directory: Path) -> None:
    update = directory / COMMITTED_UPDATE
    if update.exists():
        for path in [path for path in update.rglob("*") if path.is_file()]:
            destination = directory / path.relative_to(update)
            destination.parent.mkdir(mode=0o700, exist_ok=True)
            path.replace(destination)
        shutil.rmtree(update)


@contextmanager
def _lock_directory(directory: Path, create: bool = False) -> Iterator[None]:
    """Lock `directory` and complete an interrupted update. Convert an `OSError` in the block to an `InputError`."""
    try:
        if create:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            _complete_update(directory)
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        message = _("The records in {directory} cannot be read or written: {cause}.")
        raise InputError(message.format(directory=directory, cause=error.strerror)) from None


def _read_json(model_class: type[StoredModel], path: Path) -> StoredModel:
    try:
        return model_class.model_validate_json(path.read_bytes())
    except ValidationError as error:
        check_content_version(model_class, error, path.name)
        raise _build_damage_error(path) from None


def _build_damage_error(path: Path) -> InputError:
    return InputError(_("{file} is damaged or holds other data. Import the data again.").format(file=path.name))
