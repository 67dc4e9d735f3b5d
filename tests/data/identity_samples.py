"""A helper class for the tests of target, term and occasion identity."""

import csv
import io

import pytest

from raterlens.data import ImportFailed, Mapping, read_ratings
from tests.data.samples import write_file

ROLE_COLUMNS = ("course", "department", "term")


class IdentitySample:
    """A CSV file with three ratings per entry of `rows`, and its mapping. Columns in `ROLE_COLUMNS` are mapped."""

    def __init__(self, directory, header, rows, known=None, **fields):
        columns = header.split(",")
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow([*columns, "q1", "q2"])
        for row in rows:
            cells = [row] if isinstance(row, str) else row
            writer.writerows([*cells, *answers] for answers in ((1, 2), (3, 4), (5, 5)))
        self.path = write_file(directory, text.getvalue(), f"{len(list(directory.iterdir()))}.csv")
        roles = {role: role for role in ROLE_COLUMNS if role in columns}
        self.mapping = Mapping.parse({"target": columns[0], "items": ["q1", "q2"], **roles, **fields})
        self.known = known

    def import_ratings(self):
        return read_ratings(self.path, self.mapping, known=self.known).ratings

    def get_problems(self):
        with pytest.raises(ImportFailed) as failure:
            self.import_ratings()
        return failure.value.problems

    def answer_question(self, label):
        """Of the first question's choices, apply the one whose label starts with `label` to the mapping."""
        choices = self.get_problems()[0].question.choices
        [choice] = [choice for choice in choices if choice.label.startswith(label)]
        self.mapping = self.mapping.changed(choice.change)
        return self

    def get_labels(self, role="target"):
        """Return the imported `role` label for each entry of `rows`."""
        facet = self.import_ratings().facets[role]
        return [facet.labels[code] for code in facet.codes[::3]]
