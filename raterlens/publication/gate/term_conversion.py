"""Express a term's release as disclosures of an analysis, so that an analysis can be checked against it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raterlens.data.cells import normalize_name
from raterlens.data.ratings import Item
from raterlens.publication.contents import (
    BoundedDistribution,
    Bounds,
    ExactDistribution,
    Interval,
    ItemResult,
    PartResult,
    PartScore,
    ReleasedItem,
    Score,
    TargetReport,
)
from raterlens.publication.gate.disclosure import DisclosedCell, Disclosure, EarlierRelease
from raterlens.publication.gate.masking import compute_masked_sum_bounds, round_bounds_outward
from raterlens.publication.terms.contents import CategoryAnswers, CourseReport, ScaleResult
from raterlens.publication.terms.disclosure import QuestionFormat, TermDisclosure, merge_formats

NO_SCORE = Interval(value=0, lower=0, upper=0)  # never shown, since converted figures are not retained


def convert_term_release(release: EarlierRelease, items: Sequence[Item]) -> EarlierRelease:
    """Return `release` with a `Disclosure` for each `TermDisclosure`; a release of an analysis is returned as it is.

    The disclosures have the released questions among `items`, or all scored ones if an item has another name.
    """
    disclosures = release.term_disclosures
    if not disclosures:
        return release
    formats = {name: each for name, each in merge_formats(disclosures).items() if each.scale is not None}
    keys = {normalize_name(item.name) for item in items}
    if keys <= set(map(normalize_name, formats)):
        formats = {name: each for name, each in formats.items() if normalize_name(name) in keys}
    questions = [
        ReleasedItem(
            name=name,
            scores=sorted(map(float, each.categories), reverse=each.is_lowest_best != each.is_reversed),
            reversed=each.is_reversed,
        )
        for name, each in formats.items()
    ]
    converted = [each for disclosure in disclosures if (each := _convert_disclosure(disclosure, questions, formats))]
    # A term's figures cannot stand in for an analysis's, and those of shared reports are never retained.
    return replace(release, disclosures=converted, shared_reports={each.report.name for each in converted})


def _convert_disclosure(
    disclosure: TermDisclosure, questions: list[ReleasedItem], formats: dict[str, QuestionFormat]
) -> Disclosure | None:
    """Return the disclosure with a cell for each offering that shows one of `questions`, or None without any."""
    teacher = disclosure.report
    offerings = [
        offering
        for offering in teacher.offerings
        if any(isinstance(offering.questions.get(name), CategoryAnswers) for name in formats)
    ]
    if not offerings:
        return None
    sizes = np.zeros((len(offerings), len(questions)), dtype=int)
    sums = np.zeros((*sizes.shape, 2))  # the lower and upper bound
    masks, items = [], []
    for index, question in enumerate(questions):
        counts = np.zeros(len(question.scores), dtype=int)  # from the worst category
        for cell, offering in enumerate(offerings):
            if isinstance(result := offering.questions.get(question.name), CategoryAnswers):
                cell_counts = np.array(result.counts[::-1] if formats[question.name].is_lowest_best else result.counts)
                counts += cell_counts
                sizes[cell, index], sums[cell, index] = result.answers, cell_counts @ question.scores
                if result.unfavourable:
                    sums[cell, index] += compute_masked_sum_bounds(question.scores, result.unfavourable)
                    masks += [(index, [cell])] if result.unfavourable == result.answers else []
        if size := int(sizes[:, index].sum()):
            mean = _compute_mean(sums[:, index].sum(axis=0).tolist(), size)
            distribution: ExactDistribution | BoundedDistribution = (
                BoundedDistribution(answers=size, unfavourable=[], other_counts=counts.tolist(), mean=mean)
                if isinstance(mean, Bounds)
                else ExactDistribution(counts=counts.tolist(), mean=mean)
            )
            items.append(ItemResult(name=question.name, result=distribution))
    scales = {each.scale for each in formats.values()}
    cells = [
        DisclosedCell(course=offering.course, term=disclosure.term, sheets=_count_sheets(offering, scales), answers=row)
        for offering, row in zip(offerings, sizes.tolist(), strict=True)
    ]
    means = map(_compute_mean, sums.sum(axis=1).tolist(), sizes.sum(axis=1).tolist())
    courses = [
        PartResult(
            name=cell.course, result=PartScore(ratings=cell.sheets, raw_mean=mean, adjusted=None, response_rate=None)
        )
        for cell, mean in zip(cells, means, strict=True)
        if cell.course
    ]
    raw_mean = _compute_mean(sums.sum(axis=(0, 1)).tolist(), int(sizes.sum()))
    report = TargetReport(
        name=teacher.name,
        display_name=teacher.display_name,
        department=teacher.department,
        result=Score(ratings=sum(cell.sheets for cell in cells), raw_mean=raw_mean, adjusted=NO_SCORE),
        items=items,
        courses=courses,
    )
    return Disclosure(
        released_at=disclosure.released_at,
        minimum_raters=disclosure.minimum_raters,
        questions=questions,
        cells=cells,
        masks=masks,
        report=report,
        has_cell_distributions=True,
    )


def _count_sheets(offering: CourseReport, scales: set[str | None]) -> int:
    """Return the number of sheets that answer a question of `scales`, or of any scale if there are several."""
    result = offering.scales.get(next(iter(scales)) or "") if len(scales) == 1 else None
    return result.ratings if isinstance(result, ScaleResult) else offering.responses or 0


def _compute_mean(sum_bounds: list[float], size: int) -> float | Bounds:
    lower, upper = (bound / size for bound in sum_bounds)
    return lower if lower == upper else round_bounds_outward(lower, upper)
