"""Detection of survey tools' export formats by their column names, and each format's metadata columns."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from raterlens.data.cells import normalize_name
from raterlens.language import _


@dataclass(frozen=True)
class ExportFormat:
    """A survey tool's export format. Its patterns match entire column names in lower case."""

    name: str
    signature: tuple[str, ...]  # each pattern must match some column
    metadata: str  # matches the tool's metadata columns, which are never items, and are ids only if listed in `roles`
    roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    exclude: dict[str, list[str]] = field(default_factory=dict)  # by column, the values that mark test responses
    is_low_usually_best: bool = False
    note: Callable[[], str] | None = None

    def is_metadata(self, column: str) -> bool:
        return re.fullmatch(self.metadata, normalize_name(column)) is not None


_QUALTRICS_TEST_STATUSES = [
    *("1", "2", "8", "9", "12", "17", "Survey Preview", "Survey Test", "Spam", "Survey Preview Spam"),
    *("Imported Spam", "Offline Survey Preview", "Offline Preview", "Umfragevorschau", "Umfragetest"),
]

EXPORT_FORMATS = (
    ExportFormat(
        "evasys",
        signature=("nachname", "kennung|lehrveranstaltung", "bogen|teilbereich"),
        metadata="teilbereich|anrede|titel|vorname|nachname|lehrveranstaltung|kennung|studiengang|raum"
        "|lehrveranstaltungsart|teilnehmer|sekundärdozenten|periode|sprache|studienabschnitt"
        "|pflicht/wahlpflicht|bogen|zeitstempel|datensatz-ursprung",
        roles={
            "target": ("vorname", "nachname"),
            "course": ("kennung",),
            "term": ("periode",),
            "department": ("teilbereich",),
            "enrolment": ("teilnehmer",),
        },
        missing=("0",),
        is_low_usually_best=True,
        note=lambda: _(
            "evasys writes 0 for no answer. 'Bogen' restarts in each course and is no student id. "
            "Check whether 1 is the best answer."
        ),
    ),
    ExportFormat(
        "Qualtrics",
        signature=("startdate|recordeddate|distributionchannel", "enddate|status", "responseid|finished"),
        metadata=r"startdate|enddate|status|ipaddress|progress|duration \(in seconds\)|finished|recordeddate"
        r"|responseid|recipient\w+|external(data)?reference|location\w+|distributionchannel|userlanguage",
        exclude={"Status": _QUALTRICS_TEST_STATUSES, "DistributionChannel": ["preview", "test"]},
        note=lambda: _("Rows whose 'Status' marks a preview, a test or spam are left out."),
    ),
    ExportFormat("Qualtrics", signature=("v1", "v8", "v10", r"q\d.*"), metadata=r"v([1-9]|10)|location\w+"),
    ExportFormat(
        "SoSci Survey",
        signature=("case", "questnnr", "started|mode"),
        metadata=r"case|serial|ref|questnnr|mode|language|started|time\d+|time_\w+|mailsent|lastdata|finished"
        r"|status|q_viewer|lastpage|maxpage|missing|missrel|deg_time",
        missing=("-9",),
    ),
    ExportFormat(
        "LimeSurvey",
        signature=(r"submitdate|date submitted|datum abgeschickt|lastpage|\w+\[\w+\]",),
        metadata="id|response id|antwort id|submitdate|date submitted|datum abgeschickt|lastpage|last page"
        "|letzte seite|startlanguage|start language|start-sprache|seed|zufallsstartwert|token|startdate"
        "|date started|datestamp|date last action|ipaddr|ip address|refurl|referrer url|.*time",
    ),
    ExportFormat(
        "Microsoft Forms",
        signature=("id", "start time|startzeit", "completion time|fertigstellungszeit"),
        metadata="id|start time|startzeit|completion time|fertigstellungszeit|e-?mail|name|last modified time",
    ),
    ExportFormat(
        "Moodle",
        signature=("response( number)?|antwort|user full name", "submitted on:?|abgegeben am:?|groups?|date"),
        metadata="response( number)?|antwort|submitted on:?|abgegeben am:?|institution|groups?|id"
        "|date|(user )?full name|username|email address",
    ),
    ExportFormat(
        "Google Forms",
        signature=("timestamp|zeitstempel|horodateur|marca temporal",),
        metadata="timestamp|zeitstempel|horodateur|marca temporal|email address|e-mail-adresse|username",
    ),
)


def detect_export_format(columns: Sequence[str]) -> ExportFormat | None:
    keys = [normalize_name(column) for column in columns]
    for export in EXPORT_FORMATS:
        if all(any(re.fullmatch(pattern, key) for key in keys) for pattern in export.signature):
            return export
    return None
