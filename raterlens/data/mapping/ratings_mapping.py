"""The mapping of a ratings file: the complete configuration needed to repeat an import."""
# ruff: noqa: RUF012 (pydantic copies the defaults)

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from raterlens.data.limits import MAX_ITEMS
from raterlens.data.mapping.answer_mapping import ItemOptions as ItemOptions
from raterlens.data.mapping.identity_mapping import IdentityMapping
from raterlens.data.mapping.question_mapping import QuestionMapping
from raterlens.data.mapping.table_mapping import ADDITIVE, Separator as Separator
from raterlens.data.ratings import ROLES
from raterlens.language import _

# Version 2 only adds fields, so version 1 is accepted as version 2.
FormatVersion = Annotated[Literal[2], BeforeValidator(lambda version: 2 if version == 1 else version)]


class Mapping(IdentityMapping, QuestionMapping):
    """The column roles and answer coding of a ratings file.

    Column names are matched regardless of case and of leading, trailing or repeated whitespace. Specify either `items`
    (wide format), `item_column` and `score_column` (long format), or `rater_columns`. Ids are text, so 007 is not 7.
    """

    format_version: FormatVersion = 2  # type: ignore[assignment]
    """The version of this format. It may be left out."""
    rater: str | None = None
    """The column that says who rated; None for an anonymous survey."""
    course: str | None = None
    """The column of the course. A blank cell becomes "(not given)", as in the other groupings."""
    occasion: str | None = None
    """The column of the lesson or task."""
    department: str | None = None
    """The column of the target's department."""
    term: str | None = None
    """The column of the term."""
    source: str | None = None
    """The column of the kind of rater, such as observer or student.

    Sources never share raters. A source may leave the rater or the occasion blank in all its rows.
    """
    enrolment: str | None = None
    """The column of the number enrolled in the course. 0 and blank mean unknown."""
    course_title: str | None = None
    """The column of the course's title."""
    course_type: str | None = None
    """The column of the course's type, such as lecture."""
    programme: str | None = None
    """The column of the course's degree programmes."""
    course_attributes: list[str] = []
    """Further columns about the course, such as whether it is compulsory."""

    items: list[str] = []
    """In wide format, the item columns. In long format, the items to keep; all by default.

    Repeated columns, such as `Q1 1` and `Q1 2` for two teachers, are detected and can be named by their stem.
    """
    item_column: str | None = None
    """In long format, the column with the item's name."""
    score_column: str | None = None
    """In long format, the column with the answer."""
    response_id: str | None = None
    """The column that identifies a sheet, if a sheet has several rows: one per item, or one per teacher."""
    scales: dict[str, list[str]] = {}
    """The items of each scale, if the questionnaire has several."""

    rater_columns: list[str] = []
    """The columns that each hold one rater's answers, with the rater's name in the header."""
    merged_columns: Annotated[dict[str, list[str]], ADDITIVE] = {}
    """Further source columns by item, for repeated or reworded questions that are not detected as such."""
    separate_columns: Annotated[list[str], ADDITIVE] = []
    """The items whose repeated columns are different questions."""

    is_saved: bool = False
    """Whether the mapping was made for an earlier file. If so, the file may lack mapped items."""
    known_columns: list[str] = []
    """The columns of the file that the mapping was confirmed for. The import asks about new questions in others."""
    added_items: Annotated[dict[str, str], ADDITIVE] = {}
    """The scale of each new item, or "" for no scale."""
    ignored_columns: Annotated[list[str], ADDITIVE] = []
    """The new columns that are not items."""

    @property
    def roles(self) -> dict[str, list[str]]:
        return super().roles | {role: [column] for role in ROLES[1:] if (column := getattr(self, role))}

    @property
    def id_columns(self) -> list[str]:
        return [*super().id_columns, *filter(None, [self.response_id, self.item_column])]

    @property
    def name_columns(self) -> list[str]:
        return self.target_name

    @property
    def required_id_columns(self) -> list[list[str]]:
        return [self.target, *([name] for name in (self.rater, self.response_id, self.item_column) if name)]

    @property
    def answer_columns(self) -> list[str]:
        return self.rater_columns or ([self.score_column] if self.score_column else self.items)

    @property
    def background_columns(self) -> list[str]:
        columns = [*self.covariate_columns, *filter(None, [self.enrolment]), *self.target_name]
        return [*columns, *self.detail_columns, *self.question_columns]

    @property
    def detail_columns(self) -> list[str]:
        """The columns that describe an offering."""
        return [*filter(None, [self.course_title, self.course_type, self.programme]), *self.course_attributes]

    @property
    def question_columns(self) -> list[str]:
        """The columns of the unscored questions. In long format, the file determines which of them are columns."""
        return [] if self.item_column else self.unscored_questions

    @property
    def private_columns(self) -> list[str]:
        return [*self.comment_questions, *filter(None, [self.score_column if self.comment_questions else None])]

    @model_validator(mode="after")
    def _include_added_items(self) -> Self:
        for item, scale in self.added_items.items():
            # An empty `items` list selects all items of a long-format file.
            if self.items and item not in self.items:
                self.items.append(item)
            if scale and item not in self.scales.setdefault(scale, []):
                self.scales[scale].append(item)
        return self

    @model_validator(mode="after")
    def _check_column_roles(self) -> Self:
        if self.rater_columns:
            if self.rater or self.score_column:
                raise ValueError(_("with a column per rater, there is no rater column and no score column"))
        elif bool(self.item_column) != bool(self.score_column) or not self.answer_columns:
            raise ValueError(_("name either the items, or both an item column and a score column"))
        if self.response_id and not (self.item_column or self.course):
            raise ValueError(_("a response id is only used with a course, or with an item column and a score column"))
        if len(self.items) > MAX_ITEMS:
            message = _("{count} items are more than the limit of {limit}")
            raise ValueError(message.format(count=len(self.items), limit=MAX_ITEMS))
        used_columns = [*self.id_columns, *self.answer_columns]
        self._reject_duplicates([*used_columns, *filter(None, [self.enrolment])])
        self._reject_duplicates(self.items)
        scale_items = [item for items in self.scales.values() for item in items]
        stored_columns = [*self.covariate_columns, *self.detail_columns, *self.target_name]
        self._reject_unscored_overlap([*self.id_columns, *self.items, *scale_items], stored_columns)
        groupings = (self.course, self.occasion, self.department, self.term, self.source)
        self._reject_covariate_overlap([column for column in used_columns if column not in groupings])
        return self
