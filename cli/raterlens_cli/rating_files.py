"""Reading of the ratings that a command names: files with one mapping, or a records directory."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from raterlens.errors import InputError
from raterlens_cli.arguments import create_flag, create_option
from raterlens_cli.mapping_options import MappingArguments

if TYPE_CHECKING:
    from raterlens.batches import Records
    from raterlens.data import ImportedRatings, Mapping, Ratings
    from raterlens.evaluation import EvaluationData

Recurring = Literal["replace", "add"] | None
FileOrRecords = Annotated[
    Path, typer.Argument(help="A CSV, TSV, XLSX or SPSS file, or the folder of `import`.", show_default=False)
]
AppendOption = Annotated[
    list[Path] | None, create_option("A further file with the same mapping; can be repeated.", "FILE")
]
RecurringOption = Annotated[
    Recurring, create_option("Whether a further file replaces the offerings that recur, or adds sheets.", "replace|add")
]
AllowDuplicateFlag = Annotated[
    bool, create_flag("--allow-duplicate", "Append even sheets that then count twice.", "Analysis")
]


@dataclass(frozen=True)
class RatingFiles:
    ratings: "Ratings"  # of all files, with provenance
    scales: dict[str, tuple[str, ...]]
    imports: dict[str, "ImportedRatings"]  # by the id in `ratings.imports`


def read_evaluation_data(
    files: list[Path],
    mapping: MappingArguments,
    output_directory: Path | None,
    recurring: Recurring = None,
    allow_duplicate: bool = False,
) -> "EvaluationData":
    """Read `files` with one `mapping`, or the records directory that is the only one of `files`."""
    from raterlens import batches
    from raterlens.evaluation import EvaluationData
    from raterlens.questionnaires import Catalog

    if files[0].is_dir():
        has_file_options = bool(files[1:] or mapping.fields or mapping.mapping_file)
        return EvaluationData.from_records(read_records(files[0], output_directory, has_file_options))
    complete_mapping, catalog = mapping.to_mapping(), Catalog()
    read = read_rating_files(files, complete_mapping, recurring, allow_duplicate)
    for imported in read.imports.values():
        catalog = catalog.add_import(complete_mapping, imported.report)
    comments = {key: list(imported.comments) for key, imported in read.imports.items() if imported.comments}
    remaining = batches.select_comments(comments, read.ratings) if comments else {}
    offerings = [details for imported in read.imports.values() for details in imported.offerings]
    return EvaluationData(read.ratings, catalog.questions, offerings, list(chain(*remaining.values())))


def read_records(directory: Path, output_directory: Path | None, has_file_options: bool) -> "Records":
    """Return the records in `directory`. Raise InputError if they have no ratings, or if `has_file_options`."""
    from raterlens.batches import load_records

    if has_file_options:
        raise InputError(
            f"{directory} is a folder of records, which takes no mapping. Add files with `raterlens import`."
        )
    if output_directory and directory.resolve() == output_directory.resolve():
        raise InputError(f"The results would overwrite the records in {directory}. Give --out another folder.")
    records = load_records(directory)
    if records.ratings is None:
        raise InputError(f"The records in {directory} have no ratings yet. Import an export.")
    return records


def read_rating_files(
    files: list[Path], mapping: "Mapping", recurring: Recurring, allow_duplicate: bool
) -> RatingFiles:
    """Read and append `files` with one `mapping`, and print their warnings."""
    from raterlens.data import (
        ImportFailed,
        RecurringOfferingsError,
        append_ratings,
        attach_provenance,
        insert_option,
        merge_scales,
        read_ratings,
    )

    imported = read_ratings(files[0], mapping)
    ratings, scales, imports = attach_provenance(imported.ratings, "0"), imported.scales, {"0": imported}
    warnings = [insert_option(warning, warning.option) for warning in imported.report.warnings]
    mapping = mapping.changed({"known_columns": imported.report.columns})
    for path in files[1:]:
        try:
            added = read_ratings(path, mapping, known=ratings)
        except ImportFailed as error:
            for problem in error.problems:
                problem.message = f"{path.name}: {problem.message}"
            raise
        import_id = str(len(imports))
        imports[import_id] = added
        try:
            appended = append_ratings(
                ratings, attach_provenance(added.ratings, import_id), recurring or "ask", allow_duplicate
            )
        except RecurringOfferingsError as error:
            raise InputError(f"{path.name}: {error.told(options=True)}") from None
        ratings, scales = appended.ratings, merge_scales(scales, added.scales, appended.ratings)
        for note in (*added.report.warnings, *appended.warnings):
            warnings.append(f"{path.name}: {insert_option(note, note.option)}")
    for warning in warnings:
        typer.echo(f"Warning: {warning}", err=True)
    return RatingFiles(ratings, scales, imports)
