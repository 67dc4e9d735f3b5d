"""Tests of target identity: spellings, ids, namesakes and name changes."""

import random

import pytest

from raterlens.data import ImportFailed, Mapping, append_ratings
from raterlens.errors import InputError
from tests.data.identity_samples import IdentitySample

SPELLINGS = [  # (canonical spelling, variant)
    ("Zoé Féret", "Zoe Feret"),
    ("Jan Möhle", "Jan Moehle"),
    ("Eva Müller", "Eva Muller"),
    ("Søren Weiß", "Soeren Weiss"),
    ("Łukasz Yıldız", "Lukasz Yildiz"),  # noqa: RUF001
    ("Ada Quill", "Quill, Ada"),
    ("Ivo Tarn", "Dr. Ivo Tarn"),
    ("Phil Roth", "Prof. Dr. rer. nat. Phil Roth"),
    ("Max Voss", "Voss, Dr. Max"),
    ("Lea Stern", "Lea Stern, PhD"),
    ("Ute Lenz", "Frau Ute Lenz"),
    ("Una O'Dell", "Una O\u2019Dell"),
    ("Anna Lena Ott", "Anna-Lena Ott"),
    ("Ben Adler", "BEN ADLER"),
    ("Cora Diaz", "C. Diaz"),
    ("Eli Fox", "Fox, E."),
    ("Gia Hart", "Gia M. Hart"),
]
DIFFERENT_PEOPLE = [
    ("T01", "T02"),
    ("007", "7"),
    ("Teacher A", "Teacher B"),
    ("Anna Maier", "Anna Meier"),
    ("Eva Bauer", "Eva Baur"),
    ("Jan Berg", "Jana Berg"),
    ("Michael Roth", "Michal Roth"),
    ("Phil Collins", "Collins"),
    ("Mr Smith", "Mrs Smith"),
    ("John A. Smith", "John B. Smith"),
    ("John Smith Jr.", "John Smith Sr."),
    ("A. Quill", "Ada Quill", "Albert Quill"),
    ("王伟", "王芳"),
    ("राम", "रमा"),
]
ID_AND_NAME = {"target": "staff id", "target_name": "teacher"}


@pytest.mark.parametrize(("canonical", "variant"), SPELLINGS)
def test_similar_spellings_raise_question_and_accept_either_choice(tmp_path, canonical, variant):
    rows = [variant, "T01", canonical]
    merged = IdentitySample(tmp_path, "teacher", rows).answer_question("One person")
    assert merged.get_labels() == [canonical, "T01", canonical]
    assert merged.import_ratings().target.display_names[canonical] == canonical
    assert IdentitySample(tmp_path, "teacher", rows).answer_question("Two people").get_labels() == rows


@pytest.mark.parametrize("rows", DIFFERENT_PEOPLE)
def test_distinct_names_raise_no_question(tmp_path, rows):
    assert IdentitySample(tmp_path, "teacher", rows).get_labels() == list(rows)


def test_bulk_answer_applies_unless_overridden_per_name(tmp_path):
    rows = [name for pair in SPELLINGS for name in pair]
    expected = [canonical for canonical, _ in SPELLINGS for _ in range(2)]
    assert IdentitySample(tmp_path, "teacher", rows, similar_names="same").get_labels() == expected
    assert IdentitySample(tmp_path, "teacher", rows).answer_question("Different people").get_labels() == rows
    sample = IdentitySample(tmp_path, "teacher", rows)
    [single] = [problem for problem in sample.get_problems() if problem.value == rows[1]]
    assert sample.answer_question("One person in each").get_labels() == expected
    sample.mapping = sample.mapping.changed(single.question.choices[-1].change)
    assert sample.get_labels() == rows[:2] + expected[2:]


def test_bulk_answer_does_not_merge_transposed_names(tmp_path):
    sample = IdentitySample(tmp_path, "teacher", ["Martin Thomas", "Thomas Martin"], similar_names="same")
    assert sample.get_problems()[0].question.choices[0].label == "Two people"


def test_appended_file_raises_question_only_for_new_spelling(tmp_path):
    first = IdentitySample(tmp_path, "teacher", ["Jan Möhle", "Jan Moehle", "Ada Quill"]).answer_question("One person")
    stored = {"known": first.import_ratings(), "target_aliases": first.mapping.target_aliases}
    assert IdentitySample(tmp_path, "teacher", ["Jan Moehle"], **stored).get_labels() == ["Jan Möhle"]
    later = IdentitySample(tmp_path, "teacher", ["Jan Moehle", "Áda Quill"], **stored)
    assert [problem.value for problem in later.get_problems()] == ["Áda Quill"]
    assert later.answer_question("One person").get_labels() == ["Jan Möhle", "Ada Quill"]


def test_target_id_displays_name_of_latest_term(tmp_path):
    header = "staff id,teacher,term"
    rows = [("P1", "Anna Sommer", "SS25"), ("P1", "Anna Becker", "WS2425"), ("P2", "", "SS25")]
    ratings = IdentitySample(tmp_path, header, rows, **ID_AND_NAME).import_ratings()
    assert ratings.target.display_names == {"P1": "Anna Sommer", "P2": "P2"}
    older = IdentitySample(
        tmp_path, header, [("P1", "Anna Alt", "SS24"), ("P2", "Eli Fox", "SS24")], ratings, **ID_AND_NAME
    )
    assert append_ratings(ratings, older.import_ratings()).ratings.target.names == ("Anna Sommer", "Eli Fox")


