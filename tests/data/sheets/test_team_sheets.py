"""Tests that every layout of team teaching gives each teacher their own answers and comments."""

import numpy as np
import pandas as pd
import pytest

from raterlens.data import ImportFailed, Mapping, compute_question_distributions, find_offerings, read_ratings
from tests.data.samples import get_sorted_sheets, has_warning, write_file, write_frame

TEAMS = {"K1": ["Ada Roth", "Ben Lund", "Cem Aksoy"], "K2": ["Ben Lund", "Dora Vogt"], "K3": ["Eva Kaya"]}
COURSE_QUESTIONS = {"Structure": "scale_item", "Hours": "number", "Remarks": "comment"}
TEACHER_QUESTIONS = {"Clear": "scale_item", "Pace": "bipolar", "Advice": "comment"}
QUESTIONS = {name: {"kind": kind, "about": "course"} for name, kind in COURSE_QUESTIONS.items()}
QUESTIONS |= {name: {"kind": kind} for name, kind in TEACHER_QUESTIONS.items()}
FIELDS = {"target": "Teacher", "course": "Course", "items": ["Structure", "Clear"], "questions": QUESTIONS}


def make_team_rows(seed):
    """Return a row per sheet and teacher. Some blocks are empty, and no sheet has advice for two teachers."""
    rng = np.random.default_rng(seed)
    rows = []
    for sheet in range(45):
        course = f"K{sheet % 3 + 1}"
        shared = {"Structure": rng.integers(1, 6), "Hours": rng.integers(0, 12)}
        shared["Remarks"] = f"on course, sheet {sheet}" if rng.random() < 0.4 else None
        advised = rng.integers(4)
        for block, teacher in enumerate(TEAMS[course]):
            own = {"Clear": rng.integers(1, 6), "Pace": rng.integers(1, 6)} if rng.random() < 0.8 else {}
            own["Advice"] = f"for {teacher}\nsheet {sheet}" if block == advised else None
            rows.append({"Sheet": sheet, "Course": course, "Block": block + 1, "Teacher": teacher, **shared, **own})
    return pd.DataFrame(rows)[["Sheet", "Course", "Block", "Teacher", *COURSE_QUESTIONS, *TEACHER_QUESTIONS]]


def pivot_to_blocks(rows, pattern, has_teacher_list, is_interleaved=False):
    sheets = rows[rows.Block == 1].set_index("Sheet")
    columns = [sheets[name] for name in ("Course", *COURSE_QUESTIONS)]
    if has_teacher_list:
        columns += [sheets.Teacher, sheets.Course.map(lambda code: ", ".join(TEAMS[code][1:])).rename("Co-teachers")]
    names = [*([] if has_teacher_list else ["Teacher"]), *TEACHER_QUESTIONS]
    members = [(block, name) for block in (1, 2, 3) for name in names]
    for block, name in sorted(members, key=lambda member: names.index(member[1])) if is_interleaved else members:
        header = "Teacher {n}" if name == "Teacher" and "Teacher" in pattern else pattern
        columns.append(rows[rows.Block == block].set_index("Sheet")[name].rename(header.format(n=block, q=name)))
    return pd.concat(columns, axis=1)


def assert_matches_rows(imported, rows):
    ratings, sheets = imported.ratings, rows[rows.Block == 1]
    expected = rows[["Teacher", "Course", "Structure", "Clear"]].fillna(0).itertuples(index=False, name=None)
    assert get_sorted_sheets(ratings, ("target", "course")) == sorted(expected)
    comments = [
        (row.Remarks, row.Sheet + 1, tuple(TEAMS[row.Course])) for row in sheets.dropna(subset="Remarks").itertuples()
    ]
    comments += [(row.Advice, row.Sheet + 1, (row.Teacher,)) for row in rows.dropna(subset="Advice").itertuples()]
    assert sorted((entry.text, entry.sheet_number, entry.targets) for entry in imported.comments) == sorted(comments)
    assert imported.report.item_means == pytest.approx(
        {"Structure": sheets.Structure.mean(), "Clear": rows.Clear.mean()}
    )
    offerings = find_offerings(ratings).offerings
    assert [(entry.course, list(entry.targets), entry.sheet_count) for entry in offerings] == [
        (course, team, 15) for course, team in TEAMS.items()
    ]
    ben = ratings.target.codes == ratings.target.labels.index("Ben Lund")
    for mask, selected in ((None, rows), (ben, rows[rows.Teacher == "Ben Lund"])):
        for name, actual in compute_question_distributions(ratings, mask).items():
            values = (selected if name in TEACHER_QUESTIONS else selected.drop_duplicates("Sheet"))[name]
            assert (actual.answer_count, actual.mean) == pytest.approx((values.count(), values.mean()))


