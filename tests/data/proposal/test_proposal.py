"""Tests of the proposed column roles, and that explicit mappings give the same ratings."""

import pytest

from raterlens.data import ImportFailed, Mapping, preview, read_ratings
from tests.data.proposal.test_preview import EVASYS, QUALTRICS, SOSCI
from tests.data.samples import ITEMS, has_warning, make_sheets, read_with_proposed_mapping, write_file, write_frame

SHEETS = make_sheets().drop(columns="student")
NUMBERS = SHEETS.teacher.str[1:].astype(int)
NAMES = NUMBERS.map(dict(enumerate(["Ada Roth", "Ben Lund", "Cem Aksoy", "Eva Kaya", "Jo Marsh", "Li Wen"])))


@pytest.mark.parametrize(
    ("id_column", "name_column"),
    [
        ("Staff ID", "Teacher"),
        ("teacher_id", "teacher_name"),
        ("Personalnummer", "Dozent"),
        ("Pers.-Nr.", "Name"),
        ("EmployeeNumber", "Instructor"),
        ("Faculty ID", "Lecturer"),
        ("ID", "Teacher"),
        ("Teacher", "Teacher name"),
    ],
)
def test_id_is_proposed_as_target_and_name_as_display_name(tmp_path, id_column, name_column):
    frame = SHEETS[ITEMS].assign(**{name_column: NAMES, id_column: NUMBERS + 1})
    path = write_frame(tmp_path, frame)
    assert preview(path).proposal == {"target": [id_column], "target_name": [name_column], "items": ITEMS}
    assert read_with_proposed_mapping(path).ratings.target.display_names["2"] == "Ben Lund"


def test_id_takes_precedence_over_evasys_name_columns(tmp_path):
    content = "Vorname;Nachname;Kennung;Bogen;Personalnummer;F1\nA;Roth;K1;1;7;1\nB;Lund;K2;1;8;2\n"
    mapping = preview(write_file(tmp_path, content)).mapping
    assert (mapping.target, mapping.target_name) == (["Personalnummer"], ["Vorname", "Nachname"])


@pytest.mark.parametrize("name", ["ID", "Staff ID"])
def test_row_id_is_not_proposed_as_target(tmp_path, name):
    assert preview(write_frame(tmp_path, SHEETS.assign(**{name: SHEETS.index}))).mapping.target == ["teacher"]


def test_named_teacher_without_id_raises_question(tmp_path):
    path = write_frame(tmp_path, SHEETS.assign(teacher=NAMES, staff_id=SHEETS.teacher.replace("T0", "")))
    with pytest.raises(ImportFailed, match="a name but no id") as failure:
        read_with_proposed_mapping(path)
    by_name = preview(path).mapping.changed(failure.value.problems[0].question.choices[0].change)
    assert read_ratings(path, by_name).report.targets == 6


@pytest.mark.parametrize(
    ("path", "target"), [("import/names_with_ids.csv", "Staff ID"), ("release/spring.csv", "teacher_id")]
)
def test_reference_files_propose_id_as_target(shared, path, target):
    mapping = preview(shared / "cases" / path).mapping
    assert (mapping.target, len(mapping.target_name)) == ([target], 1)


BACKGROUND = [
    "My prior interest was high.",
    "I was interested in the subject before the course began.",
    "Before enrolling I really wanted to take this course",
    "Workload in hours per week",
    "How many hours did you study each week?",
    "How often did you attend?",
    "I attended most of the lectures.",
    "What grade do you expect in this course?",
    "Expected grade",
    "Attendance",
    "Is this course required for your major?",
    "Mein Vorinteresse am Thema war groß.",
    "Das Thema hat mich schon vor der Veranstaltung interessiert.",
    "Wie viele Stunden pro Woche haben Sie aufgewendet?",
    "Wie oft haben Sie an der Veranstaltung teilgenommen?",
    "Welche Note erwarten Sie?",
    "Meine Vorkenntnisse waren ausreichend.",
    "1.3 Fachsemester",
]
EVALUATIVE_ITEMS = [
    "The course raised my interest.",
    "The teacher builds on my prior knowledge.",
    "The instructor was available during office hours.",
    "Office hours",
    "The grading was fair.",
    "The workload was appropriate.",
    "Attending the lectures was worthwhile.",
    "I am more interested in the subject than before.",
    "Die Veranstaltung hat mein Interesse geweckt.",
    "Die Veranstaltung knüpft an mein Vorwissen an.",
    "Welche Note geben Sie der Veranstaltung?",
    "Teacher interest",
]


