"""The page routers, each with its access rule. Forms post to separate routes, which call the API's services."""

from fastapi import APIRouter

from raterlens_backend.web import languages
from raterlens_backend.web.access_rules import ADMIN, OFFICE, PUBLIC, SIGNED_IN
from raterlens_backend.web.pages import (
    accounts,
    analyses,
    bad_cells,
    batches,
    comment_review,
    comments,
    datasets,
    diagnostics,
    directory,
    dossier_links,
    evaluations,
    examples,
    home,
    institution,
    mail,
    models,
    oidc,
    own_account,
    people,
    questionnaires,
    releases,
    reliability,
    report_annotations,
    reports,
    research,
    results,
    retention,
    shared_dossiers,
    sign_in,
    targets,
    term_releases,
    term_reports,
    term_results,
    uploads,
)

router = APIRouter(include_in_schema=False)
for rule, modules in (
    (PUBLIC, (languages, sign_in, oidc, shared_dossiers)),
    (OFFICE, (datasets, uploads, bad_cells, analyses, research, releases, people)),
    (OFFICE, (batches, directory, questionnaires, term_results, comments)),
    (OFFICE, (home, evaluations, examples)),
    (OFFICE, (results, targets, reliability, models, diagnostics)),
    (OFFICE, (comment_review, mail, term_releases)),
    (SIGNED_IN, (reports, term_reports, report_annotations, dossier_links, own_account)),
    (ADMIN, (institution, accounts, retention)),
):
    for module in modules:
        router.include_router(module.router, dependencies=[rule])
