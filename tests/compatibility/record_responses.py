"""Record the HTTP responses of commit 52adc58 for the installation of make_fixtures.py, and pack the archive."""

import json
import shutil
import tarfile
from pathlib import Path
from urllib.parse import urlencode
from zipfile import ZipFile

from fastapi.testclient import TestClient

ARCHIVE = Path(__file__).with_name("52adc58.tar.xz")
MODEL_ROUTES = ("targets", "target?name=T07", "departments", "raters?size=100", "calibration", "diagnostics")
ANALYSIS_PAGES = (
    *("log", "overview", "targets", "target?name=T07", "departments", "raters", "classes", "items"),
    *("reliability", "models", "diagnostics", "downloads", "research", "release"),
)
DOCUMENTS = ("report.pdf", "report.html", "tables.xlsx", "tables.zip")


def list_office_urls(index):
    urls = ["/", "/jobs", "/accounts", "/audit-log", "/institution", f"/uploads/{index['uploads']['unmapped']}"]
    routes = ["/accounts", "/uploads", "/institution"]
    for dataset_id in index["datasets"].values():
        urls += [f"/datasets/{dataset_id}", f"/datasets/{dataset_id}/research"]
        routes += [f"/datasets/{dataset_id}{route}" for route in ("", "/targets", "/classical", "/releases")]
    for name, analysis_id in index["analyses"].items():
        analysis, model = f"/analyses/{analysis_id}", "mix-grm-1" if name == "linked" else "gt-grm"
        urls += [f"{analysis}/{page}" for page in ANALYSIS_PAGES]
        routes += [analysis, f"{analysis}/results", f"{analysis}/research", f"{analysis}/files"]
        routes += [f"{analysis}/models/{model}/{route}" for route in MODEL_ROUTES]
        routes += [f"{analysis}/documents/{document}" for document in DOCUMENTS]
    releases = [f"/releases/{release_id}" for release_id in index["releases"].values()]
    return urls + releases + [f"/api/v1{route}" for route in routes + releases]


def list_reader_urls(index):
    urls = ["/reports", "/me", "/api/v1/reports", "/api/v1/me", "/api/v1/datasets"]
    for release_id in index["releases"].values():
        report = f"/reports/{release_id}"
        routes = [f"{report}/target?{urlencode({'target': target})}" for target in ("T07", "T02", "T11")]
        routes += [f"{report}/department", f"{report}/department?department=Biology"]
        urls += routes
        routes += [report]
        routes += [f"{report}/target.pdf?target=T07", f"{report}/department.pdf?department=Biology"]
        urls += [f"/api/v1{route}" for route in (*routes, f"{report}/targets", f"{report}/tables.xlsx")]
    return urls


def record_responses(app, index):
    """Return the status, and the JSON or the media type, by account and URL."""
    responses = {}
    for account, token in index["tokens"].items():
        client = TestClient(app, base_url="http://localhost", headers={"Authorization": f"Bearer {token}"})
        urls = list_reader_urls(index) + (list_office_urls(index) if account == "admin" else [])
        responses[account] = {}
        for url in urls:
            response = client.get(url)
            media_type = response.headers["content-type"].partition(";")[0]
            content = response.json() if media_type == "application/json" else None
            responses[account][url] = {"status": response.status_code, "type": media_type, "json": content}
    return responses


def pack_archive(responses):
    """Pack the working directory. The backup is stored uncompressed, so that xz can deduplicate its files."""
    Path("responses.json").write_text(json.dumps(responses))
    with ZipFile("compressed.zip") as source, ZipFile("backup.zip", "w") as backup:
        for name in source.namelist():
            backup.writestr(name, source.read(name))
    Path("compressed.zip").unlink()
    shutil.rmtree("documents/released")
    for path in Path("documents/office").iterdir():
        if path.name != "release.zip":
            path.unlink()

    def remove_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=remove_owner)
