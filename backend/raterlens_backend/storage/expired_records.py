"""Synchronize the directory with a data set that has no ratings, because all of its sheets have expired."""

from collections import defaultdict

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from raterlens_backend.storage.name_records import lock_directory
from raterlens_backend.storage.offering_rows import load_offerings, save_offerings
from raterlens_backend.storage.record_cleanup import delete_unreferenced_records
from raterlens_backend.storage.record_tables import DatasetDepartment, DatasetTerm, ImportPart, Offering, Target
from raterlens_backend.storage.tables import Import


def update_expired_records(session: Session, dataset_id: str) -> None:
    """Restrict the data set's offerings and label links to those of its remaining import parts.

    The transaction must hold the lock of the data set.
    """
    lock_directory(session)
    parts = select(ImportPart).join(Import).where(Import.dataset_id == dataset_id)
    sheet_counts: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by offering id and import id
    teacher_ids = defaultdict(set)
    for part in session.scalars(parts):
        sheet_counts[part.offering_id][part.import_id] = part.sheet_count
        teacher_ids[part.offering_id].add(part.person_id)
    in_dataset = Offering.dataset_id == dataset_id
    offerings = load_offerings(session, in_dataset)
    for offering in offerings:
        offering.sheet_count = sum(sheet_counts[offering.id].values())
        offering.rated_teacher_ids = frozenset(teacher_ids[offering.id])
        if not offering.rated_teacher_ids:
            offering.detach()
    save_offerings(session, offerings)
    for table, is_used in (
        (Target, Target.person_id.in_(parts.with_only_columns(ImportPart.person_id))),
        (DatasetTerm, select(Offering.id).where(in_dataset, Offering.term_id == DatasetTerm.term_id).exists()),
        (
            DatasetDepartment,
            select(Offering.id).where(in_dataset, Offering.department_id == DatasetDepartment.department_id).exists(),
        ),
    ):
        session.execute(delete(table).filter_by(dataset_id=dataset_id).where(~is_used))
    delete_unreferenced_records(session)
