"""Property-based tests of round trips and of corrupt input."""

import csv
import io
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings, strategies as st

from raterlens.data import MISSING, ImportFailed, Item, Mapping, preview, read_ratings
from tests.data.samples import CLEAN_CSV, LINKED_FIELDS, to_plain_dict, write_file, write_workbook

deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=40)
few_example_settings = settings(deterministic_settings, max_examples=4)  # reading an SPSS file starts two processes

# Ids with characters that are special in file formats, already normalized so that they round-trip unchanged.
ids = st.text("07aB,;|\"'=&<.äß文Ж ", min_size=1, max_size=6).filter(lambda text: text == " ".join(text.split()))


@st.composite
def draw_dataset(draw):
    """Draw rows of (teacher, student, *answers) and the scale range."""
    low, count = draw(st.integers(0, 1)), draw(st.integers(1, 4))
    high = low + draw(st.integers(1, 20))
    answer = st.integers(low, high)
    pairs = draw(st.lists(st.tuples(ids, ids), min_size=1, max_size=8, unique=True))
    # The first row is complete, so that every item has an answer.
    cells = [answer] + [answer | st.none()] * (len(pairs) - 1)
    answers = [draw(st.lists(cell, min_size=count, max_size=count).filter(_has_answer)) for cell in cells]
    return [[*pair, *row] for pair, row in zip(pairs, answers, strict=True)], (low, high)


def _has_answer(row):
    return any(answer is not None for answer in row)


def write_delimited_file(directory, table, draw):
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=draw(st.sampled_from(",;\t|")),
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    ).writerows(table)
    return write_file(directory, text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))))


def write_xlsx(directory, table, draw):
    return write_workbook(directory / "a.xlsx", {"Data": table})


def write_spss(directory, table, draw):
    pyreadstat.write_sav(pd.DataFrame(table[1:], columns=table[0]), directory / "a.sav")
    return directory / "a.sav"


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["wide", "long"])
@pytest.mark.parametrize("writer", [write_delimited_file, write_xlsx])
@deterministic_settings
@given(draw_dataset(), st.data())
def test_ratings_round_trip_through_text_and_workbooks(writer, shape, dataset, data):
    assert_round_trip(writer, shape, dataset, data)


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["wide", "long"])
@few_example_settings
@given(draw_dataset(), st.data())
def test_ratings_round_trip_through_spss(shape, dataset, data):
    assert_round_trip(write_spss, shape, dataset, data)


def assert_round_trip(writer, shape, dataset, data):
    rows, (low, high) = dataset
    items = [f"q{number}" for number in range(len(rows[0]) - 2)]
    if shape == "wide":
        table, layout = [["teacher", "student", *items], *rows], {"items": items}
    else:
        table = [["teacher", "student", "item", "score"]]
        table += [[*row[:2], item, answer] for row in rows for item, answer in zip(items, row[2:], strict=True)]
        layout = {"item_column": "item", "score_column": "score"}
    mapping = Mapping(target="teacher", rater="student", scale_range=(low, high), **layout)
    with tempfile.TemporaryDirectory() as directory:
        ratings = read_ratings(writer(Path(directory), table, data.draw), mapping).ratings
    assert to_plain_dict(ratings) == {
        "answers": [[MISSING if answer is None else answer - low for answer in row[2:]] for row in rows],
        "items": tuple(Item(item, tuple(range(low, high + 1))) for item in items),
        "target": [row[0] for row in rows],
        "rater": [row[1] for row in rows],
    }


def assert_import_is_rejected_or_valid(content):
    with tempfile.TemporaryDirectory() as directory:
        path = write_file(Path(directory), content)
        # Any other exception fails the test.
        with suppress(ImportFailed):
            preview(path)
        with suppress(ImportFailed):
            assert_valid_import(read_ratings(path, Mapping(**LINKED_FIELDS)))


def assert_valid_import(imported):
    ratings = imported.ratings
    assert (ratings.answers != MISSING).any(axis=1).all()
    assert (ratings.answers >= MISSING).all()
    assert (ratings.answers < [len(item.scores) for item in ratings.items]).all()
    assert all(facet.counts.all() and list(facet.labels) == sorted(facet.labels) for facet in ratings.facets.values())
    assert np.nanmean(ratings.compute_scores(), axis=0) == pytest.approx(list(imported.report.item_means.values()))
    assert imported.report.rows.read == ratings.size


CSV_FRAGMENTS = [
    *',,;\t"\n\n\r 0126-.\x00\ufeffé',
    "T1",
    "q1",
    "NA",
    "Agree",
    "A3",
    "1e99",
    "99999",
    "Total",
    CLEAN_CSV,
]


@pytest.mark.slow
@settings(deterministic_settings, max_examples=150)
@given(st.binary(max_size=200) | st.lists(st.sampled_from(CSV_FRAGMENTS), max_size=40).map("".join), st.booleans())
def test_arbitrary_bytes_are_rejected_or_yield_valid_import(content, has_header):
    content = content.encode() if isinstance(content, str) else content
    assert_import_is_rejected_or_valid(b"teacher,student,q1,q2\n" * has_header + content)


corruptions = st.tuples(st.floats(0.01, 1), st.binary(min_size=1, max_size=4), st.booleans())


def build_corrupted_file(writer, relative_offset, noise, should_truncate):
    table = [["teacher", "student", "q1", "q2"], ["T1", "S1", 1, 2], ["T2", "S1", 5, 3]]
    with tempfile.TemporaryDirectory() as directory:
        original = writer(Path(directory), table, None).read_bytes()
    offset = int(relative_offset * len(original))
    return original[:offset] + noise + (b"" if should_truncate else original[offset + len(noise) :])


@pytest.mark.slow
@settings(deterministic_settings, max_examples=100)
@given(corruptions)
def test_corrupted_workbook_is_rejected_or_valid(corruption):
    assert_import_is_rejected_or_valid(build_corrupted_file(write_xlsx, *corruption))


@pytest.mark.slow
@few_example_settings
@given(corruptions)
def test_corrupted_spss_file_is_rejected_or_valid(corruption):
    assert_import_is_rejected_or_valid(build_corrupted_file(write_spss, *corruption))
