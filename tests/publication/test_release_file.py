"""Release files for cases that the shared fits lack, built by modifying their ratings."""

from dataclasses import replace

import numpy as np
import pytest

from raterlens.data import Facet
from raterlens.errors import InputError
from raterlens.publication import Gate
from raterlens.publication.release_file import ReleaseFile, ReleaseSource, build_release_file


@pytest.fixture
def build_released_reports(tmp_path, anonymous_fit):
    def build_reports(minimum=5, **changes):
        ratings, path = replace(anonymous_fit.ratings, **changes), tmp_path / "release.zip"
        path.write_bytes(
            build_release_file(anonymous_fit.open_results(), "gt-grm", Gate(ratings, minimum), ReleaseSource("T"))
        )
        release_file = ReleaseFile(path)
        return {target.name: target for target in release_file.read_targets(release_file.target_departments)}

    return build_reports


def test_standing_is_mirrored_if_low_is_best(build_released_reports, anonymous_fit):
    unchanged = build_released_reports()
    mirrored = build_released_reports(
        items=tuple(replace(item, scores=item.scores[::-1]) for item in anonymous_fit.ratings.items)
    )
    for targets, higher in ((unchanged, "above"), (mirrored, "below")):
        comparison = targets["Teacher 12"].result.comparison
        assert (comparison.difference.lower > 0, comparison.standing) == (True, higher)


def test_adjustment_steps_are_omitted_for_single_rater(build_released_reports, anonymous_fit):
    targets = build_released_reports(
        minimum=1, rater=Facet(np.zeros(anonymous_fit.ratings.size, dtype=int), ("Observer",))
    )
    assert {(target.result.who_rated, target.result.how_few) for target in targets.values()} == {(None, None)}


@pytest.mark.parametrize("enrolled", [np.nan, 0, 2])
def test_invalid_enrolment_gives_no_response_rate(build_released_reports, anonymous_fit, enrolled):
    targets = build_released_reports(enrolment=np.full(anonymous_fit.ratings.size, enrolled))
    assert targets["Teacher 12"].result.response_rate is None


def test_conflicting_enrolments_give_no_response_rate(build_released_reports, anonymous_fit):
    enrolment = 100.0 + 20 * (np.arange(anonymous_fit.ratings.size) % 2)
    assert build_released_reports(enrolment=enrolment)["Teacher 12"].result.response_rate is None


def test_response_rate_counts_enrolment_per_occasion(build_released_reports, anonymous_fit):
    size = anonymous_fit.ratings.size
    occasion = Facet(np.arange(size) % 2, ("first", "second"))
    for changes, survey_count in (({}, 4), ({"occasion": occasion}, 8)):
        score = build_released_reports(enrolment=np.full(size, 10.0), **changes)["Teacher 12"].result
        assert score.response_rate == pytest.approx(score.ratings / (10 * survey_count), abs=0.0051)


def test_release_rejects_several_sources(build_released_reports, anonymous_fit):
    is_first = np.diff(anonymous_fit.ratings.target.codes, prepend=-1)
    with pytest.raises(InputError, match="several sources"):
        build_released_reports(source=Facet(is_first, ("students", "self")))


def test_release_rejects_pupil_outcomes(anonymous_fit):
    ratings, results = anonymous_fit.ratings, anonymous_fit.open_results()
    results.summary.record.pupils_sha256 = "0" * 64
    with pytest.raises(InputError, match="research only"):
        build_release_file(results, "gt-grm", Gate(ratings), ReleaseSource("T"))
