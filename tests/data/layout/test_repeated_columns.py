"""Tests that duplicate columns, teacher blocks and rater columns import like the equivalent plain table."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from raterlens.data import ImportFailed, Mapping, preview, read_ratings
from raterlens.errors import InputError
from tests.data.samples import (
    ITEMS,
    get_sorted_rows,
    get_sorted_sheets,
    has_warning,
    make_sheets,
    read_with_proposed_mapping,
    write_file,
    write_frame,
    write_workbook,
)

SHEETS = make_sheets()
ANONYMOUS = SHEETS.drop(columns="student")


def pivot_to_sections(sheets, pattern, filler=""):
    """Return `sheets` with one section of item columns per pair of teachers.

    In `pattern`, {n} is 1, 2, 3 and {suffix} is "", ".1", ".2".
    """
    section = sheets.teacher.str[1:].astype(int) // 2
    columns = [sheets.teacher] + [
        sheets[item]
        .astype(object)
        .where(section == index, filler)
        .rename(pattern.format(item=item, n=index + 1, suffix=f".{index}" if index else ""))
        for index in range(3)
        for item in ITEMS
    ]
    return pd.concat(columns, axis=1)


def pivot_to_blocks(teacher_pattern, item_pattern, sheets=SHEETS):
    """Return `sheets` with each student's three sheets as column blocks of one row."""
    columns = [sheets.student[::3].reset_index(drop=True)]
    for index in range(3):
        block = sheets[index::3].reset_index(drop=True)
        counters = {"n": index + 1, "suffix": f".{index}" if index else ""}
        columns.append(block.teacher.rename(teacher_pattern.format(**counters)))
        columns += [block[q].rename(item_pattern.format(item=q, number=q[1], **counters)) for q in ITEMS]
    return pd.concat(columns, axis=1)


@pytest.mark.parametrize(
    ("pattern", "filler"),
    [
        ("{item}", ""),
        ("{item}{suffix}", ""),
        ("{item}_{n}", "NA"),
        ("{item} ({n})", "-99"),
        ("{n}_{item}", ""),
        ("[Teacher {n}] {item}", ""),
    ],
)
def test_duplicate_columns_merge_into_one_item(tmp_path, pattern, filler):
    path = write_frame(tmp_path, pivot_to_sections(ANONYMOUS, pattern, filler))
    by_column = Mapping(target="teacher", items=preview(path).columns[1:])
    for mapping in (preview(path).mapping, Mapping(target="teacher", items=ITEMS), by_column):
        ratings = read_ratings(path, mapping).ratings
        assert [item.name for item in ratings.items] == ITEMS
        assert get_sorted_sheets(ratings) == get_sorted_rows(ANONYMOUS)


def test_duplicate_columns_empty_in_leading_rows_are_merged(tmp_path):
    sheets = make_sheets(sheet_count=260).drop(columns="student").sort_values("teacher")
    path = write_frame(tmp_path, pivot_to_sections(sheets, "{item}_{n}"))
    assert get_sorted_sheets(read_with_proposed_mapping(path).ratings) == get_sorted_rows(sheets)


def test_duplicate_columns_are_detected_by_question_text(tmp_path):
    header = "teacher,Q1_1,Q1_2,Q2_1,Q2_2\nTeacher,Clear,Fair,Clear,Fair\n" + '"{""ImportId"":1}",,,,\n'
    imported = read_with_proposed_mapping(write_file(tmp_path, header + "A,1,2,,\nA,2,3,,\nB,,,4,5\nB,,,3,4\n"))
    assert imported.report.item_means == {"Q1_1": 2.5, "Q1_2": 3.5}


def test_matrix_subquestions_remain_separate_items(tmp_path):
    names = ["Q1_1", "Q1_2", "Q1_3"]
    path = write_frame(tmp_path, ANONYMOUS.set_axis(["teacher", *names], axis=1))
    assert list(read_with_proposed_mapping(path).report.items) == names


