"""Tests of the import on public data sets and on survey tools' exports."""

import pandas as pd
import pytest

from raterlens.data import Mapping, preview, read_ratings
from tests.data.samples import get_excluded_rows, to_plain_dict

CRITERIA = ["crit2", "crit3", "crit4"]
ESSAYS = {"target": "idstud", "rater": "rater"}
WIDE_FILES = {
    "lme4_InstEval": ({"target": "d", "rater": "s", "items": ["y"]}, [5]),
    "mokken_autonomySupport": ({"target": "Teacher", "items": ["Choose", "Decide", "Task"]}, [5, 5, 5]),
    "mokken_SWMD": ({"target": "classId", "items": ["Item1", "Item7"]}, [5, 5]),
    "uci_turkiye_student_evaluation": ({"target": "instr", "course": "class", "items": ["Q1", "Q28"]}, [5, 5]),
    "sirt_ratings1": (ESSAYS | {"items": ["k1", "k2", "k3", "k4", "k5"]}, [4] * 5),
    "sirt_ratings3": (ESSAYS | {"items": [*CRITERIA, "crit6"]}, [4, 4, 4, 5]),
    "immer_immer05": (ESSAYS | {"occasion": "task", "items": ["TA", "CC", "GR", "VO"]}, [8] * 4),
    "shrout_fleiss_1979": ({"target": "subject", "items": ["J1", "J2", "J3", "J4"]}, [10] * 4),
    "brennan_syn3_pxixo": ({"target": "person", "items": ["Response"]}, [10]),
}


@pytest.mark.parametrize("name", WIDE_FILES)
def test_public_data_summaries_match_pandas(shared, name):
    fields, categories = WIDE_FILES[name]
    path = shared / "data" / f"{name}.csv"
    imported = read_ratings(path, Mapping(**fields))
    frame = pd.read_csv(path).dropna(subset=fields["items"], how="all")
    assert imported.report.item_means == pytest.approx(frame[fields["items"]].mean().to_dict(), abs=1e-12)
    assert (imported.report.ratings, imported.report.targets) == (len(frame), frame[fields["target"]].nunique())
    assert [len(item.scores) for item in imported.ratings.items] == categories


def test_wide_and_long_formats_give_equal_ratings(shared):
    wide = read_ratings(shared / "data/immer_ptam4.csv", Mapping(**ESSAYS, items=CRITERIA))
    long = read_ratings(
        shared / "data/immer_ptam4long.csv", Mapping(**ESSAYS, item_column="item", score_column="value")
    )
    assert to_plain_dict(wide.ratings) == to_plain_dict(long.ratings)


def test_evasys_export_imports_as_proposed(shared):
    path = shared / "data/exports/evasys_2025_quoted_codes.csv"
    mapping = preview(path).mapping
    assert (mapping.target, mapping.course, mapping.term) == (["Vorname", "Nachname"], "Kennung", "Periode")
    assert (mapping.rater, mapping.missing) == (None, ["0"])
    assert read_ratings(path, mapping).ratings.size == 6


def test_qualtrics_export_skips_three_header_rows(shared):
    path = shared / "data/exports/qualtrics_3_header_rows.csv"
    imported = read_ratings(path, Mapping(target="ResponseId", **preview(path).proposal))
    assert (imported.report.item_means, get_excluded_rows(imported)) == ({"Q1": 2}, {"header": [1, 2, 3]})


def test_limesurvey_export_is_detected_and_imported(shared):
    path = shared / "data/exports/limesurvey_question_codes.csv"
    file_preview = preview(path)
    first, *others = file_preview.proposal["items"]  # the file has no teacher column, so an item serves as the target
    report = read_ratings(path, Mapping(target=first, items=others)).report
    assert (file_preview.export, report.ratings, len(report.items)) == ("LimeSurvey", 50, 34)


def test_spss_user_missing_values_are_no_answer_codes(shared):
    report = read_ratings(
        shared / "data/exports/spss_user_missing.sav", Mapping(target="mynum", items=["myord"])
    ).report
    assert (report.item_means, report.no_answer_codes) == ({"myord": 8 / 5}, {"-1": 1, "-3": 1})