def test_name_with_two_ids_raises_question_unlike_id_with_two_departments(tmp_path):
    header = "staff id,teacher,department"
    rows = [("a", "Kim Lund", "Law"), ("b", "Kim Lund", "Art"), ("c", "Eli Fox", "Law"), ("c", "Eli Fox", "Art")]
    names = (
        IdentitySample(tmp_path, header, rows, **ID_AND_NAME)
        .answer_question("Two people")
        .import_ratings()
        .target.display_names
    )
    assert names == {"a": "Kim Lund (a)", "b": "Kim Lund (b)", "c": "Eli Fox"}
    assert IdentitySample(tmp_path, header, rows, **ID_AND_NAME).answer_question("One person").get_labels() == list(
        "aacc"
    )
    assert IdentitySample(tmp_path, "teacher,department", [("T1", "Law"), ("T1", "Art")]).get_labels() == ["T1"] * 2


def test_new_id_with_known_name_raises_question(tmp_path):
    known = IdentitySample(tmp_path, "teacher", ["Kim Lund"]).import_ratings()
    sample = IdentitySample(tmp_path, "staff id,teacher", [("P1", "Kim Lund")], known, **ID_AND_NAME)
    assert sample.answer_question("One person").get_labels() == ["Kim Lund"]


@pytest.mark.parametrize("column", ["Staff ID", "Personalnummer", "instructor_id", "ID"])
@pytest.mark.parametrize("conflicting_row", [("Kim Lund", "P2"), ("Kim Sommer", "P1")])
def test_unmapped_id_column_conflicting_with_names_raises_question(tmp_path, column, conflicting_row):
    clean = [("Kim Lund", "P1"), ("Eli Fox", "P3"), ("Gia Hart", "P4"), ("Ben Adler", "P5")]
    header, rows = f"teacher,{column}", [*clean, conflicting_row]
    assert IdentitySample(tmp_path, header, clean).get_labels() == [name for name, _ in clean]
    assert IdentitySample(tmp_path, header, rows).answer_question("The id").get_labels() == [
        staff_id for _, staff_id in rows
    ]
    assert IdentitySample(tmp_path, header, rows).answer_question("The name").get_labels() == [name for name, _ in rows]


def test_name_in_two_departments_can_be_merged_or_split(tmp_path):
    header, rows = "teacher,department", [("Kim Lund", "Law"), ("Kim Lund", "Art")]
    assert IdentitySample(tmp_path, header, rows).answer_question("One person").get_labels() == ["Kim Lund"] * 2
    split = IdentitySample(tmp_path, header, rows).answer_question("Two people")
    assert split.get_labels() == ["Kim Lund (Law)", "Kim Lund (Art)"]
    # Either the mapping or the known ratings alone preserve the split.
    for stored in ({"target_by_department": split.mapping.target_by_department}, {"known": split.import_ratings()}):
        assert IdentitySample(tmp_path, header, rows[1:], **stored).get_labels() == ["Kim Lund (Art)"]
        for department in ("Music", ""):
            moved = IdentitySample(tmp_path, header, [("Kim Lund", department)], **stored)
            assert moved.answer_question("One person: the same as 'Kim Lund (Law)'").get_labels() == ["Kim Lund (Law)"]


def test_blank_or_case_variant_department_raises_no_question(tmp_path):
    rows = [("Kim Lund", "Law"), ("Kim Lund", ""), ("Kim Lund", "LAW")]
    assert set(IdentitySample(tmp_path, "teacher,department", rows).get_labels()) == {"Kim Lund"}


def test_appended_namesake_preserves_known_label(tmp_path):
    header, rows = "teacher,department", [("Kim Lund", "Law"), ("Kim Lund", "Art")]
    sample = IdentitySample(
        tmp_path, header, rows[1:], IdentitySample(tmp_path, header, rows[:1]).import_ratings()
    ).answer_question("Two people")
    later = IdentitySample(tmp_path, header, rows, target_by_department=sample.mapping.target_by_department)
    assert later.get_labels() == ["Kim Lund", "Kim Lund (Art)"]


def test_namesakes_with_assigned_ids_keep_display_name(tmp_path):
    stated = {"Kim Lund": {"Law": "P1", "Art": "P2"}}
    rows = [("Kim Lund", "Law"), ("Kim Lund", "Art")]
    first = IdentitySample(tmp_path, "teacher,department", rows, target_by_department=stated).import_ratings()
    assert first.target.display_names == {"P1": "Kim Lund (P1)", "P2": "Kim Lund (P2)"}
    later = IdentitySample(tmp_path, "teacher,department", rows[1:], first, target_by_department=stated)
    assert later.get_labels() == ["P2"]


