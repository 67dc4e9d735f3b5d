"""Detection of sheets that have a row per teacher, as Blue exports them, and of the subject of their questions."""

import pandas as pd

from raterlens.data.lexicon.question_texts import mentions_teacher
from raterlens.data.lexicon.role_names import RESPONSE_ID, match_names
from raterlens.data.mapping.role_proposal import Roles
from raterlens.data.proposal.column_profiles import ColumnProfile
from raterlens.data.table import Column, combine_codes

# With fewer sheets about several teachers, equal answers about each of them may be chance.
MIN_TEAM_SHEET_COUNT = 5


def propose_response_id(columns: dict[str, Column], roles: Roles) -> Roles:
    """Return the role response_id for a column that joins the rows about the teachers of a course, or {}."""
    if not {"course", "target"} <= roles.keys() or "rater" in roles or "item_column" in roles:
        return {}
    for name in match_names(RESPONSE_ID, columns):
        sheets = _build_sheet_table(columns, roles, name)
        if not columns[name].is_blank.any() and sheets.sheet.duplicated().any() and not sheets.duplicated().any():
            return {"response_id": [name]}
    return {}


def infer_subjects(profiles: list[ColumnProfile], columns: dict[str, Column], roles: Roles) -> None:
    """Set the subject of `profiles` in place, if an id joins the rows of a sheet.

    The import passes an answer about the course on to all teachers of the sheet. So a question is about the course
    only if the rows of a sheet never differ in it, and for a comment only if it is repeated in each of them.
    """
    id_columns = roles.get("response_id") or roles.get("rater")
    if not id_columns or "target" not in roles:
        return
    sheets = _build_sheet_table(columns, roles, id_columns[0])
    is_team_row = (sheets.groupby("sheet").target.transform("nunique") > 1).to_numpy() & ("course" in roles)
    for profile in profiles:
        is_about_course = False
        if profile.kind and is_team_row.any() and (column := columns.get(profile.name)):
            is_answer = is_team_row & ~column.is_blank
            answers = pd.Series(column.codes[is_answer]).groupby(sheets.sheet.to_numpy()[is_answer])
            profile.is_per_teacher = bool((answers.nunique() > 1).any())
            is_repeated = (answers.size() > 1).sum() >= MIN_TEAM_SHEET_COUNT
            is_given_once = (
                profile.about == "course" and profile.kind != "comment" and len(answers) >= MIN_TEAM_SHEET_COUNT
            )
            is_about_course = not profile.is_per_teacher and (is_repeated or is_given_once)
        profile.about = "course" if is_about_course and not mentions_teacher(profile.text) else "teacher"


def _build_sheet_table(columns: dict[str, Column], roles: Roles, id_column: str) -> pd.DataFrame:
    """Return the sheet code and the target code of each row."""
    sheet_columns = [id_column, *(name for role in ("course", "term", "occasion") for name in roles.get(role, []))]
    names = {"sheet": sheet_columns, "target": roles["target"]}
    return pd.DataFrame({key: combine_codes([columns[name].codes for name in names[key]]) for key in names})
