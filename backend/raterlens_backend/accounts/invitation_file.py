"""Parse invitations from a CSV or Excel file."""

import re
import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO

from pydantic import ValidationError

from raterlens.batches import STAFF_HEADERS, read_list_rows, resolve_alias
from raterlens.data import ImportFailed, ImportProblem, build_import_error
from raterlens.language import _
from raterlens.validation_messages import describe_validation_error
from raterlens_backend.accounts.profiles import Invitation, normalize_email

MAX_INVITATION_COUNT = 10_000
# A staff list's other id columns are ignored, because the ratings need not use those ids.
HEADER_ALIASES = {field: STAFF_HEADERS[field] for field in ("email", "name", "first_name", "last_name", "role")} | {
    "target": "teacher teacherid target lehrperson lehrpersonid dozent dozentin",
    "units": "unit units department departments fachbereich fachbereiche teilbereich fakultät",
}
ROLE_ALIASES = {
    "admin": "admin administrator administratorin administration",
    "analyst": "analyst analystin office evaluationsstelle",
    "dean": "dean dekan dekanin dekanat",
    "teacher": "teacher lehrperson lehrende lehrender dozent dozentin",
}
Cells = dict[str, str]


def read_invitations(content: BinaryIO) -> list[Invitation]:
    """Parse the file `content` into one invitation per e-mail address, merging the rows of one teacher or dean.

    The problems of all rows are collected and raised as one error.
    """
    with NamedTemporaryFile() as copy:
        shutil.copyfileobj(content, copy)
        copy.flush()
        rows = read_list_rows(Path(copy.name), HEADER_ALIASES, lambda fields: "email" in fields, MAX_INVITATION_COUNT)
    if rows is None:
        raise build_import_error(
            _("The file has no column of e-mail addresses"),
            _("Head the columns with email, name, role, teacher and departments."),
        )
    invitations: dict[str, Invitation] = {}
    problems = []
    for row in rows:
        try:
            invitation = _parse_invitation(row.cells)
            _merge_invitations(invitations.setdefault(invitation.email, invitation), invitation)
        except ImportFailed as error:
            problems += [problem.model_copy(update={"row": row.number}) for problem in error.problems]
    if problems:
        raise ImportFailed(problems)
    if not invitations:
        raise build_import_error(_("The file lists nobody"), _("Add a row for each person."))
    return list(invitations.values())


def _parse_invitation(cells: Cells) -> Invitation:
    # Outlook copies an address in the form `Name <address>`.
    address = cells["email"].rpartition("<")[2].removesuffix(">").removeprefix("mailto:")
    if normalize_email(address) is None:
        raise _build_cell_error(_("“{value}” is not an e-mail address"), cells["email"], _("Correct the cell."))
    # In German files, a column "Name" next to "Vorname" holds the last name.
    parts = [cells.get("first_name"), cells.get("last_name") or cells.get("name")]
    name = " ".join(filter(None, parts)) if parts[0] else cells.get("name") or parts[1] or ""
    # The role defaults to teacher: a department in the row must not by itself grant a dean's access.
    role = resolve_alias(cells.get("role") or "teacher", ROLE_ALIASES)
    if role is None:
        remedy = _("Write teacher, dean, analyst or admin.")
        raise _build_cell_error(_("“{value}” is not a role"), cells["role"], remedy)
    units = re.split("[;|]", cells.get("units", ""))
    target = cells.get("target", name if role == "teacher" else None)
    fields = {"email": address, "name": name, "role": role, "target": target, "units": units}
    try:
        return Invitation.model_validate(fields)
    except ValidationError as error:
        remedy = describe_validation_error(error.errors()[0])
        raise _build_cell_error(_("{value} cannot be invited"), address, remedy) from None


def _merge_invitations(first: Invitation, duplicate: Invitation) -> None:
    roles = {first.role, duplicate.role}
    has_other_role = len(roles) > 1 and roles != {"teacher", "dean"}
    if has_other_role or len({first.target, duplicate.target} - {None}) > 1:
        message = _("{value} is listed again with another role or teacher")
        raise _build_cell_error(message, duplicate.email, _("Keep one of the rows."))
    first.role, first.target = "dean" if "dean" in roles else first.role, first.target or duplicate.target
    first.units = list(dict.fromkeys(first.units + duplicate.units))


def _build_cell_error(message: str, value: str, remedy: str) -> ImportFailed:
    return ImportFailed([ImportProblem(message=message.format(value=value[:80]), remedy=remedy, value=value)])
