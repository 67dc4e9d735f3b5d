"""The validated ratings table: the output of the import and the input of every model."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from raterlens.arrays import Flags, Floats, Ints
from raterlens.data.terms.term_order import sort_terms

MISSING = -1
ROLES = ("target", "rater", "course", "occasion", "department", "term", "source")


def disambiguate_names(names_by_label: dict[str, str]) -> dict[str, str]:
    """Return `names_by_label` with the label appended to each name that occurs more than once."""
    counts = Counter(names_by_label.values())
    return {label: name if counts[name] == 1 else f"{name} ({label})" for label, name in names_by_label.items()}


@dataclass(frozen=True)
class Facet:
    """A categorical grouping of the ratings, e.g. by target or by rater. Every label occurs at least once."""

    codes: Ints  # per rating, an index into labels
    labels: tuple[str, ...]  # the ids
    names: tuple[str, ...] = ()  # display name per label; empty if the labels are displayed

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def display_names(self) -> dict[str, str]:
        """Display names by label. A duplicate name is disambiguated by appending its label."""
        return disambiguate_names(dict(zip(self.labels, self.names or self.labels, strict=True)))

    @property
    def counts(self) -> Ints:
        return np.bincount(self.codes, minlength=self.size)

    def subset(self, rows: Flags | Ints) -> "Facet":
        """Return the facet for `rows`, a mask or indices, with unused labels removed and the codes renumbered."""
        used_codes, codes = _renumber_codes(self.codes[rows], self.size)
        labels, names = (texts and tuple(texts[code] for code in used_codes) for texts in (self.labels, self.names))
        return Facet(codes, labels, names)


@dataclass(frozen=True)
class Item:
    name: str
    # The numeric score of each category, from worst to best, on the questionnaire's scale and in its direction:
    # scores descend if the lowest number is best. A reversed item has the same direction as the other items.
    scores: tuple[float, ...]
    reversed: bool = False  # whether the scores mirror the numbers in the file

    @property
    def direction(self) -> int:
        """The sign of the scale: 1 if a higher score is better, -1 if a lower score is better."""
        return 1 if self.scores[-1] > self.scores[0] else -1


@dataclass(frozen=True)
class Covariate:
    """A numeric or categorical attribute of each rating, or of its target, course, rater or occasion."""

    name: str
    values: Floats  # per row: a number, or an index into levels; NaN where it is missing
    levels: tuple[str, ...] = ()  # empty for a numeric covariate

    def subset(self, rows: Flags | Ints) -> "Covariate":
        """Return the covariate for `rows`, a mask or indices, with unused levels removed."""
        values = self.values[rows]
        if not self.levels:
            return Covariate(self.name, values)
        is_observed = ~np.isnan(values)
        used_codes, values[is_observed] = _renumber_codes(values[is_observed].astype(np.int64), len(self.levels))
        return Covariate(self.name, values, tuple(self.levels[code] for code in used_codes))


@dataclass(frozen=True)
class ImportOrigin:
    """Metadata that one import contributed, recorded so that removing the import also reverts it."""

    id: str
    checksum: str  # of the imported file; empty if unknown
    ranges: dict[str, tuple[float, float]]  # by item, the lowest and the highest score
    names: dict[str, dict[str, str]]  # by role and label
    teacher_questions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ratings:
    """The ratings table, with one row per rating.

    A sheet about several teachers has a row for each, in which the answers about the course are repeated. A row has
    no answer to any item if its sheet has only unscored answers or comments. `select_scored` removes such rows.
    """

    answers: Ints  # (rating, item): 0 is the worst category, MISSING is no answer
    items: tuple[Item, ...]
    target: Facet
    rater: Facet | None = None
    course: Facet | None = None
    occasion: Facet | None = None
    department: Facet | None = None
    term: Facet | None = None
    source: Facet | None = None
    covariates: tuple[Covariate, ...] = ()
    enrolment: Floats | None = None  # per rating, the number enrolled in its course; NaN if unknown
    term_order: tuple[str, ...] = ()  # earliest first; set if the order cannot be parsed from the term names
    imports: tuple[ImportOrigin, ...] = ()  # earliest first; empty for the ratings of a single file
    import_codes: Ints | None = None  # per rating, an index into imports
    # Per rating; unique per sheet within its import, and never renumbered. If None, each rating is a sheet.
    sheet_numbers: Ints | None = None
    unscored: tuple[Covariate, ...] = ()  # the answers to bipolar, choice, number and background questions
    teacher_questions: tuple[str, ...] = ()  # the questions that a sheet about several teachers answers for each

    @property
    def size(self) -> int:
        return len(self.answers)

    @property
    def facets(self) -> dict[str, Facet]:
        """The facets that are present, by role."""
        return {role: facet for role in ROLES if (facet := getattr(self, role))}

    @property
    def terms_in_time_order(self) -> list[str]:
        """The labels of the terms, earliest first; empty without a term facet."""
        return sort_terms(self.term.labels, self.term_order) if self.term else []

    def get_import_codes(self) -> Ints:
        """Return each rating's index into `imports`, which is 0 for the ratings of a single file."""
        return np.zeros(self.size, dtype=np.int64) if self.import_codes is None else self.import_codes

    def get_sheet_numbers(self) -> Ints:
        """Return `sheet_numbers`, or the row numbers from 1 if it is None."""
        return np.arange(1, self.size + 1) if self.sheet_numbers is None else self.sheet_numbers

    def compute_sheet_keys(self, rows: Flags | Ints | slice = slice(None)) -> Ints:
        """Return an integer for each of `rows` that identifies its sheet among the sheets of all imports."""
        return (self.get_import_codes()[rows].astype(np.int64) << 32) + self.get_sheet_numbers()[rows]

    def compute_sheet_codes(self) -> Ints:
        """Return each rating's sheet index, numbered from 0 in order of first appearance over all imports."""
        keys = self.compute_sheet_keys()
        _keys, first_rows, codes = np.unique(keys, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first_rows))[codes]

    def count_sheets(self, rows: Flags | Ints | slice = slice(None)) -> int:
        """Return the number of sheets among `rows`. A sheet about several teachers counts once."""
        return int(np.count_nonzero(np.diff(np.sort(self.compute_sheet_keys(rows)), prepend=-1)))

    def select_scored(self) -> Self:
        """Return the input of a model: the ratings that answer an item, without sheets and unscored answers."""
        is_answered = (self.answers != MISSING).any(axis=1)
        scored = replace(self, sheet_numbers=None, unscored=(), teacher_questions=())
        return scored if is_answered.all() else scored.subset(is_answered)

    def with_facets(self, facets: dict[str, Facet]) -> Self:
        return replace(self, **facets)  # type: ignore[arg-type]

    def subset(self, rows: Flags | Ints) -> Self:
        """Select ratings by a mask or indices.

        Parameters
        ----------
        rows
            A Boolean mask of shape (rating,), or row indices.

        Returns
        -------
        Ratings
            The selected ratings with all items. Unused facet labels and covariate levels are removed, and the codes
            are renumbered.
        """
        return replace(
            self.with_facets({role: facet.subset(rows) for role, facet in self.facets.items()}),
            answers=self.answers[rows],
            covariates=tuple(covariate.subset(rows) for covariate in self.covariates),
            enrolment=None if self.enrolment is None else self.enrolment[rows],
            import_codes=None if self.import_codes is None else self.import_codes[rows],
            sheet_numbers=None if self.sheet_numbers is None else self.sheet_numbers[rows],
            unscored=tuple(question.subset(rows) for question in self.unscored),
        )

    def compute_scores(self) -> Floats:
        """Return the answers on the questionnaire's scale, shape (rating, item), with NaN for a missing answer."""
        columns = zip(self.items, self.answers.T, strict=True)
        return np.column_stack([np.append(item.scores, np.nan)[column] for item, column in columns])


def _renumber_codes(codes: Ints, level_count: int) -> tuple[list[int], Ints]:
    """Return the sorted distinct values of `codes`, and the index of each element of `codes` among them."""
    is_used = np.bincount(codes, minlength=level_count) > 0
    return np.flatnonzero(is_used).tolist(), (np.cumsum(is_used) - 1)[codes]
