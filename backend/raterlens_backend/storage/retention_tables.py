"""The table of retention periods."""

from sqlalchemy.orm import Mapped

from raterlens_backend.storage.tables import Entity


class Retention(Entity):
    """The institution's retention periods in months, where None is unlimited. The table has at most one row."""

    __tablename__ = "retention"

    comment_months: Mapped[int | None]
    sheet_months: Mapped[int | None]
    release_months: Mapped[int | None]
