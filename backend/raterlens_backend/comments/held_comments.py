"""Keep a hidden or edited comment from readers when its file is removed and later imported again.

Only keyed digests are stored. An edited text is not retained either, so such a comment returns as hidden.
"""

import hmac
import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, delete, select, update
from sqlalchemy.orm import Session

from raterlens_backend.storage.bulk import insert_rows
from raterlens_backend.storage.comment_tables import CommentText, HeldComment
from raterlens_backend.storage.record_tables import Person
from raterlens_backend.storage.tables import Deletion, generate_id

CommentRow = Row[*tuple[Any, ...]]


def hold_comments(session: Session, key: str, removed: Sequence[tuple[CommentRow, str]]) -> None:
    """Store the digests, under the HMAC key `key`, of each `removed` pair of a comment and a subject's person id.

    A pair whose person is being erased is skipped.
    """
    person_ids = {person_id for _row, person_id in removed}
    erased_ids = set(session.scalars(select(Deletion.id).where(Deletion.id.in_(person_ids))))
    existing_ids = set(session.scalars(select(Person.id).where(Person.id.in_(person_ids))))
    rows = [
        {"id": generate_id(), "dataset_id": row.dataset_id, "imported_at": row.imported_at}
        | {"person_id": person_id if person_id in existing_ids else None}
        | dict(zip(("text_digest", "context_digest"), _compute_digests(key, row), strict=True))
        for row, person_id in removed
        if person_id not in erased_ids
    ]
    insert_rows(session, HeldComment, rows)


def hide_held_comments(session: Session, key: str, holds: Sequence[HeldComment], added: Sequence[CommentRow]) -> None:
    """Hide the `added` comments that match one of `holds`.

    A hold that matches in term, course and question is deleted, because the comment has the decision again. Any other
    hold remains, and hides every comment with its text, since the term or course may have been corrected.
    """
    digests = {row.id: _compute_digests(key, row) for row in added}
    contexts = {hold.context_digest for hold in holds} & {context for _text, context in digests.values()}
    texts = {hold.text_digest for hold in holds if hold.context_digest not in contexts}
    hidden_ids = [row_id for row_id, (text, context) in digests.items() if text in texts or context in contexts]
    session.execute(update(CommentText), [{"id": row_id, "state": "hidden"} for row_id in hidden_ids])
    session.execute(delete(HeldComment).where(HeldComment.context_digest.in_(contexts)))


def _compute_digests(key: str, row: CommentRow) -> tuple[str, str]:
    """Return the digest of the comment's text, and that of its text, term, course and question."""

    def compute_digest(*context: str | None) -> str:
        message = json.dumps(["comment", row.dataset_id, row.search_text, *context])
        return hmac.digest(key.encode(), message.encode(), "sha256").hex()

    return compute_digest(), compute_digest(row.term_name, row.course, row.question)
