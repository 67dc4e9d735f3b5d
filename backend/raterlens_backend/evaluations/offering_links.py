"""Link the labels of a data set's ratings to the directory's offerings and people."""

from collections.abc import Collection

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from raterlens_backend.storage.record_tables import DatasetTerm, Offering, OfferingTeacher, Target

LABEL_COLUMNS = ["term", "course", "target"]


def load_offering_links(session: Session, dataset_id: str, term_labels: Collection[str]) -> pd.DataFrame:
    """Return a row per rated offering and teacher, with LABEL_COLUMNS, `offering_id` and `person_id`.

    An empty `term_labels` selects all offerings. The label of a role that the data set lacks is None.
    """
    query = (
        select(DatasetTerm.label, Offering.course, Target.label, Offering.id, Target.person_id)
        .select_from(Offering)
        .join(OfferingTeacher)
        .join(Target, (Target.person_id == OfferingTeacher.person_id) & (Target.dataset_id == dataset_id))
        .outerjoin(DatasetTerm, (DatasetTerm.term_id == Offering.term_id) & (DatasetTerm.dataset_id == dataset_id))
        .where(Offering.dataset_id == dataset_id, OfferingTeacher.has_ratings)
    )
    if term_labels:
        query = query.where(DatasetTerm.label.in_(term_labels))
    rows = session.connection().execute(query).all()
    links = pd.DataFrame(rows, columns=[*LABEL_COLUMNS, "offering_id", "person_id"], dtype=object)
    return links.drop_duplicates(LABEL_COLUMNS)