def test_items_with_teacher_prefix_are_not_blocks(tmp_path):
    names = [f"{stem}_{number}" for stem in ("teacher", "course") for number in (1, 2, 3)]
    frame = pd.concat([ANONYMOUS, ANONYMOUS[ITEMS]], axis=1).set_axis(["teacher", *names], axis=1)
    report = read_with_proposed_mapping(write_frame(tmp_path, frame)).report
    assert (report.ratings, list(report.items)) == (60, names)


def test_conflicting_duplicate_columns_report_row(tmp_path):
    frame = pivot_to_sections(ANONYMOUS, "{item}_{n}")
    frame.loc[6, "Q2_3"] = frame.loc[6, "Q2_1"] % 5 + 1
    path = write_frame(tmp_path, frame)
    with pytest.raises(ImportFailed) as failure:
        read_with_proposed_mapping(path)
    [problem] = failure.value.problems
    assert (problem.row, problem.column) == (8, "Q2_3")
    separate = preview(path).mapping.changed(problem.question.choices[0].change)
    assert list(read_ratings(path, separate).report.items) == ["Q1", "Q2_1", "Q2_2", "Q2_3", "Q3"]


def test_merged_columns_option_accepts_any_names(tmp_path):
    path = write_file(tmp_path, "teacher,clear,klar\nA,1,\nA,2,\nB,,4\nB,,5\n")
    mapping = Mapping(target="teacher", items=["clear"], merged_columns={"clear": ["klar"]})
    assert read_ratings(path, mapping).report.item_means == {"clear": 3}


@pytest.mark.parametrize(
    ("teacher_pattern", "item_pattern"),
    [
        ("Instructor {n}", "{item} {n}"),
        ("Teacher", "{item}"),
        ("Teacher{suffix}", "{item}{suffix}"),
        ("Dozent{n}", "{item}_{n}"),
        ("Instructor {n} Name", "Instructor {n}: {item}"),
        ("{n}_Teacher", "{n}_{item}"),
        ("Teacher {n}", "Q{n}_{number}"),
    ],
)
def test_teacher_blocks_are_stacked(tmp_path, teacher_pattern, item_pattern):
    path = write_frame(tmp_path, pivot_to_blocks(teacher_pattern, item_pattern))
    columns = preview(path).columns
    answers = [name for index, name in enumerate(columns[1:]) if index % 4]
    for mapping in (preview(path).mapping, Mapping(target=columns[1], rater="student", items=answers)):
        imported = read_ratings(path, mapping)
        assert get_sorted_sheets(imported.ratings, ("target", "rater")) == get_sorted_rows(SHEETS)
        assert (imported.report.rows.read, imported.report.rows.total) == (20, 21)


def test_blocks_with_unknown_target_word_are_stacked(tmp_path):
    path = write_frame(tmp_path, pivot_to_blocks("Coach {n}", "{item} {n}"))
    ratings = read_ratings(path, Mapping(target="Coach", items=ITEMS, reverse=[])).ratings
    assert get_sorted_sheets(ratings) == get_sorted_rows(ANONYMOUS)


def test_mapped_block_is_attributed_to_its_teacher(tmp_path):
    path = write_frame(tmp_path, pivot_to_blocks("Teacher {n}", "{item} {n}"))
    imported = read_ratings(path, Mapping(target="Teacher 1", items=[f"{item} 2" for item in ITEMS]))
    assert get_sorted_sheets(imported.ratings) == get_sorted_rows(ANONYMOUS[1::3])
    assert has_warning(imported, "'Q1 1', 'Q1 3'")


def test_empty_blocks_are_skipped_and_invalid_cell_reports_source_column(tmp_path):
    content = "Teacher 1,Q 1 1,Teacher 2,Q 1 2\nA,1,B,2\nA,3,,\nB,4,C,{}\n,,,\n"
    report = read_with_proposed_mapping(write_file(tmp_path, content.format(5))).report
    assert (report.ratings, report.rows.read, report.warnings) == (5, 3, [])
    with pytest.raises(ImportFailed) as failure:
        read_with_proposed_mapping(write_file(tmp_path, content.format("x")))
    assert [(problem.row, problem.column) for problem in failure.value.problems] == [(4, "Q 1 2")]


