"""Keep review decisions when a corrected export replaces the comments of an earlier one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from raterlens_backend.comments.held_comments import CommentRow, hide_held_comments, hold_comments
from raterlens_backend.storage.comment_tables import CommentGroup, CommentSubject, CommentText, HeldComment
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.record_tables import Term
from raterlens_backend.storage.store import Store
from raterlens_backend.storage.tables import Import

# In order of precedence. The second key matches a comment whose term, course or question was corrected.
MATCH_KEYS: tuple[Callable[[CommentRow], Hashable], ...] = (
    lambda row: (row.dataset_id, row.search_text, row.term_id, row.course, row.question),
    lambda row: (row.dataset_id, row.search_text),
)
IS_RESTRICTED = (CommentText.state == "hidden") | CommentText.edited_text.is_not(None)


@contextmanager
def preserve_review_decisions(store: Store, session: Session, dataset_ids: Collection[str]) -> Iterator[None]:
    """Give each comment that the block adds the decision of a comment with the same text that the block deletes.

    A hidden or edited comment without such a successor is held for later imports (see held_comments.py).
    Texts are compared without regard to case and whitespace. The session must hold the locks of `dataset_ids`.
    """
    lock_directory(session)  # excludes decisions that would come too late to be copied
    in_datasets = CommentGroup.dataset_id.in_(dataset_ids)
    query = (
        select(CommentText.id, CommentText.search_text, CommentText.state, CommentText.edited_text)
        .add_columns(CommentGroup.dataset_id, CommentGroup.term_id, CommentGroup.course, CommentGroup.question)
        .add_columns(Term.name.label("term_name"), Import.created_at.label("imported_at"))
        .join_from(CommentText, CommentGroup)
        .join(Import, Import.id == CommentGroup.import_id)
        .outerjoin(Term, Term.id == CommentGroup.term_id)
        .where(in_datasets)
    )
    decided_query = query.where((CommentText.state != "unreviewed") | IS_RESTRICTED)
    decided = session.execute(decided_query).all()
    subject_query = select(CommentText.id, CommentSubject.person_id).join_from(CommentText, CommentGroup)
    subjects = session.execute(subject_query.join(CommentSubject).where(in_datasets, IS_RESTRICTED)).all()
    import_ids = session.scalars(select(CommentGroup.import_id).where(in_datasets).distinct()).all()
    yield
    remaining_ids = set(session.scalars(decided_query)) if decided else set()
    deleted = {row.id: row for row in decided if row.id not in remaining_ids}
    holds = session.scalars(select(HeldComment).where(HeldComment.dataset_id.in_(dataset_ids))).all()
    if not (deleted or holds):
        return
    added = {row.id: row for row in session.execute(query.where(CommentGroup.import_id.not_in(import_ids)))}
    changes = []
    for old, new in _match_comments(list(deleted.values()), list(added.values())):
        changes.append({"id": new.id, "state": old.state, "edited_text": old.edited_text})
        del deleted[old.id], added[new.id]
    session.execute(update(CommentText), changes)
    key = store.directory.get_key("pseudonyms")
    if holds:
        hide_held_comments(session, key, holds, list(added.values()))
    hold_comments(session, key, [(deleted[row.id], row.person_id) for row in subjects if row.id in deleted])


def _match_comments(
    deleted: Sequence[CommentRow], added: Sequence[CommentRow]
) -> Iterator[tuple[CommentRow, CommentRow]]:
    """Yield pairs of a `deleted` comment and the `added` one that replaces it, using each at most once."""
    # If fewer copies of a text remain, the most restrictive decisions are kept.
    deleted = sorted(deleted, key=lambda row: (row.state != "hidden", row.edited_text is None))
    for get_key in MATCH_KEYS:
        candidates = defaultdict(list)
        for row in added:
            candidates[get_key(row)].append(row)
        unmatched = []
        for row in deleted:
            if matches := candidates.get(get_key(row)):
                yield row, matches.pop()
            else:
                unmatched.append(row)
        deleted, added = unmatched, [row for rows in candidates.values() for row in rows]
