"""Tests of saving, loading, appending and removing ratings."""

import zipfile
from dataclasses import replace

import pytest

from raterlens.data import append_ratings, load_ratings, save_ratings
from raterlens.data.appending.provenance import attach_provenance, remove_import
from raterlens.data.appending.recurrence import RecurringOfferingsError
from raterlens.errors import InputError
from tests.data.samples import CLEAN_CSV, LINKED_FIELDS, build_two_item_csv, import_content, to_plain_dict


def test_saved_ratings_round_trip_with_identical_bytes(tmp_path):
    ratings = import_content(tmp_path, CLEAN_CSV, LINKED_FIELDS, reverse=["q2"], low_is_best=True).ratings
    save_ratings(ratings, tmp_path / "first")
    save_ratings(load_ratings(tmp_path / "first"), tmp_path / "second")
    assert to_plain_dict(load_ratings(tmp_path / "second")) == to_plain_dict(ratings)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize(("metadata", "cause"), [('{"format_version": 3}', "format 3"), ("[", "damaged")])
def test_newer_or_corrupt_archive_is_rejected(tmp_path, metadata, cause):
    with zipfile.ZipFile(tmp_path / "saved", "w") as archive:
        archive.writestr("ratings.json", metadata)
    with pytest.raises(InputError, match=cause):
        load_ratings(tmp_path / "saved")


@pytest.mark.parametrize("low_is_best", [False, True])
def test_appending_equals_single_import_despite_unobserved_endpoint(tmp_path, low_is_best):
    first, second = "teacher,q1,q2\nT3,1,2\nT2,4,\n", "T1,5,1\nT2,3,5\n"
    options = {"reverse": ["q2"], "low_is_best": low_is_best}
    earlier = import_content(tmp_path, first, **options).ratings
    added = import_content(tmp_path, "teacher,q1,q2\n" + second, items=["Q2", "q1"], **options).ratings
    appended = append_ratings(earlier, added)
    assert to_plain_dict(appended.ratings) == to_plain_dict(import_content(tmp_path, first + second, **options).ratings)
    assert not appended.repeated
    assert "now runs from 1 to 5" in appended.warnings[0]


def test_repeated_file_is_duplicated_only_with_allow_duplicate(tmp_path):
    header, *rows = CLEAN_CSV.splitlines()
    files = (
        import_content(tmp_path, CLEAN_CSV).ratings,
        import_content(tmp_path, "\n".join([header, *rows[::-1]])).ratings,
    )
    appended = append_ratings(*files)
    assert (appended.repeated, appended.ratings.size) == (True, 4)
    assert "replaces 4 earlier sheets" in appended.warnings[0]
    doubled = append_ratings(*files, allow_duplicate=True)
    assert doubled.ratings.size == 8
    assert "count twice" in doubled.warnings[0]


def test_inconclusive_small_reexport_raises_question(tmp_path):
    with pytest.raises(RecurringOfferingsError, match="2 offerings that were imported before"):
        append_ratings(
            import_content(tmp_path, CLEAN_CSV).ratings, import_content(tmp_path, CLEAN_CSV + "T03,S4,1,1").ratings
        )


@pytest.mark.parametrize("low_is_best", [False, True])
def test_removing_import_restores_items_ranges_and_names(tmp_path, low_is_best):
    options = {"reverse": ["q2"], "low_is_best": low_is_best}
    first = import_content(tmp_path, build_two_item_csv([2, 3, 4], [2, 4, 3]), **options).ratings
    first = replace(first, target=replace(first.target, names=("Ada Alt", "Ben Berg", "T2")))
    content = "teacher,q1,q2,q3,x\nT0,1,5,1,7\nT9,5,1,5,8\n"
    second = import_content(tmp_path, content, items=["q1", "q2", "q3"], covariates=["x"], **options).ratings
    second = replace(second, target=replace(second.target, names=("Ada Neu", "Eva Ost")))
    both = append_ratings(attach_provenance(first, "a"), attach_provenance(second, "b"), "add").ratings
    assert both.target.names == ("Ada Neu", "Ben Berg", "T2", "Eva Ost")

    save_ratings(both, tmp_path / "both")
    for removed_id, remaining_id, expected in (("b", "a", first), ("a", "b", second)):
        save_ratings(remove_import(load_ratings(tmp_path / "both"), removed_id), tmp_path / "actual")
        save_ratings(attach_provenance(expected, remaining_id), tmp_path / "expected")
        assert (tmp_path / "actual").read_bytes() == (tmp_path / "expected").read_bytes()


@pytest.mark.parametrize(
    ("earlier", "added", "stated", "expected"),
    [("ZY", "X", "ZXY", "ZXY"), ("ZY", "X", "", "ZYX"), ("ZY", "XY", "XY", "ZXY"), ("BC", "A", "", "ABC")],
)
def test_appending_preserves_term_order(tmp_path, earlier, added, stated, expected):
    def read_terms(teacher, terms, order):
        rows = "".join(f"{teacher},{term},1,2\n" for term in terms)
        ratings = import_content(tmp_path, "teacher,term,q1,q2\n" + rows, term="term", term_order=list(terms)).ratings
        return replace(ratings, term_order=tuple(order))

    combined = append_ratings(read_terms("T1", earlier, earlier), read_terms("T2", added, stated)).ratings
    assert combined.terms_in_time_order == list(expected)


def test_new_item_is_missing_in_earlier_ratings(tmp_path):
    earlier = import_content(tmp_path, build_two_item_csv([1, 5], [1, 5]), items=["q1"]).ratings
    appended = append_ratings(earlier, import_content(tmp_path, build_two_item_csv([2], [5])).ratings)
    assert appended.ratings.answers.tolist() == [[0, -1], [4, -1], [1, 4]]
    assert "'q2' are not in every file" in appended.warnings[0]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (CLEAN_CSV, {"rater": "student"}, "roles"),
        (CLEAN_CSV, {"reverse": ["q1"]}, "runs the other way"),
        (CLEAN_CSV, {"low_is_best": True}, "runs the other way"),
        (build_two_item_csv([0, 4], [1, 2]), {}, "different scales"),
        ("teacher,q3\nT1,2\n", {"items": ["q3"]}, "none of the data set's items"),
    ],
)
def test_incompatible_files_are_rejected(tmp_path, content, options, cause):
    with pytest.raises(InputError, match=cause):
        append_ratings(
            import_content(tmp_path, CLEAN_CSV).ratings, import_content(tmp_path, content, **options).ratings
        )
