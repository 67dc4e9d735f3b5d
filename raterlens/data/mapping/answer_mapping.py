"""The mapping fields that define the coding of answers."""
# ruff: noqa: RUF012 (pydantic copies the defaults)

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from raterlens.data.cells import normalize_answer
from raterlens.data.limits import MAX_CATEGORIES, MAX_CATEGORY_NUMBER, MIN_CATEGORIES
from raterlens.data.mapping.table_mapping import ADDITIVE, TableMapping
from raterlens.data.problems import quote_text
from raterlens.language import _


def _check_range(scale_range: tuple[int, int]) -> tuple[int, int]:
    low, high = scale_range
    if not MIN_CATEGORIES <= high - low + 1 <= MAX_CATEGORIES:
        message = _(
            "a scale has {least} to {most} categories, from its lowest number to its highest; {low} to {high} does not"
        )
        raise ValueError(message.format(least=MIN_CATEGORIES, most=MAX_CATEGORIES, low=low, high=high))
    return scale_range


def _check_labels(labels: list[str]) -> list[str]:
    if labels and not MIN_CATEGORIES <= len(labels) <= MAX_CATEGORIES:
        message = _("a scale has {least} to {most} labels, not {count}")
        raise ValueError(message.format(least=MIN_CATEGORIES, most=MAX_CATEGORIES, count=len(labels)))
    keys = [normalize_answer(label) for label in labels]
    if "" in keys or len(set(keys)) < len(keys):
        raise ValueError(_("every label must be filled in and differ from the others"))
    return labels


CategoryNumber = Annotated[int, Field(ge=-MAX_CATEGORY_NUMBER, le=MAX_CATEGORY_NUMBER)]
ScaleRange = Annotated[tuple[CategoryNumber, CategoryNumber], AfterValidator(_check_range)]
Labels = Annotated[list[str], AfterValidator(_check_labels)]


class ItemOptions(BaseModel):
    """Per-item overrides of the questionnaire's answer coding."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)

    scale_range: ScaleRange | None = None
    """The item's lowest and highest category."""
    labels: Labels = []
    """The item's answer labels, from worst to best."""
    missing: Annotated[list[str], ADDITIVE] = []
    """The item's own codes for no answer."""
    recode: Annotated[dict[str, str], ADDITIVE] = {}
    """The answer that a cell stands for, by its text."""
    offset: CategoryNumber | None = None
    """The number that is subtracted from the item's answers, as after an edit in Qualtrics; 0 confirms them."""


class AnswerMapping(TableMapping):
    not_missing: Annotated[list[CategoryNumber], ADDITIVE] = []
    """The categories that resemble no-answer codes. This also overrules evasys's 0 and SoSci Survey's -9."""
    labels: Labels = []
    """The answer labels from worst to best, which count from 1. List half points as labels too."""
    scale_range: ScaleRange | None = None
    """The lowest and highest category. Any other number is then a problem.

    By default a scale runs from 1, or from a lower answer, to the highest answer on any of its items. An item
    gets a shorter scale, with a warning, only if at least 30 answers are in its last category and none beyond.
    """
    item_options: dict[str, ItemOptions] = {}
    """The `ItemOptions` by item name."""
    reverse: list[str] = []
    """The negatively worded items, which are mirrored between the ends of their scale."""
    low_is_best: bool = False
    """Whether the lowest number is the best answer. Labels such as "1 = very good" state that themselves."""
    recode: Annotated[dict[str, str], ADDITIVE] = {}
    """The answer that a mistyped cell stands for, by its text."""
    keep_direction: Annotated[list[str], ADDITIVE] = []
    """The items that only `reverse` can reverse, regardless of their labels and correlations."""
    ignore_label_order: bool = False
    """Whether to take neither order nor direction from the labels of numbers, as when all statements are negative."""

    @property
    def all_item_options(self) -> list[ItemOptions]:
        """The questionnaire-level options, followed by the merged options of each item with overrides."""
        return [self.get_item_options(item) for item in ("", *self.item_options)]

    @property
    def stated_answers(self) -> list[str]:
        return [
            text for options in self.all_item_options for text in (*options.labels, *options.missing, *options.recode)
        ]

    def get_item_options(self, item: str) -> ItemOptions:
        """Return the options of `item`, merged with the questionnaire-level options."""
        overrides = self.item_options.get(item, ItemOptions())
        scale_source = overrides if overrides.scale_range or overrides.labels else self
        return ItemOptions(
            scale_range=scale_source.scale_range,
            labels=scale_source.labels,
            missing=self.missing + overrides.missing,
            recode=self.recode | overrides.recode,
            offset=overrides.offset,
        )

    @model_validator(mode="after")
    def _check_label_conflicts(self) -> Self:
        if self.labels and self.low_is_best:
            raise ValueError(_("labels already run from worst to best, so the lowest cannot be the best"))
        for options in self.all_item_options:
            codes = {normalize_answer(code) for code in options.missing}
            if conflicts := [label for label in options.labels if normalize_answer(label) in codes]:
                message = _("{label} is both a label and a no-answer code")
                raise ValueError(message.format(label=quote_text(conflicts[0])))
        return self
