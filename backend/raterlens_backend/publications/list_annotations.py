"""Add the follow-up entries and the marks of replies to a dean's list, in its API rows, page and files."""

from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import select

from raterlens.presentation import FollowUpStatus
from raterlens.publication import OfferingOutline
from raterlens_backend.publications.corrections import get_course_key
from raterlens_backend.publications.follow_ups import FollowUpView, get_status_labels, read_follow_ups
from raterlens_backend.publications.term_reports import TermReports
from raterlens_backend.storage.sharing_tables import ReportReply
from raterlens_backend.storage.store import Store


class ListedOffering(OfferingOutline):
    has_reply: bool
    follow_up_entry: FollowUpView | None = Field(description="None unless it is on the follow-up list")


class ListAnnotations:
    """The annotations of `outlines`, which come from `TermReports.list_outlines`."""

    def __init__(self, store: Store, released: TermReports, outlines: Sequence[OfferingOutline]) -> None:
        self.follow_ups = read_follow_ups(store, released, outlines)
        query = select(ReportReply.label, ReportReply.course).filter_by(release_id=released.id)
        with store.transaction() as session:
            self._reply_keys = {(label, course) for label, course in session.execute(query)}

    def has_reply(self, outline: OfferingOutline) -> bool:
        return get_course_key(outline) in self._reply_keys

    def get_status(self, outline: OfferingOutline, link: str = "") -> FollowUpStatus | None:
        """Return the offering's status in the current language, with the URL `link`, or None if it has no entry."""
        if entry := self.follow_ups.get(get_course_key(outline)):
            label = get_status_labels()[entry.status]
            note = " ".join(entry.note.split())  # line breaks could make a row taller than a page
            return FollowUpStatus(label, note, entry.changed_by, entry.changed_at, link)
        return None

    def build_row(self, outline: OfferingOutline) -> ListedOffering:
        entry = self.follow_ups.get(get_course_key(outline))
        return ListedOffering(**dict(outline), has_reply=self.has_reply(outline), follow_up_entry=entry)
