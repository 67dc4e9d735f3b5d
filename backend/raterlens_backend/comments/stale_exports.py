"""Delete the office's rendered PDFs when the comments that readers may get have changed."""

from sqlalchemy import ColumnElement, delete, exists
from sqlalchemy.orm import Session

from raterlens_backend.storage.comment_tables import CommentText
from raterlens_backend.storage.release_tables import ReleasedCommentGroup
from raterlens_backend.storage.tables import Job


def delete_stale_exports(session: Session, *conditions: ColumnElement[bool]) -> None:
    """Delete the export jobs of each release that shows a comment satisfying `conditions`.

    This cancels running jobs, and no file is served without its job. The sweeper deletes the files.
    """
    is_linked = ReleasedCommentGroup.group_id == CommentText.group_id
    shows_comment = exists().where(ReleasedCommentGroup.release_id == Job.release_id, is_linked, *conditions)
    statement = delete(Job).where(Job.release_id.is_not(None), shows_comment)
    session.execute(statement, execution_options={"synchronize_session": False})
