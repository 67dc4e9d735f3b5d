"""The review screen of a batch: the remarks that it shows, and the conversion of its fields to answers."""

from collections import defaultdict
from collections.abc import Mapping

from raterlens.batches import BatchAnswers, BatchReview, FileAnswers
from raterlens.language import _
from raterlens.number_formats import format_number
from raterlens_backend.batches.documents import BatchDestination
from raterlens_backend.batches.lifecycle import BatchView
from raterlens_backend.datasets.uploads import ReadOptions
from raterlens_backend.web.forms.questionnaire_form import parse_questionnaire_edits


def parse_batch_answers(fields: Mapping[str, str], review: BatchReview, earlier: BatchAnswers) -> BatchAnswers:
    """Return `earlier` updated by the `fields` of the screen that showed `review`."""
    choices = dict(earlier.choices)
    for question in review.questions:
        # An answer that follows from another one is not stored, so that it still follows when that one is changed.
        if (choice := fields.get(f"choice-{question.id}")) and choice != question.answer:
            choices[question.id] = choice
    files = {file.id: _parse_file_answers(fields, file.id, earlier.files.get(file.id)) for file in review.files}
    update = {
        "choices": choices,
        "files": files,
        "excluded_files": [file.id for file in review.files if f"exclude-{file.id}" in fields],
        "questionnaires": parse_questionnaire_edits(fields, earlier.questionnaires),
    }
    return earlier.model_copy(update=update)


def parse_destination(fields: Mapping[str, str], batch: BatchView) -> BatchDestination | None:
    """Return the destination in `fields`, or None if it is the one that the screen showed."""
    if "dataset_id" not in fields:
        return None
    dataset_id = fields["dataset_id"] or None
    destination = BatchDestination(dataset_id=dataset_id, name="" if dataset_id else fields.get("name", ""))
    return None if destination == (batch.destination or BatchDestination(dataset_id=batch.dataset_id)) else destination


def group_remarks(review: BatchReview) -> dict[str, list[str]]:
    """Return the names of the files by remark, which is a warning or a group of rows that are left out."""
    names: dict[str, list[str]] = defaultdict(list)
    for file in review.files:
        left_out = [
            _("Rows left out ({reason}): {count}").format(reason=rows.reason, count=format_number(rows.count))
            for rows in (file.report.rows.left_out if file.report else [])
            if rows.reason != _("header")
        ]
        for text in dict.fromkeys([*left_out, *file.warnings]):
            names[text].append(file.name)
    return names


def _parse_file_answers(fields: Mapping[str, str], file_id: str, earlier: FileAnswers | None) -> FileAnswers:
    """Return `earlier` updated by the file's fields. A blank field resets its value, and a missing one keeps it."""

    def get_values(*names: str) -> dict[str, str | None]:
        return {name: fields[key].strip() or None for name in names if (key := f"{name}-{file_id}") in fields}

    earlier, read_options = earlier or FileAnswers(), get_values("encoding", "sheet")
    ReadOptions.model_validate(read_options)
    mapping = {name: value for name, value in earlier.mapping.items() if name not in read_options}
    mapping |= {name: value for name, value in read_options.items() if value}
    return FileAnswers.model_validate(dict(earlier) | get_values("kind", "term") | {"mapping": mapping})