def test_surname_change_in_same_course_raises_question_and_updates_name(tmp_path):
    header = "teacher,course,term"
    known = IdentitySample(
        tmp_path, header, [("Anna Becker", "C1", "SS25"), ("Eli Fox", "C2", "SS25")]
    ).import_ratings()
    rows = [("Anna Sommer", "C1", "WS2526"), ("Gia Hart", "C2", "WS2526"), ("Anna Roth", "C3", "WS2526")]
    sample = IdentitySample(tmp_path, header, rows, known)
    assert [problem.value for problem in sample.get_problems()] == ["Anna Sommer"]
    assert sample.answer_question("One person").import_ratings().target.display_names["Anna Becker"] == "Anna Sommer"
    assert IdentitySample(tmp_path, header, rows, known).answer_question("Two people").get_labels()[0] == "Anna Sommer"
    with_both_names = IdentitySample(tmp_path, header, [*rows, ("Anna Becker", "C4", "WS2526")], known)
    assert with_both_names.import_ratings().target.size == 4


@pytest.mark.parametrize("aliases", [{"Anna Sommer": "Anna Becker"}, {"Anna Becker": "Anna Sommer"}])
def test_alias_maps_to_known_target_in_either_direction(tmp_path, aliases):
    known = IdentitySample(tmp_path, "teacher", ["Anna Becker"]).import_ratings()
    added = IdentitySample(tmp_path, "teacher", ["Anna Sommer"], known, target_aliases=aliases).import_ratings()
    assert added.target.display_names == {"Anna Becker": "Anna Sommer"}


def test_alias_chains_are_resolved_and_invalid_aliases_rejected():
    fields = {"target": "t", "items": ["q"]}
    chain = Mapping.parse(fields | {"target_aliases": {" a ": "b", "b": "c"}})
    assert chain.target_aliases == {"a": "c", "b": "c"}
    for aliases, message in (({"a": "b", "b": "c", "c": "b"}, "each other"), ({"a": " "}, "blank")):
        with pytest.raises(InputError, match=message):
            Mapping.parse(fields | {"target_aliases": aliases})


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_random_spellings_across_files_resolve_to_true_targets(tmp_path, seed):
    rng = random.Random(seed)
    given_names, surnames = ["Jörg", "Zoé", "Ada", "Ivo"], ["Möhle", "O'Dell", "Meier", "Maier", "Lund-Ott"]
    patterns = ["{0} {1}", "{1}, {0}", "Dr. {0} {1}", "{1}, Prof. {0}"]
    edits = [str, str.upper, lambda name: name.replace("ö", "oe").replace("é", "e").replace("-", " ")]
    known, aliases, pairs = None, {}, set()
    for term in range(3):
        people = [(rng.choice(given_names), rng.choice(surnames)) for _ in range(40)]
        rows = [(rng.choice(edits)(rng.choice(patterns).format(*person)), term) for person in people]
        sample = IdentitySample(tmp_path, "teacher,term", rows, known, target_aliases=aliases)
        sample.answer_question("One person in each")
        pairs |= set(zip(people, sample.get_labels(), strict=True))
        known = append_ratings(known, sample.import_ratings()).ratings if known else sample.import_ratings()
        aliases = sample.mapping.target_aliases
    assert len(pairs) == len({person for person, _ in pairs}) == known.target.size


def test_name_aliased_to_id_is_checked_for_namesakes(tmp_path):
    rows = [("Kim Lund", "Law"), ("Kim Lund", "Art")]
    sample = IdentitySample(tmp_path, "teacher,department", rows, target_aliases={"Kim Lund": "P1"})
    assert sample.answer_question("Two people").import_ratings().target.size == 2


def test_alias_from_another_dataset_does_not_split_known_target(tmp_path):
    known = IdentitySample(tmp_path, "teacher", ["Jan Moehle"]).import_ratings()
    sample = IdentitySample(tmp_path, "teacher", ["Jan Möhle"], known, target_aliases={"Möhle, Jan": "Jan Möhle"})
    assert sample.answer_question("One person").get_labels() == ["Jan Moehle"]


@pytest.mark.parametrize("seed", range(5))
def test_random_names_and_terms_import_after_random_choices(tmp_path, seed):
    rng = random.Random(seed)
    parts = ["Ada", "ADA", "A.", "Dr.", "Frau", "Quill", ",", "-", "(Law)", "ö", "oe", "'", "=", "王", "7"]
    term_parts = ["WS", "Winter", "S", "24", "2024", "24/25", "2021", "1", "1.13.24", "May", "x", "?", "٢٤"]

    def join_parts(choices):
        return " ".join(rng.choices(choices, k=rng.randint(1, 3)))

    known = None
    for _ in range(2):
        rows = [(join_parts(parts), rng.choice(["Law", "Art", ""]), "C", join_parts(term_parts)) for _ in range(12)]
        sample = IdentitySample(tmp_path, "teacher,department,course,term", rows, known)
        for _ in range(8):
            try:
                known = sample.import_ratings()
                break
            except ImportFailed as failure:
                for problem in failure.problems:
                    sample.mapping = sample.mapping.changed(rng.choice(problem.question.choices).change)
        assert sample.import_ratings().size == 36