def test_background_questions_are_excluded_and_reported(tmp_path):
    frame = SHEETS[["teacher"]].assign(**dict.fromkeys(BACKGROUND + EVALUATIVE_ITEMS, SHEETS.Q1))
    file_preview = preview(write_frame(tmp_path, frame))
    assert (file_preview.mapping.items, list(file_preview.left_out)) == (EVALUATIVE_ITEMS, BACKGROUND)
    assert all(name in " ".join(file_preview.notes) for name in BACKGROUND)


@pytest.mark.parametrize("questionnaire", ["lecture", "seminar", "team"])
def test_faculty_exports_exclude_background_questions(shared, questionnaire):
    file_preview = preview(shared / f"cases/faculty/term1_{questionnaire}.csv")
    assert list(file_preview.left_out)[:3] == file_preview.columns[-4:-1]
    assert file_preview.mapping.items[0] == file_preview.columns[14]
    assert not set(file_preview.mapping.items) & set(file_preview.columns[-4:])


@pytest.mark.parametrize("typos", [[22, 33, 44, 55], [45, 12, 334, 54, 23, 111], ["4o", "x", "3,5", "5?"]])
def test_column_with_typos_is_proposed_and_cells_are_reported(tmp_path, typos):
    frame = SHEETS.astype(object)
    frame.loc[: len(typos) - 1, "Q2"] = typos
    with pytest.raises(ImportFailed) as failure:
        read_with_proposed_mapping(write_frame(tmp_path, frame))
    cells = {(cell.row, cell.column) for problem in failure.value.problems for cell in problem.cells}
    assert cells == {(row + 2, "Q2") for row in range(len(typos))}


def test_reference_workbook_reports_typos_in_proposed_column(shared):
    with pytest.raises(ImportFailed) as failure:
        read_with_proposed_mapping(shared / "cases/import/wide_typos.xlsx")
    assert [cell.column for problem in failure.value.problems for cell in problem.cells] == ["Helpful"] * 4


def test_every_candidate_column_is_proposed_or_reported(tmp_path):
    sheets = make_sheets(sheet_count=90).drop(columns="student")
    frame = sheets.assign(
        slider=sheets.Q1 * 17 + sheets.Q2,
        medal=sheets.Q1.map(dict(enumerate(["tin", "iron", "bronze", "silver", "gold"], start=1))),
        pace=1 + sheets.index % 5,
        late=sheets.Q1.where(sheets.index > 520),
        blank=None,
        comment=[f"Remark {index}" for index in sheets.index],
    )
    file_preview = preview(write_frame(tmp_path, frame))
    assert (file_preview.mapping.items, list(file_preview.left_out)) == (
        [*ITEMS, "late"],
        ["slider", "medal", "pace", "blank"],
    )
    kinds = {name: options.kind for name, options in file_preview.mapping.questions.items()}
    assert kinds == {"slider": "number", "medal": "choice", "pace": "bipolar", "comment": "comment"}
    assert len(set(file_preview.left_out.values())) == 4


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (EVASYS, {"target": ["Vorname", "Nachname"], "items": ["F1", "F2"]}),
        (QUALTRICS, {"target": "Q1", "items": ["Q2", "Q3"], "missing": ["-99"]}),
        (SOSCI, {"target": "Dozent", "items": ["A1_01", "A1_02"]}),
    ],
    ids=["evasys", "Qualtrics", "SoSci"],
)
def test_export_rules_apply_to_explicit_mapping(tmp_path, content, fields):
    path = write_file(tmp_path, content)
    proposed, explicit = read_with_proposed_mapping(path).report, read_ratings(path, Mapping(**fields)).report
    assert (explicit.ratings, explicit.item_means) == (proposed.ratings, proposed.item_means)


