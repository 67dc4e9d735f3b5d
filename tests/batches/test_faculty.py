"""The faculty's nine exports and its staff list, against an independent computation with pandas."""

import random
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from raterlens.batches import BatchAnswers, import_files, load_records
from tests.batches.samples import FIRST, SECOND, THIRD

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def faculty(shared):
    return shared / "cases" / "faculty"


def import_with_suggestions(paths, directory):
    """Import `paths` with the suggested choices, and return the questions that were open."""
    questions = import_files(paths, directory, BatchAnswers(choices={"direction": "highest"})).open_questions
    if questions:
        choices = {"direction": "highest"} | {question.id: question.choices[0].id for question in questions}
        assert import_files(paths, directory, BatchAnswers(choices=choices)).is_ready
    return questions


@pytest.fixture(scope="module")
def records_directory(faculty, tmp_path_factory):
    directory = tmp_path_factory.mktemp("records")
    namesakes, surname = import_with_suggestions(sorted(faculty.iterdir()), directory)
    assert "Thomas Müller" in namesakes.text
    assert "'Anna Sommer' may be another name of 'Anna Becker'" in surname.evidence[0]
    return directory


@pytest.fixture(scope="module")
def sheets(faculty):
    """The rows of all exports, with the staff ids of the first and the second teacher."""
    staff = pd.read_csv(faculty / "staff.csv")
    staff.index = staff.first_name + " " + staff.last_name + staff.department
    frame = pd.concat(
        [pd.read_csv(path, sep=";", encoding="cp1252") for path in faculty.glob("term*")], ignore_index=True
    )
    names = (frame.Vorname + " " + frame.Nachname).replace("Anna Sommer", "Anna Becker")
    frame["first"] = (names + frame.Teilbereich).map(staff.staff_id)
    frame["second"] = (frame["Sekundärdozenten"].fillna("") + frame.Teilbereich).map(staff.staff_id)
    assert frame["first"].notna().all()
    assert (frame["second"].notna() == frame["Sekundärdozenten"].notna()).all()
    return frame.rename(columns={"Periode": "term", "Kennung": "course"})


def read_tables(directory):
    return {path.name: path.read_text() for path in directory.rglob("*.csv")}


def test_people_terms_and_offerings(records_directory, faculty, sheets):
    people, offerings = (pd.read_csv(records_directory / name) for name in ("people.csv", "offerings.csv"))
    assert people.target.tolist() == pd.read_csv(faculty / "staff.csv").staff_id.tolist()
    ratings = load_records(records_directory).ratings
    assert (ratings.target.size, ratings.terms_in_time_order) == (30, [FIRST, SECOND, THIRD])
    expected = {
        key: (
            "; ".join(sorted({*rows["first"], *rows["second"].dropna()})),
            len(rows),
            len(rows) / rows.Teilnehmer.max(),
        )
        for key, rows in sheets.groupby(["term", "course"])
    }
    assert len(offerings) == len(expected)
    assert offerings.targets.str.contains(";").any()
    for row in offerings.itertuples():
        assert (row.targets, row.sheets, row.response_rate) == pytest.approx(expected[row.term, row.course])


def test_counts_and_means_equal_pandas(records_directory, sheets):
    columns = [name for name in sheets.columns[14:] if name not in ("Comments", "first", "second")]
    answers = sheets.melt(["term", "course", "first", "second"], columns, "column", "answer").dropna(subset="answer")
    answers = answers[(answers.answer != 0) | answers.column.str.startswith("Workload")]
    answers["question"] = answers.column.str.replace(r"^\[Teacher \d\] ", "", regex=True)
    teachers = answers["first"].mask(answers.column.str.startswith("[Teacher 2]"), answers["second"])
    answers["target"] = teachers.where(answers.question.str.startswith("The teacher"), "")
    keys = ["term", "course", "target", "question"]

    def read_table(name):
        table = pd.read_csv(records_directory / name).merge(pd.read_csv(records_directory / "offerings.csv"))
        is_shared_question = ~table.question.str.startswith("The teacher")
        return table.assign(target=table.target.mask(is_shared_question, ""))

    counts = read_table("distributions.csv").set_index([*keys, "answer"])["count"]
    assert counts.to_dict() == answers.groupby([*keys, "answer"]).size().to_dict()
    means = read_table("question_means.csv").set_index(keys).sort_index()
    expected = answers.groupby(keys).answer.agg(["size", "mean"])
    assert means.index.equals(expected.index)
    np.testing.assert_allclose(means[["answers", "mean"]], expected, rtol=1e-7)


def test_comments_equal_pandas_and_are_stored_apart(records_directory, sheets):
    commented = sheets.dropna(subset="Comments")
    targets = [
        "; ".join(sorted(filter(pd.notna, pair))) for pair in zip(commented["first"], commented["second"], strict=True)
    ]
    stored = pd.read_csv(records_directory / "comments" / "comments.csv")
    expected = zip(commented.term, commented.course, targets, commented.Comments, strict=True)
    assert sorted(zip(stored.term, stored.course, stored.targets, stored.text, strict=True)) == sorted(expected)
    others = b"".join(path.read_bytes() for path in records_directory.iterdir() if path.is_file())
    assert [text for text in set(stored.text) if text.encode() in others] == []


def test_term_by_term_asks_only_what_is_new_and_gives_the_same_records(records_directory, faculty, tmp_path):
    batches = [[faculty / "staff.csv", *faculty.glob("term1*")], [*faculty.glob("term2*")], [*faculty.glob("term3*")]]
    [namesakes] = import_with_suggestions(batches[0], tmp_path)
    second = import_files(batches[1], tmp_path)
    [surname] = import_with_suggestions(batches[2], tmp_path)
    assert "Thomas Müller" in namesakes.text
    assert (second.is_ready, second.questions) == (True, [])
    assert "Anna Sommer" in surname.evidence[0]
    assert read_tables(tmp_path) == read_tables(records_directory)


def test_latest_term_first_gives_the_same_offerings(records_directory, faculty, tmp_path):
    import_with_suggestions([faculty / "staff.csv", *faculty.glob("term3*")], tmp_path)
    import_with_suggestions([*faculty.glob("term1*"), *faculty.glob("term2*")], tmp_path)
    for name in ("people.csv", "offerings.csv"):
        actual, expected = (pd.read_csv(directory / name) for directory in (tmp_path, records_directory))
        columns = ["staff_id", "name", "ratings"] if name == "people.csv" else ["term", "course", "sheets"]
        assert sorted(actual[columns].to_numpy().tolist()) == sorted(expected[columns].to_numpy().tolist())


def test_neither_the_order_nor_the_names_of_the_files_matter(records_directory, faculty, tmp_path):
    paths = sorted(faculty.iterdir())
    random.Random(1).shuffle(paths)
    with zipfile.ZipFile(tmp_path / "term.zip", "w") as archive:
        for index, path in enumerate(paths[1:]):
            archive.write(path, f"exports/{index}.csv")
    import_with_suggestions([tmp_path / "term.zip", shutil.copy(paths[0], tmp_path / "a")], tmp_path / "out")
    assert (tmp_path / "out" / "ratings.zip").read_bytes() == (records_directory / "ratings.zip").read_bytes()
    assert read_tables(tmp_path / "out") == read_tables(records_directory)