def test_anonymous_sheet_counts_once_per_teacher(tmp_path):
    imported = read_with_proposed_mapping(
        write_file(tmp_path, "Teacher 1,Q1 1,Teacher 2,Q1 2\nA,1,B,2\nA,3,A,4\nB,,B,5\n")
    )
    assert get_sorted_sheets(imported.ratings) == [("A", 1), ("A", 3), ("B", 2), ("B", 5)]
    assert has_warning(imported, "second block about the same teacher")


def build_team_export(headers, co_teacher_column="Sekundärdozenten"):
    rows = ["Ada;Roth;K1;Ben Lund;1;1;2;3;0", "Ada;Roth;K1;Ben Lund;2;2;1;0;0", "Ben;Lund;K2;0;1;3;4;0;0"]
    rows.append("Cem;Aksoy;K3;Ada Roth, Ben Lund;1;4;5;3;2")
    return "\n".join([f"Vorname;Nachname;Kennung;{co_teacher_column};Bogen;Structure;{';'.join(headers)}", *rows])


@pytest.mark.parametrize("pattern", ["[Teacher {n}] Clear", "Clear (Dozent {n})", "Clear"])
def test_co_teachers_get_their_column_block_and_shared_course_items(tmp_path, pattern):
    path = write_file(tmp_path, build_team_export([pattern.format(n=n) for n in (1, 2, 3)]))
    explicit = Mapping(target=["Vorname", "Nachname"], course="Kennung", items=preview(path).columns[5:])
    for mapping in (preview(path).mapping, explicit):
        assert get_sorted_sheets(read_ratings(path, mapping).ratings, ("target", "course")) == [
            ("Ada Roth", "K1", 1, 2),
            ("Ada Roth", "K1", 2, 1),
            ("Ada Roth", "K3", 4, 3),
            ("Ben Lund", "K1", 1, 3),
            ("Ben Lund", "K1", 2, 0),
            ("Ben Lund", "K2", 3, 4),
            ("Ben Lund", "K3", 4, 2),
            ("Cem Aksoy", "K3", 4, 5),
        ]


def test_co_teacher_gets_id_from_other_row(tmp_path):
    header = "Staff ID,Teacher,Co-teacher,Teacher 1: Clear,Teacher 2: Clear\n"
    ratings = read_with_proposed_mapping(
        write_file(tmp_path, header + "7,Ada Roth,Ben Lund,1,2\n8,Ben Lund,,3,\n")
    ).ratings
    assert get_sorted_sheets(ratings) == [("7", 1), ("8", 2), ("8", 3)]
    assert ratings.target.names == ("Ada Roth", "Ben Lund")


def test_blocks_of_unnamed_teachers_are_excluded_or_rejected(tmp_path):
    names = ["[Teacher 1] Clear", "[Teacher 2] Clear"]
    path = write_frame(tmp_path, ANONYMOUS.set_axis(["teacher", "Structure", *names], axis=1))
    assert preview(path).mapping.items == ["Structure", names[0]]
    assert list(preview(path).left_out) == names[1:]
    with pytest.raises(ImportFailed, match="about different teachers"):
        read_ratings(path, Mapping(target="teacher", items=names))


OBSERVED = make_sheets(sheet_count=3).assign(student=np.repeat(["Rater 1", "Rater 2", "Rater 3"], 6))


@pytest.mark.parametrize("pattern", ["{rater} {item}", "{item} ({rater})", "{item}_{rater}"])
def test_rater_blocks_are_stacked(tmp_path, pattern):
    frame = OBSERVED.pivot(index="teacher", columns="student")
    frame.columns = [pattern.format(item=item, rater=rater) for item, rater in frame.columns]
    path = write_frame(tmp_path, frame.reset_index())
    for mapping in (preview(path).mapping, Mapping(target="teacher", items=list(frame.columns))):
        assert get_sorted_sheets(read_ratings(path, mapping).ratings, ("target", "rater")) == get_sorted_rows(OBSERVED)


