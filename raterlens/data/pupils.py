"""Import and storage of pupil outcomes, which the targets' scores may predict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, model_validator

from raterlens.data.archive import Arrays, deserialize_covariates, read_archive, serialize_covariates, write_archive
from raterlens.data.cells import normalize_answer
from raterlens.data.covariates.covariate_columns import BackgroundColumn
from raterlens.data.identifiers import build_facet, get_id_warnings
from raterlens.data.layout.row_reading import read_rows
from raterlens.data.mapping.table_mapping import TableMapping
from raterlens.data.notes import Note
from raterlens.data.problems import ImportLog, ImportProblem
from raterlens.data.ratings import Covariate, Facet
from raterlens.data.readers.files import open_table
from raterlens.data.report import CovariateSummary, RowCounts
from raterlens.language import _

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Pupils:
    """Pupil outcomes and covariates, with one row per pupil."""

    target: Facet  # labels from the pupil file, normalized like the target ids of ratings
    outcome: Covariate  # numeric; NaN where it is missing
    covariates: tuple[Covariate, ...] = ()

    @property
    def size(self) -> int:
        return len(self.target.codes)


class PupilMapping(TableMapping):
    """The mapping of a file with one row per pupil. `missing` applies to the outcome and every covariate."""

    outcome: str
    """The column of the numeric outcome. A pupil without one is kept, and counted as missing."""

    @property
    def answer_columns(self) -> list[str]:
        return [self.outcome]

    def get_missing_codes(self, column: str) -> set[str]:
        codes = set(map(normalize_answer, self.missing)) - self.get_confirmed_values(column)
        return codes | super().get_missing_codes(column)

    @model_validator(mode="after")
    def _check_column_roles(self) -> Self:
        self._reject_duplicates([*self.target, self.outcome])
        self._reject_covariate_overlap([*self.target, self.outcome])
        return self


class PupilReport(BaseModel):
    pupils: int  # including pupils without an outcome
    targets: int
    outcome: CovariateSummary
    covariates: dict[str, CovariateSummary]
    rows: RowCounts
    warnings: list[Note]


@dataclass(frozen=True)
class ImportedPupils:
    pupils: Pupils
    report: PupilReport


def read_pupils(path: Path | str, mapping: PupilMapping) -> ImportedPupils:
    """Import pupil outcomes from a CSV, TSV, workbook or SPSS file.

    Parameters
    ----------
    path
        The input file, with one row per pupil.
    mapping
        The target, outcome and covariate columns.

    Returns
    -------
    ImportedPupils
        The pupils and the import report.

    Raises
    ------
    ImportFailed
        If the file is invalid or ambiguous, or the outcome has fewer than two distinct values.
    """
    log = ImportLog()
    rows = read_rows(open_table(Path(path), mapping), mapping, log)
    if not len(rows.numbers):
        raise rows.build_empty_table_error(_("The file has no pupils. Its rows are: {reasons}"), log)
    outcome = Covariate(mapping.outcome, BackgroundColumn(mapping.outcome, rows, mapping, log).read_numeric_values())
    covariates = [BackgroundColumn(name, rows, mapping, log).read_covariate() for name in mapping.covariate_columns]
    log.raise_for_problems()
    if len(np.unique(outcome.values[~np.isnan(outcome.values)])) < 2:
        message, remedy = _("The outcome has fewer than two different values"), _("Choose another column.")
        log.problems.append(ImportProblem(message=message, remedy=remedy, column=mapping.outcome))
    log.raise_for_problems()

    target = build_facet([rows.columns[name] for name in mapping.target])
    pupils = Pupils(target, outcome, tuple(covariates))
    report = PupilReport(
        pupils=pupils.size,
        targets=target.size,
        outcome=CovariateSummary.from_covariate(outcome),
        covariates={covariate.name: CovariateSummary.from_covariate(covariate) for covariate in covariates},
        rows=rows.count_rows(),
        warnings=list(dict.fromkeys(log.warnings + get_id_warnings("target", target))),
    )
    return ImportedPupils(pupils, report)


def save_pupils(pupils: Pupils, path: Path | str) -> None:
    """Write `pupils` to a deterministic ZIP archive.

    Parameters
    ----------
    pupils
        The pupils to store.
    path
        The output file, which is replaced atomically.
    """
    metadata, arrays = serialize_covariates(pupils.covariates)
    metadata |= {"labels": pupils.target.labels, "outcome": pupils.outcome.name}
    arrays |= {"target": pupils.target.codes.astype("<i4"), "outcome": pupils.outcome.values.astype("<f8")}
    write_archive(path, "pupils", FORMAT_VERSION, metadata, arrays)


def load_pupils(path: Path | str) -> Pupils:
    """Read pupils that `save_pupils` wrote.

    Parameters
    ----------
    path
        The archive file.

    Returns
    -------
    Pupils
        The stored pupils.

    Raises
    ------
    InputError
        If the file is corrupt, contains other data or has a newer format version.
    """
    return read_archive(path, "pupils", FORMAT_VERSION, _deserialize_pupils)


def _deserialize_pupils(metadata: dict[str, Any], arrays: Arrays) -> Pupils:
    return Pupils(
        Facet(arrays["target"].astype(np.int64), tuple(metadata["labels"])),
        Covariate(metadata["outcome"], arrays["outcome"]),
        deserialize_covariates(metadata, arrays),
    )