@pytest.mark.parametrize("is_interleaved", [False, True])
@pytest.mark.parametrize("has_teacher_list", [False, True])
@pytest.mark.parametrize("pattern", ["[Teacher {n}] {q}", "{q} (Teacher {n})", "{q}"])
def test_blocks_go_to_their_teachers(tmp_path, pattern, has_teacher_list, is_interleaved):
    rows = make_team_rows(0)
    path = write_frame(tmp_path, pivot_to_blocks(rows, pattern, has_teacher_list, is_interleaved))
    # The layout decides what a question is about.
    questions = {name: options | {"about": "course"} for name, options in QUESTIONS.items()}
    assert_matches_rows(read_ratings(path, Mapping(**FIELDS | {"questions": questions})), rows)


@pytest.mark.parametrize("has_teacher_list", [False, True])
def test_unmarked_comment_columns_belong_to_the_preceding_block(tmp_path, has_teacher_list):
    rows = make_team_rows(1)
    frame = pivot_to_blocks(rows, "[Teacher {n}] {q}", has_teacher_list)
    frame.columns = ["Advice" if "Advice" in name else name for name in frame.columns]
    assert_matches_rows(read_ratings(write_frame(tmp_path, frame), Mapping(**FIELDS)), rows)


def test_bad_cell_is_listed_once_under_its_column(tmp_path):
    frame = pivot_to_blocks(make_team_rows(0), "[Teacher {n}] {q}", True).astype(object)
    frame.loc[3, ["Hours", "[Teacher 2] Pace"]] = "x"
    with pytest.raises(ImportFailed) as failure:
        read_ratings(write_frame(tmp_path, frame), Mapping(**FIELDS))
    cells = [(cell.row, cell.column) for problem in failure.value.problems for cell in problem.cells]
    assert cells == [(5, "Hours"), (5, "[Teacher 2] Pace")]


def test_reworded_block_is_read_as_its_question(tmp_path):
    rows = make_team_rows(2)
    frame = pivot_to_blocks(rows, "[Teacher {n}] {q}", True).rename(columns=lambda name: name.replace("Advice", "Tips"))
    mapping = Mapping(**FIELDS, merged_columns={"Advice": ["Tips"]})
    assert_matches_rows(read_ratings(write_frame(tmp_path, frame), mapping), rows)


@pytest.mark.parametrize("id_role", ["response_id", "rater"])
@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("course_answers", ["repeated", "once", "in a row without a teacher"])
def test_rows_per_teacher_are_joined_into_sheets(tmp_path, course_answers, is_long, id_role):
    rows = make_team_rows(3)
    frame = rows.astype(object)
    if course_answers == "once":
        frame.loc[frame.Block > 1, list(COURSE_QUESTIONS)] = None
    elif course_answers != "repeated":
        course_rows = frame.loc[frame.Block == 1, ["Sheet", "Course", *COURSE_QUESTIONS]]
        frame = pd.concat([course_rows, frame.drop(columns=list(COURSE_QUESTIONS))]).sort_values("Sheet", kind="stable")
    frame, fields = frame.drop(columns="Block"), FIELDS | {id_role: "Sheet"}
    if is_long:
        frame = frame.melt(["Sheet", "Course", "Teacher"]).sort_values("Sheet", kind="stable")
        frame = frame[frame.value.notna() | ((frame.variable == "Clear") & frame.Teacher.notna())]
        fields |= {"item_column": "variable", "score_column": "value"}
    imported = read_ratings(write_frame(tmp_path, frame), Mapping(**fields))
    assert_matches_rows(imported, rows)
    assert (imported.report.rows.total, imported.report.warnings) == (len(frame) + 1, [])


def test_course_question_with_an_answer_per_teacher_is_not_shared(tmp_path):
    rows = make_team_rows(4)
    rows.loc[[0, 1], "Remarks"] = ["secret on Ada", "secret on Ben"]
    path = write_frame(tmp_path, rows)
    mapping = Mapping(**FIELDS, response_id="Sheet")
    with pytest.raises(ImportFailed, match="answer it differently") as failure:
        read_ratings(path, mapping)
    [problem] = failure.value.problems
    assert problem.row == 3
    assert "secret" not in problem.model_dump_json()
    by_rater = read_ratings(path, Mapping(**FIELDS, rater="Sheet"))
    assert has_warning(by_rater, "a sheet of its own")
    for imported in (read_ratings(path, mapping.changed(problem.question.choices[0].change)), by_rater):
        secrets = {entry.text: entry.targets for entry in imported.comments if "secret" in entry.text}
        assert secrets == {"secret on Ada": ("Ada Roth",), "secret on Ben": ("Ben Lund",)}