@pytest.mark.parametrize("pattern", ["{rater}_{item}", "{item} {rater}"])
def test_rater_columns_option_accepts_any_rater_names(tmp_path, pattern):
    sheets = OBSERVED.assign(student=np.repeat(["Kaya", "Lund", "Roth"], 6))
    frame = sheets.pivot(index="teacher", columns="student")
    frame.columns = [pattern.format(item=item, rater=rater) for item, rater in frame.columns]
    mapping = Mapping(target="teacher", rater_columns=list(frame.columns))
    ratings = read_ratings(write_frame(tmp_path, frame.reset_index()), mapping).ratings
    assert get_sorted_sheets(ratings, ("target", "rater")) == get_sorted_rows(sheets)


def test_rater_columns_with_row_per_target_are_imported(tmp_path):
    frame = OBSERVED.pivot(index="teacher", columns="student", values="Q1").reset_index()
    ratings = read_with_proposed_mapping(write_frame(tmp_path, frame)).ratings
    assert get_sorted_sheets(ratings, ("target", "rater")) == get_sorted_rows(OBSERVED[["teacher", "student", "Q1"]])


def test_rater_columns_with_row_per_target_and_item_are_imported(tmp_path):
    sheets = OBSERVED.assign(student=np.repeat(["Eva Kaya", "Jo Lund", "Ada Roth"], 6))
    frame = sheets.melt(["teacher", "student"], var_name="criterion")
    frame = frame.pivot(index=["teacher", "criterion"], columns="student", values="value").reset_index()
    ratings = read_with_proposed_mapping(write_frame(tmp_path, frame)).ratings
    assert get_sorted_sheets(ratings, ("target", "rater")) == get_sorted_rows(sheets)


def test_blocks_with_observer_column_are_stacked(tmp_path):
    path = write_file(tmp_path, "teacher,Observer 1,Q1 1,Observer 2,Q1 2\nA,Kaya,1,Lund,2\nB,Roth,4,Kaya,5\n")
    assert get_sorted_sheets(read_with_proposed_mapping(path).ratings, ("target", "rater")) == [
        ("A", "Kaya", 1),
        ("A", "Lund", 2),
        ("B", "Kaya", 5),
        ("B", "Roth", 4),
    ]


@pytest.mark.parametrize(("name", "counts"), [("google_sections", (45, 3, 4)), ("instructor_blocks", (180, 12, 4))])
def test_reference_files_give_expected_counts(shared, name, counts):
    report = read_with_proposed_mapping(shared / "cases/import" / f"{name}.csv").report
    assert (report.ratings, report.targets, len(report.items)) == counts


def test_team_export_means_match_pandas(shared):
    path = shared / "cases/faculty/term1_team.csv"
    frame = pd.read_csv(path, sep=";", encoding="cp1252").replace(0, np.nan)
    item = "The teacher explains clearly."
    expected = dict(frame.groupby(frame.Vorname + " " + frame.Nachname)[f"[Teacher 1] {item}"].mean())
    expected |= dict(frame.groupby("Sekundärdozenten")[f"[Teacher 2] {item}"].mean())
    ratings = read_with_proposed_mapping(path).ratings
    scores = pd.Series(ratings.compute_scores()[:, [entry.name for entry in ratings.items].index(item)])
    means = scores.groupby(np.array(ratings.target.labels)[ratings.target.codes]).mean()
    assert dict(means) == pytest.approx(expected)


