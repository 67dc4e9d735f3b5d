"""Category curves and information along the latent scale, at the items' posterior medians."""

import numpy as np
from pydantic import BaseModel

from raterlens.arrays import Floats
from raterlens.messages import MessageAsString
from raterlens.models.responses import build_response_table, compute_category_probabilities, compute_item_information
from raterlens.results.summary import ItemSummary, ModelSummary

LEVEL_COUNT = 81
MIN_HALF_WIDTH = 4.0  # covers the shape of a curve even if the latent variance is small
CENTRAL_RANGE_SDS = 1.645  # half-width of the central 90% interval, in standard deviations


class ItemCurve(BaseModel):
    name: str
    categories: list[float]  # the questionnaire's numbers, from worst to best
    probabilities: list[list[float]]  # (category from worst to best, level)
    information: list[float]  # Fisher information about the latent level


class ClassCurves(BaseModel):
    label: MessageAsString
    items: list[ItemCurve]
    test_information: list[float]


class ItemCurves(BaseModel):
    """The items' curves by class. In a mixture they refer to a rater of the class's average leniency."""

    levels: list[float]
    usual_levels: tuple[float, float]  # the central 90% interval of the targets' latent levels
    classes: list[ClassCurves]


def compute_item_curves(fit: ModelSummary, family: str, categories: dict[str, list[float]]) -> ItemCurves:
    """Compute category probabilities and information at `LEVEL_COUNT` latent levels, by class and item of `fit`.

    `family` is the response family. `categories` has each item's category numbers, from worst to best.
    """
    centre = fit.population_mean.median if fit.population_mean else 0.0
    sd_rating = np.linalg.norm([sd.median for sd in fit.standard_deviations.values()])
    levels = centre + max(3 * float(sd_rating), MIN_HALF_WIDTH) * np.linspace(-1, 1, LEVEL_COUNT)
    central_half_width = CENTRAL_RANGE_SDS * fit.standard_deviations["target"].median
    loadings = np.array([(item.loadings.get("all") or item.loadings["target"]).median for item in fit.items])
    eta = np.outer(levels, loadings)
    classes = []
    for class_index, response_class in enumerate(fit.classes):
        table = build_response_table(family, _build_threshold_matrix(fit.items, class_index))
        probabilities = compute_category_probabilities(table, eta)
        information = compute_item_information(table, eta) * loadings**2
        items = [
            ItemCurve(
                name=item.name,
                categories=categories[item.name],
                probabilities=probabilities[:, k, : len(item.thresholds[class_index]) + 1].T.tolist(),
                information=information[:, k].tolist(),
            )
            for k, item in enumerate(fit.items)
        ]
        classes.append(
            ClassCurves(label=response_class.label, items=items, test_information=information.sum(axis=1).tolist())
        )
    return ItemCurves(
        levels=levels.tolist(), usual_levels=(centre - central_half_width, centre + central_half_width), classes=classes
    )


def _build_threshold_matrix(items: list[ItemSummary], class_index: int) -> Floats:
    """Return a class's median thresholds, shape (item, threshold), padded with infinity."""
    thresholds = np.full((len(items), max(len(item.thresholds[class_index]) for item in items)), np.inf)
    for row, item in zip(thresholds, items, strict=True):
        row[: len(item.thresholds[class_index])] = [threshold.median for threshold in item.thresholds[class_index]]
    return thresholds
