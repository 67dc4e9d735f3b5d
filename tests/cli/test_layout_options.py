"""The options that a layout question prints are equivalent to its choices."""

import json
import re

import pytest

from raterlens.errors import InputError
from tests.cli.test_inspect import get_json_report
from tests.data.samples import ITEMS, make_sheets, write_file, write_frame

SHEETS = make_sheets().drop(columns="student")
NEW_ITEM = "Clear, fair (1 = no)"


@pytest.mark.parametrize(
    ("choice", "items"),
    [("An item", ["Q1", "Q2", NEW_ITEM]), ("The same question as 'Q3'", ITEMS), ("Leave out", ["Q1", "Q2"])],
)
def test_saved_mapping_raises_question_for_new_item(tmp_path, choice, items):
    mapping = get_json_report(write_frame(tmp_path, SHEETS), "--target teacher --items Q1,Q2,Q3")["mapping"]
    saved = f"--mapping-file {write_file(tmp_path, json.dumps(mapping), 'mapping.json')}"
    path = write_frame(tmp_path, SHEETS.rename(columns={"Q3": NEW_ITEM}))
    with pytest.raises(InputError, match="is new in this file") as error:
        get_json_report(path, saved)
    option = re.search(f"{choice}: (.*)", str(error.value))[1]
    assert list(get_json_report(path, f"{saved} {option}")["items"]) == items


def test_version_1_mapping_accepts_file_with_missing_item(tmp_path):
    saved = write_file(tmp_path, json.dumps({"target": "teacher", "items": [*ITEMS, "Q4"]}), "mapping.json")
    report = get_json_report(write_frame(tmp_path, SHEETS), f"--mapping-file {saved}")
    assert (list(report["items"]), report["warnings"]) == (ITEMS, ["This file lacks 'Q4' of the mapping."])


def test_rater_columns_are_read_as_raters(tmp_path):
    path = write_file(tmp_path, "teacher,Kaya,Lund\nA,1,2\nB,3,4\nC,5,\n")
    report = get_json_report(path, "--target teacher --rater-columns Kaya,Lund")
    assert (report["ratings"], report["raters"], report["item_means"]) == (5, 2, {"Rating": 3})
