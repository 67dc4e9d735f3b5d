"""A corrected export keeps the comments that a release has shown, and adds none of a few late sheets."""

import pytest

from tests.backend.helpers import on_both_databases
from tests.backend.people.helpers import ANNA, BRUNO, CARLA
from tests.backend.term_releases.helpers import (
    SECOND_TERM,
    draw_term,
    list_comment_texts,
    release_term,
    replace_second_term,
)

pytestmark = pytest.mark.slow

EXPECTED_COMMENTS = {
    (BRUNO, "Torts"): ["About Torts"],
    (CARLA, "Equity"): ["About Equity"],
    (ANNA, "Logic"): ["About Logic", "About the team"],
    (BRUNO, "Logic"): ["About the second teacher", "About the team"],
}


def read_comments(client, release_id: str) -> dict:
    return {key: list_comment_texts(client, release_id, *key) for key in EXPECTED_COMMENTS}


@on_both_databases
def test_released_comments_survive_replacements_and_corrections(client, queue):
    release_id = release_term(client)
    assert read_comments(client, release_id) == EXPECTED_COMMENTS
    for late_count in (1, 2):
        replace_second_term(client, queue, draw_term(SECOND_TERM, Torts=late_count))
        assert read_comments(client, release_id) == EXPECTED_COMMENTS
        release_id = release_term(client)
        assert read_comments(client, release_id) == EXPECTED_COMMENTS
    replace_second_term(client, queue, draw_term(SECOND_TERM, Torts=6))
    assert list_comment_texts(client, release_term(client), BRUNO, "Torts") == ["A late comment"] * 6 + ["About Torts"]


def test_comment_that_the_correction_gives_to_a_colleague_is_not_shown_before_its_release(client, queue):
    release_id, table = release_term(client), draw_term(SECOND_TERM)
    is_team = table["course"] == "Logic"
    columns = ["[Teacher 1] Advice", "[Teacher 2] Advice"]
    table.loc[is_team, columns] = table.loc[is_team, columns[::-1]].to_numpy()
    replace_second_term(client, queue, table)
    for teacher in (ANNA, BRUNO):
        assert list_comment_texts(client, release_id, teacher, "Logic") == ["About the team"]
