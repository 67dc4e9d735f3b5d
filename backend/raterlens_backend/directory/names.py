"""What departments, terms and programmes share: a unique name, other spellings, and deletion if unused."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints
from sqlalchemy import func, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from raterlens.data import NOT_GIVEN, get_natural_sort_key, normalize_name, normalize_text, quote_text
from raterlens.errors import InputError
from raterlens.language import _
from raterlens_backend.errors import ConflictError
from raterlens_backend.pagination import Listing, ListPaging, paginate_items
from raterlens_backend.storage.name_records import get_ids_by_spelling, lock_directory
from raterlens_backend.storage.record_cleanup import build_reference_check, move_references
from raterlens_backend.storage.record_tables import NamedRecord, Term
from raterlens_backend.storage.store import Store, find_row
from raterlens_backend.storage.tables import ID_PATTERN
from raterlens_backend.storage.term_records import list_term_rows

RecordT = TypeVar("RecordT", bound=NamedRecord)
MAX_TEXT_LENGTH = 200


def _check_name(name: str) -> str:
    if not name or name == NOT_GIVEN:
        raise ValueError(_("a name must not be blank"))
    return name


Text = Annotated[
    str, StringConstraints(max_length=MAX_TEXT_LENGTH, pattern=r"^[\P{Cc}\s]*$"), AfterValidator(normalize_text)
]
Name = Annotated[Text, AfterValidator(_check_name)]
RecordId = Annotated[str, StringConstraints(pattern=ID_PATTERN)]


class Reference(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str


class RecordView(Reference):
    spellings: list[str] = Field(description="Other names that files may use")
    offering_count: int
    is_deletable: bool = Field(description="Whether nothing refers to it")


class NameInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name


class NameChanges(BaseModel):
    """Changes to a department, term or programme. An omitted field stays as it is."""

    model_config = ConfigDict(extra="forbid")

    name: Name | None = Field(None, description="The previous name becomes a spelling")
    removed_spellings: list[str] = []


class JoinInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    into_id: RecordId = Field(description="The entry that remains. The other's name becomes one of its spellings")


class SearchQuery(ListPaging):
    search: str = Field("", description="Words that must all occur, in any case")


def search_records(records: Sequence[RecordT], query: SearchQuery) -> Listing[Any]:
    """Return one page of the `records` whose name and spellings contain each word of `query.search`."""
    words = normalize_name(query.search).split()
    texts = (normalize_name(" ".join([record.name, *record.spellings])) for record in records)
    matches = [record for record, text in zip(records, texts, strict=True) if all(word in text for word in words)]
    return paginate_items(matches, query)


def sort_by_name(records: Iterable[RecordT]) -> list[RecordT]:
    return sorted(records, key=lambda record: (get_natural_sort_key(record.name), record.name))


def list_choices(store: Store, table: type[NamedRecord]) -> list[Reference]:
    """Return all rows of `table`: terms latest first, and others by name."""
    with store.transaction() as session:
        records = list_term_rows(session)[::-1] if table is Term else sort_by_name(session.scalars(select(table)))
        return [Reference.model_validate(record) for record in records]


def count_rows(session: Session, column: InstrumentedAttribute[Any], records: Sequence[NamedRecord]) -> Counter[str]:
    """Return the number of rows whose foreign key `column` refers to each of `records`, by record id."""
    counts = select(column, func.count()).where(column.in_([record.id for record in records])).group_by(column)
    return Counter(dict(session.execute(counts).all()))


def describe_records(
    session: Session, records: Sequence[NamedRecord], offering_column: InstrumentedAttribute[Any]
) -> list[dict[str, Any]]:
    """Return the fields of `RecordView` for each of `records`. `offering_column` links an offering to a record."""
    if not records:
        return []
    table, counts = type(records[0]), count_rows(session, offering_column, records)
    is_requested = table.id.in_([record.id for record in records])
    used_ids = set(session.scalars(select(table.id).where(is_requested, build_reference_check(table))))
    return [
        {"id": record.id, "name": record.name, "spellings": record.spellings}
        | {"offering_count": counts[record.id], "is_deletable": record.id not in used_ids}
        for record in records
    ]


def apply_name_changes(session: Session, record: NamedRecord, changes: NameChanges) -> None:
    record.spellings = [spelling for spelling in record.spellings if spelling not in changes.removed_spellings]
    if changes.name and changes.name != record.name:
        set_record_name(session, record, changes.name)


def set_record_name(session: Session, record: NamedRecord, name: str) -> None:
    """Name `record` and mark it as listed. Its previous name becomes a spelling, so that later files still find it.

    Raises ConflictError if another row has `name` as its name or as a spelling.
    """
    owner_id = get_ids_by_spelling(session, type(record)).get(name, record.id)
    if owner_id != record.id:
        message = _("{name} is already a name of {other}. Choose another name, or join the two.")
        other = find_row(session, type(record), owner_id).name
        raise ConflictError(message.format(name=quote_text(name), other=quote_text(other)))
    spellings = [*(record.spellings or ()), *filter(None, [record.name])]
    record.name, record.is_listed = name, True
    record.spellings = [spelling for spelling in spellings if spelling != name]


def find_join_pair(session: Session, table: type[RecordT], source_id: str, into_id: str) -> tuple[RecordT, RecordT]:
    """Return the rows `source_id` and `into_id`. Raise InputError if they are the same."""
    pair = find_row(session, table, source_id), find_row(session, table, into_id)
    if source_id == into_id:
        raise InputError(_("An entry cannot be joined with itself."))
    return pair


def join_records(session: Session, source: RecordT, into: RecordT) -> None:
    """Delete `source`, giving its names and everything that refers to it to `into`."""
    into.spellings, into.is_listed = [*into.spellings, source.name, *source.spellings], True
    session.flush()
    move_references(session, type(source), source.id, into.id)
    session.delete(source)
    session.flush()


def delete_record(store: Store, table: type[NamedRecord], record_id: str) -> None:
    """Delete the row `record_id` of `table`. Raise ConflictError if anything refers to it."""
    with store.transaction() as session:
        lock_directory(session)
        record = find_row(session, table, record_id)
        if session.scalar(select(table.id).where(table.id == record_id, build_reference_check(table))):
            message = _("{name} is still in use, so it cannot be deleted. It can be joined with another entry.")
            raise ConflictError(message.format(name=quote_text(record.name)))
        session.delete(record)
