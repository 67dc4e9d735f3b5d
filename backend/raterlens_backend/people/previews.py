"""The preview of a rename, merge, split or erasure."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from raterlens_backend.directory.names import Reference
from raterlens_backend.people.footprints import AnalysisRow, Footprint, ReportRow
from raterlens_backend.storage.tables import RunKind


class Confirmation(BaseModel):
    model_config = ConfigDict(extra="forbid")

    fingerprint: str = Field(max_length=64, description="Of the preview. The change is refused if that is outdated")


class AffectedAnalysis(BaseModel):
    id: str
    dataset_id: str
    kind: RunKind
    scale: str | None
    created_at: datetime


class AffectedReport(BaseModel):
    """A released report, with the accounts that read it as their own. Deans and the office are not listed."""

    release_id: str
    title: str
    released_at: datetime
    is_withdrawn: bool
    target: str
    readers_before: list[str]
    readers_after: list[str]
    is_shared: bool = Field(False, description="Whether it combines several people's results afterwards")
    is_removed: bool = False


class AffectedAccount(BaseModel):
    id: str
    email: str
    person_before: str = Field(description="The name of the person whose reports the account reads")
    person_after: str | None


class ChangePreview(BaseModel):
    fingerprint: str = Field("", description="Send it with the change")
    datasets: list[Reference] = Field(description="The data sets whose sheets change")
    sheet_count: int = Field(description="The number of sheets with answers about the person that change")
    offering_count: int
    comment_count: int
    outdated_analyses: list[AffectedAnalysis] = Field([], description="They keep their results until they are rerun")
    deleted_analyses: list[AffectedAnalysis] = []
    deleted_datasets: list[Reference] = []
    deleted_upload_count: int = Field(0, description="The number of original files that are deleted")
    deleted_disclosure_count: int = Field(0, description="The number of opened reports whose record is deleted")
    reports: list[AffectedReport]
    accounts: list[AffectedAccount]
    notes: list[str] = Field([], description="Further consequences and limits")


def describe_analyses(analyses: Iterable[AnalysisRow]) -> list[AffectedAnalysis]:
    return [AffectedAnalysis(**analysis._asdict()) for analysis in analyses]


def describe_reports(
    footprint: Footprint, readers_after: Mapping[ReportRow, list[str] | None], is_removed: bool = False
) -> list[AffectedReport]:
    """Describe the keys of `readers_after` whose release exists, newest first. None denotes a shared report."""
    reports = [
        AffectedReport(
            release_id=release.id,
            title=release.title,
            released_at=release.created_at,
            is_withdrawn=release.withdrawn_at is not None,
            target=report.label,
            readers_before=[] if release.withdrawn_at else footprint.list_readers(report.owner_id),
            readers_after=[] if release.withdrawn_at else sorted(readers or ()),
            is_shared=readers is None,
            is_removed=is_removed,
        )
        for report, readers in readers_after.items()
        if (release := footprint.releases.get(report.release_id))
    ]
    return sorted(reports, key=lambda report: report.released_at, reverse=True)


def describe_accounts(footprint: Footprint, names_after: Mapping[str, str | None]) -> list[AffectedAccount]:
    """Describe all accounts. By the id of its person, `names_after` has the name of an account's new person."""
    names = {person.id: person.name for person in footprint.people}
    return [
        AffectedAccount(
            id=account.id,
            email=account.email,
            person_before=names[account.person_id],
            person_after=names_after.get(account.person_id, names[account.person_id]),
        )
        for account in footprint.accounts
    ]
