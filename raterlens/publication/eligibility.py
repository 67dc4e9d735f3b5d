"""Conditions that exclude an analysis from release, regardless of the gate's decisions."""

from typing import Literal

from raterlens.data.ratings import Ratings
from raterlens.messages import Message
from raterlens.results.summary import Summary


class ReleaseBlocker(Message):
    """The reason why an analysis must not be released."""

    code: Literal["release_of_several_sources", "release_of_pupil_outcomes"]


def find_source_blocker(ratings: Ratings) -> ReleaseBlocker | None:
    """Return a blocker if `ratings` are from several sources, and otherwise None."""
    # Four students and a self-rating would count as five raters, and the teacher knows one of the ratings.
    return ReleaseBlocker(code="release_of_several_sources") if ratings.source and ratings.source.size > 1 else None


def find_release_blocker(ratings: Ratings, summary: Summary) -> ReleaseBlocker | None:
    """Return the reason why the analysis of `ratings` must not be released, or None if there is none."""
    if blocker := find_source_blocker(ratings):
        return blocker
    return ReleaseBlocker(code="release_of_pupil_outcomes") if summary.record.pupils_sha256 else None
