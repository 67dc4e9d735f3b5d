"""Texts that reports include although they are not part of a release file."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


class Reply(NamedTuple):
    """A teacher's written reply to a course report."""

    text: str
    written_at: datetime
    is_outdated: bool = False  # whether a correction has changed the report since


class ReportComment(NamedTuple):
    question: str  # its wording
    text: str
    is_edited: bool = False  # whether the office has redacted it


class FollowUpStatus(NamedTuple):
    label: str  # in the current language
    note: str = ""
    changed_by: str | None = None
    changed_at: datetime | None = None
    link: str = ""  # the URL of the form that edits it


@dataclass(frozen=True)
class Attachments:
    """The additions to one course report. `comments` is None if the reader may not read any."""

    notices: Sequence[str] = ()
    reply: Reply | None = None
    comments: Sequence[ReportComment] | None = None
