"""Collect a person's reports from the current releases of all terms."""

from collections.abc import Container

from pydantic import Field
from sqlalchemy import select

from raterlens.presentation import Reply
from raterlens.publication import CourseReport, Dossier, TermMetadata, build_dossier
from raterlens_backend.publications.corrections import get_course_key
from raterlens_backend.publications.openings import ReportNotFoundError
from raterlens_backend.publications.report_annotations import ReplyView, read_replies
from raterlens_backend.publications.term_reports import list_term_reports
from raterlens_backend.storage.release_tables import Release, ReleaseTarget
from raterlens_backend.storage.store import Store
from raterlens_backend.viewers import Viewer


class DossierReply(ReplyView):
    release_id: str
    target: str
    course: str = Field(description="Empty if the ratings have no courses")


class PersonDossier(Dossier):
    person_id: str
    release_ids: list[str] = Field(description="The release of each of `terms`")
    replies: list[DossierReply]

    def get_release_id(self, about: TermMetadata) -> str:
        """Return the id of the release whose metadata is `about`, which must be that of one of `terms`."""
        return next(key for key, term in zip(self.release_ids, self.terms, strict=True) if term.about is about)

    def get_reply(self, about: TermMetadata, report: CourseReport) -> Reply | None:
        key = (self.get_release_id(about), *get_course_key(report))
        matches = (each for each in self.replies if (each.release_id, each.target, each.course) == key)
        return next((Reply(each.text, each.written_at, each.is_outdated) for each in matches), None)


def read_dossier(
    store: Store, viewer: Viewer, person_id: str, report_keys: Container[tuple[str, str]] | None = None
) -> PersonDossier:
    """Return those of the person's reports that `viewer` may read now, and record them as opened.

    Unless `report_keys` is None, only the reports with these pairs of release id and label are included.
    It needs no sheet and no evaluation. Raises ReportNotFoundError if there is none.
    """
    with store.transaction() as session:
        query = select(ReleaseTarget.release_id, ReleaseTarget.label).filter_by(person_id=person_id)
        links = session.execute(query.order_by(ReleaseTarget.label)).all()
    links = [link for link in links if report_keys is None or tuple(link) in report_keys]
    releases = list_term_reports(store, viewer, Release.id.in_({link.release_id for link in links}))[::-1]
    pairs = []
    for release in releases:
        labels = [label for key, label in links if key == release.id and label in release.target_departments]
        pairs += [(release.about, teacher) for teacher in release.read_teachers(labels)]
    if not pairs:
        raise ReportNotFoundError
    terms = build_dossier(pairs, dict.fromkeys(filter(None, (release.about.term for release in releases)))).terms
    release_ids = [next(release.id for release in releases if release.about is term.about) for term in terms]
    with store.transaction() as session:
        replies = [
            DossierReply(**dict(reply), release_id=release_id, target=label, course=course)
            for release_id, term in zip(release_ids, terms, strict=True)
            for (label, course), reply in read_replies(session, release_id, [term.report.name]).items()
        ]
    return PersonDossier(terms=terms, person_id=person_id, release_ids=release_ids, replies=replies)
