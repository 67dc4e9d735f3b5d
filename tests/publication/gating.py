"""Helpers that build ratings and gated reports without a fit, using the raw mean as the adjusted score."""

from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np

from raterlens.data import Facet, Item, Ratings
from raterlens.presentation.wording.words import Words
from raterlens.publication import OVERALL, EarlierRelease, Gate, Withheld
from raterlens.publication.contents import ReleaseMetadata
from raterlens.publication.gate.disclosure import build_disclosure
from raterlens.publication.groups import build_group_reports
from raterlens.publication.targets import build_target_reports, list_released_items
from tests.stub_analysis import build_score_table

_RELEASE_NUMBERS = count()


def build_ratings(answers, categories=5, item_names=None, **roles):
    answers = np.asarray(answers)
    names = item_names or [f"Q{index + 1}" for index in range(answers.shape[1])]
    items = tuple(Item(name, tuple(np.arange(1.0, categories + 1).tolist())) for name in names)
    facets = {}
    for role, labels in ({"target": "T"} | roles).items():
        unique, codes = np.unique(np.broadcast_to(labels, len(answers)), return_inverse=True)
        facets[role] = Facet(codes, tuple(map(str, unique)))
    return Ratings(answers, items, **facets)


class SimulatedRelease:
    """One release of `ratings`, checked against the `earlier` simulated releases."""

    def __init__(self, ratings, *earlier, minimum=5, is_same_dataset=False, unopened=(), **links):
        releases = [EarlierRelease(each.key, each.disclosures, is_same_dataset, **links) for each in earlier]
        self.gate = gate = Gate(ratings, minimum, releases).with_unopened(unopened)
        number = next(_RELEASE_NUMBERS)
        self.key = str(number)
        self.about = ReleaseMetadata(
            title="",
            released_at=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number),  # a run stays within one day
            words=Words(),
            simulated=True,
            minimum_raters=minimum,
            corrects_leniency=False,
            model="",
            interval=0.9,
            questions=list_released_items(ratings),
            terms=ratings.terms_in_time_order,
        )
        scores = build_score_table(ratings, "target")
        parts = {by: build_score_table(ratings, "target", by) for by in ("course", "term") if by in ratings.facets}
        reports = build_target_reports(gate, scores, parts)
        (self.institution,) = build_group_reports(self.about, reports, scores[["adjusted_mean"]].to_numpy().T)
        self.reports = {report.name: report for report in reports}
        self.disclosures = [
            build_disclosure(self.about, self.reports[name], plan.table, plan.shown[OVERALL], plan.masks)
            for name, plan in gate.plans.items()
            if plan.shown
        ]

    def get_outcomes(self, target="T"):
        """Return the withholding reason, or "retained", for each figure that is not newly shown, by name."""
        report = self.reports[target]
        if report.stands_since or isinstance(report.result, Withheld):
            return {"overall": "retained" if report.stands_since else report.result.withheld}
        return {
            figure.name: figure.result.withheld if isinstance(figure.result, Withheld) else "retained"
            for figure in (*report.items, *report.courses, *report.terms)
            if isinstance(figure.result, Withheld) or getattr(figure, "stands_since", None)
        }

    def get_retained_or_withheld_targets(self):
        outcomes = {target: self.get_outcomes(target).get("overall") for target in self.reports}
        return {target: outcome for target, outcome in outcomes.items() if outcome}
