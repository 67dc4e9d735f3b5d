"""Tables of the questionnaires and questions of data sets. questionnaire_records.py derives them from the imports."""

from sqlalchemy import JSON, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from raterlens_backend.storage.tables import Base, Entity, Json


class QuestionnaireRow(Entity):
    __tablename__ = "questionnaires"

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"), index=True)
    name: Mapped[str]
    is_for_teams: Mapped[bool]


class VersionRow(Entity):
    """A set of questions that a questionnaire has had. The row exists as long as an import has that set."""

    __tablename__ = "questionnaire_versions"

    questionnaire_id: Mapped[str] = mapped_column(ForeignKey("questionnaires.id", ondelete="CASCADE"), index=True)
    number: Mapped[int]  # from 1; may have gaps


class ImportVersion(Base):
    __tablename__ = "import_versions"

    import_id: Mapped[str] = mapped_column(ForeignKey("imports.id", ondelete="CASCADE"), primary_key=True)
    version_id: Mapped[str] = mapped_column(ForeignKey("questionnaire_versions.id", ondelete="CASCADE"), index=True)


class QuestionRow(Entity):
    """A question of a data set, with the fields of `raterlens.questionnaires.Question`."""

    __tablename__ = "questions"
    __table_args__ = (UniqueConstraint("dataset_id", "position"),)

    dataset_id: Mapped[str] = mapped_column(ForeignKey("datasets.id", ondelete="CASCADE"))
    position: Mapped[int]  # sort key, in order of first use; may have gaps
    name: Mapped[str]
    text: Mapped[str]
    kind: Mapped[str]
    about: Mapped[str]
    labels: Mapped[list[str]] = mapped_column(JSON)
    scale: Mapped[str | None]  # as in `Dataset.facts`
    scale_range: Mapped[list[int] | None] = mapped_column(JSON(none_as_null=True))
    is_reversed: Mapped[bool]
    is_per_teacher: Mapped[bool]
    headers: Mapped[list[str]] = mapped_column(JSON)
    edits: Mapped[Json] = mapped_column(default=dict)  # by field, the values that no import may change


class VersionQuestion(Base):
    __tablename__ = "version_questions"

    version_id: Mapped[str] = mapped_column(
        ForeignKey("questionnaire_versions.id", ondelete="CASCADE"), primary_key=True
    )
    question_id: Mapped[str] = mapped_column(
        ForeignKey("questions.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    position: Mapped[int]  # index within the version
