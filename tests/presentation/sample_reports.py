"""Factories of released reports with fixed figures, so that tests can assert the exact text."""

import html
import re
from datetime import UTC, datetime

from raterlens.presentation.rendering.html import render_sections
from raterlens.presentation.wording.words import Words
from raterlens.publication.contents import (
    BoundedDistribution,
    Bounds,
    ExactDistribution,
    GroupComparison,
    GroupReport,
    Interval,
    ItemResult,
    PartResult,
    PartScore,
    ReleasedItem,
    ReleaseMetadata,
    Score,
    TargetReport,
    UnfavourableGroup,
)

TERMS = ["WS 24/25", "SS 25", "WS 25/26"]
EARLIER_RELEASE = datetime(2026, 2, 3, tzinfo=UTC)
SCORES = [5.0, 4.0, 3.0, 2.0, 1.0]  # 1 is best


def make_metadata(**fields):
    defaults = {
        "title": "Winter 2025",
        "released_at": datetime(2026, 3, 1, tzinfo=UTC),
        "words": Words(),
        "simulated": False,
        "minimum_raters": 5,
        "corrects_leniency": False,
        "model": "gt-grm",
        "interval": 0.9,
        "questions": [
            ReleasedItem(name="Clarity", scores=SCORES, reversed=False),
            ReleasedItem(name="Too fast", scores=SCORES, reversed=True),
        ],
        "terms": TERMS,
        "facets": ["target", "course", "term", "department"],
    }
    return ReleaseMetadata(**defaults | fields)


def make_interval(value, half_width=0.2):
    return Interval(value=value, lower=value - half_width, upper=value + half_width)


def make_score(**fields):
    comparison = GroupComparison(group="department", mean=2.3, difference=make_interval(-0.5), standing="above")
    steps = {"who_rated": 0.0, "which_courses": 0.25, "how_few": 0.05}
    defaults = {"ratings": 20, "raw_mean": 1.5, "adjusted": make_interval(1.8), "comparison": comparison}
    return Score(**defaults | steps | fields)


def make_part_result(name, raw_mean=1.5, adjusted=1.55, **fields):
    score = PartScore(ratings=10, raw_mean=raw_mean, adjusted=make_interval(adjusted), response_rate=None)
    return PartResult(**{"name": name, "result": score} | fields)


def make_target_report(term_names=TERMS[1:], **fields):
    distribution = ExactDistribution(counts=[0, 1, 2, 3, 14], mean=1.5, group_mean=2.25)
    defaults = {
        "name": "P1002",
        "display_name": "Anna Meyer",
        "department": "Biology",
        "result": make_score(),
        "covered_terms": term_names,
        "items": [ItemResult(name=name, result=distribution) for name in ("Too fast", "Clarity")],
        "courses": [
            make_part_result("Botany", covered_terms=term_names),
            make_part_result("Zoology", covered_terms=term_names[-1:]),
        ],
        "terms": [make_part_result(term, 1.4 + 0.2 * index) for index, term in enumerate(term_names)],
    }
    return TargetReport(**defaults | fields)


def make_bounded_target_report(other_counts=(0, 1, 2, 3, 9), **fields):
    bounds = Bounds(lower=2.1, upper=2.7)
    distribution = BoundedDistribution(
        answers=20,
        unfavourable=[UnfavourableGroup(course="Botany", term="SS 25", answers=5)],
        other_counts=other_counts,
        mean=bounds,
        group_mean=Bounds(lower=2.2, upper=2.35),
    )
    defaults = {
        "result": make_score(raw_mean=bounds, who_rated=None, which_courses=None, how_few=None),
        "items": [ItemResult(name=name, result=distribution) for name in ("Too fast", "Clarity")],
        "courses": [make_part_result("Botany", Bounds(lower=3.4, upper=5), 3.9, covered_terms=["SS 25"])],
        "terms": [make_part_result("SS 25", Bounds(lower=3.4, upper=5), 3.9), make_part_result("WS 25/26")],
    }
    return make_target_report(**defaults | fields)


def make_group_report(**fields):
    score = make_score(who_rated=None, which_courses=None, how_few=None)
    defaults = {"name": "Biology", "result": score, "items": make_target_report().items, "covered_terms": TERMS}
    return GroupReport(**defaults | fields)


def get_page_text(document):
    markup = str(render_sections(document.sections))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())
