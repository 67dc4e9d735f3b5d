"""Store comments, and synchronize them with the imports, offerings and people of their data set."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, exists, func, insert, select, update
from sqlalchemy.orm import Session

from raterlens.data import Comment, Ratings, normalize_text
from raterlens_backend.comments.flagging import compile_flag_pattern
from raterlens_backend.comments.settings import read_comment_settings
from raterlens_backend.storage.comment_tables import CommentGroup, CommentSubject, CommentText, HeldComment
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records
from raterlens_backend.storage.record_tables import ImportPart, Offering, Target
from raterlens_backend.storage.tables import generate_id
from raterlens_backend.storage.term_records import get_term_ids


class _PartKey(NamedTuple):
    import_id: str
    term_id: str | None
    course: str | None
    person_id: str


class _Part(NamedTuple):
    offering_id: str
    rating_count: int


def update_comments(
    session: Session,
    dataset_id: str,
    ratings: Ratings,
    comments_by_import_id: Mapping[str, Sequence[Comment]] | None = None,
) -> None:
    """Delete the comments whose sheets left the data set, and add those of new imports.

    Call it after `update_records`, in the same transaction. Nothing links a comment to its sheet, so a comment remains
    as long as its import has an `ImportPart` for its offering and one of its subjects; parts outlive expired sheets.
    If only some ratings of a part were replaced, an added comment replaces an earlier one with the same text.

    Parameters
    ----------
    session
        Its transaction must hold the lock of the data set.
    dataset_id
        The data set.
    ratings
        All ratings of the data set after the change.
    comments_by_import_id
        The comments of each added import. Those about nobody with a rating in that import and offering are skipped.
    """
    session.flush()
    added = {key: comments for key, comments in (comments_by_import_id or {}).items() if comments}
    in_dataset = CommentGroup.dataset_id == dataset_id
    if not (added or session.scalar(select(exists().where(in_dataset)))):
        return
    parts = _read_parts(session, dataset_id)
    replaceable_ids, has_removed_subjects = _synchronize_groups(session, dataset_id, parts)
    added_texts = _insert_comments(session, dataset_id, added, parts)
    _delete_repeated_comments(session, replaceable_ids, added_texts)
    is_empty = ~exists().where(CommentText.group_id == CommentGroup.id)
    has_no_subject = ~exists().where(CommentSubject.group_id == CommentGroup.id)
    session.execute(delete(CommentGroup).where(in_dataset, is_empty | has_no_subject))
    if has_removed_subjects:
        delete_unreferenced_records(session)


def count_comments_about(session: Session, person_id: str, offering_ids: Collection[str] | None = None) -> int:
    """Return the number of comments about the person in `offering_ids`, or in all offerings for None."""
    group_ids = select(CommentSubject.group_id).where(_is_subject(person_id, offering_ids))
    return session.scalar(select(func.count()).where(CommentText.group_id.in_(group_ids))) or 0


def reassign_comments(
    session: Session, person_id: str, new_person_id: str, offering_ids: Collection[str] | None = None
) -> None:
    """Make `new_person_id` the subject of the comments about `person_id` in `offering_ids`, or in all for None.

    Call it before `update_comments`, in the transaction that relabels the ratings.
    """
    is_moved = _is_subject(person_id, offering_ids)
    shared_ids = select(CommentSubject.group_id).where(CommentSubject.person_id == new_person_id).correlate(None)
    session.execute(delete(CommentSubject).where(is_moved, CommentSubject.group_id.in_(shared_ids)))
    session.execute(update(CommentSubject).where(is_moved).values(person_id=new_person_id))


def erase_comments_about(session: Session, person_id: str) -> None:
    """Delete the comments that are only about the person, and remove the person from the subjects of the others."""
    is_person = CommentSubject.person_id == person_id
    is_shared = exists().where(CommentSubject.group_id == CommentGroup.id, ~is_person)
    group_ids = select(CommentSubject.group_id).where(is_person)
    session.execute(delete(CommentGroup).where(CommentGroup.id.in_(group_ids), ~is_shared))
    session.execute(delete(CommentSubject).where(is_person))
    session.execute(delete(HeldComment).filter_by(person_id=person_id))


def _is_subject(person_id: str, offering_ids: Collection[str] | None) -> ColumnElement[bool]:
    is_person = CommentSubject.person_id == person_id
    if offering_ids is None:
        return is_person
    group_ids = select(CommentGroup.id).where(CommentGroup.offering_id.in_(offering_ids))
    return is_person & CommentSubject.group_id.in_(group_ids)


def _read_parts(session: Session, dataset_id: str) -> dict[_PartKey, _Part]:
    key_columns = (ImportPart.import_id, Offering.term_id, Offering.course, ImportPart.person_id)
    query = select(*key_columns, Offering.id, ImportPart.rating_count).join_from(ImportPart, Offering)
    rows = session.execute(query.where(Offering.dataset_id == dataset_id))
    return {_PartKey(*row[:4]): _Part(*row[4:]) for row in rows}


def _synchronize_groups(session: Session, dataset_id: str, parts: Mapping[_PartKey, _Part]) -> tuple[set[str], bool]:
    """Delete the subjects without ratings, and move each group to the current offering of its ratings.

    Returns the ids of the groups that have lost ratings, and whether a subject was deleted.
    """
    query = (
        select(
            *CommentGroup.__table__.columns,
            CommentSubject.person_id,
            CommentSubject.rating_count,
            Offering.term_id.label("offering_term_id"),
            Offering.course.label("offering_course"),
        )
        .join_from(CommentGroup, CommentSubject)
        .outerjoin(Offering, Offering.id == CommentGroup.offering_id)
        .where(CommentGroup.dataset_id == dataset_id)
    )
    replaceable_ids, group_changes, subject_changes = set(), {}, []
    removed_group_ids = defaultdict(list)  # by person id
    for row in session.execute(query).all():
        term_id, course = (row.offering_term_id, row.offering_course) if row.offering_id else (row.term_id, row.course)
        part = parts.get(_PartKey(row.import_id, term_id, course, row.person_id))
        if part is None:
            removed_group_ids[row.person_id].append(row.id)
            continue
        if (part.offering_id, term_id, course) != (row.offering_id, row.term_id, row.course):
            group_changes[row.id] = {
                "id": row.id,
                "offering_id": part.offering_id,
                "term_id": term_id,
                "course": course,
            }
        if part.rating_count != row.rating_count:
            subject_changes.append({"group_id": row.id, "person_id": row.person_id, "rating_count": part.rating_count})
        if part.rating_count < row.rating_count:
            replaceable_ids.add(row.id)
    session.execute(update(CommentGroup), list(group_changes.values()))
    session.execute(update(CommentSubject), subject_changes)
    for person_id, group_ids in removed_group_ids.items():
        is_removed = (CommentSubject.person_id == person_id) & CommentSubject.group_id.in_(group_ids)
        session.execute(delete(CommentSubject).where(is_removed))
    return replaceable_ids, bool(removed_group_ids)


def _insert_comments(
    session: Session, dataset_id: str, added: Mapping[str, Sequence[Comment]], parts: Mapping[_PartKey, _Part]
) -> Counter[tuple[str, str, str]]:
    """Insert the comments of `added`, and return the count of each (offering id, question, text)."""
    targets = select(Target.label, Target.person_id).where(Target.dataset_id == dataset_id)
    person_ids = dict(session.execute(targets).all())
    term_ids = get_term_ids(session, dataset_id)
    flag_pattern = compile_flag_pattern(read_comment_settings(session).flag_words)
    texts_by_group = defaultdict(list)
    for import_id, comments in added.items():
        for each in comments:
            texts_by_group[import_id, each.term, each.course, each.question, tuple(each.targets)].append(each.text)
    groups: list[dict[str, Any]] = []
    subjects: list[dict[str, Any]] = []
    rows: list[dict[str, Any]] = []
    counts: Counter[tuple[str, str, str]] = Counter()
    for (import_id, term, course, question, labels), texts in texts_by_group.items():
        term_id = term_ids.get(term or "")
        keys = (_PartKey(import_id, term_id, course, person_ids.get(label, "")) for label in labels)
        subject_parts = {key.person_id: parts[key] for key in keys if key in parts}
        if not subject_parts:
            continue
        group_id, offering_id = generate_id(), next(iter(subject_parts.values())).offering_id
        group = {"id": group_id, "dataset_id": dataset_id, "import_id": import_id, "offering_id": offering_id}
        groups.append(group | {"term_id": term_id, "course": course, "question": question})
        subjects += [
            {"group_id": group_id, "person_id": person_id, "rating_count": part.rating_count}
            for person_id, part in subject_parts.items()
        ]
        rows += _build_comment_rows(group_id, texts, flag_pattern)
        counts.update((offering_id, question, text) for text in texts)
    # The physical order of the rows must not reveal the order of the sheets either.
    rows.sort(key=lambda row: row["id"])
    for table, values in ((CommentGroup, groups), (CommentSubject, subjects), (CommentText, rows)):
        if values:
            session.execute(insert(table), values)
    return counts


def _build_comment_rows(group_id: str, texts: Iterable[str], flag_pattern: re.Pattern[str]) -> Iterator[dict[str, Any]]:
    for text in (text.replace("\0", "") for text in texts):  # PostgreSQL cannot store NUL
        search_text = normalize_text(text).casefold()
        row = {"id": generate_id(), "group_id": group_id, "text": text, "search_text": search_text}
        yield row | {"is_flagged": bool(flag_pattern.search(search_text))}


def _delete_repeated_comments(
    session: Session, group_ids: Collection[str], added_texts: Counter[tuple[str, str, str]]
) -> None:
    """Delete one comment of the groups `group_ids` for each occurrence in `added_texts`."""
    if not (group_ids and added_texts):
        return
    offering_ids = {offering_id for offering_id, _question, _text in added_texts}
    groups = select(CommentGroup.id, CommentGroup.offering_id, CommentGroup.question)
    for group_id, offering_id, question in session.execute(groups).all():
        if group_id not in group_ids or offering_id not in offering_ids:
            continue
        repeated_ids = []
        for comment in session.scalars(select(CommentText).where(CommentText.group_id == group_id)):
            if added_texts[offering_id, question, comment.text] > 0:
                added_texts[offering_id, question, comment.text] -= 1
                repeated_ids.append(comment.id)
        session.execute(delete(CommentText).where(CommentText.id.in_(repeated_ids)))
