"""Item parameters saved from one GT-IRT fit, for use in later ones."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from raterlens.arrays import Floats
from raterlens.data.ratings import Item
from raterlens.errors import InputError
from raterlens.formats import check_content_version
from raterlens.language import _
from raterlens.models.parameters import POSITION, Parameters
from raterlens.models.specification import Model
from raterlens.validation_messages import describe_validation_error

Positive = Annotated[float, Field(gt=0, lt=100)]
MIN_SD = 1e-3


class CalibratedItem(BaseModel):
    """Posterior means and standard deviations of one item's parameters."""

    name: str
    loading: Positive
    log_loading_sd: Positive
    thresholds: list[Annotated[float, Field(gt=-100, lt=100)]]
    threshold_sds: list[Positive]


@dataclass(frozen=True)
class CalibrationArrays:
    """A calibration as arrays, in the order of a data set's items."""

    loadings: Floats
    log_loading_sds: Floats
    thresholds: Floats  # (item, threshold); infinite past an item's last
    threshold_sds: Floats
    fixed: bool  # otherwise the values are the means of the priors


class Calibration(BaseModel):
    """The contents of calibration.json: the item parameters of one GT-IRT fit."""

    format_version: Literal[1] = 1
    model: str
    items: list[CalibratedItem]

    @classmethod
    def parse(cls, content: bytes | str) -> "Calibration":
        """Parse the contents of a calibration.json file.

        Parameters
        ----------
        content
            The JSON text.

        Returns
        -------
        Calibration
            The validated item parameters.

        Raises
        ------
        InputError
            If `content` is not a calibration, or has a newer format version.
        """
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            check_content_version(cls, error, "calibration.json")
            first_error = error.errors()[0]
            cause = ": ".join([*map(str, first_error["loc"]), describe_validation_error(first_error)])
            raise InputError(_("This is no calibration saved by Raterlens. {cause}").format(cause=cause)) from None

    @classmethod
    def from_draws(cls, model: Model, items: tuple[Item, ...], draws: Parameters) -> "Calibration":
        """Summarise the item parameters in `draws` of a one-class model, on the calibration's scale."""
        loadings = draws.loadings[:, POSITION]
        thresholds = draws.thresholds[:, 0] + (draws.population_mean[:, None] * loadings)[..., None]
        is_threshold = np.isfinite(thresholds)
        # A later fit estimates its own overall level, so this fit's uncertainty about it is removed.
        level = np.mean(thresholds / loadings[..., None], axis=(1, 2), where=is_threshold)
        thresholds = np.where(is_threshold, thresholds - ((level - level.mean())[:, None] * loadings)[..., None], 0)
        return cls(
            model=model.name,
            items=[
                CalibratedItem(
                    name=item.name,
                    loading=np.exp(np.log(loadings[:, k]).mean()),
                    log_loading_sd=max(np.log(loadings[:, k]).std(), MIN_SD),
                    thresholds=thresholds[:, k, is_threshold[0, k]].mean(axis=0).tolist(),
                    threshold_sds=np.maximum(thresholds[:, k, is_threshold[0, k]].std(axis=0), MIN_SD).tolist(),
                )
                for k, item in enumerate(items)
            ],
        )

    def to_arrays(self, model: Model, items: tuple[Item, ...], fixed: bool) -> CalibrationArrays:
        """Return the parameters of `items` as arrays; raise InputError if the model or an item does not match."""
        if model.name != self.model or model.kind != "gt":
            raise InputError(
                _("The calibration is of {own}, and cannot be used for {model}.").format(
                    own=self.model, model=model.name
                )
            )
        by_name = {item.name: item for item in self.items}
        if not fixed and set(by_name) - {item.name for item in items}:
            raise InputError(_("The data lack items of the calibration. Fix the items instead, which allows that."))
        thresholds, sds = np.full((2, len(items), max(len(item.scores) for item in items) - 1), np.inf)
        for k, item in enumerate(items):
            calibrated_item = _require_calibrated_item(by_name, item, model.response_family.has_ordered_thresholds)
            count = len(calibrated_item.thresholds)
            thresholds[k, :count], sds[k, :count] = calibrated_item.thresholds, calibrated_item.threshold_sds
        loadings, loading_sds = np.array([(by_name[i.name].loading, by_name[i.name].log_loading_sd) for i in items]).T
        return CalibrationArrays(loadings, loading_sds, thresholds, sds, fixed)


def _require_calibrated_item(by_name: dict[str, CalibratedItem], item: Item, must_increase: bool) -> CalibratedItem:
    if item.name not in by_name:
        raise InputError(
            _("The calibration has no item '{name}'. It has {names}.").format(name=item.name, names=", ".join(by_name))
        )
    calibrated_item = by_name[item.name]
    if not len(calibrated_item.thresholds) == len(calibrated_item.threshold_sds) == len(item.scores) - 1:
        raise InputError(
            _(
                "Item '{name}' has {category_count} categories here and {calibrated_count} in the calibration. "
                "If a category was not chosen this time, state the scale's range in the mapping."
            ).format(
                name=item.name, category_count=len(item.scores), calibrated_count=len(calibrated_item.thresholds) + 1
            )
        )
    if must_increase and np.any(np.diff(calibrated_item.thresholds) <= 0):
        raise InputError(_("The calibration's thresholds for item '{name}' must increase.").format(name=item.name))
    return calibrated_item
