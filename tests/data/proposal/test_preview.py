"""Tests of the file preview and of export format detection."""

import pytest

from raterlens.data import Mapping, preview, read_ratings
from tests.data.samples import CLEAN_CSV, LINKED_FIELDS, write_file

EVASYS = """Teilbereich;Vorname;Nachname;Kennung;Teilnehmer;Periode;Bogen;F1;Tempo;Text;F2
FB 1;Lehrkraft;Ä;K1;12;WS30;1;1;3;[BILD];2
FB 1;Lehrkraft;Ä;K1;12;WS30;2;0;3;;5
FB 1;Lehrkraft;B;K2;20;WS30;1;3;2;[BILD];
""".encode("latin-1")
QUALTRICS = """StartDate,EndDate,Status,IPAddress,Progress,Finished,ResponseId,Q1,Q2,Q3
Start,End,Type,IP,Progress,Finished,Response ID,Select your instructor,Is clear,Is fair
"{""ImportId"":""startDate""}",{},{},{},{},{},{},{},{},{}
2030-01-01,2030-01-01,1,,100,1,R_0,T9,5,5
2030-01-01,2030-01-01,0,192.0.2.1,100,1,R_1,T1,1,-99
2030-01-01,2030-01-01,0,192.0.2.2,100,1,R_2,T2,4,5
"""
OLD_QUALTRICS = """V1,V2,V8,V10,Q1,Q2,Q3
ResponseID,ResponseSet,StartDate,Finished,Teacher,Is clear,Is fair
R_1,Default,2030-01-01,1,T1,1,2
R_2,Default,2030-01-01,1,T2,4,5
"""
LIMESURVEY = """id,submitdate,lastpage,teacher,Clear &amp; fair,G1[SQ2]
1,2030-01-01,2,T1,A1,A2
2,,1,,,
3,2030-01-01,2,T2,A4,A5
""".encode("utf-8-sig")
SOSCI = """CASE\tQUESTNNR\tMODE\tDozent\tA1_01\tA1_02\tFINISHED
1\tbase\tinterview\tT1\t1\t-9\t1
2\tbase\tinterview\tT2\t4\t5\t1
""".encode("utf-16")
GOOGLE = """Timestamp,Which teacher are you rating?,"Explains
clearly",Is fair,Speed,Comments
2030/01/01 10:00,T1,Agree,Strongly agree,Too slow,Nice
2030/01/01 10:05,T2,Disagree,Don't know,Too fast,More examples
"""
MICROSOFT = "ID,Start time,Completion time,Email,Name,Teacher,a,b\n1,,,anonymous,,T1,1,2\n2,,,anonymous,,T2,4,5\n"
MOODLE = "Response,Submitted on:,Course,Group,ID,Teacher,Q01_a,Q01_b\n1,,C1,,3,T1,1,2\n2,,C1,,4,T2,4,5\n"


@pytest.mark.parametrize(
    ("export", "content", "means"),
    [
        ("evasys", EVASYS, {"F1": 2, "F2": 3.5}),
        ("Qualtrics", QUALTRICS, {"Q2": 2.5, "Q3": 5}),
        ("Qualtrics", OLD_QUALTRICS, {"Q2": 2.5, "Q3": 3.5}),
        ("LimeSurvey", LIMESURVEY, {"Clear & fair": 2.5, "G1[SQ2]": 3.5}),
        ("SoSci Survey", SOSCI, {"A1_01": 2.5, "A1_02": 5}),
        ("Google Forms", GOOGLE, {"Explains clearly": 2.5, "Is fair": 4}),
        ("Microsoft Forms", MICROSOFT, {"a": 2.5, "b": 3.5}),
        ("Moodle", MOODLE, {"Q01_a": 2.5, "Q01_b": 3.5}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_export_format_is_detected_and_imports_as_proposed(tmp_path, export, content, means):
    path = write_file(tmp_path, content)
    file_preview = preview(path)
    report = read_ratings(path, file_preview.mapping).report
    assert (file_preview.export, report.item_means, report.targets, report.raters) == (export, means, 2, None)


def test_header_is_detected_below_title_rows(tmp_path):
    file_preview = preview(write_file(tmp_path, "Survey\nExported,today\n" + CLEAN_CSV))
    assert (file_preview.header_row, file_preview.rows[0], file_preview.export) == (3, ["T01", "S1", "1", "2"], None)
    assert file_preview.mapping == Mapping(**LINKED_FIELDS)


def test_long_format_mapping_is_proposed(tmp_path):
    mapping = preview(
        write_file(tmp_path, "Teacher ID,observer,lesson,item,score\nT1,O1,1,a,-9\nT1,O1,1,b,3\n")
    ).mapping
    assert mapping.roles == {"target": ["Teacher ID"], "rater": ["observer"], "occasion": ["lesson"]}
    assert (mapping.item_column, mapping.score_column, mapping.missing) == ("item", "score", ["-9"])


def test_unrecognized_target_column_is_not_proposed(tmp_path):
    file_preview = preview(write_file(tmp_path, "who,q1,q2\nT1,1,2\nT2,3,4\n"))
    assert (file_preview.mapping, file_preview.proposal) == (None, {"items": ["q1", "q2"]})


def test_header_row_can_be_specified(tmp_path):
    assert preview(write_file(tmp_path, "a,b,c,d\n" + CLEAN_CSV), header_row=2).mapping == Mapping(**LINKED_FIELDS)