def test_blocks_accept_separate_id_name_and_course(tmp_path):
    header = ",".join(f"Teacher {n} ID,Teacher {n} name,Course {n},Q1_{n}" for n in (1, 2))
    content = f"{header}\n1,Ada Roth,K1,Agree,2,Ben Lund,K2,Disagree\n2,Ben Lund,K2,Agree,2,Ben Lund,K3,Agree\n"
    ratings = read_with_proposed_mapping(write_file(tmp_path, content)).ratings
    expected = [("1", "K1", 2), ("2", "K2", 1), ("2", "K2", 2), ("2", "K3", 2)]
    assert (get_sorted_sheets(ratings, ("target", "course")), ratings.target.names) == (
        expected,
        ("Ada Roth", "Ben Lund"),
    )


def test_duplicate_target_columns_in_workbook_are_merged(tmp_path):
    rows = [["Teacher", "Q1", "Teacher", "Q1"], ["A", 1], ["A", 2], ["", "", "B", 4], ["", "", "C", 5]]
    path = write_workbook(tmp_path / "ratings.xlsx", {"Notes": [["none"]], "Data": rows})
    ratings = read_ratings(path, Mapping(target="Teacher", items=["Q1"])).ratings
    assert get_sorted_sheets(ratings) == [("A", 1), ("A", 2), ("B", 4), ("C", 5)]


def test_separate_columns_option_is_ignored_for_co_teacher_blocks(tmp_path):
    path = write_file(tmp_path, build_team_export([f"[Teacher {n}] Clear" for n in (1, 2, 3)]))
    mapping = preview(path).mapping.changed({"separate_columns": ["Clear"]})
    assert list(read_ratings(path, mapping).report.items) == ["Structure", "Clear"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_random_repeated_headers_are_rejected_or_preserve_row_count(tmp_path, seed):
    rng = np.random.default_rng(seed)
    patterns = ["{}", "{}", "{}.1", "{} 1", "{} 2", "[Teacher 1] {}", "[Teacher 2] {}", "Rater 1 {}", "Rater 2 {}"]
    stems = ["Teacher", "Teacher", "Q1", "Q1", "Q2", "Observer", "Co-teacher", "item", "count", "Staff ID"]
    imported_count = 0
    for _ in range(20):
        names = ["Teacher", *(rng.choice(patterns).format(rng.choice(stems)) for _ in range(rng.integers(1, 8)))]
        values = [["1", "2", "3", ""] if "Q" in name else ["A1", "B2", "C3", "C3", ""] for name in names]
        rows = [",".join(map(rng.choice, values)) for _ in range(rng.integers(0, 7))]
        path = write_file(tmp_path, "\n".join([",".join(names), *rows]) + "\n")
        with suppress(InputError):
            mapping = preview(path).mapping or Mapping(target="Teacher", items=["Q1"])
            mapping = mapping.changed({"drop_unidentified": True})
            assert read_ratings(path, mapping).report.rows.total == len(rows) + 1
            imported_count += 1
    assert imported_count


@pytest.mark.parametrize(
    ("target_pattern", "item_pattern", "counters"),
    [
        ("Tutor {}", "{item} {}", "AB"),
        ("teacher_{}", "{item}_{}", "AB"),
        ("{} instructor", "{item} ({} instructor)", ["First", "Second"]),
        ("{} Lehrperson", "{} Lehrperson: {item}", ["Erste", "Zweite"]),
    ],
)
def test_blocks_numbered_by_letters_or_ordinals_are_stacked(tmp_path, target_pattern, item_pattern, counters):
    blocks = [
        ANONYMOUS[ANONYMOUS.teacher.str[1:].astype(int) % 2 == index]
        .reset_index(drop=True)
        .rename(columns={item: item_pattern.format(counter, item=item) for item in ITEMS})
        .rename(columns={"teacher": target_pattern.format(counter)})
        for index, counter in enumerate(counters)
    ]
    stacked = read_with_proposed_mapping(write_frame(tmp_path, pd.concat(blocks, axis=1)))
    assert get_sorted_sheets(stacked.ratings) == get_sorted_sheets(
        read_with_proposed_mapping(write_frame(tmp_path, ANONYMOUS)).ratings
    )
