"""Small exports and lists for the tests of batches."""

import csv
import zlib

import numpy as np

from raterlens.batches import BatchAnswers, Records, expand_files, review_batch

ITEMS = ["The course is well organised.", "The teacher explains well.", "I learned a lot in this course."]
EXPORT_COLUMNS = "teacher,department,course,term"
SHEET_COUNT = 12  # per offering
FIRST, SECOND, THIRD = "WS 24/25", "SoSe 2025", "WS 25/26"
STAFF = [
    ("S1", "Ada Quill", "Law"),
    ("S2", "Jörg Müller", "Law"),
    ("S3", "Kim Lund", "Law"),
    ("S4", "Kim Lund", "Art"),
    ("S5", "Clara Meier", "Art"),
]


def write_rows(path, header, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as stream:
        csv.writer(stream, **dialect).writerows([header.split(","), *rows])
    return path


class Office:
    """Writes files to `directory`, and keeps the records of the batches that it imports."""

    def __init__(self, directory):
        self.directory, self.records = directory, Records()

    def write_export(self, offerings, columns=EXPORT_COLUMNS, name=None, seed=0, comment=None):
        """Write `SHEET_COUNT` sheets per offering. Each comment is its offering's values, unless `comment` is given."""
        rng = np.random.default_rng([seed, zlib.crc32(repr(offerings).encode())])
        rows = []
        for offering in offerings:
            levels = rng.permutation(np.arange(SHEET_COUNT) % 5 + 1)
            answers = np.clip(levels[:, None] + rng.integers(-1, 2, (SHEET_COUNT, len(ITEMS))), 1, 5)
            text = comment or "About " + " in ".join(offering)
            rows += [[*offering, *sheet, text * (index == 0)] for index, sheet in enumerate(answers.tolist())]
        return write_rows(self._create_path(name), ",".join([columns, *ITEMS, "Comments"]), rows)

    def write_list(self, rows=STAFF, columns="staff id,name,department"):
        return write_rows(self._create_path(), columns, rows)

    def review_files(self, paths, choices=None, **fields):
        answers = BatchAnswers(choices={"direction": "highest", **(choices or {})}, **fields)
        return review_batch(expand_files(paths, self.directory / "members"), self.records.to_known_records(), answers)

    def import_files(self, paths, *label_starts, **fields):
        """Import `paths`, answering the open questions in order by the choices that start with `label_starts`."""
        choices = {}
        for start in label_starts:
            question = self.review_files(paths, choices, **fields).review.open_questions[0]
            choices[question.id] = next(choice.id for choice in question.choices if choice.label.startswith(start))
        result = self.review_files(paths, choices, **fields)
        assert result.review.open_questions == []
        assert [problem for part in (result.review, *result.review.files) for problem in part.problems] == []
        self.records = self.records.add_batch(result.imported)
        return result

    def get_targets(self):
        """Return the target label by course and term."""
        ratings = self.records.ratings
        facets = (ratings.course, ratings.term, ratings.target)
        rows = zip(*(np.array(facet.labels)[facet.codes].tolist() for facet in facets), strict=True)
        return {(course, term): target for course, term, target in rows}

    def _create_path(self, name=None):
        return self.directory / (name or f"{len(list(self.directory.iterdir()))}.csv")
