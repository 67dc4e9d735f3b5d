"""The routers of the REST API, each with its access rule."""

from fastapi import APIRouter, Security
from fastapi.security import HTTPBearer

from raterlens_backend.web.access_rules import ADMIN, OFFICE, PUBLIC, SIGNED_IN
from raterlens_backend.web.api import (
    accounts,
    activity,
    analyses,
    bad_cells,
    batches,
    comments,
    datasets,
    diagnostics,
    directory,
    dossier_links,
    evaluations,
    fits,
    institution,
    mail,
    operations,
    own_account,
    people,
    public,
    questionnaires,
    releases,
    report_annotations,
    reports,
    research,
    retention,
    shared_dossiers,
    term_releases,
    term_reports,
    term_results,
    uploads,
)
from raterlens_backend.web.dependencies import API
from raterlens_backend.web.errors import ErrorReply

# This only declares the security scheme in the OpenAPI document; the access rule enforces it.
_bearer = Security(HTTPBearer(auto_error=False, description="An API token"))

router = APIRouter(prefix=API, responses={"4XX": {"model": ErrorReply, "description": "A refusal and its cause"}})
router.include_router(public.router, tags=["public"], dependencies=[PUBLIC])
router.include_router(shared_dossiers.router, tags=["public"], dependencies=[PUBLIC])
for part, tag, rule in (
    (uploads.router, "uploads", OFFICE),
    (bad_cells.router, "uploads", OFFICE),
    (datasets.router, "data sets", OFFICE),
    (analyses.router, "analyses", OFFICE),
    (activity.router, "analyses", OFFICE),
    (evaluations.router, "evaluations", OFFICE),
    (fits.router, "fitted models", OFFICE),
    (diagnostics.router, "diagnostics", OFFICE),
    (research.router, "research questions", OFFICE),
    (releases.router, "releases", OFFICE),
    (term_releases.router, "releases", OFFICE),
    (batches.router, "batches", OFFICE),
    (people.router, "people", OFFICE),
    (directory.router, "directory", OFFICE),
    (questionnaires.router, "questionnaires", OFFICE),
    (term_results.router, "terms", OFFICE),
    (comments.router, "comments", OFFICE),
    (mail.router, "mail", OFFICE),
    (retention.router, "retention", ADMIN),
    (reports.router, "released results", SIGNED_IN),
    (term_reports.router, "released results", SIGNED_IN),
    (report_annotations.router, "released results", SIGNED_IN),
    (dossier_links.router, "dossier links", SIGNED_IN),
    (institution.router, "institution", SIGNED_IN),
    (institution.admin_router, "institution", ADMIN),
    (own_account.router, "own account", SIGNED_IN),
    (accounts.router, "accounts", ADMIN),
    (operations.router, "operations", ADMIN),
):
    router.include_router(part, tags=[tag], dependencies=[rule, _bearer])
