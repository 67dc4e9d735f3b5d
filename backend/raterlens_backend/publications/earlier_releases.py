"""Find the reports that a new release is checked against: those already opened, and those that can be opened."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from raterlens.publication import (
    Disclosure,
    ReleaseFile,
    TermDisclosure,
    TermReleaseFile,
    open_release,
    parse_disclosure,
)
from raterlens_backend.storage.disclosures import record_migrated_releases
from raterlens_backend.storage.release_tables import OpenedReport, Release
from raterlens_backend.storage.store import Store

ReportKey = tuple[str, str]  # (release id, target label)


class DisclosureSource(NamedTuple):
    """The location of one release's disclosures. Equal sources have equal disclosures, so this is a cache key."""

    release_id: str
    dataset_id: str
    path: Path | None  # the release file; None if the disclosures are in the database
    targets: frozenset[str]


class EarlierReports(NamedTuple):
    release_ids: frozenset[str]  # of all existing releases
    sources: tuple[DisclosureSource, ...]
    unopened: frozenset[ReportKey]


@lru_cache(maxsize=128)
def open_release_file(path: Path) -> ReleaseFile | TermReleaseFile:
    """Open a release file, cached because it is immutable. Full target reports are not held in memory."""
    return open_release(path)


def open_analysis_file(store: Store, release: Release) -> ReleaseFile:
    """Return the cached reader of `release`, which must have no `TermRelease` row."""
    return cast(ReleaseFile, open_release_file(store.directory.get_release_path(release)))


def open_term_file(store: Store, release: Release) -> TermReleaseFile:
    """Return the cached reader of `release`, which must have a `TermRelease` row."""
    return cast(TermReleaseFile, open_release_file(store.directory.get_release_path(release)))


def find_releases(session: Session, *conditions: ColumnElement[bool]) -> list[Release]:
    """Return the releases that satisfy `conditions`, newest first."""
    return list(session.scalars(select(Release).where(*conditions).order_by(Release.created_at.desc())))


def find_earlier_reports(store: Store) -> EarlierReports:
    opened: dict[tuple[str, str], set[str]] = {}
    with store.transaction() as session:
        for error in record_migrated_releases(session, store.directory):
            raise error  # a new release cannot be checked against an unreadable one
        # Read releases before opened reports: once a release is read as withdrawn, no more of its reports are opened.
        releases = find_releases(session)
        columns = OpenedReport.release_id, OpenedReport.dataset_id, OpenedReport.target
        for release_id, dataset_id, target in session.execute(select(*columns)):
            opened.setdefault((release_id, dataset_id), set()).add(target)
    sources, unopened = [], set()
    # The unopened reports of a withdrawn release are still needed to match its survey.
    for release in (row for row in releases if not row.withdrawn_at or (row.id, row.dataset_id) in opened):
        path = store.directory.get_release_path(release)
        if (release_file := open_release_file(path)).about.format_version > 1:
            targets = release_file.disclosed_targets.difference(release.closed_targets)
            sources.append(DisclosureSource(release.id, release.dataset_id, path, targets))
            opened_targets = opened.pop((release.id, release.dataset_id), set())
            if erased := opened_targets.difference(release_file.target_departments):
                opened[release.id, release.dataset_id] = erased  # an erasure has left them only in the database
            unopened |= {(release.id, target) for target in targets - opened_targets}
    sources += [DisclosureSource(*key, None, frozenset(targets)) for key, targets in sorted(opened.items())]
    return EarlierReports(frozenset(release.id for release in releases), tuple(sources), frozenset(unopened))


@lru_cache(maxsize=8)
def load_disclosures(store: Store, source: DisclosureSource) -> Sequence[Disclosure] | Sequence[TermDisclosure]:
    if source.path:
        release_file = open_release_file(source.path)
        return release_file.read_disclosures(name for name in release_file.target_departments if name in source.targets)
    query = select(OpenedReport.target, OpenedReport.disclosure).where(OpenedReport.release_id == source.release_id)
    with store.transaction() as session:
        rows = session.execute(query.order_by(OpenedReport.target))
        disclosures = [parse_disclosure(text) for target, text in rows if target in source.targets]
    return cast(Sequence[Disclosure] | Sequence[TermDisclosure], disclosures)  # those of one release are of one kind