@pytest.mark.parametrize(
    ("header", "test_response", "real_response"),
    [
        ("StartDate,EndDate,Finished,Status", "x,x,1,Survey Test", "x,x,1,IP Address"),
        ("RecordedDate,ResponseId,Status", "x,R,Umfragevorschau", "x,R,IP-Adresse"),
        ("StartDate,EndDate,ResponseId,DistributionChannel", "x,x,R,preview", "x,x,R,anonymous"),
    ],
)
def test_preview_and_test_responses_are_excluded(tmp_path, header, test_response, real_response):
    path = write_file(tmp_path, f"teacher,Q1,{header}\nA,5,{test_response}\nA,1,{real_response}\nB,2,{real_response}\n")
    assert read_ratings(path, Mapping(target="teacher", items=["Q1"])).report.item_means == {"Q1": 1.5}


def test_evasys_without_low_is_best_causes_warning(tmp_path):
    path, mapping = write_file(tmp_path, EVASYS), Mapping(target="Nachname", items=["F1"])
    assert has_warning(read_ratings(path, mapping), "--low-is-best")
    assert not has_warning(read_ratings(path, mapping.changed({"low_is_best": True})), "--low-is-best")


def test_mapping_overrides_export_rules(tmp_path):
    previews = Mapping(target="Q1", items=["Q2"], exclude={"Status": []})
    assert read_ratings(write_file(tmp_path, QUALTRICS), previews).report.ratings == 3
    zeros = Mapping(target="Nachname", items=["F1"], scale_range=(0, 5))
    assert read_ratings(write_file(tmp_path, EVASYS), zeros).report.item_means["F1"] == pytest.approx(4 / 3)


def test_reference_preview_responses_are_excluded(shared):
    path = shared / "cases/import/qualtrics_previews.csv"
    explicit = Mapping(target="teacher", items=["Q1", "Q2", "Q3", "Q4"])
    assert read_ratings(path, explicit).report.ratings == read_with_proposed_mapping(path).report.ratings == 170


@pytest.mark.parametrize("name", ["n", "Anzahl", "Total", "lfd"])
def test_sequence_number_or_sum_is_not_proposed_as_item(tmp_path, name):
    values = SHEETS[ITEMS].sum(axis=1) if name == "Total" else 1 + SHEETS.index % 12
    file_preview = preview(write_frame(tmp_path, SHEETS.assign(**{name: values})))
    assert (file_preview.mapping.items, list(file_preview.left_out)) == (ITEMS, [name])


@pytest.mark.parametrize(
    ("name", "is_item"), [("Tempo", True), ("Gesamt", True), ("Pace (1 too slow, 5 too fast)", False)]
)
def test_correlated_column_is_not_excluded_by_name_alone(tmp_path, name, is_item):
    sheets = SHEETS.assign(**{name: SHEETS[ITEMS].mean(axis=1).round().astype(int)})
    assert preview(write_frame(tmp_path, sheets)).mapping.items == ITEMS + [name] * is_item


@pytest.mark.parametrize("column", ["E-Mail", "Kürzel", "Teacher login"])
def test_account_column_distinguishing_namesakes_raises_question(tmp_path, column):
    sheets = SHEETS.assign(teacher=NAMES, **{column: "user" + SHEETS.teacher})
    assert read_with_proposed_mapping(write_frame(tmp_path, sheets)).report.targets == 6
    path = write_frame(tmp_path, sheets.replace("Ben Lund", "Ada Roth"))
    mapping = preview(path).mapping
    with pytest.raises(ImportFailed, match="'Ada Roth' has the ids") as failure:
        read_ratings(path, mapping)
    mapping = mapping.changed(failure.value.problems[0].question.choices[0].change)
    assert read_ratings(path, mapping).report.targets == 6