def test_teachers_without_a_common_sheet_or_course_are_separate_offerings(tmp_path):
    path = write_file(tmp_path, "Teacher,Course,student,Clear\nA,K1,S1,1\nB,K1,S1,2\nA,K1,S2,3\n")
    ratings = read_ratings(path, Mapping(target="Teacher", course="Course", rater="student", items=["Clear"])).ratings
    assert [(entry.targets, entry.sheet_count) for entry in find_offerings(ratings).offerings] == [
        (("A",), 2),
        (("B",), 1),
    ]
    path = write_file(tmp_path, "Teacher 1,Clear 1,Teacher 2,Clear 2\nA,1,B,2\nB,3,C,4\n")
    ratings = read_ratings(path, Mapping(target="Teacher", items=["Clear"])).ratings
    assert [entry.targets for entry in find_offerings(ratings).offerings] == [("A",), ("B",), ("C",)]


LIST_HEADER = "Id,Teacher,Course,Co-teachers,[Teacher 1] Clear,[Teacher 2] Clear,[Teacher 3] Clear\n"
LIST_MAPPING = Mapping(target="Teacher", course="Course", items=["Clear"], ignored_id_columns=["Id"])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Ben Lund\nCem Aksoy", [("Ben Lund", 2), ("Cem Aksoy", 3)]),
        ("Ben Lund, and Cem Aksoy", [("Ben Lund", 2), ("Cem Aksoy", 3)]),
        ("Lund, Ben; Aksoy, Cem;", [("Aksoy, Cem", 3), ("Lund, Ben", 2)]),
        ("-; Cem Aksoy", [("Cem Aksoy", 3)]),
    ],
)
def test_listed_co_teachers_keep_their_positions(tmp_path, names, expected):
    path = write_file(tmp_path, f'{LIST_HEADER}1,Ada Roth,K1,"{names}",1,2,3\n')
    assert get_sorted_sheets(read_ratings(path, LIST_MAPPING).ratings) == [("Ada Roth", 1), *expected]


def test_namesakes_in_one_team_are_asked_about(tmp_path):
    path = write_file(tmp_path, LIST_HEADER + "1,Ada Roth,K1,Ben Lund; Ben Lund,1,2,3\n")
    with pytest.raises(ImportFailed, match="'Ben Lund' of 'K1' may be one of several people") as failure:
        read_ratings(path, LIST_MAPPING)
    other, same = (LIST_MAPPING.changed(choice.change) for choice in failure.value.problems[0].question.choices)
    assert get_sorted_sheets(read_ratings(path, same).ratings) == [("Ada Roth", 1), ("Ben Lund", 2)]
    assert get_sorted_sheets(read_ratings(path, other).ratings)[1:] == [("Ben Lund", 2), ("Ben Lund #2 (K1)", 3)]


def test_co_teacher_with_the_name_of_two_people_is_asked_about_per_course(tmp_path):
    rows = "P1,Ben Lund,K1,,1,,\nP2,Ben Lund,K2,,2,,\nP3,Ada Roth,K3,Ben Lund,3,4,\nP3,Ada Roth,K4,Ben Lund,3,5,\n"
    path = write_file(tmp_path, LIST_HEADER + rows)
    mapping = Mapping(target="Id", target_name="Teacher", course="Course", items=["Clear"], shared_names="different")
    with pytest.raises(ImportFailed) as failure:
        read_ratings(path, mapping)
    for problem, index in zip(failure.value.problems, (1, 0), strict=True):
        mapping = mapping.changed(problem.question.choices[index].change)
    sheets = get_sorted_sheets(read_ratings(path, mapping).ratings)
    assert sheets == [("P1", 1), ("P1", 5), ("P2", 2), ("P2", 4), ("P3", 3), ("P3", 3)]


def test_co_teacher_without_a_block_is_reported(tmp_path):
    path = write_file(tmp_path, LIST_HEADER + "1,Ada Roth,K1,Ben Lund; Cem Aksoy; Dora Vogt,1,2,3\n")
    assert has_warning(read_ratings(path, LIST_MAPPING), "'Dora Vogt' have no block")


@pytest.mark.parametrize(("raters", "pattern"), [(["Rater 1", "Rater 2"], "{q} ({r})"), (["Kaya", "Lund"], "{r}_{q}")])
def test_rater_columns_have_every_kind_of_question(tmp_path, raters, pattern):
    header = [pattern.format(r=rater, q=name) for rater in raters for name in ("Q1", "Q2", "Pace", "Advice")]
    path = write_file(tmp_path, f"Teacher,Remarks,{','.join(header)}\nA,all,1,2,3,a,4,5,2,\nB,,2,3,4,,,,,b\n")
    questions = {name: QUESTIONS[name] for name in ("Pace", "Advice", "Remarks")}
    for columns in (header, [name for name in header if "Q" in name]):
        imported = read_ratings(path, Mapping(target="Teacher", rater_columns=columns, questions=questions))
        assert (imported.report.sheets, list(imported.report.items)) == (4, ["Q1", "Q2"])
        assert list(np.nan_to_num(imported.ratings.unscored[0].values)) == [3, 2, 4, 0]
        assert [(entry.text, entry.sheet_number) for entry in imported.comments] == [("a", 1), ("b", 4), ("all", 1)]
