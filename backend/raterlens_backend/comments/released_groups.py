"""Keep a release's comments when a corrected export replaces them with copies."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import ColumnElement, insert, select, update
from sqlalchemy.orm import Session

from raterlens_backend.storage.bulk import insert_rows
from raterlens_backend.storage.comment_tables import CommentGroup, CommentSubject, CommentText
from raterlens_backend.storage.release_tables import ReleasedCommentGroup
from raterlens_backend.storage.tables import generate_id
from raterlens_backend.storage.term_records import get_term_ids


class _Comment(NamedTuple):
    group_id: str
    match_key: Hashable  # the term, course, question, subjects and text


@contextmanager
def preserve_released_comments(session: Session, dataset_id: str, terms: Collection[str | None]) -> Iterator[None]:
    """Link each comment that the block adds to the releases of an equal comment that the block deletes.

    `terms` are the term labels of the added comments. Added comments without such a predecessor stay unlinked, because
    they may be those of a few late sheets. The session must hold the lock of the data set.
    """
    term_ids = [term_id for label, term_id in get_term_ids(session, dataset_id).items() if label in terms]
    in_scope = (CommentGroup.dataset_id == dataset_id) & (
        CommentGroup.term_id.in_(term_ids) | CommentGroup.term_id.is_(None)
    )
    release_ids = defaultdict(list)  # by group id
    for link in session.execute(select(ReleasedCommentGroup.__table__).join(CommentGroup).where(in_scope)):
        release_ids[link.group_id].append(link.release_id)
    before = _read_comments(session, in_scope) if terms and release_ids else {}
    yield
    if not before:
        return
    after = _read_comments(session, in_scope)
    predecessors = defaultdict(list)  # the group ids of the deleted, released comments, by match key
    for comment_id, comment in before.items():
        if comment_id not in after and comment.group_id in release_ids:
            predecessors[comment.match_key].append(comment.group_id)
    partitions: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for comment_id, comment in after.items():
        if comment_id not in before:
            candidates = predecessors[comment.match_key]
            partitions[comment.group_id][candidates.pop() if candidates else None].append(comment_id)
    links = []
    for group_id, partition in partitions.items():
        # Releases link whole groups, so each part but the first becomes a group of its own.
        for index, (predecessor_id, comment_ids) in enumerate(partition.items()):
            part_id = _split_group(session, group_id, comment_ids) if index else group_id
            links += [{"release_id": key, "group_id": part_id} for key in release_ids.get(predecessor_id, ())]
    insert_rows(session, ReleasedCommentGroup, links)


def _read_comments(session: Session, in_scope: ColumnElement[bool]) -> dict[str, _Comment]:
    """Return the comments of the groups that satisfy `in_scope`, by id."""
    subject_ids = defaultdict(set)
    for subject in session.execute(select(CommentSubject.__table__).join(CommentGroup).where(in_scope)):
        subject_ids[subject.group_id].add(subject.person_id)
    key_columns = (CommentGroup.term_id, CommentGroup.course, CommentGroup.question, CommentText.search_text)
    query = select(CommentText.id, CommentText.group_id, *key_columns).join_from(CommentText, CommentGroup)
    return {
        comment_id: _Comment(group_id, (*key, frozenset(subject_ids[group_id])))
        for comment_id, group_id, *key in session.execute(query.where(in_scope))
    }


def _split_group(session: Session, group_id: str, comment_ids: Collection[str]) -> str:
    """Move `comment_ids` to a new copy of the group `group_id`, and return the id of the copy."""
    copy_id = generate_id()
    for table, column in ((CommentGroup, "id"), (CommentSubject, "group_id")):
        rows = session.execute(select(table.__table__).filter_by(**{column: group_id}))
        session.execute(insert(table), [row._asdict() | {column: copy_id} for row in rows])
    session.execute(update(CommentText), [{"id": key, "group_id": copy_id} for key in comment_ids])
    return copy_id
