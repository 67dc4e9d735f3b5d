"""List and edit degree programmes."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.directory import names
from raterlens_backend.directory.names import NameChanges, RecordView, SearchQuery
from raterlens_backend.pagination import Listing
from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.record_tables import OfferingProgramme, Programme
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import generate_id


class ProgrammeView(RecordView):
    pass


def list_programmes(store: Store, query: SearchQuery) -> Listing[ProgrammeView]:
    with store.transaction() as session:
        page = names.search_records(names.sort_by_name(session.scalars(select(Programme))), query)
        return Listing(total=page.total, page=page.page, pages=page.pages, rows=_build_views(session, page.rows))


def get_programme(store: Store, programme_id: str) -> ProgrammeView:
    with store.transaction() as session:
        return _build_views(session, [find_row(session, Programme, programme_id)])[0]


def create_programme(store: Store, name: str) -> ProgrammeView:
    with store.transaction() as session:
        lock_directory(session)
        programme = Programme(id=generate_id())
        names.set_record_name(session, programme, name)
        session.add(programme)
    return get_programme(store, programme.id)


def change_programme(store: Store, programme_id: str, changes: NameChanges) -> ProgrammeView:
    with store.transaction() as session:
        lock_directory(session)
        names.apply_name_changes(session, find_row(session, Programme, programme_id), changes)
    return get_programme(store, programme_id)


def join_programmes(store: Store, source_id: str, into_id: str) -> ProgrammeView:
    with store.transaction() as session:
        lock_directory(session)
        names.join_records(session, *names.find_join_pair(session, Programme, source_id, into_id))
    return get_programme(store, into_id)


def _build_views(session: Session, programmes: Sequence[Programme]) -> list[ProgrammeView]:
    described = names.describe_records(session, programmes, OfferingProgramme.programme_id)
    return [ProgrammeView(**fields) for fields in described]
