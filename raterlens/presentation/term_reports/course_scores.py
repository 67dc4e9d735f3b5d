"""The released scores of a term as a table for scripts, with fixed English column names."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from raterlens.publication.contents import Bounds, Withheld
from raterlens.publication.terms.contents import OfferingOutline, ScaleResult, TermMetadata

COLUMNS = (
    *("target", "course", "term", "scale", "ratings", "raw_mean", "adjusted_mean", "adjusted_lower", "adjusted_upper"),
    *("withheld", "raw_mean_lower", "raw_mean_upper", "is_team_result", "stands_since"),
)


def build_course_scores(
    about: TermMetadata, outlines: Iterable[OfferingOutline], offering_scores: pd.DataFrame
) -> pd.DataFrame:
    """Return a row per offering, teacher and scale, with `COLUMNS`. A withheld row has its reason and no number.

    A bounded raw mean is in `raw_mean_lower` and `raw_mean_upper`, and `raw_mean` is then empty. The
    evaluation's `offering_scores` supply only the scale names of withheld offerings, which a release does not list.
    """
    scale_names = defaultdict(list)
    for offering, target, scale in offering_scores[["offering", "target", "scale"]].itertuples(index=False):
        scale_names[str(offering), target].append(scale)
    rows = []
    for outline in outlines:
        withheld = Withheld(withheld=outline.withheld or "few_raters")
        results = outline.scales or dict.fromkeys(
            scale_names[outline.id, outline.target] or [about.lead_scale], withheld
        )
        for scale, result in results.items():
            key = {"target": outline.target, "course": outline.course, "term": about.term, "scale": scale}
            rows.append(key | (dict(result) if isinstance(result, Withheld) else _flatten_result(outline, result)))
    return pd.DataFrame(rows, columns=COLUMNS)


def _flatten_result(outline: OfferingOutline, result: ScaleResult) -> dict[str, object]:
    row: dict[str, object] = {"ratings": result.ratings, "is_team_result": result.is_team_result}
    if isinstance(result.raw_mean, Bounds):
        row |= {"raw_mean_lower": result.raw_mean.lower, "raw_mean_upper": result.raw_mean.upper}
    else:
        row["raw_mean"] = result.raw_mean
    if adjusted := result.adjusted:
        row |= {"adjusted_mean": adjusted.value, "adjusted_lower": adjusted.lower, "adjusted_upper": adjusted.upper}
    if released_at := result.stands_since or outline.stands_since:
        row["stands_since"] = released_at.date().isoformat()
    return row
