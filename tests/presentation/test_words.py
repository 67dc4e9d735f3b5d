"""Inflection and translation of a data set's nouns."""

import pytest

from raterlens.language import speaking
from raterlens.nouns import capitalize_first_letter, format_count
from raterlens.presentation.wording.words import Words


@pytest.mark.parametrize(
    ("word", "english", "german"),
    [
        ("teacher", "teachers", ("Lehrperson", "Lehrpersonen", "Lehrpersonen")),
        ("Lehrkraft", "teachers", ("Lehrkraft", "Lehrkräfte", "Lehrkräften")),
        ("Coach", "coaches", ("Coach", "Coaches", "Coaches")),
        ("faculty", "faculties", ("faculty",) * 3),
        ("Betrieb / Betriebe", "Betriebe", ("Betrieb", "Betriebe", "Betrieben")),
        ("Mentor/in", "Mentor/ins", ("Mentor/in",) * 3),
    ],
)
def test_target_word_is_inflected_per_language(word, english, german):
    words = Words(word)
    assert words.targets == english
    with speaking("de"):
        assert (words.target, words.targets, words.targets_dative) == german


def test_phrases_use_current_language():
    words = Words("teacher", "observer")
    assert words.format_effect("target:rater:occasion") == "the combination of teacher, observer and occasion"
    assert format_count(1200, "rating") == "1,200 ratings"
    with speaking("de"):
        assert (
            capitalize_first_letter(words.format_effect("target:rater"))
            == "Das Zusammenspiel von Lehrpersonen und Beobachtenden"
        )
        assert words.format_count_label("rater", ["occasion", "rater"]) == "Beobachtende je Termin"
        assert format_count(1200, "rating") == "1.200 Bewertungen"
