"""The table of released reports that a split has left with several people's results."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from raterlens_backend.storage.tables import Base


class SharedReport(Base):
    """One of the people whose results a released report combines. No teacher reads such a report.

    The row is retained as long as the release exists or `opened_reports` has the report.
    """

    __tablename__ = "shared_reports"

    release_id: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    person_id: Mapped[str] = mapped_column(ForeignKey("people.id"), primary_key=True, index=True)
