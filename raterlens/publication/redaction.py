"""Remove or rename targets in a release file, leaving the other targets' reports byte for byte as they were."""

import io
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from raterlens.publication.archive import TARGETS_PER_PART
from raterlens.publication.contents import GroupReport, Withheld
from raterlens.publication.release_file import GROUPS_ADAPTER
from raterlens.publication.terms.term_file import SUMMARIES_ADAPTER


def redact_release_file(
    path: Path,
    replacements: Mapping[str, str | None],
    closed_targets: Collection[str],
    mappings: Sequence[dict[str, Any]],
) -> bytes:
    """Return the contents of a release file of any format in which the keys of `replacements` no longer occur.

    The totals of departments and the institution still include the removed targets.

    Parameters
    ----------
    path
        The release file, which is not modified.
    replacements
        By target id, an unused id that also becomes the display name, or None to remove the report and its disclosure.
        Unknown ids are ignored.
    closed_targets
        The ids of the reports that a later release has closed. If one of them is removed, the totals that include it
        are withheld, because subtracting the other reports would disclose it.
    mappings
        The replacement for the mappings in the release's record.
    """
    with ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    departments = json.loads(entries["homes.json"])
    for directory in ("targets", "disclosures"):
        _replace_lines(entries, directory, list(departments), replacements)
    entries["homes.json"] = json.dumps(_replace_keys(departments, replacements)).encode()
    if "names.json" in entries:
        names = {key: replacements.get(key, name) for key, name in json.loads(entries["names.json"]).items()}
        entries["names.json"] = json.dumps(_replace_keys(names, replacements)).encode()
    if "disclosure.json" in entries:  # format 1
        scope = json.loads(entries["disclosure.json"])
        entries["disclosure.json"] = json.dumps(scope | {"shown": _replace_keys(scope["shown"], replacements)}).encode()
    entries["record.json"] = json.dumps(json.loads(entries["record.json"]) | {"mappings": list(mappings)}).encode()
    if closed := {departments[target] for target in closed_targets if replacements.get(target, target) is None}:
        _withhold_totals(entries, closed)
    file = io.BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


def _withhold_totals(entries: dict[str, bytes], departments: Collection[str | None]) -> None:
    """Withhold the totals of the institution and of `departments`, or all summaries of a term."""
    withheld = Withheld(withheld="later_release")
    if "summaries.json" in entries:
        summaries = SUMMARIES_ADAPTER.validate_json(entries["summaries.json"])
        for summary in summaries:
            summary.response_rate, summary.scales = None, dict.fromkeys(summary.scales, withheld)
        entries["summaries.json"] = SUMMARIES_ADAPTER.dump_json(summaries)
        return
    groups = [
        GroupReport(name=group.name, result=withheld) if group.name is None or group.name in departments else group
        for group in GROUPS_ADAPTER.validate_json(entries["groups.json"])
    ]
    entries["groups.json"] = GROUPS_ADAPTER.dump_json(groups)


def _replace_keys(values: dict[str, Any], replacements: Mapping[str, str | None]) -> dict[str, Any]:
    return {new_key: value for key, value in values.items() if (new_key := replacements.get(key, key)) is not None}


def _replace_lines(
    entries: dict[str, bytes], directory: str, targets: list[str], replacements: Mapping[str, str | None]
) -> None:
    """Apply `replacements` to the entries under `directory`, which have a line for each of `targets`."""
    part_count = sum(name.startswith(f"{directory}/") for name in entries)
    if not part_count:
        return
    old_lines = (line for part in range(part_count) for line in entries.pop(f"{directory}/{part}.jsonl").split(b"\n"))
    lines = [
        line if new_id == target or not line else _rename_report(line, new_id)
        for target, line in zip(targets, old_lines, strict=True)
        if (new_id := replacements.get(target, target)) is not None
    ]
    for start in range(0, len(lines), TARGETS_PER_PART):
        entries[f"{directory}/{start // TARGETS_PER_PART}.jsonl"] = b"\n".join(lines[start : start + TARGETS_PER_PART])


def _rename_report(line: bytes, name: str) -> bytes:
    """Return the JSON `line`, a report or a disclosure, with `name` as the report's id and display name."""
    fields = json.loads(line)
    report = fields.get("report", fields)
    report.update(name=name, display_name=name)
    for offering in report.get("offerings", ()):
        offering.update(target=name, display_name=name)
    return json.dumps(fields).encode()
