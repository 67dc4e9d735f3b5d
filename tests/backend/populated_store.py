"""A store with one object of each kind, and the URLs of all routes filled with their ids."""

import re
from dataclasses import dataclass

from fastapi.routing import iter_route_contexts

from raterlens_backend.people.listing import PeopleQuery, list_people
from raterlens_backend.storage.tables import generate_id
from tests.accounts import AccountCredentials, add_account, create_api_client
from tests.backend.batches.helpers import build_export, build_files, import_files, post_files
from tests.backend.evaluations.helpers import finish_evaluations, list_evaluations
from tests.fit_fixtures import DEPARTMENTS, TEACHERS
from tests.release_installation import install_release
from tests.server import API, get_json, upload_content
from tests.surveys import simulate_survey_table, to_csv_bytes

# A teacher of the first department, and one of the second.
OWN_QUERY = {"target": TEACHERS[4], "department": DEPARTMENTS[0]}
OTHER_QUERY = {"target": TEACHERS[5], "department": DEPARTMENTS[1]}


@dataclass
class PopulatedStore:
    accounts: dict[str, AccountCredentials]  # by role
    parameters: dict[str, str]  # by their names in paths

    def build_url(self, path: str) -> str:
        """Fill in the parameters of `path`. For an unknown parameter, add a real object in `populate_store`."""
        return re.sub(r"\{(\w+).*?\}", lambda name: self.parameters[name[1]], path)


def populate_store(app, store, fit) -> PopulatedStore:
    scopes = {"teacher": {"target": OWN_QUERY["target"]}, "dean": {"units": [OWN_QUERY["department"]]}}
    accounts = {
        role: add_account(store, f"{role}@example.org", role, **scopes.get(role, {}))
        for role in ("admin", "analyst", "dean", "teacher")
    }
    other_account = add_account(store, "unrelated@example.org", "teacher", OTHER_QUERY["target"])
    release = install_release(store, fit)
    admin = create_api_client(app, accounts["admin"])
    term_table = build_export("Spring 2026").assign(programme="BA Law", department="Law")
    term_dataset_id = import_files(admin, {"term.csv": to_csv_bytes(term_table)})["dataset_id"]
    finish_evaluations(app.state.queue)
    parameters = {
        f"{kind}_id": get_json(admin.get(f"{API}/{kind}s"))["rows"][0]["id"]
        for kind in ("department", "term", "programme", "offering", "questionnaire")
    }
    parameters |= {
        "batch_id": get_json(post_files(admin, build_files("Autumn 2026")))["id"],
        "upload_id": upload_content(admin, to_csv_bytes(simulate_survey_table())),
        "dataset_id": release.dataset_id,
        "import_id": generate_id(),  # an installed fit has no import, and the role is checked before the lookup
        "link_id": generate_id(),
        "mail_id": generate_id(),
        "comment_id": generate_id(),
        "change_id": generate_id(),
        "analysis_id": release.analysis_id,
        "evaluation_id": list_evaluations(admin, term_dataset_id)[0]["id"],
        "score_file": "course_scores.csv",
        "release_id": release.id,
        "person_id": list_people(store, PeopleQuery(search=OWN_QUERY["target"])).rows[0].id,
        "account_id": other_account.id,
        "credential_id": other_account.token_id,
        "model": release.model,
        "name": f"{release.model}/targets.csv",
        "document": "tables.zip",
        "file_type": "pdf",
    }
    return PopulatedStore(accounts, parameters)


def list_routes(app) -> list[tuple[str, str]]:
    """Return the method and path of every route, with reads first and destructive routes last."""
    routes = [(method, context.path) for context in iter_route_contexts(app.routes) for method in context.methods or ()]
    destructive_pattern = re.compile("DELETE|/(delete|erase|withdraw|revoke)$")
    return sorted(
        (route for route in routes if route[0] != "HEAD"),
        key=lambda route: (route[0] != "GET", bool(destructive_pattern.search(" ".join(route)))),
    )
